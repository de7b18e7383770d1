//! Allocates a random tensor and writes each element once.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use tract_nnef::internal::*;
use tract_nnef::tract_core::tract_linalg::multithread::par_chunks_mut;
use tract_random_engine::limit::Limit;
use tract_random_kernels::internal::fill_segment;
use tract_random_kernels::{Element, Sampler, Stream};

/// A range of a tensor's elements, and the address of the first.
pub(crate) struct Segment {
    pub(crate) stream: Stream,
    pub(crate) start: usize,
    pub(crate) len: usize,
}

/// A tensor of zeros, within the limit on tensor bytes.
pub(crate) fn zeros(datum_type: DatumType, shape: &[usize], limit: Limit) -> TractResult<Tensor> {
    limit.check_room(datum_type, shape)?;
    Tensor::zero_dt(datum_type, shape)
}

/// A tensor of these values. It is filled where it will stay, since moving a tensor takes as long as filling a small one.
pub(crate) fn copied<T: Element + Datum>(
    shape: &[usize],
    values: &[T],
) -> TractResult<Arc<Tensor>> {
    // SAFETY: the elements are plain numbers, which are written before any is read.
    unsafe {
        let mut tensor = Arc::new(Tensor::uninitialized::<T>(shape)?);
        let own = Arc::get_mut(&mut tensor).context("a new tensor is shared")?;
        ensure!(own.len() == values.len());
        own.as_ptr_mut_unchecked::<T>().copy_from_nonoverlapping(values.as_ptr(), values.len());
        Ok(tensor)
    }
}

/// A tensor whose `segments` are drawn, and whose other elements are zeros. The segments are in
/// order and do not overlap. A large tensor is filled on tract's thread pool.
pub(super) fn drawn<T: Element + Datum>(
    sampler: &Sampler,
    segments: &[Segment],
    shape: &[usize],
    limit: Limit,
) -> TractResult<Tensor> {
    /// Up to this many elements, asking tract's pool would cost more than it could save.
    const SMALL: usize = 4096;
    /// Threads pay off at about twice the size from which tract would use them, so it is told half
    /// the size.
    const SAMPLES_PER_ELEMENT: usize = 2;

    limit.check_room(T::datum_type(), shape)?;
    // SAFETY: `fill_chunk` writes every element. On an error the tensor is dropped without being read.
    let mut tensor = unsafe { Tensor::uninitialized::<T>(shape) }?;
    let len = tensor.len();
    if len == 0 {
        // An empty tensor still has its parameters checked.
        sampler.fill_range::<T>(0, shape, 0, &mut [])?;
        return Ok(tensor);
    }
    let start = tensor.as_ptr_mut::<T>()?.cast::<MaybeUninit<T>>();
    // SAFETY: the tensor owns `len` aligned elements there, and is not touched while this lives.
    let memory = unsafe { std::slice::from_raw_parts_mut(start, len) };
    #[cfg(target_os = "linux")]
    ask_for_huge_pages(memory);

    let read = sampler.parameters().iter().map(|parameter| parameter.shape().iter().product());
    let touched = read.fold(len, usize::max);
    if touched <= SMALL {
        fill_chunk(sampler, segments, shape, 0, memory)?;
    } else {
        let unit = sampler.unit_len(shape);
        par_chunks_mut(memory, unit, touched / SAMPLES_PER_ELEMENT, |first_unit, chunk| {
            fill_chunk(sampler, segments, shape, first_unit * unit, chunk)
        })?;
    }
    Ok(tensor)
}

/// Writes all of `chunk`, which holds the elements from `from` on.
fn fill_chunk<T: Element>(
    sampler: &Sampler,
    segments: &[Segment],
    shape: &[usize],
    from: usize,
    chunk: &mut [MaybeUninit<T>],
) -> TractResult<()> {
    let (to, zero, mut written) = (from + chunk.len(), MaybeUninit::new(T::default()), 0);
    let ended = segments.partition_point(|segment| segment.start + segment.len <= from);
    for segment in segments[ended..].iter().take_while(|segment| segment.start < to) {
        let (start, end) = (segment.start.max(from), (segment.start + segment.len).min(to));
        let offset = segment.stream.offset.saturating_add((start - segment.start) as u64);
        chunk[written..start - from].fill(zero);
        fill_segment(
            sampler,
            segment.stream.with_offset(offset),
            shape,
            start,
            &mut chunk[start - from..end - from],
        )?;
        written = end - from;
    }
    chunk[written..].fill(zero);
    Ok(())
}

/// A large tensor is fresh memory, whose page faults would take longer than the sampling.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages<T>(memory: &mut [MaybeUninit<T>]) {
    const HUGE_PAGE: usize = 2 << 20;
    let len = size_of_val(memory);
    if len >= 4 * HUGE_PAGE {
        let start = memory.as_mut_ptr().cast::<u8>();
        let skipped = start.align_offset(HUGE_PAGE);
        // SAFETY: the range lies within the tensor, and this advice does not change its contents.
        // If the system declines, ordinary pages serve.
        unsafe {
            libc::madvise(
                start.add(skipped).cast(),
                (len - skipped) / HUGE_PAGE * HUGE_PAGE,
                libc::MADV_HUGEPAGE,
            )
        };
    }
}
