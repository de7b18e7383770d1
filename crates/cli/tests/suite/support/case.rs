//! A model `NAME.onnx` with `NAME.npz`, which holds its inputs and another engine's outputs by turn.

use std::path::Path;

use tract_nnef::internal::*;
use tract_random::{input_names, output_names};
use tract_random_engine::fast;
use tract_random_onnx::LoadOptions;
use tract_random_onnx::prelude::*;
use tract_random_onnx::tract_onnx;

use super::arrays::{Arrays, read_npz, turn_key};

/// Runs all turns in one session: before optimisation, after it, with the fast methods, and after NNEF.
pub fn check(path: &Path) -> TractResult<()> {
    let arrays = read_npz(&path.with_extension("npz"))?;
    let model =
        LoadOptions::default().no_carry().load(&tract_onnx::onnx().with_tract_random(), path)?;
    let holds = |model: TypedModel| {
        let (inputs, outputs) = (input_names(&model), output_names(&model));
        gives(model, &inputs, &outputs, &arrays)
    };
    holds(model.clone()).context("before optimisation")?;
    model.clone().into_optimized().and_then(holds).context("after optimisation")?;
    let mut accelerated = model.clone();
    fast::declutter(&mut accelerated)
        .and_then(|()| fast::optimize(&mut accelerated))
        .and_then(|()| holds(accelerated))
        .context("with the fast methods")?;
    let reloaded = || {
        let (nnef, folder) = (tract_nnef::nnef().with_tract_random(), tempfile::tempdir()?);
        let archive = folder.path().join("model.nnef.tar");
        tract_random::nnef::save(&nnef, &model.clone().into_decluttered()?, &archive)?;
        holds(tract_random::nnef::load(&nnef, &archive)?.into_optimized()?)
    };
    reloaded().context("after NNEF")
}

/// Checks that a model, whose inputs and outputs have these names, gives the arrays' outputs.
pub fn gives(
    model: TypedModel,
    inputs: &[String],
    outputs: &[String],
    arrays: &Arrays,
) -> TractResult<()> {
    let mut session = model.into_runnable()?.spawn()?;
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
