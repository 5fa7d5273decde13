//! Small problems on which a verdict is easy to get wrong.

use qp::{Activity, Backend, Error, Hessian, Matrix, Problem, Settings, Status};

use crate::common::GENERAL;
use crate::common::audit::Claim;
use crate::common::data::{Data, Form, INF, dot, largest};
use crate::common::random::Random;
use crate::support::{assert_near, on, optimum};

#[test]
fn loose_bounds_excuse_no_conflict_in_single_precision() -> Result<(), Error> {
    // The third row less twice the second is the first, which would have to be 4.71875.
    let a = [[1.875_f32, 0.0, 0.0], [0.125, 3.0, 0.25], [2.125, 6.0, 0.5]];
    let problem = Problem::builder(Hessian::zero(3), &[0.28125, -6.75, -5.4375])
        .rows(a, &[2.34375, -7.71875, -10.71875], &[3.34375, -7.71875, f32::INFINITY])
        .bounds(&[-1e7; 3], &[1e7; 3])
        .build()?;
    for backend in GENERAL {
        let solution = problem.solve(&on(backend))?;
        assert_eq!(solution.status, Status::Infeasible, "{backend}");
        assert_near(
            &solution.y.iter().map(|y| y / solution.y[0]).collect::<Vec<_>>(),
            &[1.0, 2.0, -1.0],
            1e-4,
        );
    }
    Ok(())
}

#[test]
fn a_huge_term_elsewhere_excuses_no_error() -> Result<(), Error> {
    let passes = |problem: &Problem, x: &[f64], y: &[f64], z: &[f64]| {
        problem.check_point(x, y, z, &Settings::default()).map(|check| check.passed())
    };
    // Two copies of a row, whose multipliers cancel, beside a variable that should be at 1.
    let copies = Problem::builder(Hessian::diagonal(&[0.0, 0.0, 1e-3]), &[1e15, 1.0, -1e-3])
        .equalities([[0.0, 1.0, 0.0], [0.0, 1.0, 0.0]], &[1.0, 1.0])
        .lower_bounds(&[0.0, -INF, -INF])
        .build()?;
    let (y, z) = ([1e15, -1e15 - 1.0], [-1e15, 0.0, 0.0]);
    assert!(passes(&copies, &[0.0, 1.0, 1.0], &y, &z)?);
    assert!(!passes(&copies, &[0.0, 1.0, 0.0], &y, &z)?);

    // x₀ ≤ 1e9·x₁ with the switch x₁ off, beside a quantity of a million.
    let switch = Problem::builder(Hessian::diagonal(&[1.0, 0.0, 1.0]), &[-0.5, 0.0, -1e6])
        .at_most([[1.0, -1e9, 0.0]], &[0.0])
        .bounds(&[-INF, 0.0, -INF], &[INF, 0.0, INF])
        .build()?;
    assert!(passes(&switch, &[0.0, 0.0, 1e6], &[0.5], &[0.0, 5e8, 0.0])?);
    assert!(!passes(&switch, &[0.5, 0.0, 1e6], &[0.0], &[0.0; 3])?);
    Ok(())
}

#[test]
fn a_cost_that_is_rounding_error_is_zero_within_loose_bounds() -> Result<(), Error> {
    for far in [1e6, 1e9, 1e19] {
        let problem = Problem::builder(Hessian::zero(3), &[1.0, 6e-17, 6e-17])
            .bounds(&[0.0, 0.0, -far], &[far; 3])
            .build()?;
        assert_near::<f64>(&optimum(&problem, &Settings::default()).x[..1], &[0.0], 1e-15);
    }
    Ok(())
}

#[test]
fn thirds_to_twelve_digits_sum_to_one_on_every_back_end() -> Result<(), Error> {
    let problem = Problem::builder(Hessian::diagonal(&[1.0; 3]), &[0.0; 3])
        .equalities([[1.0; 3]], &[1.0])
        .bounds(&[0.0; 3], &[0.333333333333; 3])
        .build()?;
    for &backend in Backend::ALL {
        assert_near::<f64>(&optimum(&problem, &on(backend)).x, &[1.0 / 3.0; 3], 1e-9);
    }
    Ok(())
}

