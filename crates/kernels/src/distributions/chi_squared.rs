use super::prelude::*;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "chi_squared",
    summary: "The sum of df squared normals (by rand_distr)",
    parameters: &[ParameterInfo::new("df", Domain::real(1e-300, 1e300, "from 1e-300 to 1e300"))],
    support: Support::Continuous,
    core: OutputCore::Scalar,
    method: Method::continuous::<ByRand<ChiSquared, 1>, 1>(),
};

/// The chi-squared distribution, with density ∝ x^(`df` / 2 - 1) exp(-x / 2).
///
/// It is sampled by `rand_distr`, so its values may differ between platforms.
///
/// ```
/// # use tract_random_kernels::distributions::chi_squared;
/// let x = chi_squared(3.0)?.sample::<f32>(42, &[100])?;
/// assert!(x.iter().all(|&x| x > 0.0));
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn chi_squared<'a>(df: impl Into<Parameter<'a>>) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [df.into()])
}

struct ChiSquared;

impl RandLaw<f64, 1> for ChiSquared {
    fn law([df]: [f64; 1]) -> Option<impl rand_distr::Distribution<f64>> {
        rand_distr::ChiSquared::new(df).ok()
    }

    fn noiseless([df]: [f64; 1]) -> f64 {
        df
    }
}
