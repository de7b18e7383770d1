//! Finding the random nodes of a model, those in bodies included.

use std::collections::{BTreeMap, HashSet};

use tract_nnef::internal::*;

use crate::control_flow::subgraphs;
use crate::draw::Draw;

/// One random node of a model.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct StreamInfo<'m> {
    /// What it draws.
    pub draw: &'m Draw,
    /// The shape and type of its output.
    pub fact: &'m TypedFact,
    /// Whether it stands in the body of an If, a Loop or a Scan.
    pub in_body: bool,
    /// Whether it stands in a Loop or a Scan, and so may draw several times in a run.
    pub repeats: bool,
}

/// Whether the node is random, or has a random node in a body.
pub(crate) fn holds_draws(node: &TypedNode) -> bool {
    Draw::of(node.op()).is_some_and(|draw| !draw.is_noiseless())
        || subgraphs(node).bodies.iter().any(|body| body.nodes().iter().any(holds_draws))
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
            if let Some(draw) = Draw::of(node.op()).filter(|draw| !draw.is_noiseless()) {
                let repeats = repeats || draw.addressing.from_scan;
                found.push(StreamInfo { draw, fact: &node.outputs[0].fact, in_body, repeats });
            }
            let inner = subgraphs(node);
            for body in inner.bodies {
                collect(body, true, repeats || inner.repeats, found);
            }
        }
    }
    let (mut found, mut names) = (Vec::new(), HashSet::new());
    collect(model, false, false, &mut found);
    if let Some(twin) = found.iter().find(|info| !names.insert(info.draw.stream())) {
        return Err(duplicate_stream(twin.draw.stream()));
    }
    found.sort_by_key(|info| info.draw.order());
    Ok(found)
}

/// Whether the model's last input is a seed, even one that no node needs any more.
#[doc(hidden)]
pub fn takes_seed_input(model: &TypedModel) -> bool {
    model.nodes().iter().any(|node| {
        Draw::of(node.op()).is_some_and(Draw::has_seed_input)
            || subgraphs(node).bodies.into_iter().any(takes_seed_input)
    })
}

pub(crate) fn duplicate_stream(name: &str) -> TractError {
    format_err!(
        "duplicate stream name {name:?}: two random nodes would draw the same noise; give each its own `stream`"
    )
}

/// The groups of nodes that have one seed of their own and one generator. Such nodes draw the same
/// noise unless the session is seeded.
pub fn shared_seeds<'m>(streams: &[StreamInfo<'m>]) -> Vec<Vec<&'m Draw>> {
    let mut groups = BTreeMap::<_, Vec<&Draw>>::new();
    for draw in streams.iter().map(|info| info.draw).filter(|draw| !draw.has_seed_input()) {
        if let Some(seed) = draw.seed() {
            groups.entry((seed.key(), draw.generator_name())).or_default().push(draw);
        }
    }
    groups.into_values().filter(|group| group.len() > 1).collect()
}

/// Refuses a random node whose axis 0 is not the batch axis, which is axis 0 of an input.
///
/// Seeding by row makes this check itself. But once the batch is a number, any axis of that length
/// looks like the batch axis, so call this too before you set the symbols.
pub fn check_batch_axes(model: &TypedModel) -> TractResult<()> {
    let shapes: Vec<&ShapeFact> = model
        .inputs
        .iter()
        .map(|input| &model.node(input.node).outputs[input.slot].fact.shape)
        .collect();
    let batches: Vec<&TDim> = shapes.iter().filter_map(|shape| shape.first()).collect();
    let of_inputs = |symbol: &Symbol| {
        shapes.iter().flat_map(|shape| shape.iter()).any(|dim| dim.symbols().contains(symbol))
    };
    for info in streams(model)? {
        let is_batch = |dim: &TDim| {
            let known_at_run_time = dim.as_i64().is_none() && !dim.symbols().iter().any(of_inputs);
            batches.is_empty() || batches.contains(&dim) || known_at_run_time
        };
        ensure!(
            info.fact.shape.first().is_some_and(is_batch),
            "{} has the shape [{:?}], without the model's batch axis as axis 0, which a seed per row needs",
            info.draw,
            info.fact.shape
        );
    }
    Ok(())
}
