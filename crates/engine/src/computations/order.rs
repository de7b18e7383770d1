//! Computations that sort or search.

use tract_nnef::internal::*;

use super::take::{take, take_elements};
use super::{around, elements};
use crate::limit::Limit;

/// A number per element that sorts as the element does, with NaN above infinity.
fn sort_keys(input: &Tensor) -> TractResult<Vec<u64>> {
    const SIGN: u64 = 1 << 63;
    let of_float = |value: f64| match value {
        _ if value.is_nan() => u64::MAX,
        _ if value < 0.0 => !value.to_bits(),
        _ => value.to_bits() | SIGN,
    };
    Ok(match input.datum_type() {
        DatumType::U64 => elements(input)?,
        float if float.is_float() => elements(input)?.into_iter().map(of_float).collect(),
        other if other.is_copy() => {
            elements(input)?.into_iter().map(|value: i64| value.cast_unsigned() ^ SIGN).collect()
        }
        other => bail!("it takes numbers, not {other:?}"),
    })
}

/// The lengths at which a whole line is sorted by digits, which is faster than by comparisons.
const RADIX_LENGTHS: std::ops::Range<usize> = 2048..1 << 28;

/// Sorts the keys of `f32` values, which come in the order of their indices, from the lowest digit on.
fn sort_by_digits(line: &mut [(u64, usize)]) {
    const BITS: usize = 12;
    /// An `f32` reaches this far down in the key of its `f64`. Its index fits below that.
    const LOWEST: usize = 64 - 3 * BITS;
    let digit = |item: u64, pass: usize| (item >> (LOWEST + pass * BITS)) as usize % (1 << BITS);
    let mut items: Vec<u64> =
        line.iter().map(|&(key, index)| key >> LOWEST << LOWEST | index as u64).collect();
    let (mut sorted, mut places) = (vec![0; items.len()], vec![[0u32; 1 << BITS]; 3]);
    for &item in &items {
        (0..3).for_each(|pass| places[pass][digit(item, pass)] += 1);
    }
    for (pass, places) in places.iter_mut().enumerate() {
        places.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for &item in &items {
            let place = &mut places[digit(item, pass)];
            sorted[*place as usize] = item;
            *place += 1;
        }
        std::mem::swap(&mut items, &mut sorted);
    }
    for (entry, item) in line.iter_mut().zip(items) {
        *entry = (item, item as usize % (1 << LOWEST));
    }
}

pub(super) fn top_k(
    input: &Tensor,
    k: &[i64],
    axis: usize,
    largest: bool,
    limit: Limit,
) -> TractResult<TVec<TValue>> {
    let [outer, len, inner] = around(input.shape(), axis)?;
    let k = match k {
        &[k] if (0..=len as i64).contains(&k) => k as usize,
        _ => bail!("k = {k:?} must be one number from 0 to the axis's length, {len}"),
    };
    let mut shape: TVec<usize> = input.shape().into();
    shape[axis] = k;
    let (keys, flip) = (sort_keys(input)?, if largest { u64::MAX } else { 0 });
    // Two lists and a tensor as long as the result, and the line with two copies to sort it by digits.
    limit.check_scratch(3 * outer * k * inner + 4 * len, size_of::<u64>())?;
    let (mut positions, mut indices) = (vec![0; outer * k * inner], vec![0i64; outer * k * inner]);
    let mut line: Vec<(u64, usize)> = Vec::with_capacity(len);
    for line_index in 0..if k == 0 { 0 } else { outer * inner } {
        let (row, column) = (line_index / inner, line_index % inner);
        let position = |index: usize| (row * len + index) * inner + column;
        line.clear();
        line.extend((0..len).map(|index| (keys[position(index)] ^ flip, index)));
        if k < len {
            line.select_nth_unstable(k);
        }
        match input.datum_type() == DatumType::F32 && k == len && RADIX_LENGTHS.contains(&len) {
            true => sort_by_digits(&mut line),
            false => line[..k].sort_unstable(),
        }
        for (rank, &(_, index)) in line[..k].iter().enumerate() {
            let at = (row * k + rank) * inner + column;
            (positions[at], indices[at]) = (position(index), index as i64);
        }
    }
    let values = take_elements(input, &shape, &positions)?;
    Ok(tvec![values.into_tvalue(), Tensor::from_shape(&shape, &indices)?.into_tvalue()])
}

