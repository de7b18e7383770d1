//! Multiplies constant weights with shifted views of a buffer, mostly on tract's matrix kernels.
//!
//! The kernels' long side runs along the buffer, so that they load and store whole vectors.
#![allow(unsafe_code)]

use tract_linalg::mmm::{
    AsInputValue, EagerPackedInput, FusedSpec, MMMInputValue, MatMatMul, MmmDispatch,
    PackedExoticFact, Query, ScratchSpace, Suitable, retain_best,
};
use tract_linalg::multithread::{Executor, multithread_tract_scope};
use tract_linalg::pack::PackedFormat;
use tract_nnef::internal::*;

use crate::simd::{Lanes, Loop, Simd, vectorised};

/// The positions that are computed together where there is only one row.
const DIRECT_WIDTH: usize = 64;
/// The bytes of views that are packed at a time, so that they stay in the cache.
const PACKED_BYTES: usize = 24 << 10;

/// For each group a matrix, with a row for each result and a column for each view.
#[derive(Debug)]
pub(super) enum Weights {
    /// One row per group, as in a depthwise convolution: packing would cost as much as multiplying.
    Direct(Vec<f32>),
    /// For each group, pair of rows and view, the two weights. In wasm, tract's kernels need more
    /// registers than the browsers have for them, and this takes little more than half their time.
    Paired { weights: Vec<[f32; 2]>, pairs: usize },
    Packed {
        kernel: Box<dyn MatMatMul>,
        packing: usize,
        views: PackedFormat,
        groups: Vec<Box<dyn MMMInputValue>>,
    },
}

impl Weights {
    /// From a tensor of the shape `[groups, rows, views]`.
    pub(super) fn new(weights: &Tensor) -> TractResult<Option<Weights>> {
        let &[groups, rows, depth] = weights.shape() else { bail!("weights have three axes") };
        if rows == 1 {
            return Ok(Some(Weights::Direct(super::elements(weights)?.into())));
        }
        if cfg!(target_arch = "wasm32") {
            let (mut paired, all) = (Vec::new(), super::elements::<f32>(weights)?);
            for two in all.chunks(rows * depth).flat_map(|group| group.chunks(2 * depth)) {
                let second = two[depth..].iter().chain(std::iter::repeat(&0.0));
                paired.extend(two[..depth].iter().zip(second).map(|(&a, &b)| [a, b]));
            }
            return Ok(Some(Weights::Paired { weights: paired, pairs: rows.div_ceil(2) }));
        }
        rule_if_some!((kernel, packing, _) = choose_kernel(rows, depth));
        let (views, format) = &kernel.packings()[packing];
        rule_if_some!(views = views.downcast_ref::<PackedFormat>().cloned());
        let pack = |group: usize| {
            let mut padded = Tensor::zero::<f32>(&[rows.next_multiple_of(kernel.nr()), depth])?;
            padded.assign_slice(
                ..rows,
                &weights.slice(0, group, group + 1)?.into_shape(&[rows, depth])?,
                ..,
                0,
            )?;
            format.prepare_one(&padded, 1, 0)
        };
        let groups = (0..groups).map(pack).collect::<TractResult<_>>()?;
        Ok(Some(Weights::Packed { kernel, packing, views, groups }))
    }

    /// The number of positions is rounded up to a multiple of this.
    pub(super) fn width(&self) -> usize {
        match self {
            Weights::Direct(_) => DIRECT_WIDTH,
            Weights::Paired { .. } => 16,
            Weights::Packed { kernel, .. } => kernel.mr(),
        }
    }

    /// The rows of a result, those of padding included.
    pub(super) fn rows(&self) -> usize {
        match self {
            Weights::Direct(_) => 1,
            Weights::Paired { pairs, .. } => 2 * pairs,
            Weights::Packed { groups, .. } => groups[0].mn(),
        }
    }
}

fn choose_kernel(rows: usize, depth: usize) -> Option<Suitable> {
    /// A long buffer, whose length suits every kernel.
    const POSITIONS: usize = 960;
    let query = Query {
        allow_extractor: false,
        ..Query::plain(DatumType::F32, Some(POSITIONS), Some(depth), Some(rows))
    };
    let mut suitable = MmmDispatch::native().suitable(&query);
    retain_best(&mut suitable);
    // On x86, tract would often take a kernel of one vector's length, which is slower here.
    let of_four_rows =
        suitable.into_iter().find(|(kernel, ..)| cfg!(target_arch = "x86_64") && kernel.nr() == 4);
    of_four_rows.or_else(|| MmmDispatch::native().pick(&query))
}

/// What one thread needs to multiply.
#[derive(Default)]
pub(super) struct Workspace(Option<(EagerPackedInput, Box<dyn ScratchSpace>)>);

