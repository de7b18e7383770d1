//! Attention over a cache in which each row of the batch has a length of its own.

use rten_vecmath::Exp;
use serde::{Deserialize, Serialize};
use tract_nnef::internal::*;

use crate::limit::Limit;
use crate::output::in_rows_of_cost;
use crate::simd::{Lanes, Loop, Map, Simd, fold, sum, vectorised};
use crate::tensors::elements;

/// Each of a batch's rows as a number from 0 to `most`.
fn per_row(numbers: &[i64], rows: usize, most: usize) -> TractResult<Vec<usize>> {
    let valid =
        numbers.iter().map(|&number| usize::try_from(number).ok().filter(|&number| number <= most));
    let valid = valid.collect::<Option<Vec<_>>>().filter(|valid| valid.len() == rows);
    valid.with_context(|| {
        format!("the lengths {numbers:?} do not fit its cache: it needs {rows} from 0 to {most}")
    })
}

/// A cache `[batch, heads, length, size]` that has the first `kept[row]` steps of `past`, then those of
/// `new`, and then zeros. Its length is `total`, or that of `past` if that is more.
pub(super) fn append(
    past: &Tensor,
    new: &Tensor,
    kept: &[i64],
    total: i64,
    limit: Limit,
) -> TractResult<Tensor> {
    let (&[rows, heads, before, size], &[.., steps, _]) = (past.shape(), new.shape()) else {
        bail!("its cache must have rank 4")
    };
    ensure!(
        new.shape() == [rows, heads, steps, size]
            && new.datum_type() == past.datum_type()
            && new.datum_type().is_copy(),
        "{:?} steps of the shape {:?} do not fit a cache of the shape {:?}",
        new.datum_type(),
        new.shape(),
        past.shape()
    );
    let len = usize::try_from(total).context("its total length is negative")?.max(before);
    let room = len
        .checked_sub(steps)
        .with_context(|| format!("{steps} steps do not fit a cache of the length {len}"))?;
    let (kept, shape) = (per_row(kept, rows, room.min(before))?, [rows, heads, len, size]);
    limit.check_room(past.datum_type(), &shape)?;
    let step = size * past.datum_type().size_of();
    let parts = (0..rows * heads).flat_map(|head| {
        let (kept, bytes) = (kept[head / heads], |tensor| crate::tensors::bytes(tensor));
        let (old, new) = (
            &bytes(past)[head * before * step..][..kept * step],
            &bytes(new)[head * steps * step..][..steps * step],
        );
        [(old, 0), (new, (room - kept) * step)]
    });
    crate::output::joined(past.datum_type(), &shape, parts)
}

/// The attributes of an attention. Its inputs are the queries `[batch, heads, steps, size]`; the keys and
/// the values, whose fewer heads each serve several; for each row the place of its first query among the
/// keys, and the number of its keys; a bias on the scores; and for each head a score that has no value.
/// The last two are empty if there are none.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attention {
    /// The factor on the products of queries and keys.
    pub scale: f32,
    /// The bound that tanh keeps the scores within, or 0 for none.
    pub softcap: f32,
    /// Whether a query sees no key after its own place.
    pub causal: bool,
    /// The most keys that a query sees, counted back from the last, or 0 for all.
    pub window: usize,
}

