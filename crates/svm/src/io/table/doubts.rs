//! Warnings about a table that can be read, but perhaps not as its author meant.

use std::collections::{BTreeSet, HashMap};

use text::Quoted;

use super::Table;
use super::missing::is_missing_label;
use super::number::{Shape, is_date, shared_unit, unit_of_amount};
use crate::io::categories::Positions;
use crate::model::Kind;

/// Fewer rows than this can count up by chance.
const LEAST_SERIAL_ROWS: usize = 20;
/// The last words in names of columns of identifiers.
const IDENTIFIERS: [&str; 7] = ["id", "uid", "key", "no", "nr", "number", "index"];
/// Up to this many dates or amounts may well be meant as categories.
const MOST_CODES: usize = 4;

impl Table<'_> {
    pub(super) fn doubt_categories(&mut self, column: usize, categories: &[String]) {
        // Amounts share their units. In `1 Married` and `2 Single`, the words are not units.
        let mut uses = HashMap::new();
        let units = categories.iter().filter_map(|text| unit_of_amount(text));
        units.for_each(|unit| *uses.entry(unit).or_insert(0) += 1);
        let is_amount = |text: &str| unit_of_amount(text).is_some_and(|unit| uses[unit] > 1);
        let mut quantities = categories.iter().filter(|text| is_date(text) || is_amount(text));
        let doubt = if let Some(unit) = shared_unit(categories) {
            format!("is read as categories; remove the unit {} to make it numbers", Quoted(unit))
        } else if categories.len() > 20 && 10 * categories.len() > 9 * self.sheet.rows() {
            "has a different text in nearly every row; --ignore would leave it out".into()
        } else if let Some(example) = quantities.nth(MOST_CODES) {
            format!(
                "is read as {} categories, such as {}; make dates and amounts plain numbers, or confirm with --text",
                categories.len(),
                Quoted(example)
            )
        } else {
            return;
        };
        self.warnings.push(format!("{} {doubt}", self.describe(column)));
    }

    /// A classifier's label `1,3` is probably two labels, unless other columns have decimal commas.
    pub(super) fn doubt_label_lists(&mut self, column: usize) {
        let is_list = |cell: &&str| {
            cell.contains(',') && !cell.ends_with(",0") && Shape::of(cell) == Shape::Number
        };
        let list = |column| self.sheet.column(column).find(is_list);
        if self.options.kind.is_some_and(Kind::is_classification)
            && let Some(cell) = list(column)
            && (0..self.sheet.columns()).all(|other| other == column || list(other).is_none())
        {
            self.warnings.push(format!(
                "the label {} is read as one number; if it is a list of labels, --text {} makes each list a class",
                Quoted(cell),
                self.sheet.number(column)
            ));
        }
    }

    pub(super) fn doubt_full_stops(&mut self, column: usize, values: &[String]) {
        let known: BTreeSet<_> = values.iter().map(String::as_str).collect();
        let bare = values.iter().filter_map(|value| value.strip_suffix('.'));
        if let Some(value) = bare.filter(|bare| !bare.is_empty()).find(|bare| known.contains(bare))
        {
            self.warnings.push(format!(
                "{} has both {} and {}, which are taken as different",
                self.describe(column),
                Quoted(value),
                Quoted(&format!("{value}."))
            ));
        }
    }

    /// Identifiers are whole numbers that are named as such, or that differ in every row and leave few gaps.
    pub(super) fn doubt_identifier(&mut self, column: usize) {
        let is_named = self.names.0[column].as_deref().is_some_and(is_named_as_identifier);
        let (rows, mut values) = (self.sheet.rows(), BTreeSet::<u64>::new());
        if !self
            .sheet
            .column(column)
            .all(|cell| cell.parse().is_ok_and(|id| values.insert(id) || is_named))
        {
            return;
        }
        let span = values.last().zip(values.first()).map_or(0, |(last, first)| last - first);
        let is_serial = rows >= LEAST_SERIAL_ROWS && span < 2 * rows as u64;
        if 2 * values.len() > rows && (is_named || is_serial) {
            self.warnings.push(format!(
                "{} looks like an id, but is used as a feature; --ignore would leave it out",
                self.describe(column)
            ));
        }
    }

    pub(super) fn doubt_classes(&mut self, column: usize, classes: &[String]) {
        if let Some(unit) = shared_unit(classes) {
            self.warnings.push(format!(
                "the labels are read as classes; remove the unit {} to make them numbers",
                Quoted(unit)
            ));
        }
        if let Some(class) =
            classes.iter().find(|class| !class.is_empty() && is_missing_label(class))
        {
            self.warnings.push(format!(
                "the label {} is taken for a class; if it means unknown, --missing drop leaves its rows out",
                Quoted(class)
            ));
        }
        // Among classes of many rows, a class of one is probably misspelt.
        let mut positions = Positions::new(classes, self.options.keep_case);
        let mut rows = vec![0; classes.len()];
        self.sheet
            .column(column)
            .filter_map(|cell| positions.get(cell))
            .for_each(|class| rows[class] += 1);
        let lone = rows.iter().position(|&rows| rows == 1);
        if let Some(class) = lone.filter(|_| self.sheet.rows() > 4 * classes.len()) {
            self.warnings.push(format!(
                "only one row has the label {}; is it misspelt?",
                Quoted(&classes[class])
            ));
        }
    }
}

/// As `customer_id`, `Invoice No.` and `PassengerId` are.
fn is_named_as_identifier(name: &str) -> bool {
    let last = name.rsplit(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty());
    last.is_some_and(|last| IDENTIFIERS.iter().any(|word| word.eq_ignore_ascii_case(last)))
        || ["Id", "ID"].iter().any(|end| {
            name.strip_suffix(end).is_some_and(|rest| rest.ends_with(char::is_lowercase))
        })
}
