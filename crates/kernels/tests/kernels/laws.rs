//! Every distribution against its exact law, on every branch of its method.

use statrs::distribution::{self as law, ContinuousCDF, DiscreteCDF};
use statrs::function::erf::erfc;
use tract_random_kernels::distributions::*;
use tract_random_kernels::half::{bf16, f16};
use tract_random_kernels::{Element, Generator, Number, Parameter, Result, Sampler, Stream};

use crate::fit::{fit, uncorrelated};

pub const COUNT: usize = 400_000;
const INF: f64 = f64::INFINITY;

pub fn streams() -> impl Iterator<Item = Stream> {
    Generator::ALL.iter().map(|&generator| Stream::new(2026).with_generator(generator))
}

pub fn draw<T: Element>(sampler: &Sampler, stream: Stream, shape: &[usize]) -> Vec<f64> {
    sampler
        .sample::<T>(stream, shape)
        .unwrap()
        .iter()
        .map(|&value| Number::from(value).to_f64())
        .collect()
}

/// Holds `f32` and `f64` samples against the law, on both generators.
#[track_caller]
pub fn continuous(sampler: Result<Sampler>, cdf: impl Fn(f64) -> f64) {
    let sampler = sampler.unwrap();
    for stream in streams() {
        let rounded = |x: f64| cdf(x / 2.0 + f64::from((x as f32).next_up()) / 2.0);
        fit(draw::<f32>(&sampler, stream, &[COUNT]), rounded)
            .unwrap_or_else(|why| panic!("f32 {:?} {stream:?}: {why}", sampler.parameters()));
    }
    double(Ok(sampler), cdf);
}

#[track_caller]
pub fn double(sampler: Result<Sampler>, cdf: impl Fn(f64) -> f64) {
    let sampler = sampler.unwrap();
    for stream in streams() {
        fit(draw::<f64>(&sampler, stream, &[COUNT]), &cdf)
            .unwrap_or_else(|why| panic!("f64 {:?} {stream:?}: {why}", sampler.parameters()));
    }
}

/// Holds `sample - base` against `cdf`.
#[track_caller]
pub fn discrete(sampler: Result<Sampler>, base: i64, cdf: impl Fn(f64) -> f64) {
    let sampler = sampler.unwrap();
    for stream in streams() {
        let sample = sampler
            .sample::<i64>(stream, &[COUNT])
            .unwrap()
            .iter()
            .map(|&value| (value - base) as f64)
            .collect();
        fit(sample, &cdf)
            .unwrap_or_else(|why| panic!("{:?} {stream:?}: {why}", sampler.parameters()));
    }
}

/// The number, and a tensor of it, which may take another method.
pub fn both_forms(value: f64) -> [Parameter<'static>; 2] {
    [value.into(), vec![value].into()]
}

pub fn phi(z: f64) -> f64 {
    erfc(-z / 2f64.sqrt()) / 2.0
}

#[test]
fn the_fit_rejects_wrong_laws() {
    let sample =
        |sampler: Result<Sampler>| draw::<f32>(&sampler.unwrap(), Stream::new(1), &[COUNT]);
    assert_eq!(fit(sample(normal(0.0, 1.0)), phi), Ok(()));
    assert!(fit(sample(normal(0.02, 1.0)), phi).is_err());
    assert!(fit(sample(normal(0.0, 1.02)), phi).is_err());
    assert!(fit(sample(truncated_normal(0.0, 1.0, -3.5, 3.5)), phi).is_err());
    assert!(
        fit(sample(poisson(100.3)), |k| law::Poisson::new(100.0).unwrap().cdf(k as u64)).is_err()
    );
    let values = sample(normal(0.0, 1.0));
    let echo: Vec<f64> = values.windows(2).map(|pair| pair[1] + 0.02 * pair[0]).collect();
    assert!(!uncorrelated(&values[..COUNT - 1], &echo));
}

#[test]
fn uniform_ranges() {
    for (low, high) in [(0.0, 1.0), (-2.0, 6.0), (-3e38, 3e38), (1e-30, 2e-30), (-5.0, -4.0)] {
        continuous(uniform(low, high), |x| (x - low) / (high - low));
    }
    double(uniform(f64::MIN, f64::MAX), |x| x / f64::MAX / 2.0 + 0.5);
}

