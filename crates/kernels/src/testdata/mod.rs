//! Data for checking matrix kernels exactly.
//!
//! Small integers keep every product and sum exact, so a kernel's result can be compared with `==`.
//! The fills take `ndarray` views of any rank and strides. A value depends on its coordinates and
//! the view's shape alone: not on strides, padding or thread count. Padding is never written.
//!
//! ```
//! use tract_random_kernels::ndarray::{Array2, s};
//! use tract_random_kernels::testdata::SmallIntegers;
//!
//! let (mut tight, mut padded) = (Array2::<f32>::zeros((3, 5)), Array2::<f32>::zeros((3, 8)));
//! SmallIntegers::new(42).fill(tight.view_mut())?;
//! SmallIntegers::new(42).fill(padded.slice_mut(s![.., ..5]))?;
//! assert_eq!(tight, padded.slice(s![.., ..5]));
//! # Ok::<(), tract_random_kernels::Error>(())
//! ```

mod gemm;

use std::ops::RangeInclusive;

use ndarray::{ArrayView, ArrayViewMut, ArrayViewMutD, Axis, Dimension, Zip};
use rayon::iter::ParallelIterator;

pub use gemm::{GemmProblem, GemmProblems, MatrixLayout};

use crate::broadcast::coordinates;
use crate::distributions::integer;
use crate::{Element, Error, Number, Result, Stream};

/// The most elements in one thread's piece of work.
const PIECE: usize = 1 << 14;

/// Small random integers, in any numeric type.
#[derive(Debug, Clone)]
pub struct SmallIntegers {
    stream: Stream,
    range: RangeInclusive<i32>,
    alternating: bool,
}

impl SmallIntegers {
    /// Integers from 1 to 10.
    pub fn new(stream: impl Into<Stream>) -> Self {
        SmallIntegers { stream: stream.into(), range: 1..=10, alternating: false }
    }

    /// Integers from another range.
    #[must_use]
    pub fn with_range(self, range: RangeInclusive<i32>) -> Self {
        SmallIntegers { range, ..self }
    }

    /// Negates the elements whose coordinates have an odd sum, like a chessboard's black squares,
    /// which keeps long sums small.
    #[must_use]
    pub fn with_alternating_signs(self) -> Self {
        SmallIntegers { alternating: true, ..self }
    }

    /// Fills `view`, or refuses a type that cannot hold the range.
    pub fn fill<T: Element, D: Dimension>(&self, view: ArrayViewMut<T, D>) -> Result<()> {
        let (least, most) = (i128::from(*self.range.start()), i128::from(*self.range.end()));
        let sign = if self.alternating { -1 } else { 1 };
        [least, most, sign * least, sign * most]
            .into_iter()
            .try_for_each(|value| T::DTYPE.check_holds(value))?;
        let (sampler, shape) = (integer(least, most + 1)?, view.shape().to_vec());
        let row_len = shape.last().copied().unwrap_or(1);
        in_pieces(view.into_dyn(), 0, &|start, mut piece| {
            let mut values = vec![0i64; piece.len()];
            sampler.fill_range(self.stream, &shape, start, &mut values)?;
            let mut odd = false;
            for ((index, out), value) in (start..).zip(&mut piece).zip(values) {
                let new_row = index == start || index % row_len == 0;
                odd = if new_row {
                    coordinates(&shape, index).iter().sum::<usize>() % 2 == 1
                } else {
                    !odd
                };
                *out = T::from_whole(if self.alternating && odd { -value } else { value });
            }
            Ok(())
        })
    }
}

/// Fills `view` with `start + step * index`, for the row-major index. Integer types refuse a
/// value that they cannot hold; float types round it.
pub fn fill_iota<T: Element + num_traits::NumCast, D: Dimension>(
    view: ArrayViewMut<T, D>,
    start: impl Into<Number>,
    step: impl Into<Number>,
) -> Result<()> {
    let (start, step) = (start.into(), step.into());
    let value_at = |index: usize| match start.to_whole().zip(step.to_whole()) {
        Some((start, step)) => {
            let value = start.saturating_add(step.saturating_mul(index as i128));
            T::from(value).ok_or(Error::Overflow { value, dtype: T::DTYPE })
        }
        None => T::from(start.to_f64() + step.to_f64() * index as f64)
            .filter(|_| T::DTYPE.is_float())
            .ok_or_else(|| Error::OutputType {
                distribution: "a fractional iota",
                dtype: T::DTYPE,
                offered: "float types".into(),
            }),
    };
    in_pieces(view.into_dyn(), 0, &|first, mut piece| {
        (first..)
            .zip(&mut piece)
            .try_for_each(|(index, out)| value_at(index).map(|value| *out = value))
    })
}

/// Copies between two layouts of one shape, in parallel.
pub fn copy<T: Element, D: Dimension>(from: ArrayView<T, D>, to: ArrayViewMut<T, D>) -> Result<()> {
    if from.shape() != to.shape() {
        return Err(Error::Shape(format!(
            "cannot copy the shape {:?} to {:?}",
            from.shape(),
            to.shape()
        )));
    }
    let pieces = rayon::iter::split(Zip::from(to).and(from), |zip| {
        if zip.size() <= PIECE {
            return (zip, None);
        }
        let (first, second) = zip.split();
        (first, Some(second))
    });
    pieces.for_each(|zip| zip.for_each(|to, &from| *to = from));
    Ok(())
}

/// Calls `fill` in parallel on pieces that are each a row-major range, with the range's start.
fn in_pieces<T: Send>(
    view: ArrayViewMutD<T>,
    start: usize,
    fill: &(impl Fn(usize, ArrayViewMutD<T>) -> Result<()> + Sync),
) -> Result<()> {
    let Some(axis) = view.shape().iter().position(|&dim| dim > 1).filter(|_| view.len() > PIECE)
    else {
        return fill(start, view);
    };
    let middle = view.shape()[axis] / 2;
    let (first, second) = view.split_at(Axis(axis), middle);
    let second_start = start + first.len();
    let (first, second) =
        rayon::join(|| in_pieces(first, start, fill), || in_pieces(second, second_start, fill));
    first.and(second)
}
