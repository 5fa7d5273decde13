//! What the default test forgives, and what given tolerances do not.

use qp::{Backend, Criterion, Error, Problem, Solution, Status};

use crate::common::GENERAL;
use crate::common::audit::Claim;
use crate::common::data::Form;
use crate::common::generate::Family;
use crate::support::{assert_near, assert_none, instance, on, optimum, projection};

#[test]
fn limits_that_are_the_rounding_error_of_zero_do_not_conflict() -> Result<(), Error> {
    // As in a controller whose first state is fixed: 0 ≤ −2.8e-17 and 1e-17 ≤ x₀ − x₁ ≤ −1e-17.
    let noise = 0.3 - 0.2 - 0.1;
    let zero_row = projection().at_most([[0.0, 0.0]], &[noise]);
    let pinched = projection().at_most([[1.0, -1.0], [-1.0, 1.0]], &[-1e-17, -1e-17]);
    let repeated = projection().equalities([[1.0, -1.0], [2.0, -2.0]], &[1e-17, -3e-17]);
    let pinned = projection().at_most([[0.0, 1.0]], &[noise]).lower_bounds(&[0.0, 0.0]);
    let cases = [
        ("a zero row", zero_row.build()?, [0.0, 1.0]),
        ("opposite rows", pinched.build()?, [0.5, 0.5]),
        ("a repeated equality", repeated.build()?, [0.5, 0.5]),
        ("a row against a bound", pinned.build()?, [1.0, 0.0]),
    ];
    for (name, problem, x) in &cases {
        for backend in GENERAL {
            let solution = problem.solve(&on(backend))?;
            assert_eq!(solution.status, Status::Optimal, "{backend} on {name}");
            assert_near(&solution.x, x, 1e-9);
        }
    }
    Ok(())
}

/// Applies `change` to every limit of some problems, and lists the answers that it spoils.
fn faults_after(families: &[Family], change: impl Fn(f64) -> f64) -> Vec<String> {
    let mut faults = Vec::new();
    for (seed, &family) in (0..90).zip(families.iter().cycle()) {
        let mut instance = instance(family, Form::Dense, (8, 16), seed);

        let data = &mut instance.data;
        data.lower.iter_mut().chain(&mut data.upper).for_each(|limit| *limit = change(*limit));
        for backend in GENERAL {
            let verdict = instance.judge(&instance.problem().solve(&on(backend)).unwrap());
            faults.extend(verdict.err().map(|fault| format!("{backend}, seed {seed}: {fault}")));
        }
    }
    faults
}

#[test]
fn rounding_in_the_limits_of_degenerate_problems_changes_nothing() {
    // Equal limits must stay equal, so the error depends on the limit alone.
    let round = |limit: f64| limit * (1.0 + f64::EPSILON * (7.0 * limit).sin().max(-1.0));
    assert_none(faults_after(&[Family::Degenerate], round));
}

#[test]
fn large_numbers_in_place_of_infinity_change_nothing() {
    for large in [1e7, 1e10, 1e15, 1e19] {
        let finite = |limit: f64| limit.clamp(-large, large);
        let faults =
            faults_after(&[Family::Definite, Family::Degenerate, Family::RankDeficient], finite);
        assert_none(faults.into_iter().map(|fault| format!("{large:e}: {fault}")));
    }
}

#[test]
fn a_row_with_no_limits_changes_nothing() -> Result<(), Error> {
    let free = projection().rows([[3.0, -5.0]], &[f64::NEG_INFINITY], &[f64::INFINITY]).build()?;
    for backend in GENERAL {
        let solution = optimum(&free, &on(backend));
        assert_near(&[solution.x, solution.y].concat(), &[0.0, 1.0, 2.0, 0.0], 1e-12);
    }
    Ok(())
}

#[test]
fn a_conflict_among_uniformly_tiny_limits_is_real() -> Result<(), Error> {
    let problem =
        Problem::builder([[1.0_f64]], &[0.0]).rows([[1.0], [1.0]], &[3e-17, 0.0], &[4e-17, 1e-17]);
    let problem = problem.build()?;
    for backend in GENERAL {
        let solution = problem.solve(&on(backend))?;
        assert_eq!(solution.status, Status::Infeasible, "{backend}");
        assert!(solution.y[0] < 0.0 && (solution.y[0] + solution.y[1]).abs() < 1e-12);
    }
    Ok(())
}

