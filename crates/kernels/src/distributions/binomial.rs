use super::prelude::*;
use crate::Number;
use crate::methods::binomial::binomial_counts;
use crate::noiseless::binomial_mode;
use crate::table::LARGEST_MEAN;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "binomial",
    summary: "The number of successes in n trials of probability p",
    parameters: &[
        ParameterInfo::new("n", Domain::TRIALS),
        ParameterInfo::new("p", Domain::PROBABILITY),
    ],
    support: Support::Discrete,
    core: OutputCore::Scalar,
    method: Method::discrete::<Binomial>(),
};

/// The binomial distribution, with P(k) = C(`n`, k) `p`^k (1 - `p`)^(`n` - k).
///
/// The rarer outcome is counted. With scalar parameters and a mean up to 4096 it is inverted by a
/// table, whose probabilities are multiples of 2^-32. Otherwise a mean below 10 is inverted by
/// search, and a larger one uses BTRS (Hörmann, "The generation of binomial random variates",
/// 1993).
///
/// ```
/// # use tract_random_kernels::distributions::binomial;
/// let x = binomial(20, &[0.0, 1.0])?.sample::<u8>(42, &[2])?;
/// assert_eq!(x.as_slice().unwrap(), [0, 20]);
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn binomial<'a>(
    n: impl Into<Parameter<'a>>,
    p: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [n.into(), p.into()])
}

#[inline(always)]
fn rarer(p: f64) -> f64 {
    p.lesser(1.0 - p)
}

struct Binomial;

impl Discrete for Binomial {
    /// `n` as an exact integer, and both parameters as floats.
    type Parameters = (Constants<i128, 1>, Constants<f64, 2>);
    type Prepared = Prepared;

    fn check(batch: &Batch, arguments: &Arguments) -> Result<Self::Parameters> {
        Ok((arguments.wholes(batch)?, arguments.reals(batch)?))
    }

    fn prepare(batch: &Batch, (trials, parameters): Self::Parameters) -> Prepared {
        Prepared {
            rare: per_lane!(batch.derive(&parameters, |[n, p]| [n, rarer(p)])),
            trials: lanes!(batch, &trials, |_, [n]| n as i64),
            parameters,
        }
    }

    fn prepare_table(parameters: &[Number]) -> Option<Table> {
        let (n, p) = (parameters[0].to_f64(), rarer(parameters[1].to_f64()));
        (n * p <= LARGEST_MEAN)
            .then(|| Table::new((n * p) as u16, |k| (n - k) / (k + 1.0) * (p / (1.0 - p))))
    }

    fn fill(
        batch: &Batch,
        prepared: &Self::Prepared,
        table: Option<&Table>,
        out: Output,
    ) -> Result<()> {
        let Prepared { parameters, rare, trials } = prepared;
        let counts = match table.map(|table| table.draw(batch)) {
            Some(narrow) => lanes!(batch, |lane| i64::from(narrow[lane])),
            None => binomial_counts(batch, rare),
        };
        let successes = lanes!(batch, parameters, |lane, [_, p]| {
            select(p > 0.5, trials[lane].wrapping_sub(counts[lane]), counts[lane])
        });
        out.store_checking(&successes[batch.live.clone()])
    }

    fn noiseless((trials, parameters): &Self::Parameters, lane: usize) -> i128 {
        binomial_mode(trials.lane(lane)[0], parameters.lane(lane)[1])
    }
}

struct Prepared {
    parameters: Constants<f64, 2>,
    /// `n`, and the probability of the rarer outcome.
    rare: Constants<f64, 2>,
    trials: Lanes<i64>,
}
