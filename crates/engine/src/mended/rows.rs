//! Softmax and the normalisations. tract's sum in an order that follows the processor's vectors.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::nn::{GroupNorm, LayerNorm, RmsNorm, Softmax, SoftmaxKind};

use crate::copies::{owned, permuted};
use crate::curves;
use crate::output::in_rows_of_cost;
use crate::simd::{Loop, Simd, sum, vectorised};

pub(super) fn softmax(
    op: &dyn TypedOp,
    _: &EvalContext,
    inputs: &mut TVec<TValue>,
) -> TractResult<Option<TVec<TValue>>> {
    rule_if_some!(
        Softmax { axes, kind, .. } =
            op.downcast_ref().filter(|_| inputs[0].datum_type().is_float())
    );
    let x = inputs.remove(0);
    match (kind, x.datum_type()) {
        (SoftmaxKind::Softmax, DatumType::F32) => {
            change_rows(x, axes, 1, |values, len| vectorised(Weights { values, len }))
        }
        _ => change_rows(x, axes, 1, |values, len| {
            values.chunks_mut(len).for_each(|row| softmax_in_f64(row, *kind))
        }),
    }
}

pub(super) fn normalise(
    op: &dyn TypedOp,
    _: &EvalContext,
    inputs: &mut TVec<TValue>,
) -> TractResult<Option<TVec<TValue>>> {
    rule_if!(inputs.len() == 1 && inputs[0].datum_type().is_float());
    let (axes, groups, epsilon, centres): (TVec<usize>, _, _, _) =
        if let Some(LayerNorm { axis, eps }) = op.downcast_ref() {
            (tvec![*axis], 1, eps, true)
        } else if let Some(RmsNorm { axis, eps }) = op.downcast_ref() {
            (tvec![*axis], 1, eps, false)
        } else {
            rule_if_some!(GroupNorm { axis, groups, reduced_axes, eps } = op.downcast_ref());
            ([axis].into_iter().chain(reduced_axes).copied().collect(), *groups, eps, true)
        };
    let epsilon = epsilon.cast_to_scalar()?;
    change_rows(inputs.remove(0), &axes, groups, |values, len| {
        vectorised(Normalised { values, len, epsilon, centres })
    })
}

/// Lets `change` work on whole rows, as `T`, and tells it their length. Together these axes hold `groups` rows.
fn change_rows<T: Datum>(
    x: TValue,
    axes: &[usize],
    groups: usize,
    change: impl Fn(&mut [T], usize) + Sync,
) -> TractResult<Option<TVec<TValue>>> {
    let (datum_type, rank) = (x.datum_type(), x.rank());
    let len = axes.iter().map(|&axis| x.shape()[axis]).product::<usize>() / groups;
    let changed = |x: TValue| {
        let mut x =
            if x.datum_type().is::<T>() { owned(x)? } else { x.cast_to::<T>()?.into_owned() };
        if x.len() > 0 {
            in_rows_of_cost(x.try_as_plain_ram_mut()?.as_slice_mut()?, len, 24, |_, values| {
                change(values, len)
            })?;
        }
        TractResult::Ok(
            if datum_type.is::<T>() { x } else { x.cast_to_dt(datum_type)?.into_owned() }
                .into_tvalue(),
        )
    };
    if axes.iter().copied().eq(rank - axes.len()..rank) {
        return Ok(Some(tvec![changed(x)?]));
    }
    let moved = |x: TValue, order: &[usize]| match datum_type {
        DatumType::F32 => permuted(x, order).map(Tensor::into_tvalue),
        _ => x.into_tensor().permute_axes(order).map(Tensor::into_tvalue),
    };
    let there =
        Vec::from_iter((0..rank).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied()));
    let mut back = Vec::from_iter(0..rank);
    back.sort_by_key(|&place| there[place]);
    Ok(Some(tvec![moved(changed(moved(x, &there)?)?, &back)?]))
}

fn softmax_in_f64(row: &mut [f64], kind: SoftmaxKind) {
    let largest = row.iter().fold(f64::NEG_INFINITY, |a, &b| if a > b { a } else { b });
    let total: f64 = row.iter().map(|score| libm::exp(score - largest)).sum();
    let log_total = libm::log(total);
    for score in row {
        *score = match kind {
            SoftmaxKind::Softmax => libm::exp(*score - largest) / total,
            SoftmaxKind::LogSoftmax => *score - largest - log_total,
        };
    }
}

struct Weights<'a> {
    values: &'a mut [f32],
    len: usize,
}

impl Loop for Weights<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        for row in self.values.chunks_mut(self.len) {
            curves::softmax::<S>(row, None);
        }
    }
}

struct Normalised<'a> {
    values: &'a mut [f32],
    len: usize,
    epsilon: f32,
    centres: bool,
}

impl Loop for Normalised<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        let Normalised { values, len, epsilon, centres } = self;
        for row in values.chunks_mut(len) {
            let mean = if centres { sum(row, |value| value) / len as f32 } else { 0.0 };
            let variance = sum(row, |value| (value - mean) * (value - mean)) / len as f32;
            let scale = (variance + epsilon).sqrt().recip();
            row.iter_mut().for_each(|value| *value = (*value - mean) * scale);
        }
    }
}
