//! Drawing classes from one row of logits.

mod cumulative;
mod gumbel_top_k;

pub(crate) use cumulative::CumulativeWeights;
pub(crate) use gumbel_top_k::GumbelTopK;

use crate::math::Real;
use crate::{Error, Result};

/// The largest logit of a row. A row that holds NaN, or no class that can be drawn, is refused.
fn peak<F: Real>(logits: &[F], row: usize) -> Result<F> {
    // In the order of ranks a NaN lies beyond one of the infinities, by its sign.
    let ends = (F::ZERO.rank(), F::of(f64::NEG_INFINITY).rank());
    let (least, most) = fold_slice!(logits, ends, |(least, most), logit| (
        least.min(logit.rank()),
        most.max(logit.rank())
    ));
    let (least, most) = (F::from_rank(least), F::from_rank(most));
    let problem = match most.to_f64() {
        most if most.is_nan() || least.to_f64().is_nan() => "holds NaN",
        _ if logits.is_empty() => "has no classes",
        f64::NEG_INFINITY => "is all -inf",
        _ => return Ok(most),
    };
    Err(Error::Row { row, problem: problem.into() })
}
