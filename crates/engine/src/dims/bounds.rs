//! Proofs that one dimension is at most another, given that no symbol is negative.

use tract_nnef::internal::*;

/// Bounds are tried in all their combinations, so their number is capped.
const MOST_BOUNDS: usize = 32;

/// A constant plus multiples of expressions that are never negative.
#[derive(Clone, Default)]
struct Linear<'d> {
    constant: f64,
    terms: TVec<(&'d TDim, f64)>,
}

impl<'d> Linear<'d> {
    fn plus(mut self, other: &Linear<'d>) -> Self {
        self.constant += other.constant;
        for &(term, factor) in &other.terms {
            match self.terms.iter_mut().find(|(own, _)| *own == term) {
                Some((_, own)) => *own += factor,
                None => self.terms.push((term, factor)),
            }
        }
        self
    }
}

fn constant<'d>(constant: f64) -> Linear<'d> {
    Linear { constant, terms: tvec![] }
}

fn sums<'d>(left: &[Linear<'d>], right: &[Linear<'d>]) -> Vec<Linear<'d>> {
    left.iter().flat_map(|a| right.iter().map(|b| a.clone().plus(b))).take(MOST_BOUNDS).collect()
}

/// Linear expressions that are each at most `factor * dim`.
fn lower_bounds(dim: &TDim, factor: f64) -> Vec<Linear<'_>> {
    use TDim::*;
    let each = |terms| <[TDim]>::iter(terms).flat_map(move |term| lower_bounds(term, factor));
    let (mut bounds, nonnegative) = match dim {
        Val(number) => return vec![constant(factor * *number as f64)],
        MulInt(inner, term) => return lower_bounds(term, factor * *inner as f64),
        Add(terms) => {
            return terms
                .iter()
                .fold(vec![constant(0.0)], |sum, term| sums(&sum, &lower_bounds(term, factor)));
        }
        Sym(_) | Ge(..) | Eq(..) => (vec![], true),
        Mul(terms) | Broadcast(terms) => (vec![], terms.iter().all(is_nonnegative)),
        Min(terms) if factor < 0.0 => (each(terms).collect(), terms.iter().all(is_nonnegative)),
        Min(terms) => (vec![], terms.iter().all(is_nonnegative)),
        Max(terms) if factor > 0.0 => (each(terms).collect(), terms.iter().any(is_nonnegative)),
        Max(terms) => (vec![], terms.iter().any(is_nonnegative)),
        Div(term, divisor) => {
            let (nonnegative, divisor) = (is_nonnegative(term), *divisor as f64);
            let rounding = if nonnegative && factor < 0.0 { 0.0 } else { 1.0 - 1.0 / divisor };
            let lost = [constant(-factor.abs() * rounding)];
            (sums(&lower_bounds(term, factor / divisor), &lost), nonnegative)
        }
    };
    if nonnegative {
        bounds.insert(0, Linear { constant: 0.0, terms: tvec![(dim, factor)] });
    }
    bounds
}

/// Whether `a <= b` is certain.
pub fn at_most(a: &TDim, b: &TDim) -> bool {
    const SLACK: f64 = 1e-9;
    match (a, b) {
        (TDim::Val(a), TDim::Val(b)) => a <= b,
        _ if a == b => true,
        (TDim::Max(terms), _) => terms.iter().all(|term| at_most(term, b)),
        (_, TDim::Min(terms)) => terms.iter().all(|term| at_most(a, term)),
        // The difference is a whole number, so it is enough that it is above -1.
        _ => sums(&lower_bounds(b, 1.0), &lower_bounds(a, -1.0)).iter().any(|bound| {
            bound.constant > SLACK - 1.0 && bound.terms.iter().all(|(_, factor)| *factor >= 0.0)
        }),
    }
}

/// Whether `0 <= dim` is certain.
pub fn is_nonnegative(dim: &TDim) -> bool {
    at_most(&TDim::Val(0), dim)
}
