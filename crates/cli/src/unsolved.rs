//! The report of a training run that ended without a model.

use std::fmt;
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use svm::Status;
use svm::io::DataFile;

use crate::console::{Console, Exit, Report};
use crate::description::Label;
use crate::layout::{duration, list};

#[derive(Serialize)]
pub struct Unsolved {
    #[serde(flatten)]
    cause: Cause,
    seconds: f64,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Cause {
    NotSeparable {
        status: &'static str,
        classes: [Label; 2],
        rows: Vec<usize>,
        lines: Vec<usize>,
        hull_weights: Vec<f64>,
        equal_rows: bool,
        only_to_rounding: bool,
    },
    Stopped {
        status: Status,
        violation: f64,
        /// How many of the run's `total` QPs were done.
        solved: usize,
        total: usize,
    },
}

impl Unsolved {
    /// Gives the error back if it is one of bad input.
    pub fn new(
        error: svm::Error,
        DataFile { schema, lines, .. }: &DataFile,
        [solved, total]: [usize; 2],
        seconds: f64,
    ) -> Result<Self, svm::Error> {
        let cause = match error {
            svm::Error::NotSeparable(overlap) => Cause::NotSeparable {
                status: "not-separable",
                classes: overlap.labels.map(|label| Label::new(label, schema)),
                lines: overlap.rows.iter().map(|&row| lines[row]).collect(),
                rows: overlap.rows,
                hull_weights: overlap.weights,
                equal_rows: overlap.equal_rows,
                only_to_rounding: overlap.only_to_rounding,
            },
            svm::Error::Stopped { status, violation } => {
                Cause::Stopped { status, violation, solved, total }
            }
            error => return Err(error),
        };
        Ok(Self { cause, seconds })
    }
}

/// Reports a run's result, or why there is none. Even `-q` shows the latter.
pub fn conclude<T>(
    outcome: Result<T, Unsolved>,
    console: &Console,
    report: impl FnOnce(T) -> Result<ExitCode>,
) -> Result<ExitCode> {
    outcome.map_or_else(|unsolved| console.report(&unsolved), report)
}

impl Report for Unsolved {
    fn exit(&self) -> Exit {
        Exit::NoSolution
    }
}

impl fmt::Display for Unsolved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            Cause::NotSeparable {
                classes: [first, second],
                lines,
                equal_rows,
                only_to_rounding,
                ..
            } => {
                let meet = "To within rounding their convex hulls meet, through the rows";
                let (finding, advice) = match (equal_rows, only_to_rounding) {
                    (true, _) => (
                        "The labels differ but the features are equal",
                        "No kernel can separate equal rows. Use a soft margin (-c 1), or correct the labels.",
                    ),
                    (_, true) => (
                        meet,
                        "The rows are distinct, so this is only rounding. Use --scale, a larger gamma (-g) if the kernel has one, or a soft margin (-c 1).",
                    ),
                    _ => (meet, "Use a soft margin (-c 1) or another kernel (-t)."),
                };
                writeln!(f, "Not separable: no hard margin parts {first} from {second}.")?;
                writeln!(f, "{finding} on lines {}.\n{advice}", list(lines))?;
            }
            Cause::Stopped { status, violation, solved, total } => {
                write!(f, "Stopped ({status}) after {}", duration(self.seconds))?;
                if *total > 1 {
                    write!(f, " and {solved} of {total} QPs")?;
                }
                match violation.is_finite() {
                    true => writeln!(f, ", with a KKT violation of {violation:.1e} left.")?,
                    false => writeln!(f, ", before the first measure of the KKT violation.")?,
                }
                if *status == Status::Inaccurate {
                    writeln!(f, "Rounding is in the way; try --scale, or a larger -e.")?;
                }
            }
        }
        writeln!(f, "No model was written.")
    }
}
