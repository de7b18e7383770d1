//! Lets an attention's products read keys and values where they lie in the cache.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::array::{MultiBroadcastTo, Tile};
use tract_nnef::tract_core::ops::einsum::EinSum;
use tract_nnef::tract_core::ops::math::Mul;

use crate::dims::are_equal;
use crate::fast::is_product;
use crate::graph::{add, fact, has_one_reader, replace};
use crate::ops::is_binary;
use crate::sealed::Inner;

fn product(model: &TypedModel, id: usize) -> Option<(TypedNode, Vec<String>, Vec<String>)> {
    let node = Some(model.node(id)).filter(|node| is_product(model, node))?;
    let (terms, results) = node.inner_as::<EinSum>()?.axes.to_strs();
    Some((node.clone(), terms.into_vec(), results.into_vec()))
}

/// Exporters scale the keys after they have transposed them. The product applies such a factor itself,
/// with the same rounding, and can then take in the transposition.
pub(super) fn absorb_factor(model: &mut TypedModel, id: usize) -> TractResult<()> {
    let Some((node, mut terms, results)) = product(model, id) else { return Ok(()) };
    let &[left, right] = &node.inputs[..] else { return Ok(()) };
    let scaled = model.node(right.node);
    if !is_binary::<Mul>(scaled.inner()) || !has_one_reader(model, right) {
        return Ok(());
    }
    let found = [[0, 1], [1, 0]]
        .map(|slots| slots.map(|slot| scaled.inputs[slot]))
        .into_iter()
        .find(|&[keys, factor]| {
            matches!(model.node(keys.node).inner_as(), Some(AxisOp::Move(..)))
                && fact(model, factor).shape.iter().all(TDim::is_one)
                && fact(model, keys).datum_type == DatumType::F32
        });
    let Some([keys, factor]) = found else { return Ok(()) };
    let to_scalar = AxisOp::Reshape(0, fact(model, factor).shape.to_tvec(), tvec![]);
    let factor = add(model, &node.name, to_scalar, &[factor])?[0];
    terms.push(String::new());
    let op = EinSum::new(AxesMapping::from_strs(&terms, &results)?, DatumType::F32);
    let outputs = add(model, &node.name, op, &[left, keys, factor])?;
    replace(model, id, &outputs);
    Ok(())
}

/// A value that repeats each head of `groups` along the axis of heads. `groups` has an axis of length 1 after that.
struct Repeated {
    groups: OutletId,
    axis: usize,
    /// The number of groups, and of heads in each.
    lens: TVec<TDim>,
}

impl Repeated {
    fn of(model: &TypedModel, value: OutletId) -> Option<Self> {
        let mut node = model.node(value.node);
        while matches!(node.inner_as(), Some(AxisOp::Reshape(..) | AxisOp::Rm(_) | AxisOp::Add(_)))
        {
            node = model.node(node.inputs[0].node);
        }
        let groups = (node.inner_is::<MultiBroadcastTo>() || node.inner_is::<Tile>())
            .then(|| node.inputs[0])?;
        let [few, many, merged] =
            [groups, node.id.into(), value].map(|value| fact(model, value).shape.to_tvec());
        let agree = |a: &[TDim], b: &[TDim]| {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| are_equal(a, b))
        };
        let axis = few.iter().zip(&many).position(|(a, b)| !are_equal(a, b))?.checked_sub(1)?;
        let (lens, before, after) = (&many[axis..axis + 2], &many[..axis], &many[axis + 2..]);
        let heads = lens[0].as_i64()?.checked_mul(lens[1].as_i64()?).filter(|&heads| heads > 1)?;
        (agree(&few, &[before, &[lens[0].clone(), 1.into()], after].concat())
            && agree(&merged, &[before, &[heads.into()], after].concat()))
        .then(|| Repeated { groups, axis, lens: lens.into() })
    }
}

/// Where several heads share their keys or values, the queries of a group become the rows of one product.
pub(super) fn ungroup(model: &mut TypedModel, id: usize) -> TractResult<()> {
    let Some((mut node, mut terms, mut results)) = product(model, id) else { return Ok(()) };
    let Some(Repeated { mut groups, axis, lens }) = Repeated::of(model, node.inputs[1]) else {
        return Ok(());
    };
    let (label, heads) = (terms[1].as_bytes()[axis] as char, tvec![lens.iter().product::<TDim>()]);
    let unused =
        ('a'..='z').find(|&letter| !terms.iter().chain(&results).any(|term| term.contains(letter)));
    let (Some(in_left), Some(in_result), Some(member)) =
        (terms[0].find(label), results[0].find(label), unused)
    else {
        return Ok(());
    };
    if !terms.iter().all(|term| term.is_ascii())
        || fact(model, node.inputs[0]).shape[in_left] != heads[0]
    {
        return Ok(());
    }
    terms[0].insert(in_left + 1, member);
    results[0].insert(in_result + 1, member);
    // Adding an axis would copy a cache that is also an output.
    match model.node(groups.node) {
        added if added.inner_as() == Some(&AxisOp::Add(axis + 1)) => groups = added.inputs[0],
        _ => terms[1].insert(axis + 1, member),
    }
    let split = AxisOp::Reshape(in_left, heads.clone(), lens.clone());
    (node.inputs[0], node.inputs[1]) =
        (add(model, &node.name, split, &node.inputs[..1])?[0], groups);
    let op = EinSum::new(AxesMapping::from_strs(&terms, &results)?, DatumType::F32);
    let outputs = add(model, &node.name, op, &node.inputs)?;
    let outputs = add(model, &node.name, AxisOp::Reshape(in_result, lens, heads), &outputs)?;
    replace(model, id, &outputs);
    Ok(())
}
