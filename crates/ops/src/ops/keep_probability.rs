//! The deterministic part of Dropout in training mode.

use tract_nnef::internal::*;

/// The probability that Dropout keeps an element, as an `f64` scalar.
///
/// Its inputs are a `ratio` in [0, 1) and a boolean `training_mode`. It gives `1 - ratio` in
/// training, and else 1. Dropout is a Bernoulli mask of this probability, and a division by it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeepProbability;

impl KeepProbability {
    /// The op.
    pub fn new() -> Self {
        KeepProbability
    }

    /// The probability for these inputs.
    pub fn of(ratio: f64, training_mode: bool) -> TractResult<f64> {
        if !training_mode {
            return Ok(1.0);
        }
        ensure!(
            (0.0..1.0).contains(&ratio),
            "Dropout's ratio = {ratio}: must be at least 0 and below 1"
        );
        Ok(1.0 - ratio)
    }
}

impl Op for KeepProbability {
    fn name(&self) -> StaticName {
        "KeepProbability".into()
    }

    op_as_typed_op!();
}

impl EvalOp for KeepProbability {
    op_out_of_plan!();

    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        let (ratio, training_mode) = args_2!(inputs);
        Ok(tvec![
            tensor0(Self::of(ratio.cast_to_scalar()?, training_mode.cast_to_scalar()?)?)
                .into_tvalue()
        ])
    }
}

impl TypedOp for KeepProbability {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        ensure!(
            inputs.len() == 2 && inputs.iter().all(|fact| fact.shape.volume().is_one()),
            "Dropout's ratio and training_mode must be scalars"
        );
        Ok(tvec![f64::scalar_fact()])
    }

    as_op!();
}
