use tract_nnef::internal::*;

/// Gives its first input, once the others have been computed. They are the tensors whose shapes give
/// run-time symbols their values.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Barrier;

impl Op for Barrier {
    fn name(&self) -> StaticName {
        "Barrier".into()
    }

    op_as_typed_op!();
}

impl EvalOp for Barrier {
    not_out_of_plan!();

    fn forwards_input(&self) -> Option<usize> {
        Some(0)
    }

    fn eval(&self, _: &EvalContext, mut inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        inputs.truncate(1);
        Ok(inputs)
    }
}

impl TypedOp for Barrier {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        Ok(tvec![inputs.first().context("a barrier needs an input")?.without_value()])
    }

    fn axes_mapping(
        &self,
        inputs: &[&TypedFact],
        outputs: &[&TypedFact],
    ) -> TractResult<AxesMapping> {
        super::first_input_axes(inputs, outputs, |_| false)
    }

    fn change_axes(
        &self,
        _: &TypedModel,
        _: &TypedNode,
        io: InOut,
        change: &AxisOp,
    ) -> TractResult<Option<AxisChangeConsequence>> {
        super::host_batch_axis(io, change, Barrier)
    }

    as_op!();
}
