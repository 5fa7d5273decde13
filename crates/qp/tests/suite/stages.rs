//! The builder for control problems, against a simulation of what its stages say.

use qp::control::{Controller, Stage};
use qp::{Penalty, Problem, Settings, Status};

const INF: f64 = f64::INFINITY;
const N: usize = 6;
const START: [f64; 2] = [1.5, -0.5];
const BEFORE: f64 = 0.2;

fn dynamics(k: usize) -> ([[f64; 2]; 2], [[f64; 1]; 2], [f64; 2]) {
    let t = k as f64;
    ([[1.0, 0.3], [-0.05 * t, 0.9]], [[0.01 * t], [0.4]], [0.02 * t, -0.01])
}

/// A stage with every kind of cost and limit, all of which vary.
fn stage(k: usize) -> Stage {
    let ((a, b, c), t, mut stage) = (dynamics(k), k as f64, Stage::new(2, 1));
    stage.set_dynamics(a, b).unwrap().set_offset(&c).unwrap();
    stage.set_state_cost([[2.0, 0.5], [0.1, 1.0 + t]]).unwrap().set_input_cost([[0.5]]).unwrap();
    stage.set_cross_cost([[0.1, -0.2]]).unwrap().set_change_cost([[0.3 + 0.1 * t]]).unwrap();
    stage.set_linear_state_cost(&[0.1, 0.0]).unwrap().set_linear_input_cost(&[-0.05]).unwrap();
    stage.set_state_reference(&[0.1 * t, 0.2]).unwrap().set_input_reference(&[0.3]).unwrap();
    stage.set_state_bounds(&[-INF, -0.9], &[1.45, INF]).unwrap();
    stage.set_input_bounds(&[-0.6], &[0.8]).unwrap().set_change_bounds(&[-0.45], &[0.5]).unwrap();
    stage.set_rows([[1.0, 0.0], [0.0, 1.0]], [[0.0], [1.0]]).unwrap();
    stage.set_row_limits(&[-INF, -1.2], &[0.9, INF]).unwrap();
    stage.soften([0], Penalty::new(3.0, 2.0)).unwrap();
    stage
}

fn controller() -> Controller {
    let mut last = Stage::new(2, 0);
    last.set_state_cost([[9.0, 0.0], [0.0, 4.0]]).unwrap();
    let mut controller =
        Controller::new((0..N).map(stage).collect(), last, Settings::default()).unwrap();
    controller.set_state(&START).unwrap();
    controller.set_previous_input(&[BEFORE]).unwrap();
    controller
}

/// The cost of some inputs by the formulas of the manual, and how far they break a hard limit.
fn simulate(inputs: &[f64]) -> (f64, f64) {
    let (mut x, mut before, mut cost, mut broken) = (START, BEFORE, 0.0, 0.0_f64);
    for (k, &u) in inputs.iter().enumerate() {
        let ((a, b, c), t) = (dynamics(k), k as f64);
        let (e, v, change, over) =
            ([x[0] - 0.1 * t, x[1] - 0.2], u - 0.3, u - before, (x[0] - 0.9).max(0.0));
        cost += 0.5 * (2.0 * e[0] * e[0] + 0.6 * e[0] * e[1] + (1.0 + t) * e[1] * e[1]);
        cost += v * (0.1 * e[0] - 0.2 * e[1]) + 0.25 * v * v + 0.1 * x[0] - 0.05 * u;
        cost += 0.5 * (0.3 + 0.1 * t) * change * change + 3.0 * over + over * over;
        let of_state = if k == 0 { 0.0 } else { (x[0] - 1.45).max(-0.9 - x[1]) };
        let excesses = [of_state, u - 0.8, -0.6 - u, change - 0.5, -0.45 - change, -1.2 - x[1] - u];
        broken = excesses.into_iter().fold(broken, f64::max);
        (x, before) = ([0, 1].map(|i| a[i][0] * x[0] + a[i][1] * x[1] + b[i][0] * u + c[i]), u);
    }
    (cost + 4.5 * x[0] * x[0] + 2.0 * x[1] * x[1], broken)
}

