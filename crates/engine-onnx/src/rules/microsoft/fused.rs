//! Activations, norms, products and convolutions with their neighbours fused in.

use tract_onnx::tract_core::ops::nn::Reducer;
use tract_onnx::tract_hir::internal::*;

use crate::Builder;
use crate::call::Rule::{Many, One};
use crate::call::{Call, Outputs};
use crate::rules::indexing::gather;
use crate::rules::normalization::layer_norm;
use crate::rules::products::matmul;
use crate::rules::quantization::dequantize;
use crate::rules::{Rules, activations, apply_as};

pub(super) const RULES: Rules = &[
    ("SkipLayerNormalization SkipSimplifiedLayerNormalization", Many(skip_layer_norm)),
    ("EmbedLayerNormalization QEmbedLayerNormalization", Many(embed_layer_norm)),
    ("Gelu BiasGelu FastGelu", One(gelu)),
    (
        "QuickGelu",
        One(|b, call| activations::swish_of(b, call.input(0)?, call.float("alpha", 1.702)?)),
    ),
    ("FusedConv", One(fused_conv)),
    ("FusedGemm", One(fused_gemm)),
    ("FusedMatMul TransposeMatMul", One(fused_matmul)),
];

fn gelu(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let x = call.input(0)?;
    let x = call.optional(1).map_or(Ok(x), |bias| b.add(x, bias))?;
    activations::gelu_of(b, x, call.op() == "FastGelu")
}

fn skip_layer_norm(b: &mut Builder, call: &Call) -> Outputs {
    let ([x, skip, scale], centred) = (call.required()?, call.op() == "SkipLayerNormalization");
    let (shift, bias) =
        if centred { (call.optional(3), call.optional(4)) } else { (None, call.optional(3)) };
    let sum = [skip].into_iter().chain(bias).try_fold(x, |sum, term| b.add(sum, term))?;
    let last = b.rank(sum).checked_sub(1).context("its input needs an axis")?;
    let [y, mean, factor] =
        layer_norm(b, sum, last, call.float("epsilon", 1e-12)?, centred, scale, shift)?;
    let mean = if centred { mean } else { b.full(0.0, b.datum_type(mean), &b.shape(mean))? };
    Ok(tvec![y, mean, factor, sum])
}

/// The norm of the sum of a token's embeddings, and the number of tokens that the mask keeps in each row.
fn embed_layer_norm(b: &mut Builder, call: &Call) -> Outputs {
    let (ids, is_quantised) = (call.input(0)?, call.op() == "QEmbedLayerNormalization");
    let [batch, steps] = &b.shape(ids)[..] else { bail!("its input_ids must have rank 2") };
    // In the quantised op, each of the inputs 2 to 6 has a scale and a zero point further on.
    let read = |b: &mut Builder, slot: usize, rows: Option<OutletId>| {
        let table = call.input(slot)?;
        let values = rows.map_or(Ok(table), |rows| gather(b, table, rows, 0))?;
        match is_quantised {
            true => dequantize(b, values, call.input(slot + 6)?, call.optional(slot + 11)),
            false => b.cast(values, DatumType::F32),
        }
    };
    let positions =
        call.optional(8).filter(|_| !is_quantised).map_or_else(|| b.positions(steps), Ok)?;
    let mut sum = read(b, 2, Some(ids))?;
    for (slot, rows) in
        [(3, Some(positions)), (4, call.optional(1))].into_iter().filter(|(_, rows)| rows.is_some())
    {
        sum = read(b, slot, rows).and_then(|embedding| b.add(sum, embedding))?;
    }
    let (scale, shift) = (read(b, 5, None)?, read(b, 6, None)?);
    let [y, ..] = layer_norm(b, sum, 2, call.float("epsilon", 1e-12)?, true, scale, Some(shift))?;
    let lengths = match call.optional(7) {
        Some(mask) => {
            let kept = b.equal(mask, 1.0).and_then(|kept| b.cast(kept, DatumType::I32))?;
            b.reduce(kept, &[1], Reducer::Sum).and_then(|counts| b.squeeze(counts, &[1]))?
        }
        None => b.full(0.0, DatumType::I32, std::slice::from_ref(batch))?,
    };
    let datum_type = if is_quantised { DatumType::F32 } else { b.datum_type(call.input(2)?) };
    Ok(tvec![b.cast(y, datum_type)?, lengths, b.cast(sum, datum_type)?])
}

/// Applies the activation that the node names, if it names one, with the parameters that it gives.
fn activate(b: &mut Builder, call: &Call, x: OutletId, given: &[f32]) -> TractResult<OutletId> {
    let name = call.text("activation", "")?.to_lowercase();
    let defaults = activations::default_parameters(&name);
    let parameters =
        [0, 1].map(|index| given.get(index).copied().or(defaults[index]).map_or(0.0, f64::from));
    if name.is_empty() { Ok(x) } else { activations::by_name(b, &name, x, parameters) }
}

fn fused_conv(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let y = apply_as(b, call, "Conv", call.inputs.clone())?[0];
    let y = call.optional(3).map_or(Ok(y), |residual| b.add(y, residual))?;
    activate(b, call, y, &call.get_list("activation_params")?.unwrap_or_default())
}

fn fused_gemm(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let y = apply_as(b, call, "Gemm", call.inputs.clone())?[0];
    let name = call.text("activation", "")?.to_lowercase();
    let second = if name == "selu" { "activation_gamma" } else { "activation_beta" };
    let [alpha, beta] = activations::default_parameters(&name).map(Option::unwrap_or_default);
    activate(b, call, y, &[call.float("activation_alpha", alpha)?, call.float(second, beta)?])
}

fn fused_matmul(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [left, right] = [(0, "transBatchA", "transA"), (1, "transBatchB", "transB")].map(
        |(slot, batch_inside, transposed)| {
            let (mut x, batch_inside, transposed) =
                (call.input(slot)?, call.flag(batch_inside, false)?, call.flag(transposed, false)?);
            let Some(rows) = b.rank(x).checked_sub(2) else { return Ok(x) };
            if batch_inside {
                x = b.move_axis(x, 0, rows)?;
            }
            if transposed { b.move_axis(x, rows, rows + 1) } else { Ok(x) }
        },
    );
    let (product, alpha) = (matmul(b, left?, right?)?, call.float("alpha", 1.0)?);
    if alpha == 1.0 { Ok(product) } else { b.mul(product, f64::from(alpha)) }
}
