//! Sifting (Bixby et al. 1992), for far more variables than an optimum can leave off their bounds. In
//! sparse regression it is known as a working-set method (Massias, Gramfort and Salmon 2018).
//!
//! Some optimum has at most m + rank(P) variables strictly inside their bounds. Every variable therefore
//! *rests* at a bound, except those of a small set, over which the other methods solve the problem. One
//! product then gives every reduced cost. If all have the right sign, the point is optimal. Otherwise the
//! worst join the set, and those that have come back to rest leave it. They leave only if the objective
//! has fallen, so no set comes twice.
//!
//! Where the rows cannot be met within the set, the Farkas certificate takes the place of the multipliers.

use std::ops::ControlFlow::{self, Continue};

use crate::api::{Activity, Ending, Solution, Status};
use crate::backend::kkt::Systems;
use crate::backend::start::Start;
use crate::backend::{Context, Forecast, Method, Stop, interior, write_gradient};
use crate::cost;
use crate::error::Error;
use crate::linalg::{axpy, keep_first};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::verify::{Point, Precision};

/// The usual number of rounds. The set doubles in each, so their solves cost as much as a few of the last.
const ROUNDS: f64 = 8.0;
const SOLVES: f64 = 3.0;
/// A round takes in at least this many variables, since a smaller solve would be no quicker.
const LEAST_BATCH: usize = 16;

/// Whether the sets will be much smaller than the problem. Each holds every variable without bounds, and
/// up to twice as many variables as an optimum leaves off their bounds.
pub(crate) fn has_smaller_sets(forecast: &Forecast) -> bool {
    2.0 * forecast.most_free.max(forecast.unbounded) < forecast.variables
}

pub(crate) fn estimate(forecast: &Forecast) -> f64 {
    let &Forecast { variables, constraints, products, .. } = forecast;
    let most_free = forecast.most_free.max(forecast.unbounded);
    let (part, share) = (constraints - variables + most_free, most_free / variables);
    let solve = interior::estimate(part, share * products, cost::cholesky(most_free));
    ROUNDS * round_cost(constraints, products) + SOLVES * solve
}

/// The work of a round, beside its solve.
fn round_cost(constraints: f64, products: f64) -> f64 {
    100.0 * cost::CALL + 0.5 * products + 3.0 * cost::ELEMENT * constraints
}

#[derive(Default)]
pub(crate) struct Sifting<T> {
    set: Vec<usize>,
    /// The last optimum over a set, and the least objective so far.
    last: Option<(Point<T>, f64)>,
}

impl<T: Scalar> Method<T> for Sifting<T> {
    fn solve(&mut self, context: &mut Context<T>, _: &mut Systems<T>) -> Result<Stop, Error> {
        let stop = self.run(context).break_value().unwrap_or(Stop::Finished);
        // Rounds are judged only for a callback, and a solve that is cut short should not depend on that.
        if let Some((last, _)) = self.last.as_ref().filter(|_| stop.ending() == Ending::Stopped) {
            context.point.copy_from(last);
            let _ = context.offer(Precision::Working);
        }
        Ok(stop)
    }
}

impl<T: Scalar> Sifting<T> {
    fn run(&mut self, context: &mut Context<T>) -> ControlFlow<Stop> {
        let Self { set, last } = self;
        let (problem, (n, m)) = (context.problem, context.problem.shape());
        let (rest, settings) = (Rest::of(problem), context.settings.with_default_criterion());
        let most_free = m + context.convexity.rank(&problem.hessian);
        let mut costs = rest.gradient.clone();
        // The matrix of a set of √n variables takes as long to form as one round's product.
        let batch = n.isqrt().min(most_free / 2).max(LEAST_BATCH.max(m));
        let most_moved = 2 * most_free + LEAST_BATCH;
        if !context.resumes {
            (*set, *last) =
                ((0..n).filter(|&j| rest.sides[j] == Activity::Inactive).collect(), None);
            // The first variables need not lower the objective, since the rows may need them for feasibility.
            set.extend(rest.worst(&costs, set, batch, T::neg_infinity()));
        }
        while set.len() < n {
            context.monitor.tick(round_cost(problem.lower.len() as f64, problem.product_cost()))?;
            set.sort_unstable();
            let start = last.as_ref().map(|(point, _)| start_within(point, &rest, set));
            let (part, work) = (rest.part(problem, set), context.monitor.work_left());
            let found = context.solve_part(&part, &settings, start.unwrap_or_default(), work)?;
            let Some(found) = found else { break };
            rest.write_solution(problem, set, &found, context.point);
            if found.status != Status::Optimal {
                context.monitor.report(|| (f64::NAN, found.residuals));
            }
            let point = &*context.point;
            match found.status {
                Status::Optimal => write_gradient(problem, &point.x, &point.w, &mut costs),
                Status::Infeasible => costs.fill(T::zero()),
                Status::Unbounded => return context.offer_ray(),
                _ => return context.monitor.expect(0.0),
            }
            problem.a.add_transposed_times(&context.point.y, &mut costs);

            // An optimum moves some variables off their rest, and a certificate drives some to their other bound.
            let has_moved = |place: &usize| match found.status {
                Status::Optimal => found.x[*place] != 0.0,
                _ => rest.sides[set[*place]].sign::<f64>() * found.z[*place] < 0.0,
            };
            let moved = (0..set.len()).filter(has_moved).count();
            let joining = rest.worst(&costs, set, batch.max(moved), T::zero());
            if found.status == Status::Infeasible {
                context.offer_farkas()?;
            } else {
                for j in (0..n).filter(|j| set.binary_search(j).is_err()) {
                    context.point.z[j] = -costs[j];
                }
                let (point, lowest) = last.get_or_insert((Point::default(), f64::INFINITY));
                point.copy_from(context.point);
                if joining.is_empty() || context.monitor.awaits_report() {
                    context.offer(Precision::Working)?;
                }
                if found.objective < *lowest {
                    *lowest = found.objective;
                    set.retain(|&j| rest.sides[j] == Activity::Inactive || point.x[j] != rest.x[j]);
                }
            }
            // If many have gone to their other bound, most will not rest, and other methods are quicker.
            if joining.is_empty() || moved > most_moved {
                break;
            }
            set.extend(joining);
        }
        Continue(())
    }
}

