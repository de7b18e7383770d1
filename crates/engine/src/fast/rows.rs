//! Totals, softmax and normalisation along the last axes.

use tract_linalg::multithread::par_chunks_mut;
use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::nn::{self, Reduce, Reducer, SoftmaxKind};

use super::output::filled;
use super::simd::{Lanes, Loop, mul_add, vectorised};
use super::{Method, are_f32, elements};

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
            _ => return None,
        };
        Some(Arc::new(Totals { from: trailing(axes)?, total }))
    } else if let Some(nn::Softmax { axes, kind: SoftmaxKind::Softmax, .. }) = op.downcast_ref() {
        Some(Arc::new(InPlace { from: trailing(axes)?, groups: 1, change: Change::Softmax }))
    } else {
        let nn::GroupNorm { axis, groups, reduced_axes, eps } = op.downcast_ref()?;
        let change = Change::Normalise { epsilon: eps.cast_to_scalar().ok()? };
        (trailing(reduced_axes)? == axis + 1)
            .then(|| Arc::new(InPlace { from: *axis, groups: *groups, change }) as _)
    }
}

/// Folds `map` of the values in 16 lanes, which the compiler may not do to floats by itself.
#[inline(always)]
fn fold(values: &[f32], start: f32, map: impl Fn(f32) -> f32, op: impl Fn(f32, f32) -> f32) -> f32 {
    let ((chunks, rest), mut result) = (values.as_chunks::<16>(), start);
    if !chunks.is_empty() {
        let mut lanes = [start; 16];
        for chunk in chunks {
            lanes = std::array::from_fn(|lane| op(lanes[lane], map(chunk[lane])));
        }
        let quarter: [f32; 4] = std::array::from_fn(|lane| {
            op(op(lanes[lane], lanes[lane + 8]), op(lanes[lane + 4], lanes[lane + 12]))
        });
        result = op(op(quarter[0], quarter[2]), op(quarter[1], quarter[3]));
    }
    rest.iter().fold(result, |result, &value| op(result, map(value)))
}

/// The sum of `map` of the values. Blocks keep the rounding of a long row small.
#[inline(always)]
fn sum(values: &[f32], map: impl Fn(f32) -> f32 + Copy) -> f32 {
    let mut total = 0.0;
    for block in values.chunks(2048) {
        total += f64::from(fold(block, 0.0, map, |a, b| a + b));
    }
    total as f32
}

/// One number for each row, which holds the axes from `from` on.
#[derive(Debug)]
struct Totals {
    from: usize,
    total: fn(&[f32]) -> f32,
}

impl Method for Totals {
    fn eval(&self, _: &SymbolValues, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let (values, mut shape) = (elements(&inputs[0])?, TVec::from_slice(inputs[0].shape()));
        let len: usize = shape[self.from..].iter().product();
        shape[self.from..].fill(1);
        filled(&shape, |out| {
            for (row, total) in out.iter_mut().enumerate() {
                *total = (self.total)(&values[row * len..][..len]);
            }
            Ok(())
        })
    }
}

#[derive(Debug, Clone, Copy)]
enum Change {
    Softmax,
    Normalise { epsilon: f32 },
}

/// Changes each row by itself. The axes from `from` on hold `groups` rows.
#[derive(Debug)]
struct InPlace {
    from: usize,
    groups: usize,
    change: Change,
}

impl Method for InPlace {
    fn eval(&self, _: &SymbolValues, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let mut x = args_1!(inputs).into_tensor();
        let (total, len) =
            (x.len(), x.shape()[self.from..].iter().product::<usize>() / self.groups);
        if total > 0 {
            par_chunks_mut(x.try_as_plain_ram_mut()?.as_slice_mut()?, len, total, |_, values| {
                vectorised(Rows { values, len, change: self.change });
                Ok(())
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
    fn run<V: Lanes>(self) {
        let Rows { values, len, change } = self;
        if let Change::Normalise { epsilon } = change {
            for row in values.chunks_mut(len) {
                let mean = sum(row, |value| value) / len as f32;
                let variance = sum(row, |value| (value - mean) * (value - mean)) / len as f32;
                let scale = (variance + epsilon).sqrt().recip();
                row.iter_mut().for_each(|value| *value = (*value - mean) * scale);
            }
            return;
        }
        // Short rows take their exponentials together, so that the vectors are full.
        for rows in values.chunks_mut(2048usize.next_multiple_of(len)) {
            for row in rows.chunks_mut(len) {
                let largest =
                    fold(row, f32::NEG_INFINITY, |value| value, |a, b| if a > b { a } else { b });
                row.iter_mut().for_each(|value| *value -= largest);
            }
            for value in &mut *rows {
                *value = exp::<V>(*value);
            }
            for row in rows.chunks_mut(len) {
                let total = sum(row, |value| value);
                row.iter_mut().for_each(|value| *value /= total);
            }
        }
    }
}

/// `exp(x)` for `x <= 0` or NaN, within 2 ULP. A result below 2^-125 is 0.
#[inline(always)]
fn exp<V: Lanes>(x: f32) -> f32 {
    /// Adding this rounds to a whole number, which then stands in the low bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    /// ln 2 in two parts, of which the first has so few bits that its multiples are exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, (std::f64::consts::LN_2 - 355.0 / 512.0) as f32];
    let rounded = mul_add::<V>(x, std::f32::consts::LOG2_E, ROUNDER);
    let twos = rounded - ROUNDER;
    let rest = mul_add::<V>(-twos, LN_2[1], mul_add::<V>(-twos, LN_2[0], x));
    let mut series = 1.0 / 5040.0;
    for factorial in [720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        series = mul_add::<V>(series, rest, 1.0 / factorial);
    }
    let power = f32::from_bits((rounded.to_bits() << 23).wrapping_add(1f32.to_bits()));
    if x < -86.7 { 0.0 } else { series * power }
}

#[cfg(test)]
mod tests {
    use super::super::simd::Baseline;
    use super::*;

    struct Sweep;

    impl Loop for Sweep {
        fn run<V: Lanes>(self) {
            for x in (0..200_000).map(|step| step as f32 * (-86.7 / 200_000.0)) {
                let (got, exact) = (exp::<V>(x), f64::from(x).exp() as f32);
                assert!(got.to_bits().abs_diff(exact.to_bits()) <= 2, "exp({x}) = {got}");
            }
            assert!(exp::<V>(f32::NEG_INFINITY) == 0.0 && exp::<V>(f32::NAN).is_nan());
        }
    }

    #[test]
    fn the_exponential_is_within_two_ulp() {
        vectorised(Sweep);
        Sweep.run::<Baseline>();
    }
}
