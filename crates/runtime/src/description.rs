//! What a model takes, gives and draws.

use std::collections::BTreeMap;
use std::fmt;

use tract_nnef::internal::*;
use tract_random::internal::{DrawInternals, OnnxOp, shared_seeds, takes_seed_input};

use tract_random::{StreamInfo, input_names, output_names, streams};
use tract_random_compat::{Imitation, torch_warnings};
use tract_random_engine::errors::{Dim, Remedy};

use crate::error::{Warning, WarningKind};
use crate::files::Files;

/// The name, type and shape of an input or an output. It displays like `f32 [batch, 4]`.
#[derive(Debug, Clone)]
pub struct TensorInfo {
    name: String,
    shape: Vec<Dim>,
    pub(crate) fact: TypedFact,
    /// A symbol's name lives only as long as its scope.
    _scope: SymbolScope,
}

impl TensorInfo {
    /// The name that the model's file gives it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of its elements.
    pub fn datum_type(&self) -> DatumType {
        if self.fact.datum_type.is_tdim() { DatumType::I64 } else { self.fact.datum_type }
    }

    /// Its shape. Where only a run tells an output's length, this is what the file declares.
    pub fn shape(&self) -> &[Dim] {
        &self.shape
    }
}

impl fmt::Display for TensorInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dims: Vec<_> = self.fact.shape.iter().map(TDim::to_string).collect();
        write!(f, "{} [{}]", type_name(self.datum_type()), dims.join(", "))
    }
}

/// The name of a type in messages, such as `f32`.
pub fn type_name(datum_type: DatumType) -> String {
    format!("{datum_type:?}").to_lowercase()
}

/// One random node. It displays as a line that also has its parameters.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RandomNode {
    /// Its output, under the name of its stream.
    pub output: TensorInfo,
    /// The name of its distribution.
    pub distribution: &'static str,
    /// The name of its generator.
    pub generator: String,
    /// Its own seed, which counts when neither the request nor the session has one.
    pub seed: Option<tract_random::Seed>,
    /// Whether it stands in a Loop or a Scan, and so may draw several times in a request.
    pub repeats: bool,
    line: String,
}

impl fmt::Display for RandomNode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.line)
    }
}

impl RandomNode {
    fn new(info: &StreamInfo, output: TensorInfo) -> Self {
        let draw = info.draw;
        let seed = match draw.followed_seed() {
            _ if draw.has_seed_input() => "from an input".into(),
            Some(seed) => seed.to_string(),
            None => "none".into(),
        };
        let axis = draw.time_axis().map(|axis| format!(", time axis {axis}")).unwrap_or_default();
        let place = match (info.repeats, info.in_body) {
            (true, _) => ", in a Scan or a Loop",
            (false, true) => ", in an If",
            (false, false) => "",
        };
        let (stream, law, generator) = (draw.stream(), draw.law(), draw.generator_name());
        RandomNode {
            line: format!(
                "stream {stream:?}: {law}, {output}, seed {seed}, {generator}{axis}{place}"
            ),
            output,
            distribution: draw.distribution().name(),
            generator: generator.into(),
            seed: draw.followed_seed(),
            repeats: info.repeats,
        }
    }
}

/// What a model's files say and a typed model does not keep.
#[derive(Default)]
pub(crate) struct Declared {
    pub(crate) shapes: HashMap<String, Vec<Dim>>,
    pub(crate) texts: Vec<(&'static str, String)>,
    pub(crate) files: Files,
}

/// A model's inputs, outputs, random nodes and metadata. It displays as a line for each
/// input, output and random node.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Description {
    /// The inputs, in the file's order.
    pub inputs: Vec<TensorInfo>,
    /// The outputs, in the file's order.
    pub outputs: Vec<TensorInfo>,
    /// The random nodes that the outputs depend on, in the file's order where that is known.
    pub random_nodes: Vec<RandomNode>,
    /// The fields of an ONNX file that are set, such as `producer_name` and `graph_name`, and its
    /// own entries as `metadata_props.KEY`.
    pub metadata: BTreeMap<String, String>,
    /// What a user who comes from another engine should be told before running the model.
    pub warnings: Vec<Warning>,
    /// Why it cannot answer a request without noise, if so.
    pub no_noise_refusal: Option<String>,
    /// The files that it was read from.
    pub(crate) files: Files,
    pub(crate) shared_seeds: Vec<Warning>,
    pub(crate) takes_seed_input: bool,
}

