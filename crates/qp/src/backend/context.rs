//! What a back end is given, and how it hands in answers.

use std::ops::ControlFlow::{self, Break, Continue};

use super::convexity::{Convexity, Shape};
use super::kkt::Caller;
use super::monitor::{Monitor, Stop};
use super::scaling::Scaling;
use super::start::{Origin, Start};
use crate::api::{Activity, Criterion, Settings, Solution};
use crate::error::Error;
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::GROWTH;
use crate::verify::{Check, Evaluation, Judgement, Point, Precision, Verdict, Verifier};

/// Solves another problem under the same monitor. The driver supplies it, so that no back end needs
/// to know the driver.
pub(crate) type Subsolver<T> =
    fn(&Problem<T>, &Settings, &mut Monitor) -> Result<Solution<T>, Error>;

#[derive(Clone, Copy)]
pub(crate) struct Subsolvers<T> {
    /// For the problems of [`certificates`](super::certificates). `None` within one of those.
    pub auxiliary: Option<Subsolver<T>>,
    /// For a part of the problem, in double precision.
    pub part: Subsolver<f64>,
}

/// The memory that all back ends share, and the record of one solve.
#[derive(Default)]
pub(crate) struct Workspace<T> {
    /// The candidate that is being written.
    candidate: Point<T>,
    scaling: Scaling<T>,
    verifier: Verifier<T>,
    /// The back ends' own residuals, for refinement.
    evaluation: Evaluation<T>,
    /// The best candidate so far, and what the verifier said of it.
    best: Point<T>,
    best_judged: Option<Judgement<T>>,
    verdict: Option<Verdict<T>>,
    scratch: Vec<T>,
    reserved: bool,
}

/// A back end writes a candidate to `point` and offers it. It has no other way to reach a verdict.
pub(crate) struct Context<'a, 'c, T> {
    pub problem: &'a Problem<T>,
    pub settings: &'a Settings,
    criterion: Criterion,
    pub convexity: &'a Convexity<T>,
    pub start: &'a Start<T>,
    pub monitor: &'a mut Monitor<'c>,
    pub scaling: &'a mut Scaling<T>,
    pub point: &'a mut Point<T>,
    /// The [cost](super::Method::cost_in_products) of a method that takes over if this one gives up.
    pub fallback_cost: Option<f64>,
    /// Whether the driver will correct a point that falls short for lack of digits.
    pub has_correction: bool,
    /// The residuals of the point that was last refined.
    pub evaluation: &'a mut Evaluation<T>,
    pub verifier: &'a mut Verifier<T>,
    pub subsolvers: Subsolvers<T>,
    /// Whether the auxiliary problems for infeasibility and for a ray have been tried, or are needless.
    pub(super) sought: [bool; 2],
    pub(super) scratch: &'a mut Vec<T>,
    best: &'a mut Point<T>,
    best_judged: &'a mut Option<Judgement<T>>,
    verdict: &'a mut Option<Verdict<T>>,
}

impl<T: Scalar> Workspace<T> {
    pub fn note_new_matrices(&mut self) {
        self.scaling.forget();
        self.verifier.note_new_matrices();
    }

    pub fn reserve(&mut self, problem: &Problem<T>) {
        self.reserved = true;
        self.candidate.reset(problem);
        self.best.reset(problem);
        self.scaling.of(problem);
        self.verifier.reserve(problem, &self.candidate);
        self.evaluation.reserve(problem);
        self.scratch.reserve(problem.lower.len());
    }

    /// Begins a solve.
    pub fn clear(&mut self) {
        (self.best_judged, self.verdict) = (None, None);
    }

    pub fn has_verdict(&self) -> bool {
        self.verdict.is_some()
    }

    pub fn has_candidate(&self) -> bool {
        self.best_judged.is_some()
    }

    /// The best candidate so far, unless it is of no use.
    pub fn best(&self) -> Option<&Point<T>> {
        self.best_judged.is_some_and(|best| best.accuracy.is_finite()).then_some(&self.best)
    }

