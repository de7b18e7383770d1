//! Conversions between tract's element types and those of the kernel crate.

use tract_nnef::internal::*;
use tract_random_kernels::DType;

/// Evaluates `$body` with `$T` standing for the Rust type of a datum type that kernels know.
macro_rules! with_element {
    ($dt:expr, |$T:ident| $body:expr) => {
        with_element!(@ $dt, $T, $body, Bool bool, U8 u8, U16 u16, U32 u32, U64 u64, I8 i8, I16 i16,
            I32 i32, I64 i64, F16 f16, F32 f32, F64 f64)
    };
    (@ $dt:expr, $T:ident, $body:expr, $($tag:ident $type:ty),*) => {
        match $dt {
            $(DatumType::$tag => {
                type $T = $type;
                $body
            })*
            other => bail!("random ops do not take or give the type {other:?}"),
        }
    };
}
pub(crate) use with_element;

/// The kernels' name for one of tract's types.
pub fn dtype(datum_type: DatumType) -> TractResult<DType> {
    with_element!(datum_type, |T| Ok(<T as tract_random_kernels::Element>::DTYPE))
}

/// tract's name for one of the kernels' types. tract has no `bf16`.
pub fn datum_type(dtype: DType) -> TractResult<DatumType> {
    use DatumType::*;
    let same = |known: &DatumType| self::dtype(*known).is_ok_and(|known| known == dtype);
    [F32, I64, F64, F16, I32, Bool, I8, I16, U8, U16, U32, U64]
        .into_iter()
        .find(same)
        .with_context(|| format!("tract has no type {dtype}"))
}

/// The type that a tensor has once its symbols are resolved: `i64` for tract's `TDim`.
pub(crate) fn concrete(datum_type: DatumType) -> DatumType {
    if datum_type.is_tdim() { DatumType::I64 } else { datum_type }
}
