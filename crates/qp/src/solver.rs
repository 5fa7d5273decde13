//! A solver that keeps its work between related problems.

use std::ops::ControlFlow;

use crate::api::Settings;
use crate::api::{Activity, Progress, Solution};
use crate::backend::monitor::Callback;
use crate::driver::{Engine, Job};
use crate::error::{Error, check_entries, check_size};
use crate::linalg::matrix::Matrix;
use crate::problem::hessian::{Hessian, Structure, average_triangles, check_dense_symmetry};
use crate::problem::{Problem, check_limits, widened};
use crate::scalar::Scalar;

impl<T: Scalar> Problem<T> {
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
        let mut solution = Solution::default();
        let engine = &mut Engine::for_one_solve();
        Job { engine, problem: self, settings, callback, solution: &mut solution }.run()?;
        Ok(solution)
    }
}

/// Solves a sequence of problems of one shape, such as the steps of a controller.
///
/// Each solve starts from the last one and keeps every factorisation that the updates left valid.
/// A poor start costs time, never correctness, and a rejected update changes nothing. On a dense
/// problem with a named back end, no update or solve after the first allocates memory, unless it
/// needs an auxiliary problem: always to prove unboundedness, and seldom otherwise.
///
/// ```
/// use qp::{Problem, Settings, Solver};
///
/// let problem = Problem::builder([[2.0_f64, 0.0], [0.0, 2.0]], &[-2.0, -4.0])
///     .at_most([[1.0, 1.0]], &[1.0])
///     .build()?;
/// let mut solver = Solver::new(problem, Settings::default())?;
/// assert!((solver.solve()?.x[1] - 1.0).abs() < 1e-12);
///
/// solver.set_row_limits(&[f64::NEG_INFINITY], &[2.0])?;
/// assert!((solver.solve()?.x[1] - 1.5).abs() < 1e-12);
/// assert!(solver.problem().verify(solver.solution().unwrap())?);
/// # Ok::<(), qp::Error>(())
/// ```
pub struct Solver<T = f64> {
    problem: Problem<T>,
    settings: Settings,
    engine: Engine<T>,
    solution: Solution<T>,
    solved: bool,
}

