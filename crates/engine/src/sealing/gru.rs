//! tract's fused GRU, which archives hold, as a Scan. Its own evaluation swallows NaN.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::array::Slice;
use tract_nnef::tract_core::ops::einsum::EinSum;
use tract_nnef::tract_core::ops::gru_cell::GruEpilogue;
use tract_nnef::tract_core::ops::gru_seq::GruSeq;
use tract_nnef::tract_core::ops::math::add;
use tract_nnef::tract_core::ops::scan::{InputMapping, OutputMapping, Scan, ScanInfo};

use super::seal_node;

/// Rows times the weights of the three gates, plus their bias.
fn gates(
    model: &mut TypedModel,
    name: &str,
    operands: [OutletId; 2],
    bias: Option<OutletId>,
) -> TractResult<OutletId> {
    let product = EinSum::new("btk,gk->btg".parse()?, DatumType::F32);
    let product = model.wire_node(name, product, &operands)?[0];
    let Some(bias) = bias else { return Ok(product) };
    Ok(wire_with_rank_broadcast(format!("{name}.bias"), model, add(), &[product, bias])?[0])
}

pub(super) fn as_scan(
    op: &GruSeq,
    model: &TypedModel,
    node: &TypedNode,
) -> TractResult<TypedModelPatch> {
    let (mut patch, name, width) = (TypedModelPatch::default(), &node.name, 3 * op.hidden);
    let mut given = patch.taps(model, &node.inputs)?.into_iter();
    let mut next =
        |is_given: bool| is_given.then(|| given.next().context("a GRU lacks an input")).transpose();
    let [Some(mut x), weights, Some(recurrence), bias, Some(initial)] =
        [next(true)?, next(!op.projected)?, next(true)?, next(op.has_bias)?, next(true)?]
    else {
        unreachable!("these inputs are always given")
    };
    let mut half_of_bias = |half: usize| {
        let slice = |bias| {
            let axis = patch.outlet_fact(bias)?.rank().saturating_sub(1);
            let part = Slice::new(axis, half * width, (half + 1) * width);
            TractResult::Ok(patch.wire_node(format!("{name}.bias{half}"), part, &[bias])?[0])
        };
        bias.map(slice).transpose()
    };
    let (input_bias, recurrence_bias) = (half_of_bias(0)?, half_of_bias(1)?);
    if let Some(weights) = weights {
        x = gates(&mut patch, &format!("{name}.input"), [x, weights], input_bias)?;
    }
    let (from, to) = (patch.outlet_fact(initial)?.shape.to_tvec(), &node.outputs[1].fact.shape);
    let reshape = AxisOp::Reshape(0, from, to.to_tvec());
    let initial = patch.wire_node(format!("{name}.initial"), reshape, &[initial])?[0];

    let by_step = ScanInfo { axis: 1, chunk: op.chunk.signum() };
    let inputs = Vec::from_iter([x, initial, recurrence].into_iter().chain(recurrence_bias));
    let mut mappings = vec![InputMapping::Scan(by_step), InputMapping::State];
    mappings.resize(inputs.len(), InputMapping::Full);
    let mut body = TypedModel { symbols: model.symbols.clone(), ..TypedModel::default() };
    for (slot, &input) in inputs.iter().enumerate() {
        let mut fact = patch.outlet_fact(input)?.without_value();
        if slot == 0 {
            fact.shape.set(by_step.axis, 1.into());
        }
        body.add_source(format!("input{slot}"), fact)?;
    }
    let own = body.inputs.clone();
    let of_state = gates(&mut body, "state", [own[1], own[2]], own.get(3).copied())?;
    let cell = GruEpilogue { hidden: op.hidden };
    body.outputs = body.wire_node("cell", cell, &[own[0], of_state, own[1]])?.into_vec();
    (0..body.nodes.len()).try_for_each(|id| seal_node(&mut body, id))?;
    let output = OutputMapping {
        state: true,
        scan: Some((0, by_step)),
        last_value_slot: Some(1),
        full_dim_hint: None,
    };
    let scan = Scan {
        reset_every_turn: op.reset_every_turn,
        ..Scan::new(body, mappings, vec![output], 0)?
    };
    let outputs = patch.wire_node(name, scan, &inputs)?;
    // Without `emit_y`, nothing reads the steps.
    for slot in usize::from(!op.emit_y)..2 {
        patch.shunt_outside(model, OutletId::new(node.id, slot), outputs[slot])?;
    }
    Ok(patch)
}