impl Attention {
    pub(super) fn eval(
        self,
        queries: &Tensor,
        rest: &[TValue],
        limit: Limit,
    ) -> TractResult<Tensor> {
        let [keys, values, firsts, lengths, bias, sinks] = rest else {
            bail!("it takes seven inputs")
        };
        let (&[rows, heads, steps, size], &[_, groups, len, width]) =
            (queries.shape(), values.shape())
        else {
            bail!("its inputs must have rank 4")
        };
        ensure!(
            keys.shape() == [rows, groups, len, size]
                && values.shape()[0] == rows
                && groups > 0
                && heads.is_multiple_of(groups),
            "queries of the shape {:?} do not fit keys of {:?} and values of {:?}",
            queries.shape(),
            keys.shape(),
            values.shape()
        );
        let (firsts, lengths) = (
            per_row(&super::wholes(firsts)?, rows, len)?,
            per_row(&super::wholes(lengths)?, rows, len)?,
        );
        let longest = lengths.iter().copied().max().unwrap_or(0);
        ensure!(
            bias.len() == 0
                || matches!(*bias.shape(), [a, b, c, d] if [1, rows].contains(&a) && [1, heads].contains(&b) && c == steps && d >= longest),
            "a bias of the shape {:?} does not fit its scores",
            bias.shape()
        );
        ensure!([0, heads].contains(&sinks.len()), "it needs one sink for each of {heads} heads");
        let shape = [rows, heads, steps, width];
        limit.check_room(DatumType::F32, &shape)?;
        let wide = [queries, keys, values, bias, sinks]
            .map(Tensor::cast_to::<f32>)
            .into_iter()
            .collect::<TractResult<Vec<_>>>()?;
        let wide =
            wide.iter().map(|tensor| elements::<f32>(tensor)).collect::<TractResult<Vec<_>>>()?;
        let mut out = Tensor::zero::<f32>(&shape)?;
        let mut plain = out.try_as_plain_ram_mut()?;
        in_rows_of_cost(plain.as_slice_mut()?, width.max(1), 2 * longest, |first, out| {
            let mut scores = Vec::new();
            for (query, out) in (first / width.max(1)..).zip(out.chunks_mut(width.max(1))) {
                let (row, head, step) =
                    (query / steps / heads, query / steps % heads, query % steps);
                let end = if self.causal {
                    lengths[row].min(firsts[row] + step + 1)
                } else {
                    lengths[row]
                };
                let start = if self.window > 0 { end.saturating_sub(self.window) } else { 0 };
                let first_key = (row * groups + head / (heads / groups)) * len + start;
                let bias = match *bias.shape() {
                    [a, b, _, d] if bias.len() > 0 => {
                        &wide[3][((row % a * b + head % b) * steps + step) * d..][start..end]
                    }
                    _ => &[],
                };
                scores.resize(end - start, 0.0);
                vectorised(Query {
                    attention: self,
                    query: &wide[0][query * size..][..size],
                    keys: &wide[1][first_key * size..],
                    values: &wide[2][first_key * width..],
                    bias,
                    sink: wide[4].get(head).copied().unwrap_or(f32::NEG_INFINITY),
                    scores: &mut scores,
                    out,
                });
            }
        })?;
        if queries.datum_type() == DatumType::F32 {
            Ok(out)
        } else {
            Ok(out.cast_to_dt(queries.datum_type())?.into_owned())
        }
    }
}

/// One query against the keys that it sees, of which there are as many as scores.
struct Query<'a> {
    attention: Attention,
    query: &'a [f32],
    keys: &'a [f32],
    values: &'a [f32],
    bias: &'a [f32],
    sink: f32,
    scores: &'a mut [f32],
    out: &'a mut [f32],
}

impl Loop for Query<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Query {
            attention: Attention { scale, softcap, .. },
            query,
            keys,
            values,
            bias,
            sink,
            scores,
            out,
        } = self;
        let (size, width, (parts, rest)) = (query.len(), out.len(), query.as_chunks::<16>());
        for (score, key) in scores.iter_mut().zip(keys.chunks_exact(size.max(1))) {
            let ((key_parts, key_rest), mut lanes) = (key.as_chunks::<16>(), simd.load([0.0; 16]));
            for (&part, &key_part) in parts.iter().zip(key_parts) {
                lanes = lanes.add_product(simd.load(part), simd.load(key_part));
            }
            *score =
                scale * rest.iter().zip(key_rest).fold(lanes.total(), |sum, (a, b)| sum + a * b);
        }
        if softcap > 0.0 {
            scores.iter_mut().for_each(|score| *score = softcap * libm::tanhf(*score / softcap));
        }
        scores.iter_mut().zip(bias).for_each(|(score, bias)| *score += bias);
        let largest = fold(scores, sink, |score| score, |a, b| if a > b { a } else { b });
        // A query that sees no key gives zeros.
        if scores.iter().all(|&score| score == f32::NEG_INFINITY) {
            return;
        }
        scores.iter_mut().for_each(|score| *score -= largest);
        Map(Exp {}, scores).run(simd);
        let total = sum(scores, |score| score) + libm::expf(sink - largest);
        let mut done = 0;
        while done < width {
            done += match width - done {
                64.. => mix::<4>(simd, scores, &values[done..], width, &mut out[done..]),
                16.. => mix::<1>(simd, scores, &values[done..], width, &mut out[done..]),
                _ => {
                    out[done] = scores
                        .iter()
                        .zip(values[done..].iter().step_by(width))
                        .map(|(a, b)| a * b)
                        .sum();
                    1
                }
            };
        }
        out.iter_mut().for_each(|value| *value /= total);
    }
}

/// Sums the first `16 * N` columns of the values with these weights, and returns that number.
#[inline(always)]
fn mix<const N: usize>(
    simd: impl Simd,
    weights: &[f32],
    values: &[f32],
    width: usize,
    out: &mut [f32],
) -> usize {
    let mut sums = [simd.load([0.0; 16]); N];
    for (&weight, row) in weights.iter().zip(values.chunks(width)) {
        let parts = &row.as_chunks::<16>().0[..N];
        for part in 0..N {
            sums[part] = sums[part].add_scaled(weight, simd.load(parts[part]));
        }
    }
    for part in 0..N {
        out.as_chunks_mut().0[part] = sums[part].store();
    }
    16 * N
}
