//! Copies of `f32` tensors in another order.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use tract_nnef::internal::*;

use crate::output::{Place, filled, in_parts, in_rows_of_cost};
use crate::tensors::elements;
use crate::transpose::transpose;
use crate::walk::{Walk, locate};

/// The tensor whose axes are these of `x`.
pub(crate) fn permuted(x: TValue, axes: &[usize]) -> TractResult<Tensor> {
    let (shape, mut walk): (TVec<usize>, _) =
        (axes.iter().map(|&axis| x.shape()[axis]).collect(), Walk::default());
    axes.iter().for_each(|&axis| walk.push((x.shape()[axis], [x.strides()[axis] as usize])));
    match (walk.inner(), walk.outer()) {
        // Nothing moves but axes of length 1.
        ((_, [0 | 1]), []) => owned(x)?.into_shape(&shape),
        ((rows @ 4.., [step]), &[ref outer @ .., (columns @ 4.., [1])]) => {
            let values = elements::<f32>(&x)?;
            let fill = |out: &mut [MaybeUninit<f32>]| {
                in_rows_of_cost(out, rows * columns, 16, |first, out| {
                    for (matrix, out) in
                        (first / (rows * columns)..).zip(out.chunks_mut(rows * columns))
                    {
                        let [at] = locate(outer, matrix, |_, _| ());
                        transpose((&values[at..], step), (out, rows), [rows, columns]);
                    }
                })
            };
            // SAFETY: the matrices cover the shape.
            unsafe { filled(&shape, fill) }
        }
        _ => gathered(elements(&x)?, &shape, &walk),
    }
}

/// A tensor of this shape, with the values that a walk through it meets.
pub(crate) fn gathered(values: &[f32], shape: &[usize], walk: &Walk<1>) -> TractResult<Tensor> {
    let (_, [step]) = walk.inner();
    let fill = |out: &mut [MaybeUninit<f32>]| {
        in_parts(out, |first, part| {
            walk.rows(first, part, |row, [at]| spread(row, &values[at..], step))
        })
    };
    // SAFETY: the rows of the walk cover the shape.
    unsafe { filled(shape, fill) }
}

/// A value to change. One that others read too is copied, on all threads if it is large.
pub(crate) fn owned(x: TValue) -> TractResult<Tensor> {
    if x.is_exclusive() || x.datum_type() != DatumType::F32 {
        return Ok(x.into_tensor());
    }
    let mut walk = Walk::default();
    walk.push((x.len(), [1]));
    gathered(elements(&x)?, x.shape(), &walk)
}

/// Fills `out` with the values that lie `step` apart.
#[inline(always)]
pub(crate) fn spread<T: Copy, P: Place<T>>(out: &mut [P], values: &[T], step: usize) {
    match step {
        0 => out.iter_mut().for_each(|out| out.set(values[0])),
        1 => P::copy(out, &values[..out.len()]),
        _ => {
            assert!(out.len() <= values.len().div_ceil(step));
            out.iter_mut().zip(values.chunks(step)).for_each(|(out, from)| out.set(from[0]))
        }
    }
}
