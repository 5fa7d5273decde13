//! Large terms do not widen the default test, and a caller's test is the one that is applied.

use qp::{Backend, Error, Hessian, Matrix, Problem, Settings, Status};

use crate::common::GENERAL;
use crate::common::data::INF;
use crate::common::random::Random;
use crate::support::{assert_near, on, optimum};

#[test]
fn a_far_point_that_breaks_a_row_is_refused() -> Result<(), Error> {
    let problem = Problem::builder(Hessian::diagonal(&[0.0, 0.0, 1.0]), &[0.0, 0.0, -5.0])
        .at_most([[1.0, -1.0, 1.0], [-1.0, 1.0, 0.0]], &[1.0, 0.0])
        .build()?;
    let check = |x: [f64; 3], y| problem.check_point(&x, &[y; 2], &[0.0; 3], &Settings::default());
    assert!(check([0.0, 0.0, 1.0], 4.0)?.passed());
    for far in [1e6, 1e9, 1e12, 1e13, 1e14, 1e15, 5e18] {
        assert!(!check([far, far, 5.0], 0.0)?.passed(), "{far:e}");
    }
    Ok(())
}

#[test]
fn huge_multipliers_that_cancel_prove_nothing() -> Result<(), Error> {
    let problem = Problem::builder(Hessian::diagonal(&[2.0, 2.0, 0.0]), &[-2.0, -4.0, 1e7])
        .equalities([[1.0, -1.0, 0.0]; 2], &[0.0; 2])
        .lower_bounds(&[-INF, -INF, 0.0])
        .build()?;
    let check = |x: f64, y: [f64; 2]| {
        problem.check_point(&[x, x, 0.0], &y, &[0.0, 0.0, -1e7], &Settings::default())
    };
    let right = check(1.5, [-1.0, 0.0])?;
    assert!(right.passed() && right.objective == -4.5);
    for y in (6..=24).map(|power| 10f64.powi(power)) {
        assert!(!check(0.0, [y, -y])?.passed(), "{y:e}");
    }
    Ok(())
}

#[test]
fn a_tiny_cost_that_acts_over_a_long_way_is_not_ignored() -> Result<(), Error> {
    // The cost of x₁ is worth a thousand at its bound.
    let problem = Problem::builder(Hessian::diagonal(&[1.0, 0.0]), &[-1.0, -1e-16])
        .bounds(&[-INF, 0.0], &[INF, 1e19])
        .build()?;
    let check =
        |x: f64, z: f64| problem.check_point(&[1.0, x], &[], &[0.0, z], &Settings::default());
    assert!(check(1e19, 1e-16)?.passed());
    assert!(!check(0.0, 0.0)?.passed());
    Ok(())
}

#[test]
fn capped_coordinate_descent_is_optimal_only_by_the_callers_test() -> Result<(), Error> {
    let (n, rank, random) = (400, 30, &mut Random(0));
    for _ in 0..6 {
        let factor = Matrix::from_row_major(n, rank, random.reals(n * rank, -0.17, 0.17))?;
        let p = Hessian::low_rank(&vec![1.0; n], factor);
        let problem = Problem::builder(p, &random.reals(n, -1.7e4, 1.7e4))
            .bounds(&vec![-1e6; n], &vec![1e6; n])
            .build()?;
        let settings = on(Backend::Coordinate).eps_abs(1e-3);
        let least = optimum(&problem, &settings).objective;
        for cap in 1..25 {
            let found = problem.solve(&settings.clone().max_iterations(cap))?;
            if found.status != Status::IterationLimit {
                let r = problem.check_point(&found.x, &found.y, &found.z, &settings)?.residuals;
                assert_eq!(found.status, Status::Optimal, "cap {cap}");
                assert_near(&[r.primal, r.dual, r.gap, found.objective - least], &[0.0; 4], 1e-3);
            }
        }
    }
    Ok(())
}

#[test]
fn a_conflict_within_the_callers_tolerance_is_no_conflict() -> Result<(), Error> {
    for apart in [1e-6, 1e-5, 1e-4] {
        let problem = Problem::builder([[1.0, 0.0], [0.0, 1.0]], &[0.0; 2])
            .equalities([[1.0; 2]; 2], &[1.0, 1.0 + apart])
            .build()?;
        for backend in GENERAL {
            assert_near::<f64>(&optimum(&problem, &on(backend).eps_abs(1e-3)).x, &[0.5; 2], 2e-3);
            assert_eq!(problem.solve(&on(backend))?.status, Status::Infeasible, "{backend}");
        }
    }
    Ok(())
}

