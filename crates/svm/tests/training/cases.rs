//! Small hard problems with proved answers. Every expected field is asserted.

use std::path::{Path, PathBuf};

use serde_json::Value;
use svm::io::{DataFile, Input, ModelFile, ModelFormat, ReadOptions};
use svm::{Backend, ClassOrder, Dataset, Error, Formulation, Kernel, Trainer};

use crate::assert_close;

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").join(name)
}

/// A number or a list of numbers. A null, which stands for any value, becomes NaN.
fn numbers(value: &Value) -> Vec<f64> {
    let list = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    list.iter().map(|number| number.as_f64().unwrap_or(f64::NAN)).collect()
}

/// Reads the flags of `svm-train` that the cases use.
fn settings(args: &str) -> (Trainer, ReadOptions) {
    let word = |flag: &str| args.split(' ').skip_while(|&word| word != flag).nth(1);
    let number =
        |flag: &str, default: f64| word(flag).map_or(default, |word| word.parse().unwrap());
    let (gamma, coef0, degree) = (number("-g", 1.0), number("-r", 0.0), number("-d", 3.0) as u32);
    let kernels = [
        Kernel::Linear,
        Kernel::Polynomial { gamma, coef0, degree },
        Kernel::Gaussian { gamma },
        Kernel::Sigmoid { gamma, coef0 },
    ];
    let trainer = Trainer::new(
        Formulation::CSvc { c: number("-c", f64::INFINITY) },
        kernels[number("-t", 2.0) as usize].clone(),
    );
    let options = word("--label").into_iter().fold(ReadOptions::default(), ReadOptions::label);
    let options = word("--weight").into_iter().fold(options, ReadOptions::weight);
    (trainer.class_order(ClassOrder::FirstSeen).probabilities(word("-b").is_some()), options)
}

fn check_case(name: &str, expected: &Value, backend: Backend) {
    let (trainer, options) = settings(expected["args"].as_str().unwrap());
    let trainer = trainer.backend(backend);
    let file = match DataFile::load(path("svm").join(name), &options) {
        Ok(file) => file,
        Err(error) => {
            return assert!(
                error.to_string().contains(&format!("line {}", expected["line"])),
                "{error}"
            );
        }
    };
    match (expected["status"].as_str().unwrap(), trainer.train(&file.data)) {
        ("trained", Ok(model)) => {
            assert_eq!(model.machines()[0].summary().unwrap().convex, !name.contains("indefinite"));
            let model = ModelFile::new(model, file.schema);
            for (field, value) in expected.as_object().unwrap() {
                check_model(&model, &trainer, &file.data, field, value);
            }
        }
        ("not-separable", Err(Error::NotSeparable(overlap))) => {
            let mut weights = vec![0.0; file.data.rows()];
            overlap
                .rows
                .iter()
                .zip(overlap.weights)
                .for_each(|(&row, weight)| weights[row] = weight);
            assert_close(&weights, &numbers(&expected["hull_weights"]), 1e-6);
        }
        ("error", Err(Error::SingleClass | Error::FractionalLabel { .. })) => {
            assert!(expected["line"].is_null())
        }
        (status, outcome) => panic!("expected {status}, found {outcome:?}"),
    }
}

fn check_model(file: &ModelFile, trainer: &Trainer, data: &Dataset, field: &str, value: &Value) {
    let (model, predicted) = (&file.model, file.model.predict(data.features()).unwrap());
    match field {
        "about" | "args" | "status" => {}
        "predictions" => assert!(
            predicted
                .iter()
                .zip(numbers(value))
                .all(|(&found, known)| known.is_nan() || found == known)
        ),
        "training_errors" => {
            // A row on the boundary, whose prediction is null, is an error whichever way it falls.
            let rows = model.margins(data).unwrap().remove(0).rows;
            assert_eq!(
                rows.iter().filter(|row| row.functional < -1e-9).count(),
                value.as_u64().unwrap() as usize
            );
        }
        "probability_argmax_equals_predictions" => {
            assert_eq!(model.predict_probabilities(data.features()).unwrap().0, predicted)
        }
        "libsvm_label" => assert_eq!(model.classes(), numbers(value)),
        "libsvm_rho" => {
            let mut text = Vec::new();
            file.write(&mut text, ModelFormat::Libsvm).unwrap();
            let rho = std::str::from_utf8(&text)
                .unwrap()
                .lines()
                .find_map(|line| line.strip_prefix("rho "));
            assert_close(&[rho.unwrap().parse().unwrap()], &numbers(value), 1e-9);
        }
        "pairs" => {
            for (index, pair) in value.as_array().unwrap().iter().enumerate() {
                pair.as_object()
                    .unwrap()
                    .iter()
                    .for_each(|(field, value)| check_machine(file, data, index, field, value));
            }
        }
        "test" => check_test_file(file, trainer, data, value),
        _ => check_machine(file, data, 0, field, value),
    }
}

