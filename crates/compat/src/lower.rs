//! Rewrites our ops as stock tract's `tract_onnx_random` and core ops.
//!
//! Stock's op is asked only for standard `f32` and `f64` variates, which it gets right.

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::array::{MultiBroadcastTo, Topk};
use tract_nnef::tract_core::ops::binary::TypedBinOp;
use tract_nnef::tract_core::ops::cast::cast;
use tract_nnef::tract_core::ops::logic::{Iff, comp_lt};
use tract_nnef::tract_core::ops::math::{add, ln, max, min, mul, neg, sub};
use tract_nnef::tract_core::ops::nn::{Reduce, Reducer};
use tract_nnef::tract_core::ops::scan::Scan;
use tract_onnx_opl::random::{Dist, Random};
use tract_random::internal::{
    DrawInternals, KeepProbability, Loop, StockTract, bodies_mut, subgraphs,
};
use tract_random::kernels::{Sampler, Unit};
use tract_random::{Argument, Draw, RandomTensor, streams};
use tract_random_engine::sealed::Sealed;
use tract_random_engine::stock;

/// Makes a decluttered model one that tract runs without this extension, with the same
/// distributions. Session seeds no longer reach it, and its values are stock tract's.
///
/// Uniform, normal, Bernoulli, Dropout and categorical draws are lowered. Any other is refused.
pub fn lower_to_stock(model: &mut TypedModel) -> TractResult<()> {
    let in_scan: Vec<String> = streams(model)?
        .iter()
        .filter(|info| info.in_body)
        .map(|info| info.draw.to_string())
        .collect();
    let mut lowered = model.clone();
    unseal(&mut lowered)?;
    let bound: Vec<TDim> = model
        .inputs
        .iter()
        .flat_map(|input| model.node(input.node).outputs[input.slot].fact.shape.to_tvec())
        .collect();
    lower_graph(&mut lowered, &bound, &mut Vec::new())?;
    if !in_scan.is_empty() {
        lowered.clone().into_optimized().with_context(|| {
            format!("stock tract cannot run the Scan around {}", in_scan.join(", "))
        })?;
    }
    *model = lowered;
    Ok(())
}

/// Takes the seals off tract's ops, in bodies too.
fn unseal(model: &mut TypedModel) -> TractResult<()> {
    for id in 0..model.nodes.len() {
        if let Some(sealed) = model.node(id).op_as::<Sealed>() {
            let op = sealed.unsealed(&model.node_input_facts(id)?)?;
            model.node_mut(id).op = op;
        }
        bodies_mut(model.node_mut(id))?.into_iter().try_for_each(unseal)?;
    }
    Ok(())
}

fn lower_graph(
    model: &mut TypedModel,
    bound: &[TDim],
    emitted: &mut Vec<Random>,
) -> TractResult<()> {
    for id in model.eval_order()? {
        let node = model.node_mut(id);
        ensure!(
            subgraphs(node).bodies.is_empty() || node.op_is::<Scan>(),
            "the node {:?} is {}, which stock tract's NNEF lacks",
            node.name,
            if node.op_is::<Loop>() { "a Loop" } else { "an If" }
        );
        for body in bodies_mut(node)? {
            lower_graph(body, bound, emitted)?;
        }
        let (node, draw) = (model.node(id), Draw::of(model.node(id).op()));
        if stock::is_ours(node) {
            stock::replace(model, node)?.apply(model)?;
            continue;
        }
        if draw.is_none() && !node.op_is::<KeepProbability>() {
            continue;
        }
        let mut patch = TypedModelPatch::default();
        let inputs = patch.taps(model, &node.inputs)?;
        let mut lowering = Lowering { patch: &mut patch, name: &node.name, emitted };
        let output = match draw {
            Some(draw) => lowering
                .draw(draw, &node.outputs[0].fact, &inputs, bound)
                .with_context(|| format!("{draw} cannot be written for stock tract"))?,
            None => lowering.keep_probability(inputs[0], inputs[1])?,
        };
        patch.shunt_outside(model, id.into(), output)?;
        patch.apply(model)?;
    }
    model.compact()
}

struct Lowering<'a> {
    patch: &'a mut TypedModelPatch,
    name: &'a str,
    /// The unseeded stock ops of the whole model.
    emitted: &'a mut Vec<Random>,
}

