use rand_distr::Distribution as _;

use super::prelude::*;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "weibull",
    summary: "Lifetimes with shape k (by rand_distr)",
    parameters: &[
        ParameterInfo::new("k", Domain::POSITIVE_OR_INFINITE),
        ParameterInfo::new("scale", Domain::NON_NEGATIVE).with_default(1.0),
    ],
    support: Support::Continuous,
    core: OutputCore::Scalar,
    method: Method::continuous::<ByRand<Weibull, 2>, 2>(),
};

/// The Weibull distribution, with P(X > x) = exp(-(x / `scale`)^`k`). An infinite `k`, or a
/// `scale` of 0, gives `scale`.
///
/// It is sampled by `rand_distr`, so its values may differ between platforms.
///
/// ```
/// # use tract_random_kernels::distributions::weibull;
/// let x = weibull(1.5, 1.0)?.sample::<f32>(42, &[100])?;
/// assert!(x.iter().all(|&x| x >= 0.0));
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn weibull<'a>(
    k: impl Into<Parameter<'a>>,
    scale: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [k.into(), scale.into()])
}

struct Weibull;

impl RandLaw<f64, 2> for Weibull {
    fn law([k, scale]: [f64; 2]) -> Option<impl rand_distr::Distribution<f64>> {
        // rand_distr refuses a scale of 0.
        let law = rand_distr::Weibull::new(select(scale == 0.0, 1.0, scale), k).ok()?;
        Some(law.map(move |x| select(scale == 0.0, 0.0, x)))
    }

    fn noiseless([k, scale]: [f64; 2]) -> f64 {
        match libm::tgamma(1.0 + 1.0 / k) {
            _ if scale == 0.0 => 0.0,
            factor if factor.is_finite() => scale * factor,
            _ => libm::exp(libm::log(scale) + libm::lgamma(1.0 + 1.0 / k)),
        }
    }
}
