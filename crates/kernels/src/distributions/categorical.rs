use super::prelude::*;
use crate::methods::logits::{CumulativeWeights, GumbelTopK, RowPlace, RowSampler, Rows};

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "categorical",
    summary: "Class indices, with probabilities softmax(logits)",
    parameters: &[
        ParameterInfo::new("logits", Domain::EXTENDED)
            .with_role(Role::Classes)
            .with_core(&["classes"]),
        ParameterInfo::new("replacement", Domain::whole(0.0, 1.0, "true or false"))
            .with_default(1.0)
            .with_role(Role::Flag),
    ],
    support: Support::Discrete,
    core: OutputCore::Samples,
    method: Method::joint::<Rows<Categorical>>(),
};

/// Indices into the last axis of `logits`, with probabilities softmax(`logits`).
///
/// The output's last axis counts a row's samples, and the other axes of `logits` are broadcast to
/// the rest. If `logits` has one axis more than the output, each row gives one sample. Fewer
/// samples are a prefix of more.
///
/// A logit of -∞ is never drawn, and those of +∞ share all the probability. A row that holds NaN,
/// or too few classes to draw, is refused. With `replacement`, a row costs one pass plus a search
/// per sample. Without, the samples are the largest Gumbel-perturbed logits (Kool, van Hoof and
/// Welling, "Stochastic beams and where to find them", 2019).
///
/// ```
/// # use tract_random_kernels::distributions::categorical;
/// let x = categorical(&[0.0, f32::NEG_INFINITY, 900.0], false)?.sample::<i64>(42, &[2])?;
/// assert_eq!(x.as_slice().unwrap(), [2, 0]);
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn categorical<'a>(logits: impl Into<Parameter<'a>>, replacement: bool) -> Result<Sampler<'a>> {
    Sampler::new(&DISTRIBUTION, [logits.into(), replacement.into()])
}

struct Categorical;

fn replaces(arguments: &Arguments) -> Result<bool> {
    Ok(arguments.whole_scalar(1)? == 1)
}

impl RowSampler for Categorical {
    type Memory<F: Real> = (CumulativeWeights<F>, GumbelTopK);

    fn start<F: Real>(samples: usize) -> Self::Memory<F> {
        (CumulativeWeights::new(samples), GumbelTopK::default())
    }

    fn prepare<F: Real>(
        (weights, _): &mut Self::Memory<F>,
        arguments: &Arguments,
        logits: &[F],
        row: usize,
    ) -> Result<()> {
        if replaces(arguments)? { weights.weigh(logits, logits.len(), row) } else { Ok(()) }
    }

    fn draw<F: Real>(
        (weights, top_k): &mut Self::Memory<F>,
        arguments: &Arguments,
        place: RowPlace,
        logits: &[F],
        out: Output,
    ) -> Result<()> {
        if !replaces(arguments)? {
            return top_k.draw(place.stream, place.address, logits, place.source, out);
        }
        weights.draw(place, logits, &[], out);
        Ok(())
    }

    fn is_distinct(arguments: &Arguments, _: usize) -> Result<bool> {
        Ok(!replaces(arguments)?)
    }
}
