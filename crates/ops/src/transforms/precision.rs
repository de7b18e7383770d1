use tract_nnef::internal::*;
use tract_nnef::tract_core::floats::FloatPrecisionTranslator;
use tract_nnef::tract_core::transform::ModelTransform;

use super::map_draws;
use crate::If;
use crate::graph::bodies_mut;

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
        translate_branches(&mut halved)?;
        *model = translate(halved)?;
        Ok(())
    }
}

fn translate(model: TypedModel) -> TractResult<TypedModel> {
    FloatPrecisionTranslator::new(DatumType::F32, DatumType::F16).transform_into(model)
}

/// tract's transform enters a Scan, but no If.
fn translate_branches(model: &mut TypedModel) -> TractResult<()> {
    for node in model.nodes_mut() {
        bodies_mut(node)?.into_iter().try_for_each(translate_branches)?;
        for branch in node.op_as_mut::<If>().into_iter().flat_map(If::branches_mut) {
            branch.body = translate(std::mem::take(&mut branch.body))?;
        }
    }
    Ok(())
}

tract_nnef::tract_core::register_simple_model_transform!("tract_random_f32_to_f16", F32ToF16);
