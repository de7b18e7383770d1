//! Ops that read a shape, or rearrange a tensor into another.

use tract_onnx::tract_core::ops::array::Tile;
use tract_onnx::tract_hir::internal::tract_itertools::Itertools;
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::computations::Computation;
use tract_random_engine::dims;
use tract_random_engine::limit::check_shape;
use tract_random_engine::tensors::resolve_axis;

use super::Rule::One;
use super::{Rules, sorted_axes};
use crate::call::Call;
use crate::{Builder, Extent};

pub(super) const RULES: Rules = &[
    ("Identity OptionalGetElement Optional", One(|_, call| call.input(0))),
    ("OptionalHasElement", One(|b, call| b.constant(tensor0(call.optional(0).is_some())))),
    ("Shape", One(shape)),
    ("Size", One(size)),
    ("Reshape", One(reshape)),
    ("Flatten", One(flatten)),
    ("Squeeze", One(squeeze)),
    ("Unsqueeze", One(unsqueeze)),
    ("Transpose", One(transpose)),
    ("Concat", One(concat)),
    ("Expand", One(|b, call| expand(b, call.input(0)?, call.input(1)?))),
    ("Tile", One(tile)),
    ("DepthToSpace", One(depth_to_space)),
    ("SpaceToDepth", One(space_to_depth)),
    ("ReverseSequence", One(reverse_sequence)),
];

fn shape(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let shape = b.shape(call.input(0)?);
    let rank = shape.len() as i64;
    let clamp = |bound: i64| (bound + if bound < 0 { rank } else { 0 }).clamp(0, rank) as usize;
    let start = clamp(call.int("start", 0)?);
    b.dims(&shape[start..clamp(call.int("end", rank)?).max(start)])
}

fn size(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let size = dims::product(&b.shape(call.input(0)?))
        .context("the number of its input's elements overflows")?;
    b.dim_as(&size, DatumType::I64)
}

fn reshape(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let (x, target) = (call.input(0)?, call.list(b, "shape", 1)?.context("its shape is missing")?);
    let (from, allow_zero) = (b.shape(x), call.flag("allowzero", false)?);
    let mut to: Vec<Extent> = b.list(target, "shape")?;
    let inferred: Vec<usize> =
        (0..to.len()).filter(|&axis| to[axis] == Some((-1).into())).collect();
    ensure!(inferred.len() <= 1, "its shape has more than one -1");
    for (axis, dim) in to.iter_mut().enumerate() {
        match dim.as_ref().and_then(TDim::as_i64) {
            Some(0) if !allow_zero => *dim = Some(b.dim(x, axis)?),
            Some(..=-2) => bail!("its shape has a dimension below -1"),
            _ => (),
        }
    }
    let given = to.clone();
    if let [axis] = inferred[..] {
        let others: Option<Vec<TDim>> =
            [&to[..axis], &to[axis + 1..]].concat().into_iter().collect();
        to[axis] = others.and_then(|others| missing_factor(&from, others));
    }
    // A computed length that turns out to be 0 stands for the input's length along that axis.
    let may_copy = |axis: usize| {
        let differs = |dim: &TDim| from.get(axis) != Some(dim) && !dims::at_most(&1.into(), dim);
        !allow_zero && !inferred.contains(&axis) && given[axis].as_ref().is_some_and(differs)
    };
    let copying = Vec::from_iter((0..to.len()).filter(|&axis| may_copy(axis)));
    if let Some(to) = to.iter().cloned().collect::<Option<Vec<_>>>()
        && let Some(reshaped) = b.reshape_if_proved(x, &to)?
    {
        // Symbols for the lengths would hide every attention layer's shapes. So a run in which the
        // standard gives another shape to an empty tensor is refused.
        return match copying_shows(&from, &to, &copying, inferred.first().copied()) {
            true => b.compute(
                Computation::Reshape { allow_zero },
                &[x, target],
                to.into_iter().map(Some),
            ),
            false => Ok(reshaped),
        };
    }
    for &axis in copying.iter().chain(inferred.iter().filter(|_| !copying.is_empty())) {
        to[axis] = None;
    }
    // A dimension that may turn out to be -1 says nothing of the result.
    let shape: Vec<_> = to.into_iter().map(|dim| dim.filter(|dim| b.is_length(dim))).collect();
    b.compute(Computation::Reshape { allow_zero }, &[x, target], shape)
}

