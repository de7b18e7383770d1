//! tract's nearest equivalent of this crate's ops, for tools that know nothing else.
//!
//! An equivalent gives the same result on ordinary shapes and values. It has tract's faults again,
//! and none of the run-time checks.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::array::{self, MultiBroadcastTo, Tile, Topk};
use tract_nnef::tract_core::ops::binary::{BinMiniOp, TypedBinOp};
use tract_nnef::tract_core::ops::cast::cast;
use tract_nnef::tract_core::ops::element_wise::ElementWiseOp;
use tract_nnef::tract_core::ops::identity::Identity;
use tract_nnef::tract_core::ops::konst::Const;
use tract_nnef::tract_core::ops::math;

use crate::dims::{are_equal, product};

use crate::computations::{Computation, PadMode};
use crate::limit::Limit;
use crate::ops::{
    self, Barrier, CheckIndices, Computed, Dims, Fit, Fitting, Hint, Softplus, arithmetic,
};

/// Whether the op of a node without a seal is one that stock tract lacks.
pub fn is_ours(node: &TypedNode) -> bool {
    let is_arithmetic = |op: &TypedBinOp| arithmetic::ALL.iter().any(|(_, ours)| *op.0 == **ours);
    ops::is_ours(&*node.op) || node.op_as().is_some_and(is_arithmetic) || is_softplus(node)
}

fn is_softplus(node: &TypedNode) -> bool {
    node.op_as::<ElementWiseOp>().is_some_and(|op| op.0.is::<Softplus>())
}

/// tract's op for a node of ours, and the number of leading inputs that it takes.
pub fn equivalent(
    model: &TypedModel,
    node: &TypedNode,
) -> TractResult<Option<(Box<dyn TypedOp>, usize)>> {
    let shape = &node.outputs[0].fact.shape;
    Ok(Some(if node.op_is::<Barrier>() || node.op_is::<CheckIndices>() || node.op_is::<Hint>() {
        (Box::new(Identity), 1)
    } else if let Some(op) = node.op_as::<Fit>() {
        rule_if!(op.fitting != Fitting::Define);
        (Box::new(MultiBroadcastTo::new(shape.clone())), 1)
    } else if let Some(TypedBinOp(op, _)) = node.op_as() {
        let stock: [(&dyn BinMiniOp, _); 3] = [
            (&arithmetic::Quotient, math::div()),
            (&arithmetic::ShiftLeft, math::shift_left()),
            (&arithmetic::ShiftRight, math::shift_right()),
        ];
        rule_if_some!((_, stock) = stock.into_iter().find(|(ours, _)| **op == **ours));
        (Box::new(stock), 2)
    } else {
        rule_if_some!(op = node.op_as::<Computed>().filter(|op| !op.defines));
        return of_computation(&op.computation, &model.node_input_facts(node.id)?, shape);
    }))
}

fn of_computation(
    computation: &Computation,
    inputs: &[&TypedFact],
    shape: &ShapeFact,
) -> TractResult<Option<(Box<dyn TypedOp>, usize)>> {
    let given = &inputs[0].shape;
    let wholes = |slot: usize| {
        let constant = inputs[slot].konst.as_ref()?.cast_to::<i64>().ok()?;
        Some(constant.as_plain_ram()?.as_slice::<i64>().ok()?.to_vec())
    };
    Ok(Some(match computation {
        Computation::TopK { axis, largest } => {
            (Box::new(Topk::new(*axis, *largest, shape[*axis].clone())), 2)
        }
        Computation::Squeeze | Computation::RoundBlocks => (Box::new(Identity), 1),
        Computation::DequantizeBlocks(_) => {
            rule_if_some!(
                inputs =
                    inputs.iter().map(|input| Some(input.konst.clone()?.into_tvalue())).collect()
            );
            (
                Box::new(Const::new(
                    computation.eval(inputs, Limit::current())?.remove(0).into_arc_tensor(),
                )?),
                0,
            )
        }
        Computation::Expand => (Box::new(MultiBroadcastTo::new(shape.clone())), 1),
        Computation::Reshape { .. } => {
            rule_if!(
                product(given.iter())
                    .zip(product(shape.iter()))
                    .is_some_and(|(a, b)| are_equal(&a, &b))
            );
            (Box::new(AxisOp::Reshape(0, given.to_tvec(), shape.to_tvec())), 1)
        }
        Computation::Tile => {
            rule_if_some!(repeats = wholes(1));
            (Box::new(Tile { multipliers: repeats.iter().map(TDim::from).collect() }), 1)
        }
        Computation::Pad { mode } => {
            rule_if_some!((amounts, axes) = wholes(1).zip(wholes(2)));
            rule_if!(amounts.iter().all(|&amount| amount >= 0));
            let mut pads = vec![(0, 0); given.rank()];
            for (position, &axis) in axes.iter().enumerate() {
                pads[crate::tensors::resolve_axis(axis, given.rank())?] =
                    (amounts[position] as usize, amounts[position + axes.len()] as usize);
            }
            let mode = match (mode, &inputs[3].konst) {
                (PadMode::Constant, Some(value)) => array::PadMode::Constant(value.clone()),
                (PadMode::Edge, _) => array::PadMode::Edge,
                (PadMode::Reflect, _) => array::PadMode::Reflect,
                _ => return Ok(None),
            };
            (Box::new(array::Pad { pads, mode }), 1)
        }
        _ => return Ok(None),
    }))
}

