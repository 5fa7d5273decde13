use std::fmt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use qp::io::{ProblemFile, Sense};
use qp::{Attempt, Backend, Criterion, Progress, Purpose, Settings, Solution, Status};
use serde::Serialize;
use text::{Exact, Quoted, count};

use crate::conflict::{Limit, Move, conflict, moves};
use crate::console::{self, Console, Exit, Report};
use crate::interrupt::Interrupt;
use crate::layout::{Table, duration, significant};
use crate::options::{self, Solving};
use crate::progress::Bar;
use crate::sheet;
use crate::solving::{Loading, Residuals, Summary, timed};

#[derive(clap::Args)]
pub struct Args {
    /// A QPS, MPS, LP or JSON file, gzipped or not; - is standard input
    file: PathBuf,
    /// The algorithm
    #[arg(long, default_value = "auto", ignore_case = true, value_parser = options::backend())]
    backend: Backend,
    #[command(flatten)]
    solving: Solving,
    #[command(flatten)]
    loading: Loading,
    /// If it is infeasible, name a conflict from which no limit can be left out
    #[arg(long)]
    irreducible: bool,
    /// If it is infeasible, give the least moves of the limits that make it feasible
    #[arg(long)]
    relax: bool,
    /// Show each iteration, and then each attempt, on standard error
    #[arg(long)]
    log: bool,
    /// Save the solution with its names: as JSON if named *.json, and otherwise as a table
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: &Args, console: &mut Console) -> Result<ExitCode> {
    let file = args.loading.load(&args.file)?;
    if let Some(output) = &args.output {
        console.reserve(output, &[&args.file])?;
    }
    let settings = args.solving.settings(args.backend);
    if args.log {
        console::note(Progress::HEADER);
    }
    let (bar, sense) = (Bar::for_solving(!args.log)?, file.sense);
    let observe = move |progress: &Progress| match args.log {
        true => log(progress, sense),
        false => bar.show_solving(progress),
    };
    let interrupt = Interrupt::catch()?;
    let (mut solution, seconds) = timed(&file, &settings, args.solving.repeat, &interrupt, observe)
        .map_err(|error| {
            explain(error, &file, &settings).context(args.file.display().to_string())
        })?;
    solution.attempts.iter().filter(|_| args.log).for_each(console::note);
    let (infeasible, mut relaxation) = (solution.status == Status::Infeasible, Vec::new());
    if infeasible && args.irreducible {
        match file.problem.irreducible_conflict_with(&settings, |_| interrupt.flow())? {
            Some(smaller) => solution = smaller,
            None => {
                console::warn("the conflict could not be reduced, so it may name needless limits")
            }
        }
    }
    if infeasible && args.relax {
        match file.problem.least_relaxation_with(&settings, |_| interrupt.flow())? {
            Some(least) => relaxation = moves(&file, &least),
            None => console::warn("the search for the least relaxation reached no verdict"),
        }
    }
    let solved = Solved { relaxation, ..Solved::new(file, solution, seconds) };
    match &args.output {
        Some(path) if solved.summary.has_verdict() => solved.save(path)?,
        Some(path) => console::warn(format_args!(
            "there is no verdict, so {} was not written",
            path.display()
        )),
        None => {}
    }
    console.report(&solved)
}

fn explain(error: qp::Error, file: &ProblemFile, settings: &Settings) -> anyhow::Error {
    let qp::Error::NotConvex { variable } = error else { return error.into() };
    let least = file.problem.least_eigenvalue(settings);
    let least = least.map(|least| format!(", where P's least eigenvalue is about {least:.1e}"));
    let place = format!("at {}{}", Quoted(&file.variables[variable]), least.unwrap_or_default());
    anyhow::Error::new(error).context(place)
}

fn log(progress: &Progress, sense: Sense) {
    let mut line = *progress;
    // An auxiliary problem has an objective of its own.
    if matches!(line.purpose, Purpose::Solve | Purpose::Correction) {
        line.objective = sense.apply(line.objective);
    }
    if !line.is_repeat {
        console::note(line);
    }
}

#[derive(Serialize)]
struct Solved {
    #[serde(flatten)]
    summary: Summary,
    criterion: Criterion,
    convexity_checked: bool,
    attempts: Vec<Attempt>,
    x: Vec<f64>,
    y: Vec<f64>,
    z: Vec<f64>,
    /// Ax.
    row_values: Vec<f64>,
    name: String,
    variables: Vec<String>,
    rows: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    conflict: Vec<Limit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    conflict_size: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    conflict_share: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    relaxation: Vec<Move>,
    warnings: Vec<String>,
}

