//! Problems in files: QPS and MPS in the fixed or the free layout, CPLEX's LP format and JSON,
//! gzipped or not.
//!
//! ```
//! use qp::Settings;
//! use qp::io::{Format, ProblemFile};
//!
//! let text = r#"{"P": [[2]], "q": [-6], "ub": [1], "variables": ["thrust"]}"#;
//! let file = ProblemFile::parse(text, Format::Json)?;
//! let solution = file.problem.solve(&Settings::default())?;
//! assert_eq!(file.variables[0], "thrust");
//! assert!((solution.x[0] - 1.0).abs() < 1e-8);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod json;
mod lp;
mod names;
mod qps;

use std::fmt;
use std::io::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};
pub use text::{Error, Input};
use text::{Quoted, extension, save};

use crate::{Matrix, Problem};

impl From<crate::Error> for Error {
    fn from(error: crate::Error) -> Self {
        Self::invalid(error)
    }
}

/// Appends to a list that grows with the file, and fails instead of aborting if memory runs out.
fn push<T>(list: &mut Vec<T>, item: T) -> Result<(), Error> {
    list.try_reserve(1)?;
    list.push(item);
    Ok(())
}

/// A format for problems.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// MPS, with or without a quadratic objective.
    Qps,
    /// An object with the fields `P`, `q`, `A`, `l`, `u`, `lb` and `ub`.
    Json,
    /// CPLEX's LP format, with or without a quadratic objective.
    Lp,
}

impl Format {
    /// JSON or LP for a name that ends in `.json` or `.lp`, in any letter case and with or without
    /// `.gz`, and QPS for any other.
    pub fn of(path: &Path) -> Self {
        match extension(path).as_str() {
            "json" => Self::Json,
            "lp" => Self::Lp,
            _ => Self::Qps,
        }
    }

    /// The format that a text's first words show, if they do. No two formats open alike.
    fn recognise(text: &str) -> Option<Self> {
        if text.trim_start().starts_with('{') {
            Some(Self::Json)
        } else if lp::is_recognised(text) {
            Some(Self::Lp)
        } else {
            qps::is_recognised(text).then_some(Self::Qps)
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Qps => "QPS",
            Self::Json => "JSON",
            Self::Lp => "LP",
        })
    }
}

/// The text of a line that is a comment in MPS or in LP.
fn comment(line: &str) -> Option<&str> {
    Some(line.trim_start().strip_prefix(['*', '\\'])?.trim())
}

/// QPLIB's own format gives a name, and then three letters for the kinds of objective, variables
/// and constraints.
fn is_qplib(text: &str) -> bool {
    let lines = text.lines().filter(|line| !line.starts_with(['!', '#', '%']));
    let code = lines.filter_map(|line| line.split_whitespace().next()).nth(1).unwrap_or_default();
    let kinds = ["LDCQ", "CBMIG", "NBLDCQ"];
    code.len() == 3 && code.chars().zip(kinds).all(|(letter, kinds)| kinds.contains(letter))
}

/// Which way a file wants its objective to go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum Sense {
    /// The objective is the problem's.
    #[default]
    Minimise,
    /// The objective is the problem's, negated.
    Maximise,
}

impl Sense {
    /// Turns a value or a coefficient of the problem's objective into the file's, or back.
    pub fn apply(self, value: f64) -> f64 {
        // Adding zero turns −0 into 0.
        (if self == Self::Minimise { value } else { -value }) + 0.0
    }
}

/// Takes `min`, `minimise` or `minimize`, or the same for a maximum, in any letter case.
impl TryFrom<String> for Sense {
    type Error = Error;

    fn try_from(word: String) -> Result<Self, Error> {
        match word.trim().to_ascii_lowercase().as_str() {
            "min" | "minimise" | "minimize" => Ok(Self::Minimise),
            "max" | "maximise" | "maximize" => Ok(Self::Maximise),
            _ => Err(Error::invalid(format!("{} is neither MIN nor MAX", Quoted(&word)))),
        }
    }
}

