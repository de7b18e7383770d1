//! Finds products and convolutions of quantised values, which a graph spells out in floats.
//!
//! An importer puts a [`Barrier`] on weights of bytes, so that they are still bytes when we get here.

use std::collections::hash_map::Entry;

use tract_nnef::internal::*;
use tract_nnef::tract_core::dyn_clone::clone_box;
use tract_nnef::tract_core::ops::cast::{Cast, cast};
use tract_nnef::tract_core::ops::cnn::{Conv, KernelFormat};
use tract_nnef::tract_core::ops::einsum::EinSum;
use tract_nnef::tract_core::ops::math::{self, Mul, Sub};
use tract_nnef::tract_core::ops::nn::DataFormat;

use crate::computations::Computation;
use crate::fast::{BlockProduct, IntegerConvolution, IntegerProduct, zero_points};
use crate::graph::{add, add_constant, fact, has_one_reader, replace};
use crate::ops::{Barrier, Computed, Fast, Method, is_binary};
use crate::sealed::Inner;

/// The value before any changes of axes, and those changes in their order. NNEF adds them around a product.
fn before_moves(model: &TypedModel, mut value: OutletId) -> (OutletId, Vec<AxisOp>) {
    let mut moves = Vec::new();
    while let Some(op) = model.node(value.node).inner_as::<AxisOp>() {
        moves.insert(0, op.clone());
        value = model.node(value.node).inputs[0];
    }
    (value, moves)
}

fn with_moves(
    model: &mut TypedModel,
    name: &str,
    value: OutletId,
    moves: &[AxisOp],
) -> TractResult<OutletId> {
    moves.iter().try_fold(value, |value, op| Ok(add(model, name, op.clone(), &[value])?[0]))
}

/// An operand that is `(cast(bytes) - zero) * scale`, with some changes of axes after that.
struct Dequantised {
    bytes: OutletId,
    zero: Option<OutletId>,
    scale: Option<OutletId>,
    moves: Vec<AxisOp>,
}

impl Dequantised {
    fn of(model: &TypedModel, value: OutletId) -> Option<Self> {
        let (mut value, moves) = before_moves(model, value);
        let shape = &fact(model, value).shape;
        let [scale, zero] = [is_binary::<Mul>, is_binary::<Sub>].map(|is_op| {
            let node = Some(model.node(value.node)).filter(|node| is_op(node.inner()))?;
            value = node.inputs[0];
            Some(node.inputs[1])
        });
        let bytes = Some(model.node(value.node)).filter(|node| node.op_is::<Cast>())?.inputs[0];
        let are_bytes = matches!(fact(model, bytes).datum_type, DatumType::U8 | DatumType::I8);
        (are_bytes && fact(model, bytes).shape == *shape).then_some(Dequantised {
            bytes,
            zero,
            scale,
            moves,
        })
    }

    /// Whether it has one scale, and one zero point that is a byte of its own type.
    fn is_per_tensor(&self, model: &TypedModel) -> bool {
        let (datum_type, mut terms) =
            (fact(model, self.bytes).datum_type, self.zero.iter().chain(&self.scale));
        let is_byte = |zero: OutletId| match (
            &fact(model, zero).konst,
            model.node(before_moves(model, zero).0.node),
        ) {
            (Some(zero), _) => zero_points(zero, datum_type).is_some(),
            (None, node) => {
                node.op_is::<Cast>() && fact(model, node.inputs[0]).datum_type == datum_type
            }
        };
        terms.all(|&term| fact(model, term).shape.iter().all(TDim::is_one))
            && self.zero.is_none_or(is_byte)
    }

