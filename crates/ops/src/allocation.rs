//! Memory for random tensors.

use tract_nnef::internal::*;
use tract_random_engine::limit::check_room;

/// A tensor whose every element the caller then writes, or drops unread.
#[allow(unsafe_code)]
pub(crate) fn allocate(datum_type: DatumType, shape: &[usize]) -> TractResult<Tensor> {
    check_room(datum_type, shape)?;
    if datum_type == DatumType::Bool {
        return Tensor::zero_dt(datum_type, shape);
    }
    // SAFETY: the type is a number, for which any bits are valid, and kernels read no element
    // before they have written it.
    let tensor = unsafe { Tensor::uninitialized_dt(datum_type, shape) }?;
    #[cfg(target_os = "linux")]
    ask_for_huge_pages(&tensor);
    Ok(tensor)
}

/// A large tensor is fresh memory, whose page faults would take longer than the sampling.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn ask_for_huge_pages(tensor: &Tensor) {
    const HUGE_PAGE: usize = 2 << 20;
    let len = tensor.len() * tensor.datum_type().size_of();
    if len >= 4 * HUGE_PAGE {
        let start = tensor.as_bytes().as_ptr().cast_mut();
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
