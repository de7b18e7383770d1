//! Matrix products without a large constant, straight from and to strided tensors.
//!
//! One operand gives the result's columns, and is packed into panels. The other gives its rows, and is
//! read where it lies. tract would first move and merge axes, and pack both.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::OnceLock;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::einsum::EinSum;

use super::elementwise::spread;
use super::walk::{Axis, Walk, locate};
use super::{Method, are_f32, elements};
use crate::output::{Place, Shared, filled, share};
use crate::simd::{Lanes, Loop, Simd, is_wide, vectorised};

/// The elements of a constant from which on tract's kernels are better, if it gives the rows or the
/// columns. A large one that gives the columns often meets a single row, for which they have a kernel.
const LARGEST_CONSTANT: [usize; 2] = [1 << 20, 1 << 16];
/// The rows that meet a panel while it is in the cache.
const BLOCK: usize = 96;
/// The columns of a panel where the registers allow more than 16.
const WIDEST: usize = 32;

#[derive(Debug)]
struct Product {
    /// Which input gives the columns.
    of_columns: usize,
    /// For each axis of the result, its place in the operand of the rows and in that of the columns.
    /// An axis that an operand lacks or has with a fixed length of 1 has no place there.
    places: TVec<[Option<usize>; 2]>,
    /// The places of the axis that is summed over.
    depth: [usize; 2],
    /// The panels of a constant.
    packed: Option<OnceLock<Tensor>>,
}

pub(super) fn method(
    op: &dyn Op,
    inputs: &[&TypedFact],
    output: &TypedFact,
) -> Option<Arc<dyn Method>> {
    let EinSum { axes, operating_dt: DatumType::F32, q_params: None } = op.downcast_ref()? else {
        return None;
    };
    if inputs.len() != 2 || !are_f32(inputs) {
        return None;
    }
    let (mut places, mut summed): (TVec<_>, _) = (tvec![[None; 2]; output.rank()], Vec::new());
    for axis in axes.iter_all_axes() {
        if axis.inputs.iter().chain(&axis.outputs).any(|places| places.len() > 1) {
            return None;
        }
        let place = |slot: usize| {
            axis.inputs[slot].first().copied().filter(|&at| !inputs[slot].shape[at].is_one())
        };
        match (axis.outputs[0].first(), [place(0), place(1)]) {
            (Some(&at), found) => places[at] = found,
            (None, [None, None]) => (),
            (None, [first, second]) => summed.push([first?, second?]),
        }
    }
    let [mut depth] = summed[..] else { return None };
    let last_of_one = places.iter().rfind(|[first, second]| first.is_some() != second.is_some())?;
    let of_columns = usize::from(last_of_one[1].is_some());
    if of_columns == 0 {
        places.iter_mut().for_each(|places| places.reverse());
        depth.reverse();
    }
    let constants = [1 - of_columns, of_columns].map(|slot| inputs[slot].konst.as_ref());
    let is_small = |(constant, largest): (&Option<&Arc<Tensor>>, usize)| {
        constant.is_none_or(|constant| constant.len() <= largest)
    };
    let is_one_matrix = places.iter().filter(|places| places[1].is_some()).count() == 1;
    let packed = (constants[1].is_some() && is_one_matrix).then(OnceLock::new);
    constants
        .iter()
        .zip(LARGEST_CONSTANT)
        .all(is_small)
        .then(|| Arc::new(Product { of_columns, places, depth, packed }) as _)
}

