//! Finds a model's support vectors among the rows of a data set.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::data::{Dataset, Row};
use crate::kernel::Kernel;
use crate::model::{Machine, Model};

/// A row nearly equals a support vector if their distance is at most this share of the vector's norm.
const NEAR: f64 = 0.1;

/// The row of `data` that each support vector is, if any. No row is used twice.
pub(crate) fn support_rows(model: &Model, data: &Dataset) -> Vec<Option<usize>> {
    let rows = in_place(model, data, |vector, row| vector.nonzeros().eq(row.nonzeros()));
    let is_table = matches!(model.kernel(), Kernel::Precomputed);
    if is_table || rows.iter().all(Option::is_some) { rows } else { by_content(model, data) }
}

/// Each support vector's training row, if `data` has nearly the same features there.
pub(crate) fn nearly_in_place(model: &Model, data: &Dataset) -> Vec<Option<usize>> {
    in_place(model, data, |vector, row| {
        (vector.indices == row.indices && vector.values == row.values)
            || vector.squared_distance(row) <= NEAR * NEAR * vector.dot(vector)
    })
}

fn in_place(model: &Model, data: &Dataset, agree: impl Fn(Row, Row) -> bool) -> Vec<Option<usize>> {
    let vectors = model.support_vectors().iter();
    if matches!(model.kernel(), Kernel::Precomputed) {
        let rows: HashMap<usize, usize> =
            data.kernel_columns().into_iter().flatten().zip(0..).collect();
        return vectors.map(|vector| rows.get(&vector.nonzeros().next()?.0).copied()).collect();
    }
    let place = |(at, vector): (usize, Row)| {
        let row = model.support_rows()?[at];
        (row < data.rows() && agree(vector, data.features().row(row))).then_some(row)
    };
    vectors.enumerate().map(place).collect()
}

/// Among equal rows, the largest coefficient goes to the row that can have the largest multiplier: the
/// heaviest, or in a regression the one whose label lies furthest in the coefficient's direction.
pub(crate) fn by_content(model: &Model, data: &Dataset) -> Vec<Option<usize>> {
    let (vectors, classes) = (model.support_vectors(), model.support_classes());
    // Only a model from LIBSVM's format lacks its training rows, and it has lost digits too.
    let printed = |label, row| fingerprint(label, row, model.support_rows().is_none());
    let mut equal_rows: HashMap<u64, Vec<usize>> = HashMap::new();
    for (row, features) in data.features().iter().enumerate() {
        let label = classes.as_ref().map(|_| data.labels()[row]);
        equal_rows.entry(printed(label, features)).or_default().push(row);
    }
    let mut terms = Vec::from_iter(model.machines().iter().flat_map(Machine::terms));
    terms.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));

    let mut found = vec![None; vectors.rows()];
    for (vector, coefficient) in terms {
        if found[vector].is_some() {
            continue;
        }
        let label = classes.as_ref().map(|classes| model.classes()[classes[vector]]);
        let Some(rows) = equal_rows.get_mut(&printed(label, vectors.row(vector))) else { continue };
        let rank = |row: usize| {
            if model.kind().is_regression() {
                coefficient * data.labels()[row]
            } else {
                data.weight(row)
            }
        };
        let best = (0..rows.len()).rev().max_by(|&a, &b| rank(rows[a]).total_cmp(&rank(rows[b])));
        found[vector] = best.map(|at| rows.remove(at));
    }
    found
}

/// A hash of a row. If it `is_rounded`, only the eight digits that LIBSVM's model files keep count.
fn fingerprint(label: Option<f64>, row: Row, is_rounded: bool) -> u64 {
    let mut hasher = DefaultHasher::new();
    label.map(|label| (label + 0.0).to_bits()).hash(&mut hasher);
    for (column, value) in row.nonzeros() {
        match is_rounded {
            true => (column, format!("{value:.7e}")).hash(&mut hasher),
            false => (column, value.to_bits()).hash(&mut hasher),
        }
    }
    hasher.finish()
}
