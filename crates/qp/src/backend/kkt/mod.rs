//! The seam between the interior-point method and its linear algebra: factor, then solve
//!
//! ```text
//! ┌ P + Θ   Aᵀ   V ┐ ┌ dx ┐
//! │   A    −Δ    0 │ │ dy │ = right side,
//! └   Vᵀ    0   −I ┘ └ dw ┘
//! ```
//!
//! for positive diagonals Θ and Δ. A low-rank Hessian puts D in the place of P; otherwise V has no
//! columns. The matrix is quasi-definite, so LDLᵀ exists in any order, and each form picks one.

mod dense;
mod low_rank;
mod sparse;

use crate::api::Settings;
use crate::backend::context::Task;
use crate::error::Error;
use crate::linalg::{axpy, largest, simd};
use crate::problem::Problem;
use crate::problem::hessian::Structure;
use crate::scalar::Scalar;
use crate::tolerance::rounding;

/// Refinement that gains less than this factor in a step has reached its limit.
const LEAST_GAIN: f64 = 2.0;
const MAX_REFINEMENTS: usize = 8;

/// How many times slower an operation is in a sparse factorisation than in a dense one, counting
/// the ordering and the scattered solves.
const SPARSE_SLOWDOWN: f64 = 8.0;

/// What the sparse analysis alone costs for each entry, in dense operations.
const ANALYSIS_COST: f64 = 400.0;

trait Factorisation<T>: Send + Sync {
    /// Factors the matrix whose Θ, Δ and I lie end to end in `diagonal`. `scale` holds the size
    /// that each of those entries has when the problem is in balance.
    fn factor(
        &mut self,
        problem: &Problem<T>,
        diagonal: &[T],
        scale: &[T],
        settings: &Settings,
    ) -> bool;

    fn solve(&mut self, problem: &Problem<T>, x: &mut [T], settings: &Settings);

    /// Takes new values of P and A, or returns false if it cannot.
    fn reload(&mut self, problem: &Problem<T>) -> bool;

    /// The time of a factorisation over that of a solve, roughly.
    fn cost_in_solves(&self) -> f64;
}

/// The residual of a solve over what it was allowed.
#[derive(Clone, Copy, Default)]
pub(crate) struct Accuracy<T> {
    pub unrefined: T,
    /// After refinement: in the equations of the variables, and in those of the rows.
    pub blocks: [T; 2],
}

impl<T: Scalar> Accuracy<T> {
    pub fn error(&self) -> T {
        largest(self.blocks)
    }
}

pub(crate) struct Kkt<T> {
    form: Box<dyn Factorisation<T>>,
    /// Θ, Δ and I, end to end.
    pub diagonal: Vec<T>,
    /// The entries of `diagonal` for a problem in balance.
    pub scale: Vec<T>,
    n: usize,
    residual: Vec<T>,
    trial: Vec<T>,
}

impl<T: Scalar> Kkt<T> {
    /// Chooses the form that needs the least work.
    pub fn new(problem: &Problem<T>, settings: &Settings) -> Result<Self, Error> {
        let dim = problem.lower.len() + problem.hessian.rank();
        let dense = dense::Dense::flops(problem);
        let low_rank = low_rank::LowRank::flops(problem);
        let least = dense.min(low_rank);
        let entries = sparse::count_entries(problem) as f64;
        let worth_analysis = least > ANALYSIS_COST * entries;
        let sparse = if worth_analysis { sparse::Sparse::new(problem).ok() } else { None };
        let form: Box<dyn Factorisation<T>> = match sparse {
            Some(sparse) if sparse.is_cheaper_than(least / SPARSE_SLOWDOWN, least) => {
                sparse.check_memory(settings)?;
                Box::new(sparse)
            }
            _ if low_rank < dense => Box::new(low_rank::LowRank::new(problem, settings)?),
            _ => Box::new(dense::Dense::new(problem, settings)?),
        };
        let ones = vec![T::one(); dim];
        Ok(Self {
            form,
            n: problem.num_variables(),
            diagonal: ones.clone(),
            scale: ones.clone(),
            residual: ones.clone(),
            trial: ones,
        })
    }

