//! One sampler for every branch of every method.

use tract_random_kernels::distributions::*;
use tract_random_kernels::ndarray::Array;
use tract_random_kernels::{DType, Number, Sampler, Stream};

/// The shape that the samplers' tensors are broadcast to.
pub const SHAPE: [usize; 2] = [700, 5];

const INF: f64 = f64::INFINITY;

/// The samplers whose bits we promise.
pub fn ours() -> Vec<(&'static str, Sampler<'static>)> {
    let ramp = |shape: [usize; 2], step: f64| {
        Array::from_shape_fn(shape, |(row, column)| (1 + (row * 7 + column * 3) % 61) as f64 * step)
    };
    let wave = Vec::from_iter((0..300).map(|class| (class * 37 % 211) as f32 * 0.03125));
    let by_row = |values: [f64; 3]| Vec::from_iter(values.into_iter().cycle().take(SHAPE[0]));
    // Matrices of rank 2, plus this much on the diagonal.
    let covariance = |count: usize, diagonal: f64| {
        Array::from_shape_fn([count, 5, 5], |(matrix, row, column)| {
            (matrix % 3 + (row + 1) * (column + 1) + row % 2 * (column % 2)) as f64
                + f64::from(row == column) * diagonal
        })
    };
    let cases = [
        ("uniform unit", uniform(0, 1)),
        ("uniform range", uniform(-2.5, 6.0)),
        ("uniform narrow", uniform(1.0, 1.03125)),
        ("uniform subnormal halves", uniform(-1e-5, 1e-5)),
        ("uniform wide", uniform(-3e38, 3e38)),
        ("uniform tensor", uniform(-1.0, ramp([700, 1], 0.25))),
        ("normal", normal(1.0, 3.0)),
        ("normal wide", normal(0.0, 1e38)),
        ("normal tensor", normal(ramp(SHAPE, 1.0), vec![0.0, 0.5, 1.0, 2.0, 4.0])),
        ("lognormal", lognormal(0.5, 40.0)),
        ("truncated_normal by normal", truncated_normal(0.0, 1.0, -1.0, 2.0)),
        ("truncated_normal by exponential", truncated_normal(0.0, 1.0, -INF, -6.0)),
        ("truncated_normal by uniform", truncated_normal(0.0, 2.0, -1.0, 3.0)),
        (
            "truncated_normal tensor",
            truncated_normal(0.0, 1.0, vec![-INF, -1.0, 0.0, 1.0, 2.75], 3.0),
        ),
        ("exponential", exponential(2.0)),
        ("exponential wide", exponential(2e-39)),
        ("gumbel", gumbel(1.0, 2.0)),
        ("gamma", gamma(1.25, 2.0)),
        ("gamma small", gamma(0.01, 1.0)),
        ("gamma huge", gamma(1e39, 1e-10)),
        ("gamma tensor", gamma(ramp(SHAPE, 0.0625), 1.0)),
        ("beta", beta(2.0, 5.0)),
        ("beta small", beta(1e-2, 0.5)),
        ("beta tensor", beta(ramp([700, 1], 0.0625), vec![1e-300, 0.5, 1.0, 7.0, 1e30])),
        ("dirichlet", dirichlet(vec![1e-3, 0.5, 1.0, 2.0, 50.0])),
        ("bernoulli", bernoulli(0.3)),
        ("bernoulli tensor", bernoulli(vec![0.0, 1e-3, 0.5, 0.999, 1.0])),
        ("integer small", integer(1, 100)),
        ("integer signed", integer(-100, 100)),
        ("integer 32 bits", integer(0, 3_000_000_000i64)),
        ("integer all 32 bits", integer(0, 1i64 << 32)),
        ("integer 64 bits", integer(-6i64 << 60, 6i64 << 60)),
        ("integer all 64 bits", integer(0, 1i128 << 64)),
        ("integer tensor", integer(0, vec![1, 7, 3 << 30, 1 << 32, 3i64 << 61])),
        ("poisson table", poisson(30.0)),
        ("poisson search", poisson(vec![4.0])),
        ("poisson rejection", poisson(5000.5)),
        ("poisson huge", poisson(1e18)),
        ("poisson tensor", poisson(ramp(SHAPE, 0.75))),
        ("binomial table", binomial(100, 0.75)),
        ("binomial rejection", binomial(100_000, 0.25)),
        ("binomial huge", binomial(i64::MAX / 2, 0.625)),
        ("binomial tensor", binomial(ramp([700, 1], 2.0), vec![0.0, 0.125, 0.5, 0.875, 1.0])),
        ("categorical", categorical(ramp([700, 9], 0.0625), true)),
        ("categorical f32", categorical(vec![0.5f32, f32::NEG_INFINITY, -1.0, 2.0], true)),
        (
            "categorical one of many",
            categorical(ramp([5, 700], 0.125).into_shape_with_order([1, 5, 700]).unwrap(), true),
        ),
        ("categorical distinct", categorical(ramp([700, 9], 0.0625), false)),
        ("permutation", Ok(permutation())),
        ("shuffle", shuffle(ramp(SHAPE, 1.0), 0)),
        ("token greedy", token(ramp([700, 9], 0.0625), 0, 0, 1, 0)),
        ("token temperature", token(ramp([700, 9], 0.0625), 0.7, 0, 1, 0)),
        ("token top_k", token(wave.clone(), 0.7, 2, 1, 0)),
        ("token top_p", token(wave.clone(), 0.7, 0, 0.9, 0)),
        ("token min_p", token(wave.clone(), 0.7, 0, 1, 0.1)),
        ("token all stages", token(wave, 1.5, 40, 0.75, 0.3)),
        (
            "token by row",
            token(
                ramp([700, 9], 0.0625),
                by_row([0.0, 0.5, 2.0]),
                by_row([3.0, 0.0, 5.0]),
                by_row([1.0, 0.5, 1.0]),
                0.25,
            ),
        ),
        ("laplace", laplace(1.0, 2.0)),
        ("logistic", logistic(ramp(SHAPE, 1.0), 2.0)),
        ("rayleigh", rayleigh(vec![0.0, 1e-30, 1.0, 2.5, 1e38])),
        ("power", power(vec![1e-3, 0.5, 1.0, 4.0, INF])),
        ("wald", wald(3.0, 2.0)),
        ("wald tensor", wald(ramp([700, 1], 0.5), vec![1e-300, 1e-9, 1.0, 1e9, INF])),
        ("vonmises", vonmises(3.0, 2.0)),
        ("vonmises tensor", vonmises(ramp([700, 1], -0.75), vec![0.0, 1e-9, 1.0, 1e9, INF])),
        ("f", f(4.0, 9.0)),
        ("f tensor", f(ramp([700, 1], 0.125), vec![1e-3, 1.0, 2.0, 1e9, INF])),
        ("noncentral_chisquare", noncentral_chisquare(3.0, 20.0)),
        (
            "noncentral_chisquare tensor",
            noncentral_chisquare(ramp([700, 1], 0.0625), vec![0.0, 1e-3, 1.0, 20.0, 1e30]),
        ),
        ("noncentral_f", noncentral_f(3.0, 20.0, 4.0)),
        (
            "noncentral_f tensor",
            noncentral_f(ramp([700, 1], 0.0625), vec![1e-3, 1.0, 2.0, 1e9, INF], 1.5),
        ),
        ("multivariate_normal", multivariate_normal(ramp(SHAPE, 1.0), covariance(1, 1.0))),
        ("multivariate_normal singular", multivariate_normal(vec![0.5; 5], covariance(1, 0.0))),
        ("multivariate_normal by row", multivariate_normal(vec![0.5; 5], covariance(700, 0.0))),
        ("negative_binomial", negative_binomial(3.5, 0.25)),
        (
            "negative_binomial tensor",
            negative_binomial(ramp([700, 1], 0.125), vec![1e-15, 1e-3, 0.25, 0.75, 1.0]),
        ),
        ("hypergeometric table", hypergeometric(60, 40, 75)),
        ("hypergeometric rejection", hypergeometric(1e15, 7e14, 3e14)),
        ("hypergeometric tensor", hypergeometric(ramp([700, 1], 2.0), 70, vec![0, 3, 20, 45, 72])),
        ("logseries", logseries(0.75)),
        ("logseries tensor", logseries(vec![0.0, 1e-9, 0.5, 0.999, 1.0f64.next_down()])),
        ("zeta", zeta(2.5)),
        ("zeta tensor", zeta(vec![1.0f64.next_up(), 1.01, 1.5, 7.0, INF])),
        ("multinomial_counts", multinomial_counts(60, vec![0.125, 0.0, 0.5, 0.125, 0.25])),
        ("multinomial_counts by row", multinomial_counts(by_row([0.0, 7.0, 9e18]), vec![0.2; 5])),
        ("multivariate_hypergeometric", multivariate_hypergeometric(vec![16, 0, 80, 40, 4], 60)),
        (
            "multivariate_hypergeometric by row",
            multivariate_hypergeometric(ramp(SHAPE, 100.0), by_row([0.0, 7.0, 900.0])),
        ),
    ];
    cases.into_iter().map(|(name, sampler)| (name, sampler.unwrap())).collect()
}

