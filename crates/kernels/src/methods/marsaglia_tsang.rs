//! Gamma variates by Marsaglia and Tsang, "A simple method for generating gamma variables" (2000).
//!
//! A Gamma(α) variate is `d v` for α ≥ 1, and `d v exp(-E / α)` below, with E exponential.

use crate::batch::{Batch, Column, Constants, Lanes};
use crate::math::{Real, ln_1p_minus, select};

/// The method's `d`.
#[inline(always)]
pub(crate) fn centre(alpha: f64) -> f64 {
    alpha + select(alpha < 1.0, 2.0 / 3.0, -1.0 / 3.0)
}

/// The constants of [`factors`]. Beyond the cap, `v` is 1 to the last bit.
#[inline(always)]
pub(crate) fn prepare<F: Real>(alpha: f64) -> [F; 2] {
    let d = F::of(centre(alpha).lesser(1e36));
    [d, F::ONE / (F::of(9.0) * d).sqrt()]
}

/// The method's `v`, from the slots `SLOT` and `SLOT + 1`. At least 95% of attempts succeed.
pub(crate) fn factors<F: Real, const SLOT: u8>(
    batch: &Batch,
    constants: &Constants<F, 2>,
) -> Lanes<F> {
    let mut factors = Lanes::new();
    batch.until_accepted(constants, F::ONE, &mut factors, attempt::<F, SLOT>);
    factors
}

fn attempt<F: Real, const SLOT: u8>(
    batch: &Batch,
    constants: &Constants<F, 2>,
    out: &mut Column<F>,
) {
    let normals = batch.normals::<F>(SLOT);
    let budgets = batch.exponentials::<F>(SLOT + 1);
    pass!(batch, out, constants, |lane, [d, c]| {
        let (z, three) = (normals[lane], F::of(3.0));
        let t = c * z;
        // The paper's z²/2 + d (1 - v + ln v), with the terms that cancel for a large d removed.
        let ln_ratio = z * z * F::of(1.0 / 6.0) + d * (three * ln_1p_minus(t) - t * t * t);
        let root = F::ONE + t;
        let v =
            select(t > F::of(-0.25), F::ONE + t * (three + t * (three + t)), root * root * root);
        select((root > F::ZERO) & (-budgets[lane] < ln_ratio), v, F::REJECTED)
    });
}
