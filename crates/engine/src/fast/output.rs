//! Allocating a result, and filling it on several threads.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;

use tract_linalg::multithread::par_chunks_mut;
use tract_nnef::internal::*;

/// A new tensor, of which `fill` writes every element. `T` is a number, so that what the memory held
/// before is some value of it.
pub(super) fn filled<T: Datum + Copy + num_traits::Num>(
    shape: &[usize],
    fill: impl FnOnce(&mut [T]) -> TractResult<()>,
) -> TractResult<Tensor> {
    // SAFETY: `fill` writes each element before anything reads it.
    let mut tensor = unsafe { Tensor::uninitialized::<T>(shape) }?;
    if tensor.len() > 0 {
        fill(tensor.try_as_plain_ram_mut()?.as_slice_mut()?)?;
    }
    Ok(tensor)
}

/// Splits `0..tasks` among tract's threads, if this many multiplications are worth it.
pub(super) fn share(
    tasks: usize,
    multiplications: usize,
    work: impl Fn(Range<usize>) -> TractResult<()> + Send + Sync,
) -> TractResult<()> {
    /// tract's threshold counts elements of a simple op, each of which takes as long as this many.
    const PER_ELEMENT: usize = 32;
    par_chunks_mut(&mut vec![(); tasks], 1, multiplications / PER_ELEMENT, |first, chunk| {
        work(first..first + chunk.len())
    })
}

/// A result whose threads write interleaved parts.
pub(super) struct Shared<'a> {
    start: *mut f32,
    len: usize,
    borrow: PhantomData<&'a mut [f32]>,
}

// SAFETY: its only use is `part`, whose callers keep apart.
unsafe impl Sync for Shared<'_> {}

impl<'a> Shared<'a> {
    pub(super) fn new(values: &'a mut [f32]) -> Self {
        Shared { start: values.as_mut_ptr(), len: values.len(), borrow: PhantomData }
    }

    /// Writes `map` of each value, `step` elements apart from `first` on.
    ///
    /// # Safety
    /// No other thread may write one of those elements.
    #[inline(always)]
    pub(super) unsafe fn write(
        &self,
        first: usize,
        step: usize,
        values: &[f32],
        map: impl Fn(f32) -> f32,
    ) {
        assert!(values.is_empty() || first + (values.len() - 1) * step < self.len);
        let put = |step: usize| {
            for (index, &value) in values.iter().enumerate() {
                // SAFETY: the element is within the result, and is this thread's alone.
                unsafe { self.start.add(first + index * step).write(map(value)) };
            }
        };
        // The constant lets the usual case be vectorised.
        if step == 1 { put(1) } else { put(step) }
    }
}
