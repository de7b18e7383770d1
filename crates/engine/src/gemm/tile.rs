//! The innermost loops, which keep a tile of the result in registers.
#![allow(unsafe_code)]

use std::hint::black_box;
use std::ops::Range;

use super::operands::floats_mut;
use super::{Line, Offsets, Operand, Rows, Sink};
use crate::simd::{Lanes, Loop, Simd, prefetch};

/// The most rows of a tile. In wasm, the sums of more than two do not stay in registers.
pub(super) const ROWS: usize = if cfg!(target_arch = "wasm32") { 2 } else { 6 };

/// From this many rows on, a block takes long enough to fetch the next one from memory meanwhile.
const MANY_ROWS: usize = 48;
/// With fewer, the first tile asks for the floats that lie this far ahead.
const AHEAD: usize = 1024;

/// Repeats a statement for each of a tile's `R` rows and `P` panels. The compiler might not unroll a loop, and
/// would then keep the sums in memory.
macro_rules! each_sum {
    (|$r:ident, $p:ident| $step:expr) => {
        each_sum!(@ $r < R, [0 1 2 3 4 5], each_sum!(@ $p < P, [0 1 2 3], $step))
    };
    (@ $name:ident < $count:ident, [$($index:literal)*], $step:expr) => {{
        $(if const { $index < $count } {
            // The remainder changes nothing, and shows the compiler that unused steps are within bounds.
            let $name = $index % $count;
            $step;
        })*
    }};
}

/// Some levels of some rows and panels. The operands start with the first of each.
pub(super) struct Block<'a, A, B, C, S> {
    pub(super) left: Operand<'a, A, B>,
    pub(super) right: Operand<'a, usize, C>,
    pub(super) rows: Range<usize>,
    pub(super) panels: Range<usize>,
    pub(super) levels: usize,
    pub(super) is_first: bool,
    pub(super) is_last: bool,
    /// For each row and panel, the sums of the earlier levels.
    pub(super) waiting: &'a mut [Line],
    /// The lines of the next block, if they are worth fetching from memory meanwhile.
    pub(super) next: Option<*const f32>,
    pub(super) sink: &'a S,
}

impl<A: Offsets, B: Offsets, C: Offsets, K: Sink> Loop for Block<'_, A, B, C, K> {
    #[inline(always)]
    fn run<S: Simd>(mut self, simd: S) {
        let rows = self.rows.len();
        self.left.assert_holds(rows, self.levels, 1);
        self.right.assert_holds(self.panels.len(), self.levels, 16);
        let mut row = 0;
        while row < rows {
            // A tile of few rows takes more panels, so that enough sums are under way at once.
            row += match (rows - row, S::IS_WIDE) {
                (1, _) if ROWS == 2 => self.across::<1, 2>(simd, row),
                _ if ROWS == 2 => self.across::<2, 1>(simd, row),
                (1, _) => self.across::<1, 4>(simd, row),
                (2, true) => self.across::<2, 4>(simd, row),
                (2, false) => self.across::<2, 2>(simd, row),
                (3 | 5, true) => self.across::<3, 4>(simd, row),
                (3 | 5, false) => self.across::<3, 1>(simd, row),
                (4 | 7 | 8, true) => self.across::<4, 4>(simd, row),
                (4 | 7 | 8, false) => self.across::<4, 1>(simd, row),
                (_, true) => self.across::<6, 4>(simd, row),
                (_, false) => self.across::<6, 1>(simd, row),
            };
        }
    }
}

