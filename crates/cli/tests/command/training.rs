use serde_json::json;

use crate::folder::{Folder, IRIS, TEXTBOOK, assert_contains, assert_near, each};

#[test]
fn the_textbook_margin_is_trained_saved_and_inspected() {
    let folder = Folder::with(&[("d", TEXTBOOK)]);
    for model in ["d.model", "d.json"] {
        let trained = folder.report(&format!("train d {model} -t 0 --hard-margin"), 0);
        assert_near(&trained["objective"], &[-0.25]);
        let report = folder.report(&format!("inspect {model} d"), 0);
        let (machine, rows) = (&report["machines"][0], &report["margins"][0]["rows"]);
        assert_near(&each(&machine["w"], "weight"), &[0.5, 0.5]);
        assert_near(&machine["b"], &[-2.0]);
        assert_near(&machine["margin"], &[2_f64.sqrt()]);
        assert_near(&each(rows, "functional"), &[1.0, 1.5, 1.0]);
        assert_near(&each(rows, "alpha"), &[0.25, 0.0, 0.25]);
        assert_near(&report["margins"][0]["kkt"]["violation"], &[0.0]);
        assert_contains(folder.run(&format!("inspect {model} d")).out, "primal 0.25, dual 0.25");
        assert_contains(
            folder.run(&format!("predict d {model} out")).out,
            "Accuracy = 100% (3/3) (classification)\n",
        );
        assert_eq!(folder.read("out"), "1\n1\n-1\n");
    }
}

#[test]
fn overlapping_classes_are_named_by_line() {
    let folder = Folder::with(&[("xor.csv", "x,y,on\n0,0,no\n1,1,no\n\n0,1,yes\n1,0,yes\n")]);
    let report = folder.report("train -t linear --hard-margin xor.csv", 1);
    assert_eq!(
        (&report["status"], &report["lines"]),
        (&json!("not-separable"), &json!([2, 3, 5, 6]))
    );
    assert_near(&report["hull_weights"], &[0.5; 4]);
    assert_eq!(folder.names(), ["xor.csv"]);
}

#[test]
fn advice_on_a_missing_margin_follows_its_cause() {
    let distinct: String = (0..12).map(|x| format!("{} 1:{x}\n", x % 2)).collect();
    let folder = Folder::with(&[("d", &distinct), ("equal", &format!("{distinct}1 1:4\n"))]);
    let advice = |args: &str| folder.run(&format!("train --hard-margin {args}")).out;
    assert_contains(advice("-t 0 d"), "Use a soft margin (-c 1) or another kernel (-t).");
    assert_contains(advice("-g 1e-6 d"), "only rounding. Use --scale, a larger gamma (-g)");
    folder.report("train --hard-margin -g 1 d", 0);
    assert_contains(advice("-g 1e-6 equal"), "equal on lines 5, 13.\nNo kernel can separate");
    assert_eq!(folder.report("train --hard-margin equal", 1)["equal_rows"], true);
}

#[test]
fn with_scale_the_default_c_and_epsilon_follow_the_targets() {
    // The prices have a standard deviation of 115,000.
    let rows: String = (50..250).map(|area| format!("{area},{}\n", 2000 * area)).collect();
    let folder = Folder::with(&[("d.csv", &format!("area,price\n{rows}"))]);
    for (args, c, epsilon) in [
        ("train", 1.0, 0.1),
        ("train --scale -c 5", 5.0, 12e3),
        ("train --scale -p 7", 12e4, 7.0),
        ("train --scale -t 0 --squared-hinge", 1.0, 12e3),
        ("train --scale", 12e4, 12e3),
    ] {
        let report = folder.report(&format!("{args} -s 3 d.csv m.json"), 0);
        assert_near(&json!([report["c"], report["epsilon"]]), &[c, epsilon]);
    }
    assert!(folder.report("predict d.csv m.json", 0)["r2"].as_f64().unwrap() > 0.99);
    assert_near(&folder.report("train -s 4 --scale d.csv", 0)["c"], &[12e4]);
    let tuned = folder.report("tune -s 3 -t 0 --squared-hinge -p 1 --scale d.csv", 0);
    assert_near(&tuned["trials"][0]["c"], &[0.1]);
}

#[test]
fn a_one_class_model_in_libsvms_format_keeps_its_count_at_the_bound() {
    // With so small a gamma, no row is clearly outside the boundary.
    let rows: String = (1..=21).map(|x| format!("1 1:{x}\n")).collect();
    let folder = Folder::with(&[("d", &rows)]);
    let trained = folder.report("train -s 2 -g 1e-6 d m", 0);
    assert_eq!(trained["machines"][0]["at_bound"], 10);
    assert_eq!(folder.report("inspect m d", 0)["margins"][0]["kkt"]["at_bound"], 10);
}

