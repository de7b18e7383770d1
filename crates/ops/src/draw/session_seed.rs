//! A session's seed, and the key that it gives each node's stream.

use std::cell::RefCell;
use std::sync::OnceLock;

use tract_nnef::internal::*;
use tract_random_kernels::keys::{name_hash, session_key};

use super::Draw;
use super::DrawInternals;

/// How a session was seeded.
#[derive(Debug, Clone)]
pub struct SessionSeed(Kind);

#[derive(Debug, Clone)]
enum Kind {
    /// Drawn when it is first needed, and shared with the session's clones.
    Entropy(Arc<OnceLock<u64>>),
    Given(u64),
    Rows(Arc<[u64]>),
}

/// The key of a whole tensor, or of each of its rows.
#[derive(Debug, Clone)]
pub(crate) enum Keys {
    Whole(u64),
    Rows(Vec<u64>),
}

impl SessionSeed {
    pub(crate) fn of(seed: u64) -> Self {
        SessionSeed(Kind::Given(seed))
    }

    pub(crate) fn of_rows(seeds: &[u64]) -> Self {
        SessionSeed(Kind::Rows(seeds.into()))
    }

    /// The seed that a model input holds: one `i64`, or one per row.
    pub(crate) fn of_input(input: &Tensor) -> TractResult<Self> {
        let seeds = input.try_as_plain_ram()?.as_slice::<i64>()?;
        Ok(match input.rank() {
            0 => SessionSeed::of(seeds[0].cast_unsigned()),
            _ => SessionSeed(Kind::Rows(seeds.iter().map(|seed| seed.cast_unsigned()).collect())),
        })
    }

    pub(crate) fn unseeded() -> Self {
        SessionSeed(Kind::Entropy(Arc::default()))
    }

    /// The seed of a session that is being spawned. tract makes a session's op states one after
    /// another on one thread, and lets them pass nothing to each other. So the thread remembers the
    /// latest seed, and all of them share it.
    pub(crate) fn of_new_session(session: SessionId) -> Self {
        thread_local!(static LATEST: RefCell<Option<(SessionId, SessionSeed)>> = const { RefCell::new(None) });
        LATEST.with_borrow_mut(|latest| match latest {
            Some((id, seed)) if *id == session && session != SessionId::NONE => seed.clone(),
            _ => latest.insert((session, SessionSeed::unseeded())).1.clone(),
        })
    }

    /// The seed that the caller gave, or the first of its row seeds.
    pub fn given(&self) -> Option<u64> {
        match &self.0 {
            Kind::Entropy(_) => None,
            Kind::Given(seed) => Some(*seed),
            Kind::Rows(seeds) => Some(seeds.first().copied().unwrap_or_default()),
        }
    }

    /// The seed that the caller gave, or else the one that the session draws from the system.
    pub fn given_or_entropy(&self) -> TractResult<u64> {
        let Kind::Entropy(drawn) = &self.0 else { return Ok(self.given().unwrap_or_default()) };
        if let Some(seed) = drawn.get() {
            return Ok(*seed);
        }
        let fresh = entropy()?;
        Ok(*drawn.get_or_init(|| fresh))
    }

    /// Whether anything has asked for the entropy of a session without a seed.
    pub(crate) fn has_drawn_entropy(&self) -> bool {
        matches!(&self.0, Kind::Entropy(drawn) if drawn.get().is_some())
    }

    pub(crate) fn is_per_row(&self) -> bool {
        matches!(self.0, Kind::Rows(_))
    }

    /// A session seed that the caller gave wins over the node's own seed, which wins over entropy.
    pub(crate) fn keys(&self, draw: &Draw) -> TractResult<Keys> {
        let mix = |seed| session_key(seed, name_hash(draw.stream()));
        Ok(match (&self.0, draw.own_key()) {
            (Kind::Rows(seeds), _) => Keys::Rows(seeds.iter().copied().map(mix).collect()),
            (Kind::Entropy(_), Some(own)) => Keys::Whole(own),
            _ => Keys::Whole(mix(self.given_or_entropy()?)),
        })
    }
}

/// A seed from the system. Asking takes longer than a small draw, so a thread asks for several at a
/// time. A forked process drops those of its parent.
#[cfg(any(not(all(target_family = "wasm", target_os = "unknown")), feature = "getrandom-js"))]
fn entropy() -> TractResult<u64> {
    const AT_A_TIME: usize = 32;
    thread_local!(static UNUSED: RefCell<(u64, Vec<[u8; 8]>)> = const { RefCell::new((0, Vec::new())) });
    UNUSED.with_borrow_mut(|(process, seeds)| {
        if std::mem::replace(process, tract_random_engine::fork::generation()) != *process
            || seeds.is_empty()
        {
            seeds.resize(AT_A_TIME, [0; 8]);
            if let Err(error) = getrandom::fill(seeds.as_flattened_mut()) {
                seeds.clear();
                bail!("the system gave no entropy for an unseeded session: {error}");
            }
        }
        seeds.pop().map(u64::from_le_bytes).context("no entropy is left")
    })
}

#[cfg(all(target_family = "wasm", target_os = "unknown", not(feature = "getrandom-js")))]
fn entropy() -> TractResult<u64> {
    bail!(
        "this target has no entropy: seed the session, or enable tract-random's feature `getrandom-js`"
    )
}
