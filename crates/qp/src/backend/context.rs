//! A method's inputs, and the calls by which it offers candidates to the verifier.

use std::ops::ControlFlow::{self, Break, Continue};

use super::convexity::{Convexity, Shape};
use super::kkt::Caller;
use super::monitor::{Monitor, Stop};
use super::scaling::Scaling;
use super::start::{Origin, Start};
use crate::api::{Activity, Criterion, Settings, Solution};
use crate::cost;
use crate::error::Error;
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{GROWTH, near_certificate, same_objective};
use crate::verify::{Check, Evaluation, Judgement, Point, Precision, Ray, Verdict, Verifier};

/// Solves a part of the problem from a start, in double precision. The driver supplies it, so that no
/// method needs to know the driver.
pub(crate) type PartSolver =
    fn(&Problem, &Settings, Start<f64>, &mut Monitor) -> Result<Solution, Error>;

/// What the driver decides for one attempt.
#[derive(Clone, Copy)]
pub(crate) struct Inputs<'a, T> {
    pub problem: &'a Problem<T>,
    pub settings: &'a Settings,
    pub criterion: Criterion,
    /// A proof that the optimum is no less than this ends the solve.
    pub cutoff: T,
    pub convexity: &'a Convexity<T>,
    pub start: &'a Start<T>,
    /// Whether the method stopped earlier in this solve, and is to go on from there.
    pub resumes: bool,
    /// Whether the last attempt, in this solve or the one before, was this method's too.
    pub ran_last: bool,
    /// Whether the driver will correct a point that lacks digits.
    pub has_correction: bool,
    pub solve_part: PartSolver,
}

/// The best that the methods have offered in one solve.
#[derive(Default)]
pub(crate) struct Record<T> {
    point: Point<T>,
    judged: Option<Judgement<T>>,
    verdict: Option<Verdict<T>>,
    /// The objective of a point that passed, and that a correction then did not confirm.
    refuted: Option<T>,
    /// The proof of a ray that still needs a feasible point.
    pub ray: Option<Ray<T>>,
    /// Whether it is still worth seeking a certificate of each kind.
    pub may_be_infeasible: bool,
    pub may_be_unbounded: bool,
    /// The relative error under which a guess at a certificate is refined.
    pub(super) refinable_error: T,
}

impl<T: Scalar> Record<T> {
    pub fn has_verdict(&self) -> bool {
        self.verdict.is_some()
    }

    /// Whether it has a verdict that more work would not improve.
    fn is_final(&self) -> bool {
        self.has_verdict() && self.over_rounding() <= T::one()
    }

    /// How many times its rounding the best point errs, if it has passed. Otherwise zero.
    pub fn over_rounding(&self) -> T {
        self.judged.map_or(T::zero(), |best| best.over_rounding)
    }

    pub fn has_candidate(&self) -> bool {
        self.judged.is_some()
    }

    /// The best candidate so far and its check, unless it is of no use.
    pub fn best(&self) -> Option<(&Point<T>, Check<T>)> {
        self.judged.filter(|best| best.accuracy.is_finite()).map(|best| (&self.point, best.check))
    }

    /// Discards the best candidate. No point with its objective will pass again, short of working accuracy.
    pub fn refute_best(&mut self) {
        self.refuted = self.judged.map(|best| best.check.objective);
        self.forget_best();
    }

    /// Keeps the best candidate without its verdict.
    pub fn withdraw_verdict(&mut self) {
        self.verdict = None;
    }

    /// Discards the best candidate, and any verdict on it.
    pub fn forget_best(&mut self) {
        (self.judged, self.verdict) = (None, None);
    }
}

/// The memory that all methods share, and the record of one solve.
#[derive(Default)]
pub(crate) struct Workspace<T> {
    /// The candidate that is being written.
    candidate: Point<T>,
    scaling: Scaling<T>,
    verifier: Verifier<T>,
    /// The methods' own residuals, for refinement.
    evaluation: Evaluation<T>,
    pub record: Record<T>,
    scratch: Vec<T>,
    reserved: bool,
}

/// A method writes a candidate to `point` and offers it. It has no other way to reach a verdict.
pub(crate) struct Context<'a, 'c, T> {
    // These are the [`Inputs`].
    pub problem: &'a Problem<T>,
    pub settings: &'a Settings,
    pub criterion: Criterion,
    pub cutoff: T,
    pub convexity: &'a Convexity<T>,
    pub start: &'a Start<T>,
    pub resumes: bool,
    ran_last: bool,
    pub has_correction: bool,
    solve_part: PartSolver,

