use svm::io::{DataFile, DataFormat, DecimalMark, Error, Input, ReadOptions};

use crate::folder::{Folder, assert_contains, dense};

const CLEAN: &str =
    "size,colour,mass,fruit\n1.5,red,1200,apple\n-2.25,green,30,梨\n4,red,7,apple\n";

fn options() -> ReadOptions {
    ReadOptions::default().format(DataFormat::Table)
}

fn read(text: impl AsRef<[u8]>, options: &ReadOptions) -> Result<DataFile, Error> {
    DataFile::read(Input::new(text.as_ref()), options)
}

#[test]
fn text_becomes_indicators_and_classes() {
    let file = read(CLEAN, &options()).unwrap();
    assert_eq!(
        dense(file.data.features()),
        [[1.5, 0.0, 1.0, 1200.0], [-2.25, 1.0, 0.0, 30.0], [4.0, 0.0, 1.0, 7.0]]
    );
    assert_eq!(
        [0, 1, 2, 3].map(file.schema.feature_names()),
        ["size", "colour=green", "colour=red", "mass"]
    );
    assert_eq!((file.data.labels(), &file.lines[..]), (&[0.0, 1.0, 0.0][..], &[2, 3, 4][..]));
    assert_eq!(file.schema.class_names, ["apple", "梨"]);
}

#[test]
fn a_table_as_people_save_it_is_the_clean_one() {
    let (header, body) = CLEAN.split_once('\n').unwrap();
    let variants = [
        body.to_owned(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " , ").replace("red", "\"red\""),
        CLEAN.replace(',', ";").replace('.', ",").replace("1200", "1.200"),
        body.replace(',', ";").replace('.', ","),
        CLEAN.replace("1200", "\"1,200\"").replace('-', "−"),
        CLEAN.replace('\n', ",\n,,,,\n \n"),
        CLEAN.replace("4,red,7,apple", "4,Red,7,Apple").replace("1.5,red", "1.5,RED"),
        CLEAN.replace("4,red,7,apple", "4,ｒｅｄ,7,ａｐｐｌｅ"),
        format!("Harvest\n\n{CLEAN}"),
        format!("Harvest,,,\nSaved on,2024-01-31,,\n,,,\n{CLEAN}"),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        format!("{CLEAN}{header}\n"),
        CLEAN
            .lines()
            .zip(["", "0", "1", "2"])
            .map(|(line, number)| format!("{number},{line}\n"))
            .collect(),
    ];
    let clean = read(CLEAN, &options()).unwrap().data;
    for variant in variants {
        assert_eq!(
            read(&variant, &options()).map(|file| file.data).map_err(|error| error.to_string()),
            Ok(clean.clone()),
            "{variant}"
        );
    }
    let utf16: Vec<u8> =
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(utf16, &options()).unwrap().data, clean);
}

#[test]
fn doubt_is_an_error_that_names_line_and_column() {
    let faults = [
        (CLEAN.replace(",30,", ",heavy,"), "line 3: column 3 (\"mass\") holds \"heavy\""),
        (
            CLEAN.replace(",30,", ",,").replace('\n', "\r\n\r\n"),
            "line 5: column 3 (\"mass\") is empty",
        ),
        (
            CLEAN.replace(",30,", ",NA,").replace(",7,", ",NA,"),
            "line 3: column 3 (\"mass\") holds \"NA\"",
        ),
        (
            CLEAN.replace(",30,", ",#DIV/0!,").replace(",7,", ",None,"),
            "line 3: column 3 (\"mass\") holds \"#DIV/0!\"",
        ),
        ("a\tb\n1.200\tx\n950\ty\n".into(), "line 2: \"1.200\" may have a decimal mark"),
        (CLEAN.replace("梨", ""), "line 3: column 4 (\"fruit\") is empty"),
        (CLEAN.replace(",30,", ",3,0,"), "line 3: the row has 5 cells"),
        (CLEAN.replace(",梨", ",\"梨"), "line 3: column 4 (\"fruit\") runs on over other rows"),
        (CLEAN.replace("mass", "size"), "two columns are named \"size\""),
        (
            "a;b\n1,234;x\n2;y\n".into(),
            "line 2: \"1,234\" may have a decimal mark or a thousands separator",
        ),
        (
            "day,y\n2024-01-31,1\n2024-02-01,2\n".into(),
            "line 2: column 1 (\"day\") holds \"2024-01-31\"",
        ),
        ("1,NA,1\n2,3,1\n4,5,0\n".into(), "line 1: column 2 holds numbers, but \"NA\" is not one"),
        ("0,1,2\n5,6,1\n7,8,0\n".into(), "line 1: the row counts 0, 1, 2"),
        ("a,b\n".into(), "a header but no rows"),
        ("\n".into(), "no rows"),
    ];
    for (text, cause) in faults {
        assert_contains(read(text, &options()).unwrap_err(), cause);
    }
    assert_contains(
        read(b"a,b\n1,caf\xe9\n", &options()).unwrap_err(),
        "line 2: this is not UTF-8",
    );
}

