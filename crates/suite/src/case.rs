//! A model `NAME.onnx` with `NAME.npz`, which holds its inputs and another engine's outputs by turn.

use std::path::Path;

use tract_nnef::internal::*;
use tract_nnef::tract_core::runtime::{Runnable, Runtime, runtime_for_name};
use tract_random::internal::{RandomRuntime, subgraphs};
use tract_random::{input_names, output_names};

use tract_onnx_opl::WithOnnx;
use tract_random_onnx::LoadOptions;
use tract_random_onnx::prelude::*;
use tract_random_onnx::tract_onnx;
use tract_transformers::WithTractTransformers;

use super::arrays::{read_npz, turn_key};

pub type Arrays = std::collections::BTreeMap<String, Arc<Tensor>>;

/// How far a float may be from the other engine's. Values of any other type must be equal.
#[derive(Clone, Copy)]
pub enum Tolerance {
    /// A few roundings, relative to the tensor's largest value, however small that is.
    OfFewOps,
    /// What a chain of ops can make of those. A difference may cancel to almost nothing, so the error is
    /// also allowed relative to 1.
    OfManyOps,
}

/// A tolerance for a model, whose results are as precise as its narrowest floats.
#[derive(Clone, Copy)]
pub struct Judge {
    relative: f64,
    tolerance: Tolerance,
}

/// The error of a result that is not the expected one.
#[derive(Debug)]
pub struct WrongValue(String);

impl std::fmt::Display for WrongValue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl Judge {
    pub fn new(model: &TypedModel, tolerance: Tolerance) -> Judge {
        fn has(model: &TypedModel, datum_type: DatumType) -> bool {
            model.nodes().iter().any(|node| {
                node.outputs.iter().any(|output| output.fact.datum_type == datum_type)
                    || subgraphs(node).bodies.iter().any(|body| has(body, datum_type))
            })
        }
        let relative = match tolerance {
            _ if has(model, DatumType::F16) => 1e-3,
            Tolerance::OfFewOps if has(model, DatumType::F32) => 1e-5,
            Tolerance::OfManyOps if has(model, DatumType::F32) => 1e-3,
            Tolerance::OfFewOps => 1e-12,
            Tolerance::OfManyOps => 1e-6,
        };
        Judge { relative, tolerance }
    }

    fn agree(self, got: &Tensor, expected: &Tensor) -> TractResult<()> {
        let is_alike = (got.datum_type(), got.shape()) == (expected.datum_type(), expected.shape());
        let holds = is_alike
            && (got.len() == 0
                || got == expected
                || got.datum_type().is_float() && self.are_close(got, expected));
        ensure!(holds, WrongValue(format!("it gives {got:?}, not {expected:?}")));
        Ok(())
    }

    fn are_close(self, got: &Tensor, expected: &Tensor) -> bool {
        let (got, expected) = (crate::reals(got), crate::reals(expected));
        let finite = expected.iter().filter(|value| value.is_finite());
        let floor = match self.tolerance {
            Tolerance::OfFewOps => {
                finite.fold(0.0, |largest, value| value.abs().max(largest)).min(1.0)
            }
            Tolerance::OfManyOps => 1.0,
        };
        got.iter().zip(&expected).all(|(&got, &expected)| match expected.is_finite() {
            true => (got - expected).abs() <= self.relative * (floor + expected.abs()),
            false => got == expected || got.is_nan() && expected.is_nan(),
        })
    }
}

/// Runs all turns in one session, in each way to run a model.
pub fn check(path: &Path, tolerance: Tolerance) -> TractResult<()> {
    let arrays = read_npz(&path.with_extension("npz"))?;
    let model =
        LoadOptions::default().no_carry().load(&tract_onnx::onnx().with_tract_random(), path)?;
    let (inputs, outputs) = (input_names(&model), output_names(&model));
    for (way, prepare) in WAYS {
        let plan = prepare(model.clone()).context(way)?;
        gives(&*plan, &inputs, &outputs, &arrays, Judge::new(&model, tolerance)).context(way)?;
    }
    Ok(())
}

type Prepare = fn(TypedModel) -> TractResult<Box<dyn Runnable>>;

/// Each way to run a model. The runtime crate, and so every binding, takes the first or the third.
pub const WAYS: [(&str, Prepare); 4] = [
    ("unoptimised", |model| RandomRuntime { optimizes: false }.prepare(model)),
    ("in tract's own plan", tracts),
    ("in our plan", ours),
    ("after NNEF", |model| {
        let (nnef, folder) = (
            tract_nnef::nnef().with_onnx().with_tract_transformers().with_tract_random(),
            tempfile::tempdir()?,
        );
        let archive = folder.path().join("model.nnef.tar");
        tract_random::nnef::save(&nnef, &model.into_decluttered()?, &archive)?;
        ours(tract_random::nnef::load(&nnef, &archive)?)
    }),
];

pub fn tracts(model: TypedModel) -> TractResult<Box<dyn Runnable>> {
    Ok(Box::new(model.into_optimized()?.into_runnable()?))
}

pub fn ours(model: TypedModel) -> TractResult<Box<dyn Runnable>> {
    runtime_for_name("tract-random")?.context("our runtime is not registered")?.prepare(model)
}

/// Checks that a model, whose inputs and outputs have these names, gives the arrays' outputs.
pub fn gives(
    plan: &dyn Runnable,
    inputs: &[String],
    outputs: &[String],
    arrays: &Arrays,
    judge: Judge,
) -> TractResult<()> {
    let mut session = plan.spawn()?;
    ensure!(
        arrays.contains_key(&turn_key(0, &outputs[0])),
        "nothing is expected of {:?}",
        outputs[0]
    );
    for turn in (0..).take_while(|&turn| arrays.contains_key(&turn_key(turn, &outputs[0]))) {
        let array = |name: &String| {
            arrays
                .get(&turn_key(turn, name))
                .with_context(|| format!("no array is called {name:?}"))
        };
        let given = inputs
            .iter()
            .map(|name| Ok(array(name)?.clone().into_tvalue()))
            .collect::<TractResult<_>>()?;
        let results = session.run(given).with_context(|| format!("turn {turn}"))?;
        for (name, result) in outputs.iter().zip(results) {
            judge.agree(&result, array(name)?).with_context(|| format!("turn {turn}, {name}"))?;
        }
    }
    Ok(())
}
