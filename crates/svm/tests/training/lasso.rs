//! The L1 penalty.

use svm::io::{Input, ModelFile, ModelFormat, Schema};
use svm::{
    Backend, Dataset, Error, Features, Formulation, Kernel, Loss, Model, Regulariser, Trainer,
};

use crate::linear::{documents, unscaled};
use crate::{GAUSSIAN, SOFT, assert_close, cubes};

fn lasso(formulation: Formulation) -> Trainer {
    Trainer::new(formulation, Kernel::Linear).loss(Loss::SquaredHinge).regulariser(Regulariser::L1)
}

/// Checks the subgradient conditions from the predictions, and returns the number of zeros in w.
fn assert_stationary(
    model: &Model,
    data: &Dataset,
    formulation: Formulation,
    tolerance: f64,
) -> usize {
    let (c, width) = (formulation.c().unwrap(), data.features().columns());
    let f = model.decision_values(data.features()).unwrap();
    let pull = |(f, &y): (&f64, &f64)| match formulation {
        Formulation::EpsilonSvr { epsilon, .. } => {
            2.0 * c * (f - f.clamp(y - epsilon, y + epsilon))
        }
        _ if y > 0.0 => 2.0 * c * (f - 1.0).min(0.0),
        _ => 2.0 * c * (f + 1.0).max(0.0),
    };
    let (mut gradient, mut sizes) = (vec![0.0; width], vec![0.0; width]);
    let pulls = Vec::from_iter(f.iter().zip(data.labels()).map(pull));
    for (row, pull) in data.features().iter().zip(&pulls) {
        row.nonzeros().for_each(|(j, x)| {
            (gradient[j], sizes[j]) = (gradient[j] + pull * x, sizes[j] + (pull * x).abs())
        });
    }
    assert!(pulls.iter().sum::<f64>().abs() <= tolerance);
    let w = model.machines()[0].weights().unwrap().to_dense(width);
    for j in 0..width {
        let violation =
            if w[j] == 0.0 { gradient[j].abs() - 1.0 } else { (gradient[j] + w[j].signum()).abs() };
        assert!(violation <= tolerance + 1e-9 * sizes[j], "column {j}: {violation}");
    }
    w.iter().filter(|&&w| w == 0.0).count()
}

#[test]
fn two_points_have_their_known_answer() {
    // |w| + 2C(1 − w)² is least at w = 1 − 1/4C, or at zero. The shorter column costs more for the same f.
    let data =
        Dataset::new(Features::from_rows(&[[4.0, 0.5], [2.0, -0.5]]).unwrap(), vec![1.0, -1.0])
            .unwrap();
    for backend in [Backend::Auto, Backend::InteriorPoint, Backend::ActiveSet, Backend::Coordinate]
    {
        for (c, expected) in [(1.0, 0.75), (0.2, 0.0)] {
            let trainer = lasso(Formulation::CSvc { c }).backend(backend).tolerance(1e-9);
            let model = trainer.train(&data).unwrap();
            let (machine, w) = (&model.machines()[0], model.machines()[0].weights().unwrap());
            assert_close(&[w.get(0), machine.bias()], &[expected, -3.0 * expected], 1e-8);
            assert_eq!(w.get(1), 0.0);
        }
    }
}

#[test]
fn its_conditions_hold_and_its_zeros_are_exact() {
    let regression = Formulation::EpsilonSvr { c: 0.05, epsilon: 0.3 };
    let dense = cubes(1, [500, 40, 2], 1.0);
    for (data, formulation) in [
        (documents(3000, 4000), SOFT),
        (unscaled(&dense), Formulation::CSvc { c: 0.02 }),
        (cubes(2, [60, 400, 2], 1.0), Formulation::CSvc { c: 100.0 }),
        (dense, regression),
    ] {
        let model = lasso(formulation).train(&data).unwrap();
        assert!(
            assert_stationary(&model, &data, formulation, 1e-3) > data.features().columns() / 10
        );
        let again = lasso(formulation).train_from(&data, &model).unwrap();
        assert_eq!(again.machines()[0].summary().unwrap().iterations, 0);
    }
}

#[test]
fn what_it_cannot_do_is_refused() {
    let data = cubes(3, [9, 2, 2], 1.0);
    let l1 = |trainer: Trainer| trainer.regulariser(Regulariser::L1).train(&data);
    assert!(matches!(l1(Trainer::new(SOFT, Kernel::Linear)), Err(Error::Unsupported(_))));
    assert!(matches!(l1(Trainer::new(SOFT, GAUSSIAN)), Err(Error::Unsupported(_))));
    assert!(matches!(lasso(Formulation::HARD_MARGIN).train(&data), Err(Error::Parameter { .. })));
    assert!(matches!(lasso(SOFT).duals(&data), Err(Error::Unsupported(_))));
}

#[test]
fn every_stored_form_keeps_the_penalty() {
    let data = cubes(4, [30, 3, 2], 1.0);
    for (regulariser, version, loss) in
        [(Regulariser::L1, 4, "squared-hinge-with-l1"), (Regulariser::L2, 2, "squared-hinge")]
    {
        let model = lasso(SOFT).regulariser(regulariser).train(&data).unwrap();
        let (file, mut text) = (ModelFile::new(model, Schema::default()), Vec::new());
        file.write(&mut text, ModelFormat::Json).unwrap();
        assert_eq!(serde_json::from_slice::<serde_json::Value>(&text).unwrap()["version"], version);
        let record = serde_json::to_value(&file.model).unwrap();
        assert_eq!(record["loss"], loss);
        for loaded in [
            ModelFile::read(Input::new(&text[..]), ModelFormat::Json).unwrap().model,
            ModelFile::from_bytes(&file.to_bytes().unwrap()).unwrap().model,
            serde_json::from_value(record).unwrap(),
        ] {
            assert_eq!((loaded.loss(), loaded.regulariser()), (Loss::SquaredHinge, regulariser));
        }
    }
}
