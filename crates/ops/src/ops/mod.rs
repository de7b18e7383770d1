//! The three random ops, which differ only in where the output's shape comes from.
//!
//! Each is a [`Draw`] under tract's op traits. The work is done in `evaluate` and `habits`.

mod keep_probability;
mod noise_switch;
#[cfg(feature = "pulse")]
mod pulse;

use tract_nnef::internal::*;
use tract_random_engine::errors::AcrossTract;

pub use keep_probability::KeepProbability;
pub(crate) use noise_switch::{NoiseSwitch, SwitchState};

use crate::draw::{Draw, Shape};
use crate::evaluate::StreamState;
use crate::habits::{batchify, declutter};

/// Tells tract-pulse about our ops, if this crate is built with it. tract-pulse has one table for
/// the whole process, so every new op and framework calls this, and no user has to.
pub fn register_pulsifiers() {
    #[cfg(feature = "pulse")]
    pulse::register();
}

fn with_shape(draw: Draw, shape: Shape) -> Draw {
    register_pulsifiers();
    Draw { shape, ..draw }
}

/// Draws a tensor of a given, possibly symbolic, shape.
///
/// Its inputs are the draw's [`Argument::Input`](crate::Argument::Input) arguments. Any further inputs
/// are not read. They make the node depend on the graph's inputs, so that tract's transforms see it.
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
        Random(with_shape(draw, Shape::Given(shape.into_iter().map(|dim| dim.to_dim()).collect())))
    }
}

impl RandomLike {
    /// The op that gives `draw` its first input's shape.
    pub fn new(draw: Draw) -> Self {
        RandomLike(with_shape(draw, Shape::Like))
    }
}

impl RandomFrom {
    /// One value per element of the arguments, or per row of logits.
    pub fn new(draw: Draw) -> Self {
        RandomFrom(with_shape(draw, Shape::OfParameters(None)))
    }

    /// This many values per row of logits, along a new last axis.
    pub fn with_samples(draw: Draw, samples: impl ToDim) -> Self {
        RandomFrom(with_shape(draw, Shape::OfParameters(Some(samples.to_dim()))))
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

                /// Adds the op to `model`, with the model's inputs so far as further, unread inputs.
                /// In the body of a Scan, use this in place of `wire_node`.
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
                    Ok(vec![self.0.law(), format!("stream {:?}, {}", self.0.stream(), self.0.generator_name())])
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
                    Ok(tvec![self.0.output_fact(inputs).with_context(|| self.0.to_string()).summed_up()?])
                }

                fn declutter(&self, model: &TypedModel, node: &TypedNode) -> TractResult<Option<TypedModelPatch>> {
                    declutter::patch(&self.0, model, node).summed_up()
                }

                fn change_axes(&self, _: &TypedModel, _: &TypedNode, io: InOut, change: &AxisOp) -> TractResult<Option<AxisChangeConsequence>> {
                    Ok(batchify::add_batch_axis(&self.0, io, change))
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
                    let draw = Draw { shape: self.0.shape.substitute(values)?, ..self.0.clone() };
                    target.wire_node(&node.name, draw.into_op(), &inputs)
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

    /// Adds its op to `model`, anchored to every input of the model.
    pub(crate) fn wire(
        self,
        model: &mut TypedModel,
        name: &str,
        inputs: &[OutletId],
    ) -> TractResult<OutletId> {
        ensure!(
            inputs.len() >= self.read_input_count(),
            "{self} takes {} inputs, not {}",
            self.read_input_count(),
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
}
