//! Runs a solve from start to finish, and keeps what the next one can reuse.

mod auxiliary;
mod policy;

use std::any::Any;

use crate::api::{Activity, Criterion, Residuals, Solution, Status};
use crate::api::{Backend, Settings};
use crate::backend::active::ActiveSet;
use crate::backend::context::Task;
use crate::backend::convexity::{Convexity, Shape};
use crate::backend::decomposition;
use crate::backend::interior::InteriorPoint;
use crate::backend::monitor::{Callback, Monitor};
use crate::backend::start::{Origin, Start};
use crate::error::Error;
use crate::linalg;
use crate::linalg::matrix::Matrix;
use crate::problem::Problem;
use crate::problem::hessian::{Hessian, Structure};
use crate::problem::operator::Operator;
use crate::scalar::Scalar;
use crate::verify::Point;
use crate::verify::{Check, Precision, Verifier};

#[derive(Default)]
pub(crate) struct Engine<T> {
    pub start: Start<T>,
    role: Role,
    convexity: Convexity<T>,
    /// Examines a new P, so that the old one's factor survives a rejection.
    candidate: Convexity<T>,
    verifier: Verifier<T>,
    point: Point<T>,
    best: Point<T>,
    interior: InteriorPoint<T>,
    active: ActiveSet<T>,
    active_has_room: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Role {
    #[default]
    OneSolve,
    ManySolves,
    /// Solves an [auxiliary](crate::driver::auxiliary) problem, and so poses none of its own.
    Auxiliary,
}

/// The arguments of one solve.
pub(crate) struct Job<'a, 'c, T> {
    pub(crate) engine: &'a mut Engine<T>,
    pub(crate) problem: &'a Problem<T>,
    pub(crate) settings: &'a Settings,
    pub(crate) callback: Callback<'c>,
    pub(crate) solution: &'a mut Solution<T>,
}

impl<T: Scalar> Job<'_, '_, T> {
    /// Runs the job. The back ends are compiled once for `f64`, in this crate. Their `f32` copy is
    /// compiled only by a caller that uses it.
    pub(crate) fn run(self) -> Result<(), Error> {
        #[inline(never)]
        fn run_f64(job: Job<'_, '_, f64>) -> Result<(), Error> {
            job.execute()
        }
        if const { size_of::<T>() != size_of::<f64>() } {
            return self.execute();
        }
        let Self { engine, problem, settings, callback, solution } = self;
        let engine = (engine as &mut dyn Any).downcast_mut();
        let problem = (problem as &dyn Any).downcast_ref();
        let solution = (solution as &mut dyn Any).downcast_mut();
        let (Some(engine), Some(problem), Some(solution)) = (engine, problem, solution) else {
            unreachable!("f64 is the only scalar of its size")
        };
        run_f64(Job { engine, problem, settings, callback, solution })
    }

    fn execute(self) -> Result<(), Error> {
        let Self { engine, problem, settings, callback, solution } = self;
        settings.validate()?;
        let mut monitor = Monitor::start(settings, callback);
        engine.solve(problem, settings, &mut monitor, solution)?;
        if engine.role == Role::ManySolves && solution.status == Status::Optimal {
            engine.start.set_solution(solution);
        }
        (solution.backend, solution.iterations) = (monitor.backend, monitor.iterations);
        solution.time = monitor.elapsed();
        Ok(())
    }
}

impl<T: Scalar> Engine<T> {
    pub fn for_one_solve() -> Self {
        Self::default()
    }

    pub fn for_many_solves(problem: &Problem<T>) -> Self {
        Self { start: Start::with_room_for(problem), role: Role::ManySolves, ..Self::default() }
    }

    /// Solves `problem` with the back end that `monitor` says is running.
    pub fn solve_auxiliary(
        problem: &Problem<T>,
        settings: &Settings,
        monitor: &mut Monitor,
    ) -> (Status, Point<T>) {
        let mut engine = Self { role: Role::Auxiliary, ..Self::default() };
        engine.point.reset(problem);
        let found = engine.convexity.examine(&problem.hessian, settings);
        let found = found.and_then(|()| {
            engine.run_backends(problem, settings, monitor, (monitor.backend, None))
        });
        (found.map_or(Status::Inaccurate, |(status, _)| status), engine.point)
    }

