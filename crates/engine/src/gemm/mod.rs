//! The one matrix product in `f32`, which products, convolutions and attention all use.
//!
//! Each element of the result is one chain of multiply-adds, from the first *level* of the summed axis
//! to the last. So its bits do not depend on the blocks, the threads or the width of the vectors.
//!
//! One operand gives the result's rows, and is read where it lies. The other gives its columns, which
//! fill the vectors: 16 of them are a *panel*, and a panel's values at one level are a *line*.

mod operands;
mod sinks;
mod tile;

use std::ops::Range;

pub(crate) use operands::{
    Columns, Fixed, Line, Listed, Matrix, Offsets, Operand, Packed, Scaled, floats, floats_mut,
};
pub(crate) use sinks::{Results, Rows, Sink};
use tile::Block;

use crate::simd::vectorised;

/// The most levels in a block. With the low tiles of wasm, a panel's lines must stay in the first cache.
const LEVELS: usize = if tile::ROWS == 2 { 256 } else { 768 };
/// The lines in a block, which stay in the second cache while all rows meet them.
const LINES: usize = 3072;
/// The most rows whose sums wait for the next block of levels.
const WAITING_ROWS: usize = 384;
/// Panels are taken in groups of this many, which is the most that one tile has.
pub(crate) const GROUP: usize = 4;

/// The memory that one thread reuses from product to product.
#[derive(Default)]
pub(crate) struct Scratch {
    lines: Vec<Line>,
    sums: Vec<Line>,
}

/// Gives `sink` the lines of the product for these rows and panels. The depth must not be 0.
pub(crate) fn multiply(
    (left, rows): (Operand<impl Offsets, impl Offsets>, Range<usize>),
    (right, panels): (&impl Columns, Range<usize>),
    depth: usize,
    scratch: &mut Scratch,
    sink: &impl Sink,
) {
    // A few rows use each line once, and then long runs of memory matter more than the cache.
    let is_streamed = rows.len() <= tile::ROWS && right.is_in_place();
    let levels = if is_streamed { depth } else { depth.div_ceil(depth.div_ceil(LEVELS)) };
    // For a few rows, lines that are packed now are best read while they are in the first cache.
    let lines = if rows.len() <= tile::ROWS && !is_streamed { LINES / 12 } else { LINES };
    // The low tiles of wasm read their lines so often that those must stay in the first cache.
    let width = match tile::ROWS == 2 && rows.len() > 2 {
        true => (LINES / 12 / levels).max(1),
        false => (lines / levels / GROUP).max(1) * GROUP,
    };
    let mut height = rows.len();
    if levels < depth {
        height = height.div_ceil(height.div_ceil(WAITING_ROWS)).next_multiple_of(tile::ROWS);
        scratch.sums.resize(height * width.min(panels.len()), Line([0.0; 16]));
    }
    for rows in pieces(rows, height) {
        for own in pieces(panels.clone(), width) {
            for span in pieces(0..depth, levels) {
                let next = match span.end < depth {
                    true => right.address(own.start, span.end),
                    false => right.address(own.end, 0).or(right.address(own.start, 0)),
                };
                vectorised(Block {
                    left: left.from(rows.start, span.start),
                    right: right.block(own.clone(), span.clone(), &mut scratch.lines),
                    rows: rows.clone(),
                    panels: own.clone(),
                    levels: span.len(),
                    is_first: span.start == 0,
                    is_last: span.end == depth,
                    waiting: &mut scratch.sums,
                    next,
                    sink,
                });
            }
        }
    }
}

/// Cuts a range into pieces of this length, but for the last.
pub(crate) fn pieces(all: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    let end = all.end;
    all.step_by(len).map(move |first| first..end.min(first + len))
}

#[cfg(test)]
mod tests {
    use tract_random_kernels::InstructionSet;

    use super::*;
    use crate::simd::{Loop, Simd};

    /// The definition: for each row and column, one chain of multiply-adds.
    struct Chains<'a>(&'a [f32], Matrix<'a>, usize, &'a mut [f32]);

    impl Loop for Chains<'_> {
        fn run<S: Simd>(self, _: S) {
            let Chains(left, right, depth, out) = self;
            for (row, out) in left.chunks(depth).zip(out.chunks_mut(right.columns)) {
                for (column, out) in out.iter_mut().enumerate() {
                    let value = |level: usize| {
                        right.values[column * right.column_step + level * right.level_step]
                    };
                    *out = (0..depth)
                        .fold(0.0, |sum, level| S::mul_add(row[level], value(level), sum));
                }
            }
        }
    }

    #[test]
    fn every_element_is_one_chain_on_every_instruction_set() {
        let values = |len: usize| Vec::from_iter((0..len).map(|index| libm::sinf(index as f32)));
        let few_rows = (1..15).flat_map(|rows| [[rows, 37, 112], [rows, 5, 75]]);
        for [rows, depth, columns] in few_rows.chain([[3, 1600, 80], [50, 800, 83], [400, 770, 3]])
        {
            let (left, right) = (values(rows * depth), values(2 * depth * columns));
            for (set, (column_step, level_step)) in
                InstructionSet::available().into_iter().flat_map(|set| {
                    [(1, columns), (depth, 1), (2, 2 * columns)].map(|steps| (set, steps))
                })
            {
                let matrix = Matrix { values: &right, columns, column_step, level_step };
                let [mut expected, mut packed, mut in_place] =
                    [(); 3].map(|()| vec![0.0; rows * columns]);
                let (rows_of, panels) = (
                    (Operand { values: &left, starts: depth, levels: 1usize }, 0..rows),
                    0..columns.div_ceil(16),
                );
                set.scope(|| {
                    vectorised(Chains(&left, matrix, depth, &mut expected));
                    let (constant, scratch) =
                        (Packed::new(matrix, depth).unwrap(), &mut Scratch::default());
                    multiply(
                        rows_of.clone(),
                        (&constant, panels.clone()),
                        depth,
                        scratch,
                        &Rows::new(&mut packed, columns, 0),
                    );
                    multiply(
                        rows_of,
                        (&Scaled::new(matrix, 1.0, rows), panels),
                        depth,
                        scratch,
                        &Rows::new(&mut in_place, columns, 0),
                    );
                });
                assert!(
                    packed == expected && in_place == expected,
                    "{rows} x {depth} x {columns} on {set:?}"
                );
            }
        }
    }
}
