//! A γ that suits a kernel on a data set: one over the rows' mean distance from their mean.

use super::definition::{Kernel, absolute_difference, chi2_difference};
use crate::data::{Columns, Dataset, Features, Row};
use crate::error::Error;

impl Kernel {
    /// A good first γ for this kernel, whatever its own.
    ///
    /// For the Laplacian and χ² kernels it is one over the rows' mean distance from their mean, with
    /// the kernel's own distance and the rows' weights, or 1 if the rows are all equal. For the others
    /// it is [`Dataset::gamma_from_variance`].
    pub fn gamma_for(&self, data: &Dataset) -> f64 {
        match self {
            Self::Laplacian { .. } | Self::Chi2 { .. } => {
                let spread = mean(data).map_or(0.0, |mean| self.spread(data, mean.row(0)));
                gamma_from(data.total_weight(), spread)
            }
            _ => data.gamma_from_variance(),
        }
    }

    /// The weighted sum of the rows' distances from `mean`. Parts of a data set add up to the whole.
    pub(crate) fn spread(&self, data: &Dataset, mean: Row) -> f64 {
        match self {
            Self::Laplacian { .. } => distances(data, mean, absolute_difference),
            Self::Chi2 { .. } => distances(data, mean, chi2_difference),
            _ => data
                .squares_about(mean.values.iter().sum::<f64>() / data.features().columns() as f64),
        }
    }
}

/// The γ for rows with this total `weight` and [`spread`](Kernel::spread).
pub(crate) fn gamma_from(weight: f64, spread: f64) -> f64 {
    Some(weight / spread).filter(|gamma| gamma.is_normal() && *gamma > 0.0).unwrap_or(1.0)
}

/// The rows' weighted mean, as a matrix of one row.
pub(crate) fn mean(data: &Dataset) -> Result<Features, Error> {
    let (features, total) = (data.features(), data.total_weight());
    let columns = &Columns::of(features.iter(), features.columns());
    // Means are summed as offsets from each column's first value, so that a constant column's is exact.
    let mut sums = vec![None; columns.len()];
    columns.entries(features, data.weighted_rows()).for_each(|(at, x, weight)| {
        let (first, offset, present) = sums[at].get_or_insert((x, 0.0, 0.0));
        *offset += weight / total * (x - *first);
        *present += weight;
    });
    let mean = |(first, offset, present): (f64, f64, f64)| first * (present / total) + offset;
    let means = sums.into_iter().map(|sums| sums.map_or(0.0, mean));
    Features::single_row(features.columns(), columns.iter().zip(means))
}

/// The weighted sum over the rows x of Σₖ `difference(xₖ, meanₖ)`.
fn distances(data: &Dataset, mean: Row, difference: impl Fn(f64, f64) -> f64) -> f64 {
    let (features, total) = (data.features(), data.total_weight());
    let columns = &Columns::of(features.iter().chain([mean]), features.columns());
    let means = Vec::from_iter(columns.iter().map(|column| mean.get(column)));
    let (mut nonzeros, mut present) = (0.0, vec![0.0; columns.len()]);
    columns.entries(features, data.weighted_rows()).for_each(|(at, x, weight)| {
        nonzeros += weight * difference(x, means[at]);
        present[at] += weight;
    });
    let zeros =
        means.iter().zip(present).map(|(&m, present)| (total - present) * difference(0.0, m));
    nonzeros + zeros.sum::<f64>()
}
