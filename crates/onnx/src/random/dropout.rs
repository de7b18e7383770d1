//! Dropout, which in training mode is a Bernoulli mask and a division by its probability.

use tract_onnx::model::{ParsingContext, optional_inputs};
use tract_onnx::pb::NodeProto;
use tract_onnx::tract_hir::internal::*;
use tract_onnx::tract_hir::tract_core::ops::array::MultiBroadcastTo;
use tract_onnx::tract_hir::tract_core::ops::{cast::cast, logic::Iff, logic::and, math::div};
use tract_random::internal::{DrawInternals, KeepProbability, OnnxOp};
use tract_random::{Argument, Draw, RandomLike};

use tract_random_engine_onnx::{Builder, Converted, Lowering, is_registered, lowered};

use super::identity::{anchors, new_draw};

use crate::fallback::stock;

#[derive(Debug, Clone)]
struct Dropout {
    mask: Draw,
    gives_mask: bool,
    ratio_input: Option<usize>,
    training_input: usize,
}

pub(crate) fn convert(ctx: &ParsingContext, node: &NodeProto) -> Converted {
    ensure!(
        node.input.first().is_some_and(|name| !name.is_empty()) && node.input.len() <= 3,
        "it takes data, and optionally ratio and training_mode"
    );
    let mut optional = optional_inputs(node).skip(1);
    let (ratio_input, training_input) = (optional.next().flatten(), optional.next().flatten());
    let gives_mask = node.output.get(1).is_some_and(|name| !name.is_empty());
    let Some(training_input) = training_input else {
        let mask_has_datas_type = gives_mask && ctx.onnx_operator_set_version < 10;
        if is_registered(ctx.framework) || mask_has_datas_type {
            return Ok((lowered(ctx, node, Inactive { gives_mask, mask_has_datas_type }), vec![]));
        }
        // tract would count an omitted mask as an output.
        return stock(
            ctx,
            &NodeProto {
                output: node.output.iter().take(1 + usize::from(gives_mask)).cloned().collect(),
                ..node.clone()
            },
        );
    };
    let mut mask = new_draw(ctx, node, "bernoulli", [("p", Argument::Input)])?
        .with_datum_type(DatumType::Bool);
    mask.provenance_mut().onnx_op = Some(OnnxOp::Dropout);
    let op = Dropout { mask, gives_mask, ratio_input, training_input };
    Ok((
        if is_registered(ctx.framework) { lowered(ctx, node, op) } else { expand(op) },
        anchors(ctx, node),
    ))
}

impl Dropout {
    /// The probability of keeping an element, unless that is known to be 1.
    fn wire_keep(
        &self,
        name: &str,
        model: &mut TypedModel,
        inputs: &[OutletId],
    ) -> TractResult<Option<OutletId>> {
        let training = inputs[self.training_input];
        let ratio = self.ratio_input.map_or_else(
            || model.add_const(format!("{name}.ratio"), tensor0(0.5f32)),
            |slot| Ok(inputs[slot]),
        )?;
        for input in [ratio, training] {
            ensure!(
                model.outlet_fact(input)?.shape.volume().as_i64() == Some(1),
                "Dropout's ratio and training_mode must be scalars"
            );
        }
        let training_mode = model
            .outlet_fact(training)?
            .konst
            .as_ref()
            .map(|mode| mode.cast_to_scalar::<bool>())
            .transpose()?;
        let known_ratio = model
            .outlet_fact(ratio)?
            .konst
            .as_ref()
            .map(|ratio| ratio.cast_to_scalar::<f64>())
            .transpose()?;
        let known_keep = known_ratio
            .map(|ratio| KeepProbability::of(ratio, training_mode != Some(false)))
            .transpose()?;
        if training_mode == Some(false) || known_keep == Some(1.0) {
            return Ok(None);
        }
        Ok(Some(
            model.wire_node(format!("{name}.keep"), KeepProbability::new(), &[ratio, training])?[0],
        ))
    }
}

