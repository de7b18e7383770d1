use super::prelude::*;
use crate::methods::affine;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "normal",
    summary: "The Gaussian bell",
    parameters: &[
        ParameterInfo::new("mean", Domain::LOCATION).or(0.0),
        ParameterInfo::new("std", Domain::NON_NEGATIVE).or(1.0),
    ],
    support: Support::Continuous,
    method: Method::Reals(draw, draw),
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

fn draw<F: Real>(batch: &Batch, arguments: &Arguments, out: &mut Column<F>) -> Result<()> {
    let parameters = arguments.reals::<2>(batch)?;
    batch.fill_normals(0, out);
    if !matches!(parameters, Constants::Shared([0.0, 1.0])) {
        update!(batch, out, &affine::prepare::<F>(batch, &parameters), |z, constants| {
            affine::apply(constants, z)
        });
    }
    Ok(())
}
