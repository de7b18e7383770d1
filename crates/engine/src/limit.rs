//! The limit on tensors whose size a few bytes of a model or of a request can choose.

use std::cell::Cell;
use std::fmt::{Arguments, Debug};
use std::sync::atomic::{AtomicU64, Ordering};

use tract_nnef::internal::*;

use crate::errors::{Remedy, diagnosed};

/// The limit that holds until [`set_max_tensor_bytes`] is called: 4 GiB.
pub const DEFAULT_MAX_TENSOR_BYTES: u64 = 4 << 30;

/// From this many bytes on, the allocator is asked whether it has room.
pub(crate) const PROBED_FROM: usize = 1 << 20;

static OF_PROCESS: AtomicU64 = AtomicU64::new(DEFAULT_MAX_TENSOR_BYTES);

thread_local! {
    /// The limit of the model that this thread is loading. A run passes its limit to each op, but
    /// tract gives an op no context while it types a graph and folds constants.
    static OF_LOADING: Cell<Option<Limit>> = const { Cell::new(None) };
}

/// Sets, for the whole process, the size above which an op may not make a tensor that is larger than
/// its inputs. It holds for each model of the runtime crate that has no limit of its own.
///
/// A few bytes of a model can ask for any amount of memory, so the size is checked before anything
/// is allocated: on loading if the shape is known, and else on each run.
pub fn set_max_tensor_bytes(bytes: u64) {
    OF_PROCESS.store(bytes, Ordering::Relaxed);
}

/// The most bytes that a tensor may take.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limit(pub u64);

impl Limit {
    /// For a tensor that is at most a few times as large as an input: only the memory bounds it.
    pub(crate) const NONE: Limit = Limit(u64::MAX);

    /// The limit outside a run: that of the model being loaded, or else that of the process.
    pub fn current() -> Limit {
        OF_LOADING.get().unwrap_or_else(|| Limit(OF_PROCESS.load(Ordering::Relaxed)))
    }

    /// Loads a model under this limit, if there is one. The work must not unwind.
    pub fn while_loading<T>(limit: Option<Limit>, work: impl FnOnce() -> T) -> T {
        let outer = OF_LOADING.replace(limit);
        let result = work();
        OF_LOADING.set(outer);
        result
    }

    /// Refuses this many bytes if they are above the limit. `what` names that which takes them.
    pub fn check_bytes(self, bytes: u64, what: Arguments) -> TractResult<()> {
        let Limit(limit) = self;
        if bytes <= limit {
            return Ok(());
        }
        let problem =
            format!("{what} takes {bytes} bytes, above the limit of {limit} bytes for a tensor");
        Err(diagnosed(problem, Remedy::RaiseLimit))
    }

    /// Refuses a tensor that is above the limit or that the allocator has no room for.
    pub fn check_room(self, datum_type: DatumType, shape: &[usize]) -> TractResult<()> {
        let bytes = self.checked_bytes(datum_type, shape.iter().map(|&dim| dim as u64), &shape)?;
        probe(bytes).with_context(|| format!("the shape {shape:?}"))
    }

    /// The same for the memory that an op works in: this many bytes for each of `count` items.
    pub(crate) fn check_scratch(self, count: usize, bytes_each: usize) -> TractResult<()> {
        let bytes = count.saturating_mul(bytes_each);
        // A small limit is meant for tensors, and not for a few lists of indices.
        if bytes >= PROBED_FROM {
            self.check_bytes(bytes as u64, format_args!("the memory that it works in"))?;
        }
        probe(bytes)
    }

    fn checked_bytes(
        self,
        datum_type: DatumType,
        mut dims: impl Iterator<Item = u64> + Clone,
        shape: &dyn Debug,
    ) -> TractResult<usize> {
        let is_empty = dims.clone().any(|dim| dim == 0);
        let bound =
            dims.try_fold(datum_type.size_of() as u64, |bytes, dim| bytes.checked_mul(dim.max(1)));
        let bound = bound.filter(|&bytes| isize::try_from(bytes).is_ok());
        let bound = bound.with_context(|| {
            format!("the shape {shape:?} overflows: it is too large for this machine")
        })?;
        let bytes = if is_empty { 0 } else { bound };
        self.check_bytes(bytes, format_args!("the shape {shape:?} of {datum_type:?}"))?;
        Ok(bytes as usize)
    }
}

/// Refuses a shape that has a negative dimension, overflows, or is above the limit. Symbolic
/// dimensions are left for later. Call it before a shape from a file becomes a tract fact.
pub fn check_shape(datum_type: DatumType, shape: &[TDim]) -> TractResult<()> {
    let known: TVec<i64> = shape.iter().map(|dim| dim.as_i64().unwrap_or(0)).collect();
    ensure!(known.iter().all(|&dim| dim >= 0), "the shape {shape:?} has a negative dimension");
    Limit::current()
        .checked_bytes(datum_type, known.iter().map(|&dim| dim as u64), &shape)
        .map(drop)
}

/// Asks the allocator for room, and gives it back. An allocation that fails ends the process.
pub(crate) fn probe(bytes: usize) -> TractResult<()> {
    if bytes >= PROBED_FROM {
        let mut room = Vec::<u8>::new();
        room.try_reserve_exact(bytes).map_err(|_| out_of_memory(bytes))?;
        std::hint::black_box(&mut room);
    }
    Ok(())
}

/// The error for an allocation that has failed.
pub fn out_of_memory(bytes: usize) -> TractError {
    diagnosed(format_args!("out of memory: cannot allocate {bytes} bytes"), None)
}