    /// Constant bytes after their moves, with zero points and scales that vary along `axis` at most.
    fn weights(
        &self,
        model: &TypedModel,
        axis: usize,
    ) -> Option<(Arc<Tensor>, Vec<i32>, Option<Tensor>)> {
        let moved = |value: OutletId| {
            let mut tensor = fact(model, value).konst.clone()?;
            for op in &self.moves {
                // Only the weights themselves have the lengths that a reshape names.
                if matches!(op, AxisOp::Reshape(..)) && tensor.datum_type().is_float() {
                    return None;
                }
                op.change_tensor(Arc::make_mut(&mut tensor), true).ok()?;
            }
            Some(tensor)
        };
        let per_channel = |value: OutletId| match &fact(model, value).konst {
            Some(single) if single.len() == 1 => Some(Tensor::clone(single)),
            _ => moved(value)
                .filter(|list| list.len() == list.shape()[axis])
                .map(Arc::unwrap_or_clone),
        };
        let barrier = Some(model.node(self.bytes.node))
            .filter(|node| node.op_is::<Barrier>() && node.inputs.len() == 1)?;
        let bytes = moved(barrier.inputs[0]).filter(|bytes| bytes.len() > 0)?;
        let zeros = self
            .zero
            .map_or(Some(vec![0]), |zero| zero_points(&per_channel(zero)?, bytes.datum_type()))?;
        Some((bytes, zeros, self.scale.map_or(Some(None), |scale| per_channel(scale).map(Some))?))
    }
}

/// For a product of an input with a matrix of weights: the axes of the weights that are summed over and that
/// give the columns. The input must end with the former, and the result be its rows with the latter.
fn matrix_axes(model: &TypedModel, node: &TypedNode, weights: usize) -> Option<[usize; 2]> {
    let op =
        node.inner_as::<EinSum>().filter(|op| op.q_params.is_none() && node.inputs.len() == 2)?;
    let (terms, results) = op.axes.to_strs();
    let long_axes = |labels: &str, value: OutletId| {
        String::from_iter(
            labels
                .chars()
                .zip(fact(model, value).shape.iter())
                .filter(|(_, len)| !len.is_one())
                .map(|(label, _)| label),
        )
    };
    let (x, matrix) = (&terms[1 - weights], long_axes(&terms[weights], node.inputs[weights]));
    let (depth, column) = (x.chars().last()?, results[0].chars().last()?);
    let rows = long_axes(&x[..x.len() - 1], node.inputs[1 - weights]);
    let is_matrix = matrix.chars().all(|label| label == depth || label == column)
        && !x.contains(column)
        && !results[0].contains(depth);
    let axes = [terms[weights].find(depth)?, terms[weights].find(column)?];
    let is_whole = fact(model, node.inputs[weights]).shape[axes[0]]
        == fact(model, node.inputs[1 - weights]).shape[x.len() - 1];
    (is_matrix
        && is_whole
        && rows == long_axes(&results[0][..results[0].len() - 1], node.id.into()))
    .then_some(axes)
}

/// Adds a method in the place of a product or a convolution, and gives its result in that node's shape.
fn add_method(
    model: &mut TypedModel,
    node: &TypedNode,
    method: Arc<dyn Method>,
    inputs: &[OutletId],
    datum_type: DatumType,
) -> TractResult<OutletId> {
    let (shape, x) = (node.outputs[0].fact.shape.to_tvec(), &fact(model, inputs[0]).shape);
    let own: TVec<TDim> = match node.inner_is::<Conv>() {
        true => shape.clone(),
        false => x[..x.len() - 1].iter().chain(shape.last()).cloned().collect(),
    };
    let op = Fast { replaced: clone_box(node.inner()), fact: datum_type.fact(&own), method };
    let result = add(model, &node.name, op, inputs)?[0];
    if own == shape {
        Ok(result)
    } else {
        Ok(add(model, &node.name, AxisOp::Reshape(0, own, shape), &[result])?[0])
    }
}

/// Weights whose other axes have the length 1, in the shape `[depth, columns]`.
fn as_matrix(bytes: Arc<Tensor>, depth: usize, column: usize) -> TractResult<Arc<Tensor>> {
    let shape = [bytes.shape()[depth], bytes.shape()[column]];
    Ok(match depth < column {
        true if bytes.rank() == 2 => bytes,
        true => bytes.into_tensor().into_shape(&shape)?.into(),
        false => bytes.into_tensor().move_axis(depth, column)?.into_shape(&shape)?.into(),
    })
}