#[test]
fn a_row_that_misses_its_bounds_by_a_printed_digit_is_named_alone() -> Result<(), Error> {
    let problem = Problem::builder([[0.0_f64; 3]; 3], &[1.0, -1.0, 1.0])
        .at_most([[1.0, 1e4, -1.0]], &[1e6])
        .equalities([[1.0, 0.0, 0.0]], &[97.699997])
        .lower_bounds(&[97.700005, 0.0, 0.0])
        .build()?;
    for backend in GENERAL {
        let Solution { status, y, z, .. } = problem.solve(&on(backend))?;
        assert_eq!(status, Status::Infeasible, "{backend}");
        assert_near(&[y[0] / y[1], z[0] / y[1], z[1], z[2]], &[0.0, -1.0, 0.0, 0.0], 1e-12);
    }
    Ok(())
}

#[test]
fn a_given_tolerance_is_taken_literally() {
    let instance = instance(Family::Definite, Form::Dense, (20, 30), 7);
    for backend in GENERAL {
        for eps_abs in [1e-3, 1e-6, 1e-10] {
            let solution = optimum(&instance.problem(), &on(backend).eps_abs(eps_abs));
            assert_eq!(solution.criterion, Criterion::Residuals { eps_abs, eps_rel: 0.0 });
            let residuals = solution.residuals;
            assert!(residuals.primal.max(residuals.dual).max(residuals.gap) <= eps_abs);
            assert_eq!(Claim::of(&solution).audit(&instance.data, eps_abs), Ok(()));
        }
    }
}

#[test]
fn a_tolerance_out_of_reach_gives_the_best_point_and_no_verdict() -> Result<(), Error> {
    let problem = Problem::builder([[3.0, 0.1], [0.1, 7.0]], &[-1.0, -1.0]).build()?;
    for backend in GENERAL {
        let solution = problem.solve(&on(backend).eps_abs(1e-30))?;
        assert_eq!(solution.status, Status::Inaccurate, "{backend}");
        assert_near(&solution.x, &[6.9 / 20.99, 2.9 / 20.99], 1e-14);
    }
    Ok(())
}

#[test]
fn a_gap_under_the_rounding_of_the_objective_is_out_of_reach() -> Result<(), Error> {
    // The objective is 1.7e13, so rounding its multipliers opens a gap of about 1e-3.
    let problem = Problem::builder([[3.1, 0.0], [0.0, 1e-12]], &[0.0, 0.0])
        .lower_bounds(&[3.3e6, 1e6])
        .build()?;
    for backend in GENERAL {
        let solution = problem.solve(&on(backend).eps_abs(1e-8))?;
        assert_eq!(solution.status, Status::Inaccurate, "{backend}");
        assert_near(&solution.x, &[3.3e6, 1e6], 1e-9);
        assert!(optimum(&problem, &on(backend).eps_abs(0.1)).residuals.gap <= 0.1);
    }
    Ok(())
}

#[test]
fn the_verifier_measures_each_residual_of_any_point() -> Result<(), Error> {
    let (problem, settings) = (projection().build()?, on(Backend::Auto));
    let check = |x: [f64; 2], y| problem.check_point(&x, &[y], &[0.0; 2], &settings).unwrap();
    assert!(check([0.0, 1.0], 2.0).passed());
    assert_eq!(check([0.0, 1.0], 2.0).objective, -3.0);
    assert_eq!(check([1.0, 2.0], 0.0).residuals.primal, 2.0);
    assert_eq!(check([0.0, 1.0], 1.5).residuals.dual, 0.5);
    assert_eq!(check([-1.0, 0.0], 4.0).residuals.gap, 8.0);
    for (x, y) in
        [([1.0, 2.0], 0.0), ([-1.0, 0.0], 4.0), ([2.0, 3.0], -2.0), ([0.0, f64::NAN], 2.0)]
    {
        assert!(!check(x, y).passed(), "{x:?}, {y}");
    }
    Ok(())
}

