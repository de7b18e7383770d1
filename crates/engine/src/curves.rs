//! The activations that are made of one exponential, and the softmax.
//!
//! Each is plain arithmetic without branches, which the compiler turns into vectors. So an element has the same
//! bits at any width and in any place. Each is within 3e-7 of its value, or for a GELU below 0 of its input's size.
//! NaN passes through, the ends are reached, and a result below 1e-37 may be 0.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LOG2_E};

use crate::simd::{Loop, Simd, fold, sum, vectorised};

#[inline(always)]
fn polynomial<S: Simd, const N: usize>(x: f32, highest_first: [f32; N]) -> f32 {
    let mut sum = highest_first[0];
    for coefficient in &highest_first[1..] {
        sum = S::mul_add(sum, x, *coefficient);
    }
    sum
}

/// For `x <= 0`, a power of two `s` and a small `q` with `exp(x) = s + s * q`.
#[inline(always)]
fn exp_parts<S: Simd>(x: f32) -> (f32, f32) {
    /// Adding this rounds to a whole number, which then stands in the low bits with the exponent's bias.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32 + 127.0;
    /// `ln 2` as a short number, whose multiples are exact, and the rest.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    /// The minimax fit of `(exp(r) - 1 - r) / r²` within half of `ln 2` from 0.
    const FIT: [f32; 5] = [0.001_394_655_4, 0.008_366_644, 0.041_666_28, 0.166_665_42, 0.5];
    // From here down the power is 2^-127, whose bits are those of 0.
    let x = if x < -88.0 { -88.0 } else { x };
    let rounded = S::mul_add(x, LOG2_E, ROUNDER);
    let whole = rounded - ROUNDER;
    let rest = S::mul_add(whole, -LN_2[1], S::mul_add(whole, -LN_2[0], x));
    (
        f32::from_bits(rounded.to_bits() << 23),
        S::mul_add(polynomial::<S, 5>(rest, FIT), rest * rest, rest),
    )
}

/// `exp(x)` for `x <= 0`.
#[inline(always)]
fn exp<S: Simd>(x: f32) -> f32 {
    let (power, small) = exp_parts::<S>(x);
    S::mul_add(power, small, power)
}

/// `exp(x) - 1` for `x <= 0`.
#[inline(always)]
fn exp_m1<S: Simd>(x: f32) -> f32 {
    let (power, small) = exp_parts::<S>(x);
    S::mul_add(power, small, power - 1.0)
}

