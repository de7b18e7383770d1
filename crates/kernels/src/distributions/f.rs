use super::prelude::*;
use crate::methods::gammas::Gammas;
use crate::noiseless::f_median;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "f",
    summary: "The ratio of two chi-squared variates, each over its degrees of freedom",
    parameters: &[
        ParameterInfo::new("dfnum", Domain::DEGREES_OR_INFINITE),
        ParameterInfo::new("dfden", Domain::DEGREES_OR_INFINITE),
    ],
    support: Support::Continuous,
    core: OutputCore::Scalar,
    method: Method::continuous::<InDoubles<Fisher, 2>, 2>(),
};

/// Fisher's F distribution, of (X / `dfnum`) / (Y / `dfden`) for chi-squared X and Y with these degrees
/// of freedom. With infinitely many, that side of the ratio is 1.
///
/// Tiny variates are divided as logarithms, so however few the degrees are, the values go to 0 and to
/// the largest float in the right proportion.
///
/// ```
/// # use tract_random_kernels::distributions::f;
/// let x = f(4.0, 12.0)?.sample::<f32>(42, &[10_000])?;
/// assert!((x.mean().unwrap() - 1.2).abs() < 0.1);
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn f<'a>(
    dfnum: impl Into<Parameter<'a>>,
    dfden: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [dfnum.into(), dfden.into()])
}

struct Fisher;

impl DoubleLaw<2> for Fisher {
    fn draw(batch: &Batch, parameters: &Constants<f64, 2>) -> Lanes<f64> {
        let shapes = per_lane!(batch.derive(parameters, |[dfnum, dfden]| shapes(dfnum, dfden)));
        let above = Gammas::draw::<0>(batch, &per_lane!(batch.derive(&shapes, |[a, _]| [a])));
        above.over_chi_squared(batch, &shapes)
    }

    fn noiseless([dfnum, dfden]: [f64; 2]) -> f64 {
        mean_or_median(dfnum, dfden, 0.0)
    }
}

/// The shapes of the two gamma variates.
#[inline(always)]
pub(super) fn shapes(dfnum: f64, dfden: f64) -> [f64; 2] {
    [0.5 * dfnum.lesser(f64::MAX), 0.5 * dfden.lesser(f64::MAX)]
}

pub(super) fn mean_or_median(dfnum: f64, dfden: f64, nonc: f64) -> f64 {
    if dfden > 2.0 {
        (1.0 + nonc / dfnum) * (1.0 + 2.0 / (dfden - 2.0))
    } else {
        f_median(dfnum, dfden, nonc)
    }
}
