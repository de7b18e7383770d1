//! The options that every distribution's primitive has. One row of [`OPTIONS`] declares an option,
//! reads it and writes it.
//!
//! To add one, append a row, since a file may give options by position. Write it only when it
//! differs from its default, so that files which do not use it stay as they were.

use tract_nnef::ast::{Literal, TypeSpec};
use tract_nnef::internal::*;
use tract_nnef::ser::{array, datum_type};
use tract_random_engine::nnef::{spell, spell_all};
use tract_random_kernels::Generator;

use super::call::Call;
use super::text;
use crate::draw::Absent;
use crate::draw::DrawInternals;
use crate::draw::OnnxOp;
use crate::draw::{Draw, Order, Pulsing, RowAxis, Seed, SeedInputs, SeedUse, Shape};
use crate::stock_generator::StockTract;

/// A node that is being read.
pub(super) struct Reading {
    pub(super) draw: Draw,
    /// The wires that come before the parameters' among the node's inputs.
    pub(super) seed_inputs: TVec<OutletId>,
    pub(super) like: Option<OutletId>,
}

/// A node that is being written.
pub(super) struct Writing<'a> {
    pub(super) draw: &'a Draw,
    /// The node's inputs, as the document has them.
    pub(super) inputs: Vec<RValue>,
    pub(super) datum_type: DatumType,
}

pub(super) struct DrawOption {
    pub(super) name: &'static str,
    pub(super) spec: fn() -> TypeSpec,
    /// Stores the argument of this name in the node. It is called only if the argument is given.
    pub(super) read: fn(&mut Call, &str, &mut Reading) -> TractResult<()>,
    /// The argument's value, or `None` to leave it out.
    pub(super) write: fn(&Writing) -> TractResult<Option<RValue>>,
}

