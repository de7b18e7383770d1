//! Requests whose noise goes on from one to the next.

use std::ffi::{CString, c_char};

use anyhow::Context;
use tract_random_runtime::internal::read_text;
use tract_random_runtime::{self as runtime, SavedState};

use crate::model::Model;
use crate::outputs::Outputs;
use crate::pointers::{array, borrow, bytes_of_text, c_string, create, destroy, give};
use crate::request::Request;
use crate::status::{Status, call};

/// A sequence of requests to one model, each of which draws the next noise of its streams. It has a
/// lock of its own, so every function but the one that destroys it takes it as const.
pub struct Session(runtime::Session);

/// Creates a session, whose noise comes from the system's entropy until it is seeded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_session_create(
    model: *const Model,
    session: *mut *mut Session,
) -> Status {
    call(|| unsafe {
        create(session, "session", || Ok(Session(borrow(model, "model")?.model.session()?)))
    })
}

/// Starts over from this seed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_session_reseed(session: *const Session, seed: u64) -> Status {
    call(|| Ok(unsafe { borrow(session, "session") }?.0.reseed(seed)?))
}

/// Starts over with a seed for each row of the batch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_session_reseed_rows(
    session: *const Session,
    seeds: *const u64,
    count: usize,
) -> Status {
    call(|| unsafe { Ok(borrow(session, "session")?.0.reseed(array(seeds, count, "seeds")?)?) })
}

/// Answers the next request. One that fails, or has a seed of its own, leaves the session as it was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_session_run(
    session: *const Session,
    request: *const Request,
    outputs: *mut *mut Outputs,
) -> Status {
    call(|| unsafe {
        create(outputs, "outputs", || {
            let session = &borrow(session, "session")?.0;
            Ok(Outputs::new(session.run(borrow(request, "request")?.build())?))
        })
    })
}

/// The position of the session's streams, as JSON that the command and Python read too. Free it with
/// tract_random_free_cstring().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_session_save_state(
    session: *const Session,
    json: *mut *mut c_char,
) -> Status {
    call(|| unsafe {
        give(json, "json", std::ptr::null_mut())?;
        let state = borrow(session, "session")?.0.save_state()?;
        give(json, "json", c_string(&state.to_json()).into_raw())
    })
}

/// Continues from a saved position. The state of a model with other streams is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_session_load_state(
    session: *const Session,
    json: *const c_char,
) -> Status {
    call(|| unsafe {
        let (session, json) =
            (borrow(session, "session")?, read_text(bytes_of_text(json, "json")?)?);
        Ok(session
            .0
            .load_state(&SavedState::from_json(&json).context("json is no saved state")?)?)
    })
}

/// Frees the text of a saved state, which may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_free_cstring(text: *mut c_char) {
    if !text.is_null() {
        drop(unsafe { CString::from_raw(text) });
    }
}

/// Destroys `*session`, which may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tract_random_session_destroy(session: *mut *mut Session) -> Status {
    call(|| unsafe { destroy(session, "session") })
}
