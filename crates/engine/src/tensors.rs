//! Reading a tensor's elements and axes.

use tract_nnef::internal::*;

/// The elements of a tensor of the type `T`.
pub fn elements<T: Datum>(tensor: &Tensor) -> TractResult<&[T]> {
    tensor.try_as_plain_ram()?.as_slice()
}

/// The index of an axis that counts from the end if negative.
pub fn resolve_axis(axis: i64, rank: usize) -> TractResult<usize> {
    let rank = rank as i64;
    ensure!((-rank..rank).contains(&axis), "a tensor of rank {rank} has no axis {axis}");
    Ok(axis.rem_euclid(rank) as usize)
}

/// The number of elements before an axis, along it, and after it.
pub(crate) fn around(shape: &[usize], axis: usize) -> TractResult<[usize; 3]> {
    ensure!(axis < shape.len(), "a tensor of rank {} has no axis {axis}", shape.len());
    Ok([shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()])
}

/// The bytes of a tensor of numbers, also of an empty one.
pub(crate) fn bytes(tensor: &Tensor) -> &[u8] {
    if tensor.len() == 0 { &[] } else { tensor.as_bytes() }
}
