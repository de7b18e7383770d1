use tract_nnef::internal::*;

use super::generated;
use crate::limit::Limit;

pub(super) fn range(
    start: &Tensor,
    end: &Tensor,
    delta: &Tensor,
    limit: Limit,
) -> TractResult<Tensor> {
    let bounds = [start, end, delta];
    ensure!(bounds.iter().all(|bound| bound.len() == 1), "start, limit and delta must be scalars");
    let [from, to, step] = bounds.map(|bound| bound.cast_to_scalar::<f64>());
    let (from, to, step) = (from?, to?, step?);
    let steps = ((to - from) / step).ceil();
    ensure!(steps.is_finite(), "there is no range from {from} to {to} in steps of {step}");

    if start.datum_type().is_float() {
        let value = |index: usize| from + index as f64 * step;
        let len = steps.max(0.0) as usize;
        limit.check_room(start.datum_type(), &[len])?;
        return generated(start.datum_type(), &[len], |piece| Ok(piece.map(value).collect()));
    }
    let [from, to, step] = bounds.map(|bound| bound.cast_to_scalar::<i64>().map(i128::from));
    let (from, to, step) = (from?, to?, step?);
    let len = ((to - from) * step.signum() + step.abs() - 1).max(0) / step.abs();
    let len = usize::try_from(len).unwrap_or(usize::MAX);
    let value = |index: usize| (from + index as i128 * step) as i64;
    limit.check_room(start.datum_type(), &[len])?;
    generated(start.datum_type(), &[len], |piece| Ok(piece.map(value).collect()))
}
