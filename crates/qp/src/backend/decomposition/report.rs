//! States an iterate in the caller's variables, with its multipliers.

use super::iterate::Iterate;
use crate::api::Activity;
use crate::problem::Problem;
use crate::problem::hessian::Structure;
use crate::scalar::Scalar;
use crate::verify::Point;

pub(super) fn write_point<T: Scalar>(problem: &Problem<T>, point: &Iterate, out: &mut Point<T>) {
    let form = point.form;
    let extremes = point.extremes();
    // A free variable has gᵢ + y = 0. With none free, any y between the extremes will do.
    let mut sums = vec![(0.0, 0.0); extremes.len()];
    for i in (0..form.len()).filter(|&i| point.is_free(i)) {
        let (sum, count) = &mut sums[form.group[i] as usize];
        (*sum, *count) = (*sum + point.gradient[i], *count + 1.0);
    }
    let mut y = vec![0.0; extremes.len()];
    for (row, multiplier) in out.y.iter_mut().enumerate() {
        let (sum, count) = sums[row];
        y[row] = -if count > 0.0 { sum / count } else { extremes[row].middle() };
        *multiplier = T::of(y[row] / form.divisors[row]);
    }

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
        (out.x[i], out.z[i]) = (x, T::of(a * z));
        let side = if x == lb {
            Activity::Lower
        } else if x == ub {
            Activity::Upper
        } else {
            Activity::Inactive
        };
        out.active_bounds[i] = problem.admissible(i, side);
    }
    out.active_rows.fill(Activity::Both);
    if let Structure::LowRank(low_rank) = &problem.hessian.0 {
        low_rank.write_w(&out.x, &mut out.w);
    }
}
