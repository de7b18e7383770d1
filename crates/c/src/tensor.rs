//! Tensors in the caller's memory and in ours.

use std::ffi::c_void;

use anyhow::{Context, Result};
use tract_random_runtime::DatumType;
use tract_random_runtime::Tensor as Owned;

use crate::pointers::{array, borrow};

/// An element type. The numbers are those of tract's C API.
pub type Type = u32;

/// One byte, which is 0 for false.
pub const TRACT_RANDOM_BOOL: Type = 0x01;
/// `uint8_t`
pub const TRACT_RANDOM_U8: Type = 0x11;
/// `uint16_t`
pub const TRACT_RANDOM_U16: Type = 0x12;
/// `uint32_t`
pub const TRACT_RANDOM_U32: Type = 0x14;
/// `uint64_t`
pub const TRACT_RANDOM_U64: Type = 0x18;
/// `int8_t`
pub const TRACT_RANDOM_I8: Type = 0x21;
/// `int16_t`
pub const TRACT_RANDOM_I16: Type = 0x22;
/// `int32_t`
pub const TRACT_RANDOM_I32: Type = 0x24;
/// `int64_t`
pub const TRACT_RANDOM_I64: Type = 0x28;
/// An IEEE 754 float of 16 bits.
pub const TRACT_RANDOM_F16: Type = 0x32;
/// `float`
pub const TRACT_RANDOM_F32: Type = 0x34;
/// `double`
pub const TRACT_RANDOM_F64: Type = 0x38;

const TYPES: [(Type, DatumType); 12] = [
    (TRACT_RANDOM_BOOL, DatumType::Bool),
    (TRACT_RANDOM_U8, DatumType::U8),
    (TRACT_RANDOM_U16, DatumType::U16),
    (TRACT_RANDOM_U32, DatumType::U32),
    (TRACT_RANDOM_U64, DatumType::U64),
    (TRACT_RANDOM_I8, DatumType::I8),
    (TRACT_RANDOM_I16, DatumType::I16),
    (TRACT_RANDOM_I32, DatumType::I32),
    (TRACT_RANDOM_I64, DatumType::I64),
    (TRACT_RANDOM_F16, DatumType::F16),
    (TRACT_RANDOM_F32, DatumType::F32),
    (TRACT_RANDOM_F64, DatumType::F64),
];

/// A view of a tensor. It owns nothing.
#[repr(C)]
pub struct Tensor {
    /// The type of its elements.
    pub datum_type: Type,
    /// The number of axes, which is 0 for a scalar.
    pub rank: usize,
    /// The length of each axis.
    pub shape: *const usize,
    /// The elements, in row-major order and without gaps.
    pub data: *const c_void,
}

pub(crate) fn datum_type_of(code: Type) -> Result<DatumType> {
    let found = TYPES.iter().find(|(known, _)| *known == code);
    Ok(found.with_context(|| format!("{code:#x} is no element type"))?.1)
}

pub(crate) fn code_of(datum_type: DatumType) -> Result<Type> {
    let found = TYPES.iter().find(|(_, known)| *known == datum_type.unquantized());
    Ok(found.with_context(|| format!("C cannot take the type {datum_type:?}"))?.0)
}

/// The bytes that a tensor takes.
pub(crate) fn byte_len(datum_type: DatumType, shape: &[usize]) -> Result<usize> {
    let bound =
        shape.iter().try_fold(datum_type.size_of(), |bytes, &len| bytes.checked_mul(len.max(1)));
    let bytes = bound.filter(|&bytes| isize::try_from(bytes).is_ok());
    let bytes = bytes.with_context(|| format!("the shape {shape:?} overflows"))?;
    Ok(if shape.contains(&0) { 0 } else { bytes })
}

impl Tensor {
    /// A view that lives as long as `tensor` stays in its place.
    pub(crate) fn of(tensor: &Owned) -> Result<Tensor> {
        let (datum_type, shape) = (code_of(tensor.datum_type())?, tensor.shape().as_ptr());
        Ok(Tensor {
            datum_type,
            rank: tensor.rank(),
            shape,
            data: tensor.as_bytes().as_ptr().cast(),
        })
    }

    /// A copy of the caller's tensor.
    pub(crate) unsafe fn copy(view: *const Tensor) -> Result<Owned> {
        let view = unsafe { borrow(view, "tensor") }?;
        let (datum_type, shape) =
            (datum_type_of(view.datum_type)?, unsafe { array(view.shape, view.rank, "shape") }?);
        let bytes = unsafe { array(view.data.cast::<u8>(), byte_len(datum_type, shape)?, "data") }?;
        if datum_type == DatumType::Bool {
            return Owned::from_shape(shape, &Vec::from_iter(bytes.iter().map(|&byte| byte != 0)));
        }
        // Any bits are a number.
        unsafe { Owned::from_raw_dt(datum_type, shape, bytes) }
    }
}
