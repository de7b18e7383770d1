use tract_nnef::internal::*;

/// Gives its input, and tells an importer what is known of it. It disappears when the model is
/// decluttered.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Hint {
    /// A small tensor's elements in row-major order, or `None` for those that only the run will tell.
    Elements(Vec<Option<TDim>>),
    /// What the tensors of a sequence are like.
    Items(Items),
}

/// What the tensors of a sequence have in common.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Items {
    /// There are none yet.
    Empty,
    /// A type, a rank, and each dimension that is not `None`.
    Alike(DatumType, TVec<Option<TDim>>),
    /// They differ in rank.
    Mixed,
}

impl Items {
    /// Those of a sequence that holds only tensors of this fact.
    pub fn like(fact: &TypedFact) -> Items {
        Items::Alike(fact.datum_type, fact.shape.iter().cloned().map(Some).collect())
    }

    /// Those of a sequence that holds both kinds.
    pub fn with(&self, other: &Items) -> TractResult<Items> {
        Ok(match (self, other) {
            (Items::Empty, items) | (items, Items::Empty) => items.clone(),
            (Items::Alike(own, _), Items::Alike(other, _)) if own != other => {
                bail!("a sequence cannot hold both {own:?} and {other:?}")
            }
            (Items::Alike(datum_type, own), Items::Alike(_, other)) if own.len() == other.len() => {
                Items::Alike(
                    *datum_type,
                    own.iter()
                        .zip(other)
                        .map(|(own, other)| own.clone().filter(|_| own == other))
                        .collect(),
                )
            }
            _ => Items::Mixed,
        })
    }

    /// Forgets each dimension that `keep` refuses.
    #[must_use]
    pub fn retaining(mut self, keep: impl Fn(&TDim) -> bool) -> Items {
        if let Items::Alike(_, shape) = &mut self {
            shape.iter_mut().for_each(|dim| *dim = dim.take().filter(&keep));
        }
        self
    }
}

impl Op for Hint {
    fn name(&self) -> StaticName {
        "Hint".into()
    }

    op_as_typed_op!();
}

impl EvalOp for Hint {
    op_out_of_plan!();

    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        Ok(inputs)
    }
}

impl TypedOp for Hint {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        Ok(tvec![inputs[0].without_value()])
    }

    fn declutter(
        &self,
        model: &TypedModel,
        node: &TypedNode,
    ) -> TractResult<Option<TypedModelPatch>> {
        TypedModelPatch::shunt_one_op(model, node)
    }

    as_op!();
}
