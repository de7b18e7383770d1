//! Inputs and outputs keep their names, order and types, and local functions are inlined.

use prost::Message;
use tract_onnx::pb::{FunctionProto, NodeProto, OperatorSetIdProto};
use tract_random::{input_names, output_names, streams};

use tract_random_suite::proto::Node;
use tract_random_suite::*;

#[test]
fn names_survive_whatever_is_merged_or_optimised_away() {
    let nodes = [
        node("Identity", &["in/put:0"], &["same"]),
        node("RandomNormalLike", &["same"], &["noise"]),
        node("Identity", &["noise"], &["twin"]),
        node("Identity", &["three"], &["version"]),
        node("Identity", &["also_three"], &["memory"]),
        node("Shape", &["noise"], &["size"]),
    ];
    let outputs = ["version", "same", "twin", "in/put:0", "noise", "memory", "size"];
    let graph = Graph::new(nodes, &outputs)
        .input("unused", DatumType::I32, "1")
        .input("in/put:0", F32, "N")
        .constant("three", tensor1(&[3f32]))
        .constant("also_three", tensor1(&[3f32]));
    for model in both_forms(graph.load()) {
        let optimised = model.clone().into_optimized().unwrap();
        assert_eq!(input_names(&optimised), ["unused", "in/put:0"]);
        assert_eq!(output_names(&optimised), outputs);
        let (x, three) = (full(&[2], 5.0), full(&[1], 3.0));
        let got = run(&model, 1, &[tensor1(&[0i32]), x.clone()]);
        let noise = got[2].clone();
        assert_eq!(
            got,
            [three.clone(), x.clone(), noise.clone(), x, noise, three, tensor1(&[2i64])]
        );
    }
}

#[test]
fn a_node_may_have_the_name_of_an_input() {
    let negation = Node(NodeProto { name: "x".into(), ..node("Neg", &["x"], &["y"]).0 });
    for model in both_forms(Graph::of(negation).input("x", F32, "1").load()) {
        assert_eq!(
            (input_names(&model), output_names(&model)),
            (vec!["x".into()], vec!["y".into()])
        );
        assert_eq!(run(&model, 1, &[full(&[1], 2.0)])[0], full(&[1], -2.0));
    }
}

fn local(op: &str, input: &str, output: &str) -> Node {
    Node(NodeProto { domain: "local".into(), ..node(op, &[input], &[output]).0 })
}

/// A model with the function `local.Jitter`, which is `body` from `a` to `b`.
fn with_function(graph: Graph, body: Node) -> TractResult<TypedModel> {
    let mut proto = graph.input("x", F32, "N").at_opset(18);
    proto.functions.push(FunctionProto {
        name: Some("Jitter".into()),
        domain: Some("local".into()),
        input: vec!["a".into()],
        output: vec!["b".into()],
        node: vec![body.0],
        opset_import: proto.opset_import.clone(),
        ..Default::default()
    });
    proto.opset_import.push(OperatorSetIdProto { domain: "local".into(), version: 1 });
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(file.path(), proto.encode_to_vec())?;
    tract_random_onnx::load(&tract_onnx::onnx().with_tract_random(), file.path())
}

#[test]
fn two_calls_of_a_function_that_draws_are_two_streams() {
    let calls =
        [local("Jitter", "x", "p"), local("Jitter", "x", "q"), node("Sub", &["p", "q"], &["y"])];
    let model = with_function(Graph::new(calls, &["y"]), node("RandomNormalLike", &["a"], &["b"]));
    for model in both_forms(model.unwrap()) {
        assert_eq!(streams(&model).unwrap().len(), 2);
        assert!(is_normal(&reals(&run(&model, 1, &[zeros(&[2000])])[0]), 0.0, 2f64.sqrt()));
    }
}

#[test]
fn a_function_that_calls_itself_is_refused() {
    let model = with_function(Graph::of(local("Jitter", "x", "y")), local("Jitter", "a", "b"));
    assert_refused(model, &["Jitter"]);
}

#[test]
fn an_ops_domain_counts() {
    let model = Graph::of(local("Relu", "x", "y")).input("x", F32, "N").try_load();
    assert_refused(model, &["local.Relu", "unsupported"]);
}
