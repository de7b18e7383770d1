//! The committed test vectors, which freeze the sampled values on every machine.

use std::fmt::Write;

use tract_random_kernels::{DType, Generator, InstructionSet, Sampler, Stream};

use crate::catalogue::{SHAPE, bits, long_tail, ours};

const COMMITTED: &str = include_str!("../vectors.txt");
const COMMITTED_LONG_TAIL: &str = include_str!("../long_tail_vectors.txt");

const HEADER: &str = "\
# Test vectors, version 1. The samplers are those of kernels/catalogue.rs, on the shape [700, 5].
# Key 0123456789abcdef, draw 00000001ffffffff. A value is a 64-bit integer, or the bits of an f64.
# The hash (see kernels/vectors.rs) is of the tensor at offset 0, then of the ones that cross
# the addresses 2^32, 2^33, 2^34 and 2^40 (where the sampler has such addresses).
# sampler | generator | type | first value | hash
";

const LONG_TAIL_HEADER: &str = "\
# Test vectors of the long tail, version 1, in the form of vectors.txt. They hold on x86-64 Linux.
";

/// The vectors as this machine computes them.
pub fn computed() -> String {
    lines(HEADER, ours())
}

/// The long tail's vectors as this machine computes them.
pub fn computed_long_tail() -> String {
    lines(LONG_TAIL_HEADER, long_tail())
}

/// Whether the committed vectors have this sampler in this type.
#[allow(dead_code, reason = "the example that shares this file has no use for it")]
pub fn has_vector(name: &str, dtype: DType) -> bool {
    let start = format!("{name} | philox | {dtype} |");
    COMMITTED.lines().chain(COMMITTED_LONG_TAIL.lines()).any(|line| line.starts_with(&start))
}

fn lines(header: &str, samplers: Vec<(&str, Sampler)>) -> String {
    let (len, mut text) = (SHAPE[0] * SHAPE[1], String::from(header));
    for (name, sampler) in samplers {
        for (&generator, &dtype) in Generator::ALL
            .iter()
            .flat_map(|generator| DType::ALL.iter().map(move |dtype| (generator, dtype)))
        {
            let stream = Stream::new(0x0123_4567_89ab_cdef)
                .with_draw(0x1_ffff_ffff)
                .with_generator(generator);
            let at = |address: u64| {
                bits(&sampler, dtype, stream.with_offset(address - address % len as u64), 0..len)
            };
            let Ok(first) = at(0) else { continue };
            let later = [32, 33, 34, 40].into_iter().flat_map(|power| at(1 << power)).flatten();
            let hash = first
                .iter()
                .copied()
                .chain(later)
                .fold(0xcbf2_9ce4_8422_2325, |hash: u64, value| {
                    (hash.rotate_left(29) ^ value).wrapping_mul(0x100_0000_01b3)
                });
            writeln!(text, "{name} | {generator} | {dtype} | {:016x} | {hash:016x}", first[0])
                .unwrap();
        }
    }
    text
}

/// What differs from the committed file, on any instruction set of this machine.
pub fn differences() -> Vec<String> {
    let mut differences = Vec::new();
    for set in InstructionSet::available() {
        let computed = set.scope(computed);
        let absent = |from: &str, other: &str| {
            from.lines().filter(|line| !other.contains(line)).map(String::from).collect::<Vec<_>>()
        };
        differences.extend(
            absent(COMMITTED, &computed)
                .iter()
                .map(|line| format!("{}: expected {line}", set.name())),
        );
        differences.extend(
            absent(&computed, COMMITTED)
                .iter()
                .map(|line| format!("{}: computed {line}", set.name())),
        );
    }
    differences
}

#[test]
fn every_instruction_set_gives_the_committed_vectors() {
    assert_eq!(differences(), Vec::<String>::new());
}

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
#[test]
fn the_long_tail_gives_its_committed_vectors() {
    assert_eq!(computed_long_tail(), COMMITTED_LONG_TAIL);
}
