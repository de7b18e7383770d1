//! Sequences. One whose tensors are known on loading is read directly, and needs no op at all.

use tract_onnx::tract_hir::internal::*;
use tract_random_engine::ops::Items;
use tract_random_engine::ops::sequence::{Action, Sequence};
use tract_random_engine::tensors::resolve_axis;

use super::Rule::One;
use super::Rules;
use super::slicing::split_by;
use crate::call::Call;
use crate::{Builder, Extent, advised};

pub(super) const RULES: Rules = &[
    ("SequenceEmpty SequenceConstruct", One(|b, call| construct(b, &call.given()))),
    ("SplitToSequence", One(split)),
    ("SequenceInsert", One(insert)),
    ("SequenceErase", One(erase)),
    ("SequenceAt", One(at)),
    ("SequenceLength", One(length)),
    ("ConcatFromSequence", One(concat)),
];

/// The most parts into which a tensor is cut on loading.
const MOST_PARTS: usize = 64;

fn build(
    b: &mut Builder,
    action: Action,
    inputs: &[OutletId],
    items: Items,
) -> TractResult<OutletId> {
    let sequence = b.wire(Sequence::building(action), inputs)?;
    b.with_items(sequence, Some(items))
}

fn read(
    b: &mut Builder,
    action: Action,
    inputs: &[OutletId],
    datum_type: DatumType,
    shape: TVec<Extent>,
) -> TractResult<OutletId> {
    let shape = shape.into_iter().map(|dim| dim.unwrap_or_else(|| b.new_symbol())).collect();
    b.wire(Sequence { action, datum_type, shape }, inputs)
}

/// The node's first input, and what its tensors are like.
fn sequence(b: &Builder, call: &Call) -> TractResult<(OutletId, Items)> {
    let value = call.input(0)?;
    Ok((value, b.items(value).context("its first input is no sequence")?))
}

fn common_fact(items: Items) -> TractResult<(DatumType, TVec<Extent>)> {
    match items {
        Items::Alike(datum_type, shape) => Ok((datum_type, shape)),
        Items::Empty => Err(advised(
            "nothing has been put into its sequence, so the rank of its result is not known",
            "Start the list with one tensor",
        )),
        Items::Mixed => Err(advised(
            "the tensors of its sequence differ in rank",
            "Keep tensors of one rank in each list",
        )),
    }
}

/// The tensors of a sequence that was constructed, and then only appended to.
fn listed(b: &Builder, mut sequence: OutletId) -> Option<Vec<OutletId>> {
    let mut appended = Vec::new();
    loop {
        let node = b.model.node(b.model.node(sequence.node).inputs.first()?.node);
        match (&node.op_as::<Sequence>()?.action, &node.inputs[..]) {
            (Action::Construct {}, first) => {
                return Some(first.iter().copied().chain(appended.into_iter().rev()).collect());
            }
            (Action::Insert {}, &[before, last]) => {
                appended.push(last);
                sequence = before;
            }
            _ => return None,
        }
    }
}

/// The tensors of such a sequence, and the index that a constant position has among `extra` more.
fn located(
    b: &Builder,
    sequence: OutletId,
    position: OutletId,
    extra: usize,
) -> Option<(Vec<OutletId>, usize)> {
    let (tensors, position) = listed(b, sequence).zip(b.whole(position, "position").ok())?;
    let index =
        usize::try_from(if position < 0 { position + tensors.len() as i64 } else { position }).ok();
    let index = index.filter(|&index| index < tensors.len() + extra);
    // A position out of range is left to the run, since the node may stand in a branch that is not taken.
    index.map(|index| (tensors, index))
}

fn position(b: &mut Builder, given: OutletId) -> TractResult<OutletId> {
    b.as_scalar(given).and_then(|position| b.cast(position, DatumType::I64))
}

fn construct(b: &mut Builder, tensors: &[OutletId]) -> TractResult<OutletId> {
    let items = tensors
        .iter()
        .try_fold(Items::Empty, |items, &tensor| items.with(&Items::like(b.fact(tensor))))?;
    build(b, Action::Construct {}, tensors, items)
}

