//! Errors, and how tract's chains of causes become one line.

use std::fmt;

use tract_nnef::internal::*;
use tract_random_engine::errors::{guarded, is_internal, shortened};
use tract_random_engine::schedule::panic_error;
use tract_random_engine::stop::Stopped;

/// The result of this crate's functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What an [`Error`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The system could not read or write a file.
    File,
    /// The model is damaged or refused, or the options do not fit it.
    Model,
    /// An input, a seed, the noise or a saved state does not fit the model.
    Request,
    /// A node failed on the values that it got.
    Run,
    /// The request's [condition](crate::Request::stop_when) ended it.
    Stopped,
}

/// Why a call failed. It displays as one line that names the input or the node, and the cause.
pub struct Error {
    kind: ErrorKind,
    cause: TractError,
}

/// Does `work`, and gives its error or panic this kind, unless the cause tells a better one.
pub(crate) fn attempt<T>(kind: ErrorKind, work: impl FnOnce() -> TractResult<T>) -> Result<T> {
    tract_random_engine::fork::undisturbed(|| guarded(work)).map_err(|cause| {
        let mut error = Error { kind, cause };
        if error.cause.is::<Stopped>() {
            error = Error { kind: ErrorKind::Stopped, cause: Stopped.into() };
        } else if error.os_error().is_some() {
            error.kind = ErrorKind::File;
        }
        error
    })
}

impl Error {
    /// What a panic with this message would have become, on a target that cannot unwind.
    #[doc(hidden)]
    pub fn of_panic(message: &str) -> Error {
        Error { kind: ErrorKind::Run, cause: panic_error(message) }
    }

    /// What it is about.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The system's error code, for the kind [`File`](ErrorKind::File).
    pub fn os_error(&self) -> Option<i32> {
        self.cause.chain().find_map(|cause| cause.downcast_ref::<std::io::Error>()?.raw_os_error())
    }

    /// All its causes, outermost first, with tract's own. Their wording may change.
    pub fn causes(&self) -> impl Iterator<Item = String> + '_ {
        self.cause.chain().map(|cause| shortened(&cause.to_string()))
    }

    /// One line for each op of the model that has no converter.
    #[doc(hidden)]
    pub fn unsupported_ops(&self) -> Vec<String> {
        #[cfg(feature = "onnx")]
        if let Some(unsupported) = self.cause.downcast_ref::<crate::onnx::Unsupported>() {
            return unsupported.lines();
        }
        Vec::new()
    }

    /// The cause that already sums up those below it.
    fn summary(&self) -> Option<String> {
        #[cfg(feature = "onnx")]
        return crate::onnx::refusal(&self.cause);
        #[cfg(not(feature = "onnx"))]
        None
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let causes: Vec<String> = self.cause.chain().map(ToString::to_string).collect();
        let shown = self
            .summary()
            .and_then(|summary| causes.iter().position(|cause| *cause == summary))
            .map_or(causes.len(), |last| last + 1);
        let plain = |(index, cause): (usize, &String)| {
            failed_node(cause)
                .or_else(|| (index + 1 == shown || !is_internal(cause)).then(|| shortened(cause)))
        };
        let mut line =
            causes[..shown].iter().enumerate().filter_map(plain).collect::<Vec<_>>().join(": ");
        // These messages have their own advice, or are not about the inputs.
        let is_complete =
            ["--", "injected noise", "seeds"].iter().any(|words| line.contains(words));
        if causes.iter().any(|cause| cause.starts_with(EVALUATING)) && !is_complete {
            line += ". Check the shapes and values of the inputs";
        }
        f.write_str(&line.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}

/// The same line, so that `main` and `unwrap` show it.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// How tract's plan starts the error of a node.
const EVALUATING: &str = "Evaluating #";

/// Rewrites tract's `Evaluating #3 "name.n17" Op` with the name that the model's file has.
fn failed_node(cause: &str) -> Option<String> {
    let (name, op) = cause.strip_prefix(EVALUATING)?.split_once(" \"")?.1.rsplit_once("\" ")?;
    let numbered = name.rsplit_once(".n").filter(|(_, number)| number.parse::<usize>().is_ok());
    Some(format!("the node {:?} ({})", numbered.map_or(name, |(name, _)| name), shortened(op)))
}
