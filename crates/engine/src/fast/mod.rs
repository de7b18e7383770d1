//! Faster evaluation of the `f32` ops on which models spend their time.
//!
//! tract is tuned for fixed shapes. At a symbolic length it convolves through a buffer many times the
//! input's size, and its small ops spend more on symbols and generic iterators than on arithmetic.
//! [`optimize`] replaces such nodes by a method, which reads all shapes from the tensors.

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
use tract_nnef::tract_core::ops::binary::TypedBinOp;
use tract_nnef::tract_core::ops::einsum::EinSum;
use tract_nnef::tract_core::optim::Optimizer;

use crate::edges::relink;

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

/// What `model.declutter()` does, but on a large graph without the two passes whose time grows with
/// its square. The methods here take axes as they come, and so gain little from them.
pub fn declutter(model: &mut TypedModel) -> TractResult<()> {
    const LARGE_GRAPH: usize = 1000;
    let mut optimizer = Optimizer::declutter();
    if model.nodes.len() > LARGE_GRAPH {
        // Slicing before a large product, such as a language model's last, can save most of a run.
        let slices_pay = model.nodes.iter().any(|node| product::is_large(model, node));
        optimizer.passes.retain(|pass| {
            let name = format!("{pass:?}");
            !name.starts_with("ChangeAxes") && (slices_pay || !name.starts_with("PushSliceUp"))
        });
    }
    optimizer.optimize(model)
}

/// What `model.optimize()` does to a decluttered graph, with the faster methods where there are any.
pub fn optimize(model: &mut TypedModel) -> TractResult<()> {
    accelerate(model)?;
    model.optimize()?;
    accelerate(model)
}

fn accelerate(model: &mut TypedModel) -> TractResult<()> {
    // tract's kernels take the ops after a product into it, so those are left until it is lowered.
    let mut may_be_fused = vec![false; model.nodes.len()];
    for id in model.eval_order()? {
        let node = model.node(id);
        may_be_fused[id] = node.op_is::<TypedBinOp>()
            && node
                .inputs
                .iter()
                .any(|input| may_be_fused[input.node] && has_one_reader(model, *input));
        let found = if may_be_fused[id] { None } else { replacement(model, node)? };
        let Some((method, inputs)) = found else {
            may_be_fused[id] |= node.op_is::<EinSum>();
            continue;
        };
        let op = Fast { name: node.op.name(), fact: node.outputs[0].fact.clone(), method };
        (model.nodes[id].op, model.nodes[id].inputs) = (Box::new(op), inputs);
    }
    relink(model);
    model.compact()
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
    let method = methods.iter().find_map(|method| method(node.op(), &inputs, output));
    Ok(method.map(|method| (method, node.inputs.clone())))
}

fn has_one_reader(model: &TypedModel, value: OutletId) -> bool {
    model.outlet_successors(value).len() == 1 && !model.outputs.contains(&value)
}

fn are_f32(facts: &[&TypedFact]) -> bool {
    facts.iter().all(|fact| fact.datum_type == DatumType::F32)
}

fn elements<T: Datum>(tensor: &Tensor) -> TractResult<&[T]> {
    tensor.try_as_plain_ram()?.as_slice()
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
