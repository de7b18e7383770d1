//! Seeded batched GEMM problems.

use std::num::NonZeroUsize;

use ndarray::{ArrayView3, ArrayViewMut3, Ix3, ShapeBuilder, StrideShape};

use crate::generator::philox;
use crate::math::{Real, exp, ln};
use crate::{Error, Result, Stream};

/// How a batch of matrices lies in a buffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct MatrixLayout {
    /// The number of matrices.
    pub batch: usize,
    /// A matrix's rows, as the product sees it.
    pub rows: usize,
    /// A matrix's columns, as the product sees it.
    pub columns: usize,
    /// Whether columns, not rows, are contiguous.
    pub transposed: bool,
    /// The distance in elements between rows, or between columns if `transposed`.
    pub leading_dimension: usize,
    /// The distance in elements between matrices.
    pub batch_stride: usize,
}

impl MatrixLayout {
    /// The number of elements in the buffer, padding included.
    pub fn buffer_len(&self) -> usize {
        self.batch.saturating_mul(self.batch_stride)
    }

    /// The buffer as `[batch, rows, columns]`.
    pub fn view<'a, T>(&self, buffer: &'a [T]) -> Result<ArrayView3<'a, T>> {
        ArrayView3::from_shape(self.shape(), buffer)
            .map_err(|error| Error::Shape(error.to_string()))
    }

    /// The buffer as `[batch, rows, columns]`, for writing.
    pub fn view_mut<'a, T>(&self, buffer: &'a mut [T]) -> Result<ArrayViewMut3<'a, T>> {
        ArrayViewMut3::from_shape(self.shape(), buffer)
            .map_err(|error| Error::Shape(error.to_string()))
    }

    fn shape(&self) -> StrideShape<Ix3> {
        let (row, column) =
            if self.transposed { (1, self.leading_dimension) } else { (self.leading_dimension, 1) };
        (self.batch, self.rows, self.columns).strides((self.batch_stride, row, column))
    }
}

/// `C = A B + beta C` for each matrix of a batch.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct GemmProblem {
    /// The rows of A and C.
    pub m: usize,
    /// The columns of B and C.
    pub n: usize,
    /// The columns of A and the rows of B.
    pub k: usize,
    /// From 1 to 10.
    pub batch: usize,
    /// 0, 1 or 1.2.
    pub beta: f64,
    /// The layout of A.
    pub a: MatrixLayout,
    /// The layout of B.
    pub b: MatrixLayout,
    /// The layout of C, which is never transposed.
    pub c: MatrixLayout,
}

/// An endless, seeded sequence of [`GemmProblem`]s, the same on every machine.
///
/// m, n and k are log-uniform. Each leading dimension and batch stride is tight, padded by 1 to 32,
/// or rounded up to a multiple of 128 (leading dimensions) or 256 (batch strides).
#[derive(Debug, Clone)]
pub struct GemmProblems {
    stream: Stream,
    limit: usize,
    next_block: u64,
}

impl GemmProblems {
    /// Problems with m, n and k up to 8192.
    pub fn new(stream: impl Into<Stream>) -> Self {
        GemmProblems { stream: stream.into(), limit: 8192, next_block: 0 }
    }

    /// Problems with m, n and k up to `limit`.
    #[must_use]
    pub fn with_limit(self, limit: NonZeroUsize) -> Self {
        GemmProblems { limit: limit.get().min(u32::MAX as usize / 2), ..self }
    }

    fn word(&mut self) -> u32 {
        self.next_block += 1;
        philox::block(self.stream.key, self.stream.draw, self.next_block - 1)[0]
    }

    fn below(&mut self, count: u32) -> usize {
        ((u64::from(self.word()) * u64::from(count)) >> 32) as usize
    }

    fn size(&mut self) -> usize {
        let size = exp(f64::from(f32::unit(self.word())) * ln(self.limit as f64 + 1.0));
        (size as usize).clamp(1, self.limit)
    }

    fn stride(&mut self, tight: usize, multiple: usize) -> usize {
        match self.below(3) {
            0 => tight,
            1 => tight.saturating_add(1 + self.below(32)),
            _ => tight.checked_next_multiple_of(multiple).unwrap_or(tight),
        }
    }

    fn layout(
        &mut self,
        batch: usize,
        rows: usize,
        columns: usize,
        may_transpose: bool,
    ) -> MatrixLayout {
        let transposed = may_transpose && self.below(2) == 1;
        let (lines, line_len) = if transposed { (columns, rows) } else { (rows, columns) };
        let leading_dimension = self.stride(line_len, 128);
        let batch_stride = self.stride(lines.saturating_mul(leading_dimension), 256);
        MatrixLayout { batch, rows, columns, transposed, leading_dimension, batch_stride }
    }
}

impl Iterator for GemmProblems {
    type Item = GemmProblem;

    fn next(&mut self) -> Option<GemmProblem> {
        let (m, n, k, batch) = (self.size(), self.size(), self.size(), 1 + self.below(10));
        let beta = [0.0, 1.0, 1.2][self.below(3)];
        let (a, b, c) = (
            self.layout(batch, m, k, true),
            self.layout(batch, k, n, true),
            self.layout(batch, m, n, false),
        );
        Some(GemmProblem { m, n, k, batch, beta, a, b, c })
    }
}
