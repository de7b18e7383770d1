//! Faster evaluation of the `f32` ops on which models spend their time.
//!
//! tract is tuned for fixed shapes. At a symbolic length it convolves through a buffer many times the
//! input's size, and its small ops spend more on symbols and generic iterators than on arithmetic.
//! Such nodes are replaced by a method, which reads all shapes from the tensors.

mod convolution;
mod elementwise;
mod layout;
mod output;
mod product;
mod rows;
mod simd;
#[cfg(test)]
mod tests;
mod tiles;
mod walk;
mod window;

use std::fmt::Debug;

use tract_nnef::internal::*;

use crate::graph::{has_one_reader, set_inputs};
use crate::sealed::{Inner, Sealed};
pub(crate) use output::in_parts;

/// A way to compute one node's only output.
trait Method: Debug + Send + Sync {
    fn eval(&self, symbols: &SymbolValues, inputs: TVec<TValue>) -> TractResult<Tensor>;

    /// The symbols whose values it reads.
    fn symbols(&self) -> TVec<Symbol> {
        tvec![]
    }

    fn as_reshape(&self) -> Option<&layout::Reshape> {
        None
    }
}

/// A method, and the values that it takes in place of its node's inputs.
type Replacement = (Arc<dyn Method>, Vec<OutletId>);

/// The op of a replaced node. tract's optimiser leaves it alone, and it has no NNEF form.
#[derive(Debug, Clone)]
pub struct Fast {
    name: StaticName,
    fact: TypedFact,
    method: Arc<dyn Method>,
}

/// Gives a sealed node its method, if it has one.
pub(crate) fn use_method(model: &mut TypedModel, id: usize) -> TractResult<()> {
    let node = model.node(id);
    if node.op_is::<Sealed>()
        && let Some((method, inputs)) = replacement(model, node)?
    {
        let op = Fast { name: node.op.name(), fact: node.outputs[0].fact.clone(), method };
        model.node_mut(id).op = Box::new(op);
        set_inputs(model, id, &inputs);
    }
    Ok(())
}

fn replacement(model: &TypedModel, node: &TypedNode) -> TractResult<Option<Replacement>> {
    let inputs = model.node_input_facts(node.id)?;
    let [Outlet { fact: output, .. }] = &node.outputs[..] else { return Ok(None) };
    rule_if!(inputs.iter().chain([&output]).all(|fact| fact.exotic_fact.is_none()));
    if let Some(found) = layout::reshaping(model, node) {
        return Ok(Some(found));
    } else if let Some(found) = convolution::replacement(model, node, &inputs)? {
        return Ok(Some(found));
    }
    let methods = [elementwise::method, layout::method, product::method, rows::method];
    let method = methods.iter().find_map(|method| method(node.inner().as_op(), &inputs, output));
    Ok(method.map(|method| (method, node.inputs.clone())))
}

fn are_f32(facts: &[&TypedFact]) -> bool {
    facts.iter().all(|fact| fact.datum_type == DatumType::F32)
}

pub(crate) fn elements<T: Datum>(tensor: &Tensor) -> TractResult<&[T]> {
    tensor.try_as_plain_ram()?.as_slice()
}

impl Fast {
    pub(crate) fn only_reshapes(&self) -> bool {
        self.method.as_reshape().is_some()
    }
}

impl PartialEq for Fast {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.method, &other.method)
    }
}

impl Eq for Fast {}

impl Op for Fast {
    fn name(&self) -> StaticName {
        self.name.clone()
    }

    fn required_bound_symbols(&self, _: &[&TypedFact]) -> TVec<Symbol> {
        self.method.symbols()
    }

    op_as_typed_op!();
}

impl EvalOp for Fast {
    not_out_of_plan!();

    fn eval(&self, ctx: &EvalContext, inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        Ok(tvec![self.method.eval(ctx.symbols, inputs)?.into_tvalue()])
    }
}

impl TypedOp for Fast {
    fn output_facts(&self, _: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        Ok(tvec![self.fact.clone()])
    }

    as_op!();
}
