//! Changes a graph in place. tract's own `wire_node` and patches search the whole graph for each
//! node, and merge the constants 0 and -0.

use std::collections::HashSet;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::konst::Const;

use crate::sealed::seal;

/// Adds a node with these facts.
pub fn add_with_facts(
    model: &mut TypedModel,
    name: String,
    op: Box<dyn TypedOp>,
    inputs: &[OutletId],
    facts: TVec<TypedFact>,
) -> TractResult<TVec<OutletId>> {
    let outputs = facts.len();
    let id = model.add_node(name, op, facts)?;
    for (slot, &input) in inputs.iter().enumerate() {
        model.add_edge(input, InletId::new(id, slot))?;
    }
    Ok((0..outputs).map(|slot| OutletId::new(id, slot)).collect())
}

/// The fact of a value that the model has.
pub(crate) fn fact(model: &TypedModel, value: OutletId) -> &TypedFact {
    &model.node(value.node).outputs[value.slot].fact
}

/// The facts of these values.
pub fn facts<'m>(model: &'m TypedModel, values: &[OutletId]) -> TractResult<TVec<&'m TypedFact>> {
    values.iter().map(|&value| model.outlet_fact(value)).collect()
}

/// Adds an op, sealed if it needs that. Its number makes its name unique until the model is compacted.
pub fn add(
    model: &mut TypedModel,
    name: &str,
    op: impl Into<Box<dyn TypedOp>>,
    inputs: &[OutletId],
) -> TractResult<TVec<OutletId>> {
    let given = facts(model, inputs)?;
    let op = seal(op, &given);
    let outputs = op.output_facts(&given)?;
    drop(given);
    add_with_facts(model, format!("{name}.n{}", model.nodes.len()), op, inputs, outputs)
}

/// Drops the nodes that nothing reads, and puts the others in order. A node that was added since an earlier
/// compaction may have the name of an older one, which tract refuses, so it gets another.
pub(crate) fn compact(model: &mut TypedModel) -> TractResult<()> {
    let (mut kept, mut names) = (model.eval_order()?, HashSet::new());
    kept.sort_unstable();
    for id in kept {
        let name = &mut model.nodes[id].name;
        while !names.insert(name.clone()) {
            *name = format!("{name}.n{id}");
        }
    }
    model.compact()
}

/// Adds a constant.
pub fn add_constant(
    model: &mut TypedModel,
    name: &str,
    value: impl IntoArcTensor,
) -> TractResult<OutletId> {
    let value = value.into_arc_tensor();
    let op = Const::new_with_opt_exotic_fact(value.clone(), value.exotic_fact()?)?;
    Ok(add(model, name, op, &[])?[0])
}

/// Copies a graph into a model, with these values for its inputs, and gives its outputs. `convert`
/// gets each op with the facts of its inputs.
pub fn insert(
    model: &mut TypedModel,
    graph: &TypedModel,
    inputs: &[OutletId],
    convert: impl Fn(Box<dyn TypedOp>, &[&TypedFact]) -> Box<dyn TypedOp>,
) -> TractResult<TVec<OutletId>> {
    let mut copies: HashMap<_, _> =
        graph.inputs.iter().copied().zip(inputs.iter().copied()).collect();
    for node in graph.eval_order()?.into_iter().map(|id| graph.node(id)) {
        if copies.contains_key(&node.id.into()) {
            continue;
        }
        let inputs: TVec<_> = node.inputs.iter().map(|input| copies[input]).collect();
        let given = facts(model, &inputs)?;
        let op = convert(node.op.clone(), &given);
        let outputs = op.output_facts(&given)?;
        drop(given);
        let outputs = add_with_facts(model, node.name.clone(), op, &inputs, outputs)?;
        copies.extend((0..).map(|slot| OutletId::new(node.id, slot)).zip(outputs));
    }
    Ok(graph.outputs.iter().map(|output| copies[output]).collect())
}

