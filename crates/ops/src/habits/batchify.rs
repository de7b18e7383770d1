//! How a random node takes part in tract's `batchify`.

use tract_nnef::internal::*;

use crate::draw::{Draw, SeedInputs};

/// Accepts a new leading axis on the seed input, which gives each seat of the batch its own seed.
/// Every other change of axes is refused, because it would move the noise to other elements.
pub(crate) fn add_batch_axis(
    draw: &Draw,
    io: InOut,
    change: &AxisOp,
) -> Option<AxisChangeConsequence> {
    let is_on_the_seed = draw.stream.seed_inputs == SeedInputs::Seed && io == InOut::In(0);
    (is_on_the_seed && *change == AxisOp::Add(0)).then(|| {
        let mut batched = draw.clone();
        batched.addressing.batch_axes += 1;
        let wires = (0..draw.read_input_count()).map(InOut::In).chain([InOut::Out(0)]);
        AxisChangeConsequence {
            substitute_op: Some(batched.into_op()),
            wire_changes: wires.map(|wire| (wire, change.clone())).collect(),
        }
    })
}