/// Weights that are packed already, since layers may share them: by their constant, its moves, their zero
/// points, and their axes.
pub(super) type Packed =
    HashMap<(OutletId, Vec<AxisOp>, Vec<i32>, [usize; 2]), Arc<IntegerProduct>>;

/// Gives a product or a convolution of bytes the integer instructions.
pub(super) fn use_integers(
    model: &mut TypedModel,
    id: usize,
    packed: &mut Packed,
) -> TractResult<()> {
    let node = model.node(id);
    // The sums would overflow an `f16` before they are scaled.
    if node.outputs.iter().any(|output| output.fact.datum_type == DatumType::F16) {
        return Ok(());
    }
    let conv = node.inner_as::<Conv>().filter(|op| {
        op.q_params.is_none()
            && op.kernel_fmt == KernelFormat::OIHW
            && op.pool_spec.data_format == DataFormat::NCHW
            && op.pool_spec.rank() > 0
    });
    let found = [1, 0].into_iter().find_map(|slot| {
        let axes = if conv.is_some() {
            (slot == 1).then_some([1, 0])
        } else {
            matrix_axes(model, node, slot)
        }?;
        let x = Dequantised::of(model, node.inputs[1 - slot]).filter(|x| x.is_per_tensor(model))?;
        let stored = Dequantised::of(model, node.inputs[slot])?;
        let weights = stored.weights(model, axes[1])?;
        // A longer sum of products of bytes might not fit in 32 bits.
        (weights.0.len() / weights.0.shape()[axes[1]] <= 1 << 15)
            .then_some((x, stored, weights, axes))
    });
    let Some((x, stored, (bytes, zeros, scales), [depth, column])) = found else { return Ok(()) };
    let (conv, node) = (conv.cloned(), node.clone());
    let (name, output) = (&node.name, &node.outputs[0].fact);
    let zero = x.zero.map_or_else(|| add_constant(model, name, tensor0(0i32)), Ok)?;
    let inputs = [with_moves(model, name, x.bytes, &x.moves)?, zero];
    let (sums, channel_axis) = if let Some(op) = &conv {
        let method = IntegerConvolution::new(&op.pool_spec, op.group, &bytes, &zeros);
        (add_method(model, &node, Arc::new(method), &inputs, DatumType::I32)?, 1)
    } else {
        let key =
            (model.node(stored.bytes.node).inputs[0], stored.moves, zeros.clone(), [depth, column]);
        let method = match packed.entry(key) {
            Entry::Occupied(found) => found.get().clone(),
            Entry::Vacant(place) => {
                let matrix = as_matrix(bytes, depth, column)?;
                place.insert(Arc::new(IntegerProduct::new(&matrix, &zeros)?)).clone()
            }
        };
        (add_method(model, &node, method, &inputs, DatumType::I32)?, output.rank() - 1)
    };
    let bias = node.inputs.get(2).copied().filter(|&bias| {
        !fact(model, bias).konst.as_ref().is_some_and(|bias| bias.is_all_zero().unwrap_or(false))
    });
    // MatMulInteger and ConvInteger want the sums themselves.
    if x.scale.is_none() && scales.is_none() && bias.is_none() && has_one_reader(model, id.into()) {
        let (mut last, mut moves) = (model.node(node.outputs[0].successors[0].node), Vec::new());
        while let Some(op) =
            last.inner_as::<AxisOp>().filter(|_| has_one_reader(model, last.id.into()))
        {
            moves.push(op.clone());
            last = model.node(last.outputs[0].successors[0].node);
        }
        if last.op_as::<Cast>().is_some_and(|op| op.to == DatumType::I32) {
            let (last, moved) = (last.id, with_moves(model, name, sums, &moves)?);
            replace(model, last, &[moved]);
            return Ok(());
        }
    }
    let mut result = add(model, name, cast(output.datum_type), &[sums])?[0];
    let scales = scales.map(|scales| add_constant(model, name, scales)).transpose()?;
    for (op, term) in [(math::mul(), x.scale), (math::mul(), scales), (math::add(), bias)] {
        let Some(term) = term else { continue };
        let (from, mut to) =
            (fact(model, term).shape.to_tvec(), tvec![TDim::Val(1); output.rank()]);
        to[channel_axis] = from.iter().product();
        let term = add(model, name, AxisOp::Reshape(0, from, to), &[term])?[0];
        result = add(model, name, op, &[result, term])?[0];
    }
    replace(model, id, &[result]);
    Ok(())
}

