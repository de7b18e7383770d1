//! Models of their own, for the bodies of control flow.

use std::collections::HashSet;

use tract_onnx::tract_hir::internal::*;

use super::Builder;

/// A subgraph under construction.
#[derive(Debug, Clone)]
pub struct Body {
    /// Its inputs are its own, and then the captured values that are not constant.
    pub model: TypedModel,
    /// The outer model's outlet for each of those captured values.
    pub captured: TVec<OutletId>,
}

impl Body {
    /// The model, once its outputs are final.
    pub fn finish(mut self) -> TractResult<TypedModel> {
        finish(&mut self.model)?;
        Ok(self.model)
    }
}

impl Builder<'_> {
    /// Builds a subgraph. `wire` gets its own inputs, which have these facts, and its view of the
    /// `captures`, and gives its outputs.
    pub fn body(
        &self,
        facts: &[TypedFact],
        captures: &[OutletId],
        wire: impl FnOnce(&mut Builder, TVec<OutletId>, TVec<OutletId>) -> TractResult<TVec<OutletId>>,
    ) -> TractResult<Body> {
        let mut model = TypedModel { symbols: self.model.symbols.clone(), ..TypedModel::default() };
        let mut inner = Builder::new(&mut model, self.name);
        let source = |inner: &mut Builder, fact: &TypedFact| {
            inner
                .model
                .add_source(format!("input{}", inner.model.inputs.len()), fact.without_value())
        };
        let own = facts.iter().map(|fact| source(&mut inner, fact)).collect::<TractResult<_>>()?;
        let (mut captured, mut views) = (tvec![], tvec![]);
        for &value in captures {
            views.push(match self.konst(value) {
                Some(constant) => inner.constant(constant)?,
                None => {
                    captured.push(value);
                    let view = source(&mut inner, self.fact(value))?;
                    let view = inner.with_known(view, self.known(value).unwrap_or_default())?;
                    inner.with_items(view, self.items(value))?
                }
            });
        }
        model.outputs = wire(&mut inner, own, views)?.to_vec();
        Ok(Body { model, captured })
    }
}

/// Drops the nodes that served only to find shapes.
pub(crate) fn finish(model: &mut TypedModel) -> TractResult<()> {
    model.compact()?;
    // ONNX lets nodes share a name with each other, or with an input.
    let mut taken: HashSet<String> =
        model.inputs.iter().map(|input| model.node(input.node).name.clone()).collect();
    for node in model.nodes.iter_mut().filter(|node| !TypedModel::is_source(&node.op)) {
        while !taken.insert(node.name.clone()) {
            node.name = format!("{}.n{}", node.name, node.id);
        }
    }
    Ok(())
}
