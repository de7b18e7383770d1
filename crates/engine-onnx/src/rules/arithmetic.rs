//! Elementwise arithmetic, comparisons, logic and casts.

use tract_onnx::tract_core::ops::binary::BinMiniOp;
use tract_onnx::tract_core::ops::element_wise::ElementWiseOp;
use tract_onnx::tract_core::ops::{logic, math};
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::computations::{Computation, Function};
use tract_random_engine::ops::arithmetic::{Modulo, Power, Remainder, ShiftLeft, ShiftRight};

use super::Rule::{AroundStock, One};
use super::angles::{atan2, spelled_atan2};
use super::{Outputs, Rules};
use crate::Builder;
use crate::call::Call;

pub(super) const RULES: Rules = &[
    ("Add Sum", One(|b, call| fold(b, call, math::Add))),
    ("Sub", One(|b, call| binary(b, call, math::Sub))),
    ("Mul", One(|b, call| binary(b, call, math::Mul))),
    ("Div", One(|b, call| binary(b, call, math::Div))),
    ("Min", One(|b, call| fold(b, call, math::Min))),
    ("Max", One(|b, call| fold(b, call, math::Max))),
    (
        "Mean",
        One(|b, call| {
            fold(b, call, math::Add).and_then(|sum| b.div(sum, call.given().len() as f64))
        }),
    ),
    ("Mod", One(modulo)),
    ("Pow", One(power)),
    ("Clip", One(clip)),
    ("Equal", One(|b, call| operands(b, call).and_then(|[x, y]| b.equal(x, y)))),
    ("Less", One(|b, call| binary(b, call, logic::CompLT))),
    ("LessOrEqual", One(|b, call| binary(b, call, logic::CompLTE))),
    ("Greater", One(|b, call| binary(b, call, logic::CompGT))),
    ("GreaterOrEqual", One(|b, call| binary(b, call, logic::CompGTE))),
    ("And", One(|b, call| binary(b, call, logic::And))),
    ("Or", One(|b, call| binary(b, call, logic::Or))),
    ("Xor", One(|b, call| binary(b, call, logic::Xor))),
    ("Not", One(|b, call| b.wire(logic::not(), &[call.input(0)?]))),
    ("BitShift", One(shift)),
    ("Where", One(select)),
    ("Neg", One(|b, call| b.wire(math::neg(), &[call.input(0)?]))),
    ("Sqrt", One(|b, call| b.wire(math::sqrt(), &[call.input(0)?]))),
    ("Exp", One(|b, call| b.wire(math::exp(), &[call.input(0)?]))),
    ("Log", One(|b, call| b.wire(math::ln(), &[call.input(0)?]))),
    (
        "Expm1",
        One(|b, call| {
            b.compute_like(Computation::Map { function: Function::Expm1 }, &[call.input(0)?])
        }),
    ),
    (
        "Log1p",
        One(|b, call| {
            b.compute_like(Computation::Map { function: Function::Log1p }, &[call.input(0)?])
        }),
    ),
    ("Erf", One(|b, call| erf(b, call.input(0)?))),
    ("Floor", One(|b, call| b.wire(math::floor(), &[call.input(0)?]))),
    ("Ceil", One(|b, call| b.wire(math::ceil(), &[call.input(0)?]))),
    ("Round", One(|b, call| round(b, call.input(0)?))),
    ("IsNaN", One(|b, call| test_float(b, call, math::is_nan()))),
    (
        "IsInf",
        One(|b, call| {
            let op = math::is_inf(
                call.flag("detect_positive", true)?,
                call.flag("detect_negative", true)?,
            );
            test_float(b, call, op)
        }),
    ),
    ("Cast", AroundStock(cast)),
    ("CastLike", One(|b, call| b.cast(call.input(0)?, b.datum_type(call.input(1)?)))),
];

fn operands(b: &mut Builder, call: &Call) -> TractResult<[OutletId; 2]> {
    ensure!(call.inputs.len() == 2, "it takes 2 inputs, not {}", call.inputs.len());
    let ([x, mut y], rank) = (call.required()?, b.rank(call.input(0)?));
    // Before opset 7, an attribute said where the second operand's axes lie.
    if call.opset() < 7 && call.flag("broadcast", false)? & (call.int("axis", -1)? >= 0) {
        let trailing = rank.saturating_sub(call.axis(0, rank)?);
        y = b.unsqueeze(y, &(b.rank(y)..trailing).collect::<Vec<_>>())?;
    }
    Ok([x, y])
}

