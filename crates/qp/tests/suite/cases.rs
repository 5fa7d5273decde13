//! Small hard problems with proved answers, from `tests/cases`.

use std::path::Path;

use qp::{Backend, Error, Status};
use serde_json::Value;

use crate::common::audit::{Claim, within};
use crate::common::data::{Data, Form, INF, distance, largest};
use crate::support::{assert_none, on};

pub struct Case {
    pub name: String,
    pub data: Data,
    pub status: String,
    pub objective: Option<f64>,
    pub x: Option<Vec<f64>>,
}

pub fn cases() -> Vec<Case> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    let read = |name: &str| -> Value {
        serde_json::from_slice(&std::fs::read(folder.join(name)).unwrap()).unwrap()
    };
    let answers = read("cases-expected.json");
    let answers = answers.as_object().unwrap();
    assert_eq!(answers.len(), folder.join("cases").read_dir().unwrap().count());
    let case = |(name, answer): (&String, &Value)| Case {
        name: name.clone(),
        data: data(&read(&format!("cases/{name}"))),
        status: answer["status"].as_str().unwrap().into(),
        objective: answer["objective"].as_f64(),
        x: answer.get("x").map(vector),
    };
    answers.iter().map(case).collect()
}

fn vector(value: &Value) -> Vec<f64> {
    serde_json::from_value(value.clone()).unwrap()
}

fn data(file: &Value) -> Data {
    let rows = |key: &str| file[key].as_array().unwrap().iter().map(vector).collect();
    let limits = |keys: [&str; 2], none: f64| {
        let given = keys.into_iter().flat_map(|key| file[key].as_array().unwrap());
        given.map(|limit| limit.as_f64().unwrap_or(none)).collect()
    };
    let (lower, upper) = (limits(["lb", "l"], -INF), limits(["ub", "u"], INF));
    Data { p: rows("P"), factors: None, q: vector(&file["q"]), a: rows("A"), lower, upper }
}

impl Case {
    /// Checks every field that the answer has, and the evidence, to a relative `tolerance`.
    pub fn judge(&self, claim: &Claim, tolerance: f64, x_tolerance: f64) -> Result<(), String> {
        if claim.status.name() != self.status {
            return Err(format!("{}, but the problem is {}", claim.status, self.status));
        }
        claim.audit(&self.data, tolerance)?;
        if let Some(objective) = self.objective {
            let error = claim.objective - objective;
            within("the objective's error", error, tolerance * objective.abs())?;
        }
        self.x.as_ref().map_or(Ok(()), |x| {
            let allowed = x_tolerance * largest(x.iter().copied());
            within("the error in x", distance(&claim.x, x), allowed)
        })
    }

    fn solve(&self, backend: Backend, form: Form) -> Result<(), String> {
        let problem = self.data.problem::<f64>(form);
        let solution = match problem.solve(&on(backend)) {
            Err(Error::NotConvex { .. }) if self.status == "not-convex" => return Ok(()),
            solved => solved.map_err(|error| error.to_string())?,
        };
        self.judge(&Claim::of(&solution), 1e-8, 1e-6)?;
        assert!(problem.verify(&solution).unwrap(), "{}", self.name);
        assert!(solution.backend == backend || backend == Backend::Auto, "{}", self.name);
        assert_ne!(solution.backend, Backend::Auto);
        let (lb, ub) = problem.bounds();
        match solution.status {
            Status::Infeasible => assert_eq!(solution.objective, INF),
            Status::Unbounded => assert_eq!(solution.objective, -INF),
            _ => assert!((0..lb.len()).all(|j| (lb[j]..=ub[j]).contains(&solution.x[j]))),
        }
        Ok(())
    }
}

fn solve_all(backend: Backend) {
    assert_none(cases().iter().flat_map(|case| {
        [Form::Dense, Form::Sparse].into_iter().filter_map(move |form| {
            case.solve(backend, form).err().map(|fault| format!("{} {form:?}: {fault}", case.name))
        })
    }));
}

#[test]
fn auto_solves_every_case() {
    solve_all(Backend::Auto);
}

#[test]
fn the_interior_point_solves_every_case() {
    solve_all(Backend::InteriorPoint);
}

#[test]
fn the_active_set_solves_every_case() {
    solve_all(Backend::ActiveSet);
}

#[test]
fn the_verifier_and_the_audit_both_refuse_spoilt_evidence() {
    let cases = cases();
    for name in ["dual_signs_dense_p.json", "barely_infeasible_1e-4.json", "lp_unbounded.json"] {
        let data = &cases.iter().find(|case| case.name == name).unwrap().data;
        let problem = data.problem::<f64>(Form::Dense);
        let sound = problem.solve(&on(Backend::Auto)).unwrap();
        for factor in [-1.0, 0.0, f64::NAN] {
            let mut spoilt = sound.clone();
            let evidence = spoilt.x.iter_mut().chain(&mut spoilt.y).chain(&mut spoilt.z);
            evidence.for_each(|value| *value *= factor);
            assert!(!problem.verify(&spoilt).unwrap(), "{name} times {factor}");
            assert!(Claim::of(&spoilt).audit(data, 1e-6).is_err(), "{name} times {factor}");
        }
    }
}
