use super::prelude::*;
use crate::methods::foreign;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "student_t",
    summary: "Student's t with df degrees of freedom (by rand_distr)",
    parameters: &[ParameterInfo::new("df", Domain::real(1e-300, 1e300, "from 1e-300 to 1e300"))],
    support: Support::Continuous,
    method: Method::Reals(draw, draw),
};

/// Student's t distribution, with density ∝ (1 + x² / `df`)^(-(`df` + 1) / 2).
///
/// It is sampled by `rand_distr`, so its values may differ between platforms.
///
/// ```
/// # use tract_random_kernels::distributions::student_t;
/// let x = student_t(3.0)?.sample::<f32>(42, &[100])?;
/// assert!(x.iter().all(|&x| x.is_finite()));
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn student_t<'a>(df: impl Into<Parameter<'a>>) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [df.into()])
}

fn draw<F: Real>(batch: &Batch, arguments: &Arguments, out: &mut Column<F>) -> Result<()> {
    foreign::reals(batch, arguments, out, |[df]| rand_distr::StudentT::new(df))
}
