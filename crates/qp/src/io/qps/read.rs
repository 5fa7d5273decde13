//! Reads a file's sections into a [`Draft`].

use std::collections::HashMap;

use text::Quoted;

use super::draft::{Column, Draft, Entry, Row, RowKind};
use super::line::{self, Layout, Section, coefficient, limit};
use crate::io::{Error, ProblemFile, Sense, push};

pub(in crate::io) fn read(text: &str) -> Result<ProblemFile, Error> {
    // Only names with blanks need the fixed layout. If both fail, the one that read further was meant.
    let progress = |error: &Error| error.line().unwrap_or(usize::MAX);
    let draft = Reader::read(text, Layout::Free).or_else(|free| {
        Reader::read(text, Layout::Fixed)
            .map_err(|fixed| if progress(&fixed) > progress(&free) { fixed } else { free })
    })?;
    draft.finish()
}

#[derive(Default)]
struct Reader<'a> {
    draft: Draft<'a>,
    line: usize,
    section: Option<Section>,
    rows: HashMap<&'a str, usize>,
    columns: HashMap<&'a str, usize>,
    objective_name: Option<&'a str>,
    /// The first set named in this section. Later ones are alternatives to it.
    set: Option<&'a str>,
    /// The column or set that was last named in this section. A line that names none continues it.
    latest: Option<&'a str>,
    between_integer_markers: bool,
}

