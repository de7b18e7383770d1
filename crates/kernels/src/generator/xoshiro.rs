//! Lanes of xoshiro128++ (Blackman and Vigna, "Scrambled linear pseudorandom number generators").
//!
//! A sequence is cut into tiles. Lane `l` of tile `t` starts from Philox block `16 t + l`, and its
//! output number `s` is word `16 s + l` of the tile.

use super::{block_number, philox};
use crate::Stream;
use crate::simd::{WordSlot, vectorised};

const LANES: usize = 16;
const STEPS_PER_TILE: usize = 256;

type Row = [u32; LANES];

/// Writes the words from `first` on, a multiple of 16, as `finish` makes them of each row.
#[inline(never)] // Inlined into a sampler, it is a few percent slower.
pub(crate) fn fill<S: WordSlot>(
    stream: &Stream,
    slot: u8,
    first: u64,
    mut out: &mut [[S; LANES]],
    finish: impl Fn(Row) -> Row + Copy,
) {
    let step = first / LANES as u64;
    let (mut tile, mut skipped) =
        (step / STEPS_PER_TILE as u64, (step % STEPS_PER_TILE as u64) as usize);
    while !out.is_empty() {
        let (rows, rest) = out.split_at_mut(out.len().min(STEPS_PER_TILE - skipped));
        let mut seeds = [[0u32; 4]; LANES];
        philox::fill_run(stream, block_number(tile * LANES as u64, slot, 0), &mut seeds);
        vectorised(
            rows,
            #[inline(always)]
            |rows| {
                let mut state = [[0; LANES]; 4];
                for (lane, seed) in seeds.iter().enumerate() {
                    [state[0][lane], state[1][lane], state[2][lane], state[3][lane]] = *seed;
                }
                for _ in 0..skipped {
                    advance(&mut state);
                }
                for row in rows {
                    let finished = finish(advance(&mut state));
                    for lane in 0..LANES {
                        row[lane] = S::of(finished[lane]);
                    }
                }
            },
        );
        (out, tile, skipped) = (rest, tile + 1, 0);
    }
}

#[inline(always)]
fn advance([a, b, c, d]: &mut [Row; 4]) -> Row {
    let mut out = [0; LANES];
    for lane in 0..LANES {
        out[lane] = a[lane].wrapping_add(d[lane]).rotate_left(7).wrapping_add(a[lane]);
        let (ac, bd) = (a[lane] ^ c[lane], b[lane] ^ d[lane]);
        (a[lane], b[lane], c[lane], d[lane]) =
            (a[lane] ^ bd, b[lane] ^ ac, ac ^ (b[lane] << 9), bd.rotate_left(11));
    }
    out
}