    pub monitor: &'a mut Monitor<'c>,
    pub scaling: &'a mut Scaling<T>,
    pub point: &'a mut Point<T>,
    /// The residuals of the point that was last refined.
    pub evaluation: &'a mut Evaluation<T>,
    pub verifier: &'a mut Verifier<T>,
    pub record: &'a mut Record<T>,
    pub(super) scratch: &'a mut Vec<T>,
    /// Whether memory was reserved, so that the solve should not allocate.
    pub(super) reserved: bool,
}

impl<T: Scalar> Workspace<T> {
    pub fn note_new_matrices(&mut self) {
        self.scaling.forget();
        self.verifier.note_new_matrices();
    }

    pub fn reserve(&mut self, problem: &Problem<T>) {
        self.reserved = true;
        self.candidate.reset(problem);
        self.record.point.reset(problem);
        self.scaling.of(problem);
        self.verifier.reserve(problem, &self.candidate);
        self.evaluation.reserve(problem);
        self.scratch.reserve(problem.lower.len());
    }

    /// Begins a solve, in which the driver may or may not seek certificates.
    pub fn clear(&mut self, problem: &Problem<T>, seeks_certificates: bool) {
        self.candidate.reset(problem);
        self.record.forget_best();
        self.record.refuted = None;
        self.record.refinable_error = near_certificate();
        self.record.may_be_infeasible = seeks_certificates;
        self.record.may_be_unbounded = seeks_certificates;
    }

    pub fn context<'a, 'c>(
        &'a mut self,
        inputs: Inputs<'a, T>,
        monitor: &'a mut Monitor<'c>,
    ) -> Context<'a, 'c, T> {
        Context {
            problem: inputs.problem,
            settings: inputs.settings,
            criterion: inputs.criterion,
            cutoff: inputs.cutoff,
            convexity: inputs.convexity,
            start: inputs.start,
            resumes: inputs.resumes,
            ran_last: inputs.ran_last,
            has_correction: inputs.has_correction,
            solve_part: inputs.solve_part,
            monitor,
            scaling: &mut self.scaling,
            point: &mut self.candidate,
            evaluation: &mut self.evaluation,
            verifier: &mut self.verifier,
            record: &mut self.record,
            scratch: &mut self.scratch,
            reserved: self.reserved,
        }
    }

    /// Ends a solve, with the verdict if there is one and otherwise with the best candidate.
    pub fn write(&mut self, stop: Stop, solution: &mut Solution<T>) {
        let Record { point, judged, verdict, .. } = &mut self.record;
        if let Some(verdict) = verdict {
            verdict.write(solution);
        } else if let Some(Judgement { check, accuracy, criterion, .. }) = *judged {
            (solution.status, solution.accuracy) = (stop.status(), accuracy);
            (solution.objective, solution.residuals) = (check.objective, check.residuals);
            (solution.criterion, solution.conflict) = (criterion, None);
        }
        // The solution's own vectors take the place of these, and must have as much room.
        point.exchange(solution);
        if self.reserved && point.x.len() != self.candidate.x.len() {
            point.copy_from(&self.candidate);
        }
    }
}

