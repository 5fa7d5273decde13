//! Iterative refinement on a fixed active set, driven by the verifier's own residuals.
//!
//! In working precision it makes the componentwise backward error small (Skeel 1980). With
//! compensated residuals it also makes x itself accurate (Moler 1967).

use crate::api::Activity;
use crate::backend::Context;
use crate::backend::monitor::Monitor;
use crate::linalg::largest;
use crate::scalar::Scalar;
use crate::tolerance;
use crate::verify::{Check, Precision, Verdict};

type Judged<T> = (Check<T>, Option<Verdict<T>>);

/// Each step gains several digits unless the equations are so ill-conditioned that none will do.
const MAX_REFINEMENTS: usize = 12;

/// Refinement stops at this share of the caller's absolute tolerance, which asks for no more digits.
const TOLERANCE_SHARE: f64 = 0.1;

/// Each multiplier that is rounded differently closes most of what the last one left.
const MAX_ROUNDINGS: usize = 6;

/// No gap is closed to less than this share of its rounding error. The caller could not confirm it
/// even in the 80-bit arithmetic of a `long double`, whose own error is that large.
const FINEST_GAP: f64 = 1.0 / 4096.0;

impl<T: Scalar> Context<'_, '_, T> {
    /// Solves the KKT equations on the active set of `point`, starting from it.
    ///
    /// `solve` overwrites a right side with the solution (dx, dy, dw) of a nearby system, in which
    /// fixed variables and inactive rows do not move. `step` is scratch of length n + m + k.
    pub fn refine(
        &mut self,
        precision: Precision,
        step: &mut [T],
        mut solve: impl FnMut(&mut Monitor, &mut [T]),
    ) {
        let (problem, point) = (self.problem, &mut *self.point);
        let (n, m) = problem.shape();
        let enough = T::of(TOLERANCE_SHARE * self.settings.eps_abs.unwrap_or(0.0));
        point.z.fill(T::zero());
        for k in 0..n + m {
            match *point.activity(k) {
                Activity::Inactive => *point.multiplier(k) = T::zero(),
                side if k < n => point.x[k] = problem.limit(k, side),
                _ => {}
            }
        }
        let found = &mut self.verifier.last;
        let (mut previous, mut floor) = ([T::infinity(); 3], [T::zero(); 3]);
        let mut largest_y = largest(point.y.iter().copied());
        for round in 0..=MAX_REFINEMENTS {
            found.compute(problem, point, precision);
            for j in 0..n {
                let free = point.active_bounds[j] == Activity::Inactive;
                step[j] = if free { -found.dual[j] } else { T::zero() };
            }
            for (i, &side) in point.active_rows.iter().enumerate() {
                let active = side != Activity::Inactive;
                step[n + i] =
                    if active { -found.beyond(i, problem.limit(n + i, side)) } else { T::zero() };
            }
            for (step, &error) in step[n + m..].iter_mut().zip(&found.lift_error) {
                *step = -error;
            }

            // Chasing a rounding error would only spread it to equations whose terms are small.
            let exact = precision == Precision::Working && !found.drop_rounding(step);
            let errors = [0..n, n..n + m, n + m..step.len()]
                .map(|block| largest(step[block].iter().copied()));
            if round == 0 && precision == Precision::Working {
                // Where the answer is zero, errors would go on falling until they underflow.
                floor = errors.map(|error| T::epsilon() * error);
            }
            let improved =
                (0..3).any(|i| floor[i] < errors[i] && errors[i] < T::of(0.5) * previous[i]);
            // The gap is the sum of these errors, each times its variable.
            let values = point.x.iter().chain(&point.y).chain(&point.w);
            let gap =
                || values.zip(&*step).map(|(&value, &error)| (value * error).abs()).sum::<T>();
            let suffices = largest(errors) < enough && gap() < enough;
            if !improved || exact || suffices || round == MAX_REFINEMENTS {
                break;
            }
            previous = [0, 1, 2].map(|i| errors[i].min(previous[i]));

            solve(self.monitor, step);
            for j in (0..n).filter(|&j| point.active_bounds[j] == Activity::Inactive) {
                point.x[j] += step[j];
            }
            for i in (0..m).filter(|&i| point.active_rows[i] != Activity::Inactive) {
                point.y[i] += step[n + i];
            }
            // Multipliers that should all be zero would only shrink, and never have a small error.
            let multipliers = largest(point.y.iter().copied());
            if multipliers < T::epsilon().sqrt() * largest_y {
                point.y.fill(T::zero());
                (largest_y, previous) = (T::zero(), [T::infinity(); 3]);
            }
            point.w.iter_mut().zip(&step[n + m..]).for_each(|(w, &dw)| *w += dw);
        }
        for j in (0..n).filter(|&j| point.active_bounds[j] != Activity::Inactive) {
            point.z[j] = -found.dual[j];
        }
    }

