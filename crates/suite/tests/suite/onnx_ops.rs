//! Each ONNX op, with its attributes, inputs and types.

use statrs::distribution::Gamma;

use tract_random_suite::proto::noise_like;
use tract_random_suite::*;

const FLOATS: [DatumType; 3] = [DatumType::F16, DatumType::F32, DatumType::F64];

/// Runs a model, and asserts that its NNEF conversion gives the same.
#[track_caller]
fn outputs(graph: Graph, inputs: &[Tensor]) -> Vec<Tensor> {
    let [from_onnx, from_nnef] = both_forms(graph.load()).map(|model| run(&model, 1, inputs));
    assert_eq!(from_onnx, from_nnef);
    from_onnx
}

fn cast(tensor: Tensor, datum_type: DatumType) -> Tensor {
    tensor.cast_to_dt(datum_type).unwrap().into_owned()
}

#[test]
fn uniform_and_normal_in_every_float_type() {
    for datum_type in FLOATS {
        let uniform = |op, inputs| node(op, inputs, &["y"]).float("low", -2.0).float("high", 6.0);
        let normal = |op, inputs| node(op, inputs, &["y"]).float("mean", 1.0).float("scale", 3.0);
        let (like, integers) =
            ([cast(zeros(&[100, 100]), datum_type)], [cast(zeros(&[100, 100]), DatumType::I32)]);
        let uniforms = outputs(
            Graph::of(uniform("RandomUniform", &[]).ints("shape", &[100, 100]).dtype(datum_type)),
            &[],
        );
        let normals = outputs(
            Graph::of(normal("RandomNormal", &[]).ints("shape", &[100, 100]).dtype(datum_type)),
            &[],
        );
        assert!(
            is_uniform(&reals(&uniforms[0]), -2.0, 6.0) && is_normal(&reals(&normals[0]), 1.0, 3.0)
        );
        assert_eq!([uniforms[0].datum_type(), normals[0].datum_type()], [datum_type; 2]);
        assert_eq!(
            outputs(
                Graph::of(uniform("RandomUniformLike", &["x"])).input("x", datum_type, "N,100"),
                &like
            ),
            uniforms
        );
        assert_eq!(
            outputs(
                Graph::of(normal("RandomNormalLike", &["x"]).dtype(datum_type)).input(
                    "x",
                    DatumType::I32,
                    "N,M"
                ),
                &integers
            ),
            normals
        );
    }
}

#[test]
fn names_and_shapes_of_any_kind() {
    let mut named = noise_like("größe des Stapels,192,T");
    named.0.node[0].name = "/RandomNormalLike_1".into();
    let plan = plan(&named.load());
    for frames in [124, 126, 0] {
        assert_eq!(
            plan.run(values(&[zeros(&[1, 192, frames])])).unwrap()[0].shape(),
            [1, 192, frames]
        );
    }
    for shape in [&[][..], &[0], &[2, 0, 3]] {
        let output =
            &outputs(Graph::of(node("RandomNormal", &[], &["y"]).ints("shape", shape)), &[])[0];
        assert!(
            output.shape().iter().map(|&dim| dim as i64).eq(shape.iter().copied())
                && output.datum_type() == F32
        );
    }
    let constant =
        node("RandomUniform", &[], &["y"]).ints("shape", &[3]).float("low", 2.5).float("high", 2.5);
    assert_eq!(outputs(Graph::of(constant), &[])[0], full(&[3], 2.5));
}

#[test]
fn invalid_attributes_name_the_node_and_the_cause() {
    let uniform = || node("RandomUniform", &[], &["noise"]);
    let cases = [
        (
            uniform().ints("shape", &[1]).float("low", 10.0).float("high", 7.0),
            ["low = 10", "high = 7"],
        ),
        (uniform().ints("shape", &[1]).float("low", f32::NAN), ["low", "NaN"]),
        (uniform().ints("shape", &[1]).float("high", 1e5).dtype(DatumType::F16), ["high", "f16"]),
        (uniform().ints("shape", &[1]).dtype(DatumType::I32), ["uniform", "i32"]),
        (uniform().ints("shape", &[1]).int("dtype", 16), ["dtype", "BFLOAT16"]),
        (uniform().ints("shape", &[2, -1]), ["shape", "negative"]),
        (uniform().ints("shape", &[1 << 20, 1 << 20]), ["limit", "4294967296"]),
        (uniform().ints("shape", &[1 << 40, 1 << 40]), ["shape", "overflows"]),
        (uniform(), ["attribute", "shape"]),
        (
            node("RandomNormal", &[], &["noise"]).ints("shape", &[1]).float("scale", -1.0),
            ["scale", "-1"],
        ),
    ];
    for (node, words) in cases {
        assert_refused(Graph::of(node).try_load(), &["\"noise\"", words[0], words[1]]);
    }
    assert_refused(
        Graph::of(node("Frobnicate", &[], &["y"])).try_load(),
        &["\"y\"", "unsupported", "Frobnicate"],
    );
    assert_refused(Graph::of(node("Loop", &[], &["y"])).try_load(), &["\"y\"", "Loop", "body"]);
}

