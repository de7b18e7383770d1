//! Matrix products, straight from and to strided tensors. tract would first move and merge axes.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::einsum::EinSum;

use crate::gemm::{self, Fixed, GROUP, Matrix, Operand, Packed, Results, Scaled, Scratch, Sink};
use crate::ops::Method;
use crate::output::{Shared, filled};
use crate::simd::{Baseline, Simd};
use crate::team::{share, threads};
use crate::tensors::elements;
use crate::walk::{Axis, Walk, locate};

/// Takes the operand of the rows, then that of the columns unless it is packed, then any factor on the latter.
#[derive(Debug, Clone)]
pub(crate) struct Product {
    /// For each axis of the result, its place in the operand of the rows and in that of the columns.
    /// An axis that an operand lacks or has with a fixed length of 1 has no place there.
    pub(crate) places: TVec<[Option<usize>; 2]>,
    /// The places of the axis that is summed over. An outer product has none.
    pub(crate) depth: [Option<usize>; 2],
    /// Constant columns, and the shape that they had.
    pub(crate) packed: Option<(Arc<Packed>, TVec<usize>)>,
    /// What is added to each row or to each panel. One at least is empty.
    pub(crate) row_bias: Vec<f32>,
    pub(crate) column_bias: Vec<[f32; 16]>,
}

impl Product {
    /// The product of rows `[n, depth]` with constant weights `[columns, depth]`.
    pub(crate) fn with_weights(values: &[f32], columns: usize, depth: usize) -> TractResult<Self> {
        let packed =
            Packed::new(Matrix { values, columns, column_step: depth, level_step: 1 }, depth)?;
        Ok(Product {
            places: tvec![[Some(0), None], [None, Some(0)]],
            depth: [Some(1); 2],
            packed: Some((packed.into(), tvec![columns, depth])),
            row_bias: vec![],
            column_bias: vec![],
        })
    }

    /// An op's product for inputs of these facts, and whether it takes the first two in the other order. A third
    /// without axes is a factor on the second.
    pub(crate) fn new(op: &dyn TypedOp, inputs: &[&TypedFact]) -> Option<(Self, bool)> {
        let EinSum { axes, operating_dt: DatumType::F32, q_params: None } = op.downcast_ref()?
        else {
            return None;
        };
        let are_f32 =
            inputs.iter().all(|input| input.datum_type == DatumType::F32 && input.is_plain());
        let has_factor = inputs.len() == 3 && inputs[2].rank() == 0;
        if !(inputs.len() == 2 || has_factor) || !are_f32 {
            return None;
        }
        let (mut places, mut summed): (TVec<_>, _) =
            (tvec![[None; 2]; axes.rank(InOut::Out(0))], Vec::new());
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
                (None, [first, second]) => summed.push([Some(first?), Some(second?)]),
            }
        }
        let mut depth = summed.pop().unwrap_or_default();
        if !summed.is_empty() {
            return None;
        }
        // The result's innermost axis is best written by whole lines.
        let last_of_one =
            places.iter().rfind(|[first, second]| first.is_some() != second.is_some());
        let is_swapped = last_of_one.is_some_and(|places| places[0].is_some()) && !has_factor;
        if is_swapped {
            places.iter_mut().for_each(|places| places.reverse());
            depth.reverse();
        }
        Some((
            Product { places, depth, packed: None, row_bias: vec![], column_bias: vec![] },
            is_swapped,
        ))
    }
}

impl Method for Product {
    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let shapes = [
            inputs[0].shape(),
            self.packed.as_ref().map_or_else(|| inputs[1].shape(), |(_, shape)| shape),
        ];
        // The length and the operands' strides of an axis, along which either may be broadcast.
        let measure = |places: [Option<usize>; 2]| {
            let lens = [0, 1].map(|side| places[side].map_or(1, |at| shapes[side][at]));
            let stride = |side: usize| {
                places[side]
                    .filter(|_| lens[side] != 1)
                    .map_or(0, |at| shapes[side][at + 1..].iter().product())
            };
            ensure!(
                lens[0] == lens[1] || lens.contains(&1),
                "axes of the lengths {lens:?} cannot be multiplied"
            );
            Ok((if lens[0] == 1 { lens[1] } else { lens[0] }, [stride(0), stride(1)]))
        };
        let depth = measure(self.depth)?;
        ensure!(
            self.packed.is_none() || self.depth[1].is_some_and(|at| depth.0 == shapes[1][at]),
            "its weights do not fit a sum of {} terms",
            depth.0
        );
        let axes =
            self.places.iter().map(|&places| measure(places)).collect::<TractResult<TVec<_>>>()?;
        let shape: TVec<usize> = axes.iter().map(|axis| axis.0).collect();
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
            // One axis of each kind belongs to a matrix: the longest of the rows, and the innermost of the columns.
            let mut rows = TVec::from_iter(rows.outer().iter().copied().chain([rows.inner()]));
            rows.sort_by_key(|&(len, _)| len);
            let (longest, batch_inner) =
                (rows.pop().expect("there is an inner axis"), [batch.inner()]);
            let outer = [batch.outer(), &batch_inner, columns.outer(), &rows]
                .into_iter()
                .flatten()
                .copied()
                .collect();
            let sizes = Sizes { rows: longest, columns: columns.inner(), depth, outer };
            self.multiply(&sizes, &inputs, &Shared::new(out))
        };
        // SAFETY: the tasks cover every row and column of every matrix.
        unsafe { filled(&shape, fill) }
    }
}

