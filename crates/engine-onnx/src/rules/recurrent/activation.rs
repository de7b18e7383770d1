//! The activations that a recurrent layer may name.

use tract_onnx::tract_core::ops::math;
use tract_onnx::tract_hir::internal::*;

use crate::Builder;
use crate::call::Call;
use crate::rules::activations::{elu, hard_sigmoid, leaky_relu, sigmoid, softplus};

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
            let (alpha, beta) = match &*name {
                "leakyrelu" => (Some(0.01), None),
                "elu" | "thresholdedrelu" => (Some(1.0), None),
                "hardsigmoid" => (Some(0.2), Some(0.5)),
                "affine" => (Some(1.0), Some(0.0)),
                "scaledtanh" => (Some(1.0), Some(1.0)),
                _ => (None, None),
            };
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

    pub(super) fn apply(&self, b: &mut Builder, x: OutletId) -> TractResult<OutletId> {
        let (alpha, beta) = (self.alpha, self.beta);
        match &*self.name {
            "sigmoid" => sigmoid(b, x),
            "tanh" => b.wire(math::tanh(), &[x]),
            "relu" => b.max(x, 0.0),
            "softplus" => softplus(b, x),
            "leakyrelu" => leaky_relu(b, x, alpha as f32),
            "elu" => elu(b, x, alpha, 1.0),
            "hardsigmoid" => hard_sigmoid(b, x, alpha, beta),
            "affine" => b.mul(x, alpha).and_then(|scaled| b.add(scaled, beta)),
            "thresholdedrelu" => b.less(alpha, x).and_then(|passes| b.select(passes, x, 0.0)),
            "scaledtanh" => b
                .mul(x, beta)
                .and_then(|x| b.wire(math::tanh(), &[x]))
                .and_then(|y| b.mul(y, alpha)),
            "softsign" => b
                .wire(math::abs(), &[x])
                .and_then(|size| b.add(size, 1.0))
                .and_then(|sum| b.div(x, sum)),
            other => bail!("it names the unknown activation {other:?}"),
        }
    }
}
