//! The three random ops, which differ only in where the output's shape comes from.

use tract_nnef::internal::*;
use tract_random_kernels::Number;

use crate::anchors;
use crate::draw::{Argument, Draw, SeedInputs, Shape};
use crate::graph::streams;
use crate::session::StreamState;
use crate::tensor::parameter;

/// Draws a tensor of a given, possibly symbolic, shape.
///
/// Its inputs are the draw's [`Argument::Input`] arguments. Any further inputs are not read: they
/// tie the node to its graph, so that tract's transforms see it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Random(Draw);

/// Draws a tensor of its first input's shape. The draw's input arguments follow that input.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RandomLike(Draw);

/// Draws a tensor of the shape that its input arguments broadcast to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RandomFrom(Draw);

impl Random {
    /// The op that gives `draw` this shape.
    pub fn new(draw: Draw, shape: impl IntoIterator<Item = impl ToDim>) -> Self {
        Random(Draw {
            shape: Shape::Given(shape.into_iter().map(|dim| dim.to_dim()).collect()),
            ..draw
        })
    }
}

impl RandomLike {
    /// The op that gives `draw` its first input's shape.
    pub fn new(draw: Draw) -> Self {
        RandomLike(Draw { shape: Shape::Like, ..draw })
    }
}

impl RandomFrom {
    /// One value per element of the arguments, or per row of logits.
    pub fn new(draw: Draw) -> Self {
        RandomFrom(Draw { shape: Shape::OfParameters(None), ..draw })
    }

    /// This many values per row of logits, along a new last axis.
    pub fn with_samples(draw: Draw, samples: impl ToDim) -> Self {
        RandomFrom(Draw { shape: Shape::OfParameters(Some(samples.to_dim())), ..draw })
    }
}

macro_rules! random_ops {
    ($($op:ident)*) => {
        $(
            impl $op {
                /// What it draws.
                pub fn draw(&self) -> &Draw {
                    &self.0
                }

                /// Adds the op to `model`, tied to the model's present inputs as needed. In the body
                /// of a Scan, use this in place of `wire_node`.
                pub fn wire(self, model: &mut TypedModel, name: &str, inputs: &[OutletId]) -> TractResult<OutletId> {
                    self.0.wire(model, name, inputs)
                }
            }

            impl Op for $op {
                fn name(&self) -> StaticName {
                    stringify!($op).into()
                }

                fn validation(&self) -> Validation {
                    Validation::Random
                }

                fn info(&self) -> TractResult<Vec<String>> {
                    Ok(vec![self.0.law(), format!("stream {:?}, {}", self.0.stream, self.0.generator_name())])
                }

                op_as_typed_op!();
            }

            impl EvalOp for $op {
                not_out_of_plan!();

                fn state(&self, ctx: &EvalContext) -> TractResult<Option<Box<dyn OpState>>> {
                    Ok(Some(Box::new(StreamState::new(ctx.session))))
                }
            }

            impl TypedOp for $op {
                fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
                    Ok(tvec![self.0.output_fact(inputs).with_context(|| self.0.to_string())?])
                }

                fn declutter(&self, model: &TypedModel, node: &TypedNode) -> TractResult<Option<TypedModelPatch>> {
                    self.0.declutter(model, node)
                }

                fn change_axes(&self, _: &TypedModel, _: &TypedNode, io: InOut, change: &AxisOp) -> TractResult<Option<AxisChangeConsequence>> {
                    self.0.host_batch_axis(io, change)
                }

                fn set_symbols(
                    &self,
                    _source: &TypedModel,
                    node: &TypedNode,
                    target: &mut TypedModel,
                    mapping: &HashMap<OutletId, OutletId>,
                    values: &HashMap<Symbol, TDim>,
                ) -> TractResult<TVec<OutletId>> {
                    let inputs: TVec<_> = node.inputs.iter().map(|input| mapping[input]).collect();
                    target.wire_node(&node.name, self.0.with_symbols(values)?.into_op(), &inputs)
                }

                as_op!();
            }
        )*

        impl Draw {
            /// The draw of a random op.
            pub fn of(op: &dyn Op) -> Option<&Draw> {
                None$(.or_else(|| op.downcast_ref::<$op>().map(|op| &op.0)))*
            }
        }
    };
}
random_ops!(Random RandomLike RandomFrom);

impl Draw {
    /// The op that this draw was taken from, with the changes made to it since.
    pub fn into_op(self) -> Box<dyn TypedOp> {
        match self.shape {
            Shape::Given(_) => Box::new(Random(self)),
            Shape::Like => Box::new(RandomLike(self)),
            Shape::OfParameters(_) => Box::new(RandomFrom(self)),
        }
    }

    pub(crate) fn wire(
        self,
        model: &mut TypedModel,
        name: &str,
        inputs: &[OutletId],
    ) -> TractResult<OutletId> {
        ensure!(
            inputs.len() >= self.read_inputs(),
            "{self} takes {} inputs, not {}",
            self.read_inputs(),
            inputs.len()
        );
        let inputs: TVec<_> = inputs
            .iter()
            .chain(model.inputs.iter().filter(|input| !inputs.contains(input)))
            .copied()
            .collect();
        let facts: Vec<_> =
            inputs.iter().map(|input| model.outlet_fact(*input)).collect::<TractResult<_>>()?;
        // `wire_node` would bury the cause under a dump of the op.
        self.output_fact(&facts).with_context(|| self.to_string())?;
        Ok(model.wire_node(name, self.into_op(), &inputs)?[0])
    }

