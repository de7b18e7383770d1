use super::prelude::*;
use crate::methods::foreign;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "pareto",
    summary: "A power law from scale upwards (by rand_distr)",
    parameters: &[
        ParameterInfo::new("alpha", Domain::POSITIVE),
        ParameterInfo::new("scale", Domain::POSITIVE).or(1.0),
    ],
    support: Support::Continuous,
    method: Method::Reals(draw, draw),
};

/// The Pareto distribution, with P(X > x) = (`scale` / x)^`alpha` for x ≥ `scale`.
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

fn draw<F: Real>(batch: &Batch, arguments: &Arguments, out: &mut Column<F>) -> Result<()> {
    foreign::reals(batch, arguments, out, |[alpha, scale]| rand_distr::Pareto::new(scale, alpha))
}
