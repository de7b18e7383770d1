//! An If whose branches keep their state, which tract's own does not.

use std::ops::Range;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::konst::Const;
use tract_nnef::tract_core::ops::logic::IfThenElse;
use tract_random_engine::graph::insert;

use super::running::{self, BodyState, Planned, Plans, Stage};
use super::{Editable, carry_nothing};

/// One branch of an [`If`].
#[derive(Debug, Clone)]
pub struct Branch {
    /// The graph that it runs.
    pub body: TypedModel,
    /// For each input of the body, the input of the `If` that feeds it. Input 0 is the condition.
    pub inputs: Vec<usize>,
}

impl Branch {
    /// tract leaves a captured constant as an input whose fact holds the value, which transforms
    /// then fail to convert.
    fn with_constants_inlined(mut body: TypedModel, slots: Vec<usize>) -> Branch {
        let mut inputs = Vec::new();
        for (source, slot) in std::mem::take(&mut body.inputs).into_iter().zip(slots) {
            let node = body.node_mut(source.node);
            if let Some(Ok(constant)) = node.outputs[0].fact.konst.clone().map(Const::new) {
                node.op = Box::new(constant);
            } else {
                body.inputs.push(source);
                inputs.push(slot);
            }
        }
        Branch { body, inputs }
    }
}

/// Runs one of two graphs, by a boolean. Each session keeps a session of both, so random nodes in
/// them draw afresh on every evaluation, and seeds and saved state reach them.
#[derive(Debug, Clone)]
pub struct If {
    branches: [Branch; 2],
    plans: Plans,
}

impl If {
    /// The branches must give the same types and shapes. A length that differs between them is a
    /// symbol that each branch defines.
    pub fn new(then_branch: Branch, else_branch: Branch) -> Self {
        let mut branches = [then_branch, else_branch];
        branches.iter_mut().for_each(|branch| carry_nothing(&mut branch.body.nodes));
        If { branches, plans: Plans::default() }
    }

    /// The branch for true, and the one for false.
    pub fn branches(&self) -> &[Branch; 2] {
        &self.branches
    }

    pub(super) fn run(
        &self,
        state: &mut BodyState,
        ctx: &EvalContext,
        inputs: &[TValue],
    ) -> TractResult<TVec<TValue>> {
        let taken = usize::from(!inputs[0].cast_to_scalar::<bool>()?);
        let inputs = self.branches[taken].inputs.iter().map(|&slot| inputs[slot].clone());
        state.run(taken, ctx, inputs.collect())
    }

    /// Replaces the node by the branch that a constant condition takes.
    fn inline(
        &self,
        model: &TypedModel,
        node: &TypedNode,
        condition: bool,
    ) -> TractResult<TypedModelPatch> {
        let Branch { body, inputs } = &self.branches[usize::from(!condition)];
        let mut body = body.clone();
        body.nodes.iter_mut().for_each(|own| own.name = format!("{}.{}", node.name, own.name));
        let inputs = Vec::from_iter(inputs.iter().map(|&slot| node.inputs[slot]));
        let outputs =
            Vec::from_iter((0..node.outputs.len()).map(|slot| OutletId::new(node.id, slot)));
        let wire =
            |patch: &mut TypedModelPatch, taps: &[OutletId]| insert(patch, &body, taps, |op, _| op);
        TypedModelPatch::rewire(model, &inputs, &outputs, &wire)
    }
}

impl Editable for If {
    fn bodies_mut(&mut self) -> TVec<&mut TypedModel> {
        self.plans = Plans::default();
        self.branches.iter_mut().map(|branch| &mut branch.body).collect()
    }

    fn capture(&mut self, slots: Range<usize>) {
        self.branches.iter_mut().for_each(|branch| branch.inputs.extend(slots.clone()));
    }
}

impl Planned for If {
    fn plans(&self) -> &Plans {
        &self.plans
    }

    fn plans_mut(&mut self) -> &mut Plans {
        &mut self.plans
    }
}

impl From<IfThenElse> for If {
    fn from(stock: IfThenElse) -> Self {
        If::new(
            Branch::with_constants_inlined(stock.then_body, stock.then_input_mapping),
            Branch::with_constants_inlined(stock.else_body, stock.else_input_mapping),
        )
    }
}

/// No two compare equal, so tract never merges them.
impl PartialEq for If {
    fn eq(&self, _: &Self) -> bool {
        false
    }
}

impl Eq for If {}

impl Op for If {
    fn name(&self) -> StaticName {
        "If".into()
    }

    fn mints_runtime_symbols(&self) -> bool {
        true
    }

    fn required_bound_symbols(&self, _: &[&TypedFact]) -> TVec<Symbol> {
        self.branches.iter().flat_map(|branch| running::mentioned_symbols(&branch.body)).collect()
    }

    op_as_typed_op!();
}

impl EvalOp for If {
    not_out_of_plan!();

    fn state(&self, _: &EvalContext) -> TractResult<Option<Box<dyn OpState>>> {
        self.plans.spawn(self.branches.iter().map(|branch| &branch.body))
    }
}

impl TypedOp for If {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        let condition = inputs.first().context("If needs a condition")?;
        ensure!(
            condition.datum_type == DatumType::Bool && condition.shape.volume().is_one(),
            "the condition must be one bool, not {condition:?}"
        );
        let facts = self.branches.each_ref().map(|Branch { body, inputs: slots }| {
            ensure!(
                body.inputs.len() == slots.len() && slots.iter().all(|&slot| slot < inputs.len()),
                "a branch's inputs do not match the If's"
            );
            // A new fact, since a value that is constant in one branch is not constant for the If.
            let fresh = |output: &OutletId| {
                body.outlet_fact(*output).map(|fact| fact.datum_type.fact(fact.shape.clone()))
            };
            body.outputs.iter().map(fresh).collect::<TractResult<TVec<_>>>()
        });
        let [then_facts, else_facts] = facts;
        let (then_facts, else_facts) = (then_facts?, else_facts?);
        ensure!(
            then_facts == else_facts,
            "the branches give {then_facts:?} and {else_facts:?}, which must be equal"
        );
        Ok(then_facts)
    }

    fn declutter(
        &self,
        model: &TypedModel,
        node: &TypedNode,
    ) -> TractResult<Option<TypedModelPatch>> {
        if let Some(condition) = &model.outlet_fact(node.inputs[0])?.konst {
            return self.inline(model, node, condition.cast_to_scalar()?).map(Some);
        }
        self.advance(Stage::Decluttered, model, node)
    }

    fn codegen(
        &self,
        model: &TypedModel,
        node: &TypedNode,
    ) -> TractResult<Option<TypedModelPatch>> {
        self.advance(Stage::Optimised, model, node)
    }

    fn set_symbols(
        &self,
        _source: &TypedModel,
        node: &TypedNode,
        target: &mut TypedModel,
        mapping: &HashMap<OutletId, OutletId>,
        values: &HashMap<Symbol, TDim>,
    ) -> TractResult<TVec<OutletId>> {
        let inputs: TVec<_> = node.inputs.iter().map(|input| mapping[input]).collect();
        target.wire_node(&node.name, self.with_bodies(|body| body.set_symbols(values))?, &inputs)
    }

    as_op!();
}
