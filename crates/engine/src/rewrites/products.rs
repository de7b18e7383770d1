//! Moves work into a matrix product, or before it.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::array::Slice;
use tract_nnef::tract_core::ops::binary::TypedBinOp;
use tract_nnef::tract_core::ops::cnn::{Conv, KernelFormat, PaddingSpec};
use tract_nnef::tract_core::ops::einsum::EinSum;
use tract_nnef::tract_core::ops::math;
use tract_nnef::tract_core::ops::nn::DataFormat;

use crate::graph::{add, add_constant, facts, has_one_reader, replace};
use crate::sealed::Inner;

/// The node's op, if it is a product of plain floats.
fn product<'m>(model: &TypedModel, node: &'m TypedNode) -> Option<&'m EinSum> {
    let op = node.inner_as::<EinSum>().filter(|op| op.operating_dt.is_float())?;
    facts(model, &node.inputs).ok()?.iter().all(|fact| fact.is_plain()).then_some(op)
}

/// A convolution that only mixes channels is a product, which needs no window laid out.
pub(super) fn replace_pointwise_convolution(model: &mut TypedModel, id: usize) -> TractResult<()> {
    const PLACES: &str = "xyz";
    let node = model.node(id);
    let Some(Conv { pool_spec: spec, kernel_fmt: KernelFormat::OIHW, group: 1, q_params: None }) =
        node.inner_as()
    else {
        return Ok(());
    };
    let is_padded = match &spec.padding {
        PaddingSpec::Explicit(before, after) | PaddingSpec::ExplicitOnnxPool(before, after, _) => {
            before.iter().chain(after).any(|&amount| amount > 0)
        }
        _ => false,
    };
    let is_pointwise =
        spec.kernel_shape.iter().chain(&*spec.strides()).all(|&len| len == 1) && !is_padded;
    let facts = facts(model, &node.inputs)?;
    let (Some(places), Some(weights), Some(bias)) =
        (PLACES.get(..spec.rank()), facts[1].konst.clone(), facts[2].konst.clone())
    else {
        return Ok(());
    };
    if !is_pointwise
        || spec.data_format != DataFormat::NCHW
        || facts.into_iter().any(|fact| fact.datum_type != DatumType::F32 || !fact.is_plain())
    {
        return Ok(());
    }
    let (name, x) = (node.name.clone(), node.inputs[0]);
    let weights = weights.into_tensor().into_shape(&[spec.output_channels, spec.input_channels])?;
    let weights = add_constant(model, &name, weights)?;
    let op = EinSum::new(format!("nk{places},ck->nc{places}").parse()?, DatumType::F32);
    let mut outputs = add(model, &name, op, &[x, weights])?;
    if !bias.is_all_zero()? {
        let shape = [vec![1, bias.len()], vec![1; places.len()]].concat();
        let bias = add_constant(model, &name, bias.into_tensor().into_shape(&shape)?)?;
        outputs = add(model, &name, math::add(), &[outputs[0], bias])?;
    }
    replace(model, id, &outputs);
    Ok(())
}

/// A product reads and writes its axes in any order, so a transposition beside it needs no copy.
pub(super) fn absorb_transposes(model: &mut TypedModel, id: usize) -> TractResult<()> {
    let moved = |labels: &str, from: usize, to: usize| {
        let mut labels = Vec::from_iter(labels.chars());
        let label = labels.remove(from);
        labels.insert(to, label);
        String::from_iter(labels)
    };
    let node = model.node(id).clone();
    let Some(op) = product(model, &node) else { return Ok(()) };
    let ((mut terms, mut results), mut inputs) = (op.axes.to_strs(), node.inputs.clone());
    for (term, input) in terms.iter_mut().zip(&mut inputs) {
        while let Some(&AxisOp::Move(from, to)) = model.node(input.node).inner_as() {
            (*term, *input) = (moved(term, to, from), model.node(input.node).inputs[0]);
        }
    }
    let mut last = id;
    while has_one_reader(model, last.into())
        && let reader = model.node(model.outlet_successors(last.into())[0].node)
        && let Some(&AxisOp::Move(from, to)) = reader.inner_as()
    {
        (results[0], last) = (moved(&results[0], from, to), reader.id);
    }
    if last != id || inputs != node.inputs {
        let op = EinSum { axes: AxesMapping::from_strs(&terms, &results)?, ..op.clone() };
        let outputs = add(model, &node.name, op, &inputs)?;
        replace(model, last, &outputs);
    }
    Ok(())
}

/// Takes a slice of a product's operand in place of its result, also through a bias. A language
/// model that keeps only its last token's logits saves most of a run by this.
pub(super) fn slice_first(model: &mut TypedModel, id: usize) -> TractResult<()> {
    let Some(slice) = model.node(id).inner_as::<Slice>().cloned() else { return Ok(()) };
    let is_constant =
        |value: OutletId| model.outlet_fact(value).is_ok_and(|fact| fact.konst.is_some());
    let (mut value, mut bias) = (model.node(id).inputs[0], None);
    let before = model.node(value.node);
    if before.inner_is::<TypedBinOp>()
        && has_one_reader(model, value)
        && let Some(slot) = before.inputs.iter().position(|&input| is_constant(input))
        && model.outlet_fact(before.inputs[slot])?.shape[slice.axis].is_one()
    {
        (value, bias) = (before.inputs[1 - slot], Some((before.clone(), 1 - slot)));
    }
    let mut node = model.node(value.node).clone();
    let Some(op) = product(model, &node).filter(|_| has_one_reader(model, value)).cloned() else {
        return Ok(());
    };
    let places = &op.axes.axis((InOut::Out(0), slice.axis))?.inputs;
    let mut holders = places
        .iter()
        .enumerate()
        .flat_map(|(slot, axes)| axes.iter().map(move |&axis| (slot, axis)));
    let (Some((slot, axis)), None) = (holders.next(), holders.next()) else { return Ok(()) };
    // The slice's bounds may hold any symbol of the result, and the operand must have them all.
    if !(0..node.inputs.len()).all(|other| (other == slot) != is_constant(node.inputs[other])) {
        return Ok(());
    }
    let name = model.node(id).name.clone();
    node.inputs[slot] = add(model, &name, Slice { axis, ..slice }, &[node.inputs[slot]])?[0];
    let mut outputs = add(model, &node.name, op, &node.inputs)?;
    if let Some((mut sum, slot)) = bias {
        sum.inputs[slot] = outputs[0];
        outputs = add(model, &sum.name, sum.op, &sum.inputs)?;
    }
    replace(model, id, &outputs);
    Ok(())
}
