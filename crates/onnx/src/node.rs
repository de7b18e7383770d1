//! A random node until it is typed, by our importer or by tract's.

use tract_onnx::model::ParsingContext;
use tract_onnx::pb::NodeProto;
use tract_onnx::pb::tensor_proto::DataType;
use tract_onnx::tract_hir::internal::*;
use tract_onnx::tract_hir::tract_core::broadcast::multi_broadcast;
use tract_random::kernels::Role;
use tract_random::{Argument, Draw, Random, RandomFrom, RandomLike, Seed, check_shape};

use tract_random_engine_onnx::{Builder, Lowering, input_symbols, is_registered, lowered};

use crate::{Converted, identity};

/// Where the output's shape comes from.
#[derive(Debug, Clone)]
pub(crate) enum Shape {
    Given(TVec<TDim>),
    /// The input after the parameters holds it.
    Input,
    /// The first input has it.
    Like,
    /// The parameters broadcast to it, with a last axis of this many samples if they are logits.
    OfParameters(Option<i64>),
}

#[derive(Debug, Clone)]
pub(crate) struct RandomNode {
    pub(crate) draw: Draw,
    pub(crate) shape: Shape,
    /// `None` for the first input's type.
    pub(crate) datum_type: Option<DatumType>,
}

impl RandomNode {
    /// The op for `node`, with its `seed`.
    pub(crate) fn convert(mut self, ctx: &ParsingContext, node: &NodeProto) -> Converted {
        let (wanted, given) =
            (self.inputs(), node.input.iter().filter(|name| !name.is_empty()).count());
        ensure!(given == wanted, "it takes {wanted} inputs, not {given}");
        ensure!(node.output.len() == 1, "it has one output, not {}", node.output.len());
        if let Shape::Given(shape) = &self.shape {
            check_shape(self.datum_type.unwrap_or(DatumType::U8), shape)?;
        }
        if let Shape::OfParameters(Some(samples)) = self.shape {
            check_shape(self.datum_type.unwrap_or(DatumType::U8), &[samples.into()])
                .with_context(|| format!("sample_size = {samples}"))?;
        }
        self.draw = self.draw.with_seed(seed(node)?);
        let op = if is_registered(ctx.framework) { lowered(ctx, node, self) } else { expand(self) };
        Ok((op, identity::anchors(ctx, node)))
    }

    /// The number of inputs before the anchors.
    fn inputs(&self) -> usize {
        self.input_roles().count() + usize::from(matches!(self.shape, Shape::Input | Shape::Like))
    }

    fn input_roles(&self) -> impl Iterator<Item = Role> {
        let parameters = self.draw.distribution().parameters().iter().zip(self.draw.arguments());
        parameters
            .filter(|(_, argument)| **argument == Argument::Input)
            .map(|(info, _)| info.role())
    }
}

/// The `seed` attribute: a float in most ops, and an integer in Dropout.
pub(crate) fn seed(node: &NodeProto) -> TractResult<Option<Seed>> {
    let integer = node
        .get_attr_opt::<i64>("seed")
        .map(|seed| seed.map(|seed| Seed::Integer(seed.cast_unsigned())));
    integer.or_else(|_| Ok(node.get_attr_opt("seed")?.map(Seed::Float)))
}

/// The `dtype` attribute.
pub(crate) fn dtype(node: &NodeProto) -> TractResult<Option<DatumType>> {
    let convert = |number: i64| {
        let known = i32::try_from(number)
            .ok()
            .and_then(|number| DataType::try_from(number).ok())
            .with_context(|| format!("dtype = {number} is no ONNX type"))?;
        let datum_type = DatumType::try_from(known)
            .ok()
            .filter(|&datum_type| tract_random::dtype(datum_type).is_ok());
        datum_type
            .with_context(|| format!("dtype = {number} ({}) is not supported", known.as_str_name()))
    };
    node.get_attr_opt("dtype")?.map(convert).transpose()
}

/// A tensor's elements as dimensions.
pub(crate) fn dims(shape: &Tensor) -> TractResult<TVec<TDim>> {
    Ok(shape.cast_to::<TDim>()?.try_as_plain_ram()?.as_slice::<TDim>()?.into())
}