#[test]
fn narrow_uniform_ranges_are_flat() {
    for stream in streams() {
        for low in [1f32, -1.5, 0.0] {
            let values: Vec<f32> =
                std::iter::successors(Some(low), |value| Some(value.next_up())).take(6).collect();
            let sample = draw::<f32>(&uniform(low, values[5]).unwrap(), stream, &[COUNT]);
            fit(sample, |x| {
                values.iter().filter(|&&value| f64::from(value) <= x).count() as f64 / 5.0
            })
            .unwrap_or_else(|why| panic!("from {low}: {why}"));
        }
        let step = f64::from(f16::EPSILON);
        fit(draw::<f16>(&uniform(1.0, 1.0 + 5.0 * step).unwrap(), stream, &[COUNT]), |x| {
            (x + step - 1.0) / (5.0 * step)
        })
        .unwrap();
    }
}

#[test]
fn half_precision_laws() {
    for stream in streams() {
        let above = |x: f64| {
            f16::from_bits(f16::from_f64(x).to_bits().wrapping_add_signed(if x < 0.0 {
                -1
            } else {
                1
            }))
            .to_f64()
        };
        fit(draw::<f16>(&uniform(-2.0, 6.0).unwrap(), stream, &[COUNT]), |x| {
            (above(x) + 2.0) / 8.0
        })
        .unwrap();
        fit(draw::<f16>(&normal(1.0, 3.0).unwrap(), stream, &[COUNT]), |x| {
            phi(((x + above(x)) / 2.0 - 1.0) / 3.0)
        })
        .unwrap();
        let above = |x: f64| bf16::from_bits(bf16::from_f64(x).to_bits() + 1).to_f64();
        fit(draw::<bf16>(&uniform(0.0, 1.0).unwrap(), stream, &[COUNT]), above).unwrap();
        fit(draw::<bf16>(&exponential(2.0).unwrap(), stream, &[COUNT]), |x| {
            1.0 - (-(x + above(x))).exp()
        })
        .unwrap();
    }
}

#[test]
fn normal_and_lognormal() {
    for (mean, std) in [(0.0, 1.0), (-7.0, 0.01), (0.0, 1e-30), (-1e38, 3e37)] {
        continuous(normal(mean, std), |x| phi((x - mean) / std));
    }
    continuous(lognormal(0.5, 0.75), |x| phi((x.ln() - 0.5) / 0.75));
    continuous(lognormal(0.0, 12.0), |x| phi(x.ln() / 12.0));
}

#[test]
fn exponential_and_gumbel() {
    for rate in [2.0, 1e-20, 1e20] {
        continuous(exponential(rate), |x| law::Exp::new(rate).unwrap().cdf(x));
    }
    continuous(exponential(2e-39), |x| 1.0 - (-2e-39 * x).exp());
    continuous(gumbel(1.0, 2.0), |x| law::Gumbel::new(1.0, 2.0).unwrap().cdf(x));
}

#[test]
fn truncated_normal_on_every_proposal() {
    let normal = [(-2.0, 2.0), (-INF, INF), (-0.01, INF), (-INF, 1.0), (-0.1, 2.41)];
    let exponential = [(0.0, INF), (0.5, 3.0), (6.0, 7.0), (-INF, -3.0), (-30.0, -25.0)];
    let flat = [(-1.0, 1.4), (-0.01, 2.4), (0.0, 1.4), (-2.0, -1.5), (10.0, 10.1), (-1e-3, 1e-3)];
    for (a, b) in normal.into_iter().chain(exponential).chain(flat) {
        // The smaller tail is the exact one.
        let tail = |z: f64| if a > 0.0 { -phi(-z) } else { phi(z) };
        continuous(truncated_normal(1.0, 2.0, 1.0 + 2.0 * a, 1.0 + 2.0 * b), |x| {
            (tail((x - 1.0) / 2.0) - tail(a)) / (tail(b) - tail(a))
        });
    }
    // A million deviations out, the law is exponential to twelve digits.
    continuous(truncated_normal(-1e6, 1.0, 0.0, INF), |x| 1.0 - (-1e6 * x).exp());
}

