use std::fs;
use std::path::Path;

use qp::io::{Format, ProblemFile, Sense};

use crate::folder::{Folder, assert_contains, assert_near};

pub const EXAMPLE: &str = include_str!("files/example.qps");
const INF: f64 = f64::INFINITY;

fn qps(text: &str) -> ProblemFile {
    ProblemFile::parse(text, Format::Qps).unwrap()
}

pub fn written(file: &ProblemFile, format: Format) -> String {
    let mut text = Vec::new();
    file.write(&mut text, format).unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn every_section_is_read() {
    let ProblemFile { problem, name, variables, rows, warnings, .. } = qps(EXAMPLE);
    assert_eq!(
        (name, variables, rows),
        ("EXAMPLE".into(), vec!["x".into(), "y".into()], vec!["low".into(), "high".into()])
    );
    assert_eq!((problem.linear_cost(), problem.constant()), (&[1.5, -2.0][..], 4.0));
    assert!(problem.hessian().as_matrix().unwrap().entries().eq([
        (0, 0, 8.0),
        (0, 1, 2.0),
        (1, 0, 2.0),
        (1, 1, 10.0)
    ]));
    assert!(problem.rows().entries().eq([(0, 0, 2.0), (0, 1, 1.0), (1, 0, -1.0), (1, 1, 2.0)]));
    assert_eq!(problem.row_limits(), (&[2.0, -INF][..], &[INF, 6.0][..]));
    assert_eq!(problem.bounds(), (&[0.0, 0.0][..], &[20.0, INF][..]));
    assert!(warnings.is_empty());
}

#[test]
fn dialects_mean_the_same_problem() {
    let unindented: Vec<_> = EXAMPLE
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join("\t"))
        .collect();
    let dialects = [
        unindented.join("\n"),
        EXAMPLE.replace('\n', "\r\n"),
        EXAMPLE.replace('\n', "\r"),
        EXAMPLE.replace("ROWS\n N", "rows\n n").replace("UP", "up").replace("ENDATA", "endata"),
        EXAMPLE.replace("rhs ", "    ").replace("bnd", "   "),
        EXAMPLE.replace("1.5 ", "15D-1").replace("high      -1", "high      -1  $ a remark"),
        EXAMPLE.replace("x         y         2", "y x 2"),
        EXAMPLE.replace("QUADOBJ", "QMATRIX\n y x 2"),
        EXAMPLE.replace("QUADOBJ", "QSECTION cost"),
        EXAMPLE.replace("QUADOBJ", "ENDATA\nNAME EXAMPLE\nQUADOBJ"),
        EXAMPLE.replace("ROWS\n", "OBJSENSE\n MIN\nOBJNAME cost\nROWS\n N other\n"),
        EXAMPLE.replace(" L  high", "LAZYCONS\n L  high"),
        EXAMPLE.replace(" L  high", "LAZYCONS 3\n L  high"),
        EXAMPLE.replace("QUADOBJ", " UP other x 1\n UP           y         1\nQUADOBJ"),
        EXAMPLE.replace("QUADOBJ", " UP other x 1\n PL bnd y\nQUADOBJ"),
    ];
    for dialect in dialects {
        assert_eq!(
            written(&qps(&dialect), Format::Json),
            written(&qps(EXAMPLE), Format::Json),
            "{dialect}"
        );
    }
}

#[test]
fn files_in_the_manner_of_other_programs_have_their_optimum() {
    let folder = Folder::with(&[]);
    let files = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/command/files/dialects");
    for file in fs::read_dir(files).unwrap() {
        fs::copy(file.unwrap().path(), folder.path("p")).unwrap();
        assert_near(&folder.report("solve p", 0)["objective"], &[11.0]);
    }
}

