//! From a table to a decision: scores, tuning, the dual, and LIBSVM's scripts.

use serde_json::json;

use crate::folder::{Folder, IRIS, TEXTBOOK, assert_contains, assert_near, each};
use crate::real_files::samples;

/// Alternating labels along a line, of which one in `period` is positive.
fn stripes(period: usize) -> String {
    (0..60).map(|at| format!("{} 1:{}\n", u8::from(at % period == 0), at / period)).collect()
}

#[test]
fn the_manuals_worked_example_runs() {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    let read = |name: &str| std::fs::read_to_string(format!("{root}/{name}")).unwrap();
    let folder = Folder::with(&[]);
    for name in
        ["data/pumps.csv", "data/pumps-new.csv", "crates/cli/tests/command/files/example.qps"]
    {
        std::fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
        folder.write(name, &read(name));
    }

    let (page, mut printed, mut commands) = (read("docs/command.md"), String::new(), 0);
    for block in page.split("```").skip(1).step_by(2) {
        if let Some(args) = block.strip_prefix("sh\nkarush ") {
            let run = folder.run(args);
            assert_eq!(run.code, Some(0), "{args}: {}", run.err);
            (printed, commands) = (run.err + &run.out, commands + 1);
        } else if let Some(shown) = block.strip_prefix("text\n") {
            shown.lines().for_each(|line| assert_contains(&printed, line));
        }
    }
    assert_eq!(commands, 4);
}

#[test]
fn prediction_and_validation_give_each_classs_scores() {
    let folder = Folder::with(&[("d", TEXTBOOK), ("test", "1 1:5 2:5\n1 1:1 2:2\n-1 1:0\n")]);
    folder.report("train -t 0 --hard-margin d m", 0);
    let report = folder.report("predict test m", 0);
    assert_near(&json!([report["balanced_accuracy"], report["auc"]]), &[0.75, 1.0]);
    assert_near(&each(&report["per_class"], "precision"), &[0.5, 1.0]);
    assert_near(&each(&report["per_class"], "f1"), &[2.0 / 3.0; 2]);

    folder.write("iris.csv", IRIS);
    let report = folder.report("train -v 5 iris.csv", 0);
    assert_near(&report["balanced_accuracy"], &[report["accuracy"].as_f64().unwrap()]);
    assert_eq!(each(&report["per_class"], "class"), json!(["setosa", "versicolor", "virginica"]));
    assert!(report["auc"].as_f64().unwrap() > 0.99);
}

#[test]
fn prices_tune_alike_in_any_unit() {
    let folder = samples();
    let r2 = ["e-3", "", "e6"].map(|unit| {
        let text = folder.read("price.csv").replace(".0\n", &format!("{unit}\n"));
        folder.write("d.csv", &text);
        folder.report("tune -s 3 --scale d.csv", 0)["scores"]["r2"].as_f64().unwrap()
    });
    assert!(r2.iter().all(|&other| other > 0.9 && (other - r2[1]).abs() < 0.002), "{r2:?}");
    assert_contains(folder.run("predict d.csv d.csv.model.json").out, "R² 0.9");
}

#[test]
fn tune_takes_lists_of_epsilon_and_nu_and_a_metric() {
    let folder = samples();
    let report = folder.report("tune -s 3 -t 0 -c 1e5 -p 1e6,1 --metric MAE price.csv", 0);
    assert_near(&each(&report["trials"], "epsilon"), &[1.0, 1e6]);
    assert_eq!(
        (&report["measure"], &report["best"]["score"]),
        (&json!("mae"), &report["scores"]["mae"])
    );
    assert_near(
        &each(&folder.report("tune -s 1 -t 0 -n 0.5,0.6 ok.csv", 0)["trials"], "nu"),
        &[0.5, 0.6],
    );
    folder.refuses("tune --metric r2 ok.csv", "r2 does not measure");
    folder.refuses("train -s 1 -n 0.5,0.6 ok.csv", "a list only in tune");
}

#[test]
fn a_failed_setting_is_marked_in_the_table() {
    let folder = Folder::with(&[("iris.csv", IRIS)]);
    let run = folder.run("tune -c 1,inf -g 1e-6,1 iris.csv");
    assert_eq!(run.code, Some(0), "{}", run.err);
    assert_contains(&run.out, "-c inf -g 1e-06 failed: ");
    assert_contains(&run.out, "with -c 1 -g 1\n");
}

#[test]
fn a_winner_no_better_than_a_guess_draws_a_warning() {
    let folder = Folder::with(&[("d", &stripes(10))]);
    assert_contains(
        folder.run("tune d").err,
        "hardly beats the 90.00% of a constant guess; to find a rare class",
    );
    assert_eq!(folder.report("tune --balanced -c 1 -g 1 d", 0)["measure"], "balanced-accuracy");
}

#[test]
fn the_written_dual_has_the_trained_objective() {
    let folder = Folder::with(&[("iris.csv", IRIS), ("d", TEXTBOOK)]);
    let files =
        folder.report("train --scale --write-dual dual.qps.gz iris.csv", 0)["files"].clone();
    assert_eq!(files, json!(["dual-1.qps.gz", "dual-2.qps.gz", "dual-3.qps.gz"]));
    let trained = folder.report("train --scale iris.csv", 0);
    for (at, machine) in trained["machines"].as_array().unwrap().iter().enumerate() {
        let solved = folder.report(&format!("solve dual-{}.qps.gz", at + 1), 0);
        assert_near(&solved["objective"], &[machine["objective"].as_f64().unwrap()]);
    }
    folder.report("train -t 0 --hard-margin --write-dual dual.json d", 0);
    let solved = folder.report("solve dual.json", 0);
    assert_eq!(solved["variables"], json!(["alpha1", "alpha2", "alpha3"]));
    assert_near(&solved["x"], &[0.25, 0.0, 0.25]);
    assert_eq!(folder.report("compare dual.json", 0)["status"], "compared");
}

#[cfg(unix)]
#[test]
fn under_libsvms_names_the_command_is_that_tool() {
    let rows: String = (21..31).map(|at| format!("1 1:{at}\n-1 1:-{at}\n")).collect();
    let folder = Folder::with(&[("d", &rows)]);
    let run = folder.shell(
        "set -e; for tool in train predict scale; do ln -s \"$KARUSH\" svm-$tool; done
        ./svm-scale -s range d > scaled; ./svm-train -c 2 -g 0.5 -v 5 scaled
        ./svm-train -q -w1 2 scaled; ./svm-predict scaled scaled.model out",
    );
    assert_eq!(
        run.out,
        "Cross Validation Accuracy = 100%\nAccuracy = 100% (20/20) (classification)\n"
    );
    assert_eq!(folder.read("out"), "1\n-1\n".repeat(10));
}

#[test]
fn a_nu_machine_is_validated_without_a_margin_and_warns_of_weights() {
    let folder = Folder::with(&[("d", &stripes(2))]);
    let run = folder.run("train -s 1 -t 0 -n 0.1 -w1 1 -v 3 d");
    assert_contains(run.out, "Cross Validation Accuracy = 50%\n");
    assert_contains(&run.err, "nu leaves no margin in 3 machines");
    assert_contains(&run.err, "LIBSVM ignores -w");
}
