//! What a random node takes from its place in the file: its stream name, its order and its anchors.

use std::collections::HashSet;

use tract_onnx::model::ParsingContext;
use tract_onnx::pb::{AttributeProto, GraphProto, ModelProto, NodeProto};
use tract_onnx::tract_hir::internal::*;
use tract_random::internal::{DrawInternals, Order, Provenance, SeedUse};
use tract_random::{Argument, Draw};
use tract_random_engine_onnx::{subgraphs, subgraphs_mut};

use super::exporters::{seed, seed_uses};
use crate::domains::is_random;

/// The random nodes of a graph and of its subgraphs, in the file's order.
fn random_nodes(graph: &GraphProto) -> Vec<&NodeProto> {
    let at = |node| {
        is_random(node).then_some(node).into_iter().chain(subgraphs(node).flat_map(random_nodes))
    };
    graph.node.iter().flat_map(at).collect()
}

/// Whether one of the node's subgraphs has a random node.
pub(crate) fn holds_random_nodes(node: &NodeProto) -> bool {
    subgraphs(node).any(|graph| !random_nodes(graph).is_empty())
}

/// The attribute in which [`note_identities`] leaves a node's identity for its converter. The standard
/// leaves names with two underscores to tools.
pub(super) const NOTE: &str = "__tract_random_identity";

/// The identity of each of a file's random nodes, in the form of that attribute: the stream's name as
/// its text, and as its numbers the node's order, its Dropout index or -1, and the use of its seed.
///
/// A stream is named after its node's first output. Subgraphs may repeat a name, and the later
/// ones are then `NAME~2`, `NAME~3`...
fn identities<'m>(
    model: &ModelProto,
    nodes: &'m [&NodeProto],
) -> impl Iterator<Item = AttributeProto> + use<'m> {
    let outputs: HashSet<_> =
        nodes.iter().filter_map(|node| node.output.first().cloned()).collect();
    let is_counted = |node: &NodeProto| node.op_type != "Dropout";
    let count = nodes.iter().filter(|node| is_counted(node)).count() as i64;
    let (mut copies, mut before) = (HashMap::<String, usize>::new(), 0);
    (0..).zip(nodes.iter().zip(seed_uses(model, nodes))).map(move |(position, (node, seed_use))| {
        let dropout_index = if is_counted(node) { -1 } else { position - before };
        let ints = vec![before, count, dropout_index, seed_use as i64];
        before += i64::from(is_counted(node));
        let name = node.output.first().cloned().unwrap_or_default();
        let copy = copies.entry(name.clone()).or_insert(0);
        let stream = loop {
            *copy += 1;
            match format!("{name}~{copy}") {
                _ if *copy == 1 => break name,
                renamed if !outputs.contains(&renamed) => break renamed,
                _ => (),
            }
        };
        AttributeProto { name: NOTE.into(), s: stream.into(), ints, ..AttributeProto::default() }
    })
}

/// Writes into each random node what it takes from its place in the file. tract calls a converter for one
/// node at a time, which would otherwise have to walk the whole file.
pub(crate) fn note_identities(model: &mut ModelProto) {
    fn note(graph: &mut GraphProto, notes: &mut impl Iterator<Item = AttributeProto>) {
        for node in &mut graph.node {
            if is_random(node) {
                node.attribute.extend(notes.next());
            }
            subgraphs_mut(node).for_each(|body| note(body, notes));
        }
    }
    let notes = Vec::from_iter(identities(
        model,
        &model.graph.as_ref().map(random_nodes).unwrap_or_default(),
    ));
    model.graph.iter_mut().for_each(|graph| note(graph, &mut notes.iter().cloned()));
}

/// A node's stream name and provenance. Under tract's own loader no note was left, so they are found anew.
fn identity(ctx: &ParsingContext, node: &NodeProto) -> Option<(String, Provenance)> {
    let note = node.attribute.last().filter(|attribute| attribute.name == NOTE).cloned().or_else(
        || {
            let nodes = random_nodes(ctx.model.graph.as_ref()?);
            identities(ctx.model, &nodes)
                .nth(nodes.iter().position(|&own| std::ptr::eq(own, node))?)
        },
    )?;
    let [index, count, dropout_index, seed_use] = note.ints[..] else { return None };
    let provenance = Provenance {
        order: Some(Order { index: index.try_into().ok()?, count: count.try_into().ok()? }),
        dropout_index: dropout_index.try_into().ok(),
        seed_use: [SeedUse::AsKey, SeedUse::WithName, SeedUse::Ignored]
            .into_iter()
            .find(|&known| known as i64 == seed_use)?,
        ..Provenance::default()
    };
    Some((String::from_utf8(note.s).ok()?, provenance))
}

/// The draw of `node`, with its seed, its stream name and its order.
pub(super) fn new_draw<'n>(
    ctx: &ParsingContext,
    node: &NodeProto,
    distribution: &str,
    arguments: impl IntoIterator<Item = (&'n str, Argument)>,
) -> TractResult<Draw> {
    ensure!(node.output.first().is_some_and(|name| !name.is_empty()), "the node has no output");
    let (stream, provenance) =
        identity(ctx, node).context("the node is not in the model's graph")?;
    let mut draw = Draw::new(stream, distribution, arguments)?.with_seed(seed(node)?);
    *draw.provenance_mut() = provenance;
    Ok(draw)
}

/// The inputs of the enclosing bodies, or else of the model. A random node takes them as further,
/// unread inputs, so that tract neither drops a Scan's input nor takes the node for a constant.
pub(crate) fn anchors(ctx: &ParsingContext, node: &NodeProto) -> Vec<String> {
    let inputs = |graph: &&GraphProto| -> Vec<String> {
        let mut names: HashSet<_> = graph.input.iter().map(|input| &input.name).collect();
        for initializer in &graph.initializer {
            names.remove(&initializer.name);
        }
        graph
            .input
            .iter()
            .map(|input| &input.name)
            .filter(|name| names.contains(name))
            .cloned()
            .collect()
    };
    let mut names: Vec<String> = ctx.parent_graphs.iter().skip(1).flat_map(inputs).collect();
    if names.is_empty() {
        names.extend(ctx.parent_graphs.iter().take(1).flat_map(inputs));
    }
    names.retain(|name| !node.input.contains(name));
    names
}

/// Names a node in errors, also one that has no name.
pub(crate) fn describe(node: &NodeProto) -> String {
    format!(
        "the {} node with the output {:?}",
        node.op_type,
        node.output.first().map_or("", |name| name)
    )
}
