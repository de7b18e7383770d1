//! What a caller asks of a model.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::sync::Arc;

use anyhow::{Context, Result};
use tract_random_runtime as runtime;

use crate::pointers::{array, borrow_mut, create, destroy, text};
use crate::status::{Status, call};
use crate::tensor::Tensor;

/// The inputs of a run, and how it gets its noise. It belongs to no model.
#[derive(Default)]
pub struct Request {
    /// They are kept apart, so that a request that is used again does not keep those that it replaces.
    inputs: BTreeMap<String, Arc<runtime::Tensor>>,
    rest: runtime::Request,
}

impl Request {
    pub(crate) fn build(&self) -> runtime::Request {
        self.inputs
            .iter()
            .fold(self.rest.clone(), |all, (name, tensor)| all.input(name, tensor.clone()))
    }
}

unsafe fn change(
    request: *mut Request,
    with: impl FnOnce(runtime::Request) -> Result<runtime::Request>,
) -> Status {
    call(|| {
        let request = unsafe { borrow_mut(request, "request") }?;
        request.rest = with(request.rest.clone())?;
        Ok(())
    })
}

/// Creates a request without inputs or a seed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_request_create(request: *mut *mut Request) -> Status {
    call(|| unsafe { create(request, "request", || Ok(Request::default())) })
}

/// Copies an input, in place of any earlier one of that name. A run converts another numeric type to
/// the model's: floats may round, and no integer may change.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_request_set_input(
    request: *mut Request,
    name: *const c_char,
    tensor: *const Tensor,
) -> Status {
    call(|| unsafe {
        let (request, name) = (borrow_mut(request, "request")?, text(name, "name")?);
        let tensor = Tensor::copy(tensor).with_context(|| format!("the input {name:?}"))?;
        request.inputs.insert(name.into(), tensor.into());
        Ok(())
    })
}

/// Gives the request a seed of its own, in place of any earlier seeds. It wins over the nodes' seeds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_request_set_seed(request: *mut Request, seed: u64) -> Status {
    unsafe { change(request, |own| Ok(own.seed(seed))) }
}

/// Gives each row of the batch a seed, in place of any earlier seeds. A row then gets the
/// noise that it would get alone under its seed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_request_set_row_seeds(
    request: *mut Request,
    seeds: *const u64,
    count: usize,
) -> Status {
    unsafe { change(request, |own| Ok(own.seed(array(seeds, count, "seeds")?))) }
}

/// Makes a seeded request one step of a loop, with noise of its own. The step must be below 2^32, and 0 is
/// the request without a step.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_request_set_step(request: *mut Request, step: u64) -> Status {
    unsafe { change(request, |own| Ok(own.step(step))) }
}

/// The same with a step for each row, which needs as many row seeds. A row then has the same noise
/// whichever batch it is in, and whenever it joined.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_request_set_row_steps(
    request: *mut Request,
    steps: *const u64,
    count: usize,
) -> Status {
    unsafe { change(request, |own| Ok(own.step(array(steps, count, "steps")?))) }
}

/// With false, a run has no noise, and does not count as a draw: a continuous draw gives its mean, a
/// discrete one its likeliest value, and Dropout acts as in inference. See
/// tract_random_model_no_noise_warnings().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_request_set_noise(
    request: *mut Request,
    has_noise: bool,
) -> Status {
    unsafe { change(request, |own| Ok(own.noise(has_noise))) }
}

/// With true, a run keeps what each random node gives, for tract_random_outputs_noise().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_request_set_capture_noise(
    request: *mut Request,
    captures: bool,
) -> Status {
    unsafe { change(request, |own| Ok(own.capture_noise(captures))) }
}

/// Destroys `*request`, which may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_request_destroy(request: *mut *mut Request) -> Status {
    call(|| unsafe { destroy(request, "request") })
}
