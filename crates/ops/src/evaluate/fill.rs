//! Draws a node's output from its origins: in one piece, row by row, or frame by frame.

use tract_nnef::internal::*;
use tract_random_engine::errors::diagnosed;
use tract_random_engine::limit::Limit;
use tract_random_kernels::distributions::bernoulli;
use tract_random_kernels::{ParameterInfo, Role, Sampler, Unit};

use super::address::{Origin, Origins};
use crate::draw::DrawInternals;
use crate::draw::{Argument, Draw};
use crate::tensor::{Segment, draw_segments, parameter, zeros};

/// The tensor to draw.
#[derive(Clone, Copy)]
pub(super) struct Output<'a> {
    pub(super) draw: &'a Draw,
    pub(super) datum_type: DatumType,
    pub(super) shape: &'a [usize],
    pub(super) time_axis: Option<usize>,
    /// The values of the arguments that are inputs.
    pub(super) parameters: &'a [TValue],
    pub(super) is_noiseless: bool,
    pub(super) limit: Limit,
}

impl Output<'_> {
    /// `row_axis` is the axis of the batch, if each row has an origin of its own.
    pub(super) fn draw_at(self, origins: &Origins, row_axis: usize) -> TractResult<Tensor> {
        let is_shuffle = self.draw.distribution().unit() == Unit::Tensor;
        ensure!(!is_shuffle || self.time_axis.is_none(), "a shuffle cannot have a time axis");
        let rows = match origins {
            Origins::Whole(origin) => return self.draw_by_frame(std::slice::from_ref(origin), 0),
            Origins::Rows(rows) => rows,
        };
        let shape = self.shape;
        let batch =
            shape.get(row_axis).context("it has no batch axis, which a seed per row needs")?;
        if *batch != rows.len() {
            let problem = format!(
                "{} row seeds were given, but its shape {shape:?} has {batch} rows on the batch axis {row_axis}",
                rows.len()
            );
            return Err(diagnosed(problem, None));
        }
        ensure!(
            self.time_axis != Some(row_axis),
            "its axis {row_axis} cannot be both the time axis and the batch axis"
        );
        if is_shuffle {
            return self.shuffle_each_row(rows, row_axis);
        }
        self.with_axis_at(row_axis, 0, "batch", |output| output.draw_by_frame(rows, 1))
    }

    /// Frames are consecutive in the stream, so the time axis must come right after the `row_axes`:
    /// 1 if each row has an origin of its own, and else 0.
    fn draw_by_frame(self, origins: &[Origin], row_axes: usize) -> TractResult<Tensor> {
        let time_axis = self.time_axis.unwrap_or(row_axes);
        self.with_axis_at(time_axis, row_axes, "time", |output| {
            output.draw_in_order(origins, row_axes)
        })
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
            draw_segments(sampler, segments, self.datum_type, shape, self.limit)
        })
    }

    /// Lets `draw` see the output and the parameters with an axis moved forward, and moves it back.
    fn with_axis_at(
        self,
        axis: usize,
        front: usize,
        purpose: &str,
        draw: impl FnOnce(Output) -> TractResult<Tensor>,
    ) -> TractResult<Tensor> {
        if axis == front {
            return draw(self);
        }
        self.with_sampler(|sampler| check_independent(sampler, self.shape, axis, purpose))?;
        let mut shape: TVec<usize> = self.shape.into();
        shape[front..=axis].rotate_right(1);
        let time_axis = self.time_axis.map(|time| match time {
            _ if time == axis => front,
            _ => time + usize::from((front..axis).contains(&time)),
        });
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
            Ok(ranked.move_axis(axis, front)?.into_tvalue())
        };
        let parameters = self.draw.law.input_parameters().zip(self.parameters).map(moved);
        let parameters = parameters.collect::<TractResult<TVec<_>>>()?;
        let noise = draw(Output { shape: &shape, time_axis, parameters: &parameters, ..self })
            .with_context(|| format!("with the {purpose} axis {axis} moved to axis {front}"))?;
        self.limit.check_room(self.datum_type, self.shape)?;
        noise.move_axis(front, axis)
    }

    fn shuffle_each_row(self, origins: &[Origin], row_axis: usize) -> TractResult<Tensor> {
        let (shape, x) = (self.shape, &self.parameters[0]);
        let axis = self.with_sampler(|sampler| {
            Ok(sampler.parameters()[1].as_number().map_or(0.0, |axis| axis.to_f64()))
        })?;
        ensure!(
            axis.rem_euclid(shape.len() as f64) != row_axis as f64,
            "it shuffles axis {row_axis}, so that cannot be its batch axis"
        );
        ensure!(x.shape() == shape, "x has the shape {:?}, not the output's {shape:?}", x.shape());
        let mut out = zeros(self.datum_type, shape, self.limit)?;
        for (row, origin) in origins.iter().enumerate() {
            let mut parameters: TVec<_> = self.parameters.into();
            parameters[0] = x.slice(row_axis, row, row + 1)?.into_tvalue();
            let alone = Output { shape: parameters[0].shape(), parameters: &parameters, ..self };
            out.assign_slice(row..=row, &alone.draw_in_order(&[*origin], 0)?, .., row_axis)?;
        }
        Ok(out)
    }

    /// `1 - p` for the probabilities of a Bernoulli draw.
    fn complements(self) -> TractResult<Tensor> {
        let mut chances = match self.draw.arguments()[0] {
            Argument::Constant(p) => tensor0(p.to_f64()),
            Argument::Input => self.parameters[0].cast_to::<f64>()?.into_owned(),
        };
        chances
            .try_as_plain_ram_mut()?
            .as_slice_mut::<f64>()?
            .iter_mut()
            .for_each(|p| *p = 1.0 - *p);
        Ok(chances)
    }

    /// Calls `work` with the sampler that the op holds, or with one made of this run's parameters.
    fn with_sampler<R>(self, work: impl FnOnce(&Sampler) -> TractResult<R>) -> TractResult<R> {
        let law = &self.draw.law;
        let complements;
        let sampler = match &law.sampler {
            _ if self.is_noiseless && self.draw.is_dropout() => bernoulli(1)?,
            _ if self.draw.provenance().is_reversed => {
                complements = self.complements()?;
                Sampler::new(law.distribution, [parameter(&complements)?])?
            }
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