/// A problem with what a file says about it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProblemFile {
    /// The problem, always as a minimisation.
    pub problem: Problem,
    /// The problem's name, which may be empty.
    pub name: String,
    /// Whether the file minimises or maximises.
    pub sense: Sense,
    /// The name of each variable.
    pub variables: Vec<String>,
    /// The name of each constraint row.
    pub rows: Vec<String>,
    /// Points in the file that other readers take differently, each with its line.
    pub warnings: Vec<String>,
}

impl ProblemFile {
    /// Names the variables `x0`, `x1`, … and the rows `r0`, `r1`, …
    pub fn new(problem: Problem) -> Self {
        let variables = (0..problem.num_variables()).map(|j| format!("x{j}")).collect();
        let rows = (0..problem.num_rows()).map(|i| format!("r{i}")).collect();
        Self {
            problem,
            name: String::new(),
            sense: Sense::Minimise,
            variables,
            rows,
            warnings: Vec::new(),
        }
    }

    /// Reads a file, or standard input for `-`, in the format that its first words show, or else in
    /// the one that its name gives.
    ///
    /// # Errors
    /// If the file cannot be read, or as for [`parse`](Self::parse).
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Input::read_file(path, |input| Self::read(input, Format::of(path)))
    }

    /// Reads a problem in the format that its first words show, or else in `format`. The text is in
    /// the [encoding](Input::encoding) that `input` names, or else in the one that its first line
    /// declares, or else in UTF-8.
    ///
    /// # Errors
    /// If reading fails, or as for [`parse`](Self::parse).
    pub fn read(input: Input, format: Format) -> Result<Self, Error> {
        let input = input.comments(|line| comment(line).is_some());
        // CPLEX opens its files with a comment such as `ENCODING=ISO-8859-1`.
        let text =
            input.declaration(|line| comment(line)?.strip_prefix("ENCODING=")).into_string()?;
        match Format::recognise(&text) {
            None if is_qplib(&text) => Err(Error::invalid(
                "this is QPLIB's own format, which is not read; use the .lp file that QPLIB offers",
            )),
            shown => Self::parse(&text, shown.unwrap_or(format)),
        }
    }

    /// Reads a problem from text.
    ///
    /// # Errors
    /// If the text is malformed, truncated or ambiguous, or holds more than a QP: integer variables, cones or
    /// quadratic constraints.
    pub fn parse(text: &str, format: Format) -> Result<Self, Error> {
        match format {
            Format::Qps => qps::read(text),
            Format::Json => json::read(text),
            Format::Lp => lp::read(text),
        }
    }

    /// Replaces a file, in the format that its name gives.
    ///
    /// # Errors
    /// As for [`write`](Self::write). An existing file is then left as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        save(path.as_ref(), |out| self.write(out, Format::of(path.as_ref())))
    }

    /// Writes the problem so that it reads back to the same bits, but for its two-sided rows. QPS
    /// stores one as a limit and a range, so the limit of larger magnitude may come back rounded. LP
    /// stores one as two rows.
    ///
    /// # Errors
    /// If writing fails, the Hessian is not stored as a matrix, or the format cannot hold the names
    /// (see [`rename_for`](Self::rename_for)).
    pub fn write(&self, mut out: impl Write, format: Format) -> Result<(), Error> {
        self.check_name_counts()?;
        match format {
            Format::Qps => qps::write(self, &mut out),
            Format::Json => json::write(self, &mut out),
            Format::Lp => lp::write(self, &mut out),
        }
    }

    fn stored_hessian(&self) -> Result<&Matrix, Error> {
        let stored = self.problem.hessian().as_matrix();
        stored
            .ok_or_else(|| Error::invalid("a file cannot hold a P that is low-rank or an operator"))
    }

    fn check_name_counts(&self) -> Result<(), Error> {
        let (n, m) = (self.problem.num_variables(), self.problem.num_rows());
        for (what, names, count) in [("variables", &self.variables, n), ("rows", &self.rows, m)] {
            if names.len() != count {
                return Err(Error::invalid(format!(
                    "there are {} names for {count} {what}",
                    names.len()
                )));
            }
        }
        Ok(())
    }
}
