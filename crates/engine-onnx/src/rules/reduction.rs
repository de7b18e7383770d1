//! Reductions and running totals.

use tract_onnx::tract_core::ops::array::CumSum;
use tract_onnx::tract_core::ops::math;
use tract_onnx::tract_core::ops::nn::Reducer;
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::computations::{Accumulation, Computation};
use tract_random_engine::dims;
use tract_random_engine::tensors::resolve_axis;

use super::Rule::One;
use super::{Rules, sorted_axes};
use crate::Builder;
use crate::call::Call;

pub(super) const RULES: Rules = &[
    (
        "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare",
        One(reduce),
    ),
    ("ArgMax ArgMin", One(arg_extreme)),
    ("CumSum CumProd", One(accumulate)),
    (
        "LogCumSumExp",
        One(|b, call| {
            let (x, operation) = (call.input(0)?, Accumulation::LogSumExp);
            let kernel = Computation::Accumulate {
                axis: call.axis(0, b.rank(x))?,
                operation,
                exclusive: false,
                reverse: false,
            };
            b.compute_like(kernel, &[x])
        }),
    ),
];

fn without_axes(
    b: &mut Builder,
    call: &Call,
    reduced: OutletId,
    axes: &[usize],
) -> TractResult<OutletId> {
    if call.flag("keepdims", true)? { Ok(reduced) } else { b.squeeze(reduced, axes) }
}

fn reduce(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let (x, rank) = (call.input(0)?, b.rank(call.input(0)?));
    let mut axes = sorted_axes(&call.constant_list(b, "axes", 1)?.unwrap_or_default(), rank)?;
    if !call.flag("noop_with_empty_axes", false)? && axes.is_empty() {
        axes.extend(0..rank);
    }
    let (name, datum_type) = (&call.op()["Reduce".len()..], b.datum_type(x));
    let working = match (name, datum_type) {
        (_, DatumType::Bool) => DatumType::U8,
        ("Max" | "Min", _) => datum_type,
        (_, DatumType::F16) => DatumType::F32,
        ("L2" | "LogSum" | "LogSumExp", _) if !datum_type.is_float() => DatumType::F64,
        _ => datum_type,
    };
    let x = b.cast(x, working)?;
    let reduced = reduce_by_name(b, name, x, &axes)?;
    let reduced = b.cast(reduced, datum_type)?;
    without_axes(b, call, reduced, &axes)
}

/// The reduction that ONNX calls `Reduce<name>`, with the axes kept.
pub(super) fn reduce_by_name(
    b: &mut Builder,
    name: &str,
    x: OutletId,
    axes: &[usize],
) -> TractResult<OutletId> {
    let is_float = b.datum_type(x).is_float();
    match name {
        "Sum" => b.reduce(x, axes, Reducer::Sum),
        "Prod" => b.reduce(x, axes, Reducer::Prod),
        "Max" => b.reduce(x, axes, Reducer::Max),
        "Min" => b.reduce(x, axes, Reducer::Min),
        "Mean" if is_float => b.reduce(x, axes, Reducer::Mean),
        "Mean" => {
            let count = dims::product(axes.iter().map(|&axis| &b.fact(x).shape[axis]))
                .context("the count overflows")?;
            let (sum, count) = (
                b.reduce(x, axes, Reducer::Sum)?,
                b.dim_as(&dims::max(&count, &1.into()), b.datum_type(x))?,
            );
            b.div(sum, count)
        }
        "L1" => b.wire(math::abs(), &[x]).and_then(|sizes| b.reduce(sizes, axes, Reducer::Sum)),
        "SumSquare" => square(b, x).and_then(|squares| b.reduce(squares, axes, Reducer::Sum)),
        "L2" => {
            reduce_by_name(b, "SumSquare", x, axes).and_then(|sum| b.wire(math::sqrt(), &[sum]))
        }
        "LogSum" => b.reduce(x, axes, Reducer::Sum).and_then(|sum| b.wire(math::ln(), &[sum])),
        _ => log_sum_exp(b, x, axes),
    }
}

fn square(b: &mut Builder, x: OutletId) -> TractResult<OutletId> {
    if b.datum_type(x).is_float() { b.wire(math::square(), &[x]) } else { b.mul(x, x) }
}

/// The largest element is taken out first, so that no power overflows.
fn log_sum_exp(b: &mut Builder, x: OutletId, axes: &[usize]) -> TractResult<OutletId> {
    let largest = if b.datum_type(x) == DatumType::F64 { f64::MAX } else { f32::MAX.into() };
    let peak = b.reduce(x, axes, Reducer::Max)?;
    let peak = b.max(peak, -largest)?;
    let peak = b.min(peak, largest)?;
    let shifted = b.sub(x, peak)?;
    let powers = b.wire(math::exp(), &[shifted])?;
    let log = reduce_by_name(b, "LogSum", powers, axes)?;
    b.add(log, peak)
}

fn arg_extreme(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let (x, last) = (call.input(0)?, call.flag("select_last_index", false)?);
    let axis = call.axis(0, b.rank(x))?;
    let index = b.reduce(
        x,
        &[axis],
        if call.op() == "ArgMax" { Reducer::ArgMax(last) } else { Reducer::ArgMin(last) },
    )?;
    without_axes(b, call, index, &[axis])
}

fn accumulate(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let x = call.input(0)?;
    let axis = resolve_axis(b.whole(call.input(1)?, "axis")?, b.rank(x))?;
    let (exclusive, reverse) = (call.flag("exclusive", false)?, call.flag("reverse", false)?);
    if call.op() == "CumSum" {
        return b.wire(CumSum { axis, exclusive, reverse }, &[x]);
    }
    b.compute_like(
        Computation::Accumulate { axis, operation: Accumulation::Product, exclusive, reverse },
        &[x],
    )
}
