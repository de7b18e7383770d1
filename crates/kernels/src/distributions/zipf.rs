use rand_distr::Distribution as _;

use super::prelude::*;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "zipf",
    summary: "Ranks from 1 to n, with probabilities proportional to rank^-s (by rand_distr)",
    parameters: &[
        ParameterInfo::new("n", Domain::whole(1.0, 1e15, "a whole number from 1 to 1e15")),
        ParameterInfo::new("s", Domain::real(0.0, f64::INFINITY, "at least 0")),
    ],
    support: Support::Discrete,
    core: OutputCore::Scalar,
    method: Method::discrete::<ByRand<Zipf, 2>>(),
};

/// Zipf's law on 1 to `n`, with P(k) ∝ k^-`s`.
///
/// It is sampled by `rand_distr`, so its values may differ between platforms.
///
/// ```
/// # use tract_random_kernels::distributions::zipf;
/// let x = zipf(10, 1.5)?.sample::<i32>(42, &[100])?;
/// assert!(x.iter().all(|x| (1..=10).contains(x)));
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn zipf<'a>(n: impl Into<Parameter<'a>>, s: impl Into<Parameter<'a>>) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [n.into(), s.into()])
}

struct Zipf;

impl RandLaw<i128, 2> for Zipf {
    fn law([n, s]: [f64; 2]) -> Option<impl rand_distr::Distribution<i128>> {
        // Next to 1, rand_distr's general formula loses all its digits. From 1000 on, every value is 1.
        let s = if (s - 1.0).abs() < 1e-8 { 1.0 } else { s.min(1000.0) };
        let ranks = rand_distr::Zipf::new(n, s).ok()?;
        Some(ranks.map(move |rank: f64| rank.min(n) as i128))
    }

    fn noiseless(_: [f64; 2]) -> i128 {
        1
    }
}
