//! From words to exponentials and normals.
//!
//! Each is one long chain of dependent operations, and a processor overlaps too few of those. So a batch goes
//! through several short loops, a stretch at a time, which gives the same bits as the functions of one lane.

use std::iter::zip;

use super::{Batch, Column, PADDING};
use crate::math::{Real, ln_deficit, ln_quotient, ln_reduced, ln_with, sin_cos};
use crate::simd::{Scratch, select, vectorised};

/// The lanes, or the pairs of lanes, that go through all loops together.
const STRETCH: usize = 256;

/// What one loop leaves for the next.
type Between<F> = Scratch<[[F; STRETCH]; 5]>;

/// The standard exponential variate of a word: positive, and precise near 0 too.
#[inline(always)]
pub(crate) fn exponential<F: Real>(word: F::Word) -> F {
    let (u, u_minus_one) = F::open_unit(word);
    -ln_with(u, u_minus_one)
}

/// [`exponential`] up to its division.
#[inline(always)]
fn begin_exponential<F: Real>(word: F::Word) -> (F, F) {
    let (u, u_minus_one) = F::open_unit(word);
    let (octaves, f) = ln_reduced(u, u_minus_one);
    (-octaves, f)
}

#[inline(always)]
fn end_exponential<F: Real>(octaves: F, f: F, quotient: F) -> F {
    octaves - (f - ln_deficit(f, quotient))
}

/// The radius of a Box-Muller pair.
#[inline(always)]
pub(super) fn radius<F: Real>(word: F::Word) -> F {
    let half_square = exponential::<F>(word);
    (half_square + half_square).sqrt()
}

/// The two independent standard normals at this radius and at the angle of `word`.
#[inline(always)]
pub(super) fn normal_pair<F: Real>(radius: F, word: F::Word) -> [F; 2] {
    in_quadrant(radius, sin_cos(F::angle(word).0), word).into()
}

#[inline(always)]
fn in_quadrant<F: Real>(radius: F, (sin, cos): (F, F), word: F::Word) -> (F, F) {
    let (_, negate, swap) = F::angle(word);
    let radius = select(negate, -radius, radius);
    (radius * select(swap, sin, cos), radius * select(swap, cos, sin))
}

impl Batch {
    /// Replaces the words in the lanes by standard exponentials.
    pub(crate) fn words_to_exponentials<F: Real>(&self, out: &mut Column<F>) {
        let mut between = Between::<F>::new();
        for lanes in out[..self.width()].chunks_mut(STRETCH) {
            vectorised(
                &mut *between,
                #[inline(always)]
                |[fractions, quotients, ..]| {
                    for (lane, (f, quotient)) in
                        zip(&mut *lanes, zip(&mut *fractions, &mut *quotients))
                    {
                        (*lane, *f) = begin_exponential(lane.word());
                        *quotient = ln_quotient(*f);
                    }
                    for (lane, (f, quotient)) in zip(lanes, zip(fractions, quotients)) {
                        *lane = end_exponential(*lane, *f, *quotient);
                    }
                },
            );
        }
    }

    /// Replaces the words in the lanes of a run by standard normals.
    pub(crate) fn words_to_normals<F: Real>(&self, out: &mut Column<F>) {
        let mut between = Between::<F>::new();
        // Any bits are valid words, so the loops may run past the width.
        for lanes in out[..self.width().next_multiple_of(2 * PADDING)].chunks_mut(2 * STRETCH) {
            vectorised(
                &mut *between,
                #[inline(always)]
                |[radii, words, angles, first, second]| {
                    let count = (lanes.len() / 2).min(STRETCH);
                    for (pair, [length, angle]) in zip(0..count, lanes.as_chunks().0) {
                        (radii[pair], first[pair]) = begin_exponential(length.word());
                        words[pair] = *angle;
                    }
                    for pair in 0..count {
                        second[pair] = ln_quotient(first[pair]);
                        angles[pair] = F::angle(words[pair].word()).0;
                    }
                    for pair in 0..count {
                        let half_square = end_exponential(radii[pair], first[pair], second[pair]);
                        radii[pair] = half_square + half_square;
                    }
                    for pair in 0..count {
                        (first[pair], second[pair]) = sin_cos(angles[pair]);
                        radii[pair] = radii[pair].sqrt();
                    }
                    for (pair, [x, y]) in zip(0..count, lanes.as_chunks_mut().0) {
                        (*x, *y) = in_quadrant(
                            radii[pair],
                            (first[pair], second[pair]),
                            words[pair].word(),
                        );
                    }
                },
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extreme_words_give_finite_normals() {
        for (first, angle) in [(0, 0), (0, !0), (!0, 0), (!0u64, !0u64)] {
            let singles = normal_pair::<f32>(radius(first as u32), angle as u32);
            assert!(singles.iter().all(|&z| half::f16::from_f32(z).is_finite() && z.abs() < 6.56));
            assert!(normal_pair::<f64>(radius(first), angle).iter().all(|z| z.abs() < 8.58));
        }
    }
}
