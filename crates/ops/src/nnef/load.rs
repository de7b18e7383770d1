//! Reads an invocation of a distribution's primitive.

use tract_nnef::ast::Literal;
use tract_nnef::internal::*;
use tract_random_kernels::{DType, Distribution, Generator, Number, Role};

use super::{PREFIX, text};
use crate::check_shape;
use crate::draw::{Argument, Draw, Order, Pulsing, Seed, SeedInputs, Shape};
use crate::engine::{Absent, StockTract};
use crate::graph::streams;
use crate::types::datum_type;

/// The generators of `tract-random-compat`, which a file may name.
const OTHER_ENGINES: [&str; 2] = ["torch", "onnxruntime"];

/// The distribution's parameters, then the options that every primitive has.
pub(super) fn parameters(distribution: &Distribution) -> Vec<Parameter> {
    let own = distribution.parameters().iter().map(|info| match info.role() {
        Role::Flag => TypeName::Logical.named(info.name()),
        Role::Axis => TypeName::Integer.named(info.name()),
        _ if info.is_whole() => TypeName::Integer.tensor().named(info.name()),
        _ => TypeName::Scalar.tensor().named(info.name()),
    });
    own.chain([
        TypeName::Integer.array().named("shape"),
        TypeName::Scalar.tensor().named("like"),
        TypeName::Integer.named("samples"),
        TypeName::String.named("datum_type"),
        TypeName::Integer.named("seed"),
        TypeName::String.named("stream"),
        TypeName::String.named("generator"),
        TypeName::Integer.named("time_axis"),
        TypeName::Integer.array().named("order"),
        TypeName::Integer.tensor().named("seed_input"),
        TypeName::Integer.tensor().named("run_input"),
        TypeName::Integer.named("batch_axes"),
        TypeName::Integer.named("pulse_delay"),
        TypeName::Logical.named("pulse_held"),
    ])
    .collect()
}

/// An invocation's arguments.
pub(super) struct Call<'a, 'b> {
    pub(super) builder: &'a mut ModelBuilder<'b>,
    pub(super) invocation: &'a ResolvedInvocation<'a>,
}

impl Call<'_, '_> {
    /// tract ignores an argument that it does not know, which would hide a typing error.
    pub(super) fn check_names(&self) -> TractResult<()> {
        let (arguments, known) =
            (&self.invocation.invocation.arguments, self.invocation.default_params);
        let mut seen = Vec::new();
        for (position, argument) in arguments.iter().enumerate() {
            ensure!(
                argument.id.is_some()
                    || arguments[..position].iter().all(|before| before.id.is_none()),
                "an argument without a name follows a named one"
            );
            let name = argument
                .id
                .as_ref()
                .or(known.get(position).map(|parameter| &parameter.id))
                .context("too many arguments")?;
            let names =
                || known.iter().map(|parameter| &*parameter.id.0).collect::<Vec<_>>().join(", ");
            ensure!(
                known.iter().any(|parameter| parameter.id == *name),
                "unknown argument {:?}: choose from [{}]",
                name.0,
                names()
            );
            ensure!(!seen.contains(&name), "the argument {:?} is given twice", name.0);
            seen.push(name);
        }
        Ok(())
    }

    pub(super) fn get<T: tract_nnef::deser::CoerceFrom<Value>>(
        &mut self,
        name: &str,
    ) -> TractResult<Option<T>> {
        self.invocation
            .get_named_arg(name)
            .map(|_| self.invocation.named_arg_as(self.builder, name))
            .transpose()
    }

    pub(super) fn require<T: tract_nnef::deser::CoerceFrom<Value>>(
        &mut self,
        name: &str,
    ) -> TractResult<T> {
        self.get(name)?.with_context(|| format!("{name} is missing"))
    }

    /// A number, or `None` for a tensor. Literals are read here, since tract would round them to `f32`.
    pub(super) fn number(&mut self, name: &str, value: &RValue) -> TractResult<Option<Number>> {
        let parse = |text: &str| {
            text.parse().map(Some).with_context(|| format!("{name} = {text:?} is not a number"))
        };
        if let RValue::Literal(Literal::Numeric(text)) = value {
            return parse(text);
        }
        if let RValue::Array(_) = value {
            return Ok(None);
        }
        match value
            .resolve(self.builder, &[])
            .with_context(|| format!("reading the argument {name}"))?
        {
            Value::Scalar(value) => parse(&format!("{value:?}")),
            Value::String(text) => parse(&text),
            Value::Bool(value) => Ok(Some(value.into())),
            Value::Dim(dim) => Ok(dim.as_i64().map(Number::from)),
            _ => Ok(None),
        }
    }

