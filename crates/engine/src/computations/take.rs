//! Copies chosen slices of one axis, which is all that slicing, padding and tiling do.

use tract_nnef::internal::*;

use super::around;
use crate::limit::Limit;

/// Consecutive slices of the output that come from consecutive slices of the input.
struct Run {
    to: usize,
    from: usize,
    count: usize,
}

/// A tensor with `len` slices along `axis`. Slice `i` is the input's slice `pick(i)`, or else `fill`.
pub(super) fn take(
    input: &Tensor,
    axis: usize,
    len: usize,
    pick: impl Fn(usize) -> Option<usize>,
    fill: Option<&Tensor>,
    limit: Limit,
) -> TractResult<Tensor> {
    let datum_type = input.datum_type();
    let [_, input_len, inner] = around(input.shape(), axis)?;
    let mut shape: TVec<usize> = input.shape().into();
    shape[axis] = len;
    limit.check_room(datum_type, &shape)?;
    let mut output = match fill {
        Some(fill) => fill.broadcast_to_shape(&shape)?,
        None => Tensor::zero_dt(datum_type, &shape)?,
    };
    if output.len() == 0 || input.len() == 0 {
        return Ok(output);
    }

    // The runs are listed a batch at a time, so that the list stays in the cache.
    const BATCH: usize = 4096;
    let mut runs: Vec<Run> = Vec::new();
    for to in 0..len {
        match (pick(to), runs.last_mut()) {
            (Some(from), Some(run)) if (run.to + run.count, run.from + run.count) == (to, from) => {
                run.count += 1;
            }
            (Some(from), _) => runs.push(Run { to, from, count: 1 }),
            (None, _) => (),
        }
        if runs.len() < BATCH && to + 1 < len {
            continue;
        }
        if datum_type.is_copy() {
            let slice = inner * datum_type.size_of();
            let rows = output.as_bytes_mut().chunks_exact_mut(len * slice);
            for (to, from) in rows.zip(input.as_bytes().chunks_exact(input_len * slice)) {
                copy_runs(to, from, &runs, slice);
            }
        } else {
            for &Run { to, from, count } in &runs {
                output.assign_slice(to..to + count, input, from..from + count, axis)?;
            }
        }
        runs.clear();
    }
    Ok(output)
}

fn copy_runs(to: &mut [u8], from: &[u8], runs: &[Run], slice: usize) {
    for run in runs {
        let (to, from) = (&mut to[run.to * slice..], &from[run.from * slice..]);
        // A copy of a constant size needs no call.
        match run.count * slice {
            4 => to[..4].copy_from_slice(&from[..4]),
            8 => to[..8].copy_from_slice(&from[..8]),
            bytes => to[..bytes].copy_from_slice(&from[..bytes]),
        }
    }
}

/// A tensor of this shape, whose elements are the input's at these row-major positions.
pub(super) fn take_elements(
    input: &Tensor,
    shape: &[usize],
    positions: &[usize],
) -> TractResult<Tensor> {
    let (size, mut output) =
        (input.datum_type().size_of(), Tensor::zero_dt(input.datum_type(), shape)?);
    ensure!(input.datum_type().is_copy(), "it does not take {:?}", input.datum_type());
    if !positions.is_empty() {
        let (to, from) = (output.as_bytes_mut(), input.as_bytes());
        for (index, &position) in positions.iter().enumerate() {
            copy_runs(to, from, &[Run { to: index, from: position, count: 1 }], size);
        }
    }
    Ok(output)
}
