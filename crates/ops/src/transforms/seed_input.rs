use serde::Deserialize;
use tract_nnef::internal::*;

use tract_nnef::tract_core::transform::ModelTransform;

use crate::control_flow::holds_draws;
use crate::control_flow::{bodies_mut, capture};
use crate::draw::{Draw, SeedInputs, SessionSeed};
use crate::habits::run_counter::RunCounter;
use crate::model::rows::{batch_axes, find_batch_axes};
use crate::model::streams;

/// The transform that makes the seed the model's last input, of type `i64`.
///
/// Each run then gives the noise that the model gave after `reseed` with the same 64 bits, or after
/// `reseed_rows`. This serves callers that cannot reach op state, such as tract's lanes, and lets
/// `batchify` give each seat a seed.
#[derive(Debug, Clone, Deserialize)]
#[serde(default)]
pub struct SeedInput {
    name: String,
    per_row: bool,
}

/// One seed, in an input called `seed`.
impl Default for SeedInput {
    fn default() -> Self {
        SeedInput { name: "seed".into(), per_row: false }
    }
}

impl SeedInput {
    /// One seed for each row of the batch.
    pub fn per_row() -> Self {
        SeedInput { per_row: true, ..Self::default() }
    }

    /// Gives the input another name.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        SeedInput { name: name.into(), ..self }
    }
}

impl ModelTransform for SeedInput {
    fn name(&self) -> StaticName {
        "tract_random_seed_input".into()
    }

    fn transform(&self, model: &mut TypedModel) -> TractResult<()> {
        add_input(model, self)
    }
}

tract_nnef::tract_core::register_model_transform!(
    "tract_random_seed_input",
    SeedInput,
    |input| Ok(Box::new(input))
);

fn add_input(model: &mut TypedModel, input: &SeedInput) -> TractResult<()> {
    let streams = streams(model)?;
    for draw in streams.iter().map(|info| info.draw) {
        ensure!(!draw.has_seed_input(), "{draw} already takes its seed from an input");
        let sequential = draw.stream.generator.sequential().is_some_and(|generator| {
            !matches!(generator.start(draw, &SessionSeed::of(0)), Ok(None))
        });
        ensure!(
            !sequential,
            "{draw} has the sequential generator {:?}, which takes no seed input",
            draw.generator_name()
        );
    }
    let named = |outlet: &OutletId| model.node(outlet.node).name == input.name;
    ensure!(
        !model.inputs.iter().any(named),
        "the model already has an input called {:?}",
        input.name
    );
    let mut shape = tvec![];
    if input.per_row {
        let axes = batch_axes(model)?;
        let of_nodes = streams.iter().filter_map(|info| info.fact.shape.get(axes.axis(info.draw)));
        let of_inputs =
            model.inputs.iter().filter_map(|input| model.outlet_fact(*input).ok()?.shape.first());
        shape
            .push(of_nodes.chain(of_inputs).next().context("the model has no batch axis")?.clone());
    }
    let has_bodies = streams.iter().any(|info| info.in_body);

    let mut seeded = model.clone();
    if input.per_row {
        find_batch_axes(&mut seeded)?;
    }
    if let Ok(taken) = seeded.node_id_by_name(&input.name) {
        seeded.node_mut(taken).name = seeded.unique_name(&*input.name).into_owned();
    }
    let seed = seeded.add_source(&input.name, i64::fact(shape))?;
    let mut wires = tvec![seed];
    if has_bodies {
        wires.extend(seeded.wire_node(seeded.unique_name("run").into_owned(), RunCounter, &[])?);
    }
    connect(&mut seeded, &wires, SeedInputs::Seed)?;
    *model = seeded;
    Ok(())
}

/// Connects `wires`, which are the seed and the run counter, to every random node of `model`.
fn connect(model: &mut TypedModel, wires: &[OutletId], seed_inputs: SeedInputs) -> TractResult<()> {
    let facts = wires
        .iter()
        .map(|wire| model.outlet_fact(*wire).cloned())
        .collect::<TractResult<TVec<_>>>()?;
    let ids: Vec<usize> =
        model.nodes().iter().filter(|node| holds_draws(node)).map(|node| node.id).collect();
    for id in ids {
        let node = model.node_mut(id);
        let inputs = if let Some(draw) = Draw::of(node.op()) {
            let mut seeded = draw.clone().with_generator(draw.stream.generator.ours());
            seeded.stream.seed_inputs = seed_inputs;
            node.op = seeded.into_op();
            [&wires[..seed_inputs as usize], &node.inputs].concat()
        } else {
            for body in bodies_mut(node)? {
                let mut inner = tvec![];
                for (name, fact) in ["seed", "run"].into_iter().zip(&facts) {
                    inner.push(body.add_source(body.unique_name(name).into_owned(), fact.clone())?);
                }
                connect(body, &inner, SeedInputs::SeedAndRun)?;
            }
            capture(node, wires.len())?;
            [&node.inputs, wires].concat()
        };
        for (slot, input) in inputs.into_iter().enumerate() {
            model.add_edge(input, InletId::new(id, slot))?;
        }
    }
    Ok(())
}
