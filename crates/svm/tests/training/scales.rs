//! Data and parameters on which a solver's tolerance says little about the model.

use std::path::Path;

use svm::io::{DataFile, ReadOptions};
use svm::{
    Backend, ClassWeights, Dataset, Error, Features, Formulation, Kernel, Loss, Row, Trainer,
};

use crate::{GAUSSIAN, SOFT, assert_close, assert_optimal, cubes, select, uniform};

pub fn load(name: &str) -> Dataset {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/faults").join(name);
    DataFile::load(path, &ReadOptions::default()).unwrap().data
}

#[test]
fn a_huge_feature_in_a_polynomial_gives_sound_predictions() {
    let (data, kernel) =
        (load("svr-huge-feature.svm"), Kernel::Polynomial { gamma: 1.0, coef0: 1.0, degree: 2 });
    for &backend in Backend::ALL {
        let trainer = Trainer::new(Formulation::NuSvr { c: 1.0, nu: 0.5 }, kernel.clone());
        match trainer.backend(backend).train(&data) {
            Ok(model) => assert_optimal(&model, &data, 1e-3),
            Err(error) => {
                // Only a back end that never factors may fall short here.
                let may = matches!(backend, Backend::Decomposition | Backend::ConjugateGradient);
                assert!(
                    may && error.to_string().contains("scale the features"),
                    "{backend}: {error}"
                );
            }
        }
    }
}

#[test]
fn a_speck_does_not_hide_equal_rows_with_opposite_labels() {
    for backend in
        [Backend::Auto, Backend::InteriorPoint, Backend::ActiveSet, Backend::Decomposition]
    {
        let trainer = Trainer::new(Formulation::HARD_MARGIN, Kernel::Linear).backend(backend);
        let outcome = trainer.train(&load("hard-margin-speck.svm"));
        assert!(matches!(outcome, Err(Error::NotSeparable(_))), "{backend}: {outcome:?}");
    }
}

#[test]
fn a_nu_svc_on_small_features_is_not_stopped_early() {
    let data = load("nu-svc-early-stop.svm");
    let model = Trainer::new(Formulation::NuSvc { nu: 0.6 }, GAUSSIAN).train(&data).unwrap();
    let predicted = model.predict(data.features()).unwrap();
    assert!((svm::score::accuracy(data.labels(), &predicted) - 0.846).abs() < 0.003);
    assert_optimal(&model, &data, 1e-3);
}

#[test]
fn a_hard_margin_that_rounding_decides_ends_after_little_work() {
    let trainer = Trainer::new(Formulation::HARD_MARGIN, GAUSSIAN).max_iterations(1000);
    let outcome = trainer.train(&load("hard-margin-slow.csv"));
    assert!(matches!(outcome, Err(Error::NotSeparable(_) | Error::Rounding { .. })), "{outcome:?}");
}

#[test]
fn a_tiny_nu_leaves_no_outlier_at_any_size() {
    for rows in [400, 401, 2000] {
        let data = cubes(1, [rows, 4, 1], 0.0);
        let trainer =
            Trainer::new(Formulation::OneClass { nu: 1e-6 }, Kernel::Gaussian { gamma: 0.06 });
        let model = trainer.train(&data).unwrap();
        assert_eq!(model.predict(data.features()).unwrap(), vec![1.0; rows]);
        assert_optimal(&model, &data, 1e-3 * model.machines()[0].bias().abs());
    }
}

#[test]
fn a_regression_on_small_targets_is_as_accurate_as_on_large_ones() {
    let features = cubes(2, [600, 2, 1], 0.0).features().clone();
    let data = Dataset::new(features.clone(), features.iter().map(|x| 1e-6 * x.get(1)).collect());
    let trainer = Trainer::new(Formulation::EpsilonSvr { c: 1e-5, epsilon: 1e-8 }, GAUSSIAN);
    assert_optimal(&trainer.train(data.as_ref().unwrap()).unwrap(), &data.unwrap(), 2.1e-9);
}

