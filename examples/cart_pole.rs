//! Swings a pole up and balances it on a cart, by sequential quadratic programming.
//!
//! At each step the dynamics are linearised along the last plan, shifted by a stage, and one QP
//! gives the next plan. This is the real-time iteration of Diehl, Bock and Schlöder (2005).
//! Only the values of the matrices change, so the solver keeps its symbolic work.

use std::f64::consts::PI;
use std::time::Duration;

use qp::control::{Controller, Stage};
use qp::{Error, Penalty, Settings, Status};

const HORIZON: usize = 40;
const TIME_STEP: f64 = 0.025;
const STEPS: u32 = 200;
const MOST_FORCE: f64 = 60.0;
const MOST_CHANGE: f64 = 30.0;
const TRACK: f64 = 1.2;

/// The cart's position, the pole's angle from upright, and their rates.
type State = [f64; 4];

fn rates([_, angle, speed, spin]: State, force: f64) -> State {
    let (cart, bob, length, gravity) = (1.0, 0.1, 0.8, 9.81);
    let (sin, cos) = angle.sin_cos();
    let push =
        (force + bob * sin * (length * spin * spin - gravity * cos)) / (cart + bob * sin * sin);
    [speed, spin, push, (gravity * sin - push * cos) / length]
}

/// One step of the midpoint method.
fn advance(x: State, force: f64) -> State {
    let moved = |rates: State, time: f64| std::array::from_fn(|i| x[i] + time * rates[i]);
    moved(rates(moved(rates(x, force), TIME_STEP / 2.0), force), TIME_STEP)
}

/// Gives a stage the dynamics that hold near this state and force, by forward differences.
fn linearise(stage: &mut Stage, x: State, force: f64) -> Result<(), Error> {
    const STEP: f64 = 1e-7;
    let next = advance(x, force);
    let slope = |nudged: State| -> State { std::array::from_fn(|i| (nudged[i] - next[i]) / STEP) };
    let columns: [State; 4] = std::array::from_fn(|j| {
        let mut nudged = x;
        nudged[j] += STEP;
        slope(advance(nudged, force))
    });
    let a: [State; 4] = std::array::from_fn(|i| columns.map(|column| column[i]));
    let b = slope(advance(x, force + STEP));
    let offset: State = std::array::from_fn(|i| {
        next[i] - (0..4).map(|j| a[i][j] * x[j]).sum::<f64>() - b[i] * force
    });
    stage.set_dense_dynamics(a.as_flattened(), &b)?.set_offset(&offset)?;
    Ok(())
}

fn controller(start: State) -> Result<Controller, Error> {
    let weights = [(0, 0, 1e3), (1, 1, 1e3), (2, 2, 10.0), (3, 3, 10.0)];
    let weights = qp::Matrix::from_triplets(4, 4, weights)?;
    let (mut stage, mut last) = (Stage::new(4, 1), Stage::new(4, 0));
    last.set_state_cost(&weights)?;
    stage
        .set_state_cost(&weights)?
        .set_input_cost([[0.05]])?
        .set_change_cost([[0.05]])?
        .set_input_bounds(&[-MOST_FORCE], &[MOST_FORCE])?
        .set_change_bounds(&[-MOST_CHANGE], &[MOST_CHANGE])?
        // A linearised plan may not be able to keep to the track, so that row is soft.
        .set_rows([[1.0, 0.0, 0.0, 0.0]], [[0.0]])?
        .set_row_limits(&[-TRACK], &[TRACK])?
        .soften([0], Penalty::new(1e5, 1e3))?;
    linearise(&mut stage, start, 0.0)?;
    Controller::new(vec![stage; HORIZON], last, Settings::default())
}

fn main() -> Result<(), Error> {
    let mut state = [0.0, PI, 0.0, 0.0];
    let mut controller = controller(state)?;
    let (mut total, mut longest) = (Duration::ZERO, Duration::ZERO);

    println!("step  position   angle   force  iterations");
    for step in 0..STEPS {
        controller.set_state(&state)?;
        let solution = controller.solve()?;
        assert_eq!(solution.status, Status::Optimal);
        (total, longest) = (total + solution.time, longest.max(solution.time));
        let (iterations, force) = (solution.iterations, controller.first_input()[0]);
        if step % 10 == 0 {
            println!("{step:4}  {:+8.3} {:+7.3} {force:+7.2} {iterations:11}", state[0], state[1]);
        }
        state = advance(state, force);
        assert!(force.abs() <= MOST_FORCE && state[0].abs() <= 1.01 * TRACK);

        controller.shift();
        let mut plan = [([0.0; 4], 0.0); HORIZON];
        for (point, (x, u)) in plan.iter_mut().zip(controller.states().zip(controller.inputs())) {
            *point = ([x[0], x[1], x[2], x[3]], u[0]);
        }
        for (stage, (x, force)) in controller.stages_mut().iter_mut().zip(plan) {
            linearise(stage, x, force)?;
        }
    }
    assert!(state.iter().all(|value| value.abs() < 0.02), "not yet balanced: {state:?}");
    println!("\n{:.1?} a solve on average, and {longest:.1?} at most", total / STEPS);
    Ok(())
}

#[test]
fn the_pole_comes_to_rest_upright() -> Result<(), Error> {
    main()
}
