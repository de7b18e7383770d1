//! Factors a covariance matrix as L Lᵀ, also if it is singular.

use crate::Result;
use crate::error::try_vec;

/// A variance that is left counts as rounding noise up to this share of the original, per component.
const NOISE: f64 = 4.0 * f64::EPSILON;

/// Why a matrix is no covariance, with the row and the column where that shows.
pub(crate) enum Fault {
    Asymmetric(usize, usize),
    Indefinite(usize, usize),
}

/// Working memory for matrices of one size.
pub(crate) struct Cholesky {
    size: usize,
    /// The matrix to factor, row by row.
    pub(crate) matrix: Vec<f64>,
    /// The columns of L, one after the other.
    columns: Vec<f64>,
    /// The variance of each component that the columns so far do not explain.
    left: Vec<f64>,
    /// The components whose columns are done, in that order.
    pivots: Vec<usize>,
}

impl Cholesky {
    pub(crate) fn new(size: usize) -> Result<Self> {
        let square = || try_vec(0.0, size * size);
        let left = try_vec(0.0, size)?;
        Ok(Cholesky { size, matrix: square()?, columns: square()?, left, pivots: Vec::new() })
    }

    /// Writes L to `factor`, row by row. `tolerance` is the error that a correlation may have.
    ///
    /// A definite matrix gets its triangular factor, which moves only a little when the matrix does.
    /// Any other is factored with the largest variance first, which keeps rounding errors small.
    pub(crate) fn factor(&mut self, tolerance: f64, factor: &mut [f64]) -> Result<(), Fault> {
        let size = self.size;
        // A small variance may be a difference of large ones, and then has their rounding errors.
        let floor = 0.01 * (0..size).map(|index| self.variance(index)).fold(0.0, f64::max);
        let margins = (0..size).map(|index| self.variance(index).max(floor).sqrt());
        let margins = Vec::from_iter(margins);
        let is_small = |error: f64, row: usize, column: usize| {
            error.abs() <= tolerance * margins[row] * margins[column]
        };
        for (row, column) in (0..size).flat_map(|row| (0..row).map(move |column| (row, column))) {
            let (below, above) = (row * size + column, column * size + row);
            if !is_small(self.matrix[below] - self.matrix[above], row, column) {
                return Err(Fault::Asymmetric(row, column));
            }
            self.matrix[above] = self.matrix[below];
        }
        if !self.factor_in_order() {
            let skipped = self.factor_by_size();
            let mut rest = vec![0.0; size];
            for &column in &skipped {
                self.unexplained(column, 0, &mut rest);
                if let Some(&row) = skipped.iter().find(|&&row| !is_small(rest[row], row, column)) {
                    return Err(Fault::Indefinite(row, column));
                }
            }
        }
        for (row, weights) in factor.chunks_mut(size).enumerate() {
            let of_row = self.columns[row..].iter().step_by(size);
            weights.iter_mut().zip(of_row).for_each(|(weight, &value)| *weight = value);
        }
        Ok(())
    }

    fn variance(&self, index: usize) -> f64 {
        self.matrix[index * self.size + index]
    }

    fn noise(&self, index: usize) -> f64 {
        self.size as f64 * NOISE * self.variance(index).abs()
    }

    fn start(&mut self) {
        self.columns.fill(0.0);
        self.pivots.clear();
        for index in 0..self.size {
            self.left[index] = self.variance(index);
        }
    }

    /// A column of the matrix from the row `first` on, less what the pivots so far explain.
    fn unexplained(&self, column: usize, first: usize, rest: &mut [f64]) {
        rest[first..].copy_from_slice(&self.matrix[column * self.size..][first..self.size]);
        for &pivot in &self.pivots {
            let earlier = &self.columns[pivot * self.size..][..self.size];
            let weight = earlier[column];
            if weight != 0.0 {
                map_slice!(&mut rest[first..], &earlier[first..], |rest, entry| rest
                    - entry * weight);
            }
        }
    }

    /// Computes the column that `pivot` would have, from the row `first` on.
    fn propose(&self, pivot: usize, first: usize, column: &mut [f64]) {
        self.unexplained(pivot, first, column);
        let root = self.left[pivot].sqrt();
        column[first..].iter_mut().for_each(|entry| *entry /= root);
        self.pivots.iter().for_each(|&done| column[done] = 0.0);
        column[pivot] = root;
    }

    fn accept(&mut self, pivot: usize, column: &[f64]) {
        self.left.iter_mut().zip(column).for_each(|(left, entry)| *left -= entry * entry);
        self.columns[pivot * self.size..][..self.size].copy_from_slice(column);
        self.pivots.push(pivot);
    }

    /// Whether it succeeded, as it does for a definite matrix.
    fn factor_in_order(&mut self) -> bool {
        self.start();
        let mut column = vec![0.0; self.size];
        (0..self.size).all(|pivot| {
            let is_definite = self.left[pivot] > self.noise(pivot);
            if is_definite {
                self.propose(pivot, pivot, &mut column);
                self.accept(pivot, &column);
            }
            is_definite
        })
    }

    /// Returns the components that got no column.
    fn factor_by_size(&mut self) -> Vec<usize> {
        self.start();
        let (mut waiting, mut skipped) = (Vec::from_iter(0..self.size), Vec::new());
        let mut column = vec![0.0; self.size];
        while !waiting.is_empty() {
            let larger = |best: usize, place: usize| {
                if self.left[waiting[place]] > self.left[waiting[best]] { place } else { best }
            };
            let pivot = waiting.remove((0..waiting.len()).fold(0, larger));
            // In a true covariance, no entry of the column exceeds the pivot's own. If one does by
            // far, the pivot is noise, and dividing by it would blow up the noise in the others.
            let is_sound = self.left[pivot] > self.noise(pivot) && {
                self.propose(pivot, 0, &mut column);
                let bound = |row: usize| self.left[pivot] + self.noise(row);
                column.iter().enumerate().all(|(row, entry)| 0.25 * entry * entry <= bound(row))
            };
            if is_sound { self.accept(pivot, &column) } else { skipped.push(pivot) }
        }
        skipped
    }
}
