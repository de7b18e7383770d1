use rand_distr::Distribution as _;

use super::prelude::*;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "triangular",
    summary: "A triangle over [low, high] that peaks at mode (by rand_distr)",
    parameters: &[
        ParameterInfo::new("low", Domain::LOCATION),
        ParameterInfo::new("mode", Domain::LOCATION),
        ParameterInfo::new("high", Domain::LOCATION),
    ],
    support: Support::Continuous,
    core: OutputCore::Scalar,
    method: Method::continuous::<ByRand<Triangular, 3>, 3>(),
};

/// The triangular distribution, whose density rises from `low` to `mode` and falls to `high`.
///
/// It is sampled by `rand_distr`, so its values may differ between platforms.
///
/// ```
/// # use tract_random_kernels::distributions::triangular;
/// let x = triangular(0.0, 1.0, 4.0)?.sample::<f32>(42, &[100])?;
/// assert!(x.iter().all(|&x| (0.0..=4.0).contains(&x)));
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn triangular<'a>(
    low: impl Into<Parameter<'a>>,
    mode: impl Into<Parameter<'a>>,
    high: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [low.into(), mode.into(), high.into()])
}

struct Triangular;

impl RandLaw<f64, 3> for Triangular {
    fn check(batch: &Batch, arguments: &Arguments, parameters: &Constants<f64, 3>) -> Result<()> {
        let unordered =
            per_lane!(batch.find(parameters, |[low, mode, high]| (mode < low) | (mode > high)));
        unordered.map_or(Ok(()), |lane| {
            let [_, mode, high] = parameters.lane(lane);
            let requirement =
                format!("low ≤ mode ≤ high must hold, with mode = {mode:?} and high = {high:?}");
            Err(arguments.refuse(batch, 0, lane, requirement))
        })
    }

    fn law([low, mode, high]: [f64; 3]) -> Option<impl rand_distr::Distribution<f64>> {
        // It is drawn on the unit interval, where no product overflows or underflows.
        let (half_low, half_width) = (0.5 * low, 0.5 * high - 0.5 * low);
        let peak = if half_width > 0.0 { (0.5 * mode - half_low) / half_width } else { 0.0 };
        let unit = rand_distr::Triangular::new(0.0, 1.0, peak).ok()?;
        Some(unit.map(move |t: f64| (2.0 * (half_low + half_width * t)).clamp(low, high)))
    }

    fn noiseless([low, mode, high]: [f64; 3]) -> f64 {
        ((low / 4.0 + mode / 4.0 + high / 4.0) / 0.75).clamp(low, high)
    }
}
