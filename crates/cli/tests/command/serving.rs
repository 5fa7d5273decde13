//! A saved model gives one answer in the command and in Rust, and refuses what it cannot take.

use serde_json::json;
use svm::Features;
use svm::io::{Batch, Cell, DataFile, Label, ModelFile, ReadOptions};

use crate::folder::{Folder, IRIS, TEXTBOOK, assert_contains, assert_near};
use crate::real_files::samples;

/// The price is the sum of the size and 100 for red. The mean size is 4.
const PRICES: &str = "id,size,colour,price\na,1,red,101\nb,3,blue,3\nc,5,red,105\nd,7,blue,7\n";
const EXACT_FIT: &str = "-s 3 -t 0 -c 1e5 -p 0";

fn trained(table: &str, options: &str) -> (Folder, ModelFile) {
    let folder = Folder::with(&[("d.csv", table)]);
    folder.report(&format!("train {options} d.csv m.json"), 0);
    let file = ModelFile::load(folder.path("m.json")).unwrap();
    (folder, file)
}

/// A model that predicts 10 for the first of these categories, 20 for the second, and so on.
fn of_categories(categories: &[&str]) -> ModelFile {
    let rows = categories.iter().zip(1..).map(|(name, at)| format!("{name},{at}0\n"));
    let table = format!("kind,price\n{}", rows.collect::<String>());
    trained(&table, &format!("{EXACT_FIT} --header --text kind")).1
}

fn price(file: &ModelFile, kind: Cell) -> Result<f64, svm::Error> {
    Ok(file.predict_record([("kind", kind)])?.label.number().unwrap().round())
}

#[test]
fn rows_records_and_batches_are_scaled_and_named_as_in_the_command() {
    let (folder, file) = trained(IRIS, "--scale -b 1");
    let mut lines = IRIS.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let (names, cells): (_, Vec<_>) = (lines.next().unwrap(), lines.collect());
    let numbers = |row: &Vec<&str>| row[..4].iter().map(|cell| cell.parse().unwrap()).collect();
    let rows: Vec<Vec<f64>> = cells.iter().map(numbers).collect();
    let records = || cells.iter().map(|row| names.iter().zip(row.iter().copied()).rev());

    let labels: Vec<_> = rows.iter().map(|row| file.predict_row(row).unwrap().label).collect();
    assert_eq!(labels.iter().zip(&cells).filter(|(label, row)| **label == row[4]).count(), 146);
    assert!(records().map(|record| file.predict_record(record).unwrap().label).eq(labels.clone()));

    let plain = folder.report("predict --decision-values d.csv m.json", 0);
    let likely = folder.report("predict -b 1 d.csv m.json", 0);
    assert_eq!(json!(file.classes()), likely["classes"]);
    let by_row = |values: Vec<f64>| json!(values.chunks(3).collect::<Vec<_>>());
    let options = ReadOptions::default();
    for batch in [
        Batch::from_rows(&file, &rows),
        Batch::from_features(&file, &Features::from_rows(&rows).unwrap()),
        Batch::from_records(&file, records()),
        Batch::from_cells(&file, cells.clone()),
        Batch::from_data(&file, &file.load_data(folder.path("d.csv"), &options).unwrap()),
    ] {
        let batch = batch.unwrap();
        assert_eq!(batch.predict().unwrap(), labels);
        assert_eq!(json!(labels), plain["predictions"]);
        assert_eq!(by_row(batch.decision_values().unwrap()), plain["decision_values"]);
        let (likeliest, probabilities) = batch.predict_probabilities().unwrap();
        assert_eq!(json!(likeliest), likely["predictions"]);
        assert_eq!(by_row(probabilities), likely["probabilities"]);
    }
    let unscaled = DataFile::load(folder.path("d.csv"), &options).unwrap();
    assert_contains(Batch::from_data(&file, &unscaled).unwrap_err(), "not read for this model");
}

#[test]
fn a_record_follows_the_models_rules_for_names_gaps_and_new_categories() {
    let (_, file) = trained(PRICES, &format!("{EXACT_FIT} --scale --ignore id --missing mean"));
    let predict = |size: Cell, colour: &str| {
        let record = [("Colour", colour.into()), ("extra", Cell::Missing), (" SIZE", size)];
        let prediction = file.predict_record(record).unwrap();
        (prediction.label.number().unwrap().round(), prediction.warnings.concat())
    };
    assert_eq!(predict(2.into(), " RED "), (102.0, String::new()));
    assert_eq!(predict("1,200.0".into(), "blue").0, 1200.0);
    for gap in [Cell::Missing, f64::NAN.into(), "n/a".into()] {
        assert_eq!(predict(gap, "red").0, 104.0);
    }
    let (between, warning) = predict(2.into(), "green");
    assert_eq!(between, 52.0);
    assert_contains(warning, "\"colour\" holds \"green\", which training never saw");
    assert_near(&json!(file.predict_row(&[f64::NAN, 0.0, 1.0]).unwrap().label), &[104.0]);
    assert_eq!(Batch::from_rows(&file, [[0.0; 3]; 0]).unwrap().predict().unwrap(), [0.0; 0]);
}

