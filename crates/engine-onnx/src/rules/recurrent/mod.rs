//! RNN, GRU and LSTM, one direction at a time.

mod activation;
mod cell;

use tract_onnx::tract_hir::internal::*;

use tract_random_engine::computations::Computation;

use super::Rule::Many;
use super::{Outputs, Rules};
use crate::Builder;
use crate::call::Call;
use activation::Activation;

pub(super) const RULES: Rules = &[("RNN GRU LSTM", Many(recurrent))];

/// One direction of a layer. Each tensor is laid out as ONNX's `layout = 0` has it, with an axis of
/// length 1 for the direction.
struct Pass {
    x: OutletId,
    weights: OutletId,
    recurrence: OutletId,
    bias: Option<OutletId>,
    lengths: Option<OutletId>,
    /// The initial hidden state, and for an LSTM the cell's.
    states: TVec<OutletId>,
    peepholes: Option<OutletId>,
    /// If the weights and the recurrence are bytes, the scales and the zero points of each, as columns.
    terms: Vec<OutletId>,
    activations: Vec<Activation>,
}

fn recurrent(b: &mut Builder, call: &Call) -> Outputs {
    let (gates, states) = match call.op() {
        "RNN" => (1, 1),
        "GRU" => (3, 1),
        _ => (4, 2),
    };
    let backward: &[bool] = match call.text("direction", "forward")? {
        "forward" => &[false],
        "reverse" => &[true],
        "bidirectional" => &[false, true],
        other => bail!("its direction is {other:?}, and must be forward, reverse or bidirectional"),
    };
    let ([x, weights, recurrence], batch_first) = (call.required()?, call.flag("layout", false)?);
    ensure!(
        [x, weights, recurrence].iter().all(|&input| b.rank(input) == 3),
        "X, W and R must have rank 3"
    );
    let time_first =
        |b: &mut Builder, value| if batch_first { b.move_axis(value, 0, 1) } else { Ok(value) };
    let (directions, hidden) = (TDim::from(backward.len()), b.dim(recurrence, 2)?);
    call.confirm("hidden_size", &hidden)?;
    let weights =
        b.fit_shape(weights, &[directions.clone(), hidden.clone() * gates, b.dim(weights, 2)?])?;
    let recurrence =
        b.fit_shape(recurrence, &[directions.clone(), hidden.clone() * gates, hidden.clone()])?;
    let bias = call
        .optional(3)
        .map(|bias| b.fit_shape(bias, &[directions.clone(), hidden.clone() * 2 * gates]))
        .transpose()?;
    let peepholes = call
        .optional(7)
        .map(|weights| b.fit_shape(weights, &[directions.clone(), hidden.clone() * 3]))
        .transpose()?;

    // In NNEF, a Scan's body learns symbols from the shapes of its inputs, so each must stand alone.
    let x = time_first(b, x).and_then(|x| b.fit(x, 2, b.dim(weights, 2)?))?;
    let batch = b.dim(x, 1)?;
    let x = b.with_new_symbols(x, |axis, dim| {
        axis == 1 && !matches!(dim, TDim::Val(_) | TDim::Sym(_))
    })?;
    let (steps, state_shape) = (b.dim(x, 0)?, [directions, b.dim(x, 1)?, hidden]);
    let mut initial = TVec::new();
    for slot in 5..5 + states {
        initial.push(match call.optional(slot) {
            Some(state) => {
                time_first(b, state).and_then(|state| b.fit_shape(state, &state_shape))?
            }
            None => b.full(0.0, b.datum_type(x), &state_shape)?,
        });
    }
    let is_whole = |lengths: &OutletId| {
        b.known(*lengths).is_some_and(|known| known.iter().all(|len| len.as_ref() == Some(&steps)))
    };
    let lengths = call
        .optional(4)
        .filter(|lengths| !is_whole(lengths))
        .map(|lengths| b.fit_shape(lengths, &state_shape[1..2]))
        .transpose()?;

    // ONNX Runtime's DynamicQuantizeLSTM has them for each direction, or for each of its channels too.
    let terms = (8..12).filter(|_| b.datum_type(weights).is_integer()).map(|slot| call.input(slot));
    let terms = terms.collect::<TractResult<Vec<_>>>()?;

    let mut results = vec![Vec::new(); 1 + states];
    for (index, (&backward, activations)) in
        backward.iter().zip(Activation::parse(call, backward.len())?).enumerate()
    {
        let as_column = |&term: &OutletId| {
            let own = b.slice(term, 0, index, index + 1)?;
            b.merge_axes(own, 0..b.rank(own)).and_then(|list| b.unsqueeze(list, &[1]))
        };
        let terms = terms.iter().map(as_column).collect::<TractResult<_>>()?;
        let mut own = |value| b.slice(value, 0, index, index + 1);
        let pass = Pass {
            weights: own(weights)?,
            recurrence: own(recurrence)?,
            bias: bias.map(&mut own).transpose()?,
            states: initial.iter().map(|&state| own(state)).collect::<TractResult<_>>()?,
            peepholes: peepholes.map(&mut own).transpose()?,
            x: if backward { reversed(b, x, lengths, 1)? } else { x },
            lengths,
            terms,
            activations,
        };
        let mut outputs = cell::scan(b, call, &pass)?;
        if backward {
            outputs[0] = reversed(b, outputs[0], lengths, 2)?;
        }
        results.iter_mut().zip(outputs).for_each(|(all, own)| all.push(own));
    }
    let join = |(slot, parts): (usize, Vec<OutletId>)| {
        let axis = usize::from(slot == 0);
        let joined = b.concat(&parts, axis)?;
        let joined = b.fit(joined, axis + 1, &batch)?;
        if batch_first { b.move_axis(joined, axis + 1, 0) } else { Ok(joined) }
    };
    results.into_iter().enumerate().map(join).collect()
}

/// A sequence backwards in time, each row within its own length.
fn reversed(
    b: &mut Builder,
    x: OutletId,
    lengths: Option<OutletId>,
    batch_axis: usize,
) -> TractResult<OutletId> {
    match lengths {
        Some(lengths) => {
            b.compute_like(Computation::ReverseSequence { batch_axis, time_axis: 0 }, &[x, lengths])
        }
        None => b.flip(x, 0),
    }
}
