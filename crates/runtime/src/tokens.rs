//! The token sampler of a server.

use tract_nnef::internal::*;
use tract_random::kernels::internal::draw_tokens;
pub use tract_random::kernels::internal::{Token, TokenSettings};
use tract_random::kernels::{Element, Stream};

use crate::error::{ErrorKind, Result, attempt};
use crate::request::{Seed, Step};

/// Draws the next token for each row of `logits`, which has one row for each of `settings`.
///
/// With a seed per row, a row's token depends on nothing but its logits, its settings, its seed and its step. A token
/// outside the vocabulary, or a row with no token left, is an error that names the row.
///
/// ```
/// use tract_random_runtime::{TokenSettings, sample_tokens};
///
/// let mut settings = TokenSettings::default();
/// (settings.top_k, settings.bias) = (2, &[(1, f64::NEG_INFINITY)]);
/// let tokens = sample_tokens(&[1f32, 9.0, 2.0, 0.0], &[settings], 42, 0)?;
/// assert!([0, 2].contains(&tokens[0].id));
/// # Ok::<(), tract_random_runtime::Error>(())
/// ```
pub fn sample_tokens<T: Element>(
    logits: &[T],
    settings: &[TokenSettings],
    seed: impl Into<Seed>,
    step: impl Into<Step>,
) -> Result<Vec<Token>> {
    let (seed, step) = (seed.into(), step.into());
    attempt(ErrorKind::Request, || {
        let (steps, rows) = (step.checked(Some(&seed))?, settings.len());
        if let Seed::Rows(seeds) = &seed {
            ensure!(seeds.len() == rows, "{} row seeds were given for {rows} rows", seeds.len());
        }
        let stream = |row: usize| match &seed {
            Seed::One(seed) => Stream::new(*seed).with_offset(row as u64),
            Seed::Rows(seeds) => Stream::new(seeds[row]),
        };
        let each = settings
            .iter()
            .enumerate()
            .map(|(row, own)| (stream(row).with_draw(steps[row % steps.len()]), *own));
        Ok(draw_tokens(logits, logits.len() / rows.max(1), each)?)
    })
}

/// The settings of a batch as a binding gets them: each is one value for all rows, or a list with one for each.
#[derive(Debug, Default)]
pub struct BatchSettings {
    /// Under the names of [`TokenSettings`]' numbers.
    pub numbers: Vec<(String, Vec<f64>)>,
    /// There is none, or one for each row.
    pub history: Option<Vec<Vec<i64>>>,
    /// It may also be empty.
    pub bias: Vec<Vec<(i64, f64)>>,
}

impl BatchSettings {
    /// The settings of each of this many rows.
    pub fn rows(&self, count: usize) -> TractResult<Vec<TokenSettings<'_>>> {
        let mut rows = vec![TokenSettings::default(); count];
        let check = |name: &str, len: usize, fits: bool| {
            ensure!(
                fits || len == count,
                "{name} has {len} entries, and the logits have {count} rows"
            );
            Ok(())
        };
        for (name, values) in &self.numbers {
            check(name, values.len(), values.len() == 1)?;
            for ((index, row), &value) in rows.iter_mut().enumerate().zip(values.iter().cycle()) {
                match &**name {
                    "repetition_penalty" => row.repetition_penalty = value,
                    "presence_penalty" => row.presence_penalty = value,
                    "frequency_penalty" => row.frequency_penalty = value,
                    "temperature" => row.temperature = value,
                    "top_p" => row.top_p = value,
                    "min_p" => row.min_p = value,
                    "top_k" if value >= 0.0 && value.fract() == 0.0 => row.top_k = value as u64,
                    "top_k" => bail!(
                        "row {index} of logits has top_k = {value}, which must be a whole number, 0 or more"
                    ),
                    other => bail!("there is no setting {other:?}"),
                }
            }
        }
        if let Some(history) = &self.history {
            check("history", history.len(), false)?;
            rows.iter_mut().zip(history).for_each(|(row, own)| row.history = own);
        }
        check("bias", self.bias.len(), self.bias.len() <= 1)?;
        rows.iter_mut().zip(self.bias.iter().cycle()).for_each(|(row, own)| row.bias = own);
        Ok(rows)
    }
}