impl Solved {
    fn new(file: ProblemFile, solution: Solution, seconds: f64) -> Self {
        let summary = Summary::new(&file, &solution, seconds);
        let conflict = if solution.status == Status::Infeasible {
            conflict(&file, &solution)
        } else {
            Vec::new()
        };
        let (conflict_size, conflict_share) = solution.conflict.map(|c| (c.size, c.share)).unzip();
        let mut row_values = vec![0.0; file.rows.len()];
        file.problem.rows().entries().for_each(|(i, j, a)| row_values[i] += a * solution.x[j]);
        let Solution { criterion, convexity_checked, attempts, x, y, z, .. } = solution;
        let ProblemFile { name, variables, rows, warnings, .. } = file;
        Self {
            summary,
            criterion,
            convexity_checked,
            attempts,
            x,
            y,
            z,
            row_values,
            name,
            variables,
            rows,
            conflict,
            conflict_size,
            conflict_share,
            relaxation: Vec::new(),
            warnings,
        }
    }

    fn save(&self, path: &Path) -> Result<(), qp::io::Error> {
        if text::extension(path) == "json" {
            return text::save(path, |out| Ok(serde_json::to_writer(out, self)?));
        }
        // Of a certificate, only its own vectors have a meaning.
        let cell = |values: &[f64], at: usize, meaningless: Status| {
            if self.summary.status == meaningless {
                String::new()
            } else {
                Exact(values[at] + 0.0).to_string()
            }
        };
        let variables = self.variables.iter().enumerate().map(|(j, name)| {
            [
                "variable".into(),
                name.clone(),
                cell(&self.x, j, Status::Infeasible),
                cell(&self.z, j, Status::Unbounded),
            ]
        });
        let rows = self.rows.iter().enumerate();
        let rows = rows.map(|(i, name)| {
            [
                "row".into(),
                name.clone(),
                cell(&self.row_values, i, Status::Infeasible),
                cell(&self.y, i, Status::Unbounded),
            ]
        });
        let header = ["kind", "name", "value", "multiplier"].map(String::from);
        sheet::save(path, [header].into_iter().chain(variables).chain(rows))
    }
}

impl Report for Solved {
    fn exit(&self) -> Exit {
        if self.summary.status == Status::Optimal { Exit::Solution } else { Exit::NoSolution }
    }
}

impl fmt::Display for Solved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Summary { status, backend, objective, iterations, seconds, ref residuals, accuracy } =
            self.summary;
        let Residuals { primal, dual, gap } = residuals;
        let size = format!(
            "{}, {}",
            count(self.variables.len(), "variable"),
            count(self.rows.len(), "row")
        );
        let mut facts = Table::default();
        facts.pair(
            "problem",
            if self.name.is_empty() { size } else { format!("{}: {size}", self.name) },
        );
        let unchecked = status == Status::Optimal && !self.convexity_checked;
        facts.pair(
            "status",
            format!(
                "{status}{}",
                if unchecked { " (a KKT point; convexity was not checked)" } else { "" }
            ),
        );
        if objective.is_finite() {
            facts.pair("objective", significant(objective, 10));
            facts.pair("residuals", format!("primal {primal:.1e}, dual {dual:.1e}, gap {gap:.1e}"));
            if status != Status::Optimal {
                facts.pair("accuracy", format!("{accuracy:.1e}, relative"));
            }
        }
        facts.pair(
            "back end",
            format!("{backend}, {} in {}", count(iterations, "iteration"), duration(seconds)),
        );
        writeln!(f, "{facts}")?;

        let values = self.variables.iter().zip(self.x.iter().zip(&self.z));
        let mut details = Table::default();
        match status {
            Status::Infeasible => {
                writeln!(f, "These limits cannot all hold:")?;
                details
                    .row(["kind", "name", "limit", "multiplier"])
                    .some_rows(self.conflict.iter().map(Limit::cells))
            }
            Status::Unbounded => {
                writeln!(f, "The objective improves for ever along this ray:")?;
                let moved = values.filter(|(_, (x, _))| **x != 0.0);
                details
                    .row(["variable", "direction"])
                    .some_rows(moved.map(|(name, (&x, _))| [name.clone(), significant(x, 6)]))
            }
            _ => {
                let cells = values
                    .map(|(name, (&x, &z))| [name.clone(), significant(x, 10), significant(z, 6)]);
                details.row(["variable", "value", "multiplier"]).some_rows(cells)
            }
        }
        .fmt(f)?;
        if let Some((size, share)) = self.conflict_size.zip(self.conflict_share) {
            let size = significant(size, 6);
            writeln!(
                f,
                "\nThey must move by at least {size} in all, which is {share:.1e} of their size."
            )?;
        }
        if !self.relaxation.is_empty() {
            writeln!(f, "\nThe least change that makes it feasible:")?;
            Table::default()
                .row(["kind", "name", "from", "to"])
                .some_rows(self.relaxation.iter().map(Move::cells))
                .fmt(f)?;
        }
        Ok(())
    }
}
