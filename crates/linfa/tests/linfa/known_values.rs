//! Machines whose answers follow from their definitions.

use karush_linfa::svm::{self, Kernel};
use karush_linfa::{MultiClassSvm, Svm};
use linfa::prelude::*;
use ndarray::{Array1, Axis, array};

use crate::data::{assert_close, points, quantities, three_classes, two_classes, unseen};

#[test]
fn a_hard_margin() {
    let data = Dataset::new(array![[3.0, 3.0], [4.0, 3.0], [1.0, 1.0]], array![true, true, false]);
    let hard = Svm::<_, bool>::params().pos_neg_weights(f64::INFINITY, f64::INFINITY);
    let model = hard.fit(&data).unwrap();
    assert_close(&model.alpha, &[0.25, 0.0, -0.25], 1e-9);
    assert_close(&model.decision_values(&data.records).unwrap(), &[1.0, 1.5, -1.0], 1e-9);
    assert!(model.predict(array![2.1, 2.0]) && !model.predict(array![1.9, 2.0]));
    assert!(model.to_string().starts_with("2 support vectors, objective -0.2"), "{model}");
    assert_close(&model.into_model().margin(), &[2.0_f64.sqrt()], 1e-9);
}

#[test]
fn the_parameters_of_the_kernels() {
    // Two rows have α = 2/(K₁₁ + K₂₂ − 2K₁₂).
    let data = Dataset::new(array![[2.0], [0.0]], array![true, false]);
    let params = || Svm::<_, bool>::params().pos_neg_weights(100.0, 100.0);
    for (params, alpha) in [
        (params().gaussian_kernel(8.0), 1.0 / (1.0 - (-0.5_f64).exp())),
        (params().polynomial_kernel(3.0, 2.0), 2.0 / (49.0 - 9.0)),
        (params().kernel(Kernel::Laplacian { gamma: 1.0 }), 1.0 / (1.0 - (-2.0_f64).exp())),
    ] {
        assert_close(&params.fit(&data).unwrap().alpha, &[alpha, -alpha], 1e-9);
    }
}

#[test]
#[allow(deprecated)]
fn a_nu_regression_has_coefficients_that_sum_to_c_nu_rows() {
    let params = || Svm::<f64, f64>::params().gaussian_kernel(2.0);
    for (params, c, nu) in [
        (params().nu_svr(0.3, Some(2.0)), 2.0, 0.3),
        (params().nu_svr(0.5, None), 1.0, 0.5),
        (params().nu_eps(0.4, 1e-8), 1.0, 0.4),
        (params().nu_weight(0.25), 0.25, 0.25),
    ] {
        let sizes = Array1::from(params.fit(&quantities(80)).unwrap().alpha).mapv(f64::abs);
        assert_close(&[sizes.sum(), sizes.fold(0.0, |a, &b| b.max(a))], &[c * nu * 80.0, c], 1e-6);
    }
}

#[test]
fn one_class_leaves_out_at_most_nu() {
    let data = Dataset::from(points(0..200));
    let model = Svm::<_, bool>::params().nu_weight(0.1).gaussian_kernel(4.0).fit(&data).unwrap();
    let outliers = model.predict(&data).iter().filter(|&&usual| !usual).count();
    assert!((10..=20).contains(&outliers), "{outliers}");
    assert_eq!(model.predict(&array![[0.0, 0.0, 0.0], [3.0, 0.0, 0.0]]), array![true, false]);
}

