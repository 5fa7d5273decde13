//! Many problems of one shape, solved in one call.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::derivative::{Derivatives, Vectors, adjoint_solver, differentiate, vectors_of};
use crate::error::check_size;
use crate::{
    Error, Hessian, Matrix, Problem, Progress, Scalar, Settings, Solution, Solver, Status,
};

/// Problems that differ from a shared one in some of their data.
///
/// Each vector is given for all the problems, one after another. The threads of rayon's current
/// pool take equal shares of the problems, and each reuses its work on the shared matrices. Every
/// problem starts cold, so its solution does not depend on its neighbours.
///
/// ```
/// use qp::{Batch, Problem, Settings};
///
/// // Projects three points onto the non-negative quadrant.
/// let shared = Problem::least_squares([[1.0_f64, 0.0], [0.0, 1.0]], &[0.0; 2]);
/// let shared = shared.lower_bounds(&[0.0; 2]).build()?;
/// let points = [[1.0, -1.0], [2.0, 3.0], [-4.0, -5.0]];
/// let batch = Batch::new(&shared, 3).targets(points.as_flattened())?;
///
/// for (solution, point) in batch.solve(&Settings::default()).into_iter().zip(points) {
///     assert!((solution?.x[1] - point[1].max(0.0)).abs() < 1e-12);
/// }
/// # Ok::<(), qp::Error>(())
/// ```
///
/// Each method that gives data returns an error if there is not one share for each problem. The
/// entries are checked when their problem is solved.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Batch<'a, T = f64> {
    shared: &'a Problem<T>,
    len: usize,
    hessians: Option<&'a [Hessian<T>]>,
    rows: Option<&'a [Matrix<T>]>,
    /// q, d, lb, ub, l and u, in the order of [`vectors_of`].
    vectors: [Option<&'a [T]>; 6],
}

impl<'a, T: Scalar> Batch<'a, T> {
    /// `len` problems, which are all `shared` so far.
    pub fn new(shared: &'a Problem<T>, len: usize) -> Self {
        Self { shared, len, hessians: None, rows: None, vectors: [None; 6] }
    }

    /// Gives each problem its own P.
    pub fn hessians(self, p: &'a [Hessian<T>]) -> Result<Self, Error> {
        check_size("the number of matrices P", self.len, p.len())?;
        Ok(Self { hessians: Some(p), ..self })
    }

    /// Gives each problem its own A.
    pub fn rows(self, a: &'a [Matrix<T>]) -> Result<Self, Error> {
        check_size("the number of matrices A", self.len, a.len())?;
        Ok(Self { rows: Some(a), ..self })
    }

    /// Gives each problem its own q.
    pub fn linear_costs(self, q: &'a [T]) -> Result<Self, Error> {
        self.with_vectors(0, "the batch's number of entries of q", q)
    }

    /// Gives each [least-squares](Problem::least_squares) problem its own d.
    pub fn targets(self, d: &'a [T]) -> Result<Self, Error> {
        self.with_vectors(1, "the batch's number of entries of d", d)
    }

    /// Gives each problem its own lb.
    pub fn lower_bounds(self, lb: &'a [T]) -> Result<Self, Error> {
        self.with_vectors(2, "the batch's number of entries of lb", lb)
    }

    /// Gives each problem its own ub.
    pub fn upper_bounds(self, ub: &'a [T]) -> Result<Self, Error> {
        self.with_vectors(3, "the batch's number of entries of ub", ub)
    }

    /// Gives each problem its own l.
    pub fn lower_row_limits(self, l: &'a [T]) -> Result<Self, Error> {
        self.with_vectors(4, "the batch's number of entries of l", l)
    }

    /// Gives each problem its own u.
    pub fn upper_row_limits(self, u: &'a [T]) -> Result<Self, Error> {
        self.with_vectors(5, "the batch's number of entries of u", u)
    }

    fn with_vectors(
        mut self,
        which: usize,
        what: &'static str,
        all: &'a [T],
    ) -> Result<Self, Error> {
        let each = vectors_of(self.shared)[which].len();
        check_size(what, self.len.saturating_mul(each), all.len())?;
        self.vectors[which] = Some(all);
        Ok(self)
    }

    /// Solves every problem. One whose data is bad gives an error, and the others are still solved.
    pub fn solve(&self, settings: &Settings) -> Vec<Result<Solution<T>, Error>> {
        self.solve_each(settings, |solver| solver.solve().cloned())
    }

