//! A sequence's tensors while a model runs.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tract_nnef::internal::*;

use crate::limit::max_tensor_bytes;

/// An immutable list: the first `len` tensors of a buffer that longer lists may share. Appending
/// to the longest list copies nothing, so a loop that collects its steps takes linear time.
#[derive(Debug, Clone, Default)]
pub(super) struct List {
    buffer: Arc<Mutex<Vec<Arc<Tensor>>>>,
    len: usize,
    bytes: usize,
}

/// What a tensor adds to a list. Its header counts, so that a list of empty tensors is bounded too.
fn bytes(tensor: &Tensor) -> usize {
    size_of::<Tensor>() + tensor.len() * tensor.datum_type().size_of()
}

impl List {
    pub(super) fn new(items: impl IntoIterator<Item = Arc<Tensor>>) -> TractResult<List> {
        items.into_iter().try_fold(List::default(), |list, item| list.appended(item))
    }

    pub(super) fn of(value: &Tensor) -> TractResult<&List> {
        value.storage_as().context("its input is no sequence")
    }

    pub(super) fn into_value(self) -> TValue {
        Tensor::from_storage(super::SEQUENCE, &[], self).into_tvalue()
    }

    fn buffer(&self) -> MutexGuard<'_, Vec<Arc<Tensor>>> {
        self.buffer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn get(&self, index: usize) -> Arc<Tensor> {
        self.buffer()[index].clone()
    }

    pub(super) fn to_vec(&self) -> Vec<Arc<Tensor>> {
        self.buffer()[..self.len].to_vec()
    }

    pub(super) fn appended(&self, item: Arc<Tensor>) -> TractResult<List> {
        let (bytes, limit) = (self.bytes + bytes(&item), max_tensor_bytes());
        ensure!(
            bytes as u64 <= limit,
            "the sequence takes {bytes} bytes, above the limit of {limit} bytes for a tensor"
        );
        let mut shared = self.buffer();
        let buffer = if shared.len() == self.len {
            shared.push(item);
            self.buffer.clone()
        } else {
            Arc::new(Mutex::new([&shared[..self.len], &[item]].concat()))
        };
        Ok(List { buffer, len: self.len + 1, bytes })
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
        write!(f, "a sequence of {} tensors", self.len)
    }
}

impl TensorStorage for List {
    fn byte_len(&self) -> usize {
        self.bytes
    }

    fn is_empty(&self) -> bool {
        self.len == 0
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
        state.write_usize(self.len);
    }

    fn exotic_fact(&self, _: &[usize]) -> TractResult<Option<Box<dyn ExoticFact>>> {
        Ok(None)
    }
}
