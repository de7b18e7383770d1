use tract_nnef::internal::*;

use crate::computations::Computation;
use crate::limit::Limit;

/// Runs a [`Computation`], which finds its outputs' shapes from the tensors themselves.
///
/// This is the fallback for every shape that tract cannot derive. The op declares its outputs'
/// shapes, with a new symbol for each dimension that only the run will tell, and checks all the
/// other dimensions in each run.
#[derive(Debug, Clone, PartialEq)]
pub struct Computed {
    /// What it computes.
    pub computation: Computation,
    /// The shape of each output.
    pub shapes: TVec<TVec<TDim>>,
    /// Whether the shapes hold a new symbol, which takes its value from this op's result.
    pub defines: bool,
}

impl Eq for Computed {}

impl Computed {
    fn with_symbols(&self, values: &HashMap<Symbol, TDim>) -> TractResult<Self> {
        let shapes = self.shapes.iter().map(|shape| super::substitute(shape, values));
        Ok(Computed { shapes: shapes.collect::<TractResult<_>>()?, ..self.clone() })
    }
}

impl Op for Computed {
    fn name(&self) -> StaticName {
        self.computation.name().into()
    }

    fn mints_runtime_symbols(&self) -> bool {
        self.defines
    }

    op_as_typed_op!();
}

impl EvalOp for Computed {
    fn eval_out_of_plan(&self, inputs: TVec<TValue>) -> TractResult<Option<TVec<TValue>>> {
        rule_if!(!matches!(self.computation, Computation::DequantizeBlocks(_)));
        // A constant in this op's place would leave its symbols without a value.
        rule_if!(self.shapes.iter().flatten().all(|dim| dim.as_i64().is_some()));
        self.eval(&EvalContext::out_of_plan(), inputs).map(Some)
    }

    fn forwards_input(&self) -> Option<usize> {
        Some(0)
    }

    fn eval(&self, ctx: &EvalContext, inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        let outputs = self.computation.eval(inputs, Limit::of(ctx))?;
        for (output, declared) in outputs.iter().zip(&self.shapes) {
            if self.computation != Computation::RoundBlocks {
                super::check_declared(declared, output.shape(), ctx.symbols)?;
            }
        }
        Ok(outputs)
    }
}

impl TypedOp for Computed {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        let types = self.computation.output_types(inputs)?;
        ensure!(types.len() == self.shapes.len(), "it has {} outputs", types.len());
        if self.computation == Computation::RoundBlocks {
            // It follows its input through tract's pulsing and batching.
            return Ok(tvec![inputs[0].without_value()]);
        }
        let negative = self.shapes.iter().flatten().find(|dim| dim.as_i64().is_some_and(|n| n < 0));
        ensure!(negative.is_none(), "a dimension of its result is negative");
        Ok(types
            .iter()
            .zip(&self.shapes)
            .map(|(datum_type, shape)| datum_type.fact(shape))
            .collect())
    }

    fn axes_mapping(
        &self,
        inputs: &[&TypedFact],
        outputs: &[&TypedFact],
    ) -> TractResult<AxesMapping> {
        super::first_input_axes(inputs, outputs, |axis| {
            self.computation != Computation::RoundBlocks || axis + 1 == inputs[0].rank()
        })
    }

    fn change_axes(
        &self,
        _: &TypedModel,
        _: &TypedNode,
        io: InOut,
        change: &AxisOp,
    ) -> TractResult<Option<AxisChangeConsequence>> {
        rule_if!(self.computation == Computation::RoundBlocks);
        super::host_batch_axis(io, change, self.clone())
    }

    super::set_symbols!();
    as_op!();
}
