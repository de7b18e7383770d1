//! How a call ends: its status, and the thread's last error.

use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char};
use std::sync::Once;

use anyhow::Result;
use tract_random_runtime::internal::{guarded, with_remedy};
use tract_random_runtime::{Error, ErrorKind, Remedy};

use crate::pointers::c_string;

/// How a call ended. Later releases may add kinds of failure.
#[repr(C)]
#[allow(non_camel_case_types)]
pub enum Status {
    /// It succeeded.
    TRACT_RANDOM_OK = 0,
    /// An argument is null or invalid by itself, or a distribution refuses it.
    TRACT_RANDOM_ERROR_ARGUMENT = 1,
    /// The system could not read a file.
    TRACT_RANDOM_ERROR_FILE = 2,
    /// The model is damaged or refused, or an option is invalid or does not fit it.
    TRACT_RANDOM_ERROR_MODEL = 3,
    /// An input, a seed or a saved state does not fit the model.
    TRACT_RANDOM_ERROR_REQUEST = 4,
    /// A node failed on the values that it got, or has not as many rows as there are row seeds.
    TRACT_RANDOM_ERROR_RUN = 5,
}

thread_local! {
    /// A C function returns only a status, so its caller asks for the message afterwards.
    static LAST_ERROR: RefCell<Option<CString>> = const { RefCell::new(None) };
    /// For the panic hook, which takes no arguments.
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
}

/// A panic in one of our calls becomes an error, so it is not printed. Other Rust code in the
/// program keeps its hook.
fn silence_our_panics() {
    let others = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !IS_IN_CALL.get() {
            others(panic)
        }
    }));
}

/// With less room than this, as on a thread of musl's, a call runs on a stack of its own.
const STACK_NEEDED: usize = 448 << 10;
const STACK_LENT: usize = 2 << 20;

/// A problem, with its remedy in terms of this library's functions.
pub(crate) fn worded(problem: &str, remedy: Option<&Remedy>) -> String {
    let advice = |remedy: &Remedy| match remedy {
        Remedy::RaiseLimit => {
            "If that is meant, call tract_random_options_set_max_tensor_bytes()".into()
        }
        Remedy::SetSymbol(_) => format!("{remedy}, with tract_random_options_set_symbol()"),
        Remedy::UseGenerator(_) => format!("{remedy}, with tract_random_options_set_generator()"),
        other => other.to_string(),
    };
    with_remedy(problem, remedy.map(advice))
}

/// Runs the body of a C function.
pub(crate) fn call(body: impl FnOnce() -> Result<()>) -> Status {
    static SILENCE: Once = Once::new();
    SILENCE.call_once(silence_our_panics);
    IS_IN_CALL.set(true);
    let result = stacker::maybe_grow(STACK_NEEDED, STACK_LENT, || guarded(body));
    IS_IN_CALL.set(false);
    let Err(error) = result else { return Status::TRACT_RANDOM_OK };
    let of_model = error.downcast_ref::<Error>();
    let message =
        of_model.map_or_else(|| format!("{error:#}"), |own| worded(own.problem(), own.remedy()));
    // A call from a destructor of an ending thread has nowhere to leave its message.
    let _ = LAST_ERROR.try_with(|last| last.replace(Some(c_string(&message))));
    match of_model.map(Error::kind) {
        None => Status::TRACT_RANDOM_ERROR_ARGUMENT,
        Some(ErrorKind::File) => Status::TRACT_RANDOM_ERROR_FILE,
        Some(ErrorKind::Model) => Status::TRACT_RANDOM_ERROR_MODEL,
        Some(ErrorKind::Request) => Status::TRACT_RANDOM_ERROR_REQUEST,
        Some(_) => Status::TRACT_RANDOM_ERROR_RUN,
    }
}

/// The message of this thread's last failed call, or null if none has failed. The library owns it,
/// and it lives until the thread's next failure or its end.
#[unsafe(no_mangle)]
pub extern "C" fn tract_random_get_last_error() -> *const c_char {
    let message = LAST_ERROR.try_with(|last| last.borrow().as_ref().map(|text| text.as_ptr()));
    message.ok().flatten().unwrap_or_default()
}

/// The library's version, such as "0.1.0". It lives as long as the program.
#[unsafe(no_mangle)]
pub extern "C" fn tract_random_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
