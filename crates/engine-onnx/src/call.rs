//! A node as a rule sees it: its attributes, and its inputs by position.

use std::cell::RefCell;

use serde::de::value::{Error as ValueError, StrDeserializer};
use tract_onnx::model::ParsingContext;
use tract_onnx::pb::NodeProto;
use tract_onnx::pb_helpers::{AttrScalarType, AttrTVecType};
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::tensors::resolve_axis;

use crate::attributes::is_read_by_tract;
use crate::delegate::Delegate;
use crate::{Builder, Converted, Lowering};

pub(crate) type Outputs = TractResult<TVec<OutletId>>;

/// How an op becomes typed ops.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Rule {
    /// For an op with one output.
    One(fn(&mut Builder, &Call) -> TractResult<OutletId>),
    /// For an op with several, which it gives by position.
    Many(fn(&mut Builder, &Call) -> Outputs),
    /// For an op that the rule may hand on to tract's converter, with [`Call::stock`].
    AroundStock(fn(&mut Builder, &Call) -> Outputs),
}

impl Rule {
    pub(crate) fn apply(self, builder: &mut Builder, call: &Call) -> Outputs {
        match self {
            Rule::One(rule) => Ok(tvec![rule(builder, call)?]),
            Rule::Many(rule) | Rule::AroundStock(rule) => rule(builder, call),
        }
    }
}

/// A node with the rule for its op.
#[derive(Debug)]
pub(crate) struct Node {
    pub(crate) proto: NodeProto,
    opset: i64,
    rule: Rule,
    /// The attribute `value`, which may be stored outside the file.
    value: Option<Arc<Tensor>>,
    /// tract's op, or why there is none.
    stock: Result<Delegate, String>,
}

impl Node {
    pub(crate) fn new(
        ctx: &ParsingContext,
        node: &NodeProto,
        rule: Rule,
        stock: Option<fn(&ParsingContext, &NodeProto) -> Converted>,
    ) -> TractResult<Self> {
        let value = node.attribute.iter().find(|attribute| attribute.name == "value");
        let value = value
            .and_then(|attribute| attribute.t.as_ref())
            .map(|proto| crate::tensor::read(ctx, proto));
        let stock = match stock.filter(|_| matches!(rule, Rule::AroundStock(_))) {
            Some(convert) => convert(ctx, node)
                .map(|(op, _)| Delegate::new(op, node))
                .map_err(|error| format!("{error:#}")),
            None => Err("tract has no converter for it".into()),
        };
        Ok(Node {
            proto: NodeProto { doc_string: String::new(), ..node.clone() },
            // A file that names no opset is read as the latest.
            opset: Some(ctx.onnx_operator_set_version)
                .filter(|&opset| opset > 0)
                .unwrap_or(i64::MAX),
            rule,
            value: value.transpose()?.map(Arc::new),
            stock,
        })
    }
}

#[derive(Clone)]
pub(crate) struct Call<'a> {
    pub(crate) parsed: &'a Node,
    /// The op whose rule is applied, which is the node's own or a part of it.
    pub(crate) op: &'a str,
    /// The node's attributes that the rule has read.
    pub(crate) read: &'a RefCell<Vec<&'a str>>,
    /// `None` for an optional input that is left out.
    pub(crate) inputs: TVec<Option<OutletId>>,
}

impl<'a> Call<'a> {
    /// Applies the node's rule, and gives the outputs by position.
    pub(crate) fn apply(&self, builder: &mut Builder) -> TractResult<TVec<OutletId>> {
        self.parsed.rule.apply(builder, self)
    }

    /// Applies tract's converter to these inputs, which stand for the node's own.
    pub(crate) fn stock(
        &self,
        builder: &mut Builder,
        inputs: &[OutletId],
    ) -> TractResult<TVec<OutletId>> {
        self.note(|name| is_read_by_tract(self.op(), name));
        let outputs = self
            .parsed
            .stock
            .as_ref()
            .map_err(|why| format_err!("{why}"))?
            .lower(builder, inputs)?;
        // The place of an output that is left out is filled with its neighbour, and never read.
        let position = |slot: usize| (0..slot).filter(|&before| self.wants(before)).count();
        Ok((0..self.outputs()).filter_map(|slot| outputs.get(position(slot)).copied()).collect())
    }

    fn node(&self) -> &NodeProto {
        &self.parsed.proto
    }

    fn note(&self, is_read: impl Fn(&str) -> bool) {
        let names = self.parsed.proto.attribute.iter().map(|attribute| &*attribute.name);
        self.read.borrow_mut().extend(names.filter(|name| is_read(name)));
    }

    /// The node, for reading this attribute.
    fn reading(&self, name: &str) -> &NodeProto {
        self.note(|own| own == name);
        self.node()
    }

    /// An attribute that holds one value, if the node has it.
    pub(crate) fn get<'s, T: AttrScalarType<'s>>(&'s self, name: &str) -> TractResult<Option<T>> {
        self.reading(name).get_attr_opt(name)
    }

