//! An ONNX graph whose nodes are converted, and which can be typed into any model.

use std::collections::HashSet;

use tract_onnx::model::ParsingContext;
use tract_onnx::pb::{GraphProto, NodeProto};
use tract_onnx::tract_core::ops::konst::Const;
use tract_onnx::tract_hir::internal::*;
use tract_onnx::tract_hir::ops::unimpl::UnimplementedOp;
use tract_random_engine::errors::guarded;

use crate::delegate::Delegate;
use crate::lowered::Lowered;
use crate::proto::{defined_names, subgraphs};
use crate::refusal::{Unsupported, node_name, op_name, refusal};
use crate::tensor::{Weights, narrow_type, read_initializer};
use crate::{Builder, advised};

/// The nodes that a graph's outputs need, in an order in which they can be typed.
#[derive(Debug)]
pub struct Graph {
    inputs: Vec<String>,
    captures: Vec<String>,
    constants: Vec<(String, Arc<Tensor>)>,
    steps: Vec<Step>,
    outputs: Vec<String>,
}

#[derive(Debug)]
struct Step {
    op: Lowered,
    inputs: Vec<String>,
    outputs: Vec<String>,
}

fn named(names: &[String]) -> impl Iterator<Item = &String> {
    names.iter().filter(|name| !name.is_empty())
}

/// The values that a node reads, also from inside its subgraphs.
fn reads(node: &NodeProto) -> Vec<&String> {
    let mut names: Vec<_> = named(&node.input).collect();
    for graph in subgraphs(node) {
        let own: HashSet<_> = defined_names(graph).collect();
        let inner =
            graph.node.iter().flat_map(reads).chain(graph.output.iter().map(|output| &output.name));
        names.extend(inner.filter(|name| !own.contains(name)));
    }
    names
}

/// The nodes that the outputs need, each after those that it reads.
fn needed_nodes(graph: &GraphProto) -> TractResult<Vec<&NodeProto>> {
    let mut producers = HashMap::new();
    for (index, node) in graph.node.iter().enumerate() {
        for name in named(&node.output) {
            ensure!(producers.insert(name, index).is_none(), "two nodes give the value {name:?}");
        }
    }
    let producer = |name: &String| producers.get(name).copied();
    let (mut order, mut entered, mut done) =
        (Vec::new(), vec![false; graph.node.len()], vec![false; graph.node.len()]);
    let mut pending: Vec<_> =
        graph.output.iter().rev().filter_map(|output| producer(&output.name)).collect();
    while let Some(&index) = pending.last() {
        if std::mem::replace(&mut entered[index], true) {
            pending.pop();
            order
                .extend((!std::mem::replace(&mut done[index], true)).then_some(&graph.node[index]));
            continue;
        }
        for earlier in reads(&graph.node[index])
            .into_iter()
            .rev()
            .filter_map(producer)
            .filter(|&earlier| !done[earlier])
        {
            ensure!(
                !entered[earlier],
                "the node {:?} depends on itself",
                node_name(&graph.node[earlier])
            );
            pending.push(earlier);
        }
    }
    Ok(order)
}

impl Graph {
    /// Converts the nodes. If some ops have no converter, the error is [`Unsupported`] and lists all.
    pub fn parse(outer: &ParsingContext, proto: &GraphProto) -> TractResult<Graph> {
        Self::parse_with(outer, proto, Weights::new())
    }

    /// [`parse`](Self::parse), with the values of some initializers already read.
    pub(crate) fn parse_with(
        outer: &ParsingContext,
        proto: &GraphProto,
        mut weights: Weights,
    ) -> TractResult<Graph> {
        let mut ctx = outer.clone();
        ctx.parent_graphs.push(proto);
        if let Some(values) =
            proto.sparse_initializer.iter().find_map(|sparse| sparse.values.as_ref())
        {
            return Err(advised(
                format!("the initializer {:?} is sparse", values.name),
                "Store it as a dense tensor",
            ));
        }
        let initializers: HashMap<_, _> =
            proto.initializer.iter().map(|tensor| (&tensor.name, tensor)).collect();
        let inputs = proto.input.iter().map(|input| input.name.clone());
        let mut graph = Graph {
            inputs: inputs.filter(|name| !initializers.contains_key(name)).collect(),
            captures: Vec::new(),
            constants: Vec::new(),
            steps: Vec::new(),
            outputs: proto.output.iter().map(|output| output.name.clone()).collect(),
        };

        let (mut unsupported, mut first_error) = (Unsupported::default(), None);
        for node in needed_nodes(proto)? {
            match guarded(|| graph.convert(&ctx, node)).map_err(TractError::downcast::<Unsupported>)
            {
                Ok(()) => (),
                Err(Ok(more)) => unsupported.nodes.extend(more.nodes),
                Err(Err(error)) => {
                    first_error.get_or_insert_with(|| {
                        refusal(error, [node_name(node), &op_name(node)], [])
                    });
                }
            }
        }
        if let Some(error) =
            (!unsupported.nodes.is_empty()).then(|| unsupported.into()).or(first_error)
        {
            return Err(error);
        }

        let produced = graph.steps.iter().flat_map(|step| &step.outputs).chain(&graph.inputs);
        let mut defined: HashSet<String> =
            produced.chain(graph.constants.iter().map(|(name, _)| name)).cloned().collect();
        for name in graph.steps.iter().flat_map(|step| &step.inputs).chain(&graph.outputs) {
            match (defined.insert(name.clone()), initializers.get(name)) {
                (false, _) => (),
                (true, None) => graph.captures.push(name.clone()),
                (true, Some(proto)) => {
                    if narrow_type(proto).is_some() {
                        graph.check_only_dequantised(name)?;
                    }
                    let read = || guarded(|| read_initializer(&ctx, proto));
                    let tensor = weights
                        .remove(name)
                        .map_or_else(read, Ok)
                        .with_context(|| format!("the initializer {name:?}"))?;
                    graph.constants.push((name.clone(), tensor.into_arc_tensor()));
                }
            }
        }
        Ok(graph)
    }

