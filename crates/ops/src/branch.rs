//! An If whose branches keep their state, which tract's own does not.

use std::sync::OnceLock;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::konst::Const;
use tract_nnef::tract_core::ops::logic::IfThenElse;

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
    stage: Stage,
    plans: OnceLock<[Arc<TypedSimplePlan>; 2]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Raw,
    Decluttered,
    Optimised,
}

impl If {
    /// The branches must give the same types and shapes.
    pub fn new(then_branch: Branch, else_branch: Branch) -> Self {
        If { branches: [then_branch, else_branch], stage: Stage::Raw, plans: OnceLock::new() }
    }

    /// The branch for true, and the one for false.
    pub fn branches(&self) -> &[Branch; 2] {
        &self.branches
    }

    pub(crate) fn branches_mut(&mut self) -> &mut [Branch; 2] {
        (self.stage, self.plans) = (Stage::Raw, OnceLock::new());
        &mut self.branches
    }

    fn with_bodies(
        &self,
        stage: Stage,
        change: impl Fn(TypedModel) -> TractResult<TypedModel>,
    ) -> TractResult<If> {
        let mut op = self.clone();
        for branch in op.branches_mut() {
            branch.body = change(std::mem::take(&mut branch.body))?;
        }
        Ok(If { stage, ..op })
    }

    /// Replaces the node by the branch that a constant condition takes.
    fn inline(
        &self,
        model: &TypedModel,
        node: &TypedNode,
        condition: bool,
    ) -> TractResult<TypedModelPatch> {
        let Branch { body, inputs } = &self.branches[usize::from(!condition)];
        let (mut patch, mut wires) = (TypedModelPatch::default(), HashMap::new());
        for (source, &slot) in body.inputs.iter().zip(inputs) {
            wires.insert(*source, patch.tap_model(model, node.inputs[slot])?);
        }
        for inner in body
            .eval_order()?
            .into_iter()
            .map(|id| body.node(id))
            .filter(|inner| !TypedModel::is_source(&inner.op))
        {
            let inputs: TVec<_> = inner.inputs.iter().map(|input| wires[input]).collect();
            let outputs = patch.wire_node(
                format!("{}.{}", node.name, inner.name),
                inner.op.clone(),
                &inputs,
            )?;
            wires.extend(
                outputs
                    .into_iter()
                    .enumerate()
                    .map(|(slot, wire)| (OutletId::new(inner.id, slot), wire)),
            );
        }
        for (slot, output) in body.outputs.iter().enumerate() {
            patch.shunt_outside(model, OutletId::new(node.id, slot), wires[output])?;
        }
        Ok(patch)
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

/// Never equal, so never merged.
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

    op_as_typed_op!();
}

impl EvalOp for If {
    not_out_of_plan!();

    fn state(&self, _: &EvalContext) -> TractResult<Option<Box<dyn OpState>>> {
        if self.plans.get().is_none() {
            let [then_plan, else_plan] =
                self.branches.each_ref().map(|branch| SimplePlan::new(branch.body.clone()));
            let plans = [then_plan?, else_plan?];
            self.plans.get_or_init(|| plans);
        }
        let [then_plan, else_plan] = self.plans.get().expect("they were just set");
        Ok(Some(Box::new(IfState([SimpleState::new(then_plan)?, SimpleState::new(else_plan)?]))))
    }
}

#[derive(Debug, Clone)]
pub(crate) struct IfState(pub(crate) [TypedSimpleState; 2]);

impl OpState for IfState {
    fn eval(
        &mut self,
        ctx: &EvalContext,
        op: &dyn Op,
        inputs: TVec<TValue>,
    ) -> TractResult<TVec<TValue>> {
        let op = op
            .as_typed()
            .and_then(|op| op.downcast_ref::<If>())
            .context("an If state belongs to another op")?;
        let taken = usize::from(!inputs[0].cast_to_scalar::<bool>()?);
        let session = &mut self.0[taken];
        session.turn_state.resolved_symbols = ctx.symbols.clone();
        session.seat(ctx.seating.clone());
        session.run(op.branches[taken].inputs.iter().map(|&slot| inputs[slot].clone()).collect())
    }

    fn reset_lanes(&mut self, lanes: &[LaneId]) -> TractResult<()> {
        self.0.iter_mut().try_for_each(|session| session.reset_lanes(lanes))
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
            // Afresh, since a branch's constant is not the If's.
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
        rule_if!(self.stage < Stage::Decluttered);
        let op = self.with_bodies(Stage::Decluttered, TypedModel::into_decluttered)?;
        TypedModelPatch::replace_single_op(model, node, &node.inputs, op).map(Some)
    }

    fn codegen(
        &self,
        model: &TypedModel,
        node: &TypedNode,
    ) -> TractResult<Option<TypedModelPatch>> {
        rule_if!(self.stage < Stage::Optimised);
        let op = self.with_bodies(Stage::Optimised, TypedModel::into_optimized)?;
        TypedModelPatch::replace_single_op(model, node, &node.inputs, op).map(Some)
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
        target.wire_node(
            &node.name,
            self.with_bodies(Stage::Raw, |body| body.set_symbols(values))?,
            &inputs,
        )
    }

    as_op!();
}
