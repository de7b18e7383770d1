//! Names that NNEF cannot spell: they are replaced for writing, and restored after reading.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use tract_nnef::internal::*;
use tract_random_engine::errors::AcrossTract;

use super::text;
use crate::control_flow::bodies_mut;
use crate::habits::names::{OUTPUT_NAMES, input_names, output_names, set_output_names};

const PROPERTY: &str = "tract_random.names";

/// Words that start a literal or are keywords for tract's parser.
const LITERAL_STARTS: [&str; 3] = ["inf", "true", "false"];
const KEYWORDS: [&str; 8] =
    ["fragment", "graph", "extension", "version", "for", "if", "else", "yield"];

/// The property's contents, stored as percent-encoded JSON.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Originals {
    inputs: Vec<String>,
    outputs: Vec<String>,
    /// By the name that stands in for each.
    symbols: BTreeMap<String, String>,
    properties: BTreeMap<String, String>,
}

/// Hands out identifiers, which also serve as file names on any file system.
#[derive(Default)]
struct Identifiers {
    taken: HashSet<String>,
}

impl Identifiers {
    /// An unused identifier close to `name`. tract calls a node's further outputs `NAME_1`...
    fn claim(&mut self, name: &str, outputs: usize) -> String {
        const LONGEST: usize = 120;
        let mut base: String = name
            .chars()
            .take(LONGEST)
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
            .collect();
        let misread =
            LITERAL_STARTS.iter().any(|word| base.starts_with(word)) || KEYWORDS.contains(&&*base);
        if misread || !base.starts_with(|c: char| !c.is_ascii_digit()) {
            base.insert(0, '_');
        }
        let spellings = |id: &str| {
            (0..outputs.max(1))
                .map(|slot| {
                    if slot == 0 {
                        id.to_lowercase()
                    } else {
                        format!("{}_{slot}", id.to_lowercase())
                    }
                })
                .collect::<Vec<_>>()
        };
        let mut candidates =
            (1..).map(|copy| if copy == 1 { base.clone() } else { format!("{base}_v{copy}") });
        let id = candidates
            .find(|id| spellings(id).iter().all(|spelling| !self.taken.contains(spelling)))
            .expect("the candidates never end");
        self.taken.extend(spellings(&id));
        id
    }

    /// Renames every node, and the outputs, of a graph and of its bodies.
    fn rename(&mut self, model: &mut TypedModel) -> TractResult<()> {
        let labels = output_names(model);
        model.outlet_labels.clear();
        model.properties.remove(OUTPUT_NAMES);
        let mut named = HashSet::new();
        for input in model.inputs.clone() {
            let node = model.node_mut(input.node);
            node.name = self.claim(&node.name, 1);
            named.insert(input.node);
        }
        for (output, label) in model.outputs.clone().into_iter().zip(labels) {
            let node = model.node_mut(output.node);
            let id = if node.outputs.len() == 1
                && node.outputs[0].fact.konst.is_none()
                && named.insert(node.id)
            {
                node.name = self.claim(&label, 1);
                node.name.clone()
            } else {
                self.claim(&label, 1)
            };
            model.set_outlet_label(output, id)?;
        }
        for node in model.nodes_mut() {
            if !named.contains(&node.id) {
                node.name = self.claim(&node.name, node.outputs.len());
            }
            bodies_mut(node)?.into_iter().try_for_each(|body| self.rename(body))?;
        }
        Ok(())
    }
}

/// Gives nodes and symbols ASCII identifiers, and keeps the names of inputs, outputs and symbols in
/// a property.
pub(super) fn make_names_portable(model: &mut TypedModel) -> TractResult<()> {
    restore_names(model)?;
    let mut originals = Originals {
        inputs: input_names(model),
        outputs: output_names(model),
        ..Default::default()
    };
    // tract writes these two anew.
    model.properties.retain(|key, _| !key.starts_with("tract_nnef_"));
    model.properties.retain(|key, value| {
        let text = value
            .as_plain_ram()
            .filter(|_| value.rank() == 0)
            .and_then(|value| value.to_scalar::<String>().ok());
        let fragile = text.filter(|text| text::encode(text) != **text || text::encode(key) != *key);
        originals.properties.extend(fragile.map(|text| (key.clone(), text.clone())));
        fragile.is_none()
    });

    // A symbol shares its namespace with the tensors.
    let (mut identifiers, mut renamed) = (Identifiers::default(), HashMap::new());
    let mut symbols = model.symbols.all_symbols();
    symbols.sort_by_key(|symbol| {
        Identifiers::default().claim(&symbol.to_string(), 1) != symbol.to_string()
    });
    for symbol in symbols {
        let name = symbol.to_string();
        let id = identifiers.claim(&name, 1);
        if id != name && Identifiers::default().claim(&name, 1) != name {
            renamed.insert(symbol, model.symbols.sym(&id).into());
            originals.symbols.insert(id, name);
        }
    }
    if !renamed.is_empty() {
        *model = model.set_symbols(&renamed).without_wrappers()?;
    }
    identifiers.rename(model)?;

    let unchanged =
        originals.inputs == input_names(model) && originals.outputs == output_names(model);
    if !(unchanged && originals.symbols.is_empty() && originals.properties.is_empty()) {
        model
            .properties
            .insert(PROPERTY.into(), rctensor0(text::encode(&serde_json::to_string(&originals)?)));
    }
    Ok(())
}

/// Undoes [`make_names_portable`] for inputs, outputs, symbols and properties.
pub(super) fn restore_names(model: &mut TypedModel) -> TractResult<()> {
    let Some(property) = model.properties.remove(PROPERTY) else { return Ok(()) };
    let json = text::decode(property.try_as_plain_ram()?.to_scalar::<String>()?)?;
    let originals: Originals =
        serde_json::from_str(&json).with_context(|| format!("reading the property {PROPERTY}"))?;
    ensure!(
        (originals.inputs.len(), originals.outputs.len())
            == (model.inputs.len(), model.outputs.len()),
        "the property {PROPERTY} does not match the graph's inputs and outputs"
    );
    if !originals.symbols.is_empty() {
        let symbols = originals
            .symbols
            .iter()
            .map(|(id, name)| (model.symbols.sym(id), model.symbols.sym(name).into()));
        *model = model.set_symbols(&symbols.collect()).without_wrappers()?;
    }
    for (input, name) in model.inputs.clone().into_iter().zip(originals.inputs) {
        if let Some(holder) =
            model.node_id_by_name(&name).ok().filter(|&holder| holder != input.node)
        {
            model.node_mut(holder).name = model.unique_name(&*name).into_owned();
        }
        model.node_mut(input.node).name = name;
    }
    set_output_names(model, &originals.outputs)?;
    model
        .properties
        .extend(originals.properties.into_iter().map(|(key, text)| (key, rctensor0(text))));
    Ok(())
}