/// The samplers of `rand_distr`, whose bits we promise on x86-64 Linux.
pub fn long_tail() -> Vec<(&'static str, Sampler<'static>)> {
    let cases = [
        ("cauchy", cauchy(0.5, 2)),
        ("student_t", student_t(3)),
        ("student_t tensor", student_t(vec![0.5, 1.0, 2.0, 30.0, 1e300])),
        ("chi_squared tensor", chi_squared(vec![0.5, 1.0, 2.0, 3.0, 50.0])),
        ("weibull", weibull(2, 3)),
        ("pareto", pareto(2, 3)),
        ("triangular", triangular(-1, 1, 2)),
        ("geometric tensor", geometric(vec![0.3, 0.5, 0.7, 0.9, 1.0])),
        ("geometric rare", geometric(1e-9)),
        ("zipf", zipf(9, 1)),
        ("zipf tensor", zipf(100, vec![0.0, 0.5, 1.5, 4.0, 1000.0])),
    ];
    cases.into_iter().map(|(name, sampler)| (name, sampler.unwrap())).collect()
}

/// Evaluates `$body` with `$T` standing for the Rust type of `$dtype`.
macro_rules! with_type {
    ($dtype:expr, |$T:ident| $body:expr) => {
        with_type!(@ $dtype, $T, $body, Bool bool, U8 u8, U16 u16, U32 u32, U64 u64, I8 i8, I16 i16, I32 i32, I64 i64,
            F16 tract_random_kernels::half::f16, BF16 tract_random_kernels::half::bf16, F32 f32, F64 f64)
    };
    (@ $dtype:expr, $T:ident, $body:expr, $($tag:ident $type:ty),*) => {
        match $dtype {
            $(DType::$tag => { type $T = $type; $body })*
            other => panic!("no test knows {other}"),
        }
    };
}

/// A range of the tensor of `SHAPE`: whole numbers as they are, floats as the bits of an `f64`.
pub fn bits(
    sampler: &Sampler,
    dtype: DType,
    stream: Stream,
    range: std::ops::Range<usize>,
) -> tract_random_kernels::Result<Vec<u64>> {
    with_type!(dtype, |T| {
        let mut out = vec![T::default(); range.len()];
        sampler.fill_range(stream, &SHAPE, range.start, &mut out)?;
        let bits = |value: T| match Number::from(value) {
            Number::Whole(whole) => whole as u64,
            Number::Real(real) => real.to_bits(),
        };
        Ok(out.into_iter().map(bits).collect())
    })
}