#[test]
fn a_small_cost_is_minimised_on_every_back_end() -> Result<(), Error> {
    let problem = Problem::builder([[1e-6]], &[-1e-6]).bounds(&[0.0], &[10.0]).build()?;
    for &backend in Backend::ALL {
        assert_near::<f64>(&optimum(&problem, &on(backend)).x, &[1.0], 1e-8);
    }
    Ok(())
}

#[test]
fn a_row_that_spans_the_exponents_is_met() -> Result<(), Error> {
    let problem = Problem::builder(Hessian::diagonal(&[1.0_f64; 2]), &[0.0; 2])
        .equalities([[1e200, 1e-200]], &[1.0])
        .build()?;
    // The multiplier, 1e-400, does not exist, so there is no proof to check.
    let solution = problem.solve(&on(Backend::Decomposition))?;
    assert_eq!(solution.status, Status::Inaccurate);
    assert_near(&[solution.x[0] * 1e200, solution.x[1]], &[1.0, 0.0], 1e-9);
    Ok(())
}

#[test]
fn a_singular_covariance_to_ten_digits_is_convex() -> Result<(), Error> {
    let p = [
        [1.0, 0.6666666667, 0.1428571429],
        [0.6666666667, 0.4444444444, 0.09523809524],
        [0.1428571429, 0.09523809524, 0.02040816327],
    ];
    let problem = Problem::builder(p, &[0.0; 3])
        .equalities([[1.0; 3]], &[1.0])
        .lower_bounds(&[0.0; 3])
        .build()?;
    for backend in GENERAL {
        assert_near::<f64>(&[optimum(&problem, &on(backend)).objective], &[1.0 / 98.0], 1e-10);
    }
    Ok(())
}

#[test]
fn the_least_eigenvalue_is_measured_in_either_form() -> Result<(), Error> {
    // The path's Laplacian has the least eigenvalue zero, so a shift sets it.
    for (n, shift) in [(2, -3.0), (40, -1e-5), (200, -0.25), (40, 0.5)] {
        let mut data = Data::empty(n);
        for j in 0..n {
            data.p[j][j] = shift + f64::from(j > 0) + f64::from(j + 1 < n);
            if j > 0 {
                (data.p[j][j - 1], data.p[j - 1][j]) = (-1.0, -1.0);
            }
        }
        for form in [Form::Dense, Form::Sparse] {
            let problem = data.problem::<f64>(form);
            let (least, expected) =
                (problem.least_eigenvalue(&Settings::default())?, shift.min(0.0));
            assert_near(&[least], &[expected], 0.05 * expected.abs());
            let refused =
                matches!(problem.solve(&Settings::default()), Err(Error::NotConvex { .. }));
            assert_eq!(refused, shift < 0.0);
        }
    }
    let factored = Problem::least_squares([[1.0]], &[1.0]).build()?;
    assert!(matches!(
        factored.least_eigenvalue(&Settings::default()),
        Err(Error::InvalidSetting { .. })
    ));
    Ok(())
}

#[test]
fn the_least_eigenvalue_is_measured_at_any_scale() -> Result<(), Error> {
    for (p, expected) in [
        ([[1e308, 1.7e308], [1.7e308, 1e308]], -7e307),
        ([[-1e308, 0.0], [0.0, 1.0]], -1e308),
        ([[1e308, 0.0], [0.0, -1.0]], -1.0),
        ([[1e-280, 2e-280], [2e-280, 1e-280]], -1e-280),
        ([[1e308, 0.0], [0.0, 0.0]], 0.0_f64),
    ] {
        let problem = Problem::builder(p, &[0.0_f64; 2]).build()?;
        let least = problem.least_eigenvalue(&Settings::default())?;
        assert!((least - expected).abs() <= 0.05 * expected.abs(), "{least:e} for {p:?}");
    }
    Ok(())
}

