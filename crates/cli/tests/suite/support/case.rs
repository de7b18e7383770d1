//! A model `NAME.onnx` with `NAME.npz`, which holds its inputs and another engine's outputs by turn.

use std::path::Path;

use tract_nnef::internal::*;
use tract_nnef::tract_core::runtime::{Runnable, Runtime, runtime_for_name};
use tract_random::{RandomRuntime, input_names, output_names};

use tract_onnx_opl::WithOnnx;
use tract_random_onnx::LoadOptions;
use tract_random_onnx::prelude::*;
use tract_random_onnx::tract_onnx;
use tract_transformers::WithTractTransformers;

use super::arrays::{Arrays, read_npz, turn_key};

/// Runs all turns in one session, in each way to run a model.
pub fn check(path: &Path) -> TractResult<()> {
    let arrays = read_npz(&path.with_extension("npz"))?;
    let model =
        LoadOptions::default().no_carry().load(&tract_onnx::onnx().with_tract_random(), path)?;
    let (inputs, outputs) = (input_names(&model), output_names(&model));
    for (way, prepare) in WAYS {
        let plan = prepare(model.clone()).context(way)?;
        gives(&*plan, &inputs, &outputs, &arrays).context(way)?;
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
            agree(&result, array(name)?).with_context(|| format!("turn {turn}, {name}"))?;
        }
    }
    Ok(())
}

fn agree(got: &Tensor, expected: &Tensor) -> TractResult<()> {
    let holds = match got.datum_type() {
        datum_type if (datum_type, got.shape()) != (expected.datum_type(), expected.shape()) => {
            false
        }
        _ if got.len() == 0 => true,
        datum_type if datum_type.is_float() => {
            got.close_enough(expected, Approximation::Custom(1e-3, 1e-3, 0.0)).is_ok()
        }
        _ => got == expected,
    };
    ensure!(holds, "it gives {got:?}, not {expected:?}");
    Ok(())
}
