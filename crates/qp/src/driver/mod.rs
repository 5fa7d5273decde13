//! Runs a solve from start to finish, and keeps what the next one can reuse.

mod attempts;
mod auxiliary;
mod candidate;
mod correction;
mod drift;
mod policy;
mod presolve;
mod single;
mod trace;

use std::marker::PhantomData;

use attempts::Task;
use candidate::Candidate;
use policy::{Past, Plan};
use presolve::Presolve;
pub(crate) use trace::{Mover, Segments};

use crate::api::{Backend, Ending, Purpose, Settings, Solution, Status};
use crate::backend::convexity::Convexity;
use crate::backend::kkt::Systems;
use crate::backend::monitor::{Callback, Monitor};
use crate::backend::start::{Origin, Start};
use crate::backend::{Method, Stop, Workspace};
use crate::cost;
use crate::error::Error;
use crate::linalg;
use crate::linalg::edit::Edit;
use crate::problem::Problem;
use crate::problem::hessian::Hessian;
use crate::scalar::{PerScalar, Scalar};
use crate::verify::Precision;

#[derive(Default)]
pub(crate) struct Driver<T> {
    pub start: Start<T>,
    pub cutoff: Option<T>,
    /// The start that one attempt hands to the next.
    handed: Start<T>,
    role: Role,
    convexity: Convexity<T>,
    /// Examines a new P, so that the old one's factor survives a rejection.
    candidate: Convexity<T>,
    workspace: Workspace<T>,
    systems: Systems<T>,
    /// The method of each candidate that has run, and the one that ran last.
    methods: [Option<Box<dyn Method<T>>>; Candidate::ALL.len()],
    last: Option<Candidate>,
    /// As in [`Past`].
    proven: Option<(Candidate, f64)>,
    /// Whether variables have come or gone since the last solve, which the dense factors do not survive.
    has_new_variables: bool,
    has_memory: bool,
    /// Whether to allocate for later solves too. That would be wasted on a shape that changes.
    reserves: bool,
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
    /// Whether its answer is only a step of a method, whose own answer will be checked for drift.
    is_step: bool,
}

impl Default for Role {
    fn default() -> Self {
        Self {
            repeated: false,
            presolve: Presolve::IfItPays,
            corrects: true,
            poses_auxiliaries: true,
            is_step: false,
        }
    }
}

/// A whole solve. The methods are compiled for `f64` once, in this crate, and for `f32` only by a caller
/// that uses it.
struct Solve<'a, 'c>(PhantomData<&'a mut Monitor<'c>>);

impl<'a, 'c> PerScalar for Solve<'a, 'c> {
    type Input<T: Scalar> =
        (&'a mut Driver<T>, &'a Problem<T>, &'a Settings, &'a mut Monitor<'c>, &'a mut Solution<T>);
    type Output = Result<(), Error>;

    #[inline(never)]
    fn double((driver, problem, settings, monitor, solution): Self::Input<f64>) -> Self::Output {
        driver.solve(problem, settings, monitor, solution)
    }

    #[inline]
    fn single((driver, problem, settings, monitor, solution): Self::Input<f32>) -> Self::Output {
        driver.solve(problem, settings, monitor, solution)?;
        single::confirm(problem, settings, monitor, solution)
    }
}

impl<T: Scalar> Driver<T> {
    pub fn for_many_solves(problem: &Problem<T>) -> Self {
        let role = Role { repeated: true, presolve: Presolve::Never, ..Role::default() };
        let [start, handed] = [problem; 2].map(Start::with_room_for);
        Self { start, handed, role, reserves: true, ..Self::default() }
    }

    fn in_role(role: Role) -> Self {
        Self { role, ..Self::default() }
    }

    /// Solves `problem` into `solution`.
    pub fn run(
        &mut self,
        problem: &Problem<T>,
        settings: &Settings,
        callback: Callback,
        solution: &mut Solution<T>,
    ) -> Result<(), Error> {
        settings.validate()?;
        let mut monitor = Monitor::start(settings, callback);
        monitor.attempts = std::mem::take(&mut solution.attempts);
        monitor.attempts.clear();
        monitor.attempts.reserve(if self.role.repeated { Candidate::ALL.len() } else { 0 });
        let outcome = T::dispatch::<Solve>((self, problem, settings, &mut monitor, solution));
        monitor.write_counts(solution);
        outcome
    }

    pub fn note_new_matrices(&mut self) {
        self.workspace.note_new_matrices();
        self.systems.note_new_matrices();
        self.methods.iter_mut().flatten().for_each(|method| method.note_new_matrices());
    }

