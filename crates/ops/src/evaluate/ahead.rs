//! Draws a small node's next outputs with the present one.
//!
//! A few values take about as long as a few dozen, since each step waits for the last. Values depend on their
//! address alone, so drawing them early changes none, and what is kept here is no part of a session's state.

use std::any::Any;

use tract_nnef::internal::*;
use tract_random_kernels::internal::fill_draws;
use tract_random_kernels::{Element, Sampler, Stream};

use crate::tensor::copied;

/// The most elements of an output that is drawn ahead.
pub(super) const MOST_LEN: usize = 64;
/// The most elements that are kept.
const MOST_KEPT: usize = 512;
/// So many times more draws are made each time, so that a session that ends soon wastes few.
const GROWTH: usize = 4;

/// The latest draws that a node has made.
#[derive(Debug, Clone, Default)]
pub(super) struct Ahead {
    /// The first draw, and the padded length of each.
    first: Option<(Stream, usize)>,
    count: usize,
    /// A `Vec` of the draws' elements. A single draw is not kept.
    values: Option<Arc<dyn Any + Send + Sync>>,
}

impl Ahead {
    /// This draw of a sampler that is the same at every call, for a shape of `len` elements. `None` leaves it to
    /// the caller, who also finds any error.
    #[inline(always)]
    pub(super) fn draw<T: Element + Datum>(
        &mut self,
        sampler: &Sampler,
        stream: Stream,
        shape: &[usize],
        len: usize,
    ) -> Option<Arc<Tensor>> {
        let width = len.next_power_of_two().max(4);
        let index = match &self.first {
            Some((first, kept)) if *kept == width && first.with_draw(stream.draw) == stream => {
                stream.draw.wrapping_sub(first.draw)
            }
            _ => u64::MAX,
        };
        match self.values.as_ref().and_then(|values| values.downcast_ref::<Vec<T>>()) {
            Some(values) if index < self.count as u64 => {
                copied(shape, &values[index as usize * width..][..len]).ok()
            }
            _ => {
                let count = if index == self.count as u64 {
                    (GROWTH * self.count).min(MOST_KEPT / width)
                } else {
                    1
                };
                *self = Ahead { first: Some((stream, width)), count, values: None };
                self.fill::<T>(sampler, shape, len)
            }
        }
    }

    /// Makes the draws that it stands for, and gives the first.
    fn fill<T: Element + Datum>(
        &mut self,
        sampler: &Sampler,
        shape: &[usize],
        len: usize,
    ) -> Option<Arc<Tensor>> {
        let ((stream, width), count) = (self.first?, std::mem::replace(&mut self.count, 1));
        let filled = |values: &mut [T]| {
            fill_draws(sampler, stream, width, values)
                .then(|| copied(shape, &values[..len]).ok())?
        };
        if count == 1 {
            return filled(&mut [T::default(); MOST_LEN][..len]);
        }
        let mut values = vec![T::default(); count * width];
        let first = filled(&mut values)?;
        self.count = count;
        self.values = Some(Arc::new(values));
        Some(first)
    }
}