#[test]
fn a_named_encoding_outranks_the_one_that_line_1_declares() {
    let folder = Folder::with(&[]);
    let lp: &[u8] = b"min\n K\xf6ln\nend";
    let mps: &[u8] = b"ROWS\n N o\nCOLUMNS\n K\xf6ln o 1\nENDATA";
    let cases = [
        ("\\ENCODING=ISO-8859-1\r\n", lp, "", "Köln"),
        ("* ENCODING=ISO-8859-1\n", mps, "", "Köln"),
        ("* ENCODING=ISO-8859-1\n", mps, "--encoding windows-1251", "Kцln"),
        ("\\ENCODING=unheard-of\n", "min\n Köln\nend".as_bytes(), "", "Köln"),
        ("\\ENCODING=UTF-16\n", "min\n Köln\nend".as_bytes(), "", "Köln"),
        ("", lp, "--encoding latin1", "Köln"),
    ];
    for (declaration, body, option, name) in cases {
        let bytes = [declaration.as_bytes(), body].concat();
        for file in ["p.gz", "p"] {
            text::save(&folder.path(file), |out| Ok(out.write_all(&bytes)?)).unwrap();
            assert_eq!(folder.report(&format!("solve {file} {option}"), 0)["variables"][0], name);
        }
    }
    folder.refuses("solve p", "line 2: this is not UTF-8 text");
    folder.refuses("solve p", "--encoding windows-1252");
    folder.report("compare p --encoding latin1", 0);
    folder.report("convert p p.json --encoding latin1", 0);
    assert_contains(folder.read("p.json"), "Köln");
}

#[test]
fn fixed_columns_allow_blanks_in_names() {
    let file =
        qps(&EXAMPLE.replace("low ", "lo 1").replace("low\n", "lo 1\n").replace("  x  ", "  x 1"));
    assert_eq!((file.variables[0].as_str(), file.rows[0].as_str()), ("x 1", "lo 1"));
    assert_eq!(
        written(&qps(&written(&file, Format::Qps)), Format::Json),
        written(&file, Format::Json)
    );
}

#[test]
fn ranges_and_bounds_follow_their_types() {
    let file = qps(
        "ROWS\n N o\n E a\n E b\n G c\n L d\nCOLUMNS\n s a 1\n t b 1\n u c 1\n v d 1\n w o 1\nRHS\n r a 5 b 5\n r c 5 d 5\n\
         RANGES\n r a 2 b -2\n r c -2 d 2\nBOUNDS\n FX b s 3\n FR b t\n MI b u\n UP b v -1\n LO b w -1e30\nENDATA",
    );
    assert_eq!(file.problem.row_limits(), (&[5.0, 3.0, 5.0, 3.0][..], &[7.0, 5.0, 7.0, 5.0][..]));
    assert_eq!(
        file.problem.bounds(),
        (&[3.0, -INF, -INF, -INF, -INF][..], &[3.0, INF, INF, -1.0, INF][..])
    );
    assert_contains(&file.warnings[0], "line 23: a negative upper bound");
}

#[test]
fn a_maximisation_is_stored_negated() {
    for sense in ["OBJSENSE MAX", "OBJSENSE\n MAXIMIZE", "OBJSENSE\nmax"] {
        let file = qps(&EXAMPLE.replace("ROWS", &format!("{sense}\nROWS")));
        assert_eq!(
            (file.sense, file.problem.linear_cost(), file.problem.constant()),
            (Sense::Maximise, &[-1.5, 2.0][..], -4.0)
        );
    }
}

#[test]
fn a_zero_constant_has_no_sign() {
    let text = "ROWS\n N cost\nCOLUMNS\n x cost 1\nRHS\n rhs cost 0\nENDATA";
    assert_eq!(qps(text).problem.constant().to_bits(), 0);
}

