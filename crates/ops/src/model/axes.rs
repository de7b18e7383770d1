//! Tells which axes of a model's tensors are the same axis, by their symbols and by the flow of data.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::scan::Scan;
use tract_random_engine::ops::Fit;
use tract_random_engine::sealed::Inner;

use crate::control_flow::{If, Loop};
use crate::draw::Draw;

/// One axis of one value of a graph.
pub(super) type Place<'m> = (&'m TypedModel, OutletId, usize);

/// An axis of symbolic length is known by that length, and any other by its place.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Length(TDim),
    Place(*const TypedModel, OutletId, usize),
}

/// A union-find structure over axes.
#[derive(Default)]
pub(super) struct Axes {
    numbers: HashMap<Key, usize>,
    parents: Vec<usize>,
}

pub(super) fn shape(graph: &TypedModel, value: OutletId) -> &ShapeFact {
    &graph.nodes[value.node].outputs[value.slot].fact.shape
}

impl Axes {
    /// A number that the places of one axis share.
    pub(super) fn class(&mut self, (graph, value, axis): Place) -> usize {
        let key = match &shape(graph, value)[axis] {
            TDim::Val(_) => Key::Place(graph, value, axis),
            length => Key::Length(length.clone()),
        };
        let mut number = *self.numbers.entry(key).or_insert(self.parents.len());
        self.parents.extend((number == self.parents.len()).then_some(number));
        while self.parents[number] != number {
            self.parents[number] = self.parents[self.parents[number]];
            number = self.parents[number];
        }
        number
    }

    fn join(&mut self, first: Place, second: Place) {
        let (first, second) = (self.class(first), self.class(second));
        self.parents[second] = first;
    }

    /// Joins two places, unless one of them is broadcast along the other.
    fn join_if_equal(&mut self, first: Place, second: Place) {
        if shape(first.0, first.1)
            .get(first.2)
            .is_some_and(|len| Some(len) == shape(second.0, second.1).get(second.2))
        {
            self.join(first, second);
        }
    }

    /// Joins two values of one rank axis by axis, whatever their lengths are called.
    fn join_values(
        &mut self,
        (outer, given): (&TypedModel, OutletId),
        (inner, own): (&TypedModel, OutletId),
        but: Option<usize>,
    ) {
        let rank = shape(outer, given).rank();
        for axis in (0..rank).filter(|&axis| rank == shape(inner, own).rank() && Some(axis) != but)
        {
            self.join((outer, given, axis), (inner, own, axis));
        }
    }

    /// Joins the axes that the nodes of a graph, and of its bodies, pass on.
    pub(super) fn follow(&mut self, graph: &TypedModel) {
        for node in graph.nodes().iter().filter(|node| !node.inputs.is_empty()) {
            let output = OutletId::new(node.id, 0);
            if let Some(draw) = Draw::of(node.op()) {
                let rank = shape(graph, output).rank();
                for &input in &node.inputs[draw.like_input()..draw.read_input_count()] {
                    let missing = rank.saturating_sub(shape(graph, input).rank());
                    for axis in missing..rank {
                        self.join_if_equal((graph, input, axis - missing), (graph, output, axis));
                    }
                }
            } else if node.op_is::<Fit>() {
                self.join_values((graph, node.inputs[0]), (graph, output), None);
            } else if let Some(op) = node.op_as::<If>() {
                for branch in op.branches() {
                    let given = branch.inputs.iter().map(|&slot| (node.inputs[slot], None));
                    self.follow_body(graph, &branch.body, given);
                }
            } else if let Some(op) = node.op_as::<Loop>() {
                self.follow_body(
                    graph,
                    op.body(),
                    node.inputs[1..].iter().map(|&input| (input, None)),
                );
            } else if let Some(op) = node.inner_as::<Scan>() {
                let scanned = op.input_mapping.iter().map(|mapping| Some(mapping.as_scan()?.axis));
                self.follow_body(graph, &op.body, node.inputs.iter().copied().zip(scanned));
            } else {
                self.follow_op(graph, node);
            }
        }
    }

    /// `given` has the value for each input of the body, and the axis along which that is scanned.
    fn follow_body(
        &mut self,
        graph: &TypedModel,
        body: &TypedModel,
        given: impl Iterator<Item = (OutletId, Option<usize>)>,
    ) {
        for ((value, scanned), &own) in given.zip(&body.inputs) {
            self.join_values((graph, value), (body, own), scanned);
        }
        self.follow(body);
    }

    fn follow_op(&mut self, graph: &TypedModel, node: &TypedNode) {
        let mapping = graph
            .node_facts(node.id)
            .and_then(|(inputs, outputs)| node.op.axes_mapping(&inputs, &outputs));
        for axis in mapping.iter().flat_map(AxesMapping::iter_all_axes) {
            let outputs = (0..node.outputs.len()).map(|slot| OutletId::new(node.id, slot));
            let values =
                node.inputs.iter().copied().zip(&axis.inputs).chain(outputs.zip(&axis.outputs));
            let places: TVec<Place> =
                values.filter_map(|(value, at)| Some((graph, value, *at.first()?))).collect();
            if let Some((&last, others)) = places.split_last() {
                others.iter().for_each(|&place| self.join_if_equal(last, place));
            }
        }
    }
}
