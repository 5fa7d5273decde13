//! A sample of every shape and twist. `cargo run --example stress -- --seed N` replays one.

use qp::{Backend, Status};

use crate::common::data::Form;
use crate::common::random::Random;
use crate::common::scenario::Scenario;
use crate::common::shapes::{Shape, plant};
use crate::common::trial::{Outcome, Trial};
use crate::common::twists::{Twist, enclose};
use crate::support::{assert_none, on, optimum};

#[test]
fn no_trial_gives_a_false_verdict_and_auto_always_gives_one() {
    let (scenarios, mut faults) = (Vec::from_iter((0..200).map(Scenario::of_seed)), Vec::new());
    for trial in Trial::all() {
        let run = |(seed, scenario)| Some((seed, trial.run(scenario)?));
        let found: Vec<_> = scenarios.iter().enumerate().filter_map(run).collect();
        let share = match trial {
            Trial::Once(Backend::Auto) | Trial::WithoutPresolve => 1.0,
            Trial::Once(Backend::Decomposition) => 0.5,
            Trial::Once(Backend::ConjugateGradient) | Trial::Single => 0.75,
            _ => 0.9,
        };
        let right = found.iter().filter(|(_, found)| found.0 == Outcome::Right).count();
        assert!(right > 0, "{}", trial.name());
        let is_enough = right as f64 >= share * found.len() as f64;
        let worst = if is_enough { Outcome::Inaccurate } else { Outcome::Right };
        for (seed, (outcome, detail)) in found.into_iter().filter(|(_, found)| found.0 > worst) {
            faults.push(format!("{outcome:?} {} seed {seed}: {detail}", trial.name()));
        }
    }
    assert_none(faults);
}

/// These end with multipliers near 1e15 along a degenerate chain, or at bounds of 1e19 whose rounding
/// covers a conflict, unless the driver looks again.
#[test]
fn neither_multipliers_nor_a_point_pass_by_growing() {
    for seed in [620, 2209, 2231, 6227, 8616, 8670, 9530] {
        for backend in [Backend::Auto, Backend::InteriorPoint] {
            let (outcome, detail) = Trial::Once(backend).run(&Scenario::of_seed(seed)).unwrap();
            assert_eq!(outcome, Outcome::Right, "{backend}, seed {seed}: {detail}");
        }
    }
}

/// In `f32` alone, these pass with a hidden slope, at a point that has run away, or with a poor ray.
#[test]
fn double_precision_decides_what_single_leaves_in_doubt() {
    for seed in [384, 1124, 1158, 1855, 2144, 2783, 3732] {
        let (outcome, detail) = Trial::Single.run(&Scenario::of_seed(seed)).unwrap();
        // The last is infeasible once it is rounded.
        let expected = if seed == 3732 { Outcome::Inaccurate } else { Outcome::Right };
        assert_eq!(outcome, expected, "seed {seed}: {detail}");
    }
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
