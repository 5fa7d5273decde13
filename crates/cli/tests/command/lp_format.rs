use qp::io::{Format, ProblemFile, Sense};

use crate::folder::{Folder, assert_contains, assert_near};
use crate::problem_formats::{self, written};

const EXAMPLE: &str = include_str!("files/example.lp");
const INF: f64 = f64::INFINITY;

fn lp(text: &str) -> ProblemFile {
    ProblemFile::parse(text, Format::Lp).unwrap_or_else(|error| panic!("{error} in\n{text}"))
}

#[test]
fn spellings_mean_the_same_problem() {
    let qps = ProblemFile::parse(problem_formats::EXAMPLE, Format::Qps).unwrap();
    let spellings = [
        ("", ""),
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\n", " \\ a remark\n\n"),
        ("Minimize\n cost:", "MIN"),
        ("Minimize\n cost:", "minimise cost :"),
        ("Subject To", "s.t."),
        ("Subject To", "SUCH  THAT"),
        (" high", "Lazy Constraints\n high"),
        (" high", "Lazy Constraints 3\n high"),
        ("x <= 20", "0 <= x <= 20 0 <= y <= inf"),
        ("x <= 20", "y free x <= 20 y >= 0"),
        ("1.5 x - 2 y + [ 8 x ^2 + 4 x * y + 10 y ^2 ] / 2", "15e-1x-2.y+[8x^2+4x*y+10y^2]/2"),
        ("+ [ 8 x ^2 + 4 x * y + 10 y ^2 ] / 2", "- [ -4 x * x - y * x - x * y - 5 y ^ 2 ]"),
        ("2 x + y >= 2", "x + y\n + x - 1\n => 1"),
        ("2 x + y >= 2", "2 <= 2 x + y"),
        ("- x + 2 y <= 6", "-inf <= + - x + 2 y < 6"),
        ("\n high", " high"),
        ("x <= 20", "20 >= x >= 0\n y <= +Infinity"),
        ("x <= 20", "0 <= x\n x <= 20\n y <= 1e30"),
        ("End", "bin\ngen\nsemi\nsos\nEND"),
    ];
    for (old, new) in spellings {
        let text = EXAMPLE.replace(old, new).replace("EXAMPLE \\ a remark", "EXAMPLE");
        assert_eq!(written(&lp(&text), Format::Json), written(&qps, Format::Json), "{text}");
    }
}

#[test]
fn files_of_other_programs_have_their_optima() {
    let files = [
        (include_str!("files/small.lp"), -3.0),
        (include_str!("files/highs.lp"), 8.371875),
        (include_str!("files/gurobi.lp"), 8.371875),
        (include_str!("files/pyomo.lp"), 9.371875),
        (include_str!("files/pulp.lp"), 12.0),
    ];
    for (text, optimum) in files {
        let folder = Folder::with(&[("p.lp", text), ("unnamed", text)]);
        assert_near(&folder.report("solve p.lp", 0)["objective"], &[optimum]);
        assert_near(&folder.report("solve unnamed", 0)["objective"], &[optimum]);
    }
}

#[test]
fn bounds_and_unnamed_rows() {
    let file = lp(
        "max\n a + b + c\nst\n a >= 1\n c1: 1 <= b <= 2\nbounds\n a free\n b = 3\n c <= -1\n -1 <= d\nend",
    );
    assert_eq!(
        (file.sense, file.problem.linear_cost()),
        (Sense::Maximise, &[-1.0, -1.0, -1.0, 0.0][..])
    );
    assert_eq!(file.rows, ["c1_1", "c1"]);
    assert_eq!(file.problem.row_limits(), (&[1.0, 1.0][..], &[INF, 2.0][..]));
    assert_eq!(file.problem.bounds(), (&[-INF, 3.0, 0.0, -1.0][..], &[INF, 3.0, -1.0, INF][..]));
    assert_contains(&file.warnings[0], "line 9: \"c\" has a negative upper bound");
}

#[test]
fn names_may_start_with_digits_as_highs_writes_them() {
    let file = lp(
        "min\n +2 10 +3 1e5A + [ +4 10 * 10 ]/2\nst\n 7: +1 10 >= +1\nbounds\n 10 <= 5\n 1 <= 1e5A <= 2\nend",
    );
    assert_eq!((file.variables, file.rows), (vec!["10".into(), "1e5A".into()], vec!["7".into()]));
    assert_eq!(file.problem.bounds(), (&[0.0, 1.0][..], &[5.0, 2.0][..]));
    assert_contains(&file.warnings[0], "\"10\" starts like a number");
}

