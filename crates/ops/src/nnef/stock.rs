//! Reads stock tract's random primitives as our ops, so that a session seed reaches them.

use tract_nnef::internal::*;
use tract_random_engine::errors::AcrossTract;

use super::call::Call;
use crate::draw::DrawInternals;
use crate::draw::{Argument, Draw, Shape};
use crate::stock_generator::StockTract;

const STOCK_PREFIX: &str = "tract_onnx_";
const PRIVATE_PREFIX: &str = "tract_random_stock_";
const NAMES: [&str; 2] = ["random", "multinomial"];

pub(super) fn register(registry: &mut Registry) {
    // An archive that needs nothing else from stock's registry then loads without it.
    registry.aliases.push("tract_onnx".into());
    let output = [("output", TypeName::Scalar.tensor())];
    for prefix in [STOCK_PREFIX, PRIVATE_PREFIX] {
        let parameters = [
            TypeName::String.named("datum_type"),
            TypeName::Integer.array().named("shape"),
            TypeName::String.named("dist"),
            TypeName::Scalar.array().named("parameters"),
            TypeName::Integer.named("seed"),
        ];
        registry.register_primitive(
            format!("{prefix}random"),
            &parameters,
            &output,
            |builder, call| random(builder, call).summed_up(),
        );
        let parameters = [
            TypeName::Scalar.tensor().named("input"),
            TypeName::Integer.named("dtype"),
            TypeName::Integer.named("sample_size"),
            TypeName::Integer.named("seed"),
        ];
        registry.register_primitive(
            format!("{prefix}multinomial"),
            &parameters,
            &output,
            |builder, call| multinomial(builder, call).summed_up(),
        );
    }
}

fn random(builder: &mut ModelBuilder, invocation: &ResolvedInvocation) -> TractResult<Value> {
    let mut call = Call { builder, invocation };
    let distribution: String = call.get("dist")?.context("dist is missing")?;
    let names = match &*distribution {
        "uniform" => ["low", "high"],
        "normal" => ["mean", "std"],
        other => bail!("dist = {other:?} is neither \"uniform\" nor \"normal\""),
    };
    // As in stock tract, these are read as f32.
    let values: TVec<f32> = call.get("parameters")?.context("parameters is missing")?;
    ensure!(values.len() == names.len(), "parameters must hold two numbers");
    let draw = Draw::new(
        call.stream()?,
        &distribution,
        names.into_iter().zip(values.into_iter().map(Argument::from)),
    )?;
    let shape = Shape::Given(call.shape()?);
    let draw = Draw { shape, ..draw }.with_datum_type(call.datum_type()?).with_seed(call.seed()?);
    call.wire(
        if draw.seed().is_some() { draw.with_sequential(Arc::new(StockTract)) } else { draw },
        &[],
    )
}

fn multinomial(builder: &mut ModelBuilder, invocation: &ResolvedInvocation) -> TractResult<Value> {
    let mut call = Call { builder, invocation };
    let logits = call.get("input")?.context("input is missing")?;
    let datum_type = match call.whole("dtype")? {
        None | Some(6) => DatumType::I32,
        Some(7) => DatumType::I64,
        Some::<i64>(other) => bail!("dtype = {other} is neither 6 (int32) nor 7 (int64)"),
    };
    let shape = Shape::OfParameters(Some(call.whole::<i64>("sample_size")?.unwrap_or(1).into()));
    let draw = Draw::new(call.stream()?, "categorical", [("logits", Argument::Input)])?;
    let draw = Draw { shape, ..draw }.with_datum_type(datum_type).with_seed(call.seed()?);
    call.wire(draw, &[logits])
}

/// Gives the calls of stock's random primitives in a document names that only we know. Otherwise
/// stock's registry would take them whenever it was added after ours.
pub(super) fn rename_calls(text: &str) -> String {
    let mut pieces = text.split(STOCK_PREFIX);
    let mut renamed = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let starts_word = !renamed.ends_with(|c: char| c.is_alphanumeric() || c == '_');
        let is_call = NAMES.iter().any(|name| {
            piece.strip_prefix(name).is_some_and(|rest| rest.trim_start().starts_with('('))
        });
        renamed.extend([if starts_word && is_call { PRIVATE_PREFIX } else { STOCK_PREFIX }, piece]);
    }
    renamed
}
