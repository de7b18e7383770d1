//! Stores what a method computed in the type that the caller asked for.

use half::slice::HalfFloatSliceExt;

use crate::batch::{BATCH, Lanes};
use crate::dtype::{Output, dtype_of, typed};
use crate::simd::{Float, store_halves};
use crate::{DType, Element, Result};

impl Output<'_> {
    pub(crate) fn dtype(&self) -> DType {
        typed!(Output, self, |slice| dtype_of(slice))
    }

    pub(crate) fn len(&self) -> usize {
        typed!(Output, self, |slice| slice.len())
    }

    pub(crate) fn part(&mut self, start: usize, len: usize) -> Output<'_> {
        typed!(Output, self, |slice| crate::dtype::Convert::as_output(
            &mut slice[start..start + len]
        ))
    }

    /// Stores finite values in `f32` or a 16-bit float type, to nearest. Those beyond the type's
    /// range become its largest value.
    pub(crate) fn store_singles(self, values: &mut [f32]) {
        let largest = self.dtype().largest() as f32;
        let saturate = |values: &mut [f32]| {
            map_slice!(values, |value| value.lesser(largest).greater(-largest))
        };
        match self {
            Output::F32(out) => out.copy_from_slice(values),
            Output::F16(out) => {
                let done = store_halves(values, out);
                saturate(&mut values[done..]);
                out[done..].convert_from_f32_slice(&values[done..]);
            }
            Output::BF16(out) => {
                saturate(values);
                out.convert_from_f32_slice(values);
            }
            _ => unreachable!("the output type was checked"),
        }
    }

    /// [`store_singles`](Self::store_singles) for any float type, and for infinities too.
    pub(crate) fn store_doubles(mut self, values: &[f64]) {
        if let Output::F64(out) = self {
            return map_slice!(out, values, |_, value| value.saturated());
        }
        let mut singles = Lanes::<f32>::new();
        for (index, values) in values.chunks(BATCH).enumerate() {
            let singles = &mut singles[..values.len()];
            map_slice!(&mut *singles, values, |_, value| (value as f32).saturated());
            self.part(index * BATCH, values.len()).store_singles(singles);
        }
    }

    /// [`store_checking`](Self::store_checking) for up to a batch of whole numbers of any size.
    pub(crate) fn store_wholes(self, values: impl Iterator<Item = i128>) -> Result<()> {
        let (mut bits, dtype) = (Lanes::<i64>::new(), self.dtype());
        for (bits, value) in bits.iter_mut().zip(values) {
            dtype.check_holds(value)?;
            *bits = value as i64;
        }
        let len = self.len();
        self.store_fitting(&bits[..len]);
        Ok(())
    }

    /// Stores whole numbers, or refuses one that the type cannot hold.
    pub(crate) fn store_checking<W: Element + Ord + Into<i64>>(self, values: &[W]) -> Result<()> {
        let (held, possible) = (self.dtype().whole_range(), W::DTYPE.whole_range());
        if !held.contains(possible.start()) || !held.contains(possible.end()) {
            let (least, most) = fold_slice!(
                values,
                (W::default(), W::default()),
                |(least, most), value| (least.min(value), most.max(value))
            );
            self.dtype().check_holds(most.into().into())?;
            self.dtype().check_holds(least.into().into())?;
        }
        self.store_fitting(values);
        Ok(())
    }

    /// Stores values that are known to fit. A `u64` is given by its bits.
    pub(crate) fn store_fitting<W: Copy + Into<i64>>(self, values: &[W]) {
        fn convert<W: Copy + Into<i64>, T: Element>(values: &[W], out: &mut [T]) {
            map_slice!(out, values, |_, value| T::from_whole(value.into()));
        }
        typed!(Output, self, |out| convert(values, out));
    }
}
