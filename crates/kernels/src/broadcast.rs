//! Shapes, and reading a parameter as if it had the output's.

use crate::{Error, Result};

/// The number of elements. A shape is refused if its non-zero dimensions overflow.
pub(crate) fn volume(shape: &[usize]) -> Result<usize> {
    let bound = shape.iter().try_fold(1usize, |product, &dim| product.checked_mul(dim.max(1)));
    match bound {
        Some(bound) if isize::try_from(bound).is_ok() => Ok(shape.iter().product()),
        _ => Err(Error::Shape(format!("the shape {shape:?} overflows"))),
    }
}

/// NumPy's rule, with only `from` allowed to stretch.
pub(crate) fn broadcasts(from: &[usize], to: &[usize]) -> bool {
    from.len() <= to.len()
        && from.iter().rev().zip(to.iter().rev()).all(|(&from, &to)| from == to || from == 1)
}

/// The offset in a tensor of shape `from` of the element that lands at `index` of shape `to`.
pub(crate) fn source_offset(from: &[usize], to: &[usize], mut index: usize) -> usize {
    let (mut offset, mut stride) = (0, 1);
    for (&from, &to) in from.iter().rev().zip(to.iter().rev()) {
        if from != 1 {
            offset += index % to * stride;
        }
        (index, stride) = (index / to, stride * from);
    }
    offset
}

/// The coordinates of a row-major offset.
pub(crate) fn coordinates(shape: &[usize], mut offset: usize) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (coordinate, &dim) in index.iter_mut().zip(shape).rev() {
        (*coordinate, offset) = (offset % dim, offset / dim);
    }
    index
}

/// Fills `out` with the elements from `start` on of `values` broadcast from shape `from` to `to`.
#[inline(always)]
pub(crate) fn read<S: Copy, T: Copy>(
    values: &[S],
    (from, to): (&[usize], &[usize]),
    mut start: usize,
    mut out: &mut [T],
    convert: impl Fn(S) -> T,
) {
    // The trailing axes along which the source is either contiguous or constant make a run.
    let trailing = || from.iter().rev().chain(std::iter::repeat(&1)).zip(to.iter().rev());
    let contiguous: usize =
        trailing().take_while(|(from, to)| from == to).map(|(_, to)| to).product();
    let constant: usize =
        trailing().take_while(|(from, _)| **from == 1).map(|(_, to)| to).product();
    let run = contiguous.max(constant);
    while !out.is_empty() {
        let offset = source_offset(from, to, start);
        let (piece, rest) = out.split_at_mut(out.len().min(run - start % run));
        if contiguous > constant {
            for (to, &value) in piece.iter_mut().zip(&values[offset..]) {
                *to = convert(value);
            }
        } else {
            piece.fill(convert(values[offset]));
        }
        (start, out) = (start + piece.len(), rest);
    }
}
