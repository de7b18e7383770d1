//! The converters of random ops. `standard` and `custom` read a node's attributes, `identity` names
//! its stream, and `node` turns it into a typed op.

mod custom;
mod dropout;
mod exporters;
mod identity;
mod node;
mod standard;

use tract_onnx::model::OnnxOpRegister;

pub(crate) use identity::{holds_random_nodes, note_identities};

pub(crate) fn register(register: &mut OnnxOpRegister) {
    custom::register(register);
    // Both domains have a Bernoulli. This converter takes the name, and hands ours on.
    standard::register(register);
}
