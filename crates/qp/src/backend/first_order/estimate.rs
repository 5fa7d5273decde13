//! The [work](crate::cost) of each way to solve with a P that is read a few rows at a time.

use super::newton;
use super::rows::Vector;
use super::smo::WORKING_SET;
use crate::backend::interior;
use crate::cost;
use crate::linalg::dot;
use crate::problem::Problem;
use crate::problem::hessian::Factor;
use crate::scalar::Scalar;

/// The means over a factor's rows are taken from about this many, and at most one in this many.
const SAMPLE: usize = 32;
const STRIDE: usize = 7;
/// The sweeps that coordinate descent takes on well-conditioned data.
const LEAST_SWEEPS: f64 = 10.0;
/// The violation that those sweeps reach.
const USUAL_VIOLATION: f64 = 1e-3;
/// The allocations of a solve, and the check of its answer.
const SET_UP: f64 = 100.0 * cost::CALL;
/// The sweeps that it takes where nothing limits a variable, as with a hard margin.
const UNLIMITED_SWEEPS: f64 = 100.0;
/// SMO reads about this many times all of P, if P has full rank.
const SMO_PASSES: f64 = 3.0;
/// What Newton's method takes where D is positive, and where it needs proximal steps: passes over all rows,
/// steps, outer products for each row, and conjugate gradients' products with all rows.
const NEWTON: [[f64; 4]; 2] = [[8.0, 8.0, 1.5, 300.0], [12.0, 60.0, 2.5, 1500.0]];

#[derive(Clone, Copy)]
pub(crate) struct Estimates {
    pub(super) variables: f64,
    rows: f64,
    factor: Option<FactorShape>,
}

/// Means over the rows of V, where P = D + VVᵀ.
#[derive(Clone, Copy, Default)]
struct FactorShape {
    width: f64,
    /// The values in a row, and the square of that.
    length: f64,
    squared_length: f64,
    /// The work of visiting a row in a sweep.
    visit: f64,
    /// The sweeps that a variable needs to converge.
    sweeps: f64,
    /// The share of the variables with an infinite range and no curvature in D.
    unlimited: f64,
    /// The share with no curvature in D.
    flat: f64,
    suits_newton: bool,
    /// See [`typical_square`].
    bulk: f64,
}

impl Estimates {
    pub fn of<T: Scalar>(problem: &Problem<T>) -> Self {
        Self::with_factor(problem, problem.hessian.as_operator().factor().as_ref())
    }

    pub(super) fn with_factor<T: Scalar>(problem: &Problem<T>, factor: Option<&Factor<T>>) -> Self {
        let (n, m) = problem.shape();
        let fitting = factor.filter(|factor| factor.rows.len() == n && factor.diagonal.len() == n);
        let factor = fitting.map(|factor| {
            let sample = (0..n).step_by(n.div_ceil(SAMPLE).max(STRIDE));
            let share = (sample.len() as f64).recip();
            let slope = share * sample.clone().map(|i| problem.q[i].as_f64().abs()).sum::<f64>();
            let mut mean = FactorShape {
                width: factor.width as f64,
                sweeps: LEAST_SWEEPS,
                suits_newton: newton::accepts(problem, factor.diagonal),
                ..Default::default()
            };
            for i in sample {
                let ((columns, values), diagonal) = (factor.rows[i], factor.diagonal[i].as_f64());
                let (length, range) =
                    (values.len() as f64, (problem.upper[i] - problem.lower[i]).as_f64());
                // With more columns than rows, a variable's own curvature stops it as D would.
                let bulk = if factor.width > WORKING_SET { typical_square(values) } else { 0.0 };
                let stiffness = if factor.width >= n { diagonal + bulk } else { diagonal };
                mean.bulk += share * bulk;
                mean.length += share * length;
                mean.flat += share * f64::from(diagonal == 0.0);
                mean.squared_length += share * length * length;
                mean.visit += share * Vector(columns, values).cost(factor.width);
                // A step moves a variable by about slope/‖v‖², and it must cross half of its range. If d
                // stops it first, the error falls by the factor 1 − d/‖v‖² in a sweep.
                let sweeps =
                    dot(values, values).as_f64() * f64::min(0.5 * range / slope, 2.5 / stiffness);
                if range.is_infinite() && diagonal == 0.0 {
                    mean.unlimited += share;
                } else if sweeps.is_finite() {
                    mean.sweeps += share * sweeps;
                }
            }
            mean.sweeps += UNLIMITED_SWEEPS * mean.unlimited;
            mean
        });
        Self { variables: n as f64, rows: m as f64, factor }
    }

