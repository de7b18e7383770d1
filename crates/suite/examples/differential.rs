//! Checks one graph for `scripts/differential`, as the tests check those in `onnx-models/`.

use tract_random_suite::*;

fn main() -> TractResult<()> {
    let path = std::env::args().nth(1).context("usage: differential MODEL.onnx")?;
    case::check(path.as_ref(), case::Tolerance::OfManyOps)
}
