//! Files as other programs write them, from `files/faults`.

use serde_json::{Value, json};

use crate::folder::{Folder, assert_contains, assert_near, each};

pub fn samples() -> Folder {
    let folder = Folder::with(&[]);
    let samples = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/command/files/faults");
    for entry in std::fs::read_dir(samples).unwrap().map(Result::unwrap) {
        std::fs::copy(entry.path(), folder.path(entry.file_name().to_str().unwrap())).unwrap();
    }
    folder
}

/// The machines that training gives.
fn machines(folder: &Folder, args: &str) -> Value {
    folder.report(&format!("train {args} m.json"), 0)["machines"].clone()
}

#[test]
fn a_comment_may_be_in_another_encoding() {
    assert_near(&samples().report("solve latin1.mps", 0)["objective"], &[-4.0]);
}

#[test]
fn a_one_class_machine_learns_from_every_column_and_is_scored_by_a_label() {
    let folder = samples();
    assert_eq!(folder.report("train -s 2 -n 0.05 --scale sensors.csv m.json", 0)["features"], 3);
    assert_eq!(folder.run("predict sensors-new.csv m.json").out, "1\n-1\n");
    folder.write("bare.csv", "0,0,0,1\n0,0,500,-1\n");
    for args in ["--label ok sensors-labelled.csv", "--label 4 bare.csv"] {
        assert_contains(folder.run(&format!("predict {args} m.json")).out, "100% (2/2)");
    }
    assert_eq!(folder.report("train -s 2 sensors-labelled.csv m.json", 0)["features"], 3);
}

#[test]
fn an_empty_row_keeps_its_place_among_the_predictions() {
    let folder = samples();
    folder.report("train ok.csv m.json", 0);
    folder.report("predict ok.csv m.json all", 0);
    let (all, run) = (folder.read("all"), folder.run("predict blankrow.csv m.json"));
    let mut expected: Vec<_> = all.lines().collect();
    expected[5] = "NA";
    assert_eq!(run.out.lines().collect::<Vec<_>>(), expected);
    assert_contains(run.err, "an empty row is skipped: line 7");
    assert_eq!(folder.report("predict blankrow.csv m.json", 0)["skipped_lines"], json!([7]));
}

#[test]
fn a_header_of_numbers_is_never_taken_for_data() {
    let folder = samples();
    folder.refuses("train years.csv", "give --header");
    folder.write("amounts.csv", "2021,2022,2023\n1.5,2,7\n3,1,8\n");
    folder.refuses("train amounts.csv", "give --header");
    assert_eq!(machines(&folder, "ok.csv"), machines(&folder, "--header years.csv"));
    folder.write("new.csv", "2023,2022\n1.7,0.6\n");
    assert_eq!(folder.run("predict new.csv m.json").out, "yes\n");
}

#[test]
fn codes_for_classes_come_out_as_written() {
    let folder = samples();
    assert_eq!(folder.report("train zerolabel.csv m.json", 0)["classes"], json!(["007", "010"]));
    folder.write(
        "resaved.csv",
        &folder.read("zerolabel.csv").replace(",007", ",7").replace(",010", ",10"),
    );
    let confusion =
        |name: &str| folder.report(&format!("predict {name} m.json"), 0)["confusion"].clone();
    assert_eq!(confusion("resaved.csv"), confusion("zerolabel.csv"));
    folder.report("train -s 3 zerolabel.csv m.json", 0);
    assert_near(&folder.report("train zerolabel.csv libsvm.model", 0)["classes"], &[10.0, 7.0]);
}

#[test]
fn a_category_is_the_same_with_a_final_point_zero() {
    let folder = samples();
    folder.report("train --text dep cat.csv m.json", 0);
    let [plain, float] = ["cat.csv", "cat-float.csv"]
        .map(|name| folder.report(&format!("predict --decision-values {name} m.json"), 0));
    assert_eq!(
        (&float["decision_values"], &float["warnings"]),
        (&plain["decision_values"], &json!([]))
    );
}

#[test]
fn ranges_and_codes_are_text_without_a_warning() {
    let folder = samples();
    for (name, columns) in [("bands.csv", 2), ("single-quoted-ranges.csv", 2), ("codes.csv", 1)] {
        let report = folder.report(&format!("train {name}"), 0);
        assert_eq!(report["text_columns"].as_array().unwrap().len(), columns, "{name}");
        assert_eq!(report["warnings"], json!([]), "{name}");
    }
}

#[test]
fn one_refusal_lists_every_doubtful_column() {
    let rows =
        "day,cost,kids,x,y\n2024-01-31,$5,1,,a\n2024-02-01,$6,3+,NA,b\n2024-02-02,$7,2,1,b\n";
    let folder = Folder::with(&[("d.csv", rows)]);
    for part in [
        "(\"day\")",
        "(\"cost\")",
        "line 3: column 3 (\"kids\")",
        "--text 1,3 ",
        "2 cells in 2 rows",
    ] {
        folder.refuses("train d.csv", part);
    }
    assert_eq!(folder.report("train --text 1,2,3 --missing mean d.csv", 0)["features"], 10);
}

