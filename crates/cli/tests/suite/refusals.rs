//! What the command says when a model cannot run, or gives other outputs than expected.

use crate::folder::Folder;
use tract_random_suite::proto::branch;
use tract_random_suite::*;

#[test]
fn inspect_lists_every_unsupported_op() {
    let nodes = [
        node("StatelessRandomNormalV2", &["x"], &["a"]),
        node("Frobnicate", &["a"], &["b"]),
        branch(node("Twiddle", &["b"], &["t"]), node("Frobnicate", &["b"], &["f"]), "y"),
    ];
    let folder = Folder::new();
    let graph = Graph::new(nodes, &["y"]).input("x", F32, "2").input("c", DatumType::Bool, "");
    graph.write(&folder.path("odd.onnx"));
    let listed = folder.expect("inspect odd.onnx", 1, &["tf_keras", "\"b\" and 1 more", "Twiddle"]);
    assert_eq!(listed.lines().count(), 3);
}

#[test]
fn a_refusal_is_one_line_unless_verbose() {
    let folder = Folder::new();
    let graph = Graph::of(node("MatMul", &["x", "w"], &["product"])).input("x", F32, "N,3");
    graph.constant("w", zeros(&[4, 2])).write(&folder.path("bad.onnx"));
    let line = folder.error("inspect bad.onnx");
    assert_eq!(line.lines().count(), 1);
    assert!(
        ["\"product\"", "MatMul", "3", "4", "onnx.checker"].iter().all(|word| line.contains(word)),
        "{line}"
    );
    let verbose = folder.error("inspect bad.onnx --verbose");
    assert!(verbose.starts_with(&line) && verbose.lines().count() > 2);
}

#[test]
fn symbols_are_set_before_typing() {
    let folder = Folder::new();
    let squeezed = Graph::of(node("Squeeze", &["x"], &["y"])).input("x", F32, "batch,3");
    squeezed.write(&folder.path("squeezed.onnx"));
    folder.expect("inspect squeezed.onnx --set batch=1", 0, &["output \"y\": f32 [3]"]);
}

#[test]
fn outputs_are_held_against_a_bundle() {
    let folder = Folder::new();
    let run = "run m.onnx --input-from-npz plain.npz --turns 2";
    folder.expect(&format!("{run} --seed 1 --save-outputs-npz bundle.npz"), 0, &[]);
    let held = format!("{run} --assert-output-bundle bundle.npz");
    folder.expect(
        &format!("{held} --seed 1 --approx exact"),
        0,
        &["turn_1/y: largest error 0: ok"],
    );
    folder.expect(&format!("{held} --seed 2"), 1, &["turn_0/y: largest error", "FAILED"]);
    folder.expect(
        &format!("{run} --assert-output-bundle plain.npz"),
        1,
        &["lacks the output \"y\""],
    );

    // The bundle's values are now rounded to f16.
    folder.expect(&format!("{run} --seed 1 --f32-to-f16 --save-outputs-npz bundle.npz"), 0, &[]);
    folder.expect(&format!("{held} --seed 1"), 1, &["--approx close"]);
    folder.expect(&format!("{held} --seed 1 --approx very"), 0, &[]);
}
