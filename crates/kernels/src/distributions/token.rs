use super::prelude::*;
use crate::broadcast::source_offset;
use crate::methods::logits::{CumulativeWeights, RowPlace, RowSampler, Rows, Settings, Truncation};

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "token",
    summary: "A language model's next token, after temperature, top-k, top-p and min-p",
    parameters: &[
        ParameterInfo::new("logits", Domain::EXTENDED)
            .with_role(Role::Classes)
            .with_core(&["classes"]),
        setting("temperature", Domain::NON_NEGATIVE, 1.0),
        setting("top_k", Domain::whole(0.0, u64::MAX as f64, "a whole number, 0 or more"), 0.0),
        setting("top_p", Domain::PROBABILITY, 1.0),
        setting("min_p", Domain::PROBABILITY, 0.0),
    ],
    support: Support::Discrete,
    core: OutputCore::Samples,
    method: Method::joint::<Rows<Token>>(),
};

const fn setting(name: &'static str, domain: Domain, default: f64) -> ParameterInfo {
    ParameterInfo::new(name, domain).with_default(default).with_role(Role::PerRow)
}

/// Indices into the last axis of `logits`, drawn as a language model's next token is.
///
/// | Stage | Does | Off at |
/// |---|---|---|
/// | `temperature` | divides the logits; 0 gives the first largest one | 1 |
/// | `top_k` | keeps the `top_k` largest logits | 0 |
/// | `top_p` | of those, keeps the fewest largest that hold this share of the probability (Holtzman and others, "The curious case of neural text degeneration", 2020) | 1 |
/// | `min_p` | keeps those at least `min_p` times as likely as the likeliest | 0 |
///
/// A class that ties with the last one that a stage keeps is kept too. Each setting is a number, or a
/// tensor that broadcasts to the shape of `logits` without its last axis. Shapes and errors are those of
/// [`categorical`](super::categorical), and so are the values when every stage is off. A row is never
/// sorted, and is prepared once for all its samples.
///
/// ```
/// # use tract_random_kernels::distributions::token;
/// let x = token(&[1.0, 3.0, 2.0, 0.0], 0.8, 2, 0.95, 0.05)?.sample::<i64>(42, &[100])?;
/// assert!(x.iter().all(|class| [1, 2].contains(class)));
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn token<'a>(
    logits: impl Into<Parameter<'a>>,
    temperature: impl Into<Parameter<'a>>,
    top_k: impl Into<Parameter<'a>>,
    top_p: impl Into<Parameter<'a>>,
    min_p: impl Into<Parameter<'a>>,
) -> Result<Sampler<'a>> {
    Sampler::new(
        &DISTRIBUTION,
        [logits.into(), temperature.into(), top_k.into(), top_p.into(), min_p.into()],
    )
}

/// The settings of a row of logits.
fn settings(arguments: &Arguments, row: usize) -> Result<Settings> {
    let shape = arguments.parameter(0).shape();
    let of_row = |position: usize| {
        arguments.real(
            position,
            source_offset(arguments.parameter(position).shape(), &shape[..shape.len() - 1], row),
        )
    };
    Ok(Settings {
        temperature: of_row(1)?,
        top_k: of_row(2)?,
        top_p: of_row(3)?,
        min_p: of_row(4)?,
    })
}

struct Token;

impl RowSampler for Token {
    type Memory<F: Real> = (Truncation<F>, CumulativeWeights<f32>);

    fn start<F: Real>(samples: usize) -> Self::Memory<F> {
        (Truncation::default(), CumulativeWeights::new(samples))
    }

    fn prepare<F: Real>(
        (kept, weights): &mut Self::Memory<F>,
        arguments: &Arguments,
        logits: &[F],
        row: usize,
    ) -> Result<()> {
        kept.cut(logits, settings(arguments, row)?, row)?;
        weights.weigh(&kept.scaled, logits.len(), row)
    }

    fn draw<F: Real>(
        (kept, weights): &mut Self::Memory<F>,
        _: &Arguments,
        place: RowPlace,
        _: &[F],
        out: Output,
    ) -> Result<()> {
        weights.draw(place, &kept.scaled, &kept.classes, out);
        Ok(())
    }

    fn is_distinct(arguments: &Arguments, row: usize) -> Result<bool> {
        settings(arguments, row).map(|_| false)
    }
}
