//! Writes a random node as an invocation of its distribution's primitive.

use tract_nnef::ast::Literal;
use tract_nnef::internal::*;
use tract_nnef::ser::{array, datum_type};
use tract_random_engine::nnef::{spell, spell_all};
use tract_random_kernels::{Generator, Role};

use super::{PREFIX, text};
use crate::draw::{Argument, Draw, Pulsing, Seed, Shape};

/// Whether stock tract's NNEF can spell this dimension.
pub(crate) fn can_dump(dim: &TDim) -> bool {
    match dim {
        TDim::Val(_) | TDim::Sym(_) => true,
        TDim::Add(terms) | TDim::Mul(terms) => terms.iter().all(can_dump),
        TDim::MulInt(_, term) | TDim::Div(term, _) => can_dump(term),
        _ => false,
    }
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

    named.extend(match &draw.shape {
        Shape::Given(shape) => Some(("shape", spell_all(shape).with_context(|| draw.to_string())?)),
        Shape::Like => Some(("like", input(draw.like_input()))),
        Shape::OfParameters(Some(samples)) => {
            Some(("samples", spell(samples).with_context(|| draw.to_string())?))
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
