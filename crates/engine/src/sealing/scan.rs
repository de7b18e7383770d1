//! Runs a sealed Scan.
//!
//! tract's own loop keeps a symbol's first value for all steps, hides the outer graph's symbols
//! from the body, gives no state when there are no steps, and carries a state into a run of
//! another shape.

use std::sync::OnceLock;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::scan::{InputMapping, Scan, ScanInfo};

use super::Sealed;
use crate::limit::Limit;
use crate::schedule::Schedule;
use crate::sealed::Body;

/// The state of a sealed Scan.
#[derive(Debug, Clone)]
pub struct ScanState {
    /// The session of its body.
    pub session: TypedSimpleState,
    schedule: Arc<Schedule>,
    /// The states that the previous evaluation ended with.
    carried: TVec<TValue>,
    /// The steps of all evaluations so far. A pulsed Scan skips the first few.
    steps: usize,
}

impl ScanState {
    pub(super) fn new(op: &Scan, planned: &OnceLock<Body>) -> TractResult<Self> {
        let (plan, schedule) = match planned.get() {
            Some(body) => body,
            None => {
                let plan = SimplePlan::new(op.body.clone())?;
                planned.get_or_init(|| (plan.clone(), Arc::new(Schedule::new(&plan))))
            }
        };
        let (session, schedule) = (SimpleState::new(plan)?, schedule.clone());
        Ok(ScanState { session, schedule, carried: tvec![], steps: 0 })
    }

    fn run(
        &mut self,
        ctx: &EvalContext,
        op: &Scan,
        inputs: TVec<TValue>,
    ) -> TractResult<TVec<TValue>> {
        let mapped = || op.input_mapping.iter().zip(&inputs);
        let steps = mapped().find_map(|(mapping, input)| {
            let info = mapping.as_scan()?;
            Some(input.shape()[info.axis].div_ceil(info.chunk.unsigned_abs()))
        });
        let steps = steps.context("it has no scanned input")?;
        let initial = || mapped().filter(|(mapping, _)| mapping.is_state()).map(|(_, state)| state);
        let mut states = std::mem::take(&mut self.carried);
        if op.reset_every_turn
            || !states.iter().map(|state| state.shape()).eq(initial().map(|state| state.shape()))
        {
            states = initial().cloned().collect();
        }
        let mut stacked: TVec<Option<Tensor>> = tvec![None; op.output_mapping.len()];
        let mut last = tvec![];
        for step in op.skip.saturating_sub(self.steps)..steps {
            let mut before = states.into_iter();
            let given = mapped().map(|(mapping, input)| match mapping {
                InputMapping::Full => Ok(input.clone()),
                InputMapping::State => before.next().context("a state is missing"),
                InputMapping::Scan(info) => Ok(chunk(input, info, step)?.into_tvalue()),
            });
            let given = given.collect::<TractResult<_>>()?;
            last.clear();
            last = (self.schedule.run_body(&mut self.session, ctx, given))
                .with_context(|| format!("in step {step}"))?;
            states = tvec![];
            for ((value, mapping), whole) in last.iter().zip(&op.output_mapping).zip(&mut stacked) {
                states.extend(mapping.state.then(|| value.clone()));
                let Some((_, info)) = mapping.scan else { continue };
                let whole = match whole {
                    Some(whole) => whole,
                    None => whole.insert(blank(
                        ctx,
                        value.datum_type(),
                        value.shape(),
                        info.axis,
                        steps,
                    )?),
                };
                let (len, place) = (
                    value.shape()[info.axis],
                    if info.chunk < 0 { steps - 1 - step } else { step },
                );
                whole.assign_slice(place * len..(place + 1) * len, value, .., info.axis)?;
            }
        }
        self.steps += steps;

        let (mut outputs, mut final_states) = (Vec::new(), states.iter());
        for (index, (mapping, whole)) in op.output_mapping.iter().zip(stacked).enumerate() {
            // Only the body's fact tells the shape of an output for which no step has run.
            let unwritten = |axis: usize, steps: usize| {
                let fact = op.body.output_fact(index)?;
                blank(ctx, fact.datum_type, &fact.shape.eval_to_usize(ctx.symbols)?, axis, steps)
            };
            if let Some((slot, ScanInfo { axis, chunk })) = mapping.scan {
                let mut whole = whole.map_or_else(|| unwritten(axis, steps), Ok)?;
                let (len, hint) = (whole.shape()[axis], mapping.full_dim_hint.as_ref());
                if let Some(kept) = hint.and_then(TDim::as_usize).filter(|&kept| kept < len) {
                    let start = if chunk < 0 { len - kept } else { 0 };
                    whole = whole.slice(axis, start, start + kept)?;
                }
                outputs.push((slot, whole.into_tvalue()));
            }
            let value = if mapping.state { final_states.next() } else { last.get(index) };
            if let Some(slot) = mapping.last_value_slot {
                let zeros = || unwritten(0, 1).map(Tensor::into_tvalue);
                outputs.push((slot, value.cloned().map_or_else(zeros, Ok)?));
            }
        }
        if !op.reset_every_turn {
            self.carried = states;
        }
        outputs.sort_by_key(|(slot, _)| *slot);
        Ok(outputs.into_iter().map(|(_, output)| output).collect())
    }
}

/// Zeros for `count` values of this shape, joined along an axis.
fn blank(
    ctx: &EvalContext,
    datum_type: DatumType,
    shape: &[usize],
    axis: usize,
    count: usize,
) -> TractResult<Tensor> {
    let mut shape = TVec::from_slice(shape);
    if let Some(len) = shape.get_mut(axis) {
        *len = len.saturating_mul(count);
    }
    Limit::of(ctx).check_room(datum_type, &shape)?;
    Tensor::zero_dt(datum_type, &shape)
}

/// The part of an input that a step reads. A last part that is too short is filled with zeros.
fn chunk(input: &Tensor, &ScanInfo { axis, chunk }: &ScanInfo, step: usize) -> TractResult<Tensor> {
    let (len, size) = (input.shape()[axis], chunk.unsigned_abs());
    let count = size.min(len - step * size);
    let (from, to) =
        if chunk < 0 { (len - step * size - count, size - count) } else { (step * size, 0) };
    let mut shape = TVec::from_slice(input.shape());
    shape[axis] = size;
    let mut part = Tensor::zero_dt(input.datum_type(), &shape)?;
    part.assign_slice(to..to + count, input, from..from + count, axis)?;
    Ok(part)
}

impl OpState for ScanState {
    fn eval(
        &mut self,
        ctx: &EvalContext,
        op: &dyn Op,
        mut inputs: TVec<TValue>,
    ) -> TractResult<TVec<TValue>> {
        let op = op.downcast_ref::<Sealed>().and_then(|seal| seal.op.downcast_ref::<Scan>());
        let op = op.context("a Scan's state belongs to another op")?;
        // After `f32_to_f16`, the body stays in `f32` until the model is decluttered.
        let mut is_halved = false;
        for (slot, input) in inputs.iter_mut().enumerate() {
            if (input.datum_type(), op.body.input_fact(slot)?.datum_type)
                == (DatumType::F16, DatumType::F32)
            {
                (*input, is_halved) = (input.cast_to::<f32>()?.into_owned().into_tvalue(), true);
            }
        }
        let outputs = self.run(ctx, op, inputs)?;
        if is_halved { crate::mended::narrowed(outputs) } else { Ok(outputs) }
    }

    fn reset_lanes(&mut self, _: &[LaneId]) -> TractResult<()> {
        bail!("a Scan has one state for all lanes")
    }
}
