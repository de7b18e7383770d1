//! Matrix products, straight from and to strided tensors. tract would first move and merge axes.
#![allow(unsafe_code)]

use std::any::Any;
use std::collections::hash_map::Entry;
use std::mem::MaybeUninit;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::einsum::EinSum;
use tract_nnef::tract_core::ops::math::Add;

use super::walk::{Axis, Walk, locate};
use super::{Fast, Inner, Method, Replacement, are_f32, elements};
use crate::gemm::{self, Fixed, GROUP, Matrix, Operand, Packed, Scaled, Scratch, Sink};
use crate::graph::{fact, has_one_reader};
use crate::ops::is_binary;
use crate::output::{Shared, filled};
use crate::simd::{Baseline, Lanes, Simd};
use crate::team::{share, threads};

/// The constants that are packed already, since layers may share them: by their axes of columns and levels.
pub(crate) type Packs = HashMap<(OutletId, [usize; 2]), Arc<Packed>>;

/// Takes the operand of the rows, then that of the columns unless it is packed, then any factor on the latter.
#[derive(Debug, Clone)]
pub(super) struct Product {
    /// For each axis of the result, its place in the operand of the rows and in that of the columns.
    /// An axis that an operand lacks or has with a fixed length of 1 has no place there.
    places: TVec<[Option<usize>; 2]>,
    /// The places of the axis that is summed over.
    depth: [usize; 2],
    /// Constant columns, and the shape that they had.
    packed: Option<(Arc<Packed>, TVec<usize>)>,
    /// What is added to each row or to each panel. One at least is empty.
    row_bias: Vec<f32>,
    column_bias: Vec<[f32; 16]>,
}

/// Whether the node is a product that gets this method.
pub(crate) fn is_product(model: &TypedModel, node: &TypedNode) -> bool {
    Product::of(model, node).is_some()
}

/// The method of a product. A third operand without axes is a factor on the second.
pub(super) fn replacement(
    model: &TypedModel,
    node: &TypedNode,
    packs: &mut Packs,
) -> TractResult<Option<Replacement>> {
    rule_if_some!((mut product, mut inputs) = Product::of(model, node));
    let mut own = product.places.iter().filter_map(|places| Some((places[0], places[1]?)));
    if let (Some((None, column)), None, 2) = (own.next(), own.next(), inputs.len())
        && let Some(constant) = fact(model, inputs[1]).konst.as_ref().filter(|it| it.len() > 0)
    {
        let (shape, axes) = (constant.shape(), [column, product.depth[1]]);
        let [column_step, level_step] = axes.map(|axis| constant.strides()[axis] as usize);
        let matrix =
            Matrix { values: elements(constant)?, columns: shape[column], column_step, level_step };
        let packed = match packs.entry((inputs.remove(1), axes)) {
            Entry::Occupied(found) => found.get().clone(),
            Entry::Vacant(place) => {
                place.insert(Packed::new(matrix, shape[axes[1]])?.into()).clone()
            }
        };
        product.packed = Some((packed, shape.into()));
    }
    Ok(Some((Arc::new(product), inputs)))
}

/// The method of a sum of a product and its bias, and the product's op.
pub(super) fn with_bias(
    model: &TypedModel,
    node: &TypedNode,
) -> Option<(Replacement, Box<dyn TypedOp>)> {
    let slots = if is_binary::<Add>(node.inner()) { &[0, 1][..] } else { &[] };
    slots.iter().find_map(|&slot| {
        let (sums, bias) = (node.inputs[slot], fact(model, node.inputs[1 - slot]).konst.as_ref()?);
        let (before, shape) = (model.node(sums.node), &fact(model, sums).shape);
        let fast = before.op_as::<Fast>().filter(|_| has_one_reader(model, sums))?;
        let product = (&*fast.method as &dyn Any).downcast_ref::<Product>()?;
        let axis = bias.shape().iter().position(|&len| len == bias.len() && len > 1)?;
        let is_alone = |side: usize| {
            let mut own = (0..shape.len()).filter(|&at| product.places[at][side].is_some());
            own.next() == Some(axis)
                && own.next().is_none()
                && product.places[axis][1 - side].is_none()
        };
        if product.row_bias.len() + product.column_bias.len() > 0
            || bias.rank() != shape.len()
            || shape[axis] != bias.len().into()
        {
            return None;
        }
        let (mut values, mut biased) = (elements::<f32>(bias).ok()?.to_vec(), product.clone());
        match (is_alone(0), is_alone(1)) {
            (true, _) => biased.row_bias = values,
            (_, true) => {
                values.resize(values.len().next_multiple_of(16), 0.0);
                biased.column_bias = values.as_chunks().0.into();
            }
            _ => return None,
        }
        let method = Arc::new(biased);
        Some(((method as _, before.inputs.clone()), fast.replaced.clone()))
    })
}

impl Product {
    /// The product of rows `[n, depth]` with constant weights `[columns, depth]`.
    pub(super) fn with_weights(values: &[f32], columns: usize, depth: usize) -> TractResult<Self> {
        let packed =
            Packed::new(Matrix { values, columns, column_step: depth, level_step: 1 }, depth)?;
        Ok(Product {
            places: tvec![[Some(0), None], [None, Some(0)]],
            depth: [1, 1],
            packed: Some((packed.into(), tvec![columns, depth])),
            row_bias: vec![],
            column_bias: vec![],
        })
    }

    /// A node's product, and its inputs in the method's order.
    fn of(model: &TypedModel, node: &TypedNode) -> Option<(Self, Vec<OutletId>)> {
        let EinSum { axes, operating_dt: DatumType::F32, q_params: None } = node.inner_as()? else {
            return None;
        };
        let (inputs, output) = (model.node_input_facts(node.id).ok()?, &node.outputs[0].fact);
        let has_factor = inputs.len() == 3 && inputs[2].rank() == 0;
        if !(inputs.len() == 2 || has_factor) || !are_f32(&inputs) {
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
        // The result's innermost axis is best written by whole lines.
        let last_of_one =
            places.iter().rfind(|[first, second]| first.is_some() != second.is_some());
        let mut inputs = node.inputs.clone();
        if last_of_one.is_some_and(|places| places[0].is_some()) && !has_factor {
            places.iter_mut().for_each(|places| places.reverse());
            depth.reverse();
            inputs.reverse();
        }
        Some((
            Product { places, depth, packed: None, row_bias: vec![], column_bias: vec![] },
            inputs,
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
        let depth = measure(self.depth.map(Some))?;
        ensure!(
            self.packed.is_none() || depth.0 == shapes[1][self.depth[1]],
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

/// One matrix of the result.
#[derive(Clone, Copy)]
struct Results<'a> {
    out: Shared<'a>,
    first: usize,
    /// The strides of its rows and its columns.
    steps: [usize; 2],
    columns: usize,
    /// Each is empty if there is none.
    row_bias: &'a [f32],
    column_bias: &'a [[f32; 16]],
}

impl Sink for Results<'_> {
    #[inline(always)]
    fn put<S: Simd>(self, simd: S, row: usize, panel: usize, mut sums: S::Lanes) {
        if let Some(bias) = self.column_bias.get(panel) {
            sums = sums.add_scaled(1.0, simd.load(*bias));
        } else if let Some(bias) = self.row_bias.get(row) {
            sums = sums.add_scaled(*bias, simd.load([1.0; 16]));
        }
        let first = self.first + row * self.steps[0] + 16 * panel * self.steps[1];
        // SAFETY: these elements belong to this task alone.
        unsafe { self.out.write_line(first, self.steps[1], sums, self.columns - 16 * panel) };
    }
}