#[test]
fn input_that_cannot_be_the_models_is_refused_with_the_reason() {
    let (_, file) = trained(PRICES, &format!("{EXACT_FIT} --ignore id"));
    let red = ("colour", Cell::Text("red"));
    for (record, cause) in [
        (vec![red], "there is no column \"size\"; the record has \"colour\""),
        (vec![], "there is no column \"size\""),
        (vec![red, red, ("size", 1.into())], "two columns are named \"colour\""),
        (vec![red, ("size", "1,5".into())], "holds \"1,5\", which is not a number"),
        (vec![red, ("size", Cell::Missing)], "no mean to stand in"),
        (vec![red, ("size", f64::INFINITY.into())], "holds inf"),
    ] {
        let error =
            Batch::from_records(&file, [vec![red, ("size", 1.into())], record]).unwrap_err();
        assert!(matches!(error, svm::Error::Value { row: 1, .. }), "{error}");
        assert_contains(error, cause);
    }
    assert_contains(file.predict_row(&[1.0, 0.0]).unwrap_err(), "takes 3 features, not 2");
    assert_contains(file.predict_row(&[1.0; 4]).unwrap_err(), "takes 3 features, not 4");
    assert_contains(file.model.predict_one(&[1.0; 4][..]).unwrap_err(), "takes 3 features, not 4");
    assert_contains(file.predict_row(&[1.0, f64::NAN, 0.0]).unwrap_err(), "column 1 is NaN");
    assert_contains(Batch::from_cells(&file, [["red"]]).unwrap_err(), "needs 4 as in training");
    let wide = Features::sparse(9, vec![0, 1], vec![8], vec![1.0]).unwrap();
    assert_contains(Batch::from_features(&file, &wide).unwrap_err(), "takes 3 features, not 9");
}

#[test]
fn one_column_does_not_serve_for_two_with_similar_names() {
    let (folder, file) = trained("t,T,y\n1,2,0\n3,1,1\n", "");
    assert_contains(file.predict_record([("t", 1.0)]).unwrap_err(), "no column \"T\"");
    folder.write("new.csv", "t,y\n1,0\n");
    folder.refuses("predict new.csv m.json", "no column \"T\"");
}

#[test]
fn libsvms_model_format_gives_only_a_least_width() {
    let folder = Folder::with(&[("d", TEXTBOOK)]);
    folder.report("train -t 0 d m", 0);
    let file = ModelFile::load(folder.path("m")).unwrap();
    assert_eq!(file.predict_row(&[5.0, 2.0, 9.0]).unwrap().label, Label::Number(1.0));
    assert_contains(file.predict_row(&[5.0]).unwrap_err(), "at least 2 features, not 1");
    assert_contains(file.predict_record([("x", 5.0)]).unwrap_err(), "no names");
}

#[test]
fn a_tables_model_refuses_indices_beyond_its_columns() {
    let (folder, _) = trained("a,b,y\n3,3,1\n1,1,-1\n", "");
    folder.write("wide", "1 1:3\n1 1:3 3:1\n");
    folder.write("zero", "1 0:3 1:3\n");
    folder.refuses("predict wide m.json", "line 2: the index 3 is past the model's 2 columns");
    folder.refuses("predict zero m.json", "count from 1");
}

#[test]
fn what_a_data_frame_made_of_a_category_finds_it_or_is_refused() {
    let file = of_categories(&["007", "1.50", "TRUE", "None", "?"]);
    for (cell, expected) in
        [(7.into(), 10.0), (1.5.into(), 20.0), (true.into(), 30.0), (Cell::Missing, 40.0)]
    {
        assert_eq!(price(&file, cell).unwrap(), expected, "{cell:?}");
    }
    assert_eq!(price(&of_categories(&["a", "?"]), Cell::Missing).unwrap(), 20.0);

    let file = of_categories(&["", "None", "1.1", "1.10"]);
    assert_contains(price(&file, Cell::Missing).unwrap_err(), "keep_default_na=False");
    assert_contains(price(&file, 1.1.into()).unwrap_err(), "dtype=str");
    assert_eq!(["", "1.10"].map(|text| price(&file, text.into()).unwrap()), [10.0, 40.0]);
    let file = of_categories(&["", "none", "none", "None"]);
    assert_contains(price(&file, Cell::Missing).unwrap_err(), "keep_default_na=False");
}

