//! Runs a small graph through this importer, for the tests beside each rule.

pub(crate) use tract_onnx::tract_hir::internal::*;
use tract_random_engine::rewrites::{optimize, simplify};
pub(crate) use tract_random_test_models::{Graph, node};

use crate::{Origin, parse, register};

/// The graph's first output, which must be the same with and without optimisation.
pub(crate) fn first_output(graph: &Graph, inputs: &[Tensor]) -> TractResult<Tensor> {
    let mut onnx = tract_onnx::onnx();
    register(&mut onnx);
    let plain = parse(&onnx, graph.at_opset(29), Origin::Bytes(&[]))?.typed(&[])?;
    let mut optimised = plain.clone();
    simplify(&mut optimised)?;
    optimize(&mut optimised)?;
    let [plain, optimised] = [plain, optimised].map(|model| {
        let inputs = inputs.iter().cloned().map(Tensor::into_tvalue).collect();
        TractResult::Ok(model.into_runnable()?.run(inputs)?.remove(0).into_tensor())
    });
    let (plain, optimised) = (plain?, optimised?);
    optimised.close_enough(&plain, Approximation::Close)?;
    Ok(plain)
}
