//! Which stream names the graph that is being read has used so far.
//!
//! A search of the whole graph for each new node would take quadratic time. So the names are noted
//! in the one place that lives as long as tract's builder: its outermost scope, under keys that no
//! identifier has.

use tract_nnef::internal::*;

use crate::control_flow::subgraphs;
use crate::draw::Draw;
use crate::model::{duplicate_stream, streams};

const NOTED_NODES: &str = "# nodes whose streams are noted";

fn key(stream: &str) -> Identifier {
    Identifier(format!("# stream {stream}"))
}

/// Notes the streams of the nodes that were added since the last call, and refuses a duplicate.
pub(super) fn note_new_nodes(builder: &mut ModelBuilder) -> TractResult<()> {
    let (notes, nodes) =
        (builder.scopes.first_mut().context("there is no scope")?, &builder.model.nodes);
    let noted = match notes.insert(NOTED_NODES.into(), Value::Dim(nodes.len().into())) {
        Some(Value::Dim(count)) => count.to_usize()?,
        _ => 0,
    };
    for node in &nodes[noted..] {
        let mut draws = Vec::from_iter(Draw::of(node.op()));
        for body in subgraphs(node).bodies {
            draws.extend(streams(body)?.iter().map(|info| info.draw));
        }
        for draw in draws {
            if notes.insert(key(draw.stream()), Value::Bool(true)).is_some() {
                return Err(duplicate_stream(draw.stream()));
            }
        }
    }
    Ok(())
}

/// The first of `NAME`, `NAME~2`, `NAME~3`... that no node has.
pub(super) fn unused_name(builder: &mut ModelBuilder, name: &str) -> TractResult<String> {
    note_new_nodes(builder)?;
    let mut candidates =
        std::iter::once(name.to_owned()).chain((2..).map(|call| format!("{name}~{call}")));
    Ok(candidates
        .find(|name| !builder.scopes[0].contains_key(&key(name)))
        .expect("the names never end"))
}
