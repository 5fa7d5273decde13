//! Folds of whole groups, and folds in time order.

use svm::{
    Calibration, Dataset, Features, Formulation, Grid, Kernel, Metric, Multiclass, Standardisation,
    Trainer, score,
};

use crate::{FORMULATIONS, GAUSSIAN, SOFT, assert_close, cubes, uniform};

const SVR: Formulation = Formulation::EpsilonSvr { c: 10.0, epsilon: 0.01 };

/// Five visits by each of 60 customers, whose class is random. So a new customer cannot be predicted.
fn visits() -> (Dataset, Vec<usize>) {
    let mut noise = uniform(1);
    let customers = Vec::from_iter((0..60).map(|_| [(); 6].map(|()| 3.0 * noise())));
    let groups = Vec::from_iter((0..300).map(|row| row % 60));
    let rows = Vec::from_iter(groups.iter().map(|&at| customers[at].map(|x| x + 0.05 * noise())));
    let labels = groups.iter().map(|customer| (customer % 2) as f64).collect();
    (Dataset::new(Features::from_rows(&rows).unwrap(), labels).unwrap(), groups)
}

fn in_order(data: &Dataset) -> Dataset {
    data.clone().with_times((0..data.rows()).map(|row| row as f64)).unwrap()
}

#[test]
fn shuffled_folds_overstate_on_repeated_customers() {
    let ((data, groups), trainer) = (visits(), Trainer::new(SOFT, GAUSSIAN));
    let grouped = data.clone().with_groups(groups).unwrap();
    assert!(trainer.cross_validate(&data, 5).unwrap().score > 0.95);
    assert!(trainer.cross_validate(&grouped, 5).unwrap().score < 0.65);
    assert!(trainer.tune(&grouped, &Grid::default().c([1.0, 10.0]), 5).unwrap().best.score < 0.65);
}

#[test]
fn probabilities_are_not_fitted_to_a_customers_other_visits() {
    let ((data, groups), trainer) = (visits(), Trainer::new(SOFT, GAUSSIAN).probabilities(true));
    let slope = |data: &Dataset| match trainer.train(data).unwrap().machines()[0].calibration() {
        Some(Calibration::Sigmoid { a, .. }) => a,
        other => panic!("{other:?}"),
    };
    assert!(slope(&data) < -3.0);
    assert!(slope(&data.clone().with_groups(groups).unwrap()) > -1.0);
    // Each class is one group, so no fold has both to train on.
    assert_eq!(slope(&data.with_groups((0..300).map(|row| row % 2)).unwrap()), 0.0);
}

#[test]
fn shuffled_folds_overstate_on_a_random_walk() {
    let (mut step, mut level) = (uniform(2), 0.0);
    let walk = Vec::from_iter((0..240).map(|_| {
        level += step();
        level
    }));
    let days = Features::dense(240, 1, (0..240).map(f64::from).collect()).unwrap();
    let data = Dataset::new(days, walk).unwrap();
    let trainer = Trainer::new(SVR, Kernel::Gaussian { gamma: 0.02 });
    let r2 = |data| trainer.cross_validate(data, 5).unwrap().scores.get(Metric::R2).unwrap();
    let ordered = in_order(&data);
    assert!(r2(&data) > 0.9 && r2(&ordered) < 0.3, "{} {}", r2(&data), r2(&ordered));

    // The constant guess, too, is judged only on the rows that are predicted.
    let tuning = trainer.tune(&ordered, &Grid::default(), 5).unwrap();
    assert_close(&[1.0 - tuning.best.score / tuning.baseline], &[r2(&ordered)], 1e-9);
}

#[test]
fn each_fold_is_training_on_the_other_groups_or_on_earlier_rows() {
    let raw = cubes(3, [62, 2, 3], 1.0);
    let scaled = raw.standardised(&Standardisation::fit(&raw)).unwrap();
    let (groups, times) = (|row: usize| row / 6, |row: usize| (61 - row) / 3);
    let grouped = scaled.clone().with_groups((0..62).map(groups)).unwrap();
    let timed = scaled.with_times((0..62).map(|row| times(row) as f64)).unwrap();
    for (formulation, is_timed) in FORMULATIONS.into_iter().flat_map(|f| [(f, false), (f, true)]) {
        let trainer = Trainer::new(formulation, GAUSSIAN);
        let found = trainer.cross_validate(if is_timed { &timed } else { &grouped }, 4).unwrap();
        let (mut truth, mut predicted) = (Vec::new(), Vec::new());
        for fold in &found.folds {
            let is_allowed = |&row: &usize| match is_timed {
                true => fold.iter().all(|&other| times(row) < times(other)),
                false => fold.iter().all(|&other| groups(row) != groups(other)),
            };
            let training = raw.select(&Vec::from_iter((0..62).filter(is_allowed)));
            let (scaling, test) = (Standardisation::fit(&training), raw.select(fold));
            let model = trainer.train(&training.standardised(&scaling).unwrap()).unwrap();
            let expected = model.predict(&scaling.transform(test.features()).unwrap()).unwrap();
            let given = Vec::from_iter(fold.iter().map(|&row| found.predictions[row]));
            assert_close(&given, &expected, 1e-6);
            truth.extend(test.labels());
            predicted.extend(expected);
        }
        let unpredicted = found.predictions.iter().filter(|value| value.is_nan()).count();
        assert_eq!((found.folds.len(), unpredicted), (4, if is_timed { 15 } else { 0 }));
        let is_regression = formulation.kind().is_regression();
        let measure = if is_regression { score::mean_squared_error } else { score::accuracy };
        assert_close(&[found.score], &[measure(&truth, &predicted)], 1e-6);
    }
}

