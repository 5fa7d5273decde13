//! Writes fields in their fixed columns where they fit, so that readers of either layout take the file.

use std::collections::HashSet;
use std::io::{self, Write};

use text::{Exact, Quoted};

use crate::io::{Error, Format, ProblemFile, Sense, names};

const INFINITY: f64 = f64::INFINITY;

/// The nearest name that no reader takes for something else. To CPLEX, `$` starts a comment. To
/// HiGHS, a line that starts with the name of a section with an argument is that section.
pub(in crate::io) fn portable_name(name: &str, is_variable: bool) -> String {
    let sections = ["NAME", "OBJSENSE", "QSECTION", "QCMATRIX", "CSECTION"];
    let reserved = if is_variable { &sections[..] } else { &["'MARKER'"] };
    let is_misread = name.starts_with('$') || reserved.iter().any(|r| r.eq_ignore_ascii_case(name));
    if is_misread { format!("_{name}") } else { name.to_owned() }
}

pub(in crate::io) fn write(file: &ProblemFile, out: &mut dyn Write) -> Result<(), Error> {
    names::check(file, Format::Qps)?;
    check_blanks(&file.variables, &file.rows)?;
    let Some(spaced) = file.variables.iter().chain(&file.rows).find(|name| name.contains(' '))
    else {
        return write_sections(file, out);
    };
    // In the free layout, a name's later words could pass for other fields or for a comment.
    let mut text = Vec::new();
    write_sections(file, &mut text)?;
    match super::read::read(&String::from_utf8_lossy(&text)) {
        Ok(again) if again.variables == file.variables && again.rows == file.rows => {
            Ok(out.write_all(&text)?)
        }
        _ => Err(Error::invalid(format!(
            "QPS cannot hold these names, since those with blanks, such as {}, would be misread",
            Quoted(spaced)
        ))),
    }
}

fn write_sections(file: &ProblemFile, out: &mut dyn Write) -> Result<(), Error> {
    let ProblemFile { problem, sense, variables, rows, .. } = file;
    let ((l, u), (lb, ub)) = (problem.row_limits(), problem.bounds());
    let sides = rows.iter().zip(l.iter().zip(u));
    let sides = sides
        .map(|(name, (&lower, &upper))| Sides::new(name, lower, upper))
        .collect::<Result<Vec<_>, _>>()?;
    // A set's name is optional, so it must differ from every row's and column's to be read as one.
    let mut taken: HashSet<_> = variables.iter().chain(rows).cloned().collect();
    let [objective, rhs_set, range_set, bound_set] =
        ["obj0", "rhs", "range", "bound"].map(|name| names::unused(name, &mut taken));

    writeln!(out, "NAME          {}", file.name.replace(['\n', '\r'], " "))?;
    if *sense == Sense::Maximise {
        writeln!(out, "OBJSENSE\n    MAX")?;
    }
    writeln!(out, "ROWS\n N  {objective}")?;
    for (name, sides) in rows.iter().zip(&sides) {
        writeln!(out, " {}  {name}", sides.kind)?;
    }

    writeln!(out, "COLUMNS")?;
    let by_column = problem.rows().transposed();
    let mut entries = by_column.entries().peekable();
    for (j, name) in variables.iter().enumerate() {
        record(out, "", name, &objective, sense.apply(problem.linear_cost()[j]))?;
        while let Some((_, i, value)) = entries.next_if(|&(column, ..)| column == j) {
            record(out, "", name, &rows[i], value)?;
        }
    }

    writeln!(out, "RHS")?;
    if problem.constant() != 0.0 {
        record(out, "", &rhs_set, &objective, -sense.apply(problem.constant()))?;
    }
    for (name, sides) in rows.iter().zip(&sides).filter(|(_, sides)| sides.rhs != 0.0) {
        record(out, "", &rhs_set, name, sides.rhs)?;
    }
    writeln!(out, "RANGES")?;
    for (name, sides) in rows.iter().zip(&sides) {
        sides.range.map_or(Ok(()), |range| record(out, "", &range_set, name, range))?;
    }

    writeln!(out, "BOUNDS")?;
    for (name, (&lower, &upper)) in variables.iter().zip(lb.iter().zip(ub)) {
        write_bounds(out, &bound_set, name, lower, upper)?;
    }

    let mut quadratic = file.stored_hessian()?.entries().filter(|(i, j, _)| i <= j).peekable();
    if quadratic.peek().is_some() {
        writeln!(out, "QUADOBJ")?;
    }
    for (i, j, value) in quadratic {
        record(out, "", &variables[i], &variables[j], sense.apply(value))?;
    }
    Ok(writeln!(out, "ENDATA")?)
}

fn record(
    out: &mut dyn Write,
    kind: &str,
    first: &str,
    second: &str,
    value: f64,
) -> io::Result<()> {
    // Not every reader takes "inf".
    let value = if value.is_infinite() { 1e30_f64.copysign(value) } else { value };
    writeln!(out, " {kind:2} {first:8}  {second:8}  {}", Exact(value))
}

fn write_bounds(
    out: &mut dyn Write,
    set: &str,
    name: &str,
    lower: f64,
    upper: f64,
) -> io::Result<()> {
    if lower == upper {
        return record(out, "FX", set, name, lower);
    }
    if lower == -INFINITY {
        writeln!(out, " {} {set:8}  {name}", if upper == INFINITY { "FR" } else { "MI" })?;
    } else if lower != 0.0 || upper < 0.0 {
        record(out, "LO", set, name, lower)?;
    }
    if upper < INFINITY { record(out, "UP", set, name, upper) } else { Ok(()) }
}

/// A row's limits as the format states them.
struct Sides {
    kind: char,
    rhs: f64,
    range: Option<f64>,
}

impl Sides {
    fn new(name: &str, lower: f64, upper: f64) -> Result<Self, Error> {
        if lower > upper {
            return Err(Error::invalid(format!(
                "QPS cannot hold the row {}, whose limits cross",
                Quoted(name)
            )));
        }
        let (kind, rhs, range) = if lower == upper {
            ('E', lower, None)
        } else if upper == INFINITY {
            ('G', lower, None)
        } else if lower == -INFINITY {
            ('L', upper, None)
        } else if lower.abs() <= upper.abs() {
            // The reader computes the other limit, which loses least if it is the larger.
            ('G', lower, Some(upper - lower))
        } else {
            ('L', upper, Some(upper - lower))
        };
        Ok(Self { kind, rhs, range })
    }
}

/// Names must be either all free of blanks or all short enough for the fixed layout.
fn check_blanks(variables: &[String], rows: &[String]) -> Result<(), Error> {
    let mut names = variables.iter().chain(rows);
    let fixed = names.clone().all(|name| name.len() <= 8 && name.is_ascii());
    let splits = |name: &str| name.contains(|c: char| c.is_whitespace() && !(fixed && c == ' '));
    names.find(|name| name.is_empty() || name.trim() != *name || splits(name)).map_or(
        Ok(()),
        |name| {
            let name = Quoted(name);
            Err(Error::invalid(format!(
                "QPS cannot hold the name {name}, which is empty or has blanks"
            )))
        },
    )
}