#[test]
fn gamma_from_tiny_to_huge() {
    for alpha in [0.125, 0.5, 0.999, 1.0, 2.5, 50.0, 1e4] {
        continuous(gamma(alpha, 2.0), |x| law::Gamma::new(alpha, 0.5).unwrap().cdf(x));
    }
    // For x far below 1, P(X ≤ x) = x^alpha / Γ(1 + alpha).
    for alpha in [1e-2, 1e-4] {
        let small = |x: f64| (alpha * x.ln()).exp() / statrs::function::gamma::gamma(1.0 + alpha);
        for stream in streams() {
            let sample = draw::<f32>(&gamma(alpha, 1.0).unwrap(), stream, &[COUNT])
                .into_iter()
                .map(|x| x.max(1e-35))
                .collect();
            fit(sample, |x| {
                if x < 1e-9 { small(x) } else { law::Gamma::new(alpha, 1.0).unwrap().cdf(x) }
            })
            .unwrap();
        }
    }
    // The scale brings back values that would underflow without it.
    let zeros = draw::<f32>(&gamma(0.01, 1e30).unwrap(), Stream::new(1), &[COUNT])
        .into_iter()
        .map(|x| f64::from(x > 0.0))
        .collect();
    fit(zeros, |positive| {
        if positive == 0.0 {
            7e-76f64.powf(0.01) / statrs::function::gamma::gamma(1.01)
        } else {
            1.0
        }
    })
    .unwrap();
    continuous(gamma(1e7, 1e-7), |x| phi((x.cbrt() - 1.0 + 1.0 / 9e7) * 9e7f64.sqrt()));
    double(gamma(1e18, 1.0), |x| phi((x - 1e18) / 1e9));
}

#[test]
fn beta_on_both_branches() {
    for (a, b) in [(2.0, 5.0), (1.0, 1.0), (0.25, 0.5), (0.5, 3.0), (40.0, 0.7), (300.0, 2000.0)] {
        continuous(beta(a, b), |x| law::Beta::new(a, b).unwrap().cdf(x));
    }
    continuous(beta(2.0, 1e20), |x| law::Gamma::new(2.0, 1e20).unwrap().cdf(x));
    for scale in [1e-3, 1e-30, 1e-300] {
        for stream in streams() {
            let ends = draw::<f32>(&beta(3.0 * scale, scale).unwrap(), stream, &[COUNT])
                .into_iter()
                .map(f64::round)
                .collect();
            fit(ends, |end| if end == 0.0 { 0.25 } else { 1.0 }).unwrap();
        }
    }
}

#[test]
fn dirichlet_marginals_are_beta() {
    for alphas in [[2.0, 5.0, 1.0], [0.3, 0.5, 4.0]] {
        for stream in streams() {
            let rows = draw::<f64>(&dirichlet(&alphas).unwrap(), stream, &[COUNT / 2, 3]);
            assert!(rows.chunks(3).all(|row| (row.iter().sum::<f64>() - 1.0).abs() < 1e-15));
            for (class, alpha) in alphas.iter().enumerate() {
                let marginal = law::Beta::new(*alpha, alphas.iter().sum::<f64>() - alpha).unwrap();
                fit(rows[class..].iter().step_by(3).copied().collect(), |x| marginal.cdf(x))
                    .unwrap();
            }
        }
    }
    let corners = draw::<f32>(&dirichlet(&[1e-200, 3e-200]).unwrap(), Stream::new(1), &[COUNT, 2]);
    fit(corners.into_iter().step_by(2).collect(), |end| if end == 0.0 { 0.75 } else { 1.0 })
        .unwrap();
}

#[test]
fn poisson_on_every_method_and_at_the_seams() {
    for rate in [0.01, 1.0, 4.0, 9.999, 10.0, 10.7, 33.3, 100.0, 4096.0, 4096.5, 1e6] {
        for form in both_forms(rate) {
            discrete(poisson(form), 0, |k| law::Poisson::new(rate).unwrap().cdf(k as u64));
        }
    }
    for rate in [1e12f64, 1e18] {
        discrete(poisson(rate), rate as i64, |offset| phi((offset + 0.5) / rate.sqrt()));
    }
    let low_bits = poisson(1e18)
        .unwrap()
        .sample::<i64>(1, &[COUNT])
        .unwrap()
        .iter()
        .map(|count| (count % 256) as f64)
        .collect();
    fit(low_bits, |bits| (bits + 1.0) / 256.0).unwrap();
}

#[test]
fn binomial_on_every_method_and_at_the_seams() {
    for (n, p) in [
        (1, 0.3),
        (20, 0.25),
        (19, 0.5),
        (20, 0.5),
        (25, 0.6),
        (100, 0.1),
        (1000, 0.995),
        (8192, 0.5),
        (8194, 0.5),
        (100_000, 0.75),
    ] {
        for form in both_forms(p) {
            discrete(binomial(n, form), 0, |k| law::Binomial::new(p, n).unwrap().cdf(k as u64));
        }
    }
    for form in both_forms(4e-18) {
        discrete(binomial(10i64.pow(18), form), 0, |k| {
            law::Poisson::new(4.0).unwrap().cdf(k as u64)
        });
    }
    discrete(binomial(1i64 << 62, 0.75), 3 << 60, |offset| {
        phi((offset + 0.5) / (2f64.powi(62) * 0.1875).sqrt())
    });
}

