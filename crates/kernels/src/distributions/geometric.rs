use rand_distr::Distribution as _;

use super::prelude::*;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "geometric",
    summary: "Trials up to and including the first success (by rand_distr)",
    parameters: &[ParameterInfo::new("p", Domain::real(1e-12, 1.0, "from 1e-12 to 1"))],
    support: Support::Discrete,
    core: OutputCore::Scalar,
    method: Method::discrete::<ByRand<Geometric, 1>>(),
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

struct Geometric;

impl RandLaw<i128, 1> for Geometric {
    fn law([p]: [f64; 1]) -> Option<impl rand_distr::Distribution<i128>> {
        let failures = rand_distr::Geometric::new(p).ok()?;
        Some(failures.map(|count| i128::from(count) + 1))
    }

    fn noiseless(_: [f64; 1]) -> i128 {
        1
    }
}
