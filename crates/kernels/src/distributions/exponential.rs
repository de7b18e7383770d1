use super::prelude::*;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "exponential",
    summary: "Waiting times with mean 1 / rate",
    parameters: &[ParameterInfo::new("rate", Domain::POSITIVE_OR_INFINITE).with_default(1.0)],
    support: Support::Continuous,
    core: OutputCore::Scalar,
    method: Method::continuous::<Exponential, 1>(),
};

/// The exponential distribution, with density `rate` exp(-`rate` x) for x > 0.
///
/// It is sampled by inversion. The tail ends at 21.5 / `rate` in `f32` and at 36.7 / `rate` in
/// `f64`. An infinite `rate` gives 0.
///
/// ```
/// # use tract_random_kernels::distributions::exponential;
/// let x = exponential(4.0)?.sample::<f32>(42, &[10_000])?;
/// assert!((x.mean().unwrap() - 0.25).abs() < 0.01);
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn exponential<'a>(rate: impl Into<Parameter<'a>>) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [rate.into()])
}

struct Exponential;

impl<F: Real> Continuous<F, 1> for Exponential {
    const START: Option<Start> = Some(Start::Words);

    /// The mean, as two factors: one that overflows alone may still give a finite product.
    type Prepared = Constants<F, 2>;

    fn prepare(batch: &Batch, parameters: Constants<f64, 1>, _: DType) -> Self::Prepared {
        per_lane!(batch.derive(&parameters, |[rate]| {
            let grow = select(1.0 / rate > F::MAX.to_f64(), (1u64 << 60) as f64, 1.0);
            [F::of(1.0 / (rate * grow)), F::of(grow)]
        }))
    }

    fn fill(batch: &Batch, means: &Self::Prepared, out: &mut Column<F>) {
        batch.words_to_exponentials(out);
        if !matches!(means, Constants::Shared(factors) if *factors == [F::ONE; 2]) {
            update!(batch, out, means, |standard, [mean, grow]| (standard * mean * grow)
                .lesser(F::MAX));
        }
    }

    fn noiseless([rate]: [f64; 1]) -> f64 {
        1.0 / rate
    }
}
