//! An active-set method.
//!
//! A working set holds some constraints at a limit. On the face that it defines, the minimiser and
//! its multipliers solve one linear system ([`face`]), in the free variables alone. The face is
//! optimal if no other limit is violated and no multiplier has the wrong sign ([`margins`]).
//!
//! 1. A quick method goes first and usually finishes: the [`dual`] one for a small problem, or else,
//!    if P is definite, [`block`] pivoting, which changes many constraints at once.
//! 2. From any working set, a [`homotopy`] reaches the optimal face by single changes, each of which
//!    is an update of the factorisation ([`updated`]).
//! 3. If P is singular, step 2 is the inner loop of a [`proximal`] method.

mod block;
mod dual;
mod face;
mod homotopy;
mod margins;
mod proximal;
mod updated;

use std::convert::Infallible;
use std::ops::ControlFlow::{self, Break, Continue};

use block::Block;
use dual::Dual;
use face::Face;
use homotopy::Homotopy;
use margins::Margins;
use updated::Updated;

use crate::api::Backend;
use crate::api::{Activity, Criterion, Status};
use crate::backend::context::Task;
use crate::backend::convexity::Shape;
use crate::backend::start::Origin;
use crate::error::Error;
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::FAR_LIMIT;
use crate::verify::{Check, Precision};

/// Up to this many variables, the factor has room for all of them from the start.
const FULL_CAPACITY: usize = 2048;

/// The dual method takes up to this many variables, or up to the second count if most constraints
/// are rows. A held bound costs it as much as a row does, and costs the other methods nothing.
const DUAL_SIZES: [usize; 2] = [24, 100];

/// Rounds in a row that may bring no progress. After half of them the factor is rebuilt.
const MAX_IDLE_ROUNDS: usize = 8;
const MAX_LIGHTENINGS: usize = 3;

/// A first answer whose error is over this share of the default tolerance is worth improving.
const COMFORTABLE: f64 = 1e-3;

