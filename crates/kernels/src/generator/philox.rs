//! Philox4x32-10 (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3").

use crate::Stream;
use crate::simd::{Vector, VectorKernel, dispatch};

const MULTIPLIERS: [u64; 2] = [0xd251_1f53, 0xcd9e_8d57];
const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];
const ROUNDS: usize = 10;

/// The most blocks in one vector.
const WIDEST: usize = 8;

/// Computes `G` vectors of blocks side by side, which hides the multiplier's latency. Each word
/// lives in the low half of a lane.
#[inline(always)]
fn rounds<V: Vector, const G: usize>(
    token: V::Token,
    keys: &RoundKeys,
    draw: u64,
    numbers: [V; G],
) -> [[V; 4]; G] {
    let (m0, m1) = (V::splat(token, MULTIPLIERS[0]), V::splat(token, MULTIPLIERS[1]));
    let mut state = [[V::splat(token, draw); 4]; G];
    for g in 0..G {
        state[g] = [
            numbers[g],
            numbers[g].high_half(),
            V::splat(token, draw),
            V::splat(token, draw >> 32),
        ];
    }
    for &[k0, k1] in keys {
        let (k0, k1) = (V::splat(token, k0.into()), V::splat(token, k1.into()));
        for words in &mut state {
            let (p0, p1) = (words[0].widening_mul(m0), words[2].widening_mul(m1));
            *words = [
                p1.high_half().xor(words[1].xor(k0)),
                p1,
                p0.high_half().xor(words[3].xor(k1)),
                p0,
            ];
        }
    }
    state
}

type RoundKeys = [[u32; 2]; ROUNDS];

#[inline(always)]
fn round_keys(key: u64) -> RoundKeys {
    let mut keys = [[key as u32, (key >> 32) as u32]; ROUNDS];
    for round in 1..ROUNDS {
        let [k0, k1] = keys[round - 1];
        keys[round] = [k0.wrapping_add(KEY_STEPS[0]), k1.wrapping_add(KEY_STEPS[1])];
    }
    keys
}

/// A vector of one lane, which needs no special instructions.
impl Vector for Halves {
    const LANES: usize = 1;
    type Token = ();

    #[inline(always)]
    fn splat((): (), value: u64) -> Self {
        Halves(value as u32, (value >> 32) as u32)
    }

    #[inline(always)]
    fn load((): (), values: &[u64]) -> Self {
        Self::splat((), values[0])
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        Halves(self.0 ^ other.0, self.1 ^ other.1)
    }

    #[inline(always)]
    fn widening_mul(self, other: Self) -> Self {
        Self::splat((), u64::from(self.0) * u64::from(other.0))
    }

    #[inline(always)]
    fn high_half(self) -> Self {
        Halves(self.1, 0)
    }

    #[inline(always)]
    fn store_blocks([a, b, c, d]: [Self; 4], out: &mut [[u32; 4]]) {
        out[0] = [a.0, b.0, c.0, d.0];
    }
}

#[derive(Clone, Copy)]
struct Halves(u32, u32);

/// One block.
#[inline(always)]
pub(crate) fn block(key: u64, draw: u64, number: u64) -> [u32; 4] {
    let [[a, b, c, d]] = rounds((), &round_keys(key), draw, [Halves::splat((), number)]);
    [a.0, b.0, c.0, d.0]
}

/// The blocks with these numbers.
pub(crate) fn fill_listed(stream: &Stream, numbers: &[u64], out: &mut [[u32; 4]]) {
    dispatch(Blocks { stream, numbers, out });
}

/// The blocks from number `first` on.
pub(crate) fn fill_run(stream: &Stream, first: u64, out: &mut [[u32; 4]]) {
    dispatch(Blocks { stream, numbers: first, out });
}

/// The block numbers of one call.
trait Numbers: Copy {
    fn one(self, index: usize) -> u64;

    /// The numbers from `index` on.
    #[inline(always)]
    fn vector<V: Vector>(self, token: V::Token, index: usize) -> V {
        let mut numbers = [0; WIDEST];
        for (lane, number) in numbers[..V::LANES].iter_mut().enumerate() {
            *number = self.one(index + lane);
        }
        V::load(token, &numbers)
    }
}

impl Numbers for u64 {
    #[inline(always)]
    fn one(self, index: usize) -> u64 {
        self.wrapping_add(index as u64)
    }
}

impl Numbers for &[u64] {
    #[inline(always)]
    fn one(self, index: usize) -> u64 {
        self[index]
    }

    #[inline(always)]
    fn vector<V: Vector>(self, token: V::Token, index: usize) -> V {
        V::load(token, &self[index..])
    }
}

struct Blocks<'a, N> {
    stream: &'a Stream,
    numbers: N,
    out: &'a mut [[u32; 4]],
}

impl<N: Numbers> Blocks<'_, N> {
    /// Fills as many groups of `G` vectors as fit after `done`, and returns the new `done`.
    #[inline(always)]
    fn groups<V: Vector, const G: usize>(
        &mut self,
        token: V::Token,
        keys: &RoundKeys,
        mut done: usize,
    ) -> usize {
        let draw = self.stream.draw;
        for group in self.out[done..].chunks_exact_mut(G * V::LANES) {
            let mut numbers = [V::splat(token, 0); G];
            for (g, vector) in numbers.iter_mut().enumerate() {
                *vector = self.numbers.vector(token, done + g * V::LANES);
            }
            let blocks = rounds(token, keys, draw, numbers);
            for g in 0..G {
                V::store_blocks(blocks[g], &mut group[g * V::LANES..]);
            }
            done += G * V::LANES;
        }
        done
    }
}

impl<N: Numbers> VectorKernel for Blocks<'_, N> {
    #[inline(always)]
    fn run<V: Vector>(mut self, token: V::Token) {
        let keys = round_keys(self.stream.key);
        // AVX2's sixteen registers hold the state of three vectors, AVX-512's of more.
        let done = if V::LANES == WIDEST {
            self.groups::<V, 4>(token, &keys, 0)
        } else {
            self.groups::<V, 3>(token, &keys, 0)
        };
        let done = self.groups::<V, 2>(token, &keys, done);
        let done = self.groups::<V, 1>(token, &keys, done);
        self.groups::<Halves, 1>((), &keys, done);
    }

    fn run_plain(self) {
        let Stream { key, draw, .. } = *self.stream;
        for (index, out) in self.out.iter_mut().enumerate() {
            *out = block(key, draw, self.numbers.one(index));
        }
    }
}
