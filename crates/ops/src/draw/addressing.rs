//! How a random node's elements map to addresses in its stream.

use tract_nnef::internal::*;

/// By default each evaluation takes the stream's next draw, and the elements are its values in
/// row-major order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Addressing {
    /// The axis whose frames are consecutive in the stream. It counts from the end if negative.
    pub(crate) time_axis: Option<i64>,
    /// The axis along which each row takes its own seed, once that has been looked for.
    pub(crate) row_axis: Option<RowAxis>,
    /// Set when tract-pulse has turned the node into one that streams.
    pub(crate) pulsing: Option<Pulsing>,
    /// How many leading axes `batchify` has added to the output and to every input that is read.
    pub(crate) batch_axes: usize,
    /// Whether the node stood in a Scan when it was read. tract inlines a Scan of one step, and the
    /// node's noise must still be captured as `STREAM#0`.
    pub(crate) from_scan: bool,
}

/// Where a node's output has the model's batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum RowAxis {
    At(usize),
    /// The rows share the node's noise, so it cannot take a seed per row.
    Absent,
}

/// How a node of a pulsed model moves through its one draw.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pulsing {
    /// Each evaluation takes the next frames. The first `delay` frames come before the signal starts.
    Advancing { delay: usize },
    /// The node's shape does not stream, so each evaluation gives the same noise.
    Held,
}

impl Addressing {
    /// The time axis of an output that has this rank without its batch axes.
    pub(crate) fn resolved_time_axis(&self, rank: usize) -> TractResult<Option<usize>> {
        let Some(axis) = self.time_axis else { return Ok(None) };
        ensure!(
            (-(rank as i64)..rank as i64).contains(&axis),
            "the time axis {axis} is not one of its {rank} axes"
        );
        Ok(Some(axis.rem_euclid(rank as i64) as usize))
    }
}
