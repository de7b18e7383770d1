//! Conversions between the types of quantised and halved models.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use half::slice::HalfFloatSliceExt;
use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::cast::Cast;
use tract_nnef::tract_core::ops::math::{Add, Div, RoundHalfToEven};

use super::{Inner, Method, Replacement, elements, has_one_reader};
use crate::ops::arithmetic::Quotient;
use crate::ops::{is_binary, is_unary};
use crate::output::{filled, in_parts};
use crate::simd::{Loop, Simd, vectorised};

/// The method of a cast. It takes in the cast or the arithmetic of a quantisation before it.
pub(super) fn replacement(model: &TypedModel, node: &TypedNode) -> Option<Replacement> {
    use DatumType::{F16, F32, I8, I32, U8};
    let (to, input) = (node.op_as::<Cast>()?.to, node.inputs[0]);
    let method: Arc<dyn Method> = match (model.outlet_fact(input).ok()?.datum_type, to) {
        (F32, U8 | I8) => return Some((Arc::new(Quantize { to }), quantised(model, input)?)),
        (F16, F32) => match before(model, input, |op| op.is::<Cast>()) {
            Some(&[wide]) if model.outlet_fact(wide).ok()?.datum_type == F32 => {
                return Some((Arc::new(RoundToHalf), vec![wide]));
            }
            _ => Arc::new(Convert(|from: &[f16], to: &mut [f32]| from.convert_to_f32_slice(to))),
        },
        (F32, F16) => {
            Arc::new(Convert(|from: &[f32], to: &mut [f16]| to.convert_from_f32_slice(from)))
        }
        (I32, F32) => Arc::new(ToFloats),
        (U8, F32) => Arc::new(Convert(|from: &[u8], to: &mut [f32]| {
            to.iter_mut().zip(from).for_each(|(to, &from)| *to = from.into())
        })),
        (I8, F32) => Arc::new(Convert(|from: &[i8], to: &mut [f32]| {
            to.iter_mut().zip(from).for_each(|(to, &from)| *to = from.into())
        })),
        _ => return None,
    };
    Some((method, vec![input]))
}

/// The inputs of the node that gives a value, if it has such an op and only one node reads the value.
fn before(
    model: &TypedModel,
    value: OutletId,
    is_op: fn(&dyn TypedOp) -> bool,
) -> Option<&[OutletId]> {
    let node = model.node(value.node);

    (is_op(node.original()) && has_one_reader(model, value)).then_some(&node.inputs)
}

/// The `x`, the scale and the zero point of `round(x / scale) + zero`, if the last two are single numbers.
fn quantised(model: &TypedModel, value: OutletId) -> Option<Vec<OutletId>> {
    let &[rounded, zero] = before(model, value, is_binary::<Add>)? else { return None };
    let steps = before(model, rounded, is_unary::<RoundHalfToEven>)?[0];
    let &[x, scale] = before(model, steps, |op| is_binary::<Div>(op) || is_binary::<Quotient>(op))?
    else {
        return None;
    };
    let is_single =
        |value| model.outlet_fact(value).is_ok_and(|fact| fact.shape.iter().all(TDim::is_one));
    (is_single(scale) && is_single(zero)).then(|| vec![x, scale, zero])
}

#[derive(Debug)]
struct Convert<A, B>(fn(&[A], &mut [B]));

impl<A: Datum, B: Datum + Copy> Method for Convert<A, B> {
    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        /// The elements that are converted while they are in the first cache.
        const PIECE: usize = 2048;
        let from = elements::<A>(&inputs[0])?;
        let fill = |out: &mut [MaybeUninit<B>]| {
            in_parts(out, |first, out| {
                let mut piece = vec![B::default(); PIECE.min(out.len())];
                for (out, from) in out.chunks_mut(PIECE).zip(from[first..].chunks(PIECE)) {
                    self.0(&from[..out.len()], &mut piece[..out.len()]);
                    out.write_copy_of_slice(&piece[..out.len()]);
                }
            })
        };
        // SAFETY: the pieces cover the result, which has the input's length.
        unsafe { filled(inputs[0].shape(), fill) }
    }
}

