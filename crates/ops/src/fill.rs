//! Maps a node's elements to addresses: a stream per row, and frames along a time axis.

use tract_nnef::internal::*;
use tract_random_kernels::{Role, Sampler, Stream, Unit};

use crate::allocation::allocate;
use crate::draw::{Argument, Draw};
use crate::tensor::{Segment, fill_segments, parameter};
use tract_random_engine::limit::check_room;

/// Where the noise of a tensor, or of one row of it, begins.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Origin {
    pub(crate) stream: Stream,
    /// The absolute number of the first frame. Frames before 0 are zeros.
    pub(crate) frame: i64,
}

/// The origins of one evaluation.
pub(crate) enum Origins {
    Whole(Origin),
    /// One per index of axis 0, each of which is drawn as a batch of one.
    Rows(Vec<Origin>),
}

impl Draw {
    /// Draws the output. `tensors` are the values of the input arguments.
    pub(crate) fn fill(
        &self,
        origins: &Origins,
        datum_type: DatumType,
        shape: &[usize],
        tensors: &[TValue],
    ) -> TractResult<Tensor> {
        let (origins, row_axes) = match origins {
            Origins::Whole(origin) => (std::slice::from_ref(origin), 0),
            Origins::Rows(rows) => {
                let batch =
                    shape.first().context("it has no batch axis, which a seed per row needs")?;
                ensure!(
                    *batch == rows.len(),
                    "{} row seeds were given, but its shape {shape:?} has {batch} rows on the batch axis 0",
                    rows.len()
                );
                (&rows[..], 1)
            }
        };
        let time_axis = self.resolved_time_axis(shape.len())?;
        ensure!(
            row_axes == 0 || time_axis != Some(0),
            "its axis 0 cannot be both the time axis and the batch axis"
        );
        if self.distribution.unit() == Unit::Tensor {
            ensure!(time_axis.is_none(), "a shuffle cannot have a time axis");
            if row_axes == 1 {
                return self.rearrange_rows(origins, datum_type, shape, tensors);
            }
        }
        let Some(axis) = time_axis.filter(|&axis| axis != row_axes) else {
            return self.fill_in_order(origins, row_axes, datum_type, shape, tensors);
        };

        // Frames are consecutive in the stream, so the noise is drawn with the time axis in front.
        self.with_sampler(tensors, |sampler| check_independent(sampler, shape, axis, "time"))?;
        let mut in_front: TVec<usize> = shape.into();
        in_front[row_axes..=axis].rotate_right(1);
        let moved = self.input_roles().zip(tensors).map(|((role, _), tensor)| {
            if tensor.rank() == 0 {
                return Ok(tensor.clone());
            }
            let rank =
                if role == Role::Classes { shape.len().max(tensor.rank()) } else { shape.len() };
            Ok(tensor
                .clone()
                .into_tensor()
                .broadcast_into_rank(rank)?
                .move_axis(axis, row_axes)?
                .into_tvalue())
        });
        let noise = self.fill_in_order(
            origins,
            row_axes,
            datum_type,
            &in_front,
            &moved.collect::<TractResult<TVec<_>>>()?,
        );
        let noise =
            noise.with_context(|| format!("with the time axis {axis} moved to axis {row_axes}"))?;
        check_room(datum_type, shape)?;
        noise.move_axis(row_axes, axis)
    }

    /// Draws a tensor whose time axis, if it has one, follows its `row_axes`.
    fn fill_in_order(
        &self,
        origins: &[Origin],
        row_axes: usize,
        datum_type: DatumType,
        shape: &[usize],
        tensors: &[TValue],
    ) -> TractResult<Tensor> {
        let mut out = allocate(datum_type, shape)?;
        let row_len: usize = shape[row_axes..].iter().product();
        let frame_len: usize = shape.iter().skip(row_axes + 1).product();
        if origins.iter().any(|origin| origin.frame < 0) {
            out.as_bytes_mut().fill(0);
        }
        let segments: TVec<Segment> = (0..)
            .zip(origins)
            .map(|(row, origin)| {
                let early = (origin.frame.min(0).unsigned_abs().saturating_mul(frame_len as u64))
                    .min(row_len as u64) as usize;
                let stream = origin
                    .stream
                    .with_offset((origin.frame.max(0) as u64).saturating_mul(frame_len as u64));
                Segment { stream, start: row * row_len + early, len: row_len - early }
            })
            .collect();
        self.with_sampler(tensors, |sampler| {
            if row_axes == 1 {
                check_independent(sampler, shape, 0, "batch")?;
            }
            if self.time_axis.is_some() {
                check_independent(sampler, shape, row_axes, "time")?;
            }
            fill_segments(sampler, &segments, &mut out)
        })?;
        Ok(out)
    }

    /// Shuffles each row on its own.
    fn rearrange_rows(
        &self,
        origins: &[Origin],
        datum_type: DatumType,
        shape: &[usize],
        tensors: &[TValue],
    ) -> TractResult<Tensor> {
        let axis = self.with_sampler(tensors, |sampler| {
            Ok(sampler.parameters()[1].as_number().map_or(0.0, |axis| axis.to_f64()))
        })?;
        ensure!(
            axis != 0.0 && axis != -(shape.len() as f64),
            "it shuffles axis 0, so that cannot be its batch axis"
        );
        ensure!(
            tensors[0].shape() == shape,
            "x has the shape {:?}, not the output's {shape:?}",
            tensors[0].shape()
        );
        let mut out = allocate(datum_type, shape)?;
        for (row, origin) in origins.iter().enumerate() {
            let mut tensors: TVec<_> = tensors.into();
            tensors[0] = tensors[0].slice(0, row, row + 1)?.into_tvalue();
            let shuffled =
                self.fill_in_order(&[*origin], 0, datum_type, tensors[0].shape(), &tensors)?;
            out.assign_slice(row..=row, &shuffled, .., 0)?;
        }
        Ok(out)
    }

    fn with_sampler<R>(
        &self,
        tensors: &[TValue],
        work: impl FnOnce(&Sampler) -> TractResult<R>,
    ) -> TractResult<R> {
        if let Some(sampler) = &self.sampler {
            return work(sampler);
        }
        let mut tensors = tensors.iter();
        let parameters = self.arguments.iter().map(|argument| match argument {
            Argument::Constant(number) => Ok((*number).into()),
            Argument::Input => parameter(tensors.next().context("an input is missing")?),
        });
        work(&Sampler::new(self.distribution, parameters.collect::<TractResult<Vec<_>>>()?)?)
    }
}

/// Refuses an axis along which the values are drawn together.
fn check_independent(
    sampler: &Sampler,
    shape: &[usize],
    axis: usize,
    purpose: &str,
) -> TractResult<()> {
    ensure!(
        axis + 1 < shape.len() || sampler.unit_len(shape) == 1,
        "it draws its last axis as a whole, so that cannot be its {purpose} axis"
    );
    Ok(())
}
