//! Bad parameters and data are errors that name the cause.

use std::{fmt::Debug, time::Duration};

use karush_linfa::svm::{self, Kernel};
use karush_linfa::{MultiClassSvm, Result, Svm, SvmError};
use linfa::composing::Platt;
use linfa::prelude::*;
use ndarray::{Array1, Array2, array};

use crate::data::{points, quantities, three_classes, two_classes};

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T>, cause: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn parameters_out_of_range() {
    let (classifier, regressor) = (Svm::<f64, Pr>::params, Svm::<f64, f64>::params);
    for bad in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_refused(classifier().eps(bad).check(), "eps must be");
        assert_refused(classifier().pos_neg_weights(bad, 1.0).check(), "C must be");
        assert_refused(classifier().pos_neg_weights(1.0, bad).check(), "C must be");
        assert_refused(classifier().nu_weight(bad).check(), "nu must be");
        assert_refused(classifier().gaussian_kernel(bad).check_ref(), "kernel's eps must be");
        assert_refused(regressor().c_svr(bad, None).check(), "C must be");
        assert_refused(regressor().nu_svr(bad, None).check(), "nu must be");
        assert_refused(regressor().nu_svr(0.5, Some(bad)).check(), "C must be");
    }
    for bad in [2.5, -1.0, f64::NAN, 1e10] {
        assert_refused(classifier().polynomial_kernel(1.0, bad).check(), "degree must be");
    }
    assert_refused(classifier().pos_neg_weights(0.0, 0.0).check(), "C must be");
    assert_refused(classifier().polynomial_kernel(f64::NAN, 2.0).check(), "constant must be");
    assert_refused(regressor().c_svr(1.0, Some(-0.1)).check(), "loss_eps must be");
    assert_refused(classifier().with_platt_params(Platt::params().sigma(-1.0)).check(), "sigma");
    let kernel = Kernel::Gaussian { gamma: -1.0 };
    assert_refused(classifier().kernel(kernel).fit(&two_classes(20)), "gamma must be");
}

#[test]
fn parameters_that_do_not_suit_the_data() {
    let params = Svm::<f64, bool>::params;
    assert_refused(params().fit(&Dataset::from(points(0..9))), "needs nu_weight");
    assert_refused(params().nu_weight(1.0).fit(&two_classes(60)), "infeasible");
    let uneven = MultiClassSvm::params().pos_neg_weights(1.0, 2.0);
    assert_refused(uneven.fit(&three_classes(9)), "share one C");

    let hard = params().pos_neg_weights(f64::INFINITY, f64::INFINITY).fit(&two_classes(120));
    assert!(matches!(hard, Err(SvmError::Svm(svm::Error::NotSeparable(_)))));
}

#[test]
fn limits() {
    let hurried = Svm::<_, bool>::params().gaussian_kernel(1.0).time_limit(Duration::ZERO);
    let result = hurried.threads(1).cache_bytes(0).fit(&two_classes(2000));
    assert!(matches!(result, Err(SvmError::Svm(svm::Error::Stopped { .. }))));

    let one_step = Svm::<_, Pr>::params().with_platt_params(Platt::params().maxiter(1));
    assert!(matches!(one_step.fit(&two_classes(60)), Err(SvmError::Platt(_))));
}

#[test]
fn training_data() {
    let params = Svm::<f64, Pr>::params();
    let fit = |x, y: Array1<bool>| params.fit(&DatasetBase::new(x, y));
    assert_refused(fit(array![[0.0], [f64::NAN]], array![true, false]), "row 1");
    assert_refused(fit(array![[0.0], [1.0]], array![true, true]), "only one class");
    assert_refused(fit(array![[0.0], [1.0]], array![true]), "labels");
    assert_refused(fit(Array2::zeros((0, 2)), Array1::default(0)), "nothing to train on");

    let weighted = |weights| params.fit(&two_classes(3).with_weights(weights));
    assert_refused(weighted(array![1.0, 1.0]), "weights");
    assert_refused(weighted(array![1.0, 1.0, -1.0]), "row 2");
    assert_refused(weighted(Array1::zeros(3)), "nothing to train on");

    let mut data = quantities(9);
    data.targets[4] = f64::INFINITY;
    assert_refused(Svm::<f64, f64>::params().fit(&data), "row 4");

    let zero = array![[0.0]];
    let huge = zero.broadcast((2, isize::MAX as usize / 2)).unwrap();
    assert_refused(params.fit(&DatasetBase::new(huge, array![true, false])), "memory");
}

#[test]
fn records_to_predict() {
    let binary = Svm::<_, bool>::params().fit(&two_classes(30)).unwrap();
    let many = MultiClassSvm::params().fit(&three_classes(30)).unwrap();
    for (records, cause) in [
        (Array2::zeros((1, 2)), "2 features, but training had 3"),
        (Array2::zeros((1, 4)), "4 features, but training had 3"),
        (array![[0.0, 0.0, 0.0], [0.0, f64::NAN, 0.0]], "row 1"),
    ] {
        assert_refused(binary.try_predict(&records), cause);
        assert_refused(binary.decision_values(&records), cause);
        assert_refused(many.try_predict(&records), cause);
    }
}

#[test]
#[should_panic(expected = "cannot predict: the records have 1 features")]
fn predict_panics_with_the_cause() {
    Svm::<_, bool>::params().fit(&two_classes(30)).unwrap().predict(&array![[0.0]]);
}

#[test]
#[should_panic(expected = "one target for each record")]
fn predict_inplace_panics_on_too_few_targets() {
    let model = Svm::<_, bool>::params().fit(&two_classes(30)).unwrap();
    model.predict_inplace(&points(0..3), &mut Array1::default(2));
}
