//! Errors and warnings, as data.

use std::fmt;

use tract_nnef::internal::*;
use tract_random_engine::controls::Stopped;
use tract_random_engine::errors::{FailedNode, Failure, Remedy, guarded, shortened, with_remedy};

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

/// Why a call failed. It displays as one line: the problem, and the remedy if there is one.
pub struct Error {
    kind: ErrorKind,
    failure: Box<Failure>,
}

/// Does `work`, and gives its error or panic this kind, unless the cause tells a better one.
pub(crate) fn attempt<T>(kind: ErrorKind, work: impl FnOnce() -> TractResult<T>) -> Result<T> {
    tract_random_engine::fork::undisturbed(|| guarded(work))
        .map_err(|cause| Error::new(kind, cause))
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, cause: TractError) -> Error {
        if cause.root_cause().is::<Stopped>() {
            return Error { kind: ErrorKind::Stopped, failure: Failure::of(Stopped.into()).into() };
        }
        let error = Error { kind, failure: Failure::of(cause).into() };
        if error.os_error().is_some() { Error { kind: ErrorKind::File, ..error } } else { error }
    }

    /// What it is about.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// One line that names the input or the node, and the cause.
    pub fn problem(&self) -> &str {
        &self.failure.problem
    }

    /// The node that failed or was refused, if one was.
    pub fn node(&self) -> Option<&FailedNode> {
        self.failure.node.as_ref()
    }

    /// What would help, if that is known.
    pub fn remedy(&self) -> Option<&Remedy> {
        self.failure.remedy.as_ref()
    }

    /// The system's error code, for the kind [`File`](ErrorKind::File).
    pub fn os_error(&self) -> Option<i32> {
        self.chain().find_map(|cause| cause.downcast_ref::<std::io::Error>()?.raw_os_error())
    }

    /// All its causes, outermost first, with tract's own. Their wording may change.
    pub fn causes(&self) -> impl Iterator<Item = String> + '_ {
        self.chain().map(|cause| shortened(&cause.to_string()))
    }

    /// One line for each op of the model that has no converter, with what to do about it.
    pub fn unsupported_ops(&self) -> Vec<String> {
        #[cfg(feature = "onnx")]
        if let Some(ops) = self
            .chain()
            .find_map(|cause| cause.downcast_ref::<tract_random_engine_onnx::Unsupported>())
        {
            return ops.lines();
        }
        Vec::new()
    }

    fn chain(&self) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
        self.failure.detail().into_iter().flat_map(TractError::chain)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.failure, f)
    }
}

/// The same line, so that `main` and `unwrap` show it.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// What a [`Warning`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum WarningKind {
    /// ONNX Runtime gives a Bernoulli node the opposite probability.
    ReversedBernoulli,
    /// A node looks like an exporter's rewrite of a sampler that PyTorch draws in another way.
    RewrittenSampler,
    /// Several nodes have one seed of their own, and so draw the same noise.
    SharedSeed,
}

/// What a user should be told of a model that runs. It displays as an [`Error`] does.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// What it is about.
    pub kind: WarningKind,
    /// One line that names the nodes, and says what is surprising about them.
    pub problem: String,
    /// What would help, if anything.
    pub remedy: Option<Remedy>,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&with_remedy(&self.problem, self.remedy.as_ref()))
    }
}
