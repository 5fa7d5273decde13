//! What can be told of a solve before it runs. Each method estimates its [work](crate::cost) from this.

use super::convexity::{Convexity, Shape};
use super::start::{Origin, Start};
use crate::api::Activity;
use crate::problem::Problem;
use crate::scalar::Scalar;

/// Without a start, this share of the inequalities is taken to be active at the optimum.
const ACTIVE_SHARE: f64 = 0.5;
/// This share of a start's active inequalities is taken to be wrong, or the second if it is the last optimum.
const WRONG_SHARES: [f64; 2] = [0.1, 0.02];

/// Even an easy problem takes about this many changes.
const FEW_CHANGES: f64 = 5.0;

#[derive(Clone, Copy)]
pub(crate) struct Forecast {
    pub variables: f64,
    /// The bounds and the rows.
    pub constraints: f64,
    /// The work of the [products](Problem::multiply) with P and A, and of one with A alone.
    pub products: f64,
    pub row_product: f64,
    pub shape: Shape,
    pub has_inequalities: bool,
    /// Whether there is a guess at the optimal working set.
    pub is_warm: bool,
    /// Whether the start is the last solve's optimum.
    pub has_optimum: bool,
    /// Whether a factorisation of that working set can be kept from solve to solve.
    pub keeps_factor: bool,
    /// The most variables that are off their bounds at a basic optimum.
    pub most_free: f64,
    /// The variables that have no bound.
    pub unbounded: f64,
    /// The fixed variables, the equality rows, and the dimension of the null space of P.
    fixed: f64,
    equalities: f64,
    nullity: f64,
    /// The free variables and the active rows at the optimum.
    pub free: f64,
    pub active_rows: f64,
    /// The constraints that are in the first working set or in the optimal one, but not in both.
    pub changes: f64,
    /// The same without a start.
    cold_changes: f64,
    /// The share of those that are rows.
    pub share_of_rows: f64,
}

impl Forecast {
    pub fn new<T: Scalar>(
        problem: &Problem<T>,
        convexity: &Convexity<T>,
        start: &Start<T>,
        keeps_factor: bool,
    ) -> Self {
        let ((n, m), guess) = (problem.shape(), start.activity());
        let rank = convexity.rank(&problem.hessian);
        // If a guess frees more variables than any basic optimum does, its equations are singular.
        let most_free = problem.most_free();
        let is_basic = |guess: &&[Activity]| {
            most_free == n
                || guess[..n].iter().filter(|&&side| side == Activity::Inactive).count()
                    <= most_free
        };
        let guess = guess.filter(is_basic);
        // The equalities, and the inequalities that are expected to be active.
        let count = |constraints: std::ops::Range<usize>| {
            let limits =
                problem.lower[constraints.clone()].iter().zip(&problem.upper[constraints.clone()]);
            let equalities = limits.clone().filter(|(lower, upper)| lower == upper).count();
            let limited = match guess {
                Some(guess) => {
                    guess[constraints].iter().filter(|&&side| side != Activity::Inactive).count()
                }
                None => limits
                    .filter(|&(&lower, &upper)| {
                        (lower > T::neg_infinity()) | (upper < T::infinity())
                    })
                    .count(),
            };
            let inequalities = limited.saturating_sub(equalities);
            let share = if guess.is_some() { 1.0 } else { ACTIVE_SHARE };
            (equalities as f64, share * inequalities as f64)
        };
        let ((fixed, bounds), (equalities, rows)) = (count(0..n), count(n..n + m));
        let has_inequalities = guess.is_some() || bounds + rows > 0.0;
        let free = (n as f64 - fixed - bounds).min(most_free as f64);
        let rows = rows.min((free - equalities).max(0.0));
        Self {
            variables: n as f64,
            constraints: (n + m) as f64,
            products: problem.product_cost(),
            row_product: problem.a.product_cost(),
            shape: convexity.shape,
            most_free: n.min(m + rank) as f64,
            unbounded: (0..n).filter(|&j| problem.is_unbounded(j)).count() as f64,
            fixed,
            equalities,
            nullity: (n - rank) as f64,
            has_inequalities,
            is_warm: guess.is_some(),
            has_optimum: start.origin == Origin::LastSolve,
            keeps_factor,
            free,
            active_rows: (equalities + rows).min(free),
            cold_changes: 1.0 + bounds + rows,
            share_of_rows: rows / (bounds + rows).max(1.0),
            changes: 1.0
                + (bounds + rows)
                    * guess.map_or(1.0, |_| {
                        WRONG_SHARES[usize::from(start.origin == Origin::LastSolve)]
                    }),
        }
    }

    /// The forecast once the start has turned out to be far from the optimum.
    pub fn refuted(self) -> Self {
        Self { is_warm: false, changes: self.cold_changes, ..self }
    }

    /// The forecast if few more constraints are active than a unique optimum needs.
    pub fn hopeful(self) -> Self {
        let changes =
            self.changes.min(FEW_CHANGES + (self.nullity - self.fixed - self.equalities).max(0.0));
        Self {
            free: self.variables - self.fixed,
            active_rows: self.equalities + changes,
            changes,
            ..self
        }
    }

    /// The easiest that a later solve of the same shape could be.
    pub fn at_best(self) -> Self {
        Self { shape: Shape::Definite, is_warm: true, keeps_factor: true, changes: 1.0, ..self }
    }

    /// The steps of a method that changes one constraint at a time. Some are undone again, and more so
    /// if the optimum is a vertex.
    pub fn single_steps(&self) -> f64 {
        self.changes * if self.shape == Shape::Definite { 1.3 } else { 3.0 }
    }
}
