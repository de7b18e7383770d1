//! Reshapes, slices and expansions: tract's op where the shapes prove it right, and else a computation.

use tract_onnx::tract_core::ops::array::{MultiBroadcastTo, Slice, TypedConcat};
use tract_onnx::tract_core::ops::change_axes::{perm_to_ops, to_axis_ops_with_onnx_rules};
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::computations::Computation;
use tract_random_engine::dims;
use tract_random_engine::limit::check_shape;
use tract_random_engine::ops::Fitting;

use super::Builder;

impl Builder<'_> {
    /// A value with leading axes of length 1 added, up to this rank.
    pub fn with_rank(&mut self, value: OutletId, rank: usize) -> TractResult<OutletId> {
        (self.rank(value)..rank).try_fold(value, |value, _| self.wire(AxisOp::Add(0), &[value]))
    }

    /// A value of one element, as a scalar.
    pub fn as_scalar(&mut self, value: OutletId) -> TractResult<OutletId> {
        let known = self.known(value).filter(|_| self.is_symbolic(value));
        let scalar = self.squeeze(value, &(0..self.rank(value)).collect::<Vec<_>>())?;
        self.with_known(scalar, known.unwrap_or_default())
    }

    /// Removes some axes, given in ascending order, which must have length 1.
    pub fn squeeze(&mut self, value: OutletId, axes: &[usize]) -> TractResult<OutletId> {
        let value =
            self.fit_axes(value, Fitting::Equal, axes.iter().map(|&axis| (axis, 1.into())))?;
        axes.iter().rev().try_fold(value, |value, &axis| self.wire(AxisOp::Rm(axis), &[value]))
    }

    /// Adds axes of length 1 at these places of the result, given in ascending order.
    pub fn unsqueeze(&mut self, value: OutletId, axes: &[usize]) -> TractResult<OutletId> {
        axes.iter().try_fold(value, |value, &axis| self.wire(AxisOp::Add(axis), &[value]))
    }

    /// Puts the axes in this order.
    pub fn transpose(&mut self, value: OutletId, order: &[usize]) -> TractResult<OutletId> {
        let rank = self.rank(value);
        ensure!(
            order.len() == rank && (0..rank).all(|axis| order.contains(&axis)),
            "{order:?} is no order of the {rank} axes of its input"
        );
        perm_to_ops(order).into_iter().try_fold(value, |value, op| self.wire(op, &[value]))
    }

    /// Moves one axis.
    pub fn move_axis(&mut self, value: OutletId, from: usize, to: usize) -> TractResult<OutletId> {
        if from == to { Ok(value) } else { self.wire(AxisOp::Move(from, to), &[value]) }
    }

    /// The same elements in a shape whose every dimension is meant literally.
    pub fn reshape(&mut self, value: OutletId, to: &[TDim]) -> TractResult<OutletId> {
        if let Some(reshaped) = self.reshape_if_proved(value, to)? {
            return Ok(reshaped);
        }
        let target = self.dims(to)?;
        self.compute(
            Computation::Reshape { allow_zero: true },
            &[value, target],
            to.iter().cloned().map(Some),
        )
    }

    /// The same with tract's ops alone, if the volumes are provably equal.
    pub(crate) fn reshape_if_proved(
        &mut self,
        value: OutletId,
        to: &[TDim],
    ) -> TractResult<Option<OutletId>> {
        let from = self.shape(value);
        rule_if!(to.iter().all(|dim| dim.as_i64().is_none_or(|len| len >= 0)));
        rule_if_some!((before, after) = dims::product(&from).zip(dims::product(to)));
        if let (Some(before), Some(after)) = (before.as_i64(), after.as_i64()) {
            ensure!(
                before == after,
                "an input of shape [{:?}] cannot be reshaped to [{:?}]",
                self.fact(value).shape,
                ShapeFact::from(to)
            );
        }
        // tract's op takes two empty shapes for equal, whatever their other axes are.
        rule_if!(dims::are_equal(&before, &after) && before != 0.into());
        let ops = to_axis_ops_with_onnx_rules(&from, to, true).unwrap_or_else(|_| {
            let kept = from.iter().zip(to).take_while(|(from, to)| from == to).count();
            tvec![AxisOp::Reshape(kept, from[kept..].into(), to[kept..].into())]
        });
        ops.into_iter().try_fold(value, |value, op| self.wire(op, &[value])).map(Some)
    }

    /// Merges a run of axes into one.
    pub fn merge_axes(
        &mut self,
        value: OutletId,
        axes: std::ops::Range<usize>,
    ) -> TractResult<OutletId> {
        let shape = self.shape(value);
        let merged = dims::product(&shape[axes.clone()])
            .context("the product of its dimensions overflows")?;
        self.reshape(value, &[&shape[..axes.start], &[merged], &shape[axes.end..]].concat())
    }

    /// Repeats a value's axes of length 1, and adds leading ones, to give this shape.
    pub fn expand(&mut self, value: OutletId, to: &[TDim]) -> TractResult<OutletId> {
        let value = self.with_rank(value, to.len())?;
        let from = self.shape(value);
        let others = to.iter().cloned().enumerate().filter(|(axis, _)| !from[*axis].is_one());
        let value = self.fit_axes(value, Fitting::Broadcast, others.collect::<Vec<_>>())?;
        if *self.shape(value) == *to {
            return Ok(value);
        }
        check_shape(self.datum_type(value), to)?;
        let value = self.after_definers(value, to)?;
        self.wire(MultiBroadcastTo::new(to.into()), &[value])
    }

    /// A tensor of this shape whose every element is `number`.
    pub fn full(
        &mut self,
        number: f64,
        datum_type: DatumType,
        shape: &[TDim],
    ) -> TractResult<OutletId> {
        let scalar = self.scalar(number, datum_type)?;
        self.expand(scalar, shape)
    }

    /// The `i64` numbers from 0 to `len - 1`.
    pub fn positions(&mut self, len: &TDim) -> TractResult<OutletId> {
        let [start, limit, step] =
            [&0.into(), len, &1.into()].map(|bound| self.dim_as(bound, DatumType::I64));
        self.compute(Computation::Range, &[start?, limit?, step?], [Some(len.clone())])
    }

    /// The part of an axis from `start` to `end`, where `0 <= start <= end <= length`.
    pub fn slice(
        &mut self,
        value: OutletId,
        axis: usize,
        start: impl ToDim,
        end: impl ToDim,
    ) -> TractResult<OutletId> {
        let (start, end) = (dims::reduced(start.to_dim()), dims::reduced(end.to_dim()));
        if start == 0.into() && end == self.dim(value, axis)? {
            return Ok(value);
        }
        let len = dims::sub(&end, &start);
        if len.as_ref().is_some_and(|len| *len != 0.into()) {
            let value = self.after_definers(value, [&start, &end])?;
            return self.wire(Slice { axis, start, end }, &[value]);
        }
        let [start, end, axes, step] =
            [start, end, axis.into(), 1.into()].map(|dim| self.dims(&[dim]));
        let mut shape: TVec<_> = self.shape(value).into_iter().map(Some).collect();
        shape[axis] = len;
        self.compute(Computation::Slice, &[value, start?, end?, axes?, step?], shape)
    }

    /// An axis in reverse order.
    pub fn flip(&mut self, value: OutletId, axis: usize) -> TractResult<OutletId> {
        let [start, end, axes, step] =
            [-1, i64::MIN, axis as i64, -1].map(|number| self.constant(tensor1(&[number])));
        self.compute_like(Computation::Slice, &[value, start?, end?, axes?, step?])
    }

    /// Joins values along one axis. Their other axes must agree.
    pub fn concat(&mut self, parts: &[OutletId], axis: usize) -> TractResult<OutletId> {
        let datum_type = DatumType::super_type_for(parts.iter().map(|&part| self.datum_type(part)));
        let datum_type = datum_type.context("its inputs must have one type")?;
        let rank = parts.iter().map(|&part| self.rank(part)).max().unwrap_or(0);
        // PyTorch lets an empty list stand in for a tensor of any rank.
        let is_empty = |part: &OutletId| {
            self.fact(*part).shape.get(axis.min(self.rank(*part).max(1) - 1)) == Some(&0.into())
        };
        let mut kept: Vec<OutletId> =
            parts.iter().copied().filter(|part| !is_empty(part)).collect();
        if kept.is_empty() {
            kept.extend(parts.iter().find(|&&part| self.rank(part) == rank));
        }
        ensure!(kept.iter().all(|&part| self.rank(part) == rank), "its inputs must have one rank");
        for part in &mut kept {
            *part = self.cast(*part, datum_type)?;
        }
        for other in (0..rank).filter(|&other| other != axis) {
            self.agree(kept.iter_mut().map(|part| (part, other)))?;
        }
        let mut total = TDim::Val(0);
        for part in &mut kept {
            if dims::add(&total, &self.dim(*part, axis)?).is_none() {
                *part = self.with_new_symbols(*part, |own, _| own == axis)?;
            }
            total += self.dim(*part, axis)?;
        }

        match kept[..] {
            [only] => Ok(only),

            _ => self.wire(TypedConcat::new(axis), &kept),
        }
    }
}
