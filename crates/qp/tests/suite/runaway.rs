//! Unstable plants whose bounded inputs cannot hold them, so that the plan spans many decades.

use std::ops::ControlFlow;

use qp::control::{Controller, Stage};
use qp::{Error, Matrix, Problem, Settings, Status};

use crate::support::{assert_near, optimum};

/// Minimises ½Σ(‖x‖² + 0.1‖u‖²) with each input between −1 and 1.
fn plan<const N: usize, const M: usize>(
    (a, b): ([[f64; N]; N], [[f64; M]; N]),
    start: [f64; N],
    horizon: usize,
) -> Result<Problem, Error> {
    let diagonal =
        |n: usize, value: f64| Matrix::from_triplets(n, n, (0..n).map(|j| (j, j, value)));
    let (mut stage, mut last) = (Stage::new(N, M), Stage::new(N, 0));
    stage
        .set_dynamics(a, b)?
        .set_state_cost(diagonal(N, 1.0)?)?
        .set_input_cost(diagonal(M, 0.1)?)?
        .set_input_bounds(&[-1.0; M], &[1.0; M])?;
    last.set_state_cost(diagonal(N, 1.0)?)?;
    let mut controller = Controller::new(vec![stage; horizon], last, Settings::default())?;
    controller.set_state(&start)?;
    controller.problem().cloned()
}

#[test]
fn one_state_that_runs_away_is_opposed_throughout() -> Result<(), Error> {
    let solution = optimum(&plan(([[1.5]], [[1.0]]), [20.0], 60)?, &Settings::default());
    assert_near(&[solution.objective / 3.942_199_570_9e23], &[1.0], 1e-9);
    for k in 0..60 {
        let (state, input) = (solution.x[2 * k], solution.x[2 * k + 1]);
        assert_near(&[state / (2.0 + 18.0 * 1.5f64.powi(k as i32)), input], &[1.0, -1.0], 1e-9);
    }
    Ok(())
}

#[test]
fn four_states_that_run_away_take_few_iterations() -> Result<(), Error> {
    let a = [
        [-0.43141891423271955, -0.1156449335816216, 1.1012146990226632, 0.4362882273134918],
        [-1.0864367149151934, -0.0034440273859597105, -0.41266907217583215, 0.09837882905468943],
        [-1.0644554240357327, 0.1600281933810761, 0.15579803436410056, 1.0429028823009208],
        [0.20958653497540525, 0.33792954318598695, -0.9882901547051071, 1.491075706005885],
    ];
    let b = [
        [-0.5746936673874902, 0.33054055674674526],
        [-0.0989712221621549, -0.26419395537833906],
        [-0.19688550327870932, -0.20160440419759676],
        [0.11405672767469752, -0.03301760858341547],
    ];
    let start = [13.343140467304712, -16.46643621100816, -0.027728681992658637, -8.02850209489432];
    let solution = plan((a, b), start, 120)?.solve_with(&Settings::default(), |progress| {
        if progress.iteration < 2000 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    assert!(solution.iterations < 2000, "{:?}", solution.attempts);
    // The solve must end, with a verdict or without. The optimum is from a search of the inputs alone.
    match solution.status {
        Status::Optimal => assert_near(&[solution.objective / 7.0579671801e21], &[1.0], 1e-8),
        status => assert_eq!(status, Status::Inaccurate, "after {}", solution.iterations),
    }
    Ok(())
}
