use super::prelude::*;
use crate::math::ln;
use crate::methods::affine;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "logistic",
    summary: "The law whose distribution function is the sigmoid",
    parameters: &[
        ParameterInfo::new("loc", Domain::LOCATION).with_default(0.0),
        ParameterInfo::new("scale", Domain::NON_NEGATIVE).with_default(1.0),
    ],
    support: Support::Continuous,
    core: OutputCore::Scalar,
    method: Method::continuous::<Logistic, 2>(),
};

/// The logistic distribution, with the distribution function 1 / (1 + exp(-(x - `loc`) / `scale`)).
///
/// It is sampled by inversion. The tails end at 21.5 `scale` in `f32` and at 36.7 in `f64`.
///
/// ```
/// # use tract_random_kernels::distributions::logistic;
/// let x = logistic(3.0, 1.0)?.sample::<f32>(42, &[10_000])?;
/// assert!((x.mean().unwrap() - 3.0).abs() < 0.1);
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn logistic<'a>(
    loc: impl Into<Parameter<'a>>,
    scale: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [loc.into(), scale.into()])
}

struct Logistic;

impl<F: Real> Continuous<F, 2> for Logistic {
    const START: Option<Start> = Some(Start::Words);

    type Prepared = Constants<F, 3>;

    fn prepare(batch: &Batch, parameters: Constants<f64, 2>, _: DType) -> Self::Prepared {
        affine::prepare(batch, &parameters)
    }

    fn fill(batch: &Batch, constants: &Self::Prepared, out: &mut Column<F>) {
        update!(batch, out, constants, |bits, constants| {
            let (u, u_minus_one) = F::open_unit(bits.word());
            affine::apply(constants, ln(u / -u_minus_one))
        });
    }

    fn noiseless([loc, _]: [f64; 2]) -> f64 {
        loc
    }
}
