//! The equality-constrained subproblem: a working set, and the minimiser subject to it.

use super::updated::Updated;
use crate::api::Activity;
use crate::backend::write_gradient;
use crate::linalg::{axpy, largest, largest_product, simd, zeroed};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::negligible_margin;
use crate::verify::Point;

/// Each repeat of a Newton step gains several digits, unless none will.
const MAX_REPEATS: usize = 4;

#[derive(Default)]
pub(super) struct Subproblem<T> {
    /// Each constraint's place in the working set: bounds, then rows.
    pub activity: Vec<Activity>,
    /// x, then Ax.
    pub value: Vec<T>,
    pub y: Vec<T>,
    pub w: Vec<T>,
    /// Px + q + ε(x − centre) + Aᵀy, which is −z at a variable on its bound and zero at a free one.
    pub gradient: Vec<T>,
    /// The proximal weights ε, and their centre. Both are empty if P is definite.
    pub weight: Vec<T>,
    pub centre: Vec<T>,
    /// A proximal step longer than this, in scaled terms, may be part of a ray.
    pub far: T,
    /// The scale of each constraint's value, and its reciprocal.
    pub size: Vec<T>,
    pub inverse_size: Vec<T>,
    /// The largest x, in those sizes, since the gradient was last computed afresh.
    peak: T,
    /// Scratch of length n + m + k each: in the problem's order, and in the factor's.
    pub step: Vec<T>,
    packed: Vec<T>,
}

impl<T: Scalar> Subproblem<T> {
    pub fn reset(&mut self, problem: &Problem<T>) {
        let ((n, m), k) = (problem.shape(), problem.hessian.rank());
        zeroed(&mut self.activity, n + m);
        zeroed(&mut self.value, n + m);
        zeroed(&mut self.y, m);
        zeroed(&mut self.w, k);
        zeroed(&mut self.gradient, n);
        zeroed(&mut self.step, n + m + k);
        zeroed(&mut self.packed, n + m + k);
    }

    /// Allocates all that any solve of this shape can need.
    pub fn reserve(&mut self, problem: &Problem<T>) {
        self.reset(problem);
        for list in [&mut self.weight, &mut self.centre, &mut self.size, &mut self.inverse_size] {
            list.reserve(problem.lower.len());
        }
    }

    pub fn x(&self) -> &[T] {
        &self.value[..self.gradient.len()]
    }

    #[inline(always)]
    pub fn multiplier(&self, k: usize) -> T {
        match k.checked_sub(self.gradient.len()) {
            None => -self.gradient[k],
            Some(i) => self.y[i],
        }
    }

    /// The largest entry of x, in its scale.
    pub fn extent(&self) -> T {
        largest(self.x().iter().zip(&self.inverse_size).map(|(&x, &inverse)| x * inverse))
    }

    /// Puts active variables on their bounds and recomputes w, the gradient and Ax from x and y.
    pub fn refresh(&mut self, problem: &Problem<T>) {
        let n = self.gradient.len();
        let (x, rows) = self.value.split_at_mut(n);
        for (j, x) in x.iter_mut().enumerate() {
            if self.activity[j] != Activity::Inactive {
                *x = problem.limit(j, self.activity[j]);
            }
        }
        for (y, &active) in self.y.iter_mut().zip(&self.activity[n..]) {
            *y = if active == Activity::Inactive { T::zero() } else { *y };
        }
        problem.hessian.write_w(x, &mut self.w);
        problem.a.times(x, rows);
        self.compute_gradient(problem);
        self.peak = self.extent();
    }

    fn compute_gradient(&mut self, problem: &Problem<T>) {
        let (x, gradient) = (&self.value[..problem.q.len()], &mut self.gradient);
        write_gradient(problem, x, &self.w, gradient);
        for (j, (&weight, &centre)) in self.weight.iter().zip(&self.centre).enumerate() {
            gradient[j] += weight * (x[j] - centre);
        }
        problem.a.add_transposed_times(&self.y, gradient);
    }

    /// Moves to the minimiser by one Newton step. The step is driven by the current
    /// residuals, so it also removes the errors of earlier ones.
    pub fn correct(&mut self, problem: &Problem<T>, factor: &mut Updated<T>) {
        let n = self.gradient.len();
        self.step[..n].iter_mut().zip(&self.gradient).for_each(|(step, &g)| *step = -g);
        for &i in factor.rows() {
            self.step[n + i] = problem.limit(n + i, self.activity[n + i]) - self.value[n + i];
        }
        solve_in_order(factor, &mut self.step[..self.value.len()], n, &mut self.packed);
        let dy = &self.step[n..self.value.len()];
        axpy(T::one(), dy, &mut self.y);
        problem.a.add_transposed_times(dy, &mut self.gradient);
        self.apply_step(problem);
        let (x, rows) = self.value.split_at_mut(n);
        problem.a.times(x, rows);
    }

