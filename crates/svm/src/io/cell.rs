//! One cell, and the feature that it gives. Tables and records are both encoded here.

use super::categories::Positions;
use super::table::number::{self, Shape};
use super::{DecimalMark, Missing, Role, Schema};

/// What a warning says of an [`Outcome::Unseen`] cell.
pub(super) const UNSEEN: &str = "which training never saw; such cells count as no category";

/// One value of a record.
///
/// Any kind suits any column: text is parsed in a column of numbers, and a number finds its category in a column of text.
///
/// ```
/// use svm::io::Cell;
///
/// assert_eq!(Cell::from("red"), Cell::Text("red"));
/// assert_eq!(Cell::from(Some(2.5)), Cell::Number(2.5));
/// assert_eq!(Cell::from(None::<f64>), Cell::Missing);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Cell<'a> {
    /// A number. In a column of numbers, one that is not finite is missing.
    Number(f64),
    /// Text as a table would hold it. A number in it has a decimal point.
    Text(&'a str),
    /// The category `true` or `false` in any letter case, or else 1 or 0.
    Bool(bool),
    /// A gap. In a column of text it is the category that a data frame reads as one, such as `""`, `NA` or `None`.
    Missing,
}

impl From<f64> for Cell<'_> {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<i32> for Cell<'_> {
    fn from(number: i32) -> Self {
        Self::Number(number.into())
    }
}

impl From<bool> for Cell<'_> {
    fn from(truth: bool) -> Self {
        Self::Bool(truth)
    }
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a String> for Cell<'a> {
    fn from(text: &'a String) -> Self {
        Self::Text(text)
    }
}

impl<T: Into<Self>> From<Option<T>> for Cell<'_> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Missing, Into::into)
    }
}

/// Encodes the cells of one column of features.
pub(super) struct Encoder<'a> {
    /// Its position in the schema.
    pub column: usize,
    first_feature: u32,
    content: Content<'a>,
}

enum Content<'a> {
    Numbers { if_missing: Option<f64> },
    Categories(Box<Positions<'a>>),
}

/// What became of a cell.
pub(super) enum Outcome<'a> {
    Read,
    /// It is missing, and the column's mean stands in.
    Filled,
    /// It is a gap, and was taken for this category.
    GapAs(&'a str),
    /// It is no category, and sets no feature.
    Unseen,
    Missing,
    NotANumber,
    /// It could be either of these categories.
    Ambiguous([&'a str; 2]),
}

impl<'a> Encoder<'a> {
    /// One for each of the schema's columns of features, in order.
    pub fn all(schema: &'a Schema) -> impl Iterator<Item = Self> {
        let mut features = 0;
        schema.columns.iter().enumerate().filter_map(move |(at, column)| {
            let content = match &column.role {
                Role::Number => Content::Numbers {
                    if_missing: column.mean.filter(|_| schema.missing == Some(Missing::Mean)),
                },
                Role::Text { categories } => {
                    Content::Categories(Box::new(Positions::new(categories, schema.keep_case)))
                }
                Role::Label | Role::Weight | Role::Ignored => return None,
            };
            let first_feature = features as u32;
            features += column.features();
            Some(Self { column: at, first_feature, content })
        })
    }

    /// The feature of a column of numbers.
    pub fn numeric_feature(&self) -> Option<usize> {
        matches!(self.content, Content::Numbers { .. }).then_some(self.first_feature as usize)
    }

    /// Appends the cell's feature, if it gives one, to a row's entries.
    pub fn encode(
        &mut self,
        cell: Cell,
        mark: DecimalMark,
        entries: &mut Vec<(u32, f64)>,
    ) -> Outcome<'a> {
        let (entry, outcome) = match &mut self.content {
            Content::Numbers { if_missing } => {
                let (value, outcome) = number_of(cell, mark, *if_missing);
                (value.map(|value| (0, value)), outcome)
            }
            Content::Categories(categories) => {
                let (category, outcome) = category_of(cell, categories);
                (category.map(|at| (at as u32, 1.0)), outcome)
            }
        };
        entries.extend(entry.map(|(offset, value)| (self.first_feature + offset, value)));
        outcome
    }
}

fn number_of(
    cell: Cell,
    mark: DecimalMark,
    if_missing: Option<f64>,
) -> (Option<f64>, Outcome<'static>) {
    let value = match cell {
        Cell::Number(number) => Some(number).filter(|number| number.is_finite()),
        Cell::Bool(truth) => Some(f64::from(truth)),
        Cell::Missing => None,
        Cell::Text(text) => match number::parse(text, mark) {
            None if Shape::of(text) != Shape::Missing => return (None, Outcome::NotANumber),
            value => value,
        },
    };
    match (value, if_missing) {
        (Some(_), _) => (value, Outcome::Read),
        (None, Some(_)) => (if_missing, Outcome::Filled),
        (None, None) => (None, Outcome::Missing),
    }
}

fn category_of<'a>(cell: Cell, categories: &mut Positions<'a>) -> (Option<usize>, Outcome<'a>) {
    let values = categories.values;
    let (candidates, is_gap) = match cell {
        Cell::Text(text) => {
            let found = categories.get(text);
            return (found, if found.is_some() { Outcome::Read } else { Outcome::Unseen });
        }
        Cell::Bool(truth) => (categories.of_bool(truth), false),
        Cell::Number(number) if !number.is_nan() => (categories.of_number(number), false),
        Cell::Number(_) | Cell::Missing => (categories.of_gap(), true),
    };
    match *candidates {
        [] => (None, Outcome::Unseen),
        [at] if is_gap => (Some(at), Outcome::GapAs(&values[at])),
        [at] => (Some(at), Outcome::Read),
        [first, second, ..] => (None, Outcome::Ambiguous([&values[first], &values[second]])),
    }
}
