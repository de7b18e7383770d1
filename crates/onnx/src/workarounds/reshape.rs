//! tract compares symbolic volumes as they are written, and so does not see that 2N² + N - 1 is
//! (N + 1)(2N - 1). The relative attention of Piper and other VITS voices reshapes just so.

use tract_onnx::model::ParsingContext;
use tract_onnx::pb::NodeProto;
use tract_onnx::tract_hir::internal::*;
use tract_onnx::tract_hir::ops::array::Reshape;
use tract_onnx::tract_hir::tract_core::ops::change_axes::{
    compute_shape_with_onnx_rules, to_axis_ops_with_onnx_rules,
};

use crate::Converted;
use crate::node::dims;

pub(super) fn convert(_: &ParsingContext, node: &NodeProto) -> Converted {
    Ok((
        expand(PolynomialReshape(Reshape::new(
            node.get_attr_opt::<i64>("allowzero")?.is_some_and(|flag| flag != 0),
        ))),
        vec![],
    ))
}

#[derive(Debug, Clone)]
struct PolynomialReshape(Reshape);

/// Whether `to` is a plain shape whose volume is the same polynomial as that of `from`.
fn same_volume(from: &[TDim], to: &[TDim]) -> bool {
    let volume = |shape: &[TDim]| shape.iter().product::<TDim>().expand_polynomial();
    to.iter().all(|dim| dim.as_i64().is_none_or(|dim| dim > 0)) && volume(from) == volume(to)
}

impl Expansion for PolynomialReshape {
    fn name(&self) -> StaticName {
        self.0.name()
    }

    fn rules<'r, 'p: 'r, 's: 'r>(
        &'s self,
        s: &mut Solver<'r>,
        inputs: &'p [TensorProxy],
        outputs: &'p [TensorProxy],
    ) -> InferenceResult {
        check_input_arity(inputs, 2)?;
        check_output_arity(outputs, 1)?;
        s.equals(&outputs[0].datum_type, &inputs[0].datum_type)?;
        s.given_2(&inputs[0].shape, &inputs[1].value, move |s, from, to| {
            let to = dims(&to)?;
            let shape = match compute_shape_with_onnx_rules(&from, &to, self.0.allowzero) {
                Err(_) if same_volume(&from, &to) => to,
                shape => shape.with_context(|| format!("Reshaping {from:?} to {to:?}"))?,
            };
            s.equals(&outputs[0].shape, shape)
        })
    }

    fn wire(
        &self,
        name: &str,
        model: &mut TypedModel,
        inputs: &[OutletId],
    ) -> TractResult<TVec<OutletId>> {
        let from = model.outlet_fact(inputs[0])?.shape.to_tvec();
        let to = model.outlet_fact(inputs[1])?.konst.as_deref().map(dims).transpose()?;
        let Some(to) = to.filter(|to| {
            to_axis_ops_with_onnx_rules(&from, to, self.0.allowzero).is_err()
                && same_volume(&from, to)
        }) else {
            return self.0.wire(name, model, inputs);
        };
        let kept = from.iter().zip(&to).take_while(|(from, to)| from == to).count();
        model.wire_node(
            name,
            AxisOp::Reshape(kept, from[kept..].into(), to[kept..].into()),
            &inputs[..1],
        )
    }
}
