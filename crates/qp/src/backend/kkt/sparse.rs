//! The whole KKT matrix, factored in a fill-reducing order. Dense rows go last, where they cost one
//! dense row of the factor each.

use super::Factorisation;
use crate::api::{Backend, Settings};
use crate::error::Error;
use crate::linalg::sparse::{Pivots, SparseLdlt, TooMuchFill, Triangle};
use crate::problem::Problem;
use crate::problem::hessian::Structure;
use crate::scalar::Scalar;

pub(super) struct Sparse<T> {
    ldlt: SparseLdlt<T>,
    /// The diagonal of P, or D.
    curvature: Vec<T>,
}

/// The entries in one triangle of the KKT matrix.
pub(super) fn count_entries<T: Scalar>(problem: &Problem<T>) -> usize {
    let hessian = match &problem.hessian.0 {
        Structure::Explicit(p) => p.count_nonzeros() / 2,
        Structure::LowRank(low_rank) => low_rank.factor.count_nonzeros() + low_rank.target.len(),
        Structure::Operator(_) => 0,
    };
    hessian + problem.a.count_nonzeros() + problem.lower.len()
}

/// The upper triangle, whose columns are the rows of P, A and Vᵀ, and the diagonal of its first block.
fn assemble<T: Scalar>(problem: &Problem<T>) -> (Triangle<T>, Vec<T>) {
    let (n, m) = problem.shape();
    let mut triangle =
        Triangle::with_capacity(n + m + problem.hessian.rank(), count_entries(problem));
    let mut curvature = Vec::with_capacity(n);
    for j in 0..n {
        match &problem.hessian.0 {
            Structure::Explicit(p) => {
                triangle.push_column(p.row(j).entries().take_while(|&(i, _)| i < j));
                curvature.push(p.row(j).get(j));
            }
            _ => triangle.push_column(std::iter::empty()),
        }
    }
    (0..m).for_each(|i| triangle.push_column(problem.a.row(i).entries()));
    if let Some((diagonal, factor)) = problem.hessian.as_low_rank() {
        curvature.extend_from_slice(diagonal);
        let columns = factor.transposed();
        (0..columns.nrows()).for_each(|c| triangle.push_column(columns.row(c).entries()));
    }
    (triangle, curvature)
}

impl<T: Scalar> Sparse<T> {
    pub fn new(problem: &Problem<T>) -> Result<Self, TooMuchFill> {
        let (triangle, curvature) = assemble(problem);
        Ok(Self { ldlt: SparseLdlt::analyse(triangle)?, curvature })
    }

    pub fn is_cheaper_than(&self, scattered_flops: f64, dense_flops: f64) -> bool {
        // Large supernodes run at nearly the speed of a dense factorisation.
        self.ldlt.flops()
            < if self.cost_in_solves() > 50.0 { 0.7 * dense_flops } else { scattered_flops }
    }

    pub fn check_memory(&self, settings: &Settings) -> Result<(), Error> {
        settings.check_memory::<T>(Backend::InteriorPoint, self.ldlt.fill() as f64)
    }
}

impl<T: Scalar> Factorisation<T> for Sparse<T> {
    fn factor(&mut self, _: &Problem<T>, diagonal: &[T], _: &[T], settings: &Settings) -> bool {
        let (primal, dual) = diagonal.split_at(self.curvature.len());
        let primal = primal.iter().zip(&self.curvature).map(|(&theta, &p)| p + theta);
        let par = settings.parallelism(self.ldlt.flops() / 10.0);
        self.ldlt.factor(primal.chain(dual.iter().map(|&delta| -delta)), Pivots::Mended, par)
    }

    fn solve(&mut self, _: &Problem<T>, x: &mut [T], _: &Settings) {
        self.ldlt.solve(x);
    }

    fn reload(&mut self, problem: &Problem<T>) -> bool {
        let (triangle, curvature) = assemble(problem);
        self.curvature = curvature;
        self.ldlt.reload(&triangle)
    }

    fn cost_in_solves(&self) -> f64 {
        self.ldlt.flops() / (8.0 * self.ldlt.fill() as f64)
    }
}
