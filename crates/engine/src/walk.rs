//! Steps through several strided tensors at once.

use tract_nnef::internal::*;

use crate::simd::auto_vectorised;

/// An axis: its length, and its stride in each of `N` tensors.
pub(crate) type Axis<const N: usize> = (usize, [usize; N]);

/// Axes from the outermost on, of which those that every tensor stores in a row are merged.
#[derive(Debug, Default)]
pub(crate) struct Walk<const N: usize> {
    outer: TVec<Axis<N>>,
    inner: Option<Axis<N>>,
}

impl<const N: usize> Walk<N> {
    /// Adds an axis inside all the others.
    #[inline]
    pub(crate) fn push(&mut self, (len, strides): Axis<N>) {
        match &mut self.inner {
            _ if len == 1 => (),
            Some((merged, steps)) if *steps == strides.map(|stride| stride * len) => {
                (*merged, *steps) = (*merged * len, strides);
            }
            inner => self.outer.extend(inner.replace((len, strides))),
        }
    }

    /// The shape that these tensors of one rank broadcast to, and the walk through it.
    pub(crate) fn broadcast(tensors: [&Tensor; N]) -> TractResult<(TVec<usize>, Self)> {
        let (shapes, strides) = (tensors.map(Tensor::shape), tensors.map(Tensor::strides));
        let (mut shape, mut walk) = (TVec::new(), Walk { outer: tvec![], inner: None });
        for axis in 0..shapes[0].len() {
            let lens = shapes.map(|shape| shape[axis]);
            let len = lens.into_iter().find(|&len| len != 1).unwrap_or(1);
            ensure!(
                lens.iter().all(|&own| own == 1 || own == len),
                "the shapes {shapes:?} do not broadcast"
            );
            shape.push(len);
            walk.push((
                len,
                std::array::from_fn(|n| if lens[n] == 1 { 0 } else { strides[n][axis] as usize }),
            ));
        }
        Ok((shape, walk))
    }

    pub(crate) fn inner(&self) -> Axis<N> {
        self.inner.unwrap_or((1, [0; N]))
    }

    pub(crate) fn outer(&self) -> &[Axis<N>] {
        &self.outer
    }

    /// [`rows`](Self::rows) with the current set's instructions. `row` must be `#[inline(always)]`.
    pub(crate) fn vectorised_rows<T>(
        &self,
        first: usize,
        out: &mut [T],
        row: impl FnMut(&mut [T], [usize; N]),
    ) {
        auto_vectorised(
            #[inline(always)]
            || self.rows(first, out, row),
        );
    }

    /// Cuts `out`, which holds the walk's elements from `first` on, at the ends of the inner axis. It
    /// calls `row` with each piece and its offset in each tensor.
    #[inline(always)]
    pub(crate) fn rows<T>(
        &self,
        first: usize,
        mut out: &mut [T],
        mut row: impl FnMut(&mut [T], [usize; N]),
    ) {
        let (len, steps) = self.inner();
        let (mut index, mut offsets, mut column): (TVec<usize>, _, _) =
            (tvec![0; self.outer.len()], [0; N], 0);
        if first > 0 {
            column = first % len;
            offsets = locate(&self.outer, first / len, |axis, at| index[axis] = at);
        }
        let index = &mut index[..];
        while !out.is_empty() {
            let (piece, rest) = out.split_at_mut(out.len().min(len - column));
            row(piece, std::array::from_fn(|n| offsets[n] + column * steps[n]));
            (out, column) = (rest, 0);
            for (at, (len, strides)) in index.iter_mut().zip(&self.outer).rev() {
                *at += 1;
                if *at < *len {
                    offsets = std::array::from_fn(|n| offsets[n] + strides[n]);
                    break;
                }
                (*at, offsets) = (0, std::array::from_fn(|n| offsets[n] - (len - 1) * strides[n]));
            }
        }
    }
}

/// The offsets of the element `flat` of these axes. `note` gets its index along each.
pub(crate) fn locate<const N: usize>(
    axes: &[Axis<N>],
    mut flat: usize,
    mut note: impl FnMut(usize, usize),
) -> [usize; N] {
    let mut offsets = [0; N];
    for (axis, (len, strides)) in axes.iter().enumerate().rev() {
        note(axis, flat % len);
        offsets = std::array::from_fn(|n| offsets[n] + flat % len * strides[n]);
        flat /= len;
    }
    offsets
}