impl<T: Scalar> Solver<T> {
    /// Takes a problem. The work of setting up is done by the first solve.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn new(problem: Problem<T>, settings: Settings) -> Result<Self, Error> {
        settings.validate()?;
        let engine = Engine::for_many_solves(&problem);
        Ok(Self { problem, settings, engine, solution: Solution::default(), solved: false })
    }

    /// Solves the problem as it now stands.
    ///
    /// # Errors
    /// If P is not convex, or the back end cannot take the problem.
    pub fn solve(&mut self) -> Result<&Solution<T>, Error> {
        self.run(None)
    }

    /// Like [`solve`](Self::solve), and calls `callback` after each iteration. If that breaks,
    /// the solve ends as [`Interrupted`](crate::Status::Interrupted).
    ///
    /// # Errors
    /// As for [`solve`](Self::solve).
    pub fn solve_with(
        &mut self,
        mut callback: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<&Solution<T>, Error> {
        self.run(Some(&mut callback))
    }

    fn run(&mut self, callback: Callback) -> Result<&Solution<T>, Error> {
        let Self { problem, settings, engine, solution, solved } = self;
        *solved = false;
        Job { engine, problem, settings, callback, solution }.run()?;
        *solved = true;
        Ok(solution)
    }

    /// The problem, with every update so far.
    pub fn problem(&self) -> &Problem<T> {
        &self.problem
    }

    /// What the last solve returned, unless that was an error. Later updates do not change it.
    pub fn solution(&self) -> Option<&Solution<T>> {
        self.solved.then_some(&self.solution)
    }

    /// The current settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Replaces the settings.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn set_settings(&mut self, settings: Settings) -> Result<(), Error> {
        settings.validate()?;
        self.settings = settings;
        Ok(())
    }

    /// Replaces q. The slacks of soft rows may be left out, and then keep their penalties.
    ///
    /// # Errors
    /// If the length is wrong or an entry is not finite.
    pub fn set_linear_cost(&mut self, q: &[T]) -> Result<(), Error> {
        self.check_variable_count("the length of q", q.len())?;
        check_entries("q", q, T::is_finite)?;
        self.problem.q[..q.len()].copy_from_slice(q);
        Ok(())
    }

    /// Replaces d in a [least-squares](Problem::least_squares) objective.
    ///
    /// # Errors
    /// If the length is wrong or an entry is not finite.
    pub fn set_target(&mut self, d: &[T]) -> Result<(), Error> {
        check_size("the length of d", self.problem.target().len(), d.len())?;
        check_entries("d", d, T::is_finite)?;
        if let Structure::LowRank(low_rank) = &mut self.problem.hessian.0 {
            low_rank.target.copy_from_slice(d);
        }
        Ok(())
    }

    /// Replaces lb and ub. Any of them may turn finite or infinite. The slacks of soft rows may be
    /// left out.
    ///
    /// # Errors
    /// If a length is wrong, or an entry is NaN or infinite on the wrong side.
    pub fn set_bounds(&mut self, lb: &[T], ub: &[T]) -> Result<(), Error> {
        self.check_variable_count("the length of lb", lb.len())?;
        check_size("the length of ub", lb.len(), ub.len())?;
        check_limits(["lb", "ub"], lb, ub)?;
        self.store_limits(0, lb, ub);
        Ok(())
    }

    /// Replaces l and u. Any of them may turn finite or infinite, and a row may turn into an
    /// equality or back.
    ///
    /// # Errors
    /// If a length is wrong, or an entry is NaN or infinite on the wrong side.
    pub fn set_row_limits(&mut self, l: &[T], u: &[T]) -> Result<(), Error> {
        let (n, m) = self.problem.shape();
        check_size("the length of l", m, l.len())?;
        check_size("the length of u", m, u.len())?;
        check_limits(["l", "u"], l, u)?;
        self.store_limits(n, l, u);
        Ok(())
    }

    /// Replaces P by one of the same size in any form. A least-squares target is kept.
    ///
    /// # Errors
    /// If a size is wrong, an entry is not finite, or P is not symmetric or not convex.
    pub fn set_hessian(&mut self, p: impl Into<Hessian<T>>) -> Result<(), Error> {
        let mut hessian = p.into();
        hessian.validate(self.problem.num_variables())?;
        let target = self.problem.target();
        if target.iter().any(|&d| d != T::zero()) {
            check_size("the number of columns of V", target.len(), hessian.rank())?;
            if let Structure::LowRank(low_rank) = &mut hessian.0 {
                low_rank.target.copy_from_slice(target);
            }
        }
        self.engine
            .admit_hessian(&self.settings, |check| check.examine(&hessian, &self.settings))?;
        self.problem.hessian = hessian;
        Ok(())
    }

    /// Replaces an explicit P by the dense matrix whose rows lie end to end in `p`, without
    /// allocating memory.
    ///
    /// # Errors
    /// As for [`set_hessian`](Self::set_hessian).
    pub fn set_dense_hessian(&mut self, p: &[T]) -> Result<(), Error> {
        let n = self.problem.num_variables();
        check_size("the number of entries of P", n * n, p.len())?;
        if self.problem.hessian.as_matrix().and_then(Matrix::as_dense).is_none() {
            return self.set_hessian(Matrix::from_row_major(n, n, p)?);
        }
        check_dense_entries("P", p, n)?;
        check_dense_symmetry(p, n)?;
        if let Structure::Explicit(matrix) = &mut self.problem.hessian.0
            && matrix.values() != p
        {
            self.engine.admit_hessian(&self.settings, |check| {
                check.examine_dense(p, n, &self.settings);
                Ok(())
            })?;
            matrix.assign_row_major(p);
            average_triangles(matrix.values_mut(), n);
        }
        Ok(())
    }

    /// Replaces A by a matrix of the same shape.
    ///
    /// # Errors
    /// If a size is wrong or an entry is not finite.
    pub fn set_rows(&mut self, a: impl Into<Matrix<T>>) -> Result<(), Error> {
        let (a, (n, m)) = (a.into(), self.problem.shape());
        check_size("the number of rows of A", m, a.nrows())?;
        check_size("the number of columns of A", n, a.ncols())?;
        a.check_finite("A")?;
        if a != self.problem.a {
            self.problem.a = a;
            self.engine.note_new_rows();
        }
        Ok(())
    }

    /// Replaces A by the dense matrix whose rows lie end to end in `a`. If A was dense, this does
    /// not allocate memory.
    ///
    /// # Errors
    /// If the length is wrong or an entry is not finite.
    pub fn set_dense_rows(&mut self, a: &[T]) -> Result<(), Error> {
        let (n, m) = self.problem.shape();
        check_size("the number of entries of A", m * n, a.len())?;
        check_dense_entries("A", a, n)?;
        if self.problem.a.as_dense() != Some(a) {
            self.problem.a.assign_row_major(a);
            self.engine.note_new_rows();
        }
        Ok(())
    }

    /// Starts the next solve from `x`, which need not be feasible.
    ///
    /// # Errors
    /// If the length is wrong or an entry is not finite.
    pub fn start_from_point(&mut self, x: &[T]) -> Result<(), Error> {
        check_size("the length of x", self.problem.num_variables(), x.len())?;
        check_entries("x", x, T::is_finite)?;
        self.engine.start.set_point(&self.problem, x);
        Ok(())
    }

    /// Starts the next solve from a guess at the limits that hold at the optimum, such as
    /// [`Solution::active_rows`] and [`Solution::active_bounds`] of a similar problem.
    ///
    /// # Errors
    /// If a length is wrong.
    pub fn start_from_active_set(
        &mut self,
        rows: &[Activity],
        bounds: &[Activity],
    ) -> Result<(), Error> {
        check_size("the number of row activities", self.problem.num_rows(), rows.len())?;
        check_size("the number of bound activities", self.problem.num_variables(), bounds.len())?;
        self.engine.start.set_active_set(rows, bounds);
        Ok(())
    }

    /// Starts the next solve without a guess.
    pub fn start_cold(&mut self) {
        self.engine.start.clear();
    }

    fn check_variable_count(&self, what: &'static str, found: usize) -> Result<(), Error> {
        let n = self.problem.num_variables();
        if found == n { Ok(()) } else { check_size(what, n - self.problem.slacks, found) }
    }

    fn store_limits(&mut self, first: usize, lower: &[T], upper: &[T]) {
        for (k, (&low, &high)) in (first..).zip(lower.iter().zip(upper)) {
            (self.problem.lower[k], self.problem.upper[k]) = (widened(low), widened(high));
        }
    }
}

fn check_dense_entries<T: Scalar>(
    what: &'static str,
    values: &[T],
    ncols: usize,
) -> Result<(), Error> {
    values.iter().position(|value| !value.is_finite()).map_or(Ok(()), |k| {
        let index = vec![k / ncols, k % ncols];
        Err(Error::InvalidEntry { what, index, value: values[k].as_f64() })
    })
}

impl<T: Scalar> std::fmt::Debug for Solver<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Solver")
            .field("problem", &self.problem)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