#[test]
fn what_is_ambiguous_or_not_a_qp_is_refused_by_line() {
    let faults = [
        ("ENDATA\n", "", "line 20: the file is truncated"),
        ("COLUMNS", "COLUMNS\n m 'MARKER' 'INTORG'", "line 9: the column \"x\" is integer"),
        (" UP", " BV", "line 16: the column \"x\" is integer"),
        (" UP", " SC", "semi-continuous"),
        ("QUADOBJ", "QCMATRIX low", "line 17: the QCMATRIX section holds a quadratic constraint"),
        ("QUADOBJ", "QSECTION low", "\"low\" is a quadratic constraint"),
        ("QUADOBJ", "CSECTION k 0 QUAD", "a cone"),
        ("QUADOBJ", "QUADRATICS", "line 17: \"QUADRATICS\" is neither a section"),
        ("QUADOBJ", "QUADOBJ\n y x 2", "line 20: the entry \"x\", \"y\" is in both triangles"),
        ("QUADOBJ", "QMATRIX", "line 19: the entry \"x\", \"y\" differs from its mirror image"),
        (
            "high      -1",
            "low 3",
            "line 9: the column \"x\" already has an entry in the row \"low\", on line 8",
        ),
        ("high      -1", "hihg      -1", "line 9: the row \"hihg\" is not declared"),
        ("high      -1", "high      NaN", "line 9: \"NaN\" is not a number"),
    ];
    for (old, new, cause) in faults {
        assert_contains(
            ProblemFile::parse(&EXAMPLE.replace(old, new), Format::Qps).unwrap_err(),
            cause,
        );
    }
}

#[test]
fn problems_survive_both_formats_and_gzip() {
    let json = r#"{"sense": "Maximise", "P": {"entries": [[0, 0, -0.1], [0, 2, 1e-300], [2.0, 0.0, 1e-300]]}, "q": [0.3, 0, 1e25],
        "c": 7, "A": [[1, 0, 2], [0, 0, 0], [3, 0.7, 0]], "l": [-0.1, null, 2], "u": [0.3, null, 2],
        "lb": [null, 0, 5], "ub": [-1, -2, 5], "rows": ["obj0", "größe", "RHS"]}"#;
    let (folder, file) = (Folder::with(&[]), ProblemFile::parse(json, Format::Json).unwrap());
    let numbers =
        |file: &ProblemFile| written(file, Format::Json).replace("0.30000000000000004", "0.3");
    for name in ["p.json", "p.qps", "p.MPS.gz", "p.json.gz"] {
        file.save(folder.path(name)).unwrap();
        assert_eq!(
            numbers(&ProblemFile::load(folder.path(name)).unwrap()),
            numbers(&file),
            "{name}"
        );
    }
}

#[test]
fn null_names_in_json_are_absent() {
    let text = r#"{"q": [1], "name": null, "variables": null}"#;
    let file = ProblemFile::parse(text, Format::Json).unwrap();
    assert_eq!((file.name, file.variables), (String::new(), vec!["x0".into()]));
}

#[test]
fn faults_in_json_name_their_field() {
    let faults = [
        ("\n", "the file holds no problem"),
        (r#"{"q": [1], "LB": [0]}"#, "unknown field `LB`"),
        ("{\"q\": [1],\n\"P\": [[\"1\"]]}", "line 2: invalid type: string"),
        (r#"{"q": [1], "lb": [-Infinity]}"#, "line 1: JSON has no Infinity or NaN; write null"),
        (r#"{"q": [1], "ub": [Infinity]}"#, "line 1: JSON has no Infinity or NaN; write null"),
        (r#"{"q": [1], "sense": "most"}"#, "\"most\" is neither MIN nor MAX"),
        (r#"{"q": [1, 2], "A": [[1]]}"#, "A[0] has length 1, not 2"),
        (r#"{"q": [1], "l": [0]}"#, "l has length 1, not 0"),
        (r#"{"q": [1], "P": {"entries": [[0, 1, 1]]}}"#, "P is 1 by 1, so it has no entry [0, 1]"),
        (r#"{"q": [1], "P": {"entries": [[0, 0.5, 1]]}}"#, "0.5 is not a position"),
        (r#"{"q": [1, 1], "P": [[1, 1], [0, 1]]}"#, "P is not symmetric"),
    ];
    for (text, cause) in faults {
        assert_contains(ProblemFile::parse(text, Format::Json).unwrap_err(), cause);
    }
}
