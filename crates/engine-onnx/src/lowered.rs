//! The inference op that stands for a node until its inputs are typed.

use std::fmt::Debug;

use tract_onnx::model::ParsingContext;
use tract_onnx::pb::NodeProto;
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::errors::guarded;

use crate::Builder;
use crate::axis_names::Misread;
use crate::refusal::{node_name, op_name, refusal};

/// Ops that take several steps, between which `f16` would overflow or lose digits. They are computed
/// in `f32`, and rounded once.
const IN_F32: &str = "Attention BatchNormalization Celu DFT Elu GRU Gelu GroupNormalization HardSigmoid \
    InstanceNormalization LSTM Mean Mish RNN STFT Selu Softsign Sum Swish \
    com.microsoft.Attention com.microsoft.BiasGelu com.microsoft.FastGelu com.microsoft.FusedConv \
    com.microsoft.FusedGemm com.microsoft.FusedMatMul com.microsoft.Gelu com.microsoft.MatMulBnb4 \
    com.microsoft.MatMulNBits com.microsoft.MultiHeadAttention com.microsoft.QuickGelu \
    com.microsoft.RotaryEmbedding com.microsoft.SkipLayerNormalization \
    com.microsoft.SkipSimplifiedLayerNormalization com.microsoft.DecoderMaskedMultiHeadAttention \
    com.microsoft.GatedRMSNorm com.microsoft.MRotaryEmbedding com.microsoft.MoE com.microsoft.QMoE \
    CausalConvWithState com.microsoft.CausalConvWithState";

/// How a node becomes typed ops.
pub trait Lowering: Debug + Send + Sync + 'static {
    /// Takes the inputs that the node names and then its closures, and gives the outputs it names.
    fn lower(&self, builder: &mut Builder, inputs: &[OutletId]) -> TractResult<TVec<OutletId>>;
}

/// The op that a converter returns for a node with this lowering.
pub fn lowered(
    ctx: &ParsingContext,
    node: &NodeProto,
    lowering: impl Lowering,
) -> Box<dyn InferenceOp> {
    Box::new(Lowered::new(ctx, node, lowering))
}

#[derive(Debug, Clone)]
pub(crate) struct Lowered {
    lowering: Arc<dyn Lowering>,
    pub(crate) name: String,
    pub(crate) op: String,
    outputs: usize,
    symbols: SymbolScope,
    misread: Vec<Misread>,
    /// The inputs that inference last saw, since it visits each node several times.
    analysed: Option<TVec<InferenceFact>>,
}

impl Lowered {
    pub(crate) fn new(ctx: &ParsingContext, node: &NodeProto, lowering: impl Lowering) -> Self {
        Lowered {
            lowering: Arc::new(lowering),
            name: node_name(node).into(),
            op: op_name(node),
            outputs: node.output.iter().filter(|name| !name.is_empty()).count(),
            symbols: ctx.template.symbols.clone(),
            misread: Misread::of(ctx, node),
            analysed: None,
        }
    }

    /// Adds the node's ops to a model. The last one is called `name`.
    pub(crate) fn wire(
        &self,
        model: &mut TypedModel,
        name: &str,
        inputs: &[OutletId],
    ) -> TractResult<TVec<OutletId>> {
        let wire = || {
            let first_new = model.nodes.len();
            let mut builder = Builder::new(model, name);
            let outputs = match IN_F32.split_whitespace().any(|op| op == self.op) {
                true => {
                    builder.all_widened(inputs, |builder, wide| self.lowering.lower(builder, wide))
                }
                false => self.lowering.lower(&mut builder, inputs),
            }?;
            ensure!(
                outputs.len() == self.outputs,
                "it gives {} outputs, not {}",
                outputs.len(),
                self.outputs
            );
            let outputs: TVec<_> = outputs
                .into_iter()
                .map(|output| builder.with_short_dims(output))
                .collect::<TractResult<_>>()?;
            if let Some(output) = outputs.first().filter(|output| output.node >= first_new)
                && !model.nodes[first_new..].iter().any(|node| node.name == name)
            {
                model.node_mut(output.node).name = name.into();
            }
            Ok(outputs)
        };
        guarded(wire).map_err(|error| {
            let shapes = inputs
                .iter()
                .filter_map(|&input| Some(model.outlet_fact(input).ok()?.shape.to_tvec()));
            refusal(error, [&self.name, &self.op], shapes)
        })
    }

