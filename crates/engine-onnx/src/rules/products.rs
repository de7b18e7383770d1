//! Matrix products, all of which become contractions of two operands at a time.

use tract_onnx::tract_core::ops::einsum::EinSum;
use tract_onnx::tract_core::ops::nn::Reducer;
use tract_onnx::tract_hir::internal::*;
use tract_random_engine::dims;
use tract_random_engine::ops::Fitting;

use super::Rule::One;
use super::Rules;
use super::indexing::gather;
use crate::Builder;
use crate::call::Call;

pub(super) const RULES: Rules = &[
    ("MatMul", One(|b, call| matmul(b, call.input(0)?, call.input(1)?))),
    ("Gemm", One(gemm)),
    ("Einsum", One(|b, call| einsum(b, call.text("equation", "")?, &call.given()))),
];

/// A value with a label for each axis.
#[derive(Clone)]
struct Labelled {
    value: OutletId,
    labels: Vec<char>,
}

impl Labelled {
    fn new(value: OutletId, labels: &str) -> Self {
        Labelled { value, labels: labels.chars().collect() }
    }

    fn axis(&self, label: char) -> Option<usize> {
        self.labels.iter().position(|&own| own == label)
    }
}

/// Multiplies two operands, and sums over the labels that `output` lacks. Both have each of those.
fn contract(
    b: &mut Builder,
    [mut left, mut right]: [Labelled; 2],
    output: &[char],
    sums_broadcast: bool,
) -> TractResult<OutletId> {
    for (axis, &label) in left.labels.clone().iter().enumerate() {
        let Some(other) = right.axis(label) else { continue };
        let is_summed = !output.contains(&label);
        if is_summed && !sums_broadcast {
            b.agree([(&mut left.value, axis), (&mut right.value, other)])
                .context("the lengths that it sums over differ")?;
            continue;
        }
        let len = dims::broadcast(&b.dim(left.value, axis)?, &b.dim(right.value, other)?)?;
        for (value, axis) in [(&mut left.value, axis), (&mut right.value, other)] {
            if is_summed || !b.dim(*value, axis)?.is_one() {
                *value = b.fit_axes(*value, Fitting::Broadcast, [(axis, len.clone())])?;
            }
        }
    }
    let datum_type = b.datum_type(left.value);
    ensure!(datum_type == b.datum_type(right.value), "its inputs must have one type");
    let summed =
        Vec::from_iter(left.labels.iter().copied().filter(|label| !output.contains(label)));
    let is_outer = left
        .labels
        .iter()
        .zip(b.fact(left.value).shape.iter())
        .all(|(label, len)| len.is_one() || output.contains(label));
    if datum_type.is_float() && !is_outer {
        if summed.len() > 1 {
            (left, right) = (with_one_sum(b, &left, &summed)?, with_one_sum(b, &right, &summed)?);
            b.agree([
                (&mut left.value, left.labels.len() - 1),
                (&mut right.value, right.labels.len() - 1),
            ])?;
        }
        // An axis that only one operand has in full can be part of the matrix, and not a batch.
        for label in output {
            let Some((own, other)) = left.axis(*label).zip(right.axis(*label)) else { continue };
            let (operand, axis) =
                match (b.dim(left.value, own)?.is_one(), b.dim(right.value, other)?.is_one()) {
                    (true, false) => (&mut left, own),
                    (false, true) => (&mut right, other),
                    _ => continue,
                };
            operand.value = b.squeeze(operand.value, &[axis])?;
            operand.labels.remove(axis);
        }
        let text = |labels: &[char]| String::from_iter(labels);
        let axes =
            AxesMapping::from_strs(&[text(&left.labels), text(&right.labels)], &[text(output)])?;
        return b.wire(EinSum::new(axes, datum_type), &[left.value, right.value]);
    }
    // An outer product needs no kernel. tract's accumulate all integers in 32 bits, and take few types.
    let all = [output, &summed].concat();
    let (left, right) = (arrange(b, &left, &all)?, arrange(b, &right, &all)?);
    let (products, axes) = (b.mul(left, right)?, Vec::from_iter(output.len()..all.len()));
    let sums = if is_outer { products } else { b.reduce(products, &axes, Reducer::Sum)? };
    b.squeeze(sums, &axes)
}

