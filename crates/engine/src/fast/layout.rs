//! Ops that only rearrange.
#![allow(unsafe_code)]

use std::any::Any;
use std::mem::MaybeUninit;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::array::Gather;

use super::elementwise::spread;
use super::walk::Walk;
use super::{Fast, Inner, Method, Replacement, are_f32, elements, has_one_reader};
use crate::output::filled;

pub(super) fn method(
    op: &dyn Op,
    inputs: &[&TypedFact],
    output: &TypedFact,
) -> Option<Arc<dyn Method>> {
    if !are_f32(&[inputs.first()?, output]) {
        return None;
    } else if let Some(&AxisOp::Move(from, to)) = op.downcast_ref() {
        return Some(Arc::new(MoveAxis { from, to }));
    }
    let gather = op.downcast_ref::<Gather>()?;
    (inputs[1].datum_type == DatumType::I64).then(|| Arc::new(Take { axis: gather.axis }) as _)
}

/// One change of shape: the axes from `at` on, `removed` in number, become `added`.
#[derive(Debug, Clone)]
struct Splice {
    at: usize,
    removed: usize,
    added: TVec<TDim>,
}

/// Changes of shape in a row, which keep the order of the elements.
#[derive(Debug, Clone, Default)]
struct Reshape(Vec<Splice>);

/// The method of a node that changes a shape. It takes in those that come just before it.
pub(super) fn reshaping(model: &TypedModel, node: &TypedNode) -> Option<Replacement> {
    let splice = match node.inner_as::<AxisOp>()? {
        &AxisOp::Add(at) => Splice { at, removed: 0, added: tvec![1.into()] },
        &AxisOp::Rm(at) => Splice { at, removed: 1, added: tvec![] },
        AxisOp::Reshape(at, from, to) => Splice { at: *at, removed: from.len(), added: to.clone() },
        AxisOp::Move(..) => return None,
    };
    let before = model.node(node.inputs[0].node);
    let earlier =
        before.op_as::<Fast>().and_then(|op| (&*op.method as &dyn Any).downcast_ref::<Reshape>());
    let (mut all, inputs) = match earlier.filter(|_| has_one_reader(model, node.inputs[0])) {
        Some(earlier) => (earlier.clone(), &before.inputs),
        None => (Reshape::default(), &node.inputs),
    };
    all.0.push(splice);
    Some((Arc::new(all), inputs.clone()))
}

impl Method for Reshape {
    fn eval(&self, ctx: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let x = args_1!(inputs);
        let mut shape = TVec::from_slice(x.shape());
        for Splice { at, removed, added } in &self.0 {
            let (before, rest) = shape.split_at(*at);
            let (old, after) = rest.split_at(*removed);
            let (volume, mut next) = (old.iter().product::<usize>(), TVec::from_slice(before));
            for dim in added {
                next.push(if added.len() == 1 && *removed > 0 {
                    volume
                } else {
                    usize::try_from(dim.eval_to_i64(ctx.symbols)?)?
                });
            }
            let new = &next[*at..];
            let fits =
                new.iter().try_fold(1usize, |len, &dim| len.checked_mul(dim)) == Some(volume);
            ensure!(fits, "axes of the lengths {old:?} cannot become {new:?}");
            next.extend_from_slice(after);
            shape = next;
        }
        x.into_tensor().into_shape(&shape)
    }

    fn symbols(&self) -> TVec<Symbol> {
        self.0.iter().flat_map(|splice| &splice.added).flat_map(TDim::symbols).collect()
    }

    fn only_reshapes(&self) -> bool {
        true
    }
}

#[derive(Debug)]
struct MoveAxis {
    from: usize,
    to: usize,
}

impl Method for MoveAxis {
    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        /// Beyond the first cache, tract's transposition in blocks is the faster.
        const LARGEST: usize = 8192;
        let x = args_1!(inputs);
        let mut axes: TVec<usize> = (0..x.rank()).filter(|&axis| axis != self.from).collect();
        axes.insert(self.to, self.from);
        let (shape, mut walk): (TVec<usize>, _) =
            (axes.iter().map(|&axis| x.shape()[axis]).collect(), Walk::default());
        axes.iter().for_each(|&axis| walk.push((x.shape()[axis], [x.strides()[axis] as usize])));
        let (_, [step]) = walk.inner();
        if x.len() > LARGEST && step > 1 {
            return x.into_tensor().move_axis(self.from, self.to);
        }
        let values = elements::<f32>(&x)?;
        let fill = |out: &mut [MaybeUninit<f32>]| {
            walk.rows(0, out, |row, [at]| spread(row, &values[at..], step));
            Ok(())
        };
        // SAFETY: the rows of the walk cover the shape.
        unsafe { filled(&shape, fill) }
    }
}

/// tract's Gather.
#[derive(Debug)]
struct Take {
    axis: usize,
}

impl Method for Take {
    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let (values, indices) = (elements::<f32>(&inputs[0])?, elements::<i64>(&inputs[1])?);
        let (before, rest) = inputs[0].shape().split_at(self.axis);
        let (len, after) = (rest[0] as i64, &rest[1..]);
        if let Some(index) = indices.iter().find(|index| !(-len..len).contains(index)) {
            bail!("the index {index} is beyond an axis of length {len}");
        }
        let shape: TVec<usize> =
            before.iter().chain(inputs[1].shape()).chain(after).copied().collect();
        let slice: usize = after.iter().product();
        let fill = |out: &mut [MaybeUninit<f32>]| {
            for (out, values) in
                out.chunks_mut(indices.len() * slice).zip(values.chunks(len as usize * slice))
            {
                for (out, &index) in out.chunks_mut(slice).zip(indices) {
                    let index = if index < 0 { index + len } else { index };
                    out.write_copy_of_slice(&values[index as usize * slice..][..slice]);
                }
            }
            Ok(())
        };
        // SAFETY: there is one slice for each index, in each block before the axis.
        unsafe { filled(&shape, fill) }
    }
}
