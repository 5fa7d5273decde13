//! The whole KKT matrix, factored in a fill-reducing order. Dense rows go last, where they cost one
//! dense row of the factor each.

use super::{Factorisation, Weights, dimension};
use crate::linalg::Budget;
use crate::linalg::matrix::Matrix;
use crate::linalg::sparse::{Analysis, Diagonal, Pivots, SparseLdlt, Triangle};
use crate::problem::Problem;
use crate::scalar::Scalar;

pub(super) struct Sparse<T> {
    ldlt: SparseLdlt<T>,
    /// The diagonal of P, or D.
    curvature: Vec<T>,
    /// The work of a factorisation.
    cost: f64,
}

/// The entries in one triangle of the KKT matrix.
pub(super) fn count_entries<T: Scalar>(problem: &Problem<T>) -> usize {
    let hessian = problem.hessian.as_matrix().map_or(0, |p| p.count_nonzeros() / 2)
        + problem.hessian.factor().map_or(0, |v| v.count_nonzeros() + v.ncols());
    hessian + problem.a.count_nonzeros() + problem.lower.len()
}

/// A constraint that marks the first stage, if the problem has stages: a variable or a row of one
/// entry that is fixed, as a first state is. The active set changes most near there.
pub(super) fn first_stage<T: Scalar>(problem: &Problem<T>) -> usize {
    let n = problem.num_variables();
    let equalities = || (0..problem.lower.len()).filter(|&k| problem.is_equality(k));
    let fixed = equalities().find(|&k| k < n || problem.a.row(k - n).values().len() == 1);
    fixed.or_else(|| equalities().find(|&k| problem.lower[k] != T::zero())).unwrap_or(0)
}

/// Which diagonal entries of the KKT matrix are sound pivots, and which are best eliminated first.
///
/// Eliminating uncoupled variables first leaves the normal equations in y, and eliminating inequalities
/// first leaves those in x. Both are definite, and so stable (Wright 1999). An equality has only δ on
/// its diagonal, so around it the variables go first. Elsewhere a free variable with no curvature, as in
/// an epigraph, has only ρ, and must wait for one of its inequalities.
pub(super) fn diagonals<T: Scalar>(problem: &Problem<T>) -> Vec<Diagonal> {
    let (n, m) = problem.shape();
    let variables_of = |i: usize| problem.a.row(i).pattern().map(|(j, _)| j);
    let mut in_equality = vec![false; n];
    for i in (0..m).filter(|&i| problem.is_equality(n + i)) {
        variables_of(i).for_each(|j| in_equality[j] = true);
    }
    let mut diagonals = vec![Diagonal::Firm; dimension(problem)];
    for j in 0..n {
        let is_limited = !problem.is_unbounded(j);
        diagonals[j] = match problem.hessian.as_matrix().map(|p| p.row(j)) {
            Some(row) if row.pattern().any(|(i, _)| i != j) => Diagonal::Firm,
            Some(row) if !(is_limited || in_equality[j] || row.get(j) > T::zero()) => {
                Diagonal::Weak
            }
            _ => Diagonal::Leading,
        };
    }
    for i in 0..m {
        let goes_first = |j: usize| in_equality[j] && diagonals[j] == Diagonal::Leading;
        if !(problem.is_equality(n + i) || variables_of(i).any(goes_first)) {
            diagonals[n + i] = Diagonal::Leading;
        }
    }
    diagonals
}

/// The upper triangle, whose columns are the rows of P, A and Vᵀ.
pub(super) fn assemble<T: Scalar>(problem: &Problem<T>) -> Triangle<T> {
    let mut triangle = Triangle::with_capacity(dimension(problem), count_entries(problem));
    write_columns(problem, &mut triangle);
    triangle
}

fn write_columns<T: Scalar>(problem: &Problem<T>, triangle: &mut Triangle<T>) {
    for j in 0..problem.num_variables() {
        match problem.hessian.as_matrix() {
            Some(p) => triangle.push_column(p.row(j).pattern().take_while(|&(i, _)| i < j)),
            None => triangle.push_column(std::iter::empty()),
        }
    }
    let mut push_rows = |matrix: &Matrix<T>| {
        (0..matrix.nrows()).for_each(|i| triangle.push_column(matrix.row(i).pattern()));
    };
    push_rows(&problem.a);
    if let Some(v) = problem.hessian.factor() {
        push_rows(&v.transposed());
    }
}

impl<T: Scalar> Sparse<T> {
    pub fn new(
        problem: &Problem<T>,
        triangle: Triangle<T>,
        analysis: Analysis,
        cost: f64,
    ) -> Option<Self> {
        let mut curvature = Vec::new();
        problem.hessian.write_unlifted_diagonal(&mut curvature);
        Some(Self { ldlt: SparseLdlt::new(triangle, analysis)?, curvature, cost })
    }
}

impl<T: Scalar> Factorisation<T> for Sparse<T> {
    fn factor(&mut self, _: &Problem<T>, weights: &Weights<T>, mut budget: Budget) -> bool {
        budget.charge(self.cost);
        let (primal, dual) = weights.diagonal.split_at(self.curvature.len());
        let primal = primal.iter().zip(&self.curvature).map(|(&theta, &p)| p + theta);
        self.ldlt.factor(
            primal.chain(dual.iter().map(|&delta| -delta)),
            Pivots::Regularised,
            budget,
        )
    }

    fn solve(&mut self, _: &Problem<T>, x: &mut [T], _: Option<&[T]>, _: Budget) -> bool {
        self.ldlt.solve(x);
        true
    }

    fn reload(&mut self, problem: &Problem<T>) -> bool {
        problem.hessian.write_unlifted_diagonal(&mut self.curvature);
        self.ldlt.reload(|triangle| write_columns(problem, triangle))
    }

    fn cost_in_solves(&self) -> f64 {
        self.ldlt.flops / (8.0 * self.ldlt.fill)
    }
}
