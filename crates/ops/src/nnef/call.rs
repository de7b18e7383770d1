//! Reads the arguments of one invocation, more strictly and more exactly than tract does.

use tract_nnef::internal::*;
use tract_random_engine::limit::check_shape;
use tract_random_kernels::{DType, Number, ParameterInfo, Role};

use super::literals::{self, Numbers};
use super::{streams, text};
use crate::draw::{Argument, Draw, Seed};
use crate::habits::declutter::constant_scalar;
use crate::tensor::datum_type;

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

    /// The numbers of a literal, or of an identifier that a literal was assigned to. They are read
    /// here, since tract would round them to `f32`.
    fn numbers(&mut self, value: &RValue) -> Option<Numbers> {
        match value {
            RValue::Identifier(id) => literals::assigned_to(self.builder, id),
            _ => Numbers::of(value),
        }
    }

    /// A number, or `None` for a tensor.
    fn number(&mut self, name: &str, value: &RValue) -> TractResult<Option<Number>> {
        if let Some(numbers) = self.numbers(value) {
            return Ok(numbers.as_scalar());
        }
        let parse = |text: &str| {
            text.parse().map(Some).with_context(|| format!("{name} = {text:?} is not a number"))
        };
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
            Value::Wire(wire) => Ok(constant_scalar(self.builder.model.outlet_fact(wire)?)),
            _ => Ok(None),
        }
    }

    fn scalar(&mut self, name: &str) -> TractResult<Option<Number>> {
        let Some(value) = self.invocation.get_named_arg(name) else { return Ok(None) };
        self.number(name, &value)?.with_context(|| format!("{name} must be a number")).map(Some)
    }

    /// The argument for a parameter of the distribution, if it is given, and its wire if it is a tensor.
    pub(super) fn argument(
        &mut self,
        info: &ParameterInfo,
    ) -> TractResult<Option<(Argument, Option<OutletId>)>> {
        let name = info.name();
        let Some(value) = self.invocation.get_named_arg(name) else { return Ok(None) };
        // An expression is resolved once only, since it may hold a draw.
        if matches!(*value, RValue::Literal(_) | RValue::Identifier(_))
            && let Some(number) = self.number(name, &value)?
        {
            return Ok(Some((Argument::Constant(number), None)));
        }
        // Data keeps the type that tract gives it, which is the output's.
        let wire = match self.numbers(&value).filter(|_| info.role() != Role::Data) {
            Some(numbers) => self.builder.add_const(numbers.to_tensor()?)?,
            None => self.require(name)?,
        };
        Ok(Some((Argument::Input, Some(wire))))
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

    /// A list of dimensions. If it comes under an identifier, tract would read its first one alone.
    pub(super) fn dims(&mut self, name: &str) -> TractResult<TVec<TDim>> {
        match self.require(name)? {
            Value::Wire(wire) => {
                let list = self
                    .builder
                    .model
                    .outlet_fact(wire)?
                    .konst
                    .as_ref()
                    .filter(|list| list.rank() <= 1);
                let list = list.with_context(|| format!("{name} must be a constant list"))?;
                Ok(list.cast_to::<TDim>()?.try_as_plain_ram()?.as_slice::<TDim>()?.into())
            }
            other => other.to(self.builder).with_context(|| format!("reading the argument {name}")),
        }
    }

    pub(super) fn shape(&mut self) -> TractResult<ShapeFact> {
        let dims = self.dims("shape")?;
        check_shape(DatumType::U8, &dims)?;
        Ok(dims.into())
    }

    pub(super) fn datum_type(&mut self) -> TractResult<Option<DatumType>> {
        self.get::<String>("datum_type")?.map(|name| datum_type(name.parse::<DType>()?)).transpose()
    }

    /// The `stream` argument, or else the identifier that the draw is assigned to. In a fragment the
    /// path of the call comes before it, unless the fragment's caller passed the name in.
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
        let name = path.join("/");
        // One expression may call a fragment twice.
        if in_fragment { streams::unused_name(self.builder, &name) } else { Ok(name) }
    }

    pub(super) fn wire(&mut self, draw: Draw, inputs: &[OutletId]) -> TractResult<Value> {
        let name = self.builder.generate_node_name();
        let output = draw.wire(&mut self.builder.model, &name, inputs)?;
        streams::note_new_nodes(self.builder)?;
        Ok(Value::Wire(output))
    }
}
