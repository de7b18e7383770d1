//! The methods of a [`Draw`] that only the crates of tract-random call.

use tract_nnef::internal::*;
use tract_nnef::tract_core::broadcast::multi_broadcast;
use tract_random_kernels::keys::{name_hash, session_key};

use super::{AnyGenerator, Draw, OnnxOp, Provenance, Seed, SeedUse, Sequential};

/// They are a trait so that they are no part of the API.
pub trait DrawInternals: Sized {
    /// What it keeps of its ONNX node.
    fn provenance(&self) -> &Provenance;

    /// The same, for changing.
    fn provenance_mut(&mut self) -> &mut Provenance;

    /// Draws another engine's numbers.
    #[must_use]
    fn with_sequential(self, generator: Arc<dyn Sequential>) -> Self;

    /// A standard uniform on this draw's stream, with all its other options.
    fn as_uniform(&self) -> TractResult<Self>;

    /// The node's own seed, unless its generator takes that for none.
    fn followed_seed(&self) -> Option<Seed>;

    /// The key that our generators take from the node's own seed.
    fn own_key(&self) -> Option<u64>;

    /// Whether it is the mask of a Dropout.
    fn is_dropout(&self) -> bool;

    /// The shape of one draw, given the shape of each argument that is an input. As in a NumPy gufunc,
    /// only the axes before a parameter's core axes are broadcast.
    fn shape_of_parameters<'s, D: DimLike + 's>(
        &self,
        given: impl Iterator<Item = &'s [D]>,
    ) -> TractResult<TVec<D>>;
}

impl DrawInternals for Draw {
    fn provenance(&self) -> &Provenance {
        &self.stream.provenance
    }

    fn provenance_mut(&mut self) -> &mut Provenance {
        &mut self.stream.provenance
    }

    fn with_sequential(mut self, generator: Arc<dyn Sequential>) -> Self {
        self.stream.generator = AnyGenerator::Sequential(generator);
        self
    }

    fn as_uniform(&self) -> TractResult<Self> {
        let mut uniform =
            Draw { law: Draw::new(self.stream(), "uniform", [])?.law, ..self.clone() };
        *uniform.provenance_mut() =
            Provenance { onnx_op: None, is_reversed: false, ..*self.provenance() };
        Ok(uniform)
    }

    fn followed_seed(&self) -> Option<Seed> {
        let is_ours = self.stream.generator.sequential().is_none();
        self.seed().filter(|_| !is_ours || self.provenance().seed_use != SeedUse::Ignored)
    }

    fn own_key(&self) -> Option<u64> {
        let key = self.seed()?.key();
        match self.provenance().seed_use {
            SeedUse::AsKey => Some(key),
            SeedUse::WithName => Some(session_key(key, name_hash(self.stream()))),
            SeedUse::Ignored => None,
        }
    }

    fn is_dropout(&self) -> bool {
        self.provenance().onnx_op == Some(OnnxOp::Dropout)
            && self.distribution().name() == "bernoulli"
    }

    fn shape_of_parameters<'s, D: DimLike + 's>(
        &self,
        given: impl Iterator<Item = &'s [D]>,
    ) -> TractResult<TVec<D>> {
        let (mut shapes, mut vector): (TVec<&[D]>, _) = (tvec![&[][..]], None);
        for (info, shape) in self.law.input_parameters().zip(given) {
            let needed = if info.core_axes() > 1 { "two axes" } else { "an axis" };
            let looped = shape.len().checked_sub(info.core_axes());
            let (looped, core) = shape.split_at(
                looped.with_context(|| format!("{} must have {needed} or more", info.name()))?,
            );
            shapes.push(looped);
            vector = vector.or(core.last());
        }
        let mut shape = multi_broadcast(&shapes).with_context(|| {
            format!("the parameters' shapes {:?} do not broadcast", &shapes[1..])
        })?;
        shape.extend(vector.filter(|_| self.distribution().has_vector_axis()).cloned());
        Ok(shape)
    }
}
