//! `location + scale * x`, with no overflow on the way to a finite result.

use crate::batch::{Batch, Constants};
use crate::math::Real;
use crate::simd::select;

/// More than any standard variate's magnitude.
const HEADROOM: f64 = 64.0;

/// The constants of [`apply`], from a location and a scale. If the scale is huge, both are divided
/// by `HEADROOM`, and the third constant multiplies the result by it again.
pub(crate) fn prepare<F: Real>(batch: &Batch, parameters: &Constants<f64, 2>) -> Constants<F, 3> {
    per_lane!(batch.derive(parameters, |[location, scale]| {
        let huge = scale > F::MAX.to_f64() / HEADROOM;
        let shrink = select(huge, 1.0 / HEADROOM, 1.0);
        [
            F::of(location * shrink).saturated(),
            F::of(scale * shrink).saturated(),
            F::of(select(huge, HEADROOM, 1.0)),
        ]
    }))
}

#[inline(always)]
pub(crate) fn apply<F: Real>([location, scale, grow]: [F; 3], x: F) -> F {
    ((location + scale * x) * grow).saturated()
}
