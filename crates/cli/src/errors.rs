//! How errors are shown.

use tract_nnef::internal::*;
use tract_random_engine::errors::shortened;

/// An error as one line, and if `verbose` with all its causes below.
pub(crate) fn describe(error: &TractError, verbose: bool) -> String {
    let (mut parts, mut causes) = (Vec::new(), Vec::new());
    for cause in error.chain() {
        match cause.downcast_ref::<tract_random_runtime::Error>() {
            Some(of_runtime) => {
                parts.push(of_runtime.to_string());
                causes.extend(of_runtime.causes());
            }
            None => {
                parts.push(shortened(&cause.to_string()));
                causes.extend(parts.last().cloned());
            }
        }
    }
    let mut text = parts.join(": ").split_whitespace().collect::<Vec<_>>().join(" ");
    text.extend(causes.iter().filter(|_| verbose).map(|cause| format!("\n  cause: {cause}")));
    text
}
