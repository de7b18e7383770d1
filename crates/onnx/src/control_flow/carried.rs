//! Finds one typing of a loop's body that holds in every iteration.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use tract_onnx::tract_hir::internal::*;
use tract_random::internal::Loop;
use tract_random_engine::dims;
use tract_random_engine::limit::check_shape;
use tract_random_engine::ops::Items;
use tract_random_engine::ops::sequence::SEQUENCE;
use tract_random_engine_onnx::{Builder, advised};

use super::{constant_flag, outer_dims};

/// What a loop starts from.
pub(super) struct Start<'a> {
    /// An `i64` scalar, or `None` for no limit.
    pub(super) trip_count: Option<OutletId>,
    /// A `bool` scalar.
    pub(super) condition: OutletId,
    pub(super) initial: &'a [OutletId],
    pub(super) captures: &'a [OutletId],
    /// Whether a carried value is only ever broadcast, so that it may gain leading axes.
    pub(super) may_gain_axes: &'a dyn Fn(usize) -> bool,
    pub(super) carries_over: bool,
}

/// The axes of a loop's carried values that were found to change. A body is typed again whenever an
/// enclosing one is, and without this memory the work would be exponential in the depth.
#[derive(Debug, Default)]
pub(super) struct Varying(Mutex<HashSet<(usize, usize)>>);

/// What a carried value is like in every iteration so far: a tensor, or a sequence of them.
#[derive(Clone, PartialEq)]
struct Kind {
    is_sequence: bool,
    tensors: Items,
}

impl Kind {
    fn of(b: &Builder, value: OutletId) -> Kind {
        let items = b.items(value);
        Kind {
            is_sequence: items.is_some(),
            tensors: items.unwrap_or_else(|| Items::like(b.fact(value))),
        }
    }

    fn items(&self) -> Option<Items> {
        self.is_sequence.then(|| self.tensors.clone())
    }

    /// Its fact, with a new symbol for each length that changes.
    fn fact(&self, b: &Builder) -> TypedFact {
        match &self.tensors {
            Items::Alike(datum_type, shape) if !self.is_sequence => datum_type
                .fact(shape.iter().map(|dim| dim.clone().unwrap_or_else(|| b.new_symbol()))),
            _ => SEQUENCE.scalar_fact(),
        }
    }

    fn with(&self, next: &Kind, may_gain_axes: bool) -> TractResult<Kind> {
        ensure!(self.is_sequence == next.is_sequence, "it changes between a tensor and a sequence");
        let mut own = self.tensors.clone();
        if let (Items::Alike(before, shape), Items::Alike(after, next), false) =
            (&mut own, &next.tensors, self.is_sequence)
        {
            ensure!(before == after, "it changes its type from {before:?} to {after:?}");
            if shape.len() > next.len() || shape.len() < next.len() && !may_gain_axes {
                return Err(advised(
                    format!("it changes its rank from {} to {}", shape.len(), next.len()),
                    "Give it its final rank before the loop",
                ));
            }
            shape.insert_many(0, vec![Some(1.into()); next.len() - shape.len()]);
        }
        Ok(Kind { tensors: own.with(&next.tensors)?, ..*self })
    }
}

impl Varying {
    /// Records which axes of the carried values vary between iterations, and marks as varying the
    /// axes that an earlier typing of this loop recorded.
    fn exchange(&self, kinds: &mut [Kind], noting: Option<&[Kind]>) {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for (slot, kind) in kinds
            .iter_mut()
            .enumerate()
            .filter(|(slot, kind)| noting.is_none_or(|before| before[*slot] != **kind))
        {
            let Items::Alike(_, shape) = &mut kind.tensors else { continue };
            for (axis, dim) in shape.iter_mut().enumerate() {
                if known.contains(&(slot, axis)) {
                    *dim = None;
                } else if dim.is_none() && noting.is_some() {
                    known.insert((slot, axis));
                }
            }
        }
    }
}

