//! Symbolic dimensions as NNEF expressions.
//!
//! tract panics on a minimum, a maximum or a broadcast. It also simplifies an expression step by
//! step as it reads it, which is wrong for some differences of quotients. Such a dimension is
//! written as calls of `tract_engine_dim`, which builds it as it stands.

use tract_nnef::internal::*;
use tract_nnef::ser::{array, tdim};

use crate::dims::operands;

const DIM: &str = "tract_engine_dim";

fn holds_any(dim: &TDim, is_wanted: fn(&TDim) -> bool) -> bool {
    is_wanted(dim) || operands(dim).into_iter().any(|operand| holds_any(operand, is_wanted))
}

/// Whether tract writes this dimension, and reads it back with the same value.
pub(super) fn is_plain(dim: &TDim) -> bool {
    use TDim::*;
    let subtracts_and_divides = holds_any(dim, |part| matches!(part, Div(..)))
        && holds_any(dim, |part| matches!(part, MulInt(..0, _)));
    !subtracts_and_divides
        && !holds_any(dim, |part| matches!(part, Min(_) | Max(_) | Broadcast(_) | Ge(..) | Eq(..)))
}

/// The expression that reads back as this dimension.
pub fn spell(dim: &TDim) -> TractResult<RValue> {
    let (op, terms) = match dim {
        _ if is_plain(dim) => return Ok(tdim(dim)),
        TDim::Add(terms) => ("add", terms.clone()),
        TDim::Mul(terms) => ("mul", terms.clone()),
        TDim::Min(terms) => ("min", terms.clone()),
        TDim::Max(terms) => ("max", terms.clone()),
        TDim::Broadcast(terms) => ("broadcast", terms.clone()),
        TDim::MulInt(factor, term) => ("mul", vec![factor.into(), (**term).clone()]),
        TDim::Div(term, divisor) => ("div", vec![(**term).clone(), divisor.into()]),
        _ => bail!("NNEF cannot spell the dimension {dim}: set its symbols first"),
    };
    Ok((*invocation(DIM, &[string(op).into(), spell_all(&terms)?.into()], &[])).clone())
}

/// The array that reads back as these dimensions.
pub fn spell_all(dims: &[TDim]) -> TractResult<RValue> {
    Ok(array(dims.iter().map(spell).collect::<TractResult<Vec<_>>>()?))
}

pub(super) fn register(registry: &mut Registry) {
    let parameters = [TypeName::String.named("op"), TypeName::Integer.array().named("terms")];
    registry.register_primitive(
        DIM,
        &parameters,
        &[("output", TypeName::Integer.spec())],
        |builder, call| {
            let op: String = call.named_arg_as(builder, "op")?;
            let terms = call.named_arg_as::<TVec<TDim>>(builder, "terms")?.into_vec();
            let is_constant = terms.iter().all(|term| term.as_i64().is_some());
            let dim = match (&*op, &terms[..]) {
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
            Ok(Value::Dim(if is_constant { dim.simplify() } else { dim }))
        },
    );
}