    /// A model of this node alone.
    fn alone(
        &self,
        inputs: impl Iterator<Item = TractResult<TypedFact>>,
    ) -> TractResult<TypedModel> {
        let mut model = TypedModel { symbols: self.symbols.clone(), ..TypedModel::default() };
        let mut wires = tvec![];
        for (slot, fact) in inputs.enumerate() {
            wires.push(model.add_source(format!("{}.input{slot}", self.name), fact?)?);
        }
        model.outputs = self.wire(&mut model, &self.name, &wires)?.to_vec();
        Ok(model)
    }
}

impl PartialEq for Lowered {
    fn eq(&self, _: &Self) -> bool {
        false
    }
}

impl Eq for Lowered {}

impl Op for Lowered {
    fn name(&self) -> StaticName {
        self.op.clone().into()
    }

    not_a_typed_op!();
}

impl EvalOp for Lowered {
    not_out_of_plan!();

    /// tract replaces a stateless node by the value that it inferred, which may rest on a wrong hint.
    fn state(&self, _: &EvalContext) -> TractResult<Option<Box<dyn OpState>>> {
        Ok(Some(Box::new(TypedPerRun)))
    }

    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        let facts = inputs.iter().map(|input| input.clone().into_arc_tensor().try_into());
        self.alone(facts)?.into_runnable()?.run(inputs)
    }
}

/// Serves a plan that is made straight from an inference model.
#[derive(Debug, Clone)]
struct TypedPerRun;

impl OpState for TypedPerRun {
    fn eval(
        &mut self,
        ctx: &EvalContext,
        op: &dyn Op,
        inputs: TVec<TValue>,
    ) -> TractResult<TVec<TValue>> {
        op.eval(ctx, inputs)
    }

    fn reset_lanes(&mut self, _: &[LaneId]) -> TractResult<()> {
        Ok(())
    }
}

impl InferenceOp for Lowered {
    /// Typing does not use these facts. They serve other converters and callers of `analyse`, so
    /// whatever fails or contradicts the file's hints is left open.
    fn infer_facts(
        &mut self,
        inputs: TVec<&InferenceFact>,
        outputs: TVec<&InferenceFact>,
        _: TVec<&InferenceFact>,
    ) -> TractResult<(TVec<InferenceFact>, TVec<InferenceFact>, TVec<InferenceFact>)> {
        let mut inputs: TVec<_> = inputs.into_iter().cloned().collect();
        self.misread.iter().for_each(|axis| axis.fill(&mut inputs));
        let mut outputs: TVec<_> = outputs.into_iter().cloned().collect();
        if self.analysed.as_ref() != Some(&inputs)
            && let Ok(model) = self.alone(inputs.iter().map(TypedFact::try_from))
        {
            let given = crate::input_symbols(&model);
            for (output, outlet) in outputs.iter_mut().zip(&model.outputs) {
                let typed = model.outlet_fact(*outlet)?;
                let dims = typed.shape.iter().map(|dim| {
                    match dim.symbols().iter().all(|symbol| given.contains(symbol)) {
                        true => dim.clone().into(),
                        false => GenericFactoid::Any,
                    }
                });
                let inferred =
                    InferenceFact::from(typed).with_shape(ShapeFactoid::closed(dims.collect()));
                if let Ok(unified) = output.unify(&inferred) {
                    *output = unified;
                }
            }
        }
        self.analysed = Some(inputs.clone());
        Ok((inputs, outputs, tvec![]))
    }

    fn nboutputs(&self) -> TractResult<usize> {
        Ok(self.outputs)
    }

    fn to_typed(
        &self,
        _: &InferenceModel,
        node: &InferenceNode,
        target: &mut TypedModel,
        mapping: &HashMap<OutletId, OutletId>,
    ) -> TractResult<TVec<OutletId>> {
        let inputs: TVec<_> = node.inputs.iter().map(|input| mapping[input]).collect();
        self.misread.iter().for_each(|axis| axis.correct(target, &inputs));
        self.wire(target, &target.unique_name(&*node.name), &inputs)
    }

    as_op!();
}
