//! Nanoseconds per sample, as one JSON line per case and generator.
//!
//! A timed call builds the sampler, which validates it, and fills an existing buffer on one thread.
//! Rounds are interleaved and the best counts. Arguments choose cases by a part of their name.
//! `SAMPLES` sets the size, and `INSTRUCTIONS` an instruction set such as `avx2`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use tract_random_kernels::distributions::*;
use tract_random_kernels::half::f16;
use tract_random_kernels::{
    Element, Generator, InstructionSet, Parameter, Result, Sampler, Stream,
};

const VOCABULARY: usize = 32768;
const TOKEN_VOCABULARY: usize = 131072;
const ROUNDS: u64 = 30;

type Run<'a> = Box<dyn FnMut(Stream) -> Result<()> + 'a>;

fn fill<'a, T: Element>(
    shape: &[usize],
    sampler: impl Fn() -> Result<Sampler<'a>> + 'a,
) -> Run<'a> {
    let (shape, mut out) = (shape.to_vec(), vec![T::default(); shape.iter().product()]);
    Box::new(move |stream| sampler()?.fill_range(stream, &shape, 0, black_box(&mut out)))
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let n = std::env::var("SAMPLES").map_or(Ok(1 << 20), |text| text.parse())?;
    let column = |key, sampler: Result<Sampler>| sampler?.sample::<f32>(key, &[n]);
    let (a, b) = (column(1, uniform(0.2, 8.0))?, column(2, uniform(0.2, 8.0))?);
    let (rates, logits) =
        (column(3, uniform(0.1, 100.0))?, column(4, normal(0.0, 1.0))?.into_raw_vec_and_offset().0);
    let rows = n / VOCABULARY;
    let wide = column(5, normal(0.0, 3.0))?.into_raw_vec_and_offset().0;

    let mut cases = vec![
        ("uniform_f16", fill::<f16>(&[n], || uniform(0.0, 1.0))),
        ("uniform_f32", fill::<f32>(&[n], || uniform(0.0, 1.0))),
        ("uniform_f64", fill::<f64>(&[n], || uniform(0.0, 1.0))),
        ("normal_f16", fill::<f16>(&[n], || normal(0.0, 1.0))),
        ("normal_f32", fill::<f32>(&[n], || normal(0.0, 1.0))),
        ("normal_f64", fill::<f64>(&[n], || normal(0.0, 1.0))),
        ("exponential_f32", fill::<f32>(&[n], || exponential(1.0))),
        ("integer_i32", fill::<i32>(&[n], || integer(0, 1000))),
        ("bernoulli", fill::<bool>(&[n], || bernoulli(0.3))),
        ("gamma_f32", fill::<f32>(&[n], || gamma(2.5, 1.0))),
        ("gamma_tensor_f32", fill::<f32>(&[n], || gamma(&a, 1.0))),
        ("beta_f32", fill::<f32>(&[n], || beta(2.0, 5.0))),
        ("beta_tensor_f32", fill::<f32>(&[n], || beta(&a, &b))),
        ("poisson_4", fill::<i32>(&[n], || poisson(4.0))),
        ("poisson_100", fill::<i32>(&[n], || poisson(100.0))),
        ("poisson_tensor", fill::<i32>(&[n], || poisson(&rates))),
        ("permutation", fill::<i32>(&[n], || Ok(permutation()))),
        (
            "categorical",
            fill::<i64>(&[rows, 1], || {
                categorical(
                    Parameter::tensor(&[rows, VOCABULARY], &logits[..rows * VOCABULARY])?,
                    true,
                )
            }),
        ),
    ];
    // Their time is per logit. Each call draws one token from a row that is in the cache, as a model's is.
    let rows = n / TOKEN_VOCABULARY;
    for (name, top_k, top_p, min_p) in [
        ("token_top_k", 40, 0.95, 0.05),
        ("token_top_p", 0, 0.9, 0.0),
        ("token_min_p", 0, 1.0, 0.05),
    ] {
        let row = &wide[..TOKEN_VOCABULARY.min(n)];
        let mut once = fill::<i64>(&[1], move || token(row, 0.8, top_k, top_p, min_p));
        cases.push((name, Box::new(move |stream| (0..rows).try_for_each(|_| once(stream)))));
    }
    let wanted: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    cases.retain(|(name, _)| wanted.is_empty() || wanted.iter().any(|part| name.contains(part)));
    let chosen = |set: &InstructionSet| {
        std::env::var("INSTRUCTIONS").map_or(true, |name| name == set.name())
    };
    let set = InstructionSet::available()
        .into_iter()
        .rfind(chosen)
        .ok_or("this processor lacks INSTRUCTIONS")?;

    let mut best = vec![vec![Duration::MAX; Generator::ALL.len()]; cases.len()];
    for round in 0..ROUNDS {
        for ((_, run), best) in cases.iter_mut().zip(&mut best) {
            for (&generator, best) in Generator::ALL.iter().zip(best) {
                // As for the peers, some calls find the buffer in the cache.
                let turn = Instant::now();
                while turn.elapsed() < Duration::from_millis(8) {
                    let start = Instant::now();
                    set.scope(|| run(Stream::new(round).with_generator(generator)))?;
                    *best = start.elapsed().min(*best);
                }
            }
        }
    }
    for ((case, _), best) in cases.iter().zip(best) {
        for (generator, time) in Generator::ALL.iter().zip(best) {
            let ns = time.as_secs_f64() * 1e9 / n as f64;
            println!(
                r#"{{"case": "{case}", "peer": "tract-random/{generator}", "ns_per_sample": {ns:.4}}}"#
            );
        }
    }
    Ok(())
}
