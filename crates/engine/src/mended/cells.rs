//! The cells of recurrent layers, on our sigmoid and tanh.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::gru_cell::GruEpilogue;
use tract_nnef::tract_core::ops::lstm_cell::LstmEpilogue;

use crate::curves::{sigmoid, tanh};
use crate::tensors::elements;

fn floats(tensor: &mut Tensor) -> TractResult<&mut [f32]> {
    ensure!(tensor.datum_type() == DatumType::F32 && tensor.is_plain_ram(), "it takes f16 or f32");
    Ok(if tensor.len() == 0 { &mut [] } else { bytemuck::cast_slice_mut(tensor.as_bytes_mut()) })
}

/// Takes the sums for the input, output and forget gates and the candidate, and the cell's state.
/// Gives the new hidden state and the cell's.
pub(super) fn lstm_cell(
    op: &dyn TypedOp,
    _: &EvalContext,
    inputs: &mut TVec<TValue>,
) -> TractResult<Option<TVec<TValue>>> {
    rule_if_some!(&LstmEpilogue { hidden } = op.downcast_ref());
    let (mut cell, mut sums) = (inputs.remove(1).into_tensor(), inputs.remove(0).into_tensor());
    ensure!(hidden > 0 && sums.len() == 4 * cell.len(), "its gates do not match its state");
    let rows = floats(&mut sums)?.chunks_exact_mut(4 * hidden);
    for (row, cell) in rows.zip(floats(&mut cell)?.chunks_exact_mut(hidden)) {
        let (gates, candidate) = row.split_at_mut(3 * hidden);
        sigmoid(gates);
        tanh(candidate);
        let (input, forget) = (&gates[..hidden], &gates[2 * hidden..]);
        for unit in 0..hidden {
            cell[unit] = forget[unit] * cell[unit] + input[unit] * candidate[unit];
        }
    }
    let mut state = cell.clone();
    tanh(floats(&mut state)?);
    let rows = elements::<f32>(&sums)?.chunks_exact(4 * hidden);
    for (row, state) in rows.zip(floats(&mut state)?.chunks_exact_mut(hidden)) {
        state.iter_mut().zip(&row[hidden..]).for_each(|(state, output)| *state *= output);
    }
    Ok(Some(tvec![state.into_tvalue(), cell.into_tvalue()]))
}

/// Takes the input's and the state's sums for the update and reset gates and the candidate, and the
/// state. Gives the new state.
pub(super) fn gru_cell(
    op: &dyn TypedOp,
    _: &EvalContext,
    inputs: &mut TVec<TValue>,
) -> TractResult<Option<TVec<TValue>>> {
    rule_if_some!(&GruEpilogue { hidden } = op.downcast_ref());
    let (mut state, mut sums) = (inputs.remove(2).into_tensor(), inputs.remove(0).into_tensor());
    let of_state = elements::<f32>(&inputs[0])?;
    ensure!(
        hidden > 0 && [sums.len(), of_state.len()] == [3 * state.len(); 2],
        "its gates do not match its state"
    );
    let rows = floats(&mut sums)?.chunks_exact_mut(3 * hidden).zip(of_state.chunks(3 * hidden));
    for ((row, of_state), state) in rows.zip(floats(&mut state)?.chunks_exact_mut(hidden)) {
        let (gates, candidate) = row.split_at_mut(2 * hidden);
        gates.iter_mut().zip(of_state).for_each(|(gate, share)| *gate += share);
        sigmoid(gates);
        let ((update, reset), share) = (gates.split_at(hidden), &of_state[2 * hidden..]);
        (0..hidden).for_each(|unit| candidate[unit] += reset[unit] * share[unit]);
        tanh(candidate);
        for unit in 0..hidden {
            state[unit] = (1.0 - update[unit]) * candidate[unit] + update[unit] * state[unit];
        }
    }
    Ok(Some(tvec![state.into_tvalue()]))
}
