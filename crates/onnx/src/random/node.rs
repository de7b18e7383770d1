//! A random node whose attributes are read, and which becomes an op once its inputs are typed.
//!
//! Our importer does that through `Lowering`, and tract's through `Expansion`.

use tract_onnx::model::ParsingContext;
use tract_onnx::pb::NodeProto;
use tract_onnx::pb::tensor_proto::DataType;
use tract_onnx::tract_hir::internal::*;
use tract_random::kernels::{ParameterInfo, Role};
use tract_random::{Argument, Draw, Random, RandomFrom, RandomLike};
use tract_random_engine::limit::check_shape;

use tract_random::internal::DrawInternals;
use tract_random_engine::errors::AcrossTract;
use tract_random_engine_onnx::{
    Builder, Converted, Lowering, input_symbols, is_registered, lowered,
};

use super::identity;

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
    /// The op for `node`.
    pub(crate) fn convert(self, ctx: &ParsingContext, node: &NodeProto) -> Converted {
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

        let op = if is_registered(ctx.framework) { lowered(ctx, node, self) } else { expand(self) };
        Ok((op, identity::anchors(ctx, node)))
    }

    /// The number of inputs before the anchors.
    fn inputs(&self) -> usize {
        self.input_parameters().count()
            + usize::from(matches!(self.shape, Shape::Input | Shape::Like))
    }

    /// The parameters whose arguments are inputs, in order.
    fn input_parameters(&self) -> impl Iterator<Item = &ParameterInfo> {
        let parameters = self.draw.distribution().parameters().iter().zip(self.draw.arguments());
        parameters.filter(|(_, argument)| **argument == Argument::Input).map(|(info, _)| info)
    }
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
            .filter(|&datum_type| tract_random::internal::dtype(datum_type).is_ok());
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
            .input_parameters()
            .enumerate()
            .filter(|(_, info)| info.core_axes() == 0 && info.role() != Role::Data)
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
        let typed = op.typed(b.model, &mut inputs)?;
        b.wire_all(typed, &inputs)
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
        let core_axes: Vec<_> = self.input_parameters().map(ParameterInfo::core_axes).collect();
        match (&self.shape, inputs) {
            (Shape::Given(shape), _) => s.equals(&output.shape, shape.clone()),
            (Shape::Input, [.., shape]) => {
                s.given(&shape.value, move |s, shape| s.equals(&output.shape, dims(&shape)?))
            }
            (Shape::Like, [first, ..]) => s.equals(&output.shape, &first.shape),
            // With one parameter, each output axis is tied to its axis, even if the length is unknown.
            (Shape::OfParameters(samples), [first, others @ ..])
                if !self.draw.distribution().has_vector_axis()
                    && (others.is_empty() || core_axes[0] > 0) =>
            {
                s.given(&first.rank, move |s, rank| {
                    let looped = (rank as usize).checked_sub(core_axes[0]);
                    let looped = looped.with_context(|| {
                        format!("{}: its input must have an axis or more", self.draw)
                    })?;
                    s.equals(&output.rank, (looped + usize::from(samples.is_some())) as i64)?;
                    (0..looped)
                        .try_for_each(|axis| s.equals(&output.shape[axis], &first.shape[axis]))?;
                    samples
                        .map_or(Ok(()), |samples| s.equals(&output.shape[looped], samples.to_dim()))
                })
            }
            _ => s.given_all(
                inputs.iter().map(|input| &input.shape),
                move |s, shapes: Vec<TVec<TDim>>| {
                    let shape = self.draw.shape_of_parameters(shapes.iter().map(|shape| &**shape));
                    s.equals(&output.shape, shape.with_context(|| self.draw.to_string())?)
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
        let mut inputs = inputs.to_vec();
        let op = self.typed(model, &mut inputs).summed_up()?;
        // `wire_node` would bury the cause of an error under a dump of the op.
        op.output_facts(
            &inputs
                .iter()
                .map(|&input| model.outlet_fact(input))
                .collect::<TractResult<Vec<_>>>()?,
        )
        .summed_up()?;
        model.wire_node(name, op, &inputs)
    }
}

impl RandomNode {
    /// The typed op. `inputs` lose the one that holds the shape, and gain the anchors that they lack.
    fn typed(
        &self,
        model: &TypedModel,
        inputs: &mut Vec<OutletId>,
    ) -> TractResult<Box<dyn TypedOp>> {
        let datum_type = match self.datum_type {
            Some(chosen) => chosen,
            None => match model.outlet_fact(inputs[0])?.datum_type {
                DatumType::TDim => DatumType::I64,
                given => given,
            },
        };
        let draw = self.draw.clone().with_datum_type(datum_type);
        let op: Box<dyn TypedOp> = match &self.shape {
            Shape::Given(shape) => Random::new(draw, shape).into(),
            Shape::Input => {
                let shape = model.outlet_fact(inputs.remove(self.inputs() - 1))?.konst.as_ref();
                let shape = dims(shape.with_context(|| {
                    format!("{draw}: its shape must follow from constants and the inputs' shapes")
                })?)?;
                check_shape(datum_type, &shape).with_context(|| draw.to_string())?;
                Random::new(draw, &shape).into()
            }
            Shape::Like => RandomLike::new(draw).into(),
            Shape::OfParameters(None) => RandomFrom::new(draw).into(),
            Shape::OfParameters(Some(samples)) => RandomFrom::with_samples(draw, *samples).into(),
        };
        inputs.extend(Vec::from_iter(model.inputs.iter().filter(|input| !inputs.contains(input))));
        Ok(op)
    }
}
