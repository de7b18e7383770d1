use super::prelude::*;
use crate::methods::foreign;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "cauchy",
    summary: "A bell with tails too heavy for a mean (by rand_distr)",
    parameters: &[
        ParameterInfo::new("loc", Domain::LOCATION).or(0.0),
        ParameterInfo::new("scale", Domain::POSITIVE).or(1.0),
    ],
    support: Support::Continuous,
    method: Method::Reals(draw, draw),
};

/// The Cauchy distribution, with density ∝ 1 / (1 + ((x - `loc`) / `scale`)²).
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

fn draw<F: Real>(batch: &Batch, arguments: &Arguments, out: &mut Column<F>) -> Result<()> {
    foreign::reals(batch, arguments, out, |[loc, scale]| rand_distr::Cauchy::new(loc, scale))
}
