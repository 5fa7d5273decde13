//! The Laplacian, χ², intersection and Tanimoto kernels.

use svm::io::{Input, ModelFile, ModelFormat, Schema};
use svm::{Dataset, Error, Features, Formulation, Kernel, Model, Trainer};

use crate::bulk::{compressed, layouts, mapped};
use crate::{FORMULATIONS, SOFT, assert_close, assert_optimal, by_definition, cubes, select};

const LAPLACIAN: Kernel = Kernel::Laplacian { gamma: 0.02 };
const CHI2: Kernel = Kernel::Chi2 { gamma: 0.03 };
const KERNELS: [Kernel; 4] = [LAPLACIAN, CHI2, Kernel::Intersection, Kernel::Tanimoto];

fn in_domain(kernel: &Kernel, data: &Dataset) -> Dataset {
    let is_valid = |row: svm::Row| row.nonzeros().all(|entry| entry.1 > 0.0);
    match kernel.takes_negative_features() || data.features().iter().all(is_valid) {
        true => data.clone(),
        false => mapped(data, |_, x| x.abs()),
    }
}

/// A batch agrees with the definition, and each row alone gives the same bits.
#[track_caller]
fn assert_predicts(model: &Model, features: &Features) {
    let values = model.decision_values(features).unwrap();
    assert_close(&values, &by_definition(model, features), 1e-9);
    for (row, &value) in values.iter().enumerate().step_by(7) {
        assert_eq!(model.decision_values(&features.select(&[row])).unwrap(), [value]);
    }
}

#[test]
fn known_values() {
    let (u, v, zero) = ([1.0, 0.0, 3.0, 0.0], [3.0, 2.0, 1.0, 0.0], [0.0; 4]);
    let value = |kernel: Kernel, u: [f64; 4], v: [f64; 4]| kernel.value(u[..].into(), v[..].into());
    assert_eq!(value(Kernel::Laplacian { gamma: 0.5 }, u, v), (-3f64).exp());
    assert_eq!(value(Kernel::Chi2 { gamma: 0.5 }, u, v), (-2f64).exp());
    assert_eq!(value(Kernel::Intersection, u, v), 2.0);
    assert_close(&[value(Kernel::Tanimoto, u, v)], &[6.0 / 18.0], 1e-15);
    assert_eq!(value(Kernel::Tanimoto, u, u.map(|x| -x)), -1.0 / 3.0);
    assert_eq!([u, zero].map(|x| value(Kernel::Tanimoto, x, zero)), [0.0, 1.0]);
}

#[test]
fn every_layout_agrees_with_the_definition() {
    let with_signs = |seed, rows| {
        let signed = mapped(&cubes(seed, [rows, 150, 2], 1.0), |_, x| x * f64::from(x.abs() > 0.9));
        layouts(seed, rows).into_iter().chain([signed])
    };
    for (data, new) in with_signs(1, 531).zip(with_signs(2, 70)) {
        for kernel in &KERNELS {
            let (data, new) = (in_domain(kernel, &data), in_domain(kernel, &new));
            let model = Trainer::new(SOFT, kernel.clone()).train(&data).unwrap();
            assert_optimal(&model, &data, 1e-3);
            assert_predicts(&model, new.features());
        }
    }
}

#[test]
fn new_rows_may_have_columns_signs_and_values_that_the_support_vectors_lack() {
    let narrow = cubes(3, [100, 40, 2], 1.0);
    let dense = mapped(&narrow, |column, x| if column == 5 { 0.0 } else { x + 2.0 });
    let sparse = compressed(&mapped(&narrow, |_, x| x * f64::from(x > 0.8)), 1);
    let bits = mapped(&narrow, |_, x| f64::from(x > 0.0));
    let wide = mapped(&cubes(4, [30, 45, 2], 1.0), |_, x| 3.0 * x * f64::from(x.abs() > 0.3));
    for kernel in &KERNELS {
        for data in [&dense, &sparse, &bits] {
            let model = Trainer::new(SOFT, kernel.clone()).train(data).unwrap();
            let new = in_domain(kernel, &wide);
            assert_predicts(&model, new.features());
            assert_predicts(&model, compressed(&new, 2).features());
            assert_predicts(&model, &Features::dense(20, 40, vec![0.0; 800]).unwrap());
        }
    }
}

#[test]
fn every_formulation_is_solved() {
    let data = mapped(&cubes(5, [600, 8, 2], 1.0), |_, x| (4.0 * x).abs().floor());
    for kernel in &KERNELS {
        for formulation in FORMULATIONS {
            let model = Trainer::new(formulation, kernel.clone()).train(&data).unwrap();
            assert_optimal(&model, &data, 1e-3);
        }
    }
}