impl Workspace {
    /// Sets `out[row][position]` to the sum of `weights[row][view] * buffer[starts[view] + position]`,
    /// for a number of positions that is a multiple of the weights' width.
    pub(super) fn multiply(
        &mut self,
        (weights, group): (&Weights, usize),
        (buffer, starts): (&[f32], &[usize]),
        positions: usize,
        out: &mut Tensor,
    ) -> TractResult<()> {
        ensure!(
            out.shape()[0] == weights.rows()
                && positions <= out.shape()[1]
                && positions.is_multiple_of(weights.width())
        );
        let (kernel, packing, views, groups) = match weights {
            Weights::Packed { kernel, packing, views, groups } => (kernel, *packing, views, groups),
            Weights::Paired { weights, pairs } => {
                let len = pairs * starts.len();
                let (weights, mut out) =
                    (&weights[group * len..][..len], out.try_as_plain_ram_mut()?);
                vectorised(Paired { weights, buffer, starts, positions, out: out.as_slice_mut()? });
                return Ok(());
            }
            Weights::Direct(all) => {
                let (weights, mut out) =
                    (&all[group * starts.len()..], out.try_as_plain_ram_mut()?);
                vectorised(Direct {
                    weights,
                    buffer,
                    starts,
                    out: &mut out.as_slice_mut()?[..positions],
                });
                return Ok(());
            }
        };
        let (width, panel_bytes) =
            (views.r, views.single_panel_len(starts.len()) * size_of::<f32>());
        let panels = (PACKED_BYTES / panel_bytes).clamp(1, out.shape()[1] / width);
        let (packed, scratch) = self.0.get_or_insert_with(|| {
            let fact =
                PackedExoticFact { format: Box::new(views.clone()), mn: 0.into(), k: starts.len() };
            let memory = Blob::from_bytes_alignment(
                &vec![0; panels * panel_bytes],
                views.alignment().max(64),
            )
            .expect("the alignment is a power of two");
            // SAFETY: the space is only used with this kernel.
            let scratch = unsafe { kernel.allocate_scratch_space() };
            (EagerPackedInput { fact, packed: Arc::new(memory), panel_bytes, mn: 0 }, scratch)
        });
        // This may be one of tract's threads already.
        multithread_tract_scope(Executor::SingleThread, || {
            for first in (0..positions).step_by(panels * width) {
                packed.mn = (positions - first).min(panels * width);
                let memory = Arc::get_mut(&mut packed.packed).context("the panels are shared")?;
                for (panel, at) in
                    memory.chunks_mut(panel_bytes).zip((first..first + packed.mn).step_by(width))
                {
                    vectorised(Pack {
                        buffer: &buffer[at..],
                        starts,
                        width,
                        panel: bytemuck::cast_slice_mut(panel),
                    });
                }
                let (a, b) =
                    (AsInputValue::Borrowed(&*packed), AsInputValue::Borrowed(&*groups[group]));
                // SAFETY: the operands are packed for this kernel, and `out`, which is borrowed
                // mutably, has their rows and positions.
                unsafe {
                    let from_first = TensorView::from_bytes(
                        out,
                        (first * size_of::<f32>()) as isize,
                        out.shape(),
                        out.strides(),
                    );
                    let store = kernel.c_view(Some(1), Some(0)).wrap(&from_first);
                    let steps = [FusedSpec::AddMatMul { a, b, packing }, FusedSpec::Store(store)];
                    kernel.run_with_scratch_space(
                        packed.mn,
                        weights.rows(),
                        &mut **scratch,
                        &steps,
                    )?;
                }
            }
            Ok(())
        })
    }
}

/// Copies `width` positions of every view into a panel.
struct Pack<'a> {
    buffer: &'a [f32],
    starts: &'a [usize],
    width: usize,
    panel: &'a mut [f32],
}

impl Loop for Pack<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        let Pack { buffer, starts, width, panel } = self;
        macro_rules! by_width {
            ($($known:literal)*) => {
                match width {
                    $($known => for (line, &start) in panel.as_chunks_mut::<$known>().0.iter_mut().zip(starts) {
                        line.copy_from_slice(&buffer[start..start + $known]);
                    })*
                    _ => for (line, &start) in panel.chunks_exact_mut(width).zip(starts) {
                        line.copy_from_slice(&buffer[start..start + width]);
                    },
                }
            };
        }
        // A copy of a known length is a few vector moves, and no call.
        by_width!(8 12 16 24 32 48 64)
    }
}

struct Direct<'a> {
    weights: &'a [f32],
    buffer: &'a [f32],
    starts: &'a [usize],
    out: &'a mut [f32],
}

impl Loop for Direct<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        for (chunk, out) in self.out.as_chunks_mut::<DIRECT_WIDTH>().0.iter_mut().enumerate() {
            let mut sums = [simd.load([0.0; 16]); DIRECT_WIDTH / 16];
            for (&weight, &start) in self.weights.iter().zip(self.starts) {
                let view =
                    self.buffer[start + chunk * DIRECT_WIDTH..][..DIRECT_WIDTH].as_chunks().0;
                for part in 0..sums.len() {
                    sums[part] = sums[part].add_scaled(weight, simd.load(view[part]));
                }
            }
            for part in 0..sums.len() {
                out.as_chunks_mut().0[part] = sums[part].store();
            }
        }
    }
}

struct Paired<'a> {
    weights: &'a [[f32; 2]],
    buffer: &'a [f32],
    starts: &'a [usize],
    positions: usize,
    out: &'a mut [f32],
}

impl Loop for Paired<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Paired { weights, buffer, starts, positions, out } = self;
        assert!(starts.iter().all(|start| start + positions <= buffer.len()));
        let row_len = out.len() / (2 * weights.len() / starts.len());
        for first in (0..positions / 16).map(|vector| 16 * vector) {
            for (weights, rows) in weights.chunks(starts.len()).zip(out.chunks_mut(2 * row_len)) {
                let mut sums = [simd.load([0.0; 16]); 2];
                for (pair, &start) in weights.iter().zip(starts) {
                    // SAFETY: every view has `positions` floats, by the assertion above.
                    let view = simd.load(unsafe { *buffer.as_ptr().add(first + start).cast() });
                    sums = [sums[0].add_scaled(pair[0], view), sums[1].add_scaled(pair[1], view)];
                }
                rows[first..][..16].copy_from_slice(&sums[0].store());
                rows[row_len + first..][..16].copy_from_slice(&sums[1].store());
            }
        }
    }
}