pub(super) fn non_zero(input: &Tensor, limit: Limit) -> TractResult<Tensor> {
    let flags = input.try_as_plain_ram()?.as_slice::<bool>()?;
    let count = flags.iter().filter(|&&flag| flag).count();
    let shape = if input.rank() == 0 { &[1] } else { input.shape() };
    limit.check_room(DatumType::I64, &[shape.len(), count])?;
    let mut coordinates = Tensor::zero::<i64>(&[shape.len(), count])?;
    let mut plain = coordinates.try_as_plain_ram_mut()?;
    for (axis, row) in plain.as_slice_mut::<i64>()?.chunks_mut(count.max(1)).enumerate() {
        let [_, len, stride] = around(shape, axis)?;
        for (coordinate, at) in row.iter_mut().zip((0..flags.len()).filter(|&at| flags[at])) {
            *coordinate = (at / stride % len) as i64;
        }
    }
    Ok(coordinates)
}

pub(super) fn unique(
    input: &Tensor,
    axis: usize,
    sorted: bool,
    limit: Limit,
) -> TractResult<TVec<TValue>> {
    let [outer, len, inner] = around(input.shape(), axis)?;
    let keys = sort_keys(input)?;
    let slice = |index: usize| {
        let keys = &keys;
        (0..outer).flat_map(move |row| &keys[(row * len + index) * inner..][..inner])
    };
    // The order, the groups, which grow by doubling, and the lists that become the results.
    limit.check_scratch(len, 12 * size_of::<usize>())?;
    // The sort is stable, so each group of equal slices starts with the first of them.
    let mut order: Vec<usize> = (0..len).collect();
    order.sort_by(|&a, &b| slice(a).cmp(slice(b)));
    let mut groups: Vec<&[usize]> = order.chunk_by(|&a, &b| slice(a).eq(slice(b))).collect();
    if !sorted {
        groups.sort_by_key(|group| group[0]);
    }
    let mut inverse = vec![0i64; len];
    for (rank, group) in groups.iter().enumerate() {
        group.iter().for_each(|&index| inverse[index] = rank as i64);
    }
    let per_group = |number: fn(&[usize]) -> usize| {
        tensor1(&groups.iter().map(|group| number(group) as i64).collect::<Vec<_>>())
    };
    let distinct =
        take(input, axis, groups.len(), |rank| Some(groups[rank][0]), None, Limit::NONE)?;
    let outputs = [distinct, per_group(|group| group[0]), tensor1(&inverse), per_group(<[_]>::len)];
    Ok(outputs.into_iter().map(IntoTValue::into_tvalue).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sort_by_digits_gives_the_order_of_comparisons() -> TractResult<()> {
        let odd = [
            f32::NAN,
            f32::INFINITY,
            f32::NEG_INFINITY,
            0.0,
            -0.0,
            1e-44,
            -1e-44,
            1.0,
            1f32.next_up(),
            -1.0,
            (-1f32).next_down(),
        ];
        let spread = (0..5000u32).map(|index| f32::from_bits(index.wrapping_mul(0x9e37_79b9)));
        let values = tensor1(&Vec::from_iter(odd.into_iter().chain(spread).chain(odd)));
        for largest in [false, true] {
            let indices = |of: &Tensor| {
                top_k(of, &[of.len() as i64], 0, largest, Limit::NONE).map(|mut all| all.remove(1))
            };
            assert_eq!(indices(&values)?, indices(&*values.cast_to::<f64>()?)?);
        }
        Ok(())
    }
}
