//! Philox4x32-10 (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3").

use crate::Stream;
use crate::simd::{Vector, VectorKernel, WordSlot, dispatch};

const MULTIPLIERS: [u32; 2] = [0xd251_1f53, 0xcd9e_8d57];
const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];
const ROUNDS: usize = 10;

/// The most blocks in one vector.
const WIDEST: usize = 8;

/// Turns `G` vectors of counters into blocks, side by side. The first two words of each are swapped.
///
/// Where only the first word differs among the counters, one product of each of the first two rounds
/// is the same for all, and the compiler takes it out of the loop.
#[inline(always)]
fn rounds<V: Vector, const G: usize>(
    token: V::Token,
    keys: &RoundKeys,
    mut state: [[V; 4]; G],
) -> [[V; 4]; G] {
    let (m0, m1) = (V::splat(token, MULTIPLIERS[0]), V::splat(token, MULTIPLIERS[1]));
    // Written out, because as a loop the state is copied between registers in every round.
    macro_rules! rounds {
        ($($round:literal)*) => {$(
            let (k0, k1) = (V::splat(token, keys[$round][0]), V::splat(token, keys[$round][1]));
            for words in &mut state {
                let ([low0, high0], [low1, high1]) = (words[0].product(m0), words[2].product(m1));
                *words = [high1.xor(words[1].xor(k0)), low1, high0.xor(words[3].xor(k1)), low0];
            }
        )*};
    }
    rounds!(0 1 2 3 4 5 6 7 8 9);
    state
}

type RoundKeys = [[u32; 2]; ROUNDS];

#[inline(always)]
fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

#[inline(always)]
fn round_keys(key: u64) -> RoundKeys {
    let mut keys = [halves(key); ROUNDS];
    for round in 1..ROUNDS {
        let [k0, k1] = keys[round - 1];
        keys[round] = [k0.wrapping_add(KEY_STEPS[0]), k1.wrapping_add(KEY_STEPS[1])];
    }
    keys
}

/// One block.
#[inline(always)]
pub(crate) fn block(key: u64, draw: u64, number: u64) -> [u32; 4] {
    let ([a, b], [c, d]) = (halves(number), halves(draw));
    rounds((), &round_keys(key), [[a, b, c, d]])[0]
}

/// The blocks from number `first` on, which do not cross a multiple of 2^32.
#[inline(never)] // Inlined into a sampler, it is a few percent slower.
pub(crate) fn fill_run<S: WordSlot>(stream: &Stream, first: u64, out: &mut [[S; 4]]) {
    debug_assert!(first % (1 << 32) + out.len() as u64 <= 1 << 32);
    dispatch(Blocks { stream, first, distances: Consecutive, out });
}

/// The listed blocks, from lists that go on to a multiple of 8.
pub(crate) fn fill_listed(stream: &Stream, first: u64, distances: Listed, out: &mut [[u32; 4]]) {
    dispatch(Blocks { stream, first, distances, out });
}

/// How far each block of a call lies from the first number, and from the stream's draw. Neither sum
/// reaches the next multiple of 2^32.
trait Distances: Copy {
    /// Both for a vector of the blocks from `index` on.
    fn at<V: Vector>(self, token: V::Token, index: usize) -> [V; 2];
}

#[derive(Clone, Copy)]
struct Consecutive;

impl Distances for Consecutive {
    #[inline(always)]
    fn at<V: Vector>(self, token: V::Token, index: usize) -> [V; 2] {
        let lanes = V::load(token, &[0, 1, 2, 3, 4, 5, 6, 7]);
        [V::splat(token, index as u32).add(lanes), V::splat(token, 0)]
    }
}

/// The [`Distances`] of any blocks.
#[derive(Clone, Copy)]
pub(crate) struct Listed<'a> {
    pub(crate) numbers: &'a [u16],
    /// `None` if all are 0.
    pub(crate) draws: Option<&'a [u16]>,
}

impl Distances for Listed<'_> {
    #[inline(always)]
    fn at<V: Vector>(self, token: V::Token, index: usize) -> [V; 2] {
        let draws = match self.draws {
            Some(draws) => V::load(token, &draws[index..]),
            None => V::splat(token, 0),
        };
        [V::load(token, &self.numbers[index..]), draws]
    }
}

struct Blocks<'a, D, S> {
    stream: &'a Stream,
    first: u64,
    distances: D,
    out: &'a mut [[S; 4]],
}

/// The counters of a vector of blocks.
#[inline(always)]
fn counters<V: Vector>(token: V::Token, first: u64, draw: u64, distances: [V; 2]) -> [V; 4] {
    let ([a, b], [c, d]) = (halves(first), halves(draw));
    [
        V::splat(token, a).add(distances[0].swapped()),
        V::splat(token, b),
        V::splat(token, c).add(distances[1]),
        V::splat(token, d),
    ]
}

impl<D: Distances, S: WordSlot> Blocks<'_, D, S> {
    /// Fills as many groups of `G` vectors as fit after `done`, and returns the new `done`.
    #[inline(always)]
    fn groups<V: Vector, const G: usize>(
        &mut self,
        token: V::Token,
        keys: &RoundKeys,
        mut done: usize,
    ) -> usize {
        let (first, draw) = (self.first, self.stream.draw);
        for group in self.out[done..].chunks_exact_mut(G * V::LANES) {
            let mut state = [[V::splat(token, 0); 4]; G];
            for (g, words) in state.iter_mut().enumerate() {
                *words =
                    counters(token, first, draw, self.distances.at(token, done + g * V::LANES));
            }
            let blocks = rounds(token, keys, state);
            for g in 0..G {
                V::store_blocks(blocks[g], &mut group[g * V::LANES..]);
            }
            done += G * V::LANES;
        }
        done
    }

    /// Fills the blocks after `done`, which are at most one vector.
    #[inline(always)]
    fn last<V: Vector>(&mut self, token: V::Token, keys: &RoundKeys, done: usize) {
        let words = counters(token, self.first, self.stream.draw, self.distances.at(token, done));
        let mut blocks = [[S::of(0); 4]; WIDEST];
        V::store_blocks(rounds(token, keys, [words])[0], &mut blocks);
        self.out[done..].iter_mut().zip(&blocks).for_each(|(out, block)| *out = *block);
    }
}

impl<D: Distances, S: WordSlot> VectorKernel for Blocks<'_, D, S> {
    #[inline(always)]
    fn run<V: Vector>(mut self, token: V::Token) {
        let keys = round_keys(self.stream.key);
        if V::LANES == 1 {
            // The compiler vectorises this loop where it can.
            self.groups::<V, 1>(token, &keys, 0);
            return;
        } else if self.out.len() <= V::LANES {
            return self.last::<V>(token, &keys, 0);
        }
        let done = match V::GROUP {
            4 => self.groups::<V, 4>(token, &keys, 0),
            3 => self.groups::<V, 3>(token, &keys, 0),
            _ => 0,
        };
        let done = self.groups::<V, 2>(token, &keys, done);
        let done = self.groups::<V, 1>(token, &keys, done);
        if done < self.out.len() {
            self.last::<V>(token, &keys, done);
        }
    }
}
