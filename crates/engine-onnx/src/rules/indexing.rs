//! Ops that pick or place elements by index, and ops that find indices.

use tract_onnx::tract_core::ops::array::{
    Gather, GatherElements, GatherNd, ScatterElements, ScatterNd, ScatterReduction, Trilu,
};
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::computations::Computation;
use tract_random_engine::dims;
use tract_random_engine::ops::CheckIndices;

use super::Rule::{Many, One};
use super::{Outputs, Rules};
use crate::Builder;
use crate::call::Call;

pub(super) const RULES: Rules = &[
    (
        "Gather",
        One(|b, call| {
            gather(b, call.input(0)?, call.input(1)?, call.axis(0, b.rank(call.input(0)?))?)
        }),
    ),
    (
        "GatherElements",
        One(|b, call| {
            gather_elements(
                b,
                call.input(0)?,
                call.input(1)?,
                call.axis(0, b.rank(call.input(0)?))?,
            )
        }),
    ),
    ("GatherND", One(gather_nd)),
    ("Scatter ScatterElements", One(scatter_elements)),
    ("ScatterND", One(scatter_nd)),
    ("NonZero", One(|b, call| non_zero(b, call.input(0)?))),
    ("Compress", One(compress)),
    ("TopK", Many(top_k)),
    ("Unique", Many(unique)),
    ("Trilu", One(trilu)),
];

/// Indices as `i64`, checked against these lengths and counted from the start.
fn checked(b: &mut Builder, indices: OutletId, lengths: &[TDim]) -> TractResult<OutletId> {
    ensure!(
        b.datum_type(indices).is_integer(),
        "its indices must be integers, not {:?}",
        b.datum_type(indices)
    );
    let indices = b.cast(indices, DatumType::I64)?;
    b.wire(CheckIndices { lengths: lengths.into() }, &b.with_definers(indices, lengths))
}

impl Builder<'_> {
    /// The parts of a value at these indices along one axis, as ONNX's Gather gives them.
    pub fn gather(
        &mut self,
        value: OutletId,
        indices: OutletId,
        axis: usize,
    ) -> TractResult<OutletId> {
        gather(self, value, indices, axis)
    }
}

pub(super) fn gather(
    b: &mut Builder,
    x: OutletId,
    indices: OutletId,
    axis: usize,
) -> TractResult<OutletId> {
    let len = b.dim(x, axis)?;
    // One fixed index is a slice, which can move before a product. One that is out of range is
    // refused below, where the length is known.
    if let Some([Some(index)]) = b.konst(indices).and(b.known(indices)).as_deref()
        && len.as_i64().zip(index.as_i64()).is_none_or(|(len, index)| (-len..len).contains(&index))
        && b.datum_type(indices).is_integer()
    {
        let start =
            if dims::is_nonnegative(index) { Some(index.clone()) } else { dims::add(&len, index) };
        if let Some((start, end)) =
            start.as_ref().and_then(|start| Some((start, dims::add(start, &1.into())?)))
        {
            let part = b.slice(x, axis, start, end)?;
            let part = b.squeeze(part, &[axis])?;
            return b.unsqueeze(part, &Vec::from_iter(axis..axis + b.rank(indices)));
        }
    }
    let indices = checked(b, indices, &[len])?;
    b.wire(Gather::new(axis), &[x, indices])
}

/// Refuses indices of another rank, or with more rows than the data has, before tract panics on them.
fn check_rows(
    b: &mut Builder,
    x: OutletId,
    indices: OutletId,
    axis: usize,
) -> TractResult<OutletId> {
    ensure!(b.rank(x) == b.rank(indices), "its data and its indices must have one rank");
    let (given, wanted) = (b.shape(x), b.shape(indices));
    let mut others = (0..given.len()).filter(|&other| other != axis);
    others.try_fold(indices, |indices, other| {
        b.fit(indices, other, dims::min(&given[other], &wanted[other]))
            .and_then(|within| b.fit(within, other, &wanted[other]))
    })
}

pub(super) fn gather_elements(
    b: &mut Builder,
    x: OutletId,
    indices: OutletId,
    axis: usize,
) -> TractResult<OutletId> {
    let indices = check_rows(b, x, indices, axis)?;
    let indices = checked(b, indices, &[b.dim(x, axis)?])?;
    b.wire(GatherElements::new(axis), &[x, indices])
}

/// The number of coordinates in each index of GatherND or ScatterND.
fn depth(b: &Builder, x: OutletId, indices: OutletId, batch_axes: usize) -> TractResult<usize> {
    let depth = b.shape(indices).get(batch_axes..).and_then(<[_]>::last).and_then(TDim::as_usize);
    depth
        .filter(|depth| batch_axes + depth <= b.rank(x))
        .context("the last axis of its indices must have a fixed length, at most the data's rank")
}

