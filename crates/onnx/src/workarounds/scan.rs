//! tract gives each scan output of a body one more axis, and hands that to the body's own readers of
//! the value too. So a random walk that also emits its steps does not load.

use tract_onnx::model::ParsingContext;
use tract_onnx::pb::NodeProto;
use tract_onnx::tract_hir::ops::scan::InferenceScan;

use crate::{Converted, stock};

pub(super) fn convert(ctx: &ParsingContext, node: &NodeProto) -> Converted {
    let (mut op, closures) = stock(ctx, node)?;
    if let Some(InferenceScan { body, output_mapping, .. }) = op.as_op_mut().downcast_mut() {
        let (states, scanned): (Vec<usize>, Vec<usize>) =
            (0..output_mapping.len()).partition(|&slot| output_mapping[slot].state);
        for with_axis in scanned.into_iter().map(|slot| body.outputs[slot]).collect::<Vec<_>>() {
            let [value] = body.node(with_axis.node).inputs[..] else { continue };
            for reader in body.outlet_successors(with_axis).to_vec() {
                body.add_edge(value, reader)?;
            }
            for &slot in &states {
                if body.outputs[slot] == with_axis {
                    body.outputs[slot] = value;
                }
            }
        }
    }
    Ok((op, closures))
}
