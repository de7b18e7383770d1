//! Each workaround gives the right result, and tract alone does not. When the second half of a test
//! fails, tract has mended the fault, and the workaround can go.

use crate::support::*;

#[track_caller]
fn needed_for(graph: Graph, inputs: &[Tensor], expected: Tensor) {
    for model in both_forms(graph.load()) {
        assert_eq!(run(&model, 1, inputs)[0], expected);
    }
    let without =
        tract_onnx::onnx().with_tract_random_ops_only().model_for_proto_model(&graph.at_opset(18));
    let outputs = try_run(without.and_then(|model| model.into_typed()), inputs);
    assert!(
        !outputs.is_ok_and(|outputs| *outputs[0] == expected),
        "tract no longer needs this workaround"
    );
}

fn with_integers(graph: Graph, constants: &[(&str, i64)]) -> Graph {
    constants.iter().fold(graph, |graph, &(name, value)| graph.constant(name, tensor1(&[value])))
}

#[test]
fn constant_of_shape_defaults_to_f32() {
    needed_for(
        Graph::of(node("ConstantOfShape", &["shape"], &["y"])).constant("shape", tensor1(&[2i64])),
        &[],
        zeros(&[2]),
    );
}

#[test]
fn a_cast_to_int64_gives_int64() {
    let nodes =
        [node("Cast", &["x"], &["whole"]).int("to", 7), node("Add", &["whole", "one"], &["y"])];
    for output in ["whole", "y"] {
        let graph =
            with_integers(Graph::new(nodes.clone(), &[output]).input("x", F32, "1"), &[("one", 1)]);
        needed_for(graph, &[full(&[1], 4.5)], tensor1(&[4 + i64::from(output == "y")]));
    }
}

#[test]
fn reshape_multiplies_volumes_out() {
    // From 2N² + N - 1 elements to [N + 1, 2N - 1].
    let nodes = [
        node("Shape", &["x"], &["n"]),
        node("Add", &["n", "one"], &["rows"]),
        node("Mul", &["n", "two"], &["twice"]),
        node("Sub", &["twice", "one"], &["columns"]),
        node("Mul", &["twice", "n"], &["square"]),
        node("Add", &["square", "n"], &["sum"]),
        node("Sub", &["sum", "one"], &["volume"]),
        node("Expand", &["value", "volume"], &["flat"]),
        node("Concat", &["rows", "columns"], &["shape"]).int("axis", 0),
        node("Reshape", &["flat", "shape"], &["y"]),
    ];
    let graph = with_integers(
        Graph::new(nodes, &["y"]).input("x", F32, "N").input("value", F32, "1"),
        &[("one", 1), ("two", 2)],
    );
    needed_for(graph, &[zeros(&[3]), full(&[1], 7.0)], full(&[4, 5], 7.0));
}

#[test]
fn pad_takes_a_symbolic_amount() {
    let nodes = [
        node("Shape", &["x"], &["n"]),
        node("Concat", &["one", "n"], &["pads"]).int("axis", 0),
        node("Pad", &["x", "pads", "value"], &["y"]),
    ];
    let graph = with_integers(
        Graph::new(nodes, &["y"]).input("x", F32, "N").constant("value", tensor0(9f32)),
        &[("one", 1)],
    );
    needed_for(graph, &[tensor1(&[1f32, 2.0])], tensor1(&[9f32, 1.0, 2.0, 9.0, 9.0]));
}

#[test]
fn two_ranges_share_a_run_time_length() {
    let nodes = [
        node("Cast", &["x"], &["limit"]).int("to", 7),
        node("Range", &["zero", "limit", "one"], &["first"]),
        node("Shape", &["first"], &["shape"]),
        node("Gather", &["shape", "zero"], &["length"]),
        node("Cast", &["length"], &["real_length"]).int("to", 1),
        node("Range", &["real_zero", "real_length", "real_one"], &["second"]),
        node("Cast", &["first"], &["real_first"]).int("to", 1),
        node("Add", &["second", "real_first"], &["y"]),
    ];
    let graph = Graph::new(nodes, &["y"])
        .input("x", F32, "")
        .constant("zero", tensor0(0i64))
        .constant("one", tensor0(1i64));
    needed_for(
        graph.constant("real_zero", tensor0(0f32)).constant("real_one", tensor0(1f32)),
        &[tensor0(3f32)],
        tensor1(&[0f32, 2.0, 4.0]),
    );
}

#[test]
fn a_scan_body_may_read_its_own_scan_output() {
    let nodes = [node("Neg", &["step"], &["move"]), node("Add", &["position", "move"], &["next"])];
    for (emitted, expected) in [("move", [-1f32, -2.0]), ("next", [9.0, 7.0])] {
        let body = Graph::new(nodes.clone(), &["next", emitted])
            .input("position", F32, "1")
            .input("step", F32, "1");
        let walk = node("Scan", &["start", "x"], &["end", "y"])
            .int("num_scan_inputs", 1)
            .graph("body", body);
        let graph =
            Graph::new([walk], &["y", "end"]).input("start", F32, "1").input("x", F32, "2,1");
        needed_for(
            graph,
            &[full(&[1], 10.0), tensor2(&[[1f32], [2.0]])],
            tensor2(&expected.map(|value| [value])),
        );
    }
}

/// Models in `f16` and `f64` rely on this.
#[test]
fn gemm_with_a_bias_needs_no_workaround() {
    for datum_type in [DatumType::F16, DatumType::F64] {
        let filled = |value| full(&[2, 2], value).cast_to_dt(datum_type).unwrap().into_owned();
        let graph = Graph::of(node("Gemm", &["x", "x", "bias"], &["y"]).float("beta", 0.5))
            .input("x", datum_type, "2,2")
            .constant("bias", filled(4.0));
        let stock =
            tract_onnx::onnx().model_for_proto_model(&graph.at_opset(18)).unwrap().into_typed();
        assert_eq!(*try_run(stock, &[filled(1.0)]).unwrap()[0], filled(4.0));
    }
}
