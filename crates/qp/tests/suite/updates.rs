//! A reused solver gives what a fresh one would.

use proptest::prelude::*;
use qp::{Backend, Error, Hessian, Problem, Solver, Status};

use crate::common::GENERAL;
use crate::common::audit::{Claim, within};
use crate::common::data::{Data, Form, INF, matrix};
use crate::common::generate::{Family, Recipe};
use crate::common::instance::TOLERANCE;
use crate::common::random::Random;
use crate::support::{assert_near, on, projection, seeded, untimed};

/// A solver, and the data that it should hold, under random updates.
struct Sequence {
    recipe: Recipe,
    data: Data,
    solver: Solver,
    backend: Backend,
    random: Random,
}

#[derive(Clone, Copy, Debug)]
enum Update {
    Nothing,
    Everything,
    Hessian,
    Cost,
    Rows,
    ZeroRow,
    /// Moves one limit, drops one, or makes one pair equal.
    OneLimit,
    DropRowLimits,
    DropBounds,
    Backend,
    StartPoint,
}

impl Sequence {
    fn new(recipe: Recipe, backend: Backend, mut random: Random) -> Self {
        let data = recipe.build(&mut random).0;
        let solver = Solver::new(data.problem(recipe.form), tight(backend)).unwrap();
        Self { recipe, data, solver, backend, random }
    }

    fn update(&mut self) -> Result<Update, Error> {
        use Update::*;
        let Self { recipe, data, solver, backend, random } = self;
        let families = [Family::Definite, Family::Degenerate, Family::RankDeficient];
        let family = random
            .pick(&[families, [Family::Linear, Family::Infeasible, Family::Unbounded]].concat());
        let (other, x) = Recipe { family, ..*recipe }.build(random);
        let Recipe { n, m, grouped, .. } = *recipe;
        let update = random.pick(&[
            Nothing,
            Everything,
            Everything,
            Hessian,
            Cost,
            Cost,
            Rows,
            ZeroRow,
            OneLimit,
            OneLimit,
            DropRowLimits,
            DropBounds,
            Backend,
            StartPoint,
        ]);
        match update {
            Everything => *data = other,
            Hessian => (data.p, data.factors) = (other.p, other.factors),
            Cost => data.q = other.q,
            Rows => data.a = other.a,
            ZeroRow => data.a[random.count(0, m - 1)].fill(0.0),
            OneLimit => {
                let k = random.count(0, if grouped { n - 1 } else { n + m - 1 });
                let value = random.whole(-4, 4);
                let choices = [(value, value), (value, INF), (-INF, value), (value, value + 2.0)];
                (data.lower[k], data.upper[k]) = random.pick(&choices);
            }
            DropRowLimits if !grouped => {
                data.lower[n..].fill(-INF);
                data.upper[n..].fill(INF);
            }
            DropBounds => {
                data.lower[..n].fill(-INF);
                data.upper[..n].fill(INF);
            }
            Backend if !grouped => {
                *backend = random.pick(&GENERAL);
                solver.set_settings(tight(*backend))?;
            }
            StartPoint => solver.start_from_point(&x)?,
            _ => {}
        }

        // Unchanged parts are sent again now and then, as a careless caller would.
        let form = random.pick(&[recipe.form, recipe.form, Form::Dense, Form::LowRank]);
        if matches!(update, Everything | Hessian) || random.chance(0.1) {
            match form {
                Form::Dense => solver.set_dense_hessian(&data.p.concat())?,
                _ => solver.set_hessian(data.hessian(form))?,
            }
        }
        if matches!(update, Everything | Rows | ZeroRow) || random.chance(0.1) {
            match form {
                Form::Dense => solver.set_dense_rows(&data.a.concat())?,
                _ => solver.set_rows(matrix(&data.a, n, form))?,
            }
        }
        solver.set_linear_cost(&data.q)?;
        solver.set_bounds(&data.lower[..n], &data.upper[..n])?;
        solver.set_row_limits(&data.lower[n..], &data.upper[n..])?;
        Ok(update)
    }

    /// The updated solver must prove the verdict of a fresh solve, and reach its objective.
    fn compare(&mut self) -> Result<(), String> {
        let fresh = self.data.problem::<f64>(self.recipe.form).solve(&on(Backend::Auto)).unwrap();
        let reused = self.solver.solve().map_err(|error| error.to_string())?;
        if reused.status != fresh.status {
            return Err(format!("{}, and a fresh solve is {}", reused.status, fresh.status));
        }
        Claim::of(reused).audit(&self.data, TOLERANCE)?;
        if fresh.status != Status::Optimal {
            return Ok(());
        }
        let allowed = TOLERANCE * (1.0 + fresh.objective.abs());
        within("the objectives' difference", reused.objective - fresh.objective, allowed)
    }
}

fn tight(backend: Backend) -> qp::Settings {
    on(backend).violation_tolerance(1e-9)
}

fn run(recipe: Recipe, backend: Backend, seed: u64) -> Result<(), TestCaseError> {
    let (mut sequence, mut history) = (Sequence::new(recipe, backend, Random(seed)), Vec::new());
    for _ in 0..12 {
        if let Err(reason) = sequence.compare() {
            return Err(TestCaseError::fail(format!(
                "{} after {history:?}: {reason}",
                sequence.backend
            )));
        }
        history.push(sequence.update()?);
    }
    Ok(())
}