impl Method for Product {
    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let operands = [&*inputs[1 - self.of_columns], &*inputs[self.of_columns]];
        // The length and the operands' strides of an axis, along which either may be broadcast.
        let measure = |places: [Option<usize>; 2]| {
            let lens = [0, 1].map(|side| places[side].map_or(1, |at| operands[side].shape()[at]));
            let stride = |side: usize| {
                places[side]
                    .filter(|_| lens[side] != 1)
                    .map_or(0, |at| operands[side].strides()[at] as usize)
            };
            ensure!(
                lens[0] == lens[1] || lens.contains(&1),
                "axes of the lengths {lens:?} cannot be multiplied"
            );
            Ok((if lens[0] == 1 { lens[1] } else { lens[0] }, [stride(0), stride(1)]))
        };
        let depth = measure(self.depth.map(Some))?;
        let axes =
            self.places.iter().map(|&places| measure(places)).collect::<TractResult<TVec<_>>>()?;
        let shape: TVec<usize> = axes.iter().map(|axis| axis.0).collect();
        if depth.0 == 0 {
            return Tensor::zero::<f32>(&shape);
        }
        let fill = |out: &mut [MaybeUninit<f32>]| {
            let [mut batch, mut rows, mut columns] = [(); 3].map(|()| Walk::default());
            let mut stride = out.len();
            for (places, &(len, [a, b])) in self.places.iter().zip(&axes) {
                stride /= len;
                match places {
                    [Some(_), None] => rows.push((len, [a, b, stride])),
                    [None, Some(_)] => columns.push((len, [a, b, stride])),
                    _ => batch.push((len, [a, b, stride])),
                }
            }
            // Only the innermost axis of each kind belongs to a matrix. The others count matrices.
            let batch_inner = [batch.inner()];
            let outer = [batch.outer(), &batch_inner, columns.outer(), rows.outer()];
            let outer: TVec<Axis<3>> = outer.into_iter().flatten().copied().collect();
            let sizes = Sizes { rows: rows.inner(), columns: columns.inner(), depth };
            let operands = [elements(operands[0])?, elements(operands[1])?];
            match is_wide() && sizes.columns.0 > 16 {
                true => self.multiply::<WIDEST>(sizes, &outer, operands, Shared::new(out)),
                false => self.multiply::<16>(sizes, &outer, operands, Shared::new(out)),
            }
        };
        // SAFETY: the tasks cover every row and column of every matrix.
        unsafe { filled(&shape, fill) }
    }
}

/// The axes of one matrix product, with their strides in both operands and in the result.
#[derive(Clone, Copy)]
struct Sizes {
    rows: Axis<3>,
    columns: Axis<3>,
    depth: Axis<2>,
}

impl Sizes {
    /// Packs a matrix as `[panel][depth][W]`, with zeros after its last column.
    fn pack<const W: usize>(self, matrix: &[f32], panels: &mut [impl Place<f32>]) {
        let ((columns, [_, column_step, _]), (depth, [_, depth_step])) = (self.columns, self.depth);
        for (panel, lines) in panels.as_chunks_mut::<W>().0.chunks_mut(depth).enumerate() {
            let width = W.min(columns - panel * W);
            for (level, line) in lines.iter_mut().enumerate() {
                let values = &matrix[panel * W * column_step + level * depth_step..];
                if width == W {
                    spread(line, values, column_step);
                } else {
                    spread(&mut line[..width], values, column_step);
                    spread(&mut line[width..], &[0.0], 0);
                }
            }
        }
    }
}