    pub(super) fn scalar(&mut self, name: &str) -> TractResult<Option<Number>> {
        let Some(value) = self.invocation.get_named_arg(name) else { return Ok(None) };
        self.number(name, &value)?.with_context(|| format!("{name} must be a number")).map(Some)
    }

    pub(super) fn whole<T: TryFrom<i128>>(&mut self, name: &str) -> TractResult<Option<T>> {
        let convert = |number: Number| {
            number
                .to_whole()
                .and_then(|whole| whole.try_into().ok())
                .with_context(|| format!("{name} = {number} is out of range"))
        };
        self.scalar(name)?.map(convert).transpose()
    }

    pub(super) fn seed(&mut self) -> TractResult<Option<Seed>> {
        self.scalar("seed")?
            .map(|number| match number {
                Number::Real(seed) => Ok(Seed::Float(seed as f32)),
                Number::Whole(seed) => {
                    let bits = u64::try_from(seed)
                        .ok()
                        .or(i64::try_from(seed).ok().map(i64::cast_unsigned));
                    bits.map(Seed::Integer)
                        .with_context(|| format!("seed = {seed} does not fit in 64 bits"))
                }
            })
            .transpose()
    }

    pub(super) fn shape(&mut self) -> TractResult<Option<ShapeFact>> {
        let Some(dims) = self.get::<TVec<TDim>>("shape")? else { return Ok(None) };
        check_shape(DatumType::U8, &dims)?;
        Ok(Some(dims.into()))
    }

    pub(super) fn datum_type(&mut self) -> TractResult<Option<DatumType>> {
        self.get::<String>("datum_type")?.map(|name| datum_type(name.parse::<DType>()?)).transpose()
    }

    /// The `stream` argument, or else the assigned identifier. In a fragment, either is scoped by
    /// the call, unless the caller passed the name in.
    pub(super) fn stream(&mut self) -> TractResult<String> {
        let mut path: Vec<String> =
            self.builder.naming_scopes.iter().map(|scope| scope.0.clone()).collect();
        let in_fragment = self.builder.scopes.len() > 1;
        if let Some(name) = self.get::<String>("stream")? {
            let is_literal = matches!(
                self.invocation.get_named_arg("stream").as_deref(),
                Some(RValue::Literal(_))
            );
            path.truncate(if in_fragment && is_literal { path.len().saturating_sub(1) } else { 0 });
            path.push(text::decode(&name)?);
            return Ok(path.join("/"));
        }
        // One expression may call a fragment twice.
        let (name, taken) = (path.join("/"), streams(&self.builder.model)?);
        let mut candidates =
            std::iter::once(name.clone()).chain((2..).map(|call| format!("{name}~{call}")));
        let is_free = |candidate: &String| {
            !in_fragment || taken.iter().all(|info| info.draw.stream() != candidate)
        };
        Ok(candidates.find(is_free).expect("the names never end"))
    }

    /// A tensor argument. An array of literals keeps its 64 bits.
    fn tensor(&mut self, name: &str, value: &RValue) -> TractResult<OutletId> {
        let Some((shape, numbers)) = literal_array(value) else {
            return self.invocation.named_arg_as(self.builder, name);
        };
        let wholes = numbers
            .iter()
            .map(|number| if let Number::Whole(whole) = number { Some(*whole) } else { None });
        let signed: Option<Vec<i64>> = wholes.clone().map(|whole| whole?.try_into().ok()).collect();
        let unsigned: Option<Vec<u64>> = wholes.map(|whole| whole?.try_into().ok()).collect();
        let tensor = match (signed, unsigned) {
            (Some(values), _) => Tensor::from_shape(&shape, &values),
            (_, Some(values)) => Tensor::from_shape(&shape, &values),
            _ => Tensor::from_shape(
                &shape,
                &numbers.iter().map(|number| number.to_f64()).collect::<Vec<_>>(),
            ),
        };
        self.builder.add_const(tensor?)
    }

