use std::ops::Range;

use super::prelude::*;
use crate::Element;
use crate::dtype::{Convert, typed};
use crate::simd::Scratch;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "permutation",
    summary: "Each row along the last axis is 0, 1, 2... in a random order",
    parameters: &[],
    support: Support::Discrete,
    core: OutputCore::Row,
    method: Method::joint::<Permutation>(),
};

/// Each row along the last axis, of length n, is the numbers 0 to n - 1 in a random order.
///
/// It is the Fisher-Yates shuffle on exactly unbiased integers. An output type that cannot hold
/// n - 1 is refused.
///
/// ```
/// # use tract_random_kernels::distributions::permutation;
/// let x = permutation().sample::<u8>(42, &[2, 5])?;
/// assert!(x.rows().into_iter().all(|row| row.sum() == 10));
/// # Ok::<(), tract_random_kernels::Error>(())
/// ```
pub fn permutation() -> Sampler<'static> {
    Sampler::new(&DISTRIBUTION, []).expect("there is no parameter to refuse")
}

struct Permutation;

impl Joint for Permutation {
    /// The length of a row.
    type Prepared = usize;

    fn check(_: Stream, arguments: &Arguments, _: usize) -> Result<()> {
        arguments.check_type_holds(arguments.unit_len() - 1)
    }

    fn prepare(_: Stream, arguments: &Arguments, _: usize) -> Result<usize> {
        Ok(arguments.unit_len())
    }

    fn fill(stream: Stream, _: &Arguments, row_len: usize, out: Output) -> Result<()> {
        typed!(Output, out, |out| fill_rows(stream, row_len, out))
    }

    fn noiseless(arguments: &Arguments, out: Output) -> Result<()> {
        let indices = (0..arguments.unit_len() as i64).cycle();
        typed!(Output, out, |out| {
            out.iter_mut().zip(indices).for_each(|(to, index)| *to = Convert::from_whole(index))
        });
        Ok(())
    }
}

/// Fills `out` with rows of `len` indices. Each index in turn takes a random place among those filled
/// so far, and that place's index moves to the end (the "inside-out" shuffle).
pub(super) fn fill_rows<T: Element>(stream: Stream, len: usize, out: &mut [T]) -> Result<()> {
    if u32::try_from(len).is_err() {
        return Err(Error::Shape("a permutation has fewer than 2^32 elements".into()));
    }
    for (done, batch) in Batch::cover(stream, stream.offset, out.len()) {
        // Each element chooses among the places up to its own.
        let mut counts = Scratch::<[Column<u32>; 1]>::new();
        for (offset, lanes) in row_pieces(done, batch.live.clone(), len) {
            let first = (offset % len) as u32 + 1;
            counts[0][lanes]
                .iter_mut()
                .enumerate()
                .for_each(|(index, count)| *count = first + index as u32);
        }
        batch.pad(&mut counts[0]);
        let mut choices = Lanes::new();
        batch.until_accepted(&Constants::PerLane(counts), 0, &mut choices, choose);

        for (offset, lanes) in row_pieces(done, batch.live.clone(), len) {
            let (first, row) = (offset % len, &mut out[offset - offset % len..][..len]);
            for (position, &choice) in (first..).zip(&choices[lanes]) {
                row[position] = row[choice as usize];
                row[choice as usize] = T::from_whole(position as i64);
            }
        }
    }
    Ok(())
}

/// Splits `lanes`, which stand for the elements from `start` on, where a row ends. Gives each piece's
/// first element and its lanes.
fn row_pieces(
    mut start: usize,
    mut lanes: Range<usize>,
    len: usize,
) -> impl Iterator<Item = (usize, Range<usize>)> {
    std::iter::from_fn(move || {
        let count = lanes.len().min(len - start % len);
        (start, lanes.start) = (start + count, lanes.start + count);
        (count > 0).then(|| (start - count, lanes.start - count..lanes.start))
    })
}

/// Lemire's method, whose threshold needs a division only for the rare product that is near it.
fn choose(batch: &Batch, counts: &Constants<u32, 1>, out: &mut Column<u32>) {
    let words = batch.words::<u32>(0);
    let product = |lane: usize, count: u32| u64::from(words[lane]) * u64::from(count);
    pass!(batch, out, counts, |lane, [count]| select(
        product(lane, count) as u32 >= count,
        (product(lane, count) >> 32) as u32,
        u32::REJECTED
    ));
    if batch.any_rejected(out) {
        for lane in batch.live.clone() {
            if out[lane].is_rejected() {
                let [count] = counts.lane(lane);
                out[lane] = select(
                    product(lane, count) as u32 >= count.wrapping_neg() % count,
                    (product(lane, count) >> 32) as u32,
                    u32::REJECTED,
                );
            }
        }
    }
}
