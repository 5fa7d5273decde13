//! Training from an earlier model, and the validation and progress that long runs need.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use svm::{Backend, ClassWeights, Formulation, Kernel, Loss, Model, Multiclass, Trainer};

use crate::{FORMULATIONS, GAUSSIAN, SOFT, assert_close, assert_optimal, cubes, select};

fn iterations(model: &Model) -> usize {
    model.machines().iter().map(|machine| machine.summary().unwrap().iterations).sum()
}

#[test]
fn a_refit_meets_the_same_check_in_fewer_rounds_wherever_the_old_rows_lie() {
    let data = cubes(1, [6000, 6, 2], 0.8);
    let appended = Vec::from_iter(0..5880);
    let shuffled = Vec::from_iter((0..5880).map(|row| row * 11 % 6000));
    for formulation in FORMULATIONS {
        let trainer = Trainer::new(formulation, GAUSSIAN);
        let cold = trainer.train(&data).unwrap();
        for rows in [&appended, &shuffled] {
            let warm =
                trainer.train_from(&data, &trainer.train(&select(&data, rows)).unwrap()).unwrap();
            assert_optimal(&warm, &data, 1e-3);
            assert!(iterations(&warm) < iterations(&cold), "{formulation:?}");
        }
    }
}

#[test]
fn its_own_model_is_a_start_that_needs_no_round() {
    let data = cubes(2, [2400, 5, 3], 0.8);
    let weighted =
        Trainer::new(SOFT, GAUSSIAN).class_weights(ClassWeights::Given(vec![(1.0, 3.0)]));
    for trainer in [weighted.clone(), weighted.multiclass(Multiclass::OneAgainstRest)] {
        let model = trainer.clone().tolerance(1e-4).train(&data).unwrap();
        assert_eq!(iterations(&trainer.train_from(&data, &model).unwrap()), 0);
    }
}

#[test]
fn a_start_that_does_not_fit_changes_nothing() {
    let data = cubes(3, [150, 4, 3], 1.0);
    let squared = Trainer::new(SOFT, Kernel::Linear).loss(Loss::SquaredHinge);
    let starts = [
        squared.clone().weights_only(true).train(&cubes(4, [50, 9, 2], 1.0)),
        squared.clone().weights_only(true).train(&cubes(4, [50, 4, 3], -1.0)),
        Trainer::new(Formulation::CSvc { c: 1e4 }, GAUSSIAN).train(&data),
        Trainer::new(FORMULATIONS[3], GAUSSIAN).train(&data),
    ];
    for trainer in [Trainer::new(SOFT, GAUSSIAN), squared] {
        let expected = trainer.train(&data).unwrap().decision_values(data.features()).unwrap();
        for start in &starts {
            let model = trainer.train_from(&data, start.as_ref().unwrap()).unwrap();
            assert_close(&model.decision_values(data.features()).unwrap(), &expected, 1e-7);
        }
    }
}

#[test]
fn leave_one_out_agrees_with_refitting_where_no_multiplier_is_free() {
    // With so small a C every support vector is at its bound, and the other rows decide b.
    let data = select(
        &cubes(5, [90, 2, 2], 1.0),
        &Vec::from_iter((0..90).filter(|row| row % 2 == 0 || *row < 40)),
    );
    for formulation in
        [Formulation::CSvc { c: 0.01 }, Formulation::EpsilonSvr { c: 0.001, epsilon: 0.3 }]
    {
        let trainer = Trainer::new(formulation, GAUSSIAN);
        let without = |row: usize| {
            let others = Vec::from_iter((0..data.rows()).filter(|&other| other != row));
            trainer
                .train(&select(&data, &others))
                .unwrap()
                .predict_one(data.features().row(row))
                .unwrap()
        };
        let expected = Vec::from_iter((0..data.rows()).map(without));
        assert_close(&trainer.cross_validate(&data, 1000).unwrap().predictions, &expected, 1e-7);
    }
}

#[test]
fn a_stiff_kernel_says_what_to_change() {
    let advice = Arc::new(Mutex::new(None));
    let seen = Arc::clone(&advice);
    let trainer = Trainer::new(SOFT, Kernel::Polynomial { gamma: 100.0, coef0: 0.0, degree: 3 })
        .backend(Backend::Decomposition)
        .on_progress(move |progress| {
            *seen.lock().unwrap() = progress.advice;
            if progress.advice.is_some() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
    assert!(trainer.train(&cubes(6, [20_000, 30, 2], 0.1)).is_err());
    assert!(advice.lock().unwrap().unwrap().contains("scale the features"));
}
