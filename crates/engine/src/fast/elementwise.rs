//! The four basic operations with broadcasting, in place where an operand is free. By itself, such a node
//! is faster this way than as a [formula](super::formula).
#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::binary::TypedBinOp;
use tract_nnef::tract_core::ops::math;

use super::{Fast, Method, are_f32, elements};
use crate::ops::arithmetic::Quotient;
use crate::output::{Place, filled, in_parts};
use crate::walk::Walk;

pub(super) fn method(
    op: &dyn Op,
    inputs: &[&TypedFact],
    output: &TypedFact,
) -> Option<Arc<dyn Method>> {
    if inputs.iter().any(|input| input.rank() != output.rank()) {
        return None;
    }
    let TypedBinOp(op, None) = op.downcast_ref()? else { return None };
    // Quantised layers add their bias to sums of this type.
    if op.is::<math::Add>() && inputs.iter().all(|input| input.datum_type == DatumType::I32) {
        return Some(arithmetic(i32::wrapping_add));
    }
    Some(match op {
        _ if !are_f32(inputs) => return None,
        _ if op.is::<math::Add>() => arithmetic(|a: f32, b| a + b),
        _ if op.is::<math::Sub>() => arithmetic(|a: f32, b| a - b),
        _ if op.is::<math::Mul>() => arithmetic(|a: f32, b| a * b),
        _ if op.is::<math::Div>() || op.is::<Quotient>() => arithmetic(|a: f32, b| a / b),
        _ => return None,
    })
}

fn arithmetic<T: Datum + Copy>(op: impl Fn(T, T) -> T + Send + Sync + 'static) -> Arc<dyn Method> {
    Arc::new(Arithmetic(op, PhantomData))
}

/// Whether a node that has no formula has this method.
pub(super) fn has_method(node: &TypedNode) -> bool {
    node.op_as::<Fast>().is_some_and(|op| op.replaced.is::<TypedBinOp>())
}

/// The most elements for which one thread is always best.
const SMALL: usize = 1 << 15;

struct Arithmetic<T, F>(F, PhantomData<T>);

impl<T, F> fmt::Debug for Arithmetic<T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Arithmetic")
    }
}

impl<T: Datum + Copy, F: Fn(T, T) -> T + Send + Sync + 'static> Method for Arithmetic<T, F> {
    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let (a, b) = args_2!(inputs);
        // Small tensors would spend longer on finding their walk than on the arithmetic.
        if a.len() <= SMALL && a.is_exclusive() && (b.len() == 1 || a.shape() == b.shape()) {
            let (mut a, others) = (a.into_tensor(), elements::<T>(&b)?);
            let mut own = a.try_as_plain_ram_mut()?;
            let own = own.as_slice_mut::<T>()?.iter_mut();
            match others {
                &[b] => own.for_each(|a| *a = self.0(*a, b)),
                _ => own.zip(others).for_each(|(a, &b)| *a = self.0(*a, b)),
            }
            return Ok(a);
        }
        let (shape, walk) = Walk::broadcast([&a, &b])?;
        let is_free = |operand: &TValue| operand.shape() == &shape[..] && operand.is_exclusive();
        if is_free(&a) {
            update(a.into_tensor(), &walk, 1, elements(&b)?, &self.0)
        } else if is_free(&b) {
            update(b.into_tensor(), &walk, 0, elements(&a)?, |b, a| self.0(a, b))
        } else {
            let fill = |out: &mut [MaybeUninit<T>]| {
                combine(out, &walk, [elements(&a)?, elements(&b)?], &self.0)
            };
            // SAFETY: `combine` writes each row of the walk, which covers the shape.
            unsafe { filled(&shape, fill) }
        }
    }
}

/// Changes `own` with `other`, which is the walk's tensor number `slot`.
fn update<T: Datum + Copy>(
    mut own: Tensor,
    walk: &Walk<2>,
    slot: usize,
    other: &[T],
    op: impl Fn(T, T) -> T + Sync + Send,
) -> TractResult<Tensor> {
    let moves = walk.inner().1[slot] != 0;
    in_parts(own.try_as_plain_ram_mut()?.as_slice_mut::<T>()?, |first, chunk| {
        walk.vectorised_rows(
            first,
            chunk,
            #[inline(always)]
            |row, offsets| match &other[offsets[slot]..] {
                other if moves => row.iter_mut().zip(other).for_each(|(a, &b)| *a = op(*a, b)),
                other => row.iter_mut().for_each(|a| *a = op(*a, other[0])),
            },
        );
    })?;
    Ok(own)
}

fn combine<T: Datum + Copy>(
    out: &mut [MaybeUninit<T>],
    walk: &Walk<2>,
    [a, b]: [&[T]; 2],
    op: impl Fn(T, T) -> T + Sync + Send,
) -> TractResult<()> {
    in_parts(out, |first, chunk| {
        walk.vectorised_rows(
            first,
            chunk,
            #[inline(always)]
            |row, [at_a, at_b]| {
                let (row, a, b) = (row.iter_mut(), &a[at_a..], &b[at_b..]);
                match walk.inner().1 {
                    [0, _] => row.zip(b).for_each(|(out, &b)| out.set(op(a[0], b))),
                    [_, 0] => row.zip(a).for_each(|(out, &a)| out.set(op(a, b[0]))),
                    _ => row.zip(a).zip(b).for_each(|((out, &a), &b)| out.set(op(a, b))),
                }
            },
        );
    })
}
