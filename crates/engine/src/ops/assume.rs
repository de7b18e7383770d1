use tract_nnef::internal::*;

use crate::errors::{Remedy, diagnosed};

/// Gives its first input if the second, a boolean, holds. Otherwise the run is refused.
///
/// A tensor's rank is fixed on loading, so an importer must choose between branches whose ranks
/// differ. This op keeps the choice from going wrong silently.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Assume;

impl Op for Assume {
    fn name(&self) -> StaticName {
        "Assume".into()
    }

    op_as_typed_op!();
}

impl EvalOp for Assume {
    op_out_of_plan!();

    fn forwards_input(&self) -> Option<usize> {
        Some(0)
    }

    fn eval(&self, _: &EvalContext, mut inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        if !inputs[1].cast_to_scalar::<bool>()? {
            let problem = "the branches of this If differ in rank, so one was chosen on loading, and these inputs take the other";
            return Err(diagnosed(problem, Remedy::SetSymbol(None)));
        }
        inputs.truncate(1);
        Ok(inputs)
    }
}

impl TypedOp for Assume {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        let [value, _] = inputs else { bail!("it takes a value and a condition") };
        Ok(tvec![value.without_value()])
    }

    as_op!();
}
