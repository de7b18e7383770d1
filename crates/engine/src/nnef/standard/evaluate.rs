//! Evaluates the statements of standard NNEF. tract's own evaluation takes every value for a tensor,
//! and has no conditions, comprehensions or built-in functions.

use tract_nnef::ast::{
    Assignment, Comprehension, FragmentDecl, Invocation, LValue, Subscript, TypeSpec,
};
use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::cast::cast;

use super::operators::{self, kind};
use super::wiring::{Arguments, invoke, wire_apart};

/// The longest chain of fragments that call each other. A last call of a fragment to itself does not count.
const DEEPEST_CALLS: usize = 64;
/// The most expressions inside each other, through all those calls.
const DEEPEST_EXPRESSIONS: usize = 400;
/// The most operations that the fragments of a document may expand to.
const MOST_OPERATIONS: usize = 200_000;
/// The most values that they may compute and copy on the way.
const MOST_VALUES: usize = 1 << 24;

/// The values of the graph, or of one call of a fragment.
#[derive(Default)]
pub(super) struct Scope {
    pub(super) values: HashMap<Identifier, Value>,
    /// The type that `?` stands for.
    generic: Option<TypeName>,
}

/// The types that `graph.quant` gives the results of a statement.
type Quantised<'q> = &'q [Option<DatumType>];

pub(super) struct Evaluator<'e, 'b> {
    builder: &'e mut ModelBuilder<'b>,
    fragments: HashMap<&'e Identifier, &'e FragmentDef>,
    /// The identifier that the graph's current statement assigns, which names its nodes.
    stem: String,
    /// Whether an unknown identifier is a new symbol, as it is in the shape of an `external`.
    takes_symbols: bool,
    calls: usize,
    expressions: usize,
    operations: usize,
    values: usize,
}

impl<'e, 'b> Evaluator<'e, 'b> {
    pub(super) fn new(builder: &'e mut ModelBuilder<'b>, fragments: &'e [FragmentDef]) -> Self {
        let defined = fragments.iter().filter(|fragment| fragment.body.is_some());
        let fragments = defined.map(|fragment| (&fragment.decl.id, fragment)).collect();
        let stem = builder.generate_node_name();
        Evaluator {
            builder,
            fragments,
            stem,
            takes_symbols: false,
            calls: 0,
            expressions: 0,
            operations: 0,
            values: 0,
        }
    }

    /// Evaluates the body of a graph.
    pub(super) fn graph(&mut self, body: &[Assignment]) -> TractResult<Scope> {
        let (mut scope, formats) =
            (Scope::default(), self.builder.proto_model.quantization.as_ref());
        for Assignment { left, right } in body {
            let names = identifiers(left);
            self.stem = names.first().map_or(String::new(), |name| name.0.clone());
            let types =
                Vec::from_iter(names.iter().map(|name| Some(formats?.get(*name)?.datum_type())));
            let assigned = self
                .expression(right, &scope, &types)
                .and_then(|value| assign(left, value, &mut scope));
            assigned.with_context(|| format!("the statement for {:?}", self.stem))?;
            for (name, datum_type) in names.into_iter().zip(types) {
                let (Some(Value::Wire(wire)), model) =
                    (scope.values.get_mut(name), &mut self.builder.model)
                else {
                    continue;
                };
                if model.node(wire.node).name.is_empty() {
                    model.node_mut(wire.node).name.clone_from(&name.0);
                }
                let given = model.outlet_fact(*wire)?.datum_type;
                if let Some(datum_type) = datum_type.filter(|&wanted| wanted != given) {
                    *wire = crate::graph::add(model, &name.0, cast(datum_type), &[*wire])?[0];
                }
            }
        }
        Ok(scope)
    }

