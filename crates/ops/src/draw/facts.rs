//! The shape and type of a draw's output, for symbolic and for concrete inputs alike.

use tract_nnef::internal::*;
use tract_nnef::tract_core::broadcast::multi_broadcast;
use tract_random_engine::limit::check_shape;
use tract_random_kernels::{Role, Unit};

use super::DrawInternals;
use super::{Draw, SeedInputs, Shape};
use crate::tensor::{concrete, datum_type, dtype};

impl Draw {
    /// The slot of the tensor whose elements the output is made of, as in a shuffle.
    pub(crate) fn data_input(&self) -> Option<usize> {
        self.parameter_slots().find(|(info, _)| info.role() == Role::Data).map(|(_, slot)| slot)
    }

    /// The output type, given the type of each input.
    #[inline(always)]
    pub(crate) fn output_type(&self, input: impl Fn(usize) -> DatumType) -> TractResult<DatumType> {
        if let Some(chosen) = self.law.datum_type {
            return Ok(chosen);
        }
        match self.data_input().or((self.shape == Shape::Like).then(|| self.like_input())) {
            Some(slot) => Ok(concrete(input(slot))),
            None => datum_type(
                self.distribution().default_dtype().context("it needs a tensor to rearrange")?,
            ),
        }
    }

    /// The output's shape, given each input's. Neither includes the batch axes. `resolve` turns a
    /// dimension that the op stores into the kind that the inputs have.
    pub(crate) fn output_shape<'s, D: DimLike + 's>(
        &self,
        input: impl Fn(usize) -> &'s [D],
        resolve: impl Fn(&TDim) -> TractResult<D>,
    ) -> TractResult<TVec<D>> {
        let samples = match &self.shape {
            Shape::Given(shape) => return shape.iter().map(resolve).collect(),
            Shape::Like => return Ok(input(self.like_input()).into()),
            Shape::OfParameters(samples) => samples,
        };
        let mut shape = self.shape_of_parameters(self.argument_inputs().map(input))?;
        shape.extend(samples.as_ref().map(resolve).transpose()?);
        Ok(shape)
    }

    /// The fact of the output. It is built afresh, since a clone of an input's fact would carry
    /// that input's constant value.
    pub(crate) fn output_fact(&self, inputs: &[&TypedFact]) -> TractResult<TypedFact> {
        let (read, batch_axes) = (self.read_input_count(), self.addressing.batch_axes);
        ensure!(inputs.len() >= read, "it takes {read} inputs, not {}", inputs.len());
        let inputs = &inputs[..read];
        ensure!(
            inputs.iter().all(|fact| fact.rank() >= batch_axes),
            "an input lacks its {batch_axes} batch axes"
        );
        let datum_type = self.output_type(|slot| inputs[slot].datum_type)?;
        let shape =
            self.output_shape(|slot| &inputs[slot].shape[batch_axes..], |dim| Ok(dim.clone()))?;
        check_shape(datum_type, &shape)?;
        self.addressing.resolved_time_axis(shape.len())?;
        self.check_law(inputs, datum_type)?;
        self.check_seed_inputs(inputs)?;

        let batches: TVec<&[TDim]> = inputs.iter().map(|fact| &fact.shape[..batch_axes]).collect();
        let batch = if batch_axes == 0 { tvec![] } else { multi_broadcast(&batches)? };
        Ok(datum_type.fact(batch.into_iter().chain(shape)))
    }

    /// Refuses a time axis that every run with an output of this fact would refuse.
    pub(crate) fn check_time_axis(&self, output: &TypedFact) -> TractResult<()> {
        let (shape, distribution) =
            (&output.shape[self.addressing.batch_axes..], self.distribution());
        let Some(axis) = self.addressing.resolved_time_axis(shape.len())? else { return Ok(()) };
        // Without a sample axis, the last axis of a draw from logits counts rows.
        let ends_in_a_row = distribution.unit() == Unit::Row
            && (!distribution.has_sample_axis()
                || matches!(self.shape, Shape::OfParameters(Some(_))));
        ensure!(distribution.unit() != Unit::Tensor, "a shuffle cannot have a time axis");
        ensure!(
            !ends_in_a_row || axis + 1 < shape.len() || shape[axis].is_one(),
            "it draws its last axis as a whole, so that cannot be its time axis"
        );
        Ok(())
    }

    fn check_law(&self, inputs: &[&TypedFact], datum_type: DatumType) -> TractResult<()> {
        self.distribution().check_dtype(dtype(datum_type)?)?;
        if let Some(sampler) = &self.law.sampler {
            sampler.check_dtype(dtype(datum_type)?)?;
        }
        for (info, slot) in self.parameter_slots() {
            let given = concrete(inputs[slot].datum_type);
            dtype(given)?;
            ensure!(
                info.role() != Role::Data || given == datum_type,
                "it gives its input's type {given:?}, not {datum_type:?}"
            );
        }
        ensure!(
            self.distribution().has_sample_axis()
                || !matches!(self.shape, Shape::OfParameters(Some(_))),
            "only a draw from logits takes a number of samples"
        );
        Ok(())
    }

    fn check_seed_inputs(&self, inputs: &[&TypedFact]) -> TractResult<()> {
        if self.has_seed_input() {
            let rank = inputs[0].rank() - self.addressing.batch_axes;
            ensure!(
                concrete(inputs[0].datum_type) == DatumType::I64 && rank <= 1,
                "its seed input must be one i64, or one per row"
            );
        }
        if self.stream.seed_inputs == SeedInputs::SeedAndRun {
            ensure!(inputs[1].rank() == 0, "its run input must be a scalar");
        }
        Ok(())
    }
}
