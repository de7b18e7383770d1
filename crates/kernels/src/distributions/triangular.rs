use super::prelude::*;
use crate::methods::foreign;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "triangular",
    summary: "A triangle over [low, high] that peaks at mode (by rand_distr)",
    parameters: &[
        ParameterInfo::new("low", Domain::LOCATION),
        ParameterInfo::new("mode", Domain::LOCATION),
        ParameterInfo::new("high", Domain::LOCATION),
    ],
    support: Support::Continuous,
    method: Method::Reals(draw, draw),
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

fn draw<F: Real>(batch: &Batch, arguments: &Arguments, out: &mut Column<F>) -> Result<()> {
    foreign::reals(batch, arguments, out, |[low, mode, high]| {
        if mode < low || mode > high {
            return Err(format!(
                "low ≤ mode ≤ high must hold, with mode = {mode:?} and high = {high:?}"
            ));
        }
        // On the unit interval no product overflows or underflows.
        let (half_low, half_width) = (0.5 * low, 0.5 * high - 0.5 * low);
        let peak = if half_width > 0.0 { (0.5 * mode - half_low) / half_width } else { 0.0 };
        let unit =
            rand_distr::Triangular::new(0.0, 1.0, peak).map_err(|error| error.to_string())?;
        Ok(rand::distr::Distribution::map(unit, move |t: f64| {
            (2.0 * (half_low + half_width * t)).clamp(low, high)
        }))
    })
}
