//! `run --noise-from-npz`: gives each turn its arrays in place of the draws.

use std::path::Path;

use tract_nnef::internal::*;
use tract_random::{Noise, RandomSession};

use crate::arrays::{Arrays, read_npz, split_turn_key};
use crate::errors::run_guarded;
use crate::report::warn;

pub(crate) struct Injection<'a> {
    path: &'a Path,
    allows_missing: bool,
    keys: Vec<String>,
    /// The arrays of each turn, and under `None` those that serve every turn.
    by_turn: HashMap<Option<usize>, Arrays>,
}

impl<'a> Injection<'a> {
    pub(crate) fn read(path: &'a Path, allows_missing: bool) -> TractResult<Self> {
        let (arrays, mut by_turn) = (read_npz(path)?, HashMap::<_, Arrays>::new());
        for (key, array) in &arrays {
            let (turn, name) =
                split_turn_key(key).map_or((None, &**key), |(turn, name)| (Some(turn), name));
            by_turn.entry(turn).or_default().insert(name.into(), array.clone());
        }
        Ok(Injection { path, allows_missing, keys: arrays.into_keys().collect(), by_turn })
    }

    /// Runs one turn on its noise.
    pub(crate) fn run(
        &self,
        session: &mut TypedSimpleState,
        inputs: TVec<TValue>,
        turn: usize,
    ) -> TractResult<TVec<TValue>> {
        let run = || {
            // A turn's own array replaces the one for every turn.
            let layers = [None, Some(turn)].into_iter().filter_map(|turn| self.by_turn.get(&turn));
            let arrays: Arrays = layers.flat_map(Arrays::clone).collect();
            let noise = Noise::from_arrays(session.model(), arrays)?;
            session.inject_noise(if self.allows_missing { noise.partial() } else { noise })?;
            let outputs = run_guarded(session, inputs)?;
            let unused = session.stop_injecting()?;
            for stream in unused.streams() {
                let count = unused.get(stream).len();
                warn(format!("turn {turn} left {count} arrays of the stream {stream:?} unused"));
            }
            TractResult::Ok(outputs)
        };
        run().with_context(|| {
            format!(
                "in turn {turn}, with the noise of {}, whose keys are {:?}",
                self.path.display(),
                self.keys
            )
        })
    }
}