#[test]
fn bernoulli_gives_one_with_probability_p() {
    use DatumType::*;
    let p = tensor1(&[0f32, 0.25, 1.0]).broadcast_to_shape(&[4000, 3]).unwrap();
    for (input, output) in FLOATS
        .map(|float| (float, None))
        .into_iter()
        .chain([Bool, U8, U16, U32, U64, I8, I16, I32, I64, F16, F64].map(|t| (F32, Some(t))))
    {
        let node = output
            .into_iter()
            .fold(node("Bernoulli", &["p"], &["y"]), |node, output| node.dtype(output));
        let y =
            outputs(Graph::of(node).input("p", input, "N,3"), &[cast(p.clone(), input)]).remove(0);
        assert_eq!(y.datum_type(), output.unwrap_or(input));
        for (column, p) in [0.0, 0.25, 1.0].into_iter().enumerate() {
            assert!(has_share(&reals(&y.slice(1, column, column + 1).unwrap()), 1.0, p));
        }
    }
    let model = Graph::of(node("Bernoulli", &["p"], &["y"])).input("p", F32, "2").try_load();
    assert_refused(try_run(model, &[tensor1(&[0.5f32, 1.5])]), &["\"y\"", "p[1] = 1.5"]);
}

#[test]
fn multinomial_takes_any_logits() {
    let multinomial = |samples: i64, input| {
        Graph::of(node("Multinomial", &["x"], &["y"]).int("sample_size", samples))
            .input("x", input, "N,K")
    };
    let logits = tensor2(&[
        [100f32, 100.0, 0.0, 0.0],
        [-200.0, -200.0, -300.0, -300.0],
        [f32::NEG_INFINITY, 0.0, -1e4, -1e4],
    ]);
    for input in FLOATS {
        let logits = [cast(logits.clone(), input)];
        let y = outputs(multinomial(4000, input), &logits).remove(0);
        assert_eq!((y.datum_type(), y.shape()), (DatumType::I32, &[3, 4000][..]));
        for (row, ones) in reals(&y).chunks(4000).zip([0.5, 0.5, 1.0]) {
            assert!(has_share(row, 1.0, ones) && row.iter().all(|&class| class < 2.0));
        }
        assert_eq!(outputs(multinomial(1, input), &logits)[0], y.slice(1, 0, 1).unwrap());
    }
    let wide =
        Graph::of(node("Multinomial", &["x"], &["y"]).dtype(DatumType::I64)).input("x", F32, "N,4");
    let y = outputs(wide, &[zeros(&[0, 4])]).remove(0);
    assert_eq!((y.datum_type(), y.shape()), (DatumType::I64, &[0, 1][..]));
    for (bad, cause) in [(f32::NEG_INFINITY, "-inf"), (f32::NAN, "NaN")] {
        assert_refused(
            try_run(multinomial(1, F32).try_load(), &[tensor2(&[[0.0, 0.0], [bad, bad]])]),
            &["\"y\"", "row 1", cause],
        );
    }
    assert_refused(multinomial(-1, F32).try_load(), &["\"y\"", "sample_size"]);
}

fn dropout(inputs: &[&str], datum_type: DatumType) -> Graph {
    Graph::of(node("Dropout", inputs, &["y", "mask"])).input("x", datum_type, "N")
}

#[test]
fn dropout_in_training_scales_what_its_mask_keeps() {
    for datum_type in FLOATS {
        let ones = [cast(full(&[4000], 1.0), datum_type)];
        let graph = dropout(&["x", "", "training"], datum_type).constant("training", tensor0(true));
        let [y, mask] = <[_; 2]>::try_from(outputs(graph.clone(), &ones)).unwrap();
        assert_eq!((y.datum_type(), mask.datum_type()), (datum_type, DatumType::Bool));
        assert!(
            has_share(&reals(&y), 2.0, 0.5)
                && reals(&y).into_iter().eq(reals(&mask).iter().map(|kept| 2.0 * kept))
        );
        let mut session = plan(&graph.load()).spawn_seeded(1).unwrap();
        assert_ne!(turn(&mut session, &ones), turn(&mut session, &ones));
    }
    let infinite = outputs(
        dropout(&["x", "", "training"], F32).constant("training", tensor0(true)),
        &[full(&[99], f32::INFINITY)],
    );
    assert!(reals(&infinite[0]).iter().all(|value| !value.is_nan()));
}

