//! Fills tract tensors from a sampler, with or without a graph.

mod memory;
mod types;

use tract_nnef::internal::*;
use tract_random_kernels::{Parameter, Sampler, Stream};

pub(crate) use memory::{Segment, copied, zeros};
use tract_random_engine::limit::Limit;
pub(crate) use types::{concrete, with_element};
pub use types::{datum_type, dtype};

/// Draws tract tensors from any [`Sampler`]. Large ones are filled on tract's thread pool.
///
/// ```
/// use tract_nnef::prelude::*;
/// use tract_random::{RandomTensor, distributions::{gamma, poisson}, parameter};
///
/// let rates = Tensor::random(&[4, 3], &gamma(2.0, 5.0)?, DatumType::F32, 1)?;
/// let counts = rates.random_like(&poisson(parameter(&rates)?)?, 2)?;
/// assert_eq!(counts.shape(), [4, 3]);
/// # TractResult::Ok(())
/// ```
pub trait RandomTensor {
    /// A tensor of this shape and type. `stream` may be a plain `u64` seed.
    fn random(
        shape: &[usize],
        sampler: &Sampler,
        datum_type: DatumType,
        stream: impl Into<Stream>,
    ) -> TractResult<Tensor>;

    /// A tensor of this one's shape and type.
    fn random_like(&self, sampler: &Sampler, stream: impl Into<Stream>) -> TractResult<Tensor>;
}

impl RandomTensor for Tensor {
    fn random(
        shape: &[usize],
        sampler: &Sampler,
        datum_type: DatumType,
        stream: impl Into<Stream>,
    ) -> TractResult<Tensor> {
        let len = shape.iter().fold(1usize, |len, &dim| len.saturating_mul(dim));
        draw_segments(
            sampler,
            &[Segment { stream: stream.into(), start: 0, len }],
            datum_type,
            shape,
            Limit::current(),
        )
    }

    fn random_like(&self, sampler: &Sampler, stream: impl Into<Stream>) -> TractResult<Tensor> {
        Tensor::random(self.shape(), sampler, self.datum_type(), stream)
    }
}

/// A tensor as the parameter of a sampler, without a copy.
pub fn parameter(tensor: &Tensor) -> TractResult<Parameter<'_>> {
    with_element!(tensor.datum_type(), |T| Ok(Parameter::tensor(
        tensor.shape(),
        tensor.try_as_plain_ram()?.as_slice::<T>()?
    )?))
}

/// A tensor whose `segments` are drawn, and whose other elements are zeros.
pub(crate) fn draw_segments(
    sampler: &Sampler,
    segments: &[Segment],
    datum_type: DatumType,
    shape: &[usize],
    limit: Limit,
) -> TractResult<Tensor> {
    with_element!(datum_type, |T| memory::drawn::<T>(sampler, segments, shape, limit))
}
