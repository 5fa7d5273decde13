//! Iterative refinement of a whole QP (Gleixner, Steffy and Wolter 2016; Weber, Sager and Gleixner
//! 2019).
//!
//! A back end works in one precision, so its errors are a share of the largest x and the largest
//! multiplier. That is too much where the origin is far, or a penalty is large. With x = x̂ + d, the
//! correction d to a reference point solves
//!
//! ```text
//! minimise ½dᵀPd + (Px̂ + q + Aᵀŷ + ẑ)ᵀd   subject to  l − Ax̂ ≤ Ad ≤ u − Ax̂,  lb − x̂ ≤ d ≤ ub − x̂,
//! ```
//!
//! where ŷ and ẑ are the multipliers of the constraints that are *held* as equalities. These vectors
//! are summed with compensation, so they keep every digit of the data and none of its large parts.
//! The same back end solves that problem, and the verifier judges x̂ + d on the caller's own.
//!
//! It also tests a point that has passed short of working accuracy. Its objective errs by up to rᵀd for the
//! dual residual r, and without curvature nothing bounds d: with times in Unix seconds as a column of A, it is
//! 1e9 times the data. In the correction r is the whole cost, so the solve shows whether r is a slope.

use std::ops::ControlFlow::{self, Continue};

use super::presolve::Presolve;
use super::{Driver, Role, policy};
use crate::api::{Activity, Purpose, Solution, Status};
use crate::backend::convexity::Shape;
use crate::backend::start::Start;
use crate::backend::{Context, Stop};
use crate::linalg::{axpy, dot, largest_product};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{by_precision, noise, rounding, same_objective};
use crate::verify::{Allowance, Point, Precision};

/// Each round gains about as many digits as a solve has, or removes one conflict.
const MAX_ROUNDS: usize = 6;
/// Working accuracy is known only to within this factor.
const DIGIT: f64 = 10.0;

/// A constraint is held if its multiplier is this many times the error of the dual residual. The
/// correction is then unlikely to change its sign.
fn certain<T: Scalar>() -> T {
    by_precision(1e4, 1e2)
}

struct Correction<T> {
    problem: Problem<T>,
    /// x̂, with the multipliers of the held constraints.
    reference: Point<T>,
    /// How far each row's limit has been moved, to prevent or remove a conflict.
    moves: Vec<T>,
}

/// Whether the best point owes its verdict to τ by a digit or more, and no curvature bounds its distance from an
/// optimum. An equation with small terms inherits the rounding of larger ones, which hides nothing, so the error
/// must be as large in norm.
pub(super) fn is_inconclusive<T: Scalar>(context: &mut Context<T>) -> bool {
    context.convexity.shape != Shape::Definite
        && context.record.over_rounding() >= T::of(DIGIT)
        && errors_of_best(context).into_iter().any(is_large)
}

fn errors_of_best<T: Scalar>(
    Context { problem, record, evaluation, .. }: &mut Context<T>,
) -> [T; 2] {
    record.best().map_or([T::zero(); 2], |(point, _)| evaluation.normwise_errors(problem, point))
}

fn is_large<T: Scalar>(error: T) -> bool {
    error >= T::of(DIGIT) * rounding::<T>()
}

/// The outward move of each inequality by half of its allowance for rounding. A confirmation asks only for working
/// accuracy, and without that room, rows that are dependent to rounding can conflict by too little for a certificate.
fn room_for_rounding<T: Scalar>(
    Context { problem, point, evaluation, .. }: &mut Context<T>,
) -> Vec<T> {
    evaluation.compute(problem, point, Precision::Compensated);
    let room = |(k, &terms): (usize, &T)| {
        let [below, above] =
            [problem.lower[k], problem.upper[k]].map(|limit| match limit.is_finite() {
                true => evaluation.distance(&point.x, k, limit).abs(),
                false => T::infinity(),
            });
        // The nearer limit moves. An equality has no nearer one, and stays.
        Activity::of_multiplier(below - above).sign::<T>() * T::of(0.5) * noise::<T>() * terms
    };
    (point.x.len()..).zip(&evaluation.row_terms).map(room).collect()
}

