//! The cells of RNN, GRU and LSTM with all their options, as the body of a Scan.

use tract_onnx::tract_core::ops::gru_cell::GruEpilogue;
use tract_onnx::tract_core::ops::lstm_cell::LstmEpilogue;
use tract_onnx::tract_core::ops::scan::{InputMapping, OutputMapping, Scan, ScanInfo};
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::recurrence::depends_on_values;

use super::{Activation, Pass};
use crate::Builder;
use crate::call::Call;
use crate::rules::Outputs;
use crate::rules::products::einsum;
use crate::rules::quantization::{dequantize, quantize_by_range};

/// What one step reads, inside the body. Rows have the shape `[1, batch, ...]`.
struct Cell<'p> {
    pass: &'p Pass,
    hidden: TDim,
    clip: Option<f32>,
    /// The step's input times the weights, plus their bias.
    projected: OutletId,
    recurrence: OutletId,
    recurrence_bias: OutletId,
    peepholes: Option<OutletId>,
    /// The scale and the zero point of a recurrence that is bytes.
    terms: &'p [OutletId],
}

/// The rows of `x` times those of one direction's weights. If the weights are bytes, `terms` has their
/// scale and their zero point, and `x` is rounded to bytes too.
fn project(
    b: &mut Builder,
    mut x: OutletId,
    weights: OutletId,
    terms: &[OutletId],
) -> TractResult<OutletId> {
    let mut weights = b.squeeze(weights, &[0])?;
    if let &[scale, zero, ..] = terms {
        let [bytes, step, origin] = quantize_by_range(b, x)?;
        (x, weights) =
            (dequantize(b, bytes, step, Some(origin))?, dequantize(b, weights, scale, Some(zero))?);
    }
    einsum(b, "tbk,hk->tbh", &[x, weights])
}

impl Cell<'_> {
    /// One gate's part of a tensor, along its last axis.
    fn part(&self, b: &mut Builder, all: OutletId, gate: usize) -> TractResult<OutletId> {
        b.slice(all, b.rank(all) - 1, self.hidden.clone() * gate, self.hidden.clone() * (gate + 1))
    }

    fn recur(&self, b: &mut Builder, state: OutletId, gate: usize) -> TractResult<OutletId> {
        let product = if self.terms.is_empty() {
            let weights = b.slice(
                self.recurrence,
                1,
                self.hidden.clone() * gate,
                self.hidden.clone() * (gate + 1),
            )?;
            project(b, state, weights, &[])?
        } else {
            project(b, state, self.recurrence, self.terms)
                .and_then(|all| self.part(b, all, gate))?
        };
        self.part(b, self.recurrence_bias, gate).and_then(|bias| b.add(product, bias))
    }

    /// A gate, from its share of the input and all that it takes from the state.
    fn gate(
        &self,
        b: &mut Builder,
        gate: usize,
        of_state: OutletId,
        activation: usize,
    ) -> TractResult<OutletId> {
        let mut sum =
            self.part(b, self.projected, gate).and_then(|of_input| b.add(of_input, of_state))?;
        if let Some(clip) = self.clip.map(f64::from) {
            sum = b.max(sum, -clip).and_then(|sum| b.min(sum, clip))?;
        }
        self.pass.activations[activation].apply(b, sum)
    }

    fn plain_gate(
        &self,
        b: &mut Builder,
        gate: usize,
        state: OutletId,
        activation: usize,
    ) -> TractResult<OutletId> {
        let of_state = self.recur(b, state, gate)?;
        self.gate(b, gate, of_state, activation)
    }

    /// A GRU that resets last, or an LSTM whose `projected` has both biases.
    fn fused(&self, b: &mut Builder, states: &[OutletId], hidden: usize) -> Outputs {
        let of_state = project(b, states[0], self.recurrence, self.terms)?;
        if let &[_, cell] = states {
            let sums = b.add(of_state, self.projected)?;
            return b.wire_all(LstmEpilogue { hidden }, &[sums, cell]);
        }
        let of_state = b.add(of_state, self.recurrence_bias)?;
        b.wire_all(GruEpilogue { hidden }, &[self.projected, of_state, states[0]])
    }

    fn gru(&self, b: &mut Builder, state: OutletId, resets_last: bool) -> TractResult<OutletId> {
        let (update, reset) = (self.plain_gate(b, 0, state, 0)?, self.plain_gate(b, 1, state, 0)?);
        let of_state = match resets_last {
            true => self.recur(b, state, 2).and_then(|product| b.mul(reset, product))?,
            false => b.mul(reset, state).and_then(|kept| self.recur(b, kept, 2))?,
        };
        let candidate = self.gate(b, 2, of_state, 1)?;
        let (kept, share) = (b.mul(update, state)?, b.sub(1.0, update)?);
        let new = b.mul(share, candidate)?;
        b.add(new, kept)
    }

    /// The gates are, in order: input, output, forget, and the candidate.
    fn lstm(
        &self,
        b: &mut Builder,
        state: OutletId,
        cell: OutletId,
        couples_gates: bool,
    ) -> Outputs {
        let peeping = |b: &mut Builder, gate: usize, cell: OutletId| {
            let mut of_state = self.recur(b, state, gate)?;
            if let Some(peepholes) = self.peepholes {
                let seen =
                    self.part(b, peepholes, gate).and_then(|weights| b.mul(weights, cell))?;
                of_state = b.add(of_state, seen)?;
            }
            self.gate(b, gate, of_state, 0)
        };
        let input = peeping(b, 0, cell)?;
        let forget = if couples_gates { b.sub(1.0, input) } else { peeping(b, 2, cell) }?;
        let candidate = self.plain_gate(b, 3, state, 1)?;
        let (kept, new) = (b.mul(forget, cell)?, b.mul(input, candidate)?);
        let cell = b.add(kept, new)?;
        let (output, shown) = (peeping(b, 1, cell)?, self.pass.activations[2].apply(b, cell)?);
        Ok(tvec![b.mul(output, shown)?, cell])
    }
}

