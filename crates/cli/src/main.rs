//! The `tract-random` command.

mod arrays;
mod compare;
mod errors;
mod injection;
mod inputs;
mod model;
mod report;
mod run;
mod sample;
mod seeds;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, Parser, Subcommand};
use tract_random_runtime::internal::{
    DEFAULT_MAX_TENSOR_BYTES, exit_without_temporaries, guarded, set_max_tensor_bytes, shared_seeds,
};
use tract_random_runtime::{convert, convert_for_stock, describe};

use crate::model::ModelFlags;
use crate::report::warn;

/// mimalloc reuses freed pages. The system's allocator faults each large tensor in again on every run.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs, converts and inspects models with random ops, and samples distributions.
#[derive(Parser)]
#[command(
    name = "tract-random",
    version,
    after_help = "Exit status: 0, 1 for an error, or 2 for wrong usage."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Show all of an error's causes, tract's own included
    #[arg(long, global = true)]
    verbose: bool,

    /// Refuse an op's result that is larger than this, and than its inputs
    #[arg(long, global = true, value_name = "BYTES", default_value_t = DEFAULT_MAX_TENSOR_BYTES)]
    max_tensor_bytes: u64,
}

#[derive(Subcommand)]
enum Command {
    /// Run a model and summarise its outputs
    Run(Box<run::Run>),
    /// Write a model as NNEF, with the same noise
    Convert(Convert),
    /// List a model's inputs, outputs and random nodes, or else its unsupported ops
    Inspect(ModelFlags),
    /// Draw from a distribution, without a model
    #[command(after_help = sample::distribution_help())]
    Sample(sample::SampleFlags),
}

#[derive(Args)]
struct Convert {
    #[command(flatten)]
    model: ModelFlags,

    /// OUT.nnef.tar, OUT.nnef.tgz, or a folder
    out: PathBuf,

    /// Write NNEF that tract loads without this extension
    #[arg(long, conflicts_with_all = ["generator", "time_axis", "seed_input"])]
    stock: bool,

    /// Write a deterministic model: each draw gives its mean or its likeliest value, and Dropout is off
    #[arg(long)]
    no_noise: bool,
}

impl Convert {
    fn execute(&self) -> Result<()> {
        let write = if self.stock { convert_for_stock } else { convert };
        let options = self.model.options().noise(!self.no_noise);
        let written = write(&self.model.path, &options, &self.out)?;

        if self.stock && !written.random_nodes.is_empty() {
            warn(
                "for stock tract the distributions are kept, but session seeds and tract-random's streams are lost: only a node's own seed repeats a run, with stock tract's numbers. Load it with tract's ONNX ops enabled (--nnef-tract-onnx)",
            );
        }
        Ok(())
    }
}

/// Describes a model, or else lists its unsupported ops.
fn inspect(model: &ModelFlags, text: &mut String) -> Result<()> {
    let description = describe(&model.path, &model.options()).inspect_err(|error| {
        text.extend(error.unsupported_ops().into_iter().map(|line| line + "\n"));
    })?;
    *text = description.to_string();
    let warnings = shared_seeds(&description).iter().chain(&description.warnings);
    text.extend(
        warnings.map(|warning| format!("warning: {}\n", errors::describe_warning(warning))),
    );
    Ok(())
}

/// Runs the command, and adds to `text` what it prints, even if it then fails.
fn execute(command: &Command, text: &mut String) -> Result<()> {
    #[cfg(unix)]
    clean_up_when_interrupted()?;
    match command {
        Command::Run(run) => run.execute(text),
        Command::Convert(convert) => convert.execute(),
        Command::Inspect(model) => inspect(model, text),
        Command::Sample(sample) => sample.execute().map(|printed| *text = printed),
    }
}

/// On Ctrl-C or a request to terminate, removes the files that are half written, and then ends as
/// the signal would have.
#[cfg(unix)]
fn clean_up_when_interrupted() -> std::io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    std::thread::Builder::new().spawn(move || {
        for signal in &mut signals {
            exit_without_temporaries(|| {
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            });
        }
    })?;
    Ok(())
}

fn main() -> ExitCode {
    let (cli, mut text) = (Cli::parse(), String::new());
    set_max_tensor_bytes(cli.max_tensor_bytes);
    std::panic::set_hook(Box::new(|_| ()));
    let done = guarded(|| execute(&cli.command, &mut text));
    let printed = match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot print")
        }
        _ => Ok(()),
    };
    let Err(error) = done.and(printed) else { return ExitCode::SUCCESS };
    let _ = writeln!(std::io::stderr(), "error: {}", errors::describe(&error, cli.verbose));
    ExitCode::FAILURE
}
