//! States a point, a ray or a proof of infeasibility in the caller's variables.

use super::form::{Curvature, Form};
use super::iterate::{Iterate, largest_violation};
use crate::api::{Residuals, Solution, Status};
use crate::linalg::largest;
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::by_precision;

/// Writes the point with its multipliers. An optimal one must also meet its equalities.
pub(super) fn point<T: Scalar>(
    problem: &Problem<T>,
    point: &Iterate,
    status: Status,
    solution: &mut Solution<T>,
) {
    let form = point.form;
    let extremes = point.extremes();
    // A free variable has gᵢ + y = 0. With none free, any y between the extremes will do.
    let mut sums = vec![(0.0, 0.0); extremes.len()];
    for i in (0..form.len()).filter(|&i| point.is_free(i)) {
        let (sum, count) = &mut sums[form.group[i] as usize];
        (*sum, *count) = (*sum + point.gradient[i], *count + 1.0);
    }
    let mut y = vec![0.0; extremes.len()];
    for (row, multiplier) in solution.y.iter_mut().enumerate() {
        let (sum, count) = sums[row];
        y[row] = -if count > 0.0 { sum / count } else { extremes[row].middle() };
        *multiplier = T::of(y[row] / form.divisors[row]);
    }

    let mut gap = 0.0;
    for i in 0..form.variables {
        let (a, lb, ub) = (form.coefficient(i), problem.lower[i], problem.upper[i]);
        let (at_lower, at_upper) = if a > 0.0 { (lb, ub) } else { (ub, lb) };
        let pull = -(point.gradient[i] + y[form.group[i] as usize]);
        let (x, z) = match (point.can_fall(i), point.can_rise(i)) {
            (true, true) => (T::of(point.u[i] / a).max(lb).min(ub), 0.0),
            (false, true) => (at_lower, pull.min(0.0)),
            (true, false) => (at_upper, pull.max(0.0)),
            (false, false) => (at_lower, pull),
        };
        (solution.x[i], solution.z[i]) = (x, T::of(a * z));
        gap += point.u[i] * (z - pull);
    }
    if let Some((_, factor)) = problem.hessian.as_low_rank() {
        solution.w.iter_mut().zip(problem.target()).for_each(|(w, &d)| *w = -d);
        factor.entries().for_each(|(i, k, v)| solution.w[k] += v * solution.x[i]);
    }

    let shortfalls = &form.shortfalls(&point.u)[..solution.y.len()];
    let feasible =
        shortfalls.iter().all(|(shortfall, size)| shortfall.abs() <= super::SUM_TOLERANCE * size);
    let primal =
        largest(shortfalls.iter().zip(&form.divisors).map(|(sum, divisor)| sum.0 * divisor));
    let target = problem.target().iter().map(|d| 0.5 * d.as_f64().powi(2)).sum::<f64>();
    solution.status =
        if status == Status::Optimal && !feasible { Status::Inaccurate } else { status };
    solution.objective = T::of(point.objective + target) + problem.constant;
    let dual = T::of(largest_violation(&extremes));
    solution.residuals = Residuals { primal: T::of(primal), dual, gap: T::of(gap.abs()) };
}

/// Writes the proof that `group` cannot make up its `shortfall`: every member is at its bound.
pub(super) fn infeasible<T: Scalar>(
    form: &Form,
    group: usize,
    shortfall: f64,
    solution: &mut Solution<T>,
) {
    solution.y[group] = T::of(-shortfall.signum());
    for i in (0..form.variables).filter(|&i| form.group[i] as usize == group) {
        solution.z[i] = T::of(shortfall.signum() * form.coefficient(i) * form.divisors[group]);
    }
    (solution.status, solution.objective) = (Status::Infeasible, T::infinity());
    solution.residuals = Residuals::default();
}

/// The direction, with the error of Pd = 0, if the objective falls for ever along it.
pub(super) fn checked_ray<T: Scalar>(
    p: Curvature<T>,
    roots: &[f64],
    mut d: Vec<f64>,
) -> Option<(Vec<f64>, f64)> {
    let form = p.form;
    let longest = largest(d[..form.variables].iter().copied());
    for (i, d) in d.iter_mut().enumerate() {
        let bound = if *d > 0.0 { form.upper[i] } else { form.lower[i] };
        *d = if bound.is_finite() { 0.0 } else { *d / longest };
    }
    let all: Vec<usize> = (0..form.len()).collect();
    let (support, entries): (Vec<usize>, Vec<f64>) =
        d.iter().copied().enumerate().filter(|d| d.1 != 0.0).unzip();
    let product = p.multiply(&all, &support, &entries);

    // Each sum must vanish, or be negative, beside the sizes of its terms.
    let tolerance = by_precision::<T>(super::RAY_TOLERANCE[0], super::RAY_TOLERANCE[1]).as_f64();
    let total = |term: &dyn Fn(usize) -> f64| support.iter().map(|&i| term(i)).sum::<f64>();
    let length = total(&|i| d[i].abs() * roots[i]);
    let flat = all.iter().all(|&i| product[i].abs() <= tolerance * roots[i] * length);
    // An entry that is only rounding beside the others must not supply all of the slope.
    let curved = || support.iter().copied().filter(|&i| roots[i] > 0.0);
    let steepest = largest(curved().map(|i| form.linear[i] / roots[i]))
        * largest(curved().map(|i| d[i] * roots[i]));
    let slopes = total(&|i| (d[i] * form.linear[i]).abs()).max(steepest);
    let falls = total(&|i| d[i] * form.linear[i]) < -tolerance * slopes;
    let mut sums = vec![0.0; form.totals.len()];
    support.iter().for_each(|&i| sums[form.group[i] as usize] += d[i]);
    let balanced = sums.iter().all(|sum| sum.abs() <= tolerance * total(&|i| d[i].abs()));
    let error = product.iter().fold(0.0, |most: f64, entry| most.max(entry.abs()));
    (flat && falls && balanced).then_some((d, error))
}

pub(super) fn unbounded<T: Scalar>(
    form: &Form,
    ray: &[f64],
    error: f64,
    solution: &mut Solution<T>,
) {
    (0..form.variables).for_each(|i| solution.x[i] = T::of(ray[i] / form.coefficient(i)));
    (solution.status, solution.objective) = (Status::Unbounded, T::neg_infinity());
    solution.residuals = Residuals { primal: T::of(error), ..Residuals::default() };
}
