//! Shares a total among classes by a tree of splits in two.
//!
//! Level 0 of the tree holds a row's classes. Each further level joins neighbours in pairs, and takes
//! over an odd last one as it is. All the splits of one level are independent, within a row and
//! across rows, so they fill batches whether there are many classes or many rows.

use std::marker::PhantomData;

use crate::arguments::Arguments;
use crate::batch::{BATCH, Batch, Column, Constants, Lanes};
use crate::dtype::Output;
use crate::error::try_vec;
use crate::method::Joint;
use crate::noiseless::apportion;
use crate::simd::Scratch;
use crate::{Result, Stream};

/// A law of counts whose sums over any two groups of classes follow a law of two classes.
pub(crate) trait Split {
    /// The positions of two parameters: the total of each row, and the classes' weights.
    const TOTAL: usize;
    const WEIGHTS: usize;
    /// Added to each weight, this makes D'Hondt's rule give the likeliest counts.
    const MODE_SHIFT: f64;

    /// Refuses a row whose weights have the wrong sum.
    fn check_row(arguments: &Arguments, row: usize, total: i64, sum: f64) -> Result<()>;

    /// How much of each lane's total goes to the first of its two weights, from slot 0.
    fn split(batch: &Batch, totals: &Column<i64>, weights: &Constants<f64, 2>) -> Lanes<i64>;
}

/// The method that draws each row by splits of `S`.
pub(crate) struct Splits<S>(PhantomData<S>);

/// The weights of one level's nodes, for some rows.
pub(crate) struct Level {
    /// The number of nodes in a row.
    len: usize,
    /// From one row to the next in `weights`, which is 0 if all rows have the same.
    stride: usize,
    weights: Vec<f64>,
}

/// The levels from the classes up to the root, for up to `rows` rows.
fn tree<S: Split>(arguments: &Arguments, rows: usize) -> Result<Vec<Level>> {
    let is_shared = arguments.is_shared_by_rows(S::WEIGHTS);
    let halve = |&len: &usize| (len > 1).then(|| len.div_ceil(2));
    let level = |len| {
        let stride = if is_shared { 0 } else { len };
        Ok(Level { len, stride, weights: try_vec(0.0, len + stride * (rows - 1))? })
    };
    std::iter::successors(Some(arguments.unit_len()), halve).map(level).collect()
}

/// Reads some rows' weights into the tree, unless they are there, and their totals into `totals`.
fn read<S: Split>(
    arguments: &Arguments,
    rows: std::ops::Range<usize>,
    levels: &mut [Level],
    totals: &mut [i64],
) -> Result<()> {
    let unread = if levels[0].stride > 0 { rows.len() } else { usize::from(rows.start == 0) };
    let Level { len, weights, .. } = &mut levels[0];
    for (row, weights) in rows.clone().zip(weights.chunks_mut(*len)).take(unread) {
        for (offset, weight) in (arguments.offset_of_row(S::WEIGHTS, row)..).zip(weights) {
            *weight = arguments.real(S::WEIGHTS, offset)?.abs();
        }
    }
    for upper in 1..levels.len() {
        let [lower, upper] = levels.get_disjoint_mut([upper - 1, upper]).expect("they differ");
        let rows = lower.weights.chunks(lower.len).zip(upper.weights.chunks_mut(upper.len));
        for (parts, sums) in rows.take(unread) {
            parts.chunks(2).zip(sums).for_each(|(pair, sum)| *sum = pair.iter().sum());
        }
    }
    let root = levels.last().expect("there is a level");
    let are_alike = root.stride == 0 && arguments.is_shared_by_rows(S::TOTAL);
    for (index, row) in rows.clone().enumerate().take(if are_alike { 1 } else { rows.len() }) {
        totals[index] = arguments.whole(S::TOTAL, arguments.offset_of_row(S::TOTAL, row))? as i64;
        S::check_row(arguments, row, totals[index], root.weights[index * root.stride])?;
    }
    if are_alike {
        let total = totals[0];
        totals[..rows.len()].fill(total);
    }
    Ok(())
}

