//! Writes the part of the LP format on which CPLEX, Gurobi and HiGHS agree.

use std::collections::HashSet;
use std::fmt;
use std::io::{self, Write};

use text::Exact;

use super::CONSTANT_REMARK;
use super::scanner::is_keyword;
use crate::io::{Error, Format, ProblemFile, Sense, names};

const INFINITY: f64 = f64::INFINITY;
/// CPLEX takes 255 bytes, and a two-sided row's name gets a suffix.
const MAX_NAME_BYTES: usize = 250;
/// What is kept of a longer name, which leaves room to number it.
const KEPT_BYTES: usize = 200;
/// A line is broken once it is this long, since some readers take no more than 560 bytes.
const LINE_BYTES: usize = 80;

/// The nearest name that no reader takes for a number, an operator or a heading.
pub(in crate::io) fn portable_name(name: &str, is_variable: bool) -> String {
    let allowed = |c: char| c.is_alphanumeric() || "!\"#$%&(),.;?@_`'{}~".contains(c);
    let fitting = name.char_indices().filter(|c| name.len() <= MAX_NAME_BYTES || c.0 < KEPT_BYTES);
    let name: String = fitting.map(|(_, c)| if allowed(c) { c } else { '_' }).collect();
    let lower = name.to_ascii_lowercase();
    // CPLEX reads `3 e2` as 300, and refuses `3 e`, `3 ee` and `3 e.`.
    let is_exponent = matches!(lower.as_bytes(), [b'e'] | [b'e', b'0'..=b'9' | b'e' | b'.', ..]);
    let is_misread = name.starts_with(|c: char| c.is_ascii_digit() || ".,;".contains(c))
        || (name.starts_with('(') && !name.contains(')'))
        || ["inf", "nan"].iter().any(|number| lower.starts_with(number))
        || ["", "free"].contains(&lower.as_str())
        || is_keyword(&name)
        // To Gurobi, `scenario` is a heading.
        || (is_variable && (is_exponent || lower == "scenario"));
    if is_misread { portable_name(&format!("_{name}"), is_variable) } else { name }
}

pub(in crate::io) fn write(file: &ProblemFile, out: &mut dyn Write) -> Result<(), Error> {
    names::check(file, Format::Lp)?;
    let ProblemFile { problem, sense, variables, .. } = file;
    let mut taken: HashSet<_> = file.rows.iter().cloned().collect();
    let out = &mut Lines { out, length: 0 };
    if !file.name.is_empty() {
        out.end(format_args!("\\Problem name: {}", file.name.replace(['\n', '\r'], " ")))?;
    }
    // Gurobi takes a bare number in the objective for a name, and writes a constant in this way.
    let constant = (problem.constant() != 0.0)
        .then(|| names::unused("Constant", &mut variables.iter().cloned().collect()));
    if let Some(name) = &constant {
        out.end(format_args!("\\{CONSTANT_REMARK} {name}"))?;
    }
    out.end(if *sense == Sense::Minimise { "Minimize" } else { "Maximize" })?;
    out.word(format_args!("{}:", names::unused("obj", &mut taken)))?;
    write_objective(file, constant.as_deref(), out)?;

    out.end("Subject To")?;
    let (mut entries, (l, u)) = (problem.rows().entries().peekable(), problem.row_limits());
    for (i, name) in file.rows.iter().enumerate() {
        let row = std::iter::from_fn(|| entries.next_if(|entry| entry.0 == i));
        let mut terms: Vec<_> = row.map(|(_, j, value)| (value, &variables[j])).collect();
        if terms.is_empty() {
            terms.extend(variables.first().map(|variable| (0.0, variable)));
        }
        let mut half = |suffix| names::unused(&format!("{name}_{suffix}"), &mut taken);
        // The readers have no spelling of a two-sided row in common.
        let sides = match (l[i], u[i]) {
            (lower, upper) if lower == upper => vec![(name.clone(), "=", lower)],
            (lower, INFINITY) => vec![(name.clone(), ">=", lower.max(-1e30))],
            (lower, upper) if lower == -INFINITY => vec![(name.clone(), "<=", upper)],
            (lower, upper) => vec![(half("lo"), ">=", lower), (half("up"), "<=", upper)],
        };
        for (name, relation, limit) in sides {
            out.word(format_args!("{name}:"))?;
            terms.iter().try_for_each(|&(value, variable)| out.term(value, variable))?;
            out.end(format_args!(" {relation} {}", Exact(limit)))?;
        }
    }

    out.end("Bounds")?;
    let (lb, ub) = problem.bounds();
    for (name, (&lower, &upper)) in variables.iter().zip(lb.iter().zip(ub)) {
        match (lower, upper) {
            (0.0, INFINITY) => {}
            (f64::NEG_INFINITY, INFINITY) => out.end(format_args!(" {name} free"))?,
            (_, INFINITY) => out.end(format_args!(" {name} >= {}", Exact(lower)))?,
            _ if lower == upper => out.end(format_args!(" {name} = {}", Exact(lower)))?,
            _ => out.end(format_args!(" {} <= {name} <= {}", Exact(lower), Exact(upper)))?,
        }
    }
    if let Some(name) = &constant {
        out.end(format_args!(" {name} = 1"))?;
    }
    Ok(out.end("End")?)
}

fn write_objective(
    file: &ProblemFile,
    constant: Option<&str>,
    out: &mut Lines,
) -> Result<(), Error> {
    let ProblemFile { problem, sense, variables, .. } = file;
    // Zero costs are written too, since variables are numbered by their first mention.
    for (name, &cost) in variables.iter().zip(problem.linear_cost()) {
        out.term(sense.apply(cost), name)?;
    }
    if let Some(name) = constant {
        out.term(sense.apply(problem.constant()), name)?;
    }
    let mut quadratic = file.stored_hessian()?.entries().filter(|(i, j, _)| i <= j).peekable();
    if quadratic.peek().is_some() {
        out.word("+ [")?;
        for (i, j, value) in quadratic {
            let (first, second, value) = (&variables[i], &variables[j], sense.apply(value));
            if i == j {
                out.term(value, format_args!("{first} ^2"))?;
            } else if (2.0 * value).is_finite() {
                out.term(2.0 * value, format_args!("{first} * {second}"))?;
            } else {
                return Err(Error::invalid(format!("LP cannot hold twice P[{i}, {j}]")));
            }
        }
        out.word("] / 2")?;
    }
    Ok(out.end("")?)
}

struct Lines<'a> {
    out: &'a mut dyn Write,
    length: usize,
}

impl Lines<'_> {
    fn word(&mut self, word: impl fmt::Display) -> io::Result<()> {
        let word = format!(" {word}");
        if self.length > 0 && self.length + word.len() > LINE_BYTES {
            self.end("")?;
        }
        self.length += word.len();
        self.out.write_all(word.as_bytes())
    }

    fn term(&mut self, value: f64, factor: impl fmt::Display) -> io::Result<()> {
        let sign = if value < 0.0 { '-' } else { '+' };
        self.word(format_args!("{sign} {} {factor}", Exact(value.abs())))
    }

    /// Ends the line with `text`.
    fn end(&mut self, text: impl fmt::Display) -> io::Result<()> {
        self.length = 0;
        writeln!(self.out, "{text}")
    }
}