#[test]
fn the_verifier_is_not_dazzled_by_huge_terms_that_cancel() -> Result<(), Error> {
    let settings = on(Backend::Auto);
    // x₀ − x₁ cannot be both 0 and 1, however far out x lies.
    let rows = [[1.0, -1.0], [1.0, -1.0]];
    let split = Problem::builder([[0.0; 2]; 2], &[0.0; 2]).equalities(rows, &[0.0, 1.0]).build()?;
    assert!(!split.check_point(&[1e12, 1e12], &[0.0; 2], &[0.0; 2], &settings)?.passed());
    // The optimum is (1.5, 1.5), whatever opposite multipliers the repeated row is given.
    let twice =
        Problem::builder([[2.0, 0.0], [0.0, 2.0]], &[-2.0, -4.0]).equalities(rows, &[0.0; 2]);
    assert!(
        !twice.build()?.check_point(&[1.0, 1.0], &[1e12, -1e12], &[0.0; 2], &settings)?.passed()
    );
    Ok(())
}

#[test]
fn rounding_in_a_flat_direction_is_no_ray() -> Result<(), Error> {
    // ½(3x₀ + 2x₁ + 2x₂)² + ½x₂² − c·x₂ is flat along (−2, 3, 0), and least at x₂ = c.
    let p = [[9.0, 6.0, 6.0], [6.0, 4.0, 4.0], [6.0, 4.0, 5.0]];
    for (c, bound) in [(2e-6, 1e6), (2e-3, 1e4), (2.0, 1e2), (2e3, 1.0)] {
        let lb = [f64::NEG_INFINITY, bound, f64::NEG_INFINITY];
        let problem = Problem::builder(p, &[0.0, 0.0, -c]).lower_bounds(&lb).build()?;
        for backend in GENERAL {
            assert_near(&[optimum(&problem, &on(backend)).x[2] / c], &[1.0], 1e-2);
        }
    }
    Ok(())
}

#[test]
fn a_huge_term_that_a_bound_cuts_off_excuses_nothing() -> Result<(), Error> {
    const INF: f64 = f64::INFINITY;
    let small = [[1e-5, 9e-6, 0.0], [9e-6, 1.3e-5, 0.0], [0.0; 3]];
    let square = [[4.0, 0.0], [0.0, 0.0]];
    let cases = [
        (
            Problem::builder(small, &[0.0, 0.0, 1e9]).bounds(&[-5.0, 3.0, 0.0], &[INF, 5.0, INF]),
            -2.7,
        ),
        (Problem::builder(square, &[0.0, 1e15]).bounds(&[3.0, 0.0], &[4.0, INF]), 3.0),
        (
            Problem::builder(square, &[3.0, 0.0])
                .bounds(&[-INF, 1e15], &[INF, 1e15])
                .equalities([[-2.0, 0.0]], &[0.0]),
            0.0,
        ),
    ];
    for (builder, first) in cases {
        let problem = builder.build()?;
        for backend in GENERAL {
            assert_near(&optimum(&problem, &on(backend)).x[..1], &[first], 1e-6);
        }
    }
    Ok(())
}

#[test]
fn decomposition_keeps_its_tolerance_whatever_a_rows_units() -> Result<(), Error> {
    let problem = Problem::builder([[1.0, 0.0], [0.0, 1.0]], &[0.0; 2])
        .equalities([[1e4, 1e4]], &[1e4])
        .bounds(&[0.0; 2], &[1.0; 2])
        .build()?;
    let solution = optimum(&problem, &on(Backend::Decomposition));
    assert_near(&[solution.x[0], 1e4 * solution.y[0]], &[0.5, -0.5], 1e-3);
    let solution = optimum(&problem, &on(Backend::Decomposition).eps_abs(1e-9));
    assert_eq!(solution.criterion, Criterion::Residuals { eps_abs: 1e-9, eps_rel: 0.0 });
    assert_near(&solution.x, &[0.5, 0.5], 1e-9);
    Ok(())
}

#[test]
fn a_lone_negative_diagonal_is_not_convex_in_any_units() -> Result<(), Error> {
    for n in [2, 200] {
        let p = qp::Matrix::from_triplets(n, n, [(0, 0, 1e8), (1, 1, -1e-8)])?;
        let outcome = Problem::builder(p, &vec![0.0; n]).build()?.solve(&on(Backend::Auto));
        assert_eq!(outcome.err(), Some(Error::NotConvex { variable: 1 }));
    }
    Ok(())
}
