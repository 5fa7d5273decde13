//! Norms of the caller's data, in the caller's own units. None of them is an estimate.

use crate::linalg::{larger, largest, simd, zeroed};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::noise;

#[derive(Default)]
pub(super) struct Norms<T> {
    /// The largest entry of each row of A, or one if it has none.
    pub rows: Vec<T>,
    /// The largest entry of each column of A.
    pub columns: Vec<T>,
    /// √(Pⱼⱼ·max Pₖₖ), which bounds column j of a semidefinite P.
    pub hessian: Vec<T>,
    current: bool,
}

/// Two lengths that the data give to x.
pub(super) struct Lengths<T> {
    /// One, unless every limit, and the step that q asks for, is smaller.
    pub unit: T,
    /// How far the limits keep x from the origin, at the least.
    pub distance: T,
}

impl<T: Scalar> Norms<T> {
    pub fn forget(&mut self) {
        self.current = false;
    }

    /// Computes the norms unless they are current.
    pub fn update(&mut self, problem: &Problem<T>) {
        if std::mem::replace(&mut self.current, true) {
            return;
        }
        zeroed(&mut self.rows, problem.num_rows());
        zeroed(&mut self.columns, problem.num_variables());
        simd!(for (i, norm) in self.rows.iter_mut().enumerate() {
            let row = problem.a.row(i);
            let most = largest(row.values().iter().copied());
            *norm = if most > T::zero() { most } else { T::one() };
            row.update(&mut self.columns, |a, most| larger(most, a.abs()));
        });
        problem.hessian.write_diagonal(&mut self.hessian);
        let root = largest(self.hessian.iter().copied()).sqrt();
        self.hessian.iter_mut().for_each(|p| *p = p.abs().sqrt() * root);
    }

    /// The norm of constraint `k`'s normal.
    #[inline(always)]
    pub fn of_constraint(&self, k: usize) -> T {
        k.checked_sub(self.columns.len()).map_or(T::one(), |i| self.rows[i])
    }

    /// The entries of row `i`, less those that are rounding errors beside both their row and their
    /// column. A whole row or column of small entries is in small units, and stays.
    #[inline(always)]
    pub fn significant(&self, problem: &Problem<T>, i: usize) -> impl Iterator<Item = (usize, T)> {
        let entries = problem.a.row(i).entries();
        entries.filter(move |&(j, a)| a.abs() > noise::<T>() * self.rows[i].min(self.columns[j]))
    }

    pub fn lengths(&self, problem: &Problem<T>) -> Lengths<T> {
        let (mut longest, mut distance) = (T::zero(), T::zero());
        let finite = |limit: T| if limit.is_finite() { limit.abs() } else { T::zero() };
        for (k, (&lower, &upper)) in problem.lower.iter().zip(&problem.upper).enumerate() {
            let inverse = self.of_constraint(k).recip();
            longest = larger(longest, larger(finite(lower), finite(upper)) * inverse);
            distance = larger(distance, larger(lower, -upper) * inverse);
        }
        let most = |values: &[T]| largest(values.iter().copied());
        let curvature = most(&self.hessian);
        if curvature > T::zero() {
            let step = most(&problem.q) / curvature + most(problem.target()) / curvature.sqrt();
            longest = larger(longest, step);
        }
        let unit = if longest > T::zero() { longest.min(T::one()) } else { T::one() };
        Lengths { unit, distance }
    }
}