impl<'c, T: Scalar> Context<'_, 'c, T> {
    pub fn caller(&mut self) -> Caller<'_, 'c, T> {
        (self.problem, self.settings, self.monitor)
    }

    /// Solves a `part` of the problem with at most this much work, as one iteration of the running attempt.
    /// `None` if no back end can take it.
    pub fn solve_part(
        &mut self,
        part: &Problem,
        settings: &Settings,
        start: Start<f64>,
        most_work: f64,
    ) -> ControlFlow<Stop, Option<Solution>> {
        let settings = &Settings { max_iterations: None, time_limit: None, ..settings.clone() };
        let can_stop = self.monitor.can_be_stopped();
        let poll = &mut |_: &_| self.monitor.poll().map_break(drop);
        let mut monitor = Monitor::start(settings, if can_stop { Some(poll) } else { None });
        monitor.ceiling = most_work;
        let found = (self.solve_part)(part, settings, start, &mut monitor);
        self.monitor.work += monitor.work;
        self.monitor.poll()?;
        Continue(found.ok())
    }

    /// Whether the start is this method's own last solution, so that its factors still apply.
    pub fn follows_own_solution(&self) -> bool {
        self.ran_last && self.start.origin == Origin::LastSolve
    }

    /// Whether the caller set tolerances on the residuals, so that working accuracy is not needed.
    pub fn has_user_tolerance(&self) -> bool {
        matches!(self.criterion, Criterion::Residuals { .. })
    }

    /// Whether some candidate has passed, though a better one may be worth a little more work.
    pub fn has_verdict(&self) -> bool {
        self.record.has_verdict()
    }

    /// Judges `point` as an optimum. The default test aims at working accuracy, so a point that
    /// only meets the tolerance is kept with its verdict, and the method may go on.
    pub fn offer(&mut self, precision: Precision) -> ControlFlow<Stop, Check<T>> {
        self.point.enforce_signs_and_bounds(self.problem);
        // Midway through a solve w can be far from Vᵀx, and the objective would not be that of x.
        if self.monitor.stopped().is_some() {
            self.problem.hessian.write_w(&self.point.x, &mut self.point.w);
        }
        let judged = self.verifier.judge(self.problem, self.point, self.criterion, precision);
        self.keep_if_better(judged)
    }

    /// Offers `point` with the method's own Px + q, and a bound on each entry's error.
    pub fn offer_audited(&mut self, audit: [&[T]; 2]) -> ControlFlow<Stop, Check<T>> {
        let judged = self.verifier.judge_audited(self.problem, self.point, self.criterion, audit);
        self.keep_if_better(judged)
    }

    fn keep_if_better(&mut self, mut new: Judgement<T>) -> ControlFlow<Stop, Check<T>> {
        let is_refuted =
            self.record.refuted.is_some_and(|f| same_objective(f, new.check.objective));
        new.verdict.take_if(|_| is_refuted && new.over_rounding > T::one());
        // A judgement takes a few products, and tens of operations on each constraint.
        let constraints = self.problem.lower.len() as f64;
        self.monitor.work +=
            20.0 * (cost::CALL + cost::ELEMENT * constraints) + 3.0 * self.problem.a.product_cost();
        let better = self.record.judged.is_none_or(|best| match (new.verdict, best.verdict) {
            (Some(_), Some(_)) => new.over_rounding < best.over_rounding,
            (Some(_), None) => true,
            (None, Some(_)) => false,
            // A caller who cuts a solve short will act on the point, so feasibility comes first.
            (None, None) if self.monitor.stopped().is_some() => {
                let [new, best] = [new, best].map(|judged| judged.check.residuals.primal);
                new < best || best.is_nan()
            }
            (None, None) => new.is_better_than(&best),
        });
        // No certificate can contradict a point that meets that side of the criterion.
        let Check { excess, objective, residuals } = new.check;
        self.record.may_be_infeasible &= !(excess.primal <= T::one());
        self.record.may_be_unbounded &= !(excess.dual.max(excess.gap) <= T::one());
        if better {
            self.record.point.copy_from(self.point);
            (self.record.judged, self.record.verdict) = (Some(new), new.verdict);
        }
        self.monitor.report(|| (objective.as_f64(), residuals.as_f64()));
        if self.record.is_final() { Break(Stop::Finished) } else { Continue(new.check) }
    }

    /// Writes the best candidate so far to `point`, and returns its check.
    pub fn write_best(&mut self) -> Option<Check<T>> {
        let (best, check) = self.record.best()?;
        self.point.copy_from(best);
        Some(check)
    }

    /// Ends the solve with the certificate in `point`.
    pub fn accept(&mut self, verdict: Verdict<T>) -> ControlFlow<Stop> {
        self.record.point.copy_from(self.point);
        (self.record.judged, self.record.verdict) = (None, Some(verdict));
        self.monitor.report(|| verdict.state());
        Break(Stop::Finished)
    }

    /// Ends the solve if the multipliers of `point` prove that the optimum is not under the cutoff.
    pub fn offer_bound(&mut self) -> ControlFlow<Stop> {
        let proved =
            self.verifier.judge_bound(self.problem, self.point, self.criterion, self.cutoff);
        proved.map_or(Continue(()), |verdict| self.accept(verdict))
    }

    /// Ends the solve if some lower limit exceeds its upper one.
    pub fn offer_crossed_limits(&mut self) -> ControlFlow<Stop> {
        let Some((verdict, k)) = Verdict::of_crossed_limits(self.problem, self.criterion) else {
            return Continue(());
        };
        *self.point.activity(k) = Activity::Both;
        self.accept(verdict)
    }

    /// Writes the start to `point`, and returns false if there is none. Where the optimum is not
    /// unique a proximal method ends near its start, so an entry far beyond the data's scale, which
    /// would cost the answer its digits, is left out.
    pub fn write_start(&mut self) -> bool {
        let given = self.start.write_point(self.problem, self.point);
        if self.start.origin == Origin::Point && self.convexity.shape != Shape::Definite {
            let scaling = self.scaling.of(self.problem);
            let far = scaling.magnitudes(self.problem).primal * T::of(GROWTH * GROWTH);
            for (x, &size) in self.point.x.iter_mut().zip(&scaling.size) {
                *x = if x.abs() > far * size { T::zero() } else { *x };
            }
        }
        given
    }

    /// Offers the start itself, so that a solve never returns less than it was given.
    pub fn offer_start(&mut self) {
        if !self.start.write_point(self.problem, self.point) {
            self.point.reset(self.problem);
        }
        let _ = self.offer(Precision::Working);
    }
}
