//! The last step for each node that has no fast method.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::cnn::{Conv, Deconv, SumPool};
use tract_nnef::tract_core::ops::einsum::EinSum;
use tract_nnef::tract_core::ops::konst::Const;
use tract_nnef::tract_core::ops::scan::Scan;
use tract_transformers::ops::sdpa::Sdpa;

use crate::errors::AcrossTract;
use crate::graph::{alone, insert, replace};
use crate::sealed::{Inner, Sealed};

/// Whether tract chooses kernels for the op. It sees the node alone, so it has no neighbour to
/// rewrite it with.
fn has_kernels(op: &dyn TypedOp) -> bool {
    op.is::<EinSum>()
        || op.is::<Conv>()
        || op.is::<Deconv>()
        || op.is::<SumPool>()
        || op.is::<Sdpa>()
}

pub(super) fn lower(model: &mut TypedModel, id: usize) -> TractResult<()> {
    if let Some(op) = model.node_mut(id).inner_as_mut::<Scan>() {
        super::optimize(&mut op.body)?;
    }
    let node = model.node(id);
    let Some(sealed) = node.op_as::<Sealed>() else {
        // An If and a Loop optimise their own bodies.
        return node.op.codegen(model, node)?.map_or(Ok(()), |patch| patch.apply(model));
    };
    let (inputs, outputs) = model.node_facts(id)?;
    let has_our_kernel = sealed.mended.has_remedy()
        && inputs.iter().all(|fact| fact.datum_type == DatumType::F32 && fact.is_plain());
    let is_empty = inputs.into_iter().chain(outputs).any(|fact| fact.shape.contains(&0.into()));
    if is_empty || has_our_kernel || !has_kernels(node.inner()) {
        model.node_mut(id).op = Box::new(sealed.clone().optimised());
        return Ok(());
    }
    let op = sealed.unsealed(&model.node_input_facts(id)?)?;
    let (mut lowered, inputs) = alone(model, node, op, |_| true)?;
    lowered.optimize().without_wrappers()?;
    let outputs = insert(model, &lowered, &inputs, |op, facts| match op.is::<Const>() {
        true => op,
        false => Box::new(Sealed::new(op, facts).optimised()),
    })?;
    replace(model, id, &outputs);
    Ok(())
}
