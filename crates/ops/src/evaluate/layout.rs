//! The type and the shape that a node's output has in this run.

use tract_nnef::internal::*;
use tract_nnef::tract_core::broadcast::multi_broadcast;

use crate::draw::{Draw, Shape};

pub(super) struct Layout<'a> {
    pub(super) datum_type: DatumType,
    /// It includes the batch axes.
    pub(super) shape: &'a [usize],
}

impl<'a> Layout<'a> {
    /// A shape that neither the op nor an input holds is put in `found`. A copy would show in a small draw's time.
    #[inline(always)]
    pub(super) fn of(
        ctx: &EvalContext,
        draw: &'a Draw,
        inputs: &'a [TValue],
        found: &'a mut TVec<usize>,
    ) -> TractResult<Self> {
        let batch_axes = draw.addressing.batch_axes;
        let resolve = |dim: &TDim| {
            let value = dim.eval_to_i64(ctx.symbols)?;
            usize::try_from(value)
                .map_err(|_| format_err!("its dimension {dim} = {value} is negative or too large"))
        };
        let held = match &draw.shape {
            Shape::Given(shape) if batch_axes == 0 => shape.as_concrete(),
            Shape::Like if batch_axes == 0 => Some(inputs[draw.like_input()].shape()),
            _ => None,
        };
        let shape = match held {
            Some(shape) => shape,
            None => {
                *found = draw.output_shape(|slot| &inputs[slot].shape()[batch_axes..], resolve)?;
                if batch_axes > 0 {
                    let batches: TVec<_> =
                        inputs.iter().map(|input| &input.shape()[..batch_axes]).collect();
                    found.insert_from_slice(0, &multi_broadcast(&batches)?);
                }
                found
            }
        };
        Ok(Layout { datum_type: draw.output_type(|slot| inputs[slot].datum_type())?, shape })
    }

    /// Refuses an injected tensor that does not fit. `f16` passes for `f32`, since half precision
    /// keeps some draws in `f32`, and noise that was captured as `f16` must still serve them.
    pub(super) fn admit(&self, injected: Arc<Tensor>) -> TractResult<Arc<Tensor>> {
        let Layout { datum_type, shape } = self;
        ensure!(
            injected.shape() == *shape,
            "the injected noise has the shape {:?}, not {shape:?}",
            injected.shape()
        );
        match injected.datum_type() {
            given if given == *datum_type => Ok(injected),
            DatumType::F16 if *datum_type == DatumType::F32 => {
                Ok(Arc::new(injected.cast_to::<f32>()?.into_owned()))
            }
            given => bail!("the injected noise has the type {given:?}, not {datum_type:?}"),
        }
    }
}

/// Replaces a tensor of dimensions by their values.
pub(super) fn resolve_dims(ctx: &EvalContext, input: &mut TValue) -> TractResult<()> {
    if input.datum_type().is_tdim() {
        let dims = input.try_as_plain_ram()?.as_slice::<TDim>()?;
        let values =
            dims.iter().map(|dim| dim.eval_to_i64(ctx.symbols)).collect::<TractResult<Vec<_>>>()?;
        *input = Tensor::from_shape(input.shape(), &values)?.into_tvalue();
    }
    Ok(())
}
