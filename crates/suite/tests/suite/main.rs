//! The whole extension, through ONNX and NNEF. It is one binary, since each links tract.

mod arithmetic;
mod assumptions;
mod control_flow;
mod damaged;
mod engines;
mod exports;
mod importer;
mod interface;
mod loops;
mod nnef;
mod nnef_cases;
mod nnef_text;
mod no_noise;
mod noise;
mod onnx_ops;
mod optimiser;
mod precision;
mod recurrence;
mod refusals;
mod rows;
mod runtime;
mod same_bits;
mod sealed;
mod sessions;
mod streaming;
mod vectors;
