//! One constructor per distribution.
//!
//! Every parameter is a number or a tensor (see [`Parameter`](crate::Parameter)). Continuous
//! values never overflow: beyond the output type's range they become its largest finite value.

/// What every distribution's file uses.
mod prelude {
    pub(super) use crate::arguments::Arguments;
    pub(super) use crate::batch::{Batch, Column, Constants, Lanes, Proposal};
    pub(super) use crate::description::{Domain, Method};
    pub(super) use crate::dtype::Output;
    pub(super) use crate::math::{Real, select};
    pub(super) use crate::{
        Distribution, Error, Parameter, ParameterInfo, Result, Role, Sampler, Stream, Support, Unit,
    };
}

/// Each name is a file that holds a `DISTRIBUTION` and a constructor of that name.
macro_rules! distributions {
    ($($name:ident)*) => {
        $(
            mod $name;
            pub use $name::$name;
        )*
        pub(crate) static ALL: &[&crate::Distribution] = &[$(&$name::DISTRIBUTION),*];
    };
}

distributions! {
    uniform
    normal
    lognormal
    truncated_normal
    exponential
    gumbel
    gamma
    beta
    dirichlet
    bernoulli
    integer
    poisson
    binomial
    categorical
    permutation
    shuffle
    cauchy
    student_t
    chi_squared
    weibull
    pareto
    triangular
    geometric
    zipf
}