    pub fn context<'a, 'c>(
        &'a mut self,
        (problem, settings, criterion): (&'a Problem<T>, &'a Settings, Criterion),
        convexity: &'a Convexity<T>,
        start: &'a Start<T>,
        monitor: &'a mut Monitor<'c>,
        subsolvers: Subsolvers<T>,
    ) -> Context<'a, 'c, T> {
        let Self {
            candidate: point,
            scaling,
            verifier,
            evaluation,
            best,
            best_judged,
            verdict,
            scratch,
            ..
        } = self;
        point.reset(problem);
        Context {
            problem,
            settings,
            criterion,
            convexity,
            start,
            monitor,
            scaling,
            point,
            fallback_cost: None,
            has_correction: false,
            evaluation,
            verifier,
            subsolvers,
            sought: [false; 2],
            scratch,
            best,
            best_judged,
            verdict,
        }
    }

    /// Ends a solve, with the verdict if there is one and otherwise with the best candidate.
    pub fn write(&mut self, stop: Stop, solution: &mut Solution<T>) {
        if let Some(verdict) = self.verdict {
            verdict.write(solution);
        } else if let Some(best @ Judgement { check, .. }) = self.best_judged {
            (solution.status, solution.accuracy) = (stop.status(), best.accuracy);
            (solution.objective, solution.residuals) = (check.objective, check.residuals);
        }
        // The solution's own vectors take the place of these, and must have as much room.
        self.best.exchange(solution);
        if self.reserved && self.best.x.len() != self.candidate.x.len() {
            self.best.copy_from(&self.candidate);
        }
    }
}

impl<'c, T: Scalar> Context<'_, 'c, T> {
    pub fn caller(&mut self) -> Caller<'_, 'c, T> {
        (self.problem, self.settings, self.monitor)
    }

    pub fn criterion(&self) -> Criterion {
        self.criterion
    }

    /// Whether the caller's own tolerances apply, and ask for no more than they say.
    pub fn has_user_tolerance(&self) -> bool {
        matches!(self.criterion(), Criterion::Residuals { .. })
    }

    /// Whether some candidate has passed, though a better one may be worth a little more work.
    pub fn has_verdict(&self) -> bool {
        self.verdict.is_some()
    }

    /// Judges `point` as an optimum. By default the caller is owed working accuracy, so a point that
    /// only meets the tolerance is kept with its verdict, and the method may go on.
    pub fn offer(&mut self, precision: Precision) -> ControlFlow<Stop, Check<T>> {
        self.point.enforce_signs_and_bounds(self.problem);
        let judged = self.verifier.judge(self.problem, self.point, self.criterion, precision);
        self.record(judged)
    }

    /// Offers `point` with the back end's own Px + q, and a bound on each entry's error.
    pub fn offer_audited(&mut self, audit: [&[T]; 2]) -> ControlFlow<Stop, Check<T>> {
        let judged = self.verifier.judge_audited(self.problem, self.point, self.criterion, audit);
        self.record(judged)
    }

    fn record(&mut self, new: Judgement<T>) -> ControlFlow<Stop, Check<T>> {
        let better = self.best_judged.is_none_or(|best| match (new.verdict, best.verdict) {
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
        self.sought[0] |= new.check.excess.primal <= T::one();
        self.sought[1] |= new.check.excess.dual.max(new.check.excess.gap) <= T::one();
        if better {
            self.best.copy_from(self.point);
            (*self.best_judged, *self.verdict) = (Some(new), new.verdict);
        }
        let is_final = new.verdict.is_some() && new.over_rounding <= T::one();
        if is_final { Break(Stop::Finished) } else { Continue(new.check) }
    }

    /// Writes the best candidate so far to `point`, and returns its check.
    pub fn write_best(&mut self) -> Option<Check<T>> {
        let best = self.best_judged.filter(|best| best.accuracy.is_finite())?;
        self.point.copy_from(self.best);
        Some(best.check)
    }

    /// Discards the best candidate, and any verdict on it.
    pub fn forget_best(&mut self) {
        (*self.best_judged, *self.verdict) = (None, None);
    }

    /// Ends the solve with the certificate in `point`.
    pub(super) fn accept(&mut self, verdict: Verdict<T>) -> ControlFlow<Stop> {
        self.best.copy_from(self.point);
        (*self.best_judged, *self.verdict) = (None, Some(verdict));
        Break(Stop::Finished)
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
