//! tract's Pad takes only amounts that are numbers. With a symbolic amount, constant padding is a
//! concatenation with blocks of the constant. Such an amount must not turn out negative.

use tract_onnx::model::{ParsingContext, optional_inputs};
use tract_onnx::pb::NodeProto;
use tract_onnx::tract_hir::internal::*;
use tract_onnx::tract_hir::tract_core::ops::array::{MultiBroadcastTo, TypedConcat};

use crate::node::dims;
use crate::{Converted, stock};

pub(super) fn convert(ctx: &ParsingContext, node: &NodeProto) -> Converted {
    let (op, closures) = stock(ctx, node)?;
    let is_constant = node.get_attr_opt("mode")?.is_none_or(|mode: &str| mode == "constant");
    let Some(stock) = op.as_op().downcast_ref::<Box<dyn Expansion>>().filter(|_| is_constant)
    else {
        return Ok((op, closures));
    };
    let mut optional = optional_inputs(node).skip(2);
    Ok((
        expand(SymbolicPad {
            stock: stock.clone(),
            value_input: optional.next().flatten(),
            axes_input: optional.next().flatten(),
        }),
        closures,
    ))
}

#[derive(Debug, Clone)]
struct SymbolicPad {
    stock: Box<dyn Expansion>,
    value_input: Option<usize>,
    axes_input: Option<usize>,
}

impl Expansion for SymbolicPad {
    fn name(&self) -> StaticName {
        "Pad".into()
    }

    fn rules<'r, 'p: 'r, 's: 'r>(
        &'s self,
        s: &mut Solver<'r>,
        inputs: &'p [TensorProxy],
        outputs: &'p [TensorProxy],
    ) -> InferenceResult {
        Expansion::rules(&*self.stock, s, inputs, outputs)
    }

    fn wire(
        &self,
        name: &str,
        model: &mut TypedModel,
        inputs: &[OutletId],
    ) -> TractResult<TVec<OutletId>> {
        let constant =
            |slot: usize| model.outlet_fact(inputs[slot])?.konst.as_deref().map(dims).transpose();
        let Some(amounts) =
            constant(1)?.filter(|amounts| amounts.iter().any(|amount| amount.as_i64().is_none()))
        else {
            return self.stock.wire(name, model, inputs);
        };
        let fact = model.outlet_fact(inputs[0])?.clone();
        let axes: Vec<usize> = match self.axes_input {
            None => (0..fact.rank()).collect(),
            Some(slot) => {
                let axes = constant(slot)?.context("the axes of Pad must be constant")?;
                axes.iter()
                    .map(|axis| Ok(axis.to_i64()?.rem_euclid(fact.rank() as i64) as usize))
                    .collect::<TractResult<_>>()?
            }
        };
        ensure!(amounts.len() == 2 * axes.len(), "Pad needs two amounts per axis");
        let value = match self.value_input {
            Some(slot) => inputs[slot],
            None => {
                model.add_const(format!("{name}.zero"), Tensor::zero_scalar_dt(fact.datum_type)?)?
            }
        };

        let mut padded = inputs[0];
        for (position, &axis) in axes.iter().enumerate() {
            let mut parts = tvec![padded];
            for (side, amount) in [&amounts[position], &amounts[position + axes.len()]]
                .into_iter()
                .enumerate()
                .filter(|(_, amount)| amount.as_i64() != Some(0))
            {
                ensure!(
                    amount.as_i64().is_none_or(|amount| amount > 0),
                    "Pad cannot mix symbolic and negative amounts"
                );
                let mut shape = model.outlet_fact(padded)?.shape.clone();
                shape.set(axis, amount.clone());
                let block = model.wire_node(
                    format!("{name}.block-{axis}-{side}"),
                    MultiBroadcastTo::new(shape),
                    &[value],
                )?[0];
                parts.insert(side * parts.len(), block);
            }
            if parts.len() > 1 {
                padded = model.wire_node(
                    format!("{name}.axis-{axis}"),
                    TypedConcat::new(axis),
                    &parts,
                )?[0];
            }
        }
        Ok(tvec![padded])
    }
}
