//! What the command says when a model cannot run, or gives other outputs than expected.

use crate::support::folder::Folder;
use crate::support::proto::branch;
use crate::support::*;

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
fn dimensions_that_cannot_be_proved_equal_are_checked_in_each_run() {
    let joined = Graph::of(node("Concat", &["a", "b"], &["y"]).int("axis", 1));
    for model in both_forms(joined.input("a", F32, "A,2").input("b", F32, "B,2").load()) {
        assert_refused(try_run(Ok(model), &[zeros(&[3, 2]), zeros(&[5, 2])]), &["y", "3", "5"]);
    }
}

#[test]
fn a_shape_from_values_is_checked_before_anything_is_allocated() {
    let filled = Graph::of(node("ConstantOfShape", &["size"], &["y"]));
    for model in both_forms(filled.input("size", DatumType::I64, "2").load()) {
        assert_refused(try_run(Ok(model.clone()), &[tensor1(&[1i64 << 20, 1 << 20])]), &["limit"]);
        assert_refused(try_run(Ok(model), &[tensor1(&[-1i64, 2])]), &["negative"]);
    }
}

#[test]
fn an_index_out_of_range_is_refused() {
    let taken = Graph::of(node("Gather", &["x", "at"], &["y"])).input("x", F32, "N");
    for model in both_forms(taken.input("at", DatumType::I64, "1").load()) {
        assert_refused(try_run(Ok(model), &[zeros(&[3]), tensor1(&[7i64])]), &["7", "3"]);
    }
}

#[test]
fn branches_whose_ranks_differ_are_checked_or_refused() {
    let model = onnx_file("onnx-models/faults/branches_of_different_ranks.onnx");
    for model in both_forms(model) {
        assert_refused(try_run(Ok(model), &[zeros(&[2, 4]), tensor1(&[3i64])]), &["rank"]);
    }
    let choice = branch(node("Neg", &["x"], &["a"]), node("Flatten", &["x"], &["b"]), "y");
    let graph = Graph::of(choice).input("x", F32, "2").input("c", DatumType::Bool, "");
    assert_refused(graph.try_load(), &["\"y\" (If)", "ranks", "depends on values"]);
}

#[test]
fn a_branch_output_that_nothing_defines_is_named() {
    let choice = node("If", &["c"], &["y"])
        .graph("then_branch", Graph::new([], &["missing"]))
        .graph("else_branch", Graph::of(node("Neg", &["x"], &["b"])));
    let graph = Graph::of(choice).input("x", F32, "2").input("c", DatumType::Bool, "");
    assert_refused(graph.try_load(), &["\"missing\""]);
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
