//! Missing cells, and predictions that keep their rows' ids.

use serde_json::{Value, json};

use crate::folder::{Folder, assert_contains, assert_near};

const GAPS: &str =
    "id,x,shop,y\na,1,north,no\nb,,south,yes\nc,2,,no\nd,9,south,yes\ne,4,east,\nf,8,north,yes\n";
const NEW: &str = "id,x,shop,y\n007,1,north,no\n=8,NA,south,yes\n009,9,NA,?\n";

fn trained(rule: &str) -> Folder {
    let folder = Folder::with(&[("d.csv", GAPS), ("new.csv", NEW)]);
    folder.report(&format!("train -t 0 --ignore id --missing {rule} d.csv m.json"), 0);
    folder
}

fn saved(folder: &Folder, name: &str) -> Value {
    serde_json::from_str(&folder.read(name)).unwrap()
}

#[test]
fn by_default_they_are_counted_and_refused() {
    let folder = Folder::with(&[("d.csv", GAPS), ("empty.csv", "x,z,y\n1,,0\n2,,1\n")]);
    for part in ["2 cells in 2 rows", "--missing drop", "--missing mean"] {
        folder.refuses("train --ignore id d.csv", part);
    }
    folder.refuses("train --missing drop empty.csv", "column 2 (\"z\") has no values");
    folder.refuses("train --missing mean empty.csv", "column 2 (\"z\") has no values");
    folder.refuses("train --missing drop --ignore z empty.csv m", "name the model *.json");
}

#[test]
fn a_rule_trains_the_model_that_mending_the_file_would() {
    let labelled = GAPS.replace("e,4,east,\n", "");
    for (rule, mended) in [
        ("drop", labelled.replace("b,,south,yes\n", "")),
        ("mean", labelled.replace("b,,", "b,5,")),
    ] {
        let folder = trained(rule);
        folder.write("mended.csv", &mended);
        folder.report("train -t 0 --ignore id mended.csv plain.json", 0);
        let [ruled, plain] = ["m.json", "plain.json"].map(|name| saved(&folder, name));
        assert_eq!(ruled["machines"], plain["machines"]);
        assert_eq!((&ruled["version"], &plain["version"]), (&json!(2), &json!(1)));
        assert!(
            plain["schema"].get("missing").is_none()
                && plain["schema"]["columns"][1].get("mean").is_none()
        );
        let kkt = &folder.report("inspect m.json d.csv", 0)["margins"][0]["kkt"];
        assert!(kkt["unmatched"] == 0 && kkt["violation"].as_f64().unwrap() < 1e-6, "{kkt}");
    }
}

#[test]
fn prediction_fills_in_the_training_mean_and_scores_only_labelled_rows() {
    let folder = trained("mean");
    folder.write("filled.csv", "x,shop\n1,north\n5,south\n9,\n");
    let [gaps, filled] = ["new.csv", "filled.csv"]
        .map(|name| folder.report(&format!("predict --decision-values {name} m.json"), 0));
    assert_eq!(gaps["decision_values"], filled["decision_values"]);
    assert_near(&gaps["balanced_accuracy"], &[1.0]);
    assert_contains(folder.run("predict new.csv m.json").out, "100% (2/2)");
}

#[test]
fn a_dropped_row_keeps_its_id_and_ids_stay_text() {
    let folder = trained("drop");
    let expected = "id,x,prediction\n007,1,no\n'=8,NA,\n009,9,yes\n";
    assert_eq!(folder.run("predict --keep id,2 new.csv m.json").out, expected);
    let report = folder.report("predict --keep id new.csv m.json", 0);
    assert_eq!(
        (&report["kept"], &report["skipped_lines"]),
        (&json!({"id": ["007", "009"]}), &json!([3]))
    );
    folder.refuses("predict --keep name new.csv m.json", "there is no column \"name\"");
    folder.refuses("predict --missing mean new.csv m.json", "holds no means");
}

#[test]
fn numbers_that_look_like_ids_draw_a_warning() {
    let rows = (0..30).map(|at| {
        format!("{},{},{},{},{}\n", 500 + at * 7 % 30, at * at * 37, at * 13, at % 4, at % 2)
    });
    let folder = Folder::with(&[(
        "d.csv",
        &format!("row,OrderId,paid,shop_id,y\n{}", rows.collect::<String>()),
    )]);
    let warnings = folder.report("train --scale d.csv", 0)["warnings"].clone();
    assert_eq!(warnings.as_array().unwrap().len(), 2);
    assert_contains(&warnings[0], "row\\\") looks like an id");
    assert_contains(&warnings[1], "OrderId\\\") looks like an id");
}
