use std::fmt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use indicatif::ProgressBar;
use qp::{Backend, Status};
use serde::Serialize;

use crate::console::{self, Console, Exit, Report};
use crate::interrupt::Interrupt;
use crate::layout::{Table, duration, significant};
use crate::options::{self, Solving};
use crate::solving::{self, Loading, Residuals, Summary};

/// A solve this short is repeated, or cold caches would count against whichever back end ran first.
const SHORT_SECONDS: f64 = 0.02;
const SHORT_REPEATS: u32 = 3;

#[derive(clap::Args)]
pub struct Args {
    /// QPS, MPS, LP or JSON files, gzipped or not
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The back ends to run, separated by commas
    #[arg(long, alias = "backend", value_name = "LIST", value_delimiter = ',', ignore_case = true)]
    #[arg(default_value = "auto,interior-point,active-set", value_parser = options::backend())]
    backends: Vec<Backend>,
    #[command(flatten)]
    solving: Solving,
    #[command(flatten)]
    loading: Loading,
}

#[derive(Serialize)]
struct Comparison {
    status: &'static str,
    /// The first file that could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    problems: Vec<Race>,
    totals: Vec<Total>,
}

#[derive(Serialize)]
struct Race {
    file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    runs: Vec<Run>,
}

#[derive(Serialize)]
struct Run {
    requested: Backend,
    #[serde(flatten)]
    outcome: Outcome,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Outcome {
    Ran(Summary),
    Refused { status: &'static str, error: String },
}

#[derive(Serialize)]
struct Total {
    backend: Backend,
    solved: usize,
    /// The geometric mean, over what it solved, of its time over the fastest back end's.
    time_ratio: Option<f64>,
}

pub fn run(args: &Args, console: &Console) -> Result<ExitCode> {
    let interrupt = Interrupt::catch()?;
    let bar = ProgressBar::new(args.files.len() as u64);
    let files = bar.wrap_iter(args.files.iter()).take_while(|_| interrupt.flow().is_continue());
    let problems: Vec<_> = files.map(|path| Race::run(path, args, &interrupt)).collect();
    bar.finish_and_clear();
    let totals = args
        .backends
        .iter()
        .enumerate()
        .map(|(at, &backend)| Total::new(backend, at, &problems))
        .collect();
    let error = problems.iter().find_map(|race| race.error.clone());
    let status = match error {
        Some(_) => "error",
        None if interrupt.flow().is_break() => "interrupted",
        None => "compared",
    };
    console.report(&Comparison { status, error, problems, totals })
}

impl Race {
    fn run(path: &Path, args: &Args, interrupt: &Interrupt) -> Self {
        let name = path.display().to_string();
        let file = match args.loading.load(path) {
            Ok(file) => file,
            Err(error) => {
                return Self { file: name, error: Some(error.to_string()), runs: Vec::new() };
            }
        };
        let run = |&requested: &Backend| {
            let settings = args.solving.settings(requested);
            let time = |repeat| solving::timed(&file, &settings, repeat, interrupt, |_| ());
            let repeat = args.solving.repeat;
            let timed = time(repeat).and_then(|first| match first {
                (_, ..SHORT_SECONDS) if repeat < SHORT_REPEATS => time(SHORT_REPEATS),
                first => Ok(first),
            });
            let outcome = match timed {
                Ok((solution, seconds)) => Outcome::Ran(Summary::new(&file, &solution, seconds)),
                Err(error) => Outcome::Refused {
                    status: console::status_of(&error),
                    error: console::with_flags(&error.to_string()),
                },
            };
            Run { requested, outcome }
        };
        Self { file: name, error: None, runs: args.backends.iter().map(run).collect() }
    }
}

impl Run {
    /// The time that it took to reach a verdict, if it did.
    fn seconds(&self) -> Option<f64> {
        let Outcome::Ran(summary) = &self.outcome else { return None };
        summary.has_verdict().then_some(summary.seconds)
    }

    fn cells(&self) -> Vec<String> {
        match &self.outcome {
            Outcome::Refused { status, error } => {
                vec![self.requested.to_string(), (*status).into(), error.clone()]
            }
            Outcome::Ran(Summary {
                status,
                backend,
                objective,
                iterations,
                seconds,
                residuals,
                ..
            }) => {
                let Residuals { primal, dual, gap } = residuals;
                let name = if self.requested == *backend {
                    backend.to_string()
                } else {
                    format!("auto: {backend}")
                };
                let facts = [
                    name,
                    status.to_string(),
                    significant(*objective, 10),
                    iterations.to_string(),
                    duration(*seconds),
                ];
                facts
                    .into_iter()
                    .chain([primal, dual, gap].map(|residual| format!("{residual:.1e}")))
                    .collect()
            }
        }
    }
}

impl Total {
    fn new(backend: Backend, at: usize, problems: &[Race]) -> Self {
        let log_ratio = |race: &Race| {
            let fastest = race.runs.iter().filter_map(Run::seconds).reduce(f64::min)?;
            Some((race.runs[at].seconds()? / fastest).ln())
        };
        let logs: Vec<_> = problems.iter().filter_map(log_ratio).collect();
        let time_ratio =
            (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp());
        Self { backend, solved: logs.len(), time_ratio }
    }
}

impl Report for Comparison {
    fn exit(&self) -> Exit {
        let has_optimum = |run: &Run| {
            matches!(run.outcome, Outcome::Ran(Summary { status: Status::Optimal, .. }))
        };
        match self.status {
            "error" => Exit::BadInput,
            "compared" if self.problems.iter().all(|race| race.runs.iter().any(has_optimum)) => {
                Exit::Solution
            }
            _ => Exit::NoSolution,
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut runs = Table::default();
        runs.row([
            "",
            "back end",
            "status",
            "objective",
            "iterations",
            "time",
            "primal",
            "dual",
            "gap",
        ]);
        for race in &self.problems {
            runs.row([race
                .error
                .as_ref()
                .map_or(race.file.clone(), |error| format!("error: {error}"))]);
            for run in &race.runs {
                runs.row([String::new()].into_iter().chain(run.cells()));
            }
        }
        runs.fmt(f)?;
        if self.problems.len() > 1 {
            let mut totals = Table::default();
            totals.row(["back end", "solved", "time over the fastest (geometric mean)"]);
            for Total { backend, solved, time_ratio } in &self.totals {
                let ratio = time_ratio.map_or("-".into(), |ratio| format!("{ratio:.2}×"));
                totals.row([
                    backend.to_string(),
                    format!("{solved}/{}", self.problems.len()),
                    ratio,
                ]);
            }
            write!(f, "\n{totals}")?;
        }
        Ok(())
    }
}
