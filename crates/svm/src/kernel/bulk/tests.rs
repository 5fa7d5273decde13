//! Both precisions against the definitions. Training would hide a fault in single precision.

use std::sync::Arc;

use super::{Gram, Layout, Points};
use crate::data::Features;
use crate::kernel::Kernel;

const ROWS: usize = 70;
const COLUMNS: usize = 300;

/// `map` takes numbers that are spread over [0, 1).
fn features(map: impl Fn(f64) -> f64) -> Features {
    let spread = |at: usize| (1e4 * (at as f64).sin()).abs().fract();
    // The first two rows are zero.
    let values = (0..ROWS * COLUMNS).map(|at| if at < 2 * COLUMNS { 0.0 } else { map(spread(at)) });
    Features::dense(ROWS, COLUMNS, values.collect()).unwrap()
}

#[test]
fn double_precision_is_accurate_and_single_is_within_its_bound() {
    let layouts = [
        features(|x| x),
        features(|x| if x > 0.9 { x } else { 0.0 }),
        features(|x| x.round()),
        features(|x| (5.0 * x).floor()),
        features(|x| x - 0.5),
        features(|x| if x > 0.8 { x - 0.9 } else { 0.0 }),
    ];
    let gamma = 0.007;
    let kernels = [
        Kernel::Gaussian { gamma },
        Kernel::Laplacian { gamma },
        Kernel::Chi2 { gamma },
        Kernel::Intersection,
        Kernel::Tanimoto,
    ];
    let all = Vec::from_iter(0..ROWS);
    for (kernel, x) in kernels.iter().flat_map(|k| layouts.iter().map(move |x| (k, x))) {
        if kernel.check_domain(x).is_err() {
            continue;
        }
        let operator = Arc::new(Gram::computed(kernel, x).unwrap()).operator(&all, 1 << 20);
        let (mut double, mut single) = (vec![0.0; ROWS * ROWS], vec![0.0; ROWS * ROWS]);
        let mut diagonal = vec![0.0; ROWS];
        operator.diagonal(&mut diagonal);
        operator.block(&all, &all, &mut double);
        operator.approximation().unwrap().block(&all, &all, &mut single);
        for (at, (i, j)) in (0..ROWS * ROWS).map(|at| (at, (at / ROWS, at % ROWS))) {
            let exact = kernel.value(x.row(i), x.row(j));
            let is_near = |value: f64| (value - exact).abs() <= 1e-12 * exact.max(1.0);
            assert!(is_near(double[at]) && (i != j || is_near(diagonal[i])), "{kernel:?} {i} {j}");
            let bound = operator.approximation_error(i) * diagonal[j].sqrt();
            assert!((f64::from(single[at]) - exact).abs() <= bound, "{kernel:?} {i} {j}");
        }
    }
}

#[test]
fn a_row_of_zeros_is_read_once_and_told_from_one_that_underflows() {
    let x = Features::from_rows(&[[0.0, 0.0], [-0.0, 0.0], [1e-200, 0.0], [2e-200, 0.0]]).unwrap();
    let points = Points::new(&Layout::fastest(&Kernel::Tanimoto, &x), &x, 1..4);
    assert_eq!([0, 1, 2].map(|point| points.row(point).values.len()), [0, 2, 2]);
    let (found, k) =
        (Gram::computed(&Kernel::Tanimoto, &x).unwrap().block(&[0, 1, 2, 3]), 2.0 / 3.0);
    let exact =
        [[1.0, 1.0, 0.0, 0.0], [1.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, k], [0.0, 0.0, k, 1.0]];
    assert_eq!(found, exact.concat());
}