fn split(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let x = call.input(0)?;
    let (axis, keep_axis) =
        (call.axis(0, b.rank(x))?, call.flag("keepdims", true)? || call.optional(1).is_some());
    let sizes = call.optional(1).map_or_else(|| b.scalar(1.0, DatumType::I64), Ok)?;
    let sizes = b.cast(sizes, DatumType::I64)?;
    let each = b
        .whole(sizes, "split")
        .ok()
        .and_then(|each| usize::try_from(each).ok())
        .filter(|&each| each > 0 && b.rank(sizes) == 0);
    let parts = match (&b.shape(sizes)[..], each.zip(b.dim(x, axis)?.as_usize())) {
        (&[TDim::Val(parts)], _) if (1..=MOST_PARTS as i64).contains(&parts) => {
            Some(split_by(b, x, sizes, axis, parts as usize)?)
        }
        (_, Some((each, len))) if (1..=MOST_PARTS).contains(&len.div_ceil(each)) => Some(
            (0..len)
                .step_by(each)
                .map(|start| b.slice(x, axis, start, len.min(start + each)))
                .collect::<TractResult<_>>()?,
        ),
        _ => None,
    };
    if let Some(parts) = parts {
        let dropped: &[usize] = if keep_axis { &[] } else { &[axis] };
        let parts = parts
            .into_iter()
            .map(|part| b.squeeze(part, dropped))
            .collect::<TractResult<Vec<_>>>()?;
        return construct(b, &parts);
    }
    let mut shape: TVec<Extent> = b.shape(x).into_iter().map(Some).collect();
    // One number gives the length of all parts but the last.
    shape[axis] =
        b.uniform_whole(sizes).filter(|&len| len == 1 || b.rank(sizes) > 0).map(TDim::from);
    if !keep_axis {
        shape.remove(axis);
    }
    build(b, Action::Split { axis, keep_axis }, &[x, sizes], Items::Alike(b.datum_type(x), shape))
}

fn insert(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let ((sequence, items), tensor) = (sequence(b, call)?, call.input(1)?);
    let mut inputs = vec![sequence, tensor];
    if let Some(given) = call.optional(2) {
        if let Some((mut tensors, index)) = located(b, sequence, given, 1) {
            tensors.insert(index, tensor);
            return construct(b, &tensors);
        }
        inputs.push(position(b, given)?);
    }
    build(b, Action::Insert {}, &inputs, items.with(&Items::like(b.fact(tensor)))?)
}

fn erase(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let (sequence, items) = sequence(b, call)?;
    let given = call.optional(1).map_or_else(|| b.scalar(-1.0, DatumType::I64), Ok)?;
    if let Some((mut tensors, index)) = located(b, sequence, given, 0) {
        tensors.remove(index);
        return construct(b, &tensors);
    }
    let position = position(b, given)?;
    build(b, Action::Erase {}, &[sequence, position], items)
}

fn at(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let ((sequence, items), given) = (sequence(b, call)?, call.input(1)?);
    if let Some((tensors, index)) = located(b, sequence, given, 0) {
        return Ok(tensors[index]);
    }
    let ((datum_type, shape), position) = (common_fact(items)?, position(b, given)?);
    read(b, Action::At {}, &[sequence, position], datum_type, shape)
}

fn length(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let (sequence, _) = sequence(b, call)?;
    match listed(b, sequence) {
        Some(tensors) => b.constant(tensor0(tensors.len() as i64)),
        None => read(b, Action::Length {}, &[sequence], DatumType::I64, tvec![]),
    }
}

fn concat(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let ((sequence, items), new_axis) = (sequence(b, call)?, call.flag("new_axis", false)?);
    let (datum_type, mut shape) = common_fact(items)?;
    let axis = resolve_axis(
        call.get("axis")?.context("its axis is missing")?,
        shape.len() + usize::from(new_axis),
    )?;
    if let Some(tensors) = listed(b, sequence) {
        let added: &[usize] = if new_axis { &[axis] } else { &[] };
        let parts = tensors
            .into_iter()
            .map(|tensor| b.unsqueeze(tensor, added))
            .collect::<TractResult<Vec<_>>>()?;
        return b.concat(&parts, axis);
    }
    if new_axis {
        shape.insert(axis, None);
    }
    shape[axis] = None;
    read(b, Action::Concat { axis, new_axis }, &[sequence], datum_type, shape)
}
