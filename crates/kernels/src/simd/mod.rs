//! The layer between the samplers and the processor, and the home of the crate's `unsafe`.
//!
//! A sampler is written as branch-free functions of one lane, from the operations of [`Float`].
//! [`vectorised`] compiles a loop over such a function once per instruction set, and chooses among
//! the copies at run time. Rust never fuses or reorders float operations, so every copy gives the
//! same bits.
#![allow(unsafe_code)]

#[macro_use]
mod slices;

mod float;
#[cfg(any(
    all(target_arch = "aarch64", target_feature = "neon"),
    all(target_arch = "wasm32", target_feature = "simd128")
))]
mod quad;
mod scratch;
mod single;
mod uninit;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::cell::Cell;

pub(crate) use float::{Float, select};
#[cfg(any(
    all(target_arch = "aarch64", target_feature = "neon"),
    all(target_arch = "wasm32", target_feature = "simd128")
))]
use quad::Quad as BaselineVector;
pub(crate) use scratch::Scratch;
#[cfg(not(any(
    all(target_arch = "aarch64", target_feature = "neon"),
    all(target_arch = "wasm32", target_feature = "simd128")
)))]
use u32 as BaselineVector;
pub(crate) use uninit::{WordSlot, written_as_words, zeroed};

/// A set of vector instructions that the kernels are compiled for. The widest one that the
/// processor has is chosen at run time; all give the same values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct InstructionSet(Level);

/// Invariant: a level is only constructed after its features were detected.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Level {
    /// What the target always has: SSE2, NEON, or wasm with or without `simd128`.
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

// `InstructionSet::scope` holds code that it cannot pass an argument to, such as tract's run loop.
thread_local!(static CHOSEN: Cell<Option<Level>> = const { Cell::new(None) });

const WIDEST_SET: &str = "TRACT_RANDOM_INSTRUCTIONS";

/// Refuses an environment that asks for a set which this processor lacks.
pub fn check_widest_set() -> crate::Result<()> {
    let names = InstructionSet::available().into_iter().map(InstructionSet::name);
    match std::env::var_os(WIDEST_SET).filter(|widest| !widest.is_empty()) {
        Some(widest) if names.clone().all(|name| widest != name) => {
            Err(crate::Error::Name(format!(
                "{WIDEST_SET} is {widest:?}, but this processor has only {}",
                Vec::from_iter(names).join(", ")
            )))
        }
        _ => Ok(()),
    }
}

impl InstructionSet {
    /// The sets that this processor runs, from the narrowest to the widest. If the environment variable
    /// `TRACT_RANDOM_INSTRUCTIONS` has the [name](Self::name) of one, they end with that.
    pub fn available() -> Vec<InstructionSet> {
        let mut sets = vec![InstructionSet(Level::Baseline)];
        sets.extend(detect().into_iter().map(InstructionSet));
        let widest = std::env::var_os(WIDEST_SET).unwrap_or_default();
        if let Some(last) = sets.iter().position(|set| widest == set.name()) {
            sets.truncate(last + 1);
        }
        sets
    }

    /// Runs `work` with the calling thread's kernels, and those of the models that it runs, held to
    /// this set, for tests and benchmarks.
    pub fn scope<R>(self, work: impl FnOnce() -> R) -> R {
        struct Restore(Option<Level>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CHOSEN.set(self.0);
            }
        }
        let _restore = Restore(CHOSEN.replace(Some(self.0)));
        work()
    }

    /// `baseline`, `avx2` or `avx512`.
    pub fn name(self) -> &'static str {
        match self.0 {
            Level::Baseline => "baseline",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => "avx2",
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => "avx512",
        }
    }
}

#[cfg(target_arch = "x86_64")]
use x86::detect;

#[cfg(not(target_arch = "x86_64"))]
fn detect() -> Vec<Level> {
    Vec::new()
}

#[inline]
fn level() -> Level {
    #[cold]
    fn choose() -> Level {
        let widest = InstructionSet::available().pop().map_or(Level::Baseline, |set| set.0);
        CHOSEN.set(Some(widest));
        widest
    }
    CHOSEN.get().unwrap_or_else(choose)
}

