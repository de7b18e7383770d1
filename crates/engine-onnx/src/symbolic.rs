//! Follows shape arithmetic, which exporters write as ordinary ops on small integer tensors.
//!
//! Each such node is first wired as any other. Where its elements then turn out to be known as
//! dimensions, later nodes read those, and the wired ops are dropped unless something needs them.

use tract_onnx::tract_hir::internal::*;
use tract_random_engine::dims;

use crate::Builder;

use crate::call::Call;

type Elements = Vec<Option<TDim>>;

/// The node's outputs, with what is known of their elements.
pub(crate) fn annotate(
    builder: &mut Builder,
    call: &Call,
    outputs: TVec<OutletId>,
) -> TractResult<TVec<OutletId>> {
    let is_open = |output: &OutletId| {
        builder.konst(*output).is_none()
            && !builder.is_symbolic(*output)
            && builder.known(*output).is_some()
    };
    let is_list =
        |output: &OutletId| matches!(builder.datum_type(*output), DatumType::I32 | DatumType::I64);
    let has_symbols = call.given().iter().any(|&input| builder.is_symbolic(input));
    if !(outputs.iter().all(is_open)
        && (has_symbols || call.op() == "Concat" && outputs.iter().all(is_list)))
    {
        return Ok(outputs);
    }
    let known = match data_inputs(call)? {
        Some(slots) => moved(builder, call, &slots)?,
        None if outputs.len() > 1 => None,
        None => computed(builder, call, outputs[0]).map(|elements| vec![elements]),
    };
    let Some(known) = known else { return Ok(outputs) };
    let short = |element: Option<TDim>| element.filter(dims::is_tractable);
    outputs
        .into_iter()
        .zip(known)
        .map(|(output, known)| builder.with_known(output, known.into_iter().map(short).collect()))
        .collect()
}

/// For an op that only moves elements, the inputs that they come from.
fn data_inputs(call: &Call) -> TractResult<Option<Vec<usize>>> {
    Ok(Some(match call.op() {
        "Concat" => (0..call.inputs.len()).collect(),
        "ScatterElements" | "ScatterND" if call.text("reduction", "none")? == "none" => vec![0, 2],
        "Expand" | "Flatten" | "Gather" | "GatherElements" | "GatherND" | "Reshape" | "Slice"
        | "Split" | "Squeeze" | "Tile" | "Transpose" | "Unsqueeze" => vec![0],
        _ => return Ok(None),
    }))
}

/// Finds where the elements go by applying the op to constants that number them.
fn moved(
    builder: &mut Builder,
    call: &Call,
    slots: &[usize],
) -> TractResult<Option<Vec<Elements>>> {
    let (mut numbered, mut elements) = (call.clone(), Elements::new());
    for (slot, input) in numbered.inputs.iter_mut().enumerate() {
        let Some(input) = input else { continue };
        if !slots.contains(&slot) {
            rule_if!(builder.konst(*input).is_some());
            continue;
        }
        rule_if_some!(known = builder.known(*input));
        let numbers: Vec<i64> = (elements.len() as i64..).take(known.len()).collect();
        let shape = builder.fact(*input).shape.as_concrete().unwrap_or_default().to_vec();
        *input = builder.constant(Tensor::from_shape(&shape, &numbers)?)?;
        elements.extend(known);
    }
    let outputs = numbered.apply(builder)?;
    let look_up = |output: OutletId| {
        let numbers = builder.wholes(output, "numbers").ok()?;
        Some(numbers.into_iter().map(|number| elements[number as usize].clone()).collect())
    };
    Ok(outputs.into_iter().map(look_up).collect())
}

