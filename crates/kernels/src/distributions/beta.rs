use super::prelude::*;
use crate::math::exp;
use crate::methods::marsaglia_tsang::{centre, factors, prepare};

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "beta",
    summary: "Beta on [0, 1], with mean alpha / (alpha + beta)",
    parameters: &[
        ParameterInfo::new("alpha", Domain::POSITIVE),
        ParameterInfo::new("beta", Domain::POSITIVE),
    ],
    support: Support::Continuous,
    core: OutputCore::Scalar,
    method: Method::continuous::<Beta, 2>(),
};

/// The beta distribution, with density ∝ x^(`alpha` - 1) (1 - x)^(`beta` - 1).
///
/// It is X / (X + Y) of two gamma variates. Their tiny factors are compared as logarithms, so
/// however small the parameters are, the values go to 0 and 1 in the right proportion.
///
/// ```
/// # use tract_random_kernels::distributions::beta;
/// let x = beta(1e-3, 1e-3)?.sample::<f32>(42, &[10_000])?;
/// assert!((x.mean().unwrap() - 0.5).abs() < 0.03);
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn beta<'a>(
    alpha: impl Into<Parameter<'a>>,
    beta: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [alpha.into(), beta.into()])
}

struct Beta;

impl<F: Real> Continuous<F, 2> for Beta {
    type Prepared = Prepared<F>;

    fn prepare(batch: &Batch, parameters: Constants<f64, 2>, _: DType) -> Self::Prepared {
        Prepared {
            first: per_lane!(batch.derive(&parameters, |[alpha, _]| prepare(alpha))),
            second: per_lane!(batch.derive(&parameters, |[_, beta]| prepare(beta))),
            weights: per_lane!(batch.derive(&parameters, |[alpha, beta]| weights(alpha, beta))),
            parameters,
        }
    }

    fn fill(batch: &Batch, prepared: &Self::Prepared, out: &mut Column<F>) {
        let Prepared { parameters, first, second, weights } = prepared;
        let (x, y) = (factors::<F, 0>(batch, first), factors::<F, 3>(batch, second));
        pass!(batch, out, weights, |lane, [a, b]| share(a * x[lane], b * y[lane]));
        if per_lane!(batch.any(parameters, |[alpha, beta]| alpha.lesser(beta) < 1.0)) {
            let mut small =
                lanes!(batch, parameters, |_, [alpha, beta]| u8::from(alpha.lesser(beta) < 1.0));
            batch.on_flagged(&mut small, parameters, [&x, &y], out, with_small_parameters);
        }
    }

    fn noiseless([alpha, beta]: [f64; 2]) -> f64 {
        let largest = alpha.max(beta);
        share(alpha / largest, beta / largest)
    }
}

struct Prepared<F: Real> {
    parameters: Constants<f64, 2>,
    /// The constants of each of the two gamma variates.
    first: Constants<F, 2>,
    second: Constants<F, 2>,
    weights: Constants<F, 2>,
}

/// Each variate's `centre`, divided by the larger of the two so that neither variate overflows.
#[inline(always)]
fn weights<F: Real>(alpha: f64, beta: f64) -> [F; 2] {
    let (a, b) = (centre(alpha), centre(beta));
    let ratio = F::of(a.lesser(b) / a.greater(b));
    [select(a < b, ratio, F::ONE), select(a < b, F::ONE, ratio)]
}

/// A gamma variate with a parameter below 1 has a further factor `exp(-E / parameter)`. Only the
/// ratio of the two factors matters here, so the smaller variate alone is shrunk by it.
fn with_small_parameters<F: Real>(
    batch: &Batch,
    parameters: &Constants<f64, 2>,
    [x, y]: [&Column<F>; 2],
    out: &mut Column<F>,
) {
    // E₁ / alpha - E₂ / beta, with the smaller parameter factored out, so that it is never ∞ - ∞.
    let powers = per_lane!(batch.derive(parameters, |[alpha, beta]| {
        let (least, most) = (alpha.lesser(beta), alpha.greater(beta));
        let ratio = select(most < 1.0, F::of(least / most), F::ZERO);
        let scale = select(least < 1.0, (F::ONE / F::of(least)).lesser(F::MAX), F::ZERO);
        [select(alpha < beta, F::ONE, ratio), select(alpha < beta, ratio, F::ONE), scale]
    }));
    let exponentials = [batch.exponentials::<F>(2), batch.exponentials::<F>(5)];
    let gaps = lanes!(batch, &powers, |lane, [a, b, scale]| (exponentials[0][lane] * a
        - exponentials[1][lane] * b)
        * scale);
    pass!(
        batch,
        out,
        &per_lane!(batch.derive(parameters, |[alpha, beta]| weights::<F>(alpha, beta))),
        |lane, [a, b]| {
            let (shrink, x_shrinks) = (exp(-gaps[lane].abs()), gaps[lane] > F::ZERO);
            share(
                a * x[lane] * select(x_shrinks, shrink, F::ONE),
                b * y[lane] * select(x_shrinks, F::ONE, shrink),
            )
        }
    );
}

/// `x / (x + y)`, to the last bit near 1 too.
#[inline(always)]
fn share<F: Real>(x: F, y: F) -> F {
    let smaller = x.lesser(y) / (x + y);
    select(x < y, smaller, F::ONE - smaller)
}
