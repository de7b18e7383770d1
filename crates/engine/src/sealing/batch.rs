//! How a sealed op takes the leading axis that tract's `batchify` adds.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::array::{MultiBroadcastTo, TypedConcat};
use tract_nnef::tract_core::ops::cnn::{Conv, Deconv, MaxPool, SumPool};
use tract_nnef::tract_core::ops::einsum::EinSum;

use super::{Sealed, seal};
use crate::graph::{add, insert};
use crate::sealed::Batched;

/// The op to put in the node's place, and the values that gain the axis.
pub(super) fn host(
    sealed: &Sealed,
    model: &TypedModel,
    node: &TypedNode,
    io: InOut,
) -> TractResult<Option<AxisChangeConsequence>> {
    let (op, change) = (&*sealed.op, AxisOp::Add(0));
    let on_every_value =
        |op: Box<dyn TypedOp>| AxisChangeConsequence::new(model, node, Some(op), &change);
    let window = (op.downcast_ref::<Conv>().map(|op| &op.pool_spec))
        .or(op.downcast_ref::<Deconv>().map(|op| &op.pool_spec))
        .or(op.downcast_ref::<MaxPool>().map(|op| &op.pool_spec))
        .or(op.downcast_ref::<SumPool>().map(|op| &op.pool_spec));
    Ok(Some(if let Some(op) = op.downcast_ref::<EinSum>() {
        rule_if!(op.q_params.is_none());
        let (label, (inputs, outputs)) = (op.axes.available_label(), op.axes.to_strs());
        let [inputs, outputs] = [inputs, outputs]
            .map(|terms| Vec::from_iter(terms.iter().map(|term| format!("{label}{term}"))));
        let op = EinSum { axes: AxesMapping::from_strs(&inputs, &outputs)?, ..op.clone() };
        on_every_value(Box::new(sealed.with_op(Box::new(op))))
    } else if let Some(op) = op.downcast_ref::<AxisOp>() {
        on_every_value(Box::new(sealed.with_op(Box::new(match op {
            AxisOp::Add(axis) => AxisOp::Add(axis + 1),
            AxisOp::Rm(axis) => AxisOp::Rm(axis + 1),
            AxisOp::Move(from, to) => AxisOp::Move(from + 1, to + 1),
            AxisOp::Reshape(at, from, to) => AxisOp::Reshape(at + 1, from.clone(), to.clone()),
        }))))
    } else if op.is::<TypedConcat>() {
        on_every_value(Box::new(Batched(sealed.op.clone())))
    } else if window.is_some_and(|window| window.data_format.has_n()) {
        rule_if!(io == InOut::In(0) && node.outputs.len() == 1);
        AxisChangeConsequence {
            substitute_op: Some(Box::new(Batched(sealed.op.clone()))),
            wire_changes: tvec![(io, change.clone()), (InOut::Out(0), change)],
        }
    } else {
        rule_if_some!(mut hosted = op.change_axes(model, node, io, &change)?);
        hosted.substitute_op = hosted.substitute_op.map(|op| Box::new(sealed.with_op(op)) as _);
        hosted
    }))
}

impl Batched {
    /// The graph that it stands for, on inputs of these facts.
    fn graph<'f>(&self, facts: impl IntoIterator<Item = &'f TypedFact>) -> TractResult<TypedModel> {
        let (mut model, mut shapes) = (TypedModel::default(), Vec::new());
        for (slot, fact) in facts.into_iter().enumerate() {
            model.add_source(format!("input{slot}"), fact.without_value())?;
            shapes.push(fact.shape.to_tvec());
        }
        let mut inputs = model.inputs.clone();
        let output = if let Some(op) = self.0.downcast_ref::<TypedConcat>() {
            // An input that all rows share has the length 1 along the new axis.
            let rows = shapes.iter().map(|shape| &shape[0]).find(|rows| !rows.is_one());
            for (input, shape) in inputs.iter_mut().zip(&shapes) {
                if let Some(rows) = rows.filter(|_| shape[0].is_one()) {
                    let wide =
                        MultiBroadcastTo::new([rows].into_iter().chain(&shape[1..]).collect());
                    *input = add(&mut model, "shared", wide, &[*input])?[0];
                }
            }
            add(&mut model, "joined", TypedConcat::new(op.axis + 1), &inputs)?
        } else {
            // The new axis and that of the images become one.
            let apart = TVec::from(&shapes[0][..2]);
            let merged: TVec<TDim> = tvec![apart.iter().product()];
            let merge = AxisOp::Reshape(0, apart.clone(), merged.clone());
            inputs[0] = add(&mut model, "merged", merge, &inputs[..1])?[0];
            let result = add(&mut model, "images", self.0.clone(), &inputs)?;
            add(&mut model, "apart", AxisOp::Reshape(0, merged, apart), &result)?
        };
        model.outputs = output.into_vec();
        Ok(model)
    }
}

impl Op for Batched {
    fn name(&self) -> StaticName {
        self.0.name()
    }

    op_as_typed_op!();
}

impl EvalOp for Batched {
    op_out_of_plan!();

    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        let facts = Vec::from_iter(inputs.iter().map(|input| TypedFact::shape_and_dt_of(input)));
        self.graph(&facts)?.into_runnable()?.run(inputs)
    }
}

impl TypedOp for Batched {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        Ok(tvec![self.graph(inputs.iter().copied())?.output_fact(0)?.clone()])
    }

    fn declutter(
        &self,
        model: &TypedModel,
        node: &TypedNode,
    ) -> TractResult<Option<TypedModelPatch>> {
        let mut graph = self.graph(model.node_input_facts(node.id)?)?;
        graph.nodes.iter_mut().for_each(|own| own.name = format!("{}.{}", node.name, own.name));
        let wire =
            |patch: &mut TypedModelPatch, taps: &[OutletId]| insert(patch, &graph, taps, seal);
        TypedModelPatch::rewire(model, &node.inputs, &[node.id.into()], &wire).map(Some)
    }

    as_op!();
}
