//! What one line is: a section's header, or fields of data.

use text::Quoted;

use crate::io::Error;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    /// Fields are separated by blanks.
    Free,
    /// Fields start in set columns, so names may hold blanks.
    Fixed,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Section {
    Name,
    ObjectiveSense,
    ObjectiveName,
    Rows,
    Columns,
    Rhs,
    Ranges,
    Bounds,
    /// One triangle of the Hessian.
    Triangle,
    /// Both triangles of the Hessian.
    Square,
    End,
}

/// Whether the text opens as an MPS file does, with a comment or a section.
pub(in crate::io) fn is_recognised(text: &str) -> bool {
    let first = text.trim_start().split(['\n', '\r']).next().unwrap_or_default();
    first.starts_with('*') || matches!(header(first), Ok(Some((Section::Name | Section::Rows, _))))
}

/// The section that a line opens, with the rest of the line. `None` for a line of data.
pub(super) fn header(line: &str) -> Result<Option<(Section, &str)>, Error> {
    let text = line.trim();
    let (word, rest) =
        text.split_once([' ', '\t']).map_or((text, ""), |(word, rest)| (word, rest.trim()));
    let (indented, alone) = (line.starts_with([' ', '\t']), rest.is_empty());
    if indented && !alone {
        return Ok(None);
    }
    let word = word.to_ascii_uppercase();
    let refuse = |what: &str| {
        Err(Error::invalid(format!("the {word} section holds {what}, which a QP cannot")))
    };
    let section = match word.as_str() {
        "NAME" => Section::Name,
        "OBJSENSE" | "OBJSENS" => Section::ObjectiveSense,
        "OBJNAME" => Section::ObjectiveName,
        "QSECTION" => Section::Triangle,
        "QCMATRIX" => return refuse("a quadratic constraint"),
        "CSECTION" => return refuse("a cone"),
        "SOS" | "SETS" => return refuse("special ordered sets"),
        "INDICATORS" => return refuse("indicator constraints"),
        "USERCUTS" => return refuse("cuts for integer variables"),
        "GENCONS" | "PWLOBJ" | "PWLNAM" | "PWLCON" => {
            return refuse("general or piecewise-linear terms");
        }
        // Gurobi adds a level, which only says when it enforces the rows.
        "LAZYCONS" if rest.parse::<u8>().is_ok() => return Ok(Some((Section::Rows, ""))),
        // Some writers do not indent, and most call their right-hand side RHS.
        _ if !alone => return Ok(None),
        "ROWS" | "LAZYCONS" => Section::Rows,
        "COLUMNS" => Section::Columns,
        "RHS" => Section::Rhs,
        "RANGES" => Section::Ranges,
        "BOUNDS" => Section::Bounds,
        "QUADOBJ" | "QUADS" | "HESSIAN" => Section::Triangle,
        "QMATRIX" => Section::Square,
        "ENDATA" => Section::End,
        _ => return Ok(None),
    };
    Ok(Some((section, rest)))
}

/// Whether the fixed layout's first name, which ends at column 12, is left blank.
pub(super) fn omits_name(line: &str) -> bool {
    line.bytes().take_while(|&byte| byte == b' ').count() >= 12
}

/// Replaces `fields` by those of a data line that are not empty.
pub(super) fn split<'a>(
    line: &'a str,
    layout: Layout,
    fields: &mut Vec<&'a str>,
) -> Result<(), Error> {
    fields.clear();
    if layout == Layout::Free {
        fields.extend(line.split_whitespace());
        return Ok(());
    }
    const STARTS: [usize; 6] = [0, 4, 14, 24, 39, 49];
    let mut rest = line;
    for &start in STARTS.iter().rev().filter(|&&start| start < line.len()) {
        let halves = rest.split_at_checked(start);
        let (before, field) =
            halves.ok_or_else(|| Error::invalid("the fields are not in their fixed columns"))?;
        // A number too long for its field runs on into the next.
        if start < STARTS[4] || before.ends_with(' ') {
            fields.push(field.trim());
            rest = before;
        }
    }
    fields.retain(|field| !field.is_empty());
    fields.reverse();
    Ok(())
}

/// A limit, which may be infinite. Fortran writes `1D3` for `1E3`.
pub(super) fn limit(field: &str) -> Result<f64, Error> {
    let value = field.parse().or_else(|_| field.replace(['d', 'D'], "e").parse::<f64>());
    value
        .ok()
        .filter(|value| !value.is_nan())
        // Adding zero turns −0 into 0.
        .map(|value| value + 0.0)
        .ok_or_else(|| Error::invalid(format!("{} is not a number", Quoted(field))))
}

pub(super) fn coefficient(field: &str) -> Result<f64, Error> {
    let value = limit(field)?;
    if value.is_finite() {
        Ok(value)
    } else {
        Err(Error::invalid(format!("{} is not finite", Quoted(field))))
    }
}
