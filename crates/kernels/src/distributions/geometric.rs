use super::prelude::*;
use crate::methods::foreign;
use rand::distr::Distribution as _;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "geometric",
    summary: "Trials up to and including the first success (by rand_distr)",
    parameters: &[ParameterInfo::new("p", Domain::real(1e-12, 1.0, "from 1e-12 to 1"))],
    support: Support::Discrete,
    method: Method::Wholes(draw),
};

/// The geometric distribution on 1, 2, 3..., with P(k) = (1 - `p`)^(k - 1) `p`, as in NumPy.
///
/// It is sampled by `rand_distr`, so its values may differ between platforms.
///
/// ```
/// # use tract_random_kernels::distributions::geometric;
/// let x = geometric(0.25)?.sample::<i32>(42, &[100])?;
/// assert!(x.iter().all(|&x| x >= 1));
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn geometric<'a>(p: impl Into<Parameter<'a>>) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [p.into()])
}

fn draw(batch: &Batch, arguments: &Arguments, out: Output) -> Result<()> {
    foreign::wholes(batch, arguments, out, |[p]| {
        rand_distr::Geometric::new(p).map(|failures| failures.map(|count| i128::from(count) + 1))
    })
}
