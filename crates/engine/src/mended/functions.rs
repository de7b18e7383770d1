//! The functions of one float that IEEE 754 does not fix. tract's come from the system's mathematics or from a kernel
//! for each processor, and so differ between machines. Its sigmoid and tanh also clamp their input, so that they
//! never reach 0, 1 or -1, and turn NaN into a number.

use rten_simd::SimdUnaryOp;
use rten_vecmath::{Cos, Exp, Ln, Sin};
use tract_nnef::internal::*;
use tract_nnef::tract_core::ops::element_wise::ElementWiseOp;
use tract_nnef::tract_core::ops::{math, nn};

use crate::curves;
use crate::output::in_parts;
use crate::simd::map;

/// Changes each value.
pub(crate) type InPlace<T> = fn(&mut [T]);

/// An op's function for `f32`, and for `f64` if tract has the op for that.
pub(crate) fn of(op: &ElementWiseOp) -> Option<(InPlace<f32>, Option<InPlace<f64>>)> {
    macro_rules! each {
        ($function:expr) => {
            |values| values.iter_mut().for_each(|value| *value = $function(*value))
        };
    }
    let ElementWiseOp(op, None) = op else { return None };
    Some(match op {
        _ if op.is::<nn::Sigmoid>() => (curves::sigmoid, None),
        _ if op.is::<math::Tanh>() => (curves::tanh, Some(each!(libm::tanh))),
        _ if op.is::<nn::Silu>() => (curves::silu, None),
        _ if op.is::<math::Erf>() => (curves::erf, None),
        _ if op.is::<nn::gelu_exact::GeluExact>() => (curves::gelu, None),
        _ if op.is::<nn::HardSwish>() => (curves::hard_swish, None),
        _ if op.is::<math::Exp>() => (|values| map(Exp {}, values), Some(each!(libm::exp))),
        _ if op.is::<math::Ln>() => (|values| map(Ln {}, values), Some(each!(libm::log))),
        _ if op.is::<math::Sin>() => {
            (|values| periodic(Sin::new, libm::sinf, values), Some(each!(libm::sin)))
        }
        _ if op.is::<math::Cos>() => {
            (|values| periodic(Cos::new, libm::cosf, values), Some(each!(libm::cos)))
        }
        _ if op.is::<math::Tan>() => (each!(libm::tanf), Some(each!(libm::tan))),
        _ if op.is::<math::Asin>() => (each!(libm::asinf), Some(each!(libm::asin))),
        _ if op.is::<math::Acos>() => (each!(libm::acosf), Some(each!(libm::acos))),
        _ if op.is::<math::Atan>() => (each!(libm::atanf), Some(each!(libm::atan))),
        _ if op.is::<math::Sinh>() => (each!(libm::sinhf), Some(each!(libm::sinh))),
        _ if op.is::<math::Cosh>() => (each!(libm::coshf), Some(each!(libm::cosh))),
        _ if op.is::<math::Asinh>() => (each!(libm::asinhf), Some(each!(libm::asinh))),
        _ if op.is::<math::Acosh>() => (each!(acosh_f32), Some(each!(acosh))),
        _ if op.is::<math::Atanh>() => (each!(libm::atanhf), Some(each!(libm::atanh))),
        _ => match op.downcast_ref::<nn::GeluApproximate>()?.fast_impl {
            false => (curves::tanh_gelu, None),
            true => (curves::squared_tanh_gelu, None),
        },
    })
}

/// libm gives a number for some values below -1.
fn acosh(x: f64) -> f64 {
    if x < 1.0 { f64::NAN } else { libm::acosh(x) }
}

fn acosh_f32(x: f32) -> f32 {
    acosh(x.into()) as f32
}

/// rten's sine or cosine, but for large values. For one of those it would give its neighbours other bits too.
fn periodic<F: SimdUnaryOp<f32>>(vector: fn() -> F, scalar: fn(f32) -> f32, values: &mut [f32]) {
    /// Below this its error is at most 3e-7.
    const LARGE: f32 = 48_000.0;
    for values in values.chunks_mut(1024) {
        let mut large = Vec::new();
        if values.iter().fold(false, |found, value| found | (value.abs() >= LARGE)) {
            let places = values.iter_mut().enumerate().filter(|(_, value)| value.abs() >= LARGE);
            large.extend(places.map(|(index, value)| (index, std::mem::take(value))));
        }
        map(vector(), values);
        large.into_iter().for_each(|(index, value)| values[index] = scalar(value));
    }
}

pub(super) fn apply(
    op: &dyn TypedOp,
    _: &EvalContext,
    inputs: &mut TVec<TValue>,
) -> TractResult<Option<TVec<TValue>>> {
    fn change<T: Datum>(x: TValue, function: InPlace<T>) -> TractResult<Option<TVec<TValue>>> {
        let mut x = x.into_tensor();
        in_parts(x.try_as_plain_ram_mut()?.as_slice_mut()?, |_, values| function(values))?;
        Ok(Some(tvec![x.into_tvalue()]))
    }
    match (inputs[0].datum_type(), op.downcast_ref().and_then(of)) {
        (DatumType::F32, Some((function, _))) => change(inputs.remove(0), function),
        (DatumType::F64, Some((_, Some(function)))) => change(inputs.remove(0), function),
        _ => Ok(None),
    }
}
