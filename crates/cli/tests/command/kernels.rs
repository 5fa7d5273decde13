//! The kernels that LIBSVM lacks.

use crate::folder::{Folder, IRIS, assert_contains, assert_near};

const COUNTS: &str = "1 1:4\n-1 2:4\n";

#[test]
fn each_is_trained_tuned_saved_and_inspected() {
    let folder = Folder::with(&[("iris.csv", IRIS)]);
    for kernel in ["laplacian", "chi2", "intersection", "tanimoto"] {
        let tuned = folder.report(&format!("tune -t {kernel} iris.csv m.json"), 0);
        assert!(tuned["best"]["score"].as_f64().unwrap() > 0.92, "{tuned}");
        assert_eq!(tuned["kernel"]["type"], kernel);
        assert_contains(folder.run("inspect m.json").out, &format!("{kernel} kernel"));
        assert!(folder.report("predict iris.csv m.json", 0)["accuracy"].as_f64().unwrap() > 0.92);
    }
}

#[test]
fn gamma_follows_the_kernels_distance_by_default() {
    let folder = Folder::with(&[("d.svm", COUNTS)]);
    for (flags, gamma) in [("laplacian", 0.25), ("chi2", 0.375), ("chi2 -g auto", 0.5)] {
        let report = folder.report(&format!("train -t {flags} d.svm"), 0);
        assert_near(&report["kernel"]["gamma"], &[gamma]);
        assert_eq!(report["model"], "d.svm.model.json");
    }
}

#[test]
fn what_a_kernel_or_a_format_cannot_take_is_refused() {
    let folder = Folder::with(&[("d.svm", COUNTS), ("bad.svm", "1 1:4\n\n-1 2:-4\n")]);
    folder.refuses("train -t tanimoto d.svm m.model", "-t tanimoto; name the model *.json");
    folder.refuses("train -t chi2 --scale d.svm", "--scale centres the features, but the chi2");
    folder.report("train -t intersection d.svm m.json", 0);
    for command in ["train -t intersection", "tune -t intersection", "predict"] {
        folder.refuses(
            &format!("{command} bad.svm m.json"),
            "line 3: feature \"2\" is -4.0, but the intersection kernel takes no negative values",
        );
    }
    folder.write("m.json", &folder.read("m.json").replace("4.0", "-4.0"));
    folder.refuses("predict d.svm m.json", "among its support vectors");
}

#[test]
fn a_picture_stays_inside_the_kernels_domain() {
    let folder = Folder::with(&[("d.svm", COUNTS), ("line.svm", "0 1:0\n2 1:1\n3 1:4\n")]);
    folder.report("train -t chi2 -s 3 line.svm m.json", 0);
    assert_eq!(folder.report("plot m.json line.svm p.svg", 0)["picture"], "curve");
    folder.report("train -t chi2 d.svm m.json", 0);
    assert_eq!(folder.report("plot m.json d.svm p.svg", 0)["picture"], "boundary");
}
