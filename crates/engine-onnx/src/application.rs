//! Applies a rule to a node, and checks and annotates what the rule has made.

use std::cell::RefCell;

use tract_onnx::tract_hir::internal::*;

use crate::attributes::refuse_unread;
use crate::call::{Call, Node};
use crate::{Builder, Lowering, symbolic};

impl Lowering for Node {
    fn lower(&self, builder: &mut Builder, inputs: &[OutletId]) -> TractResult<TVec<OutletId>> {
        let mut given = inputs.iter().copied();
        let inputs =
            self.proto.input.iter().map(|name| if name.is_empty() { None } else { given.next() });
        let read = RefCell::default();
        let call =
            Call { parsed: self, op: &self.proto.op_type, read: &read, inputs: inputs.collect() };
        let outputs = call.apply(builder)?;
        refuse_unread(&self.proto, |name| read.borrow().contains(&name))?;
        let outputs = symbolic::annotate(builder, &call, outputs)?;
        let named = self.proto.output.iter().enumerate().filter(|(_, name)| !name.is_empty());
        named
            .map(|(slot, _)| {
                outputs
                    .get(slot)
                    .copied()
                    .with_context(|| format!("its output {slot} is not supported"))
            })
            .collect()
    }
}