#[test]
fn a_weight_counts_as_copies() {
    let weights = Array1::from_shape_fn(60, |i| (i % 3) as f32);
    let copies = Vec::from_iter((0..60).flat_map(|i| std::iter::repeat_n(i, i % 3)));
    macro_rules! check {
        ($data:expr, $params:expr) => {
            let (data, params) = ($data, $params.gaussian_kernel(1.0));
            let (x, y) = (&data.records, &data.targets);
            let copied = Dataset::new(x.select(Axis(0), &copies), y.select(Axis(0), &copies));
            let models =
                [copied, data.with_weights(weights.clone())].map(|d| params.fit(&d).unwrap());
            let x = svm::Features::dense(50, 3, unseen().into_iter().collect()).unwrap();
            let [a, b] = models.map(|model| model.model().decision_values(&x).unwrap());
            assert_close(&a, &b, 1e-6);
        };
    }
    check!(two_classes(60), Svm::<_, bool>::params().pos_neg_weights(3.0, 1.0));
    check!(two_classes(60), Svm::<_, Pr>::params().nu_weight(0.5));
    check!(quantities(60), Svm::params().c_svr(1.0, None));
    check!(Dataset::from(points(0..60)), Svm::<_, Pr>::params().nu_weight(0.33));
    check!(quantities(60).map_targets(|y| y.abs() as usize), MultiClassSvm::params());
}

#[test]
fn rows_of_weight_zero_do_not_move_probabilities() {
    let params = Svm::<_, Pr>::params();
    let masked = two_classes(90).with_weights(Array1::from_shape_fn(90, |i| f32::from(i < 60)));
    let [a, b] = [masked, two_classes(60)].map(|data| params.fit(&data).unwrap());
    assert_close(&a.predict(&unseen()).mapv(|p| *p), &b.predict(&unseen()).mapv(|p| *p), 1e-6);
    assert_eq!(a.alpha[60..], [0.0; 30]);
}

#[test]
fn cross_validated_probabilities_are_less_confident_after_overfitting() {
    let data = two_classes(150);
    let params = Svm::<_, Pr>::params().gaussian_kernel(0.2).pos_neg_weights(1e3, 1e3);
    let [training, held_out] = [params.clone(), params.cross_validated_platt()].map(|params| {
        let probabilities = params.fit(&data).unwrap().predict(&data);
        assert_eq!(probabilities.mapv(|p| *p > 0.5), data.targets);
        probabilities.mapv(|p| p.max(1.0 - *p)).sum() / 150.0
    });
    assert!(held_out < training - 0.02, "{held_out} and {training}");
}

#[test]
fn labels_of_any_type() {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
    enum Fruit {
        #[default]
        Lime,
        Apple,
        Melon,
    }
    impl linfa::Label for Fruit {}

    fn check<L: linfa::Label>(labels: [L; 3]) {
        let data = three_classes(30).map_targets(|&class| labels[class].clone());
        let model = MultiClassSvm::params().nu_weight(0.3).fit(&data).unwrap();
        assert_eq!(model.predict(&data), data.targets);
        assert_eq!(model.predict(array![0.0, 0.0, 4.0]), labels[2]);
        assert_eq!(model.into_model().machines().len(), 3);
    }
    check([Fruit::Melon, Fruit::Lime, Fruit::Apple]);
    check([usize::MAX, 7, usize::MAX - 1]);
    check(["b", "c", "a"].map(String::from));
    check([Some(true), None, Some(false)]);
}

#[test]
fn a_class_of_weight_zero_is_never_predicted() {
    let data = Dataset::new(array![[0.0], [4.0], [8.0]], array!["a", "b", "c"]);
    let data = data.with_weights(array![0.0, 1.0, 1.0]);
    let model = MultiClassSvm::params().fit(&data).unwrap();
    assert_eq!(model.predict(&data), array!["b", "b", "c"]);
    assert_eq!(model.nsupport(), 2);
}

#[test]
fn a_regression_may_have_no_support_vectors() {
    let data = Dataset::new(array![[0.0], [1.0]], array![2.0, 3.0]);
    let model = Svm::<f64, f64>::params().gaussian_kernel(1.0).fit(&data).unwrap();
    assert_eq!(model.alpha, [0.0, 0.0]);
    assert_close(&model.predict(&data), &[2.5, 2.5], 1e-9);
}
