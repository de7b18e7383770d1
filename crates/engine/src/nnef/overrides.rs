//! Writers for tract's own ops, in the cases that its NNEF panics on or reads back differently.

use tract_nnef::internal::*;
use tract_nnef::ser::{array, ident, ints};
use tract_nnef::tract_core::ops::array::{MultiBroadcastTo, Slice, Tile};
use tract_nnef::tract_core::ops::cnn::{MaxPool, PaddingSpec, PoolSpec, SumPool};
use tract_nnef::tract_core::ops::konst::Const;
use tract_nnef::tract_core::ops::source::TypedSource;

use super::dims::{is_plain, spell, spell_all};
use super::inputs;

type Written = TractResult<Option<Arc<RValue>>>;

/// Adds the writers to a registry that must come before tract's.
pub fn register_overrides(registry: &mut Registry) {
    super::register_sealed(registry);
    registry.register_dumper(constant);
    registry.register_dumper(|ast, node, op: &TypedSource| {
        // A body's inputs become its fragment's parameters, so what stands here is never read.
        rule_if!(ast.parent.is_some() && !op.fact.shape.iter().all(is_plain));
        Ok(Some(Arc::new(ident(&node.name))))
    });
    registry.register_dumper(|ast, node, op: &MaxPool| {
        pool(ast, node, &op.pool_spec, |pool_spec| MaxPool { pool_spec, ..op.clone() })
    });
    registry.register_dumper(|ast, node, op: &SumPool| {
        pool(ast, node, &op.pool_spec, |pool_spec| SumPool { pool_spec, ..op.clone() })
    });
    registry.register_dumper(slice);
    registry.register_dumper(reshape);
    registry.register_dumper(|ast, node, op: &MultiBroadcastTo| {
        with_dims(ast, node, "tract_core_broadcast", "shape", &op.shape)
    });
    registry.register_dumper(|ast, node, op: &Tile| {
        with_dims(ast, node, "tile", "repeats", &op.multipliers)
    });
}

fn use_tract_core(ast: &mut IntoAst) {
    if !ast.registries.contains(&"tract_core".into()) {
        ast.registries.push("tract_core".into());
    }
}

fn with_dims(
    ast: &mut IntoAst,
    node: &TypedNode,
    name: &str,
    argument: &str,
    dims: &[TDim],
) -> Written {
    rule_if!(!dims.iter().all(is_plain));
    use_tract_core(ast);
    Ok(Some(invocation(name, &inputs(ast, node), &[(argument, spell_all(dims)?)])))
}

/// tract simplifies some explicit paddings to one that it then cannot write.
fn pool<O: TypedOp>(
    ast: &mut IntoAst,
    node: &TypedNode,
    spec: &PoolSpec,
    with_spec: impl Fn(PoolSpec) -> O,
) -> Written {
    rule_if!(spec.padding == PaddingSpec::SameLower);
    let shape = spec.data_format.shape(ast.model.outlet_fact(node.inputs[0])?.shape.to_tvec())?;
    let computed = spec.computed_padding(shape.hw_dims());
    let pads =
        computed.iter().map(|axis| axis.pad_before.as_usize().zip(axis.pad_after.as_usize()));
    rule_if_some!((before, after) = pads.collect());
    let op = with_spec(PoolSpec { padding: PaddingSpec::Explicit(before, after), ..spec.clone() });
    super::sealed::write(ast, &TypedNode { op: Box::new(op), ..node.clone() }).map(Some)
}

/// NNEF's own `slice` takes an end of 0 for the end of the axis.
fn slice(ast: &mut IntoAst, node: &TypedNode, op: &Slice) -> Written {
    let is_positive = |dim: &TDim| dim.as_i64().is_some_and(|end| end > 0);
    rule_if!(!(op.start.as_i64().is_some() && is_positive(&op.end)));
    use_tract_core(ast);
    let named = [
        ("start", spell(&op.start)?),
        ("end", spell(&op.end)?),
        ("len", spell(&node.outputs[0].fact.shape[op.axis])?),
        ("axis", numeric(op.axis)),
    ];
    Ok(Some(invocation("tract_core_dyn_slice", &inputs(ast, node), &named)))
}

/// A node whose output is empty, or all zeros.
pub(super) fn zeros(ast: &mut IntoAst, node: &TypedNode) -> Written {
    use_tract_core(ast);
    let fact = &node.outputs[0].fact;
    let mut zero = ast.konst_variable(
        format!("{}_zero", node.name),
        &Tensor::zero_scalar_dt(fact.datum_type)?.into(),
    )?;
    // A symbol that only the run tells has its value once the node's input is computed.
    let of_inputs = |symbol: &Symbol| {
        let shapes = ast.model.inputs.iter().filter_map(|&input| ast.model.outlet_fact(input).ok());
        shapes.flat_map(|input| input.shape.iter()).any(|dim| dim.symbols().contains(symbol))
    };
    if !fact.shape.iter().flat_map(TDim::symbols).all(|symbol| of_inputs(&symbol)) {
        let after = [&zero]
            .into_iter()
            .chain(&inputs(ast, node))
            .map(|value| (**value).clone())
            .collect::<Vec<_>>();
        zero = invocation(format!("{}barrier", super::PREFIX), &[array(after).into()], &[]);
    }
    Ok(Some(invocation("tract_core_broadcast", &[zero], &[("shape", spell_all(&fact.shape)?)])))
}

fn reshape(ast: &mut IntoAst, node: &TypedNode, op: &AxisOp) -> Written {
    let AxisOp::Reshape(start, from, to) = op else { return Ok(None) };
    // NNEF's own `reshape` takes a 0 for the input's dimension. Nothing is left to move, anyway.
    if to.contains(&0.into()) {
        return zeros(ast, node);
    }
    rule_if!(!to.iter().all(is_plain));
    let named = [
        ("shape", spell_all(to)?),
        ("axis_start", numeric(start)),
        ("axis_count", numeric(from.len())),
    ];
    Ok(Some(invocation("reshape", &inputs(ast, node), &named)))
}

/// Stores as a file a small constant that tract would write as a literal and not read back: a NaN,
/// or an integer beyond 32 bits. Symbolic constants are spelled as any other dimension.
fn constant(ast: &mut IntoAst, node: &TypedNode, op: &Const) -> Written {
    const LARGEST_LITERAL: usize = 8;
    let (value, datum_type) = (op.val(), op.val().datum_type());
    rule_if!(value.is_plain_ram());
    if datum_type == DatumType::Bool && value.len() == 0 {
        // tract cannot read such a file.
        return zeros(ast, node);
    }
    if datum_type.is_tdim() {
        let dims = value.try_as_plain_ram()?.as_slice::<TDim>()?;
        rule_if!(!dims.iter().all(is_plain));
        let flat = Arc::new(array(dims.iter().map(spell).collect::<TractResult<Vec<_>>>()?));
        return Ok(Some(invocation("reshape", &[flat], &[("shape", ints(value.shape()))])));
    }
    rule_if!(value.len() <= LARGEST_LITERAL && (datum_type.is_integer() || datum_type.is_float()));
    let fragile =
        |value: &f64| value.is_nan() || (datum_type.is_integer() && value.abs() > i32::MAX.into());
    rule_if!(value.cast_to::<f64>()?.try_as_plain_ram()?.as_slice::<f64>()?.iter().any(fragile));
    ast.konst_variable(&node.name, value).map(Some)
}
