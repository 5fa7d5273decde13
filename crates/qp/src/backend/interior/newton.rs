//! Newton's equations, reduced to the KKT system and recovered from its solution.
//!
//! For a side with residual r, and a wanted change c in the product sλ, they are
//!
//! ```text
//! σ dv + ds − δ dλ = −r,    λ ds + s dλ = c,    so that    dλ = (c + λr + λσ dv) / (s + δλ).
//! ```
//!
//! An equality has dv − δ dλ = −r. Summed over a constraint's limits, its multiplier thus changes by
//! an offset plus Σλ/(s + δλ) times dv. That sum is the barrier's diagonal: a bound's joins ρ in Θ,
//! and a row's is 1/Δ.

use super::iterate::Iterate;
use super::regularisation::Regularisation;
use crate::backend::kkt::Kkt;
use crate::linalg::{axpy, simd, steepest_fall, vector, zeroed};
use crate::scalar::Scalar;
use crate::tolerance::overwhelming;

#[derive(Default)]
pub(super) struct Direction<T> {
    /// The change c that is asked of each side's product sλ.
    pub product: Vec<T>,
    /// The right side of the KKT system, and its solution (dx, dy, dw).
    pub rhs: Vec<T>,
    pub solution: Vec<T>,
    /// ds and dλ.
    pub slack: Vec<T>,
    pub multiplier: Vec<T>,
    /// Each constraint's offset, and then its dv.
    per_constraint: Vec<T>,
}

impl<T: Scalar> Direction<T> {
    pub fn reset(&mut self, iterate: &Iterate<T>) {
        let count = iterate.size.len();
        for list in [&mut self.product, &mut self.slack, &mut self.multiplier] {
            list.clear();
            list.reserve(2 * count);
            list.resize(iterate.sides.len(), T::zero());
        }
        zeroed(&mut self.rhs, count + iterate.w.len());
        zeroed(&mut self.solution, count + iterate.w.len());
        zeroed(&mut self.per_constraint, count);
    }
}

impl<T: Scalar> Iterate<T> {
    /// Writes Θ and Δ.
    pub fn write_diagonal(
        &mut self,
        kkt: &mut Kkt<T>,
        regularisation: &Regularisation<T>,
        curvature: &[T],
    ) {
        let (n, count, len) = (self.x().len(), self.size.len(), self.sides.len());
        kkt.set_scale(&self.size, regularisation.balance);
        let [rho, delta] = regularisation.weights();
        let delta = delta / regularisation.balance;
        self.delta = delta;
        let (s, lambda) = (&self.sides.slack[..len], &self.sides.multiplier[..len]);
        let (inverse, squared_size) =
            (&mut self.sides.inverse[..len], &self.sides.squared_size[..len]);
        simd!(for i in 0..len {
            inverse[i] = (s[i] + delta * squared_size[i] * lambda[i]).recip();
        });

        let (barrier, scale) = (&mut kkt.weights.diagonal[..count], &kkt.weights.scale[..count]);
        barrier.fill(T::zero());
        for ((&k, &lambda), &inverse) in self.sides.constraint.iter().zip(lambda).zip(&*inverse) {
            barrier[k as usize] += lambda * inverse;
        }
        for (k, &squared_size) in self.equalities.constraints().zip(&self.equalities.squared_size) {
            barrier[k] = (delta * squared_size).recip();
        }
        axpy(rho, &scale[..n], barrier);
        axpy(regularisation.share_of_curvature, curvature, barrier);
        simd!(for (entry, &scale) in barrier[n..].iter_mut().zip(&scale[n..]) {
            *entry = entry.recip().min(overwhelming::<T>() * scale);
        });
    }

    /// Writes the right side of the KKT system for the changes in `direction.product`.
    pub fn write_rhs(&self, kkt: &Kkt<T>, direction: &mut Direction<T>) {
        let (n, count, sides, len) =
            (self.x().len(), self.size.len(), &self.sides, self.sides.len());
        let Direction { rhs, per_constraint: offset, product, multiplier, .. } = direction;
        let (own_offset, product) = (&mut multiplier[..len], &product[..len]);
        let (lambda, r, inverse) =
            (&sides.multiplier[..len], &sides.residual[..len], &sides.inverse[..len]);
        simd!(for i in 0..len {
            own_offset[i] = (product[i] + lambda[i] * r[i]) * inverse[i];
        });
        offset.fill(T::zero());
        for ((k, &sign), &own) in sides.constraints().zip(&sides.sign).zip(&*own_offset) {
            offset[k] += sign * own;
        }
        for (i, k) in self.equalities.constraints().enumerate() {
            offset[k] =
                self.equalities.residual[i] / (self.delta * self.equalities.squared_size[i]);
        }
        simd! {
            let (offset, dual, delta) = (&offset[..count], &self.dual_residual[..n], &kkt.weights.diagonal[..count]);
            let (rhs, lifted) = rhs.split_at_mut(count);
            (0..n).for_each(|j| rhs[j] = -dual[j] - offset[j]);
            (n..count).for_each(|k| rhs[k] = -offset[k] * delta[k]);
            lifted.iter_mut().zip(&self.lift_residual).for_each(|(rhs, &r)| *rhs = -r);
        }
    }

