//! The `karush` command: arguments, progress and reports.

mod commands;
mod conflict;
mod console;
mod data;
mod description;
mod dual;
mod interrupt;
mod layout;
mod notices;
mod options;
mod predictions;
mod progress;
mod scoring;
mod sheet;
mod solving;
mod training;
mod unsolved;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::{Parser, Subcommand};

use crate::console::Console;

/// Solves convex quadratic programs and trains support vector machines.
#[derive(Parser)]
#[command(version, args_override_self = true, after_help = EXIT_STATUS)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object, whatever the outcome
    #[arg(long, global = true, help_heading = "General")]
    json: bool,
    /// Use at most this many threads [default: all cores]
    #[arg(long, global = true, help_heading = "General", value_name = "N", value_parser = clap::value_parser!(u16).range(..=1024))]
    threads: Option<u16>,
}

const EXIT_STATUS: &str = "Exit status: 0 with a solution, 1 without one, 2 for bad input.";

#[derive(Subcommand)]
enum Command {
    /// Solve a QP from a QPS, MPS, LP or JSON file
    Solve(commands::solve::Args),
    /// Solve QPs with several back ends, side by side
    Compare(commands::compare::Args),
    /// Write a QP in another format
    Convert(commands::convert::Args),
    /// Train an SVM, as svm-train does
    Train(commands::train::Args),
    /// Predict with a model, as svm-predict does
    Predict(commands::predict::Args),
    /// Choose C, gamma, epsilon and nu by cross-validation, and save the best model
    Tune(commands::tune::Args),
    /// Scale features to a range, as svm-scale does
    Scale(commands::scale::Args),
    /// Describe a model, and its margins on data
    Inspect(commands::inspect::Args),
    /// Draw a model's boundary, its margins or its predictions as SVG
    Plot(commands::plot::Args),
    /// Print the licences of the crates that this program is built from
    #[command(alias = "licenses")]
    Licences,
}

fn main() -> ExitCode {
    let mut args: Vec<_> = std::env::args_os().collect();
    let tool = args.first().and_then(libsvm_tool);
    if let Some(command) = tool {
        args.splice(..1, ["karush".into(), command.into()]);
    }
    let args = options::respell_libsvm_flags(args.into_iter());
    // A fault in the arguments is reported as JSON too, so this cannot wait for the parser.
    let mut console = Console::new(args.iter().any(|arg| arg == "--json"), tool.is_some());
    let outcome = match Cli::try_parse_from(args) {
        Ok(cli) => run(cli, &mut console),
        Err(usage) if console.is_json() && usage.use_stderr() => {
            Err(anyhow!("{}", usage.to_string().trim_start_matches("error: ").trim_end()))
        }
        Err(usage) => usage.exit(),
    };
    outcome.unwrap_or_else(|error| console.fail(&error))
}

/// The command that stands in for LIBSVM's tool, if the program was started under that tool's name.
fn libsvm_tool(program: &OsString) -> Option<&'static str> {
    let tool = Path::new(program).file_stem()?.to_str()?.strip_prefix("svm-")?;
    ["train", "predict", "scale"].into_iter().find(|&command| command == tool)
}

fn run(cli: Cli, console: &mut Console) -> Result<ExitCode> {
    if let Some(threads) = cli.threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global()?;
    }
    match cli.command {
        Command::Solve(args) => commands::solve::run(&args, console),
        Command::Compare(args) => commands::compare::run(&args, console),
        Command::Convert(args) => commands::convert::run(&args, console),
        Command::Train(args) => commands::train::run(&args, console),
        Command::Predict(args) => commands::predict::run(&args, console),
        Command::Tune(args) => commands::tune::run(&args, console),
        Command::Scale(args) => commands::scale::run(&args, console),
        Command::Inspect(args) => commands::inspect::run(&args, console),
        Command::Plot(args) => commands::plot::run(&args, console),
        Command::Licences => console.report(&notices::NOTICES),
    }
}
