//! The wrapper that keeps tract's rewrites away from its ops.
//!
//! tract's optimiser finds what to rewrite by an op's type, and some of its rewrites are wrong. It
//! does not know [`Sealed`], so it leaves such a node as it stands. The rewrites that do run are in
//! [`rewrites`](crate::rewrites).

mod batch;
mod gru;
mod reading;
mod scan;
mod state;

use std::sync::OnceLock;

use tract_nnef::internal::translator::Translate;
use tract_nnef::internal::*;
use tract_nnef::tract_core::floats::FloatPrecisionTranslator;
use tract_nnef::tract_core::ops::cast::Cast;
use tract_nnef::tract_core::ops::dummy::Dummy;
use tract_nnef::tract_core::ops::einsum::EinSum;
use tract_nnef::tract_core::ops::konst::Const;
use tract_nnef::tract_core::ops::scan::Scan;
use tract_nnef::tract_core::ops::source::TypedSource;

use crate::limit::max_tensor_bytes;
use crate::mended::Mended;
use crate::room::Size;
use crate::{ops, rewrites};
pub use reading::seal_node;
pub use scan::ScanState;

/// One of tract's ops, which is evaluated rightly and which no rewrite of tract's touches.
#[derive(Debug, Clone)]
pub struct Sealed {
    op: Box<dyn TypedOp>,
    mended: Mended,
    input_count: usize,
    /// Whether an input was `f32` when it was sealed. If all floats are `f16` now, tract's
    /// `f32_to_f16` has converted the graph around it.
    took_f32: bool,
    /// Whether the graph has been optimised for running.
    is_optimised: bool,
    /// The plan of a Scan's body.
    body: OnceLock<scan::Body>,
}

/// Whether tract may see the op as it is. These are the ops that its transforms must recognise,
/// whose rewrites are listed, and those that draw or are this crate's.
pub fn needs_no_seal(op: &dyn TypedOp) -> bool {
    op.is::<Const>()
        || op.is::<TypedSource>()
        || op.is::<Cast>()
        || op.is::<Dummy>()
        || op.is::<Sealed>()
        || op.is::<batch::Batched>()
        || op.is::<crate::fast::Fast>()
        || op.validation() == Validation::Random
        || ops::is_ours(op)
}

/// The op that is safe to put in a graph, for inputs of these facts.
pub fn seal(op: impl Into<Box<dyn TypedOp>>, inputs: &[&TypedFact]) -> Box<dyn TypedOp> {
    let op = op.into();
    if needs_no_seal(&*op) { op } else { Box::new(Sealed::new(op, inputs)) }
}

/// Reads a node's op through its seal, if it has one.
pub trait Inner {
    /// The op.
    fn inner(&self) -> &dyn TypedOp;

    /// The op, if it has this type, for changing.
    fn inner_as_mut<O: TypedOp>(&mut self) -> Option<&mut O>;

    /// The op, if it has this type.
    fn inner_as<O: TypedOp>(&self) -> Option<&O> {
        self.inner().downcast_ref()
    }

    /// Whether the op has this type.
    fn inner_is<O: TypedOp>(&self) -> bool {
        self.inner().is::<O>()
    }
}

impl Inner for TypedNode {
    fn inner(&self) -> &dyn TypedOp {
        self.op_as::<Sealed>().map_or(&*self.op, |sealed| &*sealed.op)
    }

    fn inner_as_mut<O: TypedOp>(&mut self) -> Option<&mut O> {
        if !self.op_is::<Sealed>() {
            return self.op_as_mut();
        }
        let sealed = self.op_as_mut::<Sealed>().filter(|sealed| sealed.op.is::<O>())?;
        sealed.body = OnceLock::new();
        sealed.op.downcast_mut()
    }
}

impl Sealed {
    pub(crate) fn new(op: Box<dyn TypedOp>, inputs: &[&TypedFact]) -> Self {
        Sealed {
            mended: Mended::of(&*op),
            op,
            input_count: inputs.len(),
            took_f32: inputs.iter().any(|input| input.datum_type == DatumType::F32),
            is_optimised: false,
            body: OnceLock::new(),
        }
    }

