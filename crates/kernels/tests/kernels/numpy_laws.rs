//! The laws of single values that take NumPy's names, against their exact distribution functions.

use std::f64::consts::PI;

use statrs::distribution::{self as law, ContinuousCDF, DiscreteCDF};
use statrs::function::beta::beta_reg;
use statrs::function::gamma::{gamma_lr, ln_gamma};
use tract_random_kernels::distributions::*;

use crate::edges::{draw, refused};
use crate::fit::fit;
use crate::laws::{COUNT, both_forms, continuous, discrete, double, phi};

const INF: f64 = f64::INFINITY;

/// The distribution function of a law on 0, 1, 2... with these weights, or with this total if they
/// are only its first.
fn cumulative(weights: impl Iterator<Item = f64>, total: Option<f64>) -> impl Fn(f64) -> f64 {
    let sums = Vec::from_iter(weights.scan(0.0, |sum, weight| {
        *sum += weight;
        Some(*sum)
    }));
    move |k| sums[(k as usize).min(sums.len() - 1)] / total.unwrap_or(sums[sums.len() - 1])
}

/// The mean of `term(j)` over a Poisson count of the mean `nonc / 2`.
pub fn poisson_mixture(nonc: f64, term: impl Fn(f64) -> f64) -> f64 {
    let weight =
        |j: f64| (j * (nonc / 2.0).max(1e-300).ln() - nonc / 2.0 - ln_gamma(j + 1.0)).exp();
    (0..60 + nonc as u32).map(|j| weight(j.into()) * term(j.into())).sum()
}

/// The distribution function of the noncentral F, to the last digits in both tails.
pub fn f_cdf([dfnum, dfden, nonc]: [f64; 3], x: f64) -> f64 {
    let (a, b, ratio) = (dfnum / 2.0, dfden / 2.0, x * (dfnum / dfden));
    // statrs takes an argument below 1e-15 for 0. There the first term of the series is enough.
    let lower = |a: f64, b: f64, t: f64| match t < 1e-12 {
        true => (a * t.ln() + ln_gamma(a + b) - ln_gamma(a + 1.0) - ln_gamma(b)).exp(),
        false => beta_reg(a, b, t),
    };
    poisson_mixture(nonc, |j| match ratio < 1.0 {
        true => lower(a + j, b, ratio / (1.0 + ratio)),
        false => 1.0 - lower(b, a + j, 1.0 / (1.0 + ratio)),
    })
}

#[test]
fn laws_by_inversion() {
    for (loc, scale) in [(1.0, 2.0), (-3e30, 1e30)] {
        continuous(laplace(loc, scale), |x| law::Laplace::new(loc, scale).unwrap().cdf(x));
        continuous(logistic(loc, scale), |x| 1.0 / (1.0 + ((loc - x) / scale).exp()));
        continuous(rayleigh(scale), |x| 1.0 - (-0.5 * (x / scale).powi(2)).exp());
    }
    for a in [0.2, 4.0, 1e4] {
        continuous(power(a), |x| x.min(1.0).powf(a));
    }
    let sample = draw::<f64>(logistic(0, 1), &[COUNT]).unwrap();
    assert!(fit(sample, |x| phi(x / 1.7)).is_err());
}

#[test]
fn wald_from_a_levy_law_to_a_normal() {
    for (mean, scale) in [(3.0, 2.0), (1.0, 50.0), (1e9, 1.0), (1e300, 1e-300), (1e-300, 1e-300)] {
        let cdf = |x: f64| {
            let root = (scale / x).sqrt();
            phi(root * (x / mean - 1.0))
                + (2.0 * scale / mean).exp() * phi(-root * (x / mean + 1.0))
        };
        double(wald(mean, scale), cdf);
    }
    double(wald(1.0, 1e20), |x| phi((x - 1.0) * 1e10));
    assert_eq!(draw::<f64>(wald(0.3, INF), &[99]).unwrap(), [0.3; 99]);
}

#[test]
fn von_mises_from_flat_to_a_point() {
    const STEPS: u32 = 400_000;
    let step = 2.0 * PI / f64::from(STEPS);
    for (mu, kappa) in [(3.0, 2.0), (0.0, 0.0), (-100.0, 1e-9), (-1.0, 0.3), (PI, 90.0)] {
        let density =
            |index| (kappa * (((f64::from(index) + 0.5) * step - PI - mu).cos() - 1.0)).exp();
        let sums = cumulative((0..STEPS).map(density), None);
        continuous(vonmises(mu, kappa), |x| sums((x + PI) / step));
    }
    for kappa in [1e12f64, 1e300] {
        double(vonmises(0.0, kappa), |x| phi(x * kappa.sqrt()));
    }
    assert_eq!(draw::<f64>(vonmises(2.0, INF), &[99]).unwrap(), [2.0; 99]);
    assert!(draw::<f64>(vonmises(1e300, 1.0), &[9999]).unwrap().iter().all(|x| x.abs() <= PI));
}

