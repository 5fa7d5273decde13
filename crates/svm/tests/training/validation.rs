//! Cross-validation, grid search and probabilities.

use svm::{Calibration, Dataset, Features, Formulation, Grid, Kernel, Trainer, score};

use crate::{FORMULATIONS, GAUSSIAN, SOFT, assert_close, cubes, select};

#[test]
fn leave_one_out_is_training_without_each_row() {
    let data = cubes(1, [24, 2, 3], 1.0);
    for (formulation, kernel) in
        FORMULATIONS.into_iter().map(|f| (f, GAUSSIAN)).chain([(SOFT, Kernel::Linear)])
    {
        let trainer = Trainer::new(formulation, kernel);
        let without = |row: usize| {
            let model = trainer
                .train(&select(&data, &Vec::from_iter((0..24).filter(|&other| other != row))));
            model.unwrap().predict(&data.features().select(&[row])).unwrap()[0]
        };
        let (expected, found) =
            (Vec::from_iter((0..24).map(without)), trainer.cross_validate(&data, 100).unwrap());
        assert_close(&found.predictions, &expected, 1e-7);
        let measure = if formulation.kind().is_regression() {
            score::mean_squared_error
        } else {
            score::accuracy
        };
        assert_close(&[found.score], &[measure(data.labels(), &expected)], 1e-7);
    }
}

#[test]
fn stratified_folds_never_lose_a_rare_class() {
    let data = select(
        &cubes(2, [80, 2, 2], 9.0),
        &Vec::from_iter((0..80).filter(|row| row % 2 == 0 || *row < 4)),
    );
    for seed in 0..20 {
        assert_eq!(
            Trainer::new(SOFT, Kernel::Linear).seed(seed).cross_validate(&data, 2).unwrap().score,
            1.0
        );
    }
}

#[test]
fn a_grid_scores_each_point_as_cross_validation_does() {
    let grid = Grid::default().c([10.0, 0.01, 1.0]).gamma([0.02, 0.3]);
    for shape in [[90, 2, 3], [700, 80, 2]] {
        let (data, trainer) = (cubes(3, shape, 1.2), |c, gamma| {
            Trainer::new(Formulation::CSvc { c }, Kernel::Gaussian { gamma }).tolerance(1e-7)
        });
        let tuning = trainer(1.0, 1.0).tune(&data, &grid, 3).unwrap();
        assert_eq!(tuning.trials.len(), 6);
        for trial in &tuning.trials {
            let alone =
                trainer(trial.c.unwrap(), trial.gamma.unwrap()).cross_validate(&data, 3).unwrap();
            assert!(alone.score == trial.score && trial.score <= tuning.best.score, "{trial:?}");
        }
        let best =
            trainer(tuning.best.c.unwrap(), tuning.best.gamma.unwrap()).train(&data).unwrap();
        assert_eq!(tuning.model.machines(), best.machines());
    }
}

#[test]
fn probabilities_are_seeded_sum_to_one_and_match_frequencies() {
    let (data, new) = (cubes(4, [900, 2, 3], 1.2), cubes(5, [3000, 2, 3], 1.2));
    let train =
        |seed| Trainer::new(SOFT, GAUSSIAN).probabilities(true).seed(seed).train(&data).unwrap();
    assert!(
        train(1).machines() == train(1).machines() && train(1).machines() != train(2).machines()
    );

    let (labels, probabilities) = train(1).predict_probabilities(new.features()).unwrap();
    for (row, &label) in probabilities.chunks(3).zip(&labels) {
        assert_close(&[row.iter().sum()], &[1.0], 1e-9);
        assert!(row.iter().all(|p| (0.0..=row[label as usize]).contains(p)));
    }
    for class in 0..3 {
        let expected = probabilities.chunks(3).map(|row| row[class]).sum::<f64>();
        let found = new.labels().iter().filter(|&&label| label == class as f64).count();
        assert_close(&[expected / 3000.0], &[found as f64 / 3000.0], 0.03);
    }
    let surprise = probabilities.chunks(3).zip(new.labels()).map(|(row, &y)| -row[y as usize].ln());
    assert!(surprise.sum::<f64>() / 3000.0 < 0.7 * 3.0_f64.ln(), "no better than a guess");
}

#[test]
fn probabilities_on_a_few_rows_never_point_the_wrong_way() {
    for seed in 0..60 {
        let data = cubes(seed, [2 + seed as usize % 9, 2, 2], 0.5);
        let model = Trainer::new(SOFT, GAUSSIAN).probabilities(true).train(&data).unwrap();
        assert!(
            matches!(model.machines()[0].calibration(), Some(Calibration::Sigmoid { a, .. }) if a <= 0.0),
            "{seed}"
        );
    }
}

#[test]
fn probabilities_of_noise_are_near_one_half_though_the_machine_fits_it() {
    for seed in 0..10 {
        let (data, new) = (cubes(seed, [200, 20, 2], 0.0), cubes(seed + 10, [500, 20, 2], 0.0));
        let trainer = Trainer::new(SOFT, Kernel::Gaussian { gamma: 0.15 }).probabilities(true);
        let model = trainer.train(&data).unwrap();
        assert!(score::accuracy(data.labels(), &model.predict(data.features()).unwrap()) > 0.9);
        let probabilities = model.predict_probabilities(new.features()).unwrap().1;
        let surprise = probabilities.chunks(2).zip(new.labels()).map(|(p, &y)| -p[y as usize].ln());
        assert_close(&[surprise.sum::<f64>() / 500.0], &[2_f64.ln()], 0.05);
    }
}

#[test]
fn a_class_of_one_row_cannot_be_held_out_and_gets_a_constant_probability() {
    let data = select(&cubes(1, [8, 2, 2], 5.0), &[0, 1, 2, 4]);
    let model = Trainer::new(SOFT, GAUSSIAN).probabilities(true).train(&data).unwrap();
    // The mean of Platt's targets, which are 2/3 for the one row and 1/5 for the three others.
    let share = (2.0 / 3.0 + 3.0 / 5.0) / 4.0;
    let probabilities = model.predict_probabilities(data.features()).unwrap().1;
    assert_close(&probabilities, &[1.0 - share, share].repeat(4), 1e-6);
}

#[test]
fn regression_and_one_class_machines_are_calibrated_too() {
    // The labels are the first feature, give or take a uniform error whose mean size is ½.
    let data = cubes(6, [400, 1, 40], 1.0);
    let model =
        Trainer::new(FORMULATIONS[3], Kernel::Linear).probabilities(true).train(&data).unwrap();
    assert!(
        matches!(model.machines()[0].calibration(), Some(Calibration::Laplace { scale }) if (scale - 0.5).abs() < 0.05)
    );

    let data = Dataset::unlabelled(cubes(7, [200, 2, 1], 0.0).features().clone());
    let model = Trainer::new(FORMULATIONS[2], Kernel::Gaussian { gamma: 0.1 })
        .probabilities(true)
        .train(&data)
        .unwrap();
    let (labels, p) = model
        .predict_probabilities(&Features::from_rows(&[[1.0, 0.0], [9.0, 9.0]]).unwrap())
        .unwrap();
    assert_eq!(labels, [1.0, -1.0]);
    assert_close(&p, &[0.999, 0.001, 0.001, 0.999], 1e-12);
}
