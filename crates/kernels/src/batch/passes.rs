//! Passes: vector loops over the lanes of a batch.
//!
//! The macros take a closure over one lane, and inline it into each instruction set's copy of the
//! loop. A pass that reads [`Constants`] is compiled twice, for shared ones and for ones per lane.

use bytemuck::Pod;

use super::constants::row;
use super::{Batch, Column, Constants};
use crate::simd::{Scratch, vectorised};

/// Writes `$body` to every lane of `$out`. The closure gets the lane's number, and its constants if
/// `$constants` is given.
macro_rules! pass {
    ($batch:expr, $out:expr, |$lane:pat_param| $body:expr) => {
        pass!($batch, $out, &$crate::batch::Constants::<u8, 0>::Shared([]), |$lane, []| $body)
    };
    ($batch:expr, $out:expr, $constants:expr, |$lane:pat_param, $row:pat_param| $body:expr) => {
        $batch.pass(
            $out,
            $constants,
            #[inline(always)]
            |$lane, _, $row| $body,
        )
    };
}

/// Replaces every lane of `$out` by `$body`, which gets its value and its constants.
macro_rules! update {
    ($batch:expr, $out:expr, |$value:pat_param| $body:expr) => {
        update!($batch, $out, &$crate::batch::Constants::<u8, 0>::Shared([]), |$value, []| $body)
    };
    ($batch:expr, $out:expr, $constants:expr, |$value:pat_param, $row:pat_param| $body:expr) => {
        $batch.pass(
            $out,
            $constants,
            #[inline(always)]
            |_, $value, $row| $body,
        )
    };
}

/// Runs [`pass!`] into a new column, and gives that column.
macro_rules! lanes {
    ($batch:expr, $($pass:tt)*) => {{
        let mut lanes = $crate::batch::Lanes::new();
        pass!($batch, &mut *lanes, $($pass)*);
        lanes
    }};
}

/// Marks a closure over one lane's constants for inlining into `$batch.$method`'s vector loop.
macro_rules! per_lane {
    ($batch:ident.$method:ident($constants:expr, |$row:pat_param| $body:expr)) => {
        $batch.$method(
            $constants,
            #[inline(always)]
            |$row| $body,
        )
    };
}

impl Batch {
    /// Replaces each lane by `body(lane, its value, its constants)`. Use the macros `pass!` and
    /// `update!`, which inline `body`.
    #[inline(always)]
    pub(crate) fn pass<T: Copy, C: Pod + Default, const N: usize>(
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
    pub(crate) fn pass_each<T: Copy, C: Pod + Default, const N: usize, const M: usize>(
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
    pub(crate) fn derive<C: Pod + Default, D: Pod, const N: usize, const M: usize>(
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
    pub(crate) fn any<C: Pod + Default, const N: usize>(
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
    pub(crate) fn find<C: Pod + Default, const N: usize>(
        &self,
        constants: &Constants<C, N>,
        test: impl Fn([C; N]) -> bool + Copy,
    ) -> Option<usize> {
        let first = || self.live.clone().find(|&lane| test(constants.lane(lane)));
        self.any(constants, test).then(|| first().unwrap_or(0))
    }
}