fn recipes(grouped: bool) -> impl Strategy<Value = Recipe> {
    let forms = prop::sample::select(&[Form::Dense, Form::Sparse, Form::LowRank][..]);
    (forms, 1..14usize, 1..if grouped { 3 } else { 12usize }).prop_map(move |(form, n, m)| Recipe {
        family: Family::Definite,
        form,
        grouped,
        n,
        m,
    })
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn auto_follows_any_updates(recipe in recipes(false), seed: u64) {
        run(recipe, Backend::Auto, seed)?;
    }

    #[test]
    fn the_interior_point_follows_any_updates(recipe in recipes(false), seed: u64) {
        run(recipe, Backend::InteriorPoint, seed)?;
    }

    #[test]
    fn the_active_set_follows_any_updates(recipe in recipes(false), seed: u64) {
        run(recipe, Backend::ActiveSet, seed)?;
    }

    #[test]
    fn decomposition_follows_any_updates(recipe in recipes(true), seed: u64) {
        run(recipe, Backend::Decomposition, seed)?;
    }
}

#[test]
fn a_row_turns_into_an_equality_and_back_and_a_bound_comes_and_goes() -> Result<(), Error> {
    for backend in GENERAL {
        let mut solver = Solver::new(projection().build()?, on(backend))?;
        assert_near(&solver.solve()?.x, &[0.0, 1.0], 1e-9);
        solver.set_row_limits(&[5.0], &[5.0])?;
        assert_near(&solver.solve()?.x, &[2.0, 3.0], 1e-9);
        solver.set_row_limits(&[-1e20], &[5.0])?;
        assert_near(&solver.solve()?.x, &[1.0, 2.0], 1e-9);
        solver.set_bounds(&[4.0, -INF], &[INF, INF])?;
        assert_near(&solver.solve()?.x, &[4.0, 1.0], 1e-9);
        solver.set_bounds(&[4.0, 2.0], &[INF, INF])?;
        assert_eq!(solver.solve()?.status, Status::Infeasible);
        solver.set_bounds(&[-INF; 2], &[INF; 2])?;
        assert_near(&solver.solve()?.x, &[1.0, 2.0], 1e-9);
    }
    Ok(())
}

#[test]
fn a_rejected_update_leaves_the_solver_as_it_was() -> Result<(), Error> {
    const NAN: f64 = f64::NAN;
    type Update = fn(&mut Solver) -> Result<(), Error>;
    let rejected: [Update; 20] = [
        |solver| solver.set_linear_cost(&[7.0]),
        |solver| solver.set_linear_cost(&[7.0, NAN]),
        |solver| solver.set_bounds(&[0.5, 0.5], &[0.6]),
        |solver| solver.set_bounds(&[0.5, 0.5], &[0.6, NAN]),
        |solver| solver.set_bounds(&[0.5, INF], &[0.6, INF]),
        |solver| solver.set_row_limits(&[0.5], &[-INF]),
        |solver| solver.set_row_limits(&[0.5, 0.5], &[0.6, 0.6]),
        |solver| solver.set_hessian([[1.0, 2.0], [2.0, 1.0]]),
        |solver| solver.set_hessian([[1.0, 0.5], [0.0, 1.0]]),
        |solver| solver.set_hessian(Hessian::diagonal(&[1.0; 3])),
        |solver| solver.set_hessian(Hessian::low_rank(&[-1.0, -1.0], [[1.0], [0.0]])),
        |solver| solver.set_dense_hessian(&[1.0, 2.0, 2.0, 1.0]),
        |solver| solver.set_dense_hessian(&[1.0, 0.0, 0.0, NAN]),
        |solver| solver.set_rows([[3.0, NAN]]),
        |solver| solver.set_rows([[3.0, 1.0, 1.0]]),
        |solver| solver.set_dense_rows(&[3.0, INF]),
        |solver| solver.set_target(&[1.0]),
        |solver| solver.set_settings(on(Backend::Decomposition).eps_abs(-1.0)),
        |solver| solver.start_from_point(&[9.0, NAN]),
        |solver| solver.start_from_active_set(&[], &[qp::Activity::Lower; 2]),
    ];
    for backend in GENERAL {
        for (number, update) in rejected.iter().enumerate() {
            let mut solver = Solver::new(projection().build()?, on(backend))?;
            let mut untouched = Solver::new(projection().build()?, on(backend))?;
            for q in [[-2.0, -4.0], [-3.0, -4.0]] {
                assert!(update(&mut solver).is_err(), "update {number} was accepted");
                assert_eq!(format!("{solver:?}"), format!("{untouched:?}"), "update {number}");
                solver.set_linear_cost(&q)?;
                untouched.set_linear_cost(&q)?;
                assert_eq!(
                    untimed(solver.solve()?),
                    untimed(untouched.solve()?),
                    "update {number}"
                );
            }
        }
    }
    Ok(())
}

#[test]
fn a_solver_recovers_from_a_hessian_that_was_not_convex() -> Result<(), Error> {
    for backend in GENERAL {
        let saddle = Problem::builder([[1.0, 0.0], [0.0, -1.0]], &[-1.0, -1.0]).build()?;
        let mut solver = Solver::new(saddle, on(backend))?;
        assert!(matches!(solver.solve(), Err(Error::NotConvex { .. })));
        assert!(matches!(solver.solve(), Err(Error::NotConvex { .. })));
        solver.set_dense_hessian(&[1.0, 0.0, 0.0, 4.0])?;
        assert_near(&solver.solve()?.x, &[1.0, 0.25], 1e-9);
    }
    Ok(())
}

#[test]
fn a_hessian_admitted_unchecked_is_checked_once_convexity_is_no_longer_assumed() -> Result<(), Error>
{
    for backend in GENERAL {
        let mut solver = Solver::new(projection().build()?, on(backend).assume_convex(true))?;
        assert!(!solver.solve()?.convexity_checked);
        solver.set_hessian([[1.0, 2.0], [2.0, 1.0]])?;
        solver.set_settings(on(backend))?;
        assert!(matches!(solver.solve(), Err(Error::NotConvex { .. })));
    }
    Ok(())
}