#[test]
fn options_choose_columns_and_settle_doubt() {
    let file = read(CLEAN, &options().label("COLOUR").weight("3").ignore("fruit")).unwrap();
    assert_eq!(dense(file.data.features()), [[1.5], [-2.25], [4.0]]);
    assert_eq!(
        (file.data.labels(), file.data.weights().unwrap()),
        (&[1.0, 0.0, 1.0][..], &[1200.0, 30.0, 7.0][..])
    );
    assert_contains(
        read(CLEAN, &options().label("kind")).unwrap_err(),
        "there is no column \"kind\"; the header has \"size\"",
    );

    let file = read(
        "0;1;2\n1,234;3;1\n5;4;0\n",
        &options().header(true).decimal_mark(DecimalMark::Comma).text("1"),
    )
    .unwrap();
    assert_eq!(dense(file.data.features()), [[1.234, 1.0, 0.0], [5.0, 0.0, 1.0]]);
}

#[test]
fn short_codes_keep_their_letter_case() {
    assert_eq!(
        read("1,Aa\n2,aa\n3,AA\n", &options()).unwrap().schema.class_names,
        ["AA", "Aa", "aa"]
    );
}

#[test]
fn an_accent_is_the_same_composed_or_not() {
    let file = read("1,café\n2,cafe\u{301}\n3,café\n4,thé\n", &options()).unwrap();
    assert_eq!(file.data.labels(), [0.0, 0.0, 0.0, 1.0]);
    assert_eq!(file.schema.label_named("the\u{301}"), Some(1.0));
}

#[test]
fn units_and_a_lone_label_draw_warnings() {
    let rows = "1.5 kg,yes\n2 kg,no\n3 kg,no\n".repeat(5);
    let file = read(format!("mass,y\n{rows}2 kg,noo\n"), &options()).unwrap();
    assert_eq!(
        file.warnings,
        [
            "column 1 (\"mass\") is read as categories; remove the unit \"kg\" to make it numbers",
            "only one row has the label \"noo\"; is it misspelt?",
        ]
    );
}

#[test]
fn standardising_counts_weights_and_spares_indicators() {
    let mut file =
        read("x,k,c,w,y\n10,5,a,1,1\n30,5,b,1,0\n1000,6,a,0,1\n", &options().weight("w")).unwrap();
    file.standardise().unwrap();
    let rounded: Vec<Vec<_>> = dense(file.data.features())
        .iter()
        .map(|row| row.iter().map(|x| (x * 1e9).round() / 1e9).collect())
        .collect();
    assert_eq!(rounded, [[-1.0, 0.0, 1.0, 0.0], [1.0, 0.0, 0.0, 1.0], [98.0, 1.0, 1.0, 0.0]]);
}

#[test]
fn dates_with_letters_unknown_labels_and_totals_draw_warnings() {
    let days: String = (10..20).map(|day| format!("{day}-Jan-24,yes\n{day}-Jan-24,no\n")).collect();
    let doubts = [
        (format!("day,y\n{days}"), "column 1 (\"day\") is read as 10 categories"),
        (format!("cost,y\n{}", days.replace("-Jan-24", " EUR")), "remove the unit \"EUR\""),
        ("x,y\n1,yes\n2,NA\n3,no\n".into(), "the label \"NA\" is taken for a class"),
        (
            "shop,x,y\nA,1,2\nB,3,4\nTotal,4,6\n".into(),
            "line 4: the row \"Total\" is taken for data",
        ),
    ];
    for (text, doubt) in doubts {
        assert_contains(read(text, &options()).unwrap().warnings.concat(), doubt);
    }
    assert!(read(format!("day,y\n{days}"), &options().text("day")).unwrap().warnings.is_empty());
}