    /// Like [`solve`](Self::solve), and calls `callback` after each iteration of any problem. If
    /// that breaks, all that are unfinished end as [`Interrupted`](Status::Interrupted). Those
    /// that had not begun have empty vectors.
    pub fn solve_with(
        &self,
        settings: &Settings,
        callback: impl Fn(&Progress) -> ControlFlow<()> + Sync,
    ) -> Vec<Result<Solution<T>, Error>> {
        let stopped = AtomicBool::new(false);
        let watch = |progress: &Progress| {
            if callback(progress).is_break() {
                stopped.store(true, Relaxed);
            }
            if stopped.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        self.solve_each(settings, |solver| match stopped.load(Relaxed) {
            true => Ok(Solution { status: Status::Interrupted, ..Solution::default() }),
            false => solver.solve_with(watch).cloned(),
        })
    }

    /// As [`Problem::derivatives`], for each problem's solution. `gradients` holds the gradient at
    /// each x, one after another.
    ///
    /// # Errors
    /// If there is not a solution and a gradient for each problem.
    pub fn derivatives(
        &self,
        solutions: &[Solution<T>],
        gradients: &[T],
        settings: &Settings,
    ) -> Result<Vec<Result<Derivatives<T>, Error>>, Error> {
        let n = self.shared.num_variables();
        check_size("the number of solutions", self.len, solutions.len())?;
        check_size(
            "the batch's number of gradient entries",
            self.len.saturating_mul(n),
            gradients.len(),
        )?;
        let new_solver = |settings: &Settings| adjoint_solver(self.shared, settings);
        Ok(self.for_each(settings, new_solver, |k, solver| {
            differentiate(solver, self.vectors_at(k), &solutions[k], &gradients[k * n..][..n])
        }))
    }

    fn solve_each(
        &self,
        settings: &Settings,
        solve: impl Fn(&mut Solver<T>) -> Result<Solution<T>, Error> + Sync,
    ) -> Vec<Result<Solution<T>, Error>> {
        let differs = |which: Range<usize>| self.vectors[which].iter().any(Option::is_some);
        let new_solver = |settings: &Settings| Solver::new(self.shared.clone(), settings.clone());
        self.for_each(settings, new_solver, |k, solver| {
            let [q, d, lb, ub, l, u] = self.vectors_at(k);
            differs(0..1).then(|| solver.set_linear_cost(q)).transpose()?;
            differs(1..2).then(|| solver.set_target(d)).transpose()?;
            differs(2..4).then(|| solver.set_bounds(lb, ub)).transpose()?;
            differs(4..6).then(|| solver.set_row_limits(l, u)).transpose()?;
            solver.start_cold();
            solve(solver)
        })
    }

    /// Does `work` on each problem, with its thread's solver holding that problem's matrices.
    fn for_each<R: Send>(
        &self,
        settings: &Settings,
        new_solver: impl Fn(&Settings) -> Result<Solver<T>, Error> + Sync,
        work: impl Fn(usize, &mut Solver<T>) -> Result<R, Error> + Sync,
    ) -> Vec<Result<R, Error>> {
        in_shares(self.len, settings, &|share, settings| {
            let mut solver = new_solver(settings);
            let outcomes = share.map(|k| {
                let solver = solver.as_mut().map_err(|error| error.clone())?;
                self.hessians.map(|p| solver.set_hessian(p[k].clone())).transpose()?;
                self.rows.map(|a| solver.set_rows(&a[k])).transpose()?;
                work(k, solver)
            });
            outcomes.collect()
        })
    }

    fn vectors_at(&self, k: usize) -> Vectors<'a, T> {
        let shared = vectors_of(self.shared);
        std::array::from_fn(|which| {
            let each = shared[which].len();
            self.vectors[which].map_or(shared[which], |all| &all[k * each..][..each])
        })
    }
}

/// Divides `0..len` among the threads that `settings` allows, and joins what `work` makes of each
/// share. Threads that have no share of their own help with the factorisations of the others.
fn in_shares<R: Send>(
    len: usize,
    settings: &Settings,
    work: &(dyn Fn(Range<usize>, &Settings) -> Vec<R> + Sync),
) -> Vec<R> {
    #[cfg(feature = "parallel")]
    if let threads @ 2.. = settings.parallelism(f64::INFINITY).degree()
        && len > 1
    {
        use rayon::prelude::*;
        let shares = threads.min(len);
        let settings = settings.clone().threads(threads / shares);
        let share = |s: usize| work(s * len / shares..(s + 1) * len / shares, &settings);
        return (0..shares).into_par_iter().flat_map_iter(share).collect();
    }
    work(0..len, settings)
}