#[test]
fn a_class_is_not_predicted_before_it_appears() {
    // At the last row, the f of each earlier class against the rest is −4.
    let rows = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [4.0, 4.0, 4.0]];
    let labels = vec![0.0, 1.0, 2.0, 3.0];
    let data = Dataset::new(Features::from_rows(&rows).unwrap(), labels).unwrap();
    let data = data.with_times([0.0, 0.0, 0.0, 1.0]).unwrap();
    let trainer = Trainer::new(SOFT, Kernel::Linear).bias(false);
    for multiclass in [Multiclass::OneAgainstOne, Multiclass::OneAgainstRest] {
        let found = trainer.clone().multiclass(multiclass).cross_validate(&data, 2).unwrap();
        assert_eq!((found.folds, found.score), (vec![vec![3]], 0.0));
    }
}

#[test]
fn groups_are_spread_evenly_in_size_and_class() {
    // Group g has 1 + g mod 7 rows, and one group in six is of the rare class.
    let groups = Vec::from_iter((0..90).flat_map(|group| vec![group; 1 + group % 7]));
    let labels = Vec::from_iter(groups.iter().map(|group| f64::from(group % 6 == 0)));
    let features = cubes(4, [groups.len(), 2, 2], 1.0).features().clone();
    let data = Dataset::new(features, labels).unwrap().with_groups(&groups).unwrap();
    let folds = |seed, count| {
        Trainer::new(SOFT, Kernel::Linear).seed(seed).cross_validate(&data, count).unwrap().folds
    };
    let rare = |rows: &[usize]| rows.iter().map(|&row| data.labels()[row]).sum::<f64>();
    for fold in folds(0, 5) {
        assert!(fold.len().abs_diff(groups.len() / 5) <= 2, "{}", fold.len());
        assert!((rare(&fold) - data.labels().iter().sum::<f64>() / 5.0).abs() <= 1.5);
    }
    assert!(folds(0, 5) == folds(0, 5) && folds(0, 5) != folds(1, 5));
    assert_eq!(folds(0, 1000).len(), 90);
}

#[test]
fn cuts_in_time_are_those_of_scikit_learn_or_the_nearest_change() {
    let (data, trainer) = (cubes(5, [11, 2, 2], 1.0), Trainer::new(SVR, Kernel::Linear));
    let folds = |data: &Dataset, count| trainer.cross_validate(data, count).unwrap().folds;
    assert_eq!(folds(&in_order(&data), 3), [[5, 6], [7, 8], [9, 10]]);
    let tied = data.with_times([0, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2].map(f64::from)).unwrap();
    assert_eq!(folds(&tied, 2), [vec![1], Vec::from_iter(2..11)]);
    assert_eq!(folds(&tied, usize::MAX), folds(&tied, 2));
}

#[test]
fn groups_and_times_that_give_no_folds_are_refused() {
    let (data, trainer) = (cubes(6, [4, 2, 2], 1.0), Trainer::new(SVR, Kernel::Linear));
    let refuses = |data: Result<Dataset, svm::Error>, cause: &str| {
        let error = data.and_then(|data| trainer.cross_validate(&data, 2)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    };
    refuses(data.clone().with_groups([1, 2]), "2 groups for 4 rows");
    refuses(data.clone().with_groups([7; 4]), "number of groups");
    let grouped = data.clone().with_groups([1, 1, 2, 2]).unwrap();
    refuses(Ok(grouped.select(&[0, 1])), "number of groups");
    refuses(grouped.with_times([1.0, 2.0, 3.0, 4.0]), "not both");
    refuses(data.clone().with_times([0.0, -0.0, 0.0, 0.0]), "distinct times");
    refuses(data.with_times([0.0, f64::NAN, 1.0, 2.0]), "row 1: the time is NaN");
}
