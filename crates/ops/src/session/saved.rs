//! Saved state: the keys and positions of a session's streams.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tract_nnef::internal::*;

use super::inert::effective_streams;
use super::{stream_names, visit};
use crate::draw::{Draw, Keys, SessionSeed};
use crate::evaluate::{Position, Source};
use crate::model::rows::{Found, batch_axes};

const FORMAT: &str = "tract-random-state";
const VERSION: u32 = 1;

/// The position of every stream of a session, by stream name.
///
/// It does not depend on the graph's nodes, so state that was saved from an ONNX file loads into its
/// NNEF conversion, and the other way round.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedState {
    format: String,
    version: u32,
    streams: BTreeMap<String, SavedStream>,
}

/// The position of one stream.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedStream {
    distribution: String,
    generator: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    key: Option<Key>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    row_keys: Option<Vec<Key>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    engine_state: Option<Vec<u32>>,
    draws: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    frames: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// Stored as hexadecimal text, because JavaScript rounds large JSON numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
struct Key(u64);

impl From<Key> for String {
    fn from(key: Key) -> String {
        format!("{:016x}", key.0)
    }
}

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(text: String) -> Result<Key, String> {
        u64::from_str_radix(&text, 16)
            .map(Key)
            .map_err(|_| format!("the key {text:?} is not a hexadecimal number of 64 bits"))
    }
}

impl SavedState {
    /// The state as a readable JSON file.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("the map's keys are strings") + "\n"
    }

    /// Reads what [`to_json`](Self::to_json) wrote.
    pub fn from_json(text: &str) -> TractResult<SavedState> {
        #[derive(Deserialize)]
        struct Header {
            format: String,
            version: u32,
        }
        let header: Header = serde_json::from_str(text)?;
        check_header(&header.format, header.version)?;
        Ok(serde_json::from_str(text)?)
    }
}

impl SavedStream {
    fn source(&self, draw: &Draw) -> TractResult<Option<Source>> {
        Ok(Some(match (&self.key, &self.row_keys, &self.engine_state) {
            (None, None, None) if draw.has_seed_input() => return Ok(None),
            (Some(key), None, None) => Source::Ours(Keys::Whole(key.0)),
            (None, Some(keys), None) => {
                Source::Ours(Keys::Rows(keys.iter().map(|key| key.0).collect()))
            }
            (None, None, Some(words)) => {
                let Source::Sequential(mut generator) =
                    Source::start(draw, &SessionSeed::unseeded())?
                else {
                    bail!("it was saved with another engine's generator")
                };
                generator.load(words)?;
                Source::Sequential(generator)
            }
            _ => bail!("its saved state must have exactly one of key, row_keys and engine_state"),
        }))
    }
}

fn check_header(format: &str, version: u32) -> TractResult<()> {
    ensure!(format == FORMAT, "the format is {format:?}, not {FORMAT:?}");
    ensure!(
        version == VERSION,
        "the state has version {version}, and this release reads version {VERSION}"
    );
    Ok(())
}

pub(super) fn save(session: &mut TypedSimpleState) -> TractResult<SavedState> {
    stream_names(session)?;
    let mut streams = BTreeMap::new();
    visit(session, &mut |draw, state| {
        let mut saved = SavedStream {
            distribution: draw.distribution().name().into(),
            generator: draw.generator_name().into(),
            key: None,
            row_keys: None,
            engine_state: None,
            draws: state.cursor.position.next_draw,
            frames: state.cursor.position.frame,
        };
        if !draw.has_seed_input() {
            match state.source(draw).with_context(|| draw.to_string())?.0 {
                Source::Ours(Keys::Whole(key)) => saved.key = Some(Key(*key)),
                Source::Ours(Keys::Rows(keys)) => {
                    saved.row_keys = Some(keys.iter().copied().map(Key).collect())
                }
                Source::Sequential(generator) => saved.engine_state = Some(generator.save()),
            }
        }
        streams.insert(draw.stream().into(), saved);
        Ok(())
    })?;
    Ok(SavedState { format: FORMAT.into(), version: VERSION, streams })
}

pub(super) fn load(session: &mut TypedSimpleState, saved: &SavedState) -> TractResult<()> {
    check_header(&saved.format, saved.version)?;
    let names = stream_names(session)?;
    let mut missing: Vec<_> =
        names.iter().filter(|name| !saved.streams.contains_key(**name)).collect();
    if !missing.is_empty() {
        let effective = effective_streams(session.model())?;
        missing.retain(|name| effective.contains(name));
    }
    let foreign: Vec<_> =
        saved.streams.keys().filter(|name| !names.contains(name.as_str())).collect();
    ensure!(
        missing.is_empty() && foreign.is_empty(),
        "the state is from another model: the streams {foreign:?} are only in the state, and {missing:?} only in this model"
    );

    let has_rows = saved.streams.values().any(|stream| stream.row_keys.is_some());
    let axes = if has_rows { batch_axes(session.model())? } else { Found::default() };
    let mut sources = HashMap::new();
    visit(session, &mut |draw, _| {
        let Some(stream) = saved.streams.get(draw.stream()) else { return Ok(()) };
        ensure!(
            stream.distribution == draw.distribution().name(),
            "the state is from another model: {draw} was saved as {}",
            stream.distribution
        );
        ensure!(
            stream.generator == draw.generator_name(),
            "{draw} was saved with the generator {}, not {}",
            stream.generator,
            draw.generator_name()
        );
        sources.insert(
            draw.stream().to_owned(),
            stream.source(draw).with_context(|| draw.to_string())?,
        );
        Ok(())
    })?;
    visit(session, &mut |draw, state| {
        let Some(stream) = saved.streams.get(draw.stream()) else { return Ok(()) };
        state.source = sources.remove(draw.stream()).flatten();
        state.row_axis = axes.axis(draw);
        state.cursor.position = Position { next_draw: stream.draws, frame: stream.frames };
        Ok(())
    })
}
