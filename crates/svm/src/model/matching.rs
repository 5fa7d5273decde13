//! Finds a model's support vectors among the rows of a data set.

use std::collections::HashMap;
use std::fmt::Write;

use crate::data::{Dataset, Row};
use crate::kernel::Kernel;
use crate::model::Model;

/// The row of `data` that each support vector is, if any. No row is used twice.
pub(crate) fn support_rows(model: &Model, data: &Dataset) -> Vec<Option<usize>> {
    let vectors = model.support_vectors();
    if matches!(model.kernel(), Kernel::Precomputed) {
        let rows: HashMap<usize, usize> =
            data.kernel_columns().into_iter().flatten().zip(0..).collect();
        return vectors
            .iter()
            .map(|vector| rows.get(&vector.nonzeros().next()?.0).copied())
            .collect();
    }
    let is_at = |(vector, &row): (Row, &usize)| {
        row < data.rows() && vector.nonzeros().eq(data.features().row(row).nonzeros())
    };
    match model.support_rows() {
        Some(rows) if vectors.iter().zip(rows).all(is_at) => {
            rows.iter().copied().map(Some).collect()
        }
        _ => by_content(model, data),
    }
}

/// Among equal rows, the largest coefficient goes to the row that can have pulled hardest: the
/// heaviest, or in a regression the one whose label lies furthest in the coefficient's direction.
fn by_content(model: &Model, data: &Dataset) -> Vec<Option<usize>> {
    let (vectors, classes) = (model.support_vectors(), model.support_classes());
    let mut equal_rows: HashMap<String, Vec<usize>> = HashMap::new();
    for (row, features) in data.features().iter().enumerate() {
        let label = classes.as_ref().map(|_| data.labels()[row]);
        equal_rows.entry(printed(label, features)).or_default().push(row);
    }
    let mut terms: Vec<(usize, f64)> = model
        .machines()
        .iter()
        .flat_map(|machine| {
            machine.support.iter().copied().zip(machine.coefficients.iter().copied())
        })
        .collect();
    terms.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));

    let mut found = vec![None; vectors.rows()];
    for (vector, coefficient) in terms {
        if found[vector].is_some() {
            continue;
        }
        let label = classes.as_ref().map(|classes| model.classes()[classes[vector]]);
        let Some(rows) = equal_rows.get_mut(&printed(label, vectors.row(vector))) else { continue };
        let pull = |row: usize| {
            if model.kind().is_regression() {
                coefficient * data.labels()[row]
            } else {
                data.weight(row)
            }
        };
        let hardest =
            (0..rows.len()).rev().max_by(|&a, &b| pull(rows[a]).total_cmp(&pull(rows[b])));
        found[vector] = hardest.map(|at| rows.remove(at));
    }
    found
}

/// A row to the eight digits that LIBSVM's model files keep.
fn printed(label: Option<f64>, row: Row) -> String {
    let mut text = label.map(|label| (label + 0.0).to_string()).unwrap_or_default();
    for (column, value) in row.nonzeros() {
        let _ = write!(text, " {column}:{value:.7e}");
    }
    text
}
