//! What each distribution gives without noise, against its own samples and against exact values.

use std::collections::BTreeMap;

use tract_random_kernels::distributions::*;
use tract_random_kernels::ndarray::array;
use tract_random_kernels::{DType, Element, Result, Sampler, Stream};

use crate::catalogue::{SHAPE, bits, long_tail, ours};
use crate::edges::{draw, refused};
use crate::laws::COUNT;
use crate::numpy_laws::f_cdf;

const INF: f64 = f64::INFINITY;

fn quiet<T: Element>(sampler: Result<Sampler>, shape: &[usize]) -> Vec<T> {
    draw(sampler.map(Sampler::without_noise), shape).unwrap()
}

fn centre(sampler: Result<Sampler>) -> f64 {
    quiet(sampler, &[1])[0]
}

#[test]
fn no_stream_and_no_range_changes_it() {
    for (name, sampler) in ours().into_iter().chain(long_tail()) {
        let (sampler, len) = (sampler.without_noise(), SHAPE[0] * SHAPE[1]);
        let mut types = [DType::F64, DType::I64, DType::U64].into_iter();
        let found = types
            .find_map(|dtype| Some((dtype, bits(&sampler, dtype, Stream::new(1), 0..len).ok()?)));
        let (dtype, whole) = found.expect(name);
        assert_eq!(
            bits(&sampler, dtype, Stream::new(2), 1003..2111).unwrap(),
            whole[1003..2111],
            "{name}"
        );
        assert!(
            dtype != DType::F64 || whole.iter().all(|&bits| f64::from_bits(bits).is_finite()),
            "{name}"
        );
    }
}

#[test]
fn a_continuous_law_gives_the_mean_of_its_samples() {
    for sampler in [
        uniform(-2, 7),
        normal(3, 2),
        lognormal(0.5, 0.75),
        exponential(4),
        gumbel(1, 2),
        gamma(0.3, 2),
        beta(2, 5),
        student_t(5),
        chi_squared(3),
        weibull(0.7, 2),
        pareto(5, 2),
        triangular(-1, 0, 4),
        laplace(1, 2),
        logistic(1, 2),
        rayleigh(2),
        power(4),
        wald(3, 2),
        vonmises(-7.0, 30),
        f(4, 9),
        noncentral_chisquare(0.5, 3),
        noncentral_f(3, 20, 4),
        truncated_normal(1, 2, 0, 5),
        truncated_normal(0, 1, 40, INF),
        truncated_normal(0, 1, -3, -2),
        truncated_normal(2, 3, -INF, INF),
    ] {
        let (sample, mean) =
            (draw::<f64>(sampler.clone(), &[COUNT]).unwrap(), centre(sampler.clone()));
        let error = sample.iter().map(|x| x - mean).sum::<f64>();
        let spread = sample.iter().map(|x| (x - mean).powi(2)).sum::<f64>().sqrt();
        assert!(error.abs() < 5.0 * spread, "{sampler:?}: {mean}");
        assert_eq!(quiet::<f32>(sampler, &[5000]), [mean as f32; 5000]);
    }
    assert_eq!(quiet::<f64>(dirichlet(&[1e308, 0.0, 1e308]), &[3]), [0.5, 0.0, 0.5]);
    assert_eq!(
        quiet::<f32>(multivariate_normal(&[1, 2], array![[1, 1], [1, 1]]), &[2, 2]),
        [1.0, 2.0, 1.0, 2.0]
    );
}

#[test]
fn a_truncated_normals_mean_keeps_its_digits() {
    let close = |parameters: [f64; 4], exact: f64| {
        let [mean, std, low, high] = parameters;
        let ours = centre(truncated_normal(mean, std, low, high));
        assert!((ours / exact - 1.0).abs() < 1e-13, "{parameters:?}: {ours}");
    };
    close([0.0, 1.0, 0.0, INF], std::f64::consts::FRAC_2_PI.sqrt());
    close([-1e9, 1.0, 0.0, INF], 1e-9);
    close([1e9, 1.0, -5.0, 0.0], -1e-9);
    close([0.0, 1e300, -1e-300, 3e-300], 1e-300);
    close([0.0, 1.0, 7.0, 7.0], 7.0);
    assert_eq!(centre(truncated_normal(0.3, 1e308, -INF, INF)), 0.3);
}

