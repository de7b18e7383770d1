//! From an ONNX file to a typed model.

use std::path::Path;

use tract_onnx::Onnx;
use tract_onnx::model::ParseResult;
use tract_onnx::pb::ModelProto;
use tract_onnx::tract_hir::internal::*;
use tract_onnx::tract_hir::ops::unimpl::UnimplementedOp;
use tract_random_engine::dims::set_symbols;
use tract_random_engine::errors::AcrossTract;
use tract_random_engine_onnx::{Origin, Parsed, inline_functions, is_registered, parse};

use crate::random::note_identities;

/// Reads an ONNX file as a typed model, with the default [`LoadOptions`].
///
/// Inputs and outputs keep their names through optimisation, and local functions are inlined. Open
/// input dimensions get symbols such as `input0_axis1`. Errors name the file, and the node at fault.
pub fn load(onnx: &Onnx, path: impl AsRef<Path>) -> TractResult<TypedModel> {
    LoadOptions::default().load(onnx, path)
}

/// Options for reading an ONNX file.
#[derive(Debug, Clone, Default)]
pub struct LoadOptions {
    symbols: Vec<(String, i64)>,
    no_carry: bool,
}

impl LoadOptions {
    /// Fixes a symbolic dimension before the graph is typed, so that it can decide ranks too.
    #[must_use]
    pub fn set(mut self, symbol: impl Into<String>, value: u32) -> Self {
        self.symbols.push((symbol.into(), value.into()));
        self
    }

    /// Makes every Scan and recurrent layer start from its initial state in each run, as ONNX
    /// defines. See [`set_no_carry`](tract_random::transforms::set_no_carry).
    #[must_use]
    pub fn no_carry(self) -> Self {
        LoadOptions { no_carry: true, ..self }
    }

    /// Reads a file as [`load`] does, with these options.
    pub fn load(&self, onnx: &Onnx, path: impl AsRef<Path>) -> TractResult<TypedModel> {
        let path = path.as_ref();
        let origin = Origin::Path(path);
        let read = || load_decoded(self, onnx, origin.decode(&[])?.0, origin);
        read().with_context(|| format!("cannot read {} as an ONNX model", path.display()))
    }

    /// The model as our importer types it, and the names of its outputs.
    fn typed(&self, parsed: &Parsed) -> TractResult<(TypedModel, Vec<String>)> {
        let mut model = parsed.typed(&self.symbols)?;
        // Only its symbol tells the batch from another axis of that length. Some models cannot be typed
        // without the symbols' values, and then the flow of data has to tell.
        if !self.symbols.is_empty()
            && !tract_random::streams(&model)?.is_empty()
            && let Ok(open) = parsed.typed(&[])
        {
            tract_random::internal::find_batch_axes_in(&open, &mut model)?;
        }
        Ok((model, parsed.outputs().into()))
    }

    /// The model as tract's own importer types it, and the names of its outputs.
    fn load_with_tract(&self, parsed: ParseResult) -> TractResult<(TypedModel, Vec<String>)> {
        let ParseResult { mut model, unresolved_inputs, .. } = parsed;
        ensure!(unresolved_inputs.is_empty(), "nothing defines the values {unresolved_inputs:?}");
        name_open_dimensions(&mut model)?;
        ensure!(!model.outputs.is_empty(), "its graph has no outputs");
        if let Some(node) = model
            .eval_order()?
            .into_iter()
            .map(|id| model.node(id))
            .find(|node| node.op_is::<UnimplementedOp>())
        {
            bail!("the node {:?} has an unsupported op: {}", node.name, node.op.name());
        }
        let label = |output: &OutletId| model.outlet_label(*output).unwrap_or_default().to_owned();
        let names = model.outputs.iter().map(label).collect();
        let mut model = model.into_typed().without_wrappers()?;
        if !self.symbols.is_empty() {
            tract_random::internal::find_batch_axes(&mut model)?;
            model = model
                .set_symbols(&set_symbols(&model.symbols, &self.symbols)?)
                .without_wrappers()?;
        }
        Ok((model, names))
    }
}

/// [`LoadOptions::load`] for a file that is already decoded.
pub fn load_decoded(
    options: &LoadOptions,
    onnx: &Onnx,
    mut proto: ModelProto,
    origin: Origin,
) -> TractResult<TypedModel> {
    let (mut model, names) = if is_registered(onnx) {
        inline_functions(&mut proto, origin)?;
        note_identities(&mut proto);
        options.typed(&parse(onnx, proto, origin)?)?
    } else {
        note_identities(&mut proto);
        options.load_with_tract(onnx.parse(&proto, origin.folder())?)?
    };
    tract_random::internal::set_output_names(&mut model, &names)?;
    tract_random::internal::simplify_draws(&mut model)?;
    if options.no_carry {
        tract_random::transforms::set_no_carry(&mut model);
    }
    Ok(model)
}

/// Gives a symbol to each input dimension that the file leaves open, or names in a way that tract
/// cannot parse.
fn name_open_dimensions(model: &mut InferenceModel) -> TractResult<()> {
    for slot in 0..model.inputs.len() {
        let dims: Vec<_> = model.input_fact(slot)?.shape.dims().cloned().collect();
        for (axis, _) in dims.iter().enumerate().filter(|(_, dim)| !dim.is_concrete()) {
            let symbol = model.symbols.new_with_prefix(&format!("input{slot}_axis{axis}"));
            model.input_fact_mut(slot)?.shape.set_dim(axis, symbol.into());
        }
    }
    Ok(())
}
