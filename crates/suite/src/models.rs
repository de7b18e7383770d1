//! Models that the tests of both the library and the command use.

pub use tract_random_compat::Imitation;
use tract_random_compat::imitate;

use crate::proto::Node;
use crate::*;

pub fn imitating(mut model: TypedModel, engine: Imitation) -> TractResult<TypedModel> {
    imitate(&mut model, engine).map(|()| model)
}

pub fn shaped_uniform(name: &str) -> proto::Node {
    node("RandomUniform", &[], &[name]).ints("shape", &[50])
}

pub const WIDTH: usize = 200;

pub fn inputs(steps: i64, batch: usize) -> [Tensor; 2] {
    [tensor0(steps), zeros(&[batch, WIDTH])]
}

/// The noise of every step.
pub fn steps(session: &mut TypedSimpleState, count: i64) -> Vec<f64> {
    reals(&turn(session, &inputs(count, 1))[1])
}

pub fn dropout(input: &str, outputs: &[&str]) -> proto::Node {
    node("Dropout", &[input, "ratio", "training"], outputs)
}

pub fn in_training(graph: Graph) -> Graph {
    graph.constant("ratio", tensor0(0.7f32)).constant("training", tensor0(true))
}

/// A Scan that adds the rows of `x`, of the shape `[T, N]`, to `start`, after these nodes.
pub fn running_sum(before: impl IntoIterator<Item = Node>) -> Graph {
    let body = Graph::of(node("Add", &["sum", "row"], &["next"]));
    let body = body.input("sum", F32, "N").input("row", F32, "N");
    let scan = node("Scan", &["start", "x"], &["y"]).int("num_scan_inputs", 1).graph("body", body);
    Graph::new(before.into_iter().chain([scan]), &["y"]).input("x", F32, "T,N")
}

pub fn sum_from_zeros() -> Graph {
    running_sum([
        node("Shape", &["x"], &["width"]).int("start", 1),
        node("ConstantOfShape", &["width"], &["start"]),
    ])
}