impl Level {
    /// Gives this level's nodes their `counts`, from the `totals` of the level above. The first row has
    /// the number `first_row` in the stream.
    fn split<S: Split>(
        &self,
        (stream, slot, first_row): (Stream, u8, u64),
        totals: &[i64],
        counts: &mut [i64],
    ) {
        let (pairs, parents) = (self.len / 2, self.len.div_ceil(2));
        let rows = counts.len() / self.len;
        for (done, batch) in Batch::cover(stream, first_row * pairs as u64, rows * pairs) {
            let batch = batch.with_first_slot(slot);
            // Each lane, with its row and its pair in that row.
            let places = || {
                batch.live.clone().scan((done / pairs, done % pairs), |next, lane| {
                    let (row, pair) = *next;
                    *next = if pair + 1 == pairs { (row + 1, 0) } else { (row, pair + 1) };
                    Some((lane, row, pair))
                })
            };
            let (mut wholes, mut weights) = (Lanes::new(), Scratch::<[Column<f64>; 2]>::new());
            for (lane, row, pair) in places() {
                wholes[lane] = totals[row * parents + pair];
                let two = &self.weights[row * self.stride + 2 * pair..][..2];
                (weights[0][lane], weights[1][lane]) = (two[0], two[1]);
            }
            batch.pad(&mut wholes);
            weights.iter_mut().for_each(|column| batch.pad(column));
            let firsts = S::split(&batch, &wholes, &Constants::PerLane(weights));
            for (lane, row, pair) in places() {
                let two = &mut counts[row * self.len + 2 * pair..][..2];
                (two[0], two[1]) = (firsts[lane], wholes[lane] - firsts[lane]);
            }
        }
        if parents > pairs {
            for (counts, totals) in counts.chunks_mut(self.len).zip(totals.chunks(parents)) {
                counts[2 * pairs] = totals[pairs];
            }
        }
    }
}

impl<S: Split> Joint for Splits<S> {
    /// How many rows are drawn at a time.
    type Prepared = usize;

    fn prepare(_: Stream, arguments: &Arguments, len: usize) -> Result<usize> {
        let classes = arguments.unit_len();
        Ok((4 * BATCH / classes).clamp(1, BATCH).min(len / classes))
    }

    fn fill(stream: Stream, arguments: &Arguments, group: usize, mut out: Output) -> Result<()> {
        let (classes, mut levels) = (arguments.unit_len(), tree::<S>(arguments, group)?);
        let (mut counts, mut next) = (try_vec(0, group * classes)?, try_vec(0, group * classes)?);
        for done in (0..out.len() / classes).step_by(group) {
            let rows = group.min(out.len() / classes - done);
            read::<S>(arguments, done..done + rows, &mut levels, &mut counts)?;
            let first_row = stream.offset / classes as u64 + done as u64;
            for (height, level) in levels.iter().enumerate().rev().skip(1) {
                let place = (stream, height as u8, first_row);
                level.split::<S>(place, &counts, &mut next[..rows * level.len]);
                std::mem::swap(&mut counts, &mut next);
            }
            out.part(done * classes, rows * classes).store_checking(&counts[..rows * classes])?;
        }
        Ok(())
    }

    fn noiseless(arguments: &Arguments, mut out: Output) -> Result<()> {
        let (classes, mut levels) = (arguments.unit_len(), tree::<S>(arguments, 1)?);
        let (mut counts, mut total) = (try_vec(0, classes)?, [0]);
        let are_alike = [S::TOTAL, S::WEIGHTS].iter().all(|&at| arguments.is_shared_by_rows(at));
        for row in 0..out.len() / classes {
            if row == 0 || !are_alike {
                read::<S>(arguments, row..row + 1, &mut levels, &mut total)?;
                let weights = Vec::from_iter(levels[0].weights.iter().map(|w| w + S::MODE_SHIFT));
                let sum = levels[levels.len() - 1].weights[0] + S::MODE_SHIFT * classes as f64;
                apportion(total[0], &weights, sum, &mut counts);
            }
            out.part(row * classes, classes).store_checking(&counts)?;
        }
        Ok(())
    }
}
