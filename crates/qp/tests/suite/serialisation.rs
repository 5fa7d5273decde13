//! The serde form, which saved data depends on.

use std::sync::Arc;
use std::time::Duration;

use qp::{Backend, Criterion, Hessian, Operator, Penalty, Problem, Settings, Solution};
use serde_json::{Value, from_str, from_value, json, to_string, to_value};

use crate::common::instance::Instance;
use crate::errors::assert_names;
use crate::support::{assert_near, on, optimum, projection, untimed};

fn saved_problem() -> Value {
    json!({
        "P": {"matrix": {"dense": {"shape": [2, 2], "values": [2.0, 0.0, 0.0, 2.0]}}},
        "q": [-2.0, -4.0], "c": 0.0,
        "A": {"dense": {"shape": [1, 2], "values": [1.0, 1.0]}},
        "l": ["-inf"], "u": [1.0], "lb": ["-inf", "-inf"], "ub": ["inf", "inf"], "slacks": 0
    })
}

fn saved_solution() -> Value {
    json!({
        "status": "optimal", "x": [0.0, 1.0], "y": [2.0], "z": [0.0, 0.0], "w": [],
        "objective": -3.0, "residuals": {"primal": 0.0, "dual": 0.0, "gap": 0.0},
        "active_rows": ["upper"], "active_bounds": ["inactive", "inactive"],
        "criterion": {"scale-free": {"tolerance": 1e-9}}, "convexity_checked": true,
        "backend": "active-set", "iterations": 1, "seconds": 0.25
    })
}

fn with(mut saved: Value, field: &str, value: Value) -> Value {
    saved[field] = value;
    saved
}

#[test]
fn the_saved_forms_are_fixed() {
    let problem = projection().build().unwrap();
    assert_eq!(to_value(&problem).unwrap(), saved_problem());

    let solution: Solution = from_value(saved_solution()).unwrap();
    assert!(problem.verify(&solution).unwrap());
    let whole = with(with(saved_solution(), "accuracy", json!(0.0)), "attempts", json!([]));
    let whole = with(whole, "conflict", Value::Null);
    assert_eq!(to_value(&solution).unwrap(), whole);
    let whole = with(whole, "conflict", json!({"size": 0.5, "share": 0.125}));
    let attempt = json!({
        "purpose": "solve", "backend": "active-set", "algorithm": "dual-active-set", "form": "updated",
        "precision": "double", "iterations": 1, "seconds": 0.125, "ending": "solved"
    });
    let whole = with(whole, "attempts", json!([attempt]));
    assert_eq!(to_value(from_value::<Solution>(whole.clone()).unwrap()).unwrap(), whole);

    let settings = on(Backend::InteriorPoint).eps_abs(1e-6).time_limit(Duration::from_millis(1500));
    let saved = json!({
        "backend": "interior-point", "eps_abs": 1e-6, "eps_rel": null, "violation_tolerance": 1e-3,
        "max_iterations": null, "time_limit": 1.5, "memory_limit": 8_000_000_000u64,
        "assume_convex": false, "shrinking": true, "threads": 0
    });
    assert_eq!(from_value::<Settings>(saved.clone()).unwrap(), settings);
    let changes = [
        ("version", json!("2")),
        ("violation_tolerance", Value::Null),
        ("presolve", json!(true)),
        ("gap_tolerance", Value::Null),
    ];
    let second = changes.into_iter().fold(saved, |saved, (field, value)| with(saved, field, value));
    assert_eq!(to_value(&settings).unwrap(), second);
    assert_names(from_value::<Settings>(with(second, "version", json!("3"))), "variant `3`");
}

#[test]
fn every_setting_survives_text_and_binary_formats() {
    let all = on(Backend::Coordinate)
        .eps_abs(1e-7)
        .eps_rel(1e-8)
        .violation_tolerance(1e-3)
        .gap_tolerance(1e-4)
        .max_iterations(7)
        .time_limit(Duration::from_secs(2))
        .memory_limit(1000)
        .assume_convex(true)
        .shrinking(false)
        .threads(3)
        .presolve(false);
    let pair = [all, Settings::default()];
    assert_eq!(from_str::<[Settings; 2]>(&to_string(&pair).unwrap()).unwrap(), pair);
    let bytes = postcard::to_allocvec(&pair).unwrap();
    assert_eq!(postcard::from_bytes::<[Settings; 2]>(&bytes).unwrap(), pair);
}

#[test]
fn the_first_binary_form_of_settings_is_read_and_what_follows_it() {
    let backends = Backend::ALL.iter().copied().chain([Backend::Coordinate]);
    for (place, backend) in (0_u32..).zip(backends) {
        let none = None::<f64>;
        let first = (place, Some(1e-6), none, 1e-3, Some(9_u64), none, 500_u64, true, true, 2_u64);
        let bytes = postcard::to_allocvec(&(first, 77_u8)).unwrap();
        let settings =
            on(backend).eps_abs(1e-6).max_iterations(9).memory_limit(500).assume_convex(true);
        assert_eq!(postcard::from_bytes(&bytes), Ok((settings.threads(2), 77_u8)));
    }
}

