//! Whether a table's first row names its columns, and which column a name means.

use std::collections::{HashMap, HashSet};

use text::Quoted;

use super::number::{self, Shape};
use super::sheet::Sheet;
use crate::io::categories::folded;
use crate::io::{Error, ReadOptions, Role, Schema};

/// The most cells of one row or column that are examined, which bounds the time on a large table.
const SAMPLE: usize = 1000;

/// The names of a sheet's columns, which are all absent if it has no header.
pub(in crate::io) struct Names(pub Vec<Option<String>>);

impl Names {
    /// Takes the header out of the sheet, if it has one. `schema` is that of the model that the table is for.
    pub(super) fn take(
        sheet: &mut Sheet,
        options: &ReadOptions,
        schema: Option<&Schema>,
    ) -> Result<Self, Error> {
        let label = options.label_column();
        let known =
            schema.iter().flat_map(|schema| &schema.columns).flat_map(|column| &column.name);
        let named =
            label.into_iter().chain(&options.weight).chain(options.left_out()).chain(&options.kept);
        let expected: Vec<_> = named.chain(known).filter(|name| !name.is_empty()).collect();
        let is_name = |cell: &str| {
            Shape::of(cell) != Shape::Number && expected.iter().any(|name| same(name, cell))
        };
        let has_header = match options.header.or_else(|| by_schema(sheet, schema?)) {
            Some(has_header) => has_header,
            None => sheet.row(0).take(SAMPLE).any(is_name) || looks_like_header(sheet)?,
        };
        let names = if has_header {
            sheet.take_header().into_iter().map(Some).collect()
        } else {
            vec![None; sheet.columns()]
        };
        if sheet.rows() == 0 {
            Err(Error::invalid("the table has a header but no rows"))
        } else {
            Ok(Self(names))
        }
    }

    pub fn exist(&self) -> bool {
        self.0.iter().any(Option::is_some)
    }

    /// The column with exactly this name, or else with this name in another spelling.
    pub fn find(&self, name: &str) -> Result<Option<usize>, Error> {
        for matches in [|a: &str, b: &str| a == b, same] {
            let mut found = (0..self.0.len())
                .filter(|&at| self.0[at].as_deref().is_some_and(|known| matches(known, name)));
            match (found.next(), found.next()) {
                (Some(_), Some(_)) => {
                    return Err(Error::invalid(format!("two columns are named {}", Quoted(name))));
                }
                (Some(column), None) => return Ok(Some(column)),
                (None, _) => {}
            }
        }
        Ok(None)
    }

    /// [Finds](Self::find) each of several names. A column that has exactly one of them is never taken for another.
    pub fn find_each(&self, wanted: &[&str]) -> Result<Vec<Option<usize>>, Error> {
        // A search for each name would be slow on the widest tables.
        let mut unique = HashMap::with_capacity(self.0.len());
        for (column, name) in self.0.iter().enumerate() {
            unique.entry(name.as_deref()).and_modify(|found| *found = None).or_insert(Some(column));
        }
        let is_free =
            |&column: &usize| self.0[column].as_deref().is_none_or(|name| !wanted.contains(&name));
        let find = |&name: &&str| match unique.get(&Some(name)) {
            Some(&Some(column)) => Ok(Some(column)),
            _ => Ok(self.find(name)?.filter(is_free)),
        };
        wanted.iter().map(find).collect()
    }

    /// `holder` is what has the names, such as "the header".
    pub fn absent(&self, column: &str, holder: &str) -> Error {
        let known: Vec<_> =
            self.0.iter().flatten().take(30).map(|name| Quoted(name).to_string()).collect();
        let more = if self.0.len() > known.len() { ", …" } else { "" };
        Error::invalid(match self.exist() {
            true => format!(
                "there is no column {}; {holder} has {}{more}",
                Quoted(column),
                known.join(", ")
            ),
            false if self.0.is_empty() => format!("there is no column {}", Quoted(column)),
            false => format!(
                "there is no column {}; the table has {} columns and no header",
                Quoted(column),
                self.0.len()
            ),
        })
    }
}