    /// Recovers ds and dλ from the solution of the KKT system.
    pub fn complete(&self, kkt: &Kkt<T>, direction: &mut Direction<T>) {
        let (n, count, sides, len) =
            (self.x().len(), self.size.len(), &self.sides, self.sides.len());
        let Direction { solution, per_constraint, slack, multiplier, .. } = direction;
        let (dv, solution, delta) =
            (&mut per_constraint[..count], &solution[..count], &kkt.weights.diagonal[..count]);
        let (ds, dlambda) = (&mut slack[..len], &mut multiplier[..len]);
        let (lambda, r, inverse) =
            (&sides.multiplier[..len], &sides.residual[..len], &sides.inverse[..len]);
        let (sign, squared_size) = (&sides.sign[..len], &sides.squared_size[..len]);
        simd! {
            dv[..n].copy_from_slice(&solution[..n]);
            (n..count).for_each(|k| dv[k] = (solution[k] - dv[k]) * delta[k]);
            ds.iter_mut().zip(sides.constraints()).for_each(|(ds, k)| *ds = dv[k]);
            for i in 0..len {
                let outwards = sign[i] * ds[i];
                dlambda[i] += lambda[i] * inverse[i] * outwards;
                ds[i] = self.delta * squared_size[i] * dlambda[i] - r[i] - outwards;
            }
        }
    }

    /// The primal and dual step lengths at which a slack or a multiplier reaches zero.
    pub fn lengths_to_boundary(&self, direction: &Direction<T>) -> [T; 2] {
        [
            steepest_fall(&self.sides.slack, &direction.slack).recip(),
            steepest_fall(&self.sides.multiplier, &direction.multiplier).recip(),
        ]
    }

    /// Σsλ after a step.
    pub fn complementarity_after(&self, direction: &Direction<T>, lengths: [T; 2]) -> T {
        let vectors = [
            &self.sides.slack[..],
            &direction.slack,
            &self.sides.multiplier,
            &direction.multiplier,
        ];
        simd!(vector::dot_after_steps(vectors, lengths)).max(T::zero())
    }

    /// The predictor has ds/s + dλ/λ = −1. Near the optimum the first term tends to −1 on an active side
    /// and the second on an inactive one, whatever the units (El-Bakry, Tapia and Zhang 1994).
    pub fn read_indicators(&mut self, direction: &Direction<T>) {
        let len = self.sides.len();
        let (s, lambda) = (&self.sides.slack[..len], &self.sides.multiplier[..len]);
        let (ds, dlambda) = (&direction.slack[..len], &direction.multiplier[..len]);
        let (seems_active, mut changed) = (&mut self.seems_active[..len], false);
        simd!(for i in 0..len {
            let is_active = ds[i] * lambda[i] < dlambda[i] * s[i];
            changed |= std::mem::replace(&mut seems_active[i], is_active) != is_active;
        });
        self.has_settled = !changed;
    }

    pub fn advance(&mut self, direction: &Direction<T>, [primal, dual]: [T; 2]) {
        let (n, count, step) = (self.x().len(), self.size.len(), &direction.solution);
        axpy(primal, &step[..n], &mut self.value);
        axpy(dual, &step[count..], &mut self.w);
        axpy(primal, &direction.slack, &mut self.sides.slack);
        axpy(dual, &direction.multiplier, &mut self.sides.multiplier);
        let equalities = &mut self.equalities;
        for (i, multiplier) in equalities.multiplier.iter_mut().enumerate() {
            let k = equalities.constraint[i] as usize;
            let of_fixed =
                || (step[k] + equalities.residual[i]) / (self.delta * equalities.squared_size[i]);
            *multiplier += dual * if k < n { of_fixed() } else { step[k] };
        }
        self.collect_multipliers();
    }
}