    fn with_symbols(&self, values: &HashMap<Symbol, TDim>) -> TractResult<Draw> {
        let shape = match &self.shape {
            Shape::Given(shape) => Shape::Given(
                shape.iter().map(|dim| dim.substitute_all(values)).collect::<TractResult<_>>()?,
            ),
            Shape::OfParameters(Some(samples)) => {
                Shape::OfParameters(Some(samples.substitute_all(values)?))
            }
            other => other.clone(),
        };
        Ok(Draw { shape, ..self.clone() })
    }

    fn declutter(
        &self,
        model: &TypedModel,
        node: &TypedNode,
    ) -> TractResult<Option<TypedModelPatch>> {
        // One node checks the whole graph for a stream that is used twice.
        if model
            .nodes()
            .iter()
            .find(|node| Draw::of(node.op()).is_some())
            .is_some_and(|first| first.id == node.id)
        {
            streams(model)?;
        }
        let mut inputs: TVec<_> = node.inputs[..self.read_inputs()].into();
        let mut draw = if self.batch_axes == 0 {
            self.absorb_constants(model, &mut inputs)?
        } else {
            self.clone()
        };
        if self.shape == Shape::Like && self.can_drop_like(model, node)? {
            draw.shape = Shape::Given(node.outputs[0].fact.shape.clone());
            inputs.remove(self.like_input());
        }
        if let Shape::Given(_) = draw.shape {
            draw.datum_type = Some(node.outputs[0].fact.datum_type);
        }
        let anchors =
            anchors::needed(model, node, &draw, &inputs, &node.inputs[self.read_inputs()..]);
        inputs.extend(anchors);
        rule_if!(*inputs != *node.inputs || draw != *self);
        TypedModelPatch::replace_single_op(model, node, &inputs, draw.into_op()).map(Some)
    }

    /// Moves constant scalars from the inputs into the op, where they are checked and prepared once.
    fn absorb_constants(
        &self,
        model: &TypedModel,
        inputs: &mut TVec<OutletId>,
    ) -> TractResult<Draw> {
        let (mut arguments, mut slot) = (self.arguments.clone(), self.argument_inputs().start);
        for argument in arguments.iter_mut().filter(|argument| matches!(argument, Argument::Input))
        {
            if let Some(number) = constant_scalar(model.outlet_fact(inputs[slot])?) {
                *argument = Argument::Constant(number);
                inputs.remove(slot);
            } else {
                slot += 1;
            }
        }
        if arguments == self.arguments {
            Ok(self.clone())
        } else {
            self.clone().with_arguments(arguments)
        }
    }

    /// Whether the shape is known without the input, and dropping the input saves computing it.
    fn can_drop_like(&self, model: &TypedModel, node: &TypedNode) -> TractResult<bool> {
        let (like, shape) = (node.inputs[self.like_input()], &node.outputs[0].fact.shape);
        let only_lends_shape = |inlet: &InletId| {
            Draw::of(model.node(inlet.node).op())
                .is_some_and(|draw| draw.shape == Shape::Like && draw.like_input() == inlet.slot)
        };
        let computed_anyway = model.inputs.contains(&like)
            || model.outputs.contains(&like)
            || !model.outlet_successors(like).iter().all(only_lends_shape);
        let bound: Vec<&TDim> = model
            .inputs
            .iter()
            .flat_map(|input| model.nodes[input.node].outputs[input.slot].fact.shape.iter())
            .collect();
        let known = |dim: &TDim| {
            crate::nnef::can_dump(dim)
                && dim.symbols().into_iter().all(|symbol| bound.contains(&&symbol.into()))
        };
        // Where some input has a batch symbol, `batchify` widens a leading 1 without asking any op.
        let may_widen = shape.first().is_some_and(TDim::is_one)
            && bound.iter().any(|dim| dim.as_i64().is_none());
        let is_constant = model.outlet_fact(like)?.konst.is_some();
        let plain = self.batch_axes == 0 && self.pulsing.is_none() && self.engine.is_none();
        Ok(plain && shape.iter().all(known) && (is_constant || !(computed_anyway || may_widen)))
    }

    /// Takes `batchify`'s new leading axis, but only if it brings a seed per seat. Any other change
    /// of axes would permute the noise.
    fn host_batch_axis(
        &self,
        io: InOut,
        change: &AxisOp,
    ) -> TractResult<Option<AxisChangeConsequence>> {
        rule_if!(
            self.seed_inputs == SeedInputs::Seed && io == InOut::In(0) && *change == AxisOp::Add(0)
        );
        let wires = (0..self.read_inputs()).map(InOut::In).chain([InOut::Out(0)]);
        Ok(Some(AxisChangeConsequence {
            substitute_op: Some(Draw { batch_axes: self.batch_axes + 1, ..self.clone() }.into_op()),
            wire_changes: wires.map(|wire| (wire, change.clone())).collect(),
        }))
    }
}

fn constant_scalar(fact: &TypedFact) -> Option<Number> {
    let value = fact.konst.as_ref().filter(|value| value.rank() == 0)?;
    parameter(&*value.cast_to_dt(crate::types::concrete(value.datum_type())).ok()?)
        .ok()?
        .as_number()
}
