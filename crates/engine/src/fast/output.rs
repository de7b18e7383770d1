//! Allocating a result, and filling it on several threads.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Mutex;
#[cfg(feature = "threads")]
use std::sync::atomic::{AtomicUsize, Ordering};

#[cfg(feature = "threads")]
use tract_linalg::multithread::{Executor, current_tract_executor};
use tract_nnef::internal::*;

/// A new tensor, of which `fill` writes every element. `T` is a number, so that what the memory held
/// before is some value of it.
pub(super) fn filled<T: Datum + Copy + num_traits::Num>(
    shape: &[usize],
    fill: impl FnOnce(&mut [T]) -> TractResult<()>,
) -> TractResult<Tensor> {
    crate::limit::probe(
        shape.iter().fold(size_of::<T>(), |bytes, &len| bytes.saturating_mul(len)),
    )?;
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
    work: impl Fn(Range<usize>) -> TractResult<()> + Sync,
) -> TractResult<()> {
    /// About 50 microseconds, which is what waking a thread can take.
    const SHARED_FROM: usize = 1 << 21;
    if tasks < 2 || multiplications < SHARED_FROM {
        return work(0..tasks);
    }
    #[cfg(feature = "threads")]
    if let Executor::MultiThread(pool) = current_tract_executor() {
        // The caller works too, and takes over the pieces of a thread that is slow to wake.
        let (threads, next) = (pool.current_num_threads().min(tasks), AtomicUsize::new(0));
        let piece = tasks.div_ceil(threads * (multiplications / SHARED_FROM).min(8));
        let failure = Mutex::new(Ok(()));
        let take_pieces = || {
            let firsts = std::iter::repeat_with(|| next.fetch_add(piece, Ordering::Relaxed));
            let done = firsts
                .take_while(|&first| first < tasks)
                .try_for_each(|first| work(first..tasks.min(first + piece)));
            if done.is_err() {
                *failure.lock().expect("no holder panics") = done;
            }
        };
        pool.in_place_scope(|scope| {
            (1..threads).for_each(|_| scope.spawn(|_| take_pieces()));
            take_pieces();
        });
        return failure.into_inner().expect("no holder panics");
    }
    work(0..tasks)
}

/// Calls `work` with parts of `out` and their offsets, on tract's threads if it is long.
pub(crate) fn in_parts<T: Send>(
    out: &mut [T],
    work: impl Fn(usize, &mut [T]) + Sync,
) -> TractResult<()> {
    const PART: usize = 1 << 15;
    /// An element that comes from memory takes as long as this many multiplications.
    const PER_ELEMENT: usize = 8;
    if out.len() <= 8 * PART {
        work(0, out);
        return Ok(());
    }
    let (len, parts) = (out.len(), Vec::from_iter(out.chunks_mut(PART).map(Mutex::new)));
    share(parts.len(), len.saturating_mul(PER_ELEMENT), |shared| {
        shared
            .for_each(|part| work(part * PART, &mut parts[part].lock().expect("no holder panics")));
        Ok(())
    })
}

/// A result whose threads write interleaved parts.
pub(super) struct Shared<'a> {
    start: *mut f32,
    len: usize,
    borrow: PhantomData<&'a mut [f32]>,
}

// SAFETY: its only use is `write`, whose callers keep apart.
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
