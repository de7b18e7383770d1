//! Making tract's errors and panics fit to show.

use tract_nnef::internal::*;

/// Whether a cause is one in which tract wraps the real one: the name of a pass, or a dump of an op.
pub fn is_internal(cause: &str) -> bool {
    const STARTS: [&str; 15] = [
        "In ModelBuilder",
        "Interrogating registry",
        "Resolving invocation",
        "Failed analyse",
        "Infering facts",
        "Applying rule",
        "Translating",
        "translating",
        "Wiring",
        "in output_facts",
        "Eager",
        "while unifying",
        "running pass",
        "declutter",
        "Evaluating inner body",
    ];
    STARTS.iter().any(|start| cause.starts_with(start)) || cause.contains("tract_random_private")
}

/// Turns a panic, which tract has for some damaged models, into an error.
pub fn guarded<T>(work: impl FnOnce() -> TractResult<T>) -> TractResult<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str);
        let message = message.or(payload.downcast_ref::<&str>().copied());
        Err(failed_check(message.unwrap_or("no reason given")))
    })
}

/// The error for a panic with this message.
pub(crate) fn failed_check(message: &str) -> TractError {
    format_err!("an internal check failed: {message}")
}

/// A cause cut to a length that can be shown: tract's may hold a dump of a whole op or file.
pub fn shortened(text: &str) -> String {
    const LONGEST: usize = 1000;
    text.char_indices().nth(LONGEST).map_or(text.into(), |(end, _)| format!("{}...", &text[..end]))
}
