//! Arithmetic on symbolic dimensions that stays exact at every size, 0 and 1 included.
//!
//! tract does not know that a symbol is never negative, so it proves little about clamps. Its
//! simplifier also mixes two roundings of a division, so that `N / 2 - N` becomes `-(N / 2)`.

mod bounds;

use tract_nnef::internal::tract_itertools::Itertools;
use tract_nnef::internal::*;

pub use bounds::{at_most, is_nonnegative};

/// The number of terms in an expression.
pub fn complexity(dim: &TDim) -> usize {
    1 + operands(dim).into_iter().map(complexity).sum::<usize>()
}

/// Whether tract can work with the expression quickly. Its simplifier slows down steeply with the
/// number of terms, and more so with each `min` or `max` inside another.
pub fn is_small(dim: &TDim) -> bool {
    const MOST_TERMS: usize = 24;
    const MOST_NESTED_CLAMPS: usize = 2;

    complexity(dim) <= MOST_TERMS && nested_clamps(dim) <= MOST_NESTED_CLAMPS
}

/// Whether the expression is small, and tract compares it rightly with others.
pub fn is_tractable(dim: &TDim) -> bool {
    is_small(dim) && !divides_idly(dim)
}

/// Whether it holds a quotient like `(2N + 1) / 2`, in which only the number leaves a remainder. tract takes
/// that one for equal to `N + 1`.
pub(crate) fn divides_idly(dim: &TDim) -> bool {
    divided_by_terms(dim).is_some() || operands(dim).into_iter().any(divides_idly)
}

/// Such a quotient as a sum, which has its value unless the dividend is negative.
fn divided_by_terms(dim: &TDim) -> Option<TDim> {
    let TDim::Div(dividend, divisor) = dim else { return None };
    let (TDim::Add(terms), divisor) = (&**dividend, i64::try_from(*divisor).ok()?) else {
        return None;
    };
    let divided = terms.iter().map(|term| match term {
        TDim::MulInt(factor, rest) if factor % divisor == 0 => {
            Some((**rest).clone() * (factor / divisor))
        }
        TDim::Val(number) => Some(number.div_euclid(divisor).into()),
        _ => None,
    });
    divided.sum()
}

/// The same value, and without a division if that can be done term by term.
pub fn reduced(dim: TDim) -> TDim {
    divided_by_terms(&dim)
        .filter(|sum| holds(sum, &[&dim], |numbers| Some(numbers[0])))
        .unwrap_or(dim)
}

/// How deeply `min`, `max` and broadcasts are nested in an expression.
pub fn nested_clamps(dim: &TDim) -> usize {
    let own = usize::from(matches!(dim, TDim::Min(_) | TDim::Max(_) | TDim::Broadcast(_)));
    own + operands(dim).into_iter().map(nested_clamps).max().unwrap_or(0)
}

/// The expressions directly inside an expression.
pub fn operands(dim: &TDim) -> TVec<&TDim> {
    use TDim::*;
    match dim {
        Val(_) | Sym(_) => tvec![],
        Add(terms) | Mul(terms) | Broadcast(terms) | Min(terms) | Max(terms) => {
            terms.iter().collect()
        }
        MulInt(_, term) | Div(term, _) => tvec![&**term],
        Ge(a, b) | Eq(a, b) => tvec![&**a, &**b],
    }
}

/// Whether the two are the same polynomial.
pub fn are_equal(a: &TDim, b: &TDim) -> bool {
    a == b || a.clone().expand_polynomial() == b.clone().expand_polynomial()
}

/// The smaller of two dimensions.
pub fn min(a: &TDim, b: &TDim) -> TDim {
    extremum([a, b], true)
}

/// The larger of two dimensions.
pub fn max(a: &TDim, b: &TDim) -> TDim {
    extremum([a, b], false)
}

fn extremum(pair: [&TDim; 2], smallest: bool) -> TDim {
    let wins = |a: &TDim, b: &TDim| if smallest { at_most(a, b) } else { at_most(b, a) };
    let mut kept: Vec<&TDim> = Vec::new();
    for term in pair.into_iter().flat_map(|dim| match (dim, smallest) {
        (TDim::Min(terms), true) | (TDim::Max(terms), false) => &terms[..],
        _ => std::slice::from_ref(dim),
    }) {
        if !kept.iter().any(|other| wins(other, term)) {
            kept.retain(|other| !wins(term, other));
            kept.push(term);
        }
    }
    let kept = kept.into_iter().cloned().collect();
    if smallest { TDim::Min(kept) } else { TDim::Max(kept) }.simplify()
}

