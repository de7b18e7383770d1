use rand_distr::Distribution as _;

use super::prelude::*;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "cauchy",
    summary: "A bell with tails too heavy for a mean (by rand_distr)",
    parameters: &[
        ParameterInfo::new("loc", Domain::LOCATION).with_default(0.0),
        ParameterInfo::new("scale", Domain::NON_NEGATIVE).with_default(1.0),
    ],
    support: Support::Continuous,
    core: OutputCore::Scalar,
    method: Method::continuous::<ByRand<Cauchy, 2>, 2>(),
};

/// The Cauchy distribution, with density ∝ 1 / (1 + ((x - `loc`) / `scale`)²). A `scale` of 0
/// gives `loc`.
///
/// It is sampled by `rand_distr`, so its values may differ between platforms.
///
/// ```
/// # use tract_random_kernels::distributions::cauchy;
/// let x = cauchy(0.0, 1.0)?.sample::<f32>(42, &[100])?;
/// assert!(x.iter().all(|&x| x.is_finite()));
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn cauchy<'a>(
    loc: impl Into<Parameter<'a>>,
    scale: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [loc.into(), scale.into()])
}

struct Cauchy;

impl RandLaw<f64, 2> for Cauchy {
    fn law([loc, scale]: [f64; 2]) -> Option<impl rand_distr::Distribution<f64>> {
        // rand_distr refuses a scale of 0.
        let law = rand_distr::Cauchy::new(loc, select(scale == 0.0, 1.0, scale)).ok()?;
        Some(law.map(move |x| select(scale == 0.0, loc, x)))
    }

    fn noiseless([loc, _]: [f64; 2]) -> f64 {
        loc
    }
}