/// Runs `body`, which must be `#[inline(always)]`, compiled for the current instruction set.
///
/// What the body writes is passed as `out`, which tells the compiler that it aliases no input.
#[inline(always)]
pub(crate) fn vectorised<O: ?Sized, R>(out: &mut O, body: impl FnOnce(&mut O) -> R) -> R {
    #[inline(never)]
    fn baseline<O: ?Sized, R>(out: &mut O, body: impl FnOnce(&mut O) -> R) -> R {
        body(out)
    }
    match level() {
        Level::Baseline => baseline(out, body),
        // SAFETY: the level was detected.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => unsafe { x86::with_avx2(out, body) },
        // SAFETY: the level was detected.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => unsafe { x86::with_avx512(out, body) },
    }
}

/// The set that the calling thread's kernels use.
pub fn current_set() -> InstructionSet {
    InstructionSet(level())
}

/// Proof that the processor has AVX2, FMA and F16C.
#[cfg(target_arch = "x86_64")]
#[derive(Debug, Clone, Copy)]
pub struct HasAvx2(());

/// Proof that the processor has AVX-512 F, DQ, BW and VL, and all that [`HasAvx2`] proves.
#[cfg(target_arch = "x86_64")]
#[derive(Debug, Clone, Copy)]
pub struct HasAvx512(());

/// Work that has a form for each instruction set. Its methods must be `#[inline(always)]`.
#[allow(missing_docs, reason = "each method is the form for the set of its name")]
pub trait PerSet {
    fn baseline(self);
    #[cfg(target_arch = "x86_64")]
    fn avx2(self, proof: HasAvx2);
    #[cfg(target_arch = "x86_64")]
    fn avx512(self, proof: HasAvx512);
}

/// Runs the form of `work` for the current set, compiled with that set's instructions.
#[inline]
pub fn run_on_current_set(work: impl PerSet) {
    match level() {
        Level::Baseline => work.baseline(),
        // SAFETY: the level was detected.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => unsafe {
            x86::with_avx2(
                &mut (),
                #[inline(always)]
                |()| work.avx2(HasAvx2(())),
            )
        },
        // SAFETY: the level was detected.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => unsafe {
            x86::with_avx512(
                &mut (),
                #[inline(always)]
                |()| work.avx512(HasAvx512(())),
            )
        },
    }
}

/// Rounds the first of these finite values to `f16`, with its largest value for those beyond it, and
/// tells how many it did. It does none where the instruction set cannot do both in one pass.
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(crate) fn store_halves(values: &[f32], out: &mut [half::f16]) -> usize {
    match level() {
        Level::Baseline => 0,
        // SAFETY: both levels were detected with F16C.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 | Level::Avx512 => unsafe { x86::store_halves(values, out) },
    }
}

#[cfg(target_arch = "x86_64")]
pub(crate) use x86::bits_of_flags;

/// One bit for each of these bytes, which are 0 or 1.
#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
pub(crate) fn bits_of_flags(flags: &[u8; 64]) -> u64 {
    // The multiplication moves the low bit of each byte into the top byte.
    let packed = |eight| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rfold(0, |bits, &eight| bits << 8 | packed(eight))
}

/// The operations that Philox needs, on a vector of words.
///
/// A vector type keeps its lanes in the order that suits it. [`product`](Self::product) may swap some, and
/// swaps them back when it is applied again.
pub(crate) trait Vector: Copy {
    const LANES: usize;
    /// How many vectors of blocks are best computed side by side, which hides the multiplier's latency.
    const GROUP: usize;
    /// Proof that the processor has the instructions.
    type Token: Copy;

    fn splat(token: Self::Token, word: u32) -> Self;
    /// The first values, each widened to a lane.
    fn load(token: Self::Token, values: &[u16]) -> Self;
    fn add(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    /// The low and the high halves of the products with a splat, with their lanes swapped.
    fn product(self, splat: Self) -> [Self; 2];
    /// Swaps the lanes as `product` does.
    #[inline(always)]
    fn swapped(self) -> Self {
        self
    }
    /// Writes the four vectors' first lanes, then their second lanes... The first two vectors are swapped.
    fn store_blocks<S: WordSlot>(words: [Self; 4], out: &mut [[S; 4]]);
}

/// An algorithm written over [`Vector`].
pub(crate) trait VectorKernel {
    fn run<V: Vector>(self, token: V::Token);
}

/// Runs `kernel` on the current instruction set's vectors.
#[inline]
pub(crate) fn dispatch(kernel: impl VectorKernel) {
    match level() {
        Level::Baseline => kernel.run::<BaselineVector>(()),
        // SAFETY: the level was detected.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => unsafe { x86::run_avx2(kernel) },
        // SAFETY: the level was detected.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => unsafe { x86::run_avx512(kernel) },
    }
}
