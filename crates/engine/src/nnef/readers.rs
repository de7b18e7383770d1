//! Readers for tract's own primitives, in the cases that it refuses or misreads.

use tract_nnef::internal::*;
use tract_nnef::registry::PrimitiveDecl;

use crate::computations::Computation;
use crate::ops::{Computed, Dims};

/// Adds the readers to a registry that must come after tract's.
pub fn register_readers(framework: &Nnef, registry: &mut Registry) {
    super::standard::register(framework, registry);
    for (name, read) in [
        ("reshape", reshape as ToTract),
        ("tract_core_broadcast", broadcast),
        ("tract_core_scan", scan),
    ] {
        if let Some(stock) = stock(framework, name) {
            let results: Vec<_> = stock
                .decl
                .results
                .iter()
                .map(|result| (&result.id.0, result.spec.clone()))
                .collect();
            registry.register_primitive(name, &stock.decl.parameters, &results, read);
        }
    }
}

fn stock<'f>(framework: &'f Nnef, name: &str) -> Option<&'f PrimitiveDecl> {
    framework.registries.iter().find_map(|registry| registry.primitives.get(&name.into()))
}

fn read_with_tract(builder: &mut ModelBuilder, call: &ResolvedInvocation) -> TractResult<Value> {
    let name = &call.invocation.id.0;
    (stock(builder.framework, name).with_context(|| format!("tract has no {name}"))?.to_tract)(
        builder, call,
    )
}

/// tract computes the broadcast of a small constant as it reads it, however large.
fn broadcast(builder: &mut ModelBuilder, call: &ResolvedInvocation) -> TractResult<Value> {
    if let Some(RValue::Array(_)) = call.get_named_arg("shape").as_deref()
        && let Ok(shape) = call.named_arg_as::<TVec<TDim>>(builder, "shape")
    {
        crate::limit::check_shape(DatumType::U8, &shape)?;
    }
    read_with_tract(builder, call)
}

/// tract takes a constant that is scanned for the value of each step's slice, and computes with it.
/// So its value is hidden while the body is read.
fn scan(builder: &mut ModelBuilder, call: &ResolvedInvocation) -> TractResult<Value> {
    let scanned: TVec<(String, OutletId, usize, isize)> = call.named_arg_as(builder, "scan")?;
    let mut hidden = Vec::new();
    for (_, input, ..) in scanned {
        let fact = builder.model.outlet_fact_mut(input)?;
        hidden.push((input, std::mem::replace(fact, fact.without_value())));
    }
    let outputs = read_with_tract(builder, call);
    for (input, fact) in hidden.into_iter().rev() {
        builder.model.set_outlet_fact(input, fact)?;
    }
    outputs
}

/// tract refuses a reshape whose volumes it cannot prove equal. It could when the file was written,
/// but its simplifier may reach another form of the same dimension.
fn reshape(builder: &mut ModelBuilder, call: &ResolvedInvocation) -> TractResult<Value> {
    if call.named_arg_as::<TVec<TDim>>(builder, "shape").is_ok_and(|to| to.is_empty()) {
        // tract fails on an empty shape.
        let (input, start): (OutletId, usize) =
            (call.named_arg_as(builder, "input")?, call.named_arg_as(builder, "axis_start")?);
        let (count, shape) = (
            call.named_arg_as::<i64>(builder, "axis_count")?,
            builder.model.outlet_fact(input)?.shape.to_vec(),
        );
        let end = usize::try_from(count).map_or(shape.len(), |count| start.saturating_add(count));
        let from = shape
            .get(start..end)
            .with_context(|| format!("the shape {shape:?} lacks these axes"))?;
        return builder.wire(AxisOp::Reshape(start, from.into(), tvec![]), &[input]);
    }
    let error = match read_with_tract(builder, call) {
        Err(error) => error,
        reshaped => return reshaped,
    };
    let input: OutletId = call.named_arg_as(builder, "input")?;
    let (start, count): (usize, i64) =
        (call.named_arg_as(builder, "axis_start")?, call.named_arg_as(builder, "axis_count")?);
    let (to, mut shape): (TVec<TDim>, _) =
        (call.named_arg_as(builder, "shape")?, builder.model.outlet_fact(input)?.shape.to_vec());
    let replaced =
        usize::try_from(count).ok().and_then(|count| Some(start..start.checked_add(count)?));
    let is_symbolic = |dims: &[TDim]| dims.iter().chain(&to).any(|dim| dim.as_i64().is_none());
    let is_literal = to.iter().all(|dim| dim.as_i64().is_none_or(|len| len > 0));
    let Some(replaced) =
        replaced.filter(|axes| is_literal && shape.get(axes.clone()).is_some_and(is_symbolic))
    else {
        return Err(error);
    };
    shape.splice(replaced, to);
    let target =
        Dims { elements: shape[..].into(), shape: tvec![shape.len()], datum_type: DatumType::I64 };
    let target = builder.wire_as_outlets(target, &[])?[0];
    builder.wire(
        Computed {
            computation: Computation::Reshape { allow_zero: true },
            shapes: tvec![shape.into()],
            defines: false,
        },
        &[input, target],
    )
}