/// Lets a product read weights in blocks as they are stored.
pub(super) fn use_blocks(model: &mut TypedModel, id: usize) -> TractResult<()> {
    let node = model.node(id);
    let computation =
        |value: OutletId| Some(&model.node(value.node).op_as::<Computed>()?.computation);
    let found = [1, 0].into_iter().find_map(|slot| {
        let [depth, column] = matrix_axes(model, node, slot)?;
        let (weights, moves) = before_moves(model, node.inputs[slot]);
        let &Computation::DequantizeBlocks(blocks) = computation(weights)? else { return None };
        let axis = |axis: usize| moves.iter().try_fold(axis, |axis, op| op.transform_axis(axis));
        let stored =
            model.node(weights.node).inputs.iter().map(|&input| fact(model, input).konst.clone());
        let stored: Vec<_> = stored.collect::<Option<_>>()?;
        let weights = fact(model, weights);
        let fits = weights.rank() == 2
            && weights.datum_type == DatumType::F32
            && !weights.shape.contains(&0.into());
        (fits && [axis(1)?, axis(0)?] == [depth, column]).then_some((
            node.inputs[1 - slot],
            blocks,
            stored,
        ))
    });
    let Some((mut x, blocks, stored)) = found else { return Ok(()) };
    let (rounded, moves) = before_moves(model, x);
    let last_axis = |value: OutletId| fact(model, value).rank() - 1;
    let rounds_input = computation(rounded) == Some(&Computation::RoundBlocks)
        && blocks.take_rounded_input()
        && moves.iter().try_fold(last_axis(rounded), |axis, op| op.transform_axis(axis))
            == Some(last_axis(x));
    let node = node.clone();
    if rounds_input {
        x = with_moves(model, &node.name, model.node(rounded.node).inputs[0], &moves)?;
    }
    let method = BlockProduct::new(blocks, [&stored[0], &stored[1], &stored[2]], rounds_input)?;
    let result = add_method(model, &node, Arc::new(method), &[x], DatumType::F32)?;
    replace(model, id, &[result]);
    Ok(())
}

/// Turns the quantised weights that no method has taken into floats, so that no run has to.
pub(super) fn fold_weights(model: &mut TypedModel, id: usize) -> TractResult<()> {
    let node = model.node(id);
    let unpacks = node
        .op_as::<Computed>()
        .is_some_and(|op| matches!(op.computation, Computation::DequantizeBlocks(_)));
    let mut pending = Vec::from_iter(
        (unpacks || node.op_is::<Barrier>() && node.inputs.len() == 1).then_some(id),
    );
    while let Some(next) = pending.pop() {
        let node = model.node(next);
        let inputs =
            node.inputs.iter().map(|&input| Some(fact(model, input).konst.clone()?.into_tvalue()));
        let Some(inputs) = inputs.collect::<Option<TVec<_>>>().filter(|inputs| !inputs.is_empty())
        else {
            continue;
        };
        let largest = inputs.iter().map(|input| input.len()).max().unwrap_or(0);
        let values = match &node.outputs[..] {
            _ if next == id => Some(node.op.eval(&EvalContext::out_of_plan(), inputs)?),
            [output] if output.fact.shape.volume().as_usize().is_some_and(|len| len <= largest) => {
                node.op.eval_out_of_plan(inputs)?
            }
            _ => None,
        };
        let Some(mut values) = values else { continue };
        pending.extend(node.outputs[0].successors.iter().map(|reader| reader.node));
        let constant = add_constant(model, &node.name.clone(), values.remove(0).into_arc_tensor())?;
        replace(model, next, &[constant]);
    }
    Ok(())
}
