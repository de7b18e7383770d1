//! Philox4x32-10 (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3").

use crate::Stream;
use crate::simd::{Single, Vector, VectorKernel, WordSlot, dispatch};

const MULTIPLIERS: [u64; 2] = [0xd251_1f53, 0xcd9e_8d57];
const KEY_STEPS: [u64; 2] = [0x9e37_79b9, 0xbb67_ae85];
const ROUNDS: usize = 10;

/// The most blocks in one vector.
const WIDEST: usize = 8;

/// Computes `G` vectors of blocks side by side, which hides the multiplier's latency. Each word
/// lives in the low half of a lane.
///
/// The blocks' numbers share the high half of `first`. So one product of each of the first two rounds
/// is the same for all, and the compiler takes it out of the loop.
#[inline(always)]
fn rounds<V: Vector, const G: usize>(
    token: V::Token,
    keys: &RoundKeys,
    (draw, first): (u64, u64),
    numbers: [V; G],
) -> [[V; 4]; G] {
    let (m0, m1) = (V::splat(token, MULTIPLIERS[0]), V::splat(token, MULTIPLIERS[1]));
    let mut state = [[V::splat(token, draw); 4]; G];
    for g in 0..G {
        state[g] = [
            numbers[g],
            V::splat(token, first >> 32),
            V::splat(token, draw),
            V::splat(token, draw >> 32),
        ];
    }
    // Written out, because as a loop the state is copied between registers in every round.
    macro_rules! rounds {
        ($($round:literal)*) => {$(
            let (k0, k1) = (V::splat(token, keys[$round][0]), V::splat(token, keys[$round][1]));
            for words in &mut state {
                let (p0, p1) = (words[0].widening_mul(m0), words[2].widening_mul(m1));
                *words = [p1.high_half().xor(words[1].xor(k0)), p1, p0.high_half().xor(words[3].xor(k1)), p0];
            }
        )*};
    }
    rounds!(0 1 2 3 4 5 6 7 8 9);
    state
}

/// Only the low halves count.
type RoundKeys = [[u64; 2]; ROUNDS];

#[inline(always)]
fn round_keys(key: u64) -> RoundKeys {
    let mut keys = [[key, key >> 32]; ROUNDS];
    for round in 1..ROUNDS {
        let [k0, k1] = keys[round - 1];
        keys[round] = [k0.wrapping_add(KEY_STEPS[0]), k1.wrapping_add(KEY_STEPS[1])];
    }
    keys
}

/// One block.
#[inline(always)]
pub(crate) fn block(key: u64, draw: u64, number: u64) -> [u32; 4] {
    let [[a, b, c, d]] = rounds((), &round_keys(key), (draw, number), [Single::splat((), number)]);
    [a.0, b.0, c.0, d.0]
}

/// The blocks at these distances from number `first`. Their count is a multiple of 8, and none lies
/// beyond the next multiple of 2^32.
pub(crate) fn fill_listed(stream: &Stream, first: u64, distances: &[u16], out: &mut [[u32; 4]]) {
    dispatch(Blocks { stream, numbers: (first, distances), out });
}

/// The blocks from number `first` on, which do not cross a multiple of 2^32.
#[inline(never)] // Inlined into a sampler, it is a few percent slower.
pub(crate) fn fill_run<S: WordSlot>(stream: &Stream, first: u64, out: &mut [[S; 4]]) {
    debug_assert!(first % (1 << 32) + out.len() as u64 <= 1 << 32);
    dispatch(Blocks { stream, numbers: first, out });
}

/// The block numbers of one call.
trait Numbers: Copy {
    fn first(self) -> u64;

    /// The numbers from `index` on.
    fn vector<V: Vector>(self, token: V::Token, index: usize) -> V;
}

impl Numbers for u64 {
    #[inline(always)]
    fn first(self) -> u64 {
        self
    }

    #[inline(always)]
    fn vector<V: Vector>(self, token: V::Token, index: usize) -> V {
        V::splat(token, self.wrapping_add(index as u64))
            .add(V::load(token, &[0, 1, 2, 3, 4, 5, 6, 7]))
    }
}

impl Numbers for (u64, &[u16]) {
    #[inline(always)]
    fn first(self) -> u64 {
        self.0
    }

    #[inline(always)]
    fn vector<V: Vector>(self, token: V::Token, index: usize) -> V {
        V::splat(token, self.0).add(V::load(token, &self.1[index..]))
    }
}

struct Blocks<'a, N, S> {
    stream: &'a Stream,
    numbers: N,
    out: &'a mut [[S; 4]],
}

impl<N: Numbers, S: WordSlot> Blocks<'_, N, S> {
    /// Fills as many groups of `G` vectors as fit after `done`, and returns the new `done`.
    #[inline(always)]
    fn groups<V: Vector, const G: usize>(
        &mut self,
        token: V::Token,
        keys: &RoundKeys,
        mut done: usize,
    ) -> usize {
        let shared = (self.stream.draw, self.numbers.first());
        for group in self.out[done..].chunks_exact_mut(G * V::LANES) {
            let mut numbers = [V::splat(token, 0); G];
            for (g, vector) in numbers.iter_mut().enumerate() {
                *vector = self.numbers.vector(token, done + g * V::LANES);
            }
            let blocks = rounds(token, keys, shared, numbers);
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
        let (numbers, mut blocks) =
            (self.numbers.vector::<V>(token, done), [[S::of(0); 4]; WIDEST]);
        V::store_blocks(
            rounds(token, keys, (self.stream.draw, self.numbers.first()), [numbers])[0],
            &mut blocks,
        );
        self.out[done..].iter_mut().zip(&blocks).for_each(|(out, block)| *out = *block);
    }
}

impl<N: Numbers, S: WordSlot> VectorKernel for Blocks<'_, N, S> {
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
        // Sixteen registers hold the state of three vectors, AVX-512's of more.
        let done = if V::LANES == WIDEST {
            self.groups::<V, 4>(token, &keys, 0)
        } else {
            self.groups::<V, 3>(token, &keys, 0)
        };
        let done = self.groups::<V, 2>(token, &keys, done);
        let done = self.groups::<V, 1>(token, &keys, done);
        if done < self.out.len() {
            self.last::<V>(token, &keys, done);
        }
    }
}