#[test]
fn a_refusal_offers_only_the_ways_out_that_suit_the_column() {
    let folder = Folder::with(&[
        ("prices.csv", "x,price\n1,\"$1,200\"\n2,$950\n"),
        ("numbers.csv", "x,y\n1,1\n2,1\n3,0\n4,0\n"),
        ("truths.csv", "x,y\n1,True\n2,True\n3,False\n4,False\n"),
        ("word.csv", "x,y\n1,1\nmany,0\n"),
    ]);
    folder.report("train numbers.csv m.json", 0);
    for (args, advice) in [
        ("train --label x prices.csv", "remove the \"$\" and any thousands separators"),
        ("train -s 3 prices.csv", "--label chooses another column"),
        ("predict truths.csv m.json", "write True and False as numbers"),
        ("predict truths.csv m.json", "--ignore 2"),
        ("predict word.csv m.json", "the model needs numbers"),
    ] {
        let error = folder.report(args, 2)["error"].as_str().unwrap().to_owned();
        assert_contains(&error, advice);
        assert!(!error.contains("--text"), "{error}");
    }
    folder.report("predict --ignore 2 truths.csv m.json", 0);
}

#[test]
fn true_and_false_are_classes_and_not_numbers() {
    let folder = Folder::with(&[
        ("truths.csv", "x,y\n1,True\n2,True\n3,False\n4,False\n"),
        ("numbers.csv", "x,y\n1,1\n2,1\n3,0\n4,0\n"),
    ]);
    folder.refuses("train -s 3 truths.csv", "such as \"False\"; -s 0 classifies them");
    folder.report("train truths.csv m.json", 0);
    assert_eq!(folder.report("predict truths.csv m.json", 0)["warnings"], json!([]));
    assert_contains(folder.run("predict numbers.csv m.json").err, "no label is one of the model's");
}

#[test]
fn tables_from_r_numpy_and_instruments_are_the_clean_one() {
    let folder = samples();
    let clean = folder.read("ok.csv");
    let quoted = |(at, line): (usize, &str)| {
        let name = if at == 0 { String::new() } else { format!("\"{at}\" ") };
        name + &line.replace(',', " ").replace("no", "\"no\"") + "\n"
    };
    folder.write("write-table.csv", &clean.lines().enumerate().map(quoted).collect::<String>());
    folder.write("savetxt.csv", &format!("# made by hand\n# {clean}"));
    folder.write("long.csv", &("# a note; with; semicolons\n".repeat(150) + &clean));
    folder.write("titled.csv", &format!("Report\n\n{}", folder.read("comments.csv")));
    folder.write("aligned.csv", &clean.replace(',', "   ").replace('\n', " \n  "));
    let expected = machines(&folder, "ok.csv");
    for name in [
        "r-table.tsv",
        "comments.csv",
        "write-table.csv",
        "savetxt.csv",
        "long.csv",
        "aligned.csv",
        "titled.csv",
    ] {
        assert_eq!(machines(&folder, name), expected, "{name}");
    }
    let report = folder.report("train --format table spaces.data", 0);
    assert_eq!((&report["rows"], &report["features"]), (&json!(4), &json!(2)));
}

#[test]
fn another_encoding_is_read_when_it_is_named() {
    let folder = samples();
    folder.refuses("train cp1252.csv", "--encoding windows-1252");
    let report = folder.report("train -t 0 --encoding windows-1252 cp1252.csv", 0);
    assert_contains(each(&report["machines"][0]["w"], "feature"), "city=Zürich");
}

#[test]
fn other_formats_are_named_with_the_way_out() {
    let folder = samples();
    folder.write("linear.model", "solver_type L2R_L2LOSS_SVC_DUAL\nnr_class 2\nw\n");
    folder.refuses("train small.arff", "ARFF format; save the lines after @data");
    folder.refuses("train --format table small.arff", "ARFF");
    folder.refuses("train four.svm.bz2", "run bunzip2");
    folder.refuses("predict ok.csv linear.model", "a LIBLINEAR model; predict with");
}

#[test]
fn numbers_are_taken_as_libsvm_takes_them() {
    let folder = Folder::with(&[("d", "1 1: 0.5\n-1 1:\t2\n"), ("cut", "1 1: 2:3\n")]);
    assert_eq!(folder.run("scale -l -.5 -u -.25 -y -.5 .5 d").out, "0.5 1:-0.5 \n-0.5 1:-0.25 \n");
    folder.refuses("scale -o out cut", "not a finite number");
}

#[test]
fn a_table_saved_again_by_windows_or_a_spreadsheet_gives_the_same_model() {
    let original = include_str!("../../../../data/pumps.csv")
        .replace("quarry", "carrière")
        .replace("Quarry", "Carrière");
    let windows = original.replace('\n', "\r\n");
    let tabs = format!("\u{feff}{}", windows.replace(';', "\t"));
    let commas = windows.replace(',', ".").replace(';', ",");
    let quoted: String =
        original.lines().map(|line| format!("\"{}\"\r", line.replace(';', "\",\""))).collect();
    let copies: [(Vec<u8>, &str); 6] = [
        (original.clone().into(), ""),
        (format!("\u{feff}{windows}").into(), ""),
        (tabs.encode_utf16().flat_map(u16::to_le_bytes).collect(), ""),
        (commas.chars().map(|letter| letter as u8).collect(), "--encoding cp1252"),
        (
            format!("sep=,\r\n{}", commas.replace("n/a", "#N/A").replace("\r\n", ",,\r\n")).into(),
            "",
        ),
        (quoted.into(), ""),
    ];
    let folder = Folder::with(&[]);
    let models = copies.map(|(bytes, options)| {
        std::fs::write(folder.path("d.csv"), bytes).unwrap();
        folder.report(
            &format!("train --scale --missing mean --ignore pump {options} d.csv m.json"),
            0,
        );
        folder.read("m.json")
    });
    assert!(models.iter().all(|model| *model == models[0]));
}
