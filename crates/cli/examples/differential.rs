//! Checks one graph for `scripts/differential`, as the tests check those in `onnx-models/`.

#[allow(dead_code)]
#[path = "../src/arrays.rs"]
mod arrays;
#[path = "../tests/suite/support/case.rs"]
mod case;

use tract_nnef::internal::*;

fn main() -> TractResult<()> {
    case::check(std::env::args().nth(1).context("usage: differential MODEL.onnx")?.as_ref())
}
