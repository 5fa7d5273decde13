//! Negative curvature is accepted if it is rounding, or printing that costs nothing within the limits.

use qp::{Error, Hessian, Matrix, Problem, ProblemBuilder, Settings, Solver};

use crate::common::GENERAL;
use crate::common::random::Random;
use crate::support::{assert_near, on, optimum};

type Store = fn(f64) -> f64;

/// The covariance of `days` returns, which is singular if there are more assets. Each entry is put
/// through `store`.
fn covariance(seed: u64, sizes: &[f64], days: usize, store: Store) -> Matrix<f64> {
    let (random, n) = (&mut Random(seed), sizes.len());
    let returns: Vec<_> = sizes.iter().map(|&size| random.reals(days, -size, size)).collect();
    let entry = |k: usize| (0..days).map(|t| returns[k / n][t] * returns[k % n][t]).sum::<f64>();
    let values: Vec<f64> = (0..n * n).map(|k| store(entry(k) / days as f64)).collect();
    Matrix::from_row_major(n, n, values).unwrap()
}

fn single(value: f64) -> f64 {
    f64::from(value as f32)
}

fn eight_decimals(value: f64) -> f64 {
    (value * 1e8).round() / 1e8
}

fn invested(p: Matrix<f64>, q: &[f64]) -> ProblemBuilder {
    let ones = Matrix::from_row_major(1, q.len(), vec![1.0; q.len()]).unwrap();
    Problem::builder(p, q).equalities(ones, &[1.0])
}

fn boxed(p: impl Into<Hessian>, q: &[f64], radius: f64) -> Problem {
    let n = q.len();
    Problem::builder(p, q).bounds(&vec![-radius; n], &vec![radius; n]).build().unwrap()
}

fn is_refused(problem: &Problem, settings: &Settings) -> bool {
    matches!(problem.solve(settings), Err(Error::NotConvex { .. }))
}

/// The eigenvalues are 2·penalty − 1 and −1.
fn saddle(penalty: f64) -> [[f64; 2]; 2] {
    [[penalty - 1.0, -penalty], [-penalty, penalty - 1.0]]
}

#[test]
fn a_zero_that_was_rounded_down_is_accepted_within_bounds() {
    for n in [2, 200] {
        let mut diagonal = vec![1.0; n];
        diagonal[1] = -1e-17;
        for backend in GENERAL {
            let problem = boxed(Hessian::diagonal(&diagonal), &vec![1.0; n], 1.0);
            let solution = optimum(&problem, &on(backend));
            assert_near(&[solution.objective], &[-0.5 * (n + 1) as f64], 1e-7);
            assert!(solution.convexity_checked);
        }
        let wide = boxed(Hessian::diagonal(&diagonal), &vec![0.0; n], 1e8);
        assert!(is_refused(&wide, &Settings::default()));
    }
}

#[test]
fn a_row_of_rounding_errors_is_accepted_whatever_the_limits() -> Result<(), Error> {
    let p = [[2.0, 3e-16, 1.0], [3e-16, -2e-14, -1e-15], [1.0, -1e-15, 2.0]];
    let free = Problem::builder(p, &[-3.0, 0.0, -3.0]).build()?;
    for problem in [free, boxed(p, &[-3.0, 1.0, -3.0], 1e3)] {
        for backend in GENERAL {
            let solution = optimum(&problem, &on(backend));
            assert_near(&[solution.x[0], solution.x[2]], &[1.0, 1.0], 1e-6);
            assert!(solution.convexity_checked);
        }
    }
    Ok(())
}

#[test]
fn no_penalty_hides_a_saddle_that_is_worth_more_than_the_tolerance() {
    for penalty in [1e3, 1e7, 1e10, 1e12] {
        for radius in [0.01, 100.0] {
            assert!(is_refused(&boxed(saddle(penalty), &[0.0; 2], radius), &Settings::default()));
        }
    }
    let narrow = boxed(saddle(1e7), &[0.0; 2], 1e-4);
    assert_near(&[optimum(&narrow, &Settings::default()).objective], &[-1e-8], 2e-8);
    let loose = Settings::default().eps_abs(1e-2);
    assert!(optimum(&boxed(saddle(1e7), &[0.0; 2], 0.01), &loose).objective < 1e-2);
}

#[test]
fn small_units_do_not_hide_a_saddle() -> Result<(), Error> {
    let settings = Settings::default();
    assert!(is_refused(&boxed([[1e-12, 2e-12], [2e-12, 1e-12]], &[0.0; 2], 1.0), &settings));
    let mixed = [[1e8, 2.0], [2.0, 1e-8]];
    assert!(is_refused(&boxed(mixed, &[0.0; 2], 1e4), &settings));
    assert!(is_refused(&Problem::builder(mixed, &[0.0; 2]).build()?, &settings));
    Ok(())
}

