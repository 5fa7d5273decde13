//! What each column of a training table is for.

use std::collections::HashSet;

use text::Quoted;

use super::number::{self, Shape};
use super::{Layout, Table};
use crate::io::categories::{distinct, is_frame_gap};
use crate::io::options::Label;
use crate::io::{Column, DecimalMark, Error, Missing, Role, Schema};
use crate::model::Kind;

impl Table<'_> {
    pub(super) fn infer(&mut self) -> Result<Layout, Error> {
        let mut roles = self.roles_from_options()?;
        if self.options.kind == Some(Kind::OneClass)
            && self.options.label == Label::Last
            && self.outlier.is_none()
        {
            self.reconsider_label(&mut roles);
        }
        let as_text = self.resolve_all(&self.options.text)?;
        let is_text = |(column, role): (usize, &Role)| {
            matches!(role, Role::Number | Role::Label)
                && (as_text.contains(&column)
                    || !number::is_numeric(self.sheet.column(column))
                    || *role == Role::Label
                        && (self.outlier.is_some() || self.has_codes_for_classes(column)))
        };
        let is_text: Vec<_> = roles.iter().enumerate().map(is_text).collect();

        let missing = self.options.missing;
        if let Some(missing) = missing {
            let is_needed = |&column: &usize| match roles[column] {
                Role::Number => missing == Missing::Drop,
                ref role => *role != Role::Ignored,
            };
            let needed = (0..roles.len()).filter(is_needed);
            let (text, mut numbers): (Vec<_>, Vec<_>) = needed.partition(|&column| is_text[column]);
            numbers.extend(self.resolve_all(self.options.time.as_slice())?);
            self.drop_incomplete(&numbers, text.into_iter().find(|&at| roles[at] == Role::Label))?;
        }

        let (keep_case, outlier) = (self.options.keep_case, self.outlier.clone());
        let mut schema = Schema { missing, keep_case, outlier, ..Schema::default() };
        let mut names = HashSet::new();
        for (column, mut role) in roles.into_iter().enumerate() {
            match role {
                Role::Number if is_text[column] => {
                    // Prediction must know which categories a data frame reads as gaps.
                    let categories = self.categories(column, is_frame_gap);
                    if !as_text.contains(&column) {
                        self.doubt_categories(column, &categories);
                    }
                    role = Role::Text { categories };
                }
                Role::Number => self.doubt_identifier(column),
                Role::Label if is_text[column] && schema.outlier.is_none() => {
                    schema.class_names = self.categories(column, |_| false);
                    self.doubt_classes(column, &schema.class_names);
                }
                Role::Label if !is_text[column] => self.doubt_label_lists(column),
                _ => {}
            }
            let name = self.names.0[column].clone();
            if let Some(name) =
                name.as_ref().filter(|&name| role != Role::Ignored && !names.insert(name.clone()))
            {
                return Err(Error::invalid(format!("two columns are named {}", Quoted(name))));
            }
            schema.columns.push(Column::new(name, role));
        }
        if schema.columns.iter().all(|column| column.features() == 0) {
            return Err(Error::invalid(
                "the table has no column of features; cells must be separated by commas, semicolons, tabs or blanks",
            ));
        }
        self.doubt_summaries();
        let mut layout = Layout { sources: (0..schema.columns.len()).map(Some).collect(), schema };
        if missing == Some(Missing::Mean) {
            self.measure_means(&mut layout)?;
        }
        Ok(layout)
    }

    /// The roles that the options give, with every feature as a number.
    pub(super) fn roles_from_options(&mut self) -> Result<Vec<Role>, Error> {
        let options = self.options;
        let mut roles = vec![Role::Number; self.sheet.columns()];
        let label = options.label_column();
        let ignored = options.left_out().map(|column| (column, Role::Ignored));
        for (column, role) in ignored
            .chain(options.weight.iter().map(|column| (column, Role::Weight)))
            .chain(label.map(|column| (column, Role::Label)))
        {
            let earlier = std::mem::replace(&mut roles[self.resolve(column)?], role.clone());
            if earlier != Role::Number && earlier != role {
                return Err(Error::invalid(format!(
                    "the column {} is given two uses",
                    Quoted(column)
                )));
            }
        }
        // Data frames save their row numbers this way.
        for column in 0..roles.len() {
            if roles[column] == Role::Number && self.names.0[column].as_deref() == Some("") {
                if column > 0 {
                    return Err(Error::invalid(format!(
                        "column {} has no name; name it, or leave it out with --ignore",
                        self.sheet.number(column)
                    )));
                }
                self.warnings.push(
                    "the first column has no name, so it is taken for row numbers and left out"
                        .into(),
                );
                roles[column] = Role::Ignored;
            }
        }
        if let Some(last) = roles
            .iter_mut()
            .rfind(|role| **role == Role::Number)
            .filter(|_| options.label == Label::Last)
        {
            *last = Role::Label;
        }
        Ok(roles)
    }

    /// A one-class SVM needs no labels, so the last column is a feature unless it looks like them.
    fn reconsider_label(&mut self, roles: &mut [Role]) {
        let Some(column) = roles.iter().position(|role| *role == Role::Label) else { return };
        let holds_only = |labels: &[f64]| {
            let mut cells =
                self.sheet.column(column).filter(|cell| Shape::of(cell) != Shape::Missing);
            cells.all(|cell| {
                let mut values = [DecimalMark::Point, DecimalMark::Comma].into_iter();
                values.any(|mark| {
                    number::parse(cell, mark).is_some_and(|value| labels.contains(&value))
                })
            })
        };
        if holds_only(&[-1.0, 1.0]) {
            return;
        }
        if holds_only(&[0.0, 1.0]) || !number::is_numeric(self.sheet.column(column)) {
            self.warnings.push(format!(
                "{} is taken for labels, from which a one-class SVM does not learn; --no-label makes it a feature",
                self.describe(column)
            ));
        } else {
            roles[column] = Role::Number;
        }
    }

    /// Whether a classifier's labels would not come out as written if they were read as numbers.
    fn has_codes_for_classes(&self, column: usize) -> bool {
        self.options.kind.is_some_and(Kind::is_classification)
            && self.sheet.column(column).any(number::is_code)
    }

    pub(super) fn categories(&mut self, column: usize, preferred: fn(&str) -> bool) -> Vec<String> {
        let (categories, merged) =
            distinct(self.sheet.column(column), self.options.keep_case, preferred);
        self.doubt_full_stops(column, &categories);
        if merged {
            self.warnings.push(format!(
                "in {}, values that differ only in letter case or in how they are typed are taken as one; --keep-case keeps letter case apart",
                self.describe(column)
            ));
        }
        categories
    }
}
