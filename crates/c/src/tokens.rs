//! The token sampler of a server.

use anyhow::{Context, Result, anyhow, ensure};
use tract_random_runtime::{self as runtime, Seed, Step};

use crate::pointers::{array, give};
use crate::status::{Status, call};

/// What is added to one token's logit. -INFINITY bans the token.
#[repr(C)]
pub struct TokenBias {
    /// Its index in the vocabulary.
    pub token: i64,
    /// What is added.
    pub bias: f64,
}

/// How the token of one row is drawn. Start from tract_random_token_settings_default(). The stages
/// apply in the order of the fields.
#[repr(C)]
pub struct TokenSettings {
    /// The tokens whose logits are changed.
    pub bias: *const TokenBias,
    /// Their number.
    pub bias_count: usize,
    /// The tokens so far, to which the penalties apply.
    pub history: *const i64,
    /// Their number.
    pub history_count: usize,
    /// Divides a positive logit of a token in the history, and multiplies a negative one.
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

/// The settings with every stage off.
#[unsafe(no_mangle)]
pub extern "C" fn tract_random_token_settings_default() -> TokenSettings {
    let runtime::TokenSettings {
        repetition_penalty,
        presence_penalty,
        frequency_penalty,
        temperature,
        top_k,
        top_p,
        min_p,
        ..
    } = Default::default();
    let (bias, history) = (std::ptr::null(), std::ptr::null());
    TokenSettings {
        bias,
        bias_count: 0,
        history,
        history_count: 0,
        repetition_penalty,
        presence_penalty,
        frequency_penalty,
        temperature,
        top_k,
        top_p,
        min_p,
    }
}

/// Draws the next token for each of `rows` rows of `vocabulary` logits, which it does not change.
///
/// `settings`, `tokens` and `logprobs` have one element for each row, and `logprobs` may be null. It gets the
/// logarithm of each token's probability, under the law that it was drawn from. `seeds` and `steps` both
/// have `seed_count` elements: one for each row, which makes the rows independent, or one for all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_sample_tokens(
    logits: *const f32,
    rows: usize,
    vocabulary: usize,
    settings: *const TokenSettings,
    seeds: *const u64,
    steps: *const u64,
    seed_count: usize,
    tokens: *mut i64,
    logprobs: *mut f32,
) -> Status {
    call(|| unsafe {
        let logits = array(
            logits,
            rows.checked_mul(vocabulary).context("the logits are too many")?,
            "logits",
        )?;
        let (seed, step): (Seed, Step) =
            match (array(seeds, seed_count, "seeds")?, array(steps, seed_count, "steps")?) {
                (&[seed], &[step]) => (seed.into(), step.into()),
                (seeds, steps) => (seeds.into(), steps.into()),
            };
        ensure!(rows == 0 || !tokens.is_null(), "tokens is null");
        let given = array(settings, rows, "settings")?;
        let pairs = |row: &TokenSettings| {
            Ok(Vec::from_iter(
                array(row.bias, row.bias_count, "a row's bias")?
                    .iter()
                    .map(|own| (own.token, own.bias)),
            ))
        };
        let biases = given.iter().map(pairs).collect::<Result<Vec<_>>>()?;
        let mut settings = vec![runtime::TokenSettings::default(); rows];
        for ((own, row), bias) in settings.iter_mut().zip(given).zip(&biases) {
            (own.bias, own.history) =
                (bias, array(row.history, row.history_count, "a row's history")?);
            own.repetition_penalty = row.repetition_penalty;
            (own.presence_penalty, own.frequency_penalty) =
                (row.presence_penalty, row.frequency_penalty);
            (own.temperature, own.top_k, own.top_p, own.min_p) =
                (row.temperature, row.top_k, row.top_p, row.min_p);
        }
        // There is no model, so every refusal is one of an argument.
        let drawn = runtime::sample_tokens(logits, &settings, seed, step)
            .map_err(|error| anyhow!("{error}"))?;
        for (row, token) in drawn.iter().enumerate() {
            give(tokens.add(row), "tokens", token.id)?;
            if !logprobs.is_null() {
                logprobs.add(row).write(token.logprob);
            }
        }
        Ok(())
    })
}