fn gather_nd(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let ([mut x, mut indices], batch_axes) =
        (call.required()?, usize::try_from(call.int("batch_dims", 0)?)?);
    let depth = depth(b, x, indices, batch_axes)?;
    for axis in 0..batch_axes {
        b.agree([(&mut x, axis), (&mut indices, axis)])?;
    }
    indices = checked(b, indices, &b.shape(x)[batch_axes..][..depth])?;

    b.wire(GatherNd::new(batch_axes), &[x, indices])
}

fn scatter_elements(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [x, indices, updates] = call.required()?;
    let axis = call.axis(0, b.rank(x))?;
    let indices = check_rows(b, x, indices, axis)?;
    let indices = checked(b, indices, &[b.dim(x, axis)?])?;
    let updates = b.fit_shape(updates, &b.shape(indices))?;
    let updates = b.cast(updates, b.datum_type(x))?;
    b.wire(
        ScatterElements::new(axis, ScatterReduction::parse(call.text("reduction", "none")?)?),
        &[x, indices, updates],
    )
}

fn scatter_nd(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [x, indices, updates] = call.required()?;
    let (depth, shape) = (depth(b, x, indices, 0)?, b.shape(x));
    let indices = checked(b, indices, &shape[..depth])?;
    let updates = b.fit_shape(
        updates,
        &[&b.shape(indices)[..b.rank(indices) - 1], &shape[depth..]].concat(),
    )?;
    let updates = b.cast(updates, b.datum_type(x))?;
    b.wire(
        ScatterNd::new(ScatterReduction::parse(call.text("reduction", "none")?)?),
        &[x, indices, updates],
    )
}

fn non_zero(b: &mut Builder, x: OutletId) -> TractResult<OutletId> {
    let flags = b.cast(x, DatumType::Bool)?;
    // The legacy exporter writes `arange(n)` as the nonzero elements of n ones.
    if let ([len], Some(true)) = (
        &b.shape(x)[..],
        b.fact(flags).uniform.as_ref().and_then(|flag| flag.cast_to_scalar().ok()),
    ) {
        let positions = b.positions(len)?;
        return b.with_rank(positions, 2);
    }
    b.compute(Computation::NonZero, &[flags], [Some(b.rank(x).max(1).into()), None])
}

/// The input and the attribute `axis`, or without that the flattened input and its only axis.
fn along_optional_axis(b: &mut Builder, call: &Call) -> TractResult<(OutletId, usize)> {
    let (x, rank) = (call.input(0)?, b.rank(call.input(0)?));
    match call.get::<i64>("axis")? {
        Some(_) => Ok((x, call.axis(0, rank)?)),
        None => Ok((b.merge_axes(x, 0..rank)?, 0)),
    }
}

fn compress(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let ((x, axis), condition) = (along_optional_axis(b, call)?, call.input(1)?);
    ensure!(b.rank(condition) == 1, "its condition must have rank 1");
    let condition = b.slice(condition, 0, 0, dims::min(&b.dim(condition, 0)?, &b.dim(x, axis)?))?;
    let kept = non_zero(b, condition)?;
    let kept = b.squeeze(kept, &[0])?;
    gather(b, x, kept, axis)
}

fn top_k(b: &mut Builder, call: &Call) -> Outputs {
    let x = call.input(0)?;
    let k = call.optional(1).map_or_else(|| b.dims(&[call.int("k", -1)?.into()]), Ok)?;
    let (axis, mut shape) = (call.axis(-1, b.rank(x))?, b.shape(x));
    let known = b.known(k).and_then(|mut known| known.pop()?);
    b.compute_all(
        Computation::TopK { axis, largest: call.flag("largest", true)? },
        &[x, k],
        |new| {
            shape[axis] = known.unwrap_or_else(new);
            tvec![shape; 2]
        },
    )
}

fn unique(b: &mut Builder, call: &Call) -> Outputs {
    let (x, axis) = along_optional_axis(b, call)?;
    let mut shape = b.shape(x);
    b.compute_all(Computation::Unique { axis, sorted: call.flag("sorted", true)? }, &[x], |new| {
        let count = new();
        let len = std::mem::replace(&mut shape[axis], count.clone());
        tvec![shape, tvec![count.clone()], tvec![len], tvec![count]]
    })
}

fn trilu(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let x = call.input(0)?;
    ensure!(b.rank(x) >= 2, "its input must have rank 2 or more");
    let diagonal = match call.optional(1) {
        Some(diagonal) => b.as_scalar(diagonal)?,
        None => b.scalar(0.0, DatumType::I64)?,
    };
    let diagonal = b.cast(diagonal, DatumType::I64)?;
    b.wire(Trilu { upper: call.flag("upper", true)? }, &[x, diagonal])
}
