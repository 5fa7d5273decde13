//! Published problems, read from the folder that `KARUSH_DATA` names.

use std::path::PathBuf;

use qp::io::ProblemFile;
use qp::{Backend, Status};

use crate::common::GENERAL;
use crate::common::audit::{Claim, within};
use crate::common::data::{Data, Form, INF};
use crate::support::{assert_none, on, optimum};

fn folder(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("KARUSH_DATA").expect("KARUSH_DATA is not set")).join(name)
}

#[test]
#[ignore = "needs KARUSH_DATA"]
fn maros_meszaros_and_netlib_problems_reach_their_published_objectives() {
    let published = [
        ("CVXQP1_S.QPS.gz", 11590.718),
        ("CVXQP2_S.QPS.gz", 8120.9405),
        ("DPKLO1.QPS.gz", 0.37009622),
        ("DUAL1.QPS.gz", 0.035012966),
        ("DUALC1.QPS.gz", 6155.2508),
        ("GENHS28.QPS.gz", 0.92717369),
        ("HS118.QPS.gz", 664.82045),
        ("PRIMALC1.QPS.gz", -6155.2508),
        ("QAFIRO.QPS.gz", -1.5907818),
        ("QPCBLEND.QPS.gz", -0.0078425409),
        ("QSHARE2B.QPS.gz", 11703.692),
        ("adlittle.mps.gz", 225494.96316),
    ];
    let mut faults = Vec::new();
    for (name, objective) in published {
        let problem = ProblemFile::load(folder("mps").join(name)).unwrap().problem;
        for backend in GENERAL {
            let solution = problem.solve(&on(backend)).unwrap();
            // The published values are good to eight digits, or to 1e-8 where they are small.
            let error = (solution.objective - objective) / objective.abs().max(0.1);
            if solution.status != Status::Optimal || !(error.abs() < 1e-7) {
                faults.push(format!("{backend}, {name}: {}, off by {error:.1e}", solution.status));
            }
        }
    }
    assert_none(faults);
}

#[test]
#[ignore = "needs KARUSH_DATA"]
fn multipliers_that_are_rounding_errors_do_not_bar_a_verdict() {
    let problem = ProblemFile::load(folder("mps").join("ganges.mps.gz")).unwrap().problem;
    let objective = optimum(&problem, &on(Backend::InteriorPoint)).objective;
    assert_eq!(within("the objective's error", objective + 109_585.736_13, 1e-4), Ok(()));
}

#[test]
#[ignore = "needs KARUSH_DATA"]
fn infeasible_netlib_problems_get_certificates() {
    for name in ["galenet", "itest2", "woodinfe", "klein1", "chemcom"] {
        let path = folder("mps").join(format!("infeasible-{name}.mps.gz"));
        let problem = ProblemFile::load(path).unwrap().problem;
        let (n, (lb, ub), (l, u)) =
            (problem.num_variables(), problem.bounds(), problem.row_limits());
        let mut a = vec![vec![0.0; n]; l.len()];
        problem.rows().entries().for_each(|(i, j, value)| a[i][j] = value);
        let (q, lower, upper) = (vec![0.0; n], [lb, l].concat(), [ub, u].concat());
        let data = Data { q, a, lower, upper, ..Data::default() };

        let solution = problem.solve(&on(Backend::Auto)).unwrap();
        assert_eq!(solution.status, Status::Infeasible, "{name}");
        assert_eq!(Claim::of(&solution).audit(&data, 1e-8), Ok(()), "{name}");
    }
}

/// The doubles of one array in an uncompressed `.npz` archive, and whether they go by column.
fn array(archive: &[u8], name: &str) -> (Vec<f64>, bool) {
    let after = |from: usize, mark: &[u8]| {
        from + archive[from..].windows(mark.len()).position(|w| w == mark).unwrap() + mark.len()
    };
    let start = after(after(0, format!("{name}.npy").as_bytes()), b"{");
    let end = after(start, b"\n");
    let header = std::str::from_utf8(&archive[start..end]).unwrap();
    assert!(header.contains("'<f8'"), "{header}");
    let shape = header.split(['(', ')']).nth(1).unwrap();
    let count = shape.split(',').filter_map(|size| size.trim().parse::<usize>().ok()).product();
    let doubles = archive[end..].as_chunks().0.iter().take(count);
    (doubles.map(|&bytes| f64::from_le_bytes(bytes)).collect(), header.contains("True"))
}

/// The robot control problems: minimise ½xᵀPx + qᵀx subject to Gx ≤ h.
fn controllers() -> Vec<(String, Data)> {
    let read = |entry: std::io::Result<std::fs::DirEntry>| {
        let entry = entry.unwrap();
        let archive = std::fs::read(entry.path()).unwrap();
        let (q, h) = (array(&archive, "q").0, array(&archive, "h").0);
        let (n, m) = (q.len(), h.len());
        let rows = |name, count: usize| -> Vec<Vec<f64>> {
            let (values, by_column) = array(&archive, name);
            let at = |i: usize, j: usize| values[if by_column { j * count + i } else { i * n + j }];
            (0..count).map(|i| (0..n).map(|j| at(i, j)).collect()).collect()
        };
        let (p, a, lower) = (rows("P", n), rows("G", m), vec![-INF; n + m]);
        let data = Data { p, factors: None, q, a, lower, upper: [vec![INF; n], h].concat() };
        (entry.file_name().to_string_lossy().into_owned(), data)
    };
    let problems: Vec<_> = folder("mpc").read_dir().unwrap().map(read).collect();
    assert_eq!(problems.len(), 30);
    problems
}

#[test]
#[ignore = "needs KARUSH_DATA"]
fn robot_controllers_are_solved_in_double_precision() {
    let mut faults = Vec::new();
    for (name, data) in controllers() {
        for settings in GENERAL.into_iter().flat_map(|b| [on(b), on(b).eps_abs(1e-9)]) {
            let solution = data.problem::<f64>(Form::Dense).solve(&settings).unwrap();
            let optimal = solution.status == Status::Optimal;
            if !optimal || Claim::of(&solution).audit(&data, 1e-8).is_err() {
                faults.push(format!("{}, {name}: {}", solution.backend, solution.status));
            }
        }
    }
    assert_none(faults);
}

#[test]
#[ignore = "needs KARUSH_DATA"]
fn robot_controllers_are_solved_in_single_precision() {
    let mut faults = Vec::new();
    for (name, data) in controllers() {
        let double = optimum::<f64>(&data.problem(Form::Dense), &on(Backend::Auto).eps_abs(1e-9));
        for backend in GENERAL {
            let claim = Claim::of(&data.problem::<f32>(Form::Dense).solve(&on(backend)).unwrap());
            let error = data.objective(&claim.x) - double.objective;
            let allowed = 1e-3 * double.objective.abs();
            let verdict =
                claim.audit(&data, 1e-3).and(within("the objective's error", error, allowed));
            faults.extend(verdict.err().map(|fault| format!("{backend}, {name}: {fault}")));
        }
    }
    assert_none(faults);
}
