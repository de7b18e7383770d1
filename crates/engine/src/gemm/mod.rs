//! The one matrix product in `f32`, which products, convolutions and attention all use.
//!
//! Each element of the result is one chain of multiply-adds, from the first *level* of the summed axis
//! to the last. So its bits do not depend on the blocks, the threads or the width of the vectors.
//!
//! One operand gives the result's rows, and is read where it lies. The other gives its columns, which
//! fill the vectors: 16 of them are a *panel*, and a panel's values at one level are a *line*.

mod operands;
mod tile;

use std::ops::Range;

pub(crate) use operands::{Columns, Line, Matrix, Offsets, Operand, Packed, Scaled};
use tile::Block;
pub(crate) use tile::{Rows, Sink};

use crate::simd::vectorised;

/// The most levels in a block.
const LEVELS: usize = 768;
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
    let width = (lines / levels / GROUP).max(1) * GROUP;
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
