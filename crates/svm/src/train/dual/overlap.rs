//! Why two classes have no hard margin.

use super::statement::Dual;
use crate::data::{Features, largest};
use crate::error::Overlap;
use crate::kernel::Kernel;

/// A row whose share of a ray is under this is rounding, and not to blame.
const BLAMELESS: f64 = 1e-9;

/// Along a ray Kβ = 0 and Σβ = 0, so β⁺ and −β⁻ weight the two classes to the same point. Equal rows
/// of opposite classes are such a ray for every kernel, so they take the place of the solver's.
pub(super) fn overlap(
    dual: &Dual,
    ray: &[f64],
    labels: [f64; 2],
    kernel: &Kernel,
    features: &Features,
) -> Overlap {
    // Equal rows of a precomputed kernel say nothing about other kernels.
    let has_features = !matches!(kernel, Kernel::Precomputed);
    if let Some(pair) = has_features.then(|| equal_rows(dual, features)).flatten() {
        let (rows, weights) = (pair.to_vec(), vec![1.0; 2]);
        return Overlap { labels, rows, weights, equal_rows: true, only_to_rounding: false };
    }
    let least = BLAMELESS * largest(ray);
    let blamed = || dual.rows.iter().zip(ray).filter(|(_, beta)| beta.abs() > least);
    let totals =
        [1.0, -1.0].map(|side| blamed().map(|(_, beta)| (side * beta).max(0.0)).sum::<f64>());
    let (rows, weights) =
        blamed().map(|(row, &beta)| (row, beta.abs() / totals[usize::from(beta < 0.0)])).unzip();
    Overlap { labels, rows, weights, equal_rows: false, only_to_rounding: kernel.is_definite() }
}

/// Two rows of opposite classes with the same features, in ascending order.
fn equal_rows(dual: &Dual, features: &Features) -> Option<[usize; 2]> {
    let entries =
        |k: usize| features.row(dual.rows[k]).nonzeros().map(|(column, x)| (column, x.to_bits()));
    let mut order = Vec::from_iter(0..dual.rows.len());
    order.sort_by(|&i, &j| entries(i).cmp(entries(j)));
    let is_positive = |k: usize| dual.bounds[k] > 0.0;
    let neighbours = order.windows(2).map(|pair| [pair[0], pair[1]]);
    let pairs =
        neighbours.filter(|&[i, j]| is_positive(i) != is_positive(j) && entries(i).eq(entries(j)));
    pairs.min().map(|pair| pair.map(|k| dual.rows[k]))
}
