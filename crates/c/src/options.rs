//! How a model is loaded.

use std::ffi::{c_char, c_void};

use anyhow::Result;
use tract_random_runtime as runtime;

use crate::pointers::{array, borrow_mut, create, destroy, text};
use crate::status::{Status, call};

/// How a model is loaded and run. The values are checked on loading, which fails for a bad one with
/// TRACT_RANDOM_ERROR_MODEL.
pub struct Options {
    pub(crate) runtime: runtime::Options,
    pub(crate) external_data: Vec<(String, Vec<u8>)>,
}

unsafe fn change(
    options: *mut Options,
    with: impl FnOnce(runtime::Options) -> Result<runtime::Options>,
) -> Status {
    call(|| {
        let options = unsafe { borrow_mut(options, "options") }?;
        options.runtime = with(options.runtime.clone())?;
        Ok(())
    })
}

/// Creates the default options: the model as it is, on one thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_options_create(options: *mut *mut Options) -> Status {
    call(|| unsafe {
        create(options, "options", || {
            Ok(Options { runtime: runtime::Options::new(), external_data: Vec::new() })
        })
    })
}

/// Gives a symbolic dimension, such as "batch", a value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_options_set_symbol(
    options: *mut Options,
    symbol: *const c_char,
    value: u32,
) -> Status {
    unsafe { change(options, |own| Ok(own.set(text(symbol, "symbol")?, value))) }
}

/// Draws from "philox" or "xoshiro", or the numbers of "torch", "onnxruntime" or "tract". The default
/// is what the model says, else "philox".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_options_set_generator(
    options: *mut Options,
    generator: *const c_char,
) -> Status {
    unsafe { change(options, |own| Ok(own.generator(text(generator, "generator")?))) }
}

/// The threads that one request may use, from 1 to 1024. They change no bit of a result. By default there
/// is one for each physical core.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_options_set_threads(
    options: *mut Options,
    threads: usize,
) -> Status {
    unsafe { change(options, |own| Ok(own.threads(threads))) }
}

/// The size above which an op may not make a tensor that is larger than its inputs. The
/// default is 4 GiB.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_options_set_max_tensor_bytes(
    options: *mut Options,
    bytes: u64,
) -> Status {
    unsafe { change(options, |own| Ok(own.max_tensor_bytes(bytes))) }
}

/// Gives the `len` bytes of a file of ONNX external data, under the name that the model has for it.
/// They are copied, and are freed with the options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_options_add_external_data(
    options: *mut Options,
    name: *const c_char,
    bytes: *const c_void,
    len: usize,
) -> Status {
    call(|| unsafe {
        let file = (text(name, "name")?.into(), array(bytes.cast::<u8>(), len, "bytes")?.into());
        borrow_mut(options, "options")?.external_data.push(file);
        Ok(())
    })
}

/// Destroys `*options`, which may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_options_destroy(options: *mut *mut Options) -> Status {
    call(|| unsafe { destroy(options, "options") })
}
