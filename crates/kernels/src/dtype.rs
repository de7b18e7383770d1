//! The element types, and slices tagged with them.

use std::borrow::Cow;
use std::fmt::{self, Debug};
use std::ops::RangeInclusive;

use half::{bf16, f16};

use crate::Number;

/// A type that samplers write and that parameters are read from.
pub trait Element: Convert + Copy + Default + Debug + PartialOrd + Send + Sync + 'static {
    /// The run-time tag of this type.
    const DTYPE: DType;
}

/// The private half of [`Element`], which seals it.
pub trait Convert: Clone {
    fn into_values(values: Cow<'_, [Self]>) -> Values<'_>;
    fn from_values<'v>(values: &'v Values<'_>) -> Option<&'v [Self]>;
    fn as_output(slice: &mut [Self]) -> Output<'_>;
    fn number(self) -> Number;
    fn real(self) -> f64;
    /// Exact for a value that the type holds; `u64` is passed by its bits.
    fn from_whole(value: i64) -> Self;
}

macro_rules! element_types {
    ($($tag:ident $type:ident: $number:expr, $real:expr, $from_whole:expr;)*) => {
        /// The run-time tag of an [`Element`] type.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = concat!("`", stringify!($type), "`")] $tag,)*
        }

        impl DType {
            /// Every type.
            pub const ALL: &[DType] = &[$(DType::$tag),*];

            /// The type's name in Rust, such as `f32`.
            pub fn name(self) -> &'static str {
                match self { $(DType::$tag => stringify!($type),)* }
            }
        }

        /// A parameter's elements.
        #[derive(Debug, Clone)]
        pub enum Values<'a> { $($tag(Cow<'a, [$type]>),)* }

        /// A slice to fill.
        pub enum Output<'a> { $($tag(&'a mut [$type]),)* }

        $(
            impl Element for $type {
                const DTYPE: DType = DType::$tag;
            }

            impl Convert for $type {
                fn into_values(values: Cow<'_, [Self]>) -> Values<'_> { Values::$tag(values) }
                fn from_values<'v>(values: &'v Values<'_>) -> Option<&'v [Self]> {
                    if let Values::$tag(values) = values { Some(values) } else { None }
                }
                fn as_output(slice: &mut [Self]) -> Output<'_> { Output::$tag(slice) }
                #[inline]
                fn number(self) -> Number { $number(self.into()) }
                #[inline(always)]
                fn real(self) -> f64 { $real(self) }
                #[inline(always)]
                fn from_whole(value: i64) -> Self { $from_whole(value) }
            }
        )*
    };
}

element_types! {
    Bool bool: Number::Whole, f64::from, |v| v != 0;
    U8 u8: Number::Whole, f64::from, |v| v as u8;
    U16 u16: Number::Whole, f64::from, |v| v as u16;
    U32 u32: Number::Whole, f64::from, |v| v as u32;
    U64 u64: Number::Whole, |v| v as f64, |v| v as u64;
    I8 i8: Number::Whole, f64::from, |v| v as i8;
    I16 i16: Number::Whole, f64::from, |v| v as i16;
    I32 i32: Number::Whole, f64::from, |v| v as i32;
    I64 i64: Number::Whole, |v| v as f64, i64::from;
    F16 f16: Number::Real, f64::from, |v| f16::from_f32(v as f32);
    BF16 bf16: Number::Real, f64::from, |v| bf16::from_f32(v as f32);
    F32 f32: Number::Real, f64::from, |v| v as i32 as f32;
    F64 f64: Number::Real, f64::from, |v| v as f64;
}

/// Evaluates `$body` with `$slice` bound to the typed contents of a `Values` or an `Output`.
macro_rules! typed {
    ($enum:ident, $tagged:expr, |$slice:ident| $body:expr) => {
        typed!(@ $enum, $tagged, $slice, $body, Bool U8 U16 U32 U64 I8 I16 I32 I64 F16 BF16 F32 F64)
    };
    (@ $enum:ident, $tagged:expr, $slice:ident, $body:expr, $($tag:ident)*) => {
        match $tagged { $($crate::dtype::$enum::$tag($slice) => $body,)* }
    };
}
pub(crate) use typed;

pub(crate) fn dtype_of<T: Element>(_: &[T]) -> DType {
    T::DTYPE
}

impl DType {
    /// Whether this is one of the four floating-point types.
    pub fn is_float(self) -> bool {
        matches!(self, DType::F16 | DType::BF16 | DType::F32 | DType::F64)
    }

    /// The unbroken run of whole numbers that the type holds exactly.
    pub fn whole_range(self) -> RangeInclusive<i128> {
        let unsigned = |bits: u32| 0..=(1i128 << bits) - 1;
        let signed = |bits: u32| -(1i128 << (bits - 1))..=(1i128 << (bits - 1)) - 1;
        let float = |digits: u32| -(1i128 << digits)..=1i128 << digits;
        match self {
            DType::Bool => unsigned(1),
            DType::U8 => unsigned(8),
            DType::U16 => unsigned(16),
            DType::U32 => unsigned(32),
            DType::U64 => unsigned(64),
            DType::I8 => signed(8),
            DType::I16 => signed(16),
            DType::I32 => signed(32),
            DType::I64 => signed(64),
            DType::F16 => float(f16::MANTISSA_DIGITS),
            DType::BF16 => float(bf16::MANTISSA_DIGITS),
            DType::F32 => float(f32::MANTISSA_DIGITS),
            DType::F64 => float(f64::MANTISSA_DIGITS),
        }
    }

    /// The largest finite value of a float type.
    pub(crate) fn largest(self) -> f64 {
        match self {
            DType::F16 => f16::MAX.to_f64_const(),
            DType::BF16 => bf16::MAX.to_f64_const(),
            DType::F32 => f32::MAX.into(),
            _ => f64::MAX,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
