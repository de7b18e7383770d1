//! Adds typed ops to a model, sealed, and with the checks that they need.

mod body;

mod known;
mod math;
mod moves;
mod shapes;

use tract_onnx::tract_core::ops::binary::TypedBinOp;

use tract_onnx::tract_core::optim::CONST_FOLD_MEM_BUDGET;
use tract_onnx::tract_core::tract_data::TooEarly;
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::graph;
use tract_random_engine::ops::Barrier;
use tract_random_engine::sealed::seal;

pub use body::Body;
pub(crate) use body::finish;
pub use shapes::{Extent, input_symbols};

/// Wires the ops of one ONNX node.
///
/// It keeps no state of its own: all that it knows is read off the model, so that it works just as
/// well when tract's importer calls it for one node at a time.
pub struct Builder<'m> {
    /// The model under construction.
    pub model: &'m mut TypedModel,
    name: &'m str,
}

impl<'m> Builder<'m> {
    /// A builder whose nodes' names start with `name`.
    pub fn new(model: &'m mut TypedModel, name: &'m str) -> Self {
        Builder { model, name }
    }

    /// The start of its nodes' names.
    pub fn name(&self) -> &'m str {
        self.name
    }

    /// What is known of a value.
    pub fn fact(&self, value: OutletId) -> &TypedFact {
        &self.model.nodes[value.node].outputs[value.slot].fact
    }

    /// A value's shape.
    pub fn shape(&self, value: OutletId) -> TVec<TDim> {
        self.fact(value).shape.to_tvec()
    }

    /// A value's rank.
    pub fn rank(&self, value: OutletId) -> usize {
        self.fact(value).shape.len()
    }

    /// A value's length along one axis.
    pub fn dim(&self, value: OutletId, axis: usize) -> TractResult<TDim> {
        let shape = &self.fact(value).shape;
        shape
            .get(axis)
            .cloned()
            .with_context(|| format!("an input of shape [{shape:?}] has no axis {axis}"))
    }

    /// A value's element type.
    pub fn datum_type(&self, value: OutletId) -> DatumType {
        self.fact(value).datum_type
    }

    /// A value's tensor, if it is constant.
    pub fn konst(&self, value: OutletId) -> Option<Arc<Tensor>> {
        self.fact(value).konst.clone()
    }

    /// Adds a constant.
    pub fn constant(&mut self, tensor: impl IntoArcTensor) -> TractResult<OutletId> {
        graph::add_constant(self.model, self.name, tensor)
    }

    /// Adds an op, and gives its first output.
    pub fn wire(
        &mut self,
        op: impl Into<Box<dyn TypedOp>>,
        inputs: &[OutletId],
    ) -> TractResult<OutletId> {
        Ok(self.wire_all(op, inputs)?[0])
    }

    /// Adds an op, or its result if its inputs are small constants.
    pub fn wire_all(
        &mut self,
        op: impl Into<Box<dyn TypedOp>>,
        inputs: &[OutletId],
    ) -> TractResult<TVec<OutletId>> {
        let (op, mut inputs) = (op.into(), TVec::from(inputs));
        if op.is::<TypedBinOp>() {
            self.broadcast(&mut inputs)?;
        }
        let op = seal(op, &graph::facts(self.model, &inputs)?);
        self.wire_unsealed(op, &inputs)
    }

    /// [`wire_all`](Self::wire_all) for an op of ours, which tract may see.
    pub fn wire_unsealed(
        &mut self,
        op: impl Into<Box<dyn TypedOp>>,
        inputs: &[OutletId],
    ) -> TractResult<TVec<OutletId>> {
        let op = op.into();
        let facts = op.output_facts(&graph::facts(self.model, inputs)?)?;
        match self.fold(&*op, inputs, &facts)? {
            Some(tensors) => {
                tensors.into_iter().map(|tensor| self.constant(tensor.into_arc_tensor())).collect()
            }
            None => {
                let name = format!("{}.n{}", self.name, self.model.nodes.len());
                graph::add_with_facts(self.model, name, op, inputs, facts)
            }
        }
    }

    /// The op's result, if it is known now.
    fn fold(
        &self,
        op: &dyn TypedOp,
        inputs: &[OutletId],
        facts: &[TypedFact],
    ) -> TractResult<Option<TVec<TValue>>> {
        let is_small = |fact: &TypedFact| {
            let bytes = |shape: &[usize]| {
                shape.iter().try_fold(fact.datum_type.size_of() as u64, |bytes, &len| {
                    bytes.checked_mul(len as u64)
                })
            };
            fact.is_plain()
                && fact
                    .shape
                    .as_concrete()
                    .and_then(bytes)
                    .is_some_and(|bytes| bytes <= CONST_FOLD_MEM_BUDGET)
        };
        // A constant in a barrier's place would let its readers run before their symbols have values.
        rule_if!(!inputs.is_empty() && !op.is::<Barrier>() && facts.iter().all(is_small));
        if op.validation() != Validation::Random
            && facts.iter().all(|fact| fact.shape.contains(&0.into()))
        {
            let empty = |fact: &TypedFact| {
                Ok(Tensor::zero_dt(fact.datum_type, fact.shape.as_concrete().unwrap_or_default())?
                    .into_tvalue())
            };
            return facts.iter().map(empty).collect::<TractResult<_>>().map(Some);
        }
        rule_if_some!(tensors = self.small_constants(inputs));
        match op.eval_out_of_plan(tensors) {
            Err(error) if error.root_cause().is::<TooEarly>() => Ok(None),
            result => result,
        }
    }

    fn small_constants(&self, inputs: &[OutletId]) -> Option<TVec<TValue>> {
        let is_small = |tensor: &Arc<Tensor>| {
            tensor.is_plain_ram()
                && (tensor.len() * tensor.datum_type().size_of()) as u64 <= CONST_FOLD_MEM_BUDGET
        };
        inputs
            .iter()
            .map(|&input| self.konst(input).filter(is_small).map(IntoTValue::into_tvalue))
            .collect()
    }
}
