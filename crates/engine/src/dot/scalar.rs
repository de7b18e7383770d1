//! Processors whose vectors we do not use.

use bytemuck::cast_slice;

use super::{Dot, Line};
use crate::simd::Baseline;

fn splat(value: i32) -> Line {
    [value; 16]
}

fn add(a: Line, b: Line) -> Line {
    std::array::from_fn(|lane| a[lane].wrapping_add(b[lane]))
}

fn pairs(a: [i16; 32], b: Line) -> Line {
    let product = |index: usize| i32::from(a[index]) * i32::from(cast_slice::<_, i16>(&b)[index]);
    std::array::from_fn(|lane| product(2 * lane) + product(2 * lane + 1))
}

fn shifted(x: Line, left: u32) -> [i16; 32] {
    bytemuck::cast::<_, [i16; 32]>(x).map(|pair| pair << left >> 8)
}

by_pairs!(Baseline, Line, splat, add, pairs, |x| [shifted(x, 8), shifted(x, 0)]);
