use super::prelude::*;
use crate::Element;
use crate::dtype::typed;

pub(super) static DISTRIBUTION: Distribution = Distribution {
    name: "permutation",
    summary: "Each row along the last axis is 0, 1, 2... in a random order",
    parameters: &[],
    support: Support::Discrete,
    method: Method::Units(Unit::Row, draw),
};

/// Each row along the last axis, of length n, is the numbers 0 to n - 1 in a random order.
///
/// It is the Fisher-Yates shuffle on 64-bit words, so no step's probabilities are off by more than
/// 2^-64. An output type that cannot hold n - 1 is refused.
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

fn draw(stream: Stream, arguments: &Arguments, out: Output) -> Result<()> {
    let len = arguments.sampler.unit_len(arguments.shape);
    out.dtype().check_holds(len as i128 - 1)?;
    typed!(Output, out, |out| fill(stream, len, out));
    Ok(())
}

/// Fills `out` with permutations of `len`.
pub(super) fn fill<T: Element>(stream: Stream, len: usize, out: &mut [T]) {
    let (mut row, mut position) = (0, 0);
    for (_, batch) in Batch::cover(stream, stream.offset, out.len()) {
        for &word in &batch.words::<u64>(0)[batch.live.clone()] {
            let other = row + ((u128::from(word) * (position as u128 + 1)) >> 64) as usize;
            out[row + position] = out[other];
            out[other] = T::from_whole(position as i64);
            position += 1;
            if position == len {
                (row, position) = (row + len, 0);
            }
        }
    }
}