fn planned_inputs(controller: &mut Controller) -> Vec<f64> {
    assert_eq!(controller.solve().unwrap().status, Status::Optimal);
    controller.inputs().flatten().copied().collect()
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    let close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-7);
    assert!(close && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

#[test]
fn no_feasible_neighbour_of_the_plan_costs_less() {
    let inputs = planned_inputs(&mut controller());
    let (cost, broken) = simulate(&inputs);
    assert!(broken < 1e-9);
    assert_close(&inputs[..1], &[BEFORE - 0.45]);
    let mut feasible = 0;
    for code in 0..3_usize.pow(N as u32) {
        let nudge = |k: usize| 1e-4 * ((code / 3_usize.pow(k as u32) % 3) as f64 - 1.0);
        let neighbour: Vec<_> = inputs.iter().enumerate().map(|(k, u)| u + nudge(k)).collect();
        let (other, broken) = simulate(&neighbour);
        feasible += usize::from(broken < 1e-9);
        assert!(broken >= 1e-9 || other >= cost - 1e-9, "{neighbour:?} costs {other}, not {cost}");
    }
    assert!(feasible > 50);
}

#[test]
fn changed_stages_give_what_new_ones_give() {
    let mut wanted = controller();
    let expected = planned_inputs(&mut wanted);
    let changes: [fn(&mut Stage); 4] = [
        |stage| _ = stage.set_dense_dynamics(&[1.0, 0.0, 0.0, 1.0], &[0.0, 1.0]).unwrap(),
        |stage| {
            _ = stage
                .set_cross_cost([[0.0, 0.0]])
                .unwrap()
                .set_state_reference(&[5.0, 5.0])
                .unwrap()
        },
        |stage| _ = stage.set_rows([[0.0, 1.0], [0.0, 0.0]], [[1.0], [0.0]]).unwrap(),
        |stage| *stage = Stage::new(2, 1),
    ];
    for change in changes {
        let mut stages: Vec<_> = (0..N).map(stage).collect();
        stages.iter_mut().for_each(change);
        let mut controller =
            Controller::new(stages, Stage::new(2, 0), Settings::default()).unwrap();
        controller.solve().unwrap();
        controller.stages_mut().clone_from_slice(wanted.stages_mut());
        *controller.last_stage_mut() = wanted.last_stage_mut().clone();
        controller.set_state(&START).unwrap();
        controller.set_previous_input(&[BEFORE]).unwrap();
        assert_close(&planned_inputs(&mut controller), &expected);
    }
}

#[test]
fn a_shifted_plan_is_the_next_optimum_if_nothing_disturbs_it() {
    let mut controller = controller();
    let inputs = planned_inputs(&mut controller);
    let second: Vec<_> = controller.states().nth(1).unwrap().into();
    controller.shift();
    assert_eq!(
        (controller.states().next().unwrap(), controller.first_input()),
        (&second[..], &inputs[1..2])
    );

    // A last stage that changes nothing keeps the end of the horizon where it was.
    let mut idle = Stage::new(2, 1);
    idle.set_dynamics([[1.0, 0.0], [0.0, 1.0]], [[0.0], [0.0]])
        .unwrap()
        .set_input_cost([[1.0]])
        .unwrap();
    controller.stages_mut().rotate_left(1);
    controller.stages_mut()[N - 1] = idle;
    controller.set_state(&second).unwrap();
    assert_close(&planned_inputs(&mut controller)[..N - 1], &inputs[1..]);
}

#[test]
fn an_infeasible_step_keeps_the_plan_until_its_row_is_switched_off() {
    let mut controller = controller();
    let inputs = planned_inputs(&mut controller);
    controller.stages_mut()[2].set_row_limits(&[-INF, 50.0], &[0.9, INF]).unwrap();
    assert_eq!(controller.solve().unwrap().status, Status::Infeasible);
    assert_eq!(controller.first_input(), &inputs[..1]);
    controller.stages_mut()[2].set_row_limits(&[-INF; 2], &[INF; 2]).unwrap();
    let solution = controller.solve().unwrap().clone();
    let problem: &Problem = controller.problem().unwrap();
    assert!(solution.status == Status::Optimal && problem.verify(&solution).unwrap());
}

#[test]
fn faults_are_named() {
    let mut stage = Stage::new(2, 1);
    let faults = [
        (stage.set_dynamics([[1.0]], [[1.0]]).err(), "the number of rows of A is 1, but must be 2"),
        (stage.set_input_cost([[f64::NAN]]).err(), "R[0, 0] is NaN"),
        (stage.set_input_bounds(&[INF], &[INF]).err(), "lower[0] is inf"),
        (stage.soften([0], Penalty::new(1.0, 0.0)).err(), "one of the stage's rows"),
        (
            Controller::new(vec![stage.clone()], stage, Settings::default()).err(),
            "last stage's inputs is 1",
        ),
    ];
    for (error, cause) in faults {
        assert!(error.as_ref().unwrap().to_string().contains(cause), "{error:?}");
    }
}