/// The options in the order of their declaration, in which they are also read.
pub(super) const OPTIONS: &[DrawOption] = &[
    DrawOption {
        name: "shape",
        spec: || TypeName::Integer.array(),
        read: |call, _, node| node.set_shape(Shape::Given(call.shape()?)),
        write: |node| match &node.draw.shape {
            Shape::Given(shape) => spell_all(shape).map(Some),
            _ => Ok(None),
        },
    },
    DrawOption {
        name: "like",
        spec: || TypeName::Scalar.tensor(),
        read: |call, name, node| {
            node.like = call.get(name)?;
            node.set_shape(Shape::Like)
        },
        write: |node| {
            Ok((node.draw.shape == Shape::Like)
                .then(|| node.inputs[node.draw.like_input()].clone()))
        },
    },
    DrawOption {
        name: "samples",
        spec: || TypeName::Integer.spec(),
        read: |call, name, node| node.set_shape(Shape::OfParameters(call.get(name)?)),
        write: |node| match &node.draw.shape {
            Shape::OfParameters(Some(samples)) => spell(samples).map(Some),
            _ => Ok(None),
        },
    },
    DrawOption {
        name: "datum_type",
        spec: || TypeName::String.spec(),
        read: |call, _, node| call.datum_type().map(|given| node.draw.law.datum_type = given),
        write: |node| Ok(Some(datum_type(node.datum_type))),
    },
    DrawOption {
        name: "seed",
        spec: || TypeName::Integer.spec(),
        read: |call, _, node| call.seed().map(|seed| node.draw.stream.seed = seed),
        write: |node| {
            Ok(node.draw.seed().map(|seed| match seed {
                // No literal spells a NaN, and each NaN has a key of its own.
                Seed::Float(value) if value.is_nan() => literal(seed.key()),
                _ => literal(seed),
            }))
        },
    },
    DrawOption {
        name: "stream",
        spec: || TypeName::String.spec(),
        // `Call::stream` has read it already, because errors in the other arguments name the stream.
        read: |_, _, _| Ok(()),
        write: |node| Ok(Some(string(text::encode(node.draw.stream())))),
    },
    DrawOption {
        name: "generator",
        spec: || TypeName::String.spec(),
        read: |call, name, node| {
            let (draw, generator) = (node.draw.clone(), call.require::<String>(name)?);
            node.draw = match &*generator {
                StockTract::NAME => draw.with_sequential(Arc::new(StockTract)),
                // The crate `tract-random-compat` has these.
                "torch" | "onnxruntime" => draw.with_sequential(Arc::new(Absent(generator))),
                ours => draw.with_generator(ours.parse()?),
            };
            Ok(())
        },
        write: |node| {
            let generator = node.draw.generator_name();
            Ok((generator != Generator::default().name()).then(|| string(generator)))
        },
    },
    DrawOption {
        name: "time_axis",
        spec: || TypeName::Integer.spec(),
        read: |call, name, node| call.whole(name).map(|axis| node.draw.addressing.time_axis = axis),
        write: |node| Ok(node.draw.time_axis().map(literal)),
    },
    DrawOption {
        name: "order",
        spec: || TypeName::Integer.array(),
        read: |call, name, node| {
            let [index, count] = &call.dims(name)?[..] else {
                bail!("order must be [index, count]")
            };
            let (index, count) = (index.to_i64()?.try_into()?, count.to_i64()?.try_into()?);
            node.draw.stream.provenance.order = Some(Order { index, count });
            Ok(())
        },
        write: |node| {
            Ok(node
                .draw
                .provenance()
                .order
                .map(|order| array([order.index, order.count].map(literal))))
        },
    },
    DrawOption {
        name: "seed_input",
        spec: || TypeName::Integer.tensor(),
        read: |call, name, node| {
            node.draw.stream.seed_inputs = SeedInputs::Seed;
            call.require(name).map(|seed| node.seed_inputs.push(seed))
        },
        write: |node| Ok(node.draw.has_seed_input().then(|| node.inputs[0].clone())),
    },
    DrawOption {
        name: "run_input",
        spec: || TypeName::Integer.tensor(),
        read: |call, name, node| {
            ensure!(node.draw.has_seed_input(), "run_input needs seed_input");
            node.draw.stream.seed_inputs = SeedInputs::SeedAndRun;
            call.require(name).map(|run| node.seed_inputs.push(run))
        },
        write: |node| {
            Ok((node.draw.stream.seed_inputs == SeedInputs::SeedAndRun)
                .then(|| node.inputs[1].clone()))
        },
    },
    DrawOption {
        name: "batch_axes",
        spec: || TypeName::Integer.spec(),
        read: |call, name, node| {
            let count = call.whole::<u8>(name)?.unwrap_or(0);
            ensure!(count == 0 || node.draw.has_seed_input(), "batch_axes needs seed_input");
            node.draw.addressing.batch_axes = count.into();
            Ok(())
        },
        write: |node| {
            Ok(Some(node.draw.addressing.batch_axes).filter(|&count| count > 0).map(literal))
        },
    },
    DrawOption {
        name: "pulse_delay",
        spec: || TypeName::Integer.spec(),
        read: |call, name, node| {
            let delay = call.whole::<u32>(name)?.unwrap_or(0) as usize;
            node.set_pulsing(Pulsing::Advancing { delay })
        },
        write: |node| match node.draw.addressing.pulsing {
            Some(Pulsing::Advancing { delay }) => Ok(Some(literal(delay))),
            _ => Ok(None),
        },
    },
    DrawOption {
        name: "pulse_held",
        spec: || TypeName::Logical.spec(),
        read: |call, name, node| match call.require::<bool>(name)? && !node.draw.is_pulsed() {
            true => node.set_pulsing(Pulsing::Held),
            false => Ok(()),
        },
        write: |node| {
            Ok((node.draw.addressing.pulsing == Some(Pulsing::Held)).then(|| logical(true)))
        },
    },
    DrawOption {
        name: "from_scan",
        spec: || TypeName::Logical.spec(),
        read: |call, name, node| {
            call.require(name).map(|flag| node.draw.addressing.from_scan = flag)
        },
        write: |node| Ok(node.draw.addressing.from_scan.then(|| logical(true))),
    },
    DrawOption {
        name: "onnx_op",
        spec: || TypeName::String.spec(),
        read: |call, name, node| {
            node.draw.provenance_mut().onnx_op = Some(match &*call.require::<String>(name)? {
                "Bernoulli" => OnnxOp::Bernoulli,
                "Dropout" => OnnxOp::Dropout,
                op => bail!("onnx_op = {op:?} is neither \"Bernoulli\" nor \"Dropout\""),
            });
            Ok(())
        },
        write: |node| {
            Ok(node.draw.provenance().onnx_op.map(|op| match op {
                OnnxOp::Bernoulli => string("Bernoulli"),
                OnnxOp::Dropout => string("Dropout"),
            }))
        },
    },
    DrawOption {
        name: "no_noise",
        spec: || TypeName::Logical.spec(),
        read: |call, name, node| {
            call.require(name).map(|flag| node.draw.stream.is_noiseless = flag)
        },
        write: |node| Ok(node.draw.is_noiseless().then(|| logical(true))),
    },
    DrawOption {
        name: "dropout_index",
        spec: || TypeName::Integer.spec(),
        read: |call, name, node| {
            call.whole(name).map(|at| node.draw.stream.provenance.dropout_index = at)
        },
        write: |node| Ok(node.draw.provenance().dropout_index.map(literal)),
    },
    DrawOption {
        name: "seed_use",
        spec: || TypeName::String.spec(),
        read: |call, name, node| {
            node.draw.stream.provenance.seed_use = match &*call.require::<String>(name)? {
                "with_name" => SeedUse::WithName,
                "ignored" => SeedUse::Ignored,
                other => bail!("seed_use = {other:?} is neither \"with_name\" nor \"ignored\""),
            };
            Ok(())
        },
        write: |node| {
            Ok(match node.draw.stream.provenance.seed_use {
                SeedUse::AsKey => None,
                SeedUse::WithName => Some(string("with_name")),
                SeedUse::Ignored => Some(string("ignored")),
            })
        },
    },
    DrawOption {
        name: "reversed",
        spec: || TypeName::Logical.spec(),
        read: |call, name, node| {
            ensure!(
                node.draw.provenance().onnx_op == Some(OnnxOp::Bernoulli),
                "reversed needs onnx_op = \"Bernoulli\""
            );
            ensure!(node.draw.distribution().name() == "bernoulli", "only a coin can be reversed");
            call.require(name).map(|flag| node.draw.stream.provenance.is_reversed = flag)
        },
        write: |node| Ok(node.draw.provenance().is_reversed.then(|| logical(true))),
    },
    DrawOption {
        name: "row_axis",
        spec: || TypeName::Integer.spec(),
        read: |call, name, node| {
            node.draw.addressing.row_axis = match call.whole::<i8>(name)? {
                Some(-1) => Some(RowAxis::Absent),
                Some(axis @ 0..) => Some(RowAxis::At(axis as usize)),
                _ => bail!("row_axis must be an axis, or -1 for none"),
            };
            Ok(())
        },
        write: |node| {
            Ok(node.draw.addressing.row_axis.map(|axis| match axis {
                RowAxis::At(axis) => literal(axis),
                RowAxis::Absent => literal(-1),
            }))
        },
    },
];

impl Reading {
    fn set_shape(&mut self, shape: Shape) -> TractResult<()> {
        ensure!(
            self.draw.shape == Shape::OfParameters(None),
            "give at most one of shape, like and samples"
        );
        self.draw.shape = shape;
        Ok(())
    }

    fn set_pulsing(&mut self, pulsing: Pulsing) -> TractResult<()> {
        ensure!(self.draw.time_axis().is_some(), "a pulsed node needs time_axis");
        self.draw.addressing.pulsing = Some(pulsing);
        Ok(())
    }
}

/// A number with all its digits.
pub(super) fn literal(number: impl ToString) -> RValue {
    RValue::Literal(Literal::Numeric(number.to_string()))
}
