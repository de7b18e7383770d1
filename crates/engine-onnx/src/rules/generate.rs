//! Ops that make a tensor from a shape or from a few numbers.

use tract_onnx::tract_hir::internal::*;
use tract_random_engine::computations::Computation;
use tract_random_engine::dims;

use super::Rule::One;
use super::layout::expand;
use super::products::einsum;
use super::{Rules, per_channel};
use crate::Builder;
use crate::call::Call;

pub(super) const RULES: Rules = &[
    ("ConstantOfShape", One(constant_of_shape)),
    ("Range", One(|b, call| range(b, call.required()?))),
    ("EyeLike", One(eye_like)),
    ("OneHot", One(one_hot)),
    ("AffineGrid", One(affine_grid)),
];

impl Builder<'_> {
    /// A tensor of the shape that `shape` holds, whose every element is the scalar `value`.
    pub fn fill(&mut self, value: OutletId, shape: OutletId) -> TractResult<OutletId> {
        expand(self, value, shape)
    }
}

fn constant_of_shape(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let value = b.constant(call.value().cloned().unwrap_or(rctensor0(0f32)))?;
    let value = b.as_scalar(value).context("its value must have one element")?;
    b.fill(value, call.input(0)?)
}

fn range(b: &mut Builder, mut bounds: [OutletId; 3]) -> TractResult<OutletId> {
    let datum_type = DatumType::super_type_for(bounds.map(|bound| b.datum_type(bound)))
        .context("its inputs must have one type")?;
    for bound in &mut bounds {
        *bound = b.as_scalar(*bound).and_then(|scalar| b.cast(scalar, datum_type))?;
    }
    let len = || {
        let [start, limit, delta] = bounds.map(|bound| b.known(bound)?.pop()?);
        let delta = delta?.as_i64().filter(|delta| (1..1 << 31).contains(&delta.unsigned_abs()))?;
        let span =
            if delta > 0 { dims::sub(&limit?, &start?) } else { dims::sub(&start?, &limit?) }?;
        dims::div_ceil(
            &if b.is_length(&span) { span } else { dims::max(&span, &0.into()) },
            delta.abs(),
        )
    };
    b.compute(Computation::Range, &bounds, [len()])
}

fn eye_like(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let x = call.input(0)?;
    let [rows, columns] = &b.shape(x)[..] else { bail!("its input must have rank 2") };
    let (rows, columns) = (b.positions(rows)?, b.positions(columns)?);
    let rows = b.unsqueeze(rows, &[1])?;
    let shifted = b.add(rows, call.int("k", 0)? as f64)?;
    let on_diagonal = b.equal(shifted, columns)?;
    b.cast(on_diagonal, call.get("dtype")?.unwrap_or(b.datum_type(x)))
}

fn one_hot(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [indices, depth, values] = call.required()?;
    let axis = call.axis(-1, b.rank(indices) + 1)?;
    let (indices, depth) = (b.cast(indices, DatumType::I64)?, b.cast(depth, DatumType::I64)?);
    let [zero, one] = [0.0, 1.0].map(|number| b.scalar(number, DatumType::I64));
    let classes = range(b, [zero?, depth, one?])?;

    // An index that is out of range even from the end matches no class.
    let depth = b.as_scalar(depth)?;
    let (from_end, wrapped) = (b.less(indices, 0.0)?, b.add(indices, depth)?);
    let indices = b.select(from_end, wrapped, indices)?;
    let indices = b.unsqueeze(indices, &[axis])?;
    let classes = per_channel(b, classes, indices, axis)?;
    let is_hot = b.equal(indices, classes)?;

    let values = b.fit_shape(values, &[2.into()])?;
    let [off, on] = [0, 1].map(|at| b.slice(values, 0, at, at + 1));
    b.select(is_hot, on?, off?)
}

fn affine_grid(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [theta, size] = call.required()?;
    let (datum_type, rank) = (b.datum_type(theta), b.list(size, "size")?.len());
    ensure!(rank == 4 || rank == 5, "its size must have 4 or 5 numbers");
    let theta = b.fit_shape(theta, &[b.dim(theta, 0)?, (rank - 2).into(), (rank - 1).into()])?;

    // Homogeneous coordinates, with the last axis's first.
    let mut coordinates = Vec::new();
    for axis in (2..rank).rev() {
        let len = match b.list(size, "size")?.swap_remove(axis) {
            Some(len) => b.dims(&[len])?,
            None => b.slice(size, 0, axis, axis + 1)?,
        };
        let [zero, one] = [0.0, 1.0].map(|number| b.scalar(number, b.datum_type(len)));
        let steps = range(b, [zero?, len, one?])?;
        let (steps, len) = (b.cast(steps, datum_type)?, b.cast(len, datum_type)?);
        // Pixel i lies at (2i - (n - 1)) / n, or with aligned corners at (2i - (n - 1)) / (n - 1).
        let (twice, last) = (b.mul(steps, 2.0)?, b.sub(len, 1.0)?);
        let (offset, width) = match call.flag("align_corners", false)? {
            true => b.max(last, 1.0).map(|width| (width, width))?,
            false => (last, len),
        };
        let centred = b.sub(twice, offset)?;
        let line = b.div(centred, width)?;
        coordinates.push(
            b.unsqueeze(line, &Vec::from_iter((0..rank - 1).filter(|&other| other + 2 != axis)))?,
        );
    }
    let mut shape = coordinates
        .iter()
        .enumerate()
        .rev()
        .map(|(index, &line)| b.dim(line, rank - 3 - index))
        .collect::<TractResult<Vec<_>>>()?;
    shape.push(1.into());
    coordinates.push(b.scalar(1.0, datum_type)?);
    let columns = coordinates
        .into_iter()
        .map(|column| b.expand(column, &shape))
        .collect::<TractResult<Vec<_>>>()?;
    let points = b.concat(&columns, rank - 2)?;
    einsum(b, if rank == 4 { "hwk,nck->nhwc" } else { "dhwk,nck->ndhwc" }, &[points, theta])
}
