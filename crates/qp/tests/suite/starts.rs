//! Starts with multipliers, solves that stop early, and updates that leave out the slacks.

use qp::{Backend, Error, Penalty, Settings, Solver, Status};

use crate::common::GENERAL;
use crate::common::data::{Form, INF};
use crate::common::generate::Family;
use crate::support::{assert_near, assert_none, instance, laborious, on, optimum, projection};

#[test]
fn the_optimum_with_its_multipliers_is_a_start_that_saves_iterations() -> Result<(), Error> {
    let instance = laborious();
    for backend in GENERAL {
        let cold = optimum(&instance.problem(), &on(backend));
        let mut solver = Solver::new(instance.problem(), on(backend))?;
        solver.start_from_primal_dual(&cold.x, &cold.y, &cold.z)?;
        let warm = solver.solve()?;
        assert_eq!(instance.judge(warm), Ok(()));
        assert!(2 * warm.iterations <= cold.iterations, "{backend}: {}", warm.iterations);
    }
    Ok(())
}

#[test]
fn wrong_multipliers_cost_only_time() -> Result<(), Error> {
    let instance = laborious();
    let (n, m) = instance.data.shape();
    for backend in GENERAL {
        for value in [-1e300, -1.0, 1e-300, 1e12] {
            let mut solver = Solver::new(instance.problem(), on(backend))?;
            solver.start_from_primal_dual(&vec![1.0; n], &vec![value; m], &vec![-value; n])?;
            assert_eq!(instance.judge(solver.solve()?), Ok(()), "{backend} from {value}");
        }
    }
    Ok(())
}

#[test]
fn a_malformed_start_is_refused() -> Result<(), Error> {
    let mut solver = Solver::new(projection().build()?, Settings::default())?;
    let mut start = |y: &[f64], z: &[f64]| solver.start_from_primal_dual(&[0.0; 2], y, z);
    assert!(matches!(start(&[], &[0.0; 2]), Err(Error::WrongSize { .. })));
    assert!(matches!(start(&[0.0], &[0.0]), Err(Error::WrongSize { .. })));
    assert!(matches!(start(&[f64::NAN], &[0.0; 2]), Err(Error::InvalidEntry { what: "y", .. })));
    assert_near(&solver.solve()?.x, &[0.0, 1.0], 1e-12);
    Ok(())
}

#[test]
fn a_stopped_solve_is_no_less_feasible_than_its_start() -> Result<(), Error> {
    let mut faults = Vec::new();
    for seed in 0..12 {
        let family = [Family::Definite, Family::Linear][seed as usize % 2];
        let mut instance = instance(family, Form::Dense, (20, 30), seed);
        // The old optimum is still feasible, and no longer optimal.
        instance.data.q.iter_mut().for_each(|q| *q = 1.0 - *q);
        for backend in [Backend::InteriorPoint, Backend::ActiveSet, Backend::ConjugateGradient] {
            for cap in [0, 1, 3] {
                let mut solver = Solver::new(instance.problem(), on(backend).max_iterations(cap))?;
                solver.start_from_point(&instance.x)?;
                let solution = solver.solve()?.clone();
                let found = solver.problem().check_point(
                    &solution.x,
                    &solution.y,
                    &solution.z,
                    &on(backend),
                )?;
                if solution.status == Status::IterationLimit && found.residuals.primal > 1e-6 {
                    faults.push(format!(
                        "seed {seed}, {backend}, cap {cap}: {:e}",
                        found.residuals.primal
                    ));
                }
            }
        }
    }
    assert_none(faults);
    Ok(())
}

#[test]
fn updates_may_leave_out_the_slacks_of_soft_rows() -> Result<(), Error> {
    for backend in GENERAL {
        let soft = projection().build()?.soften([0], Penalty::new(1.0, 0.0))?;
        let mut solver = Solver::new(soft, on(backend))?;
        // The price of 1 is below the hard row's multiplier, so it is the multiplier throughout.
        let expect = |solver: &mut Solver, [x0, x1, excess]: [f64; 3]| {
            assert_near(&solver.solve().unwrap().x, &[x0, x1, 0.0, excess], 1e-8);
        };
        expect(&mut solver, [0.5, 1.5, 1.0]);
        solver.set_linear_cost(&[-5.0, -9.0])?;
        expect(&mut solver, [2.0, 4.0, 5.0]);
        solver.set_hessian([[4.0, 0.0], [0.0, 4.0]])?;
        expect(&mut solver, [1.0, 2.0, 2.0]);
        solver.set_dense_hessian(&[1.0, 0.0, 0.0, 1.0])?;
        expect(&mut solver, [4.0, 8.0, 11.0]);
        solver.set_rows([[2.0, 1.0]])?;
        expect(&mut solver, [3.0, 8.0, 13.0]);
        solver.set_dense_rows(&[1.0, 3.0])?;
        expect(&mut solver, [4.0, 6.0, 21.0]);
        solver.set_bounds(&[-INF; 2], &[1.0, INF])?;
        solver.start_from_primal_dual(&[0.0; 2], &[1.0], &[3.0, 0.0])?;
        expect(&mut solver, [1.0, 6.0, 18.0]);
        assert!(matches!(solver.set_linear_cost(&[0.0; 3]), Err(Error::WrongSize { .. })));
    }
    Ok(())
}