#[derive(Default)]
pub(crate) struct ActiveSet<T> {
    face: Face<T>,
    factor: Updated<T>,
    block: Block<T>,
    dual: Dual<T>,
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
        self.dual.forget();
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
        self.face.reserve(problem);
        self.margins.reset(problem, &self.face);
        if suits_dual((n, m)) {
            self.dual.reserve((n, m));
        }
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
        let handed_over = match self.try_dual(task) {
            Break(status) => return Ok(status),
            Continue(handed_over) => handed_over,
        };
        let Break(mut status) = self.run(task, handed_over);
        if matches!(status, Status::IterationLimit | Status::TimeLimit | Status::Interrupted) {
            self.face.write_point(task.point);
            status = if task.offer(Precision::Working).passed() { Status::Optimal } else { status };
        }
        self.same_matrices = true;
        self.factored &= matches!(status, Status::Optimal | Status::Infeasible);
        Ok(status)
    }

    /// Runs the dual method if it suits. Returns whether it left a working set to go on from.
    fn try_dual(&mut self, task: &mut Task<T>) -> ControlFlow<Status, bool> {
        let (problem, convexity) = (task.problem, task.convexity);
        if !suits_dual(problem.shape()) {
            return Continue(false);
        }
        let singular = convexity.shape == Shape::Semidefinite && task.start.origin == Origin::Cold;
        let l = match (convexity.factor(), problem.hessian.as_matrix()) {
            (Some(l), _) => l,
            (None, Some(p))
                if singular && dual::factor_shifted(p, &problem.q, &mut self.block.l) =>
            {
                &self.block.l
            }
            _ => return Continue(false),
        };
        self.factored = false;
        self.dual.solve(task, l, self.cap, |task| offer(task, false).is_break())?;
        Continue(!singular)
    }

    /// Each round finds the optimal face, and offers its minimiser. A definite problem needs more
    /// than one only to mend rounding errors.
    fn run(&mut self, task: &mut Task<T>, handed_over: bool) -> ControlFlow<Status, Infallible> {
        let problem = task.problem;
        self.start(task, handed_over)?;
        let (proximal, mut history) = (!self.face.weight.is_empty(), History::default());
        loop {
            let Self { face, factor, margins, path, excused, cap, .. } = self;
            let changes =
                Homotopy { task, face, factor, margins, current: path, excused, cap: *cap }
                    .follow()?;
            self.face.write_point(task.point);
            let check = offer(task, history.idle > 0 || (history.best.is_some() && !proximal))?;

            history.record(&check);
            if history.idle > 0 {
                self.refine_last_digits(task)?;
                if check.excess.primal.max(check.excess.dual) > T::one() {
                    self.margins.tighten();
                }
            }
            if history.idle == MAX_IDLE_ROUNDS / 2 && !std::mem::replace(&mut history.rebuilt, true)
            {
                self.build(task);
            }
            if history.idle == MAX_IDLE_ROUNDS {
                task.seek_conflict()?;
                task.seek_ray()?;
                return Break(Status::Inaccurate);
            }
            task.monitor.tick(self.cap, || (check.objective.as_f64(), check.residuals.as_f64()))?;

            let creeps = proximal && self.face.recentre(task)? && changes == 0;
            let convex = !matches!(task.convexity.shape, Shape::NotConvex { .. });
            if creeps && convex && history.lightenings < MAX_LIGHTENINGS {
                self.face.lighten(task);
                self.build(task);
                (history.lightenings, history.idle) = (history.lightenings + 1, 0);
            }
            self.face.refresh(problem);
            self.face.correct(problem, &mut self.factor);
            self.face.correct(problem, &mut self.factor);
        }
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
    fn start(&mut self, task: &mut Task<T>, handed_over: bool) -> ControlFlow<Status> {
        let (problem, n) = (task.problem, task.problem.num_variables());
        let resumed = self.same_matrices && task.start.origin == Origin::LastSolve;
        self.factored &= resumed && !self.factor.is_worn(n);
        if !self.factored {
            self.face.reset(problem);
            self.face.choose_metric(task);
            self.guess(task, handed_over);
        }
        self.margins.reset(problem, &self.face);
        self.conform(problem);
        let (x, centre) = (&self.face.value[..self.face.centre.len()], &mut self.face.centre);
        centre.copy_from_slice(x);

        let blocked =
            problem.hessian.as_matrix().filter(|_| self.face.weight.is_empty() && !handed_over);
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
            self.face.write_point(task.point);
            offer(task, false)?;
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

    /// Takes what the dual method left, or else the caller's start. Without either, a singular
    /// problem starts with its variables at their bounds, where most of them will end, and a
    /// definite one with all of them free.
    fn guess(&mut self, task: &Task<T>, handed_over: bool) {
        let (problem, n) = (task.problem, task.problem.num_variables());
        if handed_over {
            self.face.activity[..n].copy_from_slice(&task.point.active_bounds);
            self.face.activity[n..].copy_from_slice(&task.point.active_rows);
        } else if let Some(activity) = task.start.activity() {
            self.face.activity.copy_from_slice(activity);
            task.start.point().inspect(|x| self.face.value[..n].copy_from_slice(x));
        } else if task.convexity.shape != Shape::Definite || problem.hessian.as_matrix().is_none() {
            for (j, activity) in self.face.activity[..n].iter_mut().enumerate() {
                let (below, above) = (problem.lower[j].abs(), problem.upper[j].abs());
                if below.min(above) < T::of(FAR_LIMIT) {
                    *activity = if below <= above { Activity::Lower } else { Activity::Upper };
                }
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

fn suits_dual((n, m): (usize, usize)) -> bool {
    n <= DUAL_SIZES[usize::from(2 * m >= n)]
}

/// Offers `task.point`. Unless the method has `settled`, a first answer that passes only narrowly
/// is kept and improved.
fn offer<T: Scalar>(task: &mut Task<T>, settled: bool) -> ControlFlow<Status, Check<T>> {
    let second = task.has_optimum();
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

/// What the rounds have achieved so far.
#[derive(Default)]
struct History<T> {
    /// The least error and the least objective.
    best: Option<(T, T)>,
    idle: usize,
    rebuilt: bool,
    lightenings: usize,
}

impl<T: Scalar> History<T> {
    fn record(&mut self, check: &Check<T>) {
        let (error, lowest) = self.best.unwrap_or((T::infinity(), T::infinity()));
        let descended = lowest - check.objective > T::epsilon().sqrt() * check.objective.abs();
        self.idle = if check.worst() < T::of(0.5) * error || descended { 0 } else { self.idle + 1 };
        self.best = Some((error.min(check.worst()), lowest.min(check.objective)));
    }
}