#[test]
fn only_the_usual_letter_cases_are_one_spelling() {
    let folder = samples();
    assert_eq!(
        folder.report("train case-labels.csv m.json", 0)["classes"],
        json!(["bad", "bEd", "bed"])
    );
    assert_eq!(folder.report("predict case-labels.csv m.json", 0)["correct"], 6);

    folder.write("d.csv", "x,y\n1,new york\n2,New York\n3,NEW YORK\n4,New York\n9,Paris\n");
    assert_eq!(folder.report("train d.csv m.json", 0)["classes"], json!(["New York", "Paris"]));
    let apart = folder.report("train --keep-case -c 100 d.csv m.json", 0);
    assert_eq!(apart["classes"], json!(["NEW YORK", "New York", "new york", "Paris"]));
    assert_eq!(folder.report("predict d.csv m.json", 0)["correct"], 5);

    let (_, file) = trained(PRICES, &format!("{EXACT_FIT} --ignore id --keep-case"));
    let prediction = file.predict_record([("size", "1"), ("colour", "Red")]).unwrap();
    assert_contains(prediction.warnings.concat(), "never saw");
}

#[test]
fn a_precomputed_kernel_refuses_features() {
    let folder = Folder::with(&[
        ("k", "-1 0:1 1:2 2:6\n1 0:2 1:6 2:18\n"),
        ("plain", TEXTBOOK),
        ("from-zero", "1 0:3 1:3 2:1 3:5\n"),
        ("wide.csv", "a,b,c,y\n1,2,3,1\n"),
        ("right.csv", "a,b,y\n6,18,1\n"),
    ]);
    for model in ["m", "m.json"] {
        folder.report(&format!("train -t 4 k {model}"), 0);
        folder.refuses(&format!("predict plain {model}"), "kernel values and not features");
        assert_eq!(folder.report(&format!("predict right.csv {model}"), 0)["correct"], 1);
    }
    folder.refuses("predict from-zero m.json", "the index 3 is past its 2 training rows");
    folder.refuses("predict --label y wide.csv m.json", "needs 2 kernel values");
}

/// Forty rows near the origin, and two far from it.
fn frauds([normal, outlier]: [&str; 2]) -> String {
    let near = (0..40).map(|at| format!("{},{},{normal}\n", at % 7, at % 5));
    format!("a,b,fraud\n{}60,2,{outlier}\n3,-50,{outlier}\n", near.collect::<String>())
}

#[test]
fn a_one_class_label_is_the_sign_of_f_with_probabilities_too() {
    let (folder, _) = trained(&frauds(["1", "-1"]), "-s 2 -n 0.4 -b 1");
    let report = folder.report("predict -b 1 --decision-values d.csv m.json", 0);
    let values = report["decision_values"].as_array().unwrap();
    let signs = values.iter().map(|f| if f[0].as_f64().unwrap() > 0.0 { 1.0 } else { -1.0 });
    let signs: Vec<_> = signs.collect();
    assert_eq!(report["predictions"], json!(signs));
    assert_eq!(signs[40..], [-1.0, -1.0]);
}

#[test]
fn a_one_class_machine_is_scored_only_where_the_outliers_label_is_known() {
    let train = "-s 2 -n 0.1 -g 0.01";
    let accuracy = |folder: &Folder, options: &str| {
        folder.report(&format!("predict {options} d.csv m.json"), 0)["accuracy"].clone()
    };
    let validated = |folder: &Folder, options: &str| {
        folder.report(&format!("train {train} -v 3 {options} d.csv"), 0)["accuracy"].clone()
    };
    let (signed, _) = trained(&frauds(["1", "-1"]), train);
    let expected = accuracy(&signed, "");
    assert!(expected.as_f64().unwrap() > 0.9);

    let (folder, _) = trained(&frauds(["0", "1"]), train);
    let unscored = folder.report("predict d.csv m.json", 0);
    assert!(unscored["accuracy"].is_null() && unscored["predictions"][41] == -1.0);
    assert_contains(&unscored["warnings"], "--outlier names the outliers' label");
    assert_eq!(accuracy(&folder, "--outlier 1"), expected);
    assert_eq!(validated(&folder, "--outlier 1"), validated(&signed, ""));
    assert_eq!(validated(&folder, ""), validated(&signed, "--ignore fraud"));
    let clean = folder.report(&format!("train {train} --outlier 2 d.csv clean.json"), 0);
    assert_contains(&clean["warnings"], "no row has the outliers' label");
    folder.refuses("train --outlier 1 d.csv", "only for a one-class SVM");
    folder.write("sparse", "0 1:3 2:2\n1 1:60 2:2\n");
    assert_eq!(folder.report("predict --outlier 1 sparse m.json", 0)["correct"], 2);

    let (folder, _) = trained(&frauds(["fine", "fraud"]), &format!("{train} --outlier fraud"));
    assert_eq!(accuracy(&folder, ""), expected);
}
