//! Replaces each call of a model's local function by a copy of its body.

use std::collections::HashSet;

use prost::Message;
use tract_onnx::model::ParsingContext;
use tract_onnx::pb::{AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto};
use tract_onnx::tract_hir::internal::*;

use crate::origin::Origin;
use crate::proto::{defined_names, subgraphs, subgraphs_mut};
use crate::refusal::{node_name, op_name};

const DEEPEST: usize = 64;
const MOST_NODES: u64 = 1_000_000;

/// The fields that ONNX added after tract's copy of its schema: overloads, and default attributes.
mod newer {
    #[derive(prost::Message)]
    pub struct Model {
        #[prost(message, optional, tag = "7")]
        pub graph: Option<Graph>,
        #[prost(message, repeated, tag = "25")]
        pub functions: Vec<Function>,
    }

    #[derive(prost::Message)]
    pub struct Function {
        #[prost(message, repeated, tag = "7")]
        pub node: Vec<Node>,
        #[prost(message, repeated, tag = "11")]
        pub defaults: Vec<tract_onnx::pb::AttributeProto>,
        #[prost(string, tag = "13")]
        pub overload: String,
    }

    #[derive(prost::Message)]
    pub struct Graph {
        #[prost(message, repeated, tag = "1")]
        pub node: Vec<Node>,
    }

    #[derive(prost::Message)]
    pub struct Node {
        #[prost(message, repeated, tag = "5")]
        pub attribute: Vec<Attribute>,
        #[prost(string, tag = "8")]
        pub overload: String,
    }

    #[derive(prost::Message)]
    pub struct Attribute {
        #[prost(message, optional, tag = "6")]
        pub g: Option<Graph>,
    }
}

/// Makes an overload part of the op's name.
fn add_overload(name: &mut String, overload: &str) {
    if !overload.is_empty() {
        *name = format!("{name}:{overload}");
    }
}

fn add_overloads(nodes: &mut [NodeProto], newer: &[newer::Node]) {
    for (node, newer) in nodes.iter_mut().zip(newer) {
        add_overload(&mut node.op_type, &newer.overload);
        for (attribute, newer) in node.attribute.iter_mut().zip(&newer.attribute) {
            if let (Some(graph), Some(newer)) = (&mut attribute.g, &newer.g) {
                add_overloads(&mut graph.node, &newer.node);
            }
        }
    }
}

struct Function {
    proto: FunctionProto,
    defaults: Vec<AttributeProto>,
}

/// Functions by domain and name.
type Functions = HashMap<(String, String), Function>;

fn callee<'f>(functions: &'f Functions, node: &NodeProto) -> Option<&'f Function> {
    functions.get(&(node.domain.clone(), node.op_type.clone()))
}

/// Refuses a graph that calls a local function when tract's own loader converts it, node by node.
pub(crate) fn refuse_calls(ctx: &ParsingContext, node: &NodeProto) -> TractResult<()> {
    fn first_call<'n>(model: &ModelProto, nodes: &'n [NodeProto]) -> Option<&'n NodeProto> {
        nodes.iter().find_map(|node| {
            let is_called =
                |own: &FunctionProto| (own.domain(), own.name()) == (&node.domain, &node.op_type);
            let inside = || subgraphs(node).find_map(|graph| first_call(model, &graph.node));
            model.functions.iter().any(is_called).then_some(node).or_else(inside)
        })
    }
    let Some(graph) = ctx.model.graph.as_ref().filter(|_| !ctx.model.functions.is_empty()) else {
        return Ok(());
    };
    let call = first_call(ctx.model, std::slice::from_ref(node))
        .or_else(|| first_call(ctx.model, &graph.node));
    call.map_or(Ok(()), |call| {
        bail!(
            "the node {:?} calls the local function {}, which needs the whole file: read it with `tract_random_onnx::load`",
            node_name(call),
            op_name(call)
        )
    })
}

/// Inlines every call. The values inside one are named `OUTPUT/NAME`, after the call's first output.
pub fn inline_functions(model: &mut ModelProto, origin: Origin) -> TractResult<()> {
    let Some(graph) = model.graph.as_mut().filter(|_| !model.functions.is_empty()) else {
        return Ok(());
    };
    let newer = newer::Model::decode(&*origin.bytes()?)?;
    add_overloads(&mut graph.node, &newer.graph.unwrap_or_default().node);
    let mut functions = Functions::new();
    for (mut proto, newer) in std::mem::take(&mut model.functions).into_iter().zip(newer.functions)
    {
        add_overloads(&mut proto.node, &newer.node);
        let mut name = proto.name().to_owned();
        add_overload(&mut name, &newer.overload);
        for import in &proto.opset_import {
            if !model.opset_import.iter().any(|own| own.domain == import.domain) {
                model.opset_import.push(import.clone());
            }
        }
        functions.insert(
            (proto.domain().to_owned(), name),
            Function { proto, defaults: newer.defaults },
        );
    }
    let nodes = inlined_size(&graph.node, &functions, &mut HashMap::new(), 0)?;
    ensure!(nodes <= MOST_NODES, "its functions expand to more than {MOST_NODES} nodes");
    let mut inliner = Inliner { functions: &functions, taken: HashSet::new() };
    rename_values(graph, &HashSet::new(), &mut |name, _| {
        inliner.taken.insert(name.clone());
    });
    graph.node = inliner.inline(std::mem::take(&mut graph.node))?;
    Ok(())
}

