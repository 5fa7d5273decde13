//! A solver that keeps its work between related problems.

mod branching;
mod edits;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

pub use branching::Checkpoint;

use crate::api::{Activity, Progress, Settings, Solution};
use crate::backend::convexity::Convexity;
use crate::backend::monitor::Callback;
use crate::cost;
use crate::driver::Driver;
use crate::error::{Error, check_entries, check_size};
use crate::linalg::matrix::Matrix;
use crate::problem::hessian::Hessian;
use crate::problem::{Problem, check_limits, widened};
use crate::scalar::Scalar;

const NOT_EXPLICIT: Error = Error::InvalidSetting { name: "P", requirement: "an explicit matrix" };

impl<T: Scalar> Problem<T> {
    /// Solves the problem once. For a sequence of related problems, use a
    /// [`Solver`](crate::Solver).
    ///
    /// # Errors
    /// If P is not convex, a setting is out of range, or the back end cannot take the problem.
    pub fn solve(&self, settings: &Settings) -> Result<Solution<T>, Error> {
        self.solve_once(settings, None)
    }

    /// Like [`solve`](Self::solve), and calls `callback` after each iteration, and
    /// [within](Progress::is_repeat) a long one. If that breaks, the solve ends as
    /// [`Interrupted`](crate::Status::Interrupted).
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

    /// The least eigenvalue of an explicit P to within a few per cent, or zero if it is not
    /// negative. It says how far from convex P is, at the cost of 17 factorisations.
    ///
    /// ```
    /// let saddle = qp::Problem::builder([[1.0_f64, 2.0], [2.0, 1.0]], &[0.0; 2]).build()?;
    /// assert!((saddle.least_eigenvalue(&Default::default())? + 1.0).abs() < 0.05);
    /// # Ok::<(), qp::Error>(())
    /// ```
    ///
    /// # Errors
    /// If P is not explicit, or its factor would pass the memory limit.
    pub fn least_eigenvalue(&self, settings: &Settings) -> Result<T, Error> {
        Convexity::least_eigenvalue(self.hessian.as_matrix().ok_or(NOT_EXPLICIT)?, settings)
    }

    fn solve_once(&self, settings: &Settings, callback: Callback) -> Result<Solution<T>, Error> {
        self.claim_working_memory(settings.backend)?;
        let mut solution = Solution::default();
        Driver::default().run(self, settings, callback, &mut solution)?;
        Ok(solution)
    }

    /// The time that a solve by the back end of `settings` is likely to take on one core, judged by the
    /// problem's sizes and sparsity alone. [`Backend::Auto`](crate::Backend::Auto) chooses by the same
    /// estimates. They are often wrong by a factor of three, and can be wrong by far more.
    ///
    /// ```
    /// let time = |n: usize| {
    ///     let problem = qp::Problem::builder(qp::Hessian::diagonal(&vec![1.0; n]), &vec![1.0; n]);
    ///     problem.build().map(|problem| problem.estimated_time(&Default::default()))
    /// };
    /// assert!(time(100_000)? > 100 * time(10)?);
    /// # Ok::<(), qp::Error>(())
    /// ```
    pub fn estimated_time(&self, settings: &Settings) -> Duration {
        Duration::try_from_secs_f64(Driver::estimate(self, settings) / cost::SECOND)
            .unwrap_or(Duration::MAX)
    }
}

/// Solves a sequence of problems, such as the steps of a controller or the nodes of a tree search.
///
/// Each solve starts from the last one and keeps every factorisation that the updates left valid.
/// A poor start costs time, never correctness, and a rejected update changes nothing. With the
/// active set or the interior point, no solve after the first allocates memory, nor does an update
/// of vectors or of stored values. The manual's page "QPs in Rust" lists the exceptions, under
/// "Without allocating".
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
    driver: Driver<T>,
    solution: Solution<T>,
    solved: bool,
    /// A P in the same pattern, in which new values are checked before they take its place.
    spare: Option<Hessian<T>>,
    /// A token that is replaced whenever an edit renumbers rows or variables. A checkpoint is valid
    /// while it holds the same one.
    numbering: Arc<()>,
}

