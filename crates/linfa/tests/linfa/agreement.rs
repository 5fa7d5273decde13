//! The same calls give the same machine as in linfa-svm.

use linfa::composing::Platt;
use linfa::prelude::*;
use ndarray::{Array1, Array2};

use crate::data::{assert_close, points, quantities, two_classes, unseen};

/// Fits Karush's model and linfa-svm's from the same text.
macro_rules! both {
    ($f:ty, $t:ty, $data:expr, $($calls:tt)*) => {(
        karush_linfa::Svm::<$f, $t>::params()$($calls)*.fit($data).unwrap(),
        linfa_svm::Svm::<$f, $t>::params()$($calls)*.fit($data).unwrap(),
    )};
}

#[track_caller]
fn assert_same<T>((ours, theirs): &(karush_linfa::Svm<f64, T>, linfa_svm::Svm<f64, T>)) {
    let x = unseen();
    let sums = Array1::from_iter(x.outer_iter().map(|row| theirs.weighted_sum(&row)));
    assert_close(&ours.decision_values(&x).unwrap(), &(&sums - theirs.rho), 1e-4);
    assert_close(&[ours.weighted_sum(&x.row(0)), ours.rho], &[sums[0], theirs.rho], 1e-4);
}

#[test]
fn classifiers_with_each_kernel() {
    let data = two_classes(120);
    for models in [
        both!(f64, bool, &data,),
        both!(f64, bool, &data, .gaussian_kernel(3.0).linear_kernel().pos_neg_weights(5.0, 0.5)),
        both!(f64, bool, &data, .gaussian_kernel(0.7).pos_neg_weights(2.0, 9.0)),
        both!(f64, bool, &data, .polynomial_kernel(2.0, 3.0).shrinking(false)),
        both!(f64, bool, &data, .polynomial_kernel(0.0, 1.0).nu_weight(0.9).pos_neg_weights(3.0, 3.0)),
        both!(f64, bool, &data, .gaussian_kernel(0.7).nu_weight(0.4)),
    ] {
        assert_same(&models);
        assert_eq!(models.0.predict(&unseen()), models.1.predict(&unseen()));
    }
}

#[test]
fn coefficients_are_in_the_training_order() {
    let (ours, theirs) = both!(f64, bool, &two_classes(120), .gaussian_kernel(0.5));
    assert_close(&ours.alpha, &theirs.alpha, 1e-4);
    assert_eq!(ours.nsupport(), theirs.nsupport());

    let (ours, theirs) =
        both!(f64, f64, &quantities(80), .gaussian_kernel(0.5).c_svr(2.0, Some(0.2)));
    assert_close(&ours.alpha, &theirs.alpha, 1e-4);
}

#[test]
fn a_problem_large_enough_for_decomposition() {
    assert_same(&both!(f64, bool, &two_classes(1200), .gaussian_kernel(0.5)));
}

#[test]
fn probabilities() {
    let data = two_classes(120);
    for (ours, theirs) in [
        both!(f64, Pr, &data, .gaussian_kernel(2.0)),
        both!(f64, Pr, &data, .pos_neg_weights(4.0, 1.0).with_platt_params(Platt::params().maxiter(50))),
    ] {
        let [ours, theirs] = [ours.predict(&unseen()), theirs.predict(&unseen())];
        assert_close(&ours.mapv(|p| *p), &theirs.mapv(|p| *p), 1e-4);
    }
}

#[test]
#[allow(deprecated)]
fn epsilon_regressions() {
    let data = quantities(80);
    for models in [
        both!(f64, f64, &data,),
        both!(f64, f64, &data, .c_svr(3.0, None)),
        both!(f64, f64, &data, .c_svr(3.0, Some(0.3)).gaussian_kernel(1.5)),
        both!(f64, f64, &data, .c_eps(0.5, 1e-8).polynomial_kernel(1.0, 2.0)),
        both!(f64, f64, &data, .pos_neg_weights(2.0, 0.25)),
    ] {
        assert_same(&models);
        assert_close(&models.0.predict(&unseen()), &models.1.predict(&unseen()), 1e-4);
    }
}

#[test]
fn one_class() {
    let data = Dataset::from(points(0..120));
    let models = both!(f64, Pr, &data, .nu_weight(0.2).gaussian_kernel(2.0));
    assert_same(&models);
    assert_eq!(models.0.predict(&unseen()), models.1.predict(&unseen()));

    let columns = Dataset::new(points(0..120), Array2::from_elem((120, 1), ()));
    assert_same(&both!(f64, Pr, &columns, .nu_weight(0.5).gaussian_kernel(1.0)));
}

#[test]
fn single_precision() {
    let (data, x) = (quantities(80), unseen().mapv(|v| v as f32));
    let data = Dataset::new(data.records.mapv(|v| v as f32), data.targets.mapv(|v| v as f32));
    let (ours, theirs) = both!(f32, f32, &data, .c_svr(1.0, None).gaussian_kernel(1.0).eps(1e-4));
    assert_close(&ours.predict(&x), &theirs.predict(&x), 1e-3);

    let data = data.map_targets(|&y| y > 0.4);
    let (ours, theirs) = both!(f32, Pr, &data, .gaussian_kernel(1.0).eps(1e-4));
    assert_close(&ours.predict(&x).mapv(|p| *p), &theirs.predict(&x).mapv(|p| *p), 1e-3);
}

// The manual lists the next three differences.

#[test]
fn the_nu_regression_of_linfa_svm_is_one_with_no_tube() {
    let data = quantities(80);
    let (ours, theirs) = both!(f64, f64, &data, .nu_svr(0.2, Some(2.0)).gaussian_kernel(2.0));
    assert!((16..40).contains(&ours.nsupport()), "{}", ours.nsupport());
    assert_eq!(theirs.nsupport(), 80);

    let no_tube = karush_linfa::Svm::params().c_svr(2.0, Some(0.0)).gaussian_kernel(2.0);
    assert_same(&(no_tube.fit(&data).unwrap(), theirs));
}

#[test]
fn the_linear_nu_classifier_of_linfa_svm_differs_from_its_own_coefficients() {
    let data = two_classes(120);
    let (ours, theirs) = both!(f64, bool, &data, .nu_weight(0.43));
    let (_, same_kernel) = both!(f64, bool, &data, .nu_weight(0.43).polynomial_kernel(0.0, 1.0));
    let row = data.records.row(0);
    assert!((theirs.weighted_sum(&row) - same_kernel.weighted_sum(&row)).abs() > 0.1);
    assert_same(&(ours, same_kernel));
}

#[test]
fn the_nu_classifier_of_linfa_svm_needs_a_free_support_vector_in_each_class() {
    // With ν = 1 every multiplier is at its bound.
    let data = Dataset::new(ndarray::array![[1.0], [-1.0]], ndarray::array![true, false]);
    let (ours, theirs) = both!(f64, bool, &data, .nu_weight(1.0).gaussian_kernel(1.0));
    assert!(theirs.rho.is_nan());
    assert_eq!(ours.predict(&data), data.targets);
}
