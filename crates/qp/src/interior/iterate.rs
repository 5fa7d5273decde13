//! The interior-point method's variables, their residuals, and the Newton direction.

use super::kkt::{Kkt, multiply};
use crate::linalg::{axpy, dot, largest, simd, zeroed};
use crate::point::Point;
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::solution::Activity;
use crate::tolerance::by_precision;

/// A diagonal entry this many times its natural size stops a variable or frees a row.
pub(super) fn overwhelming<T: Scalar>() -> T {
    by_precision(1e60, 1e18)
}

/// The finite limits of the inequalities, one entry each: σ(v − limit) + s = 0 with s, λ > 0, where
/// v is the constraint's value and σ is −1 for a lower limit and +1 for an upper one.
#[derive(Default)]
pub(super) struct Sides<T> {
    pub constraint: Vec<u32>,
    pub sign: Vec<T>,
    pub limit: Vec<T>,
    pub slack: Vec<T>,
    pub multiplier: Vec<T>,
    /// σ(v − limit) + s.
    residual: Vec<T>,
    /// The dual regularisation δ, and 1/(s + δλ).
    delta: Vec<T>,
    inverse: Vec<T>,
}

#[derive(Default)]
pub(super) struct Direction<T> {
    /// The right side of the KKT system, and its solution (dx, dy, dw).
    pub rhs: Vec<T>,
    pub solution: Vec<T>,
    /// The change that is asked of each product sλ.
    pub product: Vec<T>,
    /// The change in each constraint's multiplier if its value did not change.
    drift: Vec<T>,
    pub slack: Vec<T>,
    pub multiplier: Vec<T>,
}

/// The largest residuals in the problem's units, and what they are to be compared with.
#[derive(Clone, Copy, Default)]
pub(super) struct Measures<T> {
    pub primal: T,
    pub dual: T,
    /// Σsλ.
    pub complementarity: T,
    pub primal_size: T,
    pub dual_size: T,
    pub objective_size: T,
    pub objective: T,
    /// The residuals in the caller's units, and the signed duality gap.
    pub unscaled: [T; 3],
}

#[derive(Default)]
pub(super) struct Iterate<T> {
    /// x, y and w, end to end.
    pub vector: Vec<T>,
    pub z: Vec<T>,
    pub sides: Sides<T>,
    /// The equalities and fixed variables.
    pub equalities: Vec<u32>,
    /// The natural size of each constraint's value.
    pub size: Vec<T>,
    /// The dual residual, then Ax, then Vᵀx − d − w.
    products: Vec<T>,
    /// 1/δ for each equality.
    stiffness: Vec<T>,
}

impl<T: Scalar> Iterate<T> {
    /// Lists the sides and the equalities, and zeroes everything.
    pub fn reset(&mut self, problem: &Problem<T>, size: &[T]) {
        let (count, sides) = (problem.lower.len(), &mut self.sides);
        zeroed(&mut self.vector, count + problem.hessian.rank());
        zeroed(&mut self.z, problem.num_variables());
        self.size.clear();
        self.size.extend_from_slice(size);
        // Room is made for every limit, so that one turning finite later does not allocate.
        let Sides { constraint, sign, limit, slack, multiplier, residual, delta, inverse } = sides;
        for list in [&mut *constraint, &mut self.equalities] {
            list.clear();
            list.reserve(2 * count);
        }
        for list in
            [&mut *sign, limit, slack, multiplier, residual, delta, inverse, &mut self.stiffness]
        {
            list.clear();
            list.reserve(2 * count);
        }
        self.equalities.extend((0..count as u32).filter(|&k| problem.is_equality(k as usize)));
        for (limits, side) in [(&problem.lower, -T::one()), (&problem.upper, T::one())] {
            for k in (0..count).filter(|&k| limits[k].is_finite() && !problem.is_equality(k)) {
                constraint.push(k as u32);
                sign.push(side);
                limit.push(limits[k]);
            }
        }
        for list in [slack, multiplier, residual, delta, inverse] {
            list.resize(sign.len(), T::zero());
        }
        self.stiffness.resize(self.equalities.len(), T::zero());
    }

    #[inline(always)]
    pub fn value(&self, k: usize) -> T {
        if k < self.z.len() { self.vector[k] } else { self.products[k] }
    }

    #[inline(always)]
    pub fn multiplier(&mut self, k: usize) -> &mut T {
        if k < self.z.len() { &mut self.z[k] } else { &mut self.vector[k] }
    }

    /// Sets each inequality's multiplier to Σσλ over its sides.
    pub fn collect_multipliers(&mut self) {
        for i in 0..self.sides.sign.len() {
            *self.multiplier(self.sides.constraint[i] as usize) = T::zero();
        }
        for i in 0..self.sides.sign.len() {
            let signed = self.sides.sign[i] * self.sides.multiplier[i];
            *self.multiplier(self.sides.constraint[i] as usize) += signed;
        }
    }

