//! Pieces that several distributions share.

pub(crate) mod affine;
pub(crate) mod binomial;
pub(crate) mod cholesky;
pub(crate) mod counts;
pub(crate) mod gammas;
pub(crate) mod grid;
pub(crate) mod hypergeometric;
pub(crate) mod in_doubles;
pub(crate) mod logits;
pub(crate) mod long_tail;
pub(crate) mod marsaglia_tsang;
pub(crate) mod poisson;
pub(crate) mod splitting;
