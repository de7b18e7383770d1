//! Changes to a model's random nodes and recurrent state. Make them before `into_optimized`.
//!
//! All are stored in NNEF. Those that implement `ModelTransform` are also registered with tract by
//! name: `tract_random_f32_to_f16`, `tract_random_no_noise` and `tract_random_seed_input`.

mod dropout;
mod no_noise;
mod precision;
mod seed_input;

use tract_nnef::internal::*;
use tract_random_kernels::Generator;

pub use no_noise::{NoNoise, allow_runs_without_noise};
pub use precision::F32ToF16;
pub use seed_input::{SeedInput, add_seed_input};

use crate::control_flow::{bodies_mut, carry_nothing};
use crate::draw::Draw;
use crate::model::{holds_draws, streams};

/// Replaces the draw of every random node, in bodies too. `change` gets the draw and the fact of its
/// output. The node's inputs stay as they are.
pub fn map_draws(
    model: &mut TypedModel,
    change: &mut dyn FnMut(Draw, &TypedFact) -> TractResult<Draw>,
) -> TractResult<()> {
    for node in model.nodes_mut().iter_mut().filter(|node| holds_draws(node)) {
        if let Some(draw) = Draw::of(node.op()) {
            node.op = change(draw.clone(), &node.outputs[0].fact)
                .with_context(|| draw.to_string())?
                .into_op();
        }
        for body in bodies_mut(node)? {
            map_draws(body, change)?;
        }
    }
    Ok(())
}

/// Makes every random node draw from `generator`.
pub fn set_generator(model: &mut TypedModel, generator: Generator) -> TractResult<()> {
    map_draws(model, &mut |draw, _| Ok(draw.with_generator(generator)))
}

/// Addresses the noise of one stream, or of all if `stream` is `None`, by absolute frame along
/// `axis`, which counts from the end if negative.
///
/// A longer input then keeps the noise of a shorter one, and the model can be pulsed. The values
/// differ from those without a time axis, unless every axis before it has length 1.
pub fn set_time_axis(model: &mut TypedModel, stream: Option<&str>, axis: i64) -> TractResult<()> {
    let chosen = |draw: &Draw| stream.is_none_or(|name| name == draw.stream());
    let streams = streams(model)?;
    if let Some(name) = stream.filter(|_| !streams.iter().any(|info| chosen(info.draw))) {
        bail!(
            "unknown stream {name:?}: the model's are {:?}",
            streams.iter().map(|info| info.draw.stream()).collect::<Vec<_>>()
        );
    }
    for info in streams.iter().filter(|info| chosen(info.draw)) {
        let draw = info.draw.clone().with_time_axis(axis);
        let rank = info.fact.rank() - draw.addressing.batch_axes;
        draw.addressing.resolved_time_axis(rank).with_context(|| draw.to_string())?;
    }
    map_draws(model, &mut |draw, _| {
        Ok(if chosen(&draw) { draw.with_time_axis(axis) } else { draw })
    })
}

/// Undoes [`set_no_carry`], for the Scans and recurrent layers whose initial state is constant.
#[doc(hidden)]
pub fn set_carry(model: &mut TypedModel) {
    for id in 0..model.nodes.len() {
        match model.node_mut(id).op_as_mut::<crate::Loop>() {
            Some(op) => op.carries_over = op.may_carry_over,
            None => tract_random_engine::recurrence::carry_if_constant(model, id),
        }
    }
}

/// Makes every Scan and recurrent layer start from its initial state in each run, as ONNX defines.
///
/// Without this, one whose initial state follows from constants and shapes goes on from the state
/// in which the session's previous run left it.
pub fn set_no_carry(model: &mut TypedModel) {
    carry_nothing(model.nodes_mut());
}