/// The axes of the products, with their strides in both operands and in the result.
struct Sizes {
    rows: Axis<3>,
    columns: Axis<3>,
    depth: Axis<2>,
    /// Those that count matrices.
    outer: TVec<Axis<3>>,
}

impl Product {
    /// A task is a group of panels against a band of rows, in one matrix.
    fn multiply(&self, sizes: &Sizes, inputs: &[TValue], out: &Shared) -> TractResult<()> {
        /// Reading a line from memory takes as long as multiplying it with this many rows.
        const READING: usize = 8;
        let &Sizes {
            rows: (rows, [row_step, ..]),
            columns: (columns, [_, column_step, _]),
            depth: (depth, level_steps),
            ..
        } = sizes;
        let (matrices, panels) =
            (sizes.outer.iter().map(|axis| axis.0).product::<usize>(), columns.div_ceil(16));
        let (groups, multiplications) =
            (panels.div_ceil(GROUP), matrices * rows.max(READING) * panels * 16 * depth);
        // The rows are split only where the threads would lack tasks, since each band reads all panels.
        let bands = if rows < 96 {
            1
        } else {
            (8 * (threads() - 1)).div_ceil(matrices * groups).clamp(1, rows / 48)
        };
        let band = rows.div_ceil(bands).next_multiple_of(6);
        let (bands, left) = (rows.div_ceil(band), elements::<f32>(&inputs[0])?);
        share(matrices * bands * groups, multiplications, |tasks| {
            let mut scratch = Scratch::default();
            for index in tasks.start / groups..tasks.end.div_ceil(groups) {
                let [at_left, at_right, at_out] = locate(&sizes.outer, index / bands, |_, _| ());
                let [first, end] = [tasks.start, tasks.end]
                    .map(|task| panels.min(task.saturating_sub(index * groups) * GROUP));
                let own = index % bands * band..rows.min((index % bands + 1) * band);
                let sink = Results {
                    out: *out,
                    first: at_out,
                    steps: [sizes.rows.1[2], sizes.columns.1[2]],
                    columns,
                    row_bias: &self.row_bias,
                    column_bias: &self.column_bias,
                };
                if depth == 0 {
                    own.for_each(|row| {
                        (first..end).for_each(|panel| {
                            sink.put(Baseline, row, panel, Baseline.load([0.0; 16]))
                        })
                    });
                    continue;
                }
                let left = (
                    Operand { values: &left[at_left..], starts: row_step, levels: level_steps[0] },
                    own,
                );
                if let Some((packed, _)) = &self.packed {
                    let ((Operand { values, starts, levels }, own), right) =
                        (&left, (&**packed, first..end));
                    match levels {
                        1 => gemm::multiply(
                            (Operand { values, starts: *starts, levels: Fixed::<1> }, own.clone()),
                            right,
                            depth,
                            &mut scratch,
                            &sink,
                        ),
                        _ => gemm::multiply(left, right, depth, &mut scratch, &sink),
                    }
                    continue;
                }
                let values = &elements(&inputs[1])?[at_right..];
                let factor = inputs.get(2).map_or(Ok(1.0), |factor| factor.cast_to_scalar())?;
                let matrix = Matrix { values, columns, column_step, level_step: level_steps[1] };
                gemm::multiply(
                    left,
                    (&Scaled::new(matrix, factor, rows), first..end),
                    depth,
                    &mut scratch,
                    &sink,
                );
            }
            Ok(())
        })
    }
}
