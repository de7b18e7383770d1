//! The ops that ONNX Runtime's quantiser, optimiser and model builder write, in the domain `com.microsoft`.

mod attention;
mod blocks;
mod fused;
mod grouped_attention;
mod quantised;

use tract_onnx::tract_hir::internal::*;

use super::Rules;
use crate::advised;
use crate::call::Call;

pub(super) const TABLES: [Rules; 5] =
    [attention::RULES, blocks::RULES, fused::RULES, grouped_attention::RULES, quantised::RULES];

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
