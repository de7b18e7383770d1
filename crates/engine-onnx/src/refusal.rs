//! Errors that name the node, its op, the cause, and what the user can do.

use std::fmt;

use tract_onnx::pb::NodeProto;
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::errors::is_internal;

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

/// A cause that has its own remedy.
#[derive(Debug)]
struct Advised {
    cause: String,
    advice: &'static str,
}

impl fmt::Display for Advised {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Advised {}

/// An error whose refusal ends in `advice`, a sentence without its full stop.
pub fn advised(cause: impl fmt::Display, advice: &'static str) -> TractError {
    Advised { cause: cause.to_string(), advice }.into()
}

/// Why a node cannot be loaded. It displays as one line that needs no further cause.
#[derive(Debug)]
pub struct Refusal(String);

impl Refusal {
    /// Puts a refusal on top of an error, unless a node in a subgraph has already done so.
    pub(crate) fn wrap(error: TractError, name: &str, op: &str) -> TractError {
        const GENERAL: &str = "Check the model with onnx.checker; if it is valid, export it with fixed dimensions or without this op";
        if error.is::<Refusal>() || error.is::<Unsupported>() {
            return error;
        }
        let causes: Vec<_> =
            error.chain().map(ToString::to_string).filter(|cause| !is_internal(cause)).collect();
        let cause = causes.join(": ").split_whitespace().collect::<Vec<_>>().join(" ");
        let advice = error.downcast_ref::<Advised>().map_or(GENERAL, |advised| advised.advice);
        error.context(Refusal(format!(
            "the node {name:?} ({op}): {}. {advice}.",
            cause.trim_end_matches('.')
        )))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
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
        "Use the model as it was exported, before ONNX Runtime's optimiser fused its ops"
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
