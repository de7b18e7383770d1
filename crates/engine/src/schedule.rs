//! Runs a plan with less work between its nodes than tract's own loop.
//!
//! Until the last symbol has a value, tract solves every dimension of every result for symbols. Here
//! it is known beforehand which few dimensions can tell something new.

use std::cell::Cell;
use std::collections::HashSet;

use tract_nnef::internal::*;
use tract_nnef::tract_core::model::order::build_flush_list;
use tract_nnef::tract_core::ops::konst::Const;

use crate::controls::Controls;
use crate::errors::{Failure, Remedy, failed_check, guarded};
use crate::limit::Limit;
use crate::room::Size;

thread_local! {
    /// The plan and the node that are being evaluated. It is kept only where a panic cannot be caught:
    /// there the panic hook reports the error, and a hook takes no arguments.
    static RUNNING: Cell<Option<(Arc<TypedSimplePlan>, usize)>> = const { Cell::new(None) };
}

/// The error that a panic would have become, for a panic hook on a target that cannot unwind.
pub fn panic_error(message: &str) -> TractError {
    let error = failed_check(message);
    match RUNNING.take() {
        Some((plan, node)) => blame(error, plan.model(), node, &SymbolValues::default()),
        None => error,
    }
}

/// The nodes that stand for one node of the file are called `NAME.n17`, or `NAME.n17.n40`.
fn name_in_file(node: &TypedNode) -> &str {
    let mut name = &*node.name;
    while let Some((shorter, _)) =
        name.rsplit_once(".n").filter(|(_, number)| number.parse::<usize>().is_ok())
    {
        name = shorter;
    }
    name
}

/// Names the node at which a run has failed.
fn blame(error: TractError, model: &TypedModel, id: usize, symbols: &SymbolValues) -> TractError {
    let node = model.node(id);
    let shape = |input: &OutletId| {
        let fact = &model.node(input.node).outputs[input.slot].fact;
        fact.shape.iter().map(|dim| dim.eval(symbols)).collect()
    };
    Failure::of(error).at(
        [name_in_file(node), &node.op.name()],
        node.inputs.iter().map(shape),
        Some(Remedy::CheckInputs),
    )
}

/// The steps of one plan.
#[derive(Debug, Clone)]
pub struct Schedule(Vec<Step>);

#[derive(Debug, Clone)]
struct Step {
    node: usize,
    /// The nodes whose results nothing reads after this one.
    frees: TVec<usize>,
    /// The slots and axes of the result whose dimensions may hold a symbol without a value.
    tells: Vec<(usize, usize, TDim)>,
    results: TVec<Size>,
}

impl Schedule {
    /// The schedule for the sessions of this plan.
    pub fn new(plan: &TypedSimplePlan) -> Schedule {
        let (model, order) = (plan.model(), plan.order_without_consts());
        let is_variable = |node: &TypedNode| !node.op_is::<Const>();
        let frees = build_flush_list(model, order, &model.outputs, is_variable);
        let of_inputs = model
            .inputs
            .iter()
            .flat_map(|input| model.node(input.node).outputs[input.slot].fact.shape.iter());
        // A symbol hashes by its number, which never changes.
        #[allow(clippy::mutable_key_type)]
        let mut known: HashSet<&Symbol> = of_inputs.filter_map(bare).collect();
        let step = |(&node, frees): (&usize, TVec<usize>)| {
            let mut tells = Vec::new();
            for (slot, output) in model.node(node).outputs.iter().enumerate() {
                for (axis, dim) in output.fact.shape.iter().enumerate() {
                    if dim.symbols().iter().any(|symbol| !known.contains(symbol)) {
                        tells.push((slot, axis, dim.clone()));
                        known.extend(bare(dim));
                    }
                }
            }
            Step { node, frees, tells, results: Size::of_results(model, model.node(node)) }
        };
        Schedule(order.iter().zip(frees).map(step).collect())
    }

    /// Runs the body of an op once. It sees the outer graph's symbols, and finds its own anew.
    pub fn run_body(
        &self,
        session: &mut TypedSimpleState,
        outer: &EvalContext,
        inputs: TVec<TValue>,
    ) -> TractResult<TVec<TValue>> {
        session.turn_state.resolved_symbols = outer.symbols.clone();
        if session.turn_state.seating != *outer.seating {
            session.seat(outer.seating.clone());
        }
        if let Some(controls) = Controls::of(outer) {
            controls.clone().install(session);
        }
        self.run(session, inputs)
    }

