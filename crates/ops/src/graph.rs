//! Finding and changing the random nodes of a model, those in Scan and If bodies included.

use std::collections::{BTreeMap, HashSet};

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::logic::IfThenElse;
use tract_nnef::tract_core::ops::scan::{OptScan, Scan};

use crate::{Draw, If};

/// One random node of a model.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct StreamInfo<'m> {
    /// What it draws.
    pub draw: &'m Draw,
    /// The shape and type of its output.
    pub fact: &'m TypedFact,
    /// Whether it stands in the body of a Scan or an If.
    pub in_body: bool,
    /// Whether it stands in a Scan, and so draws several times in a run.
    pub repeats: bool,
}

/// The graphs directly inside a node.
pub(crate) fn bodies(node: &TypedNode) -> TVec<&TypedModel> {
    if let Some(scan) = node.op_as::<Scan>() {
        tvec![&scan.body]
    } else if let Some(scan) = node.op_as::<OptScan>() {
        tvec![scan.plan.model()]
    } else if let Some(op) = node.op_as::<If>() {
        op.branches().iter().map(|branch| &branch.body).collect()
    } else if let Some(op) = node.op_as::<IfThenElse>() {
        tvec![&op.then_body, &op.else_body]
    } else {
        tvec![]
    }
}

/// The graphs directly inside a node, for changing.
pub(crate) fn bodies_mut(node: &mut TypedNode) -> TractResult<TVec<&mut TypedModel>> {
    if let Some(stock) = node.op_as::<IfThenElse>() {
        node.op = Box::new(If::from(stock.clone()));
    }
    if node.op_is::<Scan>() {
        let scan = node.op_as_mut::<Scan>().expect("the type was checked");
        scan.decluttered = false;
        Ok(tvec![&mut scan.body])
    } else if node.op_is::<OptScan>() {
        ensure!(
            !holds_draws(node),
            "{node} is already optimised: change random nodes before `into_optimized`"
        );
        Ok(tvec![])
    } else {
        Ok(node.op_as_mut::<If>().map_or(tvec![], |op| {
            op.branches_mut().iter_mut().map(|branch| &mut branch.body).collect()
        }))
    }
}

/// Whether the node is random, or has a random node in a body.
pub(crate) fn holds_draws(node: &TypedNode) -> bool {
    Draw::of(node.op()).is_some()
        || bodies(node).iter().any(|body| body.nodes().iter().any(holds_draws))
}

/// The model's random nodes, in the order of their file where that is known. Two nodes on one
/// stream are refused.
pub fn streams(model: &TypedModel) -> TractResult<Vec<StreamInfo<'_>>> {
    fn collect<'m>(
        model: &'m TypedModel,
        in_body: bool,
        repeats: bool,
        found: &mut Vec<StreamInfo<'m>>,
    ) {
        for node in model.nodes() {
            if let Some(draw) = Draw::of(node.op()) {
                found.push(StreamInfo { draw, fact: &node.outputs[0].fact, in_body, repeats });
            }
            for body in bodies(node) {
                collect(
                    body,
                    true,
                    repeats || node.op_is::<Scan>() || node.op_is::<OptScan>(),
                    found,
                );
            }
        }
    }
    let (mut found, mut names) = (Vec::new(), HashSet::new());
    collect(model, false, false, &mut found);
    if let Some(twin) = found.iter().find(|info| !names.insert(info.draw.stream())) {
        bail!(
            "duplicate stream name {:?}: two random nodes would draw the same noise; give each its own `stream`",
            twin.draw.stream()
        );
    }
    found.sort_by_key(|info| info.draw.order());
    Ok(found)
}

/// The groups of nodes whose own seeds are equal, and which so draw the same noise unless the
/// session is seeded.
pub fn shared_seeds<'m>(streams: &[StreamInfo<'m>]) -> Vec<Vec<&'m Draw>> {
    let mut groups = BTreeMap::<u64, Vec<&Draw>>::new();
    for info in streams {
        if let Some(seed) = info.draw.seed() {
            groups.entry(seed.key()).or_default().push(info.draw);
        }
    }
    groups.into_values().filter(|group| group.len() > 1).collect()
}
