//! The losses, which exports of policies and language models use for log-probabilities.

use tract_onnx::tract_core::ops::math;
use tract_onnx::tract_core::ops::nn::{Reducer, Softmax, SoftmaxKind};
use tract_onnx::tract_hir::internal::*;

use super::Rule::{Many, One};
use super::indexing::{gather, gather_elements};
use super::{Outputs, Rules};
use crate::Builder;
use crate::call::Call;

pub(super) const RULES: Rules = &[
    ("NegativeLogLikelihoodLoss", One(|b, call| likelihood_loss(b, call, call.input(0)?))),
    ("SoftmaxCrossEntropyLoss", Many(cross_entropy)),
];

fn cross_entropy(b: &mut Builder, call: &Call) -> Outputs {
    let scores = call.input(0)?;
    b.dim(scores, 1)?;
    let logs = b.wire(
        Softmax { axes: tvec![1], quant_output_dt: None, kind: SoftmaxKind::LogSoftmax },
        &[scores],
    )?;
    Ok(tvec![likelihood_loss(b, call, logs)?, logs])
}

fn likelihood_loss(b: &mut Builder, call: &Call, logs: OutletId) -> TractResult<OutletId> {
    b.widened(logs, |b, mut logs| {
        let (labels, rank, datum_type) =
            (b.cast(call.input(1)?, DatumType::I64)?, b.rank(logs), b.datum_type(logs));
        ensure!(
            rank >= 2 && b.rank(labels) + 1 == rank,
            "its labels must have one axis fewer than its scores"
        );
        let mut labels = b.unsqueeze(labels, &[1])?;
        for axis in (0..rank).filter(|&axis| axis != 1) {
            b.agree([(&mut logs, axis), (&mut labels, axis)])?;
        }
        let ignored_label = b.constant(tensor0(call.int("ignore_index", i64::MIN)?))?;
        let is_ignored = b.equal(labels, ignored_label)?;
        let labels = b.select(is_ignored, 0.0, labels)?;
        let weights = match call.optional(2) {
            Some(weights) => {
                b.cast(weights, datum_type).and_then(|weights| gather(b, weights, labels, 0))?
            }
            None => b.scalar(1.0, datum_type)?,
        };
        let picked = gather_elements(b, logs, labels, 1)?;
        let losses = b.wire(math::neg(), &[picked])?;
        let losses = b.mul(losses, weights)?;
        let (losses, weights) =
            (b.select(is_ignored, 0.0, losses)?, b.select(is_ignored, 0.0, weights)?);

        let total = |b: &mut Builder, x| {
            b.reduce(x, &Vec::from_iter(0..rank), Reducer::Sum).and_then(|sum| b.as_scalar(sum))
        };
        match call.text("reduction", "mean")? {
            "none" => b.squeeze(losses, &[1]),
            "sum" => total(b, losses),
            "mean" => {
                let (loss, weight) = (total(b, losses)?, total(b, weights)?);
                b.div(loss, weight)
            }
            other => bail!("its reduction is {other:?}, and must be none, sum or mean"),
        }
    })
}
