//! Which ops are random, in the standard domain and in ours.

use tract_onnx::pb::NodeProto;

/// The ONNX domain of the ops that the standard lacks, such as `Poisson`.
pub(crate) const DOMAIN: &str = "tract.random";

pub(crate) const STANDARD_RANDOM_OPS: [&str; 7] = [
    "RandomUniform",
    "RandomUniformLike",
    "RandomNormal",
    "RandomNormalLike",
    "Bernoulli",
    "Multinomial",
    "Dropout",
];

/// Whether the node's op is of the standard domain. tract looks converters up by name alone.
pub(crate) fn is_standard(node: &NodeProto) -> bool {
    matches!(&*node.domain, "" | "ai.onnx")
}

pub(crate) fn is_random(node: &NodeProto) -> bool {
    node.domain == DOMAIN || is_standard(node) && STANDARD_RANDOM_OPS.contains(&&*node.op_type)
}
