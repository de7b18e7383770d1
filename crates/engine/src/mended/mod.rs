//! Evaluates tract's ops where tract is wrong, or gives other bits on other processors. docs/importer.md lists each fault.

mod cells;
mod functions;
mod layers;
mod maxima;
mod reductions;
mod rows;
mod spectra;

use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::array::CumSum;
use tract_nnef::tract_core::ops::binary::{BinMiniOp, TypedBinOp};
use tract_nnef::tract_core::ops::cnn::{Conv, Deconv, MaxPool, SumPool};
use tract_nnef::tract_core::ops::einsum::EinSum;
use tract_nnef::tract_core::ops::element_wise::ElementWiseOp;
use tract_nnef::tract_core::ops::fft::{Fft, Stft};
use tract_nnef::tract_core::ops::gru_cell::GruEpilogue;
use tract_nnef::tract_core::ops::lstm_cell::LstmEpilogue;
use tract_nnef::tract_core::ops::math::{Div, Max, Min, Pow, Rem};
use tract_nnef::tract_core::ops::matmul::pack::OptMatMulPack;
use tract_nnef::tract_core::ops::nn::{GridSample, GroupNorm, LayerNorm, Reduce, RmsNorm, Softmax};

pub(crate) use self::functions::of as function;
use crate::convolution::geometry;
use crate::limit::Limit;
use crate::ops::arithmetic::{Greatest, Least, Power, Quotient, Remainder};

/// The outputs of an op, or `None` if tract's own evaluation is right for these inputs.
type Remedy =
    fn(&dyn TypedOp, &EvalContext, &mut TVec<TValue>) -> TractResult<Option<TVec<TValue>>>;

/// How one op is evaluated.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Mended {
    remedy: Option<Remedy>,
    /// Whether it does arithmetic. That is done in `f32` for `f16`, whose sums overflow and stall.
    computes: bool,
}

impl Mended {
    pub(crate) fn of(op: &dyn TypedOp) -> Self {
        let remedy: Option<Remedy> = match op {
            _ if op.downcast_ref().is_some_and(|op| function(op).is_some()) => {
                Some(functions::apply)
            }
            _ if op.downcast_ref().is_some_and(|op| exact_binary(op, DatumType::I64).is_some()) => {
                Some(binary)
            }
            _ if op.downcast_ref().is_some_and(|op| exact_binary(op, DatumType::F32).is_some()) => {
                Some(binary)
            }
            _ if op.is::<Reduce>() => Some(reductions::reduce),
            _ if op.is::<Softmax>() => Some(rows::softmax),
            _ if op.is::<LayerNorm>() || op.is::<RmsNorm>() || op.is::<GroupNorm>() => {
                Some(rows::normalise)
            }
            _ if matches!(op.downcast_ref(), Some(EinSum { q_params: None, .. })) => {
                Some(layers::multiply)
            }
            _ if geometry(op).is_some() => Some(layers::convolve),
            _ if op.is::<MaxPool>() => Some(maxima::pool),
            _ if op.is::<Fft>() || op.is::<Stft>() => Some(spectra::transform),
            _ if op.is::<LstmEpilogue>() => Some(cells::lstm_cell),
            _ if op.is::<GruEpilogue>() => Some(cells::gru_cell),
            _ if op.is::<OptMatMulPack>() => Some(pack),
            _ => None,
        };
        Mended { remedy, computes: computes(op) }
    }

    pub(crate) fn has_remedy(&self) -> bool {
        self.remedy.is_some()
    }

    pub(crate) fn changes_nothing(&self) -> bool {
        self.remedy.is_none() && !self.computes
    }

    /// Evaluates the op. `took_f32` says that it was built for inputs in `f32`.
    pub(crate) fn eval(
        &self,
        op: &dyn TypedOp,
        took_f32: bool,
        ctx: &EvalContext,
        mut inputs: TVec<TValue>,
    ) -> TractResult<TVec<TValue>> {
        if self.computes
            && are_halves(inputs.iter().map(|input| (input.datum_type(), input.is_plain())))
        {
            let widen = |input: &TValue| Ok(input.cast_to::<f32>()?.into_owned().into_tvalue());
            let wide = inputs.iter().map(widen).collect::<TractResult<_>>()?;
            let outputs = self.eval(&*in_f32(op), took_f32, ctx, wide)?;
            let gives_f32 =
                op.downcast_ref::<EinSum>().is_some_and(|op| op.operating_dt == DatumType::F32);
            return if gives_f32 && !took_f32 { Ok(outputs) } else { narrowed(outputs) };
        }
        if inputs.iter().any(|input| input.len() == 0)
            && let Some(outputs) = without_work(op, &inputs, Limit::of(ctx))?
        {
            return Ok(outputs);
        }
        match self.remedy.map(|remedy| remedy(op, ctx, &mut inputs)).transpose()?.flatten() {
            Some(outputs) => Ok(outputs),
            None => op.eval(ctx, inputs),
        }
    }
}

