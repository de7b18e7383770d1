//! Pools over windows, whole images and regions.

use tract_onnx::tract_core::ops::cnn::{MaxPool, PaddingSpec, SumPool};
use tract_onnx::tract_core::ops::math;
use tract_onnx::tract_core::ops::nn::Reducer;
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::computations::{Computation, Padding, Pool, Pooling, RoiAlign};
use tract_random_engine::dims;

use super::Rule::{Many, One};
use super::convolution::spec;
use super::{Outputs, Rules};
use crate::call::Call;
use crate::{Builder, Extent};

pub(super) const RULES: Rules = &[
    ("MaxPool", Many(|b, call| pool(b, call, call.input(0)?, Pooling::Max))),
    (
        "AveragePool",
        Many(|b, call| {
            let pooling = if call.flag("count_include_pad", false)? {
                Pooling::MeanWithPadding
            } else {
                Pooling::Mean
            };
            pool(b, call, call.input(0)?, pooling)
        }),
    ),
    (
        "LpPool",
        One(|b, call| lp_norm(b, call, |b, powers| Ok(pool(b, call, powers, Pooling::Sum)?[0]))),
    ),
    ("GlobalMaxPool", One(|b, call| global(b, call.input(0)?, Reducer::Max))),
    (
        "GlobalAveragePool",
        One(|b, call| b.widened(call.input(0)?, |b, x| global(b, x, Reducer::Mean))),
    ),
    ("GlobalLpPool", One(|b, call| lp_norm(b, call, |b, powers| global(b, powers, Reducer::Sum)))),
    ("RoiAlign", One(roi_align)),
    ("MaxRoiPool", One(max_roi_pool)),
];

/// The attributes that pools and convolutions share.
pub(super) fn window(call: &Call, pooling: Pooling, window: Vec<usize>) -> TractResult<Pool> {
    let (rank, automatic) = (window.len(), call.text("auto_pad", "NOTSET")?);
    let rounds_up = call.flag("ceil_mode", false)?;
    let padding = match automatic {
        "NOTSET" | "" | "VALID" if rounds_up => Padding::Ceil,
        "NOTSET" | "" | "VALID" => Padding::Floor,
        "SAME_UPPER" => Padding::SameUpper,
        "SAME_LOWER" => Padding::SameLower,
        other => {
            bail!("its auto_pad is {other:?}, and must be NOTSET, VALID, SAME_UPPER or SAME_LOWER")
        }
    };
    let mut pads = call.sizes("pads", 0, 2 * rank)?;
    if !matches!(automatic, "NOTSET" | "") {
        pads.fill(0);
    }
    let (strides, dilations) = (call.sizes("strides", 1, rank)?, call.sizes("dilations", 1, rank)?);
    let pool = Pool {
        pooling,
        padding,
        window,
        strides,
        dilations,
        pads,
        column_major: call.flag("storage_order", false)?,
    };
    pool.check(rank)?;
    Ok(pool)
}

/// The padding with which dropping every window that does not fit gives the same windows.
fn plain_padding(pool: &Pool, axis: usize, len: &TDim) -> TractResult<Option<[usize; 2]>> {
    let (span, stride) = (pool.span(axis), pool.strides[axis]);
    let given = [pool.pads[axis], pool.pads[axis + pool.window.len()]];
    Ok(match (pool.padding, len.as_usize()) {
        (Padding::Floor, _) => Some(given),
        (_, Some(len)) => {
            let [before, after, count] = pool.geometry(axis, len)?;
            let needed = (count * stride + span).saturating_sub(len + before + stride);
            (count > 0 && after < needed + stride).then_some([before, after.max(needed)])
        }
        (Padding::Ceil, None) => {
            (given[1] + stride <= span).then_some([given[0], given[1] + stride - 1])
        }
        (_, None) if stride == 1 => {
            pool.geometry(axis, 1).map(|[before, after, _]| Some([before, after]))?
        }
        _ => None,
    })
}

fn windows(pool: &Pool, axis: usize, len: &TDim, plain: Option<[usize; 2]>) -> TractResult<Extent> {
    let stride = pool.strides[axis];
    Ok(match (len.as_usize(), pool.padding, plain) {
        (Some(len), _, _) => Some(pool.geometry(axis, len)?[2].into()),
        (None, Padding::SameUpper | Padding::SameLower, _) => dims::div_ceil(len, stride as i64),
        (None, _, Some([before, after])) => {
            Some((len.clone() + before + after + 1 - pool.span(axis)).div_ceil(stride as u64))
        }
        _ => None,
    })
}

