use super::prelude::*;
use crate::Number;
use crate::methods::hypergeometric::{hypergeometric_counts, hypergeometric_table};

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "hypergeometric",
    summary: "The good items among nsample that are taken without replacement",
    parameters: &[
        ParameterInfo::new("ngood", Domain::ITEMS),
        ParameterInfo::new("nbad", Domain::ITEMS),
        ParameterInfo::new("nsample", Domain::ITEMS),
    ],
    support: Support::Discrete,
    core: OutputCore::Scalar,
    method: Method::discrete::<Hypergeometric>(),
};

/// The hypergeometric distribution, with P(k) ∝ C(`ngood`, k) C(`nbad`, `nsample` - k). Each parameter may
/// be up to 1e15.
///
/// With scalar parameters and a mean up to 4096 it is inverted by a table, whose probabilities are
/// multiples of 2^-32. Otherwise a mean below 10 is inverted by search, and a larger one uses the ratio
/// of uniforms.
///
/// ```
/// # use tract_random_kernels::distributions::hypergeometric;
/// let x = hypergeometric(5, 2, &[0, 7])?.sample::<u8>(42, &[2])?;
/// assert_eq!(x.as_slice().unwrap(), [0, 5]);
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn hypergeometric<'a>(
    ngood: impl Into<Parameter<'a>>,
    nbad: impl Into<Parameter<'a>>,
    nsample: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [ngood.into(), nbad.into(), nsample.into()])
}

struct Hypergeometric;

impl Discrete for Hypergeometric {
    type Parameters = Constants<f64, 3>;
    type Prepared = Constants<f64, 3>;

    fn check(batch: &Batch, arguments: &Arguments) -> Result<Self::Parameters> {
        let parameters = arguments.reals(batch)?;
        match per_lane!(batch.find(&parameters, |[good, bad, sample]| sample > good + bad)) {
            None => Ok(parameters),
            Some(lane) => {
                let [good, bad, _] = parameters.lane(lane);
                let requirement = format!("must be at most ngood + nbad = {}", good + bad);
                Err(arguments.refuse(batch, 2, lane, requirement))
            }
        }
    }

    fn prepare(_: &Batch, parameters: Self::Parameters) -> Self::Prepared {
        parameters
    }

    fn prepare_table(parameters: &[Number]) -> Option<Table> {
        hypergeometric_table(std::array::from_fn(|position| parameters[position].to_f64()))
    }

    fn fill(
        batch: &Batch,
        parameters: &Self::Prepared,
        table: Option<&Table>,
        out: Output,
    ) -> Result<()> {
        out.store_checking(&hypergeometric_counts(batch, parameters, table)[batch.live.clone()])
    }

    fn noiseless(parameters: &Self::Parameters, lane: usize) -> i128 {
        let [good, bad, sample] = parameters.lane(lane).map(|items| items as i128);
        ((sample + 1) * (good + 1) - 1) / (good + bad + 2)
    }
}
