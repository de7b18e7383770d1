use super::prelude::*;
use crate::math::round_to_i64;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "bernoulli",
    summary: "1 with probability p, else 0",
    parameters: &[ParameterInfo::new("p", Domain::PROBABILITY).with_default(0.5)],
    support: Support::Binary,
    core: OutputCore::Scalar,
    method: Method::discrete::<Bernoulli>(),
};

/// 1 (or `true`) with probability `p`, else 0.
///
/// `p` is rounded to a multiple of 2^-32, so 0 and 1 are certain and no probability is off by more
/// than 2^-33.
///
/// ```
/// # use tract_random_kernels::distributions::bernoulli;
/// let x = bernoulli(&[0.0, 1.0])?.sample::<bool>(42, &[2])?;
/// assert_eq!(x.as_slice().unwrap(), [false, true]);
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn bernoulli<'a>(p: impl Into<Parameter<'a>>) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [p.into()])
}

struct Bernoulli;

impl Discrete for Bernoulli {
    type Parameters = Constants<f64, 1>;
    /// The low and the high word of `p` times 2^32. The high word is 1 only if `p` is.
    type Prepared = Constants<u32, 2>;

    fn check(batch: &Batch, arguments: &Arguments) -> Result<Self::Parameters> {
        arguments.reals(batch)
    }

    fn prepare(batch: &Batch, parameters: Self::Parameters) -> Self::Prepared {
        per_lane!(batch.derive(&parameters, |[p]| {
            let limit = round_to_i64(p * (1u64 << 32) as f64);
            [limit as u32, (limit >> 32) as u32]
        }))
    }

    fn fill(batch: &Batch, limits: &Self::Prepared, _: Option<&Table>, out: Output) -> Result<()> {
        let words = batch.words::<u32>(0);
        let bits = lanes!(batch, limits, |lane, [limit, certain]| {
            u8::from(words[lane] < limit) | certain as u8
        });
        out.store_fitting(&bits[batch.live.clone()]);
        Ok(())
    }

    fn noiseless(parameters: &Self::Parameters, lane: usize) -> i128 {
        (parameters.lane(lane)[0] > 0.5).into()
    }
}
