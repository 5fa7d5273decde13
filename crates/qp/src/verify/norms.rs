//! Norms and units of the caller's data. They give each equation its floor.

use crate::linalg::{larger, largest, simd, smallest, zeroed};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{GROWTH, absolute, by_precision, rounding};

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

/// The least and the greatest of some data, leaving out zeros and infinities.
struct Span<T> {
    least: T,
    most: T,
}

impl<T: Scalar> Span<T> {
    #[inline(always)]
    fn of(values: impl Iterator<Item = T> + Clone) -> Self {
        let finite =
            values.clone().map(|value| if value.abs() < T::infinity() { value } else { T::zero() });
        Self { least: smallest(values), most: largest(finite) }
    }

    #[inline(always)]
    fn with(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), most: larger(self.most, other.most) }
    }

    /// Limits a large `size`, so that its rounding is at most a share κ of the least datum. A large part
    /// of a problem then cannot hide a small one, unless that is as small as what cancellation leaves.
    fn local(&self, size: T) -> T {
        let limit = larger(T::of(GROWTH), self.least * absolute::<T>() / rounding::<T>());
        if size > T::zero() { size.min(limit) } else { T::one() }
    }
}

#[derive(Default)]
pub(super) struct Norms<T> {
    /// The largest entry of each row of A, or one if it has none.
    rows: Vec<T>,
    /// The largest entry of each column of A, once each row is divided by its norm, or one for
    /// a variable that is in neither P nor A.
    pub columns: Vec<T>,
    /// The square root of each diagonal entry of P, or zero where rounding has left that negative.
    pub roots: Vec<T>,
    current: bool,
    /// The sizes of x and of the gradient.
    pub sizes: Sizes<T>,
    /// The longest length in the data: the largest of ‖q‖/‖P‖, and each limit over its row's norm.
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
        simd!(self.measure_vectors(problem, extent));
    }

    #[inline(always)]
    fn measure_vectors(&mut self, problem: &Problem<T>, extent: T) {
        let (q, roots) = (problem.q.iter().copied(), self.roots.iter().copied());
        let (root, slope, target) =
            (largest(roots.clone()), largest(q.clone()), largest(problem.target().iter().copied()));
        let mut lengths = Span::of([(slope / root + target) / root].into_iter());
        let ((lb, ub), (l, u)) = (problem.bounds(), problem.row_limits());
        for (bounds, limits) in [(lb, l), (ub, u)] {
            let rows = limits.iter().zip(&self.rows).map(|(&limit, &norm)| limit / norm);
            lengths = lengths.with(Span::of(bounds.iter().copied())).with(Span::of(rows));
        }
        let steps = q.clone().zip(roots.clone()).map(|(q, root)| q / root / root);
        lengths.least = lengths.least.min(smallest(steps));
        let length = lengths.local(lengths.most.min(larger(T::one(), extent)));
        let least = smallest(q).min(smallest(roots.map(|root| root * root * lengths.least)));
        self.longest = lengths.most;
        self.sizes = Sizes::new(
            length,
            Span { least, most: slope }.local(larger(slope, root * root * length)),
        );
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

    /// The same for an entry of Px + q + Aᵀy, from its variable's root and column.
    #[inline(always)]
    pub fn dual(&self, sizes: Sizes<T>) -> impl Fn([T; 2]) -> T + use<T> {
        let share = self.share;
        move |[root, column]| larger(share * root * sizes.lifted, column * sizes.cost)
    }

    /// The same at the problem's own sizes. If |`cost`|·`longest` > κ, the cost can change the
    /// objective by more than the tolerance, and its entry has no floor. In `f32` the floor is large enough to
    /// hide a real cost, so no entry with a cost has one. A solve that then fails is repeated in `f64`.
    #[inline(always)]
    pub fn dual_unless_costly(&self) -> impl Fn([T; 2], T) -> T + use<T> {
        let (dual, longest) = (self.dual(self.sizes), self.longest);
        let negligible = by_precision::<T>(1.0, 0.0) * absolute::<T>();
        move |norms, cost| {
            let unit = dual(norms);
            if cost.abs() * longest > negligible { T::zero() } else { unit }
        }
    }
}
