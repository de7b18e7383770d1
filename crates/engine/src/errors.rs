//! Errors as data: the node that failed, the problem in one line, and what would help.

use std::error::Error;
use std::fmt;

use tract_nnef::internal::*;

/// The length of an axis.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Dim {
    /// The same in every request.
    Fixed(usize),
    /// A symbol such as `batch`, or an expression of symbols.
    Named(String),
    /// Open, and without a name.
    Unknown,
}

/// The node at which an error arose. In an If, a Loop or a Scan it is the innermost one.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct FailedNode {
    /// Its name in the model's file, or else that of its first output.
    pub name: String,
    /// Its op: the file's while the model is loaded, and tract's while it runs.
    pub op: String,
    /// The shapes of its inputs. The list is empty if the node failed before they were known.
    pub input_shapes: Vec<Vec<Dim>>,
}

/// What would end an error or a warning. It displays as a sentence for the runtime crate's users.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Remedy {
    /// Other shapes or values of the inputs.
    CheckInputs,
    /// A higher limit on the bytes of a tensor.
    RaiseLimit,
    /// A value on loading for this symbol, or for all of the inputs' symbols.
    SetSymbol(Option<String>),
    /// A seed for the request or the session.
    GiveSeed,
    /// The generator of this name.
    UseGenerator(&'static str),
    /// A change to the model, which this sentence describes.
    ChangeModel(&'static str),
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Remedy::CheckInputs => f.write_str("Check the shapes and values of the inputs"),
            Remedy::RaiseLimit => f.write_str("If that is meant, raise max_tensor_bytes"),
            Remedy::SetSymbol(Some(symbol)) => write!(f, "Give {symbol} a value on loading"),
            Remedy::SetSymbol(None) => f.write_str("Fix the input dimensions on loading"),
            Remedy::GiveSeed => f.write_str("To tell them apart, give a seed"),
            Remedy::UseGenerator(name) => write!(f, "If so, choose the generator {name:?}"),
            Remedy::ChangeModel(sentence) => f.write_str(sentence),
        }
    }
}

/// An error that sums up all the causes below it.
#[derive(Debug)]
pub struct Failure {
    /// One line that says what went wrong, and where.
    pub problem: String,
    /// The node that failed, if one did.
    pub node: Option<FailedNode>,
    /// What would help.
    pub remedy: Option<Remedy>,
    /// Whether the code that found the problem chose the remedy, or chose to give none.
    is_diagnosed: bool,
    detail: Option<TractError>,
}

/// An error that has this remedy or none, in place of the usual one for a node that fails.
pub fn diagnosed(problem: impl fmt::Display, remedy: impl Into<Option<Remedy>>) -> TractError {
    let (problem, remedy) = (problem.to_string(), remedy.into());
    Failure { problem, node: None, remedy, is_diagnosed: true, detail: None }.into()
}

impl Failure {
    /// Sums up an error's causes, down to the first that is a `Failure` itself.
    pub fn of(error: TractError) -> Failure {
        Failure::skipping(0, error)
    }

    /// The same without the first `wrappers` causes, which tract has added.
    pub(crate) fn skipping(wrappers: usize, error: TractError) -> Failure {
        let (mut parts, mut inner) = (Vec::new(), None);
        for cause in error.chain().skip(wrappers) {
            inner = cause.downcast_ref::<Failure>();
            parts.push(
                inner.map_or_else(|| shortened(&cause.to_string()), |inner| inner.problem.clone()),
            );
            if inner.is_some() {
                break;
            }
        }
        Failure {
            problem: Vec::from_iter(parts.join(": ").split_whitespace()).join(" "),
            node: inner.and_then(|inner| inner.node.clone()),
            remedy: inner.and_then(|inner| inner.remedy.clone()),
            is_diagnosed: inner.is_some_and(|inner| inner.is_diagnosed),
            detail: Some(error),
        }
    }

    /// Blames a node, whose inputs have these shapes. `usual` is the remedy unless the cause has its own.
    pub fn at(
        mut self,
        [name, op]: [&str; 2],
        shapes: impl IntoIterator<Item = TVec<TDim>>,
        usual: Option<Remedy>,
    ) -> TractError {
        let dim =
            |dim: &TDim| dim.as_usize().map_or_else(|| Dim::Named(dim.to_string()), Dim::Fixed);
        self.node.get_or_insert_with(|| FailedNode {
            name: name.into(),
            op: op.into(),
            input_shapes: shapes.into_iter().map(|shape| shape.iter().map(dim).collect()).collect(),
        });
        self.problem = format!("the node {name:?} ({op}): {}", self.problem);
        if !std::mem::replace(&mut self.is_diagnosed, true) {
            self.remedy = usual;
        }
        self.into()
    }

    /// The error that it sums up.
    pub fn detail(&self) -> Option<&TractError> {
        self.detail.as_ref()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&with_remedy(&self.problem, self.remedy.as_ref()))
    }
}

impl Error for Failure {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.detail.as_deref().map(|detail| detail as _)
    }
}

/// A problem, followed by its remedy if it has one.
pub fn with_remedy(problem: &str, remedy: Option<impl fmt::Display>) -> String {
    remedy.map_or_else(
        || problem.into(),
        |remedy| format!("{}. {remedy}.", problem.trim_end_matches('.')),
    )
}

/// Keeps an error short where it crosses into tract or comes back.
///
/// tract wraps an error in the names of its passes and in dumps of ops, which mean nothing to a
/// user. They are plain strings, so only their place in the chain tells them from our own context.
pub trait AcrossTract: Sized {
    /// For a result that tract gets from us: all that we have said of the error stays together.
    fn summed_up(self) -> Self;

    /// For a result that we get from tract: only what we had summed up stays, or else the root cause.
    fn without_wrappers(self) -> Self;
}

impl<T> AcrossTract for TractResult<T> {
    fn summed_up(self) -> Self {
        self.map_err(|error| Failure::of(error).into())
    }

    fn without_wrappers(self) -> Self {
        self.map_err(|error| {
            let is_kept =
                |cause: &(dyn Error + 'static)| cause.is::<Failure>() || cause.source().is_none();
            let wrappers = error.chain().position(is_kept).unwrap_or(0);
            Failure::skipping(wrappers, error).into()
        })
    }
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
    diagnosed(format_args!("an internal check failed: {}", shortened(message)), None)
}

/// A cause cut to a length that can be shown: tract's may hold a dump of a whole op or file.
pub fn shortened(text: &str) -> String {
    const LONGEST: usize = 1000;
    text.char_indices().nth(LONGEST).map_or(text.into(), |(end, _)| format!("{}...", &text[..end]))
}
