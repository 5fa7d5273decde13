//! Published files, as they are.

use std::fs;

use serde_json::Value;

use crate::folder::{Folder, assert_near};

/// A scratch folder with these files, or whole folders, of the public data.
fn copies(paths: &[&str]) -> Folder {
    let data = std::path::PathBuf::from(
        std::env::var_os("KARUSH_DATA").expect("KARUSH_DATA names the folder of public data"),
    );
    let folder = Folder::with(&[]);
    for path in paths.iter().map(|path| data.join(path)) {
        let files: Vec<_> = fs::read_dir(&path)
            .map_or(vec![path], |entries| entries.map(|entry| entry.unwrap().path()).collect());
        for file in files {
            fs::copy(&file, folder.path(file.file_name().unwrap().to_str().unwrap())).unwrap();
        }
    }
    folder
}

#[test]
#[ignore = "needs the public data that KARUSH_DATA names"]
fn published_problems_reach_their_published_answers() {
    let folder = copies(&["mps", "mps-expected.json"]);
    let expected: Value = serde_json::from_str(&folder.read("mps-expected.json")).unwrap();
    for (name, expected) in expected.as_object().unwrap() {
        let report: Value =
            serde_json::from_str(&folder.run(&format!("solve --json {name}")).out).unwrap();
        assert_eq!(report["status"], expected["status"], "{name}");
        if let Some(objective) = expected["objective"].as_f64() {
            assert_near(&report["objective"], &[objective]);
        }
    }
}

#[test]
#[ignore = "needs the public data that KARUSH_DATA names"]
fn published_problems_are_written_and_read_back_the_same() {
    let folder = copies(&["mps"]);
    for name in folder.names() {
        for step in [&format!("{name} a.json"), "a.json b.qps", "b.qps c.json"] {
            folder.report(&format!("convert {step}"), 0);
        }
        // To CPLEX a name that starts with $ is a comment, so it is written with a prefix.
        assert!(folder.read("a.json") == folder.read("c.json").replace("\"_$", "\"$"), "{name}");
    }
}

#[test]
#[ignore = "needs the public data that KARUSH_DATA names"]
fn other_readers_dialects_are_solved_or_refused_by_name() {
    let folder =
        copies(&["mps-dialects/highs", "mps-dialects/haskell_mip", "mps-dialects/qpsreader"]);
    let optima = [
        ("qjh.mps", -5.25),
        ("qjh_qmatrix.mps", -5.25),
        ("qjh_uncon.mps", -5.5),
        ("dD2e.mps", -3000.0),
        ("example2.mps", -202.5),
        ("quadobj1.mps", 60.0),
        ("quadobj2.mps", 60.0),
        ("qp-example.qps", 8.371875),
    ];
    for (name, objective) in optima {
        assert_near(&folder.report(&format!("solve {name}"), 0)["objective"], &[objective]);
    }
    for (name, cause) in [
        ("milp.mps", "is integer"),
        ("sc.mps", "is semi-continuous"),
        ("test-sos2.mps", "special ordered sets"),
    ] {
        folder.refuses(&format!("solve {name}"), cause);
    }
}

#[test]
#[ignore = "needs the public data that KARUSH_DATA names"]
fn published_tables_train_and_predict() {
    let folder = copies(&["csv"]);
    let score = |train: &str, test: &str, field: &str| {
        folder.report(&format!("train {train} m.json"), 0);
        folder.report(&format!("predict {test} m.json out"), 0)[field].as_f64().unwrap()
    };
    assert!(score("ionosphere.csv", "ionosphere.csv", "accuracy") > 0.94);
    assert_eq!(score("-t 0 --label class mushrooms.csv", "mushrooms.csv", "accuracy"), 1.0);
    assert!(
        score("-s 3 -c 10 --scale abalone-train.csv", "abalone-test.csv", "mean_squared_error")
            < 4.7
    );
}
