//! How a product finds its operands' values, and packs those that it cannot read where they lie.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ops::Range;

use tract_nnef::internal::TractResult;

use crate::limit::probe;
use crate::transpose::transpose;

/// 16 floats that fill one line of the cache.
#[derive(Debug, Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct Line(pub(crate) [f32; 16]);

pub(crate) fn floats(lines: &[Line]) -> &[f32] {
    // SAFETY: a line is 16 floats and nothing else.
    unsafe { std::slice::from_raw_parts(lines.as_ptr().cast(), 16 * lines.len()) }
}

pub(crate) fn floats_mut(lines: &mut [Line]) -> &mut [f32] {
    // SAFETY: as above.
    unsafe { std::slice::from_raw_parts_mut(lines.as_mut_ptr().cast(), 16 * lines.len()) }
}

/// Where the steps along an axis lie: a stride, or a list of offsets.
pub(crate) trait Offsets: Copy {
    fn at(self, index: usize) -> usize;

    /// The first `count` of them, so that the compiler knows that it has those.
    #[inline(always)]
    fn first(self, _count: usize) -> Self {
        self
    }

    /// The offsets from `first` on, and what must be added to them.
    fn skip(self, first: usize) -> (Self, usize);

    /// An offset that none of the first `count` exceeds.
    fn bound(self, count: usize) -> usize;
}

impl Offsets for usize {
    #[inline(always)]
    fn at(self, index: usize) -> usize {
        self * index
    }

    fn skip(self, first: usize) -> (Self, usize) {
        (self, self * first)
    }

    #[inline(always)]
    fn bound(self, count: usize) -> usize {
        self * (count - 1)
    }
}

/// A stride that the compiler knows, which saves instructions in the innermost loop.
#[derive(Clone, Copy)]
pub(crate) struct Fixed<const STRIDE: usize>;

impl<const STRIDE: usize> Offsets for Fixed<STRIDE> {
    #[inline(always)]
    fn at(self, index: usize) -> usize {
        STRIDE * index
    }

    fn skip(self, first: usize) -> (Self, usize) {
        (self, STRIDE * first)
    }

    #[inline(always)]
    fn bound(self, count: usize) -> usize {
        STRIDE.bound(count)
    }
}

/// Any offsets. Their largest is found once, and not for each block.
#[derive(Clone, Copy)]
pub(crate) struct Listed<'a> {
    offsets: &'a [usize],
    bound: usize,
}

impl<'a> Listed<'a> {
    pub(crate) fn new(offsets: &'a [usize]) -> Self {
        Listed { offsets, bound: offsets.iter().fold(0, |bound, &offset| bound.max(offset)) }
    }
}

impl Offsets for Listed<'_> {
    #[inline(always)]
    fn at(self, index: usize) -> usize {
        self.offsets[index]
    }

    #[inline(always)]
    fn first(self, count: usize) -> Self {
        Listed { offsets: &self.offsets[..count], ..self }
    }

    fn skip(self, first: usize) -> (Self, usize) {
        (Listed { offsets: &self.offsets[first..], ..self }, 0)
    }

    #[inline(always)]
    fn bound(self, _: usize) -> usize {
        self.bound
    }
}

/// Rows or panels, each of which has a value or a line at `values[its start + the level's offset]`.
#[derive(Clone, Copy)]
pub(crate) struct Operand<'a, S = usize, L = usize> {
    pub(crate) values: &'a [f32],
    pub(crate) starts: S,
    pub(crate) levels: L,
}

impl<S: Offsets, L: Offsets> Operand<'_, S, L> {
    /// What it has from this row or panel and this level on.
    pub(super) fn from(self, first: usize, level: usize) -> Self {
        let ((starts, to_start), (levels, to_level)) =
            (self.starts.skip(first), self.levels.skip(level));
        Operand { values: &self.values[to_start + to_level..], starts, levels }
    }

    #[inline(always)]
    pub(super) fn assert_holds(self, count: usize, levels: usize, width: usize) {
        assert!(self.starts.bound(count) + self.levels.bound(levels) + width <= self.values.len());
    }
}

/// The operand that gives the columns.
pub(crate) trait Columns {
    type Levels: Offsets;

    /// The lines of these panels and levels, which it may first copy to `scratch`.
    fn block<'s>(
        &'s self,
        panels: Range<usize>,
        levels: Range<usize>,
        scratch: &'s mut Vec<Line>,
    ) -> Operand<'s, usize, Self::Levels>;

    /// Whether `block` copies nothing.
    fn is_in_place(&self) -> bool {
        true
    }

    /// Where a line lies, if the next levels follow it and they are likely not in the cache.
    fn address(&self, _panel: usize, _level: usize) -> Option<*const f32> {
        None
    }
}

impl<L: Offsets> Columns for Operand<'_, usize, L> {
    type Levels = L;

    fn block<'s>(
        &'s self,
        panels: Range<usize>,
        levels: Range<usize>,
        _: &'s mut Vec<Line>,
    ) -> Operand<'s, usize, L> {
        self.from(panels.start, levels.start)
    }
}

