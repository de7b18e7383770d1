//! What a random node takes from its place in the file: its stream name, its order and its anchors.

use std::cell::RefCell;
use std::collections::HashSet;

use tract_onnx::model::ParsingContext;
use tract_onnx::pb::{GraphProto, NodeProto};
use tract_onnx::tract_hir::internal::*;
use tract_random::{Argument, Draw, Order, SeedUse};
use tract_random_engine_onnx::subgraphs;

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

struct Identity {
    stream: String,
    order: Order,
    dropout_index: Option<u32>,
    seed_use: SeedUse,
}

/// The identities of one file's random nodes that have not been converted yet, by pointer to the node.
struct Identities {
    /// Tells this reading of a file from another, whose nodes may reuse the same memory.
    symbols: SymbolScope,
    by_node: HashMap<*const NodeProto, Identity>,
}

impl Identities {
    /// A stream is named after its node's first output. Subgraphs may repeat a name, and the later
    /// ones are then `NAME~2`, `NAME~3`...
    fn of(ctx: &ParsingContext) -> Identities {
        let nodes = ctx.model.graph.as_ref().map(random_nodes).unwrap_or_default();
        let outputs: HashSet<_> = nodes.iter().filter_map(|node| node.output.first()).collect();
        let is_counted = |node: &NodeProto| node.op_type != "Dropout";
        let count = nodes.iter().filter(|node| is_counted(node)).count() as u32;
        let (mut by_node, mut copies, mut index) = (HashMap::new(), HashMap::new(), 0);
        let seed_uses = seed_uses(ctx.model, &nodes);
        for (position, (node, seed_use)) in (0..).zip(nodes.into_iter().zip(seed_uses)) {
            let order = Order { index, count };
            let dropout_index = (!is_counted(node)).then_some(position - index);
            index += u32::from(is_counted(node));
            let Some(name) = node.output.first() else { continue };
            let copy = copies.entry(name).or_insert(0);
            let stream = loop {
                *copy += 1;
                match format!("{name}~{copy}") {
                    _ if *copy == 1 => break name.clone(),
                    renamed if !outputs.contains(&renamed) => break renamed,
                    _ => (),
                }
            };
            by_node.insert(
                std::ptr::from_ref(node),
                Identity { stream, order, dropout_index, seed_use },
            );
        }
        Identities { symbols: ctx.template.symbols.clone(), by_node }
    }
}

/// tract calls a converter for one node at a time, and gives it no state. Walking the whole file for
/// each node would take quadratic time, so the thread keeps what the first walk found.
fn identity(ctx: &ParsingContext, node: &NodeProto, output: &str) -> Option<Identity> {
    thread_local!(static LATEST: RefCell<Option<Identities>> = const { RefCell::new(None) });
    LATEST.with_borrow_mut(|latest| {
        let kept = latest.as_mut().filter(|kept| kept.symbols == ctx.template.symbols);
        let found = kept.and_then(|kept| kept.by_node.remove(&std::ptr::from_ref(node)));
        found.filter(|identity| identity.stream.starts_with(output)).or_else(|| {
            latest.insert(Identities::of(ctx)).by_node.remove(&std::ptr::from_ref(node))
        })
    })
}

/// The draw of `node`, with its seed, its stream name and its order.
pub(super) fn new_draw<'n>(
    ctx: &ParsingContext,
    node: &NodeProto,
    distribution: &str,
    arguments: impl IntoIterator<Item = (&'n str, Argument)>,
) -> TractResult<Draw> {
    let output =
        node.output.first().filter(|name| !name.is_empty()).context("the node has no output")?;
    let Identity { stream, order, dropout_index, seed_use } =
        identity(ctx, node, output).context("the node is not in the model's graph")?;
    Ok(Draw::new(stream, distribution, arguments)?
        .with_seed(seed(node)?)
        .with_seed_use(seed_use)
        .with_order(order)
        .with_dropout_index(dropout_index))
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
