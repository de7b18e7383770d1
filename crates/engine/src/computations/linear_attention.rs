//! Attention whose past is one matrix for each head, which every step updates.

use tract_nnef::internal::*;

use crate::limit::Limit;
use crate::output::in_rows_of_cost;
use crate::simd::{Loop, Simd, vectorised};
use crate::tensors::elements;

/// The results and the last state. All inputs are `f32`, and all but the state are `[batch, heads, steps, size]`.
/// With `delta`, a step stores what the state does not yet give for its key, and otherwise its value.
pub(super) fn attend(
    [queries, keys, values, decays, rates]: [&Tensor; 5],
    state: &Tensor,
    delta: bool,
    limit: Limit,
) -> TractResult<TVec<TValue>> {
    let (&[rows, heads, size, width], &[_, query_heads, steps, _], &[_, key_heads, _, _]) =
        (state.shape(), queries.shape(), keys.shape())
    else {
        bail!("its inputs must have rank 4")
    };
    let result_heads = heads.max(query_heads);
    ensure!(
        heads.min(query_heads).min(size).min(width) > 0
            && result_heads.is_multiple_of(heads.min(query_heads))
            && heads.is_multiple_of(key_heads)
            && queries.shape() == [rows, query_heads, steps, size]
            && keys.shape() == [rows, key_heads, steps, size]
            && values.shape() == [rows, heads, steps, width]
            && [1, size].iter().any(|&len| decays.shape() == [rows, heads, steps, len])
            && rates.shape() == [rows, heads, steps, 1],
        "queries, keys, values, decays and rates of the shapes {:?} do not fit a state of {:?}",
        [queries, keys, values, decays, rates].map(Tensor::shape),
        state.shape()
    );
    let (shape, readers) = ([rows, result_heads, steps, width], result_heads / heads);
    limit.check_room(DatumType::F32, &shape)?;
    let (mut out, mut state) = (Tensor::zero::<f32>(&shape)?, state.clone());
    if out.len() > 0 {
        // The steps of some heads, from the one that serves this head of the state.
        let of = |tensor, head: usize, count: usize| {
            let (all, shape) = (elements::<f32>(tensor)?, Tensor::shape(tensor));
            let len = steps * shape[3];
            TractResult::Ok(&all[head * shape[1] / heads * len..][..count * len])
        };
        let (mut outs, mut states) = (out.try_as_plain_ram_mut()?, state.try_as_plain_ram_mut()?);
        let outs = outs.as_slice_mut::<f32>()?.chunks_mut(readers * steps * width);
        let parts = states.as_slice_mut::<f32>()?.chunks_mut(size * width).zip(outs);
        let heads = parts.enumerate().map(|(head, (state, out))| {
            Ok(Head {
                queries: of(queries, head, readers)?,
                keys: of(keys, head, 1)?,
                values: of(values, head, 1)?,
                decays: of(decays, head, 1)?,
                rates: of(rates, head, 1)?,
                delta,
                state,
                out,
            })
        });
        let mut heads = heads.collect::<TractResult<Vec<_>>>()?;
        in_rows_of_cost(&mut heads, 1, 8 * steps * size * width, |_, heads| {
            heads.iter_mut().for_each(vectorised)
        })?;
    }
    Ok(tvec![out.into_tvalue(), state.into_tvalue()])
}

/// All steps of one head of the state, with the heads of the queries that read it.
struct Head<'a> {
    queries: &'a [f32],
    keys: &'a [f32],
    values: &'a [f32],
    decays: &'a [f32],
    rates: &'a [f32],
    delta: bool,
    state: &'a mut [f32],
    out: &'a mut [f32],
}

#[inline(always)]
fn add_scaled(sums: &mut [f32], factor: f32, terms: &[f32]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}

impl Loop for &mut Head<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        let steps = self.rates.len();
        let [size, width, decays] =
            [self.keys, self.values, self.decays].map(|all| all.len() / steps);
        let mut update = vec![0.0; width];
        for step in 0..steps {
            let key = &self.keys[step * size..][..size];
            update.copy_from_slice(&self.values[step * width..][..width]);
            let decays = self.decays[step * decays..][..decays].iter().cycle();
            for ((row, &key), &decay) in self.state.chunks_mut(width).zip(key).zip(decays) {
                row.iter_mut().for_each(|value| *value *= decay);
                if self.delta {
                    add_scaled(&mut update, -key, row);
                }
            }
            for (row, &key) in self.state.chunks_mut(width).zip(key) {
                add_scaled(row, key * self.rates[step], &update);
            }
            let readers = self.queries.chunks(size).zip(self.out.chunks_mut(width));
            for (query, out) in readers.skip(step).step_by(steps) {
                for (row, &query) in self.state.chunks(width).zip(query) {
                    add_scaled(out, query, row);
                }
            }
        }
    }
}