    /// Accepts a new P if it is convex, and otherwise changes nothing. It may be the old one with new variables
    /// after its first `kept`.
    pub fn admit_hessian(
        &mut self,
        hessian: &Hessian<T>,
        kept: Option<usize>,
        settings: &Settings,
    ) -> Result<(), Error> {
        self.candidate.forget();
        if let Some(order) = kept {
            self.candidate.extend(hessian, &self.convexity, order, settings)?;
        }
        let unlimited = Settings { time_limit: None, ..settings.clone() };
        self.candidate.examine(hessian, settings, &mut Monitor::start(&unlimited, None))?;
        self.candidate.require(settings)?;
        std::mem::swap(&mut self.convexity, &mut self.candidate);
        Ok(())
    }

    /// Leaves it to the next solve to examine P.
    pub fn forget_convexity(&mut self) {
        self.convexity.forget();
    }

    /// Follows an edit of the constraints, which `problem` has had.
    pub fn note_edit(&mut self, problem: &Problem<T>, edit: &Edit) {
        self.has_new_variables |= self.start.num_variables() != problem.num_variables();
        self.start.edit(problem, edit);
        self.workspace.note_new_matrices();
        self.systems.note_new_shape();
        self.methods.iter_mut().flatten().for_each(|method| method.note_edit(problem, edit));
        (self.has_memory, self.reserves) = (false, false);
    }

    /// Takes a start that was saved when `problem` had no more rows.
    pub fn start_from(&mut self, start: &Start<T>, problem: &Problem<T>) {
        self.start.copy_from(start, problem);
        self.last = None;
    }

    /// A driver that goes on as this one would. It analyses a sparse pattern again if it needs to.
    pub fn duplicate(&self) -> Self {
        Self {
            start: self.start.clone(),
            cutoff: self.cutoff,
            role: self.role,
            convexity: self.convexity.clone(),
            methods: self.methods.each_ref().map(|method| method.as_ref()?.duplicate()),
            systems: self.systems.duplicate(),
            last: self.last,
            proven: self.proven,
            has_new_variables: self.has_new_variables,
            ..Self::default()
        }
    }

    fn solve(
        &mut self,
        problem: &Problem<T>,
        settings: &Settings,
        monitor: &mut Monitor,
        solution: &mut Solution<T>,
    ) -> Result<(), Error> {
        if self.role.presolve == Presolve::IfItPays
            && let Some(sparse) = presolve::in_sparse_storage(problem)
        {
            return self.solve(&sparse, settings, monitor, solution);
        }
        if policy::needs_shape(problem, settings) {
            self.convexity.examine(&problem.hessian, settings, monitor)?;
        }
        let convex = self.convexity.require_within_limits(problem, settings, monitor)?;
        let mut plan = self.plan(problem, settings);
        let (cutoff, first) =
            (self.cutoff.unwrap_or(T::infinity()), plan.backend(settings.backend));
        let task = Task { problem, settings, criterion: plan.criterion, cutoff };
        if !self.has_memory {
            problem.claim_working_memory(first)?;
            // Every product with an operator allocates, so reserving for one would gain nothing.
            if self.reserves && !problem.hessian.is_operator() {
                self.reserve(task);
            }
            self.has_memory = true;
        }

        self.workspace.clear(problem, self.role.poses_auxiliaries);
        let (mut stop, mut stored) = (Stop::Finished, None);
        if self.try_presolved(task, plan.least_work(), monitor) {
            plan = self.plan(problem, settings);
        }
        if !self.workspace.record.has_verdict() {
            stop = self.follow(plan, task, monitor, &mut stored)?;
        }
        // A limit may have cut short the correction that was to confirm the verdict.
        if monitor.stopped().is_some()
            && correction::is_inconclusive(&mut self.context(task, monitor))
        {
            self.workspace.record.withdraw_verdict();
        }
        let record = &self.workspace.record;
        // A first-order method's point is feasible, which matters most if a limit has cut the solve short.
        let is_beaten =
            record.has_verdict() || (record.has_candidate() && monitor.stopped().is_some());
        if let Some(found) = stored.filter(|_| !is_beaten) {
            *solution = found;
        } else {
            // A product with an operator can take longer than the caller was willing to wait.
            if !(record.has_verdict() || (problem.hessian.is_operator() && record.has_candidate()))
            {
                self.context(task, monitor).offer_start();
            }
            self.workspace.write(monitor.stopped().unwrap_or(stop), solution);
            solution.convexity_checked = convex;
        }
        let mut own = monitor.attempts.iter().filter(|attempt| attempt.purpose == monitor.purpose);
        solution.backend = own
            .rfind(|attempt| attempt.ending != Ending::Refused)
            .map_or(first, |last| last.backend);
        self.has_new_variables = false;
        if self.role.repeated && solution.status == Status::Optimal {
            self.start.set_solution(solution);
        }
        Ok(())
    }

