//! `tract-random inspect`.

use std::fmt::Write;

use tract_nnef::internal::*;
use tract_random::{input_names, output_names};
use tract_random::{shared_seeds, streams};

use tract_random_engine_onnx::Unsupported;

use crate::model::Model;
use crate::report::{engine_warning, fact};

pub(crate) fn execute(model: &Model, text: &mut String) -> TractResult<()> {
    let model = model.load(false).inspect_err(|error| {
        let unsupported =
            error.downcast_ref::<Unsupported>().into_iter().flat_map(Unsupported::lines);
        text.extend(unsupported.map(|line| line + "\n"));
    })?;
    *text = describe(&model)?;
    Ok(())
}

fn describe(model: &TypedModel) -> TractResult<String> {
    let mut text = String::new();
    for (kind, names, outlets) in [
        ("input", input_names(model), &model.inputs),
        ("output", output_names(model), &model.outputs),
    ] {
        for (name, outlet) in names.iter().zip(outlets) {
            writeln!(text, "{kind} {name:?}: {}", fact(model.outlet_fact(*outlet)?))?;
        }
    }
    let streams = streams(model)?;
    writeln!(text, "{} random node{}", streams.len(), if streams.len() == 1 { "" } else { "s" })?;
    for info in &streams {
        let draw = info.draw;
        let seed = match draw.seed() {
            _ if draw.has_seed_input() => "from an input".into(),
            Some(seed) => seed.to_string(),
            None => "none".into(),
        };
        write!(
            text,
            "stream {:?}: {}, {}, seed {seed}, {}",
            draw.stream(),
            draw.law(),
            fact(info.fact),
            draw.generator_name()
        )?;
        if let Some(axis) = draw.time_axis() {
            write!(text, ", time axis {axis}")?;
        }
        writeln!(
            text,
            "{}",
            if info.repeats {
                ", in a Scan or a Loop"
            } else if info.in_body {
                ", in an If"
            } else {
                ""
            }
        )?;
    }
    for group in shared_seeds(&streams) {
        let names: Vec<_> = group.iter().map(|draw| draw.stream()).collect();
        let seed = group[0].seed().map(|seed| seed.to_string()).unwrap_or_default();
        writeln!(
            text,
            "warning: the streams {names:?} share the seed {seed}, so they draw the same noise unless the session is seeded (--seed)"
        )?;
    }
    text.extend(engine_warning(&streams).map(|warning| format!("warning: {warning}\n")));
    Ok(text)
}
