//! An update-and-solve after the first allocates nothing.

mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ops::ControlFlow;

use common::data::{Data, Form, cast};
use common::generate::{Family, Recipe};
use common::random::Random;
use common::shapes::{Shape, plant};
use qp::{Backend, Error, Penalty, Problem, Scalar, Settings, Solver, Status};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every request goes unchanged to the system's allocator. The counter is a constant
// thread-local without a destructor, so touching it never allocates.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count<R>(work: impl FnOnce() -> R) -> (usize, R) {
    let before = ALLOCATIONS.get();
    let result = work();
    (ALLOCATIONS.get() - before, result)
}

const BACKENDS: [Backend; 2] = [Backend::ActiveSet, Backend::InteriorPoint];

fn dense(family: Family, (n, m): (usize, usize), random: &mut Random) -> Data {
    Recipe { family, form: Form::Dense, grouped: false, n, m }.build(random).0
}

/// Replaces the whole problem by one of each family in turn, and lists the steps that allocate.
fn allocating_steps<T: Scalar>(
    backend: Backend,
    shape: (usize, usize),
    families: &[Family],
) -> Vec<String> {
    let (random, n) = (&mut Random(11), shape.0);
    let first = dense(Family::Definite, shape, random).problem::<T>(Form::Dense);
    let settings = Settings::default().backend(backend);
    let mut solver = Solver::new(first, settings.clone()).unwrap();
    assert!(count(|| solver.solve().is_ok()).0 > 0, "the counter is not counting");

    let mut steps = Vec::new();
    for (step, &family) in families.iter().cycle().take(12).enumerate() {
        let data = dense(family, shape, random);
        let [p, q, a, lower, upper]: [Vec<T>; 5] =
            [data.p.concat(), data.q, data.a.concat(), data.lower, data.upper].map(|v| cast(&v));
        let (allocations, status) = count(|| -> Result<Status, Error> {
            solver.set_dense_hessian(&p)?;
            solver.set_linear_cost(&q)?;
            solver.set_dense_rows(&a)?;
            solver.set_bounds(&lower[..n], &upper[..n])?;
            solver.set_row_limits(&lower[n..], &upper[n..])?;
            solver.set_settings(settings.clone())?;
            match step % 3 {
                0 => solver.start_cold(),
                1 => solver.start_from_point(&q)?,
                _ => {}
            }
            Ok(solver.solve_with(|_| ControlFlow::Continue(()))?.status)
        });
        let status = status.unwrap();
        if allocations > 0 || status != family.status() {
            steps.push(format!(
                "{backend} {shape:?} step {step}, {family:?}: {status}, {allocations} allocations"
            ));
        }
    }
    steps
}

fn assert_no_allocation<T: Scalar>(shapes: &[(usize, usize)], families: &[Family]) {
    let runs =
        BACKENDS.iter().flat_map(|&backend| shapes.iter().map(move |&shape| (backend, shape)));
    let steps: Vec<_> =
        runs.flat_map(|(backend, shape)| allocating_steps::<T>(backend, shape, families)).collect();
    assert!(steps.is_empty(), "{}", steps.join("\n"));
}

#[test]
fn definite_problems_allocate_nothing() {
    assert_no_allocation::<f64>(&[(4, 3), (30, 0), (50, 100), (150, 20)], &[Family::Definite]);
}

#[test]
fn single_precision_allocates_nothing() {
    assert_no_allocation::<f32>(&[(10, 12)], &[Family::Definite]);
}

#[test]
fn degenerate_singular_and_linear_problems_allocate_nothing() {
    let families = [Family::Degenerate, Family::RankDeficient, Family::Linear, Family::Definite];
    assert_no_allocation::<f64>(&[(6, 8), (20, 30)], &families);
}

#[test]
fn passing_through_infeasible_states_allocates_nothing() {
    let families = [Family::Infeasible, Family::Definite];
    assert_no_allocation::<f64>(&[(6, 8), (20, 30)], &families);
}

