//! Fourier transforms. tract's choose their method by the processor, and take their roots from the system's mathematics.

use num_traits::AsPrimitive;
use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::fft::{Fft, Stft};

use crate::fourier::Plan;
use crate::limit::Limit;
use crate::tensors::{around, elements};

/// The lines that are transformed side by side, if there are that many and they fit the cache.
const LINES: usize = 8;
const LONGEST_IN_CACHE: usize = 1 << 13;

/// The input is `[outer, steps, inner, 2]`, and the result `[outer, frames, len, inner, 2]`.
struct Frames {
    around: [usize; 3],
    frames: usize,
    stride: usize,
    len: usize,
    /// A factor for each step of a frame.
    window: Option<Vec<f64>>,
    is_inverse: bool,
}

pub(super) fn transform(
    op: &dyn TypedOp,
    ctx: &EvalContext,
    inputs: &mut TVec<TValue>,
) -> TractResult<Option<TVec<TValue>>> {
    let x = &inputs[0];
    let Some((2, complex)) =
        x.shape().split_last().filter(|_| x.datum_type().is_float() && x.len() > 0)
    else {
        return Ok(None);
    };
    let mut shape = x.shape().to_vec();
    let frames = if let Some(&Fft { axis, inverse }) = op.downcast_ref() {
        let around = around(complex, axis)?;
        Frames { around, frames: 1, stride: 0, len: around[1], window: None, is_inverse: inverse }
    } else {
        rule_if_some!(&Stft { axis, frame: len, stride, ref window } = op.downcast_ref());
        let around = around(complex, axis)?;
        ensure!((1..=around[1]).contains(&len) && stride > 0, "its signal is shorter than a frame");
        let frames = (around[1] - len) / stride + 1;
        shape.splice(axis..=axis, [frames, len]);
        Frames {
            around,
            frames,
            stride,
            len,
            window: window.as_deref().map(|window| centred(window, len)).transpose()?,
            is_inverse: false,
        }
    };
    let is_wide = frames.count() > 2 && frames.len <= LONGEST_IN_CACHE;
    Limit::of(ctx).check_scratch(frames.len, Plan::bytes(if is_wide { LINES } else { 1 }))?;
    let mut result = Tensor::zero_dt(x.datum_type(), &shape)?;
    match (x.datum_type(), is_wide) {
        (DatumType::F32, true) => frames.transform::<f32, LINES>(x, &mut result),
        (DatumType::F32, false) => frames.transform::<f32, 1>(x, &mut result),
        (_, true) => frames.transform::<f64, LINES>(x, &mut result),
        (_, false) => frames.transform::<f64, 1>(x, &mut result),
    }?;
    Ok(Some(tvec![result.into_tvalue()]))
}

/// A window in the middle of a frame.
fn centred(window: &Tensor, len: usize) -> TractResult<Vec<f64>> {
    let before = len.checked_sub(window.len()).context("its window is longer than a frame")? / 2;
    let mut factors = vec![0.0; len];
    factors[before..][..window.len()].copy_from_slice(elements(&*window.cast_to::<f64>()?)?);
    Ok(factors)
}

impl Frames {
    fn count(&self) -> usize {
        self.around[0] * self.frames * self.around[2]
    }

    fn transform<T, const L: usize>(&self, x: &Tensor, result: &mut Tensor) -> TractResult<()>
    where
        T: Datum + AsPrimitive<f64>,
        f64: AsPrimitive<T>,
    {
        let &Frames { around: [_, steps, inner], frames, stride, len, .. } = self;
        let mut result = result.try_as_plain_ram_mut()?;
        let (x, result) = (
            elements::<T>(x)?.as_chunks::<2>().0,
            result.as_slice_mut::<T>()?.as_chunks_mut::<2>().0,
        );
        // The inverse is the transform with the two parts of each number exchanged.
        let [re, im] = if self.is_inverse { [1, 0] } else { [0, 1] };
        let (plan, mut lines, mut spare) = (Plan::new(len), vec![[[0.0; L]; 2]; len], Vec::new());
        for first in (0..self.count()).step_by(L) {
            let own =
                (first..self.count()).take(L).map(|line| (line / inner, line % inner)).enumerate();
            for (lane, (frame, column)) in own.clone() {
                let signal =
                    &x[(frame / frames * steps + frame % frames * stride) * inner + column..];
                for (step, element) in lines.iter_mut().enumerate() {
                    let (value, factor) = (
                        signal[step * inner],
                        self.window.as_ref().map_or(1.0, |window| window[step]),
                    );
                    (element[re][lane], element[im][lane]) =
                        (value[0].as_() * factor, value[1].as_() * factor);
                }
            }
            plan.transform(&mut lines, &mut spare);
            for (lane, (frame, column)) in own {
                for (bin, element) in lines.iter().enumerate() {
                    result[(frame * len + bin) * inner + column] =
                        [element[re][lane].as_(), element[im][lane].as_()];
                }
            }
        }
        Ok(())
    }
}
