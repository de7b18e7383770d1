//! If, Loop and Scan. Each types its subgraphs once the node's own inputs are typed.

mod branch;
mod carried;
mod looping;
mod scan;
mod stock_if;

use tract_onnx::Onnx;
use tract_onnx::model::ParsingContext;
use tract_onnx::pb::NodeProto;
use tract_onnx::tract_hir::internal::*;
use tract_random_engine_onnx::{Builder, Converted, Graph, is_registered, refuse_calls};

use crate::domains::is_standard;
use crate::fallback::unsupported;

pub(crate) fn register(onnx: &mut Onnx) {
    for op in ["If", "Loop"].into_iter().chain(is_registered(onnx).then_some("Scan")) {
        onnx.op_register.insert(op, convert);
    }
}

fn convert(ctx: &ParsingContext, node: &NodeProto) -> Converted {
    refuse_calls(ctx, node)?;
    match &*node.op_type {
        _ if !is_standard(node) => unsupported(node),
        "If" if is_registered(ctx.framework) => branch::convert(ctx, node),
        "If" => stock_if::convert(ctx, node),
        "Loop" => looping::convert(ctx, node),
        _ => scan::convert(ctx, node),
    }
}

fn subgraph(ctx: &ParsingContext, node: &NodeProto, attribute: &str) -> TractResult<Graph> {
    Graph::parse(ctx, node.get_attr(attribute)?)
}

/// For each output of a node, whether it has a name. ONNX omits an output by an empty name.
#[derive(Debug)]
struct Named(Vec<bool>);

impl Named {
    /// Reads the outputs of a node whose subgraph has `count` outputs.
    fn outputs(node: &NodeProto, count: usize) -> TractResult<Named> {
        ensure!(
            node.output.len() <= count,
            "it has {} outputs, and its subgraph gives {count}",
            node.output.len()
        );
        Ok(Named(node.output.iter().map(|name| !name.is_empty()).collect()))
    }

    fn select(&self, outputs: impl IntoIterator<Item = OutletId>) -> TVec<OutletId> {
        outputs
            .into_iter()
            .zip(&self.0)
            .filter_map(|(output, is_named)| is_named.then_some(output))
            .collect()
    }
}

/// One element of any rank, as a scalar of this type.
fn scalar(
    b: &mut Builder,
    value: OutletId,
    datum_type: DatumType,
    what: &str,
) -> TractResult<OutletId> {
    let scalar = b.as_scalar(value).with_context(|| format!("its {what} must be one value"))?;
    b.cast(scalar, datum_type)
}

fn constant_flag(b: &Builder, flag: OutletId) -> Option<bool> {
    b.konst(flag)?.cast_to_scalar().ok()
}

/// A test of whether a dimension has only symbols that exist now. A symbol that is made later, while
/// a body is typed, has no value outside that body.
fn outer_dims(b: &Builder) -> impl Fn(&TDim) -> bool + use<> {
    // Symbols are ordered by age.
    let first_inner = b.new_symbol().symbols().into_iter().next();
    move |dim| dim.symbols().into_iter().max() < first_inner
}