/// The dimension that two others broadcast to, provided that they do.
pub fn broadcast(a: &TDim, b: &TDim) -> TractResult<TDim> {
    /// A clamp at this size or more is taken to guard a table, such as that of the positions.
    const TABLE: i64 = 32;
    let covers = |whole: &TDim, part: &TDim| match (whole, part) {
        (TDim::Broadcast(terms), _) if terms.contains(part) => true,
        (_, TDim::Min(terms)) if terms.contains(whole) => {
            terms.iter().all(|term| term == whole || at_most(&1.into(), term))
        }
        _ => false,
    };
    let unclamps =
        |whole: &TDim, part: &TDim| are_equal(whole, &without_clamps(part, &|at| at >= TABLE));
    Ok(match (a.as_i64(), b.as_i64()) {
        _ if b.is_one() || are_equal(a, b) => a.clone(),
        (Some(1), _) => b.clone(),
        (Some(_), Some(_)) => bail!("the dimensions {a} and {b} do not broadcast"),
        (Some(_), None) => a.clone(),
        (None, Some(_)) => b.clone(),
        _ if covers(a, b) || unclamps(a, b) => a.clone(),
        _ if covers(b, a) || unclamps(b, a) => b.clone(),
        _ => a.clone().broadcast(b.clone())?,
    })
}

/// The expression as long as no symbol reaches the upper clamps that `is_far` picks.
fn without_clamps(dim: &TDim, is_far: &dyn Fn(i64) -> bool) -> TDim {
    let inner = |term: &TDim| without_clamps(term, is_far);
    match dim {
        TDim::Min(terms) => terms
            .iter()
            .filter(|term| !term.as_i64().is_some_and(is_far))
            .map(inner)
            .reduce(|a, b| min(&a, &b))
            .unwrap_or_else(|| dim.clone()),
        TDim::Add(terms) => terms.iter().map(inner).sum(),
        TDim::MulInt(factor, term) => inner(term) * *factor,
        _ => dim.clone(),
    }
}

/// The expression once every symbol is past all clamps, as the length of a stream is.
pub fn for_long_axes(dim: &TDim) -> TDim {
    let mut long = SymbolValues::default();
    dim.symbols().iter().for_each(|symbol| long.set(symbol, 1 << 24));
    let size = |term: &&TDim| term.maybe_eval_to_i64(&long);
    let chosen = match dim {
        TDim::Min(terms) => terms.iter().min_by_key(size),
        TDim::Max(terms) | TDim::Broadcast(terms) => terms.iter().max_by_key(size),
        TDim::Add(terms) => return terms.iter().map(for_long_axes).sum(),
        TDim::Mul(terms) => return terms.iter().map(for_long_axes).product(),
        TDim::MulInt(factor, term) => return for_long_axes(term) * *factor,
        TDim::Div(term, divisor) => return for_long_axes(term) / *divisor,
        _ => None,
    };
    chosen.map_or_else(|| dim.clone(), for_long_axes)
}

/// Whether `result`, which tract has simplified, is `exact` of `operands` on a spread of sizes. The
/// simplifier's faults depend on parity and sign, so small sizes show them.
pub fn holds(result: &TDim, operands: &[&TDim], exact: impl Fn(&[i64]) -> Option<i64>) -> bool {
    const SIZES: [i64; 13] = [0, 1, 2, 3, 4, 5, 7, 8, 12, 17, 30, 101, 1023];
    let mut symbols: Vec<Symbol> = operands.iter().flat_map(|dim| dim.symbols()).collect();
    symbols.sort();
    symbols.dedup();
    let strides: &[usize] = if symbols.len() > 1 { &[0, 1, 3, 7, 12] } else { &[0] };
    strides.iter().all(|stride| {
        (0..SIZES.len()).all(|first| {
            let mut values = SymbolValues::default();
            for (rank, symbol) in symbols.iter().enumerate() {
                values.set(symbol, SIZES[(first + rank * stride) % SIZES.len()]);
            }
            let value =
                |dim: &&TDim| broadcasts(dim, &values).then(|| dim.maybe_eval_to_i64(&values))?;
            let numbers: Option<TVec<i64>> = operands.iter().map(value).collect();
            numbers
                .and_then(|numbers| exact(&numbers))
                .is_none_or(|expected| result.maybe_eval_to_i64(&values) == Some(expected))
        })
    })
}

/// Whether the lengths that an expression broadcasts fit each other. tract finds that out by building
/// an error, which is slow if backtraces are on.
fn broadcasts(dim: &TDim, values: &SymbolValues) -> bool {
    let fit = |terms: &[TDim]| {
        let lengths = terms.iter().filter_map(|term| term.maybe_eval_to_i64(values));
        lengths.filter(|&len| len != 1).all_equal()
    };
    operands(dim).into_iter().all(|operand| broadcasts(operand, values))
        && !matches!(dim, TDim::Broadcast(terms) if !fit(terms))
}