/// Whether a 0 on one of the `copying` axes gives a valid shape other than `to`. The volumes of
/// `from` and `to` are equal, so that happens to empty inputs alone, and small sizes show it.
fn copying_shows(from: &[TDim], to: &[TDim], copying: &[usize], inferred: Option<usize>) -> bool {
    let symbols = Vec::from_iter(from.iter().chain(to).flat_map(TDim::symbols).unique());
    let shows = |small: &Symbol, size: i64| {
        let mut values = SymbolValues::default();
        (101..).zip(&symbols).for_each(|(large, symbol)| values.set(symbol, large));
        values.set(small, size);
        let [from, to] = [from, to].map(|shape| {
            shape.iter().map(|dim| dim.maybe_eval_to_i64(&values)).collect::<Option<Vec<_>>>()
        });
        let (from, to) = from.zip(to).filter(|(from, _)| from.contains(&0))?;
        let mut standard = to.clone();
        for &axis in copying.iter().filter(|&&axis| to[axis] == 0) {
            standard[axis] = *from.get(axis)?;
        }
        match inferred {
            Some(axis) if !standard.contains(&0) => standard[axis] = 0,
            _ => (),
        }
        Some(standard != to && standard.contains(&0))
    };
    !copying.is_empty()
        && symbols.iter().any(|small| (0..5).any(|size| shows(small, size) == Some(true)))
}

/// The dimension that completes `others` to the volume of `from`.
fn missing_factor(from: &[TDim], mut others: Vec<TDim>) -> Extent {
    // Dimensions that both have are cancelled first, since tract cannot factor a polynomial.
    let mut rest = from.to_vec();
    others.retain(|dim| {
        let shared = rest.iter().position(|own| own == dim);
        shared.map(|position| rest.remove(position)).is_none()
    });
    dims::div(&dims::product(&rest)?, &dims::product(&others)?)
}

fn flatten(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let (x, axis) = (call.input(0)?, call.int("axis", 1)?);
    let rank = b.rank(x);
    let axis = if axis == rank as i64 { rank } else { resolve_axis(axis, rank)? };
    let rows = b.merge_axes(x, axis..rank)?;
    b.merge_axes(rows, 0..axis)
}

fn squeeze(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let (x, shape) = (call.input(0)?, b.shape(call.input(0)?));
    if let Some(axes) = call.constant_list(b, "axes", 1)?.filter(|axes| !axes.is_empty()) {
        return b.squeeze(x, &sorted_axes(&axes, shape.len())?);
    }
    // The rank is fixed on loading, so a symbolic axis stays. If it turns out to be 1, the result
    // is not the standard's, and the run is refused.
    let ones: Vec<_> = (0..shape.len()).filter(|&axis| shape[axis].is_one()).collect();
    let squeezed = b.squeeze(x, &ones)?;
    if shape.iter().all(|dim| dim.as_i64().is_some() || dims::at_most(&2.into(), dim)) {
        return Ok(squeezed);
    }
    b.compute_like(Computation::Squeeze, &[squeezed])
}

fn unsqueeze(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let (x, given) =
        (call.input(0)?, call.constant_list(b, "axes", 1)?.context("its axes are missing")?);
    let axes = sorted_axes(&given, b.rank(x) + given.len())?;
    ensure!(axes.len() == given.len(), "its axes {given:?} name one twice");
    b.unsqueeze(x, &axes)
}

fn transpose(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let (x, rank) = (call.input(0)?, b.rank(call.input(0)?));
    let order = match call.ints("perm")? {
        Some(order) => order
            .into_iter()
            .map(|axis| resolve_axis(axis, rank))
            .collect::<TractResult<Vec<_>>>()?,
        None => (0..rank).rev().collect(),
    };
    b.transpose(x, &order)
}

fn concat(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let rank = call.given().iter().map(|&part| b.rank(part)).max().context("it has no inputs")?;
    b.concat(&call.given(), call.axis(1, rank)?)
}

