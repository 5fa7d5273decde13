//! Subspace minimisation: the other methods solve for the free variables and the worst violators at once.
//!
//! Rounds converge at a rate that the condition number of the free block sets, and this step does not
//! depend on that. It also finds rays, since one within some of the variables is a ray of the whole
//! problem.

use std::ops::ControlFlow;

use super::Estimates;
use super::iterate::{Extremes, Iterate};
use super::standard::{Curvature, StandardForm};
use crate::api::{Settings, Solution, Status};
use crate::backend::start::Start;
use crate::backend::{Context, Stop};
use crate::error::Error;
use crate::linalg::keep_first;
use crate::linalg::matrix::Matrix;
use crate::problem::Problem;
use crate::problem::hessian::Hessian;
use crate::scalar::Scalar;

/// The least and the greatest order of the matrix that a step factors. The first needs a few megabytes,
/// whatever the memory limit, and the second takes a few tenths of a second.
const ORDERS: [u64; 2] = [400, 3000];
/// The other methods hold about this many copies of that matrix.
const COPIES: u64 = 4;
/// Beside the free variables, a step takes half as many and this many more from the bounds.
pub(super) const SPARE: usize = 100;
/// A step may do this many times its estimated work, or the work of the solve so far if that is more.
/// Any descent is of use, and the last digits of a singular block could cost far more.
const OVERRUN: f64 = 2.0;

pub(super) enum Outcome {
    /// New values for a set of variables, which lower the objective.
    Step(Vec<usize>, Vec<f64>),
    /// A direction for all the variables, not yet checked against the whole problem.
    Ray(Vec<f64>),
    Nothing,
}

/// How many variables to take, when `free` of them are free.
pub(super) fn size(free: usize, estimates: &Estimates, settings: &Settings) -> usize {
    let affordable = (settings.memory_limit / (COPIES * size_of::<f64>() as u64)).isqrt();
    let most = affordable.clamp(ORDERS[0], ORDERS[1]) as f64;
    let wanted = estimates.variables.min((free + free / 2 + SPARE) as f64);
    (if estimates.order(wanted) <= most { wanted } else { most }) as usize
}

/// Every variable must be active, with a gradient in full precision.
pub(super) fn step<T: Scalar>(
    point: &Iterate,
    estimates: &Estimates,
    context: &mut Context<T>,
) -> ControlFlow<Stop, Outcome> {
    let extremes = point.extremes();
    let set = choose(point, &extremes, estimates, context.settings);
    let hessian = part(context.problem, point.form, &set, estimates);
    let Ok(problem) = subproblem(point, &extremes, hessian, &set) else {
        return ControlFlow::Continue(Outcome::Nothing);
    };
    let (settings, mut start) = (Settings::default().threads(1), Start::with_room_for(&problem));
    start.set_point(&problem, &[]);
    let ceiling = OVERRUN * estimates.exact(set.len() as f64).max(context.monitor.work);
    let solved = context.solve_part(&problem, &settings, start, ceiling)?;
    // A block that is not convex is an error there, but rounds can still find a KKT point.
    ControlFlow::Continue(
        solved.map_or(Outcome::Nothing, |solution| outcome(point, set, &problem, &solution)),
    )
}

/// The free variables, and those at a bound whose multipliers are the least. They are ordered by group.
fn choose(
    point: &Iterate,
    extremes: &[Extremes],
    estimates: &Estimates,
    settings: &Settings,
) -> Vec<usize> {
    let (form, y) = (point.form, point.multipliers(extremes));
    let (mut free, mut at_bounds) = (Vec::new(), Vec::new());
    for i in 0..form.variables {
        let slope = point.gradient[i] + y[form.group[i] as usize];
        match (point.can_rise(i), point.can_fall(i)) {
            // If they do not all fit, those furthest from zero are the likeliest to be part of a ray.
            (true, true) => free.push((-point.u[i].abs(), i)),
            (false, false) => {}
            (rises, _) => at_bounds.push((if rises { slope } else { -slope }, i)),
        }
    }
    let ascending = |a: &(f64, usize), b: &(f64, usize)| a.0.total_cmp(&b.0);
    let size = size(free.len(), estimates, settings);
    keep_first(&mut free, size - at_bounds.len().min(size / 8), ascending);
    keep_first(&mut at_bounds, size - free.len(), ascending);
    let chosen = free.iter().chain(&at_bounds).map(|entry| entry.1);
    let mut set: Vec<usize> = chosen.chain(form.variables..form.len()).collect();
    set.sort_unstable_by_key(|&i| (form.group[i], i));
    set
}

/// The Hessian of `set`. A factor is kept as one, since multiplying it out would lose half its digits.
fn part<T: Scalar>(
    problem: &Problem<T>,
    form: &StandardForm,
    set: &[usize],
    estimates: &Estimates,
) -> Hessian<f64> {
    let operator = problem.hessian.as_operator();
    let factor = operator.factor().filter(|_| estimates.has_factor());
    let low_rank = factor.and_then(|factor| factor.part(set, |i| form.coefficient(i).recip()).ok());
    low_rank.map(|(hessian, _)| hessian).unwrap_or_else(|| {
        let space = &mut Vec::new();
        let block = Curvature { operator, form }.block(set, space).iter().map(|p| p.as_f64());
        Hessian::symmetric_part(set.len(), block.collect())
    })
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