/// An operand whose last axis holds all those that are summed over, under the label of the first. That fixes the order
/// of the sum, also in NNEF.
fn with_one_sum(b: &mut Builder, operand: &Labelled, summed: &[char]) -> TractResult<Labelled> {
    let kept =
        Vec::from_iter(operand.labels.iter().copied().filter(|label| !summed.contains(label)));
    let arranged = arrange(b, operand, &[&kept, summed].concat())?;
    let value = b.merge_axes(arranged, kept.len()..operand.labels.len())?;
    Ok(Labelled { value, labels: [&kept, &summed[..1]].concat() })
}

/// An operand with its axes in this order, and an axis of length 1 for each label that it lacks.
fn arrange(b: &mut Builder, operand: &Labelled, order: &[char]) -> TractResult<OutletId> {
    let moved = b.transpose(
        operand.value,
        &order.iter().filter_map(|&label| operand.axis(label)).collect::<Vec<_>>(),
    )?;
    b.unsqueeze(
        moved,
        &(0..order.len()).filter(|&axis| operand.axis(order[axis]).is_none()).collect::<Vec<_>>(),
    )
}

pub(super) fn matmul(b: &mut Builder, left: OutletId, right: OutletId) -> TractResult<OutletId> {
    let ranks = [b.rank(left), b.rank(right)];
    ensure!(
        ranks.iter().all(|rank| (1..=12).contains(rank)),
        "its inputs must have ranks from 1 to 12"
    );
    let batch = &"abcdefghij"[..ranks[0].max(ranks[1]).saturating_sub(2)];
    let labels = |rank: usize, matrix: &str| {
        if rank == 1 { "k".into() } else { format!("{}{matrix}", &batch[batch.len() + 2 - rank..]) }
    };
    let rows_and_columns =
        ['m', 'n'].into_iter().zip(ranks).filter(|&(_, rank)| rank > 1).map(|(label, _)| label);
    let operands = [
        Labelled::new(left, &labels(ranks[0], "mk")),
        Labelled::new(right, &labels(ranks[1], "kn")),
    ];
    contract(b, operands, &batch.chars().chain(rows_and_columns).collect::<Vec<_>>(), false)
}

fn gemm(b: &mut Builder, call: &Call) -> TractResult<OutletId> {
    let [left, right] = call.required()?;
    ensure!(b.rank(left) == 2 && b.rank(right) == 2, "A and B must have rank 2");
    // Before opset 7, C broadcast only if this said so.
    call.flag("broadcast", false)?;
    let left = Labelled::new(left, if call.flag("transA", false)? { "km" } else { "mk" });
    let right = Labelled::new(right, if call.flag("transB", false)? { "nk" } else { "kn" });
    let scaled = |b: &mut Builder, x, factor: f32| {
        if factor == 1.0 { Ok(x) } else { b.mul(x, f64::from(factor)) }
    };
    let product = contract(b, [left, right], &['m', 'n'], false)?;
    let product = scaled(b, product, call.float("alpha", 1.0)?)?;
    match (call.optional(2), call.float("beta", 1.0)?) {
        (Some(bias), beta) if beta != 0.0 => {
            scaled(b, bias, beta).and_then(|bias| b.add(product, bias))
        }
        _ => Ok(product),
    }
}

/// The labels of each input and of the output, with a new label for each axis of an ellipsis.
fn parse(equation: &str, ranks: &[usize]) -> TractResult<(Vec<Vec<char>>, Vec<char>)> {
    let equation = equation.replace(char::is_whitespace, "").replace("...", "*");
    let (inputs, output) = equation
        .split_once("->")
        .map_or((&*equation, None), |(inputs, output)| (inputs, Some(output)));
    let terms: Vec<&str> = inputs.split(',').collect();
    let is_term = |term: &str| {
        term.chars().all(|c| c.is_ascii_alphabetic() || c == '*') && term.matches('*').count() <= 1
    };
    ensure!(
        terms.len() == ranks.len() && terms.iter().copied().chain(output).all(is_term),
        "it does not fit its {} inputs",
        ranks.len()
    );
    let hidden = |term: &str, rank: usize| {
        if term.contains('*') { (rank + 1).saturating_sub(term.len()) } else { 0 }
    };
    let count = terms.iter().zip(ranks).map(|(term, &rank)| hidden(term, rank)).max().unwrap_or(0);
    let spare: String = ('a'..='z')
        .chain('A'..='Z')
        .filter(|&label| !equation.contains(label))
        .take(count)
        .collect();
    ensure!(spare.len() == count, "it has too many axes");
    let expand = |term: &str, hidden: usize| {
        term.replace('*', &spare[count - hidden..]).chars().collect::<Vec<_>>()
    };
    let labels: Vec<_> =
        terms.iter().zip(ranks).map(|(term, &rank)| expand(term, hidden(term, rank))).collect();
    ensure!(
        labels.iter().zip(ranks).all(|(labels, &rank)| labels.len() == rank),
        "it does not fit the ranks {ranks:?}"
    );
    let single = ('A'..='Z').chain('a'..='z').filter(|&label| inputs.matches(label).count() == 1);
    let output = output
        .map_or_else(|| spare.chars().chain(single).collect(), |output| expand(output, count));
    let is_new = |(axis, label): (usize, &char)| {
        !output[..axis].contains(label) && labels.iter().any(|labels| labels.contains(label))
    };
    ensure!(
        output.iter().enumerate().all(is_new),
        "its output has a label twice, or one that no input has"
    );
    Ok((labels, output))
}