impl<'a> Reader<'a> {
    fn read(text: &'a str, layout: Layout) -> Result<Draft<'a>, Error> {
        let mut reader = Self::default();
        let mut fields = Vec::new();
        for line in text.lines().flat_map(|line| line.split('\r')) {
            reader.line += 1;
            // PuLP records a maximisation only in this comment.
            if reader.section.is_none() && line.trim_end().eq_ignore_ascii_case("*SENSE:Maximize") {
                reader.draft.sense = Sense::Maximise;
                reader.draft.warn(
                    reader.line,
                    "this comment is taken to mean that the objective is maximised",
                );
            }
            if !line.trim().is_empty() && !line.starts_with('*') {
                reader
                    .take_line(line, layout, &mut fields)
                    .map_err(|error| error.at_line(reader.line))?;
            }
        }
        match (reader.section, reader.objective_name, reader.draft.objective) {
            (None, ..) => Err(Error::invalid("the file holds no problem")),
            (Some(Section::End), Some(name), None) => Err(Error::invalid(format!(
                "OBJNAME names {}, which is not an N row",
                Quoted(name)
            ))),
            (Some(Section::End), ..) => Ok(reader.draft),
            _ => Err(Error::invalid("the file is truncated: it ends without ENDATA")
                .at_line(reader.line)),
        }
    }

    fn take_line(
        &mut self,
        line: &'a str,
        layout: Layout,
        fields: &mut Vec<&'a str>,
    ) -> Result<(), Error> {
        // Among data that is not indented, NAME is some column's or set's name.
        let among_data = !self.rows.is_empty() && self.section != Some(Section::End);
        if let Some((section, rest)) =
            line::header(line)?.filter(|header| !(among_data && header.0 == Section::Name))
        {
            (self.section, self.set, self.latest) = (Some(section), None, None);
            return if rest.is_empty() { Ok(()) } else { self.take_argument(section, rest) };
        }
        let section = match self.section {
            // Old files put the quadratic part after a first ENDATA, so only text outside any section is skipped.
            Some(Section::End) => return Ok(()),
            Some(section @ (Section::ObjectiveSense | Section::ObjectiveName)) => {
                return self.take_argument(section, line.trim());
            }
            Some(section) if section != Section::Name => section,
            _ => {
                let found = Quoted(line.trim());
                return Err(Error::invalid(format!(
                    "expected an MPS section such as ROWS, found {found}"
                )));
            }
        };
        line::split(line, layout, fields)?;
        let is_comment = |field: &str| {
            field.starts_with('$')
                && !self.rows.contains_key(field)
                && !self.columns.contains_key(field)
        };
        fields
            .truncate((2..fields.len()).find(|&at| is_comment(fields[at])).unwrap_or(fields.len()));
        if let (Section::Columns, Some(column)) = (section, self.latest)
            && fields.len().is_multiple_of(2)
            && line::omits_name(line)
        {
            fields.insert(0, column);
        }
        match (section, fields.as_slice()) {
            (_, [word]) => Err(Error::invalid(format!(
                "{} is neither a section nor a whole line",
                Quoted(word)
            ))),
            (Section::Rows, fields) => self.take_row(fields),
            (Section::Columns, fields) => self.take_column(fields),
            (Section::Rhs | Section::Ranges, fields) => self.take_sides(section, fields),
            (Section::Bounds, fields) => self.take_bound(fields),
            (_, fields) => self.take_quadratic(section, fields),
        }
    }

    fn take_argument(&mut self, section: Section, argument: &'a str) -> Result<(), Error> {
        let refuse = |cause: &str| Err(Error::invalid(format!("{} {cause}", Quoted(argument))));
        match section {
            Section::Name => self.draft.name = argument,
            Section::ObjectiveName if !self.rows.is_empty() => {
                return refuse("must be named before ROWS");
            }
            Section::ObjectiveName => self.objective_name = Some(argument),
            Section::ObjectiveSense => self.draft.sense = argument.to_owned().try_into()?,
            _ if Some(self.row(argument)?) == self.draft.objective => {}
            _ => return refuse("is a quadratic constraint, which a QP cannot hold"),
        }
        Ok(())
    }

    fn take_row(&mut self, fields: &[&'a str]) -> Result<(), Error> {
        let &[kind, name] = fields else { return Err(expected("a row's type and name")) };
        let kind = match kind {
            "N" | "n" => RowKind::Free,
            "E" | "e" => RowKind::Equal,
            "L" | "l" => RowKind::AtMost,
            "G" | "g" => RowKind::AtLeast,
            _ => {
                return Err(Error::invalid(format!(
                    "the row type {} is not N, E, L or G",
                    Quoted(kind)
                )));
            }
        };
        let index = self.draft.rows.len();
        if self.rows.insert(name, index).is_some() {
            return Err(Error::invalid(format!("the row {} is declared twice", Quoted(name))));
        }
        self.draft.rows.push(Row { name, kind, rhs: None, range: None });
        if kind == RowKind::Free {
            if self.draft.objective.is_none()
                && self.objective_name.is_none_or(|wanted| wanted == name)
            {
                self.draft.objective = Some(index);
            } else {
                self.draft.warn(
                    self.line,
                    "N rows other than the objective constrain nothing, and are left out",
                );
            }
        }
        Ok(())
    }

    fn take_column(&mut self, fields: &[&'a str]) -> Result<(), Error> {
        let is = |field: &str, word: &str| field.trim_matches('\'').eq_ignore_ascii_case(word);
        let (name, pairs) = match *fields {
            [.., marker, kind] if is(marker, "MARKER") && line::limit(kind).is_err() => {
                if !is(kind, "INTORG") && !is(kind, "INTEND") {
                    return Err(Error::invalid(format!(
                        "the marker {} has no meaning in a QP",
                        Quoted(kind)
                    )));
                }
                self.between_integer_markers = is(kind, "INTORG");
                return Ok(());
            }
            [name, ref pairs @ ..] if pairs.len() % 2 == 0 => (name, pairs),
            _ => return Err(expected("a column, then pairs of a row and a value")),
        };
        if self.between_integer_markers {
            return Err(not_continuous(name, "integer"));
        }
        self.latest = Some(name);
        let column = *self.columns.entry(name).or_insert_with(|| {
            self.draft.columns.push(Column { name, lower: None, upper: None, line: self.line });
            self.draft.columns.len() - 1
        });
        for pair in pairs.chunks_exact(2) {
            let entry = Entry {
                row: self.row(pair[0])?,
                column,
                value: coefficient(pair[1])?,
                line: self.line,
            };
            push(&mut self.draft.linear, entry)?;
        }
        Ok(())
    }

    fn take_sides(&mut self, section: Section, fields: &[&'a str]) -> Result<(), Error> {
        let (set, pairs) = fields.split_at(fields.len() % 2);
        if !self.is_first_set(set.first()) {
            return Ok(());
        }
        for pair in pairs.chunks_exact(2) {
            let (index, value) = (self.row(pair[0])?, limit(pair[1])?);
            let row = &mut self.draft.rows[index];
            let slot = if section == Section::Rhs { &mut row.rhs } else { &mut row.range };
            if slot.replace(value).is_some_and(|earlier| earlier != value) {
                return Err(Error::invalid(format!(
                    "the row {} already has another value",
                    Quoted(row.name)
                )));
            }
        }
        Ok(())
    }

    fn take_bound(&mut self, fields: &[&'a str]) -> Result<(), Error> {
        const INFINITY: f64 = f64::INFINITY;
        let kind = fields.first().map(|kind| kind.to_ascii_uppercase()).unwrap_or_default();
        let needs_value = !matches!(kind.as_str(), "FR" | "MI" | "PL" | "BV");
        let (set, name, value) = match *fields {
            [_, name] if !needs_value => (None, name, 0.0),
            [_, ref set, name] if !needs_value && self.columns.contains_key(name) => {
                (Some(set), name, 0.0)
            }
            [_, name, value] if self.columns.contains_key(name) => (None, name, limit(value)?),
            [_, ref set, name] if !needs_value || kind == "SC" => (Some(set), name, 0.0),
            [_, ref set, name, value] => (Some(set), name, limit(value)?),
            _ => return Err(expected("a bound's type, its set, a declared column and a value")),
        };
        let (lower, upper) = match kind.as_str() {
            "LO" => (Some(value), None),
            "UP" => (None, Some(value)),
            "FX" => (Some(value), Some(value)),
            "FR" => (Some(-INFINITY), Some(INFINITY)),
            "MI" => (Some(-INFINITY), None),
            "PL" => (None, Some(INFINITY)),
            "BV" | "LI" | "UI" | "SI" => return Err(not_continuous(name, "integer")),
            "SC" => return Err(not_continuous(name, "semi-continuous")),
            _ => return Err(Error::invalid(format!("{} is not a type of bound", Quoted(&kind)))),
        };
        let index = self.column(name)?;
        if self.is_first_set(set) {
            let column = &mut self.draft.columns[index];
            let replaces = |old: Option<f64>, new| {
                old.zip(new).is_some_and(|(old, new)| old.is_finite() && old != new)
            };
            let repeated = replaces(column.lower, lower) || replaces(column.upper, upper);
            (column.lower, column.upper) = (lower.or(column.lower), upper.or(column.upper));
            column.line = self.line;
            if repeated {
                self.draft.warn(self.line, "a bound is given twice, and the last one holds");
            }
        }
        Ok(())
    }

    fn take_quadratic(&mut self, section: Section, fields: &[&'a str]) -> Result<(), Error> {
        let (name, pairs) = match *fields {
            [name, ref pairs @ ..] if pairs.len() % 2 == 0 => (name, pairs),
            _ => return Err(expected("two columns and a value")),
        };
        let column = self.column(name)?;
        for pair in pairs.chunks_exact(2) {
            let entry = Entry {
                row: self.column(pair[0])?,
                column,
                value: coefficient(pair[1])?,
                line: self.line,
            };
            let entries = if section == Section::Square {
                &mut self.draft.square
            } else {
                &mut self.draft.triangle
            };
            push(entries, entry)?;
        }
        Ok(())
    }

    fn is_first_set(&mut self, name: Option<&&'a str>) -> bool {
        self.latest = name.copied().or(self.latest);
        let first = self.latest.is_none_or(|name| *self.set.get_or_insert(name) == name);
        if !first {
            self.draft.warn(
                self.line,
                "only the first set of right-hand sides, ranges or bounds is used",
            );
        }
        first
    }

    fn row(&self, name: &str) -> Result<usize, Error> {
        let undeclared =
            || Error::invalid(format!("the row {} is not declared in ROWS", Quoted(name)));
        self.rows.get(name).copied().ok_or_else(undeclared)
    }

    fn column(&self, name: &str) -> Result<usize, Error> {
        let undeclared =
            || Error::invalid(format!("the column {} is not declared in COLUMNS", Quoted(name)));
        self.columns.get(name).copied().ok_or_else(undeclared)
    }
}

fn expected(fields: &str) -> Error {
    Error::invalid(format!("expected {fields}"))
}

fn not_continuous(column: &str, kind: &str) -> Error {
    Error::invalid(format!(
        "the column {} is {kind}, but a QP's variables are continuous",
        Quoted(column)
    ))
}
