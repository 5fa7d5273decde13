//! Small data sets from formulas, and a comparison.

use linfa::{Dataset, Float};
use ndarray::{Array1, Array2, Ix1};

/// Points spread evenly over [−1, 1]³, by multiples of irrational numbers.
pub fn points(rows: std::ops::Range<usize>) -> Array2<f64> {
    let steps = [2.0, 3.0, 5.0].map(f64::sqrt);
    Array2::from_shape_fn((rows.len(), 3), |(i, j)| {
        2.0 * ((rows.start + i + 1) as f64 * steps[j]).fract() - 1.0
    })
}

pub fn unseen() -> Array2<f64> {
    points(5000..5050)
}

/// A curved function with noise.
pub fn quantities(rows: usize) -> Dataset<f64, f64, Ix1> {
    let x = points(0..rows);
    let value = |i| 2.0 * x[[i, 0]] + x[[i, 1]] * x[[i, 2]] + 0.5 * ((i * i) as f64).sin();
    let y = Array1::from_shape_fn(rows, value);
    Dataset::new(x, y)
}

/// Classes that overlap, with fewer `true` than `false`.
pub fn two_classes(rows: usize) -> Dataset<f64, bool, Ix1> {
    quantities(rows).map_targets(|&y| y > 0.4)
}

/// Three separate clusters.
pub fn three_classes(rows: usize) -> Dataset<f64, usize, Ix1> {
    let (mut x, y) = (points(0..rows), Array1::from_shape_fn(rows, |i| i % 3));
    (0..rows).for_each(|i| x[[i, y[i]]] += 4.0);
    Dataset::new(x, y)
}

#[track_caller]
pub fn assert_close<'a, F: Float>(
    left: impl IntoIterator<Item = &'a F>,
    right: impl IntoIterator<Item = &'a F>,
    tolerance: F,
) {
    let (left, right) = (Vec::from_iter(left), Vec::from_iter(right));
    assert_eq!(left.len(), right.len());
    for (at, (&a, &b)) in left.into_iter().zip(right).enumerate() {
        assert!((a - b).abs() <= tolerance, "entry {at}: {a} and {b}");
    }
}
