//! Mends some of tract's ops once its optimiser is done with them, which it would not be if they
//! were wrapped from the start.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::cnn::{Conv, Deconv};
use tract_nnef::tract_core::ops::einsum::EinSum;
use tract_nnef::tract_core::ops::einsum::einsum_matmul::EinSumMatMul;
use tract_nnef::tract_core::ops::gru_seq::GruSeq;
use tract_nnef::tract_core::ops::matmul::pack::OptMatMulPack;
use tract_nnef::tract_core::ops::scan::{OptScan, Scan};

use crate::recurrence::Guarded;

/// Gives its input. When the model is optimised, it wraps the ops of its graph that need a guard,
/// and disappears.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GuardRequest;

pub(crate) fn is_recurrent(node: &TypedNode) -> bool {
    node.op_is::<Scan>() || node.op_is::<OptScan>() || node.op_is::<GruSeq>()
}

/// Whether the node is, or may become, a matrix product whose operands may be empty.
fn is_open_product(model: &TypedModel, node: &TypedNode) -> bool {
    let is_product = node.op_is::<EinSum>()
        || node.op_is::<EinSumMatMul>()
        || node.op_is::<Conv>()
        || node.op_is::<Deconv>()
        || node.op_is::<OptMatMulPack>();
    is_product
        && node
            .inputs
            .iter()
            .any(|&input| model.outlet_fact(input).is_ok_and(|fact| !fact.shape.is_concrete()))
}

/// Adds a [`GuardRequest`] to a graph that needs one and has none.
pub fn request_guards(model: &mut TypedModel) -> TractResult<()> {
    let is_needed =
        model.nodes.iter().any(|node| is_recurrent(node) || is_open_product(model, node));
    if !is_needed || model.nodes.iter().any(|node| node.op_is::<GuardRequest>()) {
        return Ok(());
    }
    let Some(&output) = model.outputs.first() else { return Ok(()) };
    let name = model.unique_name(format!("{}.guards", model.node(output.node).name)).into_owned();
    let fact = model.outlet_fact(output)?.without_value();
    let request = model.add_node(name, GuardRequest, tvec![fact])?;
    model.add_edge(output, InletId::new(request, 0))?;
    model.outputs[0] = request.into();
    Ok(())
}

impl Op for GuardRequest {
    fn name(&self) -> StaticName {
        "GuardRequest".into()
    }

    op_as_typed_op!();
}

impl EvalOp for GuardRequest {
    not_out_of_plan!();

    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        Ok(inputs)
    }
}

impl TypedOp for GuardRequest {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        let [input] = inputs else { bail!("it takes one input") };
        Ok(tvec![input.without_value()])
    }

    fn axes_mapping(
        &self,
        inputs: &[&TypedFact],
        outputs: &[&TypedFact],
    ) -> TractResult<AxesMapping> {
        AxesMapping::natural(inputs, outputs)
    }

    fn change_axes(
        &self,
        model: &TypedModel,
        node: &TypedNode,
        _: InOut,
        change: &AxisOp,
    ) -> TractResult<Option<AxisChangeConsequence>> {
        Ok(Some(AxisChangeConsequence::new(model, node, None, change)))
    }

    fn codegen(
        &self,
        model: &TypedModel,
        node: &TypedNode,
    ) -> TractResult<Option<TypedModelPatch>> {
        let (mut patch, mut waits) = (TypedModelPatch::default(), false);
        let mut replaced: HashMap<OutletId, OutletId> = HashMap::new();
        for other in model.eval_order()?.into_iter().map(|id| model.node(id)) {
            let guarded: Box<dyn TypedOp> = match other.op_as::<OptMatMulPack>() {
                _ if !is_recurrent(other) && !is_open_product(model, other) => continue,
                Some(pack) => Box::new(GuardedPack(pack.clone())),
                // tract has yet to lower this node.
                None if other.op_is::<Scan>() || other.op.codegen(model, other)?.is_some() => {
                    waits = true;
                    continue;
                }
                None if is_recurrent(other) => Box::new(Guarded(other.op.clone())),
                None => continue,
            };
            let tap = |input: &OutletId| {
                replaced.get(input).copied().map_or_else(|| patch.tap_model(model, *input), Ok)
            };
            let inputs = other.inputs.iter().map(tap).collect::<TractResult<TVec<_>>>()?;
            for output in patch.wire_node(&other.name, guarded, &inputs)? {
                replaced.insert(OutletId::new(other.id, output.slot), output);
                patch.shunt_outside(model, OutletId::new(other.id, output.slot), output)?;
            }
        }
        match (replaced.is_empty(), waits) {
            (false, _) => Ok(Some(patch)),
            (true, true) => Ok(None),
            (true, false) => TypedModelPatch::shunt_one_op(model, node),
        }
    }

    as_op!();
}

/// Packs an operand of a matrix product. tract reuses its buffer from run to run, and fails at that
/// if the operand is empty.
#[derive(Debug, Clone, PartialEq, Eq)]
struct GuardedPack(OptMatMulPack);

impl Op for GuardedPack {
    fn name(&self) -> StaticName {
        self.0.name()
    }

    op_as_typed_op!();
}

impl EvalOp for GuardedPack {
    op_out_of_plan!();

    fn eval(&self, ctx: &EvalContext, inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        if inputs[0].len() == 0 {
            self.0.eval(&EvalContext::out_of_plan(), inputs)
        } else {
            self.0.eval(ctx, inputs)
        }
    }

    fn drop_session(&self, session: SessionId, node_id: usize) {
        self.0.drop_session(session, node_id);
    }
}

impl TypedOp for GuardedPack {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        self.0.output_facts(inputs)
    }

    as_op!();
}
