//! The dimensions of a model's inputs. An axis's name is a name: optimum calls one
//! `past_sequence_length + 1`, whatever its length is.

use tract_onnx::dim_expr::parse_onnx_dim;
use tract_onnx::model::ParsingContext;
use tract_onnx::pb::tensor_shape_proto::dimension::Value as Dimension;
use tract_onnx::pb::{NodeProto, TensorShapeProto};
use tract_onnx::tract_core::ops::source::TypedSource;
use tract_onnx::tract_hir::internal::*;

use crate::proto::tensor_type;

/// The symbol of a named axis. Quotes and the like would end its declaration in NNEF.
fn symbol(scope: &SymbolScope, name: &str) -> Option<Symbol> {
    let is_plain = |c: char| !c.is_control() && !"\"'#;{}\\".contains(c);
    let plain: String = name
        .trim()
        .chars()
        .map(|c| if is_plain(c) { c.into() } else { format!("%{:02X}", u32::from(c)) })
        .collect::<Vec<String>>()
        .concat();
    (!matches!(&*plain, "" | "?")).then(|| scope.sym(&plain))
}

/// The dimensions of the input in this slot. One that is open gets a symbol of its own.
pub(crate) fn dims(scope: &SymbolScope, slot: usize, shape: &TensorShapeProto) -> TVec<TDim> {
    let dims = shape.dim.iter().enumerate().map(|(axis, dim)| {
        let declared = match &dim.value {
            Some(Dimension::DimValue(len)) if *len >= 0 => Some(len.to_dim()),
            // Some tools write a negative number for an open axis.
            Some(Dimension::DimParam(name)) if name.trim() != "-1" => {
                symbol(scope, name).map(TDim::from)
            }
            _ => None,
        };
        declared.unwrap_or_else(|| scope.new_with_prefix(&format!("input{slot}_axis{axis}")).into())
    });
    dims.collect()
}

/// An axis of a model's input whose name tract's own loader takes for an expression, or drops.
#[derive(Debug, Clone)]
pub(crate) struct Misread {
    /// The input of the node that reads it.
    slot: usize,
    axis: usize,
    parsed: Option<TDim>,
    symbol: Symbol,
}

impl Misread {
    /// Those among the inputs of a node of the main graph.
    pub(crate) fn of(ctx: &ParsingContext, node: &NodeProto) -> Vec<Misread> {
        let ([graph], scope) = (&ctx.parent_graphs[..], &ctx.template.symbols) else {
            return vec![];
        };
        let mut found = Vec::new();
        for (slot, name) in node.input.iter().filter(|name| !name.is_empty()).enumerate() {
            let declared = graph.input.iter().find(|input| input.name == *name);
            let Some(Ok((_, shape))) = declared.map(tensor_type) else { continue };
            for (axis, dim) in shape.dim.iter().enumerate() {
                if let Some(Dimension::DimParam(name)) = &dim.value
                    && let Some(symbol) = symbol(scope, name)
                {
                    let parsed = parse_onnx_dim(scope, name).ok();
                    let is_misread = parsed != Some(symbol.clone().into());
                    found.extend(is_misread.then_some(Misread { slot, axis, parsed, symbol }));
                }
            }
        }
        found
    }

    /// Gives the axis its symbol if it has no dimension at all.
    pub(crate) fn fill(&self, inputs: &mut [InferenceFact]) {
        let shape = &mut inputs[self.slot].shape;
        if self.parsed.is_none() && shape.dim(self.axis).is_some_and(|dim| !dim.is_concrete()) {
            shape.set_dim(self.axis, self.symbol.clone().into());
        }
    }

    /// Puts its symbol in the place of the expression, unless the user has set another dimension.
    pub(crate) fn correct(&self, model: &mut TypedModel, inputs: &[OutletId]) {
        let node = model.node_mut(inputs[self.slot].node);
        let fact = &mut node.outputs[0].fact;
        if TypedModel::is_source(&node.op)
            && self.parsed.as_ref().is_some_and(|parsed| {
                parsed.as_i64().is_none() && fact.shape.get(self.axis) == Some(parsed)
            })
        {
            fact.shape.set(self.axis, self.symbol.clone().into());
            node.op = Box::new(TypedSource::new(fact.clone()));
        }
    }
}