#[test]
fn a_row_that_is_not_data_is_named_as_such() {
    let table = "shop,width,mass,y\nA,1,20,no\nB,3,40,yes\nA,5,60,no\n";
    let under_header = |row: &str| table.replacen('\n', &format!("\n{row}\n"), 1);
    for (text, cause) in [
        (format!("{table}Total,9,120,\n"), "line 5: the row \"Total\" seems to sum up the others"),
        (format!("{table}Grand total:,,120,\n"), "line 5: the row \"Grand total:\" seems to sum"),
        (format!("{table}Mean,3,40,\n"), "line 5: the row \"Mean\" seems to sum"),
        (format!("{table},9,120,\n"), "line 5: the row holds the totals of the others"),
        (format!("{table}Source: our survey,,,\n"), "\"Source: our survey\" seems to be a note"),
        (under_header(",cm,kg,"), "line 2: the row under the header seems to hold units"),
        (under_header("-,%,[m/s],-"), "units, such as \"%\"; remove it"),
        (under_header(",-,-,"), "units, such as \"-\""),
        (under_header("A,wide,,no"), "holds \"wide\", which is not a number"),
        (format!("{table}B,7,,yes\n"), "The table lacks 1 cell in 1 row"),
        (format!("{table}mean,1,2,no\nmean,1,,no\n"), "The table lacks 1 cell in 1 row"),
    ] {
        assert_contains(read(text, &options()).unwrap_err(), cause);
    }
}

#[test]
fn numbered_answers_are_neither_dates_nor_amounts() {
    let answers = ["Married", "Widowed", "Divorced", "Single", "Separated", "Marriage annulled"];
    for joint in [". ", ": ", " - ", ") ", " "] {
        let rows =
            answers.iter().zip(1..).map(|(name, at)| format!("{at}{joint}{name},{}\n", at % 2));
        let file = read(format!("status,y\n{}", rows.collect::<String>()), &options()).unwrap();
        assert_eq!((file.data.features().columns(), file.warnings), (6, vec![]), "{joint}");
    }
}

#[test]
fn a_list_of_labels_is_named_as_such() {
    let error = read("1 1:2\n1,3 1:4\n", &ReadOptions::default()).unwrap_err();
    assert_contains(error, "line 2: \"1,3\" is a list of labels");
    let file = read("x;y\n2;1\n4;1,3\n", &options().kind(svm::Kind::CSvc)).unwrap();
    assert_contains(file.warnings.concat(), "if it is a list of labels, --text 2");
}

#[test]
fn wide_digits_and_padding_are_read_and_other_oddities_are_explained() {
    let clean = read(CLEAN, &options()).unwrap().data;
    for variant in [CLEAN.replace("-2.25", "－２．２５"), CLEAN.replace("4,red", "4,red\0\0")]
    {
        assert_eq!(read(variant, &options()).unwrap().data, clean);
    }
    for negative in ["(2.25)", "2.25-"] {
        let error = read(CLEAN.replace("-2.25", negative), &options()).unwrap_err();
        assert_contains(error, "minus sign in front");
    }
    assert_contains(read("x,z,y\n1,,a\n2,,b\n", &options()).unwrap_err(), "has no values");
    let file = read(CLEAN.replace("7,apple", "7,apple."), &options()).unwrap();
    assert_contains(file.warnings.concat(), "both \"apple\" and \"apple.\"");
}

#[test]
fn a_line_of_only_a_null_byte_is_empty() {
    let folder = Folder::with(&[("d.csv", "\0\n1 2 1\n3 4 -1\n")]);
    assert_eq!(folder.report("train d.csv m.json", 0)["rows"], 2);
}
