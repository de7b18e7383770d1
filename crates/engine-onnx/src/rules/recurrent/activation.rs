//! The activations that a recurrent layer may name.

use tract_onnx::tract_hir::internal::*;

use crate::Builder;
use crate::call::Call;
use crate::rules::activations::{by_name, default_parameters};

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Activation {
    /// In lower case.
    name: String,
    alpha: f64,
    beta: f64,
}

impl Activation {
    /// The activations of one direction of an op that names none.
    pub(super) fn defaults(op: &str) -> Vec<Activation> {
        let names: &[&str] = match op {
            "RNN" => &["tanh"],
            "GRU" => &["sigmoid", "tanh"],
            _ => &["sigmoid", "tanh", "tanh"],
        };
        names.iter().map(|&name| Activation { name: name.into(), alpha: 0.0, beta: 0.0 }).collect()
    }

    pub(super) fn apply(&self, b: &mut Builder, x: OutletId) -> TractResult<OutletId> {
        by_name(b, &self.name, x, [self.alpha, self.beta])
    }

    /// The activations of each direction. Each that has parameters takes the next of the node's.
    pub(super) fn parse(call: &Call, directions: usize) -> TractResult<Vec<Vec<Activation>>> {
        let defaults = Activation::defaults(call.op());
        let numbers = |name| call.get_list::<f32>(name).map(Option::unwrap_or_default);
        let (alphas, betas) = (numbers("activation_alpha")?, numbers("activation_beta")?);
        let Some(names) = call.get_list::<&str>("activations")? else {
            return Ok(vec![defaults; directions]);
        };
        ensure!(
            names.len() >= defaults.len() * directions,
            "it needs {} activations",
            defaults.len() * directions
        );
        let (mut alphas, mut betas) = (alphas.iter(), betas.iter());
        let mut parse = |name: &&str| {
            let name = name.to_lowercase();
            let [alpha, beta] = default_parameters(&name);
            let next = |default: Option<f32>, given: &mut std::slice::Iter<f32>| {
                default.map_or(0.0, |default| *given.next().unwrap_or(&default)).into()
            };
            Activation { name, alpha: next(alpha, &mut alphas), beta: next(beta, &mut betas) }
        };
        Ok(names
            .chunks(defaults.len())
            .take(directions)
            .map(|names| names.iter().map(&mut parse).collect())
            .collect())
    }
}
