use tract_nnef::internal::*;

use super::Sealed;

/// The state of a sealed op, which expects to be given that op and not its seal.
#[derive(Debug, Clone)]
pub(super) struct SealedState(pub(super) Box<dyn OpState>);

impl OpState for SealedState {
    fn eval(
        &mut self,
        ctx: &EvalContext,
        op: &dyn Op,
        inputs: TVec<TValue>,
    ) -> TractResult<TVec<TValue>> {
        self.0.eval(ctx, op.downcast_ref::<Sealed>().map_or(op, |seal| seal.op.as_op()), inputs)
    }

    fn load_from(
        &mut self,
        turn: &mut TurnState,
        values: &mut dyn Iterator<Item = TValue>,
    ) -> TractResult<()> {
        self.0.load_from(turn, values)
    }

    fn save_to(&self, values: &mut Vec<TValue>) -> TractResult<()> {
        self.0.save_to(values)
    }

    fn init_tensor_fact(&self) -> Option<(String, TypedFact)> {
        self.0.init_tensor_fact()
    }

    fn has_init_tensor_fact(&self) -> bool {
        self.0.has_init_tensor_fact()
    }

    fn resolve_symbols(&mut self, turn: &mut TurnState) -> TractResult<()> {
        self.0.resolve_symbols(turn)
    }

    fn reset_lanes(&mut self, lanes: &[LaneId]) -> TractResult<()> {
        self.0.reset_lanes(lanes)
    }
}
