//! Vectorised samplers whose values depend only on their address.
//!
//! A value is a pure function of the [`Stream`], the element's index and the parameters. Thread
//! count, instruction set, platform and chunking do not change it, so any range of a tensor can be
//! filled alone.
//!
//! ```
//! use tract_random_kernels::{Stream, distributions::gamma};
//!
//! let sampler = gamma(2.5, 1.0)?;
//! let whole = sampler.sample::<f32>(Stream::new(42), &[4, 1000])?;
//!
//! let mut third_row = [0f32; 1000];
//! sampler.fill_range(Stream::new(42), &[4, 1000], 2000, &mut third_row)?;
//! assert_eq!(third_row, whole.as_slice().unwrap()[2000..3000]);
//! # Ok::<(), tract_random_kernels::Error>(())
//! ```

#[macro_use]
mod simd;
#[macro_use]
mod batch;

mod arguments;
mod broadcast;
mod description;
pub mod distributions;
mod dtype;
mod error;
mod generator;
pub mod keys;
mod math;
mod method;
mod methods;
mod noiseless;
mod number;
mod output;
mod parameter;
mod parameter_info;
mod proposal;
mod rng;
mod sampler;
mod shape_rule;
mod stream;
mod table;
#[cfg(feature = "parallel")]
pub mod testdata;
mod tokens;

pub use description::{Distribution, Support};
pub use dtype::{DType, Element};
pub use error::{Error, Result};
pub use number::Number;
pub use parameter::Parameter;
pub use parameter_info::{ParameterInfo, Role};
pub use rng::{StreamRng, fill_from_rand};
pub use sampler::Sampler;
pub use shape_rule::Unit;
pub use simd::InstructionSet;
pub use stream::{Generator, Stream};
pub use {half, ndarray, rand, rand_distr};

/// What the other crates of tract-random need. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::sampler::{fill_draws, fill_segment};
    #[cfg(target_arch = "x86_64")]
    pub use crate::simd::{HasAvx2, HasAvx512};
    pub use crate::simd::{PerSet, check_widest_set, current_set, run_on_current_set};
    pub use crate::tokens::{Token, TokenSettings, draw_tokens};
}