#[test]
fn distances_survive_timestamps() {
    let near = mapped(&cubes(9, [600, 30, 2], 1.0), |_, x| (x * 1024.0).round().abs() / 1024.0);
    let far = mapped(&near, |column, x| if column == 1 { x + 1.7e9 } else { x });
    let clusters = mapped(&near, |column, x| if column == 1 && x > 0.5 { x + 1.7e9 } else { x });
    let sparse = mapped(&far, |_, x| x * f64::from(x > 0.95));
    for kernel in [Kernel::Laplacian { gamma: 0.3 }, Kernel::Chi2 { gamma: 0.3 }] {
        for data in [&far, &clusters, &sparse] {
            let model = Trainer::new(SOFT, kernel.clone()).tolerance(1e-8).train(data).unwrap();
            assert_optimal(&model, data, 1e-8);
            assert_predicts(&model, select(data, &Vec::from_iter(0..30)).features());
        }
    }
    assert_close(&[LAPLACIAN.gamma_for(&far)], &[LAPLACIAN.gamma_for(&near)], 1e-6);
}

#[test]
fn tanimoto_has_no_unit() {
    let counts = mapped(&cubes(6, [90, 40, 2], 1.0), |_, x| (2.0 * x).abs().floor());
    let values = |unit: f64| {
        let data = mapped(&counts, |_, x| unit * x);
        let model = Trainer::new(SOFT, Kernel::Tanimoto).train(&data).unwrap();
        model.decision_values(data.features()).unwrap()
    };
    for unit in [1e-200, -0.3, 1e200] {
        assert_close(&values(unit), &values(1.0), 1e-6);
    }
}

#[test]
fn gamma_is_one_over_the_mean_distance_from_the_mean() {
    // With these weights the mean is (1, 3).
    let rows = Dataset::unlabelled(Features::from_rows(&[[0.0, 4.0], [4.0, 0.0]]).unwrap());
    for data in [compressed(&rows, 3), rows] {
        let data = data.with_weights(vec![3.0, 1.0]).unwrap();
        let distances = [3.0, 0.75 * (1.0 + 1.0 / 7.0) + 0.25 * (9.0 / 5.0 + 3.0)];
        assert_close(&[LAPLACIAN, CHI2].map(|k| k.gamma_for(&data).recip()), &distances, 1e-15);
    }
    let equal = Dataset::unlabelled(Features::from_rows(&[[0.1]; 7]).unwrap());
    assert_eq!([LAPLACIAN, CHI2].map(|kernel| kernel.gamma_for(&equal)), [1.0; 2]);
}

#[test]
fn negative_features_are_refused_where_the_kernel_is_not_defined() {
    let rows = |x: f64| {
        let features = Features::from_rows(&[[1.0, -0.0, 2.0], [0.0, 3.0, x]]).unwrap();
        Dataset::new(features, vec![0.0, 1.0]).unwrap()
    };
    for kernel in [CHI2, Kernel::Intersection] {
        let cause = format!(
            "row 1: the feature in column 2 is -0.5, but the {} kernel takes no negative values",
            kernel.name()
        );
        let trainer = Trainer::new(SOFT, kernel);
        let model = trainer.train(&rows(0.5)).unwrap();
        for data in [rows(-0.5), compressed(&rows(-0.5), 1)] {
            assert_eq!(trainer.train(&data).unwrap_err().to_string(), cause);
            assert_eq!(model.predict(data.features()).unwrap_err().to_string(), cause);
        }
    }
}

#[test]
fn a_tiny_gamma_is_named_as_the_cause_of_an_overlap() {
    let line = Features::from_rows(&[[1.0], [2.0], [3.0]]).unwrap();
    let data = Dataset::new(line, vec![0.0, 1.0, 0.0]).unwrap();
    let trainer = Trainer::new(Formulation::HARD_MARGIN, Kernel::Laplacian { gamma: 1e-18 });
    assert!(matches!(trainer.train(&data), Err(Error::NotSeparable(o)) if o.only_to_rounding));
}

#[test]
fn models_reload_to_the_same_bits_from_version_4() {
    let data = mapped(&cubes(7, [60, 4, 3], 1.0), |_, x| x.abs());
    for kernel in KERNELS {
        let name = kernel.name();
        let model = Trainer::new(SOFT, kernel).train(&data).unwrap();
        let values = model.decision_values(data.features()).unwrap();
        let (file, mut text) = (ModelFile::new(model, Schema::default()), Vec::new());
        file.write(&mut text, ModelFormat::Json).unwrap();
        let json: serde_json::Value = serde_json::from_slice(&text).unwrap();
        assert!(json["version"] == 4 && json["kernel"]["type"] == name, "{json}");
        for loaded in [
            ModelFile::read(Input::new(&text[..]), ModelFormat::Json),
            ModelFile::from_bytes(&file.to_bytes().unwrap()),
        ] {
            assert_eq!(loaded.unwrap().model.decision_values(data.features()).unwrap(), values);
        }
        assert_eq!(
            file.write(Vec::new(), ModelFormat::Libsvm).unwrap_err().to_string(),
            format!("LIBSVM's model format cannot hold the {name} kernel; name the model *.json")
        );
    }
}
