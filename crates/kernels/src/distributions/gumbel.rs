use super::prelude::*;
use crate::math::ln;
use crate::methods::affine;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "gumbel",
    summary: "The law of maxima; the noise of the Gumbel-max trick",
    parameters: &[
        ParameterInfo::new("loc", Domain::LOCATION).with_default(0.0),
        ParameterInfo::new("scale", Domain::NON_NEGATIVE).with_default(1.0),
    ],
    support: Support::Continuous,
    core: OutputCore::Scalar,
    method: Method::continuous::<Gumbel, 2>(),
};

/// The Gumbel distribution, with the distribution function exp(-exp(-(x - `loc`) / `scale`)).
///
/// It is sampled by inversion and always finite: in units of `scale`, from -3.07 to 21.5 in `f32`
/// and from -3.60 to 36.7 in `f64`.
///
/// ```
/// # use tract_random_kernels::distributions::gumbel;
/// let x = gumbel(0.0, 1.0)?.sample::<f32>(42, &[100])?;
/// assert!(x.iter().all(|x| x.is_finite()));
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn gumbel<'a>(
    loc: impl Into<Parameter<'a>>,
    scale: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [loc.into(), scale.into()])
}

struct Gumbel;

impl<F: Real> Continuous<F, 2> for Gumbel {
    type Prepared = Constants<F, 3>;

    fn prepare(batch: &Batch, parameters: Constants<f64, 2>, _: DType) -> Self::Prepared {
        affine::prepare(batch, &parameters)
    }

    fn fill(batch: &Batch, constants: &Self::Prepared, out: &mut Column<F>) {
        let exponentials = batch.exponentials::<F>(0);
        pass!(batch, out, constants, |lane, constants| {
            affine::apply(constants, -ln(exponentials[lane]))
        });
    }

    /// The factor is Euler's constant.
    fn noiseless([loc, scale]: [f64; 2]) -> f64 {
        loc + 0.5772156649015329 * scale
    }
}
