use svm::Features;
use svm::io::{DataFile, Error, Input, ModelFile, ModelFormat, ReadOptions};

use crate::folder::{Folder, TEXTBOOK, assert_contains, dense};

/// Classes 30, 10 and 20, whose machines are x − 1, 2y − 2 and 1.5x − 3.
const THREE_CLASSES: &str = "svm_type c_svc\nkernel_type linear\nnr_class 3\ntotal_sv 3\nrho 1 2 3\nlabel 30 10 20\nnr_sv 1 1 1\nSV\n\
    1 2 1:1 2:1 \n-1 0.5 2:1 \n-1 -0.25 1:2 \n";

fn data(text: &str) -> Result<DataFile, Error> {
    DataFile::read(Input::new(text.as_bytes()), &ReadOptions::default())
}

fn model(text: &str) -> Result<ModelFile, Error> {
    ModelFile::read(Input::new(text.as_bytes()), ModelFormat::Libsvm)
}

#[test]
fn extras_do_not_change_the_data() {
    let variants = [
        "\u{feff}# three points\r\n+1 qid:1 1:3 2:3 # note 9:9\r\n\r\n1.0\t1:4e0\t2:3 \r\n-1 1:1 2:1",
        "1 2:3 1:3\r1 2:3 1:4\r-1 2:1 1:1\r",
        "1 0:3 1:3\n1 0:4 1:3\n-1 0:1 1:1\n",
    ];
    for text in variants {
        let file = data(text).unwrap();
        assert_eq!(dense(file.data.features()), [[3.0, 3.0], [4.0, 3.0], [1.0, 1.0]]);
        assert_eq!(file.data.labels(), [1.0, 1.0, -1.0]);
    }
    assert_eq!(data(variants[0]).unwrap().lines, [2, 4, 5]);
}

#[test]
fn faults_in_data_name_their_line() {
    let faults = [
        ("1 1:3\n1 1:nan\n", "line 2: \"nan\" is not a finite number"),
        ("1 1:3\n\n-1 1 1\n", "line 3: expected index:value"),
        ("1 2:3 1:1 2:4\n", "line 1: the index 2 appears twice"),
        ("1 4294967296:1\n", "from 0 to 4294967295"),
        ("1:3 2:3\n", "must start with a label"),
        ("1,3,3\n", "a table must be named *.csv"),
        ("width\theight\n3\t3\n", "a table must be named *.csv"),
        ("1 1:3,5\n", "\"3,5\" is not a finite number with a decimal point"),
        ("# nothing\n", "no rows"),
    ];
    for (text, cause) in faults {
        assert_contains(data(text).unwrap_err(), cause);
    }
}

#[test]
fn an_index_means_the_same_feature_in_training_and_prediction() {
    let one_based = model(THREE_CLASSES).unwrap();
    let read = |text: &str| one_based.read_data(Input::new(text.as_bytes()), &Default::default());
    assert_eq!(dense(read("0 1:5\n").unwrap().data.features()), [[5.0, 0.0]]);
    assert_contains(
        read("0 1:5\n0 0:7 1:5\n").unwrap_err(),
        "line 2: the model's indices count from 1",
    );

    let zero_based = model(&THREE_CLASSES.replace(" 1:", " 0:").replace(" 2:", " 1:")).unwrap();
    let read = |text: &str| zero_based.read_data(Input::new(text.as_bytes()), &Default::default());
    assert_eq!(dense(read("0 1:5\n").unwrap().data.features()), [[0.0, 5.0]]);
    assert_contains(read("0 1:7 2:5\n").unwrap_err(), "these seem to count from 1");
    assert_eq!(dense(read("0 0:0 1:7 2:5\n").unwrap().data.features()), [[0.0, 7.0, 5.0]]);
}

#[test]
fn a_model_has_libsvms_layout() {
    let file = model(THREE_CLASSES).unwrap();
    let point = Features::from_rows(&[[10.0, 100.0]]).unwrap();
    assert_eq!(file.model.decision_values(&point).unwrap(), [9.0, 198.0, 42.0]);
    let mut text = Vec::new();
    file.write(&mut text, ModelFormat::Libsvm).unwrap();
    assert_eq!(String::from_utf8(text).unwrap(), THREE_CLASSES);
}

#[test]
fn the_class_seen_first_is_positive_in_the_file() {
    let folder = Folder::with(&[("d", "0 1:1 2:1\n1 1:3 2:3\n1 1:4 2:3\n")]);
    folder.report("train -t 0 --hard-margin d", 0);
    let text = folder.read("d.model");
    assert_contains(&text, "label 0 1\n");
    let rho: f64 =
        text.lines().find_map(|line| line.strip_prefix("rho ")).unwrap().parse().unwrap();
    assert!((rho + 2.0).abs() < 1e-9, "{rho}");
}