/// A model of one node, with this op, and the values for its inputs. It holds the constants that
/// `keeps` accepts.
pub fn alone(
    model: &TypedModel,
    node: &TypedNode,
    op: Box<dyn TypedOp>,
    keeps: impl Fn(&Tensor) -> bool,
) -> TractResult<(TypedModel, TVec<OutletId>)> {
    let mut alone = TypedModel { symbols: model.symbols.clone(), ..TypedModel::default() };
    let (mut own, mut outer) = (tvec![], tvec![]);
    for (slot, &input) in node.inputs.iter().enumerate() {
        let (name, fact) = (format!("{}.input{slot}", node.name), model.outlet_fact(input)?);
        own.push(match fact.konst.as_ref().filter(|value| keeps(value)) {
            Some(value) => {
                let op = Const::new_with_opt_exotic_fact(value.clone(), fact.exotic_fact.clone())?;
                alone.add_node(name, op, tvec![fact.clone()])?.into()
            }
            None => {
                outer.push(input);
                alone.add_source(name, fact.without_value())?
            }
        });
    }
    let outputs = node.outputs.iter().map(|output| output.fact.clone()).collect();
    alone.outputs = add_with_facts(&mut alone, node.name.clone(), op, &own, outputs)?.into_vec();
    Ok((alone, outer))
}

/// Gives a node other inputs, and empties the nodes that nothing reads any more.
pub(crate) fn set_inputs(model: &mut TypedModel, id: usize, inputs: &[OutletId]) {
    let mut unread = detach(model, id);
    for (slot, input) in inputs.iter().enumerate() {
        model.nodes[input.node].outputs[input.slot].successors.push(InletId::new(id, slot));
    }
    model.nodes[id].inputs = inputs.into();
    while let Some(id) = unread.pop() {
        if is_unread(model, id) {
            unread.extend(detach(model, id));
            // This frees a constant at once, so that weights are not held in two forms.
            model.nodes[id].op = model.create_dummy();
            model.nodes[id].outputs.clear();
        }
    }
}

/// Takes a node's inputs away, and gives the nodes that they came from.
fn detach(model: &mut TypedModel, id: usize) -> Vec<usize> {
    let inputs = std::mem::take(&mut model.nodes[id].inputs);
    for input in &inputs {
        model.nodes[input.node].outputs[input.slot].successors.retain(|reader| reader.node != id);
    }
    inputs.iter().map(|input| input.node).collect()
}

fn is_unread(model: &TypedModel, id: usize) -> bool {
    let node = model.node(id);
    node.outputs.iter().all(|output| output.successors.is_empty())
        && !TypedModel::is_source(&node.op)
        && !model.outputs.iter().any(|output| output.node == id)
}

/// Makes all that reads a node's outputs read these values instead.
pub(crate) fn replace(model: &mut TypedModel, id: usize, values: &[OutletId]) {
    for (slot, &new) in values.iter().enumerate() {
        let old = OutletId::new(id, slot);
        for reader in std::mem::take(&mut model.nodes[id].outputs[slot].successors) {
            model.nodes[reader.node].inputs[reader.slot] = new;
            model.nodes[new.node].outputs[new.slot].successors.push(reader);
        }
        model.outputs.iter_mut().filter(|output| **output == old).for_each(|output| *output = new);
        if let Some(label) = model.outlet_labels.remove(&old) {
            model.outlet_labels.insert(new, label);
        }
    }
    set_inputs(model, id, &[]);
    model.nodes[id].op = model.create_dummy();
}

/// Whether one node alone reads a value, and only once.
pub(crate) fn has_one_reader(model: &TypedModel, value: OutletId) -> bool {
    model.outlet_successors(value).len() == 1 && !model.outputs.contains(&value)
}

/// Derives each value's list of readers from the nodes' inputs, after those were changed directly.
pub fn relink(model: &mut TypedModel) {
    model
        .nodes
        .iter_mut()
        .flat_map(|node| &mut node.outputs)
        .for_each(|output| output.successors.clear());
    for id in 0..model.nodes.len() {
        for (slot, input) in model.nodes[id].inputs.clone().into_iter().enumerate() {
            model.nodes[input.node].outputs[input.slot].successors.push(InletId::new(id, slot));
        }
    }
}
