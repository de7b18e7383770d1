//! How a [`Sealed`] op answers tract: its evaluation, its state, and the transforms that it allows.

mod batch;
mod gru;
mod reading;
mod scan;
mod state;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::scan::Scan;

use crate::limit::Limit;
use crate::room::Size;
use crate::sealed::{Sealed, needs_no_seal, seal};
use crate::{ops, rewrites};
pub use reading::seal_node;
pub use scan::ScanState;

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
            Size::of(&result).check(&SymbolValues::default(), &inputs, Limit::current())?;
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
