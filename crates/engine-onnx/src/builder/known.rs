//! What is known of a value beside its fact: the elements of a small tensor as symbolic dimensions,
//! wholly or in part, and the tensors of a sequence.

use tract_onnx::tract_hir::internal::*;
use tract_random_engine::ops::{Barrier, Dims, Hint, Items, moves_elements};
use tract_random_engine::sealed::Inner;

use super::Builder;
use crate::advised;

/// The most elements that are followed through a graph.
pub(crate) const MOST_KNOWN: usize = 64;

impl Builder<'_> {
    /// Whether a value is not constant, and yet some of its elements are known.
    pub(crate) fn is_symbolic(&self, value: OutletId) -> bool {
        let node = self.model.node(value.node);
        node.op_is::<Dims>() || matches!(node.op_as(), Some(Hint::Elements(_)))
    }

    /// A value's elements, each `None` if only the run will tell it. A float is known only if it is
    /// whole. There is no answer if their number is symbolic or large.
    pub fn known(&self, value: OutletId) -> Option<Vec<Option<TDim>>> {
        let (node, fact) = (self.model.node(value.node), self.fact(value));
        let len =
            fact.shape.as_concrete()?.iter().try_fold(1usize, |len, &dim| len.checked_mul(dim));
        let len = len.filter(|&len| len <= MOST_KNOWN && fact.is_plain())?;
        if let Some(Dims { elements, .. }) = node.op_as() {
            return Some(elements.iter().cloned().map(Some).collect());
        }
        if let Some(Hint::Elements(elements)) = node.op_as() {
            return Some(elements.clone());
        }
        let Some(tensor) = &fact.konst else { return Some(vec![None; len]) };
        let (wholes, reals) = (tensor.cast_to::<i64>().ok()?, tensor.cast_to::<f64>().ok()?);
        let pairs = wholes
            .as_plain_ram()?
            .as_slice::<i64>()
            .ok()?
            .iter()
            .zip(reals.as_plain_ram()?.as_slice::<f64>().ok()?);
        Some(pairs.map(|(&whole, &real)| (whole as f64 == real).then(|| whole.into())).collect())
    }

    /// The number that every element of an integer tensor is known to be.
    pub(crate) fn uniform_whole(&self, value: OutletId) -> Option<i64> {
        let node = self.model.node(value.node);
        if node.op_is::<Barrier>() || moves_elements(node.inner()) {
            return self.uniform_whole(node.inputs[0]);
        }
        self.fact(value).uniform.as_ref()?.cast_to_scalar().ok()
    }

    /// The elements of a list, such as a shape, whose length must be fixed.
    pub fn list(&self, value: OutletId, what: &str) -> TractResult<Vec<Option<TDim>>> {
        if self.konst(value).is_some() {
            return Ok(self
                .wholes(value, what)?
                .into_iter()
                .map(|whole| Some(whole.into()))
                .collect());
        }
        self.known(value).ok_or_else(|| {
            advised(
                format!(
                    "the length of its {what} is [{:?}], so the rank of its result is not fixed",
                    self.fact(value).shape
                ),
                "Export the model so that this list has a fixed length",
            )
        })
    }

    /// The elements of a value that must be constant.
    pub fn wholes(&self, value: OutletId, what: &str) -> TractResult<Vec<i64>> {
        let tensor = self.required_constant(value, what)?;
        Ok(tensor.cast_to::<i64>()?.try_as_plain_ram()?.as_slice()?.to_vec())
    }

    /// The one element of a value that must be constant.
    pub fn whole(&self, value: OutletId, what: &str) -> TractResult<i64> {
        match self.wholes(value, what)?[..] {
            [whole] => Ok(whole),
            _ => bail!("its {what} must be one number"),
        }
    }

    /// A value that must be constant.
    pub fn required_constant(&self, value: OutletId, what: &str) -> TractResult<Arc<Tensor>> {
        self.konst(value).ok_or_else(|| {
            advised(
                format!("its input {what} is known only at run time"),
                "Export the model with that input as a constant",
            )
        })
    }

    /// The tensor of these dimensions.
    pub fn dims_as(
        &mut self,
        elements: &[TDim],
        shape: &[usize],
        datum_type: DatumType,
    ) -> TractResult<OutletId> {
        let op = Dims { elements: elements.into(), shape: shape.into(), datum_type };
        match op.constant()? {
            Some(tensor) => self.constant(tensor),
            None => self.wire(op, &self.definers(elements, &[])),
        }
    }

    /// The `i64` list of these dimensions.
    pub fn dims(&mut self, elements: &[TDim]) -> TractResult<OutletId> {
        self.dims_as(elements, &[elements.len()], DatumType::I64)
    }

    /// One dimension as a scalar.
    pub fn dim_as(&mut self, dim: &TDim, datum_type: DatumType) -> TractResult<OutletId> {
        self.dims_as(std::slice::from_ref(dim), &[], datum_type)
    }

    /// What the tensors of a sequence are like, or `None` for a value that is no sequence.
    pub fn items(&self, value: OutletId) -> Option<Items> {
        match self.model.node(value.node).op_as()? {
            Hint::Items(items) => Some(items.clone()),
            Hint::Elements(_) => None,
        }
    }

    /// The same value, which is a sequence of these items if there are any.
    pub fn with_items(&mut self, value: OutletId, items: Option<Items>) -> TractResult<OutletId> {
        items.map_or(Ok(value), |items| self.wire(Hint::Items(items), &[value]))
    }

    /// The same value, of which these elements are known.
    pub(crate) fn with_known(
        &mut self,
        value: OutletId,
        elements: Vec<Option<TDim>>,
    ) -> TractResult<OutletId> {
        let fact = self.fact(value).without_value();
        let Some(shape) = fact.shape.as_concrete().filter(|_| elements.iter().any(Option::is_some))
        else {
            return Ok(value);
        };
        match elements.iter().cloned().collect::<Option<Vec<_>>>() {
            Some(dims) => self.dims_as(&dims, shape, fact.datum_type),
            None => self.wire(Hint::Elements(elements), &[value]),
        }
    }
}