/// Takes the diagonal wherever an operand has a label twice.
fn without_repeats(b: &mut Builder, mut operand: Labelled) -> TractResult<Labelled> {
    while let Some(second) =
        (0..operand.labels.len()).find(|&axis| operand.axis(operand.labels[axis]) != Some(axis))
    {
        let first = operand.axis(operand.labels[second]).expect("it has this label");
        let len = b.dim(operand.value, first)?;
        let square = b.fit(operand.value, second, &len)?;
        let square = b.move_axis(square, second, first + 1)?;
        let (flat, steps) = (b.merge_axes(square, first..first + 2)?, b.positions(&len)?);
        let stride = b.dim_as(&(len + 1), DatumType::I64)?;
        let diagonal = b.mul(steps, stride)?;
        operand.value = gather(b, flat, diagonal, first)?;
        operand.labels.remove(second);
    }
    Ok(operand)
}

/// Sums over the labels that `is_needed` rejects.
fn summed(
    b: &mut Builder,
    operand: Labelled,
    is_needed: impl Fn(char) -> bool,
) -> TractResult<Labelled> {
    let axes: Vec<_> =
        (0..operand.labels.len()).filter(|&axis| !is_needed(operand.labels[axis])).collect();
    let sums = b.reduce(operand.value, &axes, Reducer::Sum)?;
    Ok(Labelled {
        value: b.squeeze(sums, &axes)?,
        labels: operand.labels.into_iter().filter(|&label| is_needed(label)).collect(),
    })
}

pub(super) fn einsum(
    b: &mut Builder,
    equation: &str,
    inputs: &[OutletId],
) -> TractResult<OutletId> {
    let ranks: Vec<_> = inputs.iter().map(|&input| b.rank(input)).collect();
    let (labels, output) =
        parse(equation, &ranks).with_context(|| format!("the equation {equation:?}"))?;
    let mut pending = Vec::new();
    for (&value, labels) in inputs.iter().zip(labels).rev() {
        pending.push(without_repeats(b, Labelled { value, labels })?);
    }
    let mut result = pending.pop().context("it has no inputs")?;
    while let Some(next) = pending.pop() {
        let is_kept = |label: char| {
            output.contains(&label) || pending.iter().any(|later| later.axis(label).is_some())
        };
        let left = summed(b, result, |label| is_kept(label) || next.axis(label).is_some())?;
        let right = summed(b, next, |label| is_kept(label) || left.axis(label).is_some())?;
        let own = left
            .labels
            .iter()
            .chain(right.labels.iter().filter(|&&label| left.axis(label).is_none()));
        let labels: Vec<char> = if pending.is_empty() {
            output.clone()
        } else {
            own.copied().filter(|&label| is_kept(label)).collect()
        };
        result = Labelled { value: contract(b, [left, right], &labels, true)?, labels };
    }
    let result = summed(b, result, |label| output.contains(&label))?;
    arrange(b, &result, &output)
}

#[cfg(test)]
mod tests {
    use crate::testing::*;

    #[test]
    fn gemm_takes_a_bias_in_every_float_type() -> TractResult<()> {
        for datum_type in [DatumType::F16, DatumType::F32, DatumType::F64] {
            let filled =
                |value: f32| tensor2(&[[value; 2]; 2]).cast_to_dt(datum_type).map(Cow::into_owned);
            let gemm = node("Gemm", &["x", "x", "bias"], &["y"]).float("beta", 0.5);
            let graph =
                Graph::of(gemm).input("x", datum_type, "2,2").constant("bias", filled(4.0)?);
            assert_eq!(first_output(&graph, &[filled(1.0)?])?, filled(4.0)?);
        }
        Ok(())
    }
}
