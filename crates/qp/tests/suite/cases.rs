//! Stored problems with known answers.
//!
//! `tests/cases` has small hard ones, `tests/cases-applied` has the noise and the magnitudes that
//! applications leave, and `tests/cases-generated` has the generator's that once drew a fault. Those
//! last may give P as `factors`, and `units` in which the solver is to see them.

use std::path::Path;

use qp::{Backend, Error, Settings, Status};
use serde_json::Value;

use crate::common::audit::{Claim, within};
use crate::common::data::{Data, Form, INF, Rows, Units, distance, largest};
use crate::support::{assert_none, on};

pub struct Case {
    pub name: String,
    pub data: Data,
    units: Units,
    /// The `status`, and perhaps the `objective`, a unique `x` with the error allowed in it as
    /// `within`, the `size` of an x that is not given, the largest multiplier of a row as `price`,
    /// a `backend` that the case is meant for, and whether to `assume_convex`.
    pub answer: Value,
}

pub fn cases(folder: &str) -> Vec<Case> {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    let read = |name: String| -> Value {
        serde_json::from_slice(&std::fs::read(tests.join(name)).unwrap()).unwrap()
    };
    let answers = read(format!("{folder}-expected.json"));
    let answers = answers.as_object().unwrap();
    assert_eq!(answers.len(), tests.join(folder).read_dir().unwrap().count());
    let case = |(name, answer): (&String, &Value)| {
        let file = read(format!("{folder}/{name}"));
        let data = data(&file);
        let units = file.get("units").map_or(Units::uniform(data.shape(), [1.0; 3]), |units| {
            let [columns, rows] = ["columns", "rows"].map(|key| vector(&units[key]));
            Units { cost: units["cost"].as_f64().unwrap(), columns, rows }
        });
        Case { name: name.clone(), data, units, answer: answer.clone() }
    };
    answers.iter().map(case).collect()
}

fn vector(value: &Value) -> Vec<f64> {
    serde_json::from_value(value.clone()).unwrap()
}

/// A list of rows, or an object with the nonzero `entries`.
fn table(value: &Value, m: usize, n: usize) -> Rows {
    if let Some(rows) = value.as_array() {
        return rows.iter().map(vector).collect();
    }
    let mut rows = vec![vec![0.0; n]; m];
    for entry in value["entries"].as_array().into_iter().flatten().map(vector) {
        rows[entry[0] as usize][entry[1] as usize] += entry[2];
    }
    rows
}

fn data(file: &Value) -> Data {
    let length = |key: &str| file[key].as_array().map_or(0, Vec::len);
    let (n, m) = (length("q"), length("l").max(length("u")));
    let limits = |[of_variables, of_rows]: [&str; 2], none: f64| {
        let given = (0..n).map(|j| &file[of_variables][j]).chain((0..m).map(|i| &file[of_rows][i]));
        given.map(|limit| limit.as_f64().unwrap_or(none)).collect()
    };
    let (lower, upper) = (limits(["lb", "l"], -INF), limits(["ub", "u"], INF));
    let (p, a) = (table(&file["P"], n, n), table(&file["A"], m, n));
    let mut data = Data { p, factors: None, q: vector(&file["q"]), a, lower, upper };
    if let Some(factors) = file.get("factors") {
        data.set_factors(vector(&factors[0]), table(&factors[1], 0, n));
    }
    data
}

/// The error allowed in the evidence, in the objective and, as a share of its size, in x.
pub struct Tolerances {
    pub evidence: f64,
    /// The objective's error is relative to its magnitude plus this.
    pub unit: f64,
    pub x: f64,
}

impl Case {
    /// Checks every field that the answer has, and the evidence.
    pub fn judge(&self, claim: &Claim, tolerances: &Tolerances) -> Result<(), String> {
        let (answer, n) = (&self.answer, self.data.q.len());
        if answer["status"] != claim.status.name() {
            return Err(format!("{}, but the problem is {}", claim.status, answer["status"]));
        }
        let x = answer.get("x").map(vector);
        let known = x.clone().unwrap_or(vec![answer["size"].as_f64().unwrap_or(1.0); n]);
        let price = answer["price"].as_f64().unwrap_or(0.0);
        claim.audit_priced(&self.data, (&known, price), tolerances.evidence)?;
        if let Some(objective) = answer["objective"].as_f64() {
            let allowed = tolerances.evidence * (tolerances.unit + objective.abs());
            within("the objective's error", claim.objective - objective, allowed)?;
        }
        let allowed = answer["within"].as_f64().unwrap_or(tolerances.x * largest(known));
        x.map_or(Ok(()), |x| within("the error in x", distance(&claim.x, &x), allowed))
    }

