use super::prelude::*;
use crate::math::wide_product;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "integer",
    summary: "Whole numbers from low up to, not including, high",
    parameters: &[ParameterInfo::new("low", BOUNDS).or(0.0), ParameterInfo::new("high", BOUNDS)],
    support: Support::Discrete,
    method: Method::Wholes(draw),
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

fn draw(batch: &Batch, arguments: &Arguments) -> Result<Wholes> {
    let bounds = arguments.wholes::<2>(batch)?;
    if let Some(lane) = per_lane!(batch.find(&bounds, |[low, high]| low >= high)) {
        return Err(arguments.refuse_bounds(batch, 0, lane, "must be below"));
    }
    if let Some(dtype) = arguments.dtype {
        let (least, most) = dtype.whole_range().into_inner();
        let too_low = per_lane!(batch.find(&bounds, |[low, _]| low < least)).map(|lane| (0, lane));
        let too_high =
            per_lane!(batch.find(&bounds, |[_, high]| high - 1 > most)).map(|lane| (1, lane));
        if let Some((position, lane)) = too_low.or(too_high) {
            let requirement =
                format!("{dtype} holds only the whole numbers from {least} to {most}");
            return Err(arguments.refuse(batch, position, lane, requirement));
        }
    }
    let ranges =
        per_lane!(batch.derive(&bounds, |[low, high]| [low as u64, (high - low - 1) as u64]));
    let is_narrow = |last: u64| last <= u32::MAX.into();
    let narrow = per_lane!(batch.any(&ranges, |[_, last]| is_narrow(last)))
        .then(|| offsets::<u32>(batch, &ranges));
    let wide = per_lane!(batch.any(&ranges, |[_, last]| !is_narrow(last)))
        .then(|| offsets::<u64>(batch, &ranges));
    let fits_i32 = !per_lane!(
        batch.any(&bounds, |[low, high]| (low < i32::MIN.into()) | (high - 1 > i32::MAX.into()))
    );
    Ok(match (narrow, wide) {
        (Some(narrow), _) if fits_i32 => {
            Wholes::Narrow(lanes!(batch, &ranges, |lane, [low, _]| (low as u32)
                .wrapping_add(narrow[lane])
                .cast_signed()))
        }
        (narrow, wide) => {
            // Lanes that were not drawn are never selected.
            let (narrow, wide) =
                (narrow.unwrap_or_else(Lanes::new), wide.unwrap_or_else(Lanes::new));
            Wholes::Checked(lanes!(batch, &ranges, |lane, [low, last]| {
                low.wrapping_add(select(is_narrow(last), narrow[lane].into(), wide[lane]))
                    .cast_signed()
            }))
        }
    })
}

trait Word: Proposal + Default + Ord {
    /// The number of values and the products' threshold, both modulo the word's range.
    fn prepare(last: u64) -> [Self; 2];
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
fn offsets<W: Word>(batch: &Batch, ranges: &Constants<u64, 2>) -> Lanes<W> {
    let constants = per_lane!(batch.derive(ranges, |[_, last]| W::prepare(last)));
    let mut offsets = Lanes::new();
    batch.until_accepted(&constants, W::default(), &mut offsets, |batch, constants, out| {
        let words = batch.words::<W>(0);
        pass!(batch, out, constants, |lane, [count, threshold]| {
            let (high, low) = words[lane].product(count);
            select(low >= threshold, high, W::REJECTED)
        });
    });
    if !per_lane!(batch.any(&constants, |[count, _]| count == W::default())) {
        return offsets;
    }
    // A range as wide as the word takes the word itself.
    let words = batch.words::<W>(0);
    lanes!(batch, &constants, |lane, [count, _]| select(
        count == W::default(),
        words[lane],
        offsets[lane]
    ))
}
