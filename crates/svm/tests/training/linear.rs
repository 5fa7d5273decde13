//! Linear machines: the squared hinge, one class against the rest, and w and b alone.

use svm::io::{ModelFile, ModelFormat, Schema};
use svm::{
    Backend, ClassWeights, Dataset, Error, Features, Formulation, Kernel, Loss, Multiclass, Trainer,
};

use crate::{GAUSSIAN, SOFT, assert_close, assert_optimal, cubes, uniform};

#[test]
fn the_squared_hinge_of_two_points_has_its_known_answer() {
    // ½w² + 2C(1 − w)² is least at w = 4C/(1 + 4C).
    let data =
        Dataset::new(Features::from_rows(&[[4.0], [2.0]]).unwrap(), vec![1.0, -1.0]).unwrap();
    for &backend in Backend::ALL.iter().chain(&[Backend::Coordinate]) {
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

/// Sparse rows with no negative entry, labelled by a noisy linear rule.
pub fn documents(rows: usize, words: usize) -> Dataset {
    let (mut noise, mut starts, mut indices, mut labels) =
        (uniform(4), vec![0], Vec::new(), Vec::new());
    for _ in 0..rows {
        let mut own =
            Vec::from_iter((0..12).map(|_| (words as f64).powf(noise().abs()) as u32 - 1));
        own.sort_unstable();
        own.dedup();
        labels
            .push((own.iter().map(|&word| f64::from(word).sin()).sum::<f64>() + noise()).signum());
        indices.extend(own);
        starts.push(indices.len());
    }
    let values = vec![0.3; indices.len()];
    Dataset::new(Features::sparse(words, starts, indices, values).unwrap(), labels).unwrap()
}

#[test]
fn coordinate_descent_closes_the_gap_of_every_kind_on_any_number_of_threads() {
    let data = documents(6000, 4000);
    let squared = Trainer::new(SOFT, Kernel::Linear).loss(Loss::SquaredHinge);
    let hinges = crate::FORMULATIONS.map(|formulation| Trainer::new(formulation, Kernel::Linear));
    for trainer in hinges.into_iter().chain([squared]) {
        let trainer = trainer.backend(Backend::Coordinate);
        let [one, three] =
            [1, 3].map(|threads| trainer.clone().threads(threads).train(&data).unwrap());
        assert!(one.machines() == three.machines());

        assert_optimal(&one, &data, 1e-3);
        let kkt = one.margins(&data).unwrap()[0].kkt;
        assert!(
            kkt.primal_objective + kkt.dual_objective <= 1e-3 * kkt.dual_objective.abs(),
            "{kkt:?}"
        );
    }
}

#[test]
fn a_narrow_machine_gets_from_newtons_method_the_interior_points_answer() {
    let (data, trainer) = (documents(5000, 60), Trainer::new(SOFT, Kernel::Linear));
    let [auto, exact] = [Backend::Auto, Backend::InteriorPoint]
        .map(|backend| trainer.clone().backend(backend).train(&data).unwrap());
    assert_eq!(auto.machines()[0].summary().unwrap().backend, Backend::ActiveSet);
    let values = |model: &svm::Model| model.decision_values(data.features()).unwrap();
    assert_close(&values(&auto), &values(&exact), 1e-7);
}

/// The first column becomes a timestamp, and the second a price.
pub fn unscaled(data: &Dataset) -> Dataset {
    let restate = |(column, x): (usize, f64)| [1.7e9 + 1e7 * x, 5e5 + 100.0 * x, x][column.min(2)];
    let width = data.features().columns();
    let rows = data
        .features()
        .iter()
        .map(|row| Vec::from_iter(row.to_dense(width).into_iter().enumerate().map(restate)));
    Dataset::new(Features::from_rows(&Vec::from_iter(rows)).unwrap(), data.labels().to_vec())
        .unwrap()
}

#[test]
fn unscaled_columns_train_at_any_width() {
    for width in [2, 127, 129, 300, 1500] {
        let data = unscaled(&cubes(7, [400, width, 2], 0.7));
        for loss in [Loss::Hinge, Loss::SquaredHinge] {
            let model = Trainer::new(SOFT, Kernel::Linear)
                .loss(loss)
                .max_iterations(1000)
                .train(&data)
                .unwrap();
            assert_optimal(&model, &data, 1e-3);
            // The columns of ordinary size show that w belongs to the multipliers.
            let (machine, vectors) = (&model.machines()[0], model.support_vectors());
            let terms = machine.support().iter().zip(machine.coefficients());
            let sums =
                (2..width).map(|j| terms.clone().map(|(&i, c)| c * vectors.row(i).get(j)).sum());
            assert_close(
                &Vec::from_iter(sums),
                &machine.weights().unwrap().to_dense(width)[2..],
                1e-6,
            );
        }
    }
}

#[test]
fn a_timestamp_beside_words_trains_by_conjugate_gradients() {
    let (words, mut noise) = (documents(3000, 20_000), uniform(9));
    let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for (row, label) in words.features().iter().zip(words.labels()) {
        for (column, value) in
            row.nonzeros().chain([(20_000, 1.7e9 + 1e7 * (noise() + 0.2 * label))])
        {
            indices.push(column as u32);
            values.push(value);
        }
        starts.push(values.len());
    }
    let data = Dataset::new(
        Features::sparse(20_001, starts, indices, values).unwrap(),
        words.labels().to_vec(),
    )
    .unwrap();
    for loss in [Loss::Hinge, Loss::SquaredHinge] {
        let model = Trainer::new(SOFT, Kernel::Linear)
            .loss(loss)
            .max_iterations(1000)
            .train(&data)
            .unwrap();
        assert_optimal(&model, &data, 1e-3);
    }
}

#[test]
fn constant_targets_are_fitted_by_b_alone() {
    let tube = Formulation::EpsilonSvr { c: 1.0, epsilon: 0.0 };
    let trainers = [tube, Formulation::NuSvr { c: 1.0, nu: 0.5 }]
        .map(|kind| Trainer::new(kind, Kernel::Linear));
    for trainer in trainers.iter().chain([&trainers[0].clone().loss(Loss::SquaredHinge)]) {
        for (rows, target) in [(300, 0.0), (300, 3.0), (1500, 0.1), (4000, 2.5e5)] {
            let data =
                Dataset::new(cubes(1, [rows, 5, 1], 0.0).features().clone(), vec![target; rows])
                    .unwrap();
            assert_close(
                &trainer.train(&data).unwrap().predict(data.features()).unwrap(),
                data.labels(),
                1e-8,
            );
        }
    }
}

#[test]
fn milliseconds_can_stand_in_for_a_missing_bias() {
    for seed in 0..10 {
        let mut noise = uniform(seed);
        let rows = Vec::from_iter((0..4000).map(|_| [1.7e12 + 3e9 * noise(), noise(), noise()]));
        let labels = rows.iter().map(|row| (0.3 * row[1] + noise() - 1.0).signum()).collect();
        let data = Dataset::new(Features::from_rows(&rows).unwrap(), labels).unwrap();
        let model = Trainer::new(SOFT, Kernel::Linear).bias(false).train(&data).unwrap();
        assert_eq!(model.machines()[0].summary().unwrap().backend, Backend::ActiveSet);
        assert!(model.margins(&data).unwrap()[0].kkt.violation <= 1e-8);
    }
}

#[test]
fn weights_may_span_twelve_orders() {
    for seed in 0..20 {
        let mut noise = uniform(seed);
        let weights = (0..600).map(|_| 10_f64.powf(6.0 * noise())).collect();
        let data = cubes(seed, [600, 8, 2], 0.7).with_weights(weights).unwrap();
        for loss in [Loss::Hinge, Loss::SquaredHinge] {
            assert_optimal(
                &Trainer::new(SOFT, Kernel::Linear).loss(loss).train(&data).unwrap(),
                &data,
                1e-6,
            );
        }
    }
}

#[test]
fn a_tall_machine_of_every_kind_is_the_same_on_any_number_of_threads() {
    let data = cubes(8, [40_000, 12, 2], 1.0);
    let hinges = crate::FORMULATIONS.map(|formulation| Trainer::new(formulation, Kernel::Linear));
    for trainer in
        hinges.into_iter().chain([Trainer::new(SOFT, Kernel::Linear).loss(Loss::SquaredHinge)])
    {
        let [one, three] =
            [1, 3].map(|threads| trainer.clone().threads(threads).train(&data).unwrap());
        assert!(one.machines() == three.machines());
        assert_optimal(&one, &data, 1e-6);
    }
}

#[test]
fn a_wide_hard_margin_is_found_or_refuted() {
    let (data, trainer) =
        (cubes(5, [500, 700, 2], 0.0), Trainer::new(Formulation::HARD_MARGIN, Kernel::Linear));
    assert_optimal(&trainer.train(&data).unwrap(), &data, 1e-3);
    let repeated = data.features().select(&Vec::from_iter((0..500).map(|row| row % 499)));
    let outcome = trainer.train(&Dataset::new(repeated, data.labels().to_vec()).unwrap());
    assert!(matches!(outcome, Err(Error::NotSeparable(overlap)) if overlap.rows == [0, 499]));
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
