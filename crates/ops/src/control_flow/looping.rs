//! ONNX's Loop, which tract lacks.

use std::ops::Range;

use tract_nnef::internal::*;
use tract_random_engine::controls::Controls;
use tract_random_engine::limit::{Limit, out_of_memory};
use tract_random_engine::ops::{check_declared, substitute};

use super::running::{self, BodyState, Planned, Plans, Stage};
use super::{Editable, carry_nothing};

/// Runs a body while a condition holds, up to a number of times. Each session keeps a session of
/// the body, so random nodes in it draw afresh in every iteration.
///
/// | | Inputs | Outputs |
/// |---|---|---|
/// | the op | trip count (`i64`), condition (`bool`), carried values, captured values | carried values, stacked values |
/// | the body | iteration (`i64`), carried values, captured values | condition, carried values, one row of each stacked value |
///
/// A carried value may change its shape where the body's input has a symbol of its own.
#[derive(Debug, Clone)]
pub struct Loop {
    body: TypedModel,
    pub(crate) carried: usize,
    pub(crate) shapes: Vec<TVec<TDim>>,
    pub(crate) carries_over: bool,
    /// Whether it stands for a Scan with a constant initial state, and so carries over on request.
    pub(crate) may_carry_over: bool,
    plans: Plans,
}

impl Loop {
    /// A loop with `carried` carried values. `shapes` are those of its outputs, with a new symbol
    /// for each dimension that only the run will tell.
    pub fn new(mut body: TypedModel, carried: usize, shapes: Vec<TVec<TDim>>) -> Self {
        carry_nothing(&mut body.nodes);
        Loop {
            body,
            carried,
            shapes,
            carries_over: false,
            may_carry_over: false,
            plans: Plans::default(),
        }
    }

    /// Makes each run of a session go on from the carried values of the one before, while their
    /// shapes are those of the initial values. A Scan with a constant initial state does so.
    #[must_use]
    pub fn carrying_over(self) -> Self {
        Loop { carries_over: true, may_carry_over: true, ..self }
    }

    /// The graph that it runs.
    pub fn body(&self) -> &TypedModel {
        &self.body
    }

    pub(super) fn run(
        &self,
        state: &mut BodyState,
        ctx: &EvalContext,
        mut inputs: TVec<TValue>,
    ) -> TractResult<TVec<TValue>> {
        let (trip_count, mut goes_on) =
            (inputs[0].cast_to_scalar::<i64>()?, inputs[1].cast_to_scalar::<bool>()?);
        let captured: TVec<TValue> = inputs.drain(2 + self.carried..).collect();
        let mut values: TVec<TValue> = inputs.drain(2..).collect();
        if let Some(last) = &state.carried_over
            && last.iter().zip(&values).all(|(last, initial)| last.shape() == initial.shape())
        {
            values.clone_from(last);
        }
        let mut stacks = vec![Stack::default(); self.shapes.len() - self.carried];
        let (mut iteration, limit) = (0, Limit::of(ctx));
        while goes_on && iteration < trip_count {
            Controls::of(ctx).map_or(Ok(()), Controls::check_stop)?;
            let step = || {
                let mut inputs = tvec![tensor0(iteration).into_tvalue()];
                for value in values {
                    inputs.push(with_rank(value, self.body.input_fact(inputs.len())?.rank())?);
                }
                inputs.extend(captured.iter().cloned());
                let mut outputs = state.run(0, ctx, inputs)?;
                outputs
                    .drain(1 + self.carried..)
                    .zip(&mut stacks)
                    .try_for_each(|(row, stack)| stack.push(&row, limit))?;
                TractResult::Ok((outputs.remove(0).cast_to_scalar::<bool>()?, outputs))
            };
            (goes_on, values) = step().with_context(|| format!("in iteration {iteration}"))?;
            iteration += 1;
        }
        if self.carries_over {
            state.carried_over = Some(values.clone());
        }
        for (slot, stack) in (self.carried..).zip(stacks) {
            let datum_type = self.body.output_fact(1 + slot)?.datum_type;
            values.push(stack.into_tensor(datum_type, &self.shapes[slot][1..], ctx)?.into_tvalue());
        }
        for (value, declared) in values.iter().zip(&self.shapes) {
            check_declared(declared, value.shape(), ctx.symbols)
                .with_context(|| format!("after {iteration} iterations"))?;
        }
        Ok(values)
    }
}

/// An initial value may lack leading axes, which the body then adds by broadcasting.
fn with_rank(value: TValue, rank: usize) -> TractResult<TValue> {
    if value.rank() >= rank {
        return Ok(value);
    }
    Ok(value.into_tensor().broadcast_into_rank(rank)?.into_tvalue())
}

/// The rows of one stacked output so far.
#[derive(Debug, Clone, Default)]
struct Stack {
    row_shape: Option<TVec<usize>>,
    rows: usize,
    bytes: Vec<u8>,
}

