//! The starting point, after Mehrotra: solve an easy problem, then shift into the interior.

use super::iterate::{Iterate, overwhelming};
use super::kkt::Kkt;
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::settings::Settings;
use crate::tolerance::tune;
use crate::units::Magnitudes;

impl<T: Scalar> Iterate<T> {
    /// Minimises the objective on the equalities, with a spring from each inequality's value to the
    /// point of its range that is nearest zero. Returns false if that system cannot be factored.
    pub fn initialise(
        &mut self,
        problem: &Problem<T>,
        settings: &Settings,
        kkt: &mut Kkt<T>,
        data: Magnitudes<T>,
        regularisation: T,
    ) -> bool {
        let (n, count) = (self.z.len(), self.size.len());
        let anchor = |k: usize| {
            let (l, u) = (problem.lower[k], problem.upper[k]);
            if tune("MID", 1.0) > 0.0
                && (u - l) < T::of(tune("MIDW", 10.0)) * data.primal * self.size[k]
            {
                (l + u) * T::of(0.5)
            } else {
                T::zero().max(l).min(u)
            }
        };
        let spring = T::of(tune("SPRING", 1.0));
        let stiffness =
            |k: usize| match (problem.lower[k].is_finite(), problem.upper[k].is_finite()) {
                _ if problem.is_equality(k) => regularisation.recip(),
                (false, false) if k < n => regularisation,
                (false, false) => overwhelming::<T>().recip(),
                _ => spring,
            };
        for j in 0..n {
            kkt.diagonal[j] = kkt.scale[j] * stiffness(j);
            self.vector[j] = kkt.diagonal[j] * anchor(j) - problem.q[j];
        }
        for k in n..count {
            kkt.diagonal[k] = kkt.scale[k] / stiffness(k);
            self.vector[k] = anchor(k);
        }
        self.vector[count..].copy_from_slice(problem.target());
        if !kkt.factor(problem, settings) {
            return false;
        }
        kkt.solve(problem, settings, &mut self.vector);
        for j in (0..n).filter(|&j| problem.lower[j].is_finite() || problem.upper[j].is_finite()) {
            self.z[j] = kkt.diagonal[j] * (self.vector[j] - anchor(j));
        }
        self.measure(problem);
        self.shift_inside(data);
        self.vector.iter().all(|value| value.is_finite())
    }

    fn shift_inside(&mut self, data: Magnitudes<T>) {
        let len = self.sides.sign.len();
        // In the problem's units, until the end.
        for i in 0..len {
            let (k, sign) = (self.sides.constraint[i] as usize, self.sides.sign[i]);
            self.sides.slack[i] = sign * (self.sides.limit[i] - self.value(k)) / self.size[k];
            self.sides.multiplier[i] = sign * *self.multiplier(k) * self.size[k];
        }
        let (slack, multiplier) = (&mut self.sides.slack, &mut self.sides.multiplier);
        let count = T::of(len.max(1) as f64);
        let worst = slack.iter().fold(T::zero(), |worst, &s| worst.max(-s));
        let mean_force = multiplier.iter().map(|l| l.abs()).sum::<T>() / count;
        let most_force = multiplier.iter().fold(T::zero(), |most, &l| most.max(l.abs()));
        let primal = (T::of(tune("PW", 1.0)) * worst).max(T::of(tune("PF", 1.0)) * data.primal);
        let dual = (T::of(tune("DM", 1.0)) * mean_force)
            .max(T::of(tune("DW", 0.3)) * most_force)
            .max(T::of(tune("DF", 1.0)) * data.dual);
        for i in 0..len {
            let size = self.size[self.sides.constraint[i] as usize];
            let s = slack[i].max(T::zero()) + primal;
            // A limit that is far away gets a small multiplier, so that it does not dominate μ.
            let l = (multiplier[i].max(T::zero()) + dual)
                .min(T::of(tune("FAR", 10.0)) * primal * dual / s);
            (slack[i], multiplier[i]) = (s * size, l / size);
        }
        self.collect_multipliers();
    }
}
