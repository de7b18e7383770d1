use super::prelude::*;
use crate::Number;
use crate::math::{exp, ln, ln_with, round_to_i64, whole_to_i64};
use crate::methods::counts::{SMALL_MEAN, hat, poisson_mass, search};
use crate::methods::table::LARGEST_MEAN;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "binomial",
    summary: "The number of successes in n trials of probability p",
    parameters: &[
        ParameterInfo::new("n", Domain::whole(0.0, 9e18, "a whole number from 0 to 9e18")),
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
        let mut counts = Lanes::new();
        if let Some(table) = table {
            let narrow = table.draw(batch);
            pass!(batch, &mut counts, |lane| narrow[lane].into());
        } else {
            let mut small = lanes!(batch, rare, |_, [n, p]| u8::from(n * p < SMALL_MEAN));
            batch.either(rare, &mut small, &mut counts, [by_search, by_rejection]);
        }
        let successes = lanes!(batch, parameters, |lane, [_, p]| {
            select(p > 0.5, trials[lane].wrapping_sub(counts[lane]), counts[lane])
        });
        out.store_checking(&successes[batch.live.clone()])
    }
}

struct Prepared {
    parameters: Constants<f64, 2>,
    /// `n`, and the probability of the rarer outcome.
    rare: Constants<f64, 2>,
    trials: Lanes<i64>,
}

fn by_search(batch: &Batch, parameters: &Constants<f64, 2>, out: &mut Column<i64>) {
    let constants = per_lane!(batch.derive(parameters, |[n, p]| {
        let odds = p / (1.0 - p);
        [exp(n * ln_with(1.0 - p, -p)), n * odds, odds]
    }));
    search(batch, &constants, out);
}

/// `(e, f)` such that P(k) is proportional to `exp(e) / sqrt(f)`, for `k` at `offset` from the
/// mean's floor: the successes and the failures are Poisson counts with a given sum.
#[inline(always)]
fn mass(n: f64, mean: f64, offset: f64) -> (f64, f64) {
    let (k, excess) = (mean.floor() + offset, offset - (mean - mean.floor()));
    let (successes, failures) = (poisson_mass(k, excess), poisson_mass(n - k, -excess));
    (successes.0 + failures.0, successes.1 * failures.1)
}

fn by_rejection(batch: &Batch, parameters: &Constants<f64, 2>, out: &mut Column<i64>) {
    let constants = per_lane!(batch.derive(parameters, |[n, p]| {
        let mean = n * p;
        let spread = (mean * (1.0 - p)).sqrt();
        let b = 1.15 + 2.53 * spread;
        let (mode_exponent, mode_factor) = mass(n, mean, ((mean - mean.floor()) + p).floor());
        let scale = (2.83 + 5.1 / b) * spread / mode_factor.sqrt();
        [n, mean, -0.0873 + 0.0248 * b + 0.01 * p, b, scale, mode_exponent]
    }));
    let mut offsets = Lanes::new();
    batch.until_accepted(&constants, 0.0, &mut offsets, attempt);
    pass!(batch, out, parameters, |lane, [n, p]| whole_to_i64((n * p).floor())
        .wrapping_add(round_to_i64(offsets[lane])));
}

/// Proposes the count's distance from the mean's floor. At least 70% of attempts succeed.
fn attempt(batch: &Batch, constants: &Constants<f64, 6>, out: &mut Column<f64>) {
    let words = batch.words::<[u64; 2]>(0);
    pass!(batch, out, constants, |lane, [n, mean, a, b, scale, mode_exponent]| {
        let (shift, slope) = hat(words[lane][0], a, b);
        let offset = (shift + (mean - mean.floor()) + 0.5).floor();
        let (k, (exponent, factor)) = (mean.floor() + offset, mass(n, mean, offset));
        let height = f64::open_unit(words[lane][1]).0 * scale / slope;
        let under = 0.5 * ln(height * height * factor) <= exponent - mode_exponent;
        select((k >= 0.0) & (k <= n) & under, offset, f64::REJECTED)
    });
}