fn binary(b: &mut Builder, call: &Call, op: impl BinMiniOp) -> TractResult<OutletId> {
    let [x, y] = operands(b, call)?;
    b.binary(op, x, y)
}

fn select(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let inputs @ [condition, yes, no] = call.required()?;
    match spelled_atan2(b, inputs) {
        Some(point) => atan2(b, point),
        None => b.select(condition, yes, no),
    }
}

fn fold(b: &mut Builder, call: &Call, op: impl BinMiniOp + Clone) -> TractResult<OutletId> {
    if call.op() == "Add" {
        return binary(b, call, op);
    }
    call.given()
        .iter()
        .skip(1)
        .try_fold(call.input(0)?, |result, &operand| b.binary(op.clone(), result, operand))
}

fn modulo(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [x, y] = call.required()?;
    if call.flag("fmod", false)? { b.binary(Remainder, x, y) } else { b.binary(Modulo, x, y) }
}

fn power(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [base, exponent] = operands(b, call)?;
    let types = [base, exponent].map(|value| b.datum_type(value));
    let working = match types.map(|datum_type| datum_type.is_float()) {
        [false, false] => DatumType::I64,
        [false, true] => DatumType::F64,
        [true, false] if b.konst(exponent).is_none() => DatumType::F64,
        [true, false] => types[0],
        [true, true] => {
            DatumType::super_type_for(types).context("its inputs' types do not match")?
        }
    };
    let (x, y) = (b.cast(base, working)?, b.cast(exponent, working)?);
    let result =
        if working.is_float() { b.binary(math::Pow, x, y) } else { b.binary(Power, x, y) }?;
    b.cast(result, types[0])
}

fn clip(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let mut value = call.input(0)?;
    for (slot, name) in [(1, "min"), (2, "max")] {
        let bound = match (call.optional(slot), call.get::<f32>(name)?) {
            (Some(bound), _) => b.cast(bound, b.datum_type(value))?,
            (None, Some(bound)) => b.scalar(bound.into(), b.datum_type(value))?,
            // The default is the type's last finite number, so an infinity is clipped too.
            (None, None) if b.datum_type(value).is_float() => {
                let ends = b.datum_type(value);
                b.constant(if slot == 1 { ends.min_value() } else { ends.max_value() })?
            }
            (None, None) => continue,
        };
        let bound = b.as_scalar(bound)?;
        value = if slot == 1 { b.max(value, bound) } else { b.min(value, bound) }?;
    }
    Ok(value)
}

fn shift(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    match call.text("direction", "")? {
        "LEFT" => binary(b, call, ShiftLeft),
        "RIGHT" => binary(b, call, ShiftRight),
        other => bail!("its direction is {other:?}, and must be LEFT or RIGHT"),
    }
}

pub(super) fn erf(b: &mut Builder, x: OutletId) -> TractResult<OutletId> {
    match b.datum_type(x) {
        DatumType::F16 | DatumType::F32 => b.wire(math::erf(), &[x]),
        _ => b.compute_like(Computation::Map { function: Function::Erf }, &[x]),
    }
}

pub(super) fn round(b: &mut Builder, x: OutletId) -> TractResult<OutletId> {
    match b.datum_type(x) {
        DatumType::F16 | DatumType::F32 => b.wire(math::round_half_to_even(), &[x]),
        _ => b.compute_like(Computation::Map { function: Function::Round }, &[x]),
    }
}

/// IsNaN and IsInf, which tract lacks for `f64`.
fn test_float(b: &mut Builder, call: &Call, op: ElementWiseOp) -> TractResult<OutletId> {
    let mut x = call.input(0)?;
    if b.datum_type(x) == DatumType::F64 {
        // After this, no finite number overflows in `f32`.
        x = b.mul(x, 1e-300)?;
        x = b.cast(x, DatumType::F32)?;
    }
    b.wire(op, &[x])
}

fn cast(b: &mut Builder, call: &Call) -> Outputs {
    let (x, to) = (call.input(0)?, call.get::<DatumType>("to"));
    let to = to.map_err(|error| {
        crate::advised(
            format!("tract lacks the type that it casts to: {error}"),
            "Export the model in float32 or float16",
        )
    })?;
    let to = to.context("its attribute \"to\" is missing")?;
    if b.datum_type(x) == DatumType::String && to.is_float() {
        return call.stock(b, &[x]);
    }
    Ok(tvec![b.cast(x, to)?])
}
