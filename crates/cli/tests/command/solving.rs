use serde_json::json;

use crate::folder::{Folder, assert_contains, assert_near, each};
use crate::problem_formats::EXAMPLE;

const INFEASIBLE: &str = r#"{"q": [0, 0], "A": [[1, 0], [0, 1]], "l": [3, 0], "lb": [null, null], "ub": [1, null],
    "variables": ["supply", "spare"], "rows": ["demand", "harmless"]}"#;

#[test]
fn the_named_back_end_finds_the_known_optimum() {
    let folder = Folder::with(&[("p.QPS", EXAMPLE)]);
    for backend in ["interior-point", "active-set"] {
        let report = folder.report(
            &format!("solve --threads 1 p.QPS --backend {backend} --repeat 2 --eps-abs 1e-9"),
            0,
        );
        assert_eq!((&report["status"], &report["backend"]), (&json!("optimal"), &json!(backend)));
        assert_near(&report["objective"], &[8.371875]);
        assert_near(&report["x"], &[0.7625, 0.475]);
        assert_near(&report["y"], &[-4.275, 0.0]);
        assert_near(&report["z"], &[0.0, 0.0]);
    }
}

#[test]
fn a_maximum_is_reported_with_its_own_sign() {
    let folder = Folder::with(&[("p.json", r#"{"sense": "max", "P": [[-2]], "q": [6], "c": 1}"#)]);
    assert_near(&folder.report("solve p.json", 0)["objective"], &[10.0]);
}

#[test]
fn the_log_and_the_saved_solution_carry_names() {
    let folder =
        Folder::with(&[("p.json", r#"{"P": [[2]], "q": [-6], "ub": [1], "variables": ["=1+1"]}"#)]);
    let run = folder.run("solve p.json --log --backend interior-point -o solution.csv");
    assert_contains(run.err, "1  interior-point");
    assert_contains(run.out, "=1+1");
    assert_contains(folder.read("solution.csv"), "kind,name,value,multiplier\nvariable,'=1+1,");
}

#[test]
fn the_log_has_one_true_line_for_each_iteration_and_then_the_attempts() {
    // The most of 10 + x + 2y on the simplex is 12.
    let lp = "Maximize\n obj: x + 2 y + 10\nSubject To\n sum: x + y <= 1\nEnd\n";
    let folder = Folder::with(&[("p.lp", lp)]);
    for backend in ["interior-point", "active-set", "conjugate-gradient"] {
        let report = folder.report(&format!("solve p.lp --backend {backend}"), 0);
        let log = folder.run(&format!("solve p.lp --log --backend {backend}")).err;
        let lines = log.lines().map(|line| Vec::from_iter(line.split_whitespace()));
        let numbered = Vec::from_iter(lines.filter(|words| words[0].parse::<u64>().is_ok()));
        let numbers = numbered.iter().map(|words| words[0].parse::<u64>().unwrap());
        assert!(numbers.eq(1..=report["iterations"].as_u64().unwrap()), "{log}");
        let last: f64 = numbered[numbered.len() - 1][2].parse().unwrap();
        assert!((last - 12.0).abs() < 1e-5, "{log}");
        assert_eq!(report["attempts"][0]["backend"], backend);
        assert_contains(log, "solved after");
    }
}

#[test]
fn a_conflict_is_named() {
    let folder = Folder::with(&[
        ("p.json", INFEASIBLE),
        ("crossed.json", r#"{"q": [0], "lb": [2], "ub": [1]}"#),
    ]);
    let report = folder.report("solve p.json", 1);
    let mut names = each(&report["conflict"], "name").as_array().unwrap().clone();
    names.sort_by_key(ToString::to_string);
    assert_eq!(
        (&report["status"], names),
        (&json!("infeasible"), vec![json!("demand"), json!("supply")])
    );
    assert_contains(folder.run("solve p.json").out, "demand  ≥ 3");
    assert_contains(folder.run("solve crossed.json").out, "x0    ≥ 2 and ≤ 1");
}

#[test]
fn a_conflict_is_reduced_and_relaxed_on_request() {
    // Two separate conflicts. A row's limit would have to move twice as far as its variable's.
    let two =
        r#"{"q": [0, 0], "A": [[2, 0], [0, 2]], "l": [6, 4], "lb": [null, null], "ub": [1, 1]}"#;
    let folder = Folder::with(&[("p.json", two)]);
    let report = folder.report("solve p.json --backend interior-point --irreducible --relax", 1);
    assert_eq!(report["conflict"].as_array().unwrap().len(), 2);
    assert_eq!(each(&report["relaxation"], "name"), json!(["x0", "x1"]));
    assert_near(&each(&report["relaxation"], "to"), &[3.0, 2.0]);
    assert_contains(folder.run("solve p.json --relax").out, "≤ 1   ≤ 3");
}

#[test]
fn other_outcomes_have_their_status_and_exit() {
    let folder = Folder::with(&[
        ("ray.json", r#"{"q": [-1], "lb": [0]}"#),
        ("saddle.json", r#"{"P": [[-1]], "q": [0]}"#),
        ("p.qps", EXAMPLE),
    ]);
    assert_eq!(folder.report("solve ray.json", 1)["status"], "unbounded");
    assert_eq!(folder.report("solve saddle.json", 2)["status"], "not-convex");
    assert_eq!(
        folder.report("solve p.qps --backend interior-point --time-limit 0", 1)["status"],
        "time-limit"
    );
    folder.refuses("solve p.qps --backend simplex", "invalid value 'simplex'");
    folder.refuses("solve absent.qps", "absent.qps");
}

#[test]
fn compare_counts_verdicts_and_carries_on_past_a_bad_file() {
    let folder = Folder::with(&[("p.qps", EXAMPLE), ("i.json", INFEASIBLE), ("bad.qps", "ROWS\n")]);
    let report = folder.report("compare bad.qps p.qps i.json", 2);
    assert_contains(&report["error"], "bad.qps: line 1");
    assert_near(&each(&report["problems"][1]["runs"], "objective"), &[8.371875; 3]);
    assert_eq!(each(&report["totals"], "solved"), json!([2, 2, 2]));
    assert_contains(
        folder.run("compare p.qps i.json --backends active-set").out,
        "active-set  2/2     1.00×",
    );
}

#[test]
fn convert_keeps_the_problem() {
    let folder = Folder::with(&[("p.qps", EXAMPLE)]);
    folder.report("convert p.qps p.json.gz", 0);
    assert_near(&folder.report("solve p.json.gz", 0)["objective"], &[8.371875]);
}

#[test]
fn a_comment_may_give_the_sense_and_a_column_may_be_called_name() {
    let text = "*SENSE:Maximize\nNAME\nROWS\nN obj\nL c\nCOLUMNS\nx obj 1 c 1\nname obj 2 c 1\nRHS\nrhs c 4\nENDATA\n";
    let report = Folder::with(&[("p.mps", text)]).report("solve p.mps", 0);
    assert_near(&report["objective"], &[8.0]);
    assert_near(&report["x"], &[0.0, 4.0]);
}

#[test]
fn a_name_that_would_be_misread_is_not_written_as_qps() {
    let folder = Folder::with(&[]);
    let write = |variable: &str, row: &str| {
        let names = format!(r#""variables": ["{variable}"], "rows": ["{row}"]"#);
        folder
            .write("p.json", &format!(r#"{{"q": [1], "A": [[0]], "u": [0], "lb": [0], {names}}}"#));
    };
    folder.write("p.json", r#"{"q": [], "A": [[]], "u": [0], "rows": ["c $d"]}"#);
    folder.refuses("convert p.json p.qps", "would be misread");
    write("x c 1", "c");
    folder.refuses("convert p.json p.qps", "would be misread");
    write("x 1", "row 1");
    folder.report("convert p.json p.qps", 0);
    assert_eq!(folder.report("solve p.qps", 0)["variables"][0], "x 1");
}

#[test]
fn a_refusal_of_a_saddle_says_how_far_it_is_from_convex_and_names_the_flag() {
    let folder = Folder::with(&[("p.json", r#"{"P": [[1, 251], [251, 1]], "q": [0, 0]}"#)]);
    let report = folder.report("solve p.json --no-presolve", 2);
    assert_eq!(report["status"], "not-convex");
    for part in ["least eigenvalue is about -2.", "use --assume-convex"] {
        assert_contains(report["error"].as_str().unwrap(), part);
    }
}

#[test]
fn a_memory_limit_leaves_the_back_end_that_fits() {
    let row = |i| (0..300).map(|j| if i == j { 1.001 } else { 0.001 }).collect::<Vec<_>>();
    let p: Vec<_> = (0..300).map(row).collect();
    let problem = json!({"P": p, "q": vec![-1; 300], "lb": vec![0; 300], "ub": vec![0.5; 300]});
    let folder = Folder::with(&[("p.json", &problem.to_string())]);
    assert_near(&folder.report("solve p.json --memory-limit 1", 0)["x"], &[0.5; 300]);
}
