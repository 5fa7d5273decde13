//! Writes fields in their fixed columns where they fit, so that readers of either layout take the file.

use std::collections::HashSet;
use std::io::{self, Write};

use text::{Exact, Quoted};

use crate::io::{Error, ProblemFile, Sense};

const INFINITY: f64 = f64::INFINITY;

pub(in crate::io) fn write(file: &ProblemFile, out: &mut dyn Write) -> Result<(), Error> {
    check_names(&file.variables, &file.rows)?;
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
    let objective = (0..=rows.len())
        .map(|n| format!("obj{n}"))
        .find(|name| !rows.contains(name))
        .unwrap_or_default();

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
        record(out, "", "rhs", &objective, -sense.apply(problem.constant()))?;
    }
    for (name, sides) in rows.iter().zip(&sides).filter(|(_, sides)| sides.rhs != 0.0) {
        record(out, "", "rhs", name, sides.rhs)?;
    }
    writeln!(out, "RANGES")?;
    for (name, sides) in rows.iter().zip(&sides) {
        sides.range.map_or(Ok(()), |range| record(out, "", "range", name, range))?;
    }

    writeln!(out, "BOUNDS")?;
    for (name, (&lower, &upper)) in variables.iter().zip(lb.iter().zip(ub)) {
        write_bounds(out, name, lower, upper)?;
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

fn write_bounds(out: &mut dyn Write, name: &str, lower: f64, upper: f64) -> io::Result<()> {
    if lower == upper {
        return record(out, "FX", "bound", name, lower);
    }
    if lower == -INFINITY {
        writeln!(out, " {} bound     {name}", if upper == INFINITY { "FR" } else { "MI" })?;
    } else if lower != 0.0 || upper < 0.0 {
        record(out, "LO", "bound", name, lower)?;
    }
    if upper < INFINITY { record(out, "UP", "bound", name, upper) } else { Ok(()) }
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

/// Names must be distinct, and either all free of blanks or all short enough for the fixed layout.
fn check_names(variables: &[String], rows: &[String]) -> Result<(), Error> {
    let fixed = variables.iter().chain(rows).all(|name| name.len() <= 8 && name.is_ascii());
    for names in [variables, rows] {
        let mut seen = HashSet::new();
        for name in names {
            let splits = name.contains(|c: char| c.is_whitespace() && !(fixed && c == ' '));
            if name.is_empty() || name.trim() != name || splits || !seen.insert(name) {
                let name = Quoted(name);
                return Err(Error::invalid(format!(
                    "QPS cannot hold the name {name}, which is repeated or has blanks"
                )));
            }
        }
    }
    Ok(())
}
