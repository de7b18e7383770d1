use super::prelude::*;
use crate::math::{exp, ln_with};
use crate::methods::counts::with_random_low_bits;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "logseries",
    summary: "Counts from 1, with probabilities proportional to p^k / k",
    parameters: &[ParameterInfo::new(
        "p",
        Domain::real(0.0, 1.0f64.next_down(), "at least 0 and below 1"),
    )],
    support: Support::Discrete,
    core: OutputCore::Scalar,
    method: Method::discrete::<LogSeries>(),
};

/// The logarithmic series distribution on 1, 2, 3..., with P(k) ∝ `p`^k / k.
///
/// It is a geometric count whose chance to stop is (1 - `p`)^U, for a uniform U (Kemp, "Efficient
/// generation of logarithmically distributed pseudo-random variables", 1981).
///
/// ```
/// # use tract_random_kernels::distributions::logseries;
/// let x = logseries(0.5)?.sample::<f32>(42, &[10_000])?;
/// assert!((x.mean().unwrap() - 1.443).abs() < 0.05);
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn logseries<'a>(p: impl Into<Parameter<'a>>) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [p.into()])
}

struct LogSeries;

impl Discrete for LogSeries {
    type Parameters = Constants<f64, 1>;
    /// `ln(1 - p)`.
    type Prepared = Constants<f64, 1>;

    fn check(batch: &Batch, arguments: &Arguments) -> Result<Self::Parameters> {
        arguments.reals(batch)
    }

    fn prepare(batch: &Batch, parameters: Self::Parameters) -> Self::Prepared {
        per_lane!(batch.derive(&parameters, |[p]| [ln_with(1.0 - p, -p)]))
    }

    fn fill(
        batch: &Batch,
        logarithms: &Self::Prepared,
        _: Option<&Table>,
        out: Output,
    ) -> Result<()> {
        let (words, mut counts) = (batch.words::<u64>(0), batch.exponentials::<f64>(2));
        let mut rates = lanes!(batch, logarithms, |lane, [logarithm]| {
            exp(logarithm * f64::open_unit(words[lane]).0)
        });
        update!(batch, &mut *rates, |stop| -ln_with((1.0 - stop).greater(1e-300), -stop));
        map_slice!(&mut counts[..batch.width()], &*rates, |e, rate| 1.0 + (e / rate).floor());
        out.store_checking(&with_random_low_bits(batch, &counts)[batch.live.clone()])
    }

    fn noiseless(_: &Self::Parameters, _: usize) -> i128 {
        1
    }
}