#[test]
fn what_is_ambiguous_or_not_a_qp_is_refused_by_line() {
    let faults = [
        ("End\n", "", "the file is truncated"),
        ("End", "Generals\n y\nEnd", "line 10: the variable \"y\" is integer"),
        ("End", "binary x\nEnd", "line 9: the variable \"x\" is binary"),
        ("End", "Semi-Continuous\n x\nEnd", "\"x\" is semi-continuous"),
        ("End", "SOS\n s1: S1:: x:1 y:2\nEnd", "line 9: this section holds special ordered sets"),
        ("End", "General Constraints\n g: y = ABS ( x )\nEnd", "nonlinear terms"),
        ("End", "End\n y <= 1", "line 10: expected nothing after End"),
        ("+ y >= 2", "+ [ y ^2 ] >= 2", "line 5: a QP cannot hold a quadratic constraint"),
        ("2 x + y >= 2", "y = 1 -> x >= 2", "indicator"),
        ("+ y >= 2", ">= 2 y", "line 5: expected the end of the line, found \"y\""),
        ("+ y >= 2", ">= y", "line 5: expected a number"),
        ("+ y >= 2", "y >= 2", "line 5: expected +, -, <=, >= or ="),
        ("2 x + y >= 2", "1 <= x >= 2", "two limits must both"),
        ("x <= 20", "0 <= 2 x <= 20", "line 8: expected the end of the line"),
        ("x <= 20", "x <= 20 y", "line 9: expected +, -, <=, >= or ="),
        ("1.5 x", "1,5 x", "line 3: expected a variable, found \",5 x"),
        ("1.5 x", "1e999 x", "line 3: expected a finite number"),
        ("x ^2", "x ^3", "expected ^ 2"),
        ("/ 2", "/ 4", "expected / 2"),
        ("Minimize\n cost:", "min:", "lp_solve's LP format"),
        ("Minimize", "Minimize multi-objectives", "only one objective"),
        ("Minimize\n", "", "line 2: expected Minimize or Maximize"),
    ];
    for (old, new, cause) in faults {
        assert_contains(
            ProblemFile::parse(&EXAMPLE.replace(old, new), Format::Lp).unwrap_err(),
            cause,
        );
    }
}

#[test]
fn a_problem_survives_with_its_two_sided_rows_split() {
    let json = r#"{"name": "a b", "sense": "max", "P": [[-0.1, 1e-300, 0], [1e-300, 0, 0], [0, 0, 0]],
        "q": [0, 0.3, 1e25], "c": -7, "A": [[1, 0, 2], [0, 0, 0], [3, 0.7, 0]], "l": [LOW, null, 2],
        "u": [0.3, null, 2], "lb": [null, 0, 5], "ub": [-1, -2, 5], "rows": ["obj", "größe", "e1"]}"#;
    let file = |low| ProblemFile::parse(&json.replace("LOW", low), Format::Json).unwrap();
    let again = lp(&written(&file("null"), Format::Lp));
    assert_eq!(written(&again, Format::Json), written(&file("null"), Format::Json));

    let split = lp(&written(&file("-0.1"), Format::Lp));
    assert_eq!(split.rows[..2], ["obj_lo", "obj_up"]);
    assert_eq!(
        split.problem.row_limits(),
        (&[-0.1, -INF, -INF, 2.0][..], &[INF, 0.3, INF, 2.0][..])
    );
}

#[test]
fn names_that_readers_would_misread_are_changed_with_a_warning() {
    let odd = r#"{"q": [1, 1, 1, 1, 1], "lb": [-1, -1, -1, -1, -1], "variables": ["1st", "a-b", "a_b", "End", "info"]}"#;
    let cases = [
        (odd, "x.lp", "[\"_1st\",\"a_b_1\",\"a_b\",\"_End\",\"_info\"]"),
        (include_str!("files/write-dollar.json"), "x.mps", "[\"_$x\",\"y\"]"),
        (include_str!("files/write-var-name.json"), "x.mps", "[\"_name\",\"y\"]"),
    ];
    for (text, output, names) in cases {
        let folder = Folder::with(&[("p.json", text)]);
        assert_contains(folder.run(&format!("convert p.json {output}")).err, "is renamed");
        let report = folder.report(&format!("solve {output}"), 0);
        assert_near(&report["objective"], &[-5.0]);
        assert_eq!(report["variables"].to_string(), names);
        let file = ProblemFile::parse(text, Format::Json).unwrap();
        assert_contains(file.save(folder.path(output)).unwrap_err(), "cannot hold the variable");
    }
}

#[test]
fn subscripts_may_hold_operators() {
    let file = lp("min\n p(FR-1)#0+q(0:30,a+b)\nst\n c(0:30)#1: p(FR-1)#0-q(0:30,a+b)>=1\nend");
    assert_eq!(file.variables, ["p(FR-1)#0", "q(0:30,a+b)"]);
    assert_eq!((file.rows, file.warnings), (vec!["c(0:30)#1".into()], vec![]));
    assert!(file.problem.rows().entries().eq([(0, 0, 1.0), (0, 1, -1.0)]));
    for sum in ["2 (x + y)", "2(x+y)", "a(x+y + z)"] {
        assert_contains(&lp(&format!("min\n {sum}\nend")).warnings[0], "do not group terms");
        let error =
            ProblemFile::parse(&format!("min\n {sum}\nst\n x + y + z >= 1\nend"), Format::Lp);
        assert_contains(error.unwrap_err(), "line 2: parentheses do not group terms");
    }
}

