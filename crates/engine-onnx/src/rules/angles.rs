//! PyTorch's `atan2`, which its exporters spell out in a way that is wrong where `y` is 0.
//!
//! They write `x < 0 ? (y > 0 ? a + π : a - π) : a` with `a = atan(y / x)`. That is NaN at the
//! origin, and -π on the negative axis, and the phase of a spectrum hits both.

use std::f64::consts::PI;

use tract_onnx::tract_core::ops::binary::{BinMiniOp, TypedBinOp};
use tract_onnx::tract_core::ops::element_wise::ElementWiseOp;
use tract_onnx::tract_core::ops::logic::{CompGT, CompLT, Iff};
use tract_onnx::tract_core::ops::math::{self, Add, Atan, Div, Sub};
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::ops::Fit;
use tract_random_engine::sealed::Inner;

use crate::Builder;

/// A value as it was before it was made to broadcast with another.
fn origin(b: &Builder, mut value: OutletId) -> OutletId {
    loop {
        let node = b.model.node(value.node);
        if !node.op_is::<Fit>() && node.inner_as() != Some(&AxisOp::Add(0)) {
            return value;
        }
        value = node.inputs[0];
    }
}

fn node<'b>(b: &'b Builder, value: OutletId) -> &'b TypedNode {
    b.model.node(origin(b, value).node)
}

/// The operands of the op that gives a value, if it is this one.
fn operands<O: BinMiniOp>(b: &Builder, value: OutletId) -> Option<[OutletId; 2]> {
    let node = node(b, value);
    node.inner_as::<TypedBinOp>().filter(|op| op.0.is::<O>())?;
    Some([0, 1].map(|slot| origin(b, node.inputs[slot])))
}

/// The first operand of this op, if the second is this number, as near as its type holds it.
fn beside<O: BinMiniOp>(b: &Builder, value: OutletId, number: f64) -> Option<OutletId> {
    let [first, second] = operands::<O>(b, value)?;
    let constant = b.konst(second).filter(|constant| constant.len() == 1)?;
    // An exporter rounds π to `f32` even in a model of `f64`.
    let tolerance = if constant.datum_type() == DatumType::F16 { 1e-3 } else { 1e-7 };
    ((constant.cast_to_scalar::<f64>().ok()? - number).abs() <= tolerance * number).then_some(first)
}

/// `y` and `x`, if a Where with these inputs ends the pattern.
pub(super) fn spelled_atan2(
    b: &Builder,
    [is_left, left, right]: [OutletId; 3],
) -> Option<[OutletId; 2]> {
    let (angle, inner) =
        (node(b, right), Some(node(b, left)).filter(|node| node.inner_is::<Iff>())?);
    angle.inner_as::<ElementWiseOp>().filter(|op| op.0.is::<Atan>())?;
    let [y, x] = operands::<Div>(b, angle.inputs[0])?;
    let found = [
        beside::<CompLT>(b, is_left, 0.0)?,
        beside::<CompGT>(b, inner.inputs[0], 0.0)?,
        beside::<Add>(b, inner.inputs[1], PI)?,
        beside::<Sub>(b, inner.inputs[2], PI)?,
    ];
    (found == [x, y, angle.id.into(), angle.id.into()]).then_some([y, x])
}

/// The angle of the point `(x, y)`, in which a zero of either sign counts as +0.
pub(super) fn atan2(b: &mut Builder, [y, x]: [OutletId; 2]) -> TractResult<OutletId> {
    let y = b.add(y, 0.0)?;
    let (height, width) = (b.wire(math::abs(), &[y])?, b.wire(math::abs(), &[x])?);
    // The quotient is NaN at the origin, and where both are infinite.
    let (is_diagonal, sign) = (b.equal(height, width)?, b.wire(math::sign(), &[y])?);
    let slope = b.div(y, width).and_then(|slope| b.select(is_diagonal, sign, slope))?;
    let angle = b.wire(math::atan(), &[slope])?;
    let (is_left, is_below) = (b.less(x, 0.0)?, b.less(y, 0.0)?);
    let half_turn = b.scalar(PI, b.datum_type(y))?;
    let half_turn = b.select(is_below, -PI, half_turn)?;
    let mirrored = b.sub(half_turn, angle)?;
    b.select(is_left, mirrored, angle)
}
