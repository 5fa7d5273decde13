//! Norms and units of the caller's data. They give each equation its floor.

use crate::linalg::{larger, largest, simd, zeroed};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::absolute;

/// A size for x and one for the gradient.
#[derive(Clone, Copy, Default)]
pub(super) struct Sizes<T> {
    length: T,
    cost: T,
    /// Their geometric mean, which is the size of w.
    pub lifted: T,
}

impl<T: Scalar> Sizes<T> {
    fn new(length: T, cost: T) -> Self {
        Self { length, cost, lifted: length.sqrt() * cost.sqrt() }
    }

    /// The caller's units, unless the whole problem is smaller than those.
    pub fn at_most_one(self) -> Self {
        Self::new(self.length.min(T::one()), self.cost.min(T::one()))
    }
}

#[derive(Default)]
pub(super) struct Norms<T> {
    /// The largest entry of each row of A, or one if it has none.
    rows: Vec<T>,
    /// The largest entry of each column of A, once each row is divided by its norm, or one for
    /// a variable that is in neither P nor A.
    columns: Vec<T>,
    /// The square root of each diagonal entry of P, or zero where rounding has left that negative.
    pub roots: Vec<T>,
    current: bool,
    /// The sizes of x and of the gradient.
    pub sizes: Sizes<T>,
    /// The longest length in the data.
    longest: T,
    /// The share of P's rounding that reaches the gradient. A factor acts through w, which keeps at
    /// least half the digits that P itself would lose.
    share: T,
}

impl<T: Scalar> Norms<T> {
    pub fn forget(&mut self) {
        self.current = false;
    }

    /// Computes the norms unless they are current, and the sizes for a point whose largest entry is
    /// `extent`. That counts as at least one, but never as more than the longest length in the data.
    pub fn update(&mut self, problem: &Problem<T>, extent: T) {
        if !std::mem::replace(&mut self.current, true) {
            self.measure_matrices(problem);
        }
        let most = |values: &[T]| largest(values.iter().copied());
        let or_one = |size: T| if size > T::zero() { size } else { T::one() };
        let (root, slope, target) = (most(&self.roots), most(&problem.q), most(problem.target()));
        let finite = |limit: T| if limit.is_finite() { limit.abs() } else { T::zero() };
        let mut longest = if root > T::zero() { (slope / root + target) / root } else { T::zero() };
        for (k, (&lower, &upper)) in problem.lower.iter().zip(&problem.upper).enumerate() {
            let (limit, norm) = (larger(finite(lower), finite(upper)), self.of_constraint(k));
            longest = if limit > longest * norm { limit / norm } else { longest };
        }
        let length = or_one(longest).min(larger(T::one(), extent));
        self.longest = longest;
        self.sizes = Sizes::new(length, or_one(larger(slope, root * root * length)));
    }

    fn measure_matrices(&mut self, problem: &Problem<T>) {
        zeroed(&mut self.rows, problem.num_rows());
        zeroed(&mut self.columns, problem.num_variables());
        simd!(for (i, norm) in self.rows.iter_mut().enumerate() {
            let row = problem.a.row(i);
            let most = largest(row.values().iter().copied());
            *norm = if most > T::zero() { most } else { T::one() };
            let inverse = norm.recip().min(T::max_value());
            row.update(&mut self.columns, |a, most| larger(most, a.abs() * inverse));
        });
        self.share = if problem.hessian.rank() == 0 { T::one() } else { T::epsilon().sqrt() };
        problem.hessian.write_diagonal(&mut self.roots);
        for (root, column) in self.roots.iter_mut().zip(&mut self.columns) {
            *root = larger(T::zero(), *root).sqrt();
            *column = if *root + *column > T::zero() { *column } else { T::one() };
        }
    }

    #[inline(always)]
    fn of_constraint(&self, k: usize) -> T {
        k.checked_sub(self.columns.len()).map_or(T::one(), |i| self.rows[i])
    }

    /// The largest term of constraint `k` if each variable had this size.
    #[inline(always)]
    pub fn primal(&self, k: usize, sizes: Sizes<T>) -> T {
        self.of_constraint(k) * sizes.length
    }

    /// The same for entry `j` of Px + q + Aᵀy.
    #[inline(always)]
    pub fn dual(&self, j: usize, sizes: Sizes<T>) -> T {
        larger(self.share * self.roots[j] * sizes.lifted, self.columns[j] * sizes.cost)
    }

    /// The same at the problem's own sizes. A `cost` that is worth more than κ over the longest length
    /// is no rounding error, however small, and then its entry has no floor.
    #[inline(always)]
    pub fn dual_unless_costly(&self, j: usize, cost: T) -> T {
        if cost.abs() * self.longest > absolute() { T::zero() } else { self.dual(j, self.sizes) }
    }
}
