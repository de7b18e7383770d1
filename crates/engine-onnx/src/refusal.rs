//! Errors that name the node, its op, the cause, and what the user can do.

use std::fmt;

use tract_onnx::pb::NodeProto;
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::errors::{Failure, Remedy, diagnosed};

/// The name by which a node is known: its own, or else that of its first output.
pub(crate) fn node_name(node: &NodeProto) -> &str {
    std::iter::once(&node.name)
        .chain(&node.output)
        .find(|name| !name.is_empty())
        .unwrap_or(&node.op_type)
}

/// A node's op, with its domain unless that is the standard one.
pub(crate) fn op_name(node: &NodeProto) -> String {
    match &*node.domain {
        "" | "ai.onnx" => node.op_type.clone(),
        domain => format!("{domain}.{}", node.op_type),
    }
}

/// An error whose refusal ends in `advice`, a sentence without its full stop.
pub fn advised(cause: impl fmt::Display, advice: &'static str) -> TractError {
    diagnosed(cause, Remedy::ChangeModel(advice))
}

/// Blames the node of this name and op, whose inputs have these shapes, for an error.
pub(crate) fn refusal(
    error: TractError,
    node: [&str; 2],
    shapes: impl IntoIterator<Item = TVec<TDim>>,
) -> TractError {
    const USUAL: &str = "Check the model with onnx.checker; if it is valid, export it with fixed dimensions or without this op";
    match error.is::<Unsupported>() {
        true => error,
        false => Failure::of(error).at(node, shapes, Some(Remedy::ChangeModel(USUAL))),
    }
}

/// Every node of a model whose op has no converter.
#[derive(Debug, Default)]
pub struct Unsupported {
    /// The op and the name of each node, in the file's order.
    pub(crate) nodes: Vec<(String, String)>,
}

impl Unsupported {
    /// One line per op: its name, its nodes, and what to do about it.
    pub fn lines(&self) -> Vec<String> {
        let line = |(op, first, count): (&str, &str, usize)| {
            let others = if count > 1 { format!(" and {} more", count - 1) } else { String::new() };
            format!("unsupported op {op}, in the node {first:?}{others}. {}.", advice(op))
        };
        self.ops().into_iter().map(line).collect()
    }

    /// Each op, its first node, and its number of nodes.
    fn ops(&self) -> Vec<(&str, &str, usize)> {
        let (mut ops, mut positions) = (Vec::new(), HashMap::new());
        for (op, name) in &self.nodes {
            let position = *positions.entry(op).or_insert(ops.len());
            if position == ops.len() {
                ops.push((&**op, &**name, 0));
            }
            ops[position].2 += 1;
        }
        ops
    }
}

fn advice(op: &str) -> &'static str {
    if op.contains("Stateless") {
        "tf2onnx does not convert the stateless random ops that Keras 3 uses: export with tf_keras (Keras 2), or call tf.random.normal and its relatives without a seed tensor"
    } else if op.starts_with("com.microsoft.") {
        "Use the model as it was exported, before ONNX Runtime's tools put this op in"
    } else if op.contains('.') {
        "Export the model with standard ops, or store this op's definition in it as a local function"
    } else {
        "Export the model with an older opset or without this op, or register a converter for it"
    }
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ops = self.ops();
        let Some(((op, name, _), others)) = ops.split_first() else { return Ok(()) };
        write!(f, "the node {name:?} has an unsupported op: {op}. {}.", advice(op))?;
        if !others.is_empty() {
            let others: Vec<_> = others.iter().map(|other| other.0).collect();
            write!(f, " Also unsupported: {}.", others.join(", "))?;
        }
        Ok(())
    }
}

impl std::error::Error for Unsupported {}
