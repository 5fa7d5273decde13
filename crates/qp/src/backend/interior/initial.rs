//! The starting point, after Mehrotra (1992): solve an easy problem, then shift into the interior.

use super::iterate::{Iterate, Limits};
use super::regularisation::Regularisation;
use crate::backend::Context;
use crate::backend::kkt::Kkt;
use crate::backend::scaling::Magnitudes;
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{GROWTH, overwhelming};
use crate::verify::Point;

/// A range of up to this many times the likely size of x starts at its midpoint.
const NARROW: f64 = 10.0;
/// The start needs no accuracy, so it takes this many times the regularisation, for safety.
const LOOSE: f64 = 100.0;
/// No product sλ starts above this many times the usual one, so that no far limit dominates μ.
const MOST_PRODUCT: f64 = 10.0;
/// Every multiplier starts at no less than this share of the largest that the penalties suggest.
const SHARE_OF_LARGEST: f64 = 0.3;
/// A restart makes the multipliers this many times their largest so far.
const RESTART_GROWTH: f64 = 10.0;
/// From a last optimum, μ starts at this share of the problem's relative change, and at most at one as
/// in a cold start. A tenth of this share takes as many iterations.
const SHARE_OF_CHANGE: f64 = 0.1;

impl<T: Scalar> Iterate<T> {
    /// Minimises the objective on the equalities, with a quadratic penalty on each inequality's
    /// distance from an anchor in its range. Returns false if that system cannot be solved. `vector` is scratch.
    pub fn initialise(
        &mut self,
        context: &mut Context<T>,
        kkt: &mut Kkt<T>,
        regularisation: &Regularisation<T>,
        vector: &mut [T],
    ) -> bool {
        let (problem, n, count) = (context.problem, self.x().len(), self.size.len());
        let anchor = |k: usize| {
            let (lower, upper) = (problem.lower[k], problem.upper[k]);
            if upper - lower < T::of(NARROW) * self.data.primal * self.size[k] {
                (lower + upper) * T::of(0.5)
            } else {
                T::zero().max(lower).min(upper)
            }
        };
        let weak = regularisation.rho * if self.sides.len() == 0 { T::one() } else { T::of(LOOSE) };
        let weight = |k: usize| match problem.is_unbounded(k) {
            true if k < n => weak,
            true => overwhelming::<T>().recip(),
            false if problem.is_equality(k) => weak.recip(),
            false => T::one(),
        };
        kkt.set_scale(&self.size, regularisation.balance);
        for j in 0..n {
            kkt.weights.diagonal[j] = kkt.weights.scale[j] * weight(j);
            vector[j] = kkt.weights.diagonal[j] * anchor(j) - problem.q[j];
        }
        for k in n..count {
            kkt.weights.diagonal[k] = kkt.weights.scale[k] / weight(k);
            vector[k] = anchor(k);
        }
        vector[count..].copy_from_slice(problem.target());
        if !kkt.factor(context.caller()) {
            return false;
        }
        kkt.solve(context.caller(), vector);

        for j in 0..n {
            self.multiplier[j] = kkt.weights.diagonal[j] * (vector[j] - anchor(j));
        }
        self.multiplier[n..].copy_from_slice(&vector[n..count]);
        self.value[..n].copy_from_slice(&vector[..n]);
        self.w.copy_from_slice(&vector[count..]);
        for (multiplier, &k) in
            self.equalities.multiplier.iter_mut().zip(&self.equalities.constraint)
        {
            *multiplier = self.multiplier[k as usize];
        }
        self.shift_inside(problem, self.data);
        vector.iter().all(|value| value.is_finite())
    }

