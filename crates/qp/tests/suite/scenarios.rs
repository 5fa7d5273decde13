//! A sample of every shape and twist. `cargo run --example stress -- --seed N` replays one.

use qp::{Backend, Status};

use crate::common::data::Form;
use crate::common::random::Random;
use crate::common::scenario::Scenario;
use crate::common::shapes::{Shape, plant};
use crate::common::trial::{Outcome, Trial};
use crate::common::twists::{Twist, enclose};
use crate::support::{assert_none, on, optimum};

#[track_caller]
fn assert_right(backend: Backend, seed: u64) {
    let (outcome, detail) = Trial::Once(backend).run(&Scenario::of_seed(seed)).unwrap();
    assert_eq!(outcome, Outcome::Right, "{detail}");
}

#[test]
fn no_trial_gives_a_false_verdict_and_auto_always_gives_one() {
    let mut faults = Vec::new();
    for seed in 0..200 {
        let scenario = Scenario::of_seed(seed);
        for trial in Trial::all() {
            let required = matches!(trial, Trial::Once(Backend::Auto) | Trial::WithoutPresolve);
            let worst = if required { Outcome::Imprecise } else { Outcome::Inaccurate };
            if let Some((outcome, detail)) = trial.run(&scenario).filter(|found| found.0 > worst) {
                faults.push(format!("{outcome:?} {} seed {seed}: {detail}", trial.name()));
            }
        }
    }
    assert_none(faults);
}

#[test]
fn rare_scenarios_get_their_right_verdicts() {
    let kinds: [(&str, &[u64]); 12] = [
        ("multipliers that grow without limit", &[2468, 7329, 38541, 68923, 96147]),
        ("a drift along a flat direction", &[10046, 55897, 80245, 84370]),
        ("a conflict beside a far optimum", &[5765, 101249]),
        ("a gap within the check's own rounding", &[180673, 256002, 267724]),
        ("a big coefficient on a variable at its bound", &[252774]),
        ("slight curvature along a ray", &[102366]),
        ("a covariance that is indefinite by rounding", &[2196, 2611, 14571]),
        ("a conflict beside a far optimum, in mixed units", &[107576]),
        ("a ray whose variable is in small units", &[817030]),
        ("a big coefficient on a variable with narrow bounds", &[521300]),
        ("a far point beside equations with small terms", &[870402]),
        ("a far point with a low-rank P", &[992232]),
    ];
    let mut faults = Vec::new();
    for (kind, seeds) in kinds {
        for &seed in seeds {
            let found = Trial::Once(Backend::Auto).run(&Scenario::of_seed(seed)).unwrap();
            if found.0 > Outcome::Imprecise {
                faults.push(format!("{kind}, seed {seed}: {found:?}"));
            }
        }
    }
    assert_none(faults);
}

#[test]
fn rounding_errors_in_px_excuse_nothing() {
    // The active set drifts to 1e30 along the null space of P, where the objective seems to be 1e45.
    let found = Trial::Once(Backend::ActiveSet).run(&Scenario::of_seed(645_841)).unwrap();
    assert!(found.0 <= Outcome::Inaccurate, "{}", found.1);
}

#[test]
fn the_active_set_leaves_a_cycle_whose_steps_have_some_length() {
    assert_right(Backend::ActiveSet, 18_584);
}

#[test]
fn a_huge_cost_on_a_bound_hides_no_ray() {
    assert_right(Backend::InteriorPoint, 18_518);
}

#[test]
fn a_huge_penalty_on_a_slack_near_zero_excuses_no_other_entry() {
    assert_right(Backend::InteriorPoint, 2_014_562);
}

#[test]
fn the_generator_reaches_every_shape_twist_and_verdict() {
    let sample: Vec<Scenario> = (0..200).map(Scenario::of_seed).collect();
    assert!(Shape::ALL.iter().all(|&shape| sample.iter().any(|s| s.shape == shape)));
    assert!(Twist::ALL.iter().all(|&twist| sample.iter().any(|s| s.twist == twist)));
    for status in [Status::Optimal, Status::Infeasible, Status::Unbounded] {
        assert!(sample.iter().any(|s| s.status == status));
    }
}

#[test]
fn noise_changes_the_iteration_count_little() {
    let mut faults = Vec::new();
    for seed in 0..24 {
        let random = &mut Random(seed);
        let shape = [Shape::General, Shape::Stages, Shape::Regression][seed as usize % 3];
        let (mut clean, x) = plant(&shape.sketch(random), random);
        enclose(&mut clean, &x, 16.0);
        let settings = on(Backend::InteriorPoint).presolve(false);
        let before = optimum::<f64>(&clean.problem(Form::Sparse), &settings).iterations;
        for twist in Twist::ALL.into_iter().filter(|twist| twist.is_noise()) {
            let mut noisy = clean.clone();
            twist.apply(&mut noisy, &mut x.clone(), random);
            let after = optimum::<f64>(&noisy.problem(Form::Sparse), &settings).iterations;
            if after > before + before / 2 + 2 {
                faults.push(format!("seed {seed}, {twist:?}: {before} became {after}"));
            }
        }
    }
    assert_none(faults);
}
