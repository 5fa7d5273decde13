//! The interior-point method's variables, and their residuals.

use crate::api::{Activity, Residuals};
use crate::backend::scaling::{Magnitudes, Scaling};
use crate::linalg::{axpy, dot, larger, largest, largest_product, simd, zeroed};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::rounding;
use crate::verify::Point;

/// Where x or the objective tends to zero, errors are set against this share of the data's size.
const LEAST_SIZE: f64 = 1e-6;

/// Limits of one kind, with an entry for each in every list.
#[derive(Default)]
pub(super) struct Limits<T> {
    pub constraint: Vec<u32>,
    pub limit: Vec<T>,
    pub multiplier: Vec<T>,
    /// v − limit for an equality, and σ(v − limit) + s for a side.
    pub residual: Vec<T>,
    /// The square of the constraint's scale.
    pub squared_size: Vec<T>,
    /// σ, s and 1/(s + δλ). An equality has σ = 1 and s = 0.
    pub sign: Vec<T>,
    pub slack: Vec<T>,
    pub inverse: Vec<T>,
}

/// How far an iterate is from optimal.
#[derive(Clone, Copy)]
pub(super) struct Measures<T> {
    /// The largest residuals once scaled, and Σsλ.
    pub scaled: Residuals<T>,
    /// The same, over the sizes of x, the multipliers and the objective.
    pub relative: Residuals<T>,
    /// The residuals and the duality gap in the caller's units.
    pub unscaled: Residuals<T>,
    /// The largest x and the largest multiplier, once scaled.
    pub extent: Magnitudes<T>,
    pub objective: T,
    /// The mean of the products sλ.
    pub mu: T,
    /// Whether Σsλ and the residuals' parts of the gap are down to rounding, so that steps gain nothing.
    pub at_precision: bool,
}

#[derive(Default)]
pub(super) struct Iterate<T> {
    /// Each constraint's value: x, then Ax.
    pub value: Vec<T>,
    /// Each constraint's multiplier: z, then y.
    pub multiplier: Vec<T>,
    pub w: Vec<T>,
    /// The finite limits of the inequalities.
    pub sides: Limits<T>,
    /// The fixed variables, then the equality rows.
    pub equalities: Limits<T>,
    /// Px + q + Aᵀy + z.
    pub dual_residual: Vec<T>,
    /// Vᵀx − d − w.
    pub lift_residual: Vec<T>,
    /// The scale of each constraint's value, and its reciprocal.
    pub size: Vec<T>,
    pub inverse_size: Vec<T>,
    pub data: Magnitudes<T>,
    /// The dual regularisation δ of a constraint of size one.
    pub delta: T,
    /// Whether each side seemed active in the last step, and whether all did as in the step before.
    pub seems_active: Vec<bool>,
    pub has_settled: bool,
}

impl<T: Scalar> Limits<T> {
    /// Keeps room for `most`, so that a limit that turns finite later does not allocate.
    fn clear(&mut self, most: usize) {
        self.constraint.clear();
        self.constraint.reserve(most);
        let Self { limit, multiplier, residual, squared_size, sign, slack, inverse, .. } = self;
        for list in [limit, multiplier, residual, squared_size, sign, slack, inverse] {
            list.clear();
            list.reserve(most);
        }
    }

    fn push(&mut self, k: usize, limit: T, sign: T, size: T) {
        self.constraint.push(k as u32);
        self.limit.push(limit);
        self.sign.push(sign);
        self.squared_size.push(size * size);
    }

    fn zero_variables(&mut self) {
        for list in [&mut self.multiplier, &mut self.residual, &mut self.slack, &mut self.inverse] {
            list.resize(self.constraint.len(), T::zero());
        }
    }

    pub fn len(&self) -> usize {
        self.constraint.len()
    }

    pub fn constraints(&self) -> impl Iterator<Item = usize> {
        self.constraint.iter().map(|&k| k as usize)
    }
}

impl<T: Scalar> Iterate<T> {
    /// Lists the sides and the equalities, and zeroes the variables.
    pub fn reset(&mut self, problem: &Problem<T>, scaling: &Scaling<T>) {
        let count = problem.lower.len();
        zeroed(&mut self.value, count);
        zeroed(&mut self.multiplier, count);
        zeroed(&mut self.dual_residual, problem.num_variables());
        zeroed(&mut self.w, problem.hessian.rank());
        zeroed(&mut self.lift_residual, problem.hessian.rank());
        self.data = scaling.magnitudes(problem);
        self.size.clone_from(&scaling.size);
        self.inverse_size.clear();
        self.inverse_size.extend(scaling.size.iter().map(|size| size.recip()));

        self.sides.clear(2 * count);
        self.equalities.clear(count);
        for (k, &size) in scaling.size.iter().enumerate() {
            if problem.is_equality(k) {
                self.equalities.push(k, problem.lower[k], T::one(), size);
                continue;
            }
            for (limit, sign) in [(problem.lower[k], -T::one()), (problem.upper[k], T::one())] {
                if limit.is_finite() {
                    self.sides.push(k, limit, sign, size);
                }
            }
        }
        self.seems_active.reserve((2 * count).saturating_sub(self.seems_active.len()));
        zeroed(&mut self.seems_active, self.sides.len());
        self.has_settled = false;
        self.sides.zero_variables();
        self.equalities.zero_variables();
    }

