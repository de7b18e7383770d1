//! What a random node takes from its place in the file: its stream name, order and anchors.

use tract_onnx::model::ParsingContext;
use tract_onnx::pb::{GraphProto, NodeProto};
use tract_onnx::tract_hir::internal::*;
use tract_random::{Argument, Draw, Order};

use crate::{custom, is_standard, standard};

fn is_random(node: &NodeProto) -> bool {
    node.domain == custom::DOMAIN || is_standard(node) && standard::OPS.contains(&&*node.op_type)
}

pub(crate) fn subgraphs(node: &NodeProto) -> impl Iterator<Item = &GraphProto> {
    node.attribute.iter().flat_map(|attribute| attribute.g.iter().chain(&attribute.graphs))
}

/// The random nodes of a graph and of its subgraphs, in the file's order.
pub(crate) fn random_nodes(graph: &GraphProto) -> Vec<&NodeProto> {
    graph
        .node
        .iter()
        .flat_map(|node| {
            is_random(node)
                .then_some(node)
                .into_iter()
                .chain(subgraphs(node).flat_map(random_nodes))
        })
        .collect()
}

/// The draw of `node`. Its stream is its first output's name; subgraphs may repeat a name, and the
/// later ones are then `NAME~2`, `NAME~3`...
pub(crate) fn new_draw<'n>(
    ctx: &ParsingContext,
    node: &NodeProto,
    distribution: &str,
    arguments: impl IntoIterator<Item = (&'n str, Argument)>,
) -> TractResult<Draw> {
    let name =
        node.output.first().filter(|name| !name.is_empty()).context("the node has no output")?;
    let all = ctx.model.graph.as_ref().map(random_nodes).unwrap_or_default();
    let before = &all[..all
        .iter()
        .position(|other| std::ptr::eq(*other, node))
        .context("the node is not in the model's graph")?];

    let uses = |nodes: &[&NodeProto], name: &String| {
        nodes.iter().filter(|other| other.output.first() == Some(name)).count()
    };
    let renamed =
        (2..).map(|copy| format!("{name}~{copy}")).filter(|candidate| uses(&all, candidate) == 0);
    let stream = std::iter::once(name.clone())
        .chain(renamed)
        .nth(uses(before, name))
        .expect("the names never end");

    let counted = |nodes: &[&NodeProto]| {
        nodes.iter().filter(|other| other.op_type != "Dropout").count() as u32
    };
    Ok(Draw::new(stream, distribution, arguments)?
        .with_order(Order { index: counted(before), count: counted(&all) }))
}

/// The inputs of the enclosing bodies, or else of the model. As further inputs of a random
/// node, they keep tract from dropping a Scan's input, or taking the node for a constant of the loop.
pub(crate) fn anchors(ctx: &ParsingContext, node: &NodeProto) -> Vec<String> {
    let inputs = |graph: &&GraphProto| -> Vec<String> {
        let constant =
            |name: &String| graph.initializer.iter().any(|initializer| initializer.name == *name);
        graph.input.iter().map(|input| input.name.clone()).filter(|name| !constant(name)).collect()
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
