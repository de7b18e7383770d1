//! What is said when a model cannot be loaded or run.

use tract_random_suite::proto::branch;
use tract_random_suite::*;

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
