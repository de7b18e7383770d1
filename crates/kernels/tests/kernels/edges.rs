//! Extreme and invalid input, and the faults that other libraries had.

use tract_random_kernels::distributions::*;
use tract_random_kernels::half::{bf16, f16};
use tract_random_kernels::ndarray::array;
use tract_random_kernels::rand::seq::IndexedRandom;
use tract_random_kernels::{
    Distribution, Element, Parameter, Result, Role, Sampler, Stream, StreamRng,
};

const INF: f64 = f64::INFINITY;

pub fn draw<T: Element>(sampler: Result<Sampler>, shape: &[usize]) -> Result<Vec<T>> {
    Ok(sampler?.sample::<T>(1, shape)?.into_raw_vec_and_offset().0)
}

#[track_caller]
pub fn refused<T: Element>(sampler: Result<Sampler>, shape: &[usize], words: &[&str]) {
    let message = draw::<T>(sampler, shape).unwrap_err().to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

#[test]
fn a_half_precision_uniform_stays_in_its_range() {
    for (low, high) in [(0.0, 1.0), (0.1, 0.7), (-0.7, -0.1), (-1e-6, 1e-6), (-65504.0, 65504.0)] {
        assert!(
            draw::<f16>(uniform(low, high), &[1 << 20])
                .unwrap()
                .iter()
                .all(|x| (low..high).contains(&x.to_f64())),
            "{low}..{high}"
        );
        assert!(
            draw::<bf16>(uniform(low, high), &[1 << 20])
                .unwrap()
                .iter()
                .all(|x| (low..high).contains(&x.to_f64())),
            "{low}..{high}"
        );
    }
    assert!(
        draw::<f16>(truncated_normal(0, 1, 0.1, 0.7), &[1 << 18])
            .unwrap()
            .iter()
            .all(|x| (0.1..=0.7).contains(&x.to_f64()))
    );
    refused::<f16>(uniform(1.0001, 1.0002), &[1], &["low", "high", "f16"]);
}

#[test]
fn half_precision_is_the_rounded_single() {
    let singles = draw::<f32>(gamma(2, 3), &[5000]).unwrap();
    assert!(
        draw::<f16>(gamma(2, 3), &[5000])
            .unwrap()
            .into_iter()
            .eq(singles.iter().map(|&x| f16::from_f32(x)))
    );
    assert!(
        draw::<bf16>(gamma(2, 3), &[5000])
            .unwrap()
            .into_iter()
            .eq(singles.iter().map(|&x| bf16::from_f32(x)))
    );
}

#[test]
fn degenerate_laws_are_constants() {
    assert_eq!(draw::<f32>(uniform(2.5, 2.5), &[99]).unwrap(), [2.5; 99]);
    assert_eq!(draw::<f16>(uniform(0.1, 0.1), &[99]).unwrap(), [f16::from_f32(0.1); 99]);
    assert_eq!(draw::<f64>(normal(3, 0), &[99]).unwrap(), [3.0; 99]);
    assert_eq!(draw::<f32>(truncated_normal(0, 1, 9, 9), &[99]).unwrap(), [9.0; 99]);
    assert_eq!(draw::<f32>(gamma(0, 1), &[9999]).unwrap(), [0.0; 9999]);
    assert_eq!(draw::<f64>(gamma(-0.0, 1e300), &[9999]).unwrap(), [0.0; 9999]);
    assert_eq!(draw::<i64>(binomial(i64::MAX / 2, 1), &[9]).unwrap(), [i64::MAX / 2; 9]);
    assert_eq!(draw::<u64>(integer(u64::MAX, 1i128 << 64), &[9]).unwrap(), [u64::MAX; 9]);
    assert_eq!(
        draw::<i64>(integer(&[(1i64 << 60) + 1], (1i64 << 60) + 2), &[9]).unwrap(),
        [(1 << 60) + 1; 9]
    );
    assert!(
        draw::<u8>(bernoulli(&[0, 0, 1, 1]), &[100_000, 4])
            .unwrap()
            .chunks(4)
            .all(|row| row == [0, 0, 1, 1])
    );
    for rate in [0.0, 2e-10] {
        assert_eq!(draw::<i32>(poisson(rate), &[9999]).unwrap(), [0; 9999]);
        assert_eq!(draw::<i32>(poisson(&[rate]), &[9999]).unwrap(), [0; 9999]);
    }
}

#[test]
fn the_limits_of_a_family_are_its_members() {
    assert_eq!(draw::<f32>(exponential(INF), &[99]).unwrap(), [0.0; 99]);
    assert_eq!(draw::<f32>(cauchy(3, 0), &[99]).unwrap(), [3.0; 99]);
    assert_eq!(draw::<f32>(weibull(INF, 2), &[99]).unwrap(), [2.0; 99]);
    assert_eq!(draw::<f32>(weibull(1e-9, 0), &[99]).unwrap(), [0.0; 99]);
    assert_eq!(draw::<f32>(pareto(INF, 2), &[99]).unwrap(), [2.0; 99]);
    assert_eq!(draw::<i32>(zipf(10, &[2000.0, INF]), &[50, 2]).unwrap(), [1; 100]);
    assert_eq!(draw::<f64>(student_t(INF), &[99]), draw::<f64>(student_t(1e300), &[99]));

    for alphas in [[2.0, 0.0, 2.0], [1e-300, -0.0, 1e-300]] {
        let rows = draw::<f64>(dirichlet(&alphas), &[99, 3]).unwrap();
        assert!(rows.chunks(3).all(|row| row[1] == 0.0 && (row[0] + row[2] - 1.0).abs() < 1e-15));
    }
    refused::<f32>(dirichlet(array![[1, 0], [0, 0]]), &[2, 2], &["alpha[1, 0]", "whole row is 0"]);
}

#[test]
fn a_bernoulli_probability_is_exact_to_32_bits() {
    use tract_random_kernels::rand::Rng;
    // An element is 1 just if its word is below p 2^32, so p counts to the last word.
    let mut rng = StreamRng::new(1);
    let words: Vec<f64> = (0..1000).map(|_| rng.next_u32().into()).collect();
    for (excess, expected) in [(0.49, false), (0.51, true)] {
        let p: Vec<f64> = words.iter().map(|word| (word + excess) / 2f64.powi(32)).collect();
        assert_eq!(draw::<bool>(bernoulli(p), &[1000]).unwrap(), [expected; 1000]);
    }
    assert_eq!(draw::<bool>(bernoulli(1e-10), &[1 << 20]).unwrap(), [false; 1 << 20]);
}

#[test]
fn a_tiny_beta_goes_to_the_ends() {
    let sample = draw::<f32>(beta(1e-3, 1e-3), &[100_000]).unwrap();
    let share = |range: std::ops::RangeInclusive<f32>| {
        sample.iter().filter(|x| range.contains(x)).count() as f64 / 1e5
    };
    assert!(
        (share(0.0..=0.01) - 0.4977).abs() < 0.01
            && (share(0.99..=1.0) - 0.4977).abs() < 0.01
            && share(0.49..=0.51) < 2e-4
    );
}

#[test]
fn extreme_logits() {
    for logits in [
        [100.0, 100.0, 0.0, 0.0],
        [-200.0, -200.0, -300.0, -300.0],
        [INF, INF, 1e300, -INF],
        [1e308, 1e308, -1e308, 0.0],
    ] {
        for replacement in [true, false] {
            let picks = draw::<u8>(categorical(&logits, replacement), &[20_000, 1]).unwrap();
            let ones = picks.iter().filter(|&&class| class == 1).count();
            assert!(
                picks.iter().all(|&class| class < 2) && ones.abs_diff(10_000) < 400,
                "{logits:?}"
            );
        }
    }
    assert_eq!(
        draw::<i32>(categorical(&[f32::NEG_INFINITY, 0.0], true), &[9999]).unwrap(),
        [1; 9999]
    );
    let mut millions = vec![f16::NEG_INFINITY; 3_000_000];
    millions[2_999_999] = f16::MIN;
    assert_eq!(draw::<i32>(categorical(&millions, true), &[50_000]).unwrap(), [2_999_999; 50_000]);
    for replacement in [true, false] {
        refused::<i32>(
            categorical(array![[0.0, 1.0], [-INF, -INF]], replacement),
            &[2, 1],
            &["row 1", "-inf"],
        );
        for nan in [f32::NAN, -f32::NAN] {
            refused::<i32>(
                categorical(array![[0.0, 1.0], [0.0, 1.0], [nan, 0.0]], replacement),
                &[3, 1],
                &["row 2", "NaN"],
            );
        }
    }
    refused::<i32>(categorical(&[0.0, -INF, 1.0], false), &[3], &["row 0", "2 possible classes"]);
    refused::<i32>(categorical(Vec::<f32>::new(), true), &[3], &["no classes"]);
}

#[test]
fn invalid_parameters_are_named() {
    refused::<f32>(uniform(10, 7), &[1], &["low = 10", "high = 7"]);
    refused::<f32>(uniform(&[0, 10], 7), &[5, 2], &["low[1] = 10", "high = 7"]);
    refused::<f32>(normal(f64::NAN, 1), &[1], &["mean", "NaN"]);
    refused::<f16>(normal(1e5, 1), &[1], &["mean", "f16"]);
    refused::<f32>(uniform(0, &[1.0, 1e39]), &[2], &["high[1]", "f32"]);
    refused::<f32>(truncated_normal(0, 1, 1e39, INF), &[1], &["low", "f32"]);
    refused::<i64>(poisson(1e37), &[1], &["rate"]);
    refused::<i64>(poisson(&[1.0, INF]), &[2], &["rate[1]"]);
    refused::<i64>(binomial(2.5, 0.5), &[1], &["n = 2.5"]);
    refused::<i64>(integer(5, 5), &[1], &["low = 5", "high = 5"]);
    let mut alphas = vec![1f32; 6000];
    alphas[4321] = -0.1;
    refused::<f32>(
        gamma(Parameter::tensor(&[6, 1000], &alphas).unwrap(), 1),
        &[2, 6, 1000],
        &["alpha[4, 321] = -0.1"],
    );
    refused::<f32>(gamma(&[1, 2], 1), &[3], &["alpha", "[2]", "[3]"]);
    refused::<f32>(
        Sampler::named("gamma", [("shape", 1.into())]),
        &[1],
        &["shape", "alpha, scale"],
    );
    refused::<f32>(
        Sampler::named("beta", [("alpha", 1.into())]),
        &[1],
        &["needs the parameter beta"],
    );
}

#[test]
fn a_type_that_cannot_hold_the_values_is_named() {
    refused::<i16>(poisson(1e5), &[1], &["i16"]);
    refused::<u8>(poisson(&[300.0]), &[99], &["u8"]);
    refused::<u8>(integer(-1, 5), &[1], &["low", "u8"]);
    refused::<f32>(integer(0, 1 << 25), &[1], &["high", "f32"]);
    refused::<i16>(Ok(permutation()), &[32_769], &["i16"]);
    refused::<f16>(Ok(permutation()), &[2050], &["f16"]);
    refused::<i8>(categorical(vec![0.0; 129], true), &[1], &["i8"]);
    refused::<i32>(normal(0, 1), &[1], &["i32"]);
    refused::<bool>(poisson(1), &[1], &["bool"]);
    refused::<f32>(shuffle(&[1u8], 0), &[1], &["f32", "u8"]);
    assert_eq!(draw::<i16>(Ok(permutation()), &[32_768]).unwrap().iter().max(), Some(&i16::MAX));
}

#[test]
fn impossible_shapes_and_ranges_are_refused() {
    let normal = || normal(0, 1);
    refused::<f32>(normal(), &[usize::MAX, 2], &["overflows"]);
    refused::<f64>(normal(), &[usize::MAX / 4], &["out of memory"]);
    assert!(normal().unwrap().fill_range(1, &[4], 3, &mut [0f32; 2]).is_err());
    assert!(normal().unwrap().fill(Stream::new(1).with_offset(1 << 48), &mut [0f32; 2]).is_err());
    assert!(permutation().fill(Stream::new(1).with_offset(1), &mut [0u8; 2]).is_err());
    assert_eq!(draw::<f32>(normal(), &[3, 0]).unwrap(), []);
    assert_eq!(draw::<f32>(normal(), &[]).unwrap().len(), 1);
}

/// Whatever the parameters are, the result is an error or finite values, and it comes promptly.
#[test]
fn no_parameters_give_nan_a_panic_or_a_hang() {
    let sizes = [
        0.0,
        5e-324,
        1e-300,
        1e-45,
        1e-38,
        1e-12,
        1e-3,
        0.5,
        1.0 - 1e-16,
        1.0,
        1.0 + 1e-12,
        2.0,
        10.0,
        999.0,
        65504.0,
        1e15,
        1e18,
        3.4e38,
        1e39,
        1e300,
        f64::MAX,
        INF,
        f64::NAN,
    ];
    let values: Vec<f64> = sizes.iter().flat_map(|&size| [size, size, -size]).collect();
    let mut rng = StreamRng::new(9);
    for distribution in Distribution::all()
        .iter()
        .filter(|d| d.parameters().iter().all(|info| info.role() == Role::Broadcast))
    {
        let mut drawn = 0;
        for trial in 0..4000 {
            let numbers: Vec<f64> = distribution
                .parameters()
                .iter()
                .map(|_| *values.choose(&mut rng).unwrap())
                .collect();
            let parameters = numbers
                .iter()
                .map(|&number| if trial % 2 == 0 { number.into() } else { vec![number].into() });
            let sampler = Sampler::new(distribution, parameters);
            let sampler =
                if trial % 5 == 0 { sampler.map(Sampler::without_noise) } else { sampler };
            let samples = [
                draw::<f16>(sampler.clone(), &[40])
                    .map(|sample| sample.iter().all(|x| x.is_finite())),
                draw::<f32>(sampler.clone(), &[40])
                    .map(|sample| sample.iter().all(|x| x.is_finite())),
                draw::<f64>(sampler, &[40]).map(|sample| sample.iter().all(|x| x.is_finite())),
            ];
            assert!(!samples.contains(&Ok(false)), "{distribution}{numbers:?}: {samples:?}");
            assert!(
                !numbers.iter().any(|number| number.is_nan()) || samples.iter().all(Result::is_err),
                "{distribution}{numbers:?}"
            );
            drawn += usize::from(samples[2].is_ok());
        }
        assert!(drawn > 20, "{distribution} was hardly drawn");
    }
}

#[test]
fn a_tokens_settings_belong_to_the_rows_of_its_logits() {
    let logits = array![[0.0, 9.0, 1.0], [9.0, 9.0, 0.0]];
    assert_eq!(
        draw::<i32>(token(&logits, &[0.0, 0.0], 0, 1, 0), &[2, 3]).unwrap(),
        [1, 1, 1, 0, 0, 0]
    );
    assert_eq!(
        draw::<i32>(token(&logits, 1, 0, 1, 0), &[2, 99]),
        draw(categorical(&logits, true), &[2, 99])
    );
    refused::<i32>(token(&logits, &[1.0; 3], 0, 1, 0), &[2, 3], &["temperature", "[3]", "[2]"]);
    refused::<i32>(token(&logits, 1, &[1.0, 2.5], 1, 0), &[2], &["top_k[1] = 2.5"]);
    refused::<i32>(token(&logits, 1, 0, 1, &[0.0, f64::NAN]), &[2], &["min_p[1] = NaN"]);
    for temperature in [0, 1] {
        refused::<i32>(token(&[0.0, f64::NAN], temperature, 1, 1, 0), &[1], &["row 0", "NaN"]);
        refused::<i32>(token(&[-INF, -INF], temperature, 0, 0.5, 0), &[1], &["all -inf"]);
        refused::<i32>(token(Vec::<f32>::new(), temperature, 0, 1, 0), &[1], &["no classes"]);
    }
}