impl Lowering<'_> {
    /// Wires an op, with its inputs brought to one rank.
    fn op(
        &mut self,
        op: impl Into<Box<dyn TypedOp>>,
        inputs: &[OutletId],
    ) -> TractResult<OutletId> {
        let name = format!("{}.{}", self.name, self.patch.nodes().len());
        Ok(wire_with_rank_broadcast(name, self.patch, op, inputs)?[0])
    }

    fn constant(&mut self, value: f64, datum_type: DatumType) -> TractResult<OutletId> {
        self.patch.add_const(
            format!("{}.constant", self.name),
            tensor0(value).cast_to_dt(datum_type)?.into_owned(),
        )
    }

    fn keep_probability(
        &mut self,
        ratio: OutletId,
        training_mode: OutletId,
    ) -> TractResult<OutletId> {
        let (one, ratio) =
            (self.constant(1.0, DatumType::F64)?, self.op(cast(DatumType::F64), &[ratio])?);
        let keep = self.op(sub(), &[one, ratio])?;
        let keep = self.op(Iff, &[training_mode, keep, one])?;
        (0..self.patch.outlet_fact(keep)?.rank())
            .try_fold(keep, |keep, _| self.op(AxisOp::Rm(0), &[keep]))
    }

    /// Standard normal, or uniform on [0, 1), variates.
    fn variates(
        &mut self,
        draw: &Draw,
        normal: bool,
        datum_type: DatumType,
        shape: &[TDim],
    ) -> TractResult<OutletId> {
        if draw.is_noiseless() {
            // A uniform of 0 is below any probability, so Dropout keeps all.
            let centre =
                self.constant(if normal || draw.is_dropout() { 0.0 } else { 0.5 }, datum_type)?;
            return self.op(MultiBroadcastTo::new(shape.into()), &[centre]);
        }
        // tract's NNEF reads a seed as an `i64`.
        let seed = draw.seed().zip(draw.own_key()).map(|(seed, key)| match key == seed.key() {
            true => StockTract::seed_bits(seed),
            false => key >> 1,
        });
        let with_scale = |scale: f32| {
            let (zero, scale) = (rctensor0(0f32), rctensor0(scale));
            let dist = if normal {
                Dist::Normal { mean: zero, dev: scale }
            } else {
                Dist::Uniform { low: zero, high: scale }
            };
            Random { fact: datum_type.fact(shape), dist, seed }
        };
        // tract would merge two equal ops into one. So each gets another scale, which is then undone.
        let mut scales = (0..).map(|twin| 1.0 + twin as f32 / 4096.0);
        let scale = scales
            .find(|&scale| !self.emitted.contains(&with_scale(scale)))
            .expect("the scales never end");
        self.emitted.extend(seed.is_none().then(|| with_scale(scale)));
        let mut variates =
            self.patch.wire_node(format!("{}.noise", self.name), with_scale(scale), &[])?[0];
        if scale != 1.0 {
            let undo = self.constant(1.0 / f64::from(scale), datum_type)?;
            variates = self.op(mul(), &[variates, undo])?;
            if !normal {
                let top = self.constant(below(1.0, datum_type), datum_type)?;
                variates = self.op(min(), &[variates, top])?;
            }
        }
        Ok(variates)
    }

    fn draw(
        &mut self,
        draw: &Draw,
        fact: &TypedFact,
        inputs: &[OutletId],
        bound: &[TDim],
    ) -> TractResult<OutletId> {
        ensure!(
            !draw.has_seed_input() && !draw.is_pulsed(),
            "stock tract's op takes no seed input and cannot be pulsed"
        );
        for symbol in fact.shape.iter().flat_map(|dim| dim.symbols()) {
            ensure!(
                bound.iter().any(|dim| dim.symbols().contains(&symbol)),
                "its shape depends on {symbol}, which is computed during the run"
            );
        }
        let (name, is_by_element) =
            (draw.distribution().name(), draw.distribution().unit() == Unit::Element);
        if let Some(numbers) = draw.constants().filter(|_| {
            draw.is_noiseless()
                && is_by_element
                && !draw.is_dropout()
                && !draw.provenance().is_reversed
        }) {
            let sampler = Sampler::new(draw.distribution(), numbers.into_iter().map(Into::into))?;
            let value = Tensor::random(&[], &sampler.without_noise(), fact.datum_type, 0)?;
            let value = self.patch.add_const(format!("{}.constant", self.name), value)?;
            return self.op(MultiBroadcastTo::new(fact.shape.clone()), &[value]);
        }
        let working = if matches!(name, "uniform" | "normal") && fact.datum_type != DatumType::F64 {
            DatumType::F32
        } else {
            DatumType::F64
        };
        let (mut slots, mut arguments) = (draw.argument_inputs(), Vec::new());
        for argument in draw.arguments() {
            arguments.push(match argument {
                Argument::Constant(number) => self.constant(number.to_f64(), working)?,
                _ => {
                    self.op(cast(working), &[inputs[slots.next().context("an input is missing")?]])?
                }
            });
        }
        let values = match (name, &arguments[..]) {
            ("normal", &[mean, std]) => {
                let normals = self.variates(draw, true, working, &fact.shape)?;
                let scaled = self.op(mul(), &[normals, std])?;
                self.op(add(), &[scaled, mean])?
            }
            ("uniform", &[low, high]) => self.uniform(draw, fact, working, low, high)?,
            ("bernoulli", &[mut p]) => {
                if draw.provenance().is_reversed {
                    let one = self.constant(1.0, working)?;
                    p = self.op(sub(), &[one, p])?;
                }
                let uniforms = self.variates(draw, false, working, &fact.shape)?;
                self.op(TypedBinOp(comp_lt(), None), &[uniforms, p])?
            }
            ("categorical", &[logits, _]) => self.categorical(draw, &fact.shape, logits)?,
            _ => bail!("only uniform, normal, Bernoulli, Dropout and categorical draws can"),
        };
        self.op(cast(fact.datum_type), &[values])
    }

    fn uniform(
        &mut self,
        draw: &Draw,
        fact: &TypedFact,
        working: DatumType,
        low: OutletId,
        high: OutletId,
    ) -> TractResult<OutletId> {
        let (uniforms, width) =
            (self.variates(draw, false, working, &fact.shape)?, self.op(sub(), &[high, low])?);
        let scaled = self.op(mul(), &[uniforms, width])?;
        let values = self.op(add(), &[scaled, low])?;
        let top = if let Some(bounds) = draw.constants() {
            let (low, high) = (bounds[0].to_f64(), bounds[1].to_f64());
            ensure!(
                tensor0(high - low).cast_to_dt(working)?.cast_to_scalar::<f64>()?.is_finite(),
                "the width of its range overflows"
            );
            self.constant(below(high, fact.datum_type).max(low), working)?
        } else {
            // One or two steps of the output type below `high`.
            let step = self.constant(2.0 * (1.0 - below(1.0, fact.datum_type)), working)?;
            let (negated, least) =
                (self.op(neg(), &[high])?, self.constant(-below(0.0, fact.datum_type), working)?);
            let size = self.op(max(), &[high, negated])?;
            let gap = self.op(mul(), &[size, step])?;
            let gap = self.op(max(), &[gap, least])?;
            let top = self.op(sub(), &[high, gap])?;
            self.op(max(), &[top, low])?
        };
        self.op(min(), &[values, top])
    }

    /// The largest of the logits plus Gumbel noise, which is right for logits of any size.
    fn categorical(
        &mut self,
        draw: &Draw,
        shape: &[TDim],
        logits: OutletId,
    ) -> TractResult<OutletId> {
        let Argument::Constant(replacement) = draw.arguments()[1] else {
            bail!("replacement is not constant")
        };
        let given = self.patch.outlet_fact(logits)?.shape.clone();
        let (classes, last) =
            (given.last().context("logits have no axis")?.clone(), given.rank() - 1);
        let (floor, ceiling) =
            (self.constant(-1e300, DatumType::F64)?, self.constant(1e300, DatumType::F64)?);
        let logits = self.op(max(), &[logits, floor])?;
        let logits = self.op(min(), &[logits, ceiling])?;
        let peak = self.op(Reduce::new(tvec![last], Reducer::Max), &[logits])?;
        let mut logits = self.op(sub(), &[logits, peak])?;

        let has_samples = given.rank() <= shape.len();
        let distinct = has_samples && replacement.to_f64() == 0.0;
        if has_samples && !distinct {
            logits = self.op(AxisOp::Add(last), &[logits])?;
        }
        let rows = &shape[..shape.len() - usize::from(distinct)];
        let mut noise = self.variates(draw, false, DatumType::F64, &[rows, &[classes]].concat())?;
        for op in [ln(), neg(), ln()] {
            noise = self.op(op, &[noise])?;
        }
        let keys = self.op(sub(), &[logits, noise])?;
        if distinct {
            let samples = shape[rows.len()].clone();
            let count = self
                .patch
                .add_const(format!("{}.samples", self.name), tensor0(samples.to_i64()?))?;
            return Ok(self.patch.wire_node(
                self.name,
                Topk::new(rows.len(), true, samples),
                &[keys, count],
            )?[1]);
        }
        let picks = self.op(Reduce::new(tvec![rows.len()], Reducer::ArgMax(false)), &[keys])?;
        self.op(AxisOp::Rm(rows.len()), &[picks])
    }
}

/// The largest value of a float type that is below `bound`.
fn below(bound: f64, datum_type: DatumType) -> f64 {
    match datum_type {
        DatumType::F64 => bound.next_down(),
        DatumType::F32 => (bound as f32).next_down().into(),
        _ => tract_random::internal::f16_below(bound).into(),
    }
}
