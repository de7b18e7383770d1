//! The operations on numbers that need more than a fragment of the library.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::element_wise::ElementWiseOp;
use tract_nnef::tract_core::ops::math;
use tract_nnef::tract_core::ops::nn::{Reduce, Reducer};

use super::call::Call;
use crate::ops::Softplus;

pub(super) fn add_n(call: &mut Call) -> TractResult<Value> {
    let mut terms = call.get::<TVec<OutletId>>("x")?.into_iter().map(Value::Wire);
    let first = terms.next().unwrap_or(Value::Tensor(rctensor1(&[0f32])));
    terms.try_fold(first, |sum, term| call.binary("add", sum, term))
}

/// The standard defines it by the normal distribution, and allows an approximation.
pub(super) fn gelu(call: &mut Call) -> TractResult<Value> {
    let x = Value::Wire(call.get("x")?);
    let scaled =
        call.binary("div", x.clone(), Value::Scalar(std::f32::consts::SQRT_2))?.to(call.builder)?;
    let erf = Value::Wire(call.wire(math::erf(), &[scaled])?);
    let chance = call.binary("add", erf, Value::Scalar(1.0))?;
    let doubled = call.binary("mul", x, chance)?;
    call.binary("mul", doubled, Value::Scalar(0.5))
}

/// As the standard spells it, it overflows.
pub(super) fn softplus(call: &mut Call) -> TractResult<Value> {
    let x = call.get("x")?;
    match call.fact(x).datum_type.is_float() {
        true => call.wire(ElementWiseOp(Box::new(Softplus), None), &[x]).map(Value::Wire),
        false => call.by_tract("softplus"),
    }
}

/// tract reads a mean as a sum and a division, which round twice, and in `f16` overflow.
pub(super) fn sum(call: &mut Call) -> TractResult<Value> {
    let x = call.get("input")?;
    if !(call.get("normalize")? && call.fact(x).datum_type.is_float()) {
        return call.by_tract("sum_reduce");
    }
    let axes = call.get("axes")?;
    call.wire(Reduce::new(axes, Reducer::Mean), &[x]).map(Value::Wire)
}

/// A tie goes to the even number, as in Khronos' interpreter and in the frameworks that its converter reads.
pub(super) fn round(call: &mut Call) -> TractResult<Value> {
    let x = call.get("x")?;
    match call.fact(x).datum_type.is_float() && !call.is_for_tract() {
        true => call.wire(math::round_half_to_even(), &[x]).map(Value::Wire),
        false => call.by_tract("round"),
    }
}

/// The standard asks for operands of one rank, of 2 or more. Khronos' converter writes others too, and
/// means NumPy's product.
pub(super) fn matmul(call: &mut Call) -> TractResult<Value> {
    let (mut a, mut b) = (call.get("A")?, call.get("B")?);
    let (ranks, is_packed) =
        ([a, b].map(|x| call.shape(x).len()), [a, b].iter().any(|&x| call.fact(x).is_exotic()));
    let rank = ranks[0].max(ranks[1]).max(2);
    ensure!(!ranks.contains(&0), "it does not take a tensor of rank 0");
    if ranks[1] == 1 && !is_packed {
        let axis = usize::from(!call.get::<bool>("transposeB")?);
        b = call.wire(AxisOp::Add(axis), &[b])?;
    }
    if ranks[0] == 1 && !is_packed {
        let axis = usize::from(call.get::<bool>("transposeA")?);
        a = call.wire(AxisOp::Add(axis), &[a])?;
    }
    for (name, mut x) in [("A", a), ("B", b)] {
        while call.shape(x).len() < rank && !is_packed {
            x = call.wire(AxisOp::Add(0), &[x])?;
        }
        call.set(name, Value::Wire(x));
    }
    let mut product = call.tensor_by_tract("matmul")?;
    for side in [1, 0].into_iter().filter(|&side| ranks[side] == 1 && !is_packed) {
        product = call.wire(AxisOp::Rm(rank - 2 + side), &[product])?;
    }
    Ok(Value::Wire(product))
}