#[test]
fn libsvms_flags_keep_their_meaning() {
    let folder = Folder::with(&[("d", TEXTBOOK)]);
    // The one negative row reaches its bound of 0.01 × 5.
    let report = folder
        .report("train -s 0 -t 0 -c 0.01 -w1 100 -w-1 5 -w7 2 -h 0 -m 10 -e 1e-6 -b 0 -q d", 0);
    assert_near(&each(&report["machines"][0]["w"], "weight"), &[0.1, 0.1]);
    assert_contains(&report["warnings"], "no row has the label \\\"7\\\"");
    assert_eq!(
        folder.report("train -t 1 -d 2 -r -1 -g 0 d", 0)["kernel"],
        json!({"type": "polynomial", "gamma": 0.5, "coef0": -1.0, "degree": 2})
    );
    assert_near(&folder.report("train --sigma 2 d", 0)["kernel"]["gamma"], &[0.125]);
    assert_near(&folder.report("train -g scale d", 0)["kernel"]["gamma"], &[0.4]);
    assert_eq!(folder.run("train -q d").out, "");
    assert_contains(folder.run("train -h").out, "Usage: karush train");
}

#[test]
fn cross_validation_prints_libsvms_lines_and_writes_nothing() {
    let rows: String = (1..=10).map(|at| format!("1 1:{}\n-1 1:-{}\n", at + 20, at + 20)).collect();
    let folder = Folder::with(&[("d", &rows)]);
    assert_eq!(folder.run("train -t 0 -v 5 -q d").out, "Cross Validation Accuracy = 100%\n");
    assert_contains(
        folder.run("train -s 3 -t 0 -v 5 d").out,
        "\nCross Validation Squared correlation coefficient = 0.9",
    );
    assert_eq!(folder.names(), ["d"]);
}

#[test]
fn a_spreadsheet_trains_and_predicts_by_name() {
    let folder = Folder::with(&[
        ("iris.csv", IRIS),
        (
            "new.csv",
            "petal width;petal length;sepal width;sepal length\n0,2;1,4;3,5;5,1\n2,3;6;3;7\n",
        ),
    ]);
    assert_eq!(folder.report("train --scale -b 1 iris.csv", 0)["model"], "iris.csv.model.json");
    assert_eq!(
        folder.report("predict iris.csv iris.csv.model.json", 0)["confusion"]["counts"],
        json!([[50, 0, 0], [0, 48, 2], [0, 2, 48]])
    );
    assert_eq!(folder.run("predict new.csv iris.csv.model.json").out, "setosa\nvirginica\n");
    assert_contains(
        folder.run("predict -b 1 new.csv iris.csv.model.json").out,
        "labels setosa versicolor virginica\nsetosa 0.9",
    );
}

#[test]
fn a_model_in_libsvms_format_reads_numeric_tables() {
    let folder = Folder::with(&[
        ("d.csv", "x1,x2,weight,label\n2,2,0,-1\n3,3,1,1\n4,3,1,1\n1,1,1,-1\n"),
        ("new.csv", "0,1\n5,2\n"),
    ]);
    assert_near(
        &folder.report("train -t 0 -c 10 --weight weight d.csv m", 0)["machines"][0]["b"],
        &[-2.0],
    );
    assert_eq!(folder.run("predict new.csv m").out, "-1\n1\n");
    folder.refuses("predict d.csv m", "the model has 2 features, but the table has 4 columns");
}

#[test]
fn what_cannot_work_is_refused_before_training() {
    let folder =
        Folder::with(&[("iris.csv", IRIS), ("d", TEXTBOOK), ("fractions", "1 1:1\n\n0.5 1:2\n")]);
    folder.refuses("train iris.csv m", "cannot hold labels that are text; name the model *.json");
    folder.refuses("train --ignore species iris.csv", "the labels are \"petal width\"");
    folder.refuses("tune -s 2 iris.csv", "tune needs outliers labelled -1");
    folder.refuses("train --scale d m", "cannot hold scaling");
    folder.refuses("train -s 3 iris.csv", "regression needs labels that are numbers");
    folder.refuses("train fractions", "fractions: line 3: the label 0.5 is not a whole number");
    folder.refuses("train d d", "is an input");
    folder.refuses("train d iris.csv", "is named as a table");
    folder.refuses("train d absent/m", "absent/m");
    assert_eq!(folder.names(), ["d", "fractions", "iris.csv"]);
}