impl Lowering for RandomNode {
    fn lower(&self, b: &mut Builder, inputs: &[OutletId]) -> TractResult<TVec<OutletId>> {
        let (mut op, mut inputs) = (self.clone(), inputs.to_vec());
        op.datum_type =
            self.datum_type.or_else(|| inputs.first().map(|&first| b.datum_type(first)));
        let elementwise: Vec<usize> = self
            .input_roles()
            .enumerate()
            .filter(|(_, role)| !matches!(role, Role::Classes | Role::Data))
            .map(|(slot, _)| slot)
            .collect();
        match self.shape {
            Shape::Input => {
                let (shape, zero) =
                    (inputs.remove(self.inputs() - 1), b.scalar(0.0, DatumType::U8)?);
                let given = input_symbols(b.model);
                let is_given = |dim: &TDim| dim.symbols().is_subset(&given);
                op.shape = match b
                    .list(shape, "shape")?
                    .into_iter()
                    .map(|dim| dim.filter(is_given))
                    .collect()
                {
                    Some(dims) => Shape::Given(dims),
                    // A tensor of that shape brings along the nodes that give its symbols their values.
                    None => {
                        inputs.insert(0, b.fill(zero, shape)?);
                        Shape::Like
                    }
                };
                if let Shape::Given(dims) = &op.shape {
                    check_shape(op.datum_type.unwrap_or(DatumType::U8), dims)?;
                }
            }
            Shape::OfParameters(_) if elementwise.len() > 1 => {
                let mut parameters: Vec<_> = elementwise.iter().map(|&slot| inputs[slot]).collect();
                let is_fixed = |&parameter: &OutletId| b.fact(parameter).shape.is_concrete();
                if !parameters.iter().all(is_fixed) {
                    b.broadcast(&mut parameters)?;
                    // A scalar stays one, so that a constant is prepared once.
                    for (&slot, parameter) in elementwise.iter().zip(parameters) {
                        inputs[slot] =
                            if b.rank(inputs[slot]) == 0 { inputs[slot] } else { parameter };
                    }
                }
            }
            _ => (),
        }
        op.wire(b.name(), b.model, &inputs)
    }
}

impl Expansion for RandomNode {
    fn name(&self) -> StaticName {
        "Random".into()
    }

    fn validation(&self) -> Validation {
        Validation::Random
    }

    fn runs_out_of_plan(&self) -> bool {
        false
    }

    fn rules<'r, 'p: 'r, 's: 'r>(
        &'s self,
        s: &mut Solver<'r>,
        inputs: &'p [TensorProxy],
        outputs: &'p [TensorProxy],
    ) -> InferenceResult {
        let (inputs, output) = (&inputs[..self.inputs()], &outputs[0]);
        match self.datum_type {
            Some(datum_type) => s.equals(&output.datum_type, datum_type)?,
            None => s.given(&inputs[0].datum_type, move |s, given| {
                s.equals(&output.datum_type, if given.is_tdim() { DatumType::I64 } else { given })
            })?,
        }
        match (&self.shape, inputs) {
            (Shape::Given(shape), _) => s.equals(&output.shape, shape.clone()),
            (Shape::Input, [.., shape]) => {
                s.given(&shape.value, move |s, shape| s.equals(&output.shape, dims(&shape)?))
            }
            (Shape::OfParameters(samples), [logits, ..])
                if self.input_roles().next() == Some(Role::Classes) =>
            {
                s.given(&logits.rank, move |s, rank| {
                    ensure!(rank > 0, "{}: logits must have an axis of classes", self.draw);
                    let rows = rank as usize - 1;
                    s.equals(&output.rank, rank - 1 + i64::from(samples.is_some()))?;
                    (0..rows)
                        .try_for_each(|axis| s.equals(&output.shape[axis], &logits.shape[axis]))?;
                    samples
                        .map_or(Ok(()), |samples| s.equals(&output.shape[rows], samples.to_dim()))
                })
            }
            (Shape::Like, [first, ..]) | (Shape::OfParameters(_), [first]) => {
                s.equals(&output.shape, &first.shape)
            }
            _ => s.given_all(
                inputs.iter().map(|input| &input.shape),
                move |s, shapes: Vec<TVec<TDim>>| {
                    let shape = if shapes.is_empty() { tvec![] } else { multi_broadcast(&shapes)? };
                    s.equals(&output.shape, shape)
                },
            ),
        }
    }

    fn wire(
        &self,
        name: &str,
        model: &mut TypedModel,
        inputs: &[OutletId],
    ) -> TractResult<TVec<OutletId>> {
        let of_input = || {
            model.outlet_fact(inputs[0]).map(|fact| {
                if fact.datum_type.is_tdim() { DatumType::I64 } else { fact.datum_type }
            })
        };
        let datum_type = self.datum_type.map_or_else(of_input, Ok)?;
        let draw = self.draw.clone().with_datum_type(datum_type);
        let output = match &self.shape {
            Shape::Given(shape) => Random::new(draw, shape).wire(model, name, inputs),
            Shape::Input => {
                let mut inputs = inputs.to_vec();
                let shape = model.outlet_fact(inputs.remove(self.inputs() - 1))?.konst.as_ref();
                let shape = dims(shape.with_context(|| {
                    format!("{draw}: its shape must follow from constants and the inputs' shapes")
                })?)?;
                check_shape(datum_type, &shape).with_context(|| draw.to_string())?;
                Random::new(draw, &shape).wire(model, name, &inputs)
            }
            Shape::Like => RandomLike::new(draw).wire(model, name, inputs),
            Shape::OfParameters(None) => RandomFrom::new(draw).wire(model, name, inputs),
            Shape::OfParameters(Some(samples)) => {
                RandomFrom::with_samples(draw, *samples).wire(model, name, inputs)
            }
        };
        Ok(tvec![output?])
    }
}
