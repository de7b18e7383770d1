//! Finds dropout that a graph spells out as a draw and arithmetic.
//!
//! Keras, PyTorch's dropout of whole channels, stochastic depth and `convert --stock` all give that: a
//! uniform becomes a mask, which keeps an element with some chance, and a scale makes up for the others.
//! The scale may stand before the mask, in it, or after it.

use std::collections::HashSet;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::binary::TypedBinOp;
use tract_nnef::tract_core::ops::cnn::{Conv, Deconv};
use tract_nnef::tract_core::ops::einsum::EinSum;
use tract_nnef::tract_core::ops::logic::{CompGT, CompGTE, CompLT, CompLTE, Iff, Not};
use tract_nnef::tract_core::ops::math::Floor;
use tract_random_engine::sealed::Inner;

use super::scalars::{Arithmetic, factors, is_function, keeps_values, only_checks, scalar, source};
use crate::control_flow::subgraphs;
use crate::draw::DrawInternals;
use crate::draw::{Argument, Draw};

/// What alpha dropout puts in the place of a dropped element: the least value of SELU.
const SELU_FLOOR: f64 = -1.758_099_34;

/// A dropout whose scale was found.
pub(super) struct Layer {
    /// The node that gives its result.
    pub(super) node: usize,
    /// What that node gives in inference: the layer's input, or ones for a mask that holds the scale.
    pub(super) input: Option<OutletId>,
}

/// The law of a value that follows from the draw and from numbers alone.
#[derive(Clone, Copy)]
enum Law {
    /// Uniform between these ends, of which the first may be the larger.
    Uniform([f64; 2]),
    Coin(Coin),
}

#[derive(Clone, Copy)]
struct Coin {
    /// Its value for a low draw and for a high one.
    values: [f64; 2],
    /// The chance of the first.
    chance: f64,
}

impl Coin {
    /// If one value is 0: which one is the other, that value, and its chance.
    fn as_mask(self) -> Option<(usize, f64, f64)> {
        let chances = [self.chance, 1.0 - self.chance];
        let kept = self.values.iter().position(|&value| value != 0.0)?;
        (self.values[1 - kept] == 0.0 && chances[kept] < 1.0)
            .then(|| (kept, self.values[kept], chances[kept]))
    }
}

impl Law {
    fn of(model: &TypedModel, node: &TypedNode, draw: &Draw) -> Option<Law> {
        let mut inputs = draw.argument_inputs();
        let arguments = draw.arguments().iter().map(|argument| match argument {
            Argument::Constant(number) => Some(number.to_f64()),
            Argument::Input => scalar(model, node.inputs[inputs.next()?]),
        });
        match (draw.distribution().name(), &arguments.collect::<Option<Vec<_>>>()?[..]) {
            ("uniform", &[low, high]) if low < high => Some(Law::Uniform([low, high])),
            ("bernoulli", &[chance]) => {
                let values = if draw.provenance().is_reversed { [0.0, 1.0] } else { [1.0, 0.0] };
                Some(Law::Coin(Coin { values, chance }))
            }
            _ => None,
        }
    }

    fn map(self, function: impl Fn(f64) -> f64) -> Law {
        match self {
            Law::Uniform(ends) => Law::Uniform(ends.map(function)),
            Law::Coin(coin) => Law::Coin(Coin { values: coin.values.map(function), ..coin }),
        }
    }

    /// The law of a step function that is `below` under the threshold, and `above` over it.
    fn step(self, threshold: f64, [below, above]: [f64; 2]) -> Law {
        let Law::Uniform([first, last]) = self else {
            return self.map(|value| if value < threshold { below } else { above });
        };
        let values = if first < last { [below, above] } else { [above, below] };
        Law::Coin(Coin { values, chance: ((threshold - first) / (last - first)).clamp(0.0, 1.0) })
    }

