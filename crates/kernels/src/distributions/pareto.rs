use super::prelude::*;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "pareto",
    summary: "A power law from scale upwards (by rand_distr)",
    parameters: &[
        ParameterInfo::new("alpha", Domain::POSITIVE_OR_INFINITE),
        ParameterInfo::new("scale", Domain::POSITIVE).with_default(1.0),
    ],
    support: Support::Continuous,
    core: OutputCore::Scalar,
    method: Method::continuous::<ByRand<Pareto, 2>, 2>(),
};

/// The Pareto distribution, with P(X > x) = (`scale` / x)^`alpha` for x ≥ `scale`. An infinite
/// `alpha` gives `scale`.
///
/// It is sampled by `rand_distr`, so its values may differ between platforms.
///
/// ```
/// # use tract_random_kernels::distributions::pareto;
/// let x = pareto(3.0, 2.0)?.sample::<f32>(42, &[100])?;
/// assert!(x.iter().all(|&x| x >= 2.0));
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn pareto<'a>(
    alpha: impl Into<Parameter<'a>>,
    scale: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [alpha.into(), scale.into()])
}

struct Pareto;

impl RandLaw<f64, 2> for Pareto {
    fn law([alpha, scale]: [f64; 2]) -> Option<impl rand_distr::Distribution<f64>> {
        rand_distr::Pareto::new(scale, alpha).ok()
    }

    fn noiseless([alpha, scale]: [f64; 2]) -> f64 {
        if alpha > 1.0 {
            return scale * (1.0 + 1.0 / (alpha - 1.0));
        }
        // The median is scale 2^(1 / alpha), whose second factor may overflow alone.
        let root = libm::exp2(0.5 / alpha);
        scale * root * root
    }
}
