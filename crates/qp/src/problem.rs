//! A validated problem, and its builder.

use std::ops::ControlFlow;

use crate::engine::{Engine, Job};
use crate::error::{Error, check_entries, check_size};
use crate::hessian::{Form, Hessian, LowRank};
use crate::matrix::Matrix;
use crate::monitor::{Callback, Progress};
use crate::scalar::Scalar;
use crate::settings::Settings;
use crate::solution::Solution;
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
    /// Starts a problem with the objective ½xᵀPx + qᵀx and no constraints.
    pub fn builder(p: impl Into<Hessian<T>>, q: &[T]) -> ProblemBuilder<T> {
        ProblemBuilder {
            hessian: p.into(),
            q: q.to_vec(),
            constant: T::zero(),
            lower_bounds: vec![T::neg_infinity(); q.len()],
            upper_bounds: vec![T::infinity(); q.len()],
            blocks: Vec::new(),
            fault: None,
        }
    }

    /// Starts a problem with the objective ½‖Cx − d‖² and no constraints.
    ///
    /// The active set never forms CᵀC, so its accuracy follows the condition number of C and not its
    /// square. The interior point may end as inaccurate once that number passes 1e8.
    /// The solution's [`w`](Solution::w) is the residual Cx − d.
    ///
    /// ```
    /// let c = [[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]];
    /// let problem = qp::Problem::least_squares(c, &[2.0_f64, -1.0, 0.0])
    ///     .lower_bounds(&[0.0, 0.0])
    ///     .build()?;
    /// let solution = problem.solve(&Default::default())?;
    /// assert!((solution.x[0] - 1.0).abs() < 1e-12 && solution.x[1] == 0.0);
    /// # Ok::<(), qp::Error>(())
    /// ```
    pub fn least_squares(c: impl Into<Matrix<T>>, d: &[T]) -> ProblemBuilder<T> {
        let c = c.into();
        let (fault, factor) = (c.check_finite("C").err(), c.transposed());
        let zeros = vec![T::zero(); factor.nrows()];
        let low_rank = LowRank { diagonal: zeros.clone(), factor, target: d.to_vec() };
        ProblemBuilder { fault, ..Self::builder(Hessian(Form::LowRank(low_rank)), &zeros) }
    }

    /// Solves the problem once. For a sequence of related problems, use a
    /// [`Solver`](crate::Solver).
    ///
    /// # Errors
    /// If P is not convex, a setting is out of range, or the back end cannot take the problem.
    pub fn solve(&self, settings: &Settings) -> Result<Solution<T>, Error> {
        self.solve_once(settings, None)
    }

    /// Like [`solve`](Self::solve), and calls `callback` after each iteration. If that breaks,
    /// the solve ends as [`Interrupted`](crate::Status::Interrupted).
    ///
    /// # Errors
    /// As for [`solve`](Self::solve).
    pub fn solve_with(
        &self,
        settings: &Settings,
        mut callback: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Solution<T>, Error> {
        self.solve_once(settings, Some(&mut callback))
    }

    fn solve_once(&self, settings: &Settings, callback: Callback) -> Result<Solution<T>, Error> {
        let mut solution = Solution::empty();
        let engine = &mut Engine::for_one_solve();
        T::run(Job { engine, problem: self, settings, callback, solution: &mut solution })?;
        Ok(solution)
    }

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

    /// P.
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
        match &self.hessian.0 {
            Form::LowRank(low_rank) => &low_rank.target,
            _ => &[],
        }
    }

    /// n and m.
    pub(crate) fn shape(&self) -> (usize, usize) {
        (self.q.len(), self.a.nrows())
    }
}

/// Collects the constraints of a [`Problem`]. Rows are numbered in the order they are added.
///
/// A limit of magnitude 1e20 or more is infinite.
#[derive(Clone, Debug)]
#[must_use]
pub struct ProblemBuilder<T = f64> {
    hessian: Hessian<T>,
    q: Vec<T>,
    constant: T,
    lower_bounds: Vec<T>,
    upper_bounds: Vec<T>,
    blocks: Vec<(Matrix<T>, Vec<T>, Vec<T>)>,
    /// A fault that is best named before the data changes its form.
    fault: Option<Error>,
}

impl<T: Scalar> ProblemBuilder<T> {
    /// Sets the constant c of the objective.
    pub fn constant(mut self, c: T) -> Self {
        self.constant = c;
        self
    }

    /// Adds the rows l ≤ Ax ≤ u.
    pub fn rows(mut self, a: impl Into<Matrix<T>>, l: &[T], u: &[T]) -> Self {
        self.blocks.push((a.into(), l.to_vec(), u.to_vec()));
        self
    }

    /// Adds the rows Ax = b.
    pub fn equalities(self, a: impl Into<Matrix<T>>, b: &[T]) -> Self {
        self.rows(a, b, b)
    }

    /// Adds the rows Ax ≤ u.
    pub fn at_most(self, a: impl Into<Matrix<T>>, u: &[T]) -> Self {
        self.rows(a, &vec![T::neg_infinity(); u.len()], u)
    }

    /// Adds the rows Ax ≥ l.
    pub fn at_least(self, a: impl Into<Matrix<T>>, l: &[T]) -> Self {
        self.rows(a, l, &vec![T::infinity(); l.len()])
    }

    /// Sets lb ≤ x ≤ ub.
    pub fn bounds(self, lb: &[T], ub: &[T]) -> Self {
        self.lower_bounds(lb).upper_bounds(ub)
    }

    /// Sets lb ≤ x.
    pub fn lower_bounds(mut self, lb: &[T]) -> Self {
        self.lower_bounds = lb.to_vec();
        self
    }

    /// Sets x ≤ ub.
    pub fn upper_bounds(mut self, ub: &[T]) -> Self {
        self.upper_bounds = ub.to_vec();
        self
    }

    /// Checks the data and makes the problem. Convexity is checked when it is solved.
    ///
    /// # Errors
    /// If sizes disagree, an entry is NaN or wrongly infinite, or P is not symmetric.
    pub fn build(self) -> Result<Problem<T>, Error> {
        let Self { mut hessian, q, constant, lower_bounds, upper_bounds, blocks, fault } = self;
        fault.map_or(Ok(()), Err)?;
        let n = q.len();
        check_entries("q", &q, T::is_finite)?;
        if !constant.is_finite() {
            return Err(Error::InvalidEntry { what: "c", index: vec![], value: constant.as_f64() });
        }
        hessian.validate(n)?;
        check_size("the length of lb", n, lower_bounds.len())?;
        check_size("the length of ub", n, upper_bounds.len())?;

        let (mut lower, mut upper, mut parts) = (lower_bounds, upper_bounds, Vec::new());
        for (a, l, u) in blocks {
            check_size("the number of columns of A", n, a.ncols())?;
            check_size("the number of row limits", a.nrows(), l.len())?;
            check_size("the number of row limits", a.nrows(), u.len())?;
            lower.extend(l);
            upper.extend(u);
            parts.push(a);
        }
        let a = Matrix::stacked(n, parts);
        a.check_finite("A")?;
        check_limits(["lb", "ub"], &lower[..n], &upper[..n])?;
        check_limits(["l", "u"], &lower[n..], &upper[n..])?;
        lower.iter_mut().chain(&mut upper).for_each(|limit| *limit = widened(*limit));
        Ok(Problem { hessian, q, constant, a, lower, upper, slacks: 0 })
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
