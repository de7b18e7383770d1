//! The values that a caller gives a distribution.

use std::borrow::Cow;

use ndarray::{Array, ArrayBase, ArrayView, Data, Dimension};

use crate::dtype::{Convert, Values, dtype_of, typed};
use crate::{DType, Element, Error, Number, Result};

/// A parameter of a distribution: a number, or a tensor of any [`Element`] type.
///
/// It is made by `into()` from a number, a slice, a `Vec` or an `ndarray` array. A tensor of rank 0
/// counts as a number.
#[derive(Debug, Clone)]
pub struct Parameter<'a> {
    pub(crate) contents: Contents<'a>,
    shape: Vec<usize>,
}

#[derive(Debug, Clone)]
pub(crate) enum Contents<'a> {
    Scalar(Number),
    Tensor(Values<'a>),
}

impl<'a> Parameter<'a> {
    /// A tensor from its shape and its elements in row-major order.
    pub fn tensor<T: Element>(shape: &[usize], values: impl Into<Cow<'a, [T]>>) -> Result<Self> {
        let values = values.into();
        if crate::broadcast::volume(shape)? != values.len() {
            return Err(Error::Shape(format!(
                "{} values do not make a tensor of shape {shape:?}",
                values.len()
            )));
        }
        Ok(Self::shaped(shape.to_vec(), values))
    }

    fn shaped<T: Element>(shape: Vec<usize>, values: Cow<'a, [T]>) -> Self {
        if shape.is_empty() {
            values[0].into()
        } else {
            Parameter { contents: Contents::Tensor(T::into_values(values)), shape }
        }
    }

    /// The shape, which is empty for a number.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The value, unless this is a tensor.
    pub fn as_number(&self) -> Option<Number> {
        match self.contents {
            Contents::Scalar(number) => Some(number),
            Contents::Tensor(_) => None,
        }
    }

    /// The element type, unless this is a number.
    pub fn dtype(&self) -> Option<DType> {
        match &self.contents {
            Contents::Scalar(_) => None,
            Contents::Tensor(values) => Some(typed!(Values, values, |slice| dtype_of(slice))),
        }
    }

    /// The element at a row-major offset.
    pub(crate) fn at(&self, offset: usize) -> Number {
        match &self.contents {
            Contents::Scalar(number) => *number,
            Contents::Tensor(values) => typed!(Values, values, |slice| slice[offset].number()),
        }
    }
}

impl From<Number> for Parameter<'_> {
    fn from(number: Number) -> Self {
        Parameter { contents: Contents::Scalar(number), shape: Vec::new() }
    }
}

impl<T: Element> From<T> for Parameter<'_> {
    fn from(value: T) -> Self {
        value.number().into()
    }
}

impl From<i128> for Parameter<'_> {
    fn from(value: i128) -> Self {
        Number::Whole(value).into()
    }
}

impl<'a, T: Element> From<&'a [T]> for Parameter<'a> {
    fn from(values: &'a [T]) -> Self {
        Parameter::shaped(vec![values.len()], values.into())
    }
}

impl<'a, T: Element, const N: usize> From<&'a [T; N]> for Parameter<'a> {
    fn from(values: &'a [T; N]) -> Self {
        values.as_slice().into()
    }
}

impl<'a, T: Element> From<&'a Vec<T>> for Parameter<'a> {
    fn from(values: &'a Vec<T>) -> Self {
        values.as_slice().into()
    }
}

impl<T: Element> From<Vec<T>> for Parameter<'_> {
    fn from(values: Vec<T>) -> Self {
        Parameter::shaped(vec![values.len()], Cow::Owned(values))
    }
}

impl<'a, T: Element, D: Dimension> From<ArrayView<'a, T, D>> for Parameter<'a> {
    fn from(view: ArrayView<'a, T, D>) -> Self {
        let values = view.to_slice().map_or_else(|| view.iter().copied().collect(), Cow::Borrowed);
        Parameter::shaped(view.shape().to_vec(), values)
    }
}

impl<'a, S: Data<Elem: Element>, D: Dimension> From<&'a ArrayBase<S, D>> for Parameter<'a> {
    fn from(array: &'a ArrayBase<S, D>) -> Self {
        array.view().into()
    }
}

impl<T: Element, D: Dimension> From<Array<T, D>> for Parameter<'_> {
    fn from(array: Array<T, D>) -> Self {
        Parameter::shaped(array.shape().to_vec(), array.iter().copied().collect())
    }
}

impl<T: Element> From<T> for Number {
    fn from(value: T) -> Self {
        value.number()
    }
}
