use tract_nnef::internal::*;
use tract_nnef::tract_core::floats::FloatPrecisionTranslator;
use tract_nnef::tract_core::ops::scan::Scan;
use tract_nnef::tract_core::transform::ModelTransform;
use tract_random_engine::ops::halve_precision;

use super::map_draws;
use crate::control_flow::bodies_mut;

/// Converts a model from `f32` to `f16`, keeping its noise up to rounding.
///
/// tract's own `f32_to_f16` rounds the output of a draw to nearest, so a uniform can give `high`.
/// This one makes the random nodes give `f16` themselves, and then runs tract's.
#[derive(Debug, Clone, Copy, Default)]
pub struct F32ToF16;

impl ModelTransform for F32ToF16 {
    fn name(&self) -> StaticName {
        "tract_random_f32_to_f16".into()
    }

    fn transform(&self, model: &mut TypedModel) -> TractResult<()> {
        let mut halved = model.clone();
        map_draws(&mut halved, &mut |draw, fact| {
            Ok(if fact.datum_type == DatumType::F32 {
                draw.with_datum_type(DatumType::F16)
            } else {
                draw
            })
        })?;
        prepare(&mut halved)?;
        *model = translate(halved)?;
        Ok(())
    }
}

fn translate(model: TypedModel) -> TractResult<TypedModel> {
    FloatPrecisionTranslator::new(DatumType::F32, DatumType::F16).transform_into(model)
}

/// Converts what tract's transform would not: our own ops, and every body but a Scan's.
fn prepare(model: &mut TypedModel) -> TractResult<()> {
    for node in model.nodes_mut() {
        halve_precision(node);
        let is_entered = node.op_is::<Scan>();
        for body in bodies_mut(node)? {
            prepare(body)?;
            if !is_entered {
                *body = translate(std::mem::take(body))?;
            }
        }
    }
    Ok(())
}

tract_nnef::tract_core::register_simple_model_transform!("tract_random_f32_to_f16", F32ToF16);