    /// With an objective of 1e10, rounding an exact answer to working precision opens a gap of
    /// 1e-6. Other roundings are just as near, and this picks one whose errors cancel: the gap is
    /// linear in each multiplier, with that multiplier's limit as the slope. A gap that is more
    /// than rounding is left alone.
    pub(super) fn round_to_close_gap(&mut self, mut judged: Judged<T>) -> Judged<T> {
        let (problem, n, criterion) =
            (self.problem, self.problem.num_variables(), self.criterion());
        let found = &self.verifier.last;
        let ([_, _, terms], _) = found.rounding_bound(problem, self.point);
        let allowed = judged.0.residuals.gap / judged.0.excess.gap;
        if !(found.complementarity <= tolerance::rounding::<T>() * terms)
            || allowed < T::of(FINEST_GAP) * T::epsilon() * terms
        {
            return judged;
        }
        judged = self.verifier.check(problem, criterion, self.point, Precision::Compensated);
        for _ in 0..MAX_ROUNDINGS {
            let check = judged.0;
            if check.excess.gap <= T::one() {
                break;
            }
            let (gap, dual) = (self.verifier.last.signed_gap, &self.verifier.last.dual);
            let allowed_dual = check.residuals.dual / check.excess.dual;
            // Of the changes that keep the dual residual allowed, take the one that leaves least.
            let mut chosen = (gap.abs(), None);
            for k in 0..problem.lower.len() {
                let (side, old) = (*self.point.activity(k), *self.point.multiplier(k));
                let limit = problem.limit(k, side);
                if side == Activity::Inactive || limit == T::zero() {
                    continue;
                }
                let room = |j: usize, a: T| {
                    let push = if (-gap / limit * a) * dual[j] > T::zero() {
                        dual[j].abs()
                    } else {
                        -dual[j].abs()
                    };
                    (T::of(0.9) * allowed_dual - push).max(T::zero()) / a.abs()
                };
                let most = match k.checked_sub(n) {
                    None => room(k, T::one()),
                    Some(i) => problem
                        .a
                        .row(i)
                        .entries()
                        .map(|(j, a)| room(j, a))
                        .fold(T::infinity(), T::min),
                };
                let new = old + (-gap / limit).min(most).max(-most);
                let left = (gap + (new - old) * limit).abs();
                let valid =
                    new * side.sign::<T>() >= T::zero() && (new - old).abs() <= most * T::of(1.1);
                if valid && left < chosen.0 {
                    chosen = (left, Some((k, new)));
                }
            }
            match chosen.1.filter(|_| chosen.0 <= T::of(0.5) * gap.abs()) {
                Some((k, new)) => *self.point.multiplier(k) = new,
                None if self.move_to_close_gap(gap, allowed_dual) => {}
                None => break,
            }
            judged = self.verifier.check(problem, criterion, self.point, Precision::Compensated);
        }
        judged
    }

    /// The gap's slope in a free variable is 2Px + q. Moves the one that closes `gap` with the least
    /// harm to the other residuals, if that is a small share of what they are `allowed`.
    fn move_to_close_gap(&mut self, gap: T, allowed: T) -> bool {
        let (problem, x) = (self.problem, &mut self.point.x);
        self.verifier.reserve(problem);
        let step = |j: usize| -gap / (T::of(2.0) * self.verifier.last.px[j] + problem.q[j]);
        let inside = |&j: &usize| {
            problem.lower[j] < x[j] - step(j).abs() && x[j] + step(j).abs() < problem.upper[j]
        };
        let harms = (0..x.len())
            .filter(inside)
            .map(|j| (self.verifier.column_norm(j) * step(j).abs(), j, step(j)));
        let least = harms.min_by(|a, b| a.0.as_f64().total_cmp(&b.0.as_f64()));
        least
            .filter(|least| least.0 <= T::of(0.1) * allowed)
            .map(|(_, j, step)| x[j] += step)
            .is_some()
    }
}
