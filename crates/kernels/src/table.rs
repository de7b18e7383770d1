//! Inversion of a discrete law by one table look-up per word (Chen and Asau's guide table).

use crate::batch::{Batch, Lanes, PADDING};

/// Scalar laws with a mean up to this are tabulated.
pub(crate) const LARGEST_MEAN: f64 = 4096.0;

/// Values whose probability is below this share of the mode's are left out.
const NEGLIGIBLE: f64 = 1.0 / (1u64 << 48) as f64;

const GUIDE_BITS: u32 = 13;
const CELL_BITS: u32 = 32 - GUIDE_BITS;
/// Marks a cell of the guide that holds more than one value.
const MIXED: u16 = 1 << 15;

/// The value for a word is `first` plus the number of thresholds that are at most that word.
#[derive(Debug)]
pub(crate) struct Table {
    first: u16,
    /// The cumulative probabilities in units of 2^-32. The last is 2^32.
    thresholds: Vec<u64>,
    /// The least value of the words with these top bits.
    guide: Box<[u16; 1 << GUIDE_BITS]>,
}

impl Table {
    /// The table of a unimodal law on 0, 1, 2..., from `ratio(k) = P(k + 1) / P(k)`.
    pub(crate) fn new(mode: u16, ratio: impl Fn(f64) -> f64) -> Table {
        let walk = |weight: &mut f64, next: f64| {
            *weight = next;
            (next >= NEGLIGIBLE).then_some(next)
        };
        let mut weights: Vec<f64> =
            (0..mode).rev().scan(1.0, |w, k| walk(w, *w / ratio(k.into()))).collect();
        let first = mode - weights.len() as u16;
        weights.reverse();
        weights.push(1.0);
        weights.extend((mode..).scan(1.0, |w, k| walk(w, *w * ratio(k.into()))));

        let mut total = 0.0;
        for weight in &mut weights {
            total += *weight;
            *weight = total;
        }
        let thresholds: Vec<u64> =
            weights.iter().map(|sum| (sum / total * (1u64 << 32) as f64 + 0.5) as u64).collect();

        let mut guide = Box::new([0; 1 << GUIDE_BITS]);
        let mut filled = 0;
        for (value, &threshold) in (first..).zip(&thresholds) {
            let (whole, touched) =
                ((threshold >> CELL_BITS) as usize, threshold.div_ceil(1 << CELL_BITS) as usize);
            if filled < touched {
                guide[filled..whole].fill(value);
                guide[whole..touched].fill(value | MIXED);
                filled = touched;
            }
        }
        Table { first, thresholds, guide }
    }

    /// One value per lane, from slot 0.
    pub(crate) fn draw(&self, batch: &Batch) -> Lanes<i32> {
        let (words, mut values) = (batch.words::<u32>(0), Lanes::<i32>::new());
        let groups = words[..batch.width()].as_chunks::<PADDING>().0;
        // Few cells are mixed, so one test serves a whole group of lanes.
        for (values, words) in values.as_chunks_mut::<PADDING>().0.iter_mut().zip(groups) {
            let mut marks = 0;
            for lane in 0..PADDING {
                let cell = self.guide[(words[lane] >> CELL_BITS) as usize];
                (values[lane], marks) = (cell.into(), marks | cell);
            }
            if marks >= MIXED {
                self.resolve_mixed(values, words);
            }
        }
        values
    }

    #[cold]
    fn resolve_mixed(&self, cells: &mut [i32], words: &[u32]) {
        for (cell, &word) in cells.iter_mut().zip(words).filter(|(cell, _)| **cell >= MIXED.into())
        {
            *cell = self.search(*cell as u16 - MIXED, word);
        }
    }

    fn search(&self, least: u16, word: u32) -> i32 {
        let reached = self.thresholds[usize::from(least - self.first)..]
            .iter()
            .take_while(|&&t| t <= word.into());
        i32::from(least) + reached.count() as i32
    }
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{DiscreteCDF, Poisson};

    use super::*;

    #[test]
    fn thresholds_are_the_law_to_one_part_in_2_to_the_32() {
        for rate in [2e-10, 0.5, 4.0, 100.0, LARGEST_MEAN] {
            let (table, law) =
                (Table::new(rate as u16, |k| rate / (k + 1.0)), Poisson::new(rate).unwrap());
            for (k, &threshold) in (u64::from(table.first)..).zip(&table.thresholds) {
                let error = (threshold as f64 - law.cdf(k) * 2f64.powi(32)).abs();
                assert!(error < 0.6, "rate {rate}, k = {k}: off by {error}");
            }
            assert_eq!(table.thresholds.last(), Some(&(1 << 32)));
        }
    }
}