#[test]
fn a_number_after_lazy_constraints_may_start_a_row() {
    let file = lp("min\n x\nLazy Constraints 2 x >= 4\nLazy Constraints\n 3\n x >= 1\nend");
    assert!(file.problem.rows().entries().eq([(0, 0, 2.0), (1, 0, 3.0)]));
}

#[test]
fn a_constant_is_written_as_a_fixed_variable_and_read_back_as_a_constant() {
    let folder = Folder::with(&[("p.json", include_str!("files/write-constant.json"))]);
    folder.report("convert p.json p.lp", 0);
    let text = folder.read("p.lp");
    assert_eq!(
        text,
        "\\Objective constant: Constant\nMinimize\n obj: - 2 _e2_flow + 5 Constant + [ + 2 _e2_flow ^2 ] / 2\n\
         Subject To\nBounds\n _e2_flow free\n Constant = 1\nEnd\n"
    );
    assert_near(&folder.report("solve p.lp", 0)["objective"], &[4.0]);
    assert_eq!((lp(&text).variables, lp(&text).problem.constant()), (vec!["_e2_flow".into()], 5.0));
    let edits = [
        ("Objective constant", "A remark"),
        ("Constant = 1", "Constant = 2"),
        ("Bounds", " Constant <= 3\nBounds"),
        ("^2", "* Constant"),
    ];
    for (old, new) in edits {
        assert_eq!(lp(&text.replace(old, new)).problem.linear_cost(), [-2.0, 5.0], "{new}");
    }
    let json = r#"{"q": [2], "c": 5, "lb": [1], "ub": [1], "variables": ["Constant"]}"#;
    let file = ProblemFile::parse(json, Format::Json).unwrap();
    assert_eq!(
        written(&lp(&written(&file, Format::Lp)), Format::Json),
        written(&file, Format::Json)
    );
}

#[test]
fn only_names_that_cplex_or_gurobi_would_misread_are_changed() {
    let names = r#"["e", "E8cats", "eel", "e.1", "Scenario", "a|b", "energy", "e_1", "scenarios"]"#;
    let json = format!(
        r#"{{"q": {:?}, "A": {:?}, "variables": {names}, "rows": {names}}}"#,
        [0; 9], [[0; 9]; 9]
    );
    let mut file = ProblemFile::parse(&json, Format::Json).unwrap();
    file.rename_for(Format::Lp);
    assert_eq!(file.variables.join(" "), "_e _E8cats _eel _e.1 _Scenario a_b energy e_1 scenarios");
    assert_eq!(file.rows.join(" "), "e E8cats eel e.1 Scenario a_b energy e_1 scenarios");
}

#[test]
fn a_file_of_version_0_1_0_keeps_its_names_and_its_constant() {
    let file = lp(include_str!("files/written-0.1.0.lp"));
    assert_eq!(file.variables, ["e2", "scenario", "a|b", "f(", "(g)", "Constant"]);
    assert_eq!(file.rows, ["r(", "s|)"]);
    assert_eq!(file.problem.linear_cost(), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    assert_eq!((file.problem.constant(), file.warnings), (7.0, vec![]));
}

#[test]
fn no_set_in_qps_is_named_like_a_row() {
    let file = ProblemFile::parse(include_str!("files/write-row-rhs.json"), Format::Json).unwrap();
    assert_contains(written(&file, Format::Qps), "RHS\n    rhs_1     rhs       4\n");
}

#[test]
fn a_files_first_words_outrank_its_name() {
    let qplib = "QPLIB_0001 # a name\nCCL\nminimize\n2 # variables\n";
    let folder = Folder::with(&[("old.lp", problem_formats::EXAMPLE), ("p.qplib", qplib)]);
    assert_near(&folder.report("solve old.lp", 0)["objective"], &[8.371875]);
    folder.report("convert old.lp new.lp", 0);
    assert_eq!(
        written(&lp(&folder.read("new.lp")), Format::Json),
        written(&lp(EXAMPLE), Format::Json)
    );
    folder.refuses("solve p.qplib", "QPLIB's own format, which is not read; use the .lp file");
}

#[test]
fn a_saved_solution_has_the_value_of_each_row() {
    let folder = Folder::with(&[("p.lp", EXAMPLE)]);
    assert_near(&folder.report("solve p.lp -o out.csv", 0)["row_values"], &[2.0, 0.1875]);
    let table = folder.read("out.csv");
    let value = table.lines().find_map(|line| line.strip_prefix("row,high,")?.split(',').next());
    assert!((value.unwrap().parse::<f64>().unwrap() - 0.1875).abs() < 1e-9, "{table}");
}
