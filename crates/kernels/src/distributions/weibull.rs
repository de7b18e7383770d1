use super::prelude::*;
use crate::methods::foreign;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "weibull",
    summary: "Lifetimes with shape k (by rand_distr)",
    parameters: &[
        ParameterInfo::new("k", Domain::POSITIVE),
        ParameterInfo::new("scale", Domain::POSITIVE).or(1.0),
    ],
    support: Support::Continuous,
    method: Method::Reals(draw, draw),
};

/// The Weibull distribution, with P(X > x) = exp(-(x / `scale`)^`k`).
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

fn draw<F: Real>(batch: &Batch, arguments: &Arguments, out: &mut Column<F>) -> Result<()> {
    foreign::reals(batch, arguments, out, |[k, scale]| rand_distr::Weibull::new(scale, k))
}