#[test]
fn mixed_tensors_keep_each_elements_law() {
    let stream = Stream::new(3);
    let column = |sample: &[f64], index: usize| {
        sample[index..].iter().step_by(3).copied().collect::<Vec<_>>()
    };
    let values = [0.5, 40.0, 7.0];
    let counts = draw::<i32>(&poisson(&values).unwrap(), stream, &[COUNT, 3]);
    let gammas = draw::<f32>(&gamma(&values, 1.0).unwrap(), stream, &[COUNT, 3]);
    let betas = draw::<f64>(&beta(&values, 2.0).unwrap(), stream, &[COUNT, 3]);
    let lows = [-3.0, 2.0, 2.9];
    let cut = draw::<f64>(&truncated_normal(0.0, 1.0, &lows, 3.0).unwrap(), stream, &[COUNT, 3]);
    for (index, value) in values.into_iter().enumerate() {
        fit(column(&counts, index), |k| law::Poisson::new(value).unwrap().cdf(k as u64)).unwrap();
        fit(column(&gammas, index), |x| law::Gamma::new(value, 1.0).unwrap().cdf(x)).unwrap();
        fit(column(&betas, index), |x| law::Beta::new(value, 2.0).unwrap().cdf(x)).unwrap();
        fit(column(&cut, index), |x| (phi(x) - phi(lows[index])) / (phi(3.0) - phi(lows[index])))
            .unwrap();
    }
}

#[test]
fn bernoulli_and_integers() {
    for form in both_forms(0.3125) {
        discrete(bernoulli(form), 0, |k| if k == 0.0 { 0.6875 } else { 1.0 });
    }
    for (low, high) in [
        (-3i64, 7),
        (0, 3_000_000_000),
        (5, (1 << 32) + 5),
        (0, (1 << 32) + 1),
        (-6 << 60, 6 << 60),
        (i64::MIN, i64::MAX),
    ] {
        discrete(integer(low, high), 0, |k| (k + 1.0 - low as f64) / (high as f64 - low as f64));
    }
    // Multiplying without rejection would make one residue in three twice as likely.
    for high in [3i128 << 30, 3 << 62, 1 << 64] {
        let sample = integer(0, high).unwrap().sample::<u64>(1, &[COUNT]).unwrap();
        fit(sample.iter().map(|value| (value % 3) as f64).collect(), |residue| {
            (residue + 1.0) / 3.0
        })
        .unwrap();
        fit(sample.iter().map(|&value| value as f64).collect(), |value| value / high as f64)
            .unwrap();
    }
}

fn softmax_cdf(logits: &[f32]) -> impl Fn(f64) -> f64 {
    let weights: Vec<f64> = logits.iter().map(|&logit| f64::from(logit).exp()).collect();
    move |class| weights[..=class as usize].iter().sum::<f64>() / weights.iter().sum::<f64>()
}

#[test]
fn categorical_follows_the_softmax() {
    for classes in [5, 1000] {
        let logits = normal(0.0, 2.0)
            .unwrap()
            .sample::<f32>(classes as u64, &[classes])
            .unwrap()
            .into_raw_vec_and_offset()
            .0;
        let sampler = categorical(&logits, true).unwrap();
        for shape in [[1, COUNT], [COUNT / 4, 1], [COUNT / 8, 8]] {
            fit(draw::<i32>(&sampler, Stream::new(4), &shape), softmax_cdf(&logits)).unwrap();
        }
    }
}

#[test]
fn draws_without_replacement_renormalise_after_each() {
    let weights = [0.5f64, 0.3, 0.15, 0.05];
    let pair = |code: usize| {
        if code / 4 == code % 4 {
            0.0
        } else {
            weights[code / 4] * weights[code % 4] / (1.0 - weights[code / 4])
        }
    };
    for stream in streams() {
        let rows = draw::<u8>(
            &categorical(weights.map(f64::ln).to_vec(), false).unwrap(),
            stream,
            &[COUNT / 4, 2],
        );
        fit(rows.chunks(2).map(|row| 4.0 * row[0] + row[1]).collect(), |code| {
            (0..=code as usize).map(pair).sum()
        })
        .unwrap();
    }
}