/// The number of nodes and calls that inlining will visit.
fn inlined_size(
    nodes: &[NodeProto],
    functions: &Functions,
    sizes: &mut HashMap<*const Function, u64>,
    depth: usize,
) -> TractResult<u64> {
    let mut total = nodes.len() as u64;
    for node in nodes {
        ensure!(
            depth < DEEPEST,
            "functions are nested more than {DEEPEST} deep at {}: does one call itself?",
            op_name(node)
        );
        for graph in subgraphs(node) {
            total = total.saturating_add(inlined_size(&graph.node, functions, sizes, depth + 1)?);
        }
        let Some(function) = callee(functions, node) else { continue };
        let size = match sizes.get(&std::ptr::from_ref(function)) {
            Some(&size) => size,
            None => inlined_size(&function.proto.node, functions, sizes, depth + 1)?,
        };
        sizes.insert(function, size);
        total = total.saturating_add(size);
    }
    Ok(total)
}

/// Visits the name of every value of a graph and of its subgraphs, wherever it stands. `rename` is
/// told whether a subgraph defines the name, which then hides a value of the graph around it.
fn rename_values(
    graph: &mut GraphProto,
    inner: &HashSet<String>,
    rename: &mut dyn FnMut(&mut String, bool),
) {
    let infos = graph.input.iter_mut().chain(&mut graph.output).map(|info| &mut info.name);
    for name in infos.chain(graph.initializer.iter_mut().map(|tensor| &mut tensor.name)) {
        rename(name, inner.contains(name));
    }
    for node in &mut graph.node {
        for name in node.input.iter_mut().chain(&mut node.output).filter(|name| !name.is_empty()) {
            rename(name, inner.contains(name));
        }
        for graph in subgraphs_mut(node) {
            let defined = defined_names(graph).chain(inner).cloned().collect();
            rename_values(graph, &defined, rename);
        }
    }
}

/// Gives the nodes their caller's attributes, and names that start with the call's.
fn bind(nodes: &mut [NodeProto], call: &NodeProto, function: &Function) {
    for node in nodes {
        if !node.name.is_empty() {
            node.name = format!("{}/{}", node_name(call), node.name);
        }
        subgraphs_mut(node).for_each(|graph| bind(&mut graph.node, call, function));
        node.attribute.retain_mut(|attribute| {
            let mut given = call.attribute.iter().chain(&function.defaults);
            match given.find(|given| given.name == attribute.ref_attr_name) {
                _ if attribute.ref_attr_name.is_empty() => (),
                Some(given) => {
                    *attribute = AttributeProto { name: attribute.name.clone(), ..given.clone() }
                }
                None => return false,
            }
            true
        });
    }
}

struct Inliner<'f> {
    functions: &'f Functions,
    /// The name of every value so far.
    taken: HashSet<String>,
}

impl Inliner<'_> {
    fn inline(&mut self, nodes: Vec<NodeProto>) -> TractResult<Vec<NodeProto>> {
        let mut inlined = Vec::new();
        for mut node in nodes {
            if let Some(function) = callee(self.functions, &node) {
                let body = self.instantiate(&node, function)?;
                inlined.extend(self.inline(body)?);
                continue;
            }
            for graph in subgraphs_mut(&mut node) {
                graph.node = self.inline(std::mem::take(&mut graph.node))?;
            }
            inlined.push(node);
        }
        Ok(inlined)
    }

    fn instantiate(
        &mut self,
        call: &NodeProto,
        function: &Function,
    ) -> TractResult<Vec<NodeProto>> {
        let proto = &function.proto;
        ensure!(
            call.input.len() <= proto.input.len() && call.output.len() <= proto.output.len(),
            "the node {:?} has more inputs or outputs than the function {}",
            node_name(call),
            op_name(call)
        );
        let given = call.input.iter().cloned().chain(std::iter::repeat(String::new()));
        let mut names: HashMap<String, String> = proto.input.iter().cloned().zip(given).collect();
        // A function may give one of its inputs, or one value twice.
        let mut copies = Vec::new();
        for (inner, outer) in
            proto.output.iter().zip(&call.output).filter(|(_, outer)| !outer.is_empty())
        {
            let first = names.entry(inner.clone()).or_insert_with(|| outer.clone());
            if first != outer {
                let (input, output) = (vec![first.clone()], vec![outer.clone()]);
                copies.push(NodeProto {
                    op_type: "Identity".into(),
                    input,
                    output,
                    ..NodeProto::default()
                });
            }
        }
        let scope = call.output.iter().find(|name| !name.is_empty()).unwrap_or(&call.op_type);
        let mut body = GraphProto { node: proto.node.clone(), ..GraphProto::default() };
        let mut locals = HashMap::new();
        rename_values(&mut body, &HashSet::new(), &mut |name, is_inner| {
            let fresh = || {
                let mut fresh = format!("{scope}/{name}");
                while !self.taken.insert(fresh.clone()) {
                    fresh.push('_');
                }
                fresh
            };
            *name = match names.get(name).filter(|_| !is_inner) {
                Some(outer) => outer.clone(),
                None => locals.entry(name.clone()).or_insert_with(fresh).clone(),
            };
        });
        bind(&mut body.node, call, function);
        body.node.extend(copies);
        Ok(body.node)
    }
}
