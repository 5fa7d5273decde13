//! Decomposition on problems that are no SVM, against answers known by construction.

use std::ops::ControlFlow;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use qp::{Backend, Error, Hessian, Matrix, Operator, Problem, Settings, Solver, Status};

const INF: f64 = f64::INFINITY;

pub fn settings(tolerance: f64) -> Settings {
    Settings::default().backend(Backend::Decomposition).violation_tolerance(tolerance)
}

pub fn distance(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap_or(0.0)
}

/// The covariance ρ^|i − j|, perhaps with an approximation whose ρ is another.
pub struct Fading {
    powers: Vec<f64>,
    rough: Option<Box<Fading>>,
}

impl Fading {
    pub fn new(n: usize, rho: f64) -> Self {
        Self { powers: (0..n).map(|k| rho.powi(k as i32)).collect(), rough: None }
    }

    fn entries(&self, rows: &[usize], columns: &[usize]) -> impl Iterator<Item = f64> {
        rows.iter().flat_map(move |i| columns.iter().map(move |&j| self.powers[i.abs_diff(j)]))
    }
}

impl Operator<f64> for Fading {
    fn dim(&self) -> usize {
        self.powers.len()
    }

    fn block(&self, rows: &[usize], columns: &[usize], block: &mut [f64]) {
        block.iter_mut().zip(self.entries(rows, columns)).for_each(|(entry, value)| *entry = value);
    }

    fn approximation(&self) -> Option<&dyn Operator<f32>> {
        self.rough.as_deref().map(|rough| rough as _)
    }
}

impl Operator<f32> for Fading {
    fn dim(&self) -> usize {
        self.powers.len()
    }

    fn block(&self, rows: &[usize], columns: &[usize], block: &mut [f32]) {
        block
            .iter_mut()
            .zip(self.entries(rows, columns))
            .for_each(|(entry, value)| *entry = value as f32);
    }
}

/// A variable's group (3 is none), coefficient and value, and which bound holds it (2 and up: none).
pub type Variable = (usize, f64, f64, u8);

pub const MULTIPLIERS: [f64; 4] = [0.7, -1.3, 0.2, 0.0];

/// The problem whose solution has these variables and [`MULTIPLIERS`], with that solution's x and z.
pub fn planted(p: Fading, variables: &[Variable]) -> (Problem, Vec<f64>, Vec<f64>) {
    let n = variables.len();
    let each = |value: fn(&Variable) -> f64| variables.iter().map(value).collect::<Vec<_>>();
    let (x, z) = (each(|v| v.2), each(|v| [-0.5, 0.5, 0.0, 0.0][usize::from(v.3)]));
    let lower = each(|v| v.2 - [0.0, INF, 1.0, INF][usize::from(v.3)]);
    let upper = each(|v| v.2 + [1.0, 0.0, 1.0, INF][usize::from(v.3)]);
    let (all, mut totals) = (Vec::from_iter(0..n), [0.0; 4]);
    let cost = |(i, &(group, a, ..)): (usize, &Variable)| {
        totals[group] += a * x[i];
        -p.entries(&[i], &all).zip(&x).map(|(p, x)| p * x).sum::<f64>()
            - a * MULTIPLIERS[group]
            - z[i]
    };
    let q: Vec<f64> = variables.iter().enumerate().map(cost).collect();
    let members = variables.iter().enumerate().filter(|v| v.1.0 < 3).map(|(i, v)| (v.0, i, v.1));
    let problem = Problem::builder(Hessian::operator(Arc::new(p)), &q)
        .equalities(Matrix::from_triplets(3, n, members).unwrap(), &totals[..3])
        .bounds(&lower, &upper);
    (problem.build().unwrap(), x, z)
}

/// Every group has variables of every kind.
pub fn mixed(n: usize) -> Vec<Variable> {
    (0..n).map(|i| (i % 4, [1.0, -2.0, 0.5][i % 3], (i as f64).sin(), (i / 4 % 4) as u8)).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn it_finds_a_planted_solution(
        variables in prop::collection::vec((0..4_usize, prop_oneof![-3.0..-0.3, 0.3..3.0], -2.0..2.0, 0..4_u8), 1..900),
        rho in 0.0..0.95,
        shrinking: bool,
    ) {
        let (problem, x, _) = planted(Fading::new(variables.len(), rho), &variables);
        let solution = problem.solve(&settings(1e-9).shrinking(shrinking)).unwrap();
        prop_assert_eq!(solution.status, Status::Optimal);
        prop_assert!(distance(&solution.x, &x) < 1e-6);
    }
}

#[test]
fn auto_decomposes_an_operator_and_returns_its_multipliers() {
    let (problem, x, z) = planted(Fading::new(1500, 0.8), &mixed(1500));
    let solution = problem.solve(&Settings::default().violation_tolerance(1e-9)).unwrap();
    assert_eq!((solution.status, solution.backend), (Status::Optimal, Backend::Decomposition));
    assert!(distance(&solution.x, &x) < 1e-7 && distance(&solution.z, &z) < 1e-7);
    assert!(distance(&solution.y, &MULTIPLIERS[..3]) < 1e-7);
}

