//! A sequence's tensors while a model runs.

use std::fmt;

use tract_nnef::internal::*;

use super::tree::Tree;
use crate::limit::{Limit, PROBED_FROM, probe};

/// An immutable list of tensors.
#[derive(Debug, Clone, Default)]
pub(super) struct List {
    items: Tree<Arc<Tensor>>,
    bytes: usize,
}

/// What a tensor adds to a list. Its header counts, so that a list of empty tensors is bounded too.
fn bytes(tensor: &Tensor) -> usize {
    size_of::<Tensor>() + tensor.len() * tensor.datum_type().size_of()
}

impl List {
    pub(super) fn new(
        items: impl IntoIterator<Item = Arc<Tensor>>,
        limit: Limit,
    ) -> TractResult<List> {
        items
            .into_iter()
            .try_fold(List::default(), |list, item| list.inserted(list.len(), item, limit))
    }

    pub(super) fn of(value: &Tensor) -> TractResult<&List> {
        value.storage_as().context("its input is no sequence")
    }

    pub(super) fn into_value(self) -> TValue {
        Tensor::from_storage(super::SEQUENCE, &[], self).into_tvalue()
    }

    pub(super) fn len(&self) -> usize {
        self.items.len()
    }

    pub(super) fn get(&self, index: usize) -> Arc<Tensor> {
        self.items.get(index).clone()
    }

    pub(super) fn to_vec(&self) -> Vec<Arc<Tensor>> {
        (0..self.len()).map(|index| self.get(index)).collect()
    }

    pub(super) fn erased(&self, index: usize) -> List {
        List { items: self.items.erased(index), bytes: self.bytes - bytes(self.items.get(index)) }
    }

    pub(super) fn inserted(
        &self,
        index: usize,
        item: Arc<Tensor>,
        limit: Limit,
    ) -> TractResult<List> {
        let bytes = self.bytes + bytes(&item);
        limit.check_bytes(bytes as u64, format_args!("the sequence"))?;
        // Its many small allocations cannot fail gracefully, so it stops while some room is left.
        if bytes / PROBED_FROM > self.bytes / PROBED_FROM {
            probe(64 * PROBED_FROM)?;
        }
        Ok(List { items: self.items.inserted(index, item), bytes })
    }
}

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        self.to_vec() == other.to_vec()
    }
}

impl Eq for List {}

impl fmt::Display for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a sequence of {} tensors", self.len())
    }
}

impl TensorStorage for List {
    fn byte_len(&self) -> usize {
        self.bytes
    }

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn deep_clone(&self) -> Box<dyn TensorStorage> {
        Box::new(self.clone())
    }

    fn as_plain_ram(&self) -> Option<&PlainStorage> {
        None
    }

    fn as_plain_ram_mut(&mut self) -> Option<&mut PlainStorage> {
        None
    }

    fn into_plain_ram(self: Box<Self>) -> Option<PlainStorage> {
        None
    }

    fn dyn_hash(&self, state: &mut dyn std::hash::Hasher) {
        state.write_usize(self.len());
    }

    fn exotic_fact(&self, _: &[usize]) -> TractResult<Option<Box<dyn ExoticFact>>> {
        Ok(None)
    }
}
