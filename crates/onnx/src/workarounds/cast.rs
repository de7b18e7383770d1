//! tract takes a Cast to int64 for shape arithmetic, and gives its symbolic type `TDim`. That is
//! what a caller then receives from `torch.randint`.

use std::collections::HashSet;

use tract_onnx::model::ParsingContext;
use tract_onnx::pb::tensor_proto::DataType;
use tract_onnx::pb::{GraphProto, NodeProto};
use tract_onnx::tract_hir::internal::*;
use tract_onnx::tract_hir::tract_core::ops::cast::cast;

use crate::{Converted, stock};

/// Ops that give the type of any of their inputs, and ops that give their first input's.
const ARITHMETIC: [&str; 9] = ["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Where", "Concat"];
const LAYOUT: [&str; 12] = [
    "Identity",
    "Neg",
    "Abs",
    "Clip",
    "Reshape",
    "Flatten",
    "Squeeze",
    "Unsqueeze",
    "Transpose",
    "Expand",
    "Slice",
    "Gather",
];

pub(super) fn convert(ctx: &ParsingContext, node: &NodeProto) -> Converted {
    let to_int64 = node.get_attr::<i64>("to")? == DataType::Int64 as i64;
    match (ctx.parent_graphs.last(), node.output.first()) {
        (Some(graph), Some(name)) if to_int64 && reaches_an_output(graph, name) => Ok((
            expand(CastToInt64 {
                is_output: graph.output.iter().any(|output| output.name == *name),
            }),
            vec![],
        )),
        _ => stock(ctx, node),
    }
}

/// Whether this value's type becomes the type of one of the graph's outputs.
fn reaches_an_output(graph: &GraphProto, name: &String) -> bool {
    let mut carriers = HashSet::from([name]);
    for node in &graph.node {
        let typed = match &*node.op_type {
            op if ARITHMETIC.contains(&op) => node.input.len(),
            op => usize::from(LAYOUT.contains(&op)),
        };
        if node.input.iter().take(typed).any(|input| carriers.contains(input)) {
            carriers.extend(&node.output);
        }
    }
    graph.output.iter().any(|output| carriers.contains(&output.name))
}

#[derive(Debug, Clone)]
struct CastToInt64 {
    is_output: bool,
}

impl CastToInt64 {
    /// What is already a shape stays one, for the ops that follow.
    fn output_type(&self, input: DatumType) -> DatumType {
        if input.is_tdim() && !self.is_output { DatumType::TDim } else { DatumType::I64 }
    }
}

impl Expansion for CastToInt64 {
    fn name(&self) -> StaticName {
        "Cast".into()
    }

    fn rules<'r, 'p: 'r, 's: 'r>(
        &'s self,
        s: &mut Solver<'r>,
        inputs: &'p [TensorProxy],
        outputs: &'p [TensorProxy],
    ) -> InferenceResult {
        check_input_arity(inputs, 1)?;
        check_output_arity(outputs, 1)?;
        s.equals(&outputs[0].shape, &inputs[0].shape)?;
        s.given(&inputs[0].datum_type, move |s, input| {
            s.equals(&outputs[0].datum_type, self.output_type(input))
        })
    }

    fn wire(
        &self,
        name: &str,
        model: &mut TypedModel,
        inputs: &[OutletId],
    ) -> TractResult<TVec<OutletId>> {
        model.wire_node(
            name,
            cast(self.output_type(model.outlet_fact(inputs[0])?.datum_type)),
            inputs,
        )
    }
}
