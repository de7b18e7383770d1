use serde::{Deserialize, Serialize};
use tract_nnef::internal::*;
use tract_nnef::tract_core::ndarray::Axis;
use tract_nnef::tract_core::ops::nn::{Reduce, Reducer};

/// What a [`Reduction`] gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reduced {
    /// The maximum of floats.
    Max,
    /// The minimum of floats.
    Min,
    /// The sum.
    Sum,
}

/// Runs tract's reduction, except where that is wrong.
///
/// tract sums integers in 32 bits, and panics on a sum of nothing. Its maximum starts from the
/// lowest finite number, and so gives that for a row that is empty or all `-inf`, such as a fully
/// masked one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reduction {
    /// The axes, in ascending order. They are kept, with length 1.
    pub axes: TVec<usize>,
    /// What it gives.
    pub to: Reduced,
}

impl Reduction {
    /// tract's op.
    pub fn stock(&self) -> Reduce {
        let reducer = match self.to {
            Reduced::Max => Reducer::Max,
            Reduced::Min => Reducer::Min,
            Reduced::Sum => Reducer::Sum,
        };
        Reduce::new(self.axes.clone(), reducer)
    }

    fn by_tract(&self, input: &TValue) -> TractResult<TValue> {
        Ok(self.stock().eval(&EvalContext::out_of_plan(), tvec![input.clone()])?.remove(0))
    }

    fn sum(&self, input: &TValue) -> TractResult<TValue> {
        if input.datum_type().is_integer() {
            return self.wrapping_sum(input);
        }
        if input.len() > 0 {
            return self.by_tract(input);
        }
        let mut shape = input.shape().to_vec();
        self.axes.iter().for_each(|&axis| shape[axis] = 1);
        Ok(Tensor::zero_dt(input.datum_type(), &shape)?.into_tvalue())
    }

    /// Every integer type wraps around as the low bits of an `i64` do.
    fn wrapping_sum(&self, input: &TValue) -> TractResult<TValue> {
        let mut sums = input.cast_to::<i64>()?.into_owned().into_plain_array::<i64>()?;
        for &axis in &self.axes {
            sums = sums
                .fold_axis(Axis(axis), 0i64, |sum, &next| sum.wrapping_add(next))
                .insert_axis(Axis(axis));
        }
        Ok(sums.into_tensor().cast_to_dt(input.datum_type())?.into_owned().into_tvalue())
    }

    fn extreme<T: Datum + num_traits::Float>(&self, input: &TValue) -> TractResult<TValue> {
        let (finite_start, start, better): (_, _, fn(T, T) -> T) = match self.to {
            Reduced::Max => (T::min_value(), T::neg_infinity(), T::max),
            _ => (T::max_value(), T::infinity(), T::min),
        };
        if input.len() > 0 {
            let fast = self.by_tract(input)?;
            if !fast.try_as_plain_ram()?.as_slice::<T>()?.contains(&finite_start) {
                return Ok(fast);
            }
        }
        let mut values = input.to_plain_array_view::<T>()?.into_owned();
        for &axis in &self.axes {
            values = values
                .fold_axis(Axis(axis), start, |&best, &next| better(best, next))
                .insert_axis(Axis(axis));
        }
        Ok(values.into_tvalue())
    }
}

impl Op for Reduction {
    fn name(&self) -> StaticName {
        "Reduction".into()
    }

    op_as_typed_op!();
}

impl EvalOp for Reduction {
    op_out_of_plan!();

    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        Ok(tvec![match self.to {
            Reduced::Sum => self.sum(&inputs[0]),
            _ => dispatch_floatlike!(Self::extreme(inputs[0].datum_type())(self, &inputs[0])),
        }?])
    }
}

impl TypedOp for Reduction {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        ensure!(
            inputs.len() == 1 && self.axes.iter().all(|&axis| axis < inputs[0].rank()),
            "it takes one tensor that has the axes {:?}",
            self.axes
        );
        self.stock().output_facts(inputs)
    }

    fn axes_mapping(
        &self,
        inputs: &[&TypedFact],
        outputs: &[&TypedFact],
    ) -> TractResult<AxesMapping> {
        self.stock().axes_mapping(inputs, outputs)
    }

    fn change_axes(
        &self,
        model: &TypedModel,
        node: &TypedNode,
        _: InOut,
        change: &AxisOp,
    ) -> TractResult<Option<AxisChangeConsequence>> {
        let axes: Option<TVec<usize>> =
            self.axes.iter().map(|&axis| change.transform_axis(axis)).collect();
        rule_if_some!(mut axes = axes);
        axes.sort();
        let op = Box::new(Reduction { axes, to: self.to });
        Ok(Some(AxisChangeConsequence::new(model, node, Some(op), change)))
    }

    as_op!();
}
