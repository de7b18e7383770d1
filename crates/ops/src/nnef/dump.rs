//! Writes a random node as an invocation of its distribution's primitive.

use tract_nnef::ast::Literal;
use tract_nnef::internal::*;
use tract_nnef::ser::{array, datum_type, tdim, tdims};
use tract_nnef::tract_core::ops::konst::Const;
use tract_random_kernels::{Generator, Role};

use super::{PREFIX, text};
use crate::draw::{Argument, Draw, Pulsing, Seed, Shape};

/// Whether NNEF can spell this dimension. tract panics on the others.
pub(crate) fn can_dump(dim: &TDim) -> bool {
    match dim {
        TDim::Val(_) | TDim::Sym(_) => true,
        TDim::Add(terms) | TDim::Mul(terms) => terms.iter().all(can_dump),
        TDim::MulInt(_, term) | TDim::Div(term, _) => can_dump(term),
        _ => false,
    }
}

pub(super) fn inputs(ast: &IntoAst, node: &TypedNode) -> Vec<Arc<RValue>> {
    node.inputs.iter().map(|input| ast.mapping[input].clone()).collect()
}

fn literal(number: impl ToString) -> RValue {
    RValue::Literal(Literal::Numeric(number.to_string()))
}

pub(super) fn draw(
    ast: &mut IntoAst,
    node: &TypedNode,
    draw: &Draw,
) -> TractResult<Option<Arc<RValue>>> {
    let input = |slot: usize| (*ast.mapping[&node.inputs[slot]]).clone();
    let mut slots = draw.argument_inputs();
    let mut named = Vec::new();
    for (info, argument) in draw.distribution.parameters().iter().zip(&draw.arguments) {
        let value = match argument {
            Argument::Constant(number) if info.role() == Role::Flag => {
                logical(number.to_f64() != 0.0)
            }
            Argument::Constant(number) => literal(number),
            Argument::Input => input(slots.next().context("an input is missing")?),
        };
        named.push((info.name(), value));
    }

    let check = |dims: &[TDim]| {
        ensure!(
            dims.iter().all(can_dump),
            "{draw} has the dimensions {dims:?}, which NNEF cannot spell: set their symbols first"
        );
        Ok(())
    };
    named.extend(match &draw.shape {
        Shape::Given(shape) => check(shape).map(|()| Some(("shape", tdims(shape))))?,
        Shape::Like => Some(("like", input(draw.like_input()))),
        Shape::OfParameters(Some(samples)) => {
            check(std::slice::from_ref(samples)).map(|()| Some(("samples", tdim(samples))))?
        }
        Shape::OfParameters(None) => None,
    });
    named.push(("datum_type", datum_type(node.outputs[0].fact.datum_type)));
    named.push(("stream", string(text::encode(&draw.stream))));
    named.extend(draw.seed.map(|seed| match seed {
        // Every NaN has a key of its own, and no literal.
        Seed::Float(value) if value.is_nan() => ("seed", literal(seed.key())),
        _ => ("seed", literal(seed)),
    }));
    named.extend(
        (draw.generator_name() != Generator::Philox.name())
            .then(|| ("generator", string(draw.generator_name()))),
    );
    named.extend(draw.time_axis.map(|axis| ("time_axis", literal(axis))));
    named.extend(
        draw.order.map(|order| ("order", array([literal(order.index), literal(order.count)]))),
    );
    named.extend(["seed_input", "run_input"].into_iter().zip((0..draw.like_input()).map(input)));
    named.extend((draw.batch_axes > 0).then(|| ("batch_axes", literal(draw.batch_axes))));
    named.extend(draw.pulsing.map(|pulsing| match pulsing {
        Pulsing::Advancing { delay } => ("pulse_delay", literal(delay)),
        Pulsing::Held => ("pulse_held", logical(true)),
    }));
    Ok(Some(invocation(format!("{PREFIX}{}", draw.distribution), &[], &named)))
}

/// Stores as a file a small constant that tract would write as a literal and not read back: a NaN,
/// or an integer beyond 32 bits.
pub(super) fn fragile_constant(
    ast: &mut IntoAst,
    node: &TypedNode,
    op: &Const,
) -> TractResult<Option<Arc<RValue>>> {
    const LARGEST_LITERAL: usize = 8;
    let (value, datum_type) = (op.val(), op.val().datum_type());
    rule_if!(
        value.len() <= LARGEST_LITERAL
            && value.is_plain_ram()
            && (datum_type.is_integer() || datum_type.is_float())
    );
    let fragile =
        |value: &f64| value.is_nan() || (datum_type.is_integer() && value.abs() > i32::MAX.into());
    rule_if!(value.cast_to::<f64>()?.try_as_plain_ram()?.as_slice::<f64>()?.iter().any(fragile));
    ast.konst_variable(&node.name, value).map(Some)
}