    /// Evaluates one call of a fragment.
    pub(super) fn fragment(
        &mut self,
        fragment: &FragmentDef,
        mut arguments: Arguments,
        generic: Option<TypeName>,
    ) -> TractResult<Value> {
        let FragmentDef { decl, body } = fragment;
        ensure!(
            self.calls < DEEPEST_CALLS,
            "the fragment {} is nested too deeply, in more than {DEEPEST_CALLS} calls: does it call itself?",
            decl.id.0
        );
        self.calls += 1;
        let (body, generic) =
            (body.as_deref().unwrap_or_default(), generic.or(decl.generic_decl.flatten()));
        let results = Vec::from_iter(decl.results.iter().map(|result| &result.id));
        let mut scope = 'call: loop {
            let mut scope = Scope { values: arguments.into_iter().collect(), generic };
            for (position, Assignment { left, right }) in body.iter().enumerate() {
                let right = self.chosen(right, &scope)?;
                // A loop is written as a fragment that ends in a call of itself.
                if let RValue::Invocation(call) = right
                    && (position + 1, &call.id) == (body.len(), &decl.id)
                    && !matches!(left, LValue::Array(_))
                    && identifiers(left) == results
                {
                    self.count_operation()?;
                    arguments = self.arguments(call, Some(decl), &scope)?;
                    continue 'call;
                }
                let value = self.expression(right, &scope, &[])?;
                assign(left, value, &mut scope)?;
            }
            break scope;
        };
        self.calls -= 1;
        let result = |name: &Identifier| {
            scope
                .values
                .remove(name)
                .with_context(|| format!("{} does not assign {}", decl.id.0, name.0))
        };
        let mut values = results.into_iter().map(result).collect::<TractResult<Vec<_>>>()?;
        Ok(if values.len() == 1 { values.remove(0) } else { Value::Tuple(values) })
    }

    fn count_operation(&mut self) -> TractResult<()> {
        self.operations += usize::from(self.calls > 0);
        ensure!(
            self.operations <= MOST_OPERATIONS,
            "its fragments expand to more than {MOST_OPERATIONS} operations"
        );
        Ok(())
    }

    fn is_true(&mut self, condition: &RValue, scope: &Scope) -> TractResult<bool> {
        match self.expression(condition, scope, &[])? {
            Value::Bool(flag) => Ok(flag),
            other => bail!("a condition must be a logical, not {}", kind(&other)),
        }
    }

    /// The expression that is left once its outermost conditions are decided.
    fn chosen<'r>(&mut self, mut expression: &'r RValue, scope: &Scope) -> TractResult<&'r RValue> {
        while let RValue::IfThenElse(choice) = expression {
            expression =
                if self.is_true(&choice.cond, scope)? { &choice.then } else { &choice.otherwise };
        }
        Ok(expression)
    }

    fn expression(
        &mut self,
        expression: &RValue,
        scope: &Scope,
        types: Quantised,
    ) -> TractResult<Value> {
        ensure!(
            self.expressions < DEEPEST_EXPRESSIONS,
            "its expressions and fragments are nested too deeply"
        );
        self.expressions += 1;
        let value = match self.chosen(expression, scope)? {
            RValue::Invocation(call) => self.call(call, scope, types),
            RValue::Binary(left, operator, right) => {
                self.binary([left, right], operator, scope, types)
            }
            RValue::Comprehension(comprehension) => self.comprehension(comprehension, scope),
            other => self.plain(other, scope, types),
        }?;
        self.expressions -= 1;
        // What a graph spells out is as long as its file.
        if self.calls > 0 || !matches!(expression, RValue::Literal(_) | RValue::Array(_)) {
            self.values += operators::size(&value);
            ensure!(
                self.values <= MOST_VALUES,
                "its expressions expand to more than {MOST_VALUES} values"
            );
            ensure!(operators::depth(&value) <= DEEPEST_CALLS, "its arrays are nested too deeply");
        }
        Ok(value)
    }

    fn plain(
        &mut self,
        expression: &RValue,
        scope: &Scope,
        types: Quantised,
    ) -> TractResult<Value> {
        let mut inner = |expression: &RValue| self.expression(expression, scope, &[]);
        match expression {
            RValue::Array(items) => {
                items.iter().map(inner).collect::<TractResult<_>>().map(Value::Array)
            }
            RValue::Tuple(items) => {
                items.iter().map(inner).collect::<TractResult<_>>().map(Value::Tuple)
            }
            RValue::Subscript(value, subscript) => {
                let (bounds, is_range) = match &**subscript {
                    Subscript::Single(index) => ([Some(index), None], false),
                    Subscript::Range(first, end) => ([first.as_ref(), end.as_ref()], true),
                };
                let [first, end] = bounds.map(|bound| bound.map(&mut inner).transpose());
                operators::subscript(inner(value)?, [first?, end?], is_range)
            }
            RValue::Unary(operator, operand) => match (&**operator, inner(operand)?) {
                ("-", x @ Value::Wire(_)) => {
                    self.operation("neg", None, vec![("x".into(), x)], types)
                }
                ("!", x @ Value::Wire(_)) => {
                    self.operation("not", None, vec![("x".into(), x)], types)
                }
                (_, operand) => operators::unary(operator, operand),
            },
            RValue::Identifier(name) => {
                let symbols = &self.builder.model.symbols;
                let symbol = || {
                    symbols
                        .get(&name.0)
                        .or_else(|| self.takes_symbols.then(|| symbols.sym(&name.0)))
                };
                let value =
                    scope.values.get(name).cloned().or_else(|| Some(Value::Dim(symbol()?.into())));
                value.with_context(|| format!("nothing defines {:?}", name.0))
            }
            RValue::Literal(literal) => super::wiring::literal(literal),
            _ => bail!("the expression is not supported"),
        }
    }

    fn binary(
        &mut self,
        operands: [&RValue; 2],
        operator: &str,
        scope: &Scope,
        types: Quantised,
    ) -> TractResult<Value> {
        let (x, y) =
            (self.expression(operands[0], scope, &[])?, self.expression(operands[1], scope, &[])?);
        let has_a_tensor = matches!(x, Value::Wire(_)) || matches!(y, Value::Wire(_));
        match operators::on_tensors(operator).filter(|_| has_a_tensor) {
            Some(name) => self.operation(name, None, vec![("x".into(), x), ("y".into(), y)], types),
            None => operators::binary(operator, x, y),
        }
    }

    fn comprehension(
        &mut self,
        comprehension: &Comprehension,
        outer: &Scope,
    ) -> TractResult<Value> {
        let mut lists = Vec::new();
        for (name, list) in &comprehension.loop_iters {
            let Value::Array(items) = self.expression(list, outer, &[])? else {
                bail!("{} must run over an array", name.0)
            };
            lists.push((name, items));
        }
        let len = lists.first().map_or(0, |(_, items)| items.len());
        ensure!(
            lists.iter().all(|(_, items)| items.len() == len),
            "the arrays of a comprehension must have one length"
        );
        self.values += outer.values.values().map(operators::size).sum::<usize>();
        let (mut scope, mut results) =
            (Scope { values: outer.values.clone(), ..*outer }, Vec::new());
        for index in 0..len {
            scope
                .values
                .extend(lists.iter().map(|(name, items)| ((*name).clone(), items[index].clone())));
            if comprehension
                .filter
                .as_ref()
                .map_or(Ok(true), |filter| self.is_true(filter, &scope))?
            {
                results.push(self.expression(&comprehension.yields, &scope, &[])?);
            }
        }
        Ok(Value::Array(results))
    }

    fn call(&mut self, call: &Invocation, scope: &Scope, types: Quantised) -> TractResult<Value> {
        let name = &*call.id.0;
        let generic = call
            .generic_type_name
            .and_then(|given| if given == TypeName::Any { scope.generic } else { Some(given) });
        let own = self.fragments.get(&call.id).copied();
        let decl = own
            .map(|fragment| &fragment.decl)
            .or_else(|| super::declaration(self.builder.framework, name));
        let outer = std::mem::replace(&mut self.takes_symbols, name == "external");
        let arguments = self.arguments(call, decl, scope)?;
        self.takes_symbols = outer;
        if let Some(fragment) = own {
            self.count_operation()?;
            return self.fragment(fragment, arguments, generic);
        } else if let ([(_, value)], None) = (&arguments[..], decl)
            && let Some(result) = operators::built_in(&self.builder.model, name, value)?
        {
            return Ok(result);
        }
        let result = self.operation(name, generic, arguments, types)?;
        let gives_array = decl.is_some_and(|decl| matches!(&decl.results[..], [result] if matches!(result.spec, TypeSpec::Array(_))));
        Ok(match result {
            Value::Tuple(items) if gives_array => Value::Array(items),
            single @ Value::Wire(_) if gives_array => Value::Array(vec![single]),
            other => other,
        })
    }

    /// The arguments in the order of the declaration, with its defaults. Without one they stay as given.
    fn arguments(
        &mut self,
        call: &Invocation,
        decl: Option<&FragmentDecl>,
        scope: &Scope,
    ) -> TractResult<Arguments> {
        let (name, mut given) = (&call.id.0, Arguments::new());
        for (position, argument) in call.arguments.iter().enumerate() {
            let declared = decl.and_then(|decl| match &argument.id {
                Some(id) => decl.parameters.iter().find(|parameter| parameter.id == *id),
                None => decl.parameters.get(position),
            });
            let id = declared.map(|parameter| &parameter.id).or(argument.id.as_ref());
            let id = id.cloned().unwrap_or_else(|| Identifier(position.to_string()));
            ensure!(decl.is_none() || declared.is_some(), "{name} has no parameter {}", id.0);
            ensure!(
                given.iter().all(|(other, _)| *other != id),
                "{name} is given its {} twice",
                id.0
            );
            given.push((id, self.expression(&argument.rvalue, scope, &[])?));
        }
        let Some(decl) = decl else { return Ok(given) };
        let argument =
            |parameter: &Parameter| match given.iter().position(|(id, _)| *id == parameter.id) {
                Some(position) => Ok(given.swap_remove(position)),
                None => {
                    let default = parameter
                        .lit
                        .as_ref()
                        .with_context(|| format!("{name} lacks its {}", parameter.id.0))?;
                    Ok((parameter.id.clone(), super::wiring::literal(default)?))
                }
            };
        decl.parameters.iter().map(argument).collect()
    }

    fn operation(
        &mut self,
        name: &str,
        generic: Option<TypeName>,
        arguments: Arguments,
        types: Quantised,
    ) -> TractResult<Value> {
        self.count_operation()?;
        let read = |builder: &mut ModelBuilder, arguments| {
            invoke(builder, name, generic, arguments, |builder, call| {
                builder.wire_invocation(call, types)
            })
        };
        let result = match name {
            "external" => read(self.builder, arguments),
            _ => wire_apart(self.builder, &self.stem, arguments, read),
        };
        Ok(match result? {
            Value::Tuple(mut items) if items.len() == 1 => items.remove(0),
            other => other,
        })
    }
}

fn identifiers(target: &LValue) -> Vec<&Identifier> {
    match target {
        LValue::Identifier(name) => vec![name],
        LValue::Array(targets) | LValue::Tuple(targets) => {
            targets.iter().flat_map(identifiers).collect()
        }
    }
}

fn assign(target: &LValue, value: Value, scope: &mut Scope) -> TractResult<()> {
    match (target, value) {
        (LValue::Identifier(name), value) => {
            scope.values.insert(name.clone(), value);
            Ok(())
        }
        (
            LValue::Array(targets) | LValue::Tuple(targets),
            Value::Array(values) | Value::Tuple(values),
        ) => {
            ensure!(
                targets.len() == values.len(),
                "{} values are assigned to {} identifiers",
                values.len(),
                targets.len()
            );
            targets.iter().zip(values).try_for_each(|(target, value)| assign(target, value, scope))
        }
        (_, value) => bail!("{} is assigned to several identifiers", kind(&value)),
    }
}