#[test]
fn class_weights_stay_out_of_the_probabilities() {
    let tenth = Vec::from_iter((0..1800).filter(|row| row % 2 == 0 || row % 18 == 1));
    let data = select(&cubes(3, [1800, 2, 2], 0.7), &tenth);
    let trainer = Trainer::new(SOFT, GAUSSIAN).class_weights(ClassWeights::Given(vec![(1.0, 9.0)]));
    let model = trainer.probabilities(true).train(&data).unwrap();
    let probabilities = model.predict_probabilities(data.features()).unwrap().1;
    let mean = probabilities.iter().skip(1).step_by(2).sum::<f64>() / 1000.0;
    assert!((mean - 0.1).abs() < 0.01, "{mean}");
}

#[test]
fn threads_that_share_a_small_cache_give_the_same_model() {
    let data = cubes(4, [900, 4, 3], 0.2);
    let trainer = Trainer::new(Formulation::CSvc { c: 1e4 }, GAUSSIAN).cache_bytes(10 << 20);
    let [one, three] = [1, 3].map(|threads| trainer.clone().threads(threads).train(&data).unwrap());
    assert!(one.machines() == three.machines());
}

#[test]
fn a_precomputed_kernel_that_is_not_valid_trains_and_says_so_at_any_size() {
    for (rows, fault) in [400, 402, 900].into_iter().flat_map(|rows| [0, 1, 2].map(|f| (rows, f))) {
        let (points, mut noise) = (cubes(5, [rows, 3, 2], 1.0), uniform(6));
        let (x, sigmoid) = (points.features(), Kernel::Sigmoid { gamma: 1.0, coef0: -1.0 });
        let value = |at: usize| {
            let (u, v) = (x.row(at / rows), x.row(at % rows));
            [
                GAUSSIAN.value(u, v),
                sigmoid.value(u, v),
                GAUSSIAN.value(u, v) * (1.0 + 0.01 * noise()),
            ][fault]
        };
        let matrix = Features::dense(rows, rows, (0..rows * rows).map(value).collect()).unwrap();
        let data = Dataset::new(matrix, points.labels().to_vec()).unwrap();
        let model = Trainer::new(SOFT, Kernel::Precomputed).train(&data).unwrap();
        assert_eq!(model.machines()[0].summary().unwrap().convex, fault == 0, "{rows}, {fault}");
        // The third is trained on its symmetric part, and predicts with its own rows.
        let allowed = if fault == 2 { 0.5 } else { 1e-3 };
        assert!(model.margins(&data).unwrap()[0].kkt.violation <= allowed, "{rows}, {fault}");
    }
}

#[test]
fn a_regression_that_fits_exactly_finds_its_plane_whatever_c_is() {
    let (mut noise, w) = (uniform(1), [-0.7, 1.3, 0.6]);
    let values: Vec<f64> = (0..150 * w.len()).map(|_| noise()).collect();
    let plane = |row: &[f64]| 2.0 + row.iter().zip(w).map(|(x, w)| x * w).sum::<f64>();
    let labels = values.chunks(w.len()).map(plane).collect();
    let data = Dataset::new(Features::dense(150, w.len(), values).unwrap(), labels).unwrap();
    for c in [1e6, 1e10] {
        let trainer = Trainer::new(Formulation::NuSvr { c, nu: 0.5 }, Kernel::Linear);
        let model = trainer.train(&data).unwrap();
        let found = model.machines()[0].weights().unwrap().to_dense(w.len());
        assert_close(&found, &w, 1e-6);
    }
}

#[test]
fn a_singular_kernel_in_single_precision_trains_with_any_c() {
    let single =
        |u: Row, v: Row| f64::from(u.zip(v).map(|(u, v)| u as f32 * v as f32).sum::<f32>());
    for (rows, backend) in [
        (100, Backend::Auto),
        (300, Backend::Auto),
        (100, Backend::InteriorPoint),
        (402, Backend::InteriorPoint),
    ] {
        let data = cubes(8, [rows, 4, 2], 0.5);
        let points = data.features();
        let values = points.iter().flat_map(|u| points.iter().map(move |v| single(u, v))).collect();
        let table = Features::dense(rows, rows, values).unwrap();
        let table = Dataset::new(table, data.labels().to_vec()).unwrap();
        for c in [1.0, 30.0, 1000.0] {
            let summary = |kernel, data| {
                let trainer = Trainer::new(Formulation::CSvc { c }, kernel).backend(backend);
                *trainer.train(data).unwrap().machines()[0].summary().unwrap()
            };
            let exact = summary(Kernel::Linear, &data).objective;
            for found in
                [summary(Kernel::custom(single), &data), summary(Kernel::Precomputed, &table)]
            {
                assert!(found.convex && found.violation < 1e-6, "{found:?}");
                assert_close(&[found.objective], &[exact], 1e-3);
            }
        }
    }
}

