//! The one path from a typed model to a plan, as a tract runtime.

use tract_nnef::internal::*;
use tract_nnef::tract_core::model::typed::stage_is_optimized;
use tract_nnef::tract_core::runtime::{InventorizedRuntime, RunOptions, Runnable, Runtime, State};
use tract_nnef::tract_core::tract_linalg::multithread::{Executor, multithread_tract_scope};
use tract_random_engine::rewrites::{optimize, simplify};
use tract_random_engine::schedule::Schedule;

use crate::model::rows::find_batch_axes;
use crate::model::streams;
use crate::sealing::seal_from;

/// The runtime that tract knows as `"tract-random"`. It runs only the rewrites that are known to be
/// right, on a model from any source, and has less work between two nodes than tract's own.
#[derive(Debug, Clone, Copy)]
pub struct RandomRuntime {
    /// Without this, every op is evaluated as it stands.
    pub optimizes: bool,
}

inventory::submit!(InventorizedRuntime(&RandomRuntime { optimizes: true }));

impl Runtime for RandomRuntime {
    fn name(&self) -> StaticName {
        "tract-random".into()
    }

    fn check(&self) -> TractResult<()> {
        Ok(())
    }

    fn prepare_with_options(
        &self,
        mut model: TypedModel,
        options: &RunOptions,
    ) -> TractResult<Box<dyn Runnable>> {
        tract_random_kernels::internal::check_widest_set()?;
        streams(&model)?;
        if !stage_is_optimized(&model.properties) {
            seal_from(&mut model, 0)?;
            model.compact()?;
            // A body that cannot be changed is searched when it gets its seeds.
            let _ = find_batch_axes(&mut model);
            if self.optimizes {
                simplify(&mut model)?;
                optimize(&mut model)?;
            }
        }
        let plan = TypedSimplePlan::new_with_options(model, options)?;
        let schedule = Arc::new(Schedule::new(&plan));
        Ok(Box::new(Plan { plan, schedule, executor: options.executor.clone() }))
    }
}

#[derive(Debug, Clone)]
struct Plan {
    plan: Arc<TypedSimplePlan>,
    schedule: Arc<Schedule>,
    executor: Option<Executor>,
}

impl Runnable for Plan {
    fn spawn(&self) -> TractResult<Box<dyn State>> {
        Ok(Box::new(ScheduledState {
            state: TypedSimpleState::new(&self.plan)?,
            plan: self.clone(),
        }))
    }

    fn typed_plan(&self) -> Option<&Arc<TypedSimplePlan>> {
        Some(&self.plan)
    }

    fn typed_model(&self) -> Option<&Arc<TypedModel>> {
        self.plan.typed_model()
    }
}

/// A session of this runtime.
#[derive(Debug, Clone)]
pub(crate) struct ScheduledState {
    pub(crate) state: TypedSimpleState,
    plan: Plan,
}

impl State for ScheduledState {
    fn run(&mut self, inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        let run = || self.plan.schedule.run(&mut self.state, inputs);
        match self.plan.executor.clone() {
            Some(executor) => multithread_tract_scope(executor, run),
            None => run(),
        }
    }

    fn resolve_symbol(&mut self, symbol: &Symbol, value: i64) -> TractResult<()> {
        State::resolve_symbol(&mut self.state, symbol, value)
    }

    fn seat(&mut self, seating: Seating) -> TractResult<()> {
        State::seat(&mut self.state, seating)
    }

    fn reset_lanes(&mut self, lanes: &[LaneId]) -> TractResult<()> {
        self.state.reset_lanes(lanes)
    }

    fn runnable(&self) -> &dyn Runnable {
        &self.plan
    }
}
