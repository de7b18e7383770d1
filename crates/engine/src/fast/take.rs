//! Gather.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::array::Gather;

use super::{Fast, Inner, Method, Packs, are_f32, elements};
use crate::gemm::Packed;
use crate::graph::{fact, set_inputs};
use crate::output::filled;

pub(super) fn method(
    op: &dyn Op,
    inputs: &[&TypedFact],
    output: &TypedFact,
) -> Option<Arc<dyn Method>> {
    let gather = op.downcast_ref::<Gather>().filter(|_| are_f32(&[inputs[0], output]))?;
    (inputs[1].datum_type == DatumType::I64).then(|| Arc::new(Take { axis: gather.axis }) as _)
}

/// Lets a Gather read its table from the copy that a product has packed, as tied embeddings have one.
pub(crate) fn take_from_packed(
    model: &mut TypedModel,
    id: usize,
    packs: &Packs,
) -> TractResult<()> {
    let node = model.node(id);
    if let (Some(fast), Some(Gather { axis: 0, .. })) =
        (node.op_as::<Fast>(), node.original().downcast_ref())
        && let Some(table) = packs.get(&(node.inputs[0], [0, 1]))
        && let Some(&[rows, width]) = fact(model, node.inputs[0]).shape.as_concrete()
    {
        let method = Arc::new(TakePacked { table: table.clone(), rows, width });
        let (op, indices) = (Fast { method, ..fast.clone() }, node.inputs[1]);
        model.node_mut(id).op = Box::new(op);
        set_inputs(model, id, &[indices]);
    }
    Ok(())
}

/// The indices, if they are within an axis of this length.
fn checked(indices: &Tensor, len: usize) -> TractResult<impl Iterator<Item = usize> + Clone> {
    let (indices, len) = (elements::<i64>(indices)?, len as i64);
    if let Some(index) = indices.iter().find(|index| !(-len..len).contains(index)) {
        bail!("the index {index} is beyond an axis of length {len}");
    }
    Ok(indices.iter().map(move |&index| (if index < 0 { index + len } else { index }) as usize))
}

#[derive(Debug)]
struct TakePacked {
    table: Arc<Packed>,
    rows: usize,
    width: usize,
}

impl Method for TakePacked {
    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let indices = checked(&inputs[0], self.rows)?;
        let fill = |out: &mut [MaybeUninit<f32>]| {
            for (row, index) in out.chunks_mut(self.width).zip(indices) {
                row.iter_mut()
                    .zip(self.table.column(index))
                    .for_each(|(out, value)| _ = out.write(value));
            }
            Ok(())
        };
        // SAFETY: there is one row for each index.
        unsafe { filled(&[inputs[0].shape(), &[self.width]].concat(), fill) }
    }
}

/// tract's Gather.
#[derive(Debug)]
struct Take {
    axis: usize,
}

impl Method for Take {
    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let (before, rest) = inputs[0].shape().split_at(self.axis);
        let (values, len, after) = (elements::<f32>(&inputs[0])?, rest[0], &rest[1..]);
        let indices = checked(&inputs[1], len)?;
        let shape: TVec<usize> =
            before.iter().chain(inputs[1].shape()).chain(after).copied().collect();
        let slice: usize = after.iter().product();
        let fill = |out: &mut [MaybeUninit<f32>]| {
            for (out, values) in
                out.chunks_mut(inputs[1].len() * slice).zip(values.chunks(len * slice))
            {
                for (out, index) in out.chunks_mut(slice).zip(indices.clone()) {
                    out.write_copy_of_slice(&values[index * slice..][..slice]);
                }
            }
            Ok(())
        };
        // SAFETY: there is one slice for each index, in each block before the axis.
        unsafe { filled(&shape, fill) }
    }
}