/// Whether arithmetic on this expression cannot overflow, which tract does not check.
fn is_moderate(dim: &TDim) -> bool {
    let own = match dim {
        TDim::Val(number) | TDim::MulInt(number, _) => number.unsigned_abs() < 1 << 31,
        _ => true,
    };
    own && operands(dim).into_iter().all(is_moderate)
}

fn checked(
    [a, b]: [&TDim; 2],
    exact: fn(i64, i64) -> Option<i64>,
    symbolic: impl FnOnce() -> Option<TDim>,
) -> Option<TDim> {
    if let (Some(a), Some(b)) = (a.as_i64(), b.as_i64()) {
        return exact(a, b).map(TDim::Val);
    }
    let result = reduced((is_moderate(a) && is_moderate(b)).then(symbolic)??);
    holds(&result, &[a, b], |numbers| exact(numbers[0], numbers[1])).then_some(result)
}

/// `a + b`, if tract can express it exactly.
pub fn add(a: &TDim, b: &TDim) -> Option<TDim> {
    checked([a, b], i64::checked_add, || Some(a.clone() + b))
}

/// `a - b`, if tract can express it exactly.
pub fn sub(a: &TDim, b: &TDim) -> Option<TDim> {
    checked([a, b], i64::checked_sub, || Some(a.clone() - b))
}

/// `a * b`, if tract can express it exactly.
pub fn mul(a: &TDim, b: &TDim) -> Option<TDim> {
    checked([a, b], i64::checked_mul, || Some(a.clone() * b))
}

/// `a / b` rounded towards zero, if tract can express it exactly.
pub fn div(a: &TDim, b: &TDim) -> Option<TDim> {
    checked([a, b], i64::checked_div, || match b.as_i64() {
        Some(divisor) => (divisor > 0).then(|| a.clone() / divisor),
        None => a.maybe_div(b).ok().map(|(quotient, divisor)| quotient / divisor),
    })
}

/// `a / divisor` rounded up, for an `a` that is not negative, if tract can express it exactly.
pub fn div_ceil(a: &TDim, divisor: i64) -> Option<TDim> {
    div(&add(a, &(divisor - 1).into())?, &divisor.into())
}

/// The product of some dimensions, if tract can express it exactly.
pub fn product<'d>(dims: impl IntoIterator<Item = &'d TDim>) -> Option<TDim> {
    dims.into_iter().try_fold(1.into(), |product, dim| mul(&product, dim))
}

/// The substitution that gives these symbols these values. An unknown name is refused.
pub fn set_symbols(
    scope: &SymbolScope,
    symbols: &[(String, i64)],
) -> TractResult<HashMap<Symbol, TDim>> {
    let known = || scope.all_symbols().iter().map(Symbol::to_string).collect::<Vec<_>>();
    let pair = |(name, value): &(String, i64)| {
        let symbol = scope
            .get(name)
            .with_context(|| format!("unknown symbol {name:?}: the model's are {:?}", known()))?;
        let differs = |(other, given): &&(String, i64)| other == name && given != value;
        if let Some((_, other)) = symbols.iter().find(differs) {
            bail!("the symbol {name:?} is set to both {value} and {other}");
        }
        Ok((symbol, value.into()))
    };
    symbols.iter().map(pair).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_that_tract_simplifies_wrongly_is_not_expressed() {
        let scope = SymbolScope::default();
        let n = TDim::from(scope.sym("N"));
        let half = div(&n, &2.into()).unwrap();
        assert!(sub(&n, &half).is_some());
        assert_eq!(sub(&half, &n), None, "tract no longer needs this check");
    }

    #[test]
    fn a_quotient_that_tract_compares_wrongly_is_reduced() {
        let scope = SymbolScope::default();
        let n = TDim::from(scope.sym("N"));
        let idle = (n.clone() * 2 + 1) / 2;
        assert!(idle == n.clone() + 1, "tract no longer needs this");
        assert!(!is_tractable(&idle));
        assert_eq!(div_ceil(&(n.clone() * 2), 2), Some(n));
    }

    #[test]
    fn clamps_that_cannot_bind_are_dropped() {
        let scope = SymbolScope::default();
        let [n, m] = ["N", "M"].map(|name| TDim::from(scope.sym(name)));
        assert_eq!(min(&n, &(n.clone() + &m)), n);
        assert_eq!(max(&(n.clone() / 2), &n), n);
        assert_eq!(
            max(&(n.clone() - min(&n, &3.into())), &0.into()),
            n.clone() - min(&n, &3.into())
        );
        assert!(matches!(min(&n, &m), TDim::Min(_)) && !is_nonnegative(&(n.clone() - 1)));
        assert_eq!(broadcast(&min(&n, &512.into()), &n).unwrap(), n);
        assert_eq!(for_long_axes(&(n.clone() - min(&n, &3.into()))), n - 3);
    }
}