    pub fn note_new_rows(&mut self) {
        self.verifier.units.forget();
        self.interior.note_new_matrices();
        self.active.note_new_matrices();
    }

    /// Accepts a new P if `examine` finds it convex, and otherwise changes nothing.
    pub fn admit_hessian(
        &mut self,
        settings: &Settings,
        examine: impl FnOnce(&mut Convexity<T>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.candidate.forget();
        examine(&mut self.candidate)?;
        self.candidate.require(settings)?;
        std::mem::swap(&mut self.convexity, &mut self.candidate);
        self.note_new_rows();
        Ok(())
    }

    fn solve(
        &mut self,
        problem: &Problem<T>,
        settings: &Settings,
        monitor: &mut Monitor,
        solution: &mut Solution<T>,
    ) -> Result<(), Error> {
        let operator = match &problem.hessian.0 {
            Structure::Operator(operator) => Some(&**operator),
            _ => None,
        };
        let decompose = settings.backend == Backend::Decomposition
            || (settings.backend == Backend::Auto
                && operator.is_some()
                && decomposition::accepts(problem));
        if let Some(operator) = operator.filter(|_| !decompose) {
            let formed = Problem { hessian: form(operator, settings)?, ..problem.clone() };
            return self.solve(&formed, &settings.clone().assume_convex(true), monitor, solution);
        }

        // The active set needs to know whether P is definite even if convexity is assumed.
        let medium = problem.num_variables() <= policy::MEDIUM;
        if !settings.assume_convex
            || settings.backend == Backend::ActiveSet
            || (settings.backend == Backend::Auto && medium)
        {
            self.convexity.examine(&problem.hessian, settings)?;
        }
        self.convexity.require(settings)?;
        solution.convexity_checked =
            !settings.assume_convex && self.convexity.shape != Shape::Unknown;
        solution.criterion = Criterion::of::<T>(settings);
        let backends = match settings.backend {
            _ if decompose => (Backend::Decomposition, None),
            Backend::Auto => {
                policy::choose(problem, self.convexity.shape, self.start.origin != Origin::Cold)
            }
            named => (named, None),
        };
        monitor.backend = backends.0;
        if self.role == Role::ManySolves {
            self.reserve(problem, settings, backends.0);
        }

        self.point.exchange(solution);
        self.point.reset(problem);
        if let Some(k) = problem.crossed_limit() {
            *self.point.activity(k) = Activity::Both;
            (solution.status, solution.objective, solution.residuals) =
                (Status::Infeasible, T::infinity(), Residuals::default());
        } else if decompose {
            self.decompose(problem, settings, monitor, solution)?;
        } else {
            let (status, check) = self.run_backends(problem, settings, monitor, backends)?;
            (solution.status, solution.objective, solution.residuals) =
                (status, check.objective, check.residuals);
        }
        self.point.exchange(solution);
        Ok(())
    }

    /// Decomposition has a test of its own. Tolerances that the caller gave are checked after it.
    fn decompose(
        &mut self,
        problem: &Problem<T>,
        settings: &Settings,
        monitor: &mut Monitor,
        solution: &mut Solution<T>,
    ) -> Result<(), Error> {
        // The gap is a sum of many violations, each times a variable.
        const VIOLATION_SHARE: f64 = 1e-3;
        let (criterion, mut own) = (solution.criterion, settings.clone());
        if let Criterion::Residuals { eps_abs, eps_rel } = criterion {
            own.violation_tolerance = VIOLATION_SHARE * eps_abs.max(eps_rel);
        }
        self.point.exchange(solution);
        decomposition::solve(problem, &own, self.start.point(), monitor, solution)?;
        self.point.exchange(solution);
        if matches!(criterion, Criterion::Residuals { .. })
            && matches!(solution.status, Status::Optimal | Status::Inaccurate)
        {
            let check = self.verifier.check(problem, criterion, &self.point, Precision::Working);
            solution.status = if check.passed() { Status::Optimal } else { Status::Inaccurate };
            (solution.criterion, solution.residuals) = (criterion, check.residuals);
        }
        self.point.read_activity(problem, solution.status);
        Ok(())
    }

    fn run_backends(
        &mut self,
        problem: &Problem<T>,
        settings: &Settings,
        monitor: &mut Monitor,
        (first, second): (Backend, Option<Backend>),
    ) -> Result<(Status, Check<T>), Error> {
        let original = self.role != Role::Auxiliary;
        let mut task = Task {
            problem,
            settings,
            criterion: Criterion::of::<T>(settings),
            convexity: &self.convexity,
            start: &self.start,
            monitor,
            verifier: &mut self.verifier,
            point: &mut self.point,
            best: &mut self.best,
            best_check: None,
            may_be_infeasible: original,
            may_be_unbounded: original && self.convexity.shape != Shape::Definite,
        };
        let mut run = |task: &mut Task<T>, backend: Backend| {
            task.monitor.backend = backend;
            if backend == Backend::ActiveSet {
                return self.active.solve(task);
            }
            self.active.note_new_matrices();
            self.interior.solve(task)
        };
        let may_be_unbounded = task.may_be_unbounded;
        let falls_short = |task: &mut Task<T>, status: Status| {
            let own_cap = status == Status::IterationLimit && settings.max_iterations.is_none();
            (task.may_be_infeasible, task.may_be_unbounded) = (original, may_be_unbounded);
            (status == Status::Inaccurate || own_cap) && !task.has_optimum()
        };
        let cold = Start::default();
        let handover;
        let mut status = run(&mut task, first)?;
        // The interior point has already gone on from a cold start.
        if first == Backend::ActiveSet
            && task.start.origin != Origin::Cold
            && falls_short(&mut task, status)
        {
            task.start = &cold;
            task.point.reset(problem);
            status = run(&mut task, first)?;
        }
        if let Some(second) = second.filter(|_| falls_short(&mut task, status)) {
            task.fall_back(status);
            let near = task.best_check.is_some_and(|check| check.worst().is_finite());
            handover = if near { Start::from_point(task.point) } else { Start::default() };
            task.start = &handover;
            status = run(&mut task, second).unwrap_or(status);
            // An interior point drifts far along directions in which the optimum is not unique.
            if near && second == Backend::ActiveSet && falls_short(&mut task, status) {
                task.start = &cold;
                task.point.reset(problem);
                status = run(&mut task, second).unwrap_or(status);
            }
        }
        if !matches!(status, Status::Optimal | Status::Infeasible | Status::Unbounded) {
            status = task.fall_back(status);
        }
        let check = task.best_check.unwrap_or_else(|| task.check(Precision::Working));
        Ok((status, check))
    }

    /// Allocates now what only some later solve might need.
    fn reserve(&mut self, problem: &Problem<T>, settings: &Settings, backend: Backend) {
        if self.best.x.len() != problem.num_variables() {
            linalg::dense::warm_up::<T>();
            self.best.reset(problem);
            self.verifier.reserve(problem);
            if problem.hessian.as_matrix().is_some_and(|p| p.as_dense().is_some()) {
                self.candidate.reserve(problem.num_variables());
            }
        }
        let fits = || settings.check_memory::<T>(backend, ActiveSet::storage(problem)).is_ok();
        if backend == Backend::ActiveSet && !self.active_has_room && fits() {
            self.active.note_new_matrices();
            self.active.reserve(problem);
            self.active_has_room = true;
        }
    }
}

/// The operator's whole matrix, for a back end that needs one.
fn form<T: Scalar>(operator: &dyn Operator<T>, settings: &Settings) -> Result<Hessian<T>, Error> {
    let n = operator.dim();
    settings.check_memory::<T>(settings.backend, 2.0 * (n as f64).powi(2))?;
    let (all, mut values): (Vec<usize>, _) = ((0..n).collect(), vec![T::zero(); n * n]);
    operator.block(&all, &all, &mut values);
    let mut hessian = Hessian::new(Matrix::dense(n, n, values));
    hessian.validate(n)?;
    Ok(hessian)
}
