//! Dimensions that only the run will tell, or that only the run can prove equal.

use std::collections::HashSet;

use tract_onnx::tract_hir::internal::*;
use tract_random_engine::computations::Computation;
use tract_random_engine::dims;
use tract_random_engine::limit::{Limit, check_shape};
use tract_random_engine::ops::{Barrier, Computed, Fit, Fitting};

use super::Builder;

/// A dimension of a computation's result: an expression, or `None` for one that gets a new symbol.
pub type Extent = Option<TDim>;

impl Builder<'_> {
    /// A symbol for a dimension that only the run will tell.
    pub fn new_symbol(&self) -> TDim {
        self.model.symbols.new_with_prefix(&format!("dim{}", self.model.nodes.len())).into()
    }

    /// The values whose shapes give the symbols in `dims` their values, other than the model's
    /// inputs and the symbols that `present` already has. An op that uses `dims` must follow them.
    pub fn definers<'d>(
        &self,
        dims: impl IntoIterator<Item = &'d TDim>,
        present: &[TDim],
    ) -> TVec<OutletId> {
        let mut symbols: Vec<Symbol> = dims.into_iter().flat_map(TDim::symbols).collect();
        symbols.sort();
        symbols.dedup();
        symbols.retain(|symbol| !present.iter().any(|dim| dim.symbols().contains(symbol)));
        let definer = |symbol: &Symbol| {
            let has_it = |output: &Outlet<TypedFact>| {
                output
                    .fact
                    .shape
                    .iter()
                    .any(|dim| dim.as_i64().is_none() && dim.symbols().contains(symbol))
            };
            let mut minting =
                self.model.nodes.iter().filter(|node| node.op.mints_runtime_symbols());
            minting.find_map(|node| {
                Some(OutletId::new(node.id, node.outputs.iter().position(has_it)?))
            })
        };
        symbols
            .iter()
            .filter_map(definer)
            .filter(|outlet| !TypedModel::is_source(&self.model.node(outlet.node).op))
            .collect()
    }

    /// `value`, followed by the definers that an op on it needs in order to use `dims`.
    pub fn with_definers<'d>(
        &self,
        value: OutletId,
        dims: impl IntoIterator<Item = &'d TDim>,
    ) -> TVec<OutletId> {
        [value].into_iter().chain(self.definers(dims, &self.fact(value).shape)).collect()
    }

    /// `value`, held back until the symbols in `dims` have their values.
    pub fn after_definers<'d>(
        &mut self,
        value: OutletId,
        dims: impl IntoIterator<Item = &'d TDim>,
    ) -> TractResult<OutletId> {
        match &*self.with_definers(value, dims) {
            [_] => Ok(value),
            inputs => self.wire(Barrier, inputs),
        }
    }

    /// The length that an integer scalar holds. If only the run will tell it, it gets a symbol.
    pub(crate) fn length(&mut self, scalar: OutletId) -> TractResult<TDim> {
        if let Some([Some(len)]) = self.known(scalar).as_deref() {
            return Ok(len.clone());
        }
        let list = self.merge_axes(scalar, 0..self.rank(scalar))?;
        self.measure(list)
    }

    /// A length as a number or a single symbol, which tract cannot simplify wrongly.
    pub(crate) fn plain_length(&mut self, len: TDim) -> TractResult<TDim> {
        if matches!(len, TDim::Val(_) | TDim::Sym(_)) {
            return Ok(len);
        }
        let list = self.dims(&[len])?;
        self.measure(list)
    }

    /// A symbol takes its value from a shape, so a tensor of the listed length is made.
    fn measure(&mut self, list: OutletId) -> TractResult<TDim> {
        let flag = self.constant(tensor0(false))?;
        let holder = self.compute(Computation::Expand, &[flag, list], [None])?;
        self.dim(holder, 0)
    }

    /// Whether this expression is never negative, by proof or since it is some tensor's length.
    pub(crate) fn is_length(&self, dim: &TDim) -> bool {
        let outputs = || self.model.nodes.iter().rev().flat_map(|node| &node.outputs);
        dims::is_nonnegative(dim)
            || dim.as_i64().is_none() && outputs().any(|output| output.fact.shape.contains(dim))
    }

    /// Gives some axes of a value other lengths. Those that it has already need no op.
    pub fn fit_axes(
        &mut self,
        value: OutletId,
        fitting: Fitting,
        wanted: impl IntoIterator<Item = (usize, TDim)>,
    ) -> TractResult<OutletId> {
        let mut op = Fit { fitting, axes: tvec![], lengths: tvec![] };
        for (axis, length) in wanted {
            let given = self.dim(value, axis)?;
            if let (Some(given), Some(length)) = (given.as_i64(), length.as_i64()) {
                ensure!(
                    given == length || given == 1 && fitting == Fitting::Broadcast,
                    "axis {axis} of an input of shape [{:?}] must have length {length}",
                    self.fact(value).shape
                );
            }
            if given != length {
                op.axes.push(axis);
                op.lengths.push(length);
            }
        }
        if op.axes.is_empty() {
            return Ok(value);
        }
        let inputs = if fitting == Fitting::Define {
            tvec![value]
        } else {
            self.with_definers(value, &op.lengths)
        };
        self.wire(op, &inputs)
    }

    /// A value that must have this length along one axis.
    pub fn fit(
        &mut self,
        value: OutletId,
        axis: usize,
        length: impl ToDim,
    ) -> TractResult<OutletId> {
        self.fit_axes(value, Fitting::Equal, [(axis, length.to_dim())])
    }

    /// A value that must have this shape.
    pub fn fit_shape(&mut self, value: OutletId, shape: &[TDim]) -> TractResult<OutletId> {
        ensure!(
            self.rank(value) == shape.len(),
            "an input of shape [{:?}] must have rank {}",
            self.fact(value).shape,
            shape.len()
        );
        self.fit_axes(value, Fitting::Equal, shape.iter().cloned().enumerate())
    }

    /// Makes one axis of each value as long as the others, and gives that length in its simplest form.
    pub fn agree<'v>(
        &mut self,
        axes: impl IntoIterator<Item = (&'v mut OutletId, usize)>,
    ) -> TractResult<TDim> {
        let axes: Vec<_> = axes.into_iter().collect();
        let lengths = axes
            .iter()
            .map(|(value, axis)| self.dim(**value, *axis))
            .collect::<TractResult<Vec<_>>>()?;
        // Symbols are ordered by age, so an input's comes before one that the run defines.
        let simplest = lengths
            .into_iter()
            .min_by_key(|dim| (dim.symbols().into_iter().max(), dims::complexity(dim)));
        let length = simplest.context("it has no inputs")?;
        for (value, axis) in axes {
            *value = self.fit(*value, axis, &length)?;
        }
        Ok(length)
    }

    /// Brings operands to one rank, and to lengths that are each either 1 or the result's.
    pub fn broadcast(&mut self, operands: &mut [OutletId]) -> TractResult<()> {
        let rank = operands.iter().map(|&operand| self.rank(operand)).max().unwrap_or(0);
        for operand in operands.iter_mut() {
            *operand = self.with_rank(*operand, rank)?;
        }
        self.broadcast_axes(operands, 0..rank)
    }

    /// The same for some axes of operands that have one rank.
    pub(crate) fn broadcast_axes(
        &mut self,
        operands: &mut [OutletId],
        axes: std::ops::Range<usize>,
    ) -> TractResult<()> {
        let common = |axis: usize| {
            operands.iter().try_fold(TDim::Val(1), |common, &operand| {
                dims::broadcast(&common, &self.dim(operand, axis)?)
            })
        };
        let lengths = axes
            .map(|axis| Ok((axis, common(axis)?)))
            .collect::<TractResult<Vec<_>>>()
            .with_context(|| {
            let shapes: Vec<_> = operands
                .iter()
                .map(|&operand| format!("[{:?}]", self.fact(operand).shape))
                .collect();
            format!("its inputs have the shapes {}", shapes.join(" and "))
        })?;
        for operand in operands {
            let shape = self.shape(*operand);
            *operand = self.fit_axes(
                *operand,
                Fitting::Broadcast,
                lengths.iter().filter(|(axis, _)| !shape[*axis].is_one()).cloned(),
            )?;
        }
        Ok(())
    }

    /// A value whose dimensions get new symbols where `replace` says so.
    pub fn with_new_symbols(
        &mut self,
        value: OutletId,
        replace: impl Fn(usize, &TDim) -> bool,
    ) -> TractResult<OutletId> {
        let shape = self.shape(value);
        let axes = (0..shape.len()).filter(|&axis| replace(axis, &shape[axis]));
        let symbols: Vec<_> = axes.map(|axis| (axis, self.new_symbol())).collect();
        self.fit_axes(value, Fitting::Define, symbols)
    }

    /// A value in whose shape each long expression is replaced by a symbol.
    pub(crate) fn with_short_dims(&mut self, value: OutletId) -> TractResult<OutletId> {
        self.with_new_symbols(value, |_, dim| !dims::is_tractable(dim))
    }

    /// Adds a computation whose one result has this shape.
    pub fn compute(
        &mut self,
        computation: Computation,
        inputs: &[OutletId],
        shape: impl IntoIterator<Item = Extent>,
    ) -> TractResult<OutletId> {
        let shape: TVec<_> = shape.into_iter().collect();
        Ok(self.compute_all(computation, inputs, |new| {
            tvec![shape.into_iter().map(|dim| dim.unwrap_or_else(&mut *new)).collect()]
        })?[0])
    }

    /// Adds a computation. `shapes` gives its results' shapes, and gets a function that makes new symbols.
    pub(crate) fn compute_all(
        &mut self,
        computation: Computation,
        inputs: &[OutletId],
        shapes: impl FnOnce(&mut dyn FnMut() -> TDim) -> TVec<TVec<TDim>>,
    ) -> TractResult<TVec<OutletId>> {
        let types = computation
            .output_types(&inputs.iter().map(|&input| self.fact(input)).collect::<TVec<_>>())?;
        let mut defines = false;
        let shapes = shapes(&mut || {
            defines = true;
            self.new_symbol()
        });
        if let Some(tensors) = self.small_constants(inputs).filter(|_| defines) {
            return computation
                .eval(tensors, Limit::current())?
                .into_iter()
                .map(|tensor| self.constant(tensor.into_arc_tensor()))
                .collect();
        }
        types
            .iter()
            .zip(&shapes)
            .try_for_each(|(&datum_type, shape)| check_shape(datum_type, shape))?;
        self.wire_all(Computed { computation, shapes, defines }, inputs)
    }

    /// Adds a computation whose result has its first input's shape.
    pub(crate) fn compute_like(
        &mut self,
        computation: Computation,
        inputs: &[OutletId],
    ) -> TractResult<OutletId> {
        self.compute(computation, inputs, self.shape(inputs[0]).into_iter().map(Some))
    }
}

/// The symbols in the shapes of a model's inputs.
pub fn input_symbols(model: &TypedModel) -> HashSet<Symbol> {
    let shapes =
        model.inputs.iter().map(|input| &model.node(input.node).outputs[input.slot].fact.shape);
    shapes.flat_map(|shape| shape.iter()).flat_map(TDim::symbols).collect()
}
