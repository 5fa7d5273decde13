//! Runs a solve from start to finish, and keeps what the next one can reuse.

mod correction;
mod drift;
mod policy;
mod presolve;
mod single;

use std::any::Any;
use std::ops::ControlFlow;

use drift::Drift;
use policy::{Plan, StartFrom};
use presolve::Presolve;

use crate::api::{Backend, Settings, Solution, Status};
use crate::backend::convexity::Convexity;
use crate::backend::monitor::{Callback, Monitor};
use crate::backend::start::{Origin, Start};
use crate::backend::{Context, Method, Stop, Subsolvers, Workspace};
use crate::error::Error;
use crate::linalg;
use crate::linalg::matrix::Matrix;
use crate::problem::Problem;
use crate::problem::hessian::Hessian;
use crate::problem::hessian::Operator;
use crate::scalar::Scalar;
use crate::verify::Precision;

#[derive(Default)]
pub(crate) struct Driver<T> {
    pub start: Start<T>,
    role: Role,
    convexity: Convexity<T>,
    /// Examines a new P, so that the old one's factor survives a rejection.
    candidate: Convexity<T>,
    workspace: Workspace<T>,
    /// The methods that have run, and the one that ran last.
    methods: Vec<(Backend, Box<dyn Method<T>>)>,
    last: Option<Backend>,
}

/// What a driver may do besides running back ends. One that solves a derived problem may not derive
/// another of the same kind, which bounds the recursion.
#[derive(Clone, Copy)]
struct Role {
    /// Whether its problem is one of a sequence.
    repeated: bool,
    presolve: Presolve,
    corrects: bool,
    poses_auxiliaries: bool,
}

impl Default for Role {
    fn default() -> Self {
        Self {
            repeated: false,
            presolve: Presolve::IfItPays,
            corrects: true,
            poses_auxiliaries: true,
        }
    }
}

impl Role {
    fn subsolvers<T: Scalar>(self) -> Subsolvers<T> {
        let auxiliary = self.poses_auxiliaries.then_some(solve_auxiliary as _);
        Subsolvers { auxiliary, part: solve_part }
    }
}

impl<T: Scalar> Driver<T> {
    pub fn for_many_solves(problem: &Problem<T>) -> Self {
        let role = Role { repeated: true, presolve: Presolve::Never, ..Role::default() };
        Self { start: Start::with_room_for(problem), role, ..Self::default() }
    }

    /// Solves `problem` into `solution`. The back ends are compiled once for `f64`, in this crate.
    /// Their `f32` copy is compiled only by a caller that uses it.
    pub fn run(
        &mut self,
        problem: &Problem<T>,
        settings: &Settings,
        callback: Callback,
        solution: &mut Solution<T>,
    ) -> Result<(), Error> {
        settings.validate()?;
        let monitor = &mut Monitor::start(settings, callback);
        if const { size_of::<T>() != size_of::<f64>() } {
            self.solve(problem, settings, monitor, solution)?;
            return single::confirm_feasibility(problem, settings, monitor, solution);
        }
        let driver = (self as &mut dyn Any).downcast_mut();
        let problem = (problem as &dyn Any).downcast_ref();
        let solution = (solution as &mut dyn Any).downcast_mut();
        let (Some(driver), Some(problem), Some(solution)) = (driver, problem, solution) else {
            unreachable!("f64 is the only scalar of its size")
        };
        solve_f64(driver, problem, settings, monitor, solution)
    }

    pub fn note_new_matrices(&mut self) {
        self.workspace.note_new_matrices();
        self.methods.iter_mut().for_each(|(_, method)| method.note_new_matrices());
    }

    /// Accepts a new P if it is convex, and otherwise changes nothing.
    pub fn admit_hessian(
        &mut self,
        hessian: &Hessian<T>,
        settings: &Settings,
    ) -> Result<(), Error> {
        self.candidate.forget();
        let unlimited = Settings { time_limit: None, ..settings.clone() };
        self.candidate.examine(hessian, settings, &mut Monitor::start(&unlimited, None))?;
        self.candidate.require(settings)?;
        std::mem::swap(&mut self.convexity, &mut self.candidate);
        self.note_new_matrices();
        Ok(())
    }

