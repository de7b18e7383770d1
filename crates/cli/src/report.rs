//! How tensors, samples and warnings are shown.

use std::fmt::Write;
use std::io::Write as _;

use anyhow::Result;
use tract_random_runtime::Tensor;
use tract_random_runtime::internal::{Number, numbers, type_name};

/// Prints to stderr, which may be closed.
pub(crate) fn warn(message: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "warning: {message}");
}

/// Six significant digits, or all of a whole number's.
pub(crate) fn number(value: f64) -> String {
    if value.fract() == 0.0 && value.abs() < 1e15 {
        return format!("{value}");
    }
    format!("{:?}", format!("{value:.5e}").parse().unwrap_or(value))
}

/// The range and the first moments of some values.
struct Moments {
    min: f64,
    max: f64,
    mean: f64,
    std: f64,
    skewness: f64,
    excess_kurtosis: f64,
}

impl Moments {
    fn of(values: impl ExactSizeIterator<Item = f64> + Clone) -> Moments {
        let (min, max) =
            values.clone().fold((f64::INFINITY, f64::NEG_INFINITY), |(min, max), value| {
                (min.min(value), max.max(value))
            });
        // Relative to the range, so that no power overflows or cancels.
        let (middle, reach) =
            (min / 2.0 + max / 2.0, (max / 2.0 - min / 2.0).max(f64::MIN_POSITIVE));
        let (count, scaled) = (values.len() as f64, values.map(|value| (value - middle) / reach));
        let mean = scaled.clone().sum::<f64>() / count;
        let add_powers = |[second, third, fourth]: [f64; 3], value: f64| {
            let square = (value - mean) * (value - mean);
            [second + square, third + square * (value - mean), fourth + square * square]
        };
        let [second, third, fourth] = scaled.fold([0.0; 3], add_powers).map(|sum| sum / count);
        let (skewness, excess_kurtosis) =
            (third / second.powf(1.5), fourth / (second * second) - 3.0);
        Moments {
            min,
            max,
            mean: middle + mean * reach,
            std: second.sqrt() * reach,
            skewness,
            excess_kurtosis,
        }
    }

    fn line(&self) -> String {
        format!(
            "mean {}, std {}, min {}, max {}",
            number(self.mean),
            number(self.std),
            number(self.min),
            number(self.max)
        )
    }
}

/// One line on a tensor.
pub(crate) fn summary(tensor: &Tensor) -> String {
    let values = numbers(tensor)
        .map_or_else(|_| String::new(), |numbers| values(numbers.map(Number::to_f64)));
    format!("{} {:?}{values}", type_name(tensor.datum_type()), tensor.shape())
}

fn values(reals: impl ExactSizeIterator<Item = f64> + Clone) -> String {
    const SHOWN: usize = 4;
    let more = if reals.len() > SHOWN { ", ..." } else { "" };
    let first: Vec<_> = reals.clone().take(SHOWN).map(number).collect();
    let rest = match reals.clone().filter(|value| !value.is_finite()).count() {
        _ if first.is_empty() => return String::new(),
        0 => Moments::of(reals).line(),
        count => format!("{count} values are not finite"),
    };
    format!("  [{}{more}]  {rest}", first.join(", "))
}

/// Moments and a histogram of at least one value.
pub(crate) fn statistics(
    values: impl ExactSizeIterator<Item = f64> + Clone,
    whole: bool,
) -> Result<String> {
    const BINS: usize = 20;
    const BAR: usize = 50;
    let moments = Moments::of(values.clone());
    let mut text = moments.line() + "\n";
    if moments.std > 0.0 {
        writeln!(
            text,
            "skewness {}, excess kurtosis {}",
            number(moments.skewness),
            number(moments.excess_kurtosis)
        )?;
    }
    // A few outliers would leave all else in one bin, so the outer bins take them in.
    let mut probe: Vec<f64> = values.clone().step_by(values.len().div_ceil(100_000)).collect();
    probe.sort_by(f64::total_cmp);
    let (inner_min, inner_max) =
        (probe[probe.len() / 100], probe[probe.len() - 1 - probe.len() / 100]);
    let heavy_tails = moments.max / 8.0 - moments.min / 8.0 > inner_max / 2.0 - inner_min / 2.0
        && inner_min < inner_max;
    let (low, high) = if heavy_tails { (inner_min, inner_max) } else { (moments.min, moments.max) };

    let width = high / BINS as f64 - low / BINS as f64;
    let width = if whole { width.floor() + 1.0 } else { width.max(f64::MIN_POSITIVE) };
    let bin = |value: f64| {
        ((value.clamp(low, high) / 2.0 - low / 2.0) / width * 2.0).min(BINS as f64 - 1.0) as usize
    };
    let mut counts = vec![0usize; bin(high) + 1];
    values.for_each(|value| counts[bin(value)] += 1);
    let most = counts.iter().copied().max().unwrap_or(1);
    for (index, &count) in counts.iter().enumerate() {
        let edge = number(2.0 * (low / 2.0 + index as f64 * (width / 2.0)));
        writeln!(text, "{edge:>14} {:<BAR$} {count}", "#".repeat((count * BAR).div_ceil(most)))?;
    }
    if heavy_tails {
        writeln!(text, "The first and the last bin hold the tails too.")?;
    }
    Ok(text)
}
