//! The proximal weights ρ and δ.
//!
//! A step leaves ρ·dx of the dual residual and δ·dy of the primal one, so small weights converge
//! faster. But LDLᵀ without pivoting loses digits as the product ρδ falls. Each weight is therefore
//! lowered only while it holds progress back, and after a failed factorisation the other is raised.
//!
//! Neither need be less than the barrier's own least weight, μ/(‖x‖·‖λ‖). A free variable's pivot is then
//! like any inactive one's, and the step changes little (Pougkakiotis and Gondzio 2021).

use super::iterate::{Iterate, Measures};
use super::step::Stepper;
use crate::backend::scaling::Magnitudes;
use crate::linalg::vector::sum_pairs;
use crate::linalg::{largest_product, simd};
use crate::scalar::Scalar;
use crate::tolerance::{by_precision, noise, rounding};

/// A weight holds progress back if a step leaves more than this share of its residual.
const HOLDING: f64 = 0.05;
/// ρ also does so if ρ·dx² is this share of μ.
const SLOWING: f64 = 0.01;
/// A residual is ignored while its part in the duality gap is under this share of Σsλ.
const AHEAD: f64 = 1e-3;
/// Weights fall only after a solve that was within this factor of its allowance.
const ACCURATE: f64 = 10.0;
/// The mean size of the iterate counts as at least this share of what the data suggests.
const LEAST_MEAN: f64 = 1e-3;
/// The first iterates may be far smaller than the optimum, so the barrier's weight counts up to this.
const MOST_BARRIER: f64 = 1e-7;
/// The factors on a weight that holds progress back, and on one after a failure.
const FALL: f64 = 0.1;
const RISE: f64 = 30.0;
/// A degenerate problem may need this many rises and then finish in working precision.
const OCCASIONAL_RAISES: usize = 2;

/// The weights at the start, at which most factorisations are accurate after refinement.
fn usual<T: Scalar>() -> T {
    by_precision(1e-11, 1e-4)
}

fn least<T: Scalar>() -> T {
    by_precision(1e-20, 1e-6)
}

#[derive(Default)]
pub(super) struct Regularisation<T> {
    /// Both are relative to the scaling and to `balance`.
    pub rho: T,
    pub delta: T,
    /// The usual size of a multiplier over that of a variable.
    pub balance: T,
    /// The share of its diagonal that is added to a singular P, whose pivots would otherwise be
    /// rounding errors of either sign. ρ cannot ensure that, since it falls as x grows.
    pub share_of_curvature: T,
    /// The barrier's weight on a variable that is as far from its bound as x is large.
    barrier: T,
    least: T,
    /// Whether ρ and δ held the last step back.
    holding: [bool; 2],
    raises: usize,
}

impl<T: Scalar> Regularisation<T> {
    pub fn new(data: Magnitudes<T>, is_direct: bool, is_singular: bool) -> Self {
        // The condition number grows as 1/δ, which slows conjugate gradients but not a factorisation.
        let floor = if is_direct { T::zero() } else { T::epsilon().sqrt() };
        let (usual, least) = (floor.max(usual()), (floor * T::of(FALL * FALL)).max(least()));
        Self {
            rho: usual,
            delta: usual,
            barrier: T::zero(),
            least,
            balance: data.balance(),
            share_of_curvature: if is_singular { rounding() } else { T::zero() },
            holding: [false; 2],
            raises: 0,
        }
    }

    /// Sets `balance` from the iterate's mean sizes, which are a better guide than the data's.
    pub fn rebalance(&mut self, iterate: &Iterate<T>, now: &Measures<T>) {
        let mean = |values: &[T], weights: &[T], hint: T| {
            let sum = simd!(sum_pairs(values, weights, |v, weight, sum| sum + (v * weight).abs()));
            (sum / T::of(values.len().max(1) as f64)).max(T::of(LEAST_MEAN) * hint)
        };
        self.balance = mean(&iterate.multiplier, &iterate.size, iterate.data.dual)
            / mean(iterate.x(), &iterate.inverse_size, iterate.data.primal);
        self.barrier = (now.mu / (now.extent.primal * now.extent.dual)).min(T::of(MOST_BARRIER));
    }

    /// ρ and δ for the next step.
    pub fn weights(&self) -> [T; 2] {
        [self.rho, self.delta].map(|weight| weight.max(self.barrier))
    }

    /// Raises the weights after a failure of the linear algebra. Returns false if more would be useless.
    pub fn raise(&mut self) -> bool {
        self.raises += 1;
        let (rise, ceiling) = (T::of(RISE), T::epsilon().cbrt());
        match self.holding {
            [true, false] if self.delta < ceiling => self.delta *= rise,
            [false, true] if self.rho < ceiling => self.rho *= rise,
            _ => (self.rho, self.delta) = (self.rho * rise, self.delta * rise),
        }
        self.rho.min(self.delta) < T::one()
    }

    /// Whether there have been more failures than degeneracy alone explains.
    pub fn keeps_failing(&self) -> bool {
        self.raises >= OCCASIONAL_RAISES
    }

    /// Lowers the weights that held the last step back.
    pub fn adapt(&mut self, iterate: &Iterate<T>, stepper: &Stepper<T>, now: &Measures<T>) {
        let (dx, dy) = stepper.direction.solution.split_at(iterate.x().len());
        let longest = largest_product(dx, &iterate.inverse_size);
        let dual_left = self.rho * self.balance * longest;
        let primal_left =
            self.delta / self.balance * largest_product(dy, &iterate.size[dx.len()..]);
        let matters = |part_of_gap: T| part_of_gap > T::of(AHEAD) * now.scaled.gap;
        let Measures { scaled, relative, extent, mu, .. } = *now;
        // A step costs about μ in the barrier. If ρ·dx² is a part of that, then ρ and not the barrier
        // limits it, and μ would reach zero before x converges.
        let is_slowed = dual_left * longest > T::of(SLOWING) * mu;
        // Dependent rows agree only to rounding, and their multipliers grow by that residual over δ.
        self.holding = [
            is_slowed
                || (dual_left > T::of(HOLDING) * scaled.dual
                    && matters(scaled.dual * extent.primal)),
            primal_left > T::of(HOLDING) * scaled.primal
                && matters(scaled.primal * extent.dual)
                && relative.primal > noise(),
        ];
        // Rounding errors of size ε/δ land in the equations of the variables, and ε/ρ in the rows'.
        let [of_variables, of_rows] = stepper.accuracy.blocks;
        for (weight, holding, error) in [
            (&mut self.rho, self.holding[0], of_rows),
            (&mut self.delta, self.holding[1], of_variables),
        ] {
            if holding && error <= T::of(ACCURATE) {
                *weight = (*weight * T::of(FALL)).max(self.least);
            }
        }
    }
}
