//! An active-set method.
//!
//! A working set holds some constraints at a limit. On the face that it defines, the minimiser and
//! its multipliers solve one linear system ([`face`]), in the free variables alone. The face is
//! optimal if no other limit is violated and no multiplier has the wrong sign ([`margins`]).
//!
//! 1. If P is definite, [`block`] pivoting changes many constraints at once, and often finishes.
//! 2. From any working set, a [`homotopy`] reaches the optimal face by single changes, each of which
//!    is an update of the factorisation ([`updated`]).
//! 3. If P is singular, step 2 is the inner loop of a [`proximal`] method.

mod block;
mod face;
mod homotopy;
mod margins;
mod proximal;
mod updated;

use std::convert::Infallible;
use std::ops::ControlFlow::{self, Break, Continue};

use block::Block;
use face::{Face, FaceFactor};
use homotopy::Homotopy;
use margins::Margins;
use updated::Updated;

use crate::convexity::Shape;
use crate::error::Error;
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::settings::Backend;
use crate::solution::{Activity, Criterion, Status};
use crate::start::Origin;
use crate::task::Task;
use crate::tolerance::tune;
use crate::verify::{Check, Precision};

/// Up to this many variables, the factor has room for all of them from the start.
const FULL_CAPACITY: usize = 2048;

/// Rounds in a row that may bring no progress.
const MAX_IDLE_ROUNDS: usize = 8;

#[derive(Default)]
pub(crate) struct ActiveSet<T> {
    face: Face<T>,
    factor: Updated<T>,
    block: Block<T>,
    margins: Margins<T>,
    path: Vec<T>,
    excused: Vec<usize>,
    /// Whether `factor` belongs to the working set in `face`.
    factored: bool,
    /// Whether P and A are as they were in the last solve.
    same_matrices: bool,
    cap: usize,
}

impl<T: Scalar> ActiveSet<T> {
    pub fn note_new_matrices(&mut self) {
        (self.factored, self.same_matrices) = (false, false);
    }

    /// Allocates all that any later solve of a dense problem of this shape can need.
    pub fn reserve(&mut self, problem: &Problem<T>) {
        let (n, m) = problem.shape();
        if n <= FULL_CAPACITY || problem.hessian.as_matrix().is_some_and(|p| p.as_dense().is_some())
        {
            self.factor.reset(problem, n);
            self.block.reserve(n, m);
        }
        self.path.reserve(2 * (n + m));
        self.excused.reserve(2 * (n + m));
        self.face.weight.reserve(n);
        self.face.centre.reserve(n);
    }

    /// The numbers that it would store.
    pub fn storage(problem: &Problem<T>) -> f64 {
        let (n, m) = problem.shape();
        let free = match problem.hessian.as_low_rank() {
            Some((diagonal, v)) => {
                let unbounded =
                    |j: usize| problem.lower[j].is_infinite() && problem.upper[j].is_infinite();
                n.min(
                    m + v.ncols()
                        + (0..n).filter(|&j| diagonal[j] != T::zero() || unbounded(j)).count(),
                )
            }
            None => n,
        };
        2.0 * (free as f64).powi(2) + 3.0 * free as f64 * m.min(free) as f64
    }

    pub fn solve(&mut self, task: &mut Task<T>) -> Result<Status, Error> {
        task.settings.check_memory::<T>(Backend::ActiveSet, Self::storage(task.problem))?;
        self.cap = task.monitor.cap(1000 + 30 * task.problem.lower.len());
        let Break(mut status) = self.run(task);
        if matches!(status, Status::IterationLimit | Status::TimeLimit | Status::Interrupted) {
            self.face.write_point(task.point);
            status = if task.offer(Precision::Working).passed() { Status::Optimal } else { status };
        }
        self.same_matrices = true;
        self.factored &= matches!(status, Status::Optimal | Status::Infeasible);
        Ok(status)
    }