#[test]
fn a_floor_above_a_cap_names_those_two_limits() {
    let (random, mut data) = (&mut Random(5), Data::empty(12));
    data.set_factors(vec![0.5; 12], (0..4).map(|_| random.reals(12, -0.5, 0.5)).collect());
    (data.q, data.lower, data.upper) =
        (random.reals(12, -0.1, -0.04), vec![0.0; 12], vec![0.3; 12]);
    let sector = |first: usize| (first..12).step_by(3).map(|j| (j, 1.0));
    data.add_row((0..12).map(|j| (j, 1.0)), [1.0, 1.0]);
    for (first, limits) in [(0, [-INF, 0.2]), (1, [-INF, 0.6]), (2, [-INF, 0.6]), (0, [0.25, INF])]
    {
        data.add_row(sector(first), limits);
    }
    data.add_row(random.reals(12, 0.1, 2.0).into_iter().enumerate(), [0.5, 1.5]);

    let conflict = data.problem::<f64>(Form::Dense).solve(&Settings::default()).unwrap();
    assert_eq!(conflict.status, Status::Infeasible);
    assert_eq!(Claim::of(&conflict).audit(&data, 1e-9), Ok(()));
    use Activity::{Inactive, Lower, Upper};
    assert_eq!(conflict.active_rows, [Inactive, Upper, Inactive, Inactive, Lower, Inactive]);
    assert_eq!(conflict.active_bounds, [Inactive; 12]);
}

/// ½‖x − signal‖² + 1e5·Σt, where t bounds the third differences of x.
#[test]
fn a_long_trend_filter_with_a_heavy_penalty_is_solved() -> Result<(), Error> {
    let (n, m, random) = (10_000, 9_997, &mut Random(0));
    let mut noise = || random.reals(3, -0.5, 0.5).iter().sum::<f64>();
    let clean: Vec<f64> = (0..n).map(|j| 5.0 * (9.0 * j as f64 / n as f64).sin()).collect();
    let q: Vec<f64> = clean.iter().map(|x| -x - noise()).chain(vec![1e5; m]).collect();
    let entries = (0..2 * m).flat_map(|row| {
        let (i, sign) = (row % m, if row < m { 1.0 } else { -1.0 });
        let difference = (i..).zip([-sign, 3.0 * sign, -3.0 * sign, sign]);
        difference.chain([(n + i, -1.0)]).map(move |(j, a)| (row, j, a))
    });
    let problem = Problem::builder(Hessian::diagonal(&[vec![1.0; n], vec![0.0; m]].concat()), &q)
        .at_most(Matrix::from_triplets(2 * m, n + m, entries)?, &vec![0.0; 2 * m])
        .build()?;
    let solution = optimum(&problem, &Settings::default());

    // The signal without its noise is feasible, and a smooth fit can improve on it only a little.
    let roughness: f64 = clean.windows(4).map(|x| (x[3] - x[0] + 3.0 * (x[1] - x[2])).abs()).sum();
    let bound = 1e5 * roughness + clean.iter().zip(&q).map(|(x, q)| x * (0.5 * x + q)).sum::<f64>();
    assert!(
        (bound - 20.0..=bound).contains(&solution.objective),
        "{} for {bound}",
        solution.objective
    );
    assert_near(&solution.x[..n], &clean, 0.3);
    Ok(())
}

#[test]
fn a_plan_that_costs_nothing_is_optimal() -> Result<(), Error> {
    use qp::control::{Controller, Stage};
    for (horizon, on_changes) in [(10, false), (20, true), (60, false), (60, true)] {
        let mut stage = Stage::new(2, 1);
        stage
            .set_dynamics([[1.0_f64, 0.1], [0.0, 1.0]], [[0.005], [0.1]])?
            .set_input_bounds(&[-1.0], &[1.0])?;
        if on_changes {
            stage.set_change_cost([[1.0]])?
        } else {
            stage.set_input_cost([[1.0]])?
        };
        let mut controller =
            Controller::new(vec![stage; horizon], Stage::new(2, 0), Settings::default())?;
        controller.set_state(&[1.0, 0.0])?;
        assert_eq!(controller.solve()?.status, Status::Optimal);
        assert!(controller.inputs().all(|u| u[0].abs() < 1e-12));
        for backend in GENERAL {
            assert_near(&[optimum(controller.problem()?, &on(backend)).objective], &[0.0], 1e-24);
        }
    }
    Ok(())
}

