//! Symbolic dimensions as NNEF expressions. tract panics on a minimum, a maximum or a broadcast.

use tract_nnef::internal::*;
use tract_nnef::ser::{array, tdim};

use crate::dims::operands;

const BROADCAST: &str = "tract_engine_broadcast_dim";

/// Whether tract can write this dimension.
pub(super) fn is_plain(dim: &TDim) -> bool {
    use TDim::*;
    !matches!(dim, Min(_) | Max(_) | Broadcast(_) | Ge(..) | Eq(..))
        && operands(dim).into_iter().all(is_plain)
}

/// The expression that reads back as this dimension.
pub fn spell(dim: &TDim) -> TractResult<RValue> {
    let fold = |name: &str, terms: &[TDim]| {
        let terms =
            terms.iter().map(|term| spell(term).map(Arc::new)).collect::<TractResult<Vec<_>>>()?;
        let call = terms.into_iter().reduce(|a, b| invocation(name, &[a, b], &[]));
        Ok((*call.context("an expression has no terms")?).clone())
    };
    match dim {
        _ if is_plain(dim) => Ok(tdim(dim)),
        TDim::Add(terms) => fold("add", terms),
        TDim::Mul(terms) => fold("mul", terms),
        TDim::Min(terms) => fold("min", terms),
        TDim::Max(terms) => fold("max", terms),
        TDim::Broadcast(terms) => fold(BROADCAST, terms),
        TDim::MulInt(factor, term) => fold("mul", &[factor.into(), (**term).clone()]),
        TDim::Div(term, divisor) => fold("div", &[(**term).clone(), divisor.into()]),
        _ => bail!("NNEF cannot spell the dimension {dim}: set its symbols first"),
    }
}

/// The array that reads back as these dimensions.
pub fn spell_all(dims: &[TDim]) -> TractResult<RValue> {
    Ok(array(dims.iter().map(spell).collect::<TractResult<Vec<_>>>()?))
}

pub(super) fn register(registry: &mut Registry) {
    let parameters = [TypeName::Integer.named("a"), TypeName::Integer.named("b")];
    registry.register_primitive(
        BROADCAST,
        &parameters,
        &[("output", TypeName::Integer.spec())],
        |builder, call| {
            let a: TDim = call.named_arg_as(builder, "a")?;
            Ok(Value::Dim(a.broadcast(call.named_arg_as(builder, "b")?)?))
        },
    );
}
