//! A goodness-of-fit test against an exact distribution function.

/// Each comparison raises a false alarm with a probability of about 4e-8.
const LIMIT: f64 = 5.5;

/// Compares counts with `cdf`, both cumulatively (down to 50 values in either tail) and bin by bin.
/// `cdf(x)` is the probability of a sample that is at most `x`, so it must allow for rounding.
pub fn fit(mut sample: Vec<f64>, cdf: impl Fn(f64) -> f64) -> Result<(), String> {
    if let Some(value) = sample.iter().find(|value| !value.is_finite()) {
        return Err(format!("it holds {value}"));
    }
    sample.sort_unstable_by(f64::total_cmp);
    let (len, total) = (sample.len(), sample.len() as f64);
    let tail = (0..6).map(|doubling| 50 << doubling);
    let ranks = tail
        .clone()
        .chain((1..100).map(|percent| percent * len / 100))
        .chain(tail.map(|rank| len - rank));
    let mut edges: Vec<f64> = ranks.map(|rank| sample[rank]).collect();
    edges.sort_by(f64::total_cmp);
    edges.dedup();

    let score = |count: usize, probability: f64| {
        let variance = total * probability * (1.0 - probability);
        (count as f64 - total * probability) / (variance.max(0.0) + 1.0).sqrt()
    };
    let (mut counted, mut covered) = (0, 0.0);
    for edge in edges {
        let (count, probability) = (sample.partition_point(|&value| value <= edge), cdf(edge));
        let scores = [score(count, probability), score(count - counted, probability - covered)];
        if !scores.iter().all(|score| score.abs() < LIMIT) {
            return Err(format!(
                "{count} values are at most {edge:e}, against {:.1}: scores {scores:.1?}",
                total * probability
            ));
        }
        (counted, covered) = (count, probability);
    }
    Ok(())
}

/// Whether the correlation of two samples' ranks is within chance.
pub fn uncorrelated(a: &[f64], b: &[f64]) -> bool {
    let ranks = |sample: &[f64]| {
        let mut sorted = sample.to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        let midrank = |value: &f64| {
            sorted.partition_point(|other| other < value)
                + sorted.partition_point(|other| other <= value)
        };
        sample.iter().map(|value| midrank(value) as f64 - sample.len() as f64).collect::<Vec<_>>()
    };
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let (a, b) = (ranks(a), ranks(b));
    (dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt()).abs() * (a.len() as f64).sqrt() < LIMIT
}
