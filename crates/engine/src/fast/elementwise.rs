//! The four basic operations with broadcasting, in place where an operand is free. By itself, such a node
//! is faster this way than as a [formula](super::formula).
#![allow(unsafe_code)]

use std::fmt;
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
    let TypedBinOp(op, None) = op.downcast_ref().filter(|_| are_f32(inputs))? else { return None };

    Some(match op {
        _ if op.is::<math::Add>() => Arc::new(Arithmetic(|a, b| a + b)),
        _ if op.is::<math::Sub>() => Arc::new(Arithmetic(|a, b| a - b)),
        _ if op.is::<math::Mul>() => Arc::new(Arithmetic(|a, b| a * b)),
        _ if op.is::<math::Div>() || op.is::<Quotient>() => Arc::new(Arithmetic(|a, b| a / b)),
        _ => return None,
    })
}

/// Whether a node that has no formula has this method.
pub(super) fn has_method(node: &TypedNode) -> bool {
    node.op_as::<Fast>().is_some_and(|op| op.replaced.is::<TypedBinOp>())
}

/// The most elements for which one thread is always best.
const SMALL: usize = 1 << 15;

struct Arithmetic<F: Fn(f32, f32) -> f32>(F);

impl<F: Fn(f32, f32) -> f32> fmt::Debug for Arithmetic<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Arithmetic")
    }
}

impl<F: Fn(f32, f32) -> f32 + Send + Sync + 'static> Method for Arithmetic<F> {
    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let (a, b) = args_2!(inputs);
        // Small tensors would spend longer on finding their walk than on the arithmetic.
        if a.len() <= SMALL && a.is_exclusive() && (b.len() == 1 || a.shape() == b.shape()) {
            let (mut a, others) = (a.into_tensor(), elements::<f32>(&b)?);
            let mut own = a.try_as_plain_ram_mut()?;
            let own = own.as_slice_mut::<f32>()?.iter_mut();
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
            let fill = |out: &mut [MaybeUninit<f32>]| {
                combine(out, &walk, [elements(&a)?, elements(&b)?], &self.0)
            };
            // SAFETY: `combine` writes each row of the walk, which covers the shape.
            unsafe { filled(&shape, fill) }
        }
    }
}

/// Changes `own` with `other`, which is the walk's tensor number `slot`.
fn update(
    mut own: Tensor,
    walk: &Walk<2>,
    slot: usize,
    other: &[f32],
    op: impl Fn(f32, f32) -> f32 + Sync + Send,
) -> TractResult<Tensor> {
    let moves = walk.inner().1[slot] != 0;
    in_parts(own.try_as_plain_ram_mut()?.as_slice_mut::<f32>()?, |first, chunk| {
        walk.rows(first, chunk, |row, offsets| match &other[offsets[slot]..] {
            other if moves => row.iter_mut().zip(other).for_each(|(a, &b)| *a = op(*a, b)),
            other => row.iter_mut().for_each(|a| *a = op(*a, other[0])),
        });
    })?;
    Ok(own)
}

fn combine(
    out: &mut [MaybeUninit<f32>],
    walk: &Walk<2>,
    [a, b]: [&[f32]; 2],
    op: impl Fn(f32, f32) -> f32 + Sync + Send,
) -> TractResult<()> {
    in_parts(out, |first, chunk| {
        walk.rows(first, chunk, |row, [at_a, at_b]| {
            let (row, a, b) = (row.iter_mut(), &a[at_a..], &b[at_b..]);
            match walk.inner().1 {
                [0, _] => row.zip(b).for_each(|(out, &b)| out.set(op(a[0], b))),
                [_, 0] => row.zip(a).for_each(|(out, &a)| out.set(op(a, b[0]))),
                _ => row.zip(a).zip(b).for_each(|((out, &a), &b)| out.set(op(a, b))),
            }
        });
    })
}
