//! How each op becomes typed ops. An op without a rule goes to tract's converter.

mod activations;
mod angles;
mod arithmetic;
mod attention;
mod convolution;
mod generate;
mod indexing;
mod layout;
mod linear_attention;
mod loss;
mod microsoft;
mod normalization;
mod pooling;
mod products;
mod quantization;
mod recurrent;
mod reduction;
mod resize;
mod sequences;
mod signal;
mod slicing;

use std::sync::LazyLock;

use tract_onnx::tract_hir::internal::*;

use crate::Builder;
use crate::call::{Call, Outputs, Rule};

/// Each entry names one op, or several with spaces between them.
type Rules = &'static [(&'static str, Rule)];

static RULES: LazyLock<HashMap<&str, Rule>> = LazyLock::new(|| {
    by_op(&[
        activations::RULES,
        arithmetic::RULES,
        attention::RULES,
        convolution::RULES,
        generate::RULES,
        indexing::RULES,
        layout::RULES,
        linear_attention::RULES,
        loss::RULES,
        normalization::RULES,
        pooling::RULES,
        products::RULES,
        quantization::RULES,
        recurrent::RULES,
        reduction::RULES,
        resize::RULES,
        sequences::RULES,
        signal::RULES,
        slicing::RULES,
    ])
});

static MICROSOFT_RULES: LazyLock<HashMap<&str, Rule>> = LazyLock::new(|| by_op(&microsoft::TABLES));

fn by_op(tables: &[Rules]) -> HashMap<&'static str, Rule> {
    tables
        .iter()
        .copied()
        .flatten()
        .flat_map(|(ops, rule)| ops.split_whitespace().map(|op| (op, *rule)))
        .collect()
}

pub(crate) fn find(op: &str) -> Option<Rule> {
    RULES.get(op).copied()
}

pub(crate) fn find_microsoft(op: &str) -> Option<Rule> {
    MICROSOFT_RULES.get(op).copied()
}

/// Applies the rule of a standard op to other inputs, with the node's attributes.
fn apply_as<'a>(
    b: &mut Builder,
    call: &Call<'a>,
    op: &'a str,
    inputs: TVec<Option<OutletId>>,
) -> Outputs {
    find(op)
        .with_context(|| format!("there is no rule for {op}"))?
        .apply(b, &Call { op, inputs, ..call.clone() })
}

pub(crate) fn ops() -> impl Iterator<Item = &'static str> {
    RULES.keys().chain(MICROSOFT_RULES.keys()).copied()
}

/// Axes that count from the end if negative, in ascending order.
fn sorted_axes(axes: &[i64], rank: usize) -> TractResult<Vec<usize>> {
    let resolved = axes.iter().map(|&axis| tract_random_engine::tensors::resolve_axis(axis, rank));
    let mut resolved = resolved.collect::<TractResult<Vec<_>>>()?;
    resolved.sort();
    resolved.dedup();
    Ok(resolved)
}

/// A tensor with one number per channel, shaped to broadcast along this axis of `like`.
fn per_channel(
    b: &mut Builder,
    numbers: OutletId,
    like: OutletId,
    axis: usize,
) -> TractResult<OutletId> {
    ensure!(
        b.rank(numbers) == 1,
        "it needs a list with one number per channel, not the shape [{:?}]",
        b.fact(numbers).shape
    );
    let others: Vec<_> = (0..b.rank(like)).filter(|&other| other != axis).collect();
    b.unsqueeze(numbers, &others)
}
