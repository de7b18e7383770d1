//! The numbers that a pass reads beside its column: parameters, or constants made from them.

use bytemuck::Pod;

use super::{Column, PADDING};
use crate::simd::Scratch;

/// `N` numbers for each lane of a batch.
pub(crate) enum Constants<T: Pod, const N: usize> {
    /// The same for every lane, as from scalar parameters.
    Shared([T; N]),
    /// One column for each of the `N` numbers.
    PerLane(Scratch<[Column<T>; N]>),
}

#[inline(always)]
pub(super) fn row<T: Copy + Default, const N: usize>(
    columns: &[Column<T>; N],
    lane: usize,
) -> [T; N] {
    let mut row = [T::default(); N];
    for k in 0..N {
        row[k] = columns[k][lane];
    }
    row
}

impl<T: Pod + Default, const N: usize> Constants<T, N> {
    pub(crate) fn lane(&self, lane: usize) -> [T; N] {
        match self {
            Constants::Shared(row) => *row,
            Constants::PerLane(columns) => row(columns, lane),
        }
    }

    /// Each of the `N` numbers, for the `PADDING` lanes from `first` on.
    #[inline(always)]
    pub(crate) fn group(&self, first: usize) -> [[T; PADDING]; N] {
        let mut group = [[T::default(); PADDING]; N];
        for (k, numbers) in group.iter_mut().enumerate() {
            match self {
                Constants::Shared(row) => numbers.fill(row[k]),
                Constants::PerLane(columns) => {
                    numbers.copy_from_slice(&columns[k][first..][..PADDING])
                }
            }
        }
        group
    }
}
