//! From a column of flags to the list of the lanes that have one.

use super::Column;
use crate::simd::bits_of_flags;

/// The flags that are listed at a time.
pub(super) const GROUP: usize = 64;

/// For each byte, the positions of its set bits.
static SET_BITS: [[u16; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let (mut rest, mut count) = (byte as u8, 0);
        while rest != 0 {
            table[byte][count] = rest.trailing_zeros() as u16;
            (rest, count) = (rest & (rest - 1), count + 1);
        }
        byte += 1;
    }
    table
};

/// Writes the positions of the flags that are 1, in whole groups, and returns their number.
#[inline(always)]
pub(super) fn list_flagged(flags: &[u8], positions: &mut Column<u16>) -> usize {
    let mut count = 0;
    for (first, group) in (0u16..).step_by(GROUP).zip(flags.as_chunks::<GROUP>().0) {
        let mut bits = bits_of_flags(group);
        let found = bits.count_ones() as usize;
        // Both ways write a fixed number of positions whatever they find, so that no branch depends on one flag.
        if found <= 4 {
            for position in &mut positions[count..count + 4] {
                *position = first + bits.trailing_zeros() as u16;
                bits &= bits.wrapping_sub(1);
            }
            count += found;
            continue;
        }
        for (first, byte) in (first..).step_by(8).zip(bits.to_le_bytes()) {
            let mut listed = SET_BITS[usize::from(byte)];
            listed.iter_mut().for_each(|position| *position += first);
            positions[count..count + 8].copy_from_slice(&listed);
            count += byte.count_ones() as usize;
        }
    }
    count
}
