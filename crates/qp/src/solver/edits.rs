//! Rows and variables that come and go between solves.

use std::sync::Arc;

use super::Solver;
use crate::error::{Error, check_entries, check_size};
use crate::linalg::edit::Edit;
use crate::linalg::matrix::Matrix;
use crate::problem::hessian::Hessian;
use crate::problem::{check_limits, widened};
use crate::scalar::Scalar;

/// Each edit keeps the working set, and whatever factor it leaves valid. Later rows or variables are
/// renumbered after a removal, and a rejected edit changes nothing.
///
/// An edit of the variables copies the matrices. P is then factored again to check its convexity,
/// unless the edit only adds variables that have no curvature, or that keep a dense P definite.
///
/// ```
/// use qp::{Problem, Settings, Solver};
///
/// let problem = Problem::builder([[2.0_f64, 0.0], [0.0, 2.0]], &[-2.0, -4.0]).build()?;
/// let mut solver = Solver::new(problem, Settings::default())?;
/// assert!((solver.solve()?.x[1] - 2.0).abs() < 1e-12);
///
/// // A cut, then a variable that relaxes it at a price of 1.
/// solver.add_rows([[1.0, 1.0]], &[f64::NEG_INFINITY], &[1.0])?;
/// assert!((solver.solve()?.x[1] - 1.0).abs() < 1e-12);
/// solver.add_variables(&[1.0], [[-1.0]], &[0.0], &[f64::INFINITY], None)?;
/// assert!((solver.solve()?.x[2] - 1.0).abs() < 1e-12);
///
/// solver.remove_rows(&[0])?;
/// assert_eq!(solver.solve()?.x[2], 0.0);
/// # Ok::<(), qp::Error>(())
/// ```
impl<T: Scalar> Solver<T> {
    /// Appends the rows l ≤ Ax ≤ u, in a time that depends on their size alone. The slacks of soft rows may
    /// be left out.
    ///
    /// # Errors
    /// If a size is wrong, or an entry is NaN or wrongly infinite.
    pub fn add_rows(&mut self, a: impl Into<Matrix<T>>, l: &[T], u: &[T]) -> Result<(), Error> {
        let a = a.into();
        self.check_variable_count("the number of columns of A", a.ncols())?;
        check_size("the length of l", a.nrows(), l.len())?;
        check_size("the length of u", a.nrows(), u.len())?;
        a.check_finite("A")?;
        check_limits(["l", "u"], l, u)?;
        self.problem.a.append(&a);
        self.insert_limits(self.problem.lower.len(), l, u);
        Ok(())
    }

    /// Adds variables with the costs `q`, the columns `a` and these bounds. They go last, but before any slacks
    /// of soft rows.
    ///
    /// They have no curvature unless `p` gives it. If P is a matrix, `p` is its new columns, with a row for
    /// each old variable and each new one, or else the new variables' own block. If P is low-rank, `p` has the
    /// new entries of D and the new rows of V.
    ///
    /// # Errors
    /// If a size is wrong, an entry is NaN or wrongly infinite, or P would not be symmetric and convex or is an
    /// operator.
    pub fn add_variables(
        &mut self,
        q: &[T],
        a: impl Into<Matrix<T>>,
        lb: &[T],
        ub: &[T],
        p: Option<Hessian<T>>,
    ) -> Result<(), Error> {
        let (a, at, count) = (a.into(), self.problem.q.len() - self.problem.slacks, q.len());
        check_size("the number of rows of A", self.problem.num_rows(), a.nrows())?;
        check_size("the number of columns of A", count, a.ncols())?;
        check_size("the length of lb", count, lb.len())?;
        check_size("the length of ub", count, ub.len())?;
        check_entries("q", q, T::is_finite)?;
        a.check_finite("A")?;
        check_limits(["lb", "ub"], lb, ub)?;
        if count == 0
            && p.as_ref().is_none_or(|p| p.stored().is_some_and(|p| p.values().is_empty()))
        {
            return Ok(());
        }
        let edit = Edit::Insert { at, count };
        let hessian = match p {
            Some(part) => self.problem.hessian.extended(at, count, part)?,
            None => self.problem.hessian.edited(&edit)?,
        };
        self.driver.admit_hessian(
            &hessian,
            (self.problem.slacks == 0).then_some(at),
            &self.settings,
        )?;
        self.replace_variables(hessian, &edit, a.entries().map(|(i, j, a)| (i, at + j, a)));
        self.problem.q[at..at + count].copy_from_slice(q);
        self.insert_limits(at, lb, ub);
        self.numbering = Arc::new(());
        Ok(())
    }

    /// Removes these rows, in any order.
    ///
    /// # Errors
    /// If one does not exist.
    pub fn remove_rows(&mut self, rows: &[usize]) -> Result<(), Error> {
        if rows.is_empty() {
            return Ok(());
        }
        let (n, m) = self.problem.shape();
        let mut removed = ascending(rows, m, "rows")?;
        self.problem.a.remove_rows(&removed);
        removed.iter_mut().for_each(|i| *i += n);
        self.remove_limits(&removed);
        Ok(())
    }

    /// Removes these variables, in any order, as if they were zero.
    ///
    /// # Errors
    /// If one does not exist, or P is an operator.
    pub fn remove_variables(&mut self, variables: &[usize]) -> Result<(), Error> {
        if variables.is_empty() {
            return Ok(());
        }
        let n = self.problem.num_variables();
        let removed = ascending(variables, n, "variables")?;
        let edit = Edit::Remove(&removed);
        self.replace_variables(self.problem.hessian.edited(&edit)?, &edit, []);
        self.problem.slacks -= removed.iter().filter(|&&j| j >= n - self.problem.slacks).count();
        self.driver.forget_convexity();
        self.remove_limits(&removed);
        Ok(())
    }

    /// Installs the edited P, and applies `edit` to q and to the columns of A, which gains `entries`.
    fn replace_variables(
        &mut self,
        hessian: Hessian<T>,
        edit: &Edit,
        entries: impl IntoIterator<Item = (usize, usize, T)>,
    ) {
        (self.problem.hessian, self.spare) = (hessian, None);
        self.problem.a = self.problem.a.edited([None, Some(edit)], entries);
        edit.apply(&mut self.problem.q, T::zero());
    }

    fn insert_limits(&mut self, at: usize, lower: &[T], upper: &[T]) {
        self.problem.lower.splice(at..at, lower.iter().copied().map(widened));
        self.problem.upper.splice(at..at, upper.iter().copied().map(widened));
        self.driver.note_edit(&self.problem, &Edit::Insert { at, count: lower.len() });
    }

    fn remove_limits(&mut self, removed: &[usize]) {
        let edit = Edit::Remove(removed);
        edit.apply(&mut self.problem.lower, T::zero());
        edit.apply(&mut self.problem.upper, T::zero());
        self.driver.note_edit(&self.problem, &edit);
        self.numbering = Arc::new(());
    }
}

/// The distinct `indices` in order, if all are under `count`.
fn ascending(indices: &[usize], count: usize, what: &'static str) -> Result<Vec<usize>, Error> {
    let mut sorted = indices.to_vec();
    sorted.sort_unstable();
    sorted.dedup();
    match sorted.last() {
        Some(&index) if index >= count => Err(Error::NoSuchIndex { what, index, count }),
        _ => Ok(sorted),
    }
}
