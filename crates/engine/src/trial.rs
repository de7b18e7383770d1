//! Tries tract's optimiser on a graph for which it may fail, or never end.

use std::sync::atomic::{AtomicUsize, Ordering};

use tract_nnef::internal::*;
use tract_nnef::tract_core::optim::{Optimizer, OptimizerSession, TypedPass};

/// A pass that fails once it and its siblings have used up their number of changes.
#[derive(Debug, Clone)]
struct Rationed {
    pass: Box<dyn TypedPass>,
    left: Arc<AtomicUsize>,
}

impl TypedPass for Rationed {
    fn reset(&mut self) -> TractResult<()> {
        self.pass.reset()
    }

    fn next(
        &mut self,
        session: &mut OptimizerSession,
        model: &TypedModel,
    ) -> TractResult<Option<TypedModelPatch>> {
        let patch = self.pass.next(session, model)?;
        ensure!(
            patch.is_none() || self.left.fetch_sub(1, Ordering::Relaxed) > 0,
            "tract's optimiser goes round in circles"
        );
        Ok(patch)
    }

    fn run_direct(&mut self, model: &mut TypedModel) -> TractResult<bool> {
        self.pass.run_direct(model)
    }
}

/// Declutters a model, or fails after this many changes to it and to the bodies of its Scans.
pub fn declutter_within(model: &mut TypedModel, changes: usize) -> TractResult<()> {
    let (mut optimiser, left) = (Optimizer::declutter(), Arc::new(AtomicUsize::new(changes)));
    optimiser.passes = optimiser
        .passes
        .into_iter()
        .map(|pass| Box::new(Rationed { pass, left: left.clone() }) as _)
        .collect();
    optimiser.optimize(model)
}
