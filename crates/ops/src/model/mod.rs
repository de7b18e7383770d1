//! Finding the random nodes of a model, those in bodies included.

mod axes;
pub(crate) mod rows;

use std::collections::{BTreeMap, HashSet};

use tract_nnef::internal::*;

use crate::control_flow::{bodies_mut, holds_draws, subgraphs};
use crate::draw::DrawInternals;
use crate::draw::{Draw, Seed};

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
    found.sort_by_key(|info| info.draw.provenance().order);
    Ok(found)
}

/// Whether the model's last input is a seed, even one that no node needs any more.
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
        // Another engine's generator takes the seed as it stands.
        let key = match draw.stream.generator.sequential() {
            Some(_) => draw.seed().map(Seed::key),
            None => draw.own_key(),
        };
        if let Some(key) = key {
            groups.entry((key, draw.generator_name())).or_default().push(draw);
        }
    }
    groups.into_values().filter(|group| group.len() > 1).collect()
}

/// Replaces the draw of every random node, in bodies too. `change` gets the draw and the fact of its
/// output. The node's inputs stay as they are.
pub fn map_draws(
    model: &mut TypedModel,
    change: &mut dyn FnMut(Draw, &TypedFact) -> TractResult<Draw>,
) -> TractResult<()> {
    for node in model.nodes_mut().iter_mut().filter(|node| holds_draws(node)) {
        if let Some(draw) = Draw::of(node.op()) {
            node.op = change(draw.clone(), &node.outputs[0].fact)
                .with_context(|| draw.to_string())?
                .into_op();
        }
        for body in bodies_mut(node)? {
            map_draws(body, change)?;
        }
    }
    Ok(())
}
