//! Attention over a cache in which each row of the batch has a length of its own.

use std::ops::Range;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use tract_nnef::internal::*;

use crate::curves::{hyperbolic_tangent, softmax};
use crate::gemm::{self, Matrix, Operand, Packed, Rows, Scaled, Scratch};
use crate::limit::Limit;
use crate::simd::{Loop, Simd, vectorised};
use crate::team::share;
use crate::tensors::elements;

/// The queries whose scores are held at a time.
const BLOCK: usize = 24;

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
        let (out_values, shared) = (plain.as_slice_mut::<f32>()?, heads / groups);
        // A task is some steps of one head, or one step of all the heads that share their keys.
        let block = if steps == 1 { shared } else { steps.min(BLOCK) };
        let mut tasks = Vec::new();
        if size.min(width).min(steps) > 0 {
            let each = if steps == 1 { shared } else { steps };
            for (first, out) in (0..).step_by(each).zip(out_values.chunks_mut(each * width)) {
                tasks.extend(
                    (first..).step_by(block).zip(out.chunks_mut(block * width)).map(Mutex::new),
                );
            }
        }
        let multiplications = tasks.len() * block.max(8) * longest * (size + width);
        share(tasks.len(), multiplications, |own| {
            let (mut scratch, mut scores, mut packed) = (Scratch::default(), Vec::new(), None);
            for task in &tasks[own] {
                let (first, out) = &mut *task.lock().expect("no holder panics");
                let (queries, group) =
                    (*first..*first + out.len() / width, *first / steps / shared);
                let (row, count) = (group / groups, queries.len());
                let seen = |query: usize| self.keys_seen(firsts[row] + query % steps, lengths[row]);
                let all = seen(queries.start).start / 16 * 16..seen(queries.end - 1).end;
                if all.is_empty() {
                    continue;
                }
                let (panels, stride) =
                    (all.start / 16..all.end.div_ceil(16), all.len().next_multiple_of(16));
                scores.resize(count * stride, 0.0);
                let keys = Matrix {
                    values: &wide[1][group * len * size..],
                    columns: lengths[row],
                    column_step: size,
                    level_step: 1,
                };
                let left = (
                    Operand { values: &wide[0][*first * size..], starts: size, levels: 1usize },
                    0..count,
                );
                let sink = Rows::new(&mut scores, stride, panels.start);
                if steps == 1 {
                    gemm::multiply(
                        left,
                        (&Scaled::new(keys, 1.0, count), panels),
                        size,
                        &mut scratch,
                        &sink,
                    );
                } else {
                    let kept = packed.take().filter(|(own, _)| *own == group);
                    let (_, keys) = packed.insert(
                        kept.map_or_else(|| Packed::new(keys, size).map(|keys| (group, keys)), Ok)?,
                    );
                    gemm::multiply(left, (&*keys, panels), size, &mut scratch, &sink);
                }
                for (query, scores) in queries.zip(scores.chunks_mut(stride)) {
                    let (head, own) = (query / steps % heads, seen(query));
                    let bias = match *bias.shape() {
                        [a, b, _, d] if bias.len() > 0 => {
                            &wide[3][((row % a * b + head % b) * steps + query % steps) * d..]
                                [own.clone()]
                        }
                        _ => &[],
                    };
                    scores[..own.start - all.start].fill(0.0);
                    scores[own.end - all.start..].fill(0.0);
                    let sink = wide[4].get(head).copied();
                    vectorised(Weigh {
                        attention: self,
                        bias,
                        sink,
                        scores: &mut scores[own.start - all.start..own.end - all.start],
                    });
                }
                let used = seen(*first).start..all.end;
                let values = Matrix {
                    values: &wide[2][(group * len + used.start) * width..],
                    columns: width,
                    column_step: 1,
                    level_step: width,
                };
                let left = (
                    Operand {
                        values: &scores[used.start - all.start..],
                        starts: stride,
                        levels: 1usize,
                    },
                    0..count,
                );
                let right = (&Scaled::new(values, 1.0, count), 0..width.div_ceil(16));
                gemm::multiply(left, right, used.len(), &mut scratch, &Rows::new(out, width, 0));
            }
            Ok(())
        })?;
        drop(tasks);
        if queries.datum_type() == DatumType::F32 {
            Ok(out)
        } else {
            Ok(out.cast_to_dt(queries.datum_type())?.into_owned())
        }
    }

    /// The keys that a query at this place sees, of so many.
    fn keys_seen(self, place: usize, keys: usize) -> Range<usize> {
        let end = if self.causal { keys.min(place + 1) } else { keys };
        (if self.window > 0 { end.saturating_sub(self.window) } else { 0 })..end
    }
}

/// Turns one query's products with the keys that it sees into their weights.
struct Weigh<'a> {
    attention: Attention,
    bias: &'a [f32],
    sink: Option<f32>,
    scores: &'a mut [f32],
}

impl Loop for Weigh<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        let Weigh { attention: Attention { scale, softcap, .. }, bias, sink, scores } = self;
        scores.iter_mut().for_each(|score| *score *= scale);
        if softcap > 0.0 {
            for score in scores.iter_mut() {
                *score = softcap * hyperbolic_tangent::<S>(*score / softcap);
            }
        }
        scores.iter_mut().zip(bias).for_each(|(score, bias)| *score += bias);
        // A query that sees no key gives zeros.
        if scores.iter().all(|&score| score == f32::NEG_INFINITY) {
            return scores.fill(0.0);
        }
        softmax::<S>(scores, sink);
    }
}
