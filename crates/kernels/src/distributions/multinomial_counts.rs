use super::prelude::*;
use crate::methods::binomial::binomial_counts;
use crate::methods::splitting::{Split, Splits};
use crate::simd::Scratch;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "multinomial_counts",
    summary: "How often each class comes up in n trials",
    parameters: &[
        ParameterInfo::new("n", Domain::TRIALS).with_role(Role::PerRow),
        ParameterInfo::new("pvals", Domain::PROBABILITY)
            .with_role(Role::Classes)
            .with_core(&["classes"]),
    ],
    support: Support::Discrete,
    core: OutputCore::Vector,
    method: Method::joint::<Splits<Multinomial>>(),
};

/// The multinomial distribution: the count of each class in `n` trials. It is NumPy's `multinomial`.
///
/// The classes lie along the last axis of `pvals` and of the output. `n`, and the other axes of `pvals`,
/// are broadcast to the output's rows. A row of `pvals` must sum to 1 to within 0.01, and is divided by
/// its sum. The trials are shared out by a tree of binomial counts, so the time does not grow with `n`.
///
/// ```
/// # use tract_random_kernels::distributions::multinomial_counts;
/// let x = multinomial_counts(20, &[0.25, 0.0, 0.75])?.sample::<i32>(42, &[5, 3])?;
/// assert!(x.rows().into_iter().all(|row| row.sum() == 20 && row[1] == 0));
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn multinomial_counts<'a>(
    n: impl Into<Parameter<'a>>,
    pvals: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [n.into(), pvals.into()])
}

struct Multinomial;

impl Split for Multinomial {
    const TOTAL: usize = 0;
    const WEIGHTS: usize = 1;
    const MODE_SHIFT: f64 = 0.0;

    fn check_row(arguments: &Arguments, row: usize, _: i64, sum: f64) -> Result<()> {
        if (0.99..=1.01).contains(&sum) {
            return Ok(());
        }
        let problem = format!("its row sums to {sum}, not to 1");
        Err(arguments.refuse_at(
            Self::WEIGHTS,
            arguments.offset_of_row(Self::WEIGHTS, row),
            problem,
        ))
    }

    fn split(batch: &Batch, totals: &Column<i64>, weights: &Constants<f64, 2>) -> Lanes<i64> {
        let mut parameters = Scratch::<[Column<f64>; 2]>::new();
        pass!(batch, &mut parameters[0], |lane| totals[lane] as f64);
        pass!(batch, &mut parameters[1], weights, |_, [first, second]| {
            first.lesser(second) / (first + second).greater(f64::MIN_POSITIVE)
        });
        let rarer = binomial_counts(batch, &Constants::PerLane(parameters));
        lanes!(batch, weights, |lane, [first, second]| {
            select(first <= second, rarer[lane], totals[lane].wrapping_sub(rarer[lane]))
        })
    }
}