    fn run(&mut self, task: &mut Task<T>) -> ControlFlow<Status, Infallible> {
        let problem = task.problem;
        self.start(task)?;
        let mut lightened = 0;
        let (mut best, mut lowest, mut idle, mut rebuilt) =
            (T::infinity(), T::infinity(), 0, false);
        loop {
            let Self { face, factor, margins, path, excused, cap, .. } = self;
            let changes =
                Homotopy { task, face, factor, margins, current: path, excused, cap: *cap }
                    .follow()?;
            let check =
                self.offer(task, idle > 0 || best < T::infinity() && self.face.weight.is_empty())?;
            if tune("LOG", 0.0) > 0.0 {
                eprintln!(
                    "round changes {changes} obj {:.10e} {:.1e} {:.1e} {:.1e} F {} W {} tol {:.0e} exc {}",
                    check.objective,
                    check.excess.primal,
                    check.excess.dual,
                    check.excess.gap,
                    self.factor.free().len(),
                    self.factor.rows().len(),
                    self.margins.tolerance,
                    self.excused.len()
                );
            }

            let descended = lowest - check.objective > T::epsilon().sqrt() * check.objective.abs();
            idle = if check.worst() < T::of(0.5) * best || descended { 0 } else { idle + 1 };
            (best, lowest) = (best.min(check.worst()), lowest.min(check.objective));
            if idle > 0 && check.excess.primal.max(check.excess.dual) > T::one() {
                self.refine_last_digits(task)?;
                self.margins.tolerance = (self.margins.tolerance * T::of(0.1)).max(T::epsilon());
            } else if idle > 0 {
                self.refine_last_digits(task)?;
            }
            if idle == MAX_IDLE_ROUNDS / 2 && !std::mem::replace(&mut rebuilt, true) {
                self.build(task);
            }
            if idle == MAX_IDLE_ROUNDS {
                task.seek_conflict()?;
                task.seek_ray()?;
                return Break(Status::Inaccurate);
            }
            task.monitor.tick(self.cap, || (check.objective.as_f64(), check.residuals.as_f64()))?;
            if !self.face.weight.is_empty()
                && self.face.recentre(task, changes == 0)?
                && lightened < tune("NL", 3.0) as usize
                && !matches!(task.convexity.shape, Shape::NotConvex { .. })
            {
                self.face.lighten(task);
                self.build(task);
                (lightened, idle) = (lightened + 1, 0);
            }
            self.face.refresh(problem);
            self.face.correct(problem, &mut self.factor);
            self.face.correct(problem, &mut self.factor);
        }
    }

    /// Offers the face's minimiser. A first answer that passes only narrowly is kept and improved.
    fn offer(&mut self, task: &mut Task<T>, settled: bool) -> ControlFlow<Status, Check<T>> {
        const COMFORTABLE: f64 = 1e-3;
        let second = task.has_optimum();
        self.face.write_point(task.point);
        let check = task.offer(Precision::Working);
        if check.passed() {
            let literal = matches!(task.criterion, Criterion::Residuals { .. });
            // A small residual says little about x when P is the square of an ill-conditioned V.
            let exact = check.worst() <= T::of(COMFORTABLE) && task.problem.hessian.rank() == 0;
            if literal || exact || settled || second {
                return Break(Status::Optimal);
            }
            task.keep();
        }
        Continue(check)
    }

    fn refine_last_digits(&mut self, task: &mut Task<T>) -> ControlFlow<Status> {
        let problem = task.problem;
        self.face.write_point(task.point);
        let mut step = std::mem::take(&mut self.face.step);
        task.refine(Precision::Doubled, &mut step, |rhs| {
            self.face.solve_lifted(problem, &mut self.factor, rhs)
        });
        self.face.step = step;
        if task.offer(Precision::Doubled).passed() { Break(Status::Optimal) } else { Continue(()) }
    }

