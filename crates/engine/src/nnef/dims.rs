//! Symbolic dimensions as NNEF expressions.
//!
//! tract panics on a minimum, a maximum or a broadcast. It also simplifies an expression step by
//! step as it reads it, which is wrong for some differences of quotients. Such a dimension is
//! written as a call of `tract_engine_dim`, which builds it as it stands. The call is one flat list
//! in postfix order, because tract's parser takes twice as long for each level of nesting.

use tract_nnef::internal::*;
use tract_nnef::ser::{array, tdim};

use crate::dims::{divides_idly, operands};

const DIM: &str = "tract_engine_dim";

/// The most nested parentheses in a dimension that tract writes.
const DEEPEST_PLAIN: usize = 8;

/// The most nested operations in a dimension that is read. tract walks one recursively.
const DEEPEST: usize = 256;

/// How deeply tract would nest parentheses. It puts a pair around every two terms.
fn parentheses(dim: &TDim) -> usize {
    let terms = operands(dim);
    let own = (terms.len().max(2) - 1).min(terms.len());
    own + terms.into_iter().map(parentheses).max().unwrap_or(0)
}

fn holds_any(dim: &TDim, is_wanted: fn(&TDim) -> bool) -> bool {
    is_wanted(dim) || operands(dim).into_iter().any(|operand| holds_any(operand, is_wanted))
}

/// Whether tract writes this dimension, and reads it back with the same value.
pub fn is_plain(dim: &TDim) -> bool {
    use TDim::*;
    let subtracts_and_divides = holds_any(dim, |part| matches!(part, Div(..)))
        && holds_any(dim, |part| matches!(part, MulInt(..0, _)));
    !subtracts_and_divides
        && !divides_idly(dim)
        && parentheses(dim) <= DEEPEST_PLAIN
        && !holds_any(dim, |part| matches!(part, Min(_) | Max(_) | Broadcast(_) | Ge(..) | Eq(..)))
}

/// The expression that reads back as this dimension.
pub fn spell(dim: &TDim) -> TractResult<RValue> {
    if is_plain(dim) {
        return Ok(tdim(dim));
    }
    let mut steps = Vec::new();
    push_steps(dim, &mut steps)?;
    Ok((*invocation(DIM, &[array(steps).into()], &[])).clone())
}

/// An operation is written as its terms, their number, and its name.
fn push_steps(dim: &TDim, steps: &mut Vec<RValue>) -> TractResult<()> {
    let (op, terms) = match dim {
        TDim::Val(_) | TDim::Sym(_) => {
            steps.push(tdim(dim));
            return Ok(());
        }
        TDim::Add(terms) => ("add", terms.clone()),
        TDim::Mul(terms) => ("mul", terms.clone()),
        TDim::Min(terms) => ("min", terms.clone()),
        TDim::Max(terms) => ("max", terms.clone()),
        TDim::Broadcast(terms) => ("broadcast", terms.clone()),
        TDim::MulInt(factor, term) => ("mul", vec![factor.into(), (**term).clone()]),
        TDim::Div(term, divisor) => ("div", vec![(**term).clone(), divisor.into()]),
        _ => bail!("NNEF cannot spell the dimension {dim}: set its symbols first"),
    };
    terms.iter().try_for_each(|term| push_steps(term, steps))?;
    steps.extend([numeric(terms.len()), string(op)]);
    Ok(())
}

/// The array that reads back as these dimensions.
pub fn spell_all(dims: &[TDim]) -> TractResult<RValue> {
    Ok(array(dims.iter().map(spell).collect::<TractResult<Vec<_>>>()?))
}

pub(super) fn register(registry: &mut Registry) {
    let parameters = [TypeName::Any.array().named("steps")];
    registry.register_primitive(DIM, &parameters, &[("output", TypeName::Integer.spec())], load);
}

fn load(builder: &mut ModelBuilder, call: &ResolvedInvocation) -> TractResult<Value> {
    // Each entry is a dimension with its depth.
    let mut stack: Vec<(TDim, usize)> = Vec::new();
    for step in call.named_arg_as::<TVec<Value>>(builder, "steps")? {
        let Value::String(op) = step else {
            stack.push((step.to(builder)?, 0));
            continue;
        };
        let count = stack.pop().and_then(|(count, _)| count.as_usize());
        let first = count.and_then(|count| stack.len().checked_sub(count));
        let first =
            first.with_context(|| format!("{op:?} must follow its terms and their number"))?;
        let (terms, depths): (Vec<TDim>, Vec<usize>) = stack.drain(first..).unzip();
        let depth = 1 + depths.into_iter().max().unwrap_or(0);
        ensure!(depth <= DEEPEST, "a dimension has more than {DEEPEST} nested operations");
        stack.push((combine(&op, terms)?, depth));
    }
    let [(dim, _)] = &stack[..] else { bail!("its steps must leave one dimension") };
    Ok(Value::Dim(dim.clone()))
}

fn combine(op: &str, terms: Vec<TDim>) -> TractResult<TDim> {
    let is_constant = terms.iter().all(|term| term.as_i64().is_some());
    let dim = match (op, &terms[..]) {
        ("mul", [TDim::Val(factor), term]) => TDim::MulInt(*factor, Box::new(term.clone())),
        ("div", [term, TDim::Val(divisor @ 1..)]) => {
            TDim::Div(Box::new(term.clone()), divisor.unsigned_abs())
        }
        ("add", [_, _, ..]) => TDim::Add(terms),
        ("mul", [_, _, ..]) => TDim::Mul(terms),
        ("min", [_, _, ..]) => TDim::Min(terms),
        ("max", [_, _, ..]) => TDim::Max(terms),
        ("broadcast", [_, _, ..]) => TDim::Broadcast(terms),
        _ => bail!("{op:?} of {terms:?} is no dimension"),
    };
    Ok(if is_constant { dim.simplify() } else { dim })
}
