use super::prelude::*;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "student_t",
    summary: "Student's t with df degrees of freedom (by rand_distr)",
    parameters: &[ParameterInfo::new("df", Domain::real(1e-300, f64::INFINITY, "at least 1e-300"))],
    support: Support::Continuous,
    core: OutputCore::Scalar,
    method: Method::continuous::<ByRand<StudentT, 1>, 1>(),
};

/// Student's t distribution, with density ∝ (1 + x² / `df`)^(-(`df` + 1) / 2). An infinite `df`
/// gives the standard normal.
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

struct StudentT;

impl RandLaw<f64, 1> for StudentT {
    fn law([df]: [f64; 1]) -> Option<impl rand_distr::Distribution<f64>> {
        // From here on the values are normal to the last bit.
        rand_distr::StudentT::new(df.min(1e300)).ok()
    }

    fn noiseless(_: [f64; 1]) -> f64 {
        0.0
    }
}