#[test]
fn a_conflict_that_can_be_proved_is_not_passed_over_beside_large_terms() -> Result<(), Error> {
    // x₀ ≤ M·x₁ with the switch on, and a demand for a hundredth more.
    let switched = Problem::builder(Hessian::zero(2), &[1.0, 0.0])
        .rows([[1.0, -1e8], [1.0, 0.0]], &[-INF, 1e8 + 0.01], &[0.0, INF])
        .bounds(&[0.0, 1.0], &[INF, 1.0]);
    // Two routes carry a supply of 1e10 to a demand that is larger by one.
    let flow = Problem::builder(Hessian::zero(2), &[1.0, 2.0])
        .equalities([[1.0, 1.0], [-1.0, -1.0]], &[1e10, -1e10 - 1.0])
        .lower_bounds(&[0.0, 0.0]);
    for (problem, sum) in [(switched.build()?, [1.0, -1.0]), (flow.build()?, [1.0, 1.0])] {
        for backend in GENERAL {
            let solution = problem.solve(&on(backend))?;
            assert_eq!(solution.status, Status::Infeasible, "{backend}");
            assert_near(&[1.0, solution.y[1] / solution.y[0]], &sum, 1e-9);
        }
    }
    Ok(())
}

#[test]
fn a_limit_that_a_cancelled_sum_left_of_zero_counts_as_zero() -> Result<(), Error> {
    let problem = |limit: f64| {
        Problem::builder(Hessian::zero(2), &[1.0, 0.0])
            .equalities([[1.0, 0.0], [0.0, 1.0]], &[-limit, 1e3])
            .lower_bounds(&[0.0, 0.0])
            .build()
    };
    let passes = |limit: f64| -> Result<bool, Error> {
        let settings = Settings::default();
        Ok(problem(limit)?.check_point(&[0.0, 1e3], &[0.0; 2], &[-1.0, 0.0], &settings)?.passed())
    };
    assert_eq!([passes(1.1e-13)?, passes(1e-10)?], [true, false]);
    Ok(())
}

#[test]
fn a_huge_penalty_does_not_hide_a_ray() -> Result<(), Error> {
    // x₀ and x₁ may grow together, and the slack x₂ stays at zero.
    let problem = Problem::builder(Hessian::zero(3), &[-1e-3, 0.0, 1e12])
        .equalities([[1.0, -1.0, 1.0]], &[1.0])
        .lower_bounds(&[0.0; 3])
        .build()?;
    for backend in GENERAL {
        let solution = problem.solve(&on(backend))?;
        assert_eq!(solution.status, Status::Unbounded, "{backend}");
        assert_near(&solution.x, &[1.0, 1.0, 0.0], 1e-9);
    }
    Ok(())
}

/// Sparse rows whose units and whose variables' units span six decades each, and then their total.
fn rows_and_their_total(random: &mut Random, n: usize) -> Vec<Vec<f64>> {
    let unit = |random: &mut Random| 10_f64.powf(random.real(-3.0, 3.0));
    let columns = Vec::from_iter((0..n).map(|_| unit(random)));
    let mut rows = vec![vec![0.0; n]; n / 2];
    for row in &mut rows {
        let own = unit(random);
        for _ in 0..6 {
            let j = random.count(0, n - 1);
            row[j] = own * columns[j] * random.real(-1.0, 1.0);
        }
    }
    rows.push((0..n).map(|j| rows.iter().map(|row| row[j]).sum()).collect());
    rows
}

