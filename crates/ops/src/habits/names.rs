//! The names of a model's inputs and outputs.

use tract_nnef::internal::*;

/// The property that lists the outputs' names, since one outlet may be two outputs.
pub(crate) const OUTPUT_NAMES: &str = "tract_random.outputs";

/// The names of a model's inputs, in order.
pub fn input_names(model: &TypedModel) -> Vec<String> {
    model.inputs.iter().map(|input| model.node(input.node).name.clone()).collect()
}

/// The names of a model's outputs, in order: each one's label, or else its node's name.
pub fn output_names(model: &TypedModel) -> Vec<String> {
    let listed = model
        .properties
        .get(OUTPUT_NAMES)
        .and_then(|names| names.as_plain_ram()?.as_slice::<String>().ok());
    let listed = listed.filter(|names| names.len() == model.outputs.len());
    let labels: Vec<_> = model.outputs.iter().map(|output| model.outlet_label(*output)).collect();
    // The optimiser drops labels, and moves one output's over another's. The stored list
    // then gives the names. But while all labels are there they win, since the caller may have
    // reordered the outputs.
    let is_complete =
        listed.is_some_and(|names| names.iter().all(|name| labels.contains(&Some(name))));
    let name =
        |(position, output): (usize, &OutletId)| match (listed, labels[position], output.slot) {
            (Some(names), label, _)
                if !is_complete
                    && label.is_none_or(|label| names.iter().any(|name| name == label)) =>
            {
                names[position].clone()
            }
            (_, Some(label), _) => label.to_owned(),
            (_, None, 0) => model.node(output.node).name.clone(),
            (_, None, slot) => format!("{}:{slot}", model.node(output.node).name),
        };
    model.outputs.iter().enumerate().map(name).collect()
}

/// Names the outputs so that the names outlast optimisation. Other outlets lose their labels, which
/// tract would move over an output's when it removes a node.
pub fn set_output_names(model: &mut TypedModel, names: &[String]) -> TractResult<()> {
    ensure!(
        names.len() == model.outputs.len(),
        "{} names were given for {} outputs",
        names.len(),
        model.outputs.len()
    );
    model.outlet_labels = model.outputs.iter().copied().zip(names.iter().cloned()).collect();
    model.properties.insert(OUTPUT_NAMES.into(), rctensor1(names));
    Ok(())
}
