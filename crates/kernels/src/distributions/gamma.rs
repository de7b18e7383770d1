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
    pass!(batch, out, &parameters, |lane, parameters| value(parameters, factors[lane], F::ONE));
    if per_lane!(batch.any(&parameters, |[alpha, _]| alpha < 1.0)) {
        let mut small = lanes!(batch, &parameters, |_, [alpha, _]| u8::from(alpha < 1.0));
        batch.amend(&mut small, &parameters, [&factors], out, with_small_alpha);
    }
    Ok(())
}

/// `factor centre scale root²`. In `f64`, and with the scale between the roots, because the parts
/// need not fit the output type where their product does.
#[inline(always)]
fn value<F: Real>([alpha, scale]: [f64; 2], factor: F, root: F) -> F {
    let standard = (factor.to_f64() * centre(alpha)).lesser(f64::MAX);
    F::of((standard * root.to_f64() * scale).lesser(f64::MAX) * root.to_f64()).lesser(F::MAX)
}

fn with_small_alpha<F: Real>(
    batch: &Batch,
    parameters: &Constants<f64, 2>,
    [factors]: [&Column<F>; 1],
    out: &mut Column<F>,
) {
    let energies = batch.exponentials::<F>(2);
    let divisors = per_lane!(batch.derive(parameters, |[alpha, _]| [F::of(select(
        alpha < 1.0,
        2.0 * alpha.abs(),
        f64::INFINITY
    ))]));
    let roots = lanes!(batch, &divisors, |lane, [divisor]| exp(-energies[lane] / divisor));
    pass!(batch, out, parameters, |lane, parameters| value(parameters, factors[lane], roots[lane]));
}
