//! Ops that resample images.

use tract_onnx::tract_core::ops::nn::NearestUpsample;
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::computations::{
    Aspect, Computation, Coordinates, Interpolation, Resize, Rounding,
};
use tract_random_engine::dims;
use tract_random_engine::limit::check_shape;
use tract_random_engine::tensors::resolve_axis;

use super::Rule::{AroundStock, One};
use super::Rules;
use crate::call::Call;
use crate::{Builder, Extent};

pub(super) const RULES: Rules = &[
    ("Resize Upsample", One(resize)),
    (
        "GridSample",
        AroundStock(|b, call| {
            let [mut x, mut grid] = call.required()?;
            b.agree([(&mut x, 0), (&mut grid, 0)])?;
            let rank = b.rank(x);
            ensure!(
                rank > 2 && b.rank(grid) == rank,
                "its input and its grid must have one rank, of 3 or more"
            );
            grid = b.fit(grid, rank - 1, rank - 2)?;
            call.stock(b, &[x, grid])
        }),
    ),
];

fn attributes(call: &Call, rank: usize, is_old: bool) -> TractResult<Resize> {
    let axes = call.ints("axes")?.unwrap_or_else(|| (0..rank as i64).collect());
    Ok(Resize {
        axes: axes.into_iter().map(|axis| resolve_axis(axis, rank)).collect::<TractResult<_>>()?,
        interpolation: call.choice("mode", "nearest")?,
        coordinates: call.choice(
            "coordinate_transformation_mode",
            if is_old { "asymmetric" } else { "half_pixel" },
        )?,
        rounding: if is_old {
            Rounding::AwayFromScale
        } else {
            call.choice("nearest_mode", "round_prefer_floor")?
        },
        aspect: call.choice("keep_aspect_ratio_policy", "stretch")?,
        cubic_coefficient: call.float("cubic_coeff_a", -0.75)?,
        exclude_outside: call.flag("exclude_outside", false)?,
        antialias: call.flag("antialias", false)?,
        extrapolation: call.float("extrapolation_value", 0.0)?,
    })
}

/// `len * scale` rounded down. For a symbolic length, the scale must be a short binary fraction.
fn scaled(len: &TDim, scale: f32) -> Extent {
    const DENOMINATOR: i64 = 256;
    if let Some(len) = len.as_i64() {
        return Some(((len as f32 * scale) as i64).into());
    }
    let numerator =
        Some(scale * DENOMINATOR as f32).filter(|numerator| numerator.fract() == 0.0)?;
    dims::div(&dims::mul(len, &(numerator as i64).into())?, &DENOMINATOR.into())
}

fn resize(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let (x, is_old) = (call.input(0)?, call.op() == "Upsample" || call.opset() < 11);
    let (from, op) = (b.shape(x), attributes(call, b.rank(x), is_old)?);
    let listed =
        call.get_list::<f32>("scales")?.map(|scales| b.constant(tensor1(&scales))).transpose()?;
    let given =
        |slot: usize| call.optional(slot).filter(|&list| !b.shape(list).contains(&0.into()));
    let (region, scales, sizes) =
        if is_old { (None, given(1).or(listed), None) } else { (given(1), given(2), given(3)) };

    let mut shape: Vec<Extent> = from.iter().cloned().map(Some).collect();
    let (target, lengths): (_, Vec<Extent>) = match (scales, sizes) {
        (Some(scales), None) => {
            let lengths = match b.konst(scales) {
                Some(scales) => {
                    let scales = scales.cast_to::<f32>()?;
                    scales
                        .try_as_plain_ram()?
                        .as_slice::<f32>()?
                        .iter()
                        .zip(&op.axes)
                        .map(|(&scale, &axis)| scaled(&from[axis], scale))
                        .collect()
                }
                None => b
                    .list(scales, "scales")?
                    .iter()
                    .zip(&op.axes)
                    .map(|(scale, &axis)| dims::mul(&from[axis], scale.as_ref()?))
                    .collect(),
            };
            (b.cast(scales, DatumType::F64)?, lengths)
        }
        (None, Some(sizes)) if op.aspect == Aspect::Stretch => (sizes, b.list(sizes, "sizes")?),
        (None, Some(sizes)) => (sizes, vec![None; op.axes.len()]),
        _ => bail!("it needs either scales or sizes"),
    };
    let target = b.fit_shape(target, &[op.axes.len().into()])?;
    op.axes.iter().zip(lengths).for_each(|(&axis, len)| shape[axis] = len);

    let whole_scales = scales.is_none_or(|scales| {
        b.known(scales).is_some_and(|known| known.iter().all(Option::is_some))
    });
    if let Some(scales) =
        repeats(&op, &from, &shape).filter(|_| whole_scales && b.datum_type(x).is_float())
    {
        check_shape(b.datum_type(x), &shape.into_iter().flatten().collect::<Vec<_>>())?;
        return if scales.iter().all(|&scale| scale == 1) {
            Ok(x)
        } else {
            b.wire(NearestUpsample { scales }, &[x])
        };
    }
    let region = match region.filter(|_| op.coordinates == Coordinates::TfCropAndResize) {
        Some(region) => b.cast(region, DatumType::F64)?,
        None => b.scalar(0.0, DatumType::F64)?,
    };
    b.compute(Computation::Resize(op), &[x, target, region], shape)
}

/// How often each pixel is repeated along each axis, if the op does nothing else.
fn repeats(op: &Resize, from: &[TDim], to: &[Extent]) -> Option<TVec<usize>> {
    let only_repeats = op.interpolation == Interpolation::Nearest
        && matches!(
            (op.coordinates, op.rounding),
            (Coordinates::Asymmetric, Rounding::Floor | Rounding::AwayFromScale)
                | (
                    Coordinates::HalfPixel | Coordinates::PytorchHalfPixel,
                    Rounding::RoundPreferFloor | Rounding::RoundPreferCeil
                )
        );
    let factor = |(from, to): (&TDim, &Extent)| {
        let factor =
            dims::div(to.as_ref()?, from)?.as_i64().filter(|&factor| factor > 0 && only_repeats)?;
        (dims::mul(from, &factor.into()) == *to).then_some(factor as usize)
    };
    from.iter().zip(to).map(factor).collect()
}
