//! Scores, standardisation within folds, tuning, and labels of other types.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use svm::{
    ClassWeights, Dataset, Error, Features, Formulation, Grid, Kernel, Kind, Machine, Metric,
    Model, Standardisation, Trainer,
};

const GAUSSIAN: Kernel = Kernel::Gaussian { gamma: 1.0 };
const SVC: Formulation = Formulation::CSvc { c: 1.0 };
const SVR: Formulation = Formulation::EpsilonSvr { c: 1.0, epsilon: 0.1 };

/// Points spread evenly over [−1, 1)², labelled by a function of their coordinates and of such noise.
fn square(rows: usize, label: impl Fn(f64, f64, f64) -> f64) -> Dataset {
    let mut state = 1_u64;
    let mut next = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 11) as f64 / (1_u64 << 52) as f64 - 1.0
    };
    let points = Vec::from_iter((0..rows).map(|_| [next(), next()]));
    let labels = points.iter().map(|&[x, y]| label(x, y, next())).collect();
    Dataset::new(Features::from_rows(&points).unwrap(), labels).unwrap()
}

fn line(points: &[f64], labels: &[f64]) -> Dataset {
    Dataset::new(Features::dense(points.len(), 1, points.into()).unwrap(), labels.into()).unwrap()
}

/// A model whose f is its one feature.
fn identity(kind: Kind) -> Model {
    let model = Model::builder(kind, Kernel::Linear, Features::from_rows(&[[1.0]]).unwrap());
    let machine = Machine::new(vec![0], vec![1.0], 0.0);
    match kind.is_classification() {
        true => model.classes(vec![0.0, 1.0]).machine(machine.with_classes(1, 0)),
        false => model.machine(machine),
    }
    .build()
    .unwrap()
}

#[track_caller]
fn assert_scores(model: &Model, data: &Dataset, expected: &[(Metric, f64)]) {
    let scores = model.scores(data).unwrap();
    for &metric in Metric::ALL {
        let expected = expected.iter().find(|known| known.0 == metric).map(|known| known.1);
        let rounded = |value: f64| (value * 1e12).round();
        assert_eq!(scores.get(metric).map(rounded), expected.map(rounded), "{metric}");
    }
}

#[test]
fn a_classifiers_scores_are_the_textbooks() {
    // One of two positives is found, with two false alarms. One pair of eight is tied, and two are reversed.
    let data = line(&[2.0, -1.0, 1.0, 0.5, -1.0, -3.0], &[1.0, 1.0, 0.0, 0.0, 0.0, 0.0]);
    let expected = [
        (Metric::Accuracy, 0.5),
        (Metric::BalancedAccuracy, 0.5),
        (Metric::Precision, 1.0 / 3.0),
        (Metric::Recall, 0.5),
        (Metric::F1, 0.4),
        (Metric::Auc, 5.5 / 8.0),
    ];
    assert_scores(&identity(Kind::CSvc), &data, &expected);
}

#[test]
fn a_regressions_scores_are_the_textbooks() {
    let errors = [(Metric::MeanSquaredError, 1.0), (Metric::Rmse, 1.0), (Metric::Mae, 0.5)];
    let (model, labels) = (identity(Kind::EpsilonSvr), [0.0, 0.0, 4.0, 4.0]);
    assert_scores(
        &model,
        &line(&[0.0, 2.0, 4.0, 4.0], &labels),
        &[&errors[..], &[(Metric::R2, 0.75)]].concat(),
    );
    assert_scores(&model, &line(&[0.1, 2.1, 0.1, 0.1], &[0.1; 4]), &errors);
}

#[test]
fn a_weight_counts_as_copies_of_its_row() {
    let data = square(30, |x, _, noise| (1.5 + x + 0.5 * noise).floor());
    let model = Trainer::new(SVC, GAUSSIAN).train(&data).unwrap();
    let copies = Vec::from_iter((0..30).flat_map(|row| std::iter::repeat_n(row, row % 3)));
    let weighted = data.clone().with_weights((0..30).map(|row| f64::from(row % 3)).collect());
    assert_eq!(
        model.scores(&weighted.unwrap()).unwrap(),
        model.scores(&data.select(&copies)).unwrap()
    );
}

#[test]
fn each_fold_is_standardised_without_its_own_rows() {
    // The outlier would flatten the first feature in the fold that predicts it.
    let data = square(20, |x, y, _| x + y);
    let mut rows = Vec::from_iter(data.features().iter().map(|row| row.to_dense(2)));
    rows[0][0] = 30.0;
    let raw = Dataset::new(Features::from_rows(&rows).unwrap(), data.labels().into()).unwrap();
    let trainer = Trainer::new(SVR, Kernel::Linear);
    let found = trainer.cross_validate(&raw.standardised(&Standardisation::fit(&raw)).unwrap(), 20);
    for (row, found) in found.unwrap().predictions.into_iter().enumerate() {
        let others = raw.select(&Vec::from_iter((0..20).filter(|&other| other != row)));
        let scaling = Standardisation::fit(&others);
        let model = trainer.train(&others.standardised(&scaling).unwrap()).unwrap();
        let expected = model.predict(&scaling.transform(raw.features()).unwrap()).unwrap()[row];
        assert!((found - expected).abs() < 1e-6, "row {row}: {found} is not {expected}");
    }
}