    pub fn has_factor(&self) -> bool {
        self.factor.is_some()
    }

    /// The squared length of a row of V without its few largest columns, or zero if V is narrow.
    pub(super) fn bulk(&self) -> f64 {
        self.factor.map_or(0.0, |v| v.bulk)
    }

    /// A solve by coordinate descent, with the least exact step. It converges linearly, so its sweeps are
    /// proportional to the digits that this `violation` asks for.
    pub fn coordinate(&self, violation: Option<f64>) -> f64 {
        let digits = violation
            .map_or(1.0, |violation| (violation.ln() / USUAL_VIOLATION.ln()).clamp(1.0, 5.0));
        let finish = self.exact(self.variables.min(super::exact::SPARE as f64));
        self.factor.map_or(f64::INFINITY, |v| {
            SET_UP + finish + digits * v.sweeps * self.variables * v.visit
        })
    }

    /// A solve by Newton's method with a factorisation, and with conjugate gradients.
    pub fn newton(&self) -> [f64; 2] {
        let Some(v) = self.factor.filter(|v| v.suits_newton) else { return [f64::INFINITY; 2] };
        let (n, order) = (self.variables, v.width + self.rows);
        let [rounds, steps, outer_products, iterations] = NEWTON[usize::from(v.flat > 0.0)];
        let common = SET_UP + rounds * n * v.visit + steps * 20.0 * cost::CALL;
        let [by_entries, by_panel] = newton::outer_product_costs(v.squared_length, order);
        let direct = outer_products * n * by_entries.min(by_panel) + steps * cost::cholesky(order);
        [common + direct, common + iterations * (n * v.visit + 3.0 * cost::ELEMENT * order)]
    }

    /// A solve by SMO, which reads the columns of P whose variables move. Where P has low rank, few of
    /// them can move at once, and few of those with no bound to stop at need to move at all.
    pub fn smo(&self) -> f64 {
        let n = self.variables;
        let columns = self.factor.filter(|_| n > WORKING_SET as f64).map_or(n, |v| {
            v.unlimited * n.min(v.width)
                + (1.0 - v.unlimited) * n * (n / (4.0 * v.width.max(1.0))).max(1.0)
        });
        // Beyond one working set, its rounds are slowed by whatever slows coordinate descent.
        let rounds = self
            .factor
            .filter(|_| n > WORKING_SET as f64)
            .map_or(1.0, |v| v.sweeps / (LEAST_SWEEPS + UNLIMITED_SWEEPS));
        SET_UP + SMO_PASSES * rounds.max(1.0) * n * columns * self.entry()
    }

    /// One entry of P in a block.
    pub(super) fn entry(&self) -> f64 {
        cost::OPERATOR_ENTRY + self.factor.map_or(0.0, |v| 2.0 * v.length)
    }

    /// A product of P with a vector that has this many nonzeros.
    pub(super) fn product(&self, columns: f64) -> f64 {
        match self.factor {
            Some(v) => 0.5 * (self.variables + columns) * v.visit,
            None => self.variables * columns * cost::OPERATOR_ENTRY,
        }
    }

    /// The order of the matrix that an exact solve over `size` variables factors.
    pub fn order(&self, size: f64) -> f64 {
        self.factor.map_or(size, |v| size.min(v.width))
    }

    /// Storing the part of P for `size` variables, and solving with it by the interior point.
    pub fn exact(&self, size: f64) -> f64 {
        let (constraints, dense) = (size + self.rows, cost::cholesky(size + self.rows));
        let forming = size * size * self.entry();
        let Some(v) = self.factor else {
            return forming
                + interior::estimate(constraints, cost::dense_product(size * size), dense);
        };
        let schur =
            size * (v.width * v.width).min(8.0 * v.squared_length) + cost::cholesky(v.width);
        let products =
            2.0 * size * (cost::DENSE_ENTRY * v.width).min(cost::SPARSE_ENTRY * v.length);
        let by = |factoring: f64| interior::estimate(constraints, products, factoring);
        by(schur).min(forming + by(dense))
    }
}

/// What a row's squared length would be if all its nonzeros had their median size.
fn typical_square<T: Scalar>(values: &[T]) -> f64 {
    let mut squares =
        Vec::from_iter(values.iter().map(|v| v.as_f64().powi(2)).filter(|&square| square > 0.0));
    let count = squares.len();
    if count == 0 {
        0.0
    } else {
        count as f64 * *squares.select_nth_unstable_by(count / 2, f64::total_cmp).1
    }
}
