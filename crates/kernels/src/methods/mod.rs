//! Pieces that several distributions share.

pub(crate) mod affine;
pub(crate) mod counts;
pub(crate) mod grid;
pub(crate) mod logits;
pub(crate) mod long_tail;
pub(crate) mod marsaglia_tsang;
pub(crate) mod table;
