//! Takes the noise out of a model for good, or lets its sessions leave it out of a run.

use tract_nnef::internal::*;
use tract_nnef::tract_core::transform::ModelTransform;

use super::dropout::{Inference, rewire};
use super::map_draws;

/// Makes a model deterministic.
///
/// A continuous draw gives its mean, or its median where it has no finite mean. A discrete one gives its
/// likeliest value, and the lowest of several. A permutation is the identity, and Dropout acts as in
/// inference. The nodes then have no streams, so seeds and saved state pass them by.
///
/// A model in which a Dropout cannot be told from another Bernoulli draw is refused, and left as it was.
#[derive(Debug, Clone, Copy, Default)]
pub struct NoNoise;

impl ModelTransform for NoNoise {
    fn name(&self) -> StaticName {
        "tract_random_no_noise".into()
    }

    fn transform(&self, model: &mut TypedModel) -> TractResult<()> {
        let mut quiet = model.clone();
        if let Some(refusal) = rewire(&mut quiet, Inference::Always)? {
            bail!(refusal);
        }
        map_draws(&mut quiet, &mut |mut draw, _| {
            draw.stream.is_noiseless = true;
            Ok(draw)
        })?;
        *model = quiet;
        Ok(())
    }
}

tract_nnef::tract_core::register_simple_model_transform!("tract_random_no_noise", NoNoise);

/// Prepares a model for [`set_noise`](crate::internal::set_noise), and returns why that must not be used, if so. The
/// model can then no longer be written as NNEF.
pub fn allow_runs_without_noise(model: &mut TypedModel) -> TractResult<Option<String>> {
    rewire(model, Inference::OnRequest)
}
