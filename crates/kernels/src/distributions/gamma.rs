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
    let mut factors = factors::<F, 0>(batch, &constants);
    if per_lane!(batch.any(&parameters, |[alpha, _]| alpha < 1.0)) {
        let alphas = per_lane!(batch.derive(&parameters, |[alpha, _]| [select(
            alpha < 1.0,
            F::of(alpha.abs()),
            F::of(f64::INFINITY)
        )]));
        let mut small = lanes!(batch, &alphas, |_, [alpha]| u8::from(alpha <= F::ONE));
        batch.amend(&mut small, &alphas, [], &mut factors, shrink);
    }
    pass!(batch, out, &parameters, |lane, [alpha, scale]| {
        // In f64, since alpha and scale need not fit the output type where their product does.
        let product = factors[lane].to_f64() * centre(alpha);
        F::of(product.lesser(f64::MAX) * scale).lesser(F::MAX)
    });
    Ok(())
}

/// Multiplies by `exp(-E / alpha)`, which is 1 for an infinite `alpha`.
fn shrink<F: Real>(
    batch: &Batch,
    alphas: &Constants<F, 1>,
    []: [&Column<F>; 0],
    factors: &mut Column<F>,
) {
    let energies = batch.exponentials::<F>(2);
    batch.pass(
        factors,
        alphas,
        #[inline(always)]
        |lane, factor, [alpha]| factor * exp(-energies[lane] / alpha),
    );
}
