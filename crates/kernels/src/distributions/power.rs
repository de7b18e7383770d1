use super::prelude::*;
use crate::math::exp;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "power",
    summary: "Values in [0, 1] whose distribution function is x^a",
    parameters: &[ParameterInfo::new("a", Domain::POSITIVE_OR_INFINITE)],
    support: Support::Continuous,
    core: OutputCore::Scalar,
    method: Method::continuous::<Power, 1>(),
};

/// The power function distribution, with density `a` x^(`a` - 1) on [0, 1]. An infinite `a` gives 1.
///
/// It is sampled by inversion. For a tiny `a` most values underflow to 0.
///
/// ```
/// # use tract_random_kernels::distributions::power;
/// let x = power(4.0)?.sample::<f32>(42, &[10_000])?;
/// assert!((x.mean().unwrap() - 0.8).abs() < 0.01);
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn power<'a>(a: impl Into<Parameter<'a>>) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [a.into()])
}

struct Power;

impl<F: Real> Continuous<F, 1> for Power {
    const START: Option<Start> = Some(Start::Words);

    /// `1 / a`.
    type Prepared = Constants<F, 1>;

    fn prepare(batch: &Batch, parameters: Constants<f64, 1>, _: DType) -> Self::Prepared {
        per_lane!(batch.derive(&parameters, |[a]| [F::of(1.0 / a)]))
    }

    fn fill(batch: &Batch, reciprocals: &Self::Prepared, out: &mut Column<F>) {
        batch.words_to_exponentials(out);
        update!(batch, out, reciprocals, |e, [reciprocal]| exp(-e * reciprocal));
    }

    fn noiseless([a]: [f64; 1]) -> f64 {
        if a.is_finite() { a / (a + 1.0) } else { 1.0 }
    }
}
