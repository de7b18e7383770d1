//! The means, medians and modes that have no short formula.

mod f_median;
mod modes;
mod truncated_mean;

pub(crate) use f_median::f_median;
pub(crate) use modes::{apportion, binomial_mode, whole_below};
pub(crate) use truncated_mean::truncated_normal_mean;