    /// An attribute that holds a list, if the node has it.
    pub(crate) fn get_list<'s, T: AttrTVecType<'s>>(
        &'s self,
        name: &str,
    ) -> TractResult<Option<Vec<T>>> {
        self.reading(name).get_attr_opt_vec(name)
    }

    /// Refuses an attribute that repeats what the inputs tell, and contradicts them.
    pub(crate) fn confirm(&self, name: &str, actual: &TDim) -> TractResult<()> {
        if let Some((given, actual)) = self.get::<i64>(name)?.zip(actual.as_i64()) {
            ensure!(given == actual, "its {name} is {given}, and must be {actual}");
        }
        Ok(())
    }

    pub(crate) fn op(&self) -> &'a str {
        self.op
    }

    pub(crate) fn opset(&self) -> i64 {
        self.parsed.opset
    }

    pub(crate) fn value(&self) -> Option<&Arc<Tensor>> {
        self.reading("value");
        self.parsed.value.as_ref()
    }

    pub(crate) fn outputs(&self) -> usize {
        self.node().output.len()
    }

    /// Whether the node names this output.
    pub(crate) fn wants(&self, output: usize) -> bool {
        self.node().output.get(output).is_some_and(|name| !name.is_empty())
    }

    pub(crate) fn optional(&self, slot: usize) -> Option<OutletId> {
        self.inputs.get(slot).copied().flatten()
    }

    pub(crate) fn input(&self, slot: usize) -> TractResult<OutletId> {
        self.optional(slot).with_context(|| format!("its input {slot} is missing"))
    }

    /// The first `N` inputs.
    pub(crate) fn required<const N: usize>(&self) -> TractResult<[OutletId; N]> {
        let mut inputs = [OutletId::new(0, 0); N];
        for (slot, input) in inputs.iter_mut().enumerate() {
            *input = self.input(slot)?;
        }
        Ok(inputs)
    }

    /// Every input that is given.
    pub(crate) fn given(&self) -> TVec<OutletId> {
        self.inputs.iter().flatten().copied().collect()
    }

    pub(crate) fn int(&self, name: &str, default: i64) -> TractResult<i64> {
        Ok(self.get(name)?.unwrap_or(default))
    }

    pub(crate) fn flag(&self, name: &str, default: bool) -> TractResult<bool> {
        Ok(self.int(name, default.into())? != 0)
    }

    pub(crate) fn float(&self, name: &str, default: f32) -> TractResult<f32> {
        Ok(self.get(name)?.unwrap_or(default))
    }

    pub(crate) fn text<'s>(&'s self, name: &str, default: &'s str) -> TractResult<&'s str> {
        Ok(self.get(name)?.unwrap_or(default))
    }

    pub(crate) fn ints(&self, name: &str) -> TractResult<Option<Vec<i64>>> {
        self.get_list(name)
    }

    /// A list of numbers that are not negative, or else `len` copies of `default`.
    pub(crate) fn sizes(&self, name: &str, default: usize, len: usize) -> TractResult<Vec<usize>> {
        let sizes: Option<Vec<usize>> = self.get_list(name)?;
        let sizes = sizes.filter(|sizes| !sizes.is_empty()).unwrap_or_else(|| vec![default; len]);
        ensure!(sizes.len() == len, "{name} must hold {len} numbers, not {}", sizes.len());
        Ok(sizes)
    }

    /// A text attribute that names a variant of `T`.
    pub(crate) fn choice<T: serde::de::DeserializeOwned>(
        &self,
        name: &str,
        default: &str,
    ) -> TractResult<T> {
        T::deserialize(StrDeserializer::<ValueError>::new(self.text(name, default)?))
            .with_context(|| name.to_owned())
    }

    /// The attribute `axis`, of a tensor of this rank.
    pub(crate) fn axis(&self, default: i64, rank: usize) -> TractResult<usize> {
        resolve_axis(self.int("axis", default)?, rank)
    }

    /// A list that older opsets give as an attribute, and newer ones as an input.
    pub(crate) fn list(
        &self,
        builder: &mut Builder,
        name: &str,
        slot: usize,
    ) -> TractResult<Option<OutletId>> {
        match (self.optional(slot), self.ints(name)?) {
            (Some(input), _) => builder.cast(input, DatumType::I64).map(Some),
            (None, numbers) => {
                numbers.map(|numbers| builder.constant(tensor1(&numbers))).transpose()
            }
        }
    }

    /// Such a list, which must be constant since it decides the rank or the layout of the result.
    pub(crate) fn constant_list(
        &self,
        builder: &mut Builder,
        name: &str,
        slot: usize,
    ) -> TractResult<Option<Vec<i64>>> {
        self.list(builder, name, slot)?.map(|list| builder.wholes(list, name)).transpose()
    }
}
