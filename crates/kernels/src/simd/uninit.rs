//! Memory that is written before it is read.

use std::mem::MaybeUninit;

use crate::{DType, Element};

/// Initialises every element with zero.
pub(crate) fn zeroed<T: Element>(memory: &mut [MaybeUninit<T>]) -> &mut [T] {
    memory.fill(MaybeUninit::new(T::default()));
    // SAFETY: every element was just written, and the two types have one layout.
    unsafe { std::slice::from_raw_parts_mut(memory.as_mut_ptr().cast(), memory.len()) }
}

/// Memory that a generator fills with words. It need not hold values beforehand.
///
/// # Safety
///
/// An implementor has the size and the alignment of `u32`, and any `u32` is a value of it.
pub(crate) unsafe trait WordSlot: Copy {
    fn of(word: u32) -> Self;
}

// SAFETY: it is `u32`.
unsafe impl WordSlot for u32 {
    #[inline(always)]
    fn of(word: u32) -> Self {
        word
    }
}

// SAFETY: `MaybeUninit` has the layout of what it holds.
unsafe impl WordSlot for MaybeUninit<u32> {
    #[inline(always)]
    fn of(word: u32) -> Self {
        MaybeUninit::new(word)
    }
}

/// Initialises `f32` or `f64` memory through `write`, which gets it as words.
///
/// # Safety
///
/// `write` must initialise every word.
pub(crate) unsafe fn written_as_words<T: Element>(
    memory: &mut [MaybeUninit<T>],
    write: impl FnOnce(&mut [MaybeUninit<u32>]),
) -> &mut [T] {
    assert!(matches!(T::DTYPE, DType::F32 | DType::F64));
    let words = size_of_val(memory) / size_of::<u32>();
    // SAFETY: both float types are whole words, and at least as aligned as one.
    write(unsafe { std::slice::from_raw_parts_mut(memory.as_mut_ptr().cast(), words) });
    // SAFETY: the caller's `write` has initialised it all, and any bits are a float.
    unsafe { std::slice::from_raw_parts_mut(memory.as_mut_ptr().cast(), memory.len()) }
}
