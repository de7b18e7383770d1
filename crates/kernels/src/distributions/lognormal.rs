use super::prelude::*;
use crate::math::exp;
use crate::methods::affine;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "lognormal",
    summary: "The exponential of a normal with this mean and std",
    parameters: &[
        ParameterInfo::new("mean", Domain::LOCATION).or(0.0),
        ParameterInfo::new("std", Domain::NON_NEGATIVE).or(1.0),
    ],
    support: Support::Continuous,
    method: Method::Reals(draw, draw),
};

/// The distribution of exp(x), for x drawn from [`normal(mean, std)`](super::normal).
///
/// ```
/// # use tract_random_kernels::distributions::lognormal;
/// let x = lognormal(0.0, 0.5)?.sample::<f64>(42, &[100])?;
/// assert!(x.iter().all(|&x| x > 0.0));
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn lognormal<'a>(
    mean: impl Into<Parameter<'a>>,
    std: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [mean.into(), std.into()])
}

fn draw<F: Real>(batch: &Batch, arguments: &Arguments, out: &mut Column<F>) -> Result<()> {
    let parameters = arguments.reals::<2>(batch)?;
    let (constants, normals) = (affine::prepare::<F>(batch, &parameters), batch.normals::<F>(0));
    pass!(batch, out, &constants, |lane, constants| exp(affine::apply(constants, normals[lane]))
        .lesser(F::MAX));
    Ok(())
}