    /// The law of a node's result, if it reads this law in `slot` and otherwise only numbers.
    fn through(self, model: &TypedModel, node: &TypedNode, slot: usize) -> Option<Law> {
        let is_coin = matches!(self, Law::Coin(_));
        let number = |slot: usize| scalar(model, node.inputs[slot]);
        if keeps_values(model, node) {
            return (slot == 0 && (is_coin || node.outputs[0].fact.datum_type.is_float()))
                .then_some(self);
        } else if is_function::<Not>(node) {
            return Some(self.map(|value| f64::from(value == 0.0)));
        } else if node.inner_is::<Iff>() {
            let (yes, no) = (number(1).filter(|_| slot == 0)?, number(2)?);
            return Some(self.map(|value| if value != 0.0 { yes } else { no }));
        } else if let (Law::Uniform([first, last]), true) = (self, is_function::<Floor>(node)) {
            let base = first.min(last).floor();
            return (first.max(last) <= base + 2.0)
                .then(|| self.step(base + 1.0, [base, base + 1.0]));
        }
        let op = &node.inner_as::<TypedBinOp>()?.0;
        let other = number(1 - slot)?;
        let is_less = op.is::<CompLT>() || op.is::<CompLTE>();
        if is_less || op.is::<CompGT>() || op.is::<CompGTE>() {
            let values = if is_less == (slot == 0) { [1.0, 0.0] } else { [0.0, 1.0] };
            return (!is_coin).then(|| self.step(other, values));
        }
        let operation =
            Arithmetic::of(node).filter(|&operation| operation != Arithmetic::Div || slot == 0)?;
        Some(self.map(|value| {
            if slot == 0 { operation.apply(value, other) } else { operation.apply(other, value) }
        }))
    }
}

/// What becomes of one draw.
#[derive(Default)]
pub(super) struct Findings {
    pub(super) layers: Vec<Layer>,
    /// Whether a mask is applied in a way that may hide a scale.
    may_hide_a_scale: bool,
    /// Whether each side of the coin keeps a tensor. If both do, it chooses between two, and drops nothing.
    keeps: [bool; 2],
    is_alpha_dropout: bool,
}

impl Findings {
    /// Follows the values of a random node.
    pub(super) fn of(model: &TypedModel, node: &TypedNode, draw: &Draw) -> Findings {
        let (mut found, mut seen) = (Findings::default(), HashSet::new());
        let mut values = Vec::from_iter(Law::of(model, node, draw).map(|law| (node, law)));
        while let Some((node, law)) = values.pop() {
            if let Law::Coin(coin) = law {
                found.is_alpha_dropout |=
                    coin.values.iter().any(|value| (value - SELU_FLOOR).abs() < 1e-3);
                if is_scaled_mask(model, node, coin) {
                    found.layers.push(Layer { node: node.id, input: None });
                    continue;
                }
            }
            for inlet in &node.outputs[0].successors {
                let reader = model.node(inlet.node);
                let layer = if let Law::Coin(coin) = law {
                    found.apply(model, reader, inlet.slot, coin)
                } else {
                    None
                };
                if let Some(layer) = layer {
                    found.layers.push(layer);
                } else if let Some(law) =
                    law.through(model, reader, inlet.slot).filter(|_| seen.insert(reader.id))
                {
                    values.push((reader, law));
                }
            }
        }
        // A Bernoulli node has a likeliest value, which is what it gives unless it is a dropout for sure.
        found.may_hide_a_scale &= draw.distribution().name() == "uniform";
        found
    }

    /// Whether the draw may be a dropout whose scale was not found.
    pub(super) fn is_in_doubt(&self) -> bool {
        self.is_alpha_dropout || self.may_hide_a_scale && self.keeps != [true; 2]
    }