#[inline(always)]
fn logistic<S: Simd>(x: f32) -> f32 {
    let small = exp::<S>(-x.abs());
    (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
}

#[inline(always)]
pub(crate) fn hyperbolic_tangent<S: Simd>(x: f32) -> f32 {
    let less = exp_m1::<S>(-2.0 * x.abs());
    (less / (less + 2.0)).copysign(x)
}

/// `ln(erfc(x))` for `x >= 0`. Beyond 4, where the error function is 1, it only falls on.
#[inline(always)]
fn ln_erfc<S: Simd>(x: f32) -> f32 {
    /// The fit of `ln(erfc(x)) / x` from 0 to 4 that gives the error function the least relative error.
    const FIT: [f32; 8] = [
        -3.050_688_4e-5,
        3.151_421e-4,
        -1.090_980_5e-3,
        -3.923_728_4e-4,
        0.019_427_978,
        -0.102_841_78,
        -0.636_614,
        -FRAC_2_SQRT_PI,
    ];
    x * polynomial::<S, 8>(if x < 4.0 { x } else { 4.0 }, FIT)
}

macro_rules! in_place {
    ($(#[$doc:meta])* $name:ident, |$x:ident| $value:expr) => {
        $(#[$doc])*
        pub(crate) fn $name(values: &mut [f32]) {
            struct Each<'a>(&'a mut [f32]);

            impl Loop for Each<'_> {
                #[inline(always)]
                fn run<S: Simd>(self, _: S) {
                    for value in self.0 {
                        let $x = *value;
                        *value = $value;
                    }
                }
            }

            vectorised(Each(values));
        }
    };
}

in_place!(sigmoid, |x| logistic::<S>(x));
in_place!(silu, |x| x * logistic::<S>(x));
in_place!(tanh, |x| hyperbolic_tangent::<S>(x));
in_place!(erf, |x| exp_m1::<S>(ln_erfc::<S>(x.abs())).copysign(x));
in_place!(gelu, |x| {
    let tail = 0.5 * exp::<S>(ln_erfc::<S>(x.abs() * FRAC_1_SQRT_2));
    x * if x < 0.0 { tail } else { 1.0 - tail }
});
in_place!(
    /// The approximation of GELU by tanh.
    tanh_gelu,
    |x| x * logistic::<S>(x * S::mul_add(x * x, 0.044_715, 1.0) * (FRAC_2_SQRT_PI * std::f32::consts::SQRT_2))
);

in_place!(
    /// The cheaper one that some models have, with a square in place of the cube.
    squared_tanh_gelu,
    |x| x * logistic::<S>(x * S::mul_add(x, 0.044_715, 1.0) * (FRAC_2_SQRT_PI * std::f32::consts::SQRT_2))
);
in_place!(hard_swish, |x| x * S::mul_add(x, 1.0 / 6.0, 0.5).clamp(0.0, 1.0));

/// Turns scores into weights. `sink` is one more score, which gets no place in the result.
#[inline(always)]
pub(crate) fn softmax<S: Simd>(scores: &mut [f32], sink: Option<f32>) {
    let largest = fold(
        scores,
        sink.unwrap_or(f32::NEG_INFINITY),
        |score| score,
        |a, b| if a > b { a } else { b },
    );
    for score in scores.iter_mut() {
        *score = exp::<S>(*score - largest);
    }
    let mut total = sum(scores, |weight| weight);
    if let Some(sink) = sink {
        total += exp::<S>(sink - largest);
    }
    let factor = total.recip();
    scores.iter_mut().for_each(|weight| *weight *= factor);
}

#[cfg(test)]
mod tests {
    use tract_random_kernels::InstructionSet;

    use super::*;

    type Curve = (fn(&mut [f32]), fn(f64) -> f64);

    const CURVES: [Curve; 6] = [
        (sigmoid, |x| 1.0 / (1.0 + (-x).exp())),
        (silu, |x| x / (1.0 + (-x).exp())),
        (tanh, f64::tanh),
        (erf, libm::erf),
        (gelu, |x| 0.5 * x * libm::erfc(-x / 2f64.sqrt())),
        (tanh_gelu, |x| {
            0.5 * x
                * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x * x * x)).tanh())
        }),
    ];

    #[test]
    fn each_curve_is_close_on_every_instruction_set() {
        let sizes = (0..=f32::INFINITY.to_bits()).step_by(1 << 15).map(f32::from_bits);
        let inputs = Vec::from_iter(sizes.flat_map(|x| [x, -x]).chain([f32::NAN]));
        for set in InstructionSet::available() {
            for (index, (curve, exact)) in CURVES.into_iter().enumerate() {
                let mut values = inputs.clone();
                set.scope(|| curve(&mut values));
                for (&x, &y) in inputs.iter().zip(&values) {
                    let (right, is_gelu) = (exact(x.into()), index >= 4);
                    let bound = 3e-7 * if is_gelu { x.abs().into() } else { right.abs() }
                        + 1e-37 * f64::from(x.abs().max(1.0));
                    let is_same = y == right as f32 || y.is_nan() && right.is_nan();
                    assert!(
                        is_same || (f64::from(y) - right).abs() <= bound,
                        "curve {index} at {x}: {y}, not {right}"
                    );
                }
            }
        }
    }

    #[test]
    fn the_ends_are_reached_and_zero_keeps_its_sign() {
        for (curve, ends) in [
            (sigmoid as fn(&mut [f32]), [0.0, 1.0, 0.5]),
            (tanh, [-1.0, 1.0, -0.0]),
            (erf, [-1.0, 1.0, -0.0]),
        ] {
            let mut values = [-100.0, 100.0, -0.0];
            curve(&mut values);
            assert_eq!(values.map(f32::to_bits), ends.map(f32::to_bits));
        }
    }
}