#[test]
fn stored_and_printed_covariances_are_solved_on_a_simplex() -> Result<(), Error> {
    for (seed, n) in (0..).zip([5, 12, 30, 60, 150]) {
        // The last asset's variance prints as zero, and its covariances do not.
        let mut daily = vec![0.02; n];
        daily[n - 1] = 5e-5;
        let stores: [(Vec<f64>, Store); 2] = [(vec![0.4; n], single), (daily, eight_decimals)];
        for (sizes, store) in stores {
            let q = Random(seed).reals(n, -0.01 * sizes[0].powi(2), 0.0);
            let long_only = |store| {
                let p = covariance(seed, &sizes, n / 2, store);
                invested(p, &q).lower_bounds(&vec![0.0; n]).build()
            };
            let exact = optimum(&long_only(|value| value)?, &Settings::default()).objective;
            let problem = long_only(store)?;
            assert!(problem.least_eigenvalue(&Settings::default())? < -1e-12);
            for backend in GENERAL {
                let solution = optimum(&problem, &on(backend));
                assert_near(&[solution.objective], &[exact], 1e-7);
                assert!(solution.convexity_checked);
            }
        }
    }
    Ok(())
}

#[test]
fn bounds_that_are_written_as_rows_count() -> Result<(), Error> {
    let (p, q) = (covariance(1, &[0.02; 4], 2, eight_decimals), [0.0; 4]);
    let identity = Matrix::from_triplets(4, 4, (0..4).map(|j| (j, j, 1.0)))?;
    let long_only = invested(p.clone(), &q).at_least(identity, &q).build()?;
    assert!(optimum(&long_only, &Settings::default()).convexity_checked);
    assert!(is_refused(&invested(p, &q).build()?, &Settings::default()));
    Ok(())
}

#[test]
fn without_limits_single_precision_is_accepted_and_not_called_convex() -> Result<(), Error> {
    let problem = invested(covariance(2, &[0.4; 20], 10, single), &[0.0; 20]).build()?;
    let solution = optimum(&problem, &Settings::default());
    assert_near(&[solution.objective], &[0.0], 1e-7);
    assert!(!solution.convexity_checked);
    Ok(())
}

#[test]
fn a_solver_judges_p_within_the_limits_of_each_solve() -> Result<(), Error> {
    for backend in GENERAL {
        let mut solver = Solver::new(boxed([[1.0, 0.0], [0.0, 1.0]], &[1.0; 2], 1.0), on(backend))?;
        solver.solve()?;
        solver.set_hessian(saddle(1e7))?;
        for radius in [1.0, 1e-4, 100.0, 2e-4] {
            solver.set_bounds(&[-radius; 2], &[radius; 2])?;
            match solver.solve() {
                Ok(solution) if radius < 1.0 => assert_near(&solution.x, &[-radius; 2], 1e-9),
                outcome => {
                    assert!(radius >= 1.0 && matches!(outcome, Err(Error::NotConvex { .. })))
                }
            }
        }
        assert!(matches!(solver.set_hessian(saddle(10.0)), Err(Error::NotConvex { .. })));
    }
    Ok(())
}

#[test]
fn a_printed_covariance_has_derivatives() -> Result<(), Error> {
    let p = covariance(1, &[0.02; 4], 2, eight_decimals);
    let problem = invested(p, &[-1.0, 0.0, 0.0, 0.0]).lower_bounds(&[0.0; 4]).build()?;
    let settings = Settings::default();
    let found =
        problem.derivatives(&optimum(&problem, &settings), &[1.0, 0.0, 0.0, 0.0], &settings)?;
    assert_near(&found.lower_bounds, &[0.0, -1.0, -1.0, -1.0], 1e-9);
    Ok(())
}

#[test]
fn a_huge_pivot_does_not_end_the_check_in_favour_of_convexity() {
    for huge in [0, 199] {
        let diagonal = (0..200).map(|j| (j, j, if j == huge { 1e308 } else { 1.0 }));
        let p =
            qp::Matrix::from_triplets(200, 200, diagonal.chain([(100, 101, 3.0), (101, 100, 3.0)]));
        let problem =
            qp::Problem::builder(p.unwrap(), &[0.0; 200]).bounds(&[-1.0; 200], &[1.0; 200]);
        let outcome = problem.build().and_then(|problem| problem.solve(&Default::default()));
        assert!(matches!(outcome, Err(qp::Error::NotConvex { .. })), "{outcome:?}");
    }
}