    pub fn x(&self) -> &[T] {
        &self.value[..self.dual_residual.len()]
    }

    /// Sets z and y from the multipliers of the limits.
    pub fn collect_multipliers(&mut self) {
        self.multiplier.fill(T::zero());
        for limits in [&self.sides, &self.equalities] {
            for ((k, &sign), &multiplier) in
                limits.constraints().zip(&limits.sign).zip(&limits.multiplier)
            {
                self.multiplier[k] += sign * multiplier;
            }
        }
    }

    /// Computes Ax and the residuals.
    pub fn measure(&mut self, problem: &Problem<T>) -> Measures<T> {
        let n = problem.num_variables();
        let ((x, rows), (z, y)) = (self.value.split_at_mut(n), self.multiplier.split_at(n));
        let (dual, lift) = (&mut self.dual_residual[..], &mut self.lift_residual[..]);
        problem.multiply([x, y, &self.w], [dual, rows, lift]);
        let linear = dot(x, &problem.q);
        let mut quadratic = dot(x, dual) - dot(y, rows);
        axpy(T::one(), &problem.q, dual);
        axpy(T::one(), z, dual);
        for ((error, &w), &d) in lift.iter_mut().zip(&self.w).zip(problem.target()) {
            quadratic += w * (w - *error);
            *error -= d + w;
        }
        let mut gap = dot(x, dual) - dot(&self.w, lift);

        let (mut primal, mut unscaled_primal) = (T::zero(), largest(lift.iter().copied()));
        for (limits, is_equality) in [(&mut self.sides, false), (&mut self.equalities, true)] {
            for i in 0..limits.len() {
                let k = limits.constraint[i] as usize;
                let beyond = limits.sign[i] * (self.value[k] - limits.limit[i]);
                limits.residual[i] = beyond + limits.slack[i];
                gap -= limits.multiplier[i] * beyond;
                let violation = if is_equality { beyond.abs() } else { beyond };
                primal = larger(primal, violation * self.inverse_size[k]);
                unscaled_primal = larger(unscaled_primal, violation);
            }
        }

        let complementarity = dot(&self.sides.slack, &self.sides.multiplier);
        let scaled_dual = largest_product(&self.dual_residual, &self.size);
        let extent = self.extent();
        let objective_size = (quadratic.abs() + linear.abs())
            .max(T::of(LEAST_SIZE) * self.data.primal * self.data.dual);
        Measures {
            scaled: Residuals { primal, dual: scaled_dual, gap: complementarity },
            relative: Residuals {
                primal: primal / extent.primal,
                dual: scaled_dual / extent.dual,
                gap: complementarity / objective_size,
            },
            unscaled: Residuals {
                primal: unscaled_primal,
                dual: simd!(largest(self.dual_residual.iter().copied())),
                gap: gap.abs(),
            },
            extent,
            mu: complementarity / T::of(self.sides.len().max(1) as f64),
            at_precision: complementarity
                .max(primal * extent.dual)
                .max(scaled_dual * extent.primal)
                <= rounding::<T>()
                    * T::of(self.sides.len().max(1) as f64)
                    * extent.primal
                    * extent.dual,
            objective: T::of(0.5) * quadratic + linear + problem.constant,
        }
    }

    pub fn extent(&self) -> Magnitudes<T> {
        Magnitudes {
            primal: largest_product(self.x(), &self.inverse_size)
                .max(T::of(LEAST_SIZE) * self.data.primal),
            dual: largest_product(&self.multiplier, &self.size).max(self.data.dual),
        }
    }

    /// Copies the variables and the multipliers to `point`.
    pub fn write_point(&self, point: &mut Point<T>) {
        let (z, y) = self.multiplier.split_at(point.x.len());
        point.x.copy_from_slice(self.x());
        point.y.copy_from_slice(y);
        point.z.copy_from_slice(z);
        point.w.copy_from_slice(&self.w);
    }

    /// Writes the active set of `point`, given the sides that seemed active there.
    pub fn write_active_set(&self, seems_active: &[bool], point: &mut Point<T>) {
        point.active_bounds.fill(Activity::Inactive);
        point.active_rows.fill(Activity::Inactive);
        for ((k, &sign), &is_active) in
            self.sides.constraints().zip(&self.sides.sign).zip(seems_active)
        {
            if is_active && sign * *point.multiplier(k) > T::zero() {
                *point.activity(k) = Activity::of_multiplier(sign);
            }
        }
        self.equalities.constraints().for_each(|k| *point.activity(k) = Activity::Both);
    }
}
