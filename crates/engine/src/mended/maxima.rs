//! Max pooling, one axis after another. tract's starts from the lowest finite number and skips NaN, and among 0 and -0
//! its choice depends on the processor.

use std::iter::zip;

use num_traits::Float;
use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::cnn::{MaxPool, PoolSpec};

use crate::convolution::clip;
use crate::limit::Limit;
use crate::output::in_rows_of_cost;
use crate::simd::{auto_vectorised, larger};
use crate::tensors::elements;

pub(super) fn pool(
    op: &dyn TypedOp,
    ctx: &EvalContext,
    inputs: &mut TVec<TValue>,
) -> TractResult<Option<TVec<TValue>>> {
    rule_if_some!(MaxPool { pool_spec, with_index_outputs: None } = op.downcast_ref());
    let pooled = match inputs[0].datum_type() {
        DatumType::F32 => pooled::<f32>,
        DatumType::F64 => pooled::<f64>,
        _ => return Ok(None),
    };
    rule_if!(pool_spec.rank() > 0);
    Ok(Some(tvec![pooled(pool_spec, &inputs[0], Limit::of(ctx))?.into_tvalue()]))
}

/// Takes `[outer, len, inner]` to `[outer, places, inner]`.
struct Pass {
    len: usize,
    places: usize,
    inner: usize,
    stride: usize,
    /// For each tap that meets more than padding: the first place where it does, the index there, and how many follow.
    taps: Vec<(usize, usize, usize)>,
    /// The elements that it gives.
    size: usize,
}

fn pooled<T: Datum + Float>(spec: &PoolSpec, x: &Tensor, limit: Limit) -> TractResult<Tensor> {
    let (from, to) = (spec.data_format.shape(x.shape())?, spec.output_shape(x.shape())?);
    limit.check_room(T::datum_type(), &to.shape)?;
    if to.shape.contains(&0) || x.len() == 0 {
        return tensor0(T::neg_infinity()).broadcast_scalar_to_shape(&to.shape);
    }
    let pass = |(axis, &len): (usize, &usize)| {
        let (taps, stride, dilation) =
            (spec.kernel_shape[axis], spec.stride(axis), spec.dilation(axis));
        let padding = spec.padding.compute_one(axis, &len, taps, dilation, stride).pad_before;
        let (places, inner) = (to.hw_dims()[axis], from.hw_strides()[axis]);
        let taps = (0..taps).map(|tap| clip(tap * dilation, stride, places, padding, len));
        let taps = taps.filter(|&(.., count)| count > 0).collect();
        let size = to.hw_dims()[..=axis].iter().product::<usize>().saturating_mul(inner);
        Pass { len, places, inner, stride, taps, size }
    };
    let passes = Vec::from_iter(from.hw_dims().iter().enumerate().map(pass));
    let (last, earlier) = passes.split_last().expect("it has a spatial axis");
    let largest = earlier.iter().map(|pass| pass.size).max().unwrap_or(0);
    limit.check_scratch(largest, 2 * size_of::<T>())?;

    // A plane is one channel of an image, or the whole image if its channels are the innermost axis.
    let (values, plane) = (elements::<T>(x)?, passes[0].len * passes[0].inner);
    let cost = 8 * plane.div_ceil(last.size) * passes[0].taps.len().max(1);
    let mut result = Tensor::zero::<T>(&to.shape)?;
    let mut view = result.try_as_plain_ram_mut()?;
    in_rows_of_cost(view.as_slice_mut::<T>()?, last.size, cost, |first, out| {
        let [mut done, mut next] = [(); 2].map(|()| vec![T::zero(); largest]);
        for (input, out) in
            zip(values.chunks(plane).skip(first / last.size), out.chunks_mut(last.size))
        {
            let mut input = input;
            for pass in earlier {
                pass.run(input, &mut next[..pass.size]);
                std::mem::swap(&mut done, &mut next);
                input = &done;
            }
            last.run(input, out);
        }
    })?;
    Ok(result)
}

impl Pass {
    fn run<T: Float>(&self, input: &[T], out: &mut [T]) {
        let &Pass { len, places, inner, stride, .. } = self;
        auto_vectorised(
            #[inline(always)]
            || {
                out.fill(T::neg_infinity());
                for (input, out) in zip(input.chunks(len * inner), out.chunks_mut(places * inner)) {
                    for &(place, at, count) in &self.taps {
                        let (out, input) =
                            (&mut out[place * inner..][..count * inner], &input[at * inner..]);
                        // The constant steps let the usual cases be vectorised.
                        match (stride, inner) {
                            (1, _) => raise(out, input, 1),
                            (2, 1) => raise(out, input, 2),
                            (_, 1) => raise(out, input, stride),
                            _ => {
                                for (out, input) in
                                    zip(out.chunks_mut(inner), input.chunks(stride * inner))
                                {
                                    raise(out, input, 1);
                                }
                            }
                        }
                    }
                }
            },
        );
    }
}

/// Raises `out` to the values that lie `step` apart. NaN beats every number.
#[inline(always)]
fn raise<T: Float>(out: &mut [T], values: &[T], step: usize) {
    let whole = values.chunks_exact(step);
    if let (Some(out), Some(&value)) = (out.get_mut(whole.len()), whole.remainder().first()) {
        *out = larger(*out, value);
    }
    for (out, values) in zip(out, whole) {
        *out = larger(*out, values[0]);
    }
}
