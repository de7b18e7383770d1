//! The wrapper that keeps tract's rewrites away from its ops.
//!
//! tract's optimiser finds what to rewrite by an op's type, and some of its rewrites are wrong. It
//! does not know [`Sealed`], so it leaves such a node as it stands. The rewrites that do run are in
//! [`rewrites`](crate::rewrites), and the wrapper's behaviour as an op is in [`sealing`](crate::sealing).

use std::sync::OnceLock;

use tract_nnef::internal::translator::Translate;
use tract_nnef::internal::*;
use tract_nnef::tract_core::floats::FloatPrecisionTranslator;
use tract_nnef::tract_core::ops::cast::Cast;
use tract_nnef::tract_core::ops::dummy::Dummy;
use tract_nnef::tract_core::ops::einsum::EinSum;
use tract_nnef::tract_core::ops::konst::Const;
use tract_nnef::tract_core::ops::scan::Scan;
use tract_nnef::tract_core::ops::source::TypedSource;

use crate::mended::Mended;
use crate::ops::{self, Fast};
use crate::schedule::Schedule;

/// One of tract's ops, which is evaluated rightly and which no rewrite of tract's touches.
#[derive(Debug, Clone)]
pub struct Sealed {
    pub(crate) op: Box<dyn TypedOp>,
    pub(crate) mended: Mended,
    pub(crate) input_count: usize,
    /// Whether an input was `f32` when it was sealed. If all floats are `f16` now, tract's
    /// `f32_to_f16` has converted the graph around it.
    pub(crate) took_f32: bool,
    /// Whether the graph has been optimised for running.
    pub(crate) is_optimised: bool,
    /// The plan of a Scan's body.
    pub(crate) body: OnceLock<Body>,
}

/// Whether tract may see the op as it is. These are the ops that its transforms must recognise,
/// whose rewrites are listed, and those that draw or are this crate's.
pub fn needs_no_seal(op: &dyn TypedOp) -> bool {
    op.is::<Const>()
        || op.is::<TypedSource>()
        || op.is::<Cast>()
        || op.is::<Dummy>()
        || op.is::<Sealed>()
        || op.is::<Batched>()
        || op.is::<Fast>()
        || op.validation() == Validation::Random
        || ops::is_ours(op)
}

/// The op that is safe to put in a graph, for inputs of these facts.
pub fn seal(op: impl Into<Box<dyn TypedOp>>, inputs: &[&TypedFact]) -> Box<dyn TypedOp> {
    let op = op.into();
    if needs_no_seal(&*op) { op } else { Box::new(Sealed::new(op, inputs)) }
}

/// Reads a node's op through its seal, if it has one.
pub trait Inner {
    /// The op.
    fn inner(&self) -> &dyn TypedOp;

    /// The op that the node had before it got a fast method. Its inputs may have changed since. A formula
    /// has no one such op.
    fn original(&self) -> &dyn TypedOp;

    /// The op, if it has this type, for changing.
    fn inner_as_mut<O: TypedOp>(&mut self) -> Option<&mut O>;

    /// The op, if it has this type.
    fn inner_as<O: TypedOp>(&self) -> Option<&O> {
        self.inner().downcast_ref()
    }

    /// Whether the op has this type.
    fn inner_is<O: TypedOp>(&self) -> bool {
        self.inner().is::<O>()
    }
}

impl Inner for TypedNode {
    fn original(&self) -> &dyn TypedOp {
        self.op_as::<Fast>()
            .filter(|fast| !fast.method.is_formula())
            .map_or(self.inner(), |fast| &*fast.replaced)
    }

    fn inner(&self) -> &dyn TypedOp {
        self.op_as::<Sealed>().map_or(&*self.op, |sealed| &*sealed.op)
    }

    fn inner_as_mut<O: TypedOp>(&mut self) -> Option<&mut O> {
        if !self.op_is::<Sealed>() {
            return self.op_as_mut();
        }
        let sealed = self.op_as_mut::<Sealed>().filter(|sealed| sealed.op.is::<O>())?;
        sealed.body = OnceLock::new();
        sealed.op.downcast_mut()
    }
}

impl Sealed {
    pub(crate) fn new(op: Box<dyn TypedOp>, inputs: &[&TypedFact]) -> Self {
        Sealed {
            mended: Mended::of(&*op),
            op,
            input_count: inputs.len(),
            took_f32: inputs.iter().any(|input| input.datum_type == DatumType::F32),
            is_optimised: false,
            body: OnceLock::new(),
        }
    }

    pub(crate) fn optimised(self) -> Self {
        Sealed { is_optimised: true, ..self }
    }

    pub(crate) fn with_op(&self, op: Box<dyn TypedOp>) -> Self {
        Sealed { mended: Mended::of(&*op), op, body: OnceLock::new(), ..*self }
    }

    /// The op that `f32_to_f16` would have made of it, if that has converted its inputs. Only a
    /// product and a Scan hold a type of their own.
    pub(crate) fn halved(&self, inputs: &[&TypedFact]) -> TractResult<Option<Box<dyn TypedOp>>> {
        let is_half = |fact: &TypedFact| fact.datum_type == DatumType::F16;
        if let Some(op) = self.op.downcast_ref::<EinSum>() {
            rule_if!(self.took_f32 && op.operating_dt == DatumType::F32);
            rule_if!(inputs.iter().filter(|input| input.is_plain()).all(|input| is_half(input)));
            return Ok(Some(Box::new(EinSum { operating_dt: DatumType::F16, ..op.clone() })));
        }
        rule_if_some!(op = self.op.downcast_ref::<Scan>());
        rule_if!(inputs.iter().enumerate().any(|(slot, input)| {
            is_half(input)
                && op.body.input_fact(slot).is_ok_and(|own| own.datum_type == DatumType::F32)
        }));
        let translator = FloatPrecisionTranslator::new(DatumType::F32, DatumType::F16);
        Ok(Some(Box::new(Scan { body: translator.translate_model(&op.body)?, ..op.clone() })))
    }

    /// tract's op, as it would stand in a graph without seals.
    pub fn unsealed(&self, inputs: &[&TypedFact]) -> TractResult<Box<dyn TypedOp>> {
        Ok(self.halved(inputs)?.unwrap_or_else(|| self.op.clone()))
    }
}

/// A body's plan and its schedule.
pub(crate) type Body = (Arc<TypedSimplePlan>, Arc<Schedule>);

/// An op that needs others around it to take the axis. Decluttering spells it out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Batched(pub(crate) Box<dyn TypedOp>);
