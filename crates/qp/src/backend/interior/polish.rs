//! Finishes an interior point on its active set, so that bounds hold and multipliers vanish exactly.
//!
//! The equations of the guessed face are solved by proximal steps from the interior point. Where the
//! face has many solutions, this finds one near that point, which is well inside the other limits.

use std::ops::ControlFlow::{self, Break, Continue};

use super::regularisation::Regularisation;
use crate::api::{Activity, Status};
use crate::backend::context::Task;
use crate::backend::kkt::Kkt;
use crate::scalar::Scalar;
use crate::tolerance::{by_precision, overwhelming};
use crate::verify::Precision;

/// A guess that a few corrections do not mend is better left to more iterations.
const MAX_GUESSES: usize = 4;

/// `task.point` holds the interior point and the guess. `step` is scratch.
pub(super) fn polish<T: Scalar>(
    task: &mut Task<T>,
    kkt: &mut Kkt<T>,
    step: &mut [T],
    regularisation: &Regularisation<T>,
    precision: Precision,
) -> ControlFlow<Status> {
    let (problem, settings, n) = (task.problem, task.settings, task.problem.num_variables());
    // Light weights, so that each proximal step gains many digits.
    let light: T = by_precision(1e-8, 1e-5);
    let (rho, delta) = (regularisation.rho.min(light), regularisation.delta.min(light));
    let mut changed = usize::MAX;
    for _ in 0..MAX_GUESSES {
        for k in 0..problem.lower.len() {
            let held = *task.point.activity(k) != Activity::Inactive;
            let weight = match (k < n, held) {
                (true, false) => rho,
                (false, true) => delta,
                _ => overwhelming(),
            };
            kkt.diagonal[k] = weight * kkt.scale[k];
        }
        if !kkt.factor(problem, settings) {
            break;
        }
        task.refine(precision, step, |rhs| kkt.solve(problem, settings, rhs));
        let previous = std::mem::replace(&mut changed, mend_guess(task));
        let check = task.offer(precision);
        if check.passed() {
            return Break(Status::Optimal);
        }
        if changed == 0 || changed > previous {
            break;
        }
    }
    Continue(())
}

/// Holds the limits that are violated and releases those whose multiplier has the wrong sign.
fn mend_guess<T: Scalar>(task: &mut Task<T>) -> usize {
    let (problem, point, found) = (task.problem, &mut *task.point, &task.verifier.last);
    let (n, mut changed) = (problem.num_variables(), 0);
    for k in 0..problem.lower.len() {
        let beyond = |limit: T| if k < n { point.x[k] - limit } else { found.beyond(k - n, limit) };
        let (below, above) =
            (beyond(problem.lower[k]) < T::zero(), beyond(problem.upper[k]) > T::zero());
        let held = *point.activity(k);
        let mended = match held {
            Activity::Inactive if below => Activity::Lower,
            Activity::Inactive if above => Activity::Upper,
            _ if held.sign::<T>() * *point.multiplier(k) < T::zero() => Activity::Inactive,
            _ => continue,
        };
        (*point.activity(k), *point.multiplier(k)) = (mended, T::zero());
        changed += 1;
    }
    changed
}

/// Projects the guess at a conflict in `task.point.y` towards Aᵀy + z = 0, by one solve with the last
/// factorisation. Its weights leave the correction to the constraints that are nearly held.
pub(super) fn balance_conflict<T: Scalar>(task: &mut Task<T>, kkt: &mut Kkt<T>, step: &mut [T]) {
    let (problem, n, y) = (task.problem, task.problem.num_variables(), &mut task.point.y);
    step.fill(T::zero());
    problem.a.add_transposed_times(y, &mut step[..n]);
    // A held bound's multiplier takes up whatever its variable is left with.
    (0..n).filter(|&j| kkt.diagonal[j] > kkt.scale[j]).for_each(|j| step[j] = T::zero());
    kkt.solve(problem, task.settings, step);
    y.iter_mut().zip(&step[n..]).for_each(|(y, &dy)| *y -= dy);
}
