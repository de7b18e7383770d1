//! Totals, softmax and normalisation along the last axes.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::nn::{self, Reduce, Reducer, SoftmaxKind};

use super::layout::owned;
use super::{Method, are_f32, elements};
use crate::curves::softmax;
use crate::output::{filled, in_rows_of_cost};
use crate::simd::{Loop, Simd, fold, sum, vectorised};

pub(super) fn method(
    op: &dyn Op,
    inputs: &[&TypedFact],
    output: &TypedFact,
) -> Option<Arc<dyn Method>> {
    let rank = output.rank();
    // The first of these axes, if they are the last ones.
    let trailing = |axes: &[usize]| {
        Some(rank - axes.len()).filter(|&first| axes.iter().copied().eq(first..rank))
    };
    if !are_f32(inputs) || !are_f32(&[output]) {
        None
    } else if let Some(Reduce { axes, reducer }) = op.downcast_ref() {
        let total: fn(&[f32]) -> f32 = match reducer {
            Reducer::Sum => |row| sum(row, |value| value),
            Reducer::Mean => |row| sum(row, |value| value) / row.len() as f32,
            Reducer::Max => |row| {
                fold(
                    row,
                    f32::NEG_INFINITY,
                    |value| value,
                    |a, b| if a > b || a.is_nan() { a } else { b },
                )
            },
            Reducer::Min => |row| {
                fold(
                    row,
                    f32::INFINITY,
                    |value| value,
                    |a, b| if a < b || a.is_nan() { a } else { b },
                )
            },
            _ => return None,
        };
        Some(Arc::new(Totals { from: trailing(axes)?, total }))
    } else if let Some(nn::Softmax { axes, kind: SoftmaxKind::Softmax, .. }) = op.downcast_ref() {
        Some(Arc::new(InPlace { from: trailing(axes)?, groups: 1, change: Change::Softmax }))
    } else if let Some(nn::LayerNorm { axis, eps }) = op.downcast_ref() {
        let change = Change::Normalise { epsilon: eps.cast_to_scalar().ok()?, centres: true };
        Some(Arc::new(InPlace { from: trailing(&[*axis])?, groups: 1, change }))
    } else if let Some(nn::RmsNorm { axis, eps }) = op.downcast_ref() {
        let change = Change::Normalise { epsilon: eps.cast_to_scalar().ok()?, centres: false };
        Some(Arc::new(InPlace { from: trailing(&[*axis])?, groups: 1, change }))
    } else {
        let nn::GroupNorm { axis, groups, reduced_axes, eps } = op.downcast_ref()?;
        let change = Change::Normalise { epsilon: eps.cast_to_scalar().ok()?, centres: true };
        (trailing(reduced_axes)? == axis + 1)
            .then(|| Arc::new(InPlace { from: *axis, groups: *groups, change }) as _)
    }
}

/// One number for each row, which holds the axes from `from` on.
#[derive(Debug)]
struct Totals {
    from: usize,
    total: fn(&[f32]) -> f32,
}

impl Method for Totals {
    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let (values, mut shape) = (elements(&inputs[0])?, TVec::from_slice(inputs[0].shape()));
        let len: usize = shape[self.from..].iter().product();
        shape[self.from..].fill(1);
        let fill = |out: &mut [MaybeUninit<f32>]| {
            in_rows_of_cost(out, 1, 4 * len.max(1), |first, out| {
                for (row, total) in (first..).zip(out) {
                    total.write((self.total)(&values[row * len..][..len]));
                }
            })
        };
        // SAFETY: the loop writes every total.
        unsafe { filled(&shape, fill) }
    }
}

#[derive(Debug, Clone, Copy)]
enum Change {
    Softmax,
    Normalise { epsilon: f32, centres: bool },
}

/// Changes each row by itself. The axes from `from` on hold `groups` rows.
#[derive(Debug)]
struct InPlace {
    from: usize,
    groups: usize,
    change: Change,
}

impl Method for InPlace {
    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let mut x = owned(args_1!(inputs))?;
        let (total, len) =
            (x.len(), x.shape()[self.from..].iter().product::<usize>() / self.groups);
        if total > 0 {
            in_rows_of_cost(x.try_as_plain_ram_mut()?.as_slice_mut()?, len, 24, |_, values| {
                vectorised(Rows { values, len, change: self.change })
            })?;
        }
        Ok(x)
    }
}

struct Rows<'a> {
    values: &'a mut [f32],
    len: usize,
    change: Change,
}

impl Loop for Rows<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        let Rows { values, len, change } = self;
        if let Change::Normalise { epsilon, centres } = change {
            for row in values.chunks_mut(len) {
                let mean = if centres { sum(row, |value| value) / len as f32 } else { 0.0 };
                let variance = sum(row, |value| (value - mean) * (value - mean)) / len as f32;
                let scale = (variance + epsilon).sqrt().recip();
                row.iter_mut().for_each(|value| *value = (*value - mean) * scale);
            }
            return;
        }
        for row in values.chunks_mut(len) {
            softmax::<S>(row, None);
        }
    }
}
