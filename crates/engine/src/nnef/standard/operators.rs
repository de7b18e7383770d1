//! NNEF's operators and built-in functions, on the values that are known while a graph is read.

use std::cmp::Ordering;

use tract_nnef::internal::*;

/// The longest array or string that an operator may make.
const LONGEST: usize = 1 << 20;

/// The operation that an operator stands for if an operand is a tensor.
pub(super) fn on_tensors(operator: &str) -> Option<&'static str> {
    const NAMES: [(&str, &str); 13] = [
        ("+", "add"),
        ("-", "sub"),
        ("*", "mul"),
        ("/", "div"),
        ("^", "pow"),
        ("<", "lt"),
        (">", "gt"),
        ("<=", "le"),
        (">=", "ge"),
        ("==", "eq"),
        ("!=", "ne"),
        ("&&", "and"),
        ("||", "or"),
    ];
    NAMES.iter().find(|(spelling, _)| *spelling == operator).map(|(_, name)| *name)
}

/// How many values it is made of.
pub(super) fn size(value: &Value) -> usize {
    match value {
        Value::Array(items) | Value::Tuple(items) => 1 + items.iter().map(size).sum::<usize>(),
        Value::String(text) => 1 + text.len(),
        _ => 1,
    }
}

/// How deeply it nests arrays and tuples.
pub(super) fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) | Value::Tuple(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// What errors call it.
pub(super) fn kind(value: &Value) -> &'static str {
    match value {
        Value::Tensor(_) | Value::Wire(_) => "a tensor",
        Value::Array(_) => "an array",
        Value::Tuple(_) => "a tuple",
        Value::String(_) => "a string",
        Value::Bool(_) => "a logical",
        Value::Scalar(_) => "a scalar",
        Value::Dim(_) => "an integer",
    }
}

fn whole(value: &Value) -> Option<i64> {
    if let Value::Dim(dim) = value { dim.as_i64() } else { None }
}

fn real(value: &Value) -> Option<f32> {
    if let Value::Scalar(real) = value {
        Some(*real)
    } else {
        whole(value).map(|whole| whole as f32)
    }
}

pub(super) fn unary(operator: &str, value: Value) -> TractResult<Value> {
    Ok(match (operator, value) {
        ("+", value) => value,
        ("-", Value::Scalar(real)) => Value::Scalar(-real),
        ("-", value @ Value::Dim(_)) => binary("-", Value::Dim(0.into()), value)?,
        ("!", Value::Bool(flag)) => Value::Bool(!flag),
        (_, value) => bail!("{operator} does not take {}", kind(&value)),
    })
}

pub(super) fn binary(operator: &str, left: Value, right: Value) -> TractResult<Value> {
    use Value::{Array, Bool, Dim, Scalar, String};
    let refusal = format!("{operator} does not take {} and {}", kind(&left), kind(&right));
    let order = match (&left, &right) {
        (String(a), String(b)) => Some(a.cmp(b)),
        (Dim(_), Dim(_)) => whole(&left).zip(whole(&right)).map(|(a, b)| a.cmp(&b)),
        _ => real(&left).zip(real(&right)).and_then(|(a, b)| a.partial_cmp(&b)),
    };
    let ordered = |test: fn(Ordering) -> bool| order.map(test).map(Bool).context(refusal.clone());
    let copies = |value: &Value, count: &TDim| {
        let count = count.as_usize().filter(|count| count.saturating_mul(size(value)) <= LONGEST);
        count.with_context(|| format!("a repetition must give from 0 to {LONGEST} items"))
    };
    Ok(match (operator, left, right) {
        ("==" | "!=", a, b) => Bool(order.map_or(a == b, Ordering::is_eq) == (operator == "==")),
        ("<", ..) => ordered(Ordering::is_lt)?,
        ("<=", ..) => ordered(Ordering::is_le)?,
        (">", ..) => ordered(Ordering::is_gt)?,
        (">=", ..) => ordered(Ordering::is_ge)?,
        ("&&", Bool(a), Bool(b)) => Bool(a && b),
        ("||", Bool(a), Bool(b)) => Bool(a || b),
        ("in", item, Array(items)) => Bool(items.contains(&item)),
        ("+", Array(a), Array(b)) => Array([a, b].concat()),
        ("+", String(a), String(b)) => String(a + &b),
        ("*", ref all @ Array(ref items), Dim(count)) => {
            Array(vec![&items[..]; copies(all, &count)?].concat())
        }
        ("*", ref all @ String(ref text), Dim(count)) => String(text.repeat(copies(all, &count)?)),
        (_, Dim(a), Dim(b)) => {
            let power = || a.as_i64()?.checked_pow(b.as_i64()?.try_into().ok()?).map(TDim::Val);
            let result = match operator {
                "+" => crate::dims::add(&a, &b),
                "-" => crate::dims::sub(&a, &b),
                "*" => crate::dims::mul(&a, &b),
                "/" => crate::dims::div(&a, &b),
                "^" => power(),
                _ => bail!(refusal),
            };
            Dim(result
                .filter(crate::dims::is_small)
                .with_context(|| format!("{a} {operator} {b} is no integer"))?)
        }
        (_, a, b) => Scalar(match (operator, real(&a).zip(real(&b))) {
            ("+", Some((a, b))) => a + b,
            ("-", Some((a, b))) => a - b,
            ("*", Some((a, b))) => a * b,
            ("/", Some((a, b))) => a / b,
            ("^", Some((a, b))) => libm::powf(a, b),
            _ => bail!(refusal),
        }),
    })
}

