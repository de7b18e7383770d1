//! Finds the axis along which each random node has the model's batch, for a seed per row.

use tract_nnef::internal::*;
use tract_nnef::tract_core::model::typed::stage_is_optimized;

use super::axes::{Axes, shape};
use super::{map_draws, streams};
use crate::control_flow::subgraphs;
use crate::draw::{Draw, RowAxis};

/// Stores in each random node where it has the batch. Call it while the batch is still a symbol.
pub fn find_batch_axes(model: &mut TypedModel) -> TractResult<()> {
    let found = search(model);
    store(model, &found)
}

/// The same, by another reading of the model in which its symbols have no values.
pub fn find_batch_axes_in(open: &TypedModel, model: &mut TypedModel) -> TractResult<()> {
    store(model, &search(open))
}

fn store(model: &mut TypedModel, found: &Found) -> TractResult<()> {
    if found.is_empty() {
        return Ok(());
    }
    map_draws(model, &mut |mut draw, fact| {
        let has_it = |axis: &RowAxis| !matches!(*axis, RowAxis::At(axis) if axis >= fact.rank());
        draw.addressing.row_axis = found.of(&draw).filter(has_it);
        Ok(draw)
    })
}

/// The batch axes of the nodes that have none stored, by stream name.
#[derive(Default)]
pub(crate) struct Found(HashMap<String, RowAxis>);

impl Found {
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn of(&self, draw: &Draw) -> Option<RowAxis> {
        draw.addressing.row_axis.or_else(|| self.0.get(draw.stream()).copied())
    }

    /// The batch axis of a node that has passed [`batch_axes`].
    pub(crate) fn axis(&self, draw: &Draw) -> usize {
        if let Some(RowAxis::At(axis)) = self.of(draw) { axis } else { 0 }
    }
}

/// Refuses a model in which some random node lacks the batch.
pub(crate) fn batch_axes(model: &TypedModel) -> TractResult<Found> {
    let found = search(model);
    for info in streams(model)? {
        ensure!(
            found.of(info.draw) != Some(RowAxis::Absent),
            "{} has the shape [{:?}], without the model's batch axis, which a seed per row needs",
            info.draw,
            info.fact.shape
        );
    }
    Ok(found)
}

/// Each random node that has no batch axis stored, with its graph. A seed input has settled its own.
fn open_nodes<'m>(graph: &'m TypedModel, found: &mut Vec<(&'m TypedModel, OutletId, &'m Draw)>) {
    for node in graph.nodes() {
        let is_open = |draw: &&Draw| draw.addressing.row_axis.is_none() && !draw.has_seed_input();
        found.extend(Draw::of(node.op()).filter(is_open).map(|draw| (graph, node.id.into(), draw)));
        subgraphs(node).bodies.into_iter().for_each(|body| open_nodes(body, found));
    }
}

fn search(model: &TypedModel) -> Found {
    let mut nodes = Vec::new();
    open_nodes(model, &mut nodes);
    let mut axes = Axes::default();
    let by_symbols = Batch::of(model, &mut axes);
    let is_plain = |&(graph, value, _): &(&TypedModel, OutletId, _)| {
        shape(graph, value)
            .first()
            .is_some_and(|len| len.as_i64().is_none() && by_symbols.has_length(len))
    };
    // An optimised graph no longer says how its ops pass their axes on.
    if !nodes.iter().all(is_plain) && !stage_is_optimized(&model.properties) {
        axes.follow(model);
    }
    let batch = Batch::of(model, &mut axes);
    let find = |(graph, value, draw): (&TypedModel, OutletId, &Draw)| {
        let shape = shape(graph, value);
        let classes =
            Vec::from_iter((0..shape.rank()).map(|axis| axes.class((graph, value, axis))));
        (draw.stream().into(), batch.axis_in(shape, &classes))
    };
    Found(nodes.into_iter().map(find).collect())
}

/// An axis of an input.
#[derive(Clone, Copy)]
struct InputAxis<'m> {
    class: usize,
    length: &'m TDim,
}

/// The axes of a model's inputs that count its rows.
struct Batch<'m> {
    inputs: Vec<Vec<InputAxis<'m>>>,
    rows: Vec<InputAxis<'m>>,
}

impl<'m> Batch<'m> {
    /// They are the axes that are named like a batch, and each input's first axis. But an input has the
    /// batch only once, so the first axis of a state of the shape `[layers, batch, n]` is none.
    fn of(model: &'m TypedModel, axes: &mut Axes) -> Self {
        let of_input = |&input: &OutletId| {
            let lengths = shape(model, input).iter().enumerate();
            lengths
                .map(|(axis, length)| InputAxis { class: axes.class((model, input, axis)), length })
                .collect()
        };
        let mut inputs: Vec<Vec<_>> = model.inputs.iter().map(of_input).collect();
        inputs.retain(|input| !input.is_empty());
        let mut rows: Vec<InputAxis> =
            inputs.iter().flatten().copied().filter(|axis| is_named_batch(axis.length)).collect();
        let is_fixed = |axis: &InputAxis| axis.length.as_i64().is_some();
        let has_open_first_axis = inputs.iter().any(|input| !is_fixed(&input[0]));
        let share_an_input = |first: &InputAxis, second: &InputAxis| {
            let holds = |input: &[InputAxis], wanted: &InputAxis| {
                input.iter().any(|axis| axis.class == wanted.class)
            };
            first.class != second.class
                && inputs.iter().any(|input| holds(input, first) && holds(input, second))
        };
        for (position, input) in inputs.iter().enumerate() {
            let first = input[0];
            if let Some(rival) = rows.iter().position(|other| share_an_input(other, &first)) {
                // `[2, N, n]` beside `[N, n]` may be a state, or a fixed batch with a table of positions.
                if is_fixed(&rows[rival]) && !rows[rival].length.is_one() && !is_fixed(&first) {
                    rows.remove(rival);
                }
                continue;
            }
            let is_like_a_state =
                input.len() == 3 && rows.iter().any(|other| other.length == input[1].length);
            if position == 0 || !is_fixed(&first) || !has_open_first_axis && !is_like_a_state {
                rows.push(first);
            }
        }
        Batch { inputs, rows }
    }

    fn has_length(&self, length: &TDim) -> bool {
        self.rows.iter().any(|axis| axis.length == length)
    }

    /// Where a tensor has the batch, given the class of each of its axes.
    fn axis_in(&self, shape: &[TDim], classes: &[usize]) -> RowAxis {
        let Some(first) = shape.first() else { return RowAxis::Absent };
        if let Some(axis) =
            classes.iter().position(|&class| self.rows.iter().any(|axis| axis.class == class))
        {
            return RowAxis::At(axis);
        }
        // The first axis is taken on trust if nothing ties it to another axis of an input.
        let mut given = self.inputs.iter().flatten();
        let is_free = first.is_one() || given.clone().all(|axis| axis.class != classes[0]);
        let symbols = first.symbols();
        let is_computed = !symbols.is_empty()
            && given
                .all(|axis| axis.length.symbols().iter().all(|symbol| !symbols.contains(symbol)));
        match self.inputs.is_empty() || is_free && (self.has_length(first) || is_computed) {
            true => RowAxis::At(0),
            false => RowAxis::Absent,
        }
    }
}

fn is_named_batch(length: &TDim) -> bool {
    let TDim::Sym(symbol) = length else { return false };
    let name = symbol.to_string().to_lowercase();
    name == "b" || name.contains("batch")
}