    /// Solves a problem that the caller did not pose.
    fn solve_derived(
        &mut self,
        problem: &Problem<T>,
        settings: &Settings,
        purpose: Purpose,
        monitor: &mut Monitor,
    ) -> Result<Solution<T>, Error> {
        let (outer, mut solution) = (monitor.purpose, Solution::default());
        // Whatever serves an auxiliary problem keeps that problem's purpose.
        monitor.purpose = if outer == Purpose::Solve { purpose } else { outer };
        monitor.work += 500.0 * cost::CALL;
        let outcome = self.solve(problem, settings, monitor, &mut solution);
        monitor.purpose = outer;
        outcome.map(|()| solution)
    }

    fn plan(&self, problem: &Problem<T>, settings: &Settings) -> Plan {
        let past = Past {
            keeps_factors: self.role.repeated && !self.has_new_variables,
            last: self.last.filter(|_| self.start.origin == Origin::LastSolve),
            proven: self.proven.filter(|_| self.role.repeated),
            direct: self.systems.known_form(problem),
        };
        Plan::new(problem, settings, &self.convexity, &self.start, past)
    }

    /// Allocates now what the later solves of a sequence are likely to need.
    fn reserve(&mut self, Task { problem, settings, .. }: Task<T>) {
        linalg::dense::warm_up::<T>();
        self.candidate.reserve_like(&self.convexity);
        self.workspace.reserve(problem);
        for candidate in self.plan(problem, settings).likely(problem, settings, &mut self.systems) {
            self.methods[candidate as usize]
                .get_or_insert_with(|| candidate.method())
                .reserve(problem, settings);
            if candidate.is_direct() {
                let _ = self.systems.direct(problem, settings).map(|kkt| kkt.reserve_refinement());
            }
        }
    }

    /// Solves what presolve leaves, and offers the restored answer. Returns whether that was an optimum
    /// that fell short, which is then the start for the whole problem.
    fn try_presolved(&mut self, task: Task<T>, least_work: f64, monitor: &mut Monitor) -> bool {
        let Task { problem, settings, .. } = task;
        // Presolve would hide the equalities that decomposition looks for.
        let is_declined = self.role.presolve == Presolve::IfItPays
            && (!settings.presolve
                || settings.backend == Backend::Decomposition
                || least_work < presolve::WORTHWHILE);
        let when = if is_declined { Presolve::Never } else { self.role.presolve };
        let Some(presolved) = presolve::presolve(problem, when) else { return false };
        let mut driver = Self::in_role(Role { presolve: Presolve::Never, ..self.role });
        driver.convexity = self.convexity.of_part(&problem.hessian, &presolved.problem.hessian);
        let Ok(found) =
            driver.solve_derived(&presolved.problem, settings, monitor.purpose, monitor)
        else {
            return false;
        };
        drop(driver);

        let (role, mut context) = (self.role, self.context(task, monitor));
        presolved.restore(problem, &found, context.point);
        let _ = match found.status {
            Status::Infeasible => context.offer_farkas(),
            Status::Unbounded => context.offer_ray(),
            _ => context.offer(Precision::Working).map_continue(drop),
        };
        // Along a chain of forcing rows, the restored multipliers can grow from row to row.
        if found.status == Status::Optimal
            && (!context.has_verdict() || drift::multipliers_have_drifted(&mut context))
        {
            let _ = attempts::recover(&mut context, role);
        }
        let _ = auxiliary::conclude_from_ray(&mut context, role);
        let record = &self.workspace.record;
        let best =
            record.best().filter(|_| found.status == Status::Optimal && !record.has_verdict());
        best.map(|(best, _)| self.start.set_iterate(best)).is_some()
    }

    /// The estimated work of the cheapest way to solve `problem` from no start.
    pub fn estimate(problem: &Problem<T>, settings: &Settings) -> f64 {
        let mut driver = Self::default();
        let first =
            driver.plan(problem, settings).next(problem, &mut driver.systems, [0.0, f64::INFINITY]);
        first.map_or(f64::INFINITY, |turn| turn.estimate)
    }
}

/// Solves a problem in double precision, from code that is compiled for either.
#[inline(never)]
fn solve_in_double(
    problem: &Problem,
    settings: &Settings,
    mut driver: Driver<f64>,
    purpose: Purpose,
    monitor: &mut Monitor,
) -> Result<Solution, Error> {
    driver.solve_derived(problem, settings, purpose, monitor)
}

fn solve_part(
    problem: &Problem,
    settings: &Settings,
    start: Start<f64>,
    monitor: &mut Monitor,
) -> Result<Solution, Error> {
    let role = Role { is_step: true, ..Role::default() };
    solve_in_double(
        problem,
        settings,
        Driver { start, ..Driver::in_role(role) },
        Purpose::Feasibility,
        monitor,
    )
}
