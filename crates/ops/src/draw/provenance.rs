//! What a random node keeps of the ONNX node that it came from.

/// Another engine's generator needs this to follow the file as that engine would, and our own to
/// mean what an exporter meant.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Provenance {
    /// Its place among the random nodes of its file.
    pub order: Option<Order>,
    /// A Dropout's index among the Dropout nodes of its file.
    pub dropout_index: Option<u32>,
    /// The standard op that it stands for, where the distribution alone does not tell.
    pub onnx_op: Option<OnnxOp>,
    /// What our generators make of its own seed.
    pub seed_use: SeedUse,
    /// Whether a Bernoulli draw from our generators gives 1 with the probability `1 - p`.
    pub is_reversed: bool,
}

/// The two standard ops that draw from a Bernoulli distribution.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnnxOp {
    /// The op whose meaning ONNX Runtime reverses.
    Bernoulli,
    /// The draw is its mask.
    Dropout,
}

/// What our generators make of a node's own seed. Other engines take it as it stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum SeedUse {
    /// It is the stream's key.
    #[default]
    AsKey,
    /// It is mixed with the stream's name, as a session's seed is.
    WithName,
    /// Its exporter writes it where there is no seed.
    Ignored,
}

/// A node's place among the random nodes of the file that it came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Order {
    /// How many random nodes come before it.
    pub index: u32,
    /// How many the file has. Dropout nodes, which often draw nothing, are not counted.
    pub count: u32,
}