    /// What `session.run` does. It also obeys the session's [`Controls`], and turns a node's panic
    /// into an error that names it.
    pub fn run(
        &self,
        session: &mut TypedSimpleState,
        inputs: TVec<TValue>,
    ) -> TractResult<TVec<TValue>> {
        let plan = session.plan().clone();
        let model = plan.model();
        if inputs.is_empty() && session.turn_state.values.is_empty() {
            // tract fills in the constants when it gets the first input.
            let constant =
                |node: &TypedNode| Some(tvec![node.op_as::<Const>()?.val().clone().into_tvalue()]);
            session.turn_state.values = model.nodes.iter().map(constant).collect();
        }
        session.set_inputs(inputs)?;
        for state in
            session.op_states.iter_mut().flatten().filter(|state| state.has_init_tensor_fact())
        {
            state.resolve_symbols(&mut session.turn_state)?;
        }
        let controls = session.turn_state.shared.get::<Controls>().cloned().unwrap_or_default();
        let limit = controls.limit.unwrap_or_else(Limit::current);
        for step in &self.0 {
            controls.check_stop()?;
            let node = model.node(step.node);
            if cfg!(panic = "abort") {
                RUNNING.set(Some((plan.clone(), node.id)));
            }
            let span = controls.recording.as_ref().map(|recording| {
                let value = |input: &OutletId| {
                    session.turn_state.values[input.node].as_ref()?.get(input.slot)
                };
                (recording, recording.begin(node.inputs.iter().filter_map(value)))
            });
            let result = guarded(|| step.run(session, node, limit));
            if let Some((recording, span)) = span {
                let outputs = session.turn_state.values[node.id].as_deref().unwrap_or_default();
                recording.end(span, Some((name_in_file(node).into(), node.op.name())), outputs);
            }
            if cfg!(panic = "abort") {
                RUNNING.take();
            }
            result.map_err(|error| {
                blame(error, model, node.id, &session.turn_state.resolved_symbols)
            })?;
        }
        let outputs = session.outputs()?;
        session.reset_turn()?;
        Ok(outputs)
    }
}

fn bare(dim: &TDim) -> Option<&Symbol> {
    if let TDim::Sym(symbol) = dim { Some(symbol) } else { None }
}

impl Step {
    fn run(
        &self,
        session: &mut TypedSimpleState,
        node: &TypedNode,
        limit: Limit,
    ) -> TractResult<()> {
        let values = &mut session.turn_state.values;
        // An input of the model has no inputs, and finds its value in its own place.
        let mut inputs = if node.inputs.is_empty() {
            values[node.id].take().unwrap_or_default()
        } else {
            tvec![]
        };
        for input in &node.inputs {
            inputs.push(
                values[input.node].as_ref().context("a value is missing")?[input.slot].clone(),
            );
        }
        self.frees.iter().for_each(|&freed| values[freed] = None);
        for result in &self.results {
            result.check(&session.turn_state.resolved_symbols, &inputs, limit)?;
        }
        // tract adds one wrapper, which names the node in its own terms.
        session
            .compute_one_with_inputs(node.id, inputs)
            .map_err(|error| Failure::skipping(1, error))?;

        let turn = &mut session.turn_state;
        let outputs = turn.values[node.id].as_deref().unwrap_or_default();
        for (slot, axis, dim) in &self.tells {
            if let Some(&len) = outputs[*slot].shape().get(*axis)
                && learn(&mut turn.resolved_symbols, dim, len as i64)?
                && turn.scenario.is_none()
                && let Some(scope) = dim.find_scope()
            {
                turn.scenario = scope.guess_scenario(&turn.resolved_symbols)?;
            }
        }
        if cfg!(debug_assertions) {
            for (output, value) in
                node.outputs.iter().zip(outputs).filter(|(output, _)| !output.successors.is_empty())
            {
                let fits = output.fact.matches(value, Some(&turn.resolved_symbols))?;
                ensure!(fits, "expected {:?}, got {value:?}", output.fact);
            }
        }
        Ok(())
    }
}

/// Learns what it can from a dimension's value, and tells whether that was anything.
fn learn(symbols: &mut SymbolValues, dim: &TDim, len: i64) -> TractResult<bool> {
    let rest = dim.eval(symbols);
    let found = match &rest {
        TDim::Val(expected) if *expected == len => None,
        TDim::Val(expected) => bail!("its result has the length {len} where {dim} is {expected}"),
        TDim::Sym(symbol) => Some((symbol.clone(), len)),
        _ => match &Vec::from_iter(rest.symbols())[..] {
            [symbol] => solve_for(symbol, &rest, &len.into())
                .and_then(|value| Some((symbol.clone(), value.as_i64()?))),
            _ => None,
        },
    };
    Ok(found.map(|(symbol, value)| symbols.set(&symbol, value)).is_some())
}