#[test]
fn a_poor_approximation_does_not_change_the_answer() {
    for rough in [0.8, 0.7, -0.5] {
        let p = Fading { rough: Some(Box::new(Fading::new(700, rough))), ..Fading::new(700, 0.8) };
        let (problem, x, _) = planted(p, &mixed(700));
        let solution = problem.solve(&settings(1e-9)).unwrap();
        assert_eq!(solution.status, Status::Optimal);
        assert!(distance(&solution.x, &x) < 1e-7);
    }
}

#[test]
fn exact_steps_solve_an_ill_conditioned_problem_in_few_rounds() {
    let (problem, x, _) = planted(Fading::new(800, 0.99999), &mixed(800));
    let solution = problem.solve(&settings(1e-10).max_iterations(200)).unwrap();
    assert_eq!(solution.status, Status::Optimal);
    assert!(distance(&solution.x, &x) < 1e-4);
}

#[test]
fn a_start_at_the_solution_needs_no_round_and_a_wild_one_is_repaired() {
    let (problem, x, _) = planted(Fading::new(600, 0.5), &mixed(600));
    let mut solver = Solver::new(problem, settings(1e-8)).unwrap();
    solver.start_from_point(&x).unwrap();

    let warm = solver.solve().unwrap();
    assert!(warm.iterations == 0 && distance(&warm.x, &x) < 1e-12, "{} rounds", warm.iterations);

    solver.start_from_point(&[50.0; 600]).unwrap();
    assert!(distance(&solver.solve().unwrap().x, &x) < 1e-6);
}

#[test]
fn it_takes_every_form_of_hessian_in_either_precision() {
    let explicit = Hessian::new([[2.0_f32, 1.0, 0.0], [1.0, 2.0, 0.0], [0.0, 0.0, 1.0]]);
    for p in [explicit, Hessian::low_rank(&[1.0; 3], [[1.0], [1.0], [0.0]])] {
        let problem =
            Problem::builder(p, &[0.0; 3]).equalities([[1.0; 3]], &[5.0]).build().unwrap();
        let solution = problem.solve(&settings(1e-5)).unwrap();
        assert_eq!(solution.status, Status::Optimal);
        assert!(solution.x.iter().zip([1.0, 1.0, 3.0]).all(|(x, known)| (x - known).abs() < 1e-4));
        assert!((solution.objective - 7.5).abs() < 1e-4);
    }
}

#[test]
fn an_arbitrage_is_a_ray() {
    // The third asset has the risk of an even mix of the first two, and a higher return.
    let risk = Hessian::low_rank(&[0.0; 3], [[2.0, 0.0], [0.0, 2.0], [1.0, 1.0]]);
    let problem = Problem::builder(risk, &[-1.0, -1.0, -1.1]).equalities([[1.0; 3]], &[1.0]);
    let solution = problem.build().unwrap().solve(&settings(1e-6)).unwrap();
    assert_eq!(solution.status, Status::Unbounded);
    assert!(distance(&solution.x, &[-0.5, -0.5, 1.0]) < 1e-8);
}

#[test]
fn a_total_out_of_reach_has_a_certificate() {
    let problem = Problem::builder(Hessian::diagonal(&[1.0; 2]), &[0.0; 2])
        .equalities([[1.0, -2.0]], &[3.0])
        .bounds(&[0.0; 2], &[1.0; 2]);
    let solution = problem.build().unwrap().solve(&settings(1e-6)).unwrap();
    assert_eq!(
        (solution.status, solution.y, solution.z),
        (Status::Infeasible, vec![-1.0], vec![1.0, -2.0])
    );
}

#[test]
fn other_constraints_are_refused() {
    let start = || Problem::builder(Hessian::diagonal(&[1.0; 2]), &[0.0; 2]);
    for problem in [
        start().at_most([[1.0, 1.0]], &[1.0]),
        start().equalities([[1.0, 1.0], [0.0, 1.0]], &[1.0; 2]),
    ] {
        assert!(matches!(
            problem.build().unwrap().solve(&settings(1e-6)),
            Err(Error::Unsupported { .. })
        ));
    }
}

#[test]
fn a_stall_or_a_stop_is_never_optimal() {
    let (problem, x, _) = planted(Fading::new(600, 0.9), &mixed(600));
    let stalled = problem.solve(&settings(1e-20)).unwrap();
    assert_eq!(stalled.status, Status::Inaccurate);
    assert!(distance(&stalled.x, &x) < 1e-9);

    let capped = problem.solve(&settings(1e-9).max_iterations(1)).unwrap();
    assert_eq!((capped.status, capped.iterations), (Status::IterationLimit, 1));
    assert!(capped.residuals.dual > 1e-9 && capped.residuals.primal < 1e-10);
    let stopped = problem.solve_with(&settings(1e-9), |_| ControlFlow::Break(())).unwrap();
    assert_eq!(stopped.status, Status::Interrupted);
}