#[test]
fn variants_keep_their_places_in_binary_formats() {
    fn places<T: serde::Serialize>(variants: &[T]) -> Vec<u8> {
        variants.iter().map(|variant| postcard::to_allocvec(variant).unwrap()[0]).collect()
    }
    use qp::Activity::{Both, Inactive, Lower, Upper};
    use qp::Status::*;
    let statuses =
        [Optimal, Infeasible, Unbounded, Inaccurate, IterationLimit, TimeLimit, Interrupted];
    assert_eq!(places(&statuses), [0, 1, 2, 3, 4, 5, 6]);
    assert_eq!(places(&[Backend::ALL, &[Backend::Coordinate]].concat()), [0, 1, 2, 3, 4, 5]);
    assert_eq!(places(&[Inactive, Lower, Upper, Both]), [0, 1, 2, 3]);
    let criteria = [
        Criterion::ScaleFree { tolerance: 1.0 },
        Criterion::Residuals { eps_abs: 1.0, eps_rel: 1.0 },
        Criterion::Violation { tolerance: 1.0 },
        Criterion::DualityGap { violation: 1.0, gap: 1.0 },
        Criterion::Audited { violation: 1.0, gap: None },
    ];
    assert_eq!(places(&criteria), [0, 1, 2, 3, 4]);
}

#[test]
fn a_sparse_low_rank_form_reads_in_either_precision() {
    let factor =
        json!({"sparse": {"shape": [2, 1], "starts": [0, 0, 1], "columns": [0], "values": [1]}});
    let p = json!({"low-rank": {"diagonal": [2, 1], "factor": factor, "target": [0]}});
    let saved = with(saved_problem(), "P", p);
    let double: Problem = from_value(saved.clone()).unwrap();
    assert_near(&optimum(&double, &Settings::default()).x, &[0.0, 1.0], 1e-9);
    let single: Problem<f32> = from_value(saved).unwrap();
    assert_near(&optimum(&single, &Settings::default()).x, &[0.0, 1.0], 1e-4);
}

#[test]
fn problems_and_solutions_of_every_kind_come_back_to_the_bit() {
    let generated = (0..80).map(|seed| Instance::of_seed(seed).problem());
    let least_squares = Problem::least_squares([[0.1, 0.2]], &[0.3]).constant(0.7).build().unwrap();
    let soft = projection().build().unwrap().soften([0], Penalty::new(1.0, 1.0)).unwrap();
    let empty = Problem::builder(Hessian::zero(0), &[]).build().unwrap();
    for problem in generated.chain([least_squares, soft, empty]) {
        let copy: Problem = from_str(&to_string(&problem).unwrap()).unwrap();
        assert_eq!(format!("{copy:?}"), format!("{problem:?}"));

        let solution = problem.solve(&Settings::default()).unwrap();
        let copy: Solution = from_str(&to_string(&solution).unwrap()).unwrap();
        assert_eq!((untimed(&copy), copy.time), (untimed(&solution), solution.time));
    }
}

#[test]
fn settings_take_defaults_for_what_is_left_out() {
    let settings: Settings = from_str(r#"{"backend": "active-set", "time_limit": 2}"#).unwrap();
    assert_eq!(settings, on(Backend::ActiveSet).time_limit(Duration::from_secs(2)));
    let endless = Settings::default().time_limit(Duration::MAX);
    assert_eq!(from_str::<Settings>(&to_string(&endless).unwrap()).unwrap(), endless);
}

#[test]
fn what_is_read_is_checked() {
    let problem = |field, value| from_value::<Problem>(with(saved_problem(), field, value));
    let dense = |values: Value| json!({"dense": {"shape": [2, 2], "values": values}});
    assert_names(problem("q", json!([1])), "rows of P is 2, but must be 1");
    assert_names(problem("q", json!([1, "NaN"])), "q[1] is NaN");
    assert_names(problem("l", json!(["inf"])), "l[0] is inf");
    assert_names(problem("l", json!([null])), r#"expected a number, "inf" or "-inf""#);
    assert_names(problem("P", json!({"matrix": dense(json!([1, 1, 0, 1]))})), "not symmetric");
    assert_names(problem("A", dense(json!([1]))), "entries is 1, but must be 4");
    assert_names(problem("slacks", json!(3)), "slacks must be at most");
    assert_names(problem("G", json!([])), "unknown field `G`");
    let vast = json!({"shape": [2_000_000_000, 2], "starts": [0], "columns": [], "values": []});
    assert_names(problem("A", json!({"sparse": vast})), "the number of starts is 1");

    assert_names(from_str::<Settings>(r#"{"eps_abs": -1}"#), "eps_abs must be finite");
    assert_names(from_str::<Settings>(r#"{"time_limit": -1}"#), "time_limit must be zero or more");
    assert_names(from_str::<Settings>(r#"{"epsabs": 1}"#), "unknown field `epsabs`");
    let not_a_number = to_string(&Settings::default().eps_rel(f64::NAN)).unwrap();
    assert_names(from_str::<Settings>(&not_a_number), "eps_rel must be finite");

    assert_names(from_value::<Solution>(with(saved_solution(), "z", json!([0]))), "z is 1");
}

#[test]
fn an_operator_is_refused() {
    struct Zero;
    impl Operator<f64> for Zero {
        fn dim(&self) -> usize {
            1
        }

        fn block(&self, _: &[usize], _: &[usize], block: &mut [f64]) {
            block.fill(0.0);
        }
    }
    let problem = Problem::builder(Hessian::operator(Arc::new(Zero)), &[0.0]).build().unwrap();
    assert_names(to_string(&problem), "an operator cannot be serialised");
}
