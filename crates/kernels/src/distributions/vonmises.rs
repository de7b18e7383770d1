use std::f64::consts::{PI, TAU};

use super::prelude::*;
use crate::math::{atan, exp, sin_cos};

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "vonmises",
    summary: "Angles in [-pi, pi] that gather around mu",
    parameters: &[
        ParameterInfo::new("mu", Domain::FINITE),
        ParameterInfo::new("kappa", Domain::real(0.0, f64::INFINITY, "at least 0")),
    ],
    support: Support::Continuous,
    core: OutputCore::Scalar,
    method: Method::continuous::<InDoubles<VonMises, 2>, 2>(),
};

/// The von Mises distribution on [-π, π], with density ∝ exp(`kappa` cos(x - `mu`)). An infinite `kappa`
/// gives the angle `mu`.
///
/// It rejects from a wrapped Cauchy law (Best and Fisher, "Efficient simulation of the von Mises
/// distribution", 1979). It works with the tangent of half the angle, which loses no digits at any
/// `kappa`.
///
/// ```
/// # use tract_random_kernels::distributions::vonmises;
/// let x = vonmises(1.0, 1e6)?.sample::<f32>(42, &[100])?;
/// assert!(x.iter().all(|x| (x - 1.0).abs() < 0.01));
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn vonmises<'a>(
    mu: impl Into<Parameter<'a>>,
    kappa: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [mu.into(), kappa.into()])
}

struct VonMises;

/// The same angle in [-π, π], for one in [-3π, 3π].
#[inline(always)]
fn wrapped(angle: f64) -> f64 {
    select(angle > PI, angle - TAU, select(angle < -PI, angle + TAU, angle))
}

impl DoubleLaw<2> for VonMises {
    fn draw(batch: &Batch, parameters: &Constants<f64, 2>) -> Lanes<f64> {
        let constants = per_lane!(batch.derive(parameters, |[_, kappa]| {
            let least = 0.5 + 0.25 / ((0.25 + kappa * kappa).sqrt() + kappa);
            [least, (0.5 * least / (0.5 * least + kappa)).sqrt()]
        }));
        let mut angles = Lanes::new();
        batch.until_accepted(&constants, 0.0, &mut angles, attempt);
        // A remainder is exact, and so the same everywhere, but it does not vectorise.
        let centres = if per_lane!(batch.any(parameters, |[mu, _]| mu.abs() >= TAU)) {
            per_lane!(batch.derive(parameters, |[mu, _]| [mu % TAU]))
        } else {
            per_lane!(batch.derive(parameters, |[mu, _]| [mu]))
        };
        update!(batch, &mut *angles, &centres, |tangent, [mu]| wrapped(mu + 2.0 * atan(tangent)));
        angles
    }

    /// The mean direction.
    fn noiseless([mu, _]: [f64; 2]) -> f64 {
        wrapped(mu % TAU)
    }
}

/// Proposes the tangent of half the angle from `mu`, which is a Cauchy variate times `spread`. The law
/// over the proposal is ∝ y exp(-y), for a `y` from `least` up. At least 65% of attempts succeed.
fn attempt(batch: &Batch, constants: &Constants<f64, 2>, out: &mut Column<f64>) {
    let words = batch.words::<[u64; 2]>(0);
    pass!(batch, out, constants, |lane, [least, spread]| {
        let (angle, _, swap) = f64::angle(words[lane][0]);
        let (sin, cos) = sin_cos(angle);
        let (rise, run) = (spread * select(swap, cos, sin), select(swap, sin, cos));
        let y = least / (run * run + rise * rise);
        select(f64::open_unit(words[lane][1]).0 <= y * exp(1.0 - y), rise / run, f64::REJECTED)
    });
}
