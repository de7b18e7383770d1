//! Checks tract's matrix multiplication, exactly, on random GEMM problems.
//!
//!     cargo run --release --example check_matmul

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::einsum::EinSum;
use tract_random::kernels::ndarray::{Array3, Zip, s};
use tract_random::kernels::testdata::{
    GemmProblem, GemmProblems, MatrixLayout, SmallIntegers, copy,
};

const PROBLEMS: usize = 40;
const LARGEST: usize = 200;

/// A padded operand, and the tight copy of it that tract takes. A transposed one stays transposed.
fn operand(layout: &MatrixLayout, seed: u64) -> TractResult<(Vec<f32>, Tensor)> {
    let mut buffer = vec![f32::NAN; layout.buffer_len()];
    SmallIntegers::new(seed).with_alternating_signs().fill(layout.view_mut(&mut buffer)?)?;
    let stored =
        layout.view(&buffer)?.permuted_axes(if layout.transposed { [0, 2, 1] } else { [0, 1, 2] });
    let mut tight = Array3::zeros(stored.dim());
    copy(stored, tight.view_mut())?;
    Ok((buffer, tight.into_tensor()))
}

/// `A B + beta C`, by tract.
fn by_tract(problem: &GemmProblem, operands: [Tensor; 3]) -> TractResult<TValue> {
    let mut model = TypedModel::default();
    let mut sources = tvec![];
    for (name, operand) in ["a", "b", "c"].into_iter().zip(&operands) {
        sources.push(model.add_source(name, f32::fact(operand.shape()))?);
    }
    let axes = format!(
        "{},{}->bmn",
        if problem.a.transposed { "bkm" } else { "bmk" },
        if problem.b.transposed { "bnk" } else { "bkn" }
    );
    let product =
        model.wire_node("product", EinSum::new(axes.parse()?, DatumType::F32), &sources[..2])?[0];
    let beta = model.add_const("beta", tensor3(&[[[problem.beta as f32]]]))?;
    let scaled = model.wire_node("scaled", tract_core::ops::math::mul(), &[sources[2], beta])?[0];
    let sum = model.wire_node("sum", tract_core::ops::math::add(), &[product, scaled])?;
    model.select_output_outlets(&sum)?;
    Ok(model
        .into_optimized()?
        .into_runnable()?
        .run(operands.into_iter().map(TValue::from).collect())?
        .remove(0))
}

fn check(problem: &GemmProblem) -> TractResult<()> {
    let ((a, tight_a), (b, tight_b), (c, tight_c)) =
        (operand(&problem.a, 1)?, operand(&problem.b, 2)?, operand(&problem.c, 3)?);
    let (a, b, c) = (problem.a.view(&a)?, problem.b.view(&b)?, problem.c.view(&c)?);
    let expected = Zip::indexed(c).map_collect(|(batch, row, column), c| {
        a.slice(s![batch, row, ..]).dot(&b.slice(s![batch, .., column])) + problem.beta as f32 * c
    });
    ensure!(
        *by_tract(problem, [tight_a, tight_b, tight_c])? == expected.into_tensor(),
        "tract is wrong on {problem:?}"
    );
    Ok(())
}

fn main() -> TractResult<()> {
    GemmProblems::new(1)
        .with_limit(LARGEST.try_into()?)
        .take(PROBLEMS)
        .try_for_each(|problem| check(&problem))?;
    println!("tract is exact on {PROBLEMS} problems");
    Ok(())
}