    pub(crate) fn optimised(self) -> Self {
        Sealed { is_optimised: true, ..self }
    }

    fn with_op(&self, op: Box<dyn TypedOp>) -> Self {
        Sealed { mended: Mended::of(&*op), op, body: OnceLock::new(), ..*self }
    }

    /// The op that `f32_to_f16` would have made of it, if that has converted its inputs. Only a
    /// product and a Scan hold a type of their own.
    fn halved(&self, inputs: &[&TypedFact]) -> TractResult<Option<Box<dyn TypedOp>>> {
        let is_half = |fact: &TypedFact| fact.datum_type == DatumType::F16;
        if let Some(op) = self.op.downcast_ref::<EinSum>() {
            rule_if!(self.took_f32 && op.operating_dt == DatumType::F32);
            rule_if!(inputs.iter().filter(|input| input.is_plain()).all(|input| is_half(input)));
            return Ok(Some(Box::new(EinSum { operating_dt: DatumType::F16, ..op.clone() })));
        }
        rule_if_some!(op = self.op.downcast_ref::<Scan>());
        rule_if!(inputs.iter().enumerate().any(|(slot, input)| {
            is_half(input)
                && op.body.input_fact(slot).is_ok_and(|own| own.datum_type == DatumType::F32)
        }));
        let translator = FloatPrecisionTranslator::new(DatumType::F32, DatumType::F16);
        Ok(Some(Box::new(Scan { body: translator.translate_model(&op.body)?, ..op.clone() })))
    }

    /// tract's op, as it would stand in a graph without seals.
    pub fn unsealed(&self, inputs: &[&TypedFact]) -> TractResult<Box<dyn TypedOp>> {
        Ok(self.halved(inputs)?.unwrap_or_else(|| self.op.clone()))
    }
}

impl PartialEq for Sealed {
    fn eq(&self, other: &Self) -> bool {
        *self.op == *other.op && self.took_f32 == other.took_f32
    }
}

impl Eq for Sealed {}

impl Op for Sealed {
    fn name(&self) -> StaticName {
        self.op.name()
    }

    fn info(&self) -> TractResult<Vec<String>> {
        self.op.info()
    }

    fn validation(&self) -> Validation {
        self.op.validation()
    }

    fn mints_runtime_symbols(&self) -> bool {
        self.op.mints_runtime_symbols()
    }

    fn required_bound_symbols(&self, inputs: &[&TypedFact]) -> TVec<Symbol> {
        self.op.required_bound_symbols(inputs)
    }

    op_as_typed_op!();
}

impl EvalOp for Sealed {
    fn eval(&self, ctx: &EvalContext, inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        self.mended.eval(&*self.op, self.took_f32, ctx, inputs)
    }

    fn eval_out_of_plan(&self, inputs: TVec<TValue>) -> TractResult<Option<TVec<TValue>>> {
        // tract's constant folding hands a node every output of the one before, read or not.
        rule_if!(inputs.len() == self.input_count);
        // A few small constants can ask for any amount of memory.
        for result in crate::mended::result_facts(&*self.op, &inputs)?.unwrap_or_default() {
            Size::of(&result).check(&SymbolValues::default(), &inputs, max_tensor_bytes())?;
        }
        match self.mended.changes_nothing() {
            true => self.op.eval_out_of_plan(inputs),
            false => self.eval(&EvalContext::out_of_plan(), inputs).map(Some),
        }
    }

    fn forwards_input(&self) -> Option<usize> {
        self.op.forwards_input()
    }

    fn state(&self, ctx: &EvalContext) -> TractResult<Option<Box<dyn OpState>>> {
        if let Some(op) = self.op.downcast_ref::<Scan>() {
            return Ok(Some(Box::new(ScanState::new(op, &self.body)?)));
        }
        Ok(self.op.state(ctx)?.map(|state| Box::new(state::SealedState(state)) as _))
    }

