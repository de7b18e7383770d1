//! How errors are shown, and how tract's panics become errors.

use tract_nnef::internal::*;
use tract_random_engine_onnx::{Refusal, Unsupported, is_internal};

pub(crate) use tract_random_engine_onnx::guarded;

/// An error as one line, and if `verbose` with all its causes below.
pub(crate) fn describe(error: &TractError, verbose: bool) -> String {
    let causes: Vec<String> = error.chain().map(ToString::to_string).collect();
    // A refusal already sums up what lies below it.
    let refusal = error
        .downcast_ref::<Refusal>()
        .map(ToString::to_string)
        .or(error.downcast_ref::<Unsupported>().map(ToString::to_string));
    let shown = refusal
        .and_then(|refusal| causes.iter().position(|cause| *cause == refusal))
        .map_or(causes.len(), |last| last + 1);
    let plain = |(index, cause): (usize, &String)| {
        failed_node(cause)
            .or_else(|| (index + 1 == shown || !is_internal(cause)).then(|| shortened(cause)))
    };
    let mut line =
        causes[..shown].iter().enumerate().filter_map(plain).collect::<Vec<_>>().join(": ");
    if causes.iter().any(|cause| cause.starts_with(EVALUATING)) && !line.contains("--") {
        line += ". Check the shapes and values of the inputs";
    }
    let mut text = line.split_whitespace().collect::<Vec<_>>().join(" ");
    text.extend(
        causes.iter().filter(|_| verbose).map(|cause| format!("\n  cause: {}", shortened(cause))),
    );
    text
}

/// How tract's plan starts the error of a node.
const EVALUATING: &str = "Evaluating #";

/// Rewrites tract's `Evaluating #3 "name.n17" Op` with the name that the model's file has.
fn failed_node(cause: &str) -> Option<String> {
    let (name, op) = cause.strip_prefix(EVALUATING)?.split_once(" \"")?.1.rsplit_once("\" ")?;
    let numbered = name.rsplit_once(".n").filter(|(_, number)| number.parse::<usize>().is_ok());
    Some(format!("the node {:?} ({})", numbered.map_or(name, |(name, _)| name), shortened(op)))
}

/// tract's causes may hold a dump of a whole op or file.
fn shortened(text: &str) -> String {
    const LONGEST: usize = 1000;
    text.char_indices().nth(LONGEST).map_or(text.into(), |(end, _)| format!("{}...", &text[..end]))
}

/// Runs a session so that a panic names its node.
pub(crate) fn run_guarded(
    session: &mut TypedSimpleState,
    inputs: TVec<TValue>,
) -> TractResult<TVec<TValue>> {
    session.run_plan_with_eval(inputs, |ctx, state, node, inputs| {
        guarded(|| Ok(tract_nnef::tract_core::plan::eval(ctx, state, node, inputs)))
            .with_context(|| format!("Evaluating {node}"))?
    })
}
