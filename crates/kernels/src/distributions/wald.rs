use super::prelude::*;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "wald",
    summary: "The inverse Gaussian: when a drifting Brownian motion first arrives",
    parameters: &[
        ParameterInfo::new("mean", Domain::POSITIVE),
        ParameterInfo::new("scale", Domain::POSITIVE_OR_INFINITE),
    ],
    support: Support::Continuous,
    core: OutputCore::Scalar,
    method: Method::continuous::<InDoubles<Wald, 2>, 2>(),
};

/// The Wald or inverse Gaussian distribution, with density ∝ x^(-3/2) exp(-`scale` (x - `mean`)² /
/// (2 `mean`² x)). An infinite `scale` gives `mean`.
///
/// It takes one of the two values that give a normal's square (Michael, Schucany and Haas, "Generating
/// random variates using transformations with multiple roots", 1976), in a form that does not cancel
/// when `mean` is far above `scale`.
///
/// ```
/// # use tract_random_kernels::distributions::wald;
/// let x = wald(3.0, 2.0)?.sample::<f32>(42, &[10_000])?;
/// assert!((x.mean().unwrap() - 3.0).abs() < 0.2);
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn wald<'a>(
    mean: impl Into<Parameter<'a>>,
    scale: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [mean.into(), scale.into()])
}

struct Wald;

impl DoubleLaw<2> for Wald {
    /// The roots are `mean / g` and `mean g`, with `g = (h + sqrt(1 + h²))²` and
    /// `h = |z| sqrt(mean / (4 scale))`. `g` is kept as `square / share`, neither of which overflows.
    fn draw(batch: &Batch, parameters: &Constants<f64, 2>) -> Lanes<f64> {
        let constants = per_lane!(batch.derive(parameters, |[mean, scale]| {
            let base = mean.lesser(4.0 * scale);
            [mean, base, base / mean, 0.5 * (base / scale).sqrt()]
        }));
        let (normals, words) = (batch.normals::<f64>(0), batch.words::<u64>(1));
        lanes!(batch, &constants, |lane, [mean, base, share, slope]| {
            let h = slope * normals[lane].abs();
            let root = h + (h * h + share).sqrt();
            let square = root * root;
            let is_large = f64::open_unit(words[lane]).0 * (square + share) < share;
            let quotient = select(is_large, square, base) / select(is_large, share, square);
            quotient * select(is_large, mean, 1.0)
        })
    }

    fn noiseless([mean, _]: [f64; 2]) -> f64 {
        mean
    }
}
