//! The plain `rand` loop that a Rust user would write instead, in the JSON lines of peers.py.

use std::hint::black_box;
use std::sync::LazyLock;
use std::time::Instant;

use rand::distr::{Bernoulli, StandardUniform, Uniform};
use rand::prelude::*;
use rand_distr::{Beta, Exp1, Gamma, Poisson, StandardNormal};

/// Samples per call: the program's one argument.
static SIZE: LazyLock<usize> = LazyLock::new(|| std::env::args().nth(1).unwrap().parse().unwrap());

fn time(case: &str, mut run: impl FnMut()) {
    let once = |_| {
        let start = Instant::now();
        run();
        start.elapsed()
    };
    let ns = (0..12).map(once).min().unwrap().as_nanos() as f64 / *SIZE as f64;
    println!(r#"{{"case": "{case}", "peer": "rand_distr", "ns_per_sample": {ns:.4}}}"#);
}

/// The generator is a local of the loop, so that it stays in registers.
#[inline(never)]
fn fill<T, D: Distribution<T>>(out: &mut [T], law: impl Fn(usize) -> D) {
    let mut rng = SmallRng::seed_from_u64(black_box(1));
    for (i, x) in out.iter_mut().enumerate() {
        *x = law(i).sample(&mut rng);
    }
}

fn varying<T: Clone + Default, D: Distribution<T>>(case: &str, law: impl Fn(usize) -> D) {
    let mut out = vec![T::default(); *SIZE];
    time(case, || fill(black_box(&mut out), &law));
}

fn fixed<T: Clone + Default>(case: &str, law: impl Distribution<T>) {
    varying(case, |_| &law);
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    fixed::<f32>("uniform_f32", StandardUniform);
    fixed::<f64>("uniform_f64", StandardUniform);
    fixed::<f32>("normal_f32", StandardNormal);
    fixed::<f64>("normal_f64", StandardNormal);
    fixed::<f32>("exponential_f32", Exp1);
    fixed::<i32>("integer_i32", Uniform::new(0, 1000)?);
    fixed::<bool>("bernoulli", Bernoulli::new(0.3)?);
    fixed::<f32>("gamma_f32", Gamma::new(2.5, 1.0)?);
    fixed::<f32>("beta_f32", Beta::new(2.0, 5.0)?);
    fixed::<f32>("poisson_4", Poisson::new(4.0)?);
    fixed::<f32>("poisson_100", Poisson::new(100.0)?);

    let mut rng = SmallRng::seed_from_u64(2);
    let mut between =
        |low, high| (0..*SIZE).map(|_| rng.random_range(low..high)).collect::<Vec<f32>>();
    let (a, b, rates) = (between(0.2, 8.0), between(0.2, 8.0), between(0.1, 100.0));
    varying::<f32, _>("gamma_tensor_f32", |i| Gamma::new(a[i], 1.0).unwrap());
    varying::<f32, _>("beta_tensor_f32", |i| Beta::new(a[i], b[i]).unwrap());
    varying::<f32, _>("poisson_tensor", |i| Poisson::new(rates[i]).unwrap());

    let mut indices: Vec<i32> = (0..*SIZE as i32).collect();
    time("permutation", || black_box(&mut indices).shuffle(&mut rng));
    Ok(())
}
