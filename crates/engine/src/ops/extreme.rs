use tract_nnef::internal::*;
use tract_nnef::tract_core::ndarray::Axis;
use tract_nnef::tract_core::ops::nn::{Reduce, Reducer};

/// The maximum or minimum of floats along some axes.
///
/// tract starts from the most extreme finite number, and so gives that for a row that is empty or
/// all infinite, such as a fully masked one. This op runs tract's, and redoes only such a result.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Extreme {
    /// The axes, in ascending order. They are kept, with length 1.
    pub axes: TVec<usize>,
    /// Whether it gives the maximum.
    pub largest: bool,
}

impl Extreme {
    /// tract's op.
    pub fn stock(&self) -> Reduce {
        Reduce::new(self.axes.clone(), if self.largest { Reducer::Max } else { Reducer::Min })
    }

    fn reduce<T: Datum + num_traits::Float>(&self, input: &TValue) -> TractResult<TValue> {
        let (finite_start, start) = match self.largest {
            true => (T::min_value(), T::neg_infinity()),
            false => (T::max_value(), T::infinity()),
        };
        if input.len() > 0 {
            let fast = self.stock().eval(&EvalContext::out_of_plan(), tvec![input.clone()])?;
            if !fast[0].try_as_plain_ram()?.as_slice::<T>()?.contains(&finite_start) {
                return Ok(fast[0].clone());
            }
        }
        let better =
            |best: &T, next: &T| if self.largest { best.max(*next) } else { best.min(*next) };
        let mut values = input.to_plain_array_view::<T>()?.into_owned();
        for &axis in &self.axes {
            values = values.fold_axis(Axis(axis), start, better).insert_axis(Axis(axis));
        }
        Ok(values.into_tvalue())
    }
}

impl Op for Extreme {
    fn name(&self) -> StaticName {
        "Extreme".into()
    }

    op_as_typed_op!();
}

impl EvalOp for Extreme {
    op_out_of_plan!();

    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        Ok(tvec![dispatch_floatlike!(Self::reduce(inputs[0].datum_type())(self, &inputs[0]))?])
    }
}

impl TypedOp for Extreme {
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
        let op = Box::new(Extreme { axes, largest: self.largest });
        Ok(Some(AxisChangeConsequence::new(model, node, Some(op), change)))
    }

    as_op!();
}
