//! What the Poisson and binomial samplers share.

use crate::batch::{BATCH, Batch, Column, Constants};
use crate::math::{Real, ln_1p_minus, select};
use crate::simd::{Scratch, vectorised};

/// Below this mean a count is found by search, and from it on by transformed rejection.
pub(crate) const SMALL_MEAN: f64 = 10.0;

/// The search stops at a value less likely than this, which is below the uniform's resolution.
const NEGLIGIBLE: f64 = 1.0 / (1u64 << 60) as f64;

/// Inverts the law with `P(0) = first` and `P(k + 1) = P(k) (a - b k) / (k + 1)` by a search from
/// 0, on the uniform of slot 0. The constants are `[first, a, b]`.
pub(crate) fn search(batch: &Batch, constants: &Constants<f64, 3>, out: &mut Column<i64>) {
    let words = batch.words::<u64>(0);
    let mut state = Scratch::<[Column<f64>; 4]>::new();
    let [rest, mass, a, b] = &mut *state;
    pass!(batch, rest, |lane| f64::unit(words[lane]));
    pass!(batch, mass, constants, |_, [first, _, _]| first);
    pass!(batch, a, constants, |_, [_, a, _]| a);
    pass!(batch, b, constants, |_, [_, _, b]| b);
    let mut counts = lanes!(batch, |_| 0i64);
    vectorised(
        &mut *state,
        #[inline(always)]
        |[rest, mass, a, b]| {
            let mut k = 0.0;
            loop {
                let (reciprocal, mut moved) = (1.0 / (k + 1.0), 0);
                for lane in 0..batch.width().min(BATCH) {
                    let next = mass[lane] * ((a[lane] - b[lane] * k) * reciprocal);
                    let beyond = (rest[lane] >= mass[lane]) & (next >= NEGLIGIBLE);
                    // A lane that has stopped has no mass, so it never moves again.
                    (rest[lane], mass[lane]) = (rest[lane] - mass[lane], select(beyond, next, 0.0));
                    counts[lane] += i64::from(beyond);
                    moved |= i64::from(beyond);
                }
                if moved == 0 {
                    break;
                }
                k += 1.0;
            }
        },
    );
    out[..batch.width()].copy_from_slice(&counts[..batch.width()]);
}

/// `(e, f)` such that the Poisson probability of `k` is `exp(e) / sqrt(f)`, given `excess`, which
/// is `k` minus the mean. No large terms cancel, so it holds up to any mean (Loader, "Fast and
/// accurate computation of binomial probabilities").
#[inline(always)]
pub(crate) fn poisson_mass(k: f64, excess: f64) -> (f64, f64) {
    let r = 1.0 / k.greater(1.0);
    let s = r * r;
    let series = r * (1.0 / 12.0 - s * (1.0 / 360.0 - s * (1.0 / 1260.0 - s * (1.0 / 1680.0))));
    let small = select(
        k == 1.0,
        0.08106146679532726,
        select(k == 2.0, 0.0413406959554093, 0.02767792568499834),
    );
    let stirling_error = select(k < 4.0, small, series);
    let exponent = k * ln_1p_minus(-excess * r) - stirling_error;
    (select(k == 0.0, excess, exponent), select(k == 0.0, 1.0, std::f64::consts::TAU * k))
}

/// Hörmann's transformation of a word: the offset from the hat's centre, and the reciprocal of
/// the hat's density there.
#[inline(always)]
pub(crate) fn hat(word: u64, a: f64, b: f64) -> (f64, f64) {
    let u = f64::open_unit(word).0 - 0.5;
    let reciprocal = 1.0 / (0.5 - u.abs());
    ((2.0 * a * reciprocal + b) * u, a * reciprocal * reciprocal + b)
}
