//! Sigmoid, tanh and what is made of them. tract's clamp their input, so that they never reach 0,
//! 1 or -1, and turn NaN into a number. Its sine is the system's, which is slow and differs between systems.

use rten_simd::SimdUnaryOp;
use rten_vecmath::Sin;
use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::element_wise::ElementWiseOp;
use tract_nnef::tract_core::ops::gru_cell::GruEpilogue;
use tract_nnef::tract_core::ops::lstm_cell::LstmEpilogue;
use tract_nnef::tract_core::ops::{math, nn};

use crate::curves::{sigmoid, silu, tanh, tanh_gelu};
use crate::output::in_parts;
use crate::simd::map;
use crate::tensors::elements;

/// rten's sine or cosine, but for large values. For one of those it would give its neighbours other bits too.
pub(crate) fn periodic<F: SimdUnaryOp<f32>>(
    vector: fn() -> F,
    scalar: fn(f32) -> f32,
    values: &mut [f32],
) {
    /// Below this its error is at most 3e-7.
    const LARGE: f32 = 48_000.0;
    for values in values.chunks_mut(1024) {
        let mut large = Vec::new();
        if values.iter().fold(false, |found, value| found | (value.abs() >= LARGE)) {
            let places = values.iter_mut().enumerate().filter(|(_, value)| value.abs() >= LARGE);
            large.extend(places.map(|(index, value)| (index, std::mem::take(value))));
        }
        map(vector(), values);
        large.into_iter().for_each(|(index, value)| values[index] = scalar(value));
    }
}

/// The function that takes the op's place for `f32`, if there is one.
pub(crate) fn of(op: &ElementWiseOp) -> Option<fn(&mut [f32])> {
    let ElementWiseOp(op, None) = op else { return None };
    Some(match op {
        _ if op.is::<nn::Sigmoid>() => sigmoid,
        _ if op.is::<math::Tanh>() => tanh,
        _ if op.is::<math::Sin>() => |values| periodic(Sin::new, libm::sinf, values),
        _ if op.is::<nn::Silu>() => silu,
        _ if matches!(op.downcast_ref(), Some(nn::GeluApproximate { fast_impl: false })) => {
            tanh_gelu
        }
        _ => return None,
    })
}

fn floats(tensor: &mut Tensor) -> TractResult<&mut [f32]> {
    ensure!(tensor.datum_type() == DatumType::F32 && tensor.is_plain_ram(), "it takes f16 or f32");
    Ok(if tensor.len() == 0 { &mut [] } else { bytemuck::cast_slice_mut(tensor.as_bytes_mut()) })
}

pub(super) fn apply(
    op: &dyn TypedOp,
    inputs: &mut TVec<TValue>,
) -> TractResult<Option<TVec<TValue>>> {
    rule_if!(inputs[0].datum_type() == DatumType::F32);
    rule_if_some!(function = op.downcast_ref().and_then(of));
    let mut x = inputs.remove(0).into_tensor();
    in_parts(floats(&mut x)?, |_, values| function(values))?;
    Ok(Some(tvec![x.into_tvalue()]))
}

/// Takes the sums for the input, output and forget gates and the candidate, and the cell's state.
/// Gives the new hidden state and the cell's.
pub(super) fn lstm_cell(
    op: &dyn TypedOp,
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
