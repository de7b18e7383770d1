use super::prelude::*;
use crate::methods::hypergeometric::hypergeometric_counts;
use crate::methods::splitting::{Split, Splits};
use crate::simd::Scratch;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "multivariate_hypergeometric",
    summary: "The items of each colour among nsample that are taken without replacement",
    parameters: &[
        ParameterInfo::new("colors", Domain::ITEMS)
            .with_role(Role::Classes)
            .with_core(&["classes"]),
        ParameterInfo::new("nsample", Domain::ITEMS).with_role(Role::PerRow),
    ],
    support: Support::Discrete,
    core: OutputCore::Vector,
    method: Method::joint::<Splits<Urn>>(),
};

/// The multivariate hypergeometric distribution: the count of each colour among `nsample` items from an
/// urn that holds `colors` of each, and at most 1e15 in all.
///
/// The colours lie along the last axis of `colors` and of the output. `nsample`, and the other axes of
/// `colors`, are broadcast to the output's rows. The sample is shared out by a tree of
/// [`hypergeometric`](super::hypergeometric) counts.
///
/// ```
/// # use tract_random_kernels::distributions::multivariate_hypergeometric;
/// let x = multivariate_hypergeometric(&[16, 8, 1], 6)?.sample::<i32>(42, &[5, 3])?;
/// assert!(x.rows().into_iter().all(|row| row.sum() == 6 && row[2] <= 1));
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn multivariate_hypergeometric<'a>(
    colors: impl Into<Parameter<'a>>,
    nsample: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [colors.into(), nsample.into()])
}

struct Urn;

impl Split for Urn {
    const TOTAL: usize = 1;
    const WEIGHTS: usize = 0;
    const MODE_SHIFT: f64 = 1.0;

    fn check_row(arguments: &Arguments, row: usize, sample: i64, items: f64) -> Result<()> {
        let (position, problem) = if items > Domain::ITEMS.max {
            (Self::WEIGHTS, format!("its row sums to {items}, which is more than 1e15"))
        } else if sample as f64 > items {
            (Self::TOTAL, format!("must be at most the sum of colors, {items}"))
        } else {
            return Ok(());
        };
        Err(arguments.refuse_at(position, arguments.offset_of_row(position, row), problem))
    }

    fn split(batch: &Batch, totals: &Column<i64>, weights: &Constants<f64, 2>) -> Lanes<i64> {
        let mut parameters = Scratch::<[Column<f64>; 3]>::new();
        batch.pass_each(
            &mut parameters,
            weights,
            #[inline(always)]
            |lane, [good, bad]| [good, bad, totals[lane] as f64],
        );
        hypergeometric_counts(batch, &Constants::PerLane(parameters), None)
    }
}
