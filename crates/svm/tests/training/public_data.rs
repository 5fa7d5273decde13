//! LIBSVM's own data sets, from the folder that `KARUSH_DATA` names.

use std::path::PathBuf;

use svm::io::{DataFile, ReadOptions};
use svm::{Backend, Dataset, Error, Formulation, Kernel, Model, Trainer};

use crate::{assert_close, assert_optimal};

fn load(name: &str) -> Dataset {
    let folder = PathBuf::from(std::env::var_os("KARUSH_DATA").expect("KARUSH_DATA is set"));
    DataFile::load(folder.join(format!("libsvm/{name}.gz")), &ReadOptions::default()).unwrap().data
}

fn objective(model: &Model) -> f64 {
    model.machines()[0].summary().unwrap().objective
}

#[test]
#[ignore = "needs KARUSH_DATA"]
fn every_back_end_finds_the_objective_of_libsvm() {
    // From LIBSVM 3.37, with its defaults but for `-e 1e-8`.
    for (name, gamma, known) in
        [("heart_scale", 1.0 / 13.0, -100.877292), ("a1a", 1.0 / 119.0, -673.031441)]
    {
        let (data, soft) = (load(name), Formulation::CSvc { c: 1.0 });
        for &backend in Backend::ALL {
            let trainer = Trainer::new(soft, Kernel::Gaussian { gamma }).backend(backend);
            assert_close(&[objective(&trainer.train(&data).unwrap())], &[known], 1e-6);
        }
    }
}

#[test]
#[ignore = "needs KARUSH_DATA"]
fn a_line_separates_the_mushrooms_and_not_the_hearts() {
    let (trainer, data) =
        (Trainer::new(Formulation::HARD_MARGIN, Kernel::Linear), load("mushrooms"));
    let model = trainer.train(&data).unwrap();
    assert_eq!(model.predict(data.features()).unwrap(), data.labels());
    assert_optimal(&model, &data, 1e-3);
    for &backend in Backend::ALL {
        let outcome = trainer.clone().backend(backend).train(&load("heart_scale"));
        assert!(matches!(outcome, Err(Error::NotSeparable(_))), "{backend}: {outcome:?}");
    }
}

#[test]
#[ignore = "needs KARUSH_DATA"]
fn a_linear_machine_is_exact_on_unscaled_data() {
    let data = load("svmguide1");
    let model = Trainer::new(Formulation::CSvc { c: 10.0 }, Kernel::Linear).train(&data).unwrap();
    assert_close(&[objective(&model)], &[-3761.478], 2e-7);
    assert_optimal(&model, &data, 1e-7);
}

#[test]
#[ignore = "needs KARUSH_DATA"]
fn what_rounding_prevents_on_unscaled_data_has_its_true_cause() {
    let (data, cubic) =
        (load("svmguide1"), Kernel::Polynomial { gamma: 0.25, coef0: 0.0, degree: 3 });
    let trainer = Trainer::new(Formulation::CSvc { c: 1.0 }, cubic);
    let outcome = trainer.clone().tolerance(1e-4).train(&data).map(drop);
    assert!(matches!(outcome, Err(Error::Rounding { kernel_value, .. }) if kernel_value > 1e14));
    assert_close(&[objective(&trainer.tolerance(0.1).train(&data).unwrap())], &[-261.077968], 1e-6);

    let kernel = Kernel::Gaussian { gamma: data.gamma_from_variance() };
    let outcome = Trainer::new(Formulation::NuSvc { nu: 0.01 }, kernel).train(&data).map(drop);
    assert!(matches!(outcome, Err(Error::NoMargin { .. })), "{outcome:?}");
}