/// Improves the best point of `context`. If that has a verdict, it stands only if a correction confirms it.
pub(super) fn correct<T: Scalar>(context: &mut Context<T>, role: Role) -> ControlFlow<Stop> {
    let Some(mut check) = context.write_best() else { return Continue(()) };
    let mut correction = Correction {
        problem: context.problem.clone(),
        reference: Point::default(),
        moves: match context.has_verdict() {
            true => room_for_rounding(context),
            false => vec![T::zero(); context.problem.num_rows()],
        },
    };
    let mut point = Point::default();
    point.copy_from(context.point);
    let mut holds = check.excess.primal <= T::one();
    for _ in 0..MAX_ROUNDS {
        let start = correction.pose(context, &point, holds);
        let Some(found) = correction.solve(context, role, holds.then_some(start)) else { break };
        context.monitor.poll()?;
        if context.has_verdict() {
            if correction.holds_wrongly(context, &found) {
                holds = false;
                continue;
            }
            if correction.confirms(context, &found)? {
                break;
            }
            context.record.refute_best();
        }
        match found.status {
            Status::Infeasible => {
                context.point.y.copy_from_slice(&found.y);
                context.offer_farkas()?;
                if !(std::mem::take(&mut holds) || correction.remove_conflict(context, &found)) {
                    break;
                }
            }
            Status::Unbounded => {
                context.point.x.copy_from_slice(&found.x);
                return context.offer_ray();
            }
            _ => {
                correction.write_corrected(context.problem, &found, context.point);
                let last = std::mem::replace(&mut check, context.offer(Precision::Compensated)?);
                let gained =
                    found.status == Status::Optimal || check.worst() < T::of(0.5) * last.worst();
                let goes_on = match context.has_verdict() {
                    true => role.poses_auxiliaries && is_inconclusive(context),
                    false => gained,
                };
                if !goes_on {
                    break;
                }
                point.copy_from(context.point);
                holds = check.excess.primal <= T::one();
            }
        }
    }
    Continue(())
}

impl<T: Scalar> Correction<T> {
    /// Writes the problem of the correction to `point`, and returns its start. Inequalities are held
    /// only if `holds`, since multipliers say little until the rows are met.
    fn pose(&mut self, context: &mut Context<T>, point: &Point<T>, holds: bool) -> Start<T> {
        let (original, (n, m)) = (context.problem, context.problem.shape());
        let (reference, found) = (&mut self.reference, &mut *context.evaluation);
        reference.copy_from(point);
        for k in 0..n + m {
            match *reference.activity(k) {
                Activity::Inactive => *reference.multiplier(k) = T::zero(),
                side if k < n => reference.x[k] = original.limit(k, side),
                _ => {}
            }
        }
        // Zero the entries of x and y that are larger than the data explain, or their rounding would remain.
        let (_, accounted) = context.verifier.accounted(original, reference);
        for (values, sizes) in [&mut reference.x, &mut reference.y].into_iter().zip(accounted) {
            values.iter_mut().zip(sizes).for_each(|(value, &size)| *value = size.copysign(*value));
        }
        found.compute(original, reference, Precision::Compensated);
        for (j, z) in reference.z.iter_mut().enumerate().filter(|(_, z)| **z != T::zero()) {
            *z -= found.dual[j];
        }
        reference.enforce_signs_and_bounds(original);
        found.compute(original, reference, Precision::Compensated);
        let size = &context.scaling.of(original).size;
        let least = certain::<T>() * largest_product(&found.dual, size);

        let mut start = Point::default();
        start.copy_from(reference);
        for k in 0..n + m {
            let is_held = holds && reference.multiplier(k).abs() * size[k] > least;
            *(if is_held { &mut start } else { &mut *reference }).multiplier(k) = T::zero();
            let limits = match *reference.activity(k) {
                side if is_held => [original.limit(k, side); 2],
                _ => [original.lower[k], original.upper[k]],
            };
            [self.problem.lower[k], self.problem.upper[k]] = limits.map(|limit| {
                if limit.is_finite() { -found.distance(&reference.x, k, limit) } else { limit }
            });
        }
        for (k, &change) in (n..).zip(&self.moves) {
            let (is_equality, Problem { lower, upper, .. }) =
                (self.problem.is_equality(k), &mut self.problem);
            lower[k] += if is_equality { change } else { change.min(T::zero()) };
            upper[k] += if is_equality { change } else { change.max(T::zero()) };
        }

        found.compute(original, reference, Precision::Compensated);
        self.problem.q.copy_from_slice(&found.dual);
        self.problem.constant = found.objective;
        let target = self.problem.hessian.target_mut();
        target.iter_mut().zip(&found.lift_error).for_each(|(d, &error)| *d = -error);
        start.x.fill(T::zero());
        Start::from_iterate(&start)
    }

