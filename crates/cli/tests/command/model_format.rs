use serde_json::json;
use svm::io::{DataFile, DataFormat, Input, ModelFile, ModelFormat, ReadOptions};
use svm::{Formulation, Kernel, Trainer};

use crate::folder::{Folder, IRIS, assert_contains, assert_near};

const VERSION_1: &str = include_str!("files/version-1.json");

#[test]
fn a_version_1_model_still_opens() {
    let folder = Folder::with(&[("m.json", VERSION_1), ("d.csv", "size,colour\n8,red\n")]);
    let report = folder.report("predict -b 1 --decision-values d.csv m.json", 0);
    assert_eq!(report["predictions"], json!(["plum"]));
    // The features are (2, 0, 1), so f = −½·0² + ½·2.5² + ¼.
    assert_near(&report["decision_values"][0], &[3.375]);
    assert_near(&report["probabilities"][0][1], &[1.0 / (1.0 + (-6.75_f64).exp())]);
}

#[test]
fn prediction_finds_columns_by_name_or_position() {
    let folder = Folder::with(&[("m.json", VERSION_1)]);
    let tables = [
        "Colour;note;SIZE\nRED;x;8,0\n",
        "id,size,colour,fruit\n1,8,red,\n",
        "8,red\n",
        "7,8,red\n",
        "7,8,red,kiwi\n",
    ];
    for table in tables {
        folder.write("d.csv", table);
        assert_near(
            &folder.report("predict --decision-values d.csv m.json", 0)["decision_values"][0],
            &[3.375],
        );
    }
    assert_eq!(
        folder.report("predict d.csv m.json", 0)["confusion"],
        json!({"classes": ["plum", "kiwi"], "counts": [[0, 0], [1, 0]]})
    );

    folder.write("d.csv", "size,colour\n8,blue\n");
    assert_contains(
        folder.run("predict d.csv m.json").err,
        "line 2: column 2 (\"colour\") holds \"blue\", which training never saw",
    );
    folder.write("d.csv", "width,colour\n8,red\n");
    folder.refuses("predict d.csv m.json", "there is no column \"size\"");
}

#[test]
fn a_damaged_or_newer_model_is_refused() {
    let faults = [
        ("\"version\": 1", "\"version\": 9", "the model is of version 9"),
        ("karush-svm-model", "other", "not a Karush model"),
        ("\"features\": 3", "\"features\": 4000000000", "give 3 features"),
        ("\"support\": [0, 1]", "\"support\": [0, 2]", "absent or out of order"),
        ("[\"lime\", \"plum\"]", "[\"lime\"]", "does not name every class"),
        ("\"scale\": 2.0", "\"scale\": 0", "scales be positive"),
    ];
    for (old, new, cause) in faults {
        assert_contains(
            ModelFile::read(Input::new(VERSION_1.replace(old, new).as_bytes()), ModelFormat::Json)
                .unwrap_err(),
            cause,
        );
    }
}

#[test]
fn every_kind_of_model_reloads_to_the_same_bits() {
    let options = ReadOptions::default().format(DataFormat::Table);
    let mut training = DataFile::read(Input::new(IRIS.as_bytes()), &options).unwrap();
    training.standardise().unwrap();
    let machines = [
        (Formulation::CSvc { c: 3.0 }, Kernel::Linear),
        (Formulation::NuSvc { nu: 0.3 }, Kernel::Gaussian { gamma: 0.3 }),
        (Formulation::OneClass { nu: 0.3 }, Kernel::Gaussian { gamma: 0.7 }),
        (
            Formulation::EpsilonSvr { c: 1.0, epsilon: 0.1 },
            Kernel::Polynomial { gamma: 0.3, coef0: 1.0, degree: 2 },
        ),
        (Formulation::NuSvr { c: 1.0, nu: 0.3 }, Kernel::Sigmoid { gamma: 0.01, coef0: 0.0 }),
    ];
    for (formulation, kernel) in machines {
        let model =
            Trainer::new(formulation, kernel).probabilities(true).train(&training.data).unwrap();
        let (saved, mut text) = (ModelFile::new(model, training.schema.clone()), Vec::new());
        saved.write(&mut text, ModelFormat::Json).unwrap();
        let loaded = ModelFile::read(Input::new(&text[..]), ModelFormat::Json).unwrap();
        let again = loaded.read_data(Input::new(IRIS.as_bytes()), &options).unwrap();
        assert_eq!(
            loaded.model.decision_values(again.data.features()).unwrap(),
            saved.model.decision_values(training.data.features()).unwrap()
        );
        assert_eq!(
            loaded.model.machines()[0].calibration(),
            saved.model.machines()[0].calibration()
        );
    }
}
