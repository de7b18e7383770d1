//! Ops that only rearrange.
#![allow(unsafe_code)]

use std::any::Any;
use std::mem::MaybeUninit;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::array::{MultiBroadcastTo, Slice, TypedConcat};

use super::{Fast, Inner, Method, Replacement, are_f32, elements, has_one_reader};
use crate::copies::{gathered, owned, permuted};
use crate::limit::Limit;
use crate::output::{filled, in_parts};
use crate::walk::Walk;

pub(super) fn method(
    op: &dyn Op,
    inputs: &[&TypedFact],
    output: &TypedFact,
) -> Option<Arc<dyn Method>> {
    if !are_f32(&[inputs.first()?, output]) {
        return None;
    } else if let Some(&AxisOp::Move(from, to)) = op.downcast_ref() {
        return Some(Arc::new(MoveAxis { from, to }));
    } else if let Some(&TypedConcat { axis }) = op.downcast_ref() {
        return are_f32(inputs).then(|| Arc::new(Concat { axis }) as _);
    } else if let Some(slice) = op.downcast_ref::<Slice>() {
        return Some(Arc::new(Part(slice.clone())));
    } else if let Some(MultiBroadcastTo { shape }) = op.downcast_ref() {
        return (inputs[0].rank() == shape.rank())
            .then(|| Arc::new(Broadcast(shape.to_tvec())) as _);
    }
    None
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
                next.push(match dim {
                    _ if added.len() == 1 && *removed > 0 => volume,
                    &TDim::Val(len) => len.try_into()?,
                    _ => dim.eval_to_i64(ctx.symbols)?.try_into()?,
                });
            }
            let new = &next[*at..];
            let fits =
                new.iter().try_fold(1usize, |len, &dim| len.checked_mul(dim)) == Some(volume);
            ensure!(fits, "axes of the lengths {old:?} cannot become {new:?}");
            next.extend_from_slice(after);
            shape = next;
        }
        owned(x)?.into_shape(&shape)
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
        let x = args_1!(inputs);
        let mut axes: TVec<usize> = (0..x.rank()).filter(|&axis| axis != self.from).collect();
        axes.insert(self.to, self.from);
        permuted(x, &axes)
    }
}

fn length(dim: &TDim, ctx: &EvalContext) -> TractResult<usize> {
    let len = dim.eval_to_i64(ctx.symbols)?;
    usize::try_from(len).ok().with_context(|| format!("the length {dim} is {len}"))
}

#[derive(Debug)]
struct Part(Slice);

impl Method for Part {
    fn eval(&self, ctx: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let (Slice { axis, start, end }, x) = (&self.0, &inputs[0]);
        let (start, end, mut shape) =
            (length(start, ctx)?, length(end, ctx)?, TVec::from_slice(x.shape()));
        ensure!(
            start <= end && end <= shape[*axis],
            "the range {start}..{end} is beyond an axis of length {}",
            shape[*axis]
        );
        shape[*axis] = end - start;
        let mut walk = Walk::default();
        shape
            .iter()
            .zip(x.strides())
            .for_each(|(&len, &stride)| walk.push((len, [stride as usize])));
        gathered(
            elements(x)?.get(start * x.strides()[*axis] as usize..).unwrap_or_default(),
            &shape,
            &walk,
        )
    }

    fn symbols(&self) -> TVec<Symbol> {
        [&self.0.start, &self.0.end].into_iter().flat_map(TDim::symbols).collect()
    }
}

#[derive(Debug)]
struct Broadcast(TVec<TDim>);

impl Method for Broadcast {
    fn eval(&self, ctx: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let shape = self.0.iter().map(|dim| length(dim, ctx)).collect::<TractResult<TVec<_>>>()?;
        let (x, mut walk) = (&inputs[0], Walk::default());
        Limit::NONE.check_room(DatumType::F32, &shape)?;
        for ((&len, &own), &stride) in shape.iter().zip(x.shape()).zip(x.strides()) {
            ensure!(
                own == 1 || own == len,
                "the shape {:?} does not broadcast to {shape:?}",
                x.shape()
            );
            walk.push((len, [if own == 1 { 0 } else { stride as usize }]));
        }
        gathered(elements(x)?, &shape, &walk)
    }

    fn symbols(&self) -> TVec<Symbol> {
        self.0.iter().flat_map(TDim::symbols).collect()
    }
}

#[derive(Debug)]
struct Concat {
    axis: usize,
}

impl Method for Concat {
    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let (axis, mut shape) = (self.axis, TVec::from_slice(inputs[0].shape()));
        let fits = |own: &[usize]| {
            own.len() == shape.len()
                && own[..axis] == shape[..axis]
                && own[axis + 1..] == shape[axis + 1..]
        };
        ensure!(
            inputs.iter().all(|input| fits(input.shape())),
            "the shapes {:?} cannot be joined along the axis {axis}",
            Vec::from_iter(inputs.iter().map(|input| input.shape()))
        );
        shape[axis] = inputs.iter().map(|input| input.shape()[axis]).sum();
        let block = |shape: &[usize]| shape[axis..].iter().product::<usize>();
        let parts = inputs.iter().map(|input| Ok((elements::<f32>(input)?, block(input.shape()))));
        let (parts, whole) = (parts.collect::<TractResult<TVec<_>>>()?, block(&shape));
        let fill = |out: &mut [MaybeUninit<f32>]| {
            in_parts(out, |first, mut out| {
                let (mut index, mut skipped) = (first / whole, first % whole);
                while !out.is_empty() {
                    for &(values, len) in &parts {
                        let from = skipped.min(len);
                        let (piece, rest) = out.split_at_mut(out.len().min(len - from));
                        piece.write_copy_of_slice(
                            &values[(index * len + from).min(values.len())..][..piece.len()],
                        );
                        (out, skipped) = (rest, skipped - from);
                    }
                    index += 1;
                }
            })
        };
        // SAFETY: the loop goes on until its part is full.
        unsafe { filled(&shape, fill) }
    }
}
