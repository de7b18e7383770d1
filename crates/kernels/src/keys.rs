//! How seeds and stream names become keys.

use crate::generator::philox;

/// The 64-bit FNV-1a hash of the name's UTF-8 bytes.
pub fn name_hash(name: &str) -> u64 {
    bytes_hash(name.bytes())
}

/// The 64-bit FNV-1a hash, which is also the checksum of captured noise.
pub fn bytes_hash(bytes: impl Iterator<Item = u8>) -> u64 {
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

/// The key of the stream with this [`name_hash`] under a session's seed.
///
/// It is the first half of a Philox block, so neighbouring seeds and names give unrelated keys.
pub fn session_key(seed: u64, name_hash: u64) -> u64 {
    let [low, high, ..] = philox::block(seed, u64::MAX, name_hash);
    u64::from(high) << 32 | u64::from(low)
}

/// The key of an ONNX float seed.
///
/// A whole number in [-2^63, 2^63) is that integer in two's complement, and -0.0 is 0. Any other
/// float is its bit pattern above `0x8000_0001 << 32`, which no whole `f32` maps to.
pub fn float_seed_key(seed: f32) -> u64 {
    const LIMIT: f32 = (1u64 << 63) as f32;
    if (-LIMIT..LIMIT).contains(&seed) && seed.trunc() == seed {
        (seed as i64).cast_unsigned()
    } else {
        0x8000_0001 << 32 | u64::from(seed.to_bits())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn name_hash_matches_the_published_fnv_vectors() {
        assert_eq!(name_hash("a"), 0xaf63_dc4c_8601_ec8c);
        assert_eq!(name_hash("foobar"), 0x8594_4171_f739_67e8);
    }

    #[test]
    fn float_seeds_have_keys_of_their_own() {
        assert_eq!([0.0, -0.0, 7.0, -1.0].map(float_seed_key), [0, 0, 7, u64::MAX]);
        assert_eq!(float_seed_key(0.5), 0x8000_0001_3f00_0000);
        let seeds =
            [0.0, 0.5, -0.5, 1.0, 1.5, 2f32.powi(63), -2f32.powi(63), 1e30, 2e30, f32::INFINITY];
        let keys: std::collections::HashSet<_> = seeds.map(float_seed_key).into();
        assert_eq!(keys.len(), seeds.len());
    }
}
