//! What a method knows of each element's parameters, and the passes that read it.

use super::{Batch, Column};
use crate::simd::{Plain, Scratch, vectorised};

/// `N` numbers per lane. Each pass is compiled for both forms, so an algorithm is written once.
pub(crate) enum Constants<T: Plain, const N: usize> {
    Shared([T; N]),
    PerLane(Scratch<[Column<T>; N]>),
}

#[inline(always)]
fn row<T: Copy + Default, const N: usize>(columns: &[Column<T>; N], lane: usize) -> [T; N] {
    let mut row = [T::default(); N];
    for k in 0..N {
        row[k] = columns[k][lane];
    }
    row
}

impl<T: Plain + Default, const N: usize> Constants<T, N> {
    pub(crate) fn lane(&self, lane: usize) -> [T; N] {
        match self {
            Constants::Shared(row) => *row,
            Constants::PerLane(columns) => row(columns, lane),
        }
    }
}

impl Batch {
    /// Replaces each lane by `body(lane, its value, its constants)`. Use the macros `pass!` and
    /// `update!`, which inline `body`.
    #[inline(always)]
    pub(crate) fn pass<T: Copy, C: Plain + Default, const N: usize>(
        &self,
        out: &mut Column<T>,
        constants: &Constants<C, N>,
        body: impl Fn(usize, T, [C; N]) -> T,
    ) {
        // Counted loops, unlike iterators, let the compiler drop the bounds checks in `body`.
        match constants {
            Constants::PerLane(columns) if const { N > 0 } => vectorised(
                out,
                #[inline(always)]
                |out| {
                    for lane in 0..self.width() {
                        out[lane] = body(lane, out[lane], row(columns, lane));
                    }
                },
            ),
            _ => {
                let shared = constants.lane(0);
                vectorised(
                    out,
                    #[inline(always)]
                    |out| {
                        for lane in 0..self.width() {
                            out[lane] = body(lane, out[lane], shared);
                        }
                    },
                )
            }
        }
    }

    /// A pass that writes several columns.
    #[inline(always)]
    pub(crate) fn pass_each<T: Copy, C: Plain + Default, const N: usize, const M: usize>(
        &self,
        out: &mut [Column<T>; M],
        constants: &Constants<C, N>,
        body: impl Fn(usize, [C; N]) -> [T; M],
    ) {
        match constants {
            Constants::Shared(shared) => self.each_lane(
                out,
                #[inline(always)]
                |lane| body(lane, *shared),
            ),
            Constants::PerLane(columns) => self.each_lane(
                out,
                #[inline(always)]
                |lane| body(lane, row(columns, lane)),
            ),
        }
    }

    #[inline(always)]
    fn each_lane<T: Copy, const M: usize>(
        &self,
        out: &mut [Column<T>; M],
        body: impl Fn(usize) -> [T; M],
    ) {
        vectorised(
            out,
            #[inline(always)]
            |out| {
                for lane in 0..self.width() {
                    let values = body(lane);
                    for k in 0..M {
                        out[k][lane] = values[k];
                    }
                }
            },
        );
    }

    /// Computes constants from constants: once if they are shared, else per lane.
    #[inline(always)]
    pub(crate) fn derive<C: Plain + Default, D: Plain, const N: usize, const M: usize>(
        &self,
        constants: &Constants<C, N>,
        body: impl Fn([C; N]) -> [D; M],
    ) -> Constants<D, M> {
        match constants {
            Constants::Shared(row) => Constants::Shared(body(*row)),
            Constants::PerLane(columns) => {
                let mut derived = Scratch::<[Column<D>; M]>::new();
                self.each_lane(
                    &mut derived,
                    #[inline(always)]
                    |lane| body(row(columns, lane)),
                );
                Constants::PerLane(derived)
            }
        }
    }

    /// Whether any lane's constants pass `test`.
    #[inline(always)]
    pub(crate) fn any<C: Plain + Default, const N: usize>(
        &self,
        constants: &Constants<C, N>,
        test: impl Fn([C; N]) -> bool,
    ) -> bool {
        match constants {
            Constants::Shared(row) => test(*row),
            Constants::PerLane(columns) => vectorised(
                &mut (),
                #[inline(always)]
                |()| {
                    let mut found = false;
                    for lane in 0..self.width() {
                        found |= test(row(columns, lane));
                    }
                    found
                },
            ),
        }
    }

    /// The first live lane whose constants pass `test`.
    #[inline(always)]
    pub(crate) fn find<C: Plain + Default, const N: usize>(
        &self,
        constants: &Constants<C, N>,
        test: impl Fn([C; N]) -> bool + Copy,
    ) -> Option<usize> {
        let first = || self.live.clone().find(|&lane| test(constants.lane(lane)));
        self.any(constants, test).then(|| first().unwrap_or(0))
    }

    /// The constants of `lanes`, for a subset made of them.
    pub(super) fn gather<C: Plain, const N: usize>(
        &self,
        constants: &Constants<C, N>,
        lanes: &Column<u16>,
    ) -> Constants<C, N> {
        match constants {
            Constants::Shared(row) => Constants::Shared(*row),
            Constants::PerLane(columns) => {
                let mut gathered = Scratch::<[Column<C>; N]>::new();
                for (to, from) in gathered.iter_mut().zip(columns.iter()) {
                    self.gather_column(from, lanes, to);
                }
                Constants::PerLane(gathered)
            }
        }
    }

    pub(super) fn gather_column<T: Copy>(
        &self,
        from: &Column<T>,
        lanes: &Column<u16>,
        to: &mut Column<T>,
    ) {
        for index in 0..self.width() {
            to[index] = from[usize::from(lanes[index]) % super::BATCH];
        }
    }
}
