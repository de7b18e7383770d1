//! Pulsifiers for the checks and clamped slices that our importer adds, which tract-pulse does not know.

use std::sync::OnceLock;

use tract_nnef::tract_core::ops::array::Slice;
use tract_nnef::tract_core::ops::scan::Scan;
use tract_pulse::internal::*;
use tract_pulse::ops::OpPulsifier;
use tract_random_engine::dims::{are_equal, for_long_axes};
use tract_random_engine::ops::Fit;

type Mapping = HashMap<OutletId, OutletId>;
type Pulsified = TractResult<Option<TVec<OutletId>>>;
type Pulsifier =
    fn(&TypedModel, &TypedNode, &mut PulsedModel, &Mapping, &Symbol, &TDim) -> Pulsified;

/// tract's own pulsifiers, which ours replace and then call.
static STOCK: OnceLock<HashMap<TypeId, Pulsifier>> = OnceLock::new();

pub(super) fn register() -> TractResult<()> {
    let inventory = OpPulsifier::inventory();
    let stock = inventory
        .read()
        .map_err(|error| format_err!("{error}"))?
        .iter()
        .map(|(id, entry)| (*id, entry.func))
        .collect();
    STOCK.get_or_init(|| stock);
    OpPulsifier::register::<Fit>(fit)?;
    OpPulsifier::register::<Slice>(amended)?;
    OpPulsifier::register::<Scan>(amended)
}

/// A streamed signal is assumed to be so long that every `min` and `max` in a length is decided. Two
/// lengths that are then equal need no check.
fn fit(
    source: &TypedModel,
    node: &TypedNode,
    _: &mut PulsedModel,
    mapping: &Mapping,
    _: &Symbol,
    _: &TDim,
) -> Pulsified {
    let (given, wanted) = (&source.outlet_fact(node.inputs[0])?.shape, &node.outputs[0].fact.shape);
    rule_if!(
        given
            .iter()
            .zip(wanted.iter())
            .all(|(given, wanted)| are_equal(&for_long_axes(given), &for_long_axes(wanted)))
    );
    Ok(Some(tvec![mapping[&node.inputs[0]]]))
}

/// Hands tract a slice without its clamps, or a Scan that carries its state from pulse to pulse.
fn amended(
    source: &TypedModel,
    node: &TypedNode,
    target: &mut PulsedModel,
    mapping: &Mapping,
    symbol: &Symbol,
    pulse: &TDim,
) -> Pulsified {
    let mut node = node.clone();
    if let Some(op) = node.op_as_mut::<Scan>() {
        op.reset_every_turn = false;
    } else if let Some(op) = node
        .op_as_mut::<Slice>()
        .filter(|op| [&op.start, &op.end].iter().any(|bound| bound.symbols().contains(symbol)))
    {
        (op.start, op.end) = (for_long_axes(&op.start), for_long_axes(&op.end));
        let (axis, len) = (op.axis, op.end.clone() - &op.start);
        node.outputs[0].fact.shape.set(axis, len);
    }
    rule_if_some!(stock = STOCK.get().and_then(|stock| stock.get(&(*node.op).type_id())));
    stock(source, &node, target, mapping, symbol, pulse)
}
