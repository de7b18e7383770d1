//! Captured and injected noise.

use std::collections::{BTreeMap, HashSet};

use tract_nnef::internal::*;

use super::{stream_names, visit};
use crate::evaluate::Mode;
use crate::model::streams;

/// The outputs of random nodes: for each stream, one tensor per evaluation.
///
/// As named arrays, a node's output is keyed by its stream name. For a node in a Loop or a Scan, which
/// draws several times in a run, the keys are `NAME#0`, `NAME#1` and so on.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Noise {
    streams: BTreeMap<String, Vec<Arc<Tensor>>>,
    partial: bool,
}

impl Noise {
    /// Adds the next evaluation of a stream.
    pub fn push(&mut self, stream: &str, tensor: impl IntoArcTensor) {
        self.streams.entry(stream.into()).or_default().push(tensor.into_arc_tensor());
    }

    /// The evaluations of a stream, in order.
    pub fn get(&self, stream: &str) -> &[Arc<Tensor>] {
        self.streams.get(stream).map_or(&[], Vec::as_slice)
    }

    /// The names of the streams that it holds.
    pub fn streams(&self) -> impl Iterator<Item = &str> {
        self.streams.keys().map(String::as_str)
    }

    /// When it is injected, lets the streams that it does not hold draw as usual.
    #[must_use]
    pub fn partial(self) -> Self {
        Noise { partial: true, ..self }
    }

    /// The noise of one run of `model` as named arrays.
    pub fn into_arrays(self, model: &TypedModel) -> TractResult<Vec<(String, Arc<Tensor>)>> {
        let (streams, mut arrays) = (streams(model)?, Vec::new());
        let repeating: HashSet<_> =
            streams.iter().filter(|info| info.repeats).map(|info| info.draw.stream()).collect();
        for (name, tensors) in self.streams {
            let numbered = tensors.len() > 1 || repeating.contains(&*name);
            let key =
                |index: usize| if numbered { format!("{name}#{index}") } else { name.clone() };
            arrays.extend(
                tensors.into_iter().enumerate().map(|(index, tensor)| (key(index), tensor)),
            );
        }
        Ok(arrays)
    }

    /// The noise of one run of `model`, from named arrays.
    pub fn from_arrays(
        model: &TypedModel,
        arrays: impl IntoIterator<Item = (String, Arc<Tensor>)>,
    ) -> TractResult<Noise> {
        let names: HashSet<_> = streams(model)?.iter().map(|info| info.draw.stream()).collect();
        let is_stream = |name: &str| names.contains(name);
        let mut numbered = BTreeMap::new();
        for (key, tensor) in arrays {
            let evaluation = key
                .rsplit_once('#')
                .and_then(|(name, index)| Some((name.to_owned(), index.parse::<usize>().ok()?)));
            let place = evaluation
                .filter(|(name, _)| !is_stream(&key) && is_stream(name))
                .unwrap_or((key.clone(), 0));
            ensure!(numbered.insert(place, tensor).is_none(), "the noise {key:?} is given twice");
        }
        let mut noise = Noise::default();
        for ((name, index), tensor) in numbered {
            let next = noise.get(&name).len();
            ensure!(index == next, "the noise \"{name}#{next}\" is missing");
            noise.push(&name, tensor);
        }
        Ok(noise)
    }
}

pub(super) fn inject(session: &mut TypedSimpleState, mut noise: Noise) -> TractResult<()> {
    let names = stream_names(session)?;
    let unknown: Vec<_> = noise.streams().filter(|name| !names.contains(name)).collect();
    ensure!(
        unknown.is_empty(),
        "the noise has the unknown streams {unknown:?}: the model's are {:?}",
        Vec::from_iter(&names)
    );
    visit(session, &mut |draw, state| {
        state.mode = match noise.streams.remove(draw.stream()) {
            None if noise.partial => Mode::Drawing,
            given => Mode::Injecting(given.unwrap_or_default().into()),
        };
        Ok(())
    })
}