impl Product {
    fn multiply<const W: usize>(
        &self,
        sizes: Sizes,
        outer: &[Axis<3>],
        [a, b]: [&[f32]; 2],
        out: Shared,
    ) -> TractResult<()> {
        let (rows, panels, depth) = (sizes.rows.0, sizes.columns.0.div_ceil(W), sizes.depth.0);
        let packing = |matrix: &[f32]| {
            let fill = |packed: &mut [MaybeUninit<f32>]| {
                sizes.pack::<W>(matrix, packed);
                Ok(())
            };
            // SAFETY: `pack` writes whole panels, with zeros after the last column.
            unsafe { filled(&[panels * depth * W], fill) }
        };
        let constant = match &self.packed {
            Some(cell) if cell.get().is_none() => {
                packing(b).map(|packed| Some(cell.get_or_init(|| packed)))?
            }
            cell => cell.as_ref().and_then(OnceLock::get),
        };
        let (matrices, tasks) =
            (outer.iter().map(|axis| axis.0).product::<usize>(), rows.div_ceil(BLOCK) * panels);
        share(matrices * tasks, matrices * rows * panels * W * depth, |shared| {
            let mut own: Option<(usize, Tensor)> = None;
            for matrix in shared.start / tasks..shared.end.div_ceil(tasks) {
                let [at_a, at_b, at_out] = locate(outer, matrix, |_, _| ());
                let packed = match (constant, &mut own) {
                    (Some(constant), _) => constant,
                    (_, Some((at, packed))) => {
                        if std::mem::replace(at, at_b) != at_b {
                            sizes.pack::<W>(
                                &b[at_b..],
                                packed.try_as_plain_ram_mut()?.as_slice_mut::<f32>()?,
                            );
                        }
                        packed
                    }
                    (_, none) => &none.insert((at_b, packing(&b[at_b..])?)).1,
                };
                let first = matrix * tasks;
                let tasks = shared.start.saturating_sub(first)..tasks.min(shared.end - first);
                let panels = elements(packed)?.as_chunks::<W>().0;
                vectorised(Matrix { sizes, a: &a[at_a..], panels, out: &out, at_out, tasks });
            }
            Ok(())
        })
    }
}

/// Some tasks of one product. A task is one block of rows against one panel.
struct Matrix<'a, const W: usize> {
    sizes: Sizes,
    a: &'a [f32],
    panels: &'a [[f32; W]],
    out: &'a Shared<'a>,
    at_out: usize,
    tasks: Range<usize>,
}

impl<const W: usize> Loop for Matrix<'_, W> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let panels = self.sizes.columns.0.div_ceil(W);
        for task in self.tasks.clone() {
            let (mut row, panel) = (task / panels * BLOCK, task % panels);
            let end = self.sizes.rows.0.min(row + BLOCK);
            while row < end {
                row += match end - row {
                    // In wasm, the sums of more than two rows do not stay in registers.
                    6.. if !cfg!(target_arch = "wasm32") => {
                        self.in_registers::<6>(simd, row, panel)
                    }
                    3.. if !cfg!(target_arch = "wasm32") => {
                        self.in_registers::<3>(simd, row, panel)
                    }
                    2.. => self.in_registers::<2>(simd, row, panel),
                    _ => self.in_registers::<1>(simd, row, panel),
                };
            }
        }
    }
}

impl<const W: usize> Matrix<'_, W> {
    /// Computes `R` rows of a panel in registers, and returns `R`.
    #[inline(always)]
    fn in_registers<const R: usize>(&self, simd: impl Simd, row: usize, panel: usize) -> usize {
        let Sizes {
            rows: (_, [row_step, _, out_row]),
            columns: (columns, [_, _, out_column]),
            depth: (depth, [depth_step, _]),
        } = self.sizes;
        let a = &self.a[row * row_step..][..=(R - 1) * row_step + (depth - 1) * depth_step];
        let mut sums = [[simd.load([0.0; 16]); WIDEST / 16]; R];
        for (level, line) in self.panels[panel * depth..][..depth].iter().enumerate() {
            for r in 0..R {
                // SAFETY: `a` ends with the last row's last level.
                let factor = unsafe { *a.get_unchecked(r * row_step + level * depth_step) };
                for part in 0..W / 16 {
                    sums[r][part] =
                        sums[r][part].add_scaled(factor, simd.load(line.as_chunks().0[part]));
                }
            }
        }
        let width = W.min(columns - panel * W);
        for r in 0..R {
            let (first, line) = (
                self.at_out + (row + r) * out_row + panel * W * out_column,
                [sums[r][0].store(), sums[r][1].store()],
            );
            let line = line.as_flattened();
            // SAFETY: these elements belong to this task alone.
            unsafe {
                match width == W {
                    true => self.out.write(first, out_column, &line[..W], |sum| sum),
                    false => self.out.write(first, out_column, &line[..width], |sum| sum),
                }
            }
        }
        R
    }
}