/// Wires a loop, and gives its carried values and then its stacked ones.
///
/// `step` wires the body from the iteration, the carried values and the captures. It gives the
/// condition as a `bool` scalar, the carried values, and the rows to stack. It is called again
/// with more general shapes until the carried values keep theirs.
pub(super) fn wire_loop(
    b: &mut Builder,
    start: &Start,
    varying: &Varying,
    step: impl Fn(&mut Builder, OutletId, &[OutletId], &[OutletId]) -> TractResult<TVec<OutletId>>,
) -> TractResult<TVec<OutletId>> {
    let (carried, is_outer) = (start.initial.len(), outer_dims(b));
    let mut kinds: Vec<Kind> = start.initial.iter().map(|&value| Kind::of(b, value)).collect();
    varying.exchange(&mut kinds, None);
    let mut body = loop {
        let facts: Vec<_> =
            [i64::scalar_fact()].into_iter().chain(kinds.iter().map(|kind| kind.fact(b))).collect();
        let mut body = b.body(&facts, start.captures, |inner, own, captured| {
            let values = own[1..]
                .iter()
                .zip(&kinds)
                .map(|(&value, kind)| inner.with_items(value, kind.items()));
            let values = values.collect::<TractResult<Vec<_>>>()?;
            step(inner, own[0], &values, &captured)
        })?;
        let inner = Builder::new(&mut body.model, b.name());
        let widen = |(slot, kind): (usize, &Kind)| {
            let mut next = Kind::of(&inner, inner.model.outputs[1 + slot]);
            next.tensors = next.tensors.retaining(&is_outer);
            kind.with(&next, (start.may_gain_axes)(slot))
                .with_context(|| format!("its carried value {slot}"))
        };
        let mut widened = kinds.iter().enumerate().map(widen).collect::<TractResult<Vec<_>>>()?;
        if widened == kinds {
            break body;
        }
        varying.exchange(&mut widened, Some(&kinds));
        kinds = widened;
    };

    let inner = Builder::new(&mut body.model, b.name());
    let never_stops = constant_flag(&inner, inner.model.outputs[0]) == Some(true);
    if never_stops && start.trip_count.is_none() && constant_flag(b, start.condition) != Some(false)
    {
        return Err(advised(
            "it has no trip count, and its condition always holds",
            "Give it a trip count or a way to stop",
        ));
    }
    let trips =
        start.trip_count.filter(|_| never_stops && constant_flag(b, start.condition) == Some(true));
    let trips =
        trips.and_then(|count| b.known(count)?.pop()?).map(|count| dims::max(&count, &0.into()));
    let rows = trips.unwrap_or_else(|| b.new_symbol());
    let mut shapes: Vec<TVec<TDim>> =
        kinds.iter().map(|kind| kind.fact(b).shape.to_tvec()).collect();
    for &row in &inner.model.outputs[1 + carried..] {
        ensure!(inner.items(row).is_none(), "a scan output cannot be a sequence");
        let dims = inner
            .shape(row)
            .into_iter()
            .map(|dim| if is_outer(&dim) { dim } else { b.new_symbol() });
        shapes.push([rows.clone()].into_iter().chain(dims).collect());
        check_shape(inner.datum_type(row), &shapes[shapes.len() - 1])?;
    }

    let trip_count = start.trip_count.map_or_else(|| b.constant(tensor0(i64::MAX)), Ok)?;
    let inputs = [&[trip_count, start.condition], start.initial, &body.captured].concat();
    let op = Loop::new(body.finish()?, carried, shapes);
    let mut outputs =
        b.wire_unsealed(if start.carries_over { op.carrying_over() } else { op }, &inputs)?;
    for (output, kind) in outputs.iter_mut().zip(&kinds) {
        *output = b.with_items(*output, kind.items())?;
    }
    Ok(outputs)
}
