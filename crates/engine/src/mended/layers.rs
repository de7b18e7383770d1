//! Products and convolutions, for which tract has a kernel for each processor.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::einsum::EinSum;

use crate::convolution::Convolution;
use crate::ops::Method;
use crate::product::Product;

fn are_f32(inputs: &[TValue]) -> bool {
    inputs.iter().all(|input| input.datum_type() == DatumType::F32 && input.is_plain())
}

pub(super) fn multiply(
    op: &dyn TypedOp,
    ctx: &EvalContext,
    inputs: &mut TVec<TValue>,
) -> TractResult<Option<TVec<TValue>>> {
    rule_if_some!(einsum @ EinSum { operating_dt: DatumType::F32, .. } = op.downcast_ref().filter(|_| are_f32(inputs)));
    let facts = TVec::from_iter(inputs.iter().map(|input| TypedFact::shape_and_dt_of(input)));
    if let Some((product, is_swapped)) = Product::new(op, &TVec::from_iter(&facts)) {
        inputs.swap(0, is_swapped.into());
        return Ok(Some(tvec![product.eval(ctx, std::mem::take(inputs))?.into_tvalue()]));
    }
    // No importer of ours gives another form. For `f64` tract has one kernel, on every processor.
    let wide = inputs.iter().map(|input| Ok(input.cast_to::<f64>()?.into_owned().into_tvalue()));
    let result = EinSum { operating_dt: DatumType::F64, ..einsum.clone() }
        .eval(ctx, wide.collect::<TractResult<_>>()?)?;
    Ok(Some(tvec![result[0].cast_to::<f32>()?.into_owned().into_tvalue()]))
}

pub(super) fn convolve(
    op: &dyn TypedOp,
    ctx: &EvalContext,
    inputs: &mut TVec<TValue>,
) -> TractResult<Option<TVec<TValue>>> {
    rule_if!(are_f32(inputs));
    rule_if_some!(
        convolution = Convolution::new(op, inputs[1].clone().into_arc_tensor(), &inputs[2])?
    );
    inputs.truncate(1);
    Ok(Some(tvec![convolution.eval(ctx, std::mem::take(inputs))?.into_tvalue()]))
}