#[test]
fn least_squares_and_soft_rows_allocate_nothing() -> Result<(), Error> {
    let random = &mut Random(4);
    let c = qp::Matrix::from_row_major(20, 6, random.reals(120, -1.0, 1.0))?;
    let hard = Problem::least_squares(c, &[1.0; 20])
        .at_least([[1.0; 6]], &[1.0])
        .bounds(&[0.0; 6], &[0.5; 6])
        .build()?;
    let soft = hard.clone().soften([0], Penalty::new(100.0, 1.0))?;
    for (problem, most) in [(hard, 2.5), (soft, 5.0)] {
        for backend in BACKENDS {
            let mut solver = Solver::new(problem.clone(), Settings::default().backend(backend))?;
            solver.solve()?;
            for _ in 0..10 {
                let (d, least) = (random.reals(20, -3.0, 3.0), random.real(0.0, most));
                let found = count(|| {
                    solver.set_target(&d)?;
                    solver.set_row_limits(&[least], &[f64::INFINITY])?;
                    solver.solve().map(|solution| solution.status)
                });
                assert_eq!(found, (0, Ok(Status::Optimal)), "{backend}");
            }
        }
    }
    Ok(())
}

#[test]
fn sparse_problems_allocate_nothing_under_auto() -> Result<(), Error> {
    let mut faults = Vec::new();
    for seed in 0..12 {
        let random = &mut Random(seed);
        let shape = [Shape::Stages, Shape::Exponential, Shape::Regression, Shape::Sparse];
        let mut sketch = shape[seed as usize % 4].sketch(random);
        (0..sketch.q.len()).for_each(|j| sketch.p[j][j] += 1.0);
        let first = plant(&sketch, random).0.problem::<f64>(Form::Sparse);
        let mut solver = Solver::new(first, Settings::default().threads(1))?;
        solver.solve()?;
        for step in 0..6 {
            if step % 2 == 1 {
                sketch.a.iter_mut().flatten().for_each(|a| *a *= random.pick(&[1.0, -1.0]));
            }
            if step % 3 == 2 {
                (0..sketch.q.len()).for_each(|j| sketch.p[j][j] += random.whole(0, 2));
            }
            let (data, x) = plant(&sketch, random);
            let next = data.problem::<f64>(Form::Sparse);
            let (allocations, objective) = count(|| {
                solver.set_hessian_values(next.hessian().as_matrix().unwrap().values())?;
                solver.set_row_values(next.rows().values())?;
                solver.set_linear_cost(next.linear_cost())?;
                solver.set_bounds(next.bounds().0, next.bounds().1)?;
                solver.set_row_limits(next.row_limits().0, next.row_limits().1)?;
                solver.solve().map(|solution| solution.objective)
            });
            assert!((objective? - data.objective(&x)).abs() < 1e-8 * data.objective_size(&x));
            if allocations > 0 {
                faults.push(format!("seed {seed} {:?}, step {step}: {allocations}", data.shape()));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

#[test]
fn judging_p_within_new_limits_allocates_nothing() -> Result<(), Error> {
    let problem = Problem::builder([[2.0, 1.0], [1.0, 2.0]], &[1.0; 2])
        .bounds(&[0.0; 2], &[1.0; 2])
        .build()?;
    for backend in BACKENDS {
        let mut solver = Solver::new(problem.clone(), Settings::default().backend(backend))?;
        solver.solve()?;
        for (coupling, width) in [(1.0 + 1e-7, 1.0), (1.0 + 2e-7, 0.5), (1.0 + 2e-7, 3.0)] {
            let found = count(|| {
                solver.set_dense_hessian(&[1.0, coupling, coupling, 1.0])?;
                solver.set_bounds(&[0.0; 2], &[width; 2])?;
                solver.solve().map(|solution| solution.status)
            });
            assert_eq!(found, (0, Ok(Status::Optimal)), "{backend}");
        }
    }
    Ok(())
}

#[test]
fn rows_that_are_added_one_at_a_time_do_not_copy_the_problem() {
    let random = &mut Random(2);
    let mut solver = Solver::new(
        dense(Family::Definite, (20, 10), random).problem(Form::Dense),
        Settings::default(),
    )
    .unwrap();
    let before = solver.solve().unwrap().objective;
    let rows = Vec::from_iter(
        (0..4000).map(|_| qp::Matrix::from_row_major(1, 20, random.reals(20, -1.0, 1.0)).unwrap()),
    );
    let (allocations, ()) =
        count(|| rows.into_iter().for_each(|row| solver.add_rows(row, &[-1e6], &[1e6]).unwrap()));
    assert!(allocations < 100, "{allocations} allocations");
    assert!((solver.solve().unwrap().objective - before).abs() < 1e-9);
}