fn pool(b: &mut Builder, call: &Call, x: OutletId, pooling: Pooling) -> Outputs {
    let from = b.shape(x);
    ensure!(from.len() > 2, "its input needs batch, channel and spatial axes");
    let pool = window(call, pooling, call.sizes("kernel_shape", 0, from.len() - 2)?)?;
    let plain = from[2..]
        .iter()
        .enumerate()
        .map(|(axis, len)| plain_padding(&pool, axis, len))
        .collect::<TractResult<Vec<_>>>()?;

    // tract's ops are faster, and tract's NNEF keeps neither a ceil mode nor indices.
    let counts_extra = pooling == Pooling::MeanWithPadding && pool.padding == Padding::Ceil;
    let is_plain =
        b.datum_type(x).is_float() && !call.wants(1) && !counts_extra && pooling != Pooling::Sum;
    if let (Some(pads), Some(channels), true) =
        (plain.iter().copied().collect::<Option<Vec<_>>>(), from[1].as_usize(), is_plain)
    {
        let side = |side: usize| pads.iter().map(|pair| pair[side]).collect();
        let pool_spec =
            spec(&pool, PaddingSpec::ExplicitOnnxPool(side(0), side(1), false), [channels; 2]);
        return match pooling {
            Pooling::Max => b.wire_all(MaxPool { pool_spec, with_index_outputs: None }, &[x]),
            _ => b.wire_all(
                SumPool {
                    pool_spec,
                    count_include_pad: pooling == Pooling::MeanWithPadding,
                    normalize: true,
                },
                &[x],
            ),
        };
    }
    let counts = from[2..]
        .iter()
        .enumerate()
        .map(|(axis, len)| windows(&pool, axis, len, plain[axis]))
        .collect::<TractResult<Vec<_>>>()?;
    b.compute_all(Computation::Pool(pool), &[x], |new| {
        let shape: TVec<_> = from[..2]
            .iter()
            .cloned()
            .chain(counts.into_iter().map(|count| count.unwrap_or_else(&mut *new)))
            .collect();
        tvec![shape; 1 + usize::from(pooling == Pooling::Max)]
    })
}

fn global(b: &mut Builder, x: OutletId, reducer: Reducer) -> TractResult<OutletId> {
    b.reduce(x, &Vec::from_iter(2..b.rank(x)), reducer)
}

/// The `p`th root of the sums that `sum` takes of the `p`th powers.
fn lp_norm(
    b: &mut Builder,
    call: &Call,
    sum: impl FnOnce(&mut Builder, OutletId) -> TractResult<OutletId>,
) -> TractResult<OutletId> {
    let p = if call.opset() == 1 { call.float("p", 2.0)?.into() } else { call.int("p", 2)? as f64 };
    ensure!(p > 0.0, "its p must be positive");
    b.widened(call.input(0)?, |b, x| {
        let sizes = b.wire(math::abs(), &[x])?;
        let powers = b.binary(math::Pow, sizes, p)?;
        let sums = sum(b, powers)?;
        b.binary(math::Pow, sums, p.recip())
    })
}

fn per_region(
    b: &mut Builder,
    call: &Call,
    kernel: Computation,
    [height, width]: [usize; 2],
) -> TractResult<OutletId> {
    let shape = [b.dim(call.input(1)?, 0)?, b.dim(call.input(0)?, 1)?, height.into(), width.into()];
    b.compute(kernel, &call.given(), shape.map(Some))
}

fn roi_align(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let count = |name, default| {
        usize::try_from(call.int(name, default)?).with_context(|| format!("its {name} is negative"))
    };
    let default_coordinates = if call.opset() < 16 { "output_half_pixel" } else { "half_pixel" };
    let align = RoiAlign {
        size: [count("output_height", 1)?, count("output_width", 1)?],
        scale: call.float("spatial_scale", 1.0)?,
        samples: count("sampling_ratio", 0)?,
        half_pixel: call.text("coordinate_transformation_mode", default_coordinates)?
            == "half_pixel",
        largest: call.text("mode", "avg")? == "max",
    };
    per_region(b, call, Computation::RoiAlign(align.clone()), align.size)
}

fn max_roi_pool(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let size = call.sizes("pooled_shape", 0, 2).map(|size| [size[0], size[1]])?;
    per_region(
        b,
        call,
        Computation::MaxRoiPool { size, scale: call.float("spatial_scale", 1.0)? },
        size,
    )
}