    pub(super) fn wire(&mut self, draw: Draw, inputs: &[OutletId]) -> TractResult<Value> {
        let name = self.builder.generate_node_name();
        let output = draw.wire(&mut self.builder.model, &name, inputs)?;
        streams(&self.builder.model)?;
        Ok(Value::Wire(output))
    }
}

/// The shape and the numbers of a rectangular array of numeric literals.
fn literal_array(value: &RValue) -> Option<(Vec<usize>, Vec<Number>)> {
    match value {
        RValue::Literal(Literal::Numeric(text)) => Some((vec![], vec![text.parse().ok()?])),
        RValue::Array(items) => {
            let items: Vec<_> = items.iter().map(literal_array).collect::<Option<_>>()?;
            let inner = items.first().map_or(vec![], |first| first.0.clone());
            let shape = [&[items.len()], &inner[..]].concat();
            items
                .iter()
                .all(|item| item.0 == inner)
                .then(|| (shape, items.into_iter().flat_map(|item| item.1).collect()))
        }
        _ => None,
    }
}

pub(super) fn draw(
    builder: &mut ModelBuilder,
    invocation: &ResolvedInvocation,
) -> TractResult<Value> {
    let mut call = Call { builder, invocation };
    call.check_names()?;
    let distribution = Distribution::named(invocation.invocation.id.0.trim_start_matches(PREFIX))?;

    let mut inputs: TVec<OutletId> = tvec![];
    inputs.extend(call.get::<OutletId>("seed_input")?);
    if let Some(run) = call.get("run_input")? {
        ensure!(!inputs.is_empty(), "run_input needs seed_input");
        inputs.push(run);
    }
    let seed_inputs = [SeedInputs::None, SeedInputs::Seed, SeedInputs::SeedAndRun][inputs.len()];
    let shape = match (call.shape()?, call.get("like")?, call.get("samples")?) {
        (Some(shape), None, None) => Shape::Given(shape),
        (None, Some(like), None) => {
            inputs.push(like);
            Shape::Like
        }
        (None, None, samples) => Shape::OfParameters(samples),
        _ => bail!("give at most one of shape, like and samples"),
    };

    let mut arguments = Vec::new();
    for info in distribution.parameters() {
        let Some(value) = invocation.get_named_arg(info.name()) else { continue };
        // An expression is resolved once only, since it may hold a draw.
        let is_simple = matches!(*value, RValue::Literal(_) | RValue::Identifier(_));
        let number = if is_simple { call.number(info.name(), &value)? } else { None };
        if number.is_none() {
            let keeps_its_type = info.role() == Role::Data;
            inputs.push(if keeps_its_type {
                invocation.named_arg_as(call.builder, info.name())?
            } else {
                call.tensor(info.name(), &value)?
            });
        }
        arguments.push((info.name(), number.map_or(Argument::Input, Argument::Constant)));
    }

    let draw = Draw::new(call.stream()?, distribution.name(), arguments)?;
    let draw = with_options(&mut call, Draw { shape, seed_inputs, ..draw })?;
    call.wire(draw, &inputs)
}

fn with_options(call: &mut Call, draw: Draw) -> TractResult<Draw> {
    let mut draw = draw
        .with_datum_type(call.datum_type()?)
        .with_seed(call.seed()?)
        .with_time_axis(call.whole("time_axis")?);
    if let Some(order) = call.get::<TVec<i64>>("order")? {
        let [index, count] = order[..] else { bail!("order must be [index, count]") };
        draw.order = Some(Order { index: index.try_into()?, count: count.try_into()? });
    }
    draw.batch_axes = call.whole::<u8>("batch_axes")?.unwrap_or(0).into();
    ensure!(draw.batch_axes == 0 || draw.has_seed_input(), "batch_axes needs seed_input");
    draw.pulsing = match call.whole::<u32>("pulse_delay")? {
        Some(delay) => Some(Pulsing::Advancing { delay: delay as usize }),
        None => call.get("pulse_held")?.unwrap_or(false).then_some(Pulsing::Held),
    };
    ensure!(draw.pulsing.is_none() || draw.time_axis.is_some(), "a pulsed node needs time_axis");
    Ok(match call.get::<String>("generator")? {
        None => draw,
        Some(name) if name == StockTract::NAME => draw.with_engine(Arc::new(StockTract)),
        Some(name) if OTHER_ENGINES.contains(&&*name) => draw.with_engine(Arc::new(Absent(name))),
        Some(name) => draw.with_generator(name.parse::<Generator>()?),
    })
}
