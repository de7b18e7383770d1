use tract_nnef::internal::*;

/// Gives the values that some symbolic dimensions have in this run, as an ordinary tensor.
///
/// Its inputs are not read: they are the tensors whose shapes give run-time symbols their values.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dims {
    /// The elements, in row-major order.
    pub elements: TVec<TDim>,
    /// The shape of the output.
    pub shape: TVec<usize>,
    /// The type of the output.
    pub datum_type: DatumType,
}

impl Dims {
    /// The output for these values of the symbols.
    pub fn tensor(&self, symbols: &SymbolValues) -> TractResult<Tensor> {
        let numbers: TVec<i64> =
            self.elements.iter().map(|dim| dim.eval_to_i64(symbols)).collect::<TractResult<_>>()?;
        let tensor = Tensor::from_shape(&self.shape, &numbers)?;
        if self.datum_type == DatumType::I64 {
            return Ok(tensor);
        }
        Ok(tensor.cast_to_dt(self.datum_type)?.into_owned())
    }

    /// The output, if it holds no symbol.
    pub fn constant(&self) -> TractResult<Option<Tensor>> {
        rule_if!(self.elements.iter().all(|dim| dim.symbols().is_empty()));
        self.tensor(&SymbolValues::default()).map(Some)
    }

    fn with_symbols(&self, values: &HashMap<Symbol, TDim>) -> TractResult<Self> {
        Ok(Dims { elements: super::substitute(&self.elements, values)?, ..self.clone() })
    }
}

impl Op for Dims {
    fn name(&self) -> StaticName {
        "Dims".into()
    }

    fn required_bound_symbols(&self, _: &[&TypedFact]) -> TVec<Symbol> {
        self.elements.iter().flat_map(TDim::symbols).collect()
    }

    op_as_typed_op!();
}

impl EvalOp for Dims {
    not_out_of_plan!();

    fn eval(&self, ctx: &EvalContext, _: TVec<TValue>) -> TractResult<TVec<TValue>> {
        Ok(tvec![self.tensor(ctx.symbols)?.into_tvalue()])
    }
}

impl TypedOp for Dims {
    fn output_facts(&self, _: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        let len = self.shape.iter().try_fold(1usize, |len, &dim| len.checked_mul(dim));
        ensure!(
            len == Some(self.elements.len()),
            "{} dimensions do not fill the shape {:?}",
            self.elements.len(),
            self.shape
        );
        Ok(tvec![self.datum_type.fact(&*self.shape)])
    }

    fn declutter(
        &self,
        model: &TypedModel,
        node: &TypedNode,
    ) -> TractResult<Option<TypedModelPatch>> {
        rule_if_some!(tensor = self.constant()?);
        let mut patch = TypedModelPatch::default();
        let constant = patch.add_const(&node.name, tensor)?;
        patch.shunt_outside(model, node.id.into(), constant)?;
        Ok(Some(patch))
    }

    super::set_symbols!();
    as_op!();
}
