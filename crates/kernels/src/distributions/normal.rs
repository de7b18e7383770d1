use super::prelude::*;
use crate::methods::affine;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "normal",
    summary: "The Gaussian bell",
    parameters: &[
        ParameterInfo::new("mean", Domain::LOCATION).with_default(0.0),
        ParameterInfo::new("std", Domain::NON_NEGATIVE).with_default(1.0),
    ],
    support: Support::Continuous,
    core: OutputCore::Scalar,
    method: Method::continuous::<Normal, 2>(),
};

/// The normal distribution, with density ∝ exp(-(x - `mean`)² / (2 `std`²)).
///
/// It uses the transform of Box and Muller (1958). The tails end at 6.56 `std` in `f32` and at 8.57
/// in `f64`.
///
/// ```
/// # use tract_random_kernels::distributions::normal;
/// let x = normal(10.0, 2.0)?.sample::<f32>(42, &[100, 100])?;
/// assert!((x.mean().unwrap() - 10.0).abs() < 0.1);
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn normal<'a>(
    mean: impl Into<Parameter<'a>>,
    std: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [mean.into(), std.into()])
}

struct Normal;

impl<F: Real> Continuous<F, 2> for Normal {
    const START: Option<Start> = Some(Start::Words);

    /// `None` for the standard normal, which needs no further pass.
    type Prepared = Option<Constants<F, 3>>;

    fn prepare(batch: &Batch, parameters: Constants<f64, 2>, _: DType) -> Self::Prepared {
        let is_standard = matches!(parameters, Constants::Shared([0.0, 1.0]));
        (!is_standard).then(|| affine::prepare(batch, &parameters))
    }

    fn fill(batch: &Batch, constants: &Self::Prepared, out: &mut Column<F>) {
        batch.words_to_normals(out);
        if let Some(constants) = constants {
            update!(batch, out, constants, |z, constants| affine::apply(constants, z));
        }
    }

    fn noiseless([mean, _]: [f64; 2]) -> f64 {
        mean
    }
}
