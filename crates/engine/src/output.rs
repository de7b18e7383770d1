//! Allocating a result, and filling it on several threads.
#![allow(unsafe_code)]

use std::array::from_fn;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Add;
use std::sync::Mutex;

use bytemuck::{NoUninit, Pod};
use tract_nnef::internal::*;

use crate::team::{SHARED_FROM, share, threads};

/// A new tensor, whose elements `fill` writes.
///
/// # Safety
/// Unless it fails, `fill` must initialise every element.
pub(crate) unsafe fn filled<T: Datum + Copy>(
    shape: &[usize],
    fill: impl FnOnce(&mut [MaybeUninit<T>]) -> TractResult<()>,
) -> TractResult<Tensor> {
    crate::limit::probe(
        shape.iter().fold(size_of::<T>(), |bytes, &len| bytes.saturating_mul(len)),
    )?;
    // SAFETY: the tensor is only given out once `fill` has initialised it.
    let mut tensor = unsafe { Tensor::uninitialized::<T>(shape) }?;
    if tensor.len() > 0 {
        let (start, len) = (tensor.as_ptr_mut::<T>()?.cast(), tensor.len());
        // SAFETY: the tensor owns `len` aligned elements there, and is not touched meanwhile.
        fill(unsafe { std::slice::from_raw_parts_mut(start, len) })?;
    }
    Ok(tensor)
}

/// A tensor of numbers whose bytes are these parts, each of which is followed by some zeros.
pub(crate) fn joined<'p>(
    datum_type: DatumType,
    shape: &[usize],
    parts: impl Iterator<Item = (&'p [u8], usize)>,
) -> TractResult<Tensor> {
    ensure!(datum_type.is_number(), "it takes numbers, not {datum_type:?}");
    // SAFETY: the tensor is only given out once all its bytes are written, and any bytes are a number.
    let mut tensor = unsafe { Tensor::uninitialized_dt(datum_type, shape) }?;
    let len = tensor.len() * datum_type.size_of();
    if len > 0 {
        // SAFETY: the tensor owns that many bytes there, and is not touched meanwhile.
        let mut rest: &mut [MaybeUninit<u8>] = unsafe {
            std::slice::from_raw_parts_mut(tensor.as_ptr_mut_unchecked::<u8>().cast(), len)
        };
        for (part, zeros) in parts {
            let (place, after) = rest.split_at_mut(part.len() + zeros);
            place[..part.len()].write_copy_of_slice(part);
            place[part.len()..].fill(MaybeUninit::new(0));
            rest = after;
        }
        ensure!(rest.is_empty(), "the parts do not fill the shape {shape:?}");
    }
    Ok(tensor)
}

/// A place for a `T`, which may or may not hold one yet.
pub(crate) trait Place<T>: Sized {
    fn set(&mut self, value: T);

    fn copy(places: &mut [Self], values: &[T]);
}

impl<T: Copy> Place<T> for T {
    #[inline(always)]
    fn set(&mut self, value: T) {
        *self = value;
    }

    #[inline(always)]
    fn copy(places: &mut [T], values: &[T]) {
        places.copy_from_slice(values);
    }
}

impl<T: Copy> Place<T> for MaybeUninit<T> {
    #[inline(always)]
    fn set(&mut self, value: T) {
        self.write(value);
    }

    #[inline(always)]
    fn copy(places: &mut [Self], values: &[T]) {
        places.write_copy_of_slice(values);
    }
}

/// A row below this length counts as short.
pub(crate) const SHORT_ROW: usize = 64;

/// Sets each place to `map` of the values at its index. The compiler's own vectors would leave most of a short row to
/// a scalar loop, so such a row goes by fours, of which the last two may overlap.
#[inline(always)]
pub(crate) fn map_row<T: Copy, P: Place<T>, const N: usize>(
    out: &mut [P],
    inputs: [&[T]; N],
    map: impl Fn([T; N]) -> T,
) {
    let len = out.len();
    let inputs: [_; N] = from_fn(|slot| &inputs[slot][..len]);
    if (4..SHORT_ROW).contains(&len) {
        for first in (0..len).step_by(4).map(|first| first.min(len - 4)) {
            let fours: [_; N] = from_fn(|slot| &inputs[slot][first..first + 4]);
            let four: [T; 4] = from_fn(|index| map(from_fn(|slot| fours[slot][index])));
            P::copy(&mut out[first..first + 4], &four);
        }
    } else {
        (0..len).for_each(|index| out[index].set(map(from_fn(|slot| inputs[slot][index]))));
    }
}

/// Calls `work` with parts of `out` and their offsets, on tract's threads if it is long.
pub(crate) fn in_parts<T: Send>(
    out: &mut [T],
    work: impl Fn(usize, &mut [T]) + Sync,
) -> TractResult<()> {
    /// An element that comes from memory takes as long as this many multiplications.
    const PER_ELEMENT: usize = 8;
    in_rows_of_cost(out, 1, PER_ELEMENT, work)
}

