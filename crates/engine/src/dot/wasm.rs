//! WebAssembly with SIMD.

use std::arch::wasm32::*;

use super::Dot;
use crate::simd::Baseline;

by_pairs!(Baseline, v128, i32x4_splat, i32x4_add, i32x4_dot_i16x8, |x| [
    i16x8_shr(i16x8_shl(x, 8), 8),
    i16x8_shr(x, 8)
]);
