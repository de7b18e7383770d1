//! Our samplers and rand_distr's in one program, which `measure.py` runs on wasm and on aarch64.

use std::hint::black_box;

use rand::distr::{Bernoulli, StandardUniform, Uniform};
use rand::prelude::*;
use rand_distr::{Beta, Exp1, Gamma, Poisson, StandardNormal};
use tract_random_kernels::distributions::*;
use tract_random_kernels::{Element, Generator, Result, Sampler, Stream};

struct Job {
    /// One of our generators, or `None` for rand_distr.
    generator: Option<Generator>,
    samples: usize,
    calls: usize,
}

impl Job {
    fn fill<T: Element, D: Distribution<T>>(
        &self,
        ours: Result<Sampler>,
        theirs: impl Fn(usize) -> D,
    ) {
        let (ours, mut out) = (ours.unwrap(), vec![T::default(); self.samples]);
        for call in 0..self.calls as u64 {
            match self.generator {
                Some(generator) => {
                    ours.fill(Stream::new(call).with_generator(generator), &mut out).unwrap()
                }
                None => {
                    let mut rng = SmallRng::seed_from_u64(black_box(call));
                    out.iter_mut().enumerate().for_each(|(i, x)| *x = theirs(i).sample(&mut rng));
                }
            }
            black_box(&mut out);
        }
    }

    fn fixed<T: Element>(&self, ours: Result<Sampler>, theirs: impl Distribution<T>) {
        self.fill(ours, |_| &theirs);
    }
}

/// Fills a buffer `calls` times. The cases and the peers are numbered as in `measure.py`.
#[unsafe(no_mangle)]
pub extern "C" fn run(case: usize, peer: usize, samples: usize, calls: usize) {
    let job = Job { generator: Generator::ALL.get(peer).copied(), samples, calls };
    let spread = |low: f32, high: f32| -> Vec<f32> {
        (0..samples).map(|i| low + (high - low) * (i * 37 % 101) as f32 / 101.0).collect()
    };
    match case {
        0 => job.fixed::<f32>(uniform(0, 1), StandardUniform),
        1 => job.fixed::<f64>(uniform(0, 1), StandardUniform),
        2 => job.fixed::<f32>(normal(0, 1), StandardNormal),
        3 => job.fixed::<f64>(normal(0, 1), StandardNormal),
        4 => job.fixed::<f32>(exponential(1), Exp1),
        5 => job.fixed::<i32>(integer(0, 1000), Uniform::new(0, 1000).unwrap()),
        6 => job.fixed::<bool>(bernoulli(0.3), Bernoulli::new(0.3).unwrap()),
        7 => job.fixed::<f32>(gamma(2.5, 1), Gamma::new(2.5, 1.0).unwrap()),
        8 => job.fixed::<f32>(beta(2, 5), Beta::new(2.0, 5.0).unwrap()),
        9 => job.fixed::<f32>(poisson(100), Poisson::new(100.0).unwrap()),
        10 => {
            let alphas = spread(0.2, 8.0);
            job.fill::<f32, _>(gamma(&alphas[..], 1), |i| Gamma::new(alphas[i], 1.0).unwrap());
        }
        _ => {
            let rates = spread(0.1, 100.0);
            job.fill::<f32, _>(poisson(&rates[..]), |i| Poisson::new(rates[i]).unwrap());
        }
    }
}

fn main() {
    let number = |position| std::env::args().nth(position).unwrap().parse().unwrap();
    run(number(1), number(2), number(3), number(4));
}