    /// A factored P may be so ill-conditioned that the rounding errors of one step outweigh the
    /// gradient. The gradient is then computed from w, and the step repeated while that helps.
    fn correct_fully(&mut self, problem: &Problem<T>, factor: &mut Updated<T>) {
        self.correct(problem, factor);
        let mut previous = T::infinity();
        for _ in 0..if self.w.is_empty() { 0 } else { MAX_REPEATS } {
            self.compute_gradient(problem);
            let error = largest(factor.free().iter().map(|&j| self.gradient[j] * self.size[j]));
            let largest_multiplier = largest_product(&self.gradient, &self.size);
            if !(error > negligible_margin::<T>() * largest_multiplier
                && error < T::of(0.5) * previous)
            {
                break;
            }
            previous = error;
            self.correct(problem, factor);
        }
    }

    /// Like [`correct`](Self::correct). If x has shrunk by a large factor, the running gradient holds
    /// rounding errors from when it was large, and is computed afresh.
    pub fn minimise(&mut self, problem: &Problem<T>, factor: &mut Updated<T>) {
        const FAR: f64 = 1e3;
        self.correct_fully(problem, factor);
        let extent = self.extent();
        if self.peak > T::of(FAR) * extent {
            self.refresh(problem);
            self.correct_fully(problem, factor);
        }
        self.peak = self.peak.max(extent);
    }

    /// Adds the first n entries of `step` to x. w follows by increments: on badly scaled data,
    /// computing it from x would lose the digits that the last corrections supply.
    fn apply_step(&mut self, problem: &Problem<T>) {
        let n = self.gradient.len();
        let dx = &self.step[..n];
        axpy(T::one(), dx, &mut self.value);
        self.weight
            .iter()
            .zip(dx)
            .zip(&mut self.gradient)
            .for_each(|((&weight, &dx), g)| *g += weight * dx);
        let dw = &mut self.packed[..self.w.len()];
        problem.hessian.add_image(dx, dw, &mut self.gradient);
        self.w.iter_mut().zip(dw).for_each(|(w, dw)| *w += *dw);
    }

    /// Adds constraint `k` to the working set. `rows` are the rows that are already in it.
    pub fn add(&mut self, problem: &Problem<T>, k: usize, side: Activity, rows: &[usize]) {
        let n = self.gradient.len();
        self.activity[k] = if problem.is_equality(k) { Activity::Both } else { side };
        if k < n {
            let (limit, change) = (problem.limit(k, side), problem.limit(k, side) - self.value[k]);
            self.step[..n].fill(T::zero());
            self.step[k] = change;
            self.apply_step(problem);
            self.value[k] = limit;
            rows.iter().for_each(|&i| self.value[n + i] += problem.a.row(i).get(k) * change);
        }
    }

    pub fn remove(&mut self, problem: &Problem<T>, k: usize) {
        self.activity[k] = Activity::Inactive;
        if let Some(i) = k.checked_sub(self.gradient.len()) {
            simd!(problem.a.row(i).add_to(-self.y[i], &mut self.gradient));
            self.y[i] = T::zero();
        }
    }

    /// Solves the subproblem's equations for the right side of [`Context::refine`](crate::backend::Context::refine).
    pub fn solve_lifted(&mut self, problem: &Problem<T>, factor: &mut Updated<T>, rhs: &mut [T]) {
        let n = self.gradient.len();
        problem.hessian.solve_lifted(rhs, |main| solve_in_order(factor, main, n, &mut self.packed));
    }

    /// The objective at x, without the proximal term.
    pub fn objective(&self, problem: &Problem<T>) -> T {
        let (x, rows) = self.value.split_at(self.gradient.len());
        let proximal: T =
            (0..self.weight.len()).map(|j| x[j] * self.weight[j] * (x[j] - self.centre[j])).sum();
        problem.objective_from_gradient([x, &self.y, &self.w], &self.gradient, rows)
            - T::of(0.5) * proximal
    }

    pub fn write_point(&self, point: &mut Point<T>) {
        let n = self.gradient.len();
        point.x.copy_from_slice(self.x());
        point.y.copy_from_slice(&self.y);
        point.w.copy_from_slice(&self.w);
        point.active_bounds.copy_from_slice(&self.activity[..n]);
        point.active_rows.copy_from_slice(&self.activity[n..]);
        for (j, z) in point.z.iter_mut().enumerate() {
            let proximal = self
                .weight
                .get(j)
                .map_or(T::zero(), |&weight| weight * (point.x[j] - self.centre[j]));
            *z = if self.activity[j] == Activity::Inactive {
                T::zero()
            } else {
                proximal - self.gradient[j]
            };
        }
    }
}

/// Solves with (r, s) in the problem's order. Fixed variables and inactive rows come back as zeros.
fn solve_in_order<T: Scalar>(
    factor: &mut Updated<T>,
    vector: &mut [T],
    n: usize,
    packed: &mut [T],
) {
    let (r, s) =
        packed[..factor.free().len() + factor.rows().len()].split_at_mut(factor.free().len());
    r.iter_mut().zip(factor.free()).for_each(|(r, &j)| *r = vector[j]);
    s.iter_mut().zip(factor.rows()).for_each(|(s, &i)| *s = vector[n + i]);
    factor.solve(r, s);
    vector.fill(T::zero());
    r.iter().zip(factor.free()).for_each(|(&dx, &j)| vector[j] = dx);
    s.iter().zip(factor.rows()).for_each(|(&dy, &i)| vector[n + i] = dy);
}
