//! Reads NNEF's `reshape` also where tract cannot prove that the volumes are equal. It could when
//! the file was written, but its simplifier may reach another form of the same dimension.

use tract_nnef::internal::*;

use crate::kernels::Kernel;
use crate::ops::{Computed, Dims};

/// Adds the reader to a registry that must come after tract's.
pub fn register_reshape(framework: &Nnef, registry: &mut Registry) {
    if let Some(stock) =
        framework.registries.iter().find_map(|registry| registry.primitives.get(&"reshape".into()))
    {
        let results: Vec<_> =
            stock.decl.results.iter().map(|result| (&result.id.0, result.spec.clone())).collect();
        registry.register_primitive("reshape", &stock.decl.parameters, &results, load);
    }
}

fn load(builder: &mut ModelBuilder, call: &ResolvedInvocation) -> TractResult<Value> {
    let stock = builder
        .framework
        .registries
        .iter()
        .find_map(|registry| registry.primitives.get(&"reshape".into()));
    let error = match (stock.context("tract has no reshape")?.to_tract)(builder, call) {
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
            kernel: Kernel::Reshape { allow_zero: true },
            shapes: tvec![shape.into()],
            defines: false,
        },
        &[input, target],
    )
}
