//! A session's seed, and the keys that it gives the nodes.

use std::cell::RefCell;
use std::sync::OnceLock;

use tract_nnef::internal::*;
use tract_random_kernels::keys::{name_hash, session_key};

use crate::Draw;
use crate::graph::streams;

/// How a session was seeded.
#[derive(Debug, Clone)]
pub struct SessionSeed(Source);

#[derive(Debug, Clone)]
enum Source {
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
        SessionSeed(Source::Given(seed))
    }

    pub(crate) fn of_rows(seeds: &[u64]) -> Self {
        SessionSeed(Source::Rows(seeds.into()))
    }

    pub(crate) fn unseeded() -> Self {
        SessionSeed(Source::Entropy(Arc::default()))
    }

    /// The seed of a session that is being spawned. Its op states are made one after another on one
    /// thread, which is how they come to share one request for entropy.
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
            Source::Entropy(_) => None,
            Source::Given(seed) => Some(*seed),
            Source::Rows(seeds) => Some(seeds.first().copied().unwrap_or_default()),
        }
    }

    /// The seed that the caller gave, or else the one that the session draws from the system.
    pub fn given_or_entropy(&self) -> TractResult<u64> {
        let Source::Entropy(drawn) = &self.0 else { return Ok(self.given().unwrap_or_default()) };
        if let Some(seed) = drawn.get() {
            return Ok(*seed);
        }
        let fresh = entropy()?;
        Ok(*drawn.get_or_init(|| fresh))
    }

    pub(crate) fn is_per_row(&self) -> bool {
        matches!(self.0, Source::Rows(_))
    }

    pub(crate) fn keys(&self, draw: &Draw) -> TractResult<Keys> {
        let mix = |seed| session_key(seed, name_hash(draw.stream()));
        Ok(match (&self.0, draw.seed()) {
            (Source::Rows(seeds), _) => Keys::Rows(seeds.iter().copied().map(mix).collect()),
            (Source::Entropy(_), Some(own)) => Keys::Whole(own.key()),
            _ => Keys::Whole(mix(self.given_or_entropy()?)),
        })
    }
}

#[cfg(any(not(all(target_family = "wasm", target_os = "unknown")), feature = "getrandom-js"))]
fn entropy() -> TractResult<u64> {
    getrandom::u64()
        .map_err(|error| format_err!("the system gave no entropy for an unseeded session: {error}"))
}

#[cfg(all(target_family = "wasm", target_os = "unknown", not(feature = "getrandom-js")))]
fn entropy() -> TractResult<u64> {
    bail!(
        "this target has no entropy: seed the session, or enable tract-random's feature `getrandom-js`"
    )
}

/// Refuses a random node whose axis 0 is not the batch axis, which is axis 0 of an input.
///
/// A seed per row needs this, and checks it. But once the batch is a number, any axis of that
/// length passes for it: call this before you set the symbols.
pub fn check_batch_axes(model: &TypedModel) -> TractResult<()> {
    let shapes: Vec<&ShapeFact> = model
        .inputs
        .iter()
        .map(|input| &model.node(input.node).outputs[input.slot].fact.shape)
        .collect();
    let batches: Vec<&TDim> = shapes.iter().filter_map(|shape| shape.first()).collect();
    let of_inputs = |symbol: &Symbol| {
        shapes.iter().flat_map(|shape| shape.iter()).any(|dim| dim.symbols().contains(symbol))
    };
    for info in streams(model)? {
        let is_batch = |dim: &TDim| {
            let known_at_run_time = dim.as_i64().is_none() && !dim.symbols().iter().any(of_inputs);
            batches.is_empty() || batches.contains(&dim) || known_at_run_time
        };
        ensure!(
            info.fact.shape.first().is_some_and(is_batch),
            "{} has the shape [{:?}], without the model's batch axis as axis 0, which a seed per row needs",
            info.draw,
            info.fact.shape
        );
    }
    Ok(())
}
