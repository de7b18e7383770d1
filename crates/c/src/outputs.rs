//! The answer to a request.

use std::ffi::{CString, c_char};

use anyhow::Context;
use tract_random_runtime as runtime;

use crate::pointers::{borrow, c_string, destroy, give, item, text};
use crate::status::{Status, call};
use crate::tensor::Tensor;

/// The tensors that a run gave. It owns their memory, which is aligned for their type.
pub struct Outputs {
    outputs: runtime::Outputs,
    noise_keys: Vec<CString>,
}

impl Outputs {
    pub(crate) fn new(outputs: runtime::Outputs) -> Self {
        Outputs {
            noise_keys: outputs.noise().iter().map(|(key, _)| c_string(key)).collect(),
            outputs,
        }
    }
}

/// A view of the output that has this name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_outputs_get(
    outputs: *const Outputs,
    name: *const c_char,
    tensor: *mut Tensor,
) -> Status {
    call(|| unsafe {
        let (outputs, name) = (borrow(outputs, "outputs")?, text(name, "name")?);
        let found = outputs
            .outputs
            .get(name)
            .with_context(|| format!("the model has no output {name:?}"))?;
        give(tensor, "tensor", Tensor::of(found)?)
    })
}

/// The number of arrays of captured noise, which is 0 unless the request asked for them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_outputs_noise_count(
    outputs: *const Outputs,
    count: *mut usize,
) -> Status {
    call(|| unsafe { give(count, "count", borrow(outputs, "outputs")?.noise_keys.len()) })
}

/// A view of what a random node gave. Its key is the node's stream name, and in a Loop or a Scan
/// "STREAM#0", "STREAM#1" and so on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_outputs_noise(
    outputs: *const Outputs,
    index: usize,
    key: *mut *const c_char,
    tensor: *mut Tensor,
) -> Status {
    call(|| unsafe {
        give(key, "key", std::ptr::null())?;
        let outputs = borrow(outputs, "outputs")?;
        give(tensor, "tensor", Tensor::of(&item(outputs.outputs.noise(), index, "noise")?.1)?)?;
        give(key, "key", outputs.noise_keys[index].as_ptr())
    })
}

/// Destroys `*outputs`, which may be null. That ends every view of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_outputs_destroy(outputs: *mut *mut Outputs) -> Status {
    call(|| unsafe { destroy(outputs, "outputs") })
}
