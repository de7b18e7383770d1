//! Uses an op of tract's importer, or of the user's, on inputs that are already typed.

use tract_onnx::pb::NodeProto;
use tract_onnx::tract_core::ops::cast::Cast;
use tract_onnx::tract_core::ops::konst::Const;
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::errors::AcrossTract;

use crate::{Builder, Lowering};

#[derive(Debug, Clone)]
pub(crate) struct Delegate {
    op: Box<dyn InferenceOp>,
    outputs: usize,
}

impl Delegate {
    pub(crate) fn new(op: Box<dyn InferenceOp>, node: &NodeProto) -> Self {
        Delegate { op, outputs: node.output.iter().filter(|name| !name.is_empty()).count() }
    }

    /// The typed model of the op alone. Its inputs are those that are not constant.
    fn alone(
        &self,
        builder: &Builder,
        inputs: &[OutletId],
        analyse: bool,
    ) -> TractResult<TypedModel> {
        let symbols = builder.model.symbols.clone();
        let mut source = InferenceModel { symbols: symbols.clone(), ..InferenceModel::default() };
        let mut target = TypedModel { symbols, ..TypedModel::default() };
        let (mut wires, mut mapping) = (tvec![], HashMap::new());
        for (slot, &input) in inputs.iter().enumerate() {
            let (name, fact) = (format!("input{slot}"), builder.fact(input));
            let (wire, typed) = match &fact.konst {
                Some(value) => {
                    let op =
                        Const::new_with_opt_exotic_fact(value.clone(), fact.exotic_fact.clone())?;
                    let wire = source.add_node(&name, op.clone(), tvec![fact.into()])?.into();
                    (wire, target.add_node(name, op, tvec![fact.clone()])?.into())
                }
                None => (
                    source.add_source(&name, fact.without_value().into())?,
                    target.add_source(name, fact.without_value())?,
                ),
            };
            wires.push(wire);
            mapping.insert(wire, typed);
        }
        let id = source.add_node(
            "op",
            self.op.clone(),
            tvec![InferenceFact::default(); self.outputs],
        )?;
        for (slot, wire) in wires.into_iter().enumerate() {
            source.add_edge(wire, InletId::new(id, slot))?;
        }
        if analyse {
            source.outputs = (0..self.outputs).map(|slot| OutletId::new(id, slot)).collect();
            return source.into_typed();
        }
        target.outputs =
            self.op.to_typed(&source, source.node(id), &mut target, &mapping)?.to_vec();
        Ok(target)
    }
}

impl Lowering for Delegate {
    fn lower(&self, builder: &mut Builder, inputs: &[OutletId]) -> TractResult<TVec<OutletId>> {
        // The op's rules refuse symbolic dimensions that they cannot prove equal. Its wiring may
        // still succeed, and the builder then adds the checks.
        let is_symbolic = inputs.iter().any(|&input| !builder.fact(input).shape.is_concrete());
        let alone = self
            .alone(builder, inputs, true)
            .or_else(|error| match is_symbolic {
                true => self.alone(builder, inputs, false).map_err(|_| error),
                false => Err(error),
            })
            .without_wrappers()?;
        let variable = inputs.iter().copied().filter(|&input| builder.konst(input).is_none());
        let mut wires: HashMap<_, _> = alone.inputs.iter().copied().zip(variable).collect();
        for node in alone.eval_order()?.into_iter().map(|id| alone.node(id)) {
            if TypedModel::is_source(&node.op) {
                continue;
            }
            let dims = node
                .inputs
                .first()
                .and_then(|&input| alone.outlet_fact(input).ok()?.konst.as_ref());
            let outputs =
                match (node.op_as::<Cast>(), dims.filter(|dims| dims.datum_type().is_tdim())) {
                    (Some(cast), Some(dims)) if !cast.to.is_tdim() => {
                        tvec![builder.dims_as(
                            dims.try_as_plain_ram()?.as_slice()?,
                            dims.shape(),
                            cast.to
                        )?]
                    }
                    _ => {
                        let inputs: TVec<_> =
                            node.inputs.iter().map(|input| wires[input]).collect();
                        builder.wire_all(node.op.clone(), &inputs)?
                    }
                };
            wires.extend((0..).map(|slot| OutletId::new(node.id, slot)).zip(outputs));
        }
        let as_data = |output: &OutletId| match builder.datum_type(wires[output]) {
            DatumType::TDim => builder.cast(wires[output], DatumType::I64),
            _ => Ok(wires[output]),
        };
        alone.outputs.iter().map(as_data).collect()
    }
}