/// Runs a pass forwards, and gives every step's hidden state and then the last states.
pub(super) fn scan(b: &mut Builder, call: &Call, pass: &Pass) -> Outputs {
    let (width, datum_type) = (b.dim(pass.weights, 1)?, b.datum_type(pass.x));
    let (hidden, clip) = (b.dim(pass.recurrence, 2)?, call.get("clip")?);
    let resets_last = call.op() == "GRU" && call.flag("linear_before_reset", false)?;
    let couples_gates = call.op() == "LSTM" && call.flag("input_forget", false)?;
    // The usual cells take one product for all their gates, and one op for the rest.
    let fused = hidden.as_usize().filter(|&hidden| {
        let is_usual = pass.activations == Activation::defaults(call.op())
            && (clip, pass.peepholes, couples_gates) == (None, None, false);
        is_usual
            && hidden > 0
            && datum_type != DatumType::F64
            && (resets_last || call.op() == "LSTM")
    });

    let bias =
        pass.bias.map_or_else(|| b.full(0.0, datum_type, &[1.into(), width.clone() * 2]), Ok)?;
    let (mut input_bias, recurrence_bias) =
        (b.slice(bias, 1, 0, &width)?, b.slice(bias, 1, &width, width.clone() * 2)?);
    if fused.is_some() && !resets_last {
        input_bias = b.add(input_bias, recurrence_bias)?;
    }
    let projected = project(b, pass.x, pass.weights, &pass.terms)
        .and_then(|product| b.add(product, input_bias))?;
    let mut is_active = None;
    if let Some(lengths) = pass.lengths {
        let steps =
            b.positions(&b.dim(pass.x, 0)?).and_then(|steps| b.unsqueeze(steps, &[1, 2]))?;
        is_active = Some(b.unsqueeze(lengths, &[0, 2]).and_then(|lengths| b.less(steps, lengths))?);
    }

    let (by_step, count) = (ScanInfo { axis: 0, chunk: 1 }, pass.states.len());
    let own = Vec::from_iter(pass.states.iter().copied().chain([projected]).chain(is_active));
    let mut facts = Vec::from_iter(own.iter().map(|&value| b.fact(value).without_value()));
    facts[count..].iter_mut().for_each(|fact| fact.shape.set(0, 1.into()));
    let terms = pass.terms.get(2..).unwrap_or_default();
    let captures = [&[pass.recurrence, recurrence_bias], terms, pass.peepholes.as_slice()].concat();
    let body = b.body(&facts, &captures, |inner, own, captured| {
        let (states, projected) = (&own[..count], own[count]);
        let (terms, peepholes) =
            (&captured[2..][..terms.len()], captured.get(2 + terms.len()).copied());
        let cell = Cell {
            pass,
            hidden,
            clip,
            projected,
            recurrence: captured[0],
            recurrence_bias: captured[1],
            peepholes,
            terms,
        };
        let next = match (call.op(), fused) {
            (_, Some(hidden)) => cell.fused(inner, states, hidden)?,
            ("RNN", _) => tvec![cell.plain_gate(inner, 0, states[0], 0)?],
            ("GRU", _) => tvec![cell.gru(inner, states[0], resets_last)?],
            _ => cell.lstm(inner, states[0], states[1], couples_gates)?,
        };
        let Some(&is_active) = own.get(count + 1) else { return Ok(next) };
        next.iter()
            .zip(states)
            .map(|(&next, &state)| inner.select(is_active, next, state))
            .collect()
    })?;

    let inputs = [&own[..], &body.captured].concat();
    let mut input_mapping = vec![InputMapping::State; count];
    input_mapping.resize(own.len(), InputMapping::Scan(by_step));
    input_mapping.resize(inputs.len(), InputMapping::Full);
    let leave = |slot: usize| OutputMapping {
        state: true,
        full_dim_hint: None,
        last_value_slot: Some(slot + 1),
        scan: (slot == 0).then_some((0, by_step)),
    };
    let mut op = Scan::new(body.finish()?, input_mapping, (0..count).map(leave).collect(), 0)?;
    op.reset_every_turn = pass.states.iter().any(|&state| depends_on_values(b.model, state));
    let mut outputs = b.wire_all(op, &inputs)?;
    if let Some(flags) = is_active {
        outputs[0] = b.select(flags, outputs[0], 0.0)?;
    }
    outputs[0] = b.unsqueeze(outputs[0], &[1])?;
    Ok(outputs)
}