    /// Leaves a factored face at its minimiser, unless block pivoting has solved the problem.
    fn start(&mut self, task: &mut Task<T>) -> ControlFlow<Status> {
        let (problem, n) = (task.problem, task.problem.num_variables());
        let resumed = self.same_matrices && task.start.origin == Origin::LastSolve;
        self.factored &= resumed && self.factor.age < 1000 + 20 * n;
        if !self.factored {
            self.face.reset(problem);
            self.face.choose_metric(task);
            self.guess(task);
        }
        self.margins.reset(problem, &self.face);
        self.conform(problem);
        let (x, centre) = (&self.face.value[..self.face.centre.len()], &mut self.face.centre);
        centre.copy_from_slice(x);

        let blocked = problem
            .hessian
            .as_matrix()
            .filter(|_| self.face.weight.is_empty() && n >= tune("BLOCKN", 0.0) as usize);
        if resumed || blocked.is_none() {
            self.settle(task);
            // A few changes are cheaper as updates than as a new factorisation.
            if blocked.is_none() || self.margins.price(problem, &self.face) <= 8 + n / 8 {
                return Continue(());
            }
        }
        self.factored = false;
        if let Some(p) = blocked
            && self.block.pivot(task, p, &mut self.face, &mut self.margins, self.cap)?
        {
            self.offer(task, false)?;
        }
        self.settle(task);
        Continue(())
    }

    fn settle(&mut self, task: &mut Task<T>) {
        if !self.factored {
            self.build(task);
        }
        self.face.refresh(task.problem);
        self.face.minimise(task.problem, &mut self.factor);
    }

    /// Takes the caller's start. Without one, a singular problem starts with its variables at their
    /// bounds, where most of them will end, and a definite one with all of them free.
    fn guess(&mut self, task: &Task<T>) {
        let (problem, n) = (task.problem, task.problem.num_variables());
        if let Some(activity) = task.start.activity() {
            self.face.activity.copy_from_slice(activity);
            task.start.point().inspect(|x| self.face.value[..n].copy_from_slice(x));
        } else if task.convexity.shape != Shape::Definite || problem.hessian.as_matrix().is_none() {
            for j in 0..n {
                let nearer = if problem.lower[j].abs() <= problem.upper[j].abs() {
                    Activity::Lower
                } else {
                    Activity::Upper
                };
                // A bound far beyond the variable's likely size is a poor guess.
                self.face.activity[j] = nearer;
            }
        }
    }

    /// Fits the working set to the limits, which may have changed since it was chosen.
    fn conform(&mut self, problem: &Problem<T>) {
        for k in 0..problem.lower.len() {
            let held = self.face.activity[k];
            let side = match held {
                Activity::Inactive if self.factored || !problem.is_equality(k) => continue,
                _ if problem.is_equality(k) => Activity::Both,
                Activity::Both if self.face.multiplier(k) > T::zero() => Activity::Upper,
                Activity::Both => Activity::Lower,
                side => side,
            };
            self.face.activity[k] =
                if problem.limit(k, side).is_finite() { side } else { Activity::Inactive };
            if self.factored && self.face.activity[k] == Activity::Inactive {
                self.factor.release(problem, &self.face.weight, k);
            }
        }
    }

    /// Factors the working set afresh, equalities first, and drops the rows that are dependent.
    fn build(&mut self, task: &Task<T>) {
        let (problem, (n, m)) = (task.problem, task.problem.shape());
        let activity = &mut self.face.activity;
        let free = (0..n).filter(|&j| activity[j] == Activity::Inactive);
        self.factor.reset(problem, n.min(FULL_CAPACITY.max(2 * free.clone().count())));
        self.factor.build(
            problem,
            task.settings,
            task.convexity,
            &self.face.weight,
            free,
            &mut self.block.l,
        );
        for equalities in [true, false] {
            for k in n..n + m {
                if activity[k] == Activity::Inactive || problem.is_equality(k) != equalities {
                    continue;
                }
                if self.factor.project(problem, k) {
                    self.factor.hold(n, k);
                } else {
                    activity[k] = Activity::Inactive;
                }
            }
        }
        self.factored = true;
    }
}
