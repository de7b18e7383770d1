//! Drawing classes from one row of logits.

mod cumulative;
mod gumbel_top_k;

pub(crate) use cumulative::CumulativeWeights;
pub(crate) use gumbel_top_k::GumbelTopK;

use crate::math::Real;
use crate::{Error, Result};

/// The largest logit of a row. A row that holds NaN, or no class that can be drawn, is refused.
fn peak<F: Real>(logits: &[F], row: usize) -> Result<F> {
    // By `total_cmp` a NaN is above infinity or below minus infinity, so it shows at one of the ends.
    let ends = (F::ZERO.to_ordered(), F::of(f64::NEG_INFINITY).to_ordered());
    let (least, most) = fold_slice!(logits, ends, |(least, most), logit| (
        least.min(logit.to_ordered()),
        most.max(logit.to_ordered())
    ));
    let (least, most) = (F::from_ordered(least), F::from_ordered(most));
    let problem = match most.to_f64() {
        most if most.is_nan() || least.to_f64().is_nan() => "holds NaN",
        _ if logits.is_empty() => "has no classes",
        f64::NEG_INFINITY => "is all -inf",
        _ => return Ok(most),
    };
    Err(Error::Row { row, problem: problem.into() })
}