/// The last optimum, as a start for the problem over `set`.
fn start_within<T: Scalar>(point: &Point<T>, rest: &Rest<T>, set: &[usize]) -> Start<f64> {
    Start::from_iterate(&Point {
        x: set.iter().map(|&j| (point.x[j] - rest.x[j]).as_f64()).collect(),
        y: point.y.iter().map(|y| y.as_f64()).collect(),
        active_bounds: set.iter().map(|&j| point.active_bounds[j]).collect(),
        active_rows: point.active_rows.clone(),
        ..Point::default()
    })
}

/// The point at which each variable is on its bound that is nearer to zero, or at zero if it has none.
struct Rest<T> {
    sides: Vec<Activity>,
    x: Vec<T>,
    w: Vec<T>,
    /// Ax, Hx + q and Px + q.
    rows: Vec<T>,
    slope: Vec<T>,
    gradient: Vec<T>,
}

impl<T: Scalar> Rest<T> {
    fn of(problem: &Problem<T>) -> Self {
        let mut point = Point::default();
        point.reset(problem);
        for (j, (x, side)) in point.x.iter_mut().zip(&mut point.active_bounds).enumerate() {
            *side = problem.resting_side(j);
            *x = if *side == Activity::Inactive { T::zero() } else { problem.limit(j, *side) };
        }
        let (mut slope, mut gradient) = (problem.q.clone(), problem.q.clone());
        write_gradient(problem, &point.x, &[], &mut slope);
        problem.hessian.write_w(&point.x, &mut point.w);
        write_gradient(problem, &point.x, &point.w, &mut gradient);
        problem.a.times(&point.x, &mut point.y);
        Self { sides: point.active_bounds, x: point.x, w: point.w, rows: point.y, slope, gradient }
    }

    /// Up to `count` variables outside the sorted `set` that gain the most by leaving their bounds, and more
    /// than `least`.
    fn worst(&self, costs: &[T], set: &[usize], count: usize, least: T) -> Vec<usize> {
        let gain = |j: usize| self.sides[j].sign::<T>() * costs[j];
        let may_join = |j: &usize| {
            gain(*j) > least && self.sides[*j] != Activity::Both && set.binary_search(j).is_err()
        };
        let mut found: Vec<usize> = (0..costs.len()).filter(may_join).collect();
        keep_first(&mut found, count, |&a, &b| gain(b).as_f64().total_cmp(&gain(a).as_f64()));
        found
    }

    /// The problem in the step from here, over the variables in `set`.
    fn part(&self, problem: &Problem<T>, set: &[usize]) -> Problem {
        let limits = |all: &[T]| {
            let of_rows =
                all[self.x.len()..].iter().zip(&self.rows).map(|(&limit, &value)| limit - value);
            set.iter().map(|&j| all[j] - self.x[j]).chain(of_rows).map(T::as_f64).collect()
        };
        Problem {
            hessian: problem.hessian.part_around(set, &self.w),
            q: set.iter().map(|&j| self.slope[j].as_f64()).collect(),
            constant: 0.0,
            a: problem.a.part(0..problem.num_rows(), Some(set)),
            lower: limits(&problem.lower),
            upper: limits(&problem.upper),
            slacks: 0,
        }
    }

    /// Writes the optimum or the certificate that was `found` for that problem.
    fn write_solution(
        &self,
        problem: &Problem<T>,
        set: &[usize],
        found: &Solution,
        point: &mut Point<T>,
    ) {
        point.reset(problem);
        for (own, found) in [(&mut point.y, &found.y), (&mut point.w, &found.w)] {
            own.iter_mut().zip(found).for_each(|(own, &found)| *own = T::of(found));
        }
        for (place, &j) in set.iter().enumerate() {
            (point.x[j], point.z[j]) = (T::of(found.x[place]), T::of(found.z[place]));
        }
        if found.status == Status::Optimal {
            axpy(T::one(), &self.x, &mut point.x);
            point.active_bounds.copy_from_slice(&self.sides);
            point.active_rows.copy_from_slice(&found.active_rows);
            for (&j, &side) in set.iter().zip(&found.active_bounds) {
                point.active_bounds[j] = side;
                point.x[j] =
                    if side == Activity::Inactive { point.x[j] } else { problem.limit(j, side) };
            }
        }
    }
}
