//! The discrete Fourier transform of any length, in `f64` and in one fixed order of operations.
//!
//! It takes one pass for each prime factor of the length, in Stockham's order, which needs no sorting. Several lines
//! go through it side by side, and those fill the vectors. A length with a large prime factor becomes a convolution of
//! a power of two (Bluestein, "A linear filtering approach to the computation of discrete Fourier transform", 1970).

use std::f64::consts::FRAC_PI_2;

use crate::simd::{Loop, Simd, vectorised};

/// A pass for a larger factor would take longer than the convolution.
const LARGEST_FACTOR: usize = 61;

/// The real and the imaginary parts of one element of each of `L` lines.
pub(crate) type Elements<const L: usize> = [[f64; L]; 2];

type Complex = [f64; 2];

/// What the transforms of one length share.
pub(crate) struct Plan {
    /// The prime factors of the length that the passes have, and its roots of unity.
    factors: Vec<usize>,
    roots: Vec<Complex>,
    /// For Bluestein's method: the chirp, and the spectrum of its conjugate over the passes' length.
    chirp: Option<[Vec<Complex>; 2]>,
}

impl Plan {
    /// The bytes that a plan and `lines` lines take at most, for each element of a line.
    pub(crate) const fn bytes(lines: usize) -> usize {
        4 * (3 + 2 * lines) * size_of::<Complex>()
    }

    /// The length must not be 0.
    pub(crate) fn new(len: usize) -> Plan {
        // With the twos last, the middle bin of a real signal has no imaginary part at all.
        let (mut factors, mut rest) = (Vec::new(), len);
        for factor in (3..=LARGEST_FACTOR).step_by(2).chain([2]) {
            while rest.is_multiple_of(factor) {
                factors.push(factor);
                rest /= factor;
            }
        }
        if rest == 1 {
            return Plan {
                factors,
                roots: (0..len as u64).map(|step| root(step, len as u64)).collect(),
                chirp: None,
            };
        }
        let (padded, period) = ((2 * len - 1).next_power_of_two(), 2 * len as u128);
        let chirp = Vec::from_iter(
            (0..len as u128).map(|step| root((step * step % period) as u64, period as u64)),
        );
        let (plan, mut filter) = (Plan::new(padded), vec![[[0.0]; 2]; padded]);
        for (step, [re, im]) in chirp.iter().enumerate() {
            filter[step] = [[re / padded as f64], [-im / padded as f64]];
            filter[(padded - step) % padded] = filter[step];
        }
        plan.passes(&mut filter, &mut Vec::new());
        Plan {
            chirp: Some([chirp, filter.into_iter().map(|[[re], [im]]| [re, im]).collect()]),
            ..plan
        }
    }

    /// Replaces the lines by their spectra. `spare` is memory to reuse.
    pub(crate) fn transform<const L: usize>(
        &self,
        lines: &mut Vec<Elements<L>>,
        spare: &mut Vec<Elements<L>>,
    ) {
        let Some([chirp, filter]) = &self.chirp else { return self.passes(lines, spare) };
        let scale = |lines: &mut [Elements<L>], factors: &[Complex]| {
            lines
                .iter_mut()
                .zip(factors)
                .for_each(|(element, &factor)| *element = times(*element, factor));
        };
        scale(lines, chirp);
        lines.resize(filter.len(), [[0.0; L]; 2]);
        self.passes(lines, spare);
        scale(lines, filter);
        // A second transform gives the inverse of the first, backwards.
        self.passes(lines, spare);
        lines[1..].reverse();
        lines.truncate(chirp.len());
        scale(lines, chirp);
    }

    fn passes<const L: usize>(&self, lines: &mut Vec<Elements<L>>, spare: &mut Vec<Elements<L>>) {
        spare.resize(lines.len(), [[0.0; L]; 2]);
        let mut done = 1;
        for &factor in &self.factors {
            vectorised(Pass { from: lines, to: spare, roots: &self.roots, factor, done });
            std::mem::swap(lines, spare);
            done *= factor;
        }
    }
}

/// `exp(-2πi step / period)`, which is exact at each quarter turn.
fn root(step: u64, period: u64) -> Complex {
    let (sin, cos) = libm::sincos((4 * step % period) as f64 / period as f64 * FRAC_PI_2);
    [[cos, -sin], [-sin, -cos], [-cos, sin], [sin, cos]][(4 * step / period) as usize]
}

#[inline(always)]
fn times<const L: usize>([re, im]: Elements<L>, [cos, sin]: Complex) -> Elements<L> {
    let mut product = [[0.0; L]; 2];
    for lane in 0..L {
        product[0][lane] = re[lane] * cos - im[lane] * sin;
        product[1][lane] = re[lane] * sin + im[lane] * cos;
    }
    product
}

/// Splits each of `done` interleaved transforms into `factor` shorter ones.
struct Pass<'a, const L: usize> {
    from: &'a [Elements<L>],
    to: &'a mut [Elements<L>],
    roots: &'a [Complex],
    factor: usize,
    done: usize,
}

impl<const L: usize> Loop for Pass<'_, L> {
    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        let Pass { from, to, roots, factor, done } = self;
        let part = from.len() / factor;
        for (first, to) in (0..part).step_by(done).zip(to.chunks_mut(factor * done)) {
            for (bin, to) in to.chunks_mut(done).enumerate() {
                for (offset, out) in to.iter_mut().enumerate() {
                    let (mut sum, mut turn) = ([[0.0; L]; 2], bin * first);
                    for term in 0..factor {
                        let product = times(from[first + term * part + offset], roots[turn]);
                        for lane in 0..L {
                            sum[0][lane] += product[0][lane];
                            sum[1][lane] += product[1][lane];
                        }
                        turn += bin * part;
                        turn -= if turn >= roots.len() { roots.len() } else { 0 };
                    }
                    *out = sum;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_gives_the_sums_of_the_definition() {
        for len in (1..=70).chain([134, 400, 509]) {
            let signal = Vec::from_iter(
                (0..len).map(|step| [[libm::sin(step as f64)], [libm::cos((step * step) as f64)]]),
            );
            let mut spectrum = signal.clone();
            Plan::new(len).transform(&mut spectrum, &mut Vec::new());
            assert_eq!(spectrum.len(), len);
            for (bin, [[re], [im]]) in spectrum.into_iter().enumerate() {
                let terms = signal.iter().enumerate().map(|(step, &element)| {
                    let (sin, cos) =
                        (-4.0 * FRAC_PI_2 * (bin * step % len) as f64 / len as f64).sin_cos();
                    times(element, [cos, sin])
                });
                let [right_re, right_im] =
                    terms.fold([0.0; 2], |[a, b], [[c], [d]]| [a + c, b + d]);
                assert!((re - right_re).hypot(im - right_im) < 1e-12, "bin {bin} of {len}");
            }
        }
    }

    #[test]
    fn the_first_and_the_middle_bin_of_a_real_signal_are_real() {
        for len in [2, 6, 20, 400] {
            let mut lines = Vec::from_iter((0..len).map(|step| [[libm::sin(step as f64)], [0.0]]));
            Plan::new(len).transform(&mut lines, &mut Vec::new());
            assert_eq!([lines[0][1], lines[len / 2][1]], [[0.0]; 2]);
        }
    }
}
