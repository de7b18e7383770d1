//! `run --noise-from-npz`: gives each turn its arrays in place of the draws.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use tract_random_runtime::{Outputs, Request, Session};

use crate::arrays::{Arrays, read_npz, split_turn_key};
use crate::report::warn;

pub(crate) struct Injection<'a> {
    path: &'a Path,
    allows_missing: bool,
    keys: Vec<String>,
    /// The arrays of each turn, and under `None` those that serve every turn.
    by_turn: HashMap<Option<usize>, Arrays>,
}

impl<'a> Injection<'a> {
    pub(crate) fn read(path: &'a Path, allows_missing: bool) -> Result<Self> {
        let (arrays, mut by_turn) = (read_npz(path)?, HashMap::<_, Arrays>::new());
        for (key, array) in &arrays {
            let (turn, name) =
                split_turn_key(key).map_or((None, &**key), |(turn, name)| (Some(turn), name));
            by_turn.entry(turn).or_default().insert(name.into(), array.clone());
        }
        Ok(Injection { path, allows_missing, keys: arrays.into_keys().collect(), by_turn })
    }

    /// Runs one turn on its noise.
    pub(crate) fn run(&self, session: &Session, request: Request, turn: usize) -> Result<Outputs> {
        // A turn's own array replaces the one for every turn.
        let layers = [None, Some(turn)].into_iter().filter_map(|turn| self.by_turn.get(&turn));
        let arrays: Arrays = layers.flat_map(Arrays::clone).collect();
        let request = request.inject_noise(arrays).allow_missing_noise(self.allows_missing);
        let outputs = session.run(request).with_context(|| {
            format!(
                "in turn {turn}, with the noise of {}, whose keys are {:?}",
                self.path.display(),
                self.keys
            )
        })?;
        for (stream, count) in outputs.unused_noise() {
            warn(format!("turn {turn} left {count} arrays of the stream {stream:?} unused"));
        }
        Ok(outputs)
    }
}
