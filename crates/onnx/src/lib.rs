//! ONNX's random ops for tract, as ops of [`tract_random`].
//!
//! ```no_run
//! use tract_onnx::prelude::*;
//! use tract_random_onnx::prelude::*;
//!
//! let model = tract_onnx::onnx().with_tract_random().model_for_path("vae.onnx")?;
//! let plan = model.into_optimized()?.into_runnable()?;
//! let x = Tensor::zero::<f32>(&[1, 6])?;
//! let z = plan.spawn_seeded(42)?.run(tvec![x.into()])?;
//! # TractResult::Ok(())
//! ```

mod control_flow;
mod custom;
mod dropout;
mod identity;
mod node;
mod standard;
mod workarounds;

use std::path::Path;
use std::sync::LazyLock;

use tract_onnx::Onnx;
use tract_onnx::model::ParsingContext;
use tract_onnx::pb::NodeProto;
use tract_onnx::tract_hir::internal::*;
use tract_onnx::tract_hir::ops::unimpl::UnimplementedOp;

pub use custom::DOMAIN;
pub use {tract_onnx, tract_random};

/// The extension traits of this crate and of `tract-random`.
pub mod prelude {
    pub use tract_random::prelude::*;

    pub use crate::WithTractRandomOnnx;
}

/// Adds tract-random to an ONNX framework.
pub trait WithTractRandomOnnx: Sized {
    /// Converts the random ops, and If, to ours. It also works around faults of tract in other ops
    /// that keep common stochastic models from loading.
    #[must_use]
    fn with_tract_random(mut self) -> Self {
        self.enable_tract_random();
        self
    }

    /// [`with_tract_random`](Self::with_tract_random), in place.
    fn enable_tract_random(&mut self);

    /// Converts the random ops and If, and leaves every other op to tract.
    #[must_use]
    fn with_tract_random_ops_only(self) -> Self;
}

impl WithTractRandomOnnx for Onnx {
    fn enable_tract_random(&mut self) {
        register_ops(self);
        workarounds::register(&mut self.op_register);
    }

    fn with_tract_random_ops_only(mut self) -> Self {
        register_ops(&mut self);
        self
    }
}

fn register_ops(onnx: &mut Onnx) {
    custom::register(&mut onnx.op_register);
    standard::register(&mut onnx.op_register);
    control_flow::register(&mut onnx.op_register);
}

/// Reads an ONNX file as a typed model, whose outputs keep their names through optimisation.
/// Open input dimensions get symbols such as `input0_axis1`. Errors name the file, and any unsupported op.
pub fn load(onnx: &Onnx, path: impl AsRef<Path>) -> TractResult<TypedModel> {
    let path = path.as_ref();
    let read = || {
        let mut model = onnx.model_for_path(path)?;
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
        let names: Vec<String> = model.outputs.iter().map(label).collect();
        let mut model = model.into_typed()?;
        tract_random::set_output_names(&mut model, &names)?;
        Ok(model)
    };
    read().with_context(|| format!("cannot read {} as an ONNX model", path.display()))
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

/// An op, and the names of further values that it takes as inputs.
type Converted = TractResult<(Box<dyn InferenceOp>, Vec<String>)>;

/// What tract makes of a node without this crate.
fn stock(ctx: &ParsingContext, node: &NodeProto) -> Converted {
    static STOCK: LazyLock<Onnx> = LazyLock::new(tract_onnx::onnx);
    match STOCK.op_register.0.get(&node.op_type) {
        Some(convert) => convert(ctx, node),
        None => Ok((
            UnimplementedOp::new(node.output.len(), &node.op_type, &node.domain).into(),
            vec![],
        )),
    }
}