    fn solve(
        &mut self,
        problem: &Problem<T>,
        settings: &Settings,
        monitor: &mut Monitor,
        solution: &mut Solution<T>,
    ) -> Result<(), Error> {
        if problem.hessian.is_operator() && !policy::takes_operator(problem, settings) {
            let formed = Problem {
                hessian: form(problem.hessian.as_operator(), settings)?,
                ..problem.clone()
            };
            return self.solve(&formed, &settings.clone().assume_convex(true), monitor, solution);
        }
        if self.role.presolve == Presolve::IfItPays
            && let Some(sparse) = policy::in_sparse_storage(problem)
        {
            return self.solve(&sparse, settings, monitor, solution);
        }
        if policy::needs_shape(problem, settings) {
            self.convexity.examine(&problem.hessian, settings, monitor)?;
        }
        let convex = self.convexity.require_within_limits(problem, settings, monitor)?;
        let repeated = self.role.repeated;
        let plan = policy::plan(problem, settings, self.convexity.shape, repeated);
        if repeated && self.last.is_none() {
            linalg::dense::warm_up::<T>();
            self.candidate.reserve_like(&self.convexity);
        }
        if self.last.is_none() {
            problem.claim_working_memory(plan[0].0)?;
            if repeated {
                self.workspace.reserve(problem);
            }
        }

        self.workspace.clear();
        monitor.backend = plan[0].0;
        let stop = match self.try_presolved(plan, problem, settings, monitor) {
            Some(stop) => stop,
            None => self.follow(plan, problem, settings, monitor)?,
        };
        solution.criterion = policy::criterion(problem, settings, plan);
        self.workspace.write(stop, solution);
        solution.convexity_checked = convex;
        (solution.backend, solution.iterations) = (monitor.backend, monitor.iterations);
        solution.time = monitor.elapsed();
        if repeated && solution.status == Status::Optimal {
            self.start.set_solution(solution);
        }
        Ok(())
    }

    /// Solves what presolve leaves, and offers the restored answer. `None` if the whole problem must
    /// still be solved, and then from that answer if it was an optimum.
    fn try_presolved(
        &mut self,
        plan: Plan,
        problem: &Problem<T>,
        settings: &Settings,
        monitor: &mut Monitor,
    ) -> Option<Stop> {
        let presolved = presolve::presolve(
            problem,
            policy::presolve(problem, settings, plan, self.role.presolve),
        )?;
        let role = Role { presolve: Presolve::Never, ..self.role };
        let (mut driver, mut found) = (Self { role, ..Self::default() }, Solution::default());
        driver.convexity = self.convexity.of_part(&problem.hessian, &presolved.problem.hessian);
        driver.solve(&presolved.problem, settings, monitor, &mut found).ok()?;
        drop(driver);

        let inputs = (problem, settings, policy::criterion(problem, settings, plan));
        let subsolvers = self.role.subsolvers();
        let mut context =
            self.workspace.context(inputs, &self.convexity, &self.start, monitor, subsolvers);
        presolved.restore(problem, &found, context.point);
        let _ = match found.status {
            Status::Infeasible => context.offer_farkas(),
            Status::Unbounded => context.offer_ray(),
            _ => context.offer(Precision::Working).map_continue(drop),
        };
        if found.status == Status::Optimal && self.role.corrects && !context.has_verdict() {
            let _ = correction::correct(&mut context, self.role);
        }
        if found.status == Status::Optimal && !self.workspace.has_verdict() {
            self.start = self.workspace.best().map(Start::from_point).unwrap_or_default();
        }
        self.workspace.has_verdict().then_some(Stop::Finished)
    }

