//! Checks a lower bound on the optimum.
//!
//! Take any x̂, and multipliers that belong to finite limits, with the residual r = Px̂ + q + Aᵀy + z. By
//! weak duality and convexity, every feasible x has an objective of at least
//!
//! ```text
//! f(x̂) + Σ multiplier·(value at x̂ − limit) + rᵀ(x − x̂).
//! ```
//!
//! The last term is made as small as the bounds on x allow. Where there is no bound, an entry of r that
//! an optimum could have by the default criterion counts as zero, as it does there, but for its product with x̂.

use super::{Point, Precision, Verdict, Verifier};
use crate::api::{Activity, Criterion, Status};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{absolute, optimality, rounding};

impl<T: Scalar> Verifier<T> {
    /// Judges a point as proof that no feasible one has an objective under `cutoff`.
    pub fn judge_bound(
        &mut self,
        problem: &Problem<T>,
        point: &Point<T>,
        criterion: Criterion,
        cutoff: T,
    ) -> Option<Verdict<T>> {
        self.found.compute_reliably(problem, point, Precision::Working);
        let (found, x) = (&self.found, &point.x);
        let (mut bound, mut terms) =
            (found.objective, found.objective_terms + problem.constant.abs());
        let multipliers = point.z.iter().chain(&point.y).enumerate();
        for (k, &multiplier) in multipliers.filter(|(_, multiplier)| **multiplier != T::zero()) {
            let limit = problem.limit(k, Activity::of_multiplier(multiplier));
            let size = k.checked_sub(x.len()).map_or_else(|| x[k].abs(), |i| found.row_terms[i]);
            bound += multiplier * found.distance(x, k, limit);
            terms += multiplier.abs() * (size + limit.abs());
        }
        for (c, (&w, &error)) in point.w.iter().zip(&found.lift_error).enumerate() {
            bound += w * error;
            terms += w.abs() * found.lift_terms[c];
        }
        for (j, &r) in found.dual.iter().enumerate() {
            let allowed = (optimality::<T>() * found.dual_terms[j]).min(absolute());
            let limit = problem.limit(j, Activity::of_multiplier(-r));
            bound -=
                (r * if limit.is_infinite() && r.abs() <= allowed { x[j] } else { limit - x[j] })
                    .abs();
            terms += (x[j] * found.hessian_terms[j]).abs();
        }
        let (objective, residuals) = (bound - rounding::<T>() * terms, found.residuals);
        let (status, accuracy) = (Status::Cutoff, T::zero());
        (objective >= cutoff).then_some(Verdict {
            status,
            criterion,
            objective,
            residuals,
            accuracy,
            conflict: None,
        })
    }
}
