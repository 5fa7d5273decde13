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

mod choice;
mod dense;
mod iterative;
mod refinement;
mod schur;
mod singletons;
mod sparse;

pub(crate) use choice::Choice;
pub(crate) use refinement::Accuracy;

use super::monitor::Monitor;
use crate::api::{Backend, Settings};
use crate::error::Error;
use crate::linalg::{Budget, simd};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::AFFORDABLE_FLOPS;

/// The part of the matrix that changes between factorisations.
pub(crate) struct Weights<T> {
    /// Θ, Δ and I, end to end.
    pub diagonal: Vec<T>,
    /// The typical size of each of those entries, from the equilibration: see [`Kkt::set_scale`].
    pub scale: Vec<T>,
}

impl<T: Scalar> Weights<T> {
    fn ones(problem: &Problem<T>) -> Self {
        let ones = vec![T::one(); dimension(problem)];
        Self { diagonal: ones.clone(), scale: ones }
    }

    /// Whether entry `k` is so large that nothing else in its equation changes a digit.
    #[inline(always)]
    fn pins(&self, k: usize) -> bool {
        self.diagonal[k] * T::epsilon().powi(2) > self.scale[k]
    }
}

trait Factorisation<T>: Send + Sync {
    /// Returns false if it breaks down, or if the budget says to stop.
    fn factor(&mut self, problem: &Problem<T>, weights: &Weights<T>, budget: Budget) -> bool;

    /// Overwrites a right side with the solution. An iterative form aims at a residual within
    /// `allowed`, and returns false if it gave up.
    fn solve(
        &mut self,
        problem: &Problem<T>,
        x: &mut [T],
        allowed: Option<&[T]>,
        budget: Budget,
    ) -> bool;

    /// Takes new values of P and A, or returns false if it cannot.
    fn reload(&mut self, problem: &Problem<T>) -> bool;

    /// The time of a factorisation over that of a solve, roughly.
    fn cost_in_solves(&self) -> f64;
}

/// The problem, its settings, and the monitor that a long computation asks for leave to go on.
pub(crate) type Caller<'a, 'c, T> = (&'a Problem<T>, &'a Settings, &'a mut Monitor<'c>);

pub(crate) struct Kkt<T> {
    form: Box<dyn Factorisation<T>>,
    /// The form that was chosen, while one in double-word arithmetic stands in for it.
    set_aside: Option<Box<dyn Factorisation<T>>>,
    /// Whether this solve has asked for that.
    asked_for_digits: bool,
    pub weights: Weights<T>,
    /// Whether an iterative form has given up on a system.
    pub exhausted: bool,
    /// The cost of a factorisation, in dense operations.
    pub cost: f64,
    /// Whether the factorisation goes stage by stage.
    pub staged: bool,
    n: usize,
    residual: Vec<T>,
    /// The corrections of one refinement and their images, end to end.
    directions: Vec<T>,
}

impl<T: Scalar> Kkt<T> {
    pub fn new(
        choice: Choice<T>,
        problem: &Problem<T>,
        settings: &Settings,
    ) -> Result<Self, Error> {
        let (cost, staged) = (choice.cost, choice.is_staged());
        let form = choice.build(problem, settings)?;
        // The factor may have taken what was free when the solve began.
        problem.claim_working_memory(Backend::InteriorPoint)?;
        let weights = Weights::ones(problem);
        let residual = weights.scale.clone();
        let directions = vec![T::zero(); (2 * refinement::MAX_STEPS + 1) * residual.len()];
        Ok(Self {
            form,
            set_aside: None,
            asked_for_digits: false,
            weights,
            exhausted: false,
            staged,
            cost,
            n: problem.num_variables(),
            residual,
            directions,
        })
    }

    /// Goes over to a factorisation with twice the digits. Returns false if it has already, or cannot
    /// afford to.
    pub fn extend_precision(&mut self, (problem, settings, _): Caller<T>) -> bool {
        let hopeless = !self.is_direct() || self.cost > AFFORDABLE_FLOPS / 10.0;
        if std::mem::replace(&mut self.asked_for_digits, true) || hopeless {
            return false;
        }
        let form = Choice::in_double_words(problem)
            .and_then(|choice| choice.build(problem, settings).ok());
        self.set_aside = form.map(|form| std::mem::replace(&mut self.form, form));
        self.is_extended()
    }

    pub fn is_extended(&self) -> bool {
        self.set_aside.is_some()
    }

    /// Goes back to working precision.
    pub fn restore_precision(&mut self) {
        if let Some(form) = self.set_aside.take() {
            self.form = form;
        }
        self.asked_for_digits = false;
    }

    pub fn reload(&mut self, problem: &Problem<T>) -> bool {
        self.residual.len() == dimension(problem) && self.form.reload(problem)
    }

    pub fn is_direct(&self) -> bool {
        self.cost > 0.0
    }

    pub fn cost_in_solves(&self) -> f64 {
        self.form.cost_in_solves()
    }

    /// Sets `scale` from the constraints' scales and the ratio of multipliers to variables.
    pub fn set_scale(&mut self, size: &[T], balance: T) {
        let (n, scale) = (self.n, &mut self.weights.scale[..size.len()]);
        simd! {
            (0..n).for_each(|j| scale[j] = balance / (size[j] * size[j]));
            (n..size.len()).for_each(|k| scale[k] = size[k] * size[k] * balance.recip());
        }
    }

    pub fn factor(&mut self, (problem, settings, monitor): Caller<T>) -> bool {
        self.form.factor(
            problem,
            &self.weights,
            Budget::new(settings.parallelism(self.cost), monitor),
        )
    }

    /// Overwrites a right side with the solution, or with an iterative form a few digits of it.
    pub fn solve(&mut self, caller: Caller<T>, x: &mut [T]) {
        self.solve_within(caller, x, None);
    }

    fn solve_within(
        &mut self,
        (problem, settings, monitor): Caller<T>,
        x: &mut [T],
        allowed: Option<&[T]>,
    ) {
        let budget = Budget::new(settings.parallelism(product_cost(problem)), monitor);
        self.exhausted |= !self.form.solve(problem, x, allowed, budget);
    }
}

/// The order of the matrix.
fn dimension<T: Scalar>(problem: &Problem<T>) -> usize {
    problem.lower.len() + problem.hessian.rank()
}

/// The cost of one product with the matrix, in dense operations. It waits on memory.
pub(crate) fn product_cost<T: Scalar>(problem: &Problem<T>) -> f64 {
    50.0 * count_stored(problem)
}

/// The entries that one product with the matrix reads.
fn count_stored<T: Scalar>(problem: &Problem<T>) -> f64 {
    let all = (problem.num_variables() as f64).powi(2);
    let hessian = problem.hessian.stored().map_or(all, |matrix| matrix.values().len() as f64);
    hessian + (problem.a.values().len() + problem.lower.len()) as f64
}
