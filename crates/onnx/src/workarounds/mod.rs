//! Workarounds for faults of tract 0.23.10, outside random ops, that block stochastic models.
//!
//! Each hands over to tract's converter wherever that works. Each has a test in
//! `crates/cli/tests/suite/workarounds.rs` that fails once tract no longer needs it.

mod cast;
mod constant_of_shape;
mod pad;
mod range;
mod reshape;
mod scan;

use tract_onnx::model::OnnxOpRegister;

pub(crate) fn register(register: &mut OnnxOpRegister) {
    register.insert("Cast", cast::convert);
    register.insert("ConstantOfShape", constant_of_shape::convert);
    register.insert("Pad", pad::convert);
    register.insert("Range", range::convert);
    register.insert("Reshape", reshape::convert);
    register.insert("Scan", scan::convert);
}
