//! Problems from `tests/cases-applied`, with the noise and the weights that applications leave.

use std::path::Path;

use qp::io::ProblemFile;
use qp::{Backend, Settings};
use serde_json::Value;

use crate::cases::Case;
use crate::common::audit::Claim;
use crate::common::data::Data;
use crate::common::instance::is_verdict;
use crate::support::{assert_none, on};

/// What is wrong with each answer. Only `auto` must reach a verdict.
fn faults(settings: &Settings) -> Vec<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases-applied");
    let answers = std::fs::read(folder.with_file_name("cases-applied-expected.json")).unwrap();
    let answers: serde_json::Map<String, Value> = serde_json::from_slice(&answers).unwrap();
    assert_eq!(answers.len(), folder.read_dir().unwrap().count());
    let fault = |(name, answer): (&String, &Value)| {
        let problem = ProblemFile::load(folder.join(name)).unwrap().problem;
        let solution = problem.solve(settings).unwrap();
        if !is_verdict(solution.status) && settings.get_backend() != Backend::Auto {
            return None;
        }
        let case = Case {
            name: name.clone(),
            data: Data::of(&problem),
            status: answer["status"].as_str().unwrap().into(),
            objective: None,
            x: answer.get("x").map(|x| serde_json::from_value(x.clone()).unwrap()),
        };
        let error =
            answer["objective"].as_f64().map(|f| (solution.objective - f).abs() / (1.0 + f.abs()));
        match case.judge(&Claim::of(&solution), 1e-7, 1e-4) {
            Err(reason) => Some(format!("{name}: {reason}")),
            _ if error > Some(1e-7) => {
                Some(format!("{name}: the objective is {}", solution.objective))
            }
            _ => (!problem.verify(&solution).unwrap()).then(|| format!("{name}: not verified")),
        }
    };
    answers.iter().filter_map(fault).collect()
}

#[test]
fn auto_solves_every_case_with_presolve_and_without() {
    assert_none(
        [true, false]
            .into_iter()
            .flat_map(|presolve| faults(&on(Backend::Auto).presolve(presolve))),
    );
}

#[test]
fn the_interior_point_says_nothing_false() {
    assert_none(faults(&on(Backend::InteriorPoint)));
}

#[test]
fn the_active_set_says_nothing_false() {
    assert_none(faults(&on(Backend::ActiveSet).max_iterations(500)));
}
