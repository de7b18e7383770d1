use super::f::{mean_or_median, shapes};
use super::prelude::*;
use crate::methods::gammas::Gammas;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "noncentral_f",
    summary: "An F variate whose numerator is a noncentral chi-squared",
    parameters: &[
        ParameterInfo::new("dfnum", Domain::DEGREES),
        ParameterInfo::new("dfden", Domain::DEGREES_OR_INFINITE),
        ParameterInfo::new("nonc", Domain::NON_NEGATIVE),
    ],
    support: Support::Continuous,
    core: OutputCore::Scalar,
    method: Method::continuous::<InDoubles<NoncentralF, 3>, 3>(),
};

/// The noncentral F distribution: [`f`](super::f), with
/// [`noncentral_chisquare(dfnum, nonc)`](super::noncentral_chisquare) in the numerator.
///
/// ```
/// # use tract_random_kernels::distributions::noncentral_f;
/// let x = noncentral_f(3.0, 20.0, 6.0)?.sample::<f32>(42, &[10_000])?;
/// assert!((x.mean().unwrap() - 10.0 / 3.0).abs() < 0.2);
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn noncentral_f<'a>(
    dfnum: impl Into<Parameter<'a>>,
    dfden: impl Into<Parameter<'a>>,
    nonc: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [dfnum.into(), dfden.into(), nonc.into()])
}

struct NoncentralF;

impl DoubleLaw<3> for NoncentralF {
    fn draw(batch: &Batch, parameters: &Constants<f64, 3>) -> Lanes<f64> {
        let above = per_lane!(batch.derive(parameters, |[dfnum, _, nonc]| [dfnum, nonc]));
        let shapes = per_lane!(batch.derive(parameters, |[dfnum, dfden, _]| shapes(dfnum, dfden)));
        Gammas::noncentral(batch, &above).over_chi_squared(batch, &shapes)
    }

    fn noiseless([dfnum, dfden, nonc]: [f64; 3]) -> f64 {
        mean_or_median(dfnum, dfden, nonc)
    }
}
