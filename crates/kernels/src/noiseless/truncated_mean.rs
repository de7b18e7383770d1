//! The mean of a truncated normal, by quadrature. The closed form cancels in a narrow range, and far
//! out in a tail.

use crate::math::exp;
use crate::simd::vectorised;

/// The first half of the 8-point Gauss-Legendre rule on [0, 1], as nodes and weights.
const HALF_RULE: [[f64; 2]; 4] = [
    [0.019855071751231884, 0.05061426814518813],
    [0.10166676129318664, 0.11119051722668724],
    [0.2372337950418355, 0.15685332293894363],
    [0.4082826787521751, 0.181341891689181],
];
const PANELS: usize = 16;

/// That rule on each of `PANELS` equal parts of [0, 1].
static RULE: [[f64; 2]; 8 * PANELS] = {
    let (mut rule, mut index) = ([[0.0; 2]; 8 * PANELS], 0);
    while index < rule.len() {
        let [node, weight] = HALF_RULE[index % 4];
        let node = if index % 8 < 4 { node } else { 1.0 - node };
        rule[index] = [((index / 8) as f64 + node) / PANELS as f64, weight / PANELS as f64];
        index += 1;
    }
    rule
};

/// A stretch of the density that starts at or beyond the normal's mean, and leads away from it.
struct Slope {
    /// In proportion to its probability, among slopes that start at one place.
    mass: f64,
    /// Half the distance from its start to its own mean. Halves never overflow.
    half_offset: f64,
}

impl Slope {
    /// `near` is its start's distance from the normal's mean, in units of `std`.
    fn new(near: f64, half_length: f64, std: f64) -> Slope {
        // It is cut off where the density has fallen by the factor exp(40).
        let half_cutoff = 40.0 / (near + (near * near + 80.0).sqrt());
        let half_length = half_length.min(half_cutoff * std).min(f64::MAX);
        let (length, mut heights) = (half_length / std * 2.0, [0.0; 8 * PANELS]);
        vectorised(
            &mut heights,
            #[inline(always)]
            |heights| {
                for (height, [node, weight]) in heights.iter_mut().zip(&RULE) {
                    *height = weight * exp(-node * length * (near + 0.5 * node * length));
                }
            },
        );
        let height: f64 = heights.iter().sum();
        let moment: f64 = heights.iter().zip(&RULE).map(|(height, [node, _])| height * node).sum();
        Slope { mass: 0.25 * half_length * height, half_offset: half_length * (moment / height) }
    }
}

/// The mean for checked parameters.
pub(crate) fn truncated_normal_mean([mean, std, low, high]: [f64; 4]) -> f64 {
    let half = |from: f64, to: f64| 0.5 * to - 0.5 * from;
    let beyond = |half_distance: f64| {
        Slope::new((half_distance / std * 2.0).min(1e150), half(low, high), std).half_offset
    };
    let (origin, half_offset) = if mean <= low {
        (low, beyond(half(mean, low)))
    } else if mean >= high {
        (high, -beyond(half(high, mean)))
    } else {
        let [up, down] = [half(mean, high), half(low, mean)].map(|half| Slope::new(0.0, half, std));
        let mass = (up.mass + down.mass).max(f64::from_bits(1));
        (mean, up.mass / mass * up.half_offset - down.mass / mass * down.half_offset)
    };
    (origin + half_offset + half_offset).clamp(low, high)
}