/// One item of an array, a tuple or a string, or with `is_range` those between two optional bounds.
pub(super) fn subscript(
    value: Value,
    [first, end]: [Option<Value>; 2],
    is_range: bool,
) -> TractResult<Value> {
    let len = match &value {
        Value::Array(items) | Value::Tuple(items) => items.len(),
        Value::String(text) => text.len(),
        other => bail!("{} has no items", kind(other)),
    };
    let bound = |bound: Option<Value>, default: usize| match bound {
        Some(bound) => whole(&bound)
            .and_then(|whole| usize::try_from(whole).ok())
            .context("an index must be an integer from 0 on"),
        None => Ok(default),
    };
    let first = bound(first, 0)?;
    let end = if is_range { bound(end, len)?.max(first) } else { first.saturating_add(1) };
    let beyond =
        || format!("the index {} is beyond a length of {len}", end - usize::from(!is_range));
    Ok(match value {
        Value::Array(items) | Value::Tuple(items) if is_range => {
            Value::Array(items.get(first..end).with_context(beyond)?.into())
        }
        Value::Array(items) | Value::Tuple(items) => {
            items.into_iter().nth(first).with_context(beyond)?
        }
        Value::String(text) => Value::String(text.get(first..end).with_context(beyond)?.into()),
        other => other,
    })
}

/// The result of a built-in function, or `None` if there is none of this name.
pub(super) fn built_in(
    model: &TypedModel,
    name: &str,
    value: &Value,
) -> TractResult<Option<Value>> {
    use Value::{Array, Bool, Dim, Scalar, String};
    let len = || match value {
        Array(items) => Ok(items.len()),
        String(text) => Ok(text.len()),
        _ => Err(format_err!("{name} does not take {}", kind(value))),
    };
    let number = || match value {
        Bool(flag) => Ok(f64::from(*flag)),
        Scalar(real) => Ok(f64::from(*real)),
        Dim(dim) => Ok(dim.to_i64()? as f64),
        String(text) => text.parse().with_context(|| format!("{text:?} is no number")),
        _ => Err(format_err!("{name} does not take {}", kind(value))),
    };
    Ok(Some(match (name, value) {
        ("length_of", _) => Dim(len()?.into()),
        ("range_of", _) => Array((0..len()?).map(|index| Dim(index.into())).collect()),
        ("shape_of", Value::Wire(wire)) => {
            Array(model.outlet_fact(*wire)?.shape.iter().cloned().map(Dim).collect())
        }
        ("shape_of", _) => Array(vec![]),
        ("integer", Dim(_)) | ("string", String(_)) => value.clone(),
        ("integer", _) => Dim((number()?.floor() as i64).into()),
        ("scalar", _) => Scalar(number()? as f32),
        ("logical", String(text)) => Bool(!text.is_empty()),
        ("logical", _) => Bool(number()? != 0.0),
        ("string", Bool(flag)) => String(flag.to_string()),
        ("string", _) => String(number()?.to_string()),
        _ => return Ok(None),
    }))
}
