//! The shape and type of a draw's output, for symbolic and for concrete inputs alike.

use tract_nnef::internal::*;
use tract_nnef::tract_core::broadcast::multi_broadcast;
use tract_random_kernels::Role;

use crate::check_shape;
use crate::draw::{Draw, SeedInputs, Shape};
use crate::types::{concrete, datum_type, dtype};

impl Draw {
    /// The output type, given the type of each input.
    pub(crate) fn output_type(&self, input: impl Fn(usize) -> DatumType) -> TractResult<DatumType> {
        let data = self.input_roles().find(|(role, _)| *role == Role::Data).map(|(_, slot)| slot);
        let source = data.or((self.shape == Shape::Like).then(|| self.like_input()));
        match (self.datum_type, source) {
            (Some(datum_type), _) => Ok(datum_type),
            (None, Some(slot)) => Ok(concrete(input(slot))),
            (None, None) => datum_type(
                self.distribution.default_dtype().context("it needs a tensor to rearrange")?,
            ),
        }
    }

    /// The output's shape without its batch axes, given each input's without them.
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
        let mut shapes: TVec<&[D]> = tvec![&[][..]];
        for (role, slot) in self.input_roles() {
            shapes.push(match role {
                Role::Classes => {
                    input(slot).split_last().context("logits must have an axis of classes")?.1
                }
                _ => input(slot),
            });
        }
        let mut shape = multi_broadcast(&shapes).with_context(|| {
            format!("the parameters' shapes {:?} do not broadcast", &shapes[1..])
        })?;
        shape.extend(samples.as_ref().map(resolve).transpose()?);
        Ok(shape)
    }

    /// The time axis of an output of this rank.
    pub(crate) fn resolved_time_axis(&self, rank: usize) -> TractResult<Option<usize>> {
        let Some(axis) = self.time_axis else { return Ok(None) };
        ensure!(
            (-(rank as i64)..rank as i64).contains(&axis),
            "the time axis {axis} is not one of its {rank} axes"
        );
        Ok(Some(axis.rem_euclid(rank as i64) as usize))
    }

    /// The fact of the output, built afresh so that no input's constant value leaks into it.
    pub(crate) fn output_fact(&self, inputs: &[&TypedFact]) -> TractResult<TypedFact> {
        let read = self.read_inputs();
        ensure!(inputs.len() >= read, "it takes {read} inputs, not {}", inputs.len());
        ensure!(
            inputs[..read].iter().all(|fact| fact.rank() >= self.batch_axes),
            "an input lacks its {} batch axes",
            self.batch_axes
        );
        let unbatched = |slot: usize| &inputs[slot].shape[self.batch_axes..];
        let datum_type = self.output_type(|slot| inputs[slot].datum_type)?;
        let shape = self.output_shape(unbatched, |dim| Ok(dim.clone()))?;
        check_shape(datum_type, &shape)?;
        self.resolved_time_axis(shape.len())?;

        self.distribution.check_dtype(dtype(datum_type)?)?;
        if let Some(sampler) = &self.sampler {
            sampler.check_dtype(dtype(datum_type)?)?;
        }
        for (role, slot) in self.input_roles() {
            let given = concrete(inputs[slot].datum_type);
            dtype(given)?;
            ensure!(
                role != Role::Data || given == datum_type,
                "it gives its input's type {given:?}, not {datum_type:?}"
            );
        }
        if let Shape::OfParameters(Some(_)) = self.shape {
            ensure!(
                self.input_roles().any(|(role, _)| role == Role::Classes),
                "only a draw from logits takes a number of samples"
            );
        }
        if self.seed_inputs != SeedInputs::None {
            let seed = concrete(inputs[0].datum_type);
            ensure!(
                seed == DatumType::I64 && unbatched(0).len() <= 1,
                "its seed input must be one i64, or one per row"
            );
        }

        if self.seed_inputs == SeedInputs::SeedAndRun {
            ensure!(inputs[1].rank() == 0, "its run input must be a scalar");
        }

        let batches: TVec<&[TDim]> =
            inputs[..read].iter().map(|fact| &fact.shape[..self.batch_axes]).collect();
        let batch = if self.batch_axes == 0 { tvec![] } else { multi_broadcast(&batches)? };
        Ok(datum_type.fact(batch.into_iter().chain(shape)))
    }
}
