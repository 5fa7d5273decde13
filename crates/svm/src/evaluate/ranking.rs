//! The area under the ROC curve, as the Mann–Whitney statistic.

/// Weighted counts of the pairs of a positive and a negative row.
#[derive(Clone, Copy, Default)]
pub(super) struct Ranking {
    /// Those in which the positive row has the larger f. A tie counts as half.
    concordant: f64,
    pairs: f64,
}

impl Ranking {
    /// Takes each row's f, label and weight. `sides` are the positive and the negative label, and
    /// other rows are left out; but a negative label of NaN stands for all others.
    pub fn new(rows: impl Iterator<Item = (f64, f64, f64)>, sides: [f64; 2]) -> Self {
        let mut rows: Vec<_> =
            rows.filter(|row| sides[1].is_nan() || sides.contains(&row.1)).collect();
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut concordant, mut positives, mut negatives) = (0.0, 0.0, 0.0);
        for tied in rows.chunk_by(|a, b| a.0 == b.0) {
            let [positive, negative] = [true, false].map(|side| {
                tied.iter().filter(|row| (row.1 == sides[0]) == side).map(|row| row.2).sum::<f64>()
            });
            concordant += positive * (negatives + 0.5 * negative);
            (positives, negatives) = (positives + positive, negatives + negative);
        }
        Self { concordant, pairs: positives * negatives }
    }

    /// Joins folds. No pair spans two of them, since each fold's f has an offset and a scale of its own.
    pub fn joined(folds: &[Self]) -> Self {
        Self {
            concordant: folds.iter().map(|fold| fold.concordant).sum(),
            pairs: folds.iter().map(|fold| fold.pairs).sum(),
        }
    }

    /// The mean area of the machines that saw both their sides, or NaN if none did.
    pub fn mean_area(machines: impl IntoIterator<Item = Self>) -> f64 {
        let seen = machines.into_iter().filter(|machine| machine.pairs > 0.0);
        let areas: Vec<_> = seen.map(|machine| machine.concordant / machine.pairs).collect();
        areas.iter().sum::<f64>() / areas.len() as f64
    }
}