impl Lowering for Dropout {
    fn lower(&self, b: &mut Builder, inputs: &[OutletId]) -> TractResult<TVec<OutletId>> {
        let first_new = b.model.nodes.len();
        let outputs = self.wire(b.name(), b.model, inputs)?;
        tract_random::internal::seal_from(b.model, first_new).map(|()| outputs)
    }
}

/// A Dropout without `training_mode`.
#[derive(Debug)]
struct Inactive {
    gives_mask: bool,
    /// So it has before opset 10. Later it is boolean.
    mask_has_datas_type: bool,
}

impl Lowering for Inactive {
    fn lower(&self, b: &mut Builder, inputs: &[OutletId]) -> TractResult<TVec<OutletId>> {
        let mask_type =
            if self.mask_has_datas_type { b.datum_type(inputs[0]) } else { DatumType::Bool };
        let mask =
            self.gives_mask.then(|| b.full(1.0, mask_type, &b.shape(inputs[0]))).transpose()?;
        Ok([inputs[0]].into_iter().chain(mask).collect())
    }
}

impl Expansion for Dropout {
    fn name(&self) -> StaticName {
        "Dropout".into()
    }

    fn validation(&self) -> Validation {
        Validation::Random
    }

    fn runs_out_of_plan(&self) -> bool {
        false
    }

    fn nboutputs(&self) -> TractResult<usize> {
        Ok(1 + usize::from(self.gives_mask))
    }

    fn rules<'r, 'p: 'r, 's: 'r>(
        &'s self,
        s: &mut Solver<'r>,
        inputs: &'p [TensorProxy],
        outputs: &'p [TensorProxy],
    ) -> InferenceResult {
        check_output_arity(outputs, self.nboutputs()?)?;
        for (slot, output) in outputs.iter().enumerate() {
            s.equals(&output.shape, &inputs[0].shape)?;
            if slot == 0 {
                s.equals(&output.datum_type, &inputs[0].datum_type)
            } else {
                s.equals(&output.datum_type, DatumType::Bool)
            }?;
        }
        Ok(())
    }

    fn wire(
        &self,
        name: &str,
        model: &mut TypedModel,
        inputs: &[OutletId],
    ) -> TractResult<TVec<OutletId>> {
        let (data, fact) = (inputs[0], model.outlet_fact(inputs[0])?.clone());
        let Some(keep) =
            self.wire_keep(name, model, inputs).with_context(|| self.mask.to_string())?
        else {
            let mut outputs = tvec![data];
            if self.gives_mask {
                let kept = model.add_const(format!("{name}.kept"), tensor0(true))?;
                outputs.extend(model.wire_node(
                    format!("{name}.mask"),
                    MultiBroadcastTo::new(fact.shape),
                    &[kept],
                )?);
            }
            return Ok(outputs);
        };
        ensure!(
            fact.datum_type.is_float(),
            "{}: Dropout takes floats, not {:?}",
            self.mask,
            fact.datum_type
        );
        let mask_inputs = [&[data, keep], &inputs[self.training_input + 1..]].concat();
        let mask = RandomLike::new(self.mask.clone()).wire(
            model,
            &format!("{name}.mask"),
            &mask_inputs,
        )?;
        let divisor =
            model.wire_node(format!("{name}.divisor"), cast(fact.datum_type), &[keep])?[0];
        let scaled =
            wire_with_rank_broadcast(format!("{name}.scaled"), model, div(), &[data, divisor])?[0];
        // It selects and does not multiply, since infinity times 0 would be NaN.
        let zero =
            model.add_const(format!("{name}.zero"), Tensor::zero_scalar_dt(fact.datum_type)?)?;
        let mut outputs = wire_with_rank_broadcast(name, model, Iff, &[mask, scaled, zero])?;
        if self.gives_mask {
            // This keeps the model's own selects on the mask from passing for the Dropout's.
            outputs.extend(model.wire_node(format!("{name}.given"), and(), &[mask, mask])?);
        }
        Ok(outputs)
    }
}