/// [`in_parts`], with parts that hold whole rows of this length. An element takes `cost` multiplications.
pub(crate) fn in_rows_of_cost<T: Send>(
    out: &mut [T],
    row: usize,
    cost: usize,
    work: impl Fn(usize, &mut [T]) + Sync,
) -> TractResult<()> {
    /// The multiplications in a part.
    const PART: usize = SHARED_FROM / 2;
    let multiplications = out.len().saturating_mul(cost);
    if multiplications < SHARED_FROM || threads() == 1 {
        work(0, out);
        return Ok(());
    }
    let each = PART.div_ceil(cost).next_multiple_of(row);
    let parts = Vec::from_iter(out.chunks_mut(each).map(Mutex::new));
    share(parts.len(), multiplications, |shared| {
        shared
            .for_each(|part| work(part * each, &mut parts[part].lock().expect("no holder panics")));
        Ok(())
    })
}

/// A result whose threads write interleaved parts.
#[derive(Clone, Copy)]
pub(crate) struct Shared<'a, T = f32> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [MaybeUninit<T>]>,
}

// SAFETY: its only use is `write`, whose callers keep apart.
unsafe impl<T: Send> Sync for Shared<'_, T> {}

impl<'a, T: Copy> Shared<'a, T> {
    pub(crate) fn new(values: &'a mut [MaybeUninit<T>]) -> Self {
        Shared { start: values.as_mut_ptr().cast(), len: values.len(), borrow: PhantomData }
    }

    /// The same for memory that holds values already.
    pub(crate) fn over(values: &'a mut [T]) -> Self {
        Shared { start: values.as_mut_ptr(), len: values.len(), borrow: PhantomData }
    }

    /// Writes `map` of each index and its value, `step` elements apart from `first` on.
    ///
    /// # Safety
    /// No other thread may write one of those elements.
    #[inline(always)]
    pub(crate) unsafe fn write(
        &self,
        first: usize,
        step: usize,
        values: &[T],
        map: impl Fn(usize, T) -> T,
    ) {
        assert!(values.is_empty() || first + (values.len() - 1) * step < self.len);
        let put = |step: usize| {
            for (index, &value) in values.iter().enumerate() {
                // SAFETY: the element is within the result, and is this thread's alone.
                unsafe { self.start.add(first + index * step).write(map(index, value)) };
            }
        };
        // The constant lets the usual case be vectorised.
        if step == 1 { put(1) } else { put(step) }
    }

    /// Writes each sum plus the bias, plus the element of `residual` at the same place unless that is empty.
    ///
    /// # Safety
    /// As for [`write`](Self::write).
    #[inline(always)]
    pub(crate) unsafe fn write_sums(
        &self,
        first: usize,
        step: usize,
        sums: &[T],
        bias: T,
        residual: &[T],
    ) where
        T: Add<Output = T>,
    {
        let residual = if residual.is_empty() { residual } else { &residual[first..] };
        if step > 1 {
            // SAFETY: the caller promises the same.
            return unsafe {
                match residual {
                    [] => self.write(first, step, sums, |_, sum| sum + bias),
                    _ => self.write(first, step, sums, |at, sum| sum + bias + residual[at * step]),
                }
            };
        }
        assert!(first.saturating_add(sums.len()) <= self.len);
        // SAFETY: the elements are within the result, and are this thread's alone.
        let out: &mut [MaybeUninit<T>] =
            unsafe { std::slice::from_raw_parts_mut(self.start.add(first).cast(), sums.len()) };
        match residual {
            [] => map_row(out, [sums], |[sum]| sum + bias),
            _ => map_row(out, [sums, residual], |[sum, residual]| sum + bias + residual),
        }
    }
}

impl<T: Copy> Shared<'_, T> {
    /// The 16 values from `first` on.
    ///
    /// # Safety
    /// They must have been written, and no other thread may write them.
    #[inline(always)]
    pub(crate) unsafe fn read_line(self, first: usize) -> [T; 16] {
        assert!(first.saturating_add(16) <= self.len);
        // SAFETY: the line lies within the result, and the caller promises the rest.
        unsafe { *self.start.add(first).cast() }
    }

    /// Writes a line of 16 values, `step` elements apart from `first` on, or only `room` of them if that is less.
    ///
    /// # Safety
    /// As for [`write`](Self::write).
    #[inline(always)]
    pub(crate) unsafe fn write_line<L: NoUninit>(
        self,
        first: usize,
        step: usize,
        line: L,
        room: usize,
    ) where
        T: Pod,
    {
        // Were single values of the line used here, the compiler might take its vectors apart long before.
        #[inline(never)]
        unsafe fn one_by_one<T: Pod, L: NoUninit>(
            out: Shared<T>,
            first: usize,
            step: usize,
            line: &[L],
            room: usize,
        ) {
            // SAFETY: the caller promises the same.
            unsafe {
                out.write(first, step, &bytemuck::cast_slice(line)[..room.min(16)], |_, value| {
                    value
                })
            }
        }
        const { assert!(size_of::<L>() == 16 * size_of::<T>()) };
        // SAFETY: the caller promises the same, and the first arm's line lies within the result.
        unsafe {
            match step == 1 && room >= 16 && first.saturating_add(16) <= self.len {
                true => self.start.add(first).cast::<L>().write_unaligned(line),
                false => one_by_one(self, first, step, &[line], room),
            }
        }
    }
}
