//! Checks, before an op of tract's runs, that its result fits the limit and the memory.

use tract_nnef::internal::*;

use crate::limit::{Limit, PROBED_FROM, probe};
use crate::ops::{self, Fast};

/// The size of one result.
#[derive(Debug, Clone)]
pub(crate) enum Size {
    Tensor(DatumType, TVec<TDim>),
    /// The bytes of a packed operand, whose shape says nothing of them.
    Packed(TDim),
}

impl Size {
    /// The results of a node that need the check. Our own ops, the random ones and loops make it themselves.
    pub(crate) fn of_results(model: &TypedModel, node: &TypedNode) -> TVec<Size> {
        let is_like_an_input = |result: &TypedFact| {
            let mut inputs = node.inputs.iter().filter_map(|&input| model.outlet_fact(input).ok());
            inputs.any(|input| input.shape == result.shape)
        };
        let needs_check = |result: &&TypedFact| match node.op_as::<Fast>() {
            Some(op) => !op.method.only_reshapes() && !is_like_an_input(result),
            None => {
                !(ops::is_ours(&*node.op)
                    || node.inputs.is_empty()
                    || node.op.mints_runtime_symbols()
                    || node.op.validation() == Validation::Random)
            }
        };
        node.outputs.iter().map(|output| &output.fact).filter(needs_check).map(Size::of).collect()
    }

    pub(crate) fn of(fact: &TypedFact) -> Size {
        match fact.exotic_fact {
            Some(_) => Size::Packed(fact.mem_size()),
            None => Size::Tensor(fact.datum_type, fact.shape.to_tvec()),
        }
    }

    /// Refuses a result that outgrows the inputs and `limit`, and any that there is no room for. One
    /// whose size is not known yet passes.
    pub(crate) fn check(
        &self,
        symbols: &SymbolValues,
        inputs: &[TValue],
        limit: Limit,
    ) -> TractResult<()> {
        let length = |dim: &TDim| match dim {
            &TDim::Val(len @ 0..) => len as u64,
            _ => dim.maybe_eval_to_i64(symbols).map_or(0, |len| len.max(0) as u64),
        };
        let bytes = match self {
            Size::Tensor(datum_type, shape) => {
                shape.iter().map(length).fold(datum_type.size_of() as u64, u64::saturating_mul)
            }
            Size::Packed(bytes) => length(bytes),
        };
        if bytes <= limit.0 && bytes < PROBED_FROM as u64 {
            return Ok(());
        }
        let fit = |number: u64| usize::try_from(number).unwrap_or(usize::MAX);
        let covers = |input: &TValue| input.len() * input.datum_type().size_of() >= fit(bytes);
        match self {
            _ if inputs.iter().any(covers) => probe(fit(bytes)),
            Size::Tensor(datum_type, shape) => {
                limit.check_room(*datum_type, &Vec::from_iter(shape.iter().map(length).map(fit)))
            }
            Size::Packed(_) => limit.check_scratch(fit(bytes), 1),
        }
    }
}