/// From `i32` to `f32`, in place.
#[derive(Debug)]
struct ToFloats;

impl Method for ToFloats {
    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let mut x = args_1!(inputs).into_tensor();
        in_parts(x.try_as_plain_ram_mut()?.as_slice_mut::<i32>()?, |_, values| {
            values.iter_mut().for_each(|value| *value = (*value as f32).to_bits().cast_signed());
        })?;
        // SAFETY: the two types have one size, and each element now holds a float's bits.
        unsafe { x.set_datum_type(DatumType::F32) };
        Ok(x)
    }
}

/// From `f32` to `f16` and back, in place.
#[derive(Debug)]
struct RoundToHalf;

impl Method for RoundToHalf {
    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let mut x = args_1!(inputs).into_tensor();
        in_parts(x.try_as_plain_ram_mut()?.as_slice_mut::<f32>()?, |_, values| {
            vectorised(RoundingToHalf(values))
        })?;
        Ok(x)
    }
}

struct RoundingToHalf<'a>(&'a mut [f32]);

impl Loop for RoundingToHalf<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        /// The exponents of the smallest normal `f16` and of the first power of 2 that is too large.
        const EXPONENTS: [u32; 2] = [127 - 14, 127 + 16];
        for value in self.0 {
            // A sum with a power of 2 that is 13 places higher keeps just the 11 bits that an `f16` has.
            let exponent = (value.abs().to_bits() >> 23).clamp(EXPONENTS[0], EXPONENTS[1]);
            let rounder = f32::from_bits((exponent + 13) << 23);
            let rounded = value.abs() + rounder - rounder;
            *value = if rounded > f16::MAX.to_f32_const() { f32::INFINITY } else { rounded }
                .copysign(*value);
        }
    }
}

/// Takes floats, a scale and a zero point, and gives bytes.
#[derive(Debug)]
struct Quantize {
    to: DatumType,
}

impl Method for Quantize {
    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let (x, scale, zero) =
            (elements(&inputs[0])?, elements(&inputs[1])?[0], elements(&inputs[2])?[0]);
        let range = if self.to == DatumType::U8 { [0.0, 255.0] } else { [-128.0, 127.0] };
        let fill = |out: &mut [MaybeUninit<u8>]| {
            in_parts(out, |first, out| {
                vectorised(Quantizing { x: &x[first..][..out.len()], scale, zero, range, out })
            })
        };
        // SAFETY: each part is written in full, and the two types of bytes have one size.
        unsafe {
            let mut bytes = filled(inputs[0].shape(), fill)?;
            bytes.set_datum_type(self.to);
            Ok(bytes)
        }
    }
}

struct Quantizing<'a> {
    x: &'a [f32],
    scale: f32,
    zero: f32,
    range: [f32; 2],
    out: &'a mut [MaybeUninit<u8>],
}

impl Loop for Quantizing<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        let Quantizing { x, scale, zero, range: [low, high], out } = self;
        for (out, x) in out.iter_mut().zip(x) {
            let shifted = (x / scale).round_ties_even() + zero;
            let within = if shifted.is_nan() { 0.0 } else { shifted.clamp(low, high) };
            // SAFETY: the value is finite and small. A cast that saturates would not be vectorised.
            out.write(unsafe { within.to_int_unchecked::<i32>() } as u8);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_to_half_is_the_cast_there_and_back() {
        // Each `f16`, each tie between two, and their neighbours; NaN and the infinities among them.
        let bits = (0..1u32 << 20).flat_map(|top| [0, 1, 0xfff].map(|rest| top << 12 | rest));
        let given = Vec::from_iter(bits.map(f32::from_bits));
        let mut rounded = given.clone();
        vectorised(RoundingToHalf(&mut rounded));
        for (value, rounded) in given.into_iter().zip(rounded) {
            let right = f16::from_f32(value).to_f32();
            assert!(
                rounded.to_bits() == right.to_bits() || rounded.is_nan() && right.is_nan(),
                "{value:e}"
            );
        }
    }
}
