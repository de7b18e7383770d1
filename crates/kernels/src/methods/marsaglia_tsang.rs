//! Gamma variates by Marsaglia and Tsang, "A simple method for generating gamma variables" (2000).
//!
//! A Gamma(α) variate is `d v` for α ≥ 1, and `d v exp(-E / α)` below, with E exponential.

use crate::batch::{Batch, Column, Constants, Lanes, exponential};
use crate::math::{Real, ln_1p_minus};
use crate::simd::{Float, select};

/// The paper's `d`. For α < 1 it is that of α + 1.
#[inline(always)]
pub(crate) fn centre(alpha: f64) -> f64 {
    alpha + select(alpha < 1.0, 2.0 / 3.0, -1.0 / 3.0)
}

/// The paper's `d` and `c`, for [`factors`]. `d` is capped so that `9 d` fits an `f32`; from the cap
/// on, `v` rounds to 1 anyway.
#[inline(always)]
pub(crate) fn prepare<F: Real>(alpha: f64) -> [F; 2] {
    let d = F::of(centre(alpha).lesser(1e36));
    [d, F::ONE / (F::of(9.0) * d).sqrt()]
}

/// The paper's `v`, from the slots `SLOT` and `SLOT + 1`. At least 95% of attempts succeed.
pub(crate) fn factors<F: Real, const SLOT: u8>(
    batch: &Batch,
    constants: &Constants<F, 2>,
) -> Lanes<F> {
    let mut factors = Lanes::new();
    batch.until_accepted(constants, F::ONE, &mut factors, attempt::<F, SLOT>);
    factors
}

#[inline(always)]
fn cube_of_one_plus<F: Real>(t: F) -> F {
    let (root, three) = (F::ONE + t, F::of(3.0));
    select(t > F::of(-0.25), F::ONE + t * (three + t * (three + t)), root * root * root)
}

/// With `t = c z`, the log of the chance to accept is `-3 d ∫ s³ / (1 + s) ds` from 0 to `t`. Holding
/// the denominator at its least value gives a bound that settles nearly every acceptance.
fn attempt<F: Real, const SLOT: u8>(
    batch: &Batch,
    constants: &Constants<F, 2>,
    out: &mut Column<F>,
) {
    let (normals, words) = (batch.normals::<F>(SLOT), batch.words::<F>(SLOT + 1));
    pass!(batch, out, constants, |lane, [d, c]| {
        let t = c * normals[lane];
        let room = -F::open_unit(words[lane].word()).1 * (F::ONE + t).lesser(F::ONE);
        select(room > F::of(0.75) * d * (t * t) * (t * t), cube_of_one_plus(t), F::REJECTED)
    });
    batch.on_flagged(&mut batch.rejected(out), constants, [&normals, &words], out, exact_test);
}

/// The paper's full acceptance test, for the lanes that the bound in [`attempt`] left open.
fn exact_test<F: Real>(
    batch: &Batch,
    constants: &Constants<F, 2>,
    [normals, words]: [&Column<F>; 2],
    out: &mut Column<F>,
) {
    batch.pass(
        out,
        constants,
        #[inline(always)]
        |lane, settled: F, [d, c]| {
            let (z, t) = (normals[lane], c * normals[lane]);
            // The paper's z²/2 + d (1 - v + ln v), with the terms that cancel for a large d removed.
            let ln_ratio = z * z * F::of(1.0 / 6.0) + d * (F::of(3.0) * ln_1p_minus(t) - t * t * t);
            let accepted = (t > -F::ONE) & (-exponential::<F>(words[lane].word()) < ln_ratio);
            select(accepted, cube_of_one_plus(t), settled)
        },
    );
}
