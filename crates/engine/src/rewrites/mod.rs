//! Every rewrite that runs on a sealed graph. docs/importer.md says what each is for.
//!
//! A rewrite belongs here once it has been read, a benchmark shows that it pays, and the test of
//! layer pairs covers it. None drops a draw, so a model has the same streams however it is run.

mod activations;
mod halves;
mod heads;
mod lowering;
mod needless;
mod products;
mod quantised;

use tract_nnef::internal::*;
use tract_nnef::tract_core::optim::Optimizer;

use crate::errors::AcrossTract;
use crate::graph::{compact, insert};
pub(crate) use needless::without_needless_op;

/// Folds constants, merges equal nodes, and lets the ops that are not sealed simplify themselves.
/// The result can be written as NNEF.
pub fn simplify(model: &mut TypedModel) -> TractResult<()> {
    /// Where `PropConst`, the ops' own `declutter` and `PushSplitDown` stand among tract's passes,
    /// whose types are private. A test of our assumptions about tract holds these places.
    const LISTED: [usize; 3] = [0, 4, 6];
    let mut optimizer = Optimizer::declutter();
    optimizer.passes = LISTED.map(|place| optimizer.passes[place].clone()).into();
    optimizer.optimize(model).without_wrappers()
}

/// Tries a rewrite on each node. That changes the node, and perhaps those before it, if it can. What it
/// adds stands at the end, and is left to the later rewrites.
fn on_each_node(
    model: &mut TypedModel,
    mut rewrite: impl FnMut(&mut TypedModel, usize) -> TractResult<()>,
) -> TractResult<()> {
    (0..model.nodes.len()).try_for_each(|id| {
        rewrite(model, id).with_context(|| format!("optimising the node {:?}", model.node(id).name))
    })
}

/// Makes a simplified graph fast. The result can only be run.
pub fn optimize(model: &mut TypedModel) -> TractResult<()> {
    compact(model)?;
    let (mut packed, mut widened, mut packs) = Default::default();
    on_each_node(model, |model, id| quantised::use_integers(model, id, &mut packed))?;
    on_each_node(model, quantised::use_blocks)?;
    on_each_node(model, crate::fast::use_experts)?;
    on_each_node(model, quantised::fold_weights)?;
    on_each_node(model, |model, id| halves::compute_in_f32(model, id, &mut widened))?;
    on_each_node(model, activations::fuse)?;
    on_each_node(model, products::replace_pointwise_convolution)?;
    on_each_node(model, products::slice_first)?;
    on_each_node(model, heads::absorb_factor)?;
    on_each_node(model, products::absorb_transposes)?;
    on_each_node(model, heads::ungroup)?;
    // A method may take in the methods before it, so the nodes must be in order.
    compact(model)?;
    on_each_node(model, needless::fold_moves)?;
    on_each_node(model, |model, id| crate::fast::use_method(model, id, &mut packs))?;
    on_each_node(model, |model, id| crate::fast::take_from_packed(model, id, &packs))?;
    on_each_node(model, crate::fast::fuse_elementwise)?;
    on_each_node(model, lowering::lower)?;
    compact(model)
}

/// The patch that does [`optimize`] inside tract's own optimiser.
pub(crate) fn optimising_patch(model: &TypedModel) -> TractResult<TypedModelPatch> {
    let (mut optimised, mut patch) = (model.clone(), TypedModelPatch::default());
    optimize(&mut optimised)?;
    let inputs = patch.taps(model, &model.inputs)?;
    let outputs = insert(&mut patch, &optimised, &inputs, |op, _| op)?;
    for (&old, new) in model.outputs.iter().zip(outputs) {
        if !model.inputs.contains(&old) {
            patch.shunt_outside(model, old, new)?;
        }
    }
    Ok(patch)
}
