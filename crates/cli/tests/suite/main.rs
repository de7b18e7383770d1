//! The command, run as a user runs it.

mod command;
mod files;
mod folder;
mod models;
mod refusals;
