//! Linear machines: the squared hinge, one class against the rest, and w and b alone.

use svm::io::{ModelFile, ModelFormat, Schema};
use svm::{
    Backend, ClassWeights, Dataset, Error, Features, Formulation, Kernel, Loss, Multiclass, Trainer,
};

use crate::{GAUSSIAN, SOFT, assert_close, assert_optimal, cubes};

#[test]
fn the_squared_hinge_of_two_points_has_its_known_answer() {
    // ½w² + 2C(1 − w)² is least at w = 4C/(1 + 4C).
    let data =
        Dataset::new(Features::from_rows(&[[4.0], [2.0]]).unwrap(), vec![1.0, -1.0]).unwrap();
    for &backend in Backend::ALL {
        let trainer = Trainer::new(Formulation::CSvc { c: 1.0 }, Kernel::Linear).tolerance(1e-10);
        let model = trainer.loss(Loss::SquaredHinge).backend(backend).train(&data).unwrap();
        assert_close(&model.decision_values(data.features()).unwrap(), &[0.8, -0.8], 1e-8);
        assert_close(&[model.margins(&data).unwrap()[0].kkt.primal_objective], &[0.4], 1e-8);
        assert_optimal(&model, &data, 1e-8);
    }
}

#[test]
fn each_machine_against_the_rest_is_that_of_its_two_class_problem() {
    let data = cubes(1, [90, 3, 3], 1.5);
    for kernel in [Kernel::Linear, GAUSSIAN] {
        let trainer =
            Trainer::new(SOFT, kernel).class_weights(ClassWeights::Given(vec![(1.0, 3.0)]));
        let against_rest = trainer.clone().multiclass(Multiclass::OneAgainstRest);
        let model = against_rest.clone().probabilities(true).train(&data).unwrap();
        let values = model.decision_values(data.features()).unwrap();
        assert_optimal(&model, &data, 1e-7);
        for class in 0..3 {
            // Only class 1 has a weight, and only in its own machine.
            let label = |&y: &f64| if y == class as f64 { y } else { -1.0 };
            let two =
                Dataset::new(data.features().clone(), data.labels().iter().map(label).collect());
            let expected = trainer.train(&two.unwrap()).unwrap().decision_values(data.features());
            let own = Vec::from_iter(values.iter().copied().skip(class).step_by(3));
            assert_close(&own, &expected.unwrap(), 1e-7);
        }
        let predicted = model.predict(data.features()).unwrap();
        assert!(
            values.chunks(3).zip(predicted).all(|(f, p)| f.iter().all(|&g| g <= f[p as usize]))
        );
        let probabilities = model.predict_probabilities(data.features()).unwrap().1;
        assert_close(&[probabilities.iter().sum()], &[90.0], 1e-12);
        assert!(against_rest.cross_validate(&data, 3).unwrap().score > 0.6);
    }
}

#[test]
fn every_kind_of_linear_model_survives_json_and_bytes() {
    let (data, plain) = (cubes(2, [60, 3, 3], 1.5), Trainer::new(SOFT, Kernel::Linear));
    for (trainer, version, fits_libsvm) in [
        (plain.clone().probabilities(true), 1, true),
        (plain.clone().weights_only(true), 1, false),
        (plain.clone().loss(Loss::SquaredHinge), 2, true),
        (plain.clone().multiclass(Multiclass::OneAgainstRest), 2, false),
    ] {
        let file = ModelFile::new(trainer.train(&data).unwrap(), Schema::default());
        let (mut json, bytes) = (Vec::new(), file.to_bytes().unwrap());
        file.write(&mut json, ModelFormat::Json).unwrap();
        assert!(String::from_utf8_lossy(&json).contains(&format!("\"version\":{version}")));
        assert_eq!(file.write(Vec::new(), ModelFormat::Libsvm).is_ok(), fits_libsvm);
        let values = |file: &ModelFile| file.model.decision_values(data.features()).unwrap();
        for read in [&json, &bytes].map(|saved| ModelFile::from_bytes(saved).unwrap()) {
            assert_eq!((values(&read), read.model.loss()), (values(&file), file.model.loss()));
        }
        assert_eq!(ModelFile::from_bytes(&bytes).unwrap().model.machines(), file.model.machines());
        assert!((0..bytes.len()).all(|length| ModelFile::from_bytes(&bytes[..length]).is_err()));
    }
    assert_eq!(plain.weights_only(true).train(&data).unwrap().support_vectors().rows(), 0);
}

#[test]
fn an_option_that_does_not_suit_the_machine_is_refused() {
    let nu = Formulation::NuSvc { nu: 0.5 };
    for trainer in [
        Trainer::new(SOFT, GAUSSIAN).loss(Loss::SquaredHinge),
        Trainer::new(SOFT, GAUSSIAN).weights_only(true),
        Trainer::new(nu, Kernel::Linear).loss(Loss::SquaredHinge),
        Trainer::new(nu, Kernel::Linear).multiclass(Multiclass::OneAgainstRest),
    ] {
        assert!(matches!(trainer.train(&cubes(3, [9, 2, 3], 1.0)), Err(Error::Unsupported(_))));
    }
}
