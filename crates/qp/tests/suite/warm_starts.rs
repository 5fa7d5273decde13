//! A good start saves iterations, and a bad one costs nothing else.

use proptest::prelude::*;
use qp::{Activity, Backend, Error, Solver};

use crate::common::GENERAL;
use crate::common::data::Form;
use crate::common::generate::Family;
use crate::common::random::Random;
use crate::support::{assert_near, instance, laborious, on, optimum, seeded};

#[test]
fn the_optimum_or_its_active_set_leaves_the_active_set_little_to_do() -> Result<(), Error> {
    let (instance, settings) = (laborious(), on(Backend::ActiveSet));
    let cold = optimum(&instance.problem(), &settings);
    for start in ["point", "active set", "last solve"] {
        let mut solver = Solver::new(instance.problem(), settings.clone())?;
        match start {
            "point" => solver.start_from_point(&instance.x)?,
            "active set" => solver.start_from_active_set(&cold.active_rows, &cold.active_bounds)?,
            _ => drop(solver.solve()?),
        }
        let warm = solver.solve()?;
        assert!(warm.iterations <= 2, "{} iterations from the {start}", warm.iterations);
        assert_near(&warm.x, &instance.x, 1e-9);
    }
    Ok(())
}

#[test]
fn a_small_change_takes_fewer_iterations_warm_than_cold() -> Result<(), Error> {
    let instance = laborious();
    let q: Vec<f64> = instance.data.q.iter().map(|q| q + 0.01).collect();
    for backend in GENERAL {
        let mut solver = Solver::new(instance.problem(), on(backend))?;
        solver.solve()?;
        solver.set_linear_cost(&q)?;
        let warm = solver.solve()?.clone();
        let fresh = optimum(solver.problem(), &on(backend));
        assert_near(&warm.x, &fresh.x, 1e-8);
        assert!(warm.iterations < fresh.iterations, "{backend}: {}", warm.iterations);

        solver.start_cold();
        assert_eq!(solver.solve()?.iterations, fresh.iterations, "{backend}");
    }
    Ok(())
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_bad_start_never_changes_the_answer(
        family in prop::sample::select(&Family::ALL[2..]),
        form in prop::sample::select(&[Form::Dense, Form::Sparse, Form::LowRank][..]),
        (n, m) in (1..20usize, 1..20usize),
        seed: u64,
    ) {
        let (instance, random) = (instance(family, form, (n, m), seed), &mut Random(!seed));
        let reach = random.pick(&[1.0, 1e3, 1e12, 1e250]);
        let x = random.reals(n, -reach, reach);
        let choices = [Activity::Inactive, Activity::Lower, Activity::Upper, Activity::Both];
        let guess: Vec<Activity> = (0..n + m).map(|_| random.pick(&choices)).collect();
        for backend in GENERAL {
            let mut solver = Solver::new(instance.problem(), on(backend))?;
            solver.start_from_point(&x)?;
            prop_assert_eq!(instance.judge(solver.solve()?), Ok(()), "{} from {:e}", backend, reach);
            solver.start_from_active_set(&guess[n..], &guess[..n])?;
            prop_assert_eq!(instance.judge(solver.solve()?), Ok(()), "{} from a guess", backend);
        }
    }
}
