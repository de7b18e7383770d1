use super::prelude::*;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "rayleigh",
    summary: "The length of a vector of two normals with std scale",
    parameters: &[ParameterInfo::new("scale", Domain::NON_NEGATIVE).with_default(1.0)],
    support: Support::Continuous,
    core: OutputCore::Scalar,
    method: Method::continuous::<Rayleigh, 1>(),
};

/// The Rayleigh distribution, with P(X > x) = exp(-x² / (2 `scale`²)).
///
/// It is sampled by inversion. The tail ends at 6.56 `scale` in `f32` and at 8.57 in `f64`.
///
/// ```
/// # use tract_random_kernels::distributions::rayleigh;
/// let x = rayleigh(2.0)?.sample::<f32>(42, &[10_000])?;
/// assert!((x.mean().unwrap() - 2.507).abs() < 0.1);
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn rayleigh<'a>(scale: impl Into<Parameter<'a>>) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [scale.into()])
}

struct Rayleigh;

impl<F: Real> Continuous<F, 1> for Rayleigh {
    const START: Option<Start> = Some(Start::Words);

    type Prepared = Constants<f64, 1>;

    fn prepare(_: &Batch, scales: Constants<f64, 1>, _: DType) -> Self::Prepared {
        scales
    }

    fn fill(batch: &Batch, scales: &Self::Prepared, out: &mut Column<F>) {
        batch.words_to_exponentials(out);
        update!(batch, out, scales, |half_square, [scale]| {
            F::of(scale * (half_square + half_square).sqrt().to_f64()).lesser(F::MAX)
        });
    }

    fn noiseless([scale]: [f64; 1]) -> f64 {
        scale * std::f64::consts::FRAC_PI_2.sqrt()
    }
}
