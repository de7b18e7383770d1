//! How errors and warnings are worded for the command's users.

use tract_random_runtime::internal::{Failure, shortened, with_remedy};
use tract_random_runtime::{Error, Remedy, Warning};

/// A remedy in terms of the flags.
fn advice(remedy: &Remedy) -> String {
    match remedy {
        Remedy::RaiseLimit => "If that is meant, raise --max-tensor-bytes".into(),
        Remedy::SetSymbol(Some(symbol)) => format!("Give --set {symbol}=N"),
        Remedy::SetSymbol(None) => "Fix the input dimensions with --set".into(),
        Remedy::GiveSeed => "To tell them apart, give --seed".into(),
        Remedy::UseGenerator(name) => format!("If so, give --generator {name}"),
        other => other.to_string(),
    }
}

pub(crate) fn describe_warning(warning: &Warning) -> String {
    with_remedy(&warning.problem, warning.remedy.as_ref().map(advice))
}

/// An error as one line, and if `verbose` with all its causes below.
pub(crate) fn describe(error: &anyhow::Error, verbose: bool) -> String {
    let (mut parts, mut causes, mut remedy) = (Vec::new(), Vec::new(), None);
    for cause in error.chain() {
        if let Some(of_model) = cause.downcast_ref::<Error>() {
            parts.push(of_model.problem().into());
            causes.extend(of_model.causes());
            remedy = of_model.remedy();
        } else if let Some(of_sample) = cause.downcast_ref::<Failure>() {
            parts.push(of_sample.problem.clone());
            remedy = of_sample.remedy.as_ref();
            break;
        } else {
            parts.push(shortened(&cause.to_string()));
            causes.extend(parts.last().cloned());
        }
    }
    let line = Vec::from_iter(parts.join(": ").split_whitespace()).join(" ");
    let mut text = with_remedy(&line, remedy.map(advice));
    text.extend(causes.iter().filter(|_| verbose).map(|cause| format!("\n  cause: {cause}")));
    text
}
