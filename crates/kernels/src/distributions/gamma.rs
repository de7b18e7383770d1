use super::prelude::*;
use crate::math::exp;
use crate::methods::marsaglia_tsang::{centre, factors, prepare};

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "gamma",
    summary: "Gamma with shape alpha and mean alpha * scale",
    parameters: &[
        ParameterInfo::new("alpha", Domain::NON_NEGATIVE),
        ParameterInfo::new("scale", Domain::NON_NEGATIVE).with_default(1.0),
    ],
    support: Support::Continuous,
    core: OutputCore::Scalar,
    method: Method::continuous::<Gamma, 2>(),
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

struct Gamma;

impl<F: Real> Continuous<F, 2> for Gamma {
    /// The parameters, and the constants of the rejection sampler.
    type Prepared = (Constants<f64, 2>, Constants<F, 2>);

    fn prepare(batch: &Batch, parameters: Constants<f64, 2>, _: DType) -> Self::Prepared {
        let constants = per_lane!(batch.derive(&parameters, |[alpha, _]| prepare(alpha)));
        (parameters, constants)
    }

    fn fill(batch: &Batch, (parameters, constants): &Self::Prepared, out: &mut Column<F>) {
        let factors = factors::<F, 0>(batch, constants);
        pass!(batch, out, parameters, |lane, parameters| value(parameters, factors[lane], F::ONE));
        if per_lane!(batch.any(parameters, |[alpha, _]| alpha < 1.0)) {
            let mut small = lanes!(batch, parameters, |_, [alpha, _]| u8::from(alpha < 1.0));
            batch.on_flagged(&mut small, parameters, [&factors], out, with_small_alpha);
        }
    }

    fn noiseless([alpha, scale]: [f64; 2]) -> f64 {
        alpha.abs() * scale.abs()
    }
}

/// The product `factor * centre * root * scale * root`. It is computed in `f64` and in this order,
/// because a partial product may overflow or underflow where the whole does not.
#[inline(always)]
fn value<F: Real>([alpha, scale]: [f64; 2], factor: F, root: F) -> F {
    let standard = (factor.to_f64() * centre(alpha)).lesser(f64::MAX);
    F::of((standard * root.to_f64() * scale).lesser(f64::MAX) * root.to_f64()).lesser(F::MAX)
}

/// For `alpha` < 1, multiplies by `exp(-E / alpha)`, with E exponential, as two square roots.
fn with_small_alpha<F: Real>(
    batch: &Batch,
    parameters: &Constants<f64, 2>,
    [factors]: [&Column<F>; 1],
    out: &mut Column<F>,
) {
    let exponentials = batch.exponentials::<F>(2);
    let divisors = per_lane!(batch.derive(parameters, |[alpha, _]| [F::of(select(
        alpha < 1.0,
        2.0 * alpha.abs(),
        f64::INFINITY
    ))]));
    let roots = lanes!(batch, &divisors, |lane, [divisor]| exp(-exponentials[lane] / divisor));
    pass!(batch, out, parameters, |lane, parameters| value(parameters, factors[lane], roots[lane]));
}
