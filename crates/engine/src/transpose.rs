//! Transposes a matrix of floats, in squares of four.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

/// Writes `[rows, columns]` values as `[columns, rows]`. Each side comes with the stride between its rows.
pub(crate) fn transpose(
    (from, from_step): (&[f32], usize),
    (to, to_step): (&mut [MaybeUninit<f32>], usize),
    [rows, columns]: [usize; 2],
) {
    /// The side of a block whose lines stay in the first cache.
    const BLOCK: usize = 16;
    if rows == 0 || columns == 0 {
        return;
    }
    assert!(
        (rows - 1) * from_step + columns <= from.len()
            && (columns - 1) * to_step + rows <= to.len()
    );
    let (whole_rows, whole_columns) = (rows / 4 * 4, columns / 4 * 4);
    for first in (0..whole_rows).step_by(BLOCK) {
        for column in (0..whole_columns).step_by(4) {
            for row in (first..whole_rows.min(first + BLOCK)).step_by(4) {
                // SAFETY: the square lies within both matrices, by the assertion above.
                unsafe {
                    let square = [0, 1, 2, 3]
                        .map(|line| *from.as_ptr().add((row + line) * from_step + column).cast());
                    for (line, values) in mirrored(square).into_iter().enumerate() {
                        *to.as_mut_ptr().add((column + line) * to_step + row).cast() = values;
                    }
                }
            }
        }
    }
    for row in if whole_columns < columns { 0 } else { whole_rows }..rows {
        for column in if row < whole_rows { whole_columns } else { 0 }..columns {
            to[column * to_step + row].write(from[row * from_step + column]);
        }
    }
}

#[inline(always)]
fn mirrored([a, b, c, d]: [[f32; 4]; 4]) -> [[f32; 4]; 4] {
    let ([ac_low, ac_high], [bd_low, bd_high]) = (interleaved(a, c), interleaved(b, d));
    let ([first, second], [third, fourth]) =
        (interleaved(ac_low, bd_low), interleaved(ac_high, bd_high));
    [first, second, third, fourth]
}

/// The values of `a` and `b` in turn.
#[inline(always)]
fn interleaved(a: [f32; 4], b: [f32; 4]) -> [[f32; 4]; 2] {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_mm_unpackhi_ps, _mm_unpacklo_ps};
        let (a, b) = (bytemuck::cast(a), bytemuck::cast(b));
        // SAFETY: every x86-64 processor has SSE.
        bytemuck::cast(unsafe { [_mm_unpacklo_ps(a, b), _mm_unpackhi_ps(a, b)] })
    }
    #[cfg(target_arch = "aarch64")]
    {
        use std::arch::aarch64::{vzip1q_f32, vzip2q_f32};
        let (a, b) = (bytemuck::cast(a), bytemuck::cast(b));
        // SAFETY: every aarch64 processor has NEON.
        bytemuck::cast(unsafe { [vzip1q_f32(a, b), vzip2q_f32(a, b)] })
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    [[a[0], b[0], a[1], b[1]], [a[2], b[2], a[3], b[3]]]
}