    pub fn reload(&mut self, problem: &Problem<T>) -> bool {
        self.diagonal.len() == problem.lower.len() + problem.hessian.rank()
            && self.form.reload(problem)
    }

    pub fn cost_in_solves(&self) -> f64 {
        self.form.cost_in_solves()
    }

    /// Sets `scale` from the constraints' natural sizes and the ratio of multipliers to variables.
    pub fn set_scale(&mut self, size: &[T], balance: T) {
        let (n, scale) = (self.n, &mut self.scale[..size.len()]);
        simd! {
            (0..n).for_each(|j| scale[j] = balance / (size[j] * size[j]));
            (n..size.len()).for_each(|k| scale[k] = size[k] * size[k] * balance.recip());
        }
    }

    pub fn factor(&mut self, problem: &Problem<T>, settings: &Settings) -> bool {
        self.form.factor(problem, &self.diagonal, &self.scale, settings)
    }

    pub fn solve(&mut self, problem: &Problem<T>, settings: &Settings, x: &mut [T]) {
        self.form.solve(problem, x, settings);
    }

    /// Solves for `x`, and improves it until each entry of its residual is within `allowed` or it
    /// stops improving.
    pub fn solve_refined(
        &mut self,
        task: &Task<T>,
        rhs: &[T],
        allowed: Option<&[T]>,
        x: &mut [T],
    ) -> Accuracy<T> {
        let (problem, settings) = (task.problem, task.settings);
        x.copy_from_slice(rhs);
        self.solve(problem, settings, x);
        let Some(allowed) = allowed else { return Accuracy::default() };
        let mut trial = std::mem::take(&mut self.trial);
        let mut blocks = self.measure(problem, rhs, allowed, x);
        let unrefined = largest(blocks);
        for _ in 0..MAX_REFINEMENTS {
            let error = largest(blocks);
            if !(error > T::one()) {
                break;
            }
            trial.copy_from_slice(&self.residual);
            self.form.solve(problem, &mut trial, settings);
            axpy(T::one(), x, &mut trial);
            let found = self.measure(problem, rhs, allowed, &trial);
            if largest(found) < error {
                blocks = found;
                x.copy_from_slice(&trial);
            }
            if !(largest(found) * T::of(LEAST_GAIN) <= error) {
                break;
            }
        }
        self.trial = trial;
        Accuracy { unrefined, blocks }
    }

    fn measure(&mut self, problem: &Problem<T>, rhs: &[T], allowed: &[T], x: &[T]) -> [T; 2] {
        let (n, m) = problem.shape();
        let (top, rest) = self.residual.split_at_mut(n);
        let (rows, lifted) = rest.split_at_mut(m);
        multiply(problem, [&x[..n], &x[n..n + m], &x[n + m..]], [top, rows, lifted]);
        [(0..n, T::one()), (n..rhs.len(), -T::one())].map(|(block, sign)| {
            let residual = &mut self.residual[block.clone()];
            let [rhs, diagonal, x, allowed] =
                [rhs, &self.diagonal, x, allowed].map(|all| &all[block.clone()]);
            simd!(largest((0..residual.len()).map(|i| {
                let own = sign * diagonal[i] * x[i];
                residual[i] = rhs[i] - own - residual[i];
                residual[i] / (allowed[i] + rounding::<T>() * (rhs[i].abs() + own.abs()))
            })))
        })
    }
}

/// The product with the matrix above, leaving out Θ, Δ and I.
pub(crate) fn multiply<T: Scalar>(
    problem: &Problem<T>,
    [x, y, w]: [&[T]; 3],
    [top, rows, lifted]: [&mut [T]; 3],
) {
    let n = x.len();
    match &problem.hessian.0 {
        Structure::Explicit(p) => p.times(x, top),
        Structure::LowRank(low_rank) => {
            low_rank.factor.times(w, top);
            (0..n).for_each(|j| top[j] += low_rank.diagonal[j] * x[j]);
            lifted.fill(T::zero());
            low_rank.factor.add_transposed_times(x, lifted);
        }
        Structure::Operator(_) => unreachable!("the engine forms an operator for this back end"),
    }
    problem.a.add_transposed_times(y, top);
    problem.a.times(x, rows);
}
