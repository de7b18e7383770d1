//! Products in which each row meets the matrices that were chosen for it.

use tract_nnef::internal::*;

use crate::limit::Limit;
use crate::tensors::elements;

/// The result `[tokens, choices, columns]` for an input `[tokens, choices or 1, depth]`. `product` gets an
/// expert's number and the rows that chose it, and multiplies them with its matrix.
pub(crate) fn route(
    x: &Tensor,
    chosen: &Tensor,
    [experts, columns, depth]: [usize; 3],
    limit: Limit,
    product: impl Fn(usize, Tensor) -> TractResult<Tensor>,
) -> TractResult<Tensor> {
    let &[tokens, choices] = chosen.shape() else { bail!("its choices must have rank 2") };
    ensure!(
        depth.min(columns) > 0 && [1, choices].iter().any(|&len| x.shape() == [tokens, len, depth]),
        "an input of the shape {:?} does not fit choices of {:?} and matrices of [{columns}, {depth}]",
        x.shape(),
        chosen.shape()
    );
    limit.check_room(DatumType::F32, &[tokens, choices, columns])?;
    let (values, chosen) = (elements::<f32>(x)?, elements::<i64>(chosen)?);
    let mut order = Vec::from_iter(0..chosen.len());
    order.sort_by_key(|&choice| chosen[choice]);
    let mut out = Tensor::zero::<f32>(&[tokens, choices, columns])?;
    let mut plain = out.try_as_plain_ram_mut()?;
    for group in order.chunk_by(|&a, &b| chosen[a] == chosen[b]) {
        let expert = usize::try_from(chosen[group[0]]).ok().filter(|&expert| expert < experts);
        let expert = expert.with_context(|| format!("there is no expert {}", chosen[group[0]]))?;
        let row = |choice: &usize| &values[choice * x.shape()[1] / choices * depth..][..depth];
        let rows = Vec::from_iter(group.iter().map(row)).concat();
        let results = product(expert, Tensor::from_shape(&[group.len(), depth], &rows)?)?;
        for (choice, result) in group.iter().zip(elements::<f32>(&results)?.chunks(columns)) {
            plain.as_slice_mut::<f32>()?[choice * columns..][..columns].copy_from_slice(result);
        }
    }
    Ok(out)
}

/// [`route`] with `f32` weights `[experts, columns, depth]`.
pub(super) fn multiply(
    x: &Tensor,
    chosen: &Tensor,
    weights: &Tensor,
    limit: Limit,
) -> TractResult<Tensor> {
    let &[experts, columns, depth] = weights.shape() else { bail!("its weights must have rank 3") };
    route(x, chosen, [experts, columns, depth], limit, |expert, rows| {
        let matrix = &elements::<f32>(weights)?[expert * columns * depth..][..columns * depth];
        let sums = elements::<f32>(&rows)?.chunks(depth).flat_map(|row| {
            matrix.chunks(depth).map(move |column| row.iter().zip(column).map(|(a, b)| a * b).sum())
        });
        Ok(tensor1::<f32>(&Vec::from_iter(sums)))
    })
}