impl<A: Offsets, B: Offsets, C: Offsets, K: Sink> Block<'_, A, B, C, K> {
    /// Computes `R` rows, `P` panels at a time, and returns `R`.
    #[inline(always)]
    fn across<const R: usize, const P: usize>(&mut self, simd: impl Simd, row: usize) -> usize {
        let (panels, mut panel) = (self.panels.len(), 0);
        while panel < panels {
            panel += match panels - panel {
                left if left >= P => self.tile::<R, P>(simd, row, panel),
                2.. if P > 2 => self.tile::<R, 2>(simd, row, panel),
                _ => self.tile::<R, 1>(simd, row, panel),
            };
        }
        R
    }

    /// Computes one tile, and returns `P`. A browser optimises a small function sooner and better.
    #[cfg_attr(target_arch = "wasm32", inline(never))]
    #[cfg_attr(not(target_arch = "wasm32"), inline(always))]
    fn tile<const R: usize, const P: usize>(
        &mut self,
        simd: impl Simd,
        row: usize,
        panel: usize,
    ) -> usize {
        let (left, right, panels) = (self.left, self.right, self.panels.len());
        let mut sums = [[simd.load([0.0; 16]); P]; R];
        if !self.is_first {
            each_sum!(|r, p| sums[r][p] = simd.load(self.waiting[(row + r) * panels + panel + p].0));
        }
        // Each tile fetches its share of the next block. In wasm nothing can be fetched.
        let next = self.next.filter(|_| ROWS > 2);
        if let Some(next) = next.filter(|_| self.rows.len() >= MANY_ROWS) {
            let each = self.levels.div_ceil(self.rows.len());
            for p in panel..panel + P {
                for level in row * each..self.levels.min((row + R) * each) {
                    prefetch(next.wrapping_add(p * right.starts + 16 * level));
                }
            }
        }
        let rows: [_; R] =
            std::array::from_fn(|r| left.values.as_ptr().wrapping_add(left.starts.at(row + r)));
        // Unless many rows' addresses are hidden from it, the compiler derives each from the last at every level.
        let rows = if ROWS > 2 { black_box(rows) } else { rows };
        let lines: [_; P] =
            std::array::from_fn(|p| right.values.as_ptr().wrapping_add(right.starts.at(panel + p)));
        let (in_rows, in_panels) =
            (left.levels.first(self.levels), right.levels.first(self.levels));
        macro_rules! add_level {
            ($rows:expr, $in_row:expr, $lines:expr, $in_panel:expr) => {
                let (in_row, in_panel) = ($in_row, $in_panel);
                each_sum!(|r, p| {
                    let (row, line) = ($rows[r], $lines[p]);
                    // SAFETY: `run` has asserted that both operands hold the block.
                    let (factor, line) = unsafe { (*row.add(in_row), *line.add(in_panel).cast()) };
                    sums[r][p] = sums[r][p].add_scaled(factor, simd.load(line));
                });
            };
        }
        if ROWS == 2 {
            // Eight levels in turn get constant offsets, which wasm's loads take for free, but only if the compiler
            // cannot follow their start. An exit after each keeps it from loading all before it multiplies any.
            let (zero, mut done) = (black_box(0), 0);
            'levels: while done < self.levels {
                let first = done ^ zero;
                let ((in_rows, to_row), (in_panels, to_line)) =
                    (in_rows.skip(first), in_panels.skip(first));
                let rows = rows.map(|row| row.wrapping_add(to_row));
                let lines = lines.map(|line| line.wrapping_add(to_line));
                macro_rules! add_levels {
                    ($($level:literal)*) => {$(
                        if self.levels - first == $level {
                            break 'levels;
                        }
                        add_level!(rows, in_rows.at($level), lines, in_panels.at($level));
                    )*};
                }
                add_levels!(0 1 2 3 4 5 6 7);
                done += 8;
            }
        } else if next.is_some() && row == 0 && self.rows.len() < MANY_ROWS && R > 1 {
            for level in 0..self.levels {
                lines
                    .iter()
                    .for_each(|line| prefetch(line.wrapping_add(in_panels.at(level) + AHEAD)));
                add_level!(rows, in_rows.at(level), lines, in_panels.at(level));
            }
        } else {
            for level in 0..self.levels {
                add_level!(rows, in_rows.at(level), lines, in_panels.at(level));
            }
        }
        if self.is_last {
            let (sink, row, panel) = (*self.sink, self.rows.start + row, self.panels.start + panel);
            each_sum!(|r, p| sink.put(simd, row + r, panel + p, sums[r][p]));
        } else {
            let waiting = Rows::new(floats_mut(self.waiting), 16 * panels, 0);
            each_sum!(|r, p| waiting.put(simd, row + r, panel + p, sums[r][p]));
        }
        P
    }
}