/// Columns with any strides.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a> {
    pub(crate) values: &'a [f32],
    pub(crate) columns: usize,
    pub(crate) column_step: usize,
    pub(crate) level_step: usize,
}

impl Matrix<'_> {
    /// Replaces `lines` by those of these panels and levels, with zeros after the last column.
    fn pack(self, panels: Range<usize>, levels: Range<usize>, lines: &mut Vec<Line>) {
        /// The levels that each panel takes in turn, so that memory is read in order.
        const RUN: usize = 16;
        let (Matrix { columns, column_step, level_step, .. }, depth) = (self, levels.len());
        lines.clear();
        lines.reserve_exact(panels.len() * depth);
        let room = &mut lines.spare_capacity_mut()[..panels.len() * depth];
        // SAFETY: a line is 16 floats and nothing else.
        let room: &mut [MaybeUninit<f32>] =
            unsafe { std::slice::from_raw_parts_mut(room.as_mut_ptr().cast(), 16 * room.len()) };
        for run in super::pieces(0..depth, if column_step == 1 { RUN } else { depth }) {
            for (panel, room) in panels.clone().zip(room.chunks_mut(16 * depth)) {
                let (room, width) =
                    (&mut room[16 * run.start..16 * run.end], (columns - 16 * panel).min(16));
                let values = &self.values
                    [16 * panel * column_step + (levels.start + run.start) * level_step..];
                if width < 16 {
                    room.fill(MaybeUninit::new(0.0));
                }
                if level_step == 1 && column_step > 1 {
                    transpose((values, column_step), (room, 16), [width, run.len()]);
                    continue;
                }
                for (level, line) in room.as_chunks_mut::<16>().0.iter_mut().enumerate() {
                    let values = &values[level * level_step..];
                    match (column_step, width) {
                        (1, 16) => _ = line.write_copy_of_slice(&values[..16]),
                        _ => (0..width)
                            .for_each(|lane| _ = line[lane].write(values[lane * column_step])),
                    }
                }
            }
        }
        // SAFETY: the loops have written every lane of every line.
        unsafe { lines.set_len(panels.len() * depth) };
    }
}

/// A matrix times a factor, which is packed block by block unless that would gain nothing.
pub(crate) struct Scaled<'a> {
    matrix: Matrix<'a>,
    factor: f32,
    is_in_place: bool,
}

impl<'a> Scaled<'a> {
    /// For a product with this many rows.
    pub(crate) fn new(matrix: Matrix<'a>, factor: f32, rows: usize) -> Self {
        // Lines that lie far apart crowd a few sets of the cache, which matters if they are read again.
        let has_lines = matrix.column_step == 1 && matrix.columns.is_multiple_of(16);
        let is_in_place = has_lines && factor == 1.0 && (rows <= 12 || matrix.level_step <= 64);
        Scaled { matrix, factor, is_in_place }
    }
}

impl Columns for Scaled<'_> {
    type Levels = usize;

    fn block<'s>(
        &'s self,
        panels: Range<usize>,
        levels: Range<usize>,
        scratch: &'s mut Vec<Line>,
    ) -> Operand<'s> {
        if self.is_in_place {
            let all =
                Operand { values: self.matrix.values, starts: 16, levels: self.matrix.level_step };
            return all.from(panels.start, levels.start);
        }
        self.matrix.pack(panels, levels.clone(), scratch);
        if self.factor != 1.0 {
            scratch
                .iter_mut()
                .for_each(|line| line.0.iter_mut().for_each(|value| *value *= self.factor));
        }
        Operand { values: floats(scratch), starts: 16 * levels.len(), levels: 16 }
    }

    fn is_in_place(&self) -> bool {
        self.is_in_place
    }
}

/// A constant matrix, packed once as `[panel][level]`.
#[derive(Debug)]
pub(crate) struct Packed {
    lines: Vec<Line>,
    depth: usize,
}

impl Packed {
    pub(crate) fn new(matrix: Matrix, depth: usize) -> TractResult<Self> {
        let (panels, mut lines) = (matrix.columns.div_ceil(16), Vec::new());
        probe(panels * depth * size_of::<Line>())?;
        matrix.pack(0..panels, 0..depth, &mut lines);
        Ok(Packed { lines, depth })
    }

    /// The lines of one panel.
    pub(crate) fn panel(&self, index: usize) -> &[Line] {
        &self.lines[index * self.depth..][..self.depth]
    }

    /// The values of one column.
    pub(crate) fn column(&self, index: usize) -> impl Iterator<Item = f32> {
        self.panel(index / 16).iter().map(move |line| line.0[index % 16])
    }
}

impl Columns for Packed {
    type Levels = Fixed<16>;

    fn block<'s>(
        &'s self,
        panels: Range<usize>,
        levels: Range<usize>,
        _: &'s mut Vec<Line>,
    ) -> Operand<'s, usize, Fixed<16>> {
        Operand { values: floats(&self.lines), starts: 16 * self.depth, levels: Fixed }
            .from(panels.start, levels.start)
    }

    fn address(&self, panel: usize, level: usize) -> Option<*const f32> {
        self.lines.get(panel * self.depth + level).map(|line| line.0.as_ptr())
    }
}
