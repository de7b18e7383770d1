//! Numeric literals with all their digits. tract reads every float as an `f32`.

use tract_nnef::ast::{Document, LValue, Literal};
use tract_nnef::internal::*;
use tract_random_kernels::Number;

/// A number, or a rectangular array of numbers.
#[derive(PartialEq)]
pub(super) struct Numbers {
    shape: Vec<usize>,
    values: Vec<Number>,
}

impl Numbers {
    /// The numbers of an expression that holds nothing but numeric literals.
    pub(super) fn of(value: &RValue) -> Option<Numbers> {
        match value {
            RValue::Literal(Literal::Numeric(text)) => {
                Some(Numbers { shape: vec![], values: vec![text.parse().ok()?] })
            }
            RValue::Array(items) => {
                let items: Vec<_> = items.iter().map(Numbers::of).collect::<Option<_>>()?;
                let inner = items.first().map_or(&[][..], |first| &first.shape);
                items.iter().all(|item| item.shape == inner).then(|| Numbers {
                    shape: [&[items.len()], inner].concat(),
                    values: items.iter().flat_map(|item| &item.values).copied().collect(),
                })
            }
            _ => None,
        }
    }

    pub(super) fn as_scalar(&self) -> Option<Number> {
        self.shape.is_empty().then(|| self.values[0])
    }

    /// A tensor of `i64` or `u64` if one of those holds every number, and else of `f64`.
    pub(super) fn to_tensor(&self) -> TractResult<Tensor> {
        let wholes = self.values.iter().map(|number| match number {
            Number::Whole(whole) => Some(*whole),
            Number::Real(_) => None,
        });
        let signed: Option<Vec<i64>> = wholes.clone().map(|whole| whole?.try_into().ok()).collect();
        let unsigned: Option<Vec<u64>> = wholes.map(|whole| whole?.try_into().ok()).collect();
        match (signed, unsigned) {
            (Some(values), _) => Tensor::from_shape(&self.shape, &values),
            (_, Some(values)) => Tensor::from_shape(&self.shape, &values),
            _ => Tensor::from_shape(
                &self.shape,
                &Vec::from_iter(self.values.iter().map(|number| number.to_f64())),
            ),
        }
    }

    /// Whether tract would have read these numbers as this tensor.
    fn round_to(&self, tensor: &Tensor) -> bool {
        let rounded = self
            .to_tensor()
            .and_then(|exact| Ok(exact.cast_to_dt(tensor.datum_type())?.into_owned()));
        rounded.is_ok_and(|rounded| rounded == *tensor)
    }
}

/// The literal that was assigned to an identifier, directly or through other identifiers.
///
/// tract keeps only the rounded constant, and not the fragment that it is in. So this looks for the
/// assignments to that name whose numbers round to the constant, and needs them to agree.
pub(super) fn assigned_to(builder: &ModelBuilder, id: &Identifier) -> Option<Numbers> {
    let Value::Wire(wire) = builder.scopes.last()?.get(id)? else { return None };
    let (constant, document) =
        (builder.model.outlet_fact(*wire).ok()?.konst.as_ref()?, &builder.proto_model.doc);
    // In a file that tract wrote, a literal stands for the `f32` that it was printed from.
    if is_written_by_tract(document) {
        return None;
    }
    let bodies = document.fragments.iter().filter_map(|fragment| fragment.body.as_ref());
    let literals =
        bodies.chain([&document.graph_def.body]).filter_map(|body| last_literal(body, id));
    let mut fitting = literals.filter(|numbers| numbers.round_to(constant));
    fitting.next().filter(|first| fitting.all(|other| other == *first))
}

fn last_literal<'d>(body: &'d [Assignment], mut id: &'d Identifier) -> Option<Numbers> {
    for assignment in body.iter().rev() {
        match (&assignment.left, &assignment.right) {
            (LValue::Identifier(assigned), RValue::Identifier(earlier)) if assigned == id => {
                id = earlier
            }
            (LValue::Identifier(assigned), value) if assigned == id => return Numbers::of(value),
            _ => (),
        }
    }
    None
}

/// tract's writer lists its version among the model's properties.
fn is_written_by_tract(document: &Document) -> bool {
    let names_the_writer = |property: &RValue| match property {
        RValue::Tuple(pair) => pair.first() == Some(&string("tract_nnef_ser_version")),
        _ => false,
    };
    let properties =
        document.fragments.iter().filter(|fragment| fragment.decl.id.0 == "tract_core_properties");
    properties
        .flat_map(|fragment| fragment.body.iter().flatten())
        .any(|assignment| matches!(&assignment.right, RValue::Array(all) if all.iter().any(names_the_writer)))
}