impl Description {
    pub(crate) fn new(model: &TypedModel, declared: &Declared) -> TractResult<Self> {
        // The symbols that the importer made up for open dimensions mean nothing to a user.
        let mut named = Vec::new();
        for (name, input) in input_names(model).iter().zip(&model.inputs) {
            for (axis, dim) in model.outlet_fact(*input)?.shape.iter().enumerate() {
                if declared.shapes.get(name).and_then(|dims| dims.get(axis)) != Some(&Dim::Unknown)
                {
                    named.extend(dim.symbols());
                }
            }
        }
        let info = |name: &str, fact: &TypedFact| {
            let hints = declared.shapes.get(name).filter(|dims| dims.len() == fact.rank());
            let dim =
                |(axis, dim): (usize, &TDim)| match (dim.to_usize(), hints.map(|dims| &dims[axis]))
                {
                    (Ok(len), _) => Dim::Fixed(len),
                    (_, Some(hint @ Dim::Named(_))) => hint.clone(),
                    _ if dim.symbols().iter().all(|symbol| named.contains(symbol)) => {
                        Dim::Named(dim.to_string())
                    }
                    (_, hint) => hint.cloned().unwrap_or(Dim::Unknown),
                };
            TensorInfo {
                name: name.into(),
                shape: fact.shape.iter().enumerate().map(dim).collect(),
                fact: fact.without_value(),
                _scope: model.symbols.clone(),
            }
        };
        let infos = |names: Vec<String>, outlets: &[OutletId]| {
            let of =
                |(name, outlet): (&String, &OutletId)| Ok(info(name, model.outlet_fact(*outlet)?));
            names.iter().zip(outlets).map(of).collect::<TractResult<_>>()
        };
        let streams = streams(model)?;
        let node =
            |stream: &StreamInfo| RandomNode::new(stream, info(stream.draw.stream(), stream.fact));
        Ok(Description {
            inputs: infos(input_names(model), &model.inputs)?,
            outputs: infos(output_names(model), &model.outputs)?,
            random_nodes: streams.iter().map(node).collect(),
            metadata: metadata(model, declared),
            warnings: bernoulli_warning(&streams)
                .into_iter()
                .chain(torch_warnings(model).into_iter().map(|problem| Warning {
                    kind: WarningKind::RewrittenSampler,
                    problem,
                    remedy: None,
                }))
                .collect(),
            no_noise_refusal: None,
            files: declared.files.clone(),
            shared_seeds: shared_seeds(&streams)
                .iter()
                .map(|group| shared_seed_warning(group))
                .collect(),
            takes_seed_input: takes_seed_input(model),
        })
    }

    /// The input that holds the seed, if the model takes its seed that way.
    pub fn seed_input(&self) -> Option<&TensorInfo> {
        self.inputs.last().filter(|_| self.takes_seed_input)
    }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (kind, infos) in [("input", &self.inputs), ("output", &self.outputs)] {
            infos.iter().try_for_each(|info| writeln!(f, "{kind} {:?}: {info}", info.name))?;
        }
        let count = self.random_nodes.len();
        writeln!(f, "{count} random node{}", if count == 1 { "" } else { "s" })?;
        self.random_nodes.iter().try_for_each(|node| writeln!(f, "{node}"))
    }
}

fn metadata(model: &TypedModel, declared: &Declared) -> BTreeMap<String, String> {
    let stored = model.properties.iter().filter_map(|(key, value)| {
        let text = value.cast_to::<String>().ok()?;
        let text = text.try_as_plain_ram().ok()?.to_scalar::<String>().ok()?.clone();
        Some((key.strip_prefix("onnx.")?.to_owned(), text))
    });
    let of_graph = declared.texts.iter().filter(|(_, text)| !text.is_empty());
    stored.chain(of_graph.map(|(key, text)| (key.to_string(), text.clone()))).collect()
}

fn shared_seed_warning(group: &[&tract_random::Draw]) -> Warning {
    let names: Vec<_> = group.iter().map(|draw| draw.stream()).collect();
    let seed = group[0].seed().map(|seed| seed.to_string()).unwrap_or_default();
    Warning {
        kind: WarningKind::SharedSeed,
        problem: format!(
            "the streams {names:?} share the seed {seed}, so they draw the same noise"
        ),
        remedy: Some(Remedy::GiveSeed),
    }
}

/// What to tell the user of a model whose noise has another law in ONNX Runtime.
fn bernoulli_warning(streams: &[StreamInfo]) -> Option<Warning> {
    let standard = streams.iter().filter(|info| {
        info.draw.provenance().onnx_op == Some(OnnxOp::Bernoulli)
            && !info.draw.provenance().is_reversed
    });
    // Who asks for PyTorch's numbers has said which meaning is wanted.
    let standard = standard.filter(|info| info.draw.generator_name() != Imitation::Torch.name());
    let names: Vec<_> = standard.map(|info| info.draw.stream()).collect();
    (!names.is_empty()).then(|| Warning { kind: WarningKind::ReversedBernoulli,
 problem: format!("we and ONNX Runtime disagree on the Bernoulli nodes {names:?}: they give 1 with probability p, as the standard's text says and PyTorch means, and in ONNX Runtime with 1 - p. The model may rely on that"),
 remedy: Some(Remedy::UseGenerator(Imitation::OnnxRuntime.name())) })
}