    /// Computes the residuals.
    pub fn measure(&mut self, problem: &Problem<T>) -> Measures<T> {
        let (n, count) = (self.z.len(), self.size.len());
        multiply(problem, &self.vector, &mut self.products);
        let (x, y, w) = (&self.vector[..n], &self.vector[n..count], &self.vector[count..]);
        let linear = dot(x, &problem.q);
        let mut quadratic = dot(x, &self.products) - dot(y, &self.products[n..]);
        axpy(T::one(), &problem.q, &mut self.products);
        axpy(T::one(), &self.z, &mut self.products);
        let (mut gap, mut lift_error, mut lift_size) =
            (dot(x, &self.products), T::zero(), T::zero());
        for ((error, &w), &d) in self.products[count..].iter_mut().zip(w).zip(problem.target()) {
            quadratic += w * (w - *error);
            *error -= d + w;
            gap -= w * *error;
            (lift_error, lift_size) = (lift_error.max(error.abs()), lift_size + (w * *error).abs());
        }

        let (size, dual) = (&self.size[..], &self.products[..n]);
        let mut found = Measures {
            dual: largest(dual.iter().zip(size).map(|(&r, &size)| r * size)),
            primal_size: largest(x.iter().zip(size).map(|(&x, &size)| x / size)),
            dual_size: largest(self.z.iter().chain(y).zip(size).map(|(&y, &size)| y * size)),
            complementarity: dot(&self.sides.slack, &self.sides.multiplier),
            objective: T::of(0.5) * quadratic + linear + problem.constant,
            objective_size: quadratic.abs() + linear.abs(),
            unscaled: [lift_error, largest(dual.iter().copied()), T::zero()],
            primal: T::zero(),
        };
        let (mut scaled, mut unscaled) = (T::zero(), lift_error);
        for i in 0..self.sides.sign.len() {
            let k = self.sides.constraint[i] as usize;
            let beyond = self.sides.sign[i] * (self.value(k) - self.sides.limit[i]);
            self.sides.residual[i] = beyond + self.sides.slack[i];
            gap -= self.sides.multiplier[i] * beyond;
            if beyond > T::zero() {
                (scaled, unscaled) = (scaled.max(beyond / size[k]), unscaled.max(beyond));
            }
        }
        for &k in &self.equalities {
            let k = k as usize;
            let beyond = self.value(k) - problem.lower[k];
            gap -= beyond * if k < n { self.z[k] } else { self.vector[k] };
            (scaled, unscaled) = (scaled.max(beyond.abs() / size[k]), unscaled.max(beyond.abs()));
        }
        found.primal = scaled;
        found.complementarity += lift_size * T::zero();
        (found.unscaled[0], found.unscaled[2]) = (unscaled, gap);
        found
    }

    /// Writes Θ and Δ for the regularisation ρ and δ, which are relative to `kkt.scale`.
    pub fn write_diagonal(&mut self, kkt: &mut Kkt<T>, rho: T, delta: T) {
        let (n, count, sides) = (self.z.len(), self.size.len(), &mut self.sides);
        let (diagonal, scale) = (&mut kkt.diagonal[..count], &kkt.scale[..count]);
        let softness = |k: usize| if k < n { delta / scale[k] } else { delta * scale[k] };
        diagonal.fill(T::zero());
        for i in 0..sides.sign.len() {
            let k = sides.constraint[i] as usize;
            sides.delta[i] = softness(k);
            sides.inverse[i] = (sides.slack[i] + sides.delta[i] * sides.multiplier[i]).recip();
            diagonal[k] += sides.multiplier[i] * sides.inverse[i];
        }
        for (&k, stiffness) in self.equalities.iter().zip(&mut self.stiffness) {
            *stiffness = softness(k as usize).recip();
            diagonal[k as usize] = *stiffness;
        }
        axpy(rho, &scale[..n], diagonal);
        for k in n..count {
            diagonal[k] = diagonal[k].recip().min(overwhelming::<T>() * scale[k]);
        }
    }

    /// Writes the right side of the KKT system for the change in `direction.product`.
    pub fn write_rhs(&self, problem: &Problem<T>, kkt: &Kkt<T>, direction: &mut Direction<T>) {
        let (n, count, sides) = (self.z.len(), self.size.len(), &self.sides);
        let Direction { rhs, drift, product, multiplier, .. } = direction;
        zeroed(drift, count);
        let len = sides.sign.len();
        let (own, product) = (&mut multiplier[..len], &product[..len]);
        let (lambda, residual, inverse) =
            (&sides.multiplier[..len], &sides.residual[..len], &sides.inverse[..len]);
        simd!(
            (0..len).for_each(|i| own[i] = lambda[i].mul_add(residual[i], product[i]) * inverse[i])
        );
        for ((&k, &sign), &own) in sides.constraint.iter().zip(&sides.sign).zip(&*own) {
            drift[k as usize] += sign * own;
        }
        for (&k, &stiffness) in self.equalities.iter().zip(&self.stiffness) {
            drift[k as usize] = (self.value(k as usize) - problem.lower[k as usize]) * stiffness;
        }
        rhs.clear();
        rhs.extend(self.products[..n].iter().zip(&*drift).map(|(&r, &t)| -r - t));
        rhs.extend(drift[n..].iter().zip(&kkt.diagonal[n..]).map(|(&t, &delta)| -t * delta));
        rhs.extend(self.products[count..].iter().map(|&r| -r));
    }

