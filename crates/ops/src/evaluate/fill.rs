//! Draws a node's output from its origins: in one piece, row by row, or frame by frame.

use tract_nnef::internal::*;
use tract_random_engine::limit::check_room;
use tract_random_kernels::distributions::bernoulli;
use tract_random_kernels::{ParameterInfo, Role, Sampler, Unit};

use super::address::{Origin, Origins};
use crate::draw::{Argument, Draw};
use crate::tensor::{Segment, draw_segments, parameter, zeros};

/// The tensor to draw.
#[derive(Clone, Copy)]
pub(super) struct Output<'a> {
    pub(super) draw: &'a Draw,
    pub(super) datum_type: DatumType,
    pub(super) shape: &'a [usize],
    /// The values of the arguments that are inputs.
    pub(super) parameters: &'a [TValue],
    pub(super) is_noiseless: bool,
}

impl Output<'_> {
    pub(super) fn draw_at(self, origins: &Origins) -> TractResult<Tensor> {
        let shape = self.shape;
        // `row_axes` is 1 if each row has an origin of its own, and else 0.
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
        let is_shuffle = self.draw.distribution().unit() == Unit::Tensor;
        match self.draw.addressing.resolved_time_axis(shape.len())? {
            Some(0) if row_axes == 1 => {
                bail!("its axis 0 cannot be both the time axis and the batch axis")
            }
            Some(_) if is_shuffle => bail!("a shuffle cannot have a time axis"),
            Some(axis) if axis != row_axes => self.draw_with_time_in_front(origins, row_axes, axis),
            None if is_shuffle && row_axes == 1 => self.shuffle_each_row(origins),
            _ => self.draw_in_order(origins, row_axes),
        }
    }

    /// Draws a tensor whose time axis, if it has one, comes right after its `row_axes`.
    fn draw_in_order(self, origins: &[Origin], row_axes: usize) -> TractResult<Tensor> {
        let shape = self.shape;
        // A shape that overflows is refused when the tensor is allocated.
        let volume_from =
            |axis| shape.iter().skip(axis).fold(1usize, |len, &dim| len.saturating_mul(dim));
        let (row_len, frame_len) = (volume_from(row_axes), volume_from(row_axes + 1) as u64);
        let segment = |(row, origin): (usize, &Origin)| {
            let early_frames = origin.frame.min(0).unsigned_abs();
            let early = early_frames.saturating_mul(frame_len).min(row_len as u64) as usize;
            let offset = (origin.frame.max(0) as u64).saturating_mul(frame_len);
            let start = row.saturating_mul(row_len).saturating_add(early);
            Segment { stream: origin.stream.with_offset(offset), start, len: row_len - early }
        };
        self.with_sampler(|sampler| {
            if row_axes == 1 {
                check_independent(sampler, shape, 0, "batch")?;
            }
            if self.draw.time_axis().is_some() {
                check_independent(sampler, shape, row_axes, "time")?;
            }
            let segments: &[Segment] = match origins {
                [origin] => &[segment((0, origin))],
                _ => &Vec::from_iter(origins.iter().enumerate().map(segment)),
            };
            draw_segments(sampler, segments, self.datum_type, shape)
        })
    }

    /// Frames are consecutive in the stream. So the noise is drawn with the time axis moved to the
    /// front, in the parameters too, and the axis is then moved back.
    fn draw_with_time_in_front(
        self,
        origins: &[Origin],
        row_axes: usize,
        axis: usize,
    ) -> TractResult<Tensor> {
        self.with_sampler(|sampler| check_independent(sampler, self.shape, axis, "time"))?;
        let mut shape: TVec<usize> = self.shape.into();
        shape[row_axes..=axis].rotate_right(1);
        // Parameters get the output's rank, so that `axis` means the same in them. Logits that give one
        // sample per row already have a higher rank, and keep it. Their rows have one axis fewer.
        let of_logits = self.parameters.first().map_or(0, |logits| logits.rank()).max(shape.len());
        let moved = |(info, tensor): (&ParameterInfo, &TValue)| {
            let rank = match info.role() {
                _ if self.draw.distribution().has_vector_axis() => {
                    shape.len() - 1 + info.core_axes()
                }
                Role::PerRow => of_logits - 1,
                _ => shape.len(),
            };
            if tensor.rank() == 0 || rank <= axis {
                return Ok(tensor.clone());
            }
            let ranked =
                tensor.clone().into_tensor().broadcast_into_rank(rank.max(tensor.rank()))?;
            Ok(ranked.move_axis(axis, row_axes)?.into_tvalue())
        };
        let parameters = self.draw.law.input_parameters().zip(self.parameters).map(moved);
        let parameters = parameters.collect::<TractResult<TVec<_>>>()?;
        let noise = Output { shape: &shape, parameters: &parameters, ..self }
            .draw_in_order(origins, row_axes)
            .with_context(|| format!("with the time axis {axis} moved to axis {row_axes}"))?;
        check_room(self.datum_type, self.shape)?;
        noise.move_axis(row_axes, axis)
    }

    fn shuffle_each_row(self, origins: &[Origin]) -> TractResult<Tensor> {
        let (shape, x) = (self.shape, &self.parameters[0]);
        let axis = self.with_sampler(|sampler| {
            Ok(sampler.parameters()[1].as_number().map_or(0.0, |axis| axis.to_f64()))
        })?;
        ensure!(
            axis != 0.0 && axis != -(shape.len() as f64),
            "it shuffles axis 0, so that cannot be its batch axis"
        );
        ensure!(x.shape() == shape, "x has the shape {:?}, not the output's {shape:?}", x.shape());
        let mut out = zeros(self.datum_type, shape)?;
        for (row, origin) in origins.iter().enumerate() {
            let mut parameters: TVec<_> = self.parameters.into();
            parameters[0] = x.slice(0, row, row + 1)?.into_tvalue();
            let alone = Output { shape: parameters[0].shape(), parameters: &parameters, ..self };
            out.assign_slice(row..=row, &alone.draw_in_order(&[*origin], 0)?, .., 0)?;
        }
        Ok(out)
    }

    /// Calls `work` with the sampler that the op holds, or with one made of this run's parameters.
    fn with_sampler<R>(self, work: impl FnOnce(&Sampler) -> TractResult<R>) -> TractResult<R> {
        let law = &self.draw.law;
        let sampler = match &law.sampler {
            _ if self.is_noiseless && self.draw.is_dropout() => bernoulli(1)?,
            Some(sampler) if self.is_noiseless => Sampler::clone(sampler),
            Some(sampler) => return work(sampler),
            None => {
                let mut tensors = self.parameters.iter();
                let parameters = law.arguments.iter().map(|argument| match argument {
                    Argument::Constant(number) => Ok((*number).into()),
                    Argument::Input => parameter(tensors.next().context("an input is missing")?),
                });
                Sampler::new(law.distribution, parameters.collect::<TractResult<Vec<_>>>()?)?
            }
        };
        work(&if self.is_noiseless { sampler.without_noise() } else { sampler })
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
