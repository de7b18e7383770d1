use std::any::Any;
use std::fmt::Debug;

use tract_nnef::internal::*;

/// A way to compute one node's only output.
pub(crate) trait Method: Any + Debug + Send + Sync {
    fn eval(&self, ctx: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor>;

    /// The symbols whose values it reads.
    fn symbols(&self) -> TVec<Symbol> {
        tvec![]
    }

    /// Whether it stands for several elementwise ops, of which the replaced one is only the last.
    fn is_formula(&self) -> bool {
        false
    }

    /// Whether its result is its input in another shape.
    fn only_reshapes(&self) -> bool {
        false
    }
}

/// The op of a replaced node. tract's optimiser leaves it alone, and it has no NNEF form.
#[derive(Debug, Clone)]
pub struct Fast {
    /// The op that it stands for.
    pub(crate) replaced: Box<dyn TypedOp>,
    pub(crate) fact: TypedFact,
    pub(crate) method: Arc<dyn Method>,
}

impl PartialEq for Fast {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.method, &other.method)
    }
}

impl Eq for Fast {}

impl Op for Fast {
    fn name(&self) -> StaticName {
        self.replaced.name()
    }

    fn required_bound_symbols(&self, _: &[&TypedFact]) -> TVec<Symbol> {
        self.method.symbols()
    }

    op_as_typed_op!();
}

impl EvalOp for Fast {
    not_out_of_plan!();

    fn eval(&self, ctx: &EvalContext, inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        Ok(tvec![self.method.eval(ctx, inputs)?.into_tvalue()])
    }
}

impl TypedOp for Fast {
    fn output_facts(&self, _: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        Ok(tvec![self.fact.clone()])
    }

    as_op!();
}