#[test]
fn a_law_without_a_mean_gives_its_median() {
    assert_eq!([cauchy(3, 2), student_t(0.5), f(1e-9, 1e-9)].map(centre), [3.0, 0.0, 1.0]);
    assert_eq!(centre(pareto(0.5, 3)), 12.0);
    for (dfnum, dfden) in [(5.0, 2.0), (1.0, 1.999), (0.05, 1.0), (40.0, 0.02), (1.0, 1.0)] {
        for nonc in [0.0, 0.3, 50.0] {
            let share = f_cdf([dfnum, dfden, nonc], centre(noncentral_f(dfnum, dfden, nonc)));
            assert!((share - 0.5).abs() < 1e-10, "{dfnum} {dfden} {nonc}: {share}");
        }
    }
    assert!((centre(f(INF, 2)) * std::f64::consts::LN_2 - 1.0).abs() < 1e-11);
    assert_eq!([f(1e-300, 1), f(1, 1e-300)].map(centre), [0.0, f64::MAX]);
}

#[test]
fn a_discrete_law_gives_its_commonest_sample() {
    for (sampler, len) in [
        (bernoulli(0.6), 1),
        (poisson(3.5), 1),
        (binomial(12, 0.35), 1),
        (geometric(0.3), 1),
        (zipf(9, 1), 1),
        (negative_binomial(4.2, 0.5), 1),
        (hypergeometric(9, 14, 10), 1),
        (logseries(0.9), 1),
        (zeta(2), 1),
        (categorical(&[0.0, 2.0, 1.0], true), 2),
        (categorical(&[0.0, 2.0, 1.0], false), 2),
        (token(&[0.0, 2.0, 1.0], 3, 0, 1, 0), 1),
        // Rounding the means would give other counts.
        (multinomial_counts(4, &[0.7, 0.16, 0.14]), 3),
        (multivariate_hypergeometric(&[12, 3, 2], 4), 3),
    ] {
        let mut counts = BTreeMap::<_, usize>::new();
        for row in draw::<i64>(sampler.clone(), &[COUNT, len]).unwrap().chunks(len) {
            *counts.entry(row.to_vec()).or_default() += 1;
        }
        let commonest = counts.into_iter().max_by_key(|(_, count)| *count).unwrap().0;
        assert_eq!(quiet::<i64>(sampler.clone(), &[len]), commonest, "{sampler:?}");
    }
}

#[test]
fn the_lowest_value_wins_a_tie() {
    let modes = [
        (bernoulli(0.5), 0),
        (integer(-3, 9), -3),
        (poisson(3), 2),
        (poisson(0), 0),
        (poisson(1e18), 999_999_999_999_999_999),
        (binomial(9, 0.1), 0),
        (binomial(9, 0.3), 2),
        (binomial(9, 1), 9),
        (binomial(i64::MAX / 2, 0.5), i64::MAX / 4),
        (binomial(i64::MAX / 2, 1), i64::MAX / 2),
        (negative_binomial(4, 0.3), 6),
        (hypergeometric(3, 3, 3), 1),
        (zipf(9, 0), 1),
    ];
    for (sampler, mode) in modes {
        assert_eq!(quiet::<i64>(sampler.clone(), &[1]), [mode], "{sampler:?}");
    }
    assert_eq!(quiet::<u8>(categorical(&[-0.0, INF, 0.0, INF], false), &[4]), [1, 3, 0, 2]);
    assert_eq!(quiet::<u8>(token(&[0, 5, 5], 1, 0, 1, 0), &[2]), [1, 1]);
    assert_eq!(quiet::<u8>(multinomial_counts(5, &[0.25; 4]), &[4]), [1, 1, 1, 2]);
    assert_eq!(
        quiet::<i64>(multinomial_counts(9e18, &[0.25; 4]), &[4]).iter().sum::<i64>(),
        9e18 as i64
    );
}

#[test]
fn nothing_is_rearranged() {
    assert_eq!(quiet::<u8>(Ok(permutation()), &[2, 3]), [0, 1, 2, 0, 1, 2]);
    assert_eq!(quiet::<i32>(shuffle(array![[4, 3], [2, 1]], 1), &[2, 2]), [4, 3, 2, 1]);
}

#[test]
fn what_a_draw_refuses_is_still_refused() {
    let quiet = |sampler: Result<Sampler<'static>>| sampler.map(Sampler::without_noise);
    refused::<f32>(quiet(normal(0, &[1, -1])), &[2], &["std[1]"]);
    refused::<f32>(quiet(uniform(&[3], 1)), &[1], &["low[0]"]);
    refused::<u8>(quiet(poisson(300)), &[1], &["u8"]);
    refused::<f32>(quiet(dirichlet(&[0, 0])), &[2], &["whole row is 0"]);
    refused::<u8>(quiet(categorical(&[0.0, f64::NAN], true)), &[1], &["NaN"]);
    refused::<u8>(quiet(categorical(&[0.0, -INF], false)), &[2], &["1 possible"]);
    refused::<u8>(quiet(token(array![[0, 1]], &[-1], 0, 1, 0)), &[1], &["temperature"]);
    refused::<u8>(quiet(multinomial_counts(1, &[0.2, 0.2])), &[2], &["pvals"]);
}