#[test]
fn a_regression_scaled_to_its_targets_does_not_depend_on_their_unit() {
    let data = cubes(9, [60, 2, 6], 0.5);
    let (epsilon, nu) =
        (Formulation::EpsilonSvr { c: 1.0, epsilon: 0.1 }, Formulation::NuSvr { c: 1.0, nu: 0.5 });
    for (formulation, loss) in
        [(epsilon, Loss::Hinge), (epsilon, Loss::SquaredHinge), (nu, Loss::Hinge)]
    {
        let [plain, small, large] = [1.0, 1e-3, 1e5].map(|unit| {
            let labels = data.labels().iter().map(|y| y * unit).collect();
            let data = Dataset::new(data.features().clone(), labels).unwrap();
            let trainer = Trainer::new(formulation.scaled_to_targets(&data, loss), Kernel::Linear);
            let model = trainer.loss(loss).train(&data).unwrap();
            Vec::from_iter(model.predict(data.features()).unwrap().iter().map(|f| f / unit))
        });
        assert_close(&small, &plain, 1e-6);
        assert_close(&large, &plain, 1e-6);
    }
}

#[test]
fn training_and_the_kkt_report_count_the_same_multipliers_at_the_bound() {
    let data = cubes(10, [40, 2, 2], 1.5);
    let train = |c| Trainer::new(Formulation::CSvc { c }, GAUSSIAN).train(&data).unwrap();
    let hard = train(f64::INFINITY);
    let largest = hard.machines()[0].coefficients().iter().fold(0.0, |most, c| c.abs().max(most));
    for (room, count) in [(1e-10, 1), (1e-7, 0)] {
        let model = train(largest * (1.0 + room));
        assert_eq!(model.machines()[0].summary().unwrap().at_bound, count);
        assert_eq!(model.margins(&data).unwrap()[0].kkt.at_bound, count);
    }
}

/// Counts from 0 to 6, with one entry that is `huge`.
fn counts_with(huge: f64, rows: usize) -> Features {
    let mut noise = uniform(5);
    let mut values = Vec::from_iter((0..8 * rows).map(|_| (3.0 + 3.0 * noise()).round()));
    values[2] = huge;
    Features::dense(rows, 8, values).unwrap()
}

#[test]
fn one_long_row_does_not_hide_the_outliers() {
    for huge in [1e4, 1e9] {
        let features = counts_with(huge, 200);
        let gamma = Dataset::unlabelled(features.clone()).gamma_from_variance();
        let cubic = Kernel::Polynomial { gamma, coef0: 0.0, degree: 3 };
        let kernel = if huge < 1e5 { cubic } else { Kernel::Linear };
        let trainer = Trainer::new(Formulation::OneClass { nu: 0.5 }, kernel);
        let model = trainer.train(&Dataset::unlabelled(features.clone())).unwrap();
        let outliers = model.predict(&features).unwrap().iter().filter(|&&y| y < 0.0).count();
        assert!((90..=100).contains(&outliers), "{huge}: {outliers}");
    }
}

#[test]
fn one_long_row_does_not_hide_the_margin() {
    let [usual, found] = [1e3, 1e11].map(|huge| {
        let features = counts_with(huge, 600);
        let labels = features.iter().map(|x| f64::from(x.get(0) > x.get(1))).collect();
        let trainer = Trainer::new(Formulation::NuSvc { nu: 0.5 }, Kernel::Intersection);
        let model = trainer.train(&Dataset::new(features, labels).unwrap()).unwrap();
        model.decision_values(&counts_with(3.0, 600)).unwrap()
    });
    assert_close(&found[1..], &usual[1..], 0.05);
}

#[test]
fn a_weight_cannot_turn_c_into_a_hard_margin() {
    let trainer = Trainer::new(Formulation::CSvc { c: 1e308 }, Kernel::Linear);
    let weighted = trainer.class_weights(ClassWeights::Given(vec![(1.0, 10.0)]));
    let error = weighted.train(&cubes(1, [20, 2, 2], 0.1)).unwrap_err();
    assert!(error.to_string().starts_with("C times a row's weight"), "{error}");
}