/// Whether the op does arithmetic in its inputs' type.
pub(crate) fn computes(op: &dyn TypedOp) -> bool {
    matches!(op.downcast_ref(), Some(TypedBinOp(_, None)))
        || matches!(op.downcast_ref(), Some(ElementWiseOp(_, None)))
        || op.is::<EinSum>()
        || op.is::<Conv>()
        || op.is::<Deconv>()
        || op.is::<MaxPool>()
        || op.is::<SumPool>()
        || op.is::<Reduce>()
        || op.is::<CumSum>()
        || op.is::<Softmax>()
        || op.is::<LayerNorm>()
        || op.is::<RmsNorm>()
        || op.is::<GroupNorm>()
        || op.is::<GridSample>()
        || op.is::<Fft>()
        || op.is::<Stft>()
        || op.is::<LstmEpilogue>()
        || op.is::<GruEpilogue>()
}

/// Whether all are plain tensors of `f16`, given each one's type and whether it is plain.
pub(crate) fn are_halves(mut inputs: impl Iterator<Item = (DatumType, bool)>) -> bool {
    inputs.all(|input| input == (DatumType::F16, true))
}

/// The op that does the same to `f32`.
pub(crate) fn in_f32(op: &dyn TypedOp) -> Box<dyn TypedOp> {
    match op.downcast_ref::<EinSum>() {
        Some(op) => Box::new(EinSum { operating_dt: DatumType::F32, ..op.clone() }),
        None => tract_nnef::tract_core::dyn_clone::clone_box(op),
    }
}

/// The values, with `f16` in the place of `f32`.
pub(crate) fn narrowed(values: TVec<TValue>) -> TractResult<TVec<TValue>> {
    let narrow = |value: TValue| match value.datum_type() {
        DatumType::F32 => Ok(value.cast_to::<f16>()?.into_owned().into_tvalue()),
        _ => Ok(value),
    };
    values.into_iter().map(narrow).collect()
}

/// The facts of an op's outputs for these inputs, if they can be told beforehand.
pub(crate) fn result_facts(
    op: &dyn TypedOp,
    inputs: &[TValue],
) -> TractResult<Option<TVec<TypedFact>>> {
    rule_if!(inputs.iter().all(|input| input.is_plain()) && !op.mints_runtime_symbols());
    // A short list, such as the scales of a Resize, may decide the shape.
    let fact = |input: &TValue| match input.rank() < 2 && input.len() <= 16 {
        true => TypedFact::try_from(input.clone().into_arc_tensor()),
        false => Ok(TypedFact::shape_and_dt_of(input)),
    };
    let given = inputs.iter().map(fact).collect::<TractResult<Vec<_>>>()?;
    // An op that holds symbols may refuse facts without them.
    Ok(op.output_facts(&Vec::from_iter(&given)).ok())
}

/// The outputs, if they are empty or are sums of no products. Many of tract's ops panic on those.
fn without_work(
    op: &dyn TypedOp,
    inputs: &[TValue],
    limit: Limit,
) -> TractResult<Option<TVec<TValue>>> {
    rule_if_some!(facts = result_facts(op, inputs)?);
    let is_product = op.downcast_ref::<EinSum>().is_some_and(|op| op.q_params.is_none());
    let mut outputs = tvec![];
    for fact in &facts {
        rule_if_some!(shape = fact.shape.as_concrete().filter(|_| fact.is_plain()));
        rule_if!(is_product || shape.contains(&0));
        limit.check_room(fact.datum_type, shape)?;
        outputs.push(Tensor::zero_dt(fact.datum_type, shape)?.into_tvalue());
    }
    Ok(Some(outputs))
}

/// Our form of a binary op that drops NaN, calls the system's mathematics, or panics when an integer is divided by zero.
fn exact_binary(op: &TypedBinOp, datum_type: DatumType) -> Option<Box<dyn BinMiniOp>> {
    let (TypedBinOp(op, None), is_float) = (op, datum_type.is_float()) else { return None };
    let is_integer = datum_type.is_integer() && !datum_type.is_quantized();
    Some(match op {
        _ if is_float && op.is::<Min>() => Box::new(Least),
        _ if is_float && op.is::<Max>() => Box::new(Greatest),
        _ if is_float && op.is::<Pow>() => Box::new(Power),
        _ if is_integer && op.is::<Div>() => Box::new(Quotient),
        _ if is_integer && op.is::<Rem>() => Box::new(Remainder),
        _ => return None,
    })
}

fn binary(
    op: &dyn TypedOp,
    _: &EvalContext,
    inputs: &mut TVec<TValue>,
) -> TractResult<Option<TVec<TValue>>> {
    let datum_type = inputs[0].datum_type();
    rule_if!(inputs[1].datum_type() == datum_type);
    rule_if_some!(exact = op.downcast_ref().and_then(|op| exact_binary(op, datum_type)));
    TypedBinOp(exact, None).eval_out_of_plan(std::mem::take(inputs))
}

/// tract reuses a packed operand's buffer from run to run, and fails at that if it is empty.
fn pack(
    op: &dyn TypedOp,
    _: &EvalContext,
    inputs: &mut TVec<TValue>,
) -> TractResult<Option<TVec<TValue>>> {
    rule_if!(inputs[0].len() == 0);
    op.eval_out_of_plan(std::mem::take(inputs))
}