fn check_machine(
    ModelFile { model, .. }: &ModelFile,
    data: &Dataset,
    index: usize,
    field: &str,
    value: &Value,
) {
    let (machine, margins, expected) =
        (&model.machines()[index], model.margins(data).unwrap().remove(index), numbers(value));
    let (summary, support) =
        (machine.summary().unwrap(), margins.rows.iter().filter(|row| row.alpha > 0.0));
    // A model's ‖w‖² is αᵀKα, in which kernel values near 1e9 cancel and leave two digits.
    let coarse = matches!(model.kernel(), Kernel::Polynomial { degree: 4, .. });
    let found = match field {
        "dual_objective" => vec![summary.objective],
        "w" => machine.weights().unwrap().to_dense(expected.len()),
        "b" => vec![machine.bias()],
        "b_interval" => {
            return assert!(expected[0] < machine.bias() && machine.bias() < expected[1]);
        }
        "margin" => {
            let allowed = if coarse { 3e-2 } else { 1e-5 };
            return assert_close(&[model.margin()[index] / expected[0]], &[1.0], allowed);
        }
        "support_vectors" => support.map(|row| row.row as f64).collect(),
        "alpha" => support.map(|row| row.alpha).collect(),
        "n_at_bound" => vec![summary.at_bound as f64],
        "positive" | "negative" => {
            vec![model.classes()[machine.classes().unwrap()[usize::from(field == "negative")]]]
        }
        _ => panic!("{field} is not checked"),
    };
    println!("  {field}");
    assert_close(&found, &expected, 1e-7);
}

fn check_test_file(file: &ModelFile, trainer: &Trainer, data: &Dataset, test: &Value) {
    let new = file
        .load_data(path("svm").join(test["file"].as_str().unwrap()), &ReadOptions::default())
        .unwrap()
        .data;
    let values = file.model.decision_values(new.features()).unwrap();
    for (field, value) in test.as_object().unwrap() {
        let found = match field.as_str() {
            "file" => continue,
            "decision_values" => values.clone(),
            "predictions" | "prediction_first_seen_label" => {
                file.model.predict(new.features()).unwrap()
            }
            "prediction_smallest_label" => trainer
                .clone()
                .class_order(ClassOrder::Ascending)
                .train(data)
                .unwrap()
                .predict(new.features())
                .unwrap(),
            "votes" => file.model.machines().iter().zip(&values).fold(
                vec![0.0; 3],
                |mut votes, (machine, &f)| {
                    votes[machine.classes().unwrap()[usize::from(f < 0.0)]] += 1.0;
                    votes
                },
            ),
            _ => panic!("{field} is not checked"),
        };
        assert_close(&found, &numbers(value), 1e-7);
    }
}

#[test]
fn the_active_set_agrees_with_the_interior_point_on_unscaled_data_at_any_c() {
    let data =
        DataFile::load(path("svm/unscaled_large_c.svm"), &ReadOptions::default()).unwrap().data;
    for c in [0.1, 1.0, 10.0, 1e2, 1e3, 1e4, 1e5] {
        let [found, expected] = [Backend::ActiveSet, Backend::InteriorPoint].map(|backend| {
            let trainer = Trainer::new(Formulation::CSvc { c }, Kernel::Linear).backend(backend);
            trainer.train(&data).unwrap().decision_values(data.features()).unwrap()
        });
        assert_close(&found, &expected, 1e-6);
    }
}

#[test]
fn multipliers_alone_predict_unscaled_data() {
    // LIBSVM's format has no place for w.
    let data =
        DataFile::load(path("svm/unscaled_large_c.svm"), &ReadOptions::default()).unwrap().data;
    let model = Trainer::new(Formulation::CSvc { c: 1e3 }, Kernel::Linear).train(&data).unwrap();
    let (file, mut text) = (ModelFile::new(model, Default::default()), Vec::new());
    file.write(&mut text, ModelFormat::Libsvm).unwrap();
    let read = ModelFile::read(Input::new(&text[..]), ModelFormat::Libsvm).unwrap();
    let [found, expected] =
        [read, file].map(|file| file.model.decision_values(data.features()).unwrap());
    assert_close(&found, &expected, 1e-3);
}

#[test]
fn every_case_has_its_answer_on_every_exact_back_end() {
    let expected: Value =
        serde_json::from_slice(&std::fs::read(path("svm-expected.json")).unwrap()).unwrap();
    for backend in [Backend::Auto, Backend::InteriorPoint, Backend::ActiveSet] {
        for (name, expected) in expected.as_object().unwrap() {
            println!("{name} on {backend}");
            check_case(name, expected, backend);
        }
    }
}
