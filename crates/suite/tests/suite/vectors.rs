//! The distributions of vectors as ops: their shapes, and the values that the kernels give.

use tract_random::transforms::set_time_axis;
use tract_random::{RandomTensor, parameter};
use tract_random_kernels::{Distribution, Sampler};

use tract_random_suite::*;

/// A parameter's value, and its declared shape.
type Declared = (Tensor, &'static str);

/// For each op: its two parameters. Each broadcasts to `[2, 4, 3]`.
fn cases() -> [(&'static str, &'static str, [Declared; 2]); 3] {
    let rows = |values: [f32; 3]| tensor1(&values).broadcast_to_shape(&[2, 1, 3]).unwrap();
    let totals = || tensor1(&[0i64, 3, 9, 5]);
    let scales = tensor1(&[0f32, 1.0, 4.0, 9.0]).into_shape(&[4, 1, 1]).unwrap();
    [
        (
            "MultinomialCounts",
            "multinomial_counts",
            [(totals(), "T"), (rows([0.5, 0.25, 0.25]), "N,1,K")],
        ),
        (
            "MultivariateHypergeometric",
            "multivariate_hypergeometric",
            [(rows([4.0, 3.0, 5.0]), "N,1,K"), (totals(), "T")],
        ),
        (
            "MultivariateNormal",
            "multivariate_normal",
            [
                (rows([1.0, 2.0, 3.0]), "N,1,K"),
                (scales.broadcast_to_shape(&[4, 3, 3]).unwrap(), "T,K,K"),
            ],
        ),
    ]
}

#[test]
fn a_vector_op_takes_its_shape_from_its_parameters() {
    for (op, name, [(first, first_shape), (second, second_shape)]) in cases() {
        let graph = Graph::of(node(op, &["a", "b"], &["y"]).int("seed", 9).dtype(F32).custom())
            .input("a", first.datum_type(), first_shape)
            .input("b", second.datum_type(), second_shape);
        let inputs = [first, second];
        let parameters = inputs.iter().map(|input| parameter(input).unwrap());
        let sampler = Sampler::new(Distribution::named(name).unwrap(), parameters).unwrap();
        let expected = Tensor::random(&[2, 4, 3], &sampler, F32, 9).unwrap();

        let by_tract = tract_onnx::onnx()
            .with_tract_random_ops_only()
            .model_for_proto_model(&graph.at_opset(22));
        for model in
            both_forms(graph.load()).into_iter().chain([by_tract.unwrap().into_typed().unwrap()])
        {
            assert_eq!(format!("{:?}", model.output_fact(0).unwrap().shape), "N,T,K");
            assert_eq!(turn(&mut plan(&model).spawn().unwrap(), &inputs)[0], expected, "{op}");
        }

        // With a time axis, each frame keeps its own parameters. Those of the first leave no choice.
        let mut model = graph.load();
        set_time_axis(&mut model, None, 1).unwrap();
        let framed = run(&model, 1, &inputs).remove(0);
        assert_eq!(framed.slice(1, 0, 1).unwrap(), expected.slice(1, 0, 1).unwrap(), "{op}");
        set_time_axis(&mut model, None, -1).unwrap();
        assert_refused(try_run(Ok(model), &inputs), &["\"y\"", "time axis"]);
    }
}