/// Broadcasts a value with the shape that a tensor holds.
pub(super) fn expand(b: &mut Builder, x: OutletId, target: OutletId) -> TractResult<OutletId> {
    let target = b.cast(target, DatumType::I64)?;
    let mut wanted = b.list(target, "shape")?;
    let x = b.with_rank(x, wanted.len())?;
    let from = b.shape(x);
    wanted.splice(..0, vec![Some(1.into()); from.len() - wanted.len()]);
    let (mut shape, mut is_proved) = (Vec::new(), true);
    for (from, wanted) in from.iter().zip(wanted) {
        ensure!(
            wanted.as_ref().and_then(TDim::as_i64).is_none_or(|len| len >= 0),
            "its shape has a negative dimension"
        );
        is_proved &= wanted
            .as_ref()
            .is_some_and(|to| to.is_one() || to == from || from.is_one() && b.is_length(to));
        shape.push(match wanted {
            Some(wanted) => Some(dims::broadcast(from, &wanted)?),
            None => from.as_i64().filter(|&len| len != 1).map(TDim::Val),
        });
    }
    if is_proved {
        return b.expand(x, &shape.into_iter().flatten().collect::<Vec<_>>());
    }
    b.compute(Computation::Expand, &[x, target], shape)
}

fn tile(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [x, repeats] = call.required()?;
    let (from, counts) = (b.shape(x), b.list(repeats, "repeats")?);
    ensure!(
        counts.len() == from.len(),
        "it needs {} repeat counts, not {}",
        from.len(),
        counts.len()
    );
    let shape: Vec<Extent> =
        from.iter().zip(&counts).map(|(len, count)| dims::mul(len, count.as_ref()?)).collect();
    let proved: Option<TVec<TDim>> =
        counts.into_iter().map(|count| count.filter(|count| b.is_length(count))).collect();
    match (proved, shape.iter().cloned().collect::<Option<Vec<_>>>()) {
        (Some(counts), Some(shape))
            if from.iter().zip(&counts).all(|(len, count)| len.is_one() || count.is_one()) =>
        {
            b.expand(x, &shape)
        }
        (Some(multipliers), Some(shape))
            if multipliers.iter().all(|count| count.as_i64().is_some_and(|count| count > 0)) =>
        {
            check_shape(b.datum_type(x), &shape)?;
            b.wire(Tile { multipliers }, &[x])
        }
        _ => b.compute(Computation::Tile, &[x, repeats], shape),
    }
}

/// An image's dimensions, the block size, and whether the channel is the outermost part of the depth.
fn blocks(b: &Builder, call: &Call) -> TractResult<([TDim; 4], TDim, bool)> {
    let shape =
        b.shape(call.input(0)?).to_vec().try_into().ok().context("its input must have rank 4")?;
    let size = call.int("blocksize", 0)?;
    ensure!((1..1 << 15).contains(&size), "its blocksize must be from 1 to 32767");
    match call.text("mode", "DCR")? {
        mode @ ("DCR" | "CRD") => Ok((shape, size.into(), mode == "CRD")),
        other => bail!("its mode is {other:?}, and must be DCR or CRD"),
    }
}

fn depth_to_space(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let ([batch, depth, height, width], size, channel_first) = blocks(b, call)?;
    let channels = dims::div(&depth, &(size.clone() * &size))
        .context("its input's depth is no multiple of a block")?;
    let (split, order) = match channel_first {
        true => ([&batch, &channels, &size, &size, &height, &width], [0, 1, 4, 2, 5, 3]),
        false => ([&batch, &size, &size, &channels, &height, &width], [0, 3, 4, 1, 5, 2]),
    };
    let split = b.reshape(call.input(0)?, &split.map(TDim::clone))?;
    let moved = b.transpose(split, &order)?;
    b.reshape(moved, &[batch, channels, height * &size, width * &size])
}

fn space_to_depth(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let ([batch, channels, height, width], size, channel_first) = blocks(b, call)?;
    let (rows, columns) = dims::div(&height, &size)
        .zip(dims::div(&width, &size))
        .context("its input is no whole number of blocks")?;
    let split = b.reshape(
        call.input(0)?,
        &[&batch, &channels, &rows, &size, &columns, &size].map(TDim::clone),
    )?;
    let moved =
        b.transpose(split, if channel_first { &[0, 1, 3, 5, 2, 4] } else { &[0, 3, 5, 1, 2, 4] })?;
    b.reshape(moved, &[batch, channels * &size * &size, rows, columns])
}

fn reverse_sequence(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [x, lengths] = call.required()?;
    let axis = |name, default| resolve_axis(call.int(name, default)?, b.rank(x));
    let (batch_axis, time_axis) = (axis("batch_axis", 1)?, axis("time_axis", 0)?);
    ensure!(batch_axis != time_axis, "its batch_axis and time_axis are one axis");
    b.compute_like(Computation::ReverseSequence { batch_axis, time_axis }, &[x, lengths])
}
