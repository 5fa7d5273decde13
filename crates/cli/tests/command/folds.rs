use serde_json::json;

use crate::folder::{Folder, assert_contains, assert_near};

#[test]
fn groups_match_as_categories_and_are_no_feature() {
    let table = "x,y,who\n1,a,Ann\n1.1,a,ann\n2,b,Bob\n2.1,b,BOB\n3,a,Cy\n3.1,a,Cy\n4,b,\n4.1,b,\n";
    let folder = Folder::with(&[("d.csv", table), ("new.csv", "x\n2\n")]);
    let shuffled = folder.report("train -v 8 -g 9 -c 9 --ignore who d.csv", 0);
    assert_eq!((&shuffled["split"], &shuffled["accuracy"]), (&json!("shuffled"), &json!(1.0)));

    let grouped = folder.report("train -v 8 -g 9 -c 9 --group who d.csv", 0);
    assert_eq!((&grouped["split"], &grouped["split_column"]), (&json!("groups"), &json!("who")));
    assert_eq!((&grouped["folds"], &grouped["fold_sizes"]), (&json!(4), &json!([2, 2, 2, 2])));
    assert_near(&grouped["accuracy"], &[0.0]);
    assert_contains(&grouped["warnings"], "8 folds are too many for 4 groups");

    let tuned = folder.report("tune -v 2 --group who d.csv m.json", 0);
    assert_eq!((&tuned["features"], &tuned["fold_sizes"]), (&json!(1), &json!([4, 4])));
    assert_eq!(folder.report("predict new.csv m.json", 0)["rows"], 1);
    // A one-class SVM drops labels of text, and must keep the groups.
    assert_eq!(folder.report("train -s 2 -v 8 --group who d.csv", 0)["folds"], 4);
    folder.refuses("train -v 2 --group y --label y d.csv", "two uses");
}

#[test]
fn a_column_of_dates_orders_the_rows() {
    // In time order, y is 1, 2, 4, 4, 8, and the two fours are at the same instant.
    let dated = "when,x,y\n2024-03-01T00:30:00+01:00,0,4\n2024-03-01,0,8\n2023-12,0,1\n\
                 2024-02-29 23:30Z,0,4\n2024/2/9 9:05,0,2\n";
    let folder = Folder::with(&[("d.csv", dated), ("n.csv", "t,x,y\n10,0,4\n-1,0,1\n9.5,0,1\n")]);
    let report = folder.report("train -s 3 -v 9 --time when d.csv", 0);
    assert_eq!((&report["split"], &report["fold_sizes"]), (&json!("time"), &json!([1, 2, 1])));
    assert_contains(&report["warnings"], "4 distinct times");
    let report = folder.report("train -s 3 -p 0 -v 2 --time t n.csv", 0);
    assert_near(&report["mean_squared_error"], &[4.5]);
}

#[test]
fn the_first_block_counts_in_no_score() {
    let rows: String = (1..=9).map(|x| format!("{} 1:{x}\n", 2 * x)).collect();
    let folder = Folder::with(&[("d.svm", &rows)]);
    let args = "train -s 3 -t 0 -c 100 -p 0 -v 2 --in-order d.svm";
    let report = folder.report(args, 0);
    assert_near(&report["squared_correlation"], &[1.0]);
    assert_near(&report["mean_squared_error"], &[0.0]);
    assert_contains(folder.run(args).out, "2 folds in time order, which predict the last 6 rows");
    folder.refuses("train -v 2 --group 1 d.svm", "only a table");
    assert_eq!(folder.run("train -v 2 --in-order --group 1 d.svm").code, Some(2));
}

#[test]
fn a_time_that_cannot_be_ordered_is_refused_by_its_line() {
    for cell in ["01/02/2024", "2024-13-01", "2024-01-02 9:30 PM", "7", ""] {
        let table = format!("t,x,y\n2024-01-01,1,1\n{cell},2,2\n2024-01-03,3,3\n");
        let folder = Folder::with(&[("d.csv", &table)]);
        folder.refuses("train -s 3 -v 2 --time t d.csv", "line 3");
        if cell.is_empty() {
            let report = folder.report("train -s 3 -v 2 --time t --missing mean d.csv", 0);
            assert_eq!(report["fold_sizes"], json!([1]));
        }
    }
}

#[test]
fn a_date_must_exist_and_a_zone_may_lack_its_colon() {
    // The second row is ten minutes before the first, so it is the one that is never predicted.
    let zoned = "when,x,y\n2024-02-29T00:00+0000,0,5\n2024-02-29T00:00+0010,0,1\n2024-12-31T00:00+0100,0,5\n";
    let folder = Folder::with(&[("d.csv", zoned), ("e.csv", &zoned.replace("2024-02", "2023-02"))]);
    let report = folder.report("train -s 3 -p 0 -v 2 --time when d.csv", 0);
    assert_near(&report["mae"], &[3.0]);
    folder.refuses("train -s 3 -v 2 --time when e.csv", "2023-02-29");
}
