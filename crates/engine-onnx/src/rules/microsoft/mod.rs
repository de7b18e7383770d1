//! The ops that ONNX Runtime's quantiser, optimiser and model builder write, in the domain `com.microsoft`.

mod attention;
mod blocks;
mod cache;
mod experts;
mod fused;
mod gates;
mod grouped_attention;
mod quantised;

use tract_onnx::tract_hir::internal::*;

use super::{Rules, linear_attention};
use crate::call::Call;
use crate::{Builder, advised};

pub(super) const TABLES: [Rules; 8] = [
    attention::RULES,
    blocks::RULES,
    experts::RULES,
    fused::RULES,
    gates::RULES,
    linear_attention::RULES,
    grouped_attention::RULES,
    quantised::RULES,
];

/// Refuses a node that has one of the optional inputs that these names stand for, from `first` on.
fn refuse_inputs(call: &Call, first: usize, names: &[&str]) -> TractResult<()> {
    match (first..).zip(names).find(|&(slot, _)| call.optional(slot).is_some()) {
        Some((_, name)) => Err(advised(
            format!("its input {name} is not supported"),
            "Export the model without it",
        )),
        None => Ok(()),
    }
}

/// What stands at one index of an axis.
fn member(b: &mut Builder, x: OutletId, axis: usize, index: usize) -> TractResult<OutletId> {
    b.slice(x, axis, index, index + 1).and_then(|part| b.squeeze(part, &[axis]))
}