    /// Starts from the last optimum in `point`, unless the problem has changed too much since. Each side keeps
    /// s − λ once scaled, and gets the product μ (Chen, Goulart and Jones 2025). The central path of the old
    /// problem passes near there, and μ is such that the change of the problem is small beside the slacks.
    pub fn initialise_from(&mut self, problem: &Problem<T>, point: &Point<T>) -> bool {
        let n = point.x.len();
        self.value[..n].copy_from_slice(&point.x);
        self.w.copy_from_slice(&point.w);
        let multiplier = |k: usize| if k < n { point.z[k] } else { point.y[k - n] };
        for (i, &k) in self.equalities.constraint.iter().enumerate() {
            self.equalities.multiplier[i] = multiplier(k as usize);
        }
        for (i, &k) in self.sides.constraint.iter().enumerate() {
            self.sides.multiplier[i] = (self.sides.sign[i] * multiplier(k as usize)).max(T::zero());
        }
        self.collect_multipliers();
        let errors = self.measure(problem).scaled;
        let (sides, Magnitudes { primal, dual }) = (&mut self.sides, self.data);
        let scaled = |sides: &Limits<T>, i: usize| {
            let k = sides.constraint[i] as usize;
            [
                -sides.residual[i] * self.inverse_size[k] / primal,
                sides.multiplier[i] * self.size[k] / dual,
            ]
        };
        let gaps = (0..sides.len()).map(|i| scaled(sides, i)).map(|[s, lambda]| s.min(lambda));
        let change = gaps.fold((errors.primal / primal).max(errors.dual / dual), T::max);
        let mu = (T::of(SHARE_OF_CHANGE) * change.max(T::epsilon().sqrt())).min(T::one());
        if !(change < T::of(GROWTH)) || sides.len() == 0 {
            return false;
        }
        for i in 0..sides.len() {
            let ([s, lambda], k) = (scaled(sides, i), sides.constraint[i] as usize);
            let half = T::of(0.5) * (s - lambda);
            let larger = half.abs() + (half * half + mu).sqrt();
            let [s, lambda] =
                if half > T::zero() { [larger, mu / larger] } else { [mu / larger, larger] };
            (sides.slack[i], sides.multiplier[i]) =
                (s * primal * self.size[k], lambda * dual * self.inverse_size[k]);
        }
        self.collect_multipliers();
        true
    }

    /// Starts again from the same x, much farther from the boundary.
    pub fn restart(&mut self, problem: &Problem<T>) {
        let extent = self.extent();
        self.shift_inside(
            problem,
            Magnitudes { dual: extent.dual * T::of(RESTART_GROWTH), ..extent },
        );
    }

    /// Gives each side the slack and multiplier that x, y and z suggest, plus a margin that is the
    /// same for all once scaled, and no less than `least`.
    fn shift_inside(&mut self, problem: &Problem<T>, least: Magnitudes<T>) {
        let (x, rows) = self.value.split_at_mut(problem.num_variables());
        problem.a.times(x, rows);
        let sides = &mut self.sides;
        let (mut violation, mut total_multiplier, mut most_multiplier) =
            (T::zero(), T::zero(), T::zero());
        for i in 0..sides.len() {
            let (k, sign) = (sides.constraint[i] as usize, sides.sign[i]);
            sides.slack[i] = sign * (sides.limit[i] - self.value[k]) * self.inverse_size[k];
            sides.multiplier[i] = sign * self.multiplier[k] * self.size[k];
            violation = violation.max(-sides.slack[i]);
            total_multiplier += sides.multiplier[i].abs();
            most_multiplier = most_multiplier.max(sides.multiplier[i].abs());
        }
        let mean_multiplier = total_multiplier / T::of(sides.len().max(1) as f64);
        let primal = violation.max(least.primal);
        let dual = mean_multiplier.max(T::of(SHARE_OF_LARGEST) * most_multiplier).max(least.dual);
        for i in 0..sides.len() {
            let k = sides.constraint[i] as usize;
            let s = sides.slack[i].max(T::zero()) + primal;
            let lambda = (sides.multiplier[i].max(T::zero()) + dual)
                .min(T::of(MOST_PRODUCT) * primal * dual / s);
            (sides.slack[i], sides.multiplier[i]) =
                (s * self.size[k], lambda * self.inverse_size[k]);
        }
        self.collect_multipliers();
    }
}
