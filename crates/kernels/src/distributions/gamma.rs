use super::prelude::*;
use crate::math::exp;
use crate::methods::marsaglia_tsang::{centre, factors, prepare};

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "gamma",
    summary: "Gamma with shape alpha and mean alpha * scale",
    parameters: &[
        ParameterInfo::new("alpha", Domain::NON_NEGATIVE),
        ParameterInfo::new("scale", Domain::NON_NEGATIVE).or(1.0),
    ],
    support: Support::Continuous,
    method: Method::Reals(draw, draw),
};

/// The gamma distribution, with density ∝ x^(`alpha` - 1) exp(-x / `scale`). `alpha` = 0 gives 0.
///
/// It uses the method of Marsaglia and Tsang (2000), with a test that stays exact for a huge
/// `alpha`. For a tiny one most values underflow to 0.
///
/// ```
/// # use tract_random_kernels::distributions::gamma;
/// let x = gamma(2.5, 2.0)?.sample::<f32>(42, &[10_000])?;
/// assert!((x.mean().unwrap() - 5.0).abs() < 0.2);
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn gamma<'a>(
    alpha: impl Into<Parameter<'a>>,
    scale: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [alpha.into(), scale.into()])
}

fn draw<F: Real>(batch: &Batch, arguments: &Arguments, out: &mut Column<F>) -> Result<()> {
    let parameters = arguments.reals::<2>(batch)?;
    let constants = per_lane!(batch.derive(&parameters, |[alpha, _]| prepare::<F>(alpha)));
    let factors = factors::<F, 0>(batch, &constants);
    // A size that overflows is applied in two steps, since the factor may bring it back.
    let sizes = per_lane!(batch.derive(&parameters, |[alpha, scale]| {
        let huge = centre(alpha) * scale > F::MAX.to_f64();
        let size =
            F::of(centre(alpha) * (scale * select(huge, 1.0 / HEADROOM, 1.0))).lesser(F::MAX);
        [
            size,
            F::of(select(huge, HEADROOM, 1.0)),
            select(alpha < 1.0, -F::ONE / F::of(alpha.abs()), F::ZERO),
        ]
    }));
    if per_lane!(batch.any(&sizes, |[_, _, power]| power != F::ZERO)) {
        let energies = batch.exponentials::<F>(2);
        pass!(batch, out, &sizes, |lane, [size, grow, power]| {
            (factors[lane] * exp(energies[lane] * power) * size * grow).lesser(F::MAX)
        });
    } else {
        pass!(batch, out, &sizes, |lane, [size, grow, _]| (factors[lane] * size * grow)
            .lesser(F::MAX));
    }
    Ok(())
}

const HEADROOM: f64 = (1u64 << 32) as f64;