    fn drop_session(&self, session: SessionId, node_id: usize) {
        self.op.drop_session(session, node_id);
    }
}

impl TypedOp for Sealed {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        let halved = self.halved(inputs)?;
        let mut facts = halved.as_ref().unwrap_or(&self.op).output_facts(inputs)?;
        facts.iter_mut().for_each(|fact| forget_guesses(&*self.op, fact));
        Ok(facts)
    }

    fn axes_mapping(
        &self,
        inputs: &[&TypedFact],
        outputs: &[&TypedFact],
    ) -> TractResult<AxesMapping> {
        self.op.axes_mapping(inputs, outputs)
    }

    fn cost(&self, inputs: &[&TypedFact]) -> TractResult<TVec<(Cost, TDim)>> {
        self.op.cost(inputs)
    }

    fn declutter(
        &self,
        model: &TypedModel,
        node: &TypedNode,
    ) -> TractResult<Option<TypedModelPatch>> {
        rule_if!(!self.is_optimised);
        let op = match (self.halved(&model.node_input_facts(node.id)?)?, self.op.downcast_ref()) {
            (Some(halved), _) => halved,
            (_, Some(op @ Scan { decluttered: false, .. })) => {
                let mut op = Scan { decluttered: true, ..op.clone() };
                rewrites::simplify(&mut op.body)?;
                Box::new(op)
            }
            _ => return rewrites::without_needless_op(model, node),
        };
        TypedModelPatch::replace_single_op(model, node, &node.inputs, self.with_op(op)).map(Some)
    }

    fn codegen(&self, model: &TypedModel, _: &TypedNode) -> TractResult<Option<TypedModelPatch>> {
        rule_if!(!self.is_optimised);
        rewrites::optimising_patch(model).map(Some)
    }

    fn change_axes(
        &self,
        model: &TypedModel,
        node: &TypedNode,
        io: InOut,
        change: &AxisOp,
    ) -> TractResult<Option<AxisChangeConsequence>> {
        // This is the request by which `batchify` adds its axis. Any other is a rewrite.
        rule_if!(matches!(io, InOut::In(_)) && *change == AxisOp::Add(0));
        batch::host(self, model, node, io)
    }

    fn set_symbols(
        &self,
        source: &TypedModel,
        node: &TypedNode,
        target: &mut TypedModel,
        mapping: &HashMap<OutletId, OutletId>,
        values: &HashMap<Symbol, TDim>,
    ) -> TractResult<TVec<OutletId>> {
        let op = self.unsealed(&source.node_input_facts(node.id)?)?;
        // tract's op sees no constant here, or it would be evaluated without its remedy.
        let (mut scratch, mut sources) = (TypedModel::default(), HashMap::new());
        for (slot, input) in node.inputs.iter().enumerate() {
            let fact = target.outlet_fact(mapping[input])?;
            let fact =
                if self.mended.changes_nothing() { fact.clone() } else { fact.without_value() };
            sources.insert(*input, scratch.add_source(format!("{}.{slot}", node.name), fact)?);
        }
        let unsealed = TypedNode { op, ..node.clone() };
        scratch.outputs = (unsealed.op)
            .set_symbols(source, &unsealed, &mut scratch, &sources, values)?
            .into_vec();
        let inputs: TVec<_> = node.inputs.iter().map(|input| mapping[input]).collect();
        crate::graph::insert(target, &scratch, &inputs, seal)
    }

    as_op!();
}

/// Drops what tract's op claims to know of its result's values. tract folds nodes on such claims,
/// and it follows an integer through float ops as if it stayed one.
fn forget_guesses(op: &dyn TypedOp, fact: &mut TypedFact) {
    (fact.konst, fact.uniform_tdim, fact.region_of_interest) = (None, None, None);
    if !ops::moves_elements(op) {
        fact.uniform = None;
    }
}
