use super::prelude::*;
use crate::methods::gammas::Gammas;
use crate::methods::poisson::poisson_counts;
use crate::noiseless::whole_below;
use crate::simd::Scratch;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "negative_binomial",
    summary: "The failures before the n-th success, in trials of probability p",
    parameters: &[
        ParameterInfo::new("n", Domain::POSITIVE),
        ParameterInfo::new("p", Domain::real(f64::from_bits(1), 1.0, "above 0 and at most 1")),
    ],
    support: Support::Discrete,
    core: OutputCore::Scalar,
    method: Method::discrete::<NegativeBinomial>(),
};

/// The negative binomial distribution, with P(k) ∝ Γ(k + `n`) (1 - `p`)^k / k!. `n` need not be whole.
///
/// It is a Poisson count whose rate is a gamma variate. Parameters are refused if that rate could exceed
/// 9e18, which is taken to be when (`n` + 10 √`n` + 40) (1 - `p`) / `p` does.
///
/// ```
/// # use tract_random_kernels::distributions::negative_binomial;
/// let x = negative_binomial(3.0, 0.25)?.sample::<f32>(42, &[10_000])?;
/// assert!((x.mean().unwrap() - 9.0).abs() < 0.3);
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn negative_binomial<'a>(
    n: impl Into<Parameter<'a>>,
    p: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [n.into(), p.into()])
}

const LARGEST_RATE: f64 = 9e18;

#[inline(always)]
fn odds(p: f64) -> f64 {
    (1.0 - p) / p
}

struct NegativeBinomial;

impl Discrete for NegativeBinomial {
    type Parameters = Constants<f64, 2>;
    /// The gamma variate's shape, and its scale.
    type Prepared = [Constants<f64, 1>; 2];

    fn check(batch: &Batch, arguments: &Arguments) -> Result<Self::Parameters> {
        let parameters = arguments.reals(batch)?;
        let too_large =
            per_lane!(batch.find(&parameters, |[n, p]| {
                (n + 10.0 * n.sqrt() + 40.0) * odds(p) > LARGEST_RATE
            }));
        too_large.map_or(Ok(parameters), |lane| {
            let n = arguments.value(batch, 0, lane);
            let problem = format!("is too small for n = {n}: the counts could exceed 9e18");
            Err(arguments.refuse(batch, 1, lane, problem))
        })
    }

    fn prepare(batch: &Batch, parameters: Self::Parameters) -> Self::Prepared {
        [
            per_lane!(batch.derive(&parameters, |[n, _]| [n])),
            per_lane!(batch.derive(&parameters, |[_, p]| [odds(p)])),
        ]
    }

    fn fill(
        batch: &Batch,
        [shapes, scales]: &Self::Prepared,
        _: Option<&Table>,
        out: Output,
    ) -> Result<()> {
        let gammas = Gammas::draw::<3>(batch, shapes).values(batch);
        let mut rates = Scratch::<[Column<f64>; 1]>::new();
        pass!(batch, &mut rates[0], scales, |lane, [scale]| {
            (gammas[lane] * scale).lesser(LARGEST_RATE)
        });
        batch.pad(&mut rates[0]);
        out.store_checking(&poisson_counts(batch, &Constants::PerLane(rates))[batch.live.clone()])
    }

    fn noiseless(parameters: &Self::Parameters, lane: usize) -> i128 {
        let [n, p] = parameters.lane(lane);
        whole_below((n - 1.0) * odds(p))
    }
}