    /// Recovers ds and dλ from the solution of the KKT system.
    pub fn complete(&self, kkt: &Kkt<T>, direction: &mut Direction<T>) {
        let (n, sides, len) = (self.z.len(), &self.sides, self.sides.sign.len());
        let Direction { solution, drift, slack, multiplier, .. } = direction;
        let (slack, multiplier) = (&mut slack[..len], &mut multiplier[..len]);
        for ((ds, &k), &sign) in slack.iter_mut().zip(&sides.constraint).zip(&sides.sign) {
            let k = k as usize;
            *ds =
                sign * if k < n { solution[k] } else { (solution[k] - drift[k]) * kkt.diagonal[k] };
        }
        let (lambda, inverse) = (&sides.multiplier[..len], &sides.inverse[..len]);
        let (residual, delta) = (&sides.residual[..len], &sides.delta[..len]);
        simd! {
            for i in 0..len {
                let moved = slack[i];
                multiplier[i] += lambda[i] * inverse[i] * moved;
                slack[i] = delta[i] * multiplier[i] - residual[i] - moved;
            }
        }
    }

    /// The primal and dual steps at which a slack or a multiplier reaches zero.
    pub fn steps_to_boundary(&self, direction: &Direction<T>) -> [T; 2] {
        let step =
            |values: &[T], changes: &[T]| crate::linalg::steepest_fall(values, changes).recip();
        [
            step(&self.sides.slack, &direction.slack),
            step(&self.sides.multiplier, &direction.multiplier),
        ]
    }

    /// Σsλ after these steps.
    pub fn complementarity_after(&self, direction: &Direction<T>, [primal, dual]: [T; 2]) -> T {
        let (s, lambda, ds, dl) =
            (&self.sides.slack, &self.sides.multiplier, &direction.slack, &direction.multiplier);
        (dot(s, lambda) + primal * dot(ds, lambda) + dual * (dot(s, dl) + primal * dot(ds, dl)))
            .max(T::zero())
    }

    pub fn advance(&mut self, direction: &Direction<T>, [primal, dual]: [T; 2]) {
        let (n, count) = (self.z.len(), self.size.len());
        axpy(primal, &direction.solution[..n], &mut self.vector);
        axpy(dual, &direction.solution[n..], &mut self.vector[n..]);
        let _ = count;
        for (&k, &stiffness) in
            self.equalities.iter().zip(&self.stiffness).take_while(|(k, _)| (**k as usize) < n)
        {
            let j = k as usize;
            self.z[j] += dual * (stiffness * direction.solution[j] + direction.drift[j]);
        }
        axpy(primal, &direction.slack, &mut self.sides.slack);
        axpy(dual, &direction.multiplier, &mut self.sides.multiplier);
        self.collect_multipliers();
    }

    /// Copies the iterate to `point`, with a guess at the active set: the sides whose multiplier
    /// outweighs their slack, when `balance` is the usual ratio of the two.
    pub fn write_point(&self, point: &mut Point<T>, balance: T) {
        let (n, count, sides) = (self.z.len(), self.size.len(), &self.sides);
        point.x.copy_from_slice(&self.vector[..n]);
        point.y.copy_from_slice(&self.vector[n..count]);
        point.w.copy_from_slice(&self.vector[count..]);
        point.z.copy_from_slice(&self.z);
        point.active_bounds.fill(Activity::Inactive);
        point.active_rows.fill(Activity::Inactive);
        for (i, &k) in sides.constraint.iter().enumerate() {
            let (k, sign) = (k as usize, sides.sign[i]);
            let net = sign * *point.multiplier(k);
            if net * self.size[k] * self.size[k] > balance * sides.slack[i] {
                *point.activity(k) = Activity::of_multiplier(sign);
            }
        }
        self.equalities.iter().for_each(|&k| *point.activity(k as usize) = Activity::Both);
    }
}

impl<T: Scalar> Direction<T> {
    pub fn reset(&mut self, iterate: &Iterate<T>) {
        for list in [&mut self.product, &mut self.slack, &mut self.multiplier] {
            list.clear();
            list.reserve(2 * iterate.size.len());
            list.resize(iterate.sides.sign.len(), T::zero());
        }
        for list in [&mut self.rhs, &mut self.solution, &mut self.drift] {
            zeroed(list, iterate.vector.len());
        }
    }
}
