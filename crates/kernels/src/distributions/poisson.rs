use super::prelude::*;
use crate::Number;
use crate::methods::poisson::poisson_counts;
use crate::table::LARGEST_MEAN;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "poisson",
    summary: "Counts of events that come at this mean rate",
    parameters: &[ParameterInfo::new("rate", Domain::real(0.0, 1e18, "from 0 to 1e18"))],
    support: Support::Discrete,
    core: OutputCore::Scalar,
    method: Method::discrete::<Poisson>(),
};

/// The Poisson distribution, with P(k) = `rate`^k exp(-`rate`) / k!, for a `rate` up to 1e18.
///
/// A scalar `rate` up to 4096 is inverted by a table, whose probabilities are multiples of 2^-32.
/// Otherwise a `rate` below 10 is inverted by search, and a larger one uses PTRS (Hörmann, "The
/// transformed rejection method for generating Poisson random variables", 1993), whose values are
/// exact integers even beyond 2^53.
///
/// ```
/// # use tract_random_kernels::distributions::poisson;
/// let x = poisson(&[0.0, 1e15])?.sample::<i64>(42, &[2])?;
/// assert_eq!((x[0], (x[1] as f64 / 1e15).round()), (0, 1.0));
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn poisson<'a>(rate: impl Into<Parameter<'a>>) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [rate.into()])
}

struct Poisson;

impl Discrete for Poisson {
    type Parameters = Constants<f64, 1>;
    type Prepared = Constants<f64, 1>;

    fn check(batch: &Batch, arguments: &Arguments) -> Result<Self::Parameters> {
        arguments.reals(batch)
    }

    /// Each lane's rate chooses its algorithm, so the constants are left to those.
    fn prepare(_: &Batch, rates: Self::Parameters) -> Self::Prepared {
        rates
    }

    fn prepare_table(parameters: &[Number]) -> Option<Table> {
        let rate = parameters[0].to_f64();
        (rate <= LARGEST_MEAN).then(|| Table::new(rate as u16, |k| rate / (k + 1.0)))
    }

    fn fill(
        batch: &Batch,
        rates: &Self::Prepared,
        table: Option<&Table>,
        out: Output,
    ) -> Result<()> {
        if let Some(table) = table {
            return out.store_checking(&table.draw(batch)[batch.live.clone()]);
        }
        out.store_checking(&poisson_counts(batch, rates)[batch.live.clone()])
    }

    fn noiseless(rates: &Self::Parameters, lane: usize) -> i128 {
        (rates.lane(lane)[0].ceil() as i128 - 1).max(0)
    }
}
