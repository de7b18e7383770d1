//! One constructor per distribution.
//!
//! Every parameter is a number or a tensor (see [`Parameter`](crate::Parameter)). Continuous
//! values never overflow: beyond the output type's range they become its largest finite value.

/// What every distribution's file uses.
mod prelude {
    pub(super) use crate::arguments::Arguments;
    pub(super) use crate::batch::{Batch, Column, Constants, Lanes, Start};
    pub(super) use crate::dtype::Output;
    pub(super) use crate::math::Real;
    pub(super) use crate::method::{Continuous, Discrete, Joint, Method};
    pub(super) use crate::methods::in_doubles::{DoubleLaw, InDoubles};
    pub(super) use crate::methods::long_tail::{ByRand, RandLaw};
    pub(super) use crate::parameter_info::Domain;
    pub(super) use crate::proposal::Proposal;
    pub(super) use crate::shape_rule::OutputCore;
    pub(super) use crate::simd::{Float, select};
    pub(super) use crate::table::Table;
    pub(super) use crate::{
        DType, Distribution, Error, Parameter, ParameterInfo, Result, Role, Sampler, Stream,
        Support,
    };
}

use crate::{Distribution, Error, Result};

impl Distribution {
    /// Every distribution.
    pub fn all() -> &'static [&'static Distribution] {
        ALL
    }

    /// The distribution with this name.
    pub fn named(name: &str) -> Result<&'static Distribution> {
        let found = Self::all().iter().find(|distribution| distribution.name == name);
        found
            .copied()
            .ok_or_else(|| Error::unknown("distribution", name, Self::all().iter().map(|d| d.name)))
    }
}

/// Each name is a file that holds a `DISTRIBUTION` and a constructor of that name.
macro_rules! distributions {
    ($($name:ident)*) => {
        $(
            mod $name;
            pub use $name::$name;
        )*
        static ALL: &[&Distribution] = &[$(&$name::DISTRIBUTION),*];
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
    token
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
    laplace
    logistic
    rayleigh
    power
    wald
    vonmises
    f
    noncentral_chisquare
    noncentral_f
    multivariate_normal
    negative_binomial
    hypergeometric
    logseries
    zeta
    multinomial_counts
    multivariate_hypergeometric
}
