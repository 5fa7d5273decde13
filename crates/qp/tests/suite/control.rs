//! Callbacks, limits, threads and repeatability.

use std::ops::ControlFlow;
use std::time::Duration;

use qp::{Backend, Error, Problem, Settings, Solution, Solver, Status};

use crate::common::GENERAL;
use crate::common::data::Form;
use crate::common::generate::Family;
use crate::common::instance::Instance;
use crate::support::{assert_near, instance, laborious, on, optimum, untimed};

fn medium(seed: u64) -> Instance {
    instance(Family::Definite, Form::Dense, (40, 60), seed)
}

#[test]
fn a_callback_sees_every_iteration_and_does_not_steer() -> Result<(), Error> {
    let problem = laborious().problem();
    for backend in GENERAL {
        let mut seen = Vec::new();
        let solution = problem.solve_with(&on(backend), |progress| {
            seen.extend((!progress.is_repeat).then_some(*progress));
            ControlFlow::Continue(())
        })?;
        assert_eq!(untimed(&solution), untimed(&optimum(&problem, &on(backend))));
        assert_eq!(seen.len(), solution.iterations);
        assert!(seen.windows(2).all(|pair| pair[1].iteration == pair[0].iteration + 1));
        assert!(seen.is_sorted_by_key(|progress| progress.elapsed));
        assert!(seen.iter().all(|progress| progress.objective.is_finite()));
        let backends = solution.attempts.iter().flat_map(|a| vec![a.backend; a.iterations]);
        assert!(seen.iter().map(|progress| progress.backend).eq(backends));
        assert!(
            solution.attempts.iter().map(|attempt| attempt.time).sum::<Duration>() <= solution.time
        );
        assert_near(&[seen[seen.len() - 1].objective], &[solution.objective], 1e-6);
    }
    Ok(())
}

#[test]
fn a_callback_stops_a_solve_and_the_next_one_finishes() -> Result<(), Error> {
    let instance = laborious();
    for backend in GENERAL {
        let (mut solver, mut calls) = (Solver::new(instance.problem(), on(backend))?, 0);
        let stopped = solver.solve_with(|progress| {
            calls += usize::from(!progress.is_repeat);
            if progress.iteration < 2 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        assert_eq!((stopped.status, stopped.iterations, calls), (Status::Interrupted, 2, 2));
        assert_near(&solver.solve()?.x, &instance.x, 1e-8);
    }
    Ok(())
}

#[test]
fn a_solve_stopped_by_a_limit_reports_its_point_truthfully() -> Result<(), Error> {
    let instance = laborious();
    let (problem, data) = (instance.problem(), &instance.data);
    for backend in GENERAL {
        for (settings, status, iterations) in [
            (on(backend).max_iterations(0), Status::IterationLimit, 0),
            (on(backend).max_iterations(2), Status::IterationLimit, 2),
            (on(backend).time_limit(Duration::ZERO), Status::TimeLimit, 0),
        ] {
            let found = problem.solve(&settings)?;
            assert_eq!((found.status, found.iterations), (status, iterations), "{backend}");
            assert!(!problem.verify(&found)?);
            let check = problem.check_point(&found.x, &found.y, &found.z, &settings)?;
            assert!(!check.passed());
            assert_near(&[found.residuals.primal], &[check.residuals.primal], 1e-9);
            assert_near(&[found.objective], &[data.objective(&found.x)], 1e-7);
        }
    }
    Ok(())
}

#[test]
fn a_stopped_solve_with_a_factor_reports_the_objective_of_its_x() -> Result<(), Error> {
    let instance = medium(0);
    for backend in GENERAL {
        for cap in 0..3 {
            let problem = instance.data.problem::<f64>(Form::LowRank);
            let mut solver = Solver::new(problem, on(backend).max_iterations(cap))?;
            solver.start_from_point(&[1.5; 40])?;
            let found = solver.solve()?;
            assert_near(&[found.objective / instance.data.objective(&found.x)], &[1.0], 1e-9);
        }
    }
    Ok(())
}

#[test]
fn solvers_move_to_other_threads_and_run_side_by_side() -> Result<(), Error> {
    fn shared<T: Send + Sync>() {}
    shared::<(Problem, Problem<f32>, Settings, Solution, Error)>();

    let mut workers = Vec::new();
    for seed in 0..6 {
        let mut solver = Solver::new(medium(seed).problem(), on(GENERAL[seed as usize % 3]))?;
        workers.push((seed, std::thread::spawn(move || solver.solve().cloned())));
    }
    for (seed, worker) in workers {
        assert_near(&worker.join().unwrap()?.x, &medium(seed).x, 1e-8);
    }
    Ok(())
}

#[test]
fn the_same_input_gives_the_same_bits() -> Result<(), Error> {
    for instance in (0..60).map(Instance::of_seed) {
        for backend in instance.backends() {
            let settings = instance.settings(backend);
            let first = instance.problem().solve(&settings)?;
            // A clock that is watched must not steer either.
            let again = instance.problem().solve(&settings.time_limit(Duration::MAX))?;
            assert_eq!(format!("{:?}", untimed(&first)), format!("{:?}", untimed(&again)));
        }
    }
    Ok(())
}

#[test]
fn the_number_of_threads_does_not_change_the_bits() {
    // Large enough for factorisations and products to be split.
    let instance = instance(Family::Definite, Form::Dense, (450, 100), 1);
    for form in [Form::Dense, Form::LowRank] {
        let problem = instance.data.problem::<f64>(form);
        for backend in [Backend::InteriorPoint, Backend::ActiveSet] {
            let solve = |threads| untimed(&optimum(&problem, &on(backend).threads(threads)));
            let alone = solve(1);
            assert_near(&alone.x, &instance.x, 1e-6);
            assert!(solve(2) == solve(2), "{backend}, {form:?}: two runs on two threads differ");
            assert!(alone == solve(2), "{backend}, {form:?}: one thread and two differ");
        }
    }
}