impl Stack {
    fn push(&mut self, row: &Tensor, limit: Limit) -> TractResult<()> {
        let shape = self.row_shape.get_or_insert_with(|| row.shape().into());
        ensure!(
            **shape == *row.shape(),
            "a scan output changes its shape from {shape:?} to {:?}",
            row.shape()
        );
        let new = if row.len() == 0 { &[] } else { row.as_bytes() };
        let bytes = self.bytes.len() + new.len();
        limit.check_bytes(bytes as u64, format_args!("a scan output"))?;
        self.bytes.try_reserve(new.len()).map_err(|_| out_of_memory(bytes))?;
        self.bytes.extend_from_slice(new);
        self.rows += 1;
        Ok(())
    }

    /// Without any row, a dimension that only the body could tell is 0.
    fn into_tensor(
        self,
        datum_type: DatumType,
        declared: &[TDim],
        ctx: &EvalContext,
    ) -> TractResult<Tensor> {
        let known = || {
            declared
                .iter()
                .map(|dim| dim.maybe_eval_to_i64(ctx.symbols).map_or(0, |len| len.max(0) as usize))
                .collect()
        };
        let shape = [&[self.rows], &*self.row_shape.unwrap_or_else(known)].concat();
        Limit::of(ctx).check_room(datum_type, &shape)?;
        let mut tensor = Tensor::zero_dt(datum_type, &shape)?;
        if !self.bytes.is_empty() {
            tensor.as_bytes_mut().copy_from_slice(&self.bytes);
        }
        Ok(tensor)
    }
}

impl Editable for Loop {
    fn bodies_mut(&mut self) -> TVec<&mut TypedModel> {
        self.plans = Plans::default();
        tvec![&mut self.body]
    }

    fn capture(&mut self, _: Range<usize>) {}
}

impl Planned for Loop {
    fn plans(&self) -> &Plans {
        &self.plans
    }

    fn plans_mut(&mut self) -> &mut Plans {
        &mut self.plans
    }
}

/// No two compare equal, so tract never merges them.
impl PartialEq for Loop {
    fn eq(&self, _: &Self) -> bool {
        false
    }
}

impl Eq for Loop {}

impl Op for Loop {
    fn name(&self) -> StaticName {
        "Loop".into()
    }

    fn mints_runtime_symbols(&self) -> bool {
        true
    }

    fn required_bound_symbols(&self, _: &[&TypedFact]) -> TVec<Symbol> {
        running::mentioned_symbols(&self.body)
    }

    op_as_typed_op!();
}

impl EvalOp for Loop {
    not_out_of_plan!();

    fn state(&self, _: &EvalContext) -> TractResult<Option<Box<dyn OpState>>> {
        self.plans.spawn([&self.body])
    }
}

impl TypedOp for Loop {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        let (body, carried) = (&self.body, self.carried);
        ensure!(
            inputs.len() >= 2 + carried && body.inputs.len() == inputs.len() - 1,
            "its body has {} inputs, which do not match its own {}",
            body.inputs.len(),
            inputs.len()
        );
        ensure!(
            self.shapes.len() >= carried && body.outputs.len() == 1 + self.shapes.len(),
            "its body has {} outputs, and must give a condition, {carried} carried values and {} in all",
            body.outputs.len(),
            1 + self.shapes.len()
        );
        let scalars = [
            (inputs[0], DatumType::I64),
            (inputs[1], DatumType::Bool),
            (body.output_fact(0)?, DatumType::Bool),
        ];
        ensure!(
            scalars
                .iter()
                .all(|(fact, datum_type)| fact.datum_type == *datum_type && fact.rank() == 0),
            "its trip count must be one i64, and its conditions one bool each"
        );
        let output = |(slot, shape): (usize, &TVec<TDim>)| {
            let (given, is_stacked) = (body.output_fact(1 + slot)?, slot >= carried);
            ensure!(
                shape.len() == given.rank() + usize::from(is_stacked),
                "its output {slot} is declared with a wrong rank"
            );
            ensure!(
                !is_stacked || given.datum_type.is_copy(),
                "a scan output must hold numbers or booleans"
            );
            ensure!(
                is_stacked || given.datum_type == inputs[2 + slot].datum_type,
                "its carried value {slot} changes its type"
            );
            Ok(given.datum_type.fact(shape))
        };
        self.shapes.iter().enumerate().map(output).collect()
    }

    fn declutter(
        &self,
        model: &TypedModel,
        node: &TypedNode,
    ) -> TractResult<Option<TypedModelPatch>> {
        self.advance(Stage::Decluttered, model, node)
    }

    fn codegen(
        &self,
        model: &TypedModel,
        node: &TypedNode,
    ) -> TractResult<Option<TypedModelPatch>> {
        self.advance(Stage::Optimised, model, node)
    }

    fn set_symbols(
        &self,
        _source: &TypedModel,
        node: &TypedNode,
        target: &mut TypedModel,
        mapping: &HashMap<OutletId, OutletId>,
        values: &HashMap<Symbol, TDim>,
    ) -> TractResult<TVec<OutletId>> {
        let inputs: TVec<_> = node.inputs.iter().map(|input| mapping[input]).collect();
        let mut op = self.with_bodies(|body| body.set_symbols(values))?;
        op.shapes = self
            .shapes
            .iter()
            .map(|shape| substitute(shape, values))
            .collect::<TractResult<_>>()?;
        target.wire_node(&node.name, op, &inputs)
    }

    as_op!();
}
