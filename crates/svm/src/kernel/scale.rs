//! A γ that suits a kernel on a data set.

use super::definition::{Kernel, absolute_difference, chi2_difference};
use crate::data::{Columns, Dataset};

impl Kernel {
    /// A good first γ for this kernel, whatever its own.
    ///
    /// For the Laplacian and χ² kernels it is one over the rows' mean distance from their mean, with
    /// the kernel's own distance and the rows' weights, or 1 if the rows are all equal. For the others
    /// it is [`Dataset::gamma_from_variance`].
    pub fn gamma_for(&self, data: &Dataset) -> f64 {
        let gamma = match self {
            Self::Laplacian { .. } => mean_distance(data, absolute_difference).recip(),
            Self::Chi2 { .. } => mean_distance(data, chi2_difference).recip(),
            _ => data.gamma_from_variance(),
        };
        if gamma.is_normal() && gamma > 0.0 { gamma } else { 1.0 }
    }
}

/// The weighted mean over the rows x of Σₖ `difference(xₖ, mₖ)`, where m is their weighted mean.
fn mean_distance(data: &Dataset, difference: impl Fn(f64, f64) -> f64) -> f64 {
    let features = data.features();
    let columns = &Columns::of(features.iter(), features.columns());
    let entries = || {
        data.weighted_rows().flat_map(|(row, weight)| {
            let nonzeros = features.row(row).nonzeros();
            nonzeros.filter_map(move |(column, x)| Some((columns.position(column)?, x, weight)))
        })
    };
    let total: f64 = data.weighted_rows().map(|row| row.1).sum();
    // Means are summed as offsets from each column's first value, so that a constant column's is exact.
    let mut sums = vec![None; columns.len()];
    entries().for_each(|(at, x, weight)| {
        let (first, offset, present) = sums[at].get_or_insert((x, 0.0, 0.0));
        *offset += weight / total * (x - *first);
        *present += weight;
    });
    let sums = sums.into_iter().map(Option::unwrap_or_default);
    let (means, absent): (Vec<f64>, Vec<f64>) = sums
        .map(|(first, offset, present)| (first * (present / total) + offset, total - present))
        .unzip();
    let nonzeros: f64 = entries().map(|(at, x, weight)| weight * difference(x, means[at])).sum();
    let zeros: f64 = means.iter().zip(absent).map(|(&m, weight)| weight * difference(0.0, m)).sum();
    (nonzeros + zeros) / total
}
