//! A mixture of experts with constant weights, each of which has a product of its own.

use tract_nnef::internal::*;
use tract_nnef::tract_core::dyn_clone::clone_box;

use super::{BlockProduct, Fast, Method, elements};
use crate::computations::{Computation, route};
use crate::graph::{fact, set_inputs};
use crate::limit::Limit;
use crate::ops::Computed;
use crate::product::Product;

#[derive(Debug)]
struct Experts {
    products: Vec<Box<dyn Method>>,
    shape: [usize; 3],
}

/// Gives the products of experts their method, which keeps weights in blocks as small as they are stored.
pub(crate) fn use_experts(model: &mut TypedModel, id: usize) -> TractResult<()> {
    let node = model.node(id);
    let computation = |id: usize| Some(&model.node(id).op_as::<Computed>()?.computation);
    let (Some(Computation::MultiplyByExperts), &[mut x, chosen, weights]) =
        (computation(id), &node.inputs[..])
    else {
        return Ok(());
    };
    let Some(&[experts @ (1..), columns @ (1..), depth @ (1..)]) =
        fact(model, weights).shape.as_concrete()
    else {
        return Ok(());
    };
    let of_expert = |all: &Tensor, expert: usize| match all.rank() {
        0 => Ok(all.clone()),
        _ => all.slice(0, expert, expert + 1),
    };
    let stored =
        model.node(weights.node).inputs.iter().map(|&input| fact(model, input).konst.as_deref());
    let products = match (computation(weights.node), stored.collect::<Option<Vec<_>>>()) {
        (Some(&Computation::DequantizeBlocks(blocks)), Some(stored))
            if stored[1].datum_type() == DatumType::F32 =>
        {
            let rounds_input = computation(x.node) == Some(&Computation::RoundBlocks)
                && blocks.take_rounded_input();
            if rounds_input {
                x = model.node(x.node).inputs[0];
            }
            let product = |expert| {
                let [data, scales, zeros] = [0, 1, 2].map(|slot| of_expert(stored[slot], expert));
                Ok(Box::new(BlockProduct::new(blocks, [&data?, &scales?, &zeros?], rounds_input)?)
                    as _)
            };
            (0..experts).map(product).collect::<TractResult<_>>()?
        }
        _ => {
            let Some(all) = &fact(model, weights).konst else { return Ok(()) };
            let product =
                |values| Ok(Box::new(Product::with_weights(values, columns, depth)?) as _);
            elements(all)?.chunks(columns * depth).map(product).collect::<TractResult<_>>()?
        }
    };
    let method = Arc::new(Experts { products, shape: [experts, columns, depth] });
    let op = Fast { replaced: clone_box(&*node.op), fact: node.outputs[0].fact.clone(), method };
    model.node_mut(id).op = Box::new(op);
    set_inputs(model, id, &[x, chosen]);
    Ok(())
}

impl Method for Experts {
    fn eval(&self, ctx: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        route(&inputs[0], &inputs[1], self.shape, Limit::of(ctx), |expert, rows| {
            self.products[expert].eval(ctx, tvec![rows.into_tvalue()])
        })
    }
}
