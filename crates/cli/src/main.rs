//! The `tract-random` command.

mod arrays;
mod inputs;
mod inspect;
mod model;
mod report;
mod run;
mod sample;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use tract_nnef::internal::*;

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

    /// Refuse a random tensor larger than this
    #[arg(long, global = true, value_name = "BYTES", default_value_t = tract_random::DEFAULT_MAX_TENSOR_BYTES)]
    max_tensor_bytes: u64,
}

#[derive(Subcommand)]
enum Command {
    /// Run a model and summarise its outputs
    Run(run::Run),
    /// Write a model as NNEF, with the same noise
    Convert(Convert),
    /// List a model's random nodes
    Inspect(model::Model),
    /// Draw from a distribution, without a model
    #[command(after_help = sample::distribution_help())]
    Sample(sample::Sample),
}

#[derive(Args)]
struct Convert {
    #[command(flatten)]
    model: model::Model,

    /// OUT.nnef.tar, OUT.nnef.tgz, or a folder
    out: PathBuf,

    /// Write NNEF that tract loads without this extension
    #[arg(long, conflicts_with_all = ["generator", "time_axis", "seed_input"])]
    stock: bool,
}

impl Convert {
    fn execute(&self) -> TractResult<String> {
        let extension = self.out.extension().unwrap_or_default();
        if ["onnx", "zip"].iter().any(|other| extension.eq_ignore_ascii_case(other)) {
            bail!(
                "cannot write {}: convert writes .nnef.tar, .nnef.tgz or a folder",
                self.out.display()
            );
        }
        let mut model = self.model.load(false)?;
        let loses = self.stock && !tract_random::streams(&model)?.is_empty();
        if self.stock {
            tract_random_compat::lower_to_stock(&mut model)?;
        }
        tract_random::nnef::save(&model::nnef(), &model, &self.out)?;
        if loses {
            warn(
                "for stock tract the distributions are kept, but session seeds and tract-random's streams are lost: only a node's own seed repeats a run, with stock tract's numbers. Load it with tract's ONNX ops enabled (--nnef-tract-onnx)",
            );
        }
        Ok(String::new())
    }
}

/// Prints to stderr, which may be closed.
fn warn(message: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "warning: {message}");
}

/// Runs the command, and returns what it prints.
fn execute(command: &Command) -> TractResult<String> {
    match command {
        Command::Run(run) => run.execute(),
        Command::Convert(convert) => convert.execute(),
        Command::Inspect(model) => inspect::describe(&model.load(false)?),
        Command::Sample(sample) => sample.execute(),
    }
}

/// tract panics on some damaged models, and npyz on some arrays. This makes that an error.
fn guarded<T>(work: impl FnOnce() -> TractResult<T>) -> TractResult<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let message = payload
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(payload.downcast_ref::<&str>().copied());
        bail!("an internal check failed: {}", message.unwrap_or("no reason given"))
    })
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    tract_random::set_max_tensor_bytes(cli.max_tensor_bytes);
    std::panic::set_hook(Box::new(|_| ()));
    let printed = guarded(|| execute(&cli.command)).and_then(|text| {
        match std::io::stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
                Err(error).context("cannot print")
            }
            _ => Ok(()),
        }
    });
    let Err(error) = printed else { return ExitCode::SUCCESS };
    let _ = writeln!(std::io::stderr(), "error: {}", report::error(&error));
    ExitCode::FAILURE
}
