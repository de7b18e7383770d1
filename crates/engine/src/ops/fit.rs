use serde::{Deserialize, Serialize};
use tract_nnef::internal::*;

use crate::limit::Limit;

/// How an axis comes to have the length that [`Fit`] asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fitting {
    /// It must have that length.
    Equal,
    /// It must have that length, or 1, and is then repeated.
    Broadcast,
    /// The length is a new symbol, which takes the axis's length as its value.
    Define,
}

/// Gives some axes of its input other symbolic lengths, and checks in each run that they fit.
///
/// It stands wherever two dimensions must agree and tract cannot prove that they do. Further inputs
/// are not read: they are the tensors whose shapes give run-time symbols their values.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fit {
    /// What is done to the axes.
    pub fitting: Fitting,
    /// The axes.
    pub axes: TVec<usize>,
    /// The length of each.
    pub lengths: TVec<TDim>,
}

impl Fit {
    fn with_symbols(&self, values: &HashMap<Symbol, TDim>) -> TractResult<Self> {
        Ok(Fit { lengths: super::substitute(&self.lengths, values)?, ..self.clone() })
    }
}

impl Op for Fit {
    fn name(&self) -> StaticName {
        "Fit".into()
    }

    fn mints_runtime_symbols(&self) -> bool {
        self.fitting == Fitting::Define
    }

    op_as_typed_op!();
}

impl EvalOp for Fit {
    not_out_of_plan!();

    fn forwards_input(&self) -> Option<usize> {
        Some(0)
    }

    fn eval(&self, ctx: &EvalContext, mut inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        inputs.truncate(1);
        let given = inputs[0].shape();
        let mut shape: TVec<usize> = given.into();
        for (&axis, length) in self.axes.iter().zip(&self.lengths) {
            let wanted = match length.eval_to_i64(ctx.symbols) {
                Err(_) if self.fitting == Fitting::Define => continue,
                wanted => wanted?,
            };
            let repeats = self.fitting == Fitting::Broadcast && given[axis] == 1 && wanted >= 0;
            ensure!(
                repeats || wanted == given[axis] as i64,
                "axis {axis} of an operand of shape {given:?} must have length {wanted} to match the others"
            );
            shape[axis] = wanted as usize;
        }
        if *shape == *given {
            return Ok(inputs);
        }
        Limit::of(ctx).check_room(inputs[0].datum_type(), &shape)?;
        Ok(tvec![inputs[0].broadcast_to_shape(&shape)?.into_tvalue()])
    }
}

impl TypedOp for Fit {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        let mut fact = inputs.first().context("there is nothing to fit")?.without_value();
        ensure!(self.axes.len() == self.lengths.len(), "each axis needs a length");
        for (&axis, length) in self.axes.iter().zip(&self.lengths) {
            ensure!(axis < fact.rank(), "a tensor of rank {} has no axis {axis}", fact.rank());
            ensure!(length.as_i64().is_none_or(|n| n >= 0), "the length {length} is negative");
            fact.shape.set(axis, length.clone());
        }
        Ok(tvec![fact])
    }

    fn axes_mapping(
        &self,
        inputs: &[&TypedFact],
        outputs: &[&TypedFact],
    ) -> TractResult<AxesMapping> {
        super::first_input_axes(inputs, outputs, |axis| self.axes.contains(&axis))
    }

    fn change_axes(
        &self,
        _: &TypedModel,
        _: &TypedNode,
        io: InOut,
        change: &AxisOp,
    ) -> TractResult<Option<AxisChangeConsequence>> {
        let axes = self.axes.iter().map(|axis| axis + 1).collect();
        super::host_batch_axis(io, change, Fit { axes, ..self.clone() })
    }

    fn declutter(
        &self,
        model: &TypedModel,
        node: &TypedNode,
    ) -> TractResult<Option<TypedModelPatch>> {
        rule_if!(model.outlet_fact(node.inputs[0])?.shape == node.outputs[0].fact.shape);
        let pass = |_: &mut TypedModelPatch, taps: &[OutletId]| Ok(taps.into());
        TypedModelPatch::rewire(model, &node.inputs[..1], &[node.id.into()], &pass).map(Some)
    }

    super::set_symbols!();
    as_op!();
}
