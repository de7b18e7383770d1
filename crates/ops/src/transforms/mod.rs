//! Changes to a model's random nodes and recurrent state. Make them before `into_optimized`.
//!
//! All are stored in NNEF. Those that implement `ModelTransform` are also registered with tract by
//! name: `tract_random_f32_to_f16`, `tract_random_no_noise` and `tract_random_seed_input`.

mod dropout;
pub(crate) mod no_noise;
mod precision;
mod seed_input;

use tract_nnef::internal::*;
use tract_random_kernels::Generator;

pub use no_noise::NoNoise;
pub use precision::F32ToF16;
pub use seed_input::SeedInput;

use crate::control_flow::carry_nothing;
use crate::draw::Draw;
pub use crate::model::map_draws;
use crate::model::streams;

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

/// Makes every Scan and recurrent layer start from its initial state in each run, as ONNX defines.
///
/// Without this, one whose initial state follows from constants and shapes goes on from the state
/// in which the session's previous run left it.
pub fn set_no_carry(model: &mut TypedModel) {
    carry_nothing(model.nodes_mut());
}
