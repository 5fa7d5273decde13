//! Limits on time and memory, on problems large enough to meet them.

use std::ops::ControlFlow;
use std::time::Duration;

use qp::{Backend, Error, Hessian, Matrix, Problem, Settings, Status};

use crate::common::random::Random;
use crate::support::{assert_near, on, optimum};

/// A random graph, whose factor fills in, around the optimum xⱼ = j mod 2.
fn filling(n: usize) -> Problem {
    let random = &mut Random(1);
    let mut entries: Vec<_> = (0..n).map(|j| (j, j, 2.0)).collect();
    for _ in 0..3 * n {
        let (i, j) = (random.count(0, n - 1), random.count(0, n - 1));
        entries.extend([(i, i, 1.0), (j, j, 16.0), (i, j, 4.0), (j, i, 4.0)]);
    }
    let mut q: Vec<f64> = (0..n).map(|j| f64::from(j % 2 == 0)).collect();
    entries.iter().for_each(|&(i, j, p)| q[i] -= p * (j % 2) as f64);
    let p = Hessian::new(Matrix::from_triplets(n, n, entries).unwrap());
    Problem::builder(p, &q).lower_bounds(&vec![0.0; n]).build().unwrap()
}

#[test]
fn auto_takes_the_back_end_that_fits_in_memory() -> Result<(), Error> {
    let n = 300;
    let p: Vec<f64> = (0..n * n).map(|k| 0.001 + f64::from(k / n == k % n)).collect();
    let problem = Problem::builder(Matrix::from_row_major(n, n, p)?, &vec![-1.0; n])
        .bounds(&vec![0.0; n], &vec![0.5; n])
        .build()?;
    let settings = Settings::default().memory_limit(500_000);
    assert_near(&optimum(&problem, &settings).x, &vec![0.5; n], 1e-9);
    let refused = problem.solve(&settings.backend(Backend::ActiveSet));
    assert!(matches!(refused, Err(Error::TooLarge { limit: 500_000, .. })), "{refused:?}");
    Ok(())
}

#[test]
fn a_time_limit_of_zero_stops_before_any_iteration() -> Result<(), Error> {
    let problem = filling(20_000);
    for backend in [Backend::Auto, Backend::InteriorPoint, Backend::ConjugateGradient] {
        let solution = problem.solve(&on(backend).time_limit(Duration::ZERO))?;
        assert_eq!((solution.status, solution.iterations), (Status::TimeLimit, 0), "{backend}");
        assert!(solution.x.iter().all(|&x| x >= 0.0));
    }
    Ok(())
}

#[test]
fn a_callback_interrupts_the_first_factorisation() -> Result<(), Error> {
    // The convexity check factors P before the first iteration, and asks the callback as it goes.
    let mut calls = Vec::new();
    let solution = filling(20_000).solve_with(&on(Backend::InteriorPoint), |progress| {
        calls.push(progress.iteration);
        if calls.len() < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    assert_eq!((solution.status, solution.iterations), (Status::Interrupted, 0));
    assert_eq!(calls, [0; 3]);
    Ok(())
}

#[test]
fn a_factor_that_does_not_fit_is_refused_or_done_without() {
    let (n, settings) = (20_000, Settings::default().memory_limit(30_000_000));
    let problem = filling(n);
    let refused = problem.solve(&settings.clone().backend(Backend::InteriorPoint));
    assert!(matches!(refused, Err(Error::TooLarge { .. })), "{:?}", refused.map(|s| s.status));

    let solution = optimum(&problem, &settings.assume_convex(true));
    assert_eq!(solution.backend, Backend::ConjugateGradient);
    assert_near(&solution.x, &(0..n).map(|j| (j % 2) as f64).collect::<Vec<_>>(), 1e-6);
}

#[test]
fn conjugate_gradients_persist_where_a_cheap_factor_is_denied() -> Result<(), Error> {
    let n = 5000;
    let entries = (0..n).map(|j| (j, j, 3.0)).chain((1..n).map(|j| (j, j - 1, -1.0)));
    let p = qp::Hessian::from_lower(Matrix::from_triplets(n, n, entries)?)?;
    let problem = Problem::builder(p, &vec![1.0; n]).lower_bounds(&vec![-10.0; n]).build()?;
    let solution = optimum(&problem, &Settings::default().memory_limit(1000));
    assert_eq!(solution.backend, Backend::ConjugateGradient);
    assert_near(&[solution.x[n / 2]], &[-1.0], 1e-8);
    Ok(())
}
