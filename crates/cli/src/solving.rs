//! What the commands for QPs share: reading a problem, timing a solve and summing it up.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use qp::io::{Format, Input, ProblemFile};
use qp::{Backend, Progress, Settings, Solution, Status};
use serde::Serialize;

use crate::console;
use crate::interrupt::Interrupt;

/// How to read a problem.
#[derive(clap::Args)]
pub struct Loading {
    /// The text's encoding, such as windows-1252 [default: as line 1 declares, or else utf-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
}

impl Loading {
    /// Reads a problem and passes on its warnings.
    pub fn load(&self, path: &Path) -> Result<ProblemFile> {
        let file = Input::read_file(path, |input| match &self.encoding {
            Some(label) => ProblemFile::read(input.encoding(label)?, Format::of(path)),
            None => ProblemFile::read(input, Format::of(path)),
        })?;
        console::warn_about(path, &file.warnings);
        Ok(file)
    }
}

/// The solution, and the least time of `repeat` solves from scratch. Only the first is observed.
pub fn timed(
    file: &ProblemFile,
    settings: &Settings,
    repeat: u32,
    interrupt: &Interrupt,
    observe: impl Fn(&Progress),
) -> Result<(Solution, f64), qp::Error> {
    let start = Instant::now();
    let solution = file.problem.solve_with(settings, |progress| {
        observe(progress);
        interrupt.flow()
    })?;
    let mut fastest = start.elapsed();
    for _ in (1..repeat).take_while(|_| interrupt.flow().is_continue()) {
        let start = Instant::now();
        if file.problem.solve(settings)?.status == solution.status {
            fastest = fastest.min(start.elapsed());
        }
    }
    Ok((solution, fastest.as_secs_f64()))
}

/// A solve without its vectors.
#[derive(Serialize)]
pub struct Summary {
    pub status: Status,
    pub backend: Backend,
    pub objective: f64,
    pub iterations: usize,
    pub seconds: f64,
    pub residuals: Residuals,
    pub accuracy: f64,
}

#[derive(Serialize)]
pub struct Residuals {
    pub primal: f64,
    pub dual: f64,
    pub gap: f64,
}

impl Summary {
    pub fn has_verdict(&self) -> bool {
        matches!(self.status, Status::Optimal | Status::Infeasible | Status::Unbounded)
    }

    pub fn new(file: &ProblemFile, solution: &Solution, seconds: f64) -> Self {
        let &Solution { status, backend, objective, iterations, residuals, accuracy, .. } =
            solution;
        let residuals =
            Residuals { primal: residuals.primal, dual: residuals.dual, gap: residuals.gap };
        Self {
            status,
            backend,
            objective: file.sense.apply(objective),
            iterations,
            seconds,
            residuals,
            accuracy,
        }
    }
}
