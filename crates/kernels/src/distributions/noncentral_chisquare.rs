use super::prelude::*;
use crate::methods::gammas::Gammas;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "noncentral_chisquare",
    summary: "The sum of df squared normals, whose squared means add up to nonc",
    parameters: &[
        ParameterInfo::new("df", Domain::DEGREES),
        ParameterInfo::new("nonc", Domain::NON_NEGATIVE),
    ],
    support: Support::Continuous,
    core: OutputCore::Scalar,
    method: Method::continuous::<InDoubles<NoncentralChiSquared, 2>, 2>(),
};

/// The noncentral chi-squared distribution, with `df` degrees of freedom and the mean `df` + `nonc`.
///
/// It is a gamma variate plus the squares of one or two shifted normals. That is exact, and takes the
/// same time, for any `nonc`, also with less than one degree of freedom.
///
/// ```
/// # use tract_random_kernels::distributions::noncentral_chisquare;
/// let x = noncentral_chisquare(3.0, 20.0)?.sample::<f32>(42, &[10_000])?;
/// assert!((x.mean().unwrap() - 23.0).abs() < 0.5);
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn noncentral_chisquare<'a>(
    df: impl Into<Parameter<'a>>,
    nonc: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [df.into(), nonc.into()])
}

struct NoncentralChiSquared;

impl DoubleLaw<2> for NoncentralChiSquared {
    fn draw(batch: &Batch, parameters: &Constants<f64, 2>) -> Lanes<f64> {
        let mut values = Gammas::noncentral(batch, parameters).values(batch);
        update!(batch, &mut *values, |half| half + half);
        values
    }

    fn noiseless([df, nonc]: [f64; 2]) -> f64 {
        df + nonc
    }
}
