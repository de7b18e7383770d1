//! Drawing classes from one row of logits.

mod cumulative;
mod gumbel_top_k;
mod rows;
mod truncation;

use std::cmp::Ordering;

pub(crate) use cumulative::CumulativeWeights;
pub(crate) use gumbel_top_k::GumbelTopK;
pub(crate) use rows::{RowPlace, RowSampler, Rows};
pub(crate) use truncation::{Settings, Truncation};

use crate::math::Real;
use crate::simd::vectorised;
use crate::{Error, Result};

/// The largest logit of a row. A row that holds NaN, or no class that can be drawn, is refused.
fn peak<F: Real>(logits: &[F], row: usize) -> Result<F> {
    let ends = vectorised(
        &mut (),
        #[inline(always)]
        |()| ends(logits),
    );
    peak_of(ends, logits.len(), row)
}

/// The least and the largest logit by `total_cmp`. A NaN is above infinity or below minus infinity
/// there, so it shows at one of the ends.
#[inline(always)]
fn ends<F: Real>(logits: &[F]) -> (F::Ordered, F::Ordered) {
    let (mut least, mut most) = (F::ZERO.to_ordered(), F::of(f64::NEG_INFINITY).to_ordered());
    for logit in logits {
        (least, most) = (least.min(logit.to_ordered()), most.max(logit.to_ordered()));
    }
    (least, most)
}

/// [`peak`], from the ends of a row of this length.
fn peak_of<F: Real>((least, most): (F::Ordered, F::Ordered), len: usize, row: usize) -> Result<F> {
    let (least, most) = (F::from_ordered(least), F::from_ordered(most));
    let problem = match most.to_f64() {
        most if most.is_nan() || least.to_f64().is_nan() => "holds NaN",
        _ if len == 0 => "has no classes",
        f64::NEG_INFINITY => "is all -inf",
        _ => return Ok(most),
    };
    Err(Error::Row { row, problem: problem.into() })
}

/// Leaves the best of a row's possible classes, in order, as its `samples` without replacement.
fn keep_best<T>(
    classes: &mut Vec<T>,
    samples: usize,
    row: usize,
    best_first: impl Fn(&T, &T) -> Ordering,
) -> Result<()> {
    let possible = classes.len();
    if possible < samples {
        let problem = format!(
            "has {possible} possible classes, too few for {samples} samples without replacement"
        );
        return Err(Error::Row { row, problem });
    }
    classes.select_nth_unstable_by(samples - 1, &best_first);
    classes.truncate(samples);
    classes.sort_unstable_by(best_first);
    Ok(())
}