#[test]
fn a_regression_tunes_alike_in_any_unit() {
    for formulation in [SVR, Formulation::NuSvr { c: 1.0, nu: 0.5 }] {
        let [small, plain, large] = [1e-3, 1.0, 1e6].map(|unit| {
            let data = square(80, |x, y, noise| unit * (5.0 + (3.0 * x).sin() + y + 0.2 * noise));
            Trainer::new(formulation, GAUSSIAN).tune(&data, &Grid::automatic(), 3).unwrap()
        });
        let r2 = [&small, &plain, &large].map(|tuning| tuning.scores.get(Metric::R2).unwrap());
        assert!(r2.iter().all(|&other| other > 0.95 && (other - r2[1]).abs() < 1e-3), "{r2:?}");
        let tubes = |trial: &svm::Trial| (trial.epsilon, trial.nu);
        assert!(plain.trials.iter().any(|trial| tubes(trial) != tubes(&plain.best)));
    }
}

#[test]
fn the_grid_widens_when_the_winner_is_on_its_edge() {
    let data = square(300, |x, _, _| (16.0 * x).sin());
    let data = line(&Vec::from_iter(data.features().iter().map(|row| row.get(0))), data.labels());
    let last = Arc::new(Mutex::new(None));
    let seen = Arc::clone(&last);
    let trainer = Trainer::new(SVR, GAUSSIAN).on_progress(move |progress| {
        *seen.lock().unwrap() = Some(*progress);
        ControlFlow::Continue(())
    });
    let tuning = trainer.tune(&data, &Grid::automatic().c([1.0]).metric(Metric::R2), 3).unwrap();
    assert!(tuning.best.gamma.unwrap() > 10.0 * data.gamma_from_variance(), "{:?}", tuning.best);
    assert!(tuning.best.score > 0.99 && tuning.beats_guessing());
    let last = last.lock().unwrap().unwrap();
    assert_eq!(
        (last.best, last.total),
        (Some(("r2", tuning.best.score)), 3 * tuning.trials.len() + 1)
    );
}

#[test]
fn a_rare_class_is_tuned_by_balanced_accuracy() {
    let data = square(300, |x, _, noise| f64::from(x > 0.5 && noise > 0.5));
    let plain = Trainer::new(SVC, Kernel::Linear);
    assert!(!plain.tune(&data, &Grid::automatic(), 3).unwrap().beats_guessing());
    let balanced = plain.class_weights(ClassWeights::Balanced);
    let tuning = balanced.tune(&data, &Grid::automatic(), 3).unwrap();
    assert_eq!((tuning.metric, tuning.baseline), (Metric::BalancedAccuracy, 0.5));
    assert!(tuning.best.score > 0.8 && tuning.scores.get(Metric::Recall).unwrap() > 0.85);
    assert!(balanced.tune(&data, &Grid::automatic().metric(Metric::R2), 3).is_err());
}

#[test]
fn nu_is_searched_within_what_the_classes_allow() {
    let data = square(100, |x, y, _| f64::from(x * x + y * y < 0.2));
    let trainer = Trainer::new(Formulation::NuSvc { nu: 0.5 }, GAUSSIAN);
    let tuning = trainer.tune(&data, &Grid::automatic(), 3).unwrap();
    assert!(tuning.best.score > 0.93, "{:?}", tuning.best);
    let tuning = trainer.tune(&data, &Grid::default().nu([0.1, 0.9]), 3).unwrap();
    assert!(
        matches!(&tuning.failures[..], [(1, error)] if matches!(**error, Error::InfeasibleNu { .. }))
    );
}

#[test]
fn a_failed_setting_is_marked_and_the_search_goes_on() {
    let data = square(60, |x, _, noise| f64::from(x + noise > 0.0));
    let tune = |costs: &[f64]| {
        Trainer::new(SVC, Kernel::Linear).tune(&data, &Grid::default().c(costs.to_vec()), 3)
    };
    let tuning = tune(&[1.0, f64::INFINITY]).unwrap();
    assert!(tuning.best.c == Some(1.0) && tuning.trials[1].score.is_nan());
    assert!(
        matches!(&tuning.failures[..], [(1, error)] if matches!(**error, Error::NotSeparable(_)))
    );
    assert!(matches!(tune(&[f64::INFINITY]), Err(Error::NotSeparable(_))));
}

#[test]
fn classes_may_be_an_enum_and_features_single_precision() {
    #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
    enum Size {
        Small,
        Medium,
        Large,
    }
    let features = Features::from_f32_rows([9.0_f32, 0.1, 5.0].chunks(1)).unwrap();
    assert_eq!(features.row(1).get(0), f64::from(0.1_f32));
    let sizes = [Size::Large, Size::Small, Size::Medium];
    let (data, classes) = Dataset::with_classes(features, sizes.clone()).unwrap();
    let model = Trainer::new(Formulation::HARD_MARGIN, Kernel::Linear).train(&data).unwrap();
    assert_eq!(data.labels(), [2.0, 0.0, 1.0]);
    assert_eq!(classes.decode(&model.predict(data.features()).unwrap()).unwrap(), sizes);
    assert!([-1.0, 0.5, 3.0, f64::NAN].iter().all(|&label| classes.decode(&[label]).is_err()));
    assert!(Features::from_f32_rows([vec![1.0], vec![]]).is_err());
}