    /// Makes the attempts of `plan` in turn. It fails only if none could take the problem.
    fn follow(
        &mut self,
        plan: Plan,
        problem: &Problem<T>,
        settings: &Settings,
        monitor: &mut Monitor,
    ) -> Result<Stop, Error> {
        let Self { start: given, role, convexity, workspace, methods, last, .. } = self;
        let subsolvers = role.subsolvers();
        let inputs = (problem, settings, policy::criterion(problem, settings, plan));
        let cold = Start::default();
        let _ =
            workspace.context(inputs, convexity, given, monitor, subsolvers).offer_crossed_limits();

        let (mut outcome, mut ran_cold) = (None, [Backend::Auto; policy::MAX_ATTEMPTS]);
        let mut fallback_cost = None;
        for (attempt, &(backend, from)) in plan.iter().enumerate() {
            if workspace.has_verdict() || monitor.poll().is_break() {
                break;
            }
            if from.is_needless(matches!(outcome, Some(Ok(_)))) {
                continue;
            }
            let best = workspace.best().filter(|_| from == StartFrom::Best).map(Start::from_point);
            let start = match from {
                StartFrom::Best | StartFrom::Cold => best.as_ref().unwrap_or(&cold),
                _ => &*given,
            };
            let place = methods.iter().position(|(name, _)| *name == backend);
            let place = place.unwrap_or_else(|| {
                let mut method = policy::method(backend);
                if role.repeated {
                    method.reserve(problem, settings);
                }
                methods.push((backend, method));
                methods.len() - 1
            });
            let method = &mut *methods[place].1;
            let is_cold = start.origin == Origin::Cold;
            if from.is_too_costly(|| *fallback_cost.insert(method.cost_in_products(problem)))
                || (is_cold && ran_cold.contains(&backend))
            {
                continue;
            }
            ran_cold[attempt] = if is_cold { backend } else { Backend::Auto };
            if last.replace(backend).is_some_and(|last| last != backend) {
                method.note_new_matrices();
            }
            let before = std::mem::replace(&mut monitor.backend, backend);
            let mut context = workspace.context(inputs, convexity, start, monitor, subsolvers);
            (context.fallback_cost, context.has_correction) = (fallback_cost, role.corrects);
            let found = method.solve(&mut context);
            // A factorisation that was denied its memory cannot take over from a later attempt.
            fallback_cost = fallback_cost.filter(|_| found.is_ok());
            let may_go_on = found.is_ok() && context.monitor.stopped().is_none();
            if may_go_on && policy::corrects(backend, fallback_cost) {
                let _ = recover(&mut context, *role);
            }
            match (found, &outcome) {
                (Err(_), Some(_)) => monitor.backend = before,
                (found, _) => outcome = Some(found),
            }
        }
        let stop = outcome.unwrap_or(Ok(Stop::Finished))?;

        // A product with an operator can take longer than the caller was willing to wait.
        let is_operator = problem.hessian.is_operator();
        if !(workspace.has_verdict() || (is_operator && workspace.has_candidate())) {
            workspace.context(inputs, convexity, given, monitor, subsolvers).offer_start();
        }
        Ok(monitor.stopped().unwrap_or(stop))
    }
}

/// Follows a method that has stopped with no verdict. If that is for lack of digits, a correction
/// supplies them. If it is for lack of an optimum, an auxiliary problem proves so.
fn recover<T: Scalar>(context: &mut Context<T>, role: Role) -> ControlFlow<Stop> {
    // A correction can drift too, so its result has the same check.
    for is_first in [true, false] {
        let drifted = if role.corrects { drift::undo(context)? } else { Drift::None };
        if context.has_verdict() || !role.corrects || (!is_first && matches!(drifted, Drift::None))
        {
            break;
        }
        let _ = correction::correct(context, role);
        if let (Drift::Usable(point), false) = (drifted, context.has_verdict()) {
            context.point.copy_from(&point);
            return context.offer(Precision::Compensated).map_continue(drop);
        }
    }
    if !context.has_verdict() {
        context.seek_farkas()?;
        context.seek_ray()?;
    }
    ControlFlow::Continue(())
}

#[inline(never)]
fn solve_f64(
    driver: &mut Driver<f64>,
    problem: &Problem,
    settings: &Settings,
    monitor: &mut Monitor,
    solution: &mut Solution,
) -> Result<(), Error> {
    driver.solve(problem, settings, monitor, solution)
}

#[inline(never)]
fn solve_part(
    problem: &Problem,
    settings: &Settings,
    monitor: &mut Monitor,
) -> Result<Solution, Error> {
    let mut solution = Solution::default();
    solve_f64(&mut Driver::default(), problem, settings, monitor, &mut solution).map(|()| solution)
}

fn solve_auxiliary<T: Scalar>(
    problem: &Problem<T>,
    settings: &Settings,
    monitor: &mut Monitor,
) -> Result<Solution<T>, Error> {
    let (mut driver, mut solution) = (Driver::default(), Solution::default());
    driver.role = Role { presolve: Presolve::Never, poses_auxiliaries: false, ..Role::default() };
    driver.solve(problem, settings, monitor, &mut solution).map(|()| solution)
}

/// The operator's whole matrix, for a back end that needs one.
fn form<T: Scalar>(operator: &dyn Operator<T>, settings: &Settings) -> Result<Hessian<T>, Error> {
    let n = operator.dim();
    settings.claim_memory::<T>(settings.backend, 2.0 * (n as f64).powi(2))?;
    let (all, mut values): (Vec<usize>, _) = ((0..n).collect(), vec![T::zero(); n * n]);
    operator.block(&all, &all, &mut values);
    let mut hessian = Hessian::new(Matrix::dense(n, n, values));
    hessian.validate(n)?;
    Ok(hessian)
}
