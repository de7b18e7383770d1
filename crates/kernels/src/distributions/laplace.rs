use super::prelude::*;
use crate::math::ln;
use crate::methods::affine;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "laplace",
    summary: "A double exponential around loc",
    parameters: &[
        ParameterInfo::new("loc", Domain::LOCATION).with_default(0.0),
        ParameterInfo::new("scale", Domain::NON_NEGATIVE).with_default(1.0),
    ],
    support: Support::Continuous,
    core: OutputCore::Scalar,
    method: Method::continuous::<Laplace, 2>(),
};

/// The Laplace distribution, with density ∝ exp(-|x - `loc`| / `scale`).
///
/// It is sampled by inversion. The tails end at 20.8 `scale` in `f32` and at 36.0 in `f64`.
///
/// ```
/// # use tract_random_kernels::distributions::laplace;
/// let x = laplace(0.0, 2.0)?.sample::<f32>(42, &[10_000])?;
/// assert!((x.abs().mean().unwrap() - 2.0).abs() < 0.1);
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn laplace<'a>(
    loc: impl Into<Parameter<'a>>,
    scale: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [loc.into(), scale.into()])
}

struct Laplace;

impl<F: Real> Continuous<F, 2> for Laplace {
    const START: Option<Start> = Some(Start::Words);

    type Prepared = Constants<F, 3>;

    fn prepare(batch: &Batch, parameters: Constants<f64, 2>, _: DType) -> Self::Prepared {
        affine::prepare(batch, &parameters)
    }

    fn fill(batch: &Batch, constants: &Self::Prepared, out: &mut Column<F>) {
        update!(batch, out, constants, |bits, constants| {
            let (u, u_minus_one) = F::open_unit(bits.word());
            let tail = u.lesser(-u_minus_one);
            let below = ln(tail + tail);
            affine::apply(constants, select(u < -u_minus_one, below, -below))
        });
    }

    fn noiseless([loc, _]: [f64; 2]) -> f64 {
        loc
    }
}
