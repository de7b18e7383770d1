//! Aligned working memory, recycled per thread so that a pass neither allocates nor clears it.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

const _: () =
    assert!(cfg!(target_endian = "little"), "pairs of words are read as little-endian u64");

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Page([u8; 4096]);

const MOST_PAGES: usize = 64;

thread_local! {
    /// Idle buffers, by their number of pages.
    static IDLE: RefCell<[Vec<Box<[Page]>>; MOST_PAGES + 1]> =
        const { RefCell::new([const { Vec::new() }; MOST_PAGES + 1]) };
}

/// A `T` that holds zeros, or whatever an earlier user of its memory left there.
pub(crate) struct Scratch<T: Pod> {
    pages: Box<[Page]>,
    contents: PhantomData<T>,
}

impl<T: Pod> Scratch<T> {
    #[inline]
    pub(crate) fn new() -> Self {
        const { assert!(size_of::<T>() <= MOST_PAGES * size_of::<Page>()) };
        const { assert!(align_of::<T>() <= align_of::<Page>()) };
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

impl<T: Pod> Drop for Scratch<T> {
    #[inline]
    fn drop(&mut self) {
        give_back(std::mem::take(&mut self.pages));
    }
}

impl<T: Pod> Deref for Scratch<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the pages are initialised, `new` made them large and aligned enough for `T`, and
        // any bits are a valid `T`. A checked cast would put its checks into the passes' loops.
        unsafe { &*self.pages.as_ptr().cast() }
    }
}

impl<T: Pod> DerefMut for Scratch<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as in `deref`; the borrow is exclusive.
        unsafe { &mut *self.pages.as_mut_ptr().cast() }
    }
}