fn computed(builder: &Builder, call: &Call, output: OutletId) -> Option<Elements> {
    let len = builder.known(output)?.len();
    let operands: Vec<Elements> =
        call.given().iter().map(|&input| builder.known(input)).collect::<Option<_>>()?;
    let is_float = call.given().iter().any(|&input| builder.datum_type(input).is_float());
    // A narrower or unsigned type would wrap around.
    let datum_type = builder.datum_type(output);
    if datum_type != DatumType::Bool && (datum_type.size_of() < 4 || datum_type.is_unsigned()) {
        return None;
    }
    if let ("ReduceProd" | "ReduceSum" | "ReduceMax" | "ReduceMin", 1) = (call.op(), len) {
        let op = if call.op() == "ReduceProd" { "Mul" } else { &call.op()["Reduce".len()..] };
        let all: Vec<TDim> = operands[0].iter().cloned().collect::<Option<_>>()?;
        return Some(vec![element(builder, op, &all.iter().collect::<Vec<_>>(), is_float)]);
    }
    if !operands.iter().all(|operand| operand.len() == len || operand.len() == 1) {
        return None;
    }
    let op =
        if call.op() == "Cast" && datum_type == DatumType::Bool { "IsNonzero" } else { call.op() };
    let at = |index: usize| {
        let operands: Vec<Option<&TDim>> =
            operands.iter().map(|operand| operand[index % operand.len()].as_ref()).collect();
        match (op, &operands[..]) {
            ("Where", &[Some(condition), a, b]) => {
                if condition.as_i64()? != 0 { a } else { b }.cloned()
            }
            _ => element(builder, op, &operands.into_iter().collect::<Option<Vec<_>>>()?, is_float),
        }
    };
    Some((0..len).map(at).collect())
}

/// One element of an op's result. A boolean is known only once it is decided.
fn element(builder: &Builder, op: &str, operands: &[&TDim], is_float: bool) -> Option<TDim> {
    let fold = |combine: &dyn Fn(&TDim, &TDim) -> Option<TDim>| {
        let (&first, rest) = operands.split_first()?;
        rest.iter().try_fold(first.clone(), |result, operand| combine(&result, operand))
    };
    let at_most = |a: &TDim, b: &TDim| {
        dims::at_most(a, b) || a.as_i64().is_some_and(|a| a <= 0) && builder.is_length(b)
    };
    let below = |a: &TDim, b: &TDim| match dims::add(a, &1.into()) {
        Some(next) if at_most(&next, b) => Some(true),
        _ => at_most(b, a).then_some(false),
    };
    let equal = |a: &TDim, b: &TDim| match dims::are_equal(a, b) {
        true => Some(true),
        false => (below(a, b) == Some(true) || below(b, a) == Some(true)).then_some(false),
    };
    let zero = TDim::Val(0);
    let decided = match (op, operands) {
        ("Add" | "Sum", _) => return fold(&dims::add),
        ("Sub", _) => return fold(&dims::sub),
        ("Mul", _) => return fold(&dims::mul),
        ("Min", _) => return fold(&|a, b| Some(dims::min(a, b))),
        ("Max", _) => return fold(&|a, b| Some(dims::max(a, b))),
        ("Div", [a, b]) if !is_float => return dims::div(a, b),
        ("Mod", [a, b])
            if builder.is_length(a) && b.as_i64().is_some_and(|divisor| divisor > 0) =>
        {
            return dims::sub(a, &dims::mul(&dims::div(a, b)?, b)?);
        }
        ("Neg", [a]) => return dims::sub(&zero, a),
        ("Abs", [a]) if builder.is_length(a) => return Some((*a).clone()),
        ("Floor" | "Ceil" | "Round", [a]) => return Some((*a).clone()),
        ("Equal", [a, b]) => equal(a, b)?,
        ("Less", [a, b]) | ("Greater", [b, a]) => below(a, b)?,
        ("GreaterOrEqual", [a, b]) | ("LessOrEqual", [b, a]) => !below(a, b)?,
        ("IsNonzero", [a]) => !equal(a, &zero)?,
        ("Not", [a]) => equal(a, &zero)?,
        _ => return None,
    };
    Some(i64::from(decided).into())
}
