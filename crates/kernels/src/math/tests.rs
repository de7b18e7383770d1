//! The error bounds of the elementary functions, against the standard library's `f64` ones.
//!
//! For `f64` itself the standard library errs by up to one more ULP, which the bounds include.

use super::*;
use crate::batch::exponential;

const POINTS: u64 = 1 << 20;

/// The worst error in ULP over about a million floats, evenly spaced by their bits.
macro_rules! sweep {
    ($float:ident, $from:expr, $to:expr, $ours:expr, $exact:expr) => {{
        let (from, to) =
            (u64::from(($from as $float).to_bits()), u64::from(($to as $float).to_bits()));
        let step = ((to - from) / POINTS) | 1;
        let errors = (0..=(to - from) / step).map(|index| {
            let x = $float::from_bits((from + index * step) as _);
            let exact: f64 = $exact(f64::from(x));
            let size = (exact as $float).abs();
            (f64::from($ours(x)) - exact).abs() / f64::from(size.next_up() - size)
        });
        errors
            .fold(0.0, |worst: f64, error| if error <= worst { worst } else { error.min(f64::MAX) })
    }};
}

/// `ln(1 + x) - x` by its series where the direct form cancels.
fn exact_ln_1p_minus(x: f64) -> f64 {
    if x.abs() > 0.5 {
        x.ln_1p() - x
    } else {
        -x * x * (2..70).rev().fold(0.0, |sum, k| 1.0 / f64::from(k) - x * sum)
    }
}

macro_rules! error_bounds {
    ($test:ident, $float:ident, $exp_range:expr) => {
        #[test]
        #[allow(clippy::unnecessary_cast, clippy::useless_conversion)]
        fn $test() {
            let quarter = std::f64::consts::FRAC_PI_4;
            let errors = [
                ("ln", 2.0, sweep!($float, $float::MIN_POSITIVE, $float::MAX, ln, f64::ln)),
                ("ln near 1", 2.0, sweep!($float, 0.25, 4.0, ln, f64::ln)),
                ("exp", 2.0, sweep!($float, 1e-9, $exp_range.1, exp, f64::exp)),
                ("exp to underflow", 2.0, sweep!($float, -1e-9, $exp_range.0, exp, f64::exp)),
                ("sin", 2.0, sweep!($float, 1e-9, quarter, |x| sin_cos(x).0, f64::sin)),
                ("cos", 2.0, sweep!($float, 1e-9, quarter, |x| sin_cos(x).1, f64::cos)),
                ("ln_1p_minus", 16.0, sweep!($float, 1e-9, 1e9, ln_1p_minus, exact_ln_1p_minus)),
                (
                    "ln_1p_minus below 0",
                    16.0,
                    sweep!($float, -1e-9, -0.999, ln_1p_minus, exact_ln_1p_minus),
                ),
            ];
            assert!(errors.iter().all(|(_, bound, error)| error <= bound), "{errors:#.2?}");
            assert_eq!(
                [$float::NEG_INFINITY, 0.0, $float::INFINITY].map(exp),
                [0.0, 1.0, $float::INFINITY]
            );
        }
    };
}

error_bounds!(single_precision_error_bounds, f32, (-110.0, 88.7));
error_bounds!(double_precision_error_bounds, f64, (-750.0, 709.7));

#[test]
#[allow(clippy::unnecessary_cast, clippy::useless_conversion)]
fn error_bounds_of_the_functions_that_only_f64_has() {
    let errors = [
        ("exp_m1", 8.0, sweep!(f64, -1e-300, -750.0, exp_m1, f64::exp_m1)),
        ("exp_m1 near its seam", 8.0, sweep!(f64, -0.1, -2.0, exp_m1, f64::exp_m1)),
        ("atan", 3.0, sweep!(f64, -1e-300, -1e300, atan, f64::atan)),
        ("atan near its seams", 3.0, sweep!(f64, 0.1, 10.0, atan, f64::atan)),
    ];
    assert!(errors.iter().all(|(_, bound, error)| error <= bound), "{errors:#.2?}");
}

#[test]
fn the_tails_end_where_the_docs_say() {
    let exponentials = [
        [0, u32::MAX].map(|word| exponential::<f32>(word).into()),
        [0, u64::MAX].map(exponential::<f64>),
    ];
    let ends = exponentials.map(|[most, least]: [f64; 2]| {
        format!("{most:.2} {:.2} {:.2} {:.2}", (2.0 * most).sqrt(), -most.ln(), -least.ln())
    });
    // The exponential's end, the normal's, and the Gumbel's two.
    assert_eq!(ends, ["21.49 6.56 -3.07 21.49", "36.74 8.57 -3.60 36.74"]);
}

#[test]
fn integer_helpers_are_exact() {
    for (a, b) in [
        (u64::MAX, u64::MAX),
        (0x1234_5678_9abc_def0, 0xfedc_ba98_7654_3210),
        (1 << 32, u32::MAX.into()),
    ] {
        let product = u128::from(a) * u128::from(b);
        assert_eq!(wide_product(a, b), ((product >> 64) as u64, product as u64));
    }
    assert_eq!(
        [0.0, 4_294_967_297.0, 4e18].map(whole_to_i64),
        [0, 4_294_967_297, 4_000_000_000_000_000_000]
    );
}
