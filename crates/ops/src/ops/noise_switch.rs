//! Lets one plan serve runs with noise and runs without.

use tract_nnef::internal::*;

/// Gives its first input. While the session gives no noise it gives its second, in the first one's shape.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct NoiseSwitch;

#[derive(Debug, Clone, Default)]
pub(crate) struct SwitchState {
    pub(crate) is_noiseless: bool,
}

impl Op for NoiseSwitch {
    fn name(&self) -> StaticName {
        "NoiseSwitch".into()
    }

    op_as_typed_op!();
}

impl EvalOp for NoiseSwitch {
    not_out_of_plan!();

    fn state(&self, _: &EvalContext) -> TractResult<Option<Box<dyn OpState>>> {
        Ok(Some(Box::<SwitchState>::default()))
    }
}

impl OpState for SwitchState {
    fn eval(
        &mut self,
        _: &EvalContext,
        _: &dyn Op,
        mut inputs: TVec<TValue>,
    ) -> TractResult<TVec<TValue>> {
        if self.is_noiseless && inputs[0].shape() != inputs[1].shape() {
            return Ok(tvec![inputs[1].broadcast_to_shape(inputs[0].shape())?.into_tvalue()]);
        }
        Ok(tvec![inputs.swap_remove(self.is_noiseless.into())])
    }

    fn reset_lanes(&mut self, _: &[LaneId]) -> TractResult<()> {
        Ok(())
    }
}

impl TypedOp for NoiseSwitch {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        Ok(tvec![inputs[0].datum_type.fact(inputs[0].shape.clone())])
    }

    as_op!();
}