#[test]
fn every_order_is_equally_likely() {
    let rank = |row: &[f64]| {
        (0..4).fold(0, |rank, i| {
            rank * (4 - i) + row[i..].iter().filter(|&&later| later < row[i]).count()
        }) as f64
    };
    for stream in streams() {
        fit(
            draw::<u8>(&permutation(), stream, &[COUNT, 4]).chunks(4).map(rank).collect(),
            |rank| (rank + 1.0) / 24.0,
        )
        .unwrap();
        let sampler = shuffle(&[10, 20, 30, 40], 0).unwrap();
        let orders = (0..50_000)
            .map(|number| rank(&draw::<i32>(&sampler, stream.with_draw(number), &[4])))
            .collect();
        fit(orders, |rank| (rank + 1.0) / 24.0).unwrap();
    }
}

#[test]
fn the_long_tail() {
    double(cauchy(1.0, 2.0), |x| law::Cauchy::new(1.0, 2.0).unwrap().cdf(x));
    double(student_t(3.0), |x| law::StudentsT::new(0.0, 1.0, 3.0).unwrap().cdf(x));
    double(chi_squared(3.0), |x| law::ChiSquared::new(3.0).unwrap().cdf(x));
    double(weibull(1.5, 2.0), |x| law::Weibull::new(1.5, 2.0).unwrap().cdf(x));
    double(pareto(3.0, 2.0), |x| law::Pareto::new(2.0, 3.0).unwrap().cdf(x));
    double(triangular(-1.0, 0.0, 4.0), |x| law::Triangular::new(-1.0, 4.0, 0.0).unwrap().cdf(x));
    for p in [0.9, 0.01] {
        discrete(geometric(p), 0, |k| law::Geometric::new(p).unwrap().cdf(k as u64));
    }
    for s in [0.0, 1.0, 1.5] {
        let mass = |last: u32| (1..=last).map(|rank| f64::from(rank).powf(-s)).sum::<f64>();
        discrete(zipf(50, s), 0, |rank| mass(rank as u32) / mass(50));
    }
}

#[test]
fn neighbouring_elements_keys_and_draws_are_independent() {
    const LEN: usize = 100_000;
    for stream in streams() {
        for sampler in [normal(0.0, 1.0), gamma(0.7, 1.0), poisson(&[30.0])].map(Result::unwrap) {
            let sample = |stream: Stream| draw::<f32>(&sampler, stream, &[LEN]);
            let next_key = Stream::new(stream.key + 1).with_generator(stream.generator);
            let others = [1, 2, 16, 1024]
                .map(|lag| stream.with_offset(lag))
                .into_iter()
                .chain([next_key, stream.with_draw(1)]);
            let own = sample(stream);
            for other in others {
                assert!(
                    uncorrelated(&own, &sample(other)),
                    "{} on {other:?}",
                    sampler.distribution()
                );
            }
        }
        // The two halves of a Box-Muller pair share a radius, yet their sizes are independent too.
        let squares: Vec<f64> =
            draw::<f32>(&normal(0.0, 1.0).unwrap(), stream, &[LEN]).iter().map(|z| z * z).collect();
        assert!(uncorrelated(&squares[1..], &squares[..LEN - 1]));
    }
}

#[test]
fn a_token_follows_the_softmax_of_what_is_kept() {
    const CUT: f32 = f32::NEG_INFINITY;
    let logits = [1.0f32, 0.0, 2.0, 2.0, -1.0, 0.5];
    for (sampler, kept) in [
        (token(&logits, 2, 0, 1, 0), [0.5, 0.0, 1.0, 1.0, -0.5, 0.25]),
        (token(&logits, 1, 1, 1, 0), [CUT, CUT, 2.0, 2.0, CUT, CUT]),
        (token(&logits, 1, 0, 0.8, 0), [1.0, CUT, 2.0, 2.0, CUT, CUT]),
        (token(&logits, 1, 0, 1, 0.2), [1.0, CUT, 2.0, 2.0, CUT, 0.5]),
    ] {
        let drawn = draw::<i32>(&sampler.unwrap(), Stream::new(4), &[COUNT]);
        fit(drawn.clone(), softmax_cdf(&kept)).unwrap();
        assert!(fit(drawn, softmax_cdf(&logits)).is_err());
    }
}
