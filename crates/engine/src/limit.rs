//! The limit on tensors whose size a few bytes of a model or of a request can choose.

use std::cell::Cell;
use std::fmt::Debug;
use std::sync::atomic::{AtomicU64, Ordering};

use tract_nnef::internal::*;

/// The limit that holds until [`set_max_tensor_bytes`] is called: 4 GiB.
pub const DEFAULT_MAX_TENSOR_BYTES: u64 = 4 << 30;

static MAX_TENSOR_BYTES: AtomicU64 = AtomicU64::new(DEFAULT_MAX_TENSOR_BYTES);

thread_local!(static OF_THIS_THREAD: Cell<Option<u64>> = const { Cell::new(None) });

/// Does `work` under a limit that holds on this thread alone, or else under that of the process. The
/// work must not unwind.
pub fn with_max_tensor_bytes<T>(bytes: Option<u64>, work: impl FnOnce() -> T) -> T {
    let outer = OF_THIS_THREAD.replace(bytes);
    let result = work();
    OF_THIS_THREAD.set(outer);
    result
}

/// Sets, for the whole process, the size above which an op may not make a tensor that is larger than
/// its inputs. It holds for each model of the runtime crate that has no limit of its own.
///
/// A few bytes of a model can ask for any amount of memory, so the size is checked before anything
/// is allocated: on loading if the shape is known, and else on each run.
pub fn set_max_tensor_bytes(bytes: u64) {
    MAX_TENSOR_BYTES.store(bytes, Ordering::Relaxed);
}

/// The limit that [`set_max_tensor_bytes`] has set.
pub fn max_tensor_bytes() -> u64 {
    OF_THIS_THREAD.get().unwrap_or_else(|| MAX_TENSOR_BYTES.load(Ordering::Relaxed))
}

/// Refuses a shape that has a negative dimension, overflows, or is above the limit. Symbolic
/// dimensions are left for later. Call it before a shape from a file becomes a tract fact.
pub fn check_shape(datum_type: DatumType, shape: &[TDim]) -> TractResult<()> {
    let known: TVec<i64> = shape.iter().map(|dim| dim.as_i64().unwrap_or(0)).collect();
    ensure!(known.iter().all(|&dim| dim >= 0), "the shape {shape:?} has a negative dimension");
    checked_bytes(datum_type, known.iter().map(|&dim| dim as u64), &shape).map(drop)
}

fn checked_bytes(
    datum_type: DatumType,
    mut dims: impl Iterator<Item = u64> + Clone,
    shape: &dyn Debug,
) -> TractResult<usize> {
    let empty = dims.clone().any(|dim| dim == 0);
    let bound =
        dims.try_fold(datum_type.size_of() as u64, |bytes, dim| bytes.checked_mul(dim.max(1)));
    let bound = bound.filter(|&bytes| isize::try_from(bytes).is_ok());
    let bound = bound.with_context(|| {
        format!("the shape {shape:?} overflows: it is too large for this machine")
    })?;
    let (bytes, limit) = (if empty { 0 } else { bound }, max_tensor_bytes());
    ensure!(
        bytes <= limit,
        "the shape {shape:?} of {datum_type:?} takes {bytes} bytes, above the limit of {limit} bytes for a tensor"
    );
    Ok(bytes as usize)
}

/// From this many bytes on, the allocator is asked whether it has room.
pub(crate) const PROBED_FROM: usize = 1 << 20;

/// Refuses a tensor that is above the limit or that the allocator has no room for.
pub fn check_room(datum_type: DatumType, shape: &[usize]) -> TractResult<()> {
    let bytes = checked_bytes(datum_type, shape.iter().map(|&dim| dim as u64), &shape)?;
    probe(bytes).with_context(|| format!("the shape {shape:?}"))
}

/// The same for the memory that an op works in: this many bytes for each of `count` items.
pub(crate) fn check_scratch(count: usize, bytes_each: usize) -> TractResult<()> {
    let (bytes, limit) = (count.saturating_mul(bytes_each), max_tensor_bytes());
    // A small limit is meant for tensors, and not for a few lists of indices.
    ensure!(
        bytes < PROBED_FROM || bytes as u64 <= limit,
        "it needs {bytes} bytes to work in, above the limit of {limit} bytes for a tensor"
    );
    probe(bytes)
}

/// Asks the allocator for room, and gives it back. An allocation that fails ends the process.
pub(crate) fn probe(bytes: usize) -> TractResult<()> {
    if bytes >= PROBED_FROM {
        let mut room = Vec::<u8>::new();
        ensure!(
            room.try_reserve_exact(bytes).is_ok(),
            "out of memory: cannot allocate {bytes} bytes"
        );
        std::hint::black_box(&mut room);
    }
    Ok(())
}