    fn solve(&self, settings: &Settings, form: Form, allowed: &Tolerances) -> Result<(), String> {
        let problem = self.data.in_units(&self.units).problem::<f64>(form);
        let settings = &settings.clone().assume_convex(self.answer["assume_convex"] == true);
        let solution = match problem.solve(settings) {
            Err(Error::NotConvex { .. }) if self.answer["status"] == "not-convex" => return Ok(()),
            solved => solved.map_err(|error| error.to_string())?,
        };
        self.judge(&Claim::of(&solution).undo(&self.units), allowed)?;
        assert!(problem.verify(&solution).unwrap(), "{}", self.name);
        assert!(
            [solution.backend, Backend::Auto].contains(&settings.get_backend()),
            "{}",
            self.name
        );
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

/// Rounding decides whether the interior point finds this LP's active set. If not, `auto` hands over.
const ILL_CONDITIONED: &str = "mixed_scale_lp.json";

#[track_caller]
fn assert_solves_all(settings: Settings) {
    let (mut faults, backend) = (Vec::new(), settings.get_backend());
    for (folder, allowed) in [
        ("cases", Tolerances { evidence: 1e-8, unit: 0.0, x: 1e-6 }),
        ("cases-applied", Tolerances { evidence: 1e-7, unit: 1.0, x: 1e-4 }),
        ("cases-generated", Tolerances { evidence: 1e-6, unit: 1.0, x: 0.0 }),
    ] {
        for case in cases(folder) {
            let n = case.data.q.len();
            let is_meant = backend == Backend::Auto || case.answer["backend"] == backend.name();
            // The active set changes one limit at a time, which is slow for thousands of variables.
            let is_slow = backend == Backend::ActiveSet && n > 1000;
            let is_apart = backend == Backend::InteriorPoint && case.name == ILL_CONDITIONED;
            if is_slow || is_apart || (folder == "cases-generated" && !is_meant) {
                continue;
            }
            let dense = (n <= 100).then_some(Form::Dense);
            let low_rank = case.data.factors.is_some().then_some(Form::LowRank);
            for form in [Form::Sparse].into_iter().chain(dense).chain(low_rank) {
                let fault = case.solve(&settings, form, &allowed).err();
                faults.extend(fault.map(|fault| format!("{} {form:?}: {fault}", case.name)));
            }
        }
    }
    assert_none(faults);
}

#[test]
fn auto_solves_every_case() {
    assert_solves_all(on(Backend::Auto));
}

#[test]
fn auto_solves_every_case_without_presolve() {
    assert_solves_all(on(Backend::Auto).presolve(false));
}

#[test]
fn the_interior_point_solves_every_case() {
    assert_solves_all(on(Backend::InteriorPoint));
}

#[test]
fn the_active_set_solves_every_case() {
    assert_solves_all(on(Backend::ActiveSet));
}

#[test]
fn the_verifier_and_the_audit_both_refuse_spoilt_evidence() {
    let cases = cases("cases");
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
#[test]
fn the_interior_point_returns_its_best_point_whether_or_not_it_can_finish() {
    let case =
        cases("cases-applied").into_iter().find(|case| case.name == ILL_CONDITIONED).unwrap();
    let found = case.data.problem::<f64>(Form::Sparse).solve(&on(Backend::InteriorPoint)).unwrap();
    let least = case.answer["objective"].as_f64().unwrap();
    assert!(matches!(found.status, Status::Optimal | Status::Inaccurate), "{}", found.status);
    assert!(found.accuracy < 1e-7, "{}", found.accuracy);
    within("the objective's error", found.objective - least, 1e-7 * least.abs()).unwrap();
}
