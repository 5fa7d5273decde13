//! A validated problem.

mod builder;
mod direction;
pub(crate) mod hessian;
mod memory;
mod soft;

pub use builder::ProblemBuilder;
pub use direction::Direction;
pub(crate) use direction::{Family, Vectors};
use hessian::Hessian;
pub use soft::Penalty;

use crate::error::{Error, check_entries};
use crate::linalg::matrix::Matrix;
use crate::linalg::{Sums, dot};
use crate::scalar::Scalar;
use crate::tolerance::INFINITE_LIMIT;

/// Minimise ½xᵀPx + qᵀx + c subject to l ≤ Ax ≤ u and lb ≤ x ≤ ub.
///
/// See the [crate's front page](crate) for an example.
#[derive(Clone, Debug)]
pub struct Problem<T = f64> {
    pub(crate) hessian: Hessian<T>,
    pub(crate) q: Vec<T>,
    pub(crate) constant: T,
    pub(crate) a: Matrix<T>,
    /// lb, then l. Constraint `k` is the bound on variable `k` if `k < n`, and otherwise row
    /// `k − n`; the back ends number them so throughout.
    pub(crate) lower: Vec<T>,
    /// ub, then u.
    pub(crate) upper: Vec<T>,
    /// How many of the last variables are the slacks of soft rows.
    pub(crate) slacks: usize,
}

impl<T: Scalar> Problem<T> {
    /// The number of variables, n.
    pub fn num_variables(&self) -> usize {
        self.q.len()
    }

    /// The number of rows of A, m.
    pub fn num_rows(&self) -> usize {
        self.a.nrows()
    }

    /// How many of the last variables are the slacks of [soft](Self::soften) rows.
    pub fn num_slacks(&self) -> usize {
        self.slacks
    }

    /// P. In least squares it also holds d, which a problem that is built from it inherits.
    pub fn hessian(&self) -> &Hessian<T> {
        &self.hessian
    }

    /// q.
    pub fn linear_cost(&self) -> &[T] {
        &self.q
    }

    /// c.
    pub fn constant(&self) -> T {
        self.constant
    }

    /// A.
    pub fn rows(&self) -> &Matrix<T> {
        &self.a
    }

    /// l and u. A missing limit is infinite.
    pub fn row_limits(&self) -> (&[T], &[T]) {
        (&self.lower[self.q.len()..], &self.upper[self.q.len()..])
    }

    /// lb and ub. A missing bound is infinite.
    pub fn bounds(&self) -> (&[T], &[T]) {
        (&self.lower[..self.q.len()], &self.upper[..self.q.len()])
    }

    /// d, if the objective holds ½‖Vᵀx − d‖², and otherwise nothing. It is zero unless the
    /// problem came from [`least_squares`](Self::least_squares).
    pub fn target(&self) -> &[T] {
        self.hessian.target()
    }

    /// The same constraints under another objective.
    pub(crate) fn with_objective(&self, hessian: Hessian<T>, q: Vec<T>) -> Self {
        let (a, lower, upper) = (self.a.clone(), self.lower.clone(), self.upper.clone());
        Self { hessian, q, constant: T::zero(), a, lower, upper, slacks: 0 }
    }

    /// The products in the KKT equations: Hx + Vw + Aᵀy, then Ax, then Vᵀx.
    pub(crate) fn multiply(&self, [x, y, w]: [&[T]; 3], [top, rows, lifted]: [&mut [T]; 3]) {
        top.fill(T::zero());
        self.hessian.apply(x, w, &mut Sums::Plain(top));
        self.a.add_transposed_times(y, top);
        self.a.times(x, rows);
        lifted.fill(T::zero());
        self.hessian.lift(x, &mut Sums::Plain(lifted));
    }

    /// The objective at x, given Ax as `rows` and the `gradient` Hx + Vw + q + Aᵀy.
    pub(crate) fn objective_from_gradient(
        &self,
        [x, y, w]: [&[T]; 3],
        gradient: &[T],
        rows: &[T],
    ) -> T {
        let twice = dot(x, gradient) - dot(y, rows) + dot(x, &self.q) - dot(w, self.target());
        T::of(0.5) * twice + self.constant
    }

    /// The [work](crate::cost) of [`multiply`](Self::multiply).
    pub(crate) fn product_cost(&self) -> f64 {
        self.hessian.product_cost() + 2.0 * self.a.product_cost()
    }

    /// The most variables that are strictly inside their bounds at a basic optimum.
    pub(crate) fn most_free(&self) -> usize {
        let (n, m) = self.shape();
        let Some((diagonal, v)) = self.hessian.as_low_rank() else { return n };
        let is_loose = |&j: &usize| diagonal[j] != T::zero() || self.is_unbounded(j);
        n.min(m + v.ncols() + (0..n).filter(is_loose).count())
    }

    /// Whether constraint `k` has no limit.
    pub(crate) fn is_unbounded(&self, k: usize) -> bool {
        self.lower[k].is_infinite() & self.upper[k].is_infinite()
    }

    /// n and m.
    pub(crate) fn shape(&self) -> (usize, usize) {
        (self.q.len(), self.a.nrows())
    }
}

/// Refuses NaN, a lower limit of +∞ and an upper limit of −∞.
pub(crate) fn check_limits<T: Scalar>(
    names: [&'static str; 2],
    lower: &[T],
    upper: &[T],
) -> Result<(), Error> {
    check_entries(names[0], lower, |limit| limit < T::of(INFINITE_LIMIT))?;
    check_entries(names[1], upper, |limit| limit > T::of(-INFINITE_LIMIT))
}

/// The limit, or infinity if it is large enough to mean that.
pub(crate) fn widened<T: Scalar>(limit: T) -> T {
    if limit.abs() >= T::of(INFINITE_LIMIT) { limit * T::infinity() } else { limit }
}
