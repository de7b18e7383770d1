//! Calls the readers of operations with values, where tract calls them with expressions.

use tract_nnef::ast::{Argument, Invocation, Literal};
use tract_nnef::internal::*;

use crate::graph::insert;

/// Each parameter's name and value, in the order of their declaration. One that is known only by its
/// position has that as its name.
pub(super) type Arguments = Vec<(Identifier, Value)>;

pub(super) fn literal(literal: &Literal) -> TractResult<Value> {
    let all = |items: &[Literal]| items.iter().map(self::literal).collect::<TractResult<_>>();
    Ok(match literal {
        Literal::Numeric(text) => match text.parse::<i64>() {
            Ok(whole) => Value::Dim(whole.into()),
            Err(_) => {
                Value::Scalar(text.parse().ok().with_context(|| format!("{text:?} is no number"))?)
            }
        },
        Literal::String(text) => Value::String(text.clone()),
        Literal::Logical(flag) => Value::Bool(*flag),
        Literal::Array(items) => Value::Array(all(items)?),
        Literal::Tuple(items) => Value::Tuple(all(items)?),
    })
}

/// Lets `read` see an invocation whose arguments have these values.
pub(super) fn invoke(
    builder: &mut ModelBuilder,
    name: &str,
    generic_type_name: Option<TypeName>,
    arguments: Arguments,
    read: impl FnOnce(&mut ModelBuilder, &Invocation) -> TractResult<Value>,
) -> TractResult<Value> {
    let argument = |(id, _): &(Identifier, Value)| Argument {
        id: id.0.parse::<usize>().is_err().then(|| id.clone()),
        rvalue: RValue::Identifier(id.clone()),
    };
    let call = Invocation {
        id: name.into(),
        generic_type_name,
        arguments: arguments.iter().map(argument).collect(),
    };
    let outer = builder.scopes.len();
    builder.scopes.push(arguments.into_iter().collect());
    let result = read(builder, &call);
    builder.scopes.truncate(outer);
    result
}

/// Lets `read` build in an empty model, and then copies its nodes. tract searches the whole model for
/// each node that it adds, which would take quadratic time.
pub(super) fn wire_apart(
    builder: &mut ModelBuilder,
    stem: &str,
    mut arguments: Arguments,
    read: impl FnOnce(&mut ModelBuilder, Arguments) -> TractResult<Value>,
) -> TractResult<Value> {
    let mut apart = TypedModel { symbols: builder.model.symbols.clone(), ..TypedModel::default() };
    let mut inputs = Vec::new();
    for wire in arguments.iter_mut().flat_map(|(_, value)| wires(value)) {
        inputs.push(*wire);
        *wire = apart
            .add_source(format!("#{}", inputs.len()), builder.model.outlet_fact(*wire)?.clone())?;
    }
    std::mem::swap(&mut builder.model, &mut apart);
    let result = read(builder, arguments);
    std::mem::swap(&mut builder.model, &mut apart);

    let (mut result, first_new) = (result?, builder.model.nodes.len());
    apart.outputs = wires(&mut result).into_iter().map(|wire| *wire).collect();
    let copies = insert(&mut builder.model, &apart, &inputs, |op, _| op)?;
    wires(&mut result).into_iter().zip(copies).for_each(|(wire, copy)| *wire = copy);
    for node in &mut builder.model.nodes[first_new..] {
        node.name = format!("{stem}.n{}", node.id);
    }
    Ok(result)
}

fn wires(value: &mut Value) -> Vec<&mut OutletId> {
    match value {
        Value::Wire(wire) => vec![wire],
        Value::Array(items) | Value::Tuple(items) => items.iter_mut().flat_map(wires).collect(),
        _ => vec![],
    }
}
