//! The linear algebra of the interior point and the primal-dual active set: factor, then solve
//!
//! ```text
//! ┌ P + Θ   Aᵀ   V ┐ ┌ dx ┐
//! │   A    −Δ    0 │ │ dy │ = right side,
//! └   Vᵀ    0   −I ┘ └ dw ┘
//! ```
//!
//! for positive diagonals Θ and Δ. A low-rank Hessian puts D in the place of P; otherwise V has no
//! columns. The matrix is quasi-definite, so LDLᵀ exists in any order, and each form picks one.
//!
//! The equations of a working set are the same system. A very large Θⱼ holds a variable at its bound,
//! a very large Δᵢ releases a row, and the other weights are small: see [`Kkt::hold`].

mod choice;
mod dense;
mod iterative;
mod refinement;
mod schur;
mod singletons;
mod sparse;
mod systems;

use choice::Choice;
pub(crate) use refinement::Accuracy;
pub(crate) use systems::Systems;

use super::monitor::Monitor;
use crate::api::{Activity, Arithmetic, Backend, KktForm, Settings};
use crate::error::Error;
use crate::linalg::{Budget, simd};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{AFFORDABLE_FLOPS, overwhelming};
use crate::verify::Point;

/// Where rows are dependent, a pivot of their Gram matrix is rounding noise. Raising the diagonal by this many
/// units in the last place keeps it positive.
const PIVOT_ULPS: f64 = 8.0;
/// A dense factorisation takes as long as one solve for each so many of its rows.
const ROWS_PER_SOLVE: f64 = 25.0;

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
    /// Charges its work to the budget. Returns false if it breaks down, or if the budget says to stop.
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

    /// Takes the dense Cholesky factor of P, if the form has a use for it.
    fn adopt_factor_of_p(&mut self, _l: &[T]) {}
}

/// The problem, its settings, and the monitor that checks the limits during a long computation.
pub(crate) type Caller<'a, 'c, T> = (&'a Problem<T>, &'a Settings, &'a mut Monitor<'c>);

pub(crate) struct Kkt<T> {
    form: Box<dyn Factorisation<T>>,
    /// The form that was chosen, while one in double-word arithmetic stands in for it.
    set_aside: Option<Box<dyn Factorisation<T>>>,
    /// Whether this attempt has tried to make that one.
    asked_for_digits: bool,
    pub weights: Weights<T>,
    /// Whether the last factorisation succeeded. If not, a solve leaves its right side as it is.
    is_factored: bool,
    /// Whether an iterative form has given up on a system.
    pub exhausted: bool,
    /// The work after which it does so.
    most_work: f64,
    /// The work of a factorisation, and of a product with the matrix.
    cost: f64,
    product_cost: f64,
    kind: KktForm,
    n: usize,
    residual: Vec<T>,
    /// The corrections of one refinement and their images, end to end.
    directions: Vec<T>,
}

impl<T: Scalar> Kkt<T> {
    fn new(choice: Choice<T>, problem: &Problem<T>, settings: &Settings) -> Result<Self, Error> {
        let (cost, kind) = (choice.cost, choice.kind());
        let form = choice.build(problem, settings)?;
        // The factor may have taken what was free when the solve began.
        problem.claim_working_memory(Backend::InteriorPoint)?;
        let weights = Weights::ones(problem);
        let residual = weights.scale.clone();
        Ok(Self {
            form,
            set_aside: None,
            asked_for_digits: false,
            weights,
            is_factored: false,
            exhausted: false,
            most_work: f64::INFINITY,
            cost,
            product_cost: problem.product_cost(),
            kind,
            n: problem.num_variables(),
            residual,
            directions: Vec::new(),
        })
    }

    /// Goes over to a factorisation with twice the digits. Returns false if it has already, or cannot
    /// afford to.
    pub fn extend_precision(&mut self, (problem, settings, monitor): Caller<T>) -> bool {
        let hopeless = !self.is_direct() || self.cost > AFFORDABLE_FLOPS / 10.0;
        if std::mem::replace(&mut self.asked_for_digits, true) || hopeless {
            return false;
        }
        let form = Choice::in_double_words(problem)
            .and_then(|choice| choice.build(problem, settings).ok());
        self.is_factored &= form.is_none();
        self.set_aside = form.map(|form| std::mem::replace(&mut self.form, form));
        if self.is_extended() {
            monitor.describe(|attempt| attempt.precision = Arithmetic::DoubleWord);
        }
        self.is_extended()
    }

    pub fn is_extended(&self) -> bool {
        self.set_aside.is_some()
    }

    /// Goes back to working precision.
    pub fn restore_precision(&mut self) {
        if let Some(form) = self.set_aside.take() {
            (self.form, self.is_factored) = (form, false);
        }
        self.asked_for_digits = false;
    }

    fn reload(&mut self, problem: &Problem<T>) -> bool {
        self.residual.len() == dimension(problem) && self.form.reload(problem)
    }

    pub fn is_direct(&self) -> bool {
        self.kind != KktForm::Iterative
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

    /// Sets the weights for the working set of `point`, with the proximal terms ρ and δ.
    pub fn hold(&mut self, point: &Point<T>, [rho, delta]: [T; 2]) {
        let Weights { diagonal, scale } = &mut self.weights;
        let blocks = [
            (0, &point.active_bounds, [rho, overwhelming()]),
            (self.n, &point.active_rows, [overwhelming(), delta]),
        ];
        for (first, sides, weights) in blocks {
            for ((entry, &scale), &side) in
                diagonal[first..].iter_mut().zip(&scale[first..]).zip(sides)
            {
                *entry = scale * weights[usize::from(side != Activity::Inactive)];
            }
        }
    }

    pub fn adopt_factor_of_p(&mut self, l: &[T]) {
        self.form.adopt_factor_of_p(l);
    }

    pub fn factor(&mut self, (problem, settings, monitor): Caller<T>) -> bool {
        let budget = Budget::new(settings.parallelism(self.cost), monitor);
        self.is_factored = self.form.factor(problem, &self.weights, budget);
        self.is_factored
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
        let mut budget = Budget::new(settings.parallelism(self.product_cost), monitor);
        budget.most = self.most_work;
        self.exhausted |= self.is_factored && !self.form.solve(problem, x, allowed, budget);
    }
}

/// The order of the matrix.
fn dimension<T: Scalar>(problem: &Problem<T>) -> usize {
    problem.lower.len() + problem.hessian.rank()
}

/// The entries that one product with the matrix reads.
fn count_stored<T: Scalar>(problem: &Problem<T>) -> f64 {
    let all = (problem.num_variables() as f64).powi(2);
    let hessian = problem.hessian.stored().map_or(all, |matrix| matrix.values().len() as f64);
    hessian + (problem.a.values().len() + problem.lower.len()) as f64
}