#[test]
fn f_and_the_noncentral_laws() {
    for (dfnum, dfden) in [(4.0, 9.0), (1.0, 1.0), (0.1, 30.0), (300.0, 0.2)] {
        double(f(dfnum, dfden), |x| f_cdf([dfnum, dfden, 0.0], x));
        for nonc in [0.0, 0.7, 20.0] {
            double(noncentral_f(dfnum, dfden, nonc), |x| f_cdf([dfnum, dfden, nonc], x));
        }
    }
    for (df, nonc) in [(3.0, 20.0), (1.5, 1.0), (1.0, 2.0), (0.6, 0.0), (0.6, 0.3), (0.1, 60.0)] {
        let lower = |a: f64, x: f64| {
            if x < 1e-12 { (a * x.ln() - ln_gamma(a + 1.0)).exp() } else { gamma_lr(a, x) }
        };
        double(noncentral_chisquare(df, nonc), |x| {
            poisson_mixture(nonc, |j| lower(df / 2.0 + j, x / 2.0))
        });
    }
    for df in [1e-9, 5.0] {
        double(noncentral_chisquare(df, 1e20), |x| phi((x - 1e20) / 2e10));
    }
    continuous(f(2.0, INF), |x| 1.0 - (-x).exp());
    // With next to no degrees of freedom, one side is always vastly the larger.
    let ends = draw::<f64>(f(1e-300, 3e-300), &[COUNT]).unwrap();
    assert!(ends.iter().all(|x| [0.0, f64::MAX].contains(x)));
    assert!(ends.iter().filter(|&&x| x > 0.0).count().abs_diff(COUNT / 4) < 1500);
}

#[test]
fn negative_binomial_counts() {
    for (n, p) in [(3.5, 0.3), (0.05, 0.001), (2000.0, 0.5), (1.0, 0.999)] {
        let exact = law::NegativeBinomial::new(n, p).unwrap();
        discrete(negative_binomial(n, p), 0, |k| exact.cdf(k as u64));
    }
    discrete(negative_binomial(1, 1e-17), 0, |k| 1.0 - (-k * 1e-17).exp());
    assert_eq!(draw::<u8>(negative_binomial(1e300, 1), &[99]).unwrap(), [0; 99]);
    refused::<i64>(negative_binomial(3, &[0.5, 1e-18]), &[2], &["p[1]", "n = 3", "9e18"]);
}

#[test]
fn hypergeometric_counts_by_every_method() {
    let ln_choose = |n: f64, k: f64| ln_gamma(n + 1.0) - ln_gamma(k + 1.0) - ln_gamma(n - k + 1.0);
    let urns: [[f64; 3]; 8] = [
        [40.0, 60.0, 25.0],
        [60.0, 40.0, 80.0],
        [20.0, 20.0, 20.0],
        [19.0, 21.0, 20.0],
        [3.0, 1e6, 5e5],
        [2000.0, 1e7, 60000.0],
        [1.0, 1.0, 1.0],
        [30000.0, 25000.0, 24000.0],
    ];
    for [good, bad, sample] in urns {
        let mass = |k: f64| match k <= good && sample - k <= bad {
            true => (ln_choose(good, k) + ln_choose(bad, sample - k)
                - ln_choose(good + bad, sample))
            .exp(),
            false => 0.0,
        };
        let cdf = cumulative((0..=sample as u32).map(|k| mass(k.into())), None);
        for good in both_forms(good) {
            discrete(hypergeometric(good, bad, sample), 0, &cdf);
        }
    }
    discrete(hypergeometric(1e15, 1e15, 1e15), 5e14 as i64, |k| phi(k / (1e15f64 / 8.0).sqrt()));
    discrete(hypergeometric(&[2e7], 1e15, 1e8), 0, |k| {
        law::Poisson::new(2.0).unwrap().cdf(k as u64)
    });
    assert_eq!(
        draw::<u8>(hypergeometric(&[0, 5, 0], &[0, 0, 5], &[0, 3, 3]), &[3]).unwrap(),
        [0, 3, 0]
    );
    refused::<i64>(hypergeometric(2, 3, &[5, 6]), &[2], &["nsample[1] = 6", "ngood + nbad = 5"]);
    refused::<i64>(hypergeometric(&[2.0, 2.5], 3, 1), &[2], &["ngood[1] = 2.5", "whole"]);
}

#[test]
fn counts_with_long_tails() {
    let from_one =
        |weight: &dyn Fn(f64) -> f64| Vec::from_iter((1..=2_000_000).map(|k| weight(k.into())));
    for p in [1e-3f64, 0.8, 0.99999] {
        discrete(logseries(p), 1, cumulative(from_one(&|k| p.powf(k) / k).into_iter(), None));
    }
    for a in [1.0001f64, 1.1, 2.5, 9.0] {
        // Far out, the sum is the integral from half a step further.
        let beyond = |k: f64| ((k + 0.5).powf(1.0 - a) - 2f64.powf(63.0 * (1.0 - a))) / (a - 1.0);
        let weights = from_one(&|k| k.powf(-a));
        let total = weights.iter().sum::<f64>() + beyond(2e6);
        let head = cumulative(weights.into_iter(), Some(total));
        discrete(zeta(a), 1, |k| if k < 1e6 { head(k) } else { 1.0 - beyond(k + 1.0) / total });
    }
    for sampler in [zeta(1.001), logseries(1.0f64.next_down())] {
        let huge = Vec::from_iter(
            draw::<i64>(sampler, &[COUNT]).unwrap().into_iter().filter(|&k| k > 1 << 50),
        );
        let odd = huge.iter().filter(|&&k| k % 2 == 1).count();
        assert!(
            huge.len() > 5000 && odd.abs_diff(huge.len() / 2) < huge.len() / 30,
            "{odd} of {}",
            huge.len()
        );
    }
    assert_eq!(draw::<u8>(zeta(INF), &[99]), draw::<u8>(logseries(0), &[99]));
    refused::<i64>(zeta(1), &[1], &["a = 1", "above 1"]);
    refused::<i64>(logseries(1), &[1], &["p = 1", "below 1"]);
}
