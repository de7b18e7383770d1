//! Values at the edges, in each way to run a model. onnx-models/faults has the cases in which ONNX
//! Runtime can be the judge.

use std::f64::consts::PI;

use tract_random_suite::case::WAYS;
use tract_random_suite::*;

/// The first output in each way.
fn results(model: &TypedModel, inputs: &[Tensor]) -> [(&'static str, Vec<f64>); 4] {
    WAYS.map(|(way, prepare)| {
        (way, reals(&prepare(model.clone()).unwrap().run(values(inputs)).unwrap()[0]))
    })
}

fn in_type(tensor: Tensor, datum_type: DatumType) -> Tensor {
    tensor.cast_to_dt(datum_type).unwrap().into_owned()
}

const FLOATS: [DatumType; 3] = [DatumType::F16, F32, DatumType::F64];

#[test]
fn activations_reach_their_ends_and_keep_a_nan() {
    let ends =
        [("Sigmoid", [0.0, 0.5, 1.0]), ("Tanh", [-1.0, 0.0, 1.0]), ("Relu", [0.0, 0.0, 1000.0])];
    for (op, expected) in ends {
        for datum_type in FLOATS {
            let model = Graph::of(node(op, &["x"], &["y"])).input("x", datum_type, "N").load();
            // Enough to fill whole vectors, and to leave a rest.
            let x = in_type(tensor1(&[-1000.0, 0.0, 1000.0, f32::NAN].repeat(9)), datum_type);
            for (way, y) in results(&model, &[x]) {
                let bits =
                    |values: &[f64]| Vec::from_iter(values.iter().map(|value| value.to_bits()));
                let holds = |y: &[f64]| bits(&y[..3]) == bits(&expected) && y[3].is_nan();
                assert!(y.chunks(4).all(holds), "{op} of {datum_type:?} {way}: {y:?}");
            }
        }
    }
}

/// A recurrent layer of two units on `[T, 2, 2]`, with all its steps as the output.
fn layer(op: &str, gates: usize, resets_last: bool) -> Graph {
    let weights = |factor: f32| {
        let ramp = Vec::from_iter((0..4 * gates).map(|k| factor * (k as f32 - 5.0)));
        Tensor::from_shape(&[1, 2 * gates, 2], &ramp).unwrap()
    };
    let layer = node(op, &["x", "w", "r", "b"], &["y"]).int("hidden_size", 2);
    Graph::of(if resets_last { layer.int("linear_before_reset", 1) } else { layer })
        .input("x", F32, "4,2,2")
        .constant("w", weights(0.1))
        .constant("r", weights(-0.07))
        .constant("b", weights(0.03).into_shape(&[1, 4 * gates]).unwrap())
}

/// The first row has a NaN in its second step.
fn with_a_nan() -> Tensor {
    let x = Vec::from_iter((0..16).map(|k| if k == 4 { f32::NAN } else { k as f32 / 6.0 - 1.0 }));
    Tensor::from_shape(&[4, 2, 2], &x).unwrap()
}

#[test]
fn a_nan_stays_in_a_recurrent_layers_row() {
    for (op, gates, resets_last) in
        [("RNN", 1, false), ("GRU", 3, false), ("GRU", 3, true), ("LSTM", 4, false)]
    {
        for (way, y) in results(&layer(op, gates, resets_last).load(), &[with_a_nan()]) {
            let nans = Vec::from_iter((0..16).filter(|&k| y[k].is_nan()));
            assert_eq!(nans, [4, 5, 8, 9, 12, 13], "{op} {way}");
        }
    }
}

#[test]
fn tracts_fused_gru_is_read_from_an_archive_and_keeps_a_nan() {
    let graph = layer("GRU", 3, true);
    let stock = tract_onnx::onnx().model_for_proto_model(&graph.at_opset(18)).unwrap();
    let stock = stock.into_typed().unwrap().into_decluttered().unwrap();
    assert!(stock.nodes().iter().any(|node| node.op.name() == "GruSeq"));
    let mut archive = Vec::new();
    tract_nnef::nnef().write(&stock, &mut archive).unwrap();
    let read = framework().model_for_read(&mut &*archive).unwrap();
    let [got, expected] = [read, graph.load()].map(|model| {
        let y = reals(&run(&model, 1, &[with_a_nan()])[0]);
        Vec::from_iter(y.into_iter().map(|value| if value.is_nan() { 9.0 } else { value }))
    });
    assert_close(&got, &expected, 1e-6);
}

#[test]
fn halves_are_summed_in_f32() {
    let ones = |shape: &[usize]| in_type(full(shape, 1.0), DatumType::F16);
    let nodes = [
        (node("Conv", &["x", "x"], &["y"]), 3072.0),
        (node("Conv", &["x", "w"], &["y"]), 3072.0),
        (node("Einsum", &["x", "w"], &["y"]).text("equation", "abc,abc->a"), 3072.0),
        (node("ReduceSum", &["x"], &["y"]), 3072.0),
    ];
    for (node, sum) in nodes {
        let graph = Graph::of(node)
            .input("x", DatumType::F16, "1,1024,3")
            .constant("w", ones(&[1, 1024, 3]));
        for (way, y) in results(&graph.load(), &[ones(&[1, 1024, 3])]) {
            assert_eq!(y, [sum], "{way}");
        }
    }
}

/// `atan2(y, x)` as PyTorch exports it, with this in the place of π.
fn spelled_atan2(half_turn: f32) -> TypedModel {
    let nodes = [
        node("Div", &["y", "x"], &["slope"]),
        node("Atan", &["slope"], &["angle"]),
        node("Greater", &["y", "zero"], &["is_above"]),
        node("Add", &["angle", "pi"], &["above"]),
        node("Sub", &["angle", "pi"], &["below"]),
        node("Where", &["is_above", "above", "below"], &["left"]),
        node("Less", &["x", "zero"], &["is_left"]),
        node("Where", &["is_left", "left", "angle"], &["phase"]),
    ];
    Graph::new(nodes, &["phase"])
        .input("y", F32, "N,1")
        .input("x", F32, "M")
        .constant("zero", tensor0(0f32))
        .constant("pi", tensor0(half_turn))
        .load()
}

#[test]
fn pytorchs_atan2_is_an_atan2_whose_zeros_are_positive() {
    let points = [0.0, -0.0, 1.0, -2.0, 1e-30, f32::INFINITY, f32::NEG_INFINITY];
    let inputs = [tensor1(&points).into_shape(&[7, 1]).unwrap(), tensor1(&points)];
    let angles = points.map(|y| points.map(|x| f64::from(y + 0.0).atan2(f64::from(x + 0.0))));
    for (_, phases) in results(&spelled_atan2(PI as f32), &inputs) {
        assert_close(&phases, angles.as_flattened(), 1e-6);
    }
    // With another number it is another function, and is computed as it is written.
    let on_the_axis = [tensor2(&[[0f32]]), tensor1(&[-1f32])];
    assert_eq!(reals(&run(&spelled_atan2(3.0), 1, &on_the_axis)[0]), [-3.0]);
}