#[test]
fn a_tolerance_beyond_reach_leaves_the_best_point_and_its_accuracy() -> Result<(), Error> {
    for (seed, backend) in (0..8).flat_map(|seed| GENERAL.map(|backend| (seed, backend))) {
        let random = &mut Random(seed);
        let rows = Matrix::from_row_major(6, 12, random.reals(72, -1.0, 1.0))?;
        let p = Hessian::diagonal(&random.reals(12, 0.5, 2.0));
        let problem = Problem::builder(p, &random.reals(12, -3.0, 3.0))
            .at_most(rows, &random.reals(6, 0.1, 1.0))
            .bounds(&[-1.0; 12], &[1.0; 12])
            .build()?;
        let found = problem.solve(&on(backend).eps_abs(1e-300))?;
        assert_eq!(found.status, Status::Inaccurate, "{backend}");
        assert!(found.accuracy < 1e-13, "{backend}, seed {seed}: {}", found.accuracy);
        assert_near(&found.x, &optimum(&problem, &on(Backend::Auto)).x, 1e-10);
    }
    Ok(())
}

#[test]
fn one_second_in_a_day_is_a_conflict_in_single_precision() -> Result<(), Error> {
    let job = |deadline: f32| {
        Problem::builder(Hessian::zero(2), &[1.0, 1.0])
            .at_least([[-1.0, 1.0]], &[42.0])
            .bounds(&[86_400.0, f32::NEG_INFINITY], &[f32::INFINITY, deadline])
            .build()
    };
    for backend in GENERAL {
        assert_near(&optimum(&job(86_442.0)?, &on(backend)).x, &[86_400.0, 86_442.0], 0.1);
        let late = job(86_441.0)?.solve(&on(backend))?;
        assert_eq!(late.status, Status::Infeasible, "{backend}");
        assert_near(&[late.z[0] / late.y[0], late.z[1] / late.y[0]], &[1.0, -1.0], 1e-6);
    }
    Ok(())
}

#[test]
fn a_timestamp_hides_nothing_in_a_small_part() -> Result<(), Error> {
    let joined = |upper: f64| {
        Problem::builder(Hessian::diagonal(&[1.0, 0.0, 0.0]), &[-1.7e9, 1e7, 2e7])
            .at_least([[0.0, 1.0, 1.0]], &[3e-7])
            .bounds(&[0.0; 3], &[INF, upper, upper])
            .build()
    };
    for backend in GENERAL {
        assert_eq!(joined(1e-7)?.solve(&on(backend))?.status, Status::Infeasible, "{backend}");
    }
    assert_near::<f64>(
        &optimum(&joined(1e-6)?, &Settings::default()).x,
        &[1.7e9, 3e-7, 0.0],
        1e-16,
    );
    Ok(())
}

#[test]
fn a_gentle_ray_shows_at_a_far_origin() -> Result<(), Error> {
    let p = [[1.0, -1.0, 0.0], [-1.0, 2.0, -1.0], [0.0, -1.0, 1.0]];
    let problem = Problem::builder(p, &[8.0, 0.0, -8.000001])
        .lower_bounds(&[15.0, 41.0, 19.0].map(|t| 1.7e12 + t))
        .build()?;
    for backend in GENERAL {
        assert_eq!(problem.solve(&on(backend))?.status, Status::Unbounded, "{backend}");
    }
    Ok(())
}

#[test]
fn normal_equations_far_from_the_origin_are_solved() -> Result<(), Error> {
    // The line 2 + (t − 2e6)/2, fitted at twelve times.
    let (times, line) = ((0..12).map(|k| 2e6 + f64::from(k)), [2.0 - 1e6, 0.5]);
    let [sum, squares] = [1, 2].map(|power| times.clone().map(|t| t.powi(power)).sum::<f64>());
    let p = [[12.0, sum], [sum, squares]];
    let q = p.map(|row| -(row[0] * line[0] + row[1] * line[1]));
    let x = optimum(&Problem::builder(p, &q).build()?, &Settings::default()).x;
    assert_near(&[x[0] + 2e6 * x[1], x[1]], &[2.0, 0.5], 1e-2);
    Ok(())
}
