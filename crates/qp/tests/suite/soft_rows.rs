//! Rows that may be violated at a price.

use qp::{Error, Penalty, Problem, Solver, Status};

use crate::common::GENERAL;
use crate::common::data::{Form, INF, dot};
use crate::common::generate::Family;
use crate::errors::assert_names;
use crate::support::{assert_near, instance, on, optimum, projection};

#[test]
fn a_price_above_the_multiplier_keeps_the_row_and_a_lower_one_does_not() -> Result<(), Error> {
    for backend in GENERAL {
        let solve = |linear, quadratic| {
            let soft = projection().build().unwrap().soften([0], Penalty::new(linear, quadratic));
            optimum(&soft.unwrap(), &on(backend))
        };
        assert_near(&solve(2.5, 0.0).x, &[0.0, 1.0, 0.0, 0.0], 1e-8);
        // The multiplier y is the marginal price, and x = (1, 2) − y/2 overshoots by 2 − y.
        assert_near(&solve(1.0, 0.0).x, &[0.5, 1.5, 0.0, 1.0], 1e-8);
        assert_near(&solve(1.0, 1.0).x, &[0.25, 1.25, 0.0, 0.5], 1e-8);
        assert_near(&solve(1.0, 1.0).y, &[1.5], 1e-8);
    }
    Ok(())
}

#[test]
fn only_the_named_rows_give_way() -> Result<(), Error> {
    let hard = projection().equalities([[1.0, 0.0], [0.0, 1.0]], &[3.0, 3.0]).build()?;
    for backend in GENERAL {
        assert_eq!(hard.solve(&on(backend))?.status, Status::Infeasible);
        let soft = hard.clone().soften([2], Penalty::new(1e3, 0.0))?;
        assert_eq!((soft.num_variables(), soft.num_slacks(), soft.num_rows()), (4, 2, 3));
        assert_near(&optimum(&soft, &on(backend)).x, &[3.0, -2.0, 5.0, 0.0], 1e-8);
    }
    Ok(())
}

#[test]
fn an_infeasible_problem_in_any_form_gets_a_point_inside_its_bounds() -> Result<(), Error> {
    for (seed, form) in (0..).zip([Form::Dense, Form::Sparse, Form::LowRank].repeat(5)) {
        let mut data = instance(Family::Infeasible, form, (8, 10), seed).data;
        (0..8).for_each(|j| data.upper[j] = data.upper[j].min(50.0));
        (0..8).for_each(|j| data.lower[j] = data.lower[j].max(-50.0));
        let soft = data.problem::<f64>(form).soften(0..10, Penalty::new(100.0, 1.0))?;
        for backend in GENERAL {
            let solution = optimum(&soft, &on(backend));
            let (x, slacks) = solution.x.split_at(8);
            assert!((0..8).all(|j| data.lower[j] <= x[j] && x[j] <= data.upper[j]));
            let violations = data.a.iter().enumerate().flat_map(|(i, row)| {
                let value = dot(row, x);
                [data.lower[8 + i] - value, value - data.upper[8 + i]].map(|v| v.max(0.0))
            });
            assert_near(slacks, &violations.collect::<Vec<_>>(), 1e-6);
            assert!(slacks.iter().any(|&slack| slack > 0.0));
        }
    }
    Ok(())
}

#[test]
fn updates_may_leave_the_slacks_out() -> Result<(), Error> {
    for backend in GENERAL {
        let soft = projection().build()?.soften([0], Penalty::new(100.0, 1.0))?;
        let mut solver = Solver::new(soft, on(backend))?;
        solver.set_linear_cost(&[-4.0, -2.0])?;
        assert_near(&solver.solve()?.x, &[1.0, 0.0, 0.0, 0.0], 1e-8);
        solver.set_bounds(&[2.0, 2.0], &[INF; 2])?;
        assert_near(&solver.solve()?.x, &[2.0, 2.0, 0.0, 3.0], 1e-8);
        solver.set_row_limits(&[-INF], &[4.5])?;
        assert_near(&solver.solve()?.x, &[2.0, 2.0, 0.0, 0.0], 1e-8);
    }
    Ok(())
}

#[test]
fn least_squares_keeps_its_target() -> Result<(), Error> {
    let hard = Problem::least_squares([[1.0]], &[5.0]).at_most([[1.0]], &[1.0]).build()?;
    let soft = hard.soften([0], Penalty::new(0.0, 1.0))?;
    for backend in GENERAL {
        assert_near(&optimum(&soft, &on(backend)).x, &[3.0, 0.0, 2.0], 1e-7);
    }
    Ok(())
}

#[test]
fn a_missing_row_or_a_negative_price_is_refused() -> Result<(), Error> {
    let hard = projection().build()?;
    assert_names(hard.clone().soften([1], Penalty::new(1.0, 1.0)), "one of the problem's rows");
    assert_names(hard.clone().soften([0], Penalty::new(-1.0, 1.0)), "not negative");
    assert_names(hard.soften([0], Penalty::new(1.0, INF)), "finite");
    Ok(())
}