    /// A point that misses its rows is no use as a start, and the problem is then presolved.
    fn solve(
        &self,
        context: &mut Context<T>,
        role: Role,
        start: Option<Start<T>>,
    ) -> Option<Solution<T>> {
        let backend = policy::backend_after(&context.monitor.attempts, context.settings.backend);
        let settings =
            context.settings.with_default_criterion().backend(backend).assume_convex(true);
        let presolve = if start.is_some() { Presolve::Never } else { Presolve::Always };
        let mut driver = Driver {
            start: start.unwrap_or_default(),
            role: Role { repeated: false, presolve, corrects: false, ..role },
            convexity: context.convexity.of_part(&self.problem.hessian, &self.problem.hessian),
            ..Driver::default()
        };
        driver.solve_derived(&self.problem, &settings, Purpose::Correction, context.monitor).ok()
    }

    /// Whether its solution shows that the best point's residuals can fall with no change in the objective.
    fn confirms(
        &mut self,
        context: &mut Context<T>,
        found: &Solution<T>,
    ) -> ControlFlow<Stop, bool> {
        let objective = context.record.best().map_or(T::nan(), |best| best.1.objective);
        Continue(match found.status {
            // A conflict or a ray there is within the tolerance here.
            Status::Infeasible | Status::Unbounded => true,
            _ if !same_objective(objective, found.objective) => false,
            Status::Optimal => true,
            _ => {
                // A more feasible point bounds the optimum from above, whatever its multipliers are.
                let before = errors_of_best(context);
                self.write_corrected(context.problem, found, context.point);
                let passed = context.offer(Precision::Compensated)?.passed();
                let [primal, dual] =
                    context.evaluation.normwise_errors(context.problem, context.point);
                let after = [primal, if passed { dual } else { T::infinity() }];
                (0..2).all(|side| {
                    !is_large(before[side]) || T::of(DIGIT) * after[side] <= before[side]
                })
            }
        })
    }

    fn write_corrected(
        &mut self,
        original: &Problem<T>,
        found: &Solution<T>,
        point: &mut Point<T>,
    ) {
        point.copy_from(&self.reference);
        let Point { x, y, z, w, .. } = point;
        for (sum, change) in [(x, &found.x), (y, &found.y), (z, &found.z), (w, &found.w)] {
            axpy(T::one(), change, sum);
        }
        for (k, &side) in found.active_bounds.iter().chain(&found.active_rows).enumerate() {
            if side != Activity::Both || original.is_equality(k) {
                *point.activity(k) = side;
            }
            if k < found.x.len() && side != Activity::Inactive {
                point.x[k] = original.limit(k, point.active_bounds[k]);
            }
        }
    }

    /// Whether `found` is a conflict beyond rounding that needs a held inequality to be an equality.
    fn holds_wrongly(&mut self, context: &mut Context<T>, found: &Solution<T>) -> bool {
        let mut multipliers = found.z.iter().chain(&found.y).enumerate();
        let is_added = |(k, &multiplier): (usize, &T)| {
            !context.problem.is_equality(k)
                && multiplier * *self.reference.multiplier(k) < T::zero()
        };
        found.status == Status::Infeasible
            && multipliers.any(is_added)
            && self.least_moves(context, found, |allowed| allowed.rounding).0 > T::one()
    }

    /// The share of its allowance by which each row of the certificate must move to end the conflict, and each
    /// row's allowance with the sign of that move.
    fn least_moves(
        &self,
        context: &mut Context<T>,
        certificate: &Solution<T>,
        part: fn(Allowance<T>) -> T,
    ) -> (T, Vec<T>) {
        let (problem, criterion) = (&self.problem, context.criterion);
        let multipliers = certificate.z.iter().chain(&certificate.y).enumerate();
        let gain = -multipliers
            .filter(|(_, multiplier)| **multiplier != T::zero())
            .map(|(k, &multiplier)| {
                multiplier * problem.limit(k, Activity::of_multiplier(multiplier))
            })
            .sum::<T>();
        let allowance = context.verifier.row_allowance(context.problem, criterion);
        let terms = context.evaluation.row_terms.iter().zip(&certificate.y).enumerate();
        let directions: Vec<T> = terms
            .map(|(i, (&terms, &y))| {
                Activity::of_multiplier(y).sign::<T>() * part(allowance(i, terms))
            })
            .collect();
        (gain / dot(&directions, &certificate.y), directions)
    }

    /// The constraints conflict, but by too little to be called infeasible. This moves each row of
    /// the certificate by the same share of its allowance, and returns whether that is enough.
    fn remove_conflict(&mut self, context: &mut Context<T>, certificate: &Solution<T>) -> bool {
        let (share, directions) = self.least_moves(context, certificate, |allowed| allowed.total);
        axpy(share, &directions, &mut self.moves);
        share <= T::one()
    }
}
