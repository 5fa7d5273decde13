//! A definite stand-in for a singular P.
//!
//! Adding w·aaᵀ for each equality changes only its multiplier, and gives curvature to every direction
//! that leaves it (Golub and Greif 2003). If some direction is still flat, the diagonal is shifted a little.
//! That seldom changes the optimal working set. Refinement against the true P then removes both changes.

use crate::linalg::dense::{cholesky, stride_for};
use crate::linalg::{Budget, larger, largest, make_room, simd, zeroed};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{by_precision, definite_pivot};

/// The shift, as a share of the curvature. Near √ε, its error and that of rounding are equal.
fn shift<T: Scalar>() -> T {
    by_precision(1e-8, 1e-3)
}

#[derive(Clone, Default)]
pub(super) struct Shifted<T> {
    /// The Cholesky factor, if `is_current`.
    pub l: Vec<T>,
    pub is_current: bool,
    /// Each variable's own curvature, or one that its rows imply, and the reciprocal.
    pub curvature: Vec<T>,
    variance: Vec<T>,
}

impl<T: Scalar> Shifted<T> {
    pub fn reserve(&mut self, n: usize) {
        make_room(&mut self.l, n * stride_for(n));
        [&mut self.curvature, &mut self.variance].into_iter().for_each(|vector| vector.reserve(n));
    }

    /// `rank` is an estimate of that of P.
    pub fn factor(&mut self, problem: &Problem<T>, rank: usize) {
        let (n, m) = problem.shape();
        let equalities = (n..n + m).filter(|&k| problem.is_equality(k)).count();
        self.choose_curvature(problem);
        self.is_current =
            (equalities > 0 && rank + equalities >= n && self.factor_with(problem, T::zero()))
                || self.factor_with(problem, shift());
    }

    /// A variable without curvature gets the largest a²/Σ(aₖ²/Pₖₖ) over its rows: the least cost of keeping
    /// the row's value while it moves by one. A poor guess only costs time.
    fn choose_curvature(&mut self, problem: &Problem<T>) {
        let Self { curvature, variance, .. } = self;
        problem.hessian.write_diagonal(variance);
        let most = largest(variance.iter().copied());
        let usual = if most > T::zero() { most } else { largest(problem.q.iter().copied()) };
        variance.iter_mut().for_each(|v| *v = if *v > T::zero() { v.recip() } else { T::zero() });
        zeroed(curvature, variance.len());
        let rows = if variance.contains(&T::zero()) { problem.num_rows() } else { 0 };
        simd!(for row in (0..rows).map(|i| problem.a.row(i)) {
            let weight = row.weighted_squares(variance).recip();
            if weight.is_normal() {
                row.update(curvature, |a, most| larger(most, a * a * weight));
            }
        });
        for (curvature, variance) in curvature.iter_mut().zip(variance) {
            *curvature =
                [variance.recip(), *curvature].into_iter().find(|c| c.is_normal()).unwrap_or(usual);
            *variance = curvature.recip();
        }
    }

    /// Returns whether there is a factor with this `share` of the curvature as the shift. Without one, its
    /// pivots must be safe.
    fn factor_with(&mut self, problem: &Problem<T>, share: T) -> bool {
        let ((n, m), Some(p)) = (problem.shape(), problem.hessian.as_matrix()) else {
            return false;
        };
        let (l, stride) = (&mut self.l, stride_for(n));
        make_room(l, n * stride);
        for j in 0..n {
            p.row(j).write_to(&mut l[j * stride..][..n]);
            l[j * stride + j] += share * self.curvature[j];
        }
        simd!(
            for row in (0..m).filter(|&i| problem.is_equality(n + i)).map(|i| problem.a.row(i)) {
                let weight = row.weighted_squares(&self.variance).recip();
                for (j, a) in row.entries().filter(|_| weight.is_normal()) {
                    row.add_to(weight * a, &mut l[j * stride..][..n]);
                }
            }
        );
        let is_safe = |l: &[T], j: usize| {
            l[j * stride + j].powi(2) > definite_pivot::<T>() * self.curvature[j]
        };
        cholesky(l, n, stride, Budget::sequential()).is_ok()
            && (share > T::zero() || (0..n).all(|j| is_safe(l, j)))
    }
}
