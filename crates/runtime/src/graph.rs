//! A model that is read and transformed but not optimised: enough to describe or convert it.

use std::path::Path;

use tract_nnef::internal::*;

use tract_random::internal::{Format, allow_runs_without_noise};
use tract_random_engine::errors::guarded;

use crate::description::Description;
use crate::error::Result;
use crate::options::Options;
use crate::reading::nnef;
use crate::source::Source;

/// Describes a model without preparing it to run.
pub fn describe<'a>(source: impl Into<Source<'a>>, options: &Options) -> Result<Description> {
    options.load(|| Ok(Graph::load(source.into(), options, Purpose::Running)?.description))
}

/// Writes a model as NNEF, with the same noise: an archive if `out` ends in `.tar` or `.tgz`, else a
/// folder. It appears whole or not at all.
pub fn convert<'a>(
    source: impl Into<Source<'a>>,
    options: &Options,
    out: impl AsRef<Path>,
) -> Result<Description> {
    write(source.into(), options, out.as_ref(), |_| Ok(()))
}

/// [`convert`] for a tract without this extension. The distributions are kept, but only a node's own
/// seed then repeats a run, with stock tract's numbers.
pub fn convert_for_stock<'a>(
    source: impl Into<Source<'a>>,
    options: &Options,
    out: impl AsRef<Path>,
) -> Result<Description> {
    write(source.into(), options, out.as_ref(), tract_random_compat::lower_to_stock)
}

fn write(
    source: Source,
    options: &Options,
    out: &Path,
    lower: fn(&mut TypedModel) -> TractResult<()>,
) -> Result<Description> {
    options.load(|| {
        Format::Nnef.check_name(out)?;
        let Graph { mut model, description } = Graph::load(source, options, Purpose::Writing)?;
        description.files.refuse_model_at(out)?;
        lower(&mut model)?;
        tract_random::nnef::save(&nnef(), &model, out)?;
        Ok(description)
    })
}

/// A model that is simplified, unless the options say otherwise.
pub(crate) struct Graph {
    pub(crate) model: TypedModel,
    pub(crate) description: Description,
}

/// What a model is loaded for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Running,
    Writing,
}

impl Graph {
    pub(crate) fn load(source: Source, options: &Options, purpose: Purpose) -> TractResult<Graph> {
        let (mut model, declared) = source.read(options)?;
        let place = format!("in {source}");

        let transform = || {
            let is_switchable = matches!(purpose, Purpose::Running) && options.has_noise;
            let refusal = if is_switchable { allow_runs_without_noise(&mut model)? } else { None };
            options.transform(&mut model).map(|()| refusal)
        };
        let no_noise_refusal = guarded(transform).context(place)?;
        let description = Description { no_noise_refusal, ..Description::new(&model, &declared)? };
        Ok(Graph { description, model })
    }
}