impl<T: Scalar> Solver<T> {
    /// Takes a problem. The work of setting up is done by the first solve.
    ///
    /// # Errors
    /// If a setting is out of range, or the system refuses the memory.
    pub fn new(problem: Problem<T>, settings: Settings) -> Result<Self, Error> {
        settings.validate()?;
        problem.claim_working_memory(settings.backend)?;
        let driver = Driver::for_many_solves(&problem);
        let spare = problem.hessian.as_matrix().map(|_| problem.hessian.clone());
        Ok(Self {
            problem,
            settings,
            driver,
            solution: Solution::default(),
            solved: false,
            spare,
            numbering: Arc::new(()),
        })
    }

    /// Solves the problem as it now stands.
    ///
    /// # Errors
    /// If P is not convex, or the back end cannot take the problem.
    pub fn solve(&mut self) -> Result<&Solution<T>, Error> {
        self.run(None)
    }

    /// Like [`solve`](Self::solve), and calls `callback` after each iteration, and
    /// [within](Progress::is_repeat) a long one. If that breaks, the solve ends as
    /// [`Interrupted`](crate::Status::Interrupted).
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
        let Self { problem, settings, driver, solution, solved, .. } = self;
        *solved = false;
        driver.run(problem, settings, callback, solution)?;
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
        self.problem.hessian.target_mut().copy_from_slice(d);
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

    /// Replaces P by one of the same size in any form. A least-squares d is kept, so unless that is
    /// zero, P must be low-rank with as many columns of V. The slacks of soft rows may be left out,
    /// and then keep their penalties.
    ///
    /// # Errors
    /// If a size is wrong, an entry is not finite, or P is not symmetric or not convex. If rounded
    /// entries could explain its negative curvature, each solve decides by the limits that it then has.
    pub fn set_hessian(&mut self, p: impl Into<Hessian<T>>) -> Result<(), Error> {
        let (mut hessian, n) = (p.into(), self.problem.num_variables());
        let own = n - self.problem.slacks;
        hessian.validate(if hessian.dim() == n { n } else { own })?;
        if hessian.dim() < n {
            let mut penalties = Vec::new();
            self.problem.hessian.write_diagonal(&mut penalties);
            hessian = hessian.with_slacks(&penalties[own..])?;
        }
        let target = self.problem.target();
        if target.iter().any(|&d| d != T::zero()) {
            check_size("the number of columns of V", target.len(), hessian.rank())?;
            hessian.target_mut().copy_from_slice(target);
        } else {
            // A P that was cloned from a least-squares problem holds that problem's d.
            hessian.target_mut().fill(T::zero());
        }
        self.driver.admit_hessian(&hessian, None, &self.settings)?;
        self.driver.note_new_matrices();
        (self.problem.hessian, self.spare) = (hessian, None);
        Ok(())
    }

    /// Replaces an explicit P by the dense matrix whose rows lie end to end in `p`. If P was dense,
    /// this does not allocate memory.
    ///
    /// # Errors
    /// As for [`set_hessian`](Self::set_hessian).
    pub fn set_dense_hessian(&mut self, p: &[T]) -> Result<(), Error> {
        let n = self.given_variables("the number of entries of P", p.len(), |n| n * n)?;
        match self.problem.hessian.as_matrix().and_then(Matrix::as_dense) {
            Some(old) if old.len() == p.len() => self.set_hessian_values(p),
            _ => self.set_hessian(Matrix::from_row_major(n, n, p)?),
        }
    }

    /// Replaces the [stored values](Matrix::values) of an explicit P, both triangles, and keeps its
    /// pattern. Only the first call after a `set_hessian` allocates memory.
    ///
    /// # Errors
    /// If P is not explicit, and otherwise as for [`set_hessian`](Self::set_hessian).
    pub fn set_hessian_values(&mut self, values: &[T]) -> Result<(), Error> {
        let (current, n) = (&mut self.problem.hessian, self.problem.q.len());
        let old = current.as_matrix().ok_or(NOT_EXPLICIT)?.values();
        check_size("the number of values of P", old.len(), values.len())?;
        if old == values {
            return Ok(());
        }
        let spare = self.spare.get_or_insert_with(|| current.clone());
        if let Some(matrix) = spare.as_matrix_mut() {
            matrix.values_mut().copy_from_slice(values);
        }
        spare.validate(n)?;
        self.driver.admit_hessian(spare, None, &self.settings)?;
        self.driver.note_new_matrices();
        std::mem::swap(current, spare);
        Ok(())
    }

