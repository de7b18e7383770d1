//! Where the sums of a product go.
#![allow(unsafe_code)]

use crate::output::Shared;
use crate::simd::{Lanes, Simd};

/// A place for the result.
pub(crate) trait Sink: Copy {
    /// Takes a panel's 16 sums for one row. It must be `#[inline(always)]`.
    fn put<S: Simd>(self, simd: S, row: usize, panel: usize, sums: S::Lanes);
}

/// A result whose rows follow each other.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    values: Shared<'a>,
    len: usize,
    first_panel: usize,
}

impl<'a> Rows<'a> {
    /// Each row has this length, and starts with this panel.
    pub(crate) fn new(values: &'a mut [f32], len: usize, first_panel: usize) -> Self {
        Rows { values: Shared::over(values), len, first_panel }
    }
}

impl Sink for Rows<'_> {
    #[inline(always)]
    fn put<S: Simd>(self, _: S, row: usize, panel: usize, sums: S::Lanes) {
        let column = 16 * (panel - self.first_panel);
        // SAFETY: one product runs on one thread.
        unsafe { self.values.write_line(row * self.len + column, 1, sums, self.len - column) };
    }
}

/// A result with any strides and a bias, whose elements no other thread writes.
#[derive(Clone, Copy)]
pub(crate) struct Results<'a> {
    pub(crate) out: Shared<'a>,
    pub(crate) first: usize,
    /// The strides of its rows and its columns.
    pub(crate) steps: [usize; 2],
    pub(crate) columns: usize,
    /// Each is empty if there is none.
    pub(crate) row_bias: &'a [f32],
    pub(crate) column_bias: &'a [[f32; 16]],
}

impl Sink for Results<'_> {
    #[inline(always)]
    fn put<S: Simd>(self, simd: S, row: usize, panel: usize, mut sums: S::Lanes) {
        if let Some(bias) = self.column_bias.get(panel) {
            sums = sums.add_scaled(1.0, simd.load(*bias));
        } else if let Some(bias) = self.row_bias.get(row) {
            sums = sums.add_scaled(*bias, simd.load([1.0; 16]));
        }
        let first = self.first + row * self.steps[0] + 16 * panel * self.steps[1];
        // SAFETY: these elements belong to this task alone.
        unsafe { self.out.write_line(first, self.steps[1], sums, self.columns - 16 * panel) };
    }
}