#[test]
fn inconsistent_counts_are_errors() {
    let faults = [
        ("nr_class 3", "nr_class 60000", "line 6: label has 3 values, and needs 60000"),
        ("nr_class 3", "nr_class 0", "line 3"),
        ("total_sv 3", "total_sv 99999999999999", "nr_sv adds up to 3"),
        ("rho 1 2 3", "rho 1 2", "line 5: rho has 2 values, and needs 3"),
        ("-1 -0.25 1:2 \n", "", "it has 2 of its 3 support vectors"),
        ("1:2 \n", "1:2 \n1 1\n", "line 12: there are more support vectors"),
        ("-1 0.5", "-1", "line 10: a support vector needs 2 coefficients"),
        ("linear", "rbf", "the header has no gamma"),
        ("label 30 10 20", "label 30 10 10", "not finite and distinct"),
    ];
    for (old, new, cause) in faults {
        assert_contains(model(&THREE_CLASSES.replace(old, new)).unwrap_err(), cause);
    }
}

#[test]
fn scale_saves_and_restores_ranges() {
    let folder = Folder::with(&[
        ("train", "2 1:10 2:5 3:4\n4 1:30 2:5\n"),
        ("test", "3 1:40 4:1\n3 1:20 3:1\n"),
    ]);
    assert_eq!(
        folder.run("scale -l -1 -u 1 -y -2 2 -s ranges train").out,
        "-2 1:-1 3:1 \n2 1:1 3:-1 \n"
    );
    assert_eq!(folder.read("ranges"), "y\n-2 2\n2 4\nx\n-1 1\n1 10 30\n3 0 4\n");
    let run = folder.run("scale -l 0 -r ranges test");
    assert_eq!(run.out, "0 1:2 3:-1 \n0 3:-0.5 \n");
    assert_contains(run.err, "lacks the indices 4");
    folder.refuses("scale -l 1 -u 0 train -o out", "the lower limit 1");
    folder.write("ranges", "x\n-1 1\n1 0 1e-320\n");
    folder.refuses("scale -r ranges test -o out", "line 1 of the data overflows");
    folder.write("ranges", "x\n-1 1\n1 10\n");
    folder.refuses("scale -r ranges test -o out", "ranges: line 3");
}

#[test]
fn scale_refuses_data_that_counts_its_indices_differently() {
    let folder = Folder::with(&[
        ("from0", "1 0:10 1:4\n2 0:30 1:2\n"),
        ("from1", "1 1:10 2:4\n2 1:30 2:2\n"),
        ("row0", "1 0:20 1:3\n"),
        ("row1", "1 1:20 2:3\n"),
        ("constant_ends", "1 0:1 1:10 2:4\n2 0:1 1:30 2:4\n"),
    ]);
    folder.run("scale -s ranges0 from0");
    folder.run("scale -s ranges1 from1");
    for (from0, from1) in [("from0", "from1"), ("row0", "row1")] {
        folder.refuses(&format!("scale -r ranges1 {from0} -o out"), "count from 1, not 0");
        folder.refuses(&format!("scale -r ranges0 {from1} -o out"), "seem to count from 1");
    }
    assert_eq!(folder.run("scale -r ranges0 from0").out, "1 0:-1 1:1 \n2 0:1 1:-1 \n");

    folder.run("scale -s ends constant_ends");
    assert_eq!(folder.run("scale -r ends constant_ends").out, "1 1:-1 \n2 1:1 \n");
    assert_eq!(folder.run("scale -r ends row1").out, "1 \n");
}

#[test]
fn a_libsvm_model_counts_from_zero_though_no_support_vector_shows_it() {
    let folder = Folder::with(&[
        ("train", "1 1:1\n-1 1:-1\n1 0:1 1:5\n-1 1:-5 2:1\n"),
        ("last", "-1 1:-5 2:1\n"),
    ]);
    folder.run("train -t 0 train out.model");
    for (data, labels) in [("train", "1\n-1\n1\n-1\n"), ("last", "-1\n")] {
        assert_eq!(folder.run(&format!("predict {data} out.model -")).out, labels);
    }
}

#[test]
fn precomputed_rows_may_be_reordered() {
    let folder = Folder::with(&[
        ("k", "-1 0:3 1:6 2:7 3:2\n1 0:1 1:18 2:21 3:6\n"),
        ("test", "1 0:? 1:21 2:25 3:7\n"),
        ("d", TEXTBOOK),
    ]);
    folder.report("train -t 4 -c 10 k", 0);
    assert_contains(folder.read("k.model"), " 0:3 \n");
    crate::folder::assert_near(
        &folder.report("predict --decision-values test k.model", 0)["decision_values"][0],
        &[1.5],
    );
    folder.refuses("train -t 4 d", "line 1: a precomputed kernel's row must start with 0:s");
}

#[test]
fn a_model_of_one_class_predicts_that_class() {
    let model = "svm_type c_svc\nkernel_type rbf\ngamma 1\nnr_class 1\ntotal_sv 0\nrho\nlabel 7\nnr_sv 0\nSV\n";
    let folder = Folder::with(&[("m", model), ("d", "7 1:1\n2 1:0\n")]);
    assert_eq!(folder.report("predict d m out", 0)["correct"], 1);
    assert_eq!(folder.read("out"), "7\n7\n");
    assert_eq!(folder.report("inspect m d", 0)["support_vectors"], 0);
}
