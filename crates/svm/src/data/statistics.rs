//! Statistics of features, and a merge of a row with a list of them.

use crate::data::{Columns, Features, Row};

/// The largest magnitude, or zero if there are no values. NaN is ignored.
pub(crate) fn largest<'a>(values: impl IntoIterator<Item = &'a f64>) -> f64 {
    values.into_iter().fold(0.0, |most, value| value.abs().max(most))
}

/// One feature over a set of rows, in which an absent entry counts as zero.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub feature: usize,
    pub min: f64,
    pub max: f64,
    pub mean: f64,
    pub deviation: f64,
}

/// The extents of the features that are nonzero in any of these weighted rows, in ascending order.
pub(crate) fn extents(features: &Features, rows: &[(usize, f64)]) -> Vec<Extent> {
    let used = &Columns::of(rows.iter().map(|&(row, _)| features.row(row)), features.columns());
    let entries = || used.entries(features, rows.iter().copied());
    let empty = |feature| Extent {
        feature,
        min: f64::INFINITY,
        max: f64::NEG_INFINITY,
        mean: 0.0,
        deviation: 0.0,
    };
    let mut extents: Vec<_> = used.iter().map(empty).collect();
    let mut present = vec![(0, 0.0); used.len()];
    let total: f64 = rows.iter().map(|row| row.1).sum();
    for (at, value, weight) in entries() {
        let extent = &mut extents[at];
        (extent.min, extent.max) = (extent.min.min(value), extent.max.max(value));
        extent.mean += weight / total * value;
        present[at] = (present[at].0 + 1, present[at].1 + weight);
    }
    for (extent, _) in
        extents.iter_mut().zip(&present).filter(|(_, present)| present.0 < rows.len())
    {
        (extent.min, extent.max) = (extent.min.min(0.0), extent.max.max(0.0));
    }

    // Squares are taken in units of the largest value, so that they neither overflow nor vanish.
    let unit = |extent: &Extent| extent.max.abs().max(extent.min.abs());
    let square =
        |extent: &Extent, value: f64| (value / unit(extent) - extent.mean / unit(extent)).powi(2);
    let mut squares = vec![0.0; used.len()];
    for (at, value, weight) in entries() {
        squares[at] += weight * square(&extents[at], value);
    }
    for ((extent, squares), (_, weight)) in extents.iter_mut().zip(squares).zip(present) {
        extent.deviation =
            unit(extent) * ((squares + (total - weight) * square(extent, 0.0)) / total).sqrt();
    }
    extents
}

/// Each feature that is nonzero in `row` or listed in `facts`, with its value and its fact if it has one.
pub(crate) fn merged<'a, T: 'a>(
    row: Row<'a>,
    facts: impl Iterator<Item = (usize, T)> + 'a,
) -> impl Iterator<Item = (usize, f64, Option<T>)> + 'a {
    let (mut entries, mut facts) = (row.nonzeros().peekable(), facts.peekable());
    std::iter::from_fn(move || {
        let feature = entries
            .peek()
            .map(|entry| entry.0)
            .into_iter()
            .chain(facts.peek().map(|fact| fact.0))
            .min()?;
        let value = entries.next_if(|entry| entry.0 == feature).map_or(0.0, |entry| entry.1);
        Some((feature, value, facts.next_if(|fact| fact.0 == feature).map(|fact| fact.1)))
    })
}
