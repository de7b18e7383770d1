//! Ops for shapes that only the run will tell, and arithmetic that tract lacks.

pub mod arithmetic;
mod assume;
mod barrier;
mod computed;
mod dims;
mod fast;
mod fit;
mod hint;
mod indices;

pub mod sequence;
mod softplus;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::array::{MultiBroadcastTo, Slice};
use tract_nnef::tract_core::ops::binary::{BinMiniOp, TypedBinOp};
use tract_nnef::tract_core::ops::cast::Cast;
use tract_nnef::tract_core::ops::element_wise::ElementWiseOp;
use tract_nnef::tract_core::ops::logic::Iff;

pub use assume::Assume;
pub use barrier::Barrier;
pub use computed::Computed;
pub use dims::Dims;
pub use fast::Fast;
pub(crate) use fast::Method;
pub use fit::{Fit, Fitting};
pub use hint::{Hint, Items};
pub use indices::CheckIndices;

pub use softplus::Softplus;

/// Whether the op is one of this crate's own.
pub fn is_ours(op: &dyn TypedOp) -> bool {
    op.is::<Assume>()
        || op.is::<Barrier>()
        || op.is::<CheckIndices>()
        || op.is::<Computed>()
        || op.is::<Dims>()
        || op.is::<Fit>()
        || op.is::<Hint>()
        || op.is::<sequence::Sequence>()
}

/// Whether the op is this function of two operands.
pub fn is_binary<O: BinMiniOp>(op: &dyn TypedOp) -> bool {
    op.downcast_ref::<TypedBinOp>().is_some_and(|op| op.0.is::<O>())
}

/// Whether the op is this function of one operand.
pub fn is_unary<O: ElementWiseMiniOp>(op: &dyn TypedOp) -> bool {
    op.downcast_ref::<ElementWiseOp>().is_some_and(|op| op.0.is::<O>())
}

/// Whether each element of the op's output is computed from one element of each input.
pub fn is_elementwise(op: &dyn TypedOp) -> bool {
    op.is::<TypedBinOp>() || op.is::<ElementWiseOp>() || op.is::<Cast>() || op.is::<Iff>()
}

/// Whether the op only reshapes, slices or repeats its input.
pub fn moves_elements(op: &dyn TypedOp) -> bool {
    op.is::<AxisOp>() || op.is::<Slice>() || op.is::<MultiBroadcastTo>()
}

/// Links each axis of the first input to the same axis of the output, unless it is `changed`.
fn first_input_axes(
    inputs: &[&TypedFact],
    outputs: &[&TypedFact],
    changed: impl Fn(usize) -> bool,
) -> TractResult<AxesMapping> {
    (0..inputs[0].rank())
        .filter(|&axis| !changed(axis))
        .try_fold(AxesMapping::disconnected(inputs, outputs)?, |mapping, axis| {
            mapping.linking((InOut::In(0), axis), (InOut::Out(0), axis))
        })
}

/// Lets `batchify` put its new leading axis on the first input and the output.
fn host_batch_axis(
    io: InOut,
    change: &AxisOp,
    op: impl TypedOp,
) -> TractResult<Option<AxisChangeConsequence>> {
    rule_if!(io == InOut::In(0) && *change == AxisOp::Add(0));
    Ok(Some(AxisChangeConsequence {
        substitute_op: Some(Box::new(op)),
        wire_changes: tvec![(io, change.clone()), (InOut::Out(0), change.clone())],
    }))
}

/// Refuses a result whose shape is not the declared one. A symbol without a value fits any length.
pub fn check_declared(
    declared: &[TDim],
    shape: &[usize],
    symbols: &SymbolValues,
) -> TractResult<()> {
    let fits = |(dim, &len): (&TDim, &usize)| {
        dim.maybe_eval_to_i64(symbols).map_or(matches!(dim, TDim::Sym(_)), |dim| dim == len as i64)
    };
    ensure!(
        declared.len() == shape.len() && declared.iter().zip(shape).all(fits),
        "its result has the shape {shape:?}, where the rest of the model needs [{}]",
        declared.iter().map(|dim| dim.eval(symbols).to_string()).collect::<Vec<_>>().join(", ")
    );
    Ok(())
}

/// Makes an op of this crate that gives `f32`, whatever its inputs are, give `f16`.
pub fn halve_precision(node: &mut TypedNode) {
    let halve = |datum_type: &mut DatumType| {
        if *datum_type == DatumType::F32 {
            *datum_type = DatumType::F16;
        }
    };
    if let Some(op) = node.op_as_mut::<Dims>() {
        halve(&mut op.datum_type);
    } else if let Some(op) = node.op_as_mut::<sequence::Sequence>() {
        halve(&mut op.datum_type);
    }
}

/// These dimensions with values in the place of some symbols.
pub fn substitute(dims: &[TDim], values: &HashMap<Symbol, TDim>) -> TractResult<TVec<TDim>> {
    dims.iter().map(|dim| dim.substitute_all(values)).collect()
}

/// Implements `TypedOp::set_symbols` by the op's own `with_symbols`.
macro_rules! set_symbols {
    () => {
        fn set_symbols(
            &self,
            _source: &TypedModel,
            node: &TypedNode,
            target: &mut TypedModel,
            mapping: &HashMap<OutletId, OutletId>,
            values: &HashMap<Symbol, TDim>,
        ) -> TractResult<TVec<OutletId>> {
            let inputs: TVec<_> = node.inputs.iter().map(|input| mapping[input]).collect();
            target.wire_node(&node.name, self.with_symbols(values)?, &inputs)
        }
    };
}
pub(crate) use set_symbols;