    /// The layer that ends in or after a node which reads a coin, if there is one.
    fn apply(
        &mut self,
        model: &TypedModel,
        node: &TypedNode,
        slot: usize,
        coin: Coin,
    ) -> Option<Layer> {
        let (data, mask) = if node.inner_is::<Iff>() && slot == 0 {
            let numbers = [1, 2].map(|slot| scalar(model, node.inputs[slot]));
            self.is_alpha_dropout |=
                numbers.iter().flatten().any(|value| (value - SELU_FLOOR).abs() < 1e-3);
            let dropped = numbers.iter().rposition(|&number| number == Some(0.0))?;
            let values = coin.values.map(|value| f64::from((value != 0.0) == (dropped == 1)));
            (node.inputs[2 - dropped], Coin { values, ..coin })
        } else if Arithmetic::of(node) == Some(Arithmetic::Mul) {
            (node.inputs[1 - slot], coin)
        } else {
            // A body may apply the mask, unless the coin is its condition.
            let is_float = model.outlet_fact(node.inputs[slot]).ok()?.datum_type.is_float();
            self.may_hide_a_scale |=
                is_float && coin.as_mask().is_some() && !subgraphs(node).bodies.is_empty();
            return None;
        };
        let (side, value, chance) = mask.as_mask()?;
        let datum_type = Some(node.outputs[0].fact.datum_type).filter(DatumType::is_float)?;
        let makes_up = |factor: f64| is_about_one(factor * value * chance, datum_type);

        let origin = source(model, data, only_checks);
        let before = factors(model, origin);
        if let Some(&(input, _)) = before.iter().find(|(_, factor)| makes_up(*factor)) {
            return Some(Layer { node: node.id, input: Some(input) });
        } else if scalar(model, data).is_some()
            && model.outlet_fact(data).ok()?.shape.iter().all(TDim::is_one)
        {
            // A number only scales the mask, which is applied later.
            return None;
        }
        let mut is_scaled = value != 1.0 || !before.is_empty();
        let mut last = node;
        while let [inlet] = last.outputs[0].successors[..]
            && inlet.slot == 0
            && only_checks(model, model.node(inlet.node))
        {
            last = model.node(inlet.node);
        }
        for reader in last.outputs[0].successors.iter().map(|inlet| model.node(inlet.node)) {
            for (_, factor) in
                factors(model, reader).into_iter().filter(|(input, _)| input.node == last.id)
            {
                if makes_up(factor) && last.outputs[0].successors.len() == 1 {
                    return Some(Layer { node: reader.id, input: Some(data) });
                }
                is_scaled = true;
            }
        }
        let is_noise =
            |value: OutletId| Draw::of(source(model, value, keeps_values).op()).is_some();
        let gates_noise = is_noise(data) || before.iter().any(|&(input, _)| is_noise(input));
        if scalar(model, data).is_none() && !gates_noise {
            self.keeps[side] = true;
            // At its mean the uniform would drop everything, if it drops most.
            self.may_hide_a_scale |= is_scaled || chance <= 0.5 || has_weights(model, data);
        }
        None
    }
}

/// Whether a node gives a mask whose mean is 1. `2 * coin - 1` is a sign, and no mask.
fn is_scaled_mask(model: &TypedModel, node: &TypedNode, coin: Coin) -> bool {
    let datum_type = node.outputs[0].fact.datum_type;
    let shifts = |inlet: &InletId| {
        let (mut inlet, mut reader) = (*inlet, model.node(inlet.node));
        while let ([next], true) = (&reader.outputs[0].successors[..], keeps_values(model, reader))
        {
            (inlet, reader) = (*next, model.node(next.node));
        }
        matches!(Arithmetic::of(reader), Some(Arithmetic::Add | Arithmetic::Sub))
            && scalar(model, reader.inputs[1 - inlet.slot]).is_some()
    };
    datum_type.is_float()
        && coin.as_mask().is_some_and(|(_, value, chance)| is_about_one(value * chance, datum_type))
        && !node.outputs[0].successors.iter().any(shifts)
}

fn is_about_one(number: f64, datum_type: DatumType) -> bool {
    (number - 1.0).abs() < if datum_type == DatumType::F16 { 4e-3 } else { 1e-4 }
}

/// Whether an optimiser could have folded a scale into the constants that a value is computed with.
fn has_weights(model: &TypedModel, value: OutletId) -> bool {
    let is_weights = |&value: &OutletId| {
        let fact = &source(model, value, keeps_values).outputs[0].fact;
        fact.datum_type.is_float() && fact.konst.is_some()
    };
    let node = source(model, value, keeps_values);
    let is_linear = Arithmetic::of(node).is_some()
        || node.inner_is::<EinSum>()
        || node.inner_is::<Conv>()
        || node.inner_is::<Deconv>();
    is_weights(&value) || is_linear && node.inputs.iter().any(is_weights)
}
