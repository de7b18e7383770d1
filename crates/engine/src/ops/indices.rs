use tract_nnef::internal::*;

/// Refuses an `i64` index that is out of range, and makes a negative one count from the end.
///
/// tract's gathers and scatters panic on such an index, or read a neighbouring row. Further inputs
/// are not read: they are the tensors whose shapes give run-time symbols their values.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CheckIndices {
    /// The length of the indexed axis, or of each axis that the input's last axis runs over.
    pub lengths: TVec<TDim>,
}

impl CheckIndices {
    fn with_symbols(&self, values: &HashMap<Symbol, TDim>) -> TractResult<Self> {
        Ok(CheckIndices { lengths: super::substitute(&self.lengths, values)? })
    }
}

impl Op for CheckIndices {
    fn name(&self) -> StaticName {
        "CheckIndices".into()
    }

    fn required_bound_symbols(&self, _: &[&TypedFact]) -> TVec<Symbol> {
        self.lengths.iter().flat_map(TDim::symbols).collect()
    }

    op_as_typed_op!();
}

impl EvalOp for CheckIndices {
    fn eval_out_of_plan(&self, inputs: TVec<TValue>) -> TractResult<Option<TVec<TValue>>> {
        rule_if!(self.lengths.iter().all(|length| length.as_i64().is_some()));
        self.eval(&EvalContext::out_of_plan(), inputs).map(Some)
    }

    fn forwards_input(&self) -> Option<usize> {
        Some(0)
    }

    fn eval(&self, ctx: &EvalContext, mut inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        inputs.truncate(1);
        let lengths = self.lengths.iter().map(|length| length.eval_to_i64(ctx.symbols));
        let lengths: TVec<i64> = lengths.collect::<TractResult<_>>()?;
        let mut any_negative = false;
        let indices = inputs[0].try_as_plain_ram()?.as_slice::<i64>()?;
        for (&index, &length) in indices.iter().zip(lengths.iter().cycle()) {
            ensure!(
                (-length..length).contains(&index),
                "the index {index} is out of range for an axis of length {length}"
            );
            any_negative |= index < 0;
        }
        if !any_negative {
            return Ok(inputs);
        }
        crate::limit::probe(size_of_val(indices))?;
        let from_start =
            |(&index, length): (&i64, &i64)| index + if index < 0 { *length } else { 0 };
        let wrapped: Vec<i64> =
            indices.iter().zip(lengths.iter().cycle()).map(from_start).collect();
        Ok(tvec![Tensor::from_shape(inputs[0].shape(), &wrapped)?.into_tvalue()])
    }
}

impl TypedOp for CheckIndices {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        let indices = inputs.first().filter(|fact| fact.datum_type == DatumType::I64);
        Ok(tvec![indices.context("indices must be i64")?.without_value()])
    }

    fn axes_mapping(
        &self,
        inputs: &[&TypedFact],
        outputs: &[&TypedFact],
    ) -> TractResult<AxesMapping> {
        let is_coordinate = |axis| self.lengths.len() > 1 && axis + 1 == inputs[0].rank();
        super::first_input_axes(inputs, outputs, is_coordinate)
    }

    fn change_axes(
        &self,
        _: &TypedModel,
        _: &TypedNode,
        io: InOut,
        change: &AxisOp,
    ) -> TractResult<Option<AxisChangeConsequence>> {
        super::host_batch_axis(io, change, self.clone())
    }

    super::set_symbols!();
    as_op!();
}
