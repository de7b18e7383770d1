//! Random tensors without a graph.

use tract_nnef::internal::*;
use tract_nnef::tract_core::tract_linalg::multithread::par_chunks_mut;
use tract_random_kernels::{Element, Parameter, Sampler, Stream, Unit};

use crate::allocation::allocate;
use crate::types::with_element;

/// Up to this many elements, asking tract's pool would cost more than it could save.
const SMALL: usize = 4096;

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
        let (mut tensor, stream) = (allocate(datum_type, shape)?, stream.into());
        if tensor.len() <= SMALL && sampler.distribution().unit() == Unit::Element {
            with_element!(datum_type, |T| sampler.fill_range(
                stream,
                shape,
                0,
                tensor.try_as_plain_ram_mut()?.as_slice_mut::<T>()?
            )?);
        } else {
            fill_segments(
                sampler,
                &[Segment { stream, start: 0, len: tensor.len() }],
                &mut tensor,
            )?;
        }
        Ok(tensor)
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

/// A range of a tensor's elements, and the address of the first.
pub(crate) struct Segment {
    pub(crate) stream: Stream,
    pub(crate) start: usize,
    pub(crate) len: usize,
}

pub(crate) fn fill_segments(
    sampler: &Sampler,
    segments: &[Segment],
    out: &mut Tensor,
) -> TractResult<()> {
    let shape: TVec<usize> = out.shape().into();
    with_element!(out.datum_type(), |T| fill_typed(
        sampler,
        segments,
        &shape,
        out.try_as_plain_ram_mut()?.as_slice_mut::<T>()?
    ))
}

/// `segments` are in order and do not overlap.
fn fill_typed<T: Element>(
    sampler: &Sampler,
    segments: &[Segment],
    shape: &[usize],
    out: &mut [T],
) -> TractResult<()> {
    if out.is_empty() {
        return Ok(sampler.fill_range(0, shape, 0, out)?);
    }
    // Waking the pool costs as much as some tens of thousands of the cheapest samples.
    const CHEAP_SAMPLES: usize = 2;
    let unit = sampler.unit_len(shape);
    let read =
        sampler.parameters().iter().map(|parameter| parameter.shape().iter().product()).max();
    let work = out.len().max(read.unwrap_or(0)) / CHEAP_SAMPLES;
    par_chunks_mut(out, unit, work, |first_unit, chunk| {
        let (from, to) = (first_unit * unit, first_unit * unit + chunk.len());
        let ended = segments.partition_point(|segment| segment.start + segment.len <= from);
        for segment in segments[ended..].iter().take_while(|segment| segment.start < to) {
            let (start, end) = (segment.start.max(from), (segment.start + segment.len).min(to));
            let stream = segment
                .stream
                .with_offset(segment.stream.offset.saturating_add((start - segment.start) as u64));
            sampler.fill_segment(stream, shape, start, &mut chunk[start - from..end - from])?;
        }
        Ok(())
    })
}
