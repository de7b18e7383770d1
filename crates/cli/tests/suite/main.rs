//! The whole extension, through ONNX, NNEF and the command. It is one binary, since each links tract.

mod command;
mod control_flow;
mod damaged;
mod engines;
mod exports;
mod importer;
mod interface;
mod loops;
mod nnef;
mod nnef_cases;
mod noise;
mod onnx_ops;
mod optimiser;
mod recurrence;
mod refusals;
mod rows;
mod sessions;
mod streaming;
mod support;