/// The patch that puts tract's ops in the place of a node of ours. A node without any is refused.
pub fn replace(model: &TypedModel, node: &TypedNode) -> TractResult<TypedModelPatch> {
    let mut patch = TypedModelPatch::default();
    let symbolic = |patch: &mut TypedModelPatch, op: &Dims, suffix: usize| {
        let dims = tensor1(&op.elements).into_shape(&op.shape)?;
        patch.add_const(format!("{}.dims{suffix}", node.name), dims)
    };
    let is_range = node
        .op_as::<Computed>()
        .is_some_and(|op| op.computation == Computation::Range && !op.defines);
    let outputs = if let Some(op) = node.op_as::<Dims>() {
        let dims = symbolic(&mut patch, op, 0)?;
        patch.wire_node(&node.name, cast(op.datum_type), &[dims])?
    } else if is_softplus(node) {
        let (input, fact) = (patch.tap_model(model, node.inputs[0])?, &node.outputs[0].fact);
        let one = tensor0(1f32)
            .cast_to_dt(fact.datum_type)?
            .into_owned()
            .broadcast_into_rank(fact.rank())?;
        let one = patch.add_const(format!("{}.one", node.name), one)?;
        let power = patch.wire_node(format!("{}.exp", node.name), math::exp(), &[input])?[0];
        let sum = patch.wire_node(format!("{}.sum", node.name), math::add(), &[power, one])?;
        patch.wire_node(&node.name, math::ln(), &sum)?
    } else if is_range {
        // tract derives a Range's length only from symbolic constants.
        let mut bounds = tvec![];
        for (slot, &input) in node.inputs.iter().enumerate() {
            bounds.push(
                match (model.node(input.node).op_as::<Dims>(), &model.outlet_fact(input)?.konst) {
                    (Some(op), _) => symbolic(&mut patch, op, slot)?,
                    (_, Some(bound)) => {
                        let bound = tensor0(TDim::from(bound.cast_to_scalar::<i64>()?));
                        patch.add_const(format!("{}.dims{slot}", node.name), bound)?
                    }
                    _ => bail!(
                        "the node {:?} is a Range whose bounds stock tract cannot derive",
                        node.name
                    ),
                },
            );
        }
        let fact = &node.outputs[0].fact;
        let range = array::Range::new(fact.shape[0].clone());
        let range = patch.wire_node(format!("{}.range", node.name), range, &bounds)?;
        patch.wire_node(&node.name, cast(fact.datum_type), &range)?
    } else {
        let (op, inputs) = equivalent(model, node)?.with_context(|| {
            format!(
                "the node {:?} needs our {}, which stock tract lacks",
                node.name,
                node.op.name()
            )
        })?;
        let inputs = patch.taps(model, &node.inputs[..inputs])?;
        patch.wire_node(&node.name, op, &inputs)?
    };
    for (slot, output) in outputs.into_iter().enumerate() {
        patch.shunt_outside(model, OutletId::new(node.id, slot), output)?;
    }
    Ok(patch)
}