    /// Replaces A by a matrix of the same shape. The slacks of soft rows may be left out.
    ///
    /// # Errors
    /// If a size is wrong or an entry is not finite.
    pub fn set_rows(&mut self, a: impl Into<Matrix<T>>) -> Result<(), Error> {
        let (mut a, (n, m)) = (a.into(), self.problem.shape());
        check_size("the number of rows of A", m, a.nrows())?;
        let given = self.given_variables("the number of columns of A", a.ncols(), |n| n)?;
        a.check_finite("A")?;
        if given < n {
            let slacks = self.problem.a.entries().filter(|&(_, j, _)| j >= given);
            a = Matrix::from_entries(m, n, a.pattern().chain(slacks).collect());
        }
        if a != self.problem.a {
            self.problem.a = a;
            self.driver.note_new_matrices();
        }
        Ok(())
    }

    /// Replaces A by the dense matrix whose rows lie end to end in `a`. If A was dense, this does
    /// not allocate memory.
    ///
    /// # Errors
    /// If the length is wrong or an entry is not finite.
    pub fn set_dense_rows(&mut self, a: &[T]) -> Result<(), Error> {
        let m = self.problem.num_rows();
        let n = self.given_variables("the number of entries of A", a.len(), |n| m * n)?;
        match self.problem.a.as_dense() {
            Some(old) if old.len() == a.len() => self.set_row_values(a),
            _ => self.set_rows(Matrix::from_row_major(m, n, a)?),
        }
    }

    /// Replaces the [stored values](Matrix::values) of A, and keeps its pattern. This does not
    /// allocate memory.
    ///
    /// # Errors
    /// If the length is wrong or an entry is not finite.
    pub fn set_row_values(&mut self, values: &[T]) -> Result<(), Error> {
        let a = &mut self.problem.a;
        check_size("the number of values of A", a.values().len(), values.len())?;
        if let Some(place) = values.iter().position(|value| !value.is_finite()) {
            let (index, value) = (a.position(place).to_vec(), values[place].as_f64());
            return Err(Error::InvalidEntry { what: "A", index, value });
        }
        if a.values() != values {
            a.values_mut().copy_from_slice(values);
            self.driver.note_new_matrices();
        }
        Ok(())
    }

    /// Starts the next solve from `x`, which need not be feasible. The slacks of soft rows may be
    /// left out.
    ///
    /// # Errors
    /// If the length is wrong or an entry is not finite.
    pub fn start_from_point(&mut self, x: &[T]) -> Result<(), Error> {
        self.check_variable_count("the length of x", x.len())?;
        check_entries("x", x, T::is_finite)?;
        self.driver.start.set_point(&self.problem, x);
        Ok(())
    }

    /// Starts the next solve from `x` and the multipliers `y` and `z`. A limit is taken as active
    /// where its multiplier is not zero. The slacks of soft rows may be left out of `x` and `z`.
    ///
    /// # Errors
    /// If a length is wrong or an entry is not finite.
    pub fn start_from_primal_dual(&mut self, x: &[T], y: &[T], z: &[T]) -> Result<(), Error> {
        check_size("the length of y", self.problem.num_rows(), y.len())?;
        check_size("the length of z", x.len(), z.len())?;
        check_entries("y", y, T::is_finite)?;
        check_entries("z", z, T::is_finite)?;
        self.start_from_point(x)?;
        self.driver.start.set_multipliers(y, z);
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
        self.driver.start.set_active_set(rows, bounds);
        Ok(())
    }

    /// Starts the next solve without a guess.
    pub fn start_cold(&mut self) {
        self.driver.start.clear();
    }

    fn check_variable_count(&self, what: &'static str, found: usize) -> Result<(), Error> {
        self.given_variables(what, found, |n| n).map(drop)
    }

    /// The number of variables, with the slacks or without, for which `size` is `found`.
    fn given_variables(
        &self,
        what: &'static str,
        found: usize,
        size: impl Fn(usize) -> usize,
    ) -> Result<usize, Error> {
        let (all, slacks) = (self.problem.num_variables(), self.problem.slacks);
        let n = if found == size(all) { all } else { all - slacks };
        check_size(what, size(n), found).map(|()| n)
    }

    fn store_limits(&mut self, first: usize, lower: &[T], upper: &[T]) {
        for (k, (&low, &high)) in (first..).zip(lower.iter().zip(upper)) {
            (self.problem.lower[k], self.problem.upper[k]) = (widened(low), widened(high));
        }
    }
}

impl<T: Scalar> std::fmt::Debug for Solver<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Solver")
            .field("problem", &self.problem)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
