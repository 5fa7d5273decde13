//! Minimises over the free variables and the worst violators at once, with a dense back end.
//!
//! SMO steps converge linearly, at a rate set by the condition number of the free block; this step
//! does not feel it. It also finds rays, since one within a subset of the variables is a ray of the
//! whole problem.

use std::ops::ControlFlow;

use super::iterate::{Extremes, Iterate};
use super::standard::Curvature;
use super::working_set;
use crate::api::{Settings, Solution, Status};
use crate::backend::monitor::Monitor;
use crate::backend::{Context, Stop};
use crate::error::Error;
use crate::linalg::matrix::Matrix;
use crate::problem::Problem;
use crate::problem::hessian::Hessian;
use crate::scalar::Scalar;

/// A factorisation of this order takes a few tenths of a second, so a stop is still prompt.
const MAX_SET: usize = 3000;
/// Problems of this order are solved whatever the memory limit: they need a few megabytes.
const MIN_SET: usize = 400;
/// A step within a box may take this many iterations, and one more for each variable. Any descent will
/// do, and the last digits of a singular block could cost a hundred times what [`cost`] allows.
const LEAST_ITERATIONS: usize = 100;
/// The dense back ends hold about this many copies of the block.
const COPIES: u64 = 4;

pub(in crate::backend) enum Outcome {
    /// New values for a set of variables, which lower the objective.
    Step(Vec<usize>, Vec<f64>),
    /// A direction for all the variables, not yet checked against the whole problem.
    Ray(Vec<f64>),
    Nothing,
}

/// How many variables to take, when `free` of them are free.
pub(super) fn size(free: usize, variables: usize, settings: &Settings) -> usize {
    let affordable = (settings.memory_limit / (COPIES * size_of::<f64>() as u64)).isqrt();
    let most = affordable.clamp(MIN_SET as u64, MAX_SET as u64) as usize;
    (free + free / 4 + MIN_SET / 2).min(most).min(variables)
}

/// The time of a step on `size` variables, in units of the time to compute a cheap entry of P.
pub(super) fn cost(size: usize) -> f64 {
    let size = size as f64;
    size * size * (200.0 + 0.25 * size)
}

/// Every variable must be active, with a gradient in full precision.
pub(super) fn step<T: Scalar>(
    point: &Iterate,
    extremes: &[Extremes],
    p: Curvature<T>,
    context: &mut Context<T>,
) -> ControlFlow<Stop, Outcome> {
    let set = choose(point, extremes, context.settings);
    let block = p.block(&set, &mut Vec::new()).iter().map(|p| p.as_f64()).collect();
    let hessian = Hessian::symmetric_part(set.len(), block);
    solve(point, extremes, set, hessian, context)
}

/// Minimises over `set`, which is ordered by group, and whose block of P is `hessian`.
pub(in crate::backend) fn solve<T: Scalar>(
    point: &Iterate,
    extremes: &[Extremes],
    set: Vec<usize>,
    hessian: Hessian<f64>,
    context: &mut Context<T>,
) -> ControlFlow<Stop, Outcome> {
    let Ok(problem) = subproblem(point, extremes, hessian, &set) else {
        return ControlFlow::Continue(Outcome::Nothing);
    };
    let (mut settings, (lower, upper)) = (Settings::default().threads(1), problem.bounds());
    // A ray is of no use until it is exact, so a step that may find one runs to its end.
    if lower.iter().chain(upper).all(|bound| bound.is_finite()) {
        settings = settings.max_iterations(LEAST_ITERATIONS + set.len());
    }
    let solve = context.subsolvers.part;
    let poll = &mut |_: &_| context.monitor.poll().map_break(drop);
    let solved = solve(&problem, &settings, &mut Monitor::start(&settings, Some(poll)));
    context.monitor.poll()?;
    // A block that is not convex is an error there; here, SMO steps can still find a KKT point.
    ControlFlow::Continue(
        solved.map_or(Outcome::Nothing, |solution| outcome(point, set, &problem, &solution)),
    )
}

fn choose(point: &Iterate, extremes: &[Extremes], settings: &Settings) -> Vec<usize> {
    let mut free: Vec<usize> = point.active.iter().copied().filter(|&i| point.is_free(i)).collect();
    let size = size(free.len(), point.form.len(), settings);
    // If they do not all fit, those furthest from zero are the likeliest to be part of a ray.
    free.sort_by(|&i, &j| point.u[j].abs().total_cmp(&point.u[i].abs()));
    free.truncate(size - size / 8);
    working_set::choose(point, extremes, &free, size)
}

/// The problem in the step d from the current point.
fn subproblem(
    point: &Iterate,
    extremes: &[Extremes],
    hessian: Hessian<f64>,
    set: &[usize],
) -> Result<Problem<f64>, Error> {
    let form = point.form;
    let each = |value: &dyn Fn(usize) -> f64| set.iter().map(|&i| value(i)).collect::<Vec<_>>();
    let cost = each(&|i| point.gradient[i] - extremes[form.group[i] as usize].middle());
    let rows = form.group_spans(set).map(|span| span.map(|k| (k, 1.0)));
    let sums = Matrix::of_rows(set.len(), rows).in_best_storage();
    let totals = vec![0.0; sums.nrows()];
    Problem::builder(hessian, &cost)
        .equalities(sums, &totals)
        .bounds(&each(&|i| form.lower[i] - point.u[i]), &each(&|i| form.upper[i] - point.u[i]))
        .build()
}

fn outcome(point: &Iterate, set: Vec<usize>, problem: &Problem, solution: &Solution) -> Outcome {
    let form = point.form;
    if solution.status == Status::Unbounded {
        let mut ray = vec![0.0; form.len()];
        set.iter().zip(&solution.x).for_each(|(&i, &d)| ray[i] = d);
        return Outcome::Ray(ray);
    }
    let size: f64 = solution.x.iter().map(|d| d.abs()).sum();
    let balanced = solution.residuals.primal <= super::SUM_TOLERANCE * size;
    if solution.status == Status::Infeasible || !(solution.objective < 0.0 && balanced) {
        return Outcome::Nothing;
    }
    let (least, most) = problem.bounds();
    let value = |(k, &i): (usize, &usize)| match solution.x[k] {
        d if d <= least[k] => form.lower[i],
        d if d >= most[k] => form.upper[i],
        d => form.snapped(i, point.u[i] + d, 0.0),
    };
    let values = set.iter().enumerate().map(value).collect();
    Outcome::Step(set, values)
}
