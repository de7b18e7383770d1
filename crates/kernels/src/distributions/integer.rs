use bytemuck::cast_slice_mut;

use super::prelude::*;
use crate::batch::BATCH;
use crate::math::wide_product;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "integer",
    summary: "Whole numbers from low up to, not including, high",
    parameters: &[
        ParameterInfo::new("low", BOUNDS).with_default(0.0),
        ParameterInfo::new("high", BOUNDS),
    ],
    support: Support::Discrete,
    core: OutputCore::Scalar,
    method: Method::discrete::<Integer>(),
};

/// The uniform distribution on the whole numbers in [`low`, `high`), for ranges up to 2^64.
///
/// It is exactly unbiased, by Lemire, "Fast random integer generation in an interval" (2019). The
/// output type must hold the whole range.
///
/// ```
/// # use tract_random_kernels::distributions::integer;
/// let x = integer(0, 1i128 << 64)?.sample::<u64>(42, &[100])?;
/// assert!(x.iter().any(|&x| x > u64::MAX / 2));
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn integer<'a>(
    low: impl Into<Parameter<'a>>,
    high: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [low.into(), high.into()])
}

const BOUNDS: Domain =
    Domain::whole(i64::MIN as f64, u64::MAX as f64, "a whole number from -2^63 to 2^64");

struct Integer;

impl Discrete for Integer {
    type Parameters = Constants<i128, 2>;
    /// The bits of `low`, and the largest offset from it.
    type Prepared = Constants<u64, 2>;

    fn check(batch: &Batch, arguments: &Arguments) -> Result<Self::Parameters> {
        let bounds = arguments.wholes::<2>(batch)?;
        if let Some(lane) = per_lane!(batch.find(&bounds, |[low, high]| low >= high)) {
            return Err(arguments.refuse_bounds(batch, 0, lane, "must be below"));
        }
        if let Some(dtype) = arguments.dtype {
            let (least, most) = dtype.whole_range().into_inner();
            let too_low =
                per_lane!(batch.find(&bounds, |[low, _]| low < least)).map(|lane| (0, lane));
            let too_high =
                per_lane!(batch.find(&bounds, |[_, high]| high - 1 > most)).map(|lane| (1, lane));
            if let Some((position, lane)) = too_low.or(too_high) {
                let requirement =
                    format!("{dtype} holds only the whole numbers from {least} to {most}");
                return Err(arguments.refuse(batch, position, lane, requirement));
            }
        }
        Ok(bounds)
    }

    fn prepare(batch: &Batch, bounds: Self::Parameters) -> Self::Prepared {
        per_lane!(batch.derive(&bounds, |[low, high]| [low as u64, (high - low - 1) as u64]))
    }

    fn fill(batch: &Batch, ranges: &Self::Prepared, _: Option<&Table>, out: Output) -> Result<()> {
        let is_narrow = |last: u64| last <= u32::MAX.into();
        let out = match out {
            // The commonest case is drawn in place.
            Output::I32(out) if out.len() == BATCH => {
                let out =
                    cast_slice_mut::<_, Column<u32>>(out).first_mut().expect("it holds a batch");
                fill_offsets(batch, ranges, out);
                update!(batch, out, ranges, |offset, [low, _]| offset.wrapping_add(low as u32));
                return Ok(());
            }
            other => other,
        };
        // A column that no lane needs is left unfilled, and is then never selected.
        let (mut narrow, mut wide) = (Lanes::<u32>::new(), Lanes::<u64>::new());
        if per_lane!(batch.any(ranges, |[_, last]| is_narrow(last))) {
            fill_offsets(batch, ranges, &mut narrow);
        }
        if per_lane!(batch.any(ranges, |[_, last]| !is_narrow(last))) {
            fill_offsets(batch, ranges, &mut wide);
        }
        let values = lanes!(batch, ranges, |lane, [low, last]| low
            .wrapping_add(select(is_narrow(last), narrow[lane].into(), wide[lane]))
            .cast_signed());
        out.store_fitting(&values[batch.live.clone()]);
        Ok(())
    }

    fn noiseless(bounds: &Self::Parameters, lane: usize) -> i128 {
        bounds.lane(lane)[0]
    }
}

/// A random word of 32 or 64 bits, for Lemire's method.
trait Word: Proposal + Default + Ord {
    /// The number of values, and the least low half of a product that is accepted. Both wrap around
    /// at the word's range.
    fn prepare(last: u64) -> [Self; 2];
    /// The high and the low half of the full product.
    fn product(self, other: Self) -> (Self, Self);
}

impl Word for u32 {
    #[inline(always)]
    fn prepare(last: u64) -> [u32; 2] {
        let count = (last as u32).wrapping_add(1);
        [count, count.wrapping_neg().checked_rem(count).unwrap_or(0)]
    }

    #[inline(always)]
    fn product(self, other: u32) -> (u32, u32) {
        (((u64::from(self) * u64::from(other)) >> 32) as u32, self.wrapping_mul(other))
    }
}

impl Word for u64 {
    #[inline(always)]
    fn prepare(last: u64) -> [u64; 2] {
        let count = last.wrapping_add(1);
        [count, count.wrapping_neg().checked_rem(count).unwrap_or(0)]
    }

    #[inline(always)]
    fn product(self, other: u64) -> (u64, u64) {
        wide_product(self, other)
    }
}

/// Uniform offsets from 0 to each lane's last. More than half of the attempts succeed.
fn fill_offsets<W: Word>(batch: &Batch, ranges: &Constants<u64, 2>, out: &mut Column<W>) {
    let constants = per_lane!(batch.derive(ranges, |[_, last]| W::prepare(last)));
    batch.until_accepted(&constants, W::default(), out, |batch, constants, out| {
        batch.fill_words(0, out);
        update!(batch, out, constants, |word, [count, threshold]| {
            let (high, low) = word.product(count);
            select(low >= threshold, high, W::REJECTED)
        });
    });
    // A range as wide as the word takes the word itself.
    if per_lane!(batch.any(&constants, |[count, _]| count == W::default())) {
        let words = batch.words::<W>(0);
        batch.pass(
            out,
            &constants,
            #[inline(always)]
            |lane, offset, [count, _]| select(count == W::default(), words[lane], offset),
        );
    }
}
