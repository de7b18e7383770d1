//! Products, convolutions and the one pool for which tract has a kernel for each processor.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::cnn::{MaxPool, PoolSpec};
use tract_nnef::tract_core::ops::einsum::EinSum;
use tract_nnef::tract_core::ops::nn::DataFormat;

use crate::convolution::Convolution;
use crate::ops::Method;
use crate::product::Product;
use crate::tensors::elements;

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
    Ok(Some(tvec![convolution.eval(ctx, std::mem::take(inputs))?.into_tvalue()]))
}

/// The window of an op that takes the largest of each 2 × 2 elements. tract leaves it to the processor what that is
/// among NaN, 0 and -0.
pub(super) fn square_pool(op: &dyn TypedOp) -> Option<&PoolSpec> {
    let MaxPool { pool_spec: spec, with_index_outputs: None } = op.downcast_ref()? else {
        return None;
    };
    (spec.data_format == DataFormat::NCHW
        && spec.kernel_shape[..] == [2, 2]
        && *spec.dilations() == [1, 1])
    .then_some(spec)
}

/// Takes the maxima as tract does for any other window.
pub(super) fn pool_squares(
    op: &dyn TypedOp,
    _: &EvalContext,
    inputs: &mut TVec<TValue>,
) -> TractResult<Option<TVec<TValue>>> {
    rule_if_some!(spec = square_pool(op).filter(|_| are_f32(inputs)));
    let &[images, channels, height @ (1..), width @ (1..)] = inputs[0].shape() else {
        return Ok(None);
    };
    // For each place of the window along an axis, its first and last element that is no padding.
    let places = |axis: usize, len: usize| {
        let (stride, padded) =
            (spec.stride(axis), spec.padding.compute_one(axis, &len, 2, 1, spec.stride(axis)));
        let ends = |place: usize| {
            let last =
                (place * stride + 1).checked_sub(padded.pad_before).filter(|&last| last <= len)?;
            Some([last.saturating_sub(1), last.min(len - 1)])
        };
        Vec::from_iter((0..padded.convoluted).map(ends))
    };
    let (rows, columns) = (places(0, height), places(1, width));
    let mut result = tensor0(f32::MIN).broadcast_scalar_to_shape(&[
        images,
        channels,
        rows.len(),
        columns.len(),
    ])?;
    let mut view = result.try_as_plain_ram_mut()?;
    let mut lines = view.as_slice_mut::<f32>()?.chunks_mut(columns.len().max(1));
    for plane in elements::<f32>(&inputs[0])?.chunks(height * width) {
        for (row, out) in rows.iter().zip(&mut lines) {
            let Some([upper, lower]) = row.map(|ends| ends.map(|at| &plane[at * width..][..width]))
            else {
                continue;
            };
            for (out, column) in out.iter_mut().zip(&columns) {
                let &Some([left, right]) = column else { continue };
                let square = [upper[left], upper[right], lower[left], lower[right]];
                *out = square.into_iter().fold(*out, |a, b| if a < b { b } else { a });
            }
        }
    }
    Ok(Some(tvec![result.into_tvalue()]))
}
