//! A matrix product packs its constant weights once, and takes in its bias.

use std::any::Any;
use std::collections::hash_map::Entry;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::math::Add;

use super::{Fast, Inner, Replacement, elements};
use crate::gemm::{Matrix, Packed};
use crate::graph::{fact, has_one_reader};
use crate::ops::is_binary;
use crate::product::Product;

/// The constants that are packed already, since layers may share them: by their axes of columns and levels.
pub(crate) type Packs = HashMap<(OutletId, [usize; 2]), Arc<Packed>>;

/// A node's product, and its inputs in the method's order.
fn product_of(model: &TypedModel, node: &TypedNode) -> Option<(Product, Vec<OutletId>)> {
    let (product, is_swapped) = Product::new(node.inner(), &model.node_input_facts(node.id).ok()?)?;
    let mut inputs = node.inputs.clone();
    inputs.swap(0, is_swapped.into());
    Some((product, inputs))
}

/// Whether the node is a product that gets this method.
pub(crate) fn is_product(model: &TypedModel, node: &TypedNode) -> bool {
    product_of(model, node).is_some()
}

/// The method of a product.
pub(super) fn replacement(
    model: &TypedModel,
    node: &TypedNode,
    packs: &mut Packs,
) -> TractResult<Option<Replacement>> {
    rule_if_some!((mut product, mut inputs) = product_of(model, node));
    let mut own = product.places.iter().filter_map(|places| Some((places[0], places[1]?)));
    if let (Some((None, column)), None, 2) = (own.next(), own.next(), inputs.len())
        && let Some(level) = product.depth[1]
        && let Some(constant) = fact(model, inputs[1]).konst.as_ref().filter(|it| it.len() > 0)
    {
        let (shape, axes) = (constant.shape(), [column, level]);
        let [column_step, level_step] = axes.map(|axis| constant.strides()[axis] as usize);
        let matrix =
            Matrix { values: elements(constant)?, columns: shape[column], column_step, level_step };
        let packed = match packs.entry((inputs.remove(1), axes)) {
            Entry::Occupied(found) => found.get().clone(),
            Entry::Vacant(place) => {
                place.insert(Packed::new(matrix, shape[axes[1]])?.into()).clone()
            }
        };
        product.packed = Some((packed, shape.into()));
    }
    Ok(Some((Arc::new(product), inputs)))
}

/// The method of a sum of a product and its bias, and the product's node.
pub(super) fn with_bias(model: &TypedModel, node: &TypedNode) -> Option<(Replacement, usize)> {
    let slots = if is_binary::<Add>(node.inner()) { &[0, 1][..] } else { &[] };
    slots.iter().find_map(|&slot| {
        let (sums, bias) = (node.inputs[slot], fact(model, node.inputs[1 - slot]).konst.as_ref()?);
        let (before, shape) = (model.node(sums.node), &fact(model, sums).shape);
        let fast = before.op_as::<Fast>().filter(|_| has_one_reader(model, sums))?;
        let product = (&*fast.method as &dyn Any).downcast_ref::<Product>()?;
        let axis = bias.shape().iter().position(|&len| len == bias.len() && len > 1)?;
        let is_alone = |side: usize| {
            let mut own = (0..shape.len()).filter(|&at| product.places[at][side].is_some());
            own.next() == Some(axis)
                && own.next().is_none()
                && product.places[axis][1 - side].is_none()
        };
        if product.row_bias.len() + product.column_bias.len() > 0
            || bias.rank() != shape.len()
            || shape[axis] != bias.len().into()
        {
            return None;
        }
        let (mut values, mut biased) = (elements::<f32>(bias).ok()?.to_vec(), product.clone());
        match (is_alone(0), is_alone(1)) {
            (true, _) => biased.row_bias = values,
            (_, true) => {
                values.resize(values.len().next_multiple_of(16), 0.0);
                biased.column_bias = values.as_chunks().0.into();
            }
            _ => return None,
        }
        let method = Arc::new(biased);
        Some(((method as _, before.inputs.clone()), before.id))
    })
}