/// Whether the first row is a header, if a model's names or categories show it. In a short table, or where the names
/// are numbers, nothing else may.
fn by_schema(sheet: &Sheet, schema: &Schema) -> Option<bool> {
    let first: HashSet<_> = sheet.row(0).collect();
    let has_word = |text: &String| first.contains(text.as_str()) && Shape::of(text) == Shape::Word;
    let has_category =
        |role: &Role| matches!(role, Role::Text { categories } if categories.iter().any(has_word));
    let features = schema.columns.iter().filter(|column| column.features() > 0);
    let names: Option<Vec<_>> = features.map(|column| column.name.as_deref()).collect();
    // Data could well hold the 0, 1, 2 of a header of column numbers.
    if names.is_some_and(|names| {
        names.len() > 1 && names.iter().all(|name| name.len() > 2 && first.contains(name))
    }) {
        return Some(true);
    }
    let is_data = schema.columns.iter().any(|column| has_category(&column.role))
        && !schema.columns.iter().flat_map(|column| &column.name).any(has_word);
    is_data.then_some(false)
}

/// Whether two names differ only in letter case and in how words are joined.
fn same(a: &str, b: &str) -> bool {
    let letters = |name| folded(name).filter(|&c| !(c.is_whitespace() || "_-".contains(c)));
    letters(a).eq(letters(b))
}

fn looks_like_header(sheet: &Sheet) -> Result<bool, Error> {
    let (mut numbers, mut recurs) = (Vec::new(), false);
    let (mut word_over_numbers, mut lone_word) = (None, None);
    let is_copy: Vec<_> = (0..sheet.rows()).map(|row| sheet.row(row).eq(sheet.row(0))).collect();
    for (column, cell) in sheet.row(0).enumerate().filter(|(_, cell)| !cell.is_empty()) {
        let mut below = sheet
            .column(column)
            .zip(&is_copy)
            .filter(|(_, is_copy)| !**is_copy)
            .map(|(cell, _)| cell)
            .peekable();
        match Shape::of(cell) {
            Shape::Number => numbers.push(cell),
            _ if below.peek().is_some()
                && number::is_numeric(below.clone().take(SAMPLE))
                && !below.clone().any(|other| other == cell) =>
            {
                word_over_numbers = word_over_numbers.or(Some((column, cell)));
            }
            _ if below.clone().any(|other| other == cell) => recurs = true,
            _ => lone_word = lone_word.or(has_few_values(below).then_some((column, cell))),
        }
    }
    let whole: Option<Vec<u32>> = numbers.iter().map(|number| number.parse().ok()).collect();
    let whole = whole.filter(|whole| !recurs && whole.is_sorted_by(|a, b| a < b));
    let doubt = match (word_over_numbers, lone_word, whole.as_deref()) {
        _ if numbers.is_empty() => return Ok(word_over_numbers.is_some() || !recurs),
        (Some((column, cell)), ..) => {
            format!(
                "column {} holds numbers, but {} is not one",
                sheet.number(column),
                Quoted(cell)
            )
        }
        (_, Some((column, cell)), Some(_)) => {
            format!("no other row of column {} holds {}", sheet.number(column), Quoted(cell))
        }
        (.., Some(all @ [0, _, .., last])) if *last as usize + 1 == all.len() => {
            "the row counts 0, 1, 2 as a header of column numbers would".into()
        }
        (.., Some(all @ [first @ 1900..2100, .., last]))
            if (last - first) as usize + 1 == all.len() =>
        {
            "the row counts years, as a header would".into()
        }
        _ => return Ok(false),
    };
    Err(Error::invalid(format!(
        "{doubt}; give --header if this line names the columns, and --no-header if not"
    ))
    .at_line(sheet.line(0)))
}

/// Whether each value fills several rows on average, as classes do and names do not.
fn has_few_values<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    let sample: Vec<_> = cells.take(SAMPLE).collect();
    sample.len() > 4 * sample.iter().collect::<HashSet<_>>().len()
}
