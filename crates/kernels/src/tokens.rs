//! A language model's next token with its log-probability, after a bias and penalties.

use std::borrow::Cow;

use crate::dtype::Values;
use crate::math::{Real, ln};
use crate::methods::logits::{CumulativeWeights, Settings, Truncation};
use crate::{Element, Error, Result, Stream};

/// How the token of one row is drawn. The stages apply in the order of the fields, and by default all are off.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct TokenSettings<'a> {
    /// Tokens, and what is added to their logits. Minus infinity bans one.
    pub bias: &'a [(i64, f64)],
    /// The tokens so far, to which the penalties apply.
    pub history: &'a [i64],
    /// Divides a positive logit of a token in the history, and multiplies a negative one. It is above 0, and off at 1.
    pub repetition_penalty: f64,
    /// Is taken from the logit of a token in the history.
    pub presence_penalty: f64,
    /// Is taken from a logit once for each time that its token is in the history.
    pub frequency_penalty: f64,
    /// Divides the logits. 0 gives the first largest one.
    pub temperature: f64,
    /// Keeps this many of the largest logits, or with 0 all.
    pub top_k: u64,
    /// Of those, keeps the fewest largest that hold this share of the probability.
    pub top_p: f64,
    /// Keeps those that are at least this many times as likely as the likeliest.
    pub min_p: f64,
}

impl Default for TokenSettings<'_> {
    fn default() -> Self {
        TokenSettings {
            bias: &[],
            history: &[],
            repetition_penalty: 1.0,
            presence_penalty: 0.0,
            frequency_penalty: 0.0,
            temperature: 1.0,
            top_k: 0,
            top_p: 1.0,
            min_p: 0.0,
        }
    }
}

/// A token that was drawn.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Token {
    /// Its index in the vocabulary.
    pub id: i64,
    /// The logarithm of its probability, under the law that it was drawn from.
    pub logprob: f32,
}

impl TokenSettings<'_> {
    /// Tells what is wrong, for a vocabulary of this size.
    fn problem(&self, vocabulary: usize) -> Option<String> {
        let is_share = |value: f64| (0.0..=1.0).contains(&value);
        let (repetition, temperature) = (self.repetition_penalty, self.temperature);
        let numbers = [
            (
                "repetition_penalty",
                repetition,
                repetition > 0.0 && repetition.is_finite(),
                "finite and above 0",
            ),
            (
                "presence_penalty",
                self.presence_penalty,
                self.presence_penalty.is_finite(),
                "finite",
            ),
            (
                "frequency_penalty",
                self.frequency_penalty,
                self.frequency_penalty.is_finite(),
                "finite",
            ),
            (
                "temperature",
                temperature,
                temperature >= 0.0 && temperature.is_finite(),
                "finite, and 0 or more",
            ),
            ("top_p", self.top_p, is_share(self.top_p), "from 0 to 1"),
            ("min_p", self.min_p, is_share(self.min_p), "from 0 to 1"),
        ];
        if let Some((name, value, _, rule)) =
            numbers.into_iter().find(|&(_, _, is_valid, _)| !is_valid)
        {
            return Some(format!("has {name} = {value}, which must be {rule}"));
        } else if let Some((token, _)) = self.bias.iter().find(|(_, bias)| bias.is_nan()) {
            return Some(format!("has a bias of NaN for the token {token}"));
        }
        let mut named = self
            .bias
            .iter()
            .map(|&(token, _)| ("bias", token))
            .chain(self.history.iter().map(|&token| ("history", token)));
        let (list, token) = named.find(|(_, token)| !(0..vocabulary as i64).contains(token))?;
        Some(format!("has the token {token} in its {list}, outside the vocabulary of {vocabulary}"))
    }

    /// The logits after the bias and the penalties. Each of the two computes in `f64`, and rounds once.
    fn adjusted<'l, F: Real>(&self, logits: &'l [F], copy: &'l mut Vec<F>) -> &'l [F] {
        let penalties = [self.repetition_penalty, self.presence_penalty, self.frequency_penalty];
        let mut history = if penalties == [1.0, 0.0, 0.0] { vec![] } else { self.history.to_vec() };
        if self.bias.is_empty() && history.is_empty() {
            return logits;
        }
        logits.clone_into(copy);
        for &(token, bias) in self.bias {
            // A ban holds whatever the logit, also an infinite one.
            let logit = &mut copy[token as usize];
            *logit = F::of(if bias == f64::NEG_INFINITY && !logit.to_f64().is_nan() {
                bias
            } else {
                logit.to_f64() + bias
            });
        }
        history.sort_unstable();
        for repeats in history.chunk_by(i64::eq) {
            let logit = copy[repeats[0] as usize].to_f64();
            let lowered = if logit > 0.0 {
                logit / self.repetition_penalty
            } else {
                logit * self.repetition_penalty
            };
            copy[repeats[0] as usize] = F::of(
                lowered - self.presence_penalty - self.frequency_penalty * repeats.len() as f64,
            );
        }
        copy
    }
}

/// A token for each row of logits. A row's stream has as its offset the row's number in that stream.
pub fn draw_tokens<'a, T: Element>(
    logits: &[T],
    vocabulary: usize,
    rows: impl ExactSizeIterator<Item = (Stream, TokenSettings<'a>)>,
) -> Result<Vec<Token>> {
    if vocabulary.checked_mul(rows.len()) != Some(logits.len())
        || vocabulary.max(rows.len()) > u32::MAX as usize
    {
        let problem = format!(
            "{} logits are no {} rows of {vocabulary}, each below 2^32",
            logits.len(),
            rows.len()
        );
        return Err(Error::Shape(problem));
    }
    match T::into_values(Cow::Borrowed(logits)) {
        Values::F32(logits) => draw_rows(&logits, vocabulary, rows),
        Values::F64(logits) => draw_rows(&logits, vocabulary, rows),
        _ => draw_rows(&Vec::from_iter(logits.iter().map(|logit| logit.real())), vocabulary, rows),
    }
}

fn draw_rows<'a, F: Real>(
    logits: &[F],
    vocabulary: usize,
    rows: impl Iterator<Item = (Stream, TokenSettings<'a>)>,
) -> Result<Vec<Token>> {
    let (mut copy, mut kept, mut weights) =
        (Vec::new(), Truncation::default(), CumulativeWeights::new(1));
    let draw = |(row, (stream, settings)): (usize, (Stream, TokenSettings))| {
        settings.problem(vocabulary).map_or(Ok(()), |problem| Err(Error::Row { row, problem }))?;
        let TokenSettings { temperature, top_k, top_p, min_p, .. } = settings;
        let logits = settings.adjusted(&logits[row * vocabulary..][..vocabulary], &mut copy);
        kept.cut(logits, Settings { temperature, top_k: top_k as f64, top_p, min_p }, row)?;
        weights.weigh(&kept.scaled, vocabulary, row)?;
        let (pick, chance) = weights.draw_one(stream, &kept.scaled);
        let id = kept.classes.get(pick).map_or(pick as i64, |&class| class.into());
        Ok(Token { id, logprob: ln(chance) as f32 })
    };
    rows.enumerate().map(draw).collect()
}
