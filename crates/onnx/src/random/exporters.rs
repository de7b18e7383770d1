//! Exporters whose random nodes mean something other than what the standard says.

use tract_onnx::pb::{ModelProto, NodeProto};
use tract_onnx::tract_hir::internal::*;
use tract_random::Seed;
use tract_random::internal::SeedUse;

/// The `seed` attribute: a float in most ops, and an integer in Dropout.
pub(super) fn seed(node: &NodeProto) -> TractResult<Option<Seed>> {
    let integer = node.get_attr_opt::<i64>("seed");
    let integer = integer.map(|seed| seed.map(|seed| Seed::Integer(seed.cast_unsigned())));
    integer.or_else(|_| Ok(node.get_attr_opt("seed")?.map(Seed::Float)))
}

/// What the seed of each of a file's random nodes means.
///
/// tf2onnx keeps one of TensorFlow's two seeds, which is the same for all nodes, and writes 0 for
/// none. jax2onnx writes 0 on every node. In their sources the nodes are independent.
pub(super) fn seed_uses(model: &ModelProto, nodes: &[&NodeProto]) -> Vec<SeedUse> {
    if !matches!(&*model.producer_name, "tf2onnx" | "jax2onnx") {
        return vec![SeedUse::AsKey; nodes.len()];
    }
    let seeds = Vec::from_iter(nodes.iter().map(|node| seed(node).ok().flatten()));
    let holders = seeds.iter().flatten().map(|seed| seed.key());
    let holders = tract_itertools::Itertools::counts(holders);
    let seed_use = |seed: &Option<Seed>| match seed {
        Some(Seed::Integer(0) | Seed::Float(0.0)) => SeedUse::Ignored,
        Some(seed) if holders[&seed.key()] > 1 => SeedUse::WithName,
        _ => SeedUse::AsKey,
    };
    seeds.iter().map(seed_use).collect()
}

/// Whether the file feeds `1 - p` to Bernoulli, because ONNX Runtime reverses that op.
pub(super) fn reverses_coins(model: &ModelProto) -> bool {
    model.producer_name == "jax2onnx"
}
