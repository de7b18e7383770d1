//! A model that is read and transformed but not optimised: enough to describe or convert it.

use std::path::Path;
use std::sync::OnceLock;

use tract_nnef::internal::*;
use tract_random::check_batch_axes;
use tract_random::files::Format;
use tract_random::transforms::allow_runs_without_noise;
use tract_random_engine::errors::guarded;

use crate::description::Description;
use crate::error::{ErrorKind, Result};
use crate::options::Options;
use crate::source::{Source, nnef};

/// Describes a model without preparing it to run.
pub fn describe<'a>(source: impl Into<Source<'a>>, options: &Options) -> Result<Description> {
    options.attempt(ErrorKind::Model, || {
        Ok(Graph::load(source.into(), options, Purpose::Running)?.description)
    })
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
    options.attempt(ErrorKind::Model, || {
        Format::Nnef.check_name(out)?;
        let Graph { mut model, description, .. } = Graph::load(source, options, Purpose::Writing)?;
        lower(&mut model)?;
        tract_random::nnef::save(&nnef(), &model, out)?;
        Ok(description)
    })
}

/// A model that is simplified, unless the options say otherwise.
pub(crate) struct Graph {
    pub(crate) model: TypedModel,
    pub(crate) description: Description,
    pub(crate) batch: BatchCheck,
    /// Why it cannot answer a request without noise, if so.
    pub(crate) needs_noise: Option<String>,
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
        let batch = BatchCheck::new(&model, source, options)?;
        if options.seed_input.as_ref().is_some_and(|input| input.is_per_row()) {
            batch.check(options)?;
        }
        let transform = || {
            let is_switchable = matches!(purpose, Purpose::Running) && options.has_noise;
            let refusal = if is_switchable { allow_runs_without_noise(&mut model)? } else { None };
            options.transform(&mut model).map(|()| refusal)
        };
        let needs_noise = guarded(transform).context(place)?;
        let mut description = Description::new(&model, &declared)?;
        if !options.has_noise {
            description.warnings.append(&mut description.no_noise_warnings);
        }
        Ok(Graph { description, model, batch, needs_noise })
    }
}

/// Whether every random node has the batch axis, as a seed per row needs.
pub(crate) struct BatchCheck {
    as_loaded: Result<(), String>,
    /// Only its symbol tells the batch axis from another of the same length. So a model whose symbols
    /// were set is read again without them, when it first gets row seeds.
    symbolic: Option<(Source<'static>, OnceLock<Result<(), String>>)>,
}

impl BatchCheck {
    fn new(model: &TypedModel, source: Source, options: &Options) -> TractResult<Self> {
        let kept = (!options.symbols.is_empty()).then(|| source.into_owned()).transpose()?;
        Ok(BatchCheck {
            as_loaded: verdict(model),
            symbolic: kept.map(|kept| (kept, OnceLock::new())),
        })
    }

    pub(crate) fn check(&self, options: &Options) -> TractResult<()> {
        let read = |source: &Source| {
            let mut options = options.clone();
            options.symbols.clear();
            // Some models load only with their symbols set.
            source
                .read(&options)
                .map_or_else(|_| self.as_loaded.clone(), |(model, _)| verdict(&model))
        };
        let found = match &self.symbolic {
            Some((source, found)) => found.get_or_init(|| read(source)),
            None => &self.as_loaded,
        };
        found.clone().map_err(TractError::msg)
    }
}

fn verdict(model: &TypedModel) -> Result<(), String> {
    check_batch_axes(model).map_err(|error| error.to_string())
}