#[test]
fn dropout_reads_ratio_and_mode_at_run_time() {
    let graph = dropout(&["x", "ratio", "training"], F32).input("ratio", DatumType::F64, "").input(
        "training",
        DatumType::Bool,
        "",
    );
    let inputs =
        |ratio: f64, training: bool| [full(&[4000], 3.0), tensor0(ratio), tensor0(training)];
    assert!(has_share(&reals(&outputs(graph.clone(), &inputs(0.25, true))[0]), 4.0, 0.75));
    for inputs in [inputs(0.25, false), inputs(0.0, true)] {
        assert_eq!(
            outputs(graph.clone(), &inputs),
            [inputs[0].clone(), cast(full(&[4000], 1.0), DatumType::Bool)]
        );
    }
    assert_refused(try_run(graph.try_load(), &inputs(1.0, true)), &["y", "ratio = 1"]);
    let constant = dropout(&["x", "ratio", "training"], F32)
        .constant("ratio", tensor0(-0.5f32))
        .constant("training", tensor0(true));
    assert_refused(constant.try_load(), &["\"y\"", "ratio = -0.5"]);
}

#[test]
fn dropout_in_inference_costs_nothing() {
    let with_inputs = |inputs| {
        Graph::new([node("Dropout", inputs, &["d", ""]), node("Neg", &["d"], &["y"])], &["y"])
            .input("x", F32, "N")
    };
    let old = tract_onnx::onnx()
        .with_tract_random()
        .model_for_proto_model(&with_inputs(&["x"]).at_opset(10))
        .unwrap()
        .into_typed()
        .unwrap();
    for model in [
        with_inputs(&["x", "", "off"]).constant("off", tensor0(false)).load(),
        with_inputs(&["x"]).load(),
        old,
    ] {
        assert_eq!(plan(&model).model().nodes().len(), 2);
        assert_eq!(run(&model, 1, &[full(&[9], 1.0)])[0], full(&[9], -1.0));
    }
}

#[test]
fn the_custom_domain_has_every_distribution() {
    let registered = tract_onnx::onnx().with_tract_random().op_register.0;
    for distribution in tract_random::kernels::Distribution::all() {
        assert!(
            registered.keys().any(|op| op.to_lowercase() == distribution.name().replace('_', "")),
            "{distribution}"
        );
    }
    let gamma = node("Gamma", &["alpha", "", "shape"], &["y"])
        .custom()
        .float("scale", 2.0)
        .dtype(DatumType::F64);
    let y = outputs(
        Graph::of(gamma).input("alpha", F32, "1").constant("shape", tensor1(&[50i64, 100])),
        &[full(&[1], 3.0)],
    )
    .remove(0);
    assert!(y.shape() == [50, 100] && follows(&reals(&y), Gamma::new(3.0, 0.5).unwrap()));

    let top = node("Integer", &[], &["y"])
        .custom()
        .text("low", "18446744073709551615")
        .text("high", "18446744073709551616");
    assert_eq!(
        outputs(Graph::of(top.ints("shape", &[1]).dtype(DatumType::U64)), &[])[0],
        tensor1(&[u64::MAX])
    );
    let broadcast = Graph::of(node("Binomial", &["n", "p"], &["y"]).custom())
        .input("n", DatumType::I64, "N,1")
        .input("p", F32, "2");
    assert_eq!(
        outputs(broadcast, &[tensor2(&[[3i64], [4]]), tensor1(&[0f32, 1.0])])[0],
        tensor2(&[[0i64, 3], [0, 4]])
    );
    let distinct = Graph::of(
        node("Categorical", &["x"], &["y"]).custom().int("replacement", 0).int("samples", 2),
    )
    .input("x", F32, "3");
    assert_eq!(outputs(distinct, &[tensor1(&[0f32, -1e9, 1e9])])[0], tensor1(&[2i64, 0]));
    let coins =
        Graph::of(node("Bernoulli", &[], &["y"]).custom().float("p", 1.0).ints("shape", &[2]));
    assert_eq!(outputs(coins, &[])[0], full(&[2], 1.0));

    assert_refused(
        Graph::of(node("Poisson", &[], &["y"]).custom().float("lambda", 1.0)).try_load(),
        &["lambda", "rate"],
    );
    assert_refused(
        Graph::of(node("Poisson", &[], &["y"]).float("rate", 1.0)).try_load(),
        &["unsupported", "Poisson"],
    );
}

#[test]
fn before_opset_10_dropouts_mask_has_the_inputs_type() {
    let graph =
        Graph::new([node("Dropout", &["x"], &["y", "mask"])], &["mask"]).input("x", F32, "2");
    for onnx in
        [tract_onnx::onnx().with_tract_random(), tract_onnx::onnx().with_tract_random_ops_only()]
    {
        for (opset, expected) in [(9, full(&[2], 1.0)), (10, tensor1(&[true, true]))] {
            let model = onnx.model_for_proto_model(&graph.at_opset(opset)).unwrap().into_typed();
            assert_eq!(*try_run(model, &[zeros(&[2])]).unwrap()[0], expected);
        }
    }
}
