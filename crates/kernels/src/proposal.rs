//! How a rejection sampler marks a lane that has no value yet.

use bytemuck::Pod;

/// What an attempt of a rejection sampler writes: a value, or a mark that there is none.
pub(crate) trait Proposal: Pod {
    const REJECTED: Self;
    /// Whether a batch usually has no rejected lane, so that a quick test for one pays.
    const RARELY_REJECTED: bool;
    fn is_rejected(self) -> bool;
}

macro_rules! proposals {
    ($($type:ty: $mark:expr, $rarely:expr, $test:expr;)*) => {$(
        impl Proposal for $type {
            const REJECTED: Self = $mark;
            const RARELY_REJECTED: bool = $rarely;

            #[inline(always)]
            fn is_rejected(self) -> bool {
                $test(self)
            }
        }
    )*};
}

proposals! {
    f32: f32::NAN, false, f32::is_nan;
    f64: f64::NAN, false, f64::is_nan;
    u32: u32::MAX, true, |value| value == u32::MAX;
    u64: u64::MAX, true, |value| value == u64::MAX;
}