#[test]
fn a_total_that_disagrees_with_its_parts_is_infeasible_in_any_units() {
    for seed in 0..12 {
        let (random, mut data) = (&mut Random(seed), Data::empty(80));
        let rows = rows_and_their_total(random, 80);
        let x = random.reals(80, -1.0, 1.0);
        let mut values = Vec::from_iter(rows.iter().map(|row| dot(row, &x)));
        values[40] += 1e-3 * largest(values.iter().copied());
        for (row, value) in rows.into_iter().zip(values) {
            data.add_row(row.into_iter().enumerate(), [value; 2]);
        }
        let found = data.problem::<f64>(Form::Sparse).solve(&Settings::default()).unwrap();
        assert_eq!(found.status, Status::Infeasible, "seed {seed}");
        assert_near(&found.y[..40], &[-found.y[40]; 40], 1e-9);
    }
}

#[test]
fn a_column_that_is_the_total_of_the_others_gives_a_ray_in_any_units() {
    for seed in 0..12 {
        let (columns, mut data) = (rows_and_their_total(&mut Random(seed), 80), Data::empty(41));
        data.q[40] = 1.0;
        (0..80).for_each(|i| data.add_row(columns.iter().map(|of| of[i]).enumerate(), [0.0; 2]));
        let found = data.problem::<f64>(Form::Sparse).solve(&Settings::default()).unwrap();
        assert_eq!(found.status, Status::Unbounded, "seed {seed}");
        assert_near(&found.x, &[&[1.0; 40][..], &[-1.0]].concat(), 1e-9);
    }
}

#[test]
fn supplies_that_balance_only_to_rounding_have_an_optimum() {
    // The rounding of the large supplies falls on the node that has a small one.
    let arcs = [
        [-1.0, -1.0, 0.0, -1.0, -1.0],
        [1.0, 0.0, 0.0, 1.0, 1.0],
        [0.0, 1.0, -1.0, 0.0, 0.0],
        [0.0, 0.0, 1.0, 0.0, 0.0],
    ];
    for seed in 0..40 {
        let costs = Random(seed).reals(5, 6.0, 9.0);
        let flow = Problem::builder(Hessian::zero(5), &costs)
            .equalities(arcs, &[-803.64, 789.13, 14.35, 0.16])
            .lower_bounds(&[0.0; 5]);
        let least =
            789.13 * costs[0].min(costs[3]).min(costs[4]) + 14.51 * costs[1] + 0.16 * costs[2];
        let found = optimum(&flow.build().unwrap(), &Settings::default());
        assert_near(&[found.objective], &[least], 1e-9);
    }
}

#[test]
fn a_blend_whose_limits_add_up_to_the_whole_has_an_optimum() {
    // Percentages sum to 100 only to rounding, and the least amounts are those of one recipe.
    let (costs, recipe) = ([18.0, 9.0, 453.0, 351.0, 187.0, 31.0], [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    for seed in 25..65_u32 {
        let ppm = |i: u32, j: u32| {
            ((seed * (i + 2) * (j + 3) + 7 * i * i + 11 * j.pow(3)) % 997 + 1) * 10_u32.pow(i)
        };
        let traces = [0, 1, 2].map(|i| [0, 1, 2, 3, 4, 5].map(|j| f64::from(ppm(i, j))));
        let rest = std::array::from_fn(|j| 1e8 - traces.iter().map(|row| row[j]).sum::<f64>());
        let shares = [traces[0], traces[1], traces[2], rest].map(|row| row.map(|ppm| ppm / 1e6));
        let blend = |rows: usize| {
            let least = shares.map(|row| row.iter().zip(recipe).map(|(a, x)| a * x).sum::<f64>());
            let (a, least) = (Matrix::from_rows(6, &shares[..rows]).unwrap(), &least[..rows]);
            let builder = Problem::builder(Hessian::zero(6), &costs).lower_bounds(&[0.0; 6]);
            let limited =
                if rows == 4 { builder.at_least(a, least) } else { builder.equalities(a, least) };
            limited.equalities([[1.0; 6]], &[21.0]).build().unwrap()
        };
        // Every limit must hold exactly, so the last follows from the others.
        let [found, independent] = [4, 3].map(|rows| optimum(&blend(rows), &Settings::default()));
        assert_near(&[found.objective / independent.objective], &[1.0], 1e-7);
    }
}