#[test]
fn a_one_class_machine_ignores_labels_of_text() {
    let folder = Folder::with(&[("iris.csv", IRIS)]);
    let inliers = |options| {
        folder.report(&format!("train -s 2 -n 0.1 -v 5 {options} iris.csv"), 0)["accuracy"].clone()
    };
    assert_eq!(inliers(""), inliers("--no-label --ignore species"));
}

#[test]
fn unequal_scales_draw_a_warning() {
    let folder = Folder::with(&[("d.csv", "income,share,y\n1000,0.1,0\n9000,0.9,1\n")]);
    assert_contains(
        folder.run("train d.csv").err,
        "feature \"income\" spans 10000 times the range of feature \"share\"",
    );
    assert_eq!(folder.run("train --scale d.csv").err, "");
}

#[test]
fn a_huge_index_costs_nothing() {
    let folder = Folder::with(&[("d", &TEXTBOOK.replace("2:", "4294967295:"))]);
    let w = &folder.report("train -t 0 -c 10 d", 0)["machines"][0]["w"];
    assert_eq!(each(w, "feature"), json!(["1", "4294967295"]));
    folder.report("train --scale -g 1 d m.json", 0);
    assert_eq!(folder.report("predict d m.json", 0)["correct"], 3);
}

#[test]
fn tune_saves_the_best_of_its_grid() {
    let folder = Folder::with(&[("iris.csv", IRIS)]);
    let report = folder.report("tune -c 10,1 -g 0.1,1000 iris.csv m.json", 0);
    assert_near(&each(&report["trials"], "c"), &[1.0, 10.0, 1.0, 10.0]);
    assert_near(&report["best"]["gamma"], &[0.1]);
    assert!(report["best"]["score"].as_f64().unwrap() > 0.95);
    assert_near(&folder.report("inspect m.json", 0)["kernel"]["gamma"], &[0.1]);
}

#[test]
fn a_file_on_standard_output_moves_the_report_to_standard_error() {
    let folder = Folder::with(&[("d", TEXTBOOK)]);
    let run = folder.run("train -t 0 d -");
    assert_contains(run.err, "support vectors");
    folder.write("m", &run.out);
    let run = folder.run("predict d m -");
    assert_eq!(run.out, "1\n1\n-1\n");
    assert_contains(run.err, "Accuracy = 100%");
    folder.refuses("train d -", "standard output holds only the report");
}

#[test]
fn a_linear_model_is_not_saved_in_a_format_that_would_lose_it() {
    let row = |i: i64| {
        // Seconds since 1970, with a gap of three between the classes. Their w of 2/3 is lost in Σαx.
        format!("{} 1:{}\n", 2 * (i % 2) - 1, 1_700_000_000 + 5 * (i % 2) + i % 3)
    };
    let folder = Folder::with(&[("d", &(1..=100).map(row).collect::<String>())]);
    folder.refuses("train -t 0 d m", "name the model *.json");
    folder.report("train -t 0 d m.json", 0);
    assert_near(&folder.report("predict d m.json", 0)["accuracy"], &[1.0]);
}

#[test]
fn prediction_may_ignore_the_label_but_no_feature() {
    let folder =
        Folder::with(&[("d.csv", "a,b,y\n1,9,0\n9,1,1\n"), ("new.csv", "a,b,y\n1,9,0\n9,1,\n")]);
    folder.report("train d.csv m.json", 0);
    assert_near(&folder.report("predict new.csv m.json --ignore y", 0)["predictions"], &[0.0, 1.0]);
    folder.refuses("predict new.csv m.json --ignore a", "the model needs it");
}

#[test]
fn the_l1_penalty_keeps_only_the_column_that_costs_least() {
    // |w| + 2(1 − w)² is least at w = 3/4.
    let folder = Folder::with(&[("d.svm", "1 1:4 2:0.5\n-1 1:2 2:-0.5\n")]);
    let report = folder.report("train -t linear --l1 -e 1e-9 d.svm", 0);
    assert_eq!(report["model"], "d.svm.model.json");
    let weights = report["machines"][0]["w"].as_array().unwrap();
    assert_eq!(weights.len(), 1);
    assert_near(&weights[0]["weight"], &[0.75]);
    assert_eq!(folder.report("predict d.svm d.svm.model.json", 0)["accuracy"], 1.0);
}
