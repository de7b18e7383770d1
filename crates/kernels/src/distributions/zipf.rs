use super::prelude::*;
use crate::methods::foreign;
use rand::distr::Distribution as _;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "zipf",
    summary: "Ranks from 1 to n, with probabilities proportional to rank^-s (by rand_distr)",
    parameters: &[
        ParameterInfo::new("n", Domain::whole(1.0, 1e15, "a whole number from 1 to 1e15")),
        ParameterInfo::new("s", Domain::real(0.0, 1000.0, "from 0 to 1000")),
    ],
    support: Support::Discrete,
    method: Method::Wholes(draw),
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

fn draw(batch: &Batch, arguments: &Arguments, out: Output) -> Result<()> {
    foreign::wholes(batch, arguments, out, |[n, s]| {
        // Next to 1, rand_distr's general formula cancels to nothing.
        let s = if (s - 1.0).abs() < 1e-8 { 1.0 } else { s };
        rand_distr::Zipf::new(n, s).map(|ranks| ranks.map(move |rank: f64| rank.min(n) as i128))
    })
}