    /// Integers that are narrower than a byte are held as bytes, which only a dequantisation cannot tell.
    fn check_only_dequantised(&self, name: &String) -> TractResult<()> {
        let mut readers =
            self.steps.iter().filter(|step| step.inputs.contains(name)).map(|step| &step.op);
        let other = readers.find(|reader| {
            !reader.op.ends_with("DequantizeLinear")
                && reader.op != "com.microsoft.GatherBlockQuantized"
        });
        let error = || {
            advised(
                format!("{name:?} has fewer than 8 bits, and can only be dequantised"),
                "Quantise the model's activations to 8 bits",
            )
        };
        match other {
            Some(reader) => Err(refusal(error(), [&reader.name, &reader.op], [])),
            None if self.outputs.contains(name) => Err(error()),
            None => Ok(()),
        }
    }

    /// Converts two graphs, and lists the unsupported ops of both.
    pub fn parse_all(outer: &ParsingContext, protos: [&GraphProto; 2]) -> TractResult<[Graph; 2]> {
        match protos.map(|proto| Graph::parse(outer, proto)) {
            [Err(mut first), Err(second)] => {
                if let (Some(all), Ok(more)) =
                    (first.downcast_mut::<Unsupported>(), second.downcast::<Unsupported>())
                {
                    all.nodes.extend(more.nodes);
                }
                Err(first)
            }
            [first, second] => Ok([first?, second?]),
        }
    }

    fn convert(&mut self, ctx: &ParsingContext, node: &NodeProto) -> TractResult<()> {
        let converted =
            ctx.framework.op_register.0.get(&node.op_type).map(|convert| convert(ctx, node));
        let Some((op, closures)) =
            converted.transpose()?.filter(|(op, _)| !op.as_op().is::<UnimplementedOp>())
        else {
            bail!(Unsupported { nodes: vec![(op_name(node), node_name(node).into())] })
        };
        let outputs: Vec<String> = named(&node.output).cloned().collect();
        if let (Some(constant), [name]) = (op.as_op().downcast_ref::<Const>(), &outputs[..]) {
            self.constants.push((name.clone(), constant.val().clone()));
            return Ok(());
        }
        let op = op
            .as_op()
            .downcast_ref::<Lowered>()
            .cloned()
            .unwrap_or_else(|| Lowered::new(ctx, node, Delegate::new(op, node)));
        self.steps.push(Step {
            op,
            inputs: named(&node.input).cloned().chain(closures).collect(),
            outputs,
        });
        Ok(())
    }

    /// The names of the graph's inputs, without those that have an initializer.
    pub fn inputs(&self) -> &[String] {
        &self.inputs
    }

    /// The names of the values that it reads from the graphs around it.
    pub fn captures(&self) -> &[String] {
        &self.captures
    }

    /// The names of its outputs.
    pub fn outputs(&self) -> &[String] {
        &self.outputs
    }

    /// Types the graph into a model, given its inputs and then its captures. The names of the new
    /// nodes start with `prefix`.
    pub fn wire(
        &self,
        model: &mut TypedModel,
        prefix: &str,
        inputs: &[OutletId],
    ) -> TractResult<TVec<OutletId>> {
        let names = self.inputs.iter().chain(&self.captures);
        ensure!(
            names.clone().count() == inputs.len(),
            "its subgraph has {} inputs, and is given {}",
            self.inputs.len(),
            inputs.len().saturating_sub(self.captures.len())
        );
        let mut values: HashMap<&String, OutletId> = names.zip(inputs.iter().copied()).collect();
        for (name, tensor) in &self.constants {
            let constant = Builder::new(model, prefix).constant(tensor.clone())?;
            model.node_mut(constant.node).name = format!("{prefix}{name}");
            values.insert(name, constant);
        }
        for step in &self.steps {
            let inputs: TVec<_> = step.inputs.iter().map(|name| values[name]).collect();
            let outputs = step.op.wire(model, &format!("{prefix}{}", step.op.name), &inputs)?;
            values.extend(step.outputs.iter().zip(outputs));
        }
        Ok(self.outputs.iter().map(|name| values[name]).collect())
    }

    /// Whether an output is an input, unchanged.
    pub fn passes_on(&self, input: usize, output: usize) -> bool {
        let mut name = &self.outputs[output];
        for step in self.steps.iter().rev().filter(|step| step.op.op == "Identity") {
            if let (true, [source]) = (step.outputs.contains(name), &step.inputs[..]) {
                name = source;
            }
        }
        *name == self.inputs[input]
    }

    /// The ops of the nodes that read an input.
    pub fn readers(&self, input: usize) -> impl Iterator<Item = &str> {
        self.steps
            .iter()
            .filter(move |step| step.inputs.contains(&self.inputs[input]))
            .map(|step| &*step.op.op)
    }
}
