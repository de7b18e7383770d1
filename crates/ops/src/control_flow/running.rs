//! What If and Loop share: bodies that are optimised and planned once, and run in sessions that last.

use std::sync::OnceLock;

use tract_nnef::internal::*;
use tract_random_engine::rewrites::{optimize, simplify};
use tract_random_engine::schedule::Schedule;

use super::{Editable, If, Loop};

/// How far the optimiser has taken an op's bodies.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    #[default]
    Raw,
    Decluttered,
    Optimised,
}

/// A plan and a schedule for each body.
type Built = (Vec<Arc<TypedSimplePlan>>, Arc<[Schedule]>);

/// The plans of an op's bodies. Changing a body must put the default in their place.
#[derive(Debug, Clone, Default)]
pub(super) struct Plans {
    stage: Stage,
    built: OnceLock<Built>,
}

impl Plans {
    pub(super) fn spawn<'m>(
        &self,
        bodies: impl IntoIterator<Item = &'m TypedModel>,
    ) -> TractResult<Option<Box<dyn OpState>>> {
        let (plans, schedules) = match self.built.get() {
            Some(built) => built,
            None => {
                let plans: Vec<_> = bodies
                    .into_iter()
                    .map(|body| SimplePlan::new(body.clone()))
                    .collect::<TractResult<_>>()?;
                let schedules = plans.iter().map(|plan| Schedule::new(plan)).collect();
                self.built.get_or_init(|| (plans, schedules))
            }
        };
        let sessions = plans.iter().map(SimpleState::new).collect::<TractResult<_>>()?;
        Ok(Some(Box::new(BodyState { sessions, schedules: schedules.clone(), carried_over: None })))
    }
}

/// An op that plans its own bodies.
pub(super) trait Planned: Editable + TypedOp + Clone {
    fn plans(&self) -> &Plans;

    fn plans_mut(&mut self) -> &mut Plans;

    /// The patch that takes the bodies to this stage, unless they are there.
    fn advance(
        &self,
        stage: Stage,
        model: &TypedModel,
        node: &TypedNode,
    ) -> TractResult<Option<TypedModelPatch>> {
        rule_if!(self.plans().stage < stage);
        let mut op = self.with_bodies(|mut body| {
            simplify(&mut body)?;
            if stage == Stage::Optimised {
                optimize(&mut body)?;
            }
            Ok(body)
        })?;
        op.plans_mut().stage = stage;
        TypedModelPatch::replace_single_op(model, node, &node.inputs, op).map(Some)
    }

    fn with_bodies(
        &self,
        change: impl Fn(TypedModel) -> TractResult<TypedModel>,
    ) -> TractResult<Self> {
        let mut op = self.clone();
        for body in op.bodies_mut() {
            *body = change(std::mem::take(body))?;
        }
        Ok(op)
    }
}

/// The symbols that a body's ops need. The outer plan first runs the nodes that give them values.
pub fn mentioned_symbols(body: &TypedModel) -> TVec<Symbol> {
    let mut symbols = TVec::new();
    for node in body.nodes() {
        symbols.extend(
            node.outputs.iter().flat_map(|output| output.fact.shape.iter()).flat_map(TDim::symbols),
        );
        symbols.extend(
            node.op.required_bound_symbols(&body.node_input_facts(node.id).unwrap_or_default()),
        );
    }
    symbols.sort();
    symbols.dedup();
    symbols
}

#[derive(Debug, Clone)]
pub(super) struct BodyState {
    pub(super) sessions: Vec<TypedSimpleState>,
    schedules: Arc<[Schedule]>,
    /// What a Loop that [carries over](Loop::carrying_over) ended with.
    pub(super) carried_over: Option<TVec<TValue>>,
}

impl BodyState {
    /// Runs a body once.
    pub(super) fn run(
        &mut self,
        body: usize,
        ctx: &EvalContext,
        inputs: TVec<TValue>,
    ) -> TractResult<TVec<TValue>> {
        self.schedules[body].run_body(&mut self.sessions[body], ctx, inputs)
    }
}

impl OpState for BodyState {
    fn eval(
        &mut self,
        ctx: &EvalContext,
        op: &dyn Op,
        inputs: TVec<TValue>,
    ) -> TractResult<TVec<TValue>> {
        match op.downcast_ref::<If>() {
            Some(op) => op.run(self, ctx, &inputs),
            None => op
                .downcast_ref::<Loop>()
                .context("a body's state belongs to another op")?
                .run(self, ctx, inputs),
        }
    }

    fn reset_lanes(&mut self, lanes: &[LaneId]) -> TractResult<()> {
        ensure!(
            self.carried_over.is_none(),
            "a Scan that carries its state between runs has no lanes"
        );
        self.sessions.iter_mut().try_for_each(|session| session.reset_lanes(lanes))
    }
}
