//! ONNX's random ops for tract, as ops of [`tract_random`].
//!
//! ```no_run
//! use tract_onnx::prelude::*;
//! use tract_random_onnx::prelude::*;
//!
//! let model = tract_onnx::onnx().with_tract_random().model_for_path("vae.onnx")?;
//! let plan = model.into_optimized()?.into_runnable()?;
//! let x = Tensor::zero::<f32>(&[1, 6])?;
//! let z = plan.spawn_seeded(42)?.run(tvec![x.into()])?;
//! # TractResult::Ok(())
//! ```

mod control_flow;
mod domains;
mod fallback;
mod loading;
mod random;

use tract_onnx::Onnx;

pub use loading::{LoadOptions, load};
pub use {tract_onnx, tract_random};

/// The extension traits of this crate and of `tract-random`.
pub mod prelude {
    pub use tract_random::prelude::*;

    pub use crate::WithTractRandomOnnx;
}

/// What the other crates of tract-random need. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::loading::load_decoded;
}

/// Adds tract-random to an ONNX framework.
pub trait WithTractRandomOnnx: Sized {
    /// Converts the random ops and control flow to ours, and types the other ops with our own
    /// importer, which takes shapes that are known only at run time and avoids tract's faults.
    #[must_use]
    fn with_tract_random(mut self) -> Self {
        self.enable_tract_random();
        self
    }

    /// [`with_tract_random`](Self::with_tract_random), in place.
    fn enable_tract_random(&mut self);

    /// Converts the random ops, If and Loop, and leaves every other op to tract.
    #[must_use]
    fn with_tract_random_ops_only(self) -> Self;
}

impl WithTractRandomOnnx for Onnx {
    fn enable_tract_random(&mut self) {
        tract_random_engine_onnx::register(self);
        register_ops(self);
    }

    fn with_tract_random_ops_only(mut self) -> Self {
        register_ops(&mut self);
        self
    }
}

fn register_ops(onnx: &mut Onnx) {
    random::register(&mut onnx.op_register);
    control_flow::register(onnx);
    tract_random::internal::register_pulsifiers();
}
