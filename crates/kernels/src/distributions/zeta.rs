use super::prelude::*;
use crate::math::{exp, exp_m1, ln_with};
use crate::methods::counts::with_random_low_bits;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "zeta",
    summary: "Zipf's law without an upper bound: probabilities proportional to k^-a",
    parameters: &[ParameterInfo::new(
        "a",
        Domain::real(1.0f64.next_up(), f64::INFINITY, "above 1"),
    )],
    support: Support::Discrete,
    core: OutputCore::Scalar,
    method: Method::discrete::<Zeta>(),
};

/// The zeta distribution on 1, 2, 3..., with P(k) ∝ k^-`a`. It is NumPy's `zipf`.
///
/// As there, the law is conditioned on values below 2^63. That cuts off less than 1e-9 of it from `a` = 1.5
/// on, but 1% at 1.1. It rejects from the floor of a Pareto variate (Devroye, "Non-uniform random variate
/// generation", 1986).
///
/// ```
/// # use tract_random_kernels::distributions::zeta;
/// let x = zeta(2.0)?.sample::<i64>(42, &[10_000])?;
/// assert!(x.iter().filter(|&&x| x == 1).count().abs_diff(6079) < 200);
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn zeta<'a>(a: impl Into<Parameter<'a>>) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [a.into()])
}

struct Zeta;

/// The chance that a Pareto variate with this exponent, once it has reached `k`, stays below `k + 1`.
#[inline(always)]
fn chance_to_stop(exponent: f64, k: f64) -> f64 {
    -exp_m1(-exponent * ln_with(1.0 + 1.0 / k, 1.0 / k))
}

impl Discrete for Zeta {
    type Parameters = Constants<f64, 1>;
    /// The Pareto law's exponent and its reciprocal, and that law's shares below 2^63 and below 2.
    type Prepared = Constants<f64, 4>;

    fn check(batch: &Batch, arguments: &Arguments) -> Result<Self::Parameters> {
        arguments.reals(batch)
    }

    fn prepare(batch: &Batch, parameters: Self::Parameters) -> Self::Prepared {
        per_lane!(batch.derive(&parameters, |[a]| {
            // From the cap on, every value is 1.
            let exponent = (a - 1.0).lesser(1000.0);
            let in_range = -exp_m1(-exponent * (63.0 * std::f64::consts::LN_2));
            [exponent, 1.0 / exponent, in_range, chance_to_stop(exponent, 1.0)]
        }))
    }

    fn fill(
        batch: &Batch,
        constants: &Self::Prepared,
        _: Option<&Table>,
        out: Output,
    ) -> Result<()> {
        let mut counts = Lanes::new();
        batch.until_accepted(constants, 1.0, &mut counts, attempt);
        out.store_checking(&with_random_low_bits(batch, &counts)[batch.live.clone()])
    }

    fn noiseless(_: &Self::Parameters, _: usize) -> i128 {
        1
    }
}

/// At least 69% of attempts succeed.
fn attempt(batch: &Batch, constants: &Constants<f64, 4>, out: &mut Column<f64>) {
    let words = batch.words::<[u64; 2]>(0);
    let mut counts = lanes!(batch, constants, |lane, [_, reciprocal, in_range, _]| {
        let passed = f64::open_unit(words[lane][0]).0 * in_range;
        -ln_with(1.0 - passed, -passed) * reciprocal
    });
    update!(batch, &mut *counts, |logarithm| exp(logarithm).floor());
    pass!(batch, out, constants, |lane, [exponent, _, _, at_one]| {
        let (k, v) = (counts[lane], f64::open_unit(words[lane][1]).0);
        let under = v * k * chance_to_stop(exponent, k) <= at_one;
        select(under & (k < i64::MAX as f64), k, f64::REJECTED)
    });
}
