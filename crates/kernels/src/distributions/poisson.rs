use super::prelude::*;
use crate::Number;
use crate::math::{exp, ln, round_to_i64, whole_to_i64};
use crate::methods::counts::{SMALL_MEAN, hat, poisson_mass, search};
use crate::methods::table::{LARGEST_MEAN, Table};

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "poisson",
    summary: "Counts of events that come at this mean rate",
    parameters: &[ParameterInfo::new("rate", Domain::real(0.0, 1e18, "from 0 to 1e18"))],
    support: Support::Discrete,
    method: Method::Tabulated(draw, tabulate),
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

fn tabulate(parameters: &[Number]) -> Option<Table> {
    let rate = parameters[0].to_f64();
    (rate <= LARGEST_MEAN).then(|| Table::new(rate as u16, |k| rate / (k + 1.0)))
}

fn draw(batch: &Batch, arguments: &Arguments) -> Result<Wholes> {
    if let Some(table) = &arguments.sampler.table {
        return Ok(Wholes::Narrow(table.draw(batch)));
    }
    let rates = arguments.reals::<1>(batch)?;
    let mut small = lanes!(batch, &rates, |_, [rate]| u8::from(rate < SMALL_MEAN));
    let mut counts = Lanes::new();
    batch.either(&rates, &mut small, &mut counts, [by_search, by_rejection]);
    Ok(Wholes::Wide(counts))
}

fn by_search(batch: &Batch, rates: &Constants<f64, 1>, out: &mut Column<i64>) {
    search(batch, &per_lane!(batch.derive(rates, |[rate]| [exp(-rate), rate, 0.0])), out);
}

fn by_rejection(batch: &Batch, rates: &Constants<f64, 1>, out: &mut Column<i64>) {
    let constants = per_lane!(batch.derive(rates, |[rate]| [rate, 0.931 + 2.53 * rate.sqrt()]));
    let mut offsets = Lanes::new();
    batch.until_accepted(&constants, 0.0, &mut offsets, attempt);
    pass!(batch, out, rates, |lane, [rate]| whole_to_i64(rate.floor())
        .wrapping_add(round_to_i64(offsets[lane])));
}

/// Proposes the count's distance from the rate's floor. At least 74% of attempts succeed.
fn attempt(batch: &Batch, constants: &Constants<f64, 2>, out: &mut Column<f64>) {
    let words = [batch.words::<u64>(0), batch.words::<u64>(1)];
    pass!(batch, out, constants, |lane, [rate, b]| {
        let (base, (shift, slope)) = (rate.floor(), hat(words[0][lane], -0.059 + 0.02483 * b, b));
        let offset = (shift + (rate - base) + 0.43).floor();
        let (exponent, factor) = poisson_mass(base + offset, offset - (rate - base));
        let height =
            f64::open_unit(words[1][lane]).0 * (1.1239 * (b - 3.4) + 1.1328) / ((b - 3.4) * slope);
        select(
            (base + offset >= 0.0) & (0.5 * ln(height * height * factor) <= exponent),
            offset,
            f64::REJECTED,
        )
    });
}
