//! Aligned working memory, recycled per thread so that a pass neither allocates nor clears it.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

const _: () =
    assert!(cfg!(target_endian = "little"), "pairs of words are read as little-endian u64");

/// A type without padding for which every bit pattern is a value.
///
/// # Safety
///
/// Implementors must be such types, aligned to at most 64 bytes.
pub(crate) unsafe trait Plain: Copy + 'static {}

macro_rules! plain {
    ($($type:ty)*) => {$(
        // SAFETY: a primitive number.
        unsafe impl Plain for $type {}
    )*};
}
plain!(u8 u16 u32 u64 i32 i64 i128 f32 f64);

// SAFETY: an array adds no padding to its elements.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

/// The same memory as a slice of a type that needs no stricter alignment.
#[inline(always)]
pub(crate) fn cast<A: Plain, B: Plain>(slice: &[A]) -> &[B] {
    const { assert!(align_of::<B>() <= align_of::<A>()) };
    // SAFETY: both types are plain, the alignment suffices, and the length is rounded down.
    unsafe {
        std::slice::from_raw_parts(slice.as_ptr().cast(), size_of_val(slice) / size_of::<B>())
    }
}

/// [`cast`], for writing.
#[inline(always)]
pub(crate) fn cast_mut<A: Plain, B: Plain>(slice: &mut [A]) -> &mut [B] {
    const { assert!(align_of::<B>() <= align_of::<A>()) };
    let len = size_of_val(slice) / size_of::<B>();
    // SAFETY: as in `cast`; the borrow stays exclusive.
    unsafe { std::slice::from_raw_parts_mut(slice.as_mut_ptr().cast(), len) }
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Page([u8; 4096]);

const MOST_PAGES: usize = 64;

thread_local! {
    /// Idle buffers, by their number of pages.
    static IDLE: RefCell<[Vec<Box<[Page]>>; MOST_PAGES + 1]> =
        const { RefCell::new([const { Vec::new() }; MOST_PAGES + 1]) };
}

/// A `T` with arbitrary contents.
pub(crate) struct Scratch<T: Plain> {
    pages: Box<[Page]>,
    contents: PhantomData<T>,
}

impl<T: Plain> Scratch<T> {
    #[inline]
    pub(crate) fn new() -> Self {
        const { assert!(size_of::<T>() <= MOST_PAGES * size_of::<Page>()) };
        Scratch { pages: take(size_of::<T>().div_ceil(size_of::<Page>())), contents: PhantomData }
    }
}

fn take(pages: usize) -> Box<[Page]> {
    let idle = IDLE.try_with(|idle| idle.borrow_mut()[pages].pop());
    idle.ok().flatten().unwrap_or_else(|| vec![Page([0; 4096]); pages].into())
}

fn give_back(pages: Box<[Page]>) {
    // While the thread ends there is no pool, and the buffer is freed.
    let _ = IDLE.try_with(|idle| idle.borrow_mut()[pages.len()].push(pages));
}

impl<T: Plain> Drop for Scratch<T> {
    #[inline]
    fn drop(&mut self) {
        give_back(std::mem::take(&mut self.pages));
    }
}

impl<T: Plain> Deref for Scratch<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the pages are initialised, and large and aligned enough for the plain type `T`.
        unsafe { &*self.pages.as_ptr().cast() }
    }
}

impl<T: Plain> DerefMut for Scratch<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as in `deref`; the borrow is exclusive.
        unsafe { &mut *self.pages.as_mut_ptr().cast() }
    }
}
