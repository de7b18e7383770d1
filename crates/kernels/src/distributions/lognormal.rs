use super::prelude::*;
use crate::math::exp;
use crate::methods::affine;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "lognormal",
    summary: "The exponential of a normal with this mean and std",
    parameters: &[
        ParameterInfo::new("mean", Domain::LOCATION).with_default(0.0),
        ParameterInfo::new("std", Domain::NON_NEGATIVE).with_default(1.0),
    ],
    support: Support::Continuous,
    core: OutputCore::Scalar,
    method: Method::continuous::<Lognormal, 2>(),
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

struct Lognormal;

impl<F: Real> Continuous<F, 2> for Lognormal {
    type Prepared = Constants<F, 3>;

    fn prepare(batch: &Batch, parameters: Constants<f64, 2>, _: DType) -> Self::Prepared {
        affine::prepare(batch, &parameters)
    }

    fn fill(batch: &Batch, constants: &Self::Prepared, out: &mut Column<F>) {
        let normals = batch.normals::<F>(0);
        pass!(batch, out, constants, |lane, constants| {
            exp(affine::apply(constants, normals[lane])).lesser(F::MAX)
        });
    }

    fn noiseless([mean, std]: [f64; 2]) -> f64 {
        exp(mean + 0.5 * std * std)
    }
}
