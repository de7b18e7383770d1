//! What exists only because of how tract treats a graph. None of it decides a value of the noise.
//!
//! | tract | So here |
//! |---|---|
//! | takes a node that no input reaches for a constant of the model | [`anchors`] |
//! | batches a model by asking each op to take a new axis | [`batchify`] |
//! | asks each op to simplify itself, and searches the whole graph for every change | [`declutter`] |
//! | drops or moves the labels of outputs as it optimises | [`names`] |
//! | does not tell a body when a run begins | [`run_counter`] |

pub(crate) mod anchors;
pub(crate) mod batchify;
pub(crate) mod declutter;
pub(crate) mod names;
pub(crate) mod run_counter;
