//! Collects a problem's data, and validates it.

use super::hessian::Hessian;
use super::{Problem, check_limits, widened};
use crate::error::{Error, check_entries, check_size};
use crate::linalg::matrix::Matrix;
use crate::linalg::{ask_system, bytes_of};
use crate::scalar::Scalar;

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
    /// The solution's [`w`](crate::Solution::w) is the residual Cx − d.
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
        // Each column needs a row of Cᵀ, entries of D, q, lb and ub, and one of `zeros`.
        let needed = bytes_of::<f64>(6.0 * c.ncols() as f64);
        if let Err(fault) = c.check_finite("C").and_then(|()| ask_system(needed)) {
            return ProblemBuilder { fault: Some(fault), ..Self::builder(Hessian::zero(0), &[]) };
        }
        let factor = c.transposed();
        let zeros = vec![T::zero(); factor.nrows()];
        let low_rank = Hessian::with_target(zeros.clone(), factor, d.to_vec());
        Self::builder(low_rank, &zeros)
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
    /// An error in a least-squares C, which `build` returns.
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
