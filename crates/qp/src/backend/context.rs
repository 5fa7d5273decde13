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
use crate::tolerance::most_excused;
use crate::verify::{Check, Evaluation, Point, Precision, Verdict, Verifier};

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
    /// The best candidate so far, its check, and its error by which it is ranked.
    best: Point<T>,
    best_check: Option<(Check<T>, T)>,
    verdict: Option<Verdict<T>>,
    scratch: Vec<T>,
    reserved: bool,
}

/// A back end writes a candidate to `point` and offers it. It has no other way to reach a verdict.
pub(crate) struct Context<'a, 'c, T> {
    pub problem: &'a Problem<T>,
    pub settings: &'a Settings,
    pub convexity: &'a Convexity<T>,
    pub start: &'a Start<T>,
    pub monitor: &'a mut Monitor<'c>,
    pub scaling: &'a mut Scaling<T>,
    pub point: &'a mut Point<T>,
    /// The [cost](super::Method::cost_in_products) of a method that takes over if this one gives up.
    pub rival: Option<f64>,
    pub(super) verifier: &'a mut Verifier<T>,
    pub(super) subsolvers: Subsolvers<T>,
    /// Whether the auxiliary problems for infeasibility and for a ray have been tried.
    pub(super) sought: [bool; 2],
    pub(super) scratch: &'a mut Vec<T>,
    best: &'a mut Point<T>,
    best_check: &'a mut Option<(Check<T>, T)>,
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
        self.verifier.reserve(problem);
        self.scratch.reserve(problem.lower.len());
    }

    /// Begins a solve.
    pub fn clear(&mut self) {
        (self.best_check, self.verdict) = (None, None);
    }

    pub fn has_verdict(&self) -> bool {
        self.verdict.is_some()
    }

    pub fn has_candidate(&self) -> bool {
        self.best_check.is_some()
    }

    /// The best candidate so far, unless it is of no use.
    pub fn best(&self) -> Option<&Point<T>> {
        self.best_check.is_some_and(|(_, error)| error.is_finite()).then_some(&self.best)
    }

    pub fn context<'a, 'c>(
        &'a mut self,
        (problem, settings): (&'a Problem<T>, &'a Settings),
        convexity: &'a Convexity<T>,
        start: &'a Start<T>,
        monitor: &'a mut Monitor<'c>,
        subsolvers: Subsolvers<T>,
    ) -> Context<'a, 'c, T> {
        let Self {
            candidate: point, scaling, verifier, best, best_check, verdict, scratch, ..
        } = self;
        point.reset(problem);
        Context {
            problem,
            settings,
            convexity,
            start,
            monitor,
            scaling,
            point,
            rival: None,
            verifier,
            subsolvers,
            sought: [false; 2],
            scratch,
            best,
            best_check,
            verdict,
        }
    }

    /// Ends a solve, with the verdict if there is one and otherwise with the best candidate.
    pub fn write(&mut self, stop: Stop, solution: &mut Solution<T>) {
        let unproved =
            self.best_check.map(|(check, _)| (stop.status(), check.objective, check.residuals));
        if let Some(outcome) = self.verdict.map(Verdict::into_parts).or(unproved) {
            (solution.status, solution.objective, solution.residuals) = outcome;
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
        Criterion::of::<T>(self.settings)
    }

    /// Whether the caller's own tolerances apply, and ask for no more than they say.
    pub fn is_literal(&self) -> bool {
        matches!(self.criterion(), Criterion::Residuals { .. })
    }

    /// Whether some candidate has passed, though a better one may be worth a little more work.
    pub fn has_optimum(&self) -> bool {
        self.verdict.is_some()
    }

    /// The residuals of the point that was last offered or refined.
    pub fn evaluation(&self) -> &Evaluation<T> {
        &self.verifier.last
    }

    /// Judges `point` as an optimum. By default the caller is owed working accuracy, so a point that
    /// only meets the tolerance is kept with its verdict, and the method may go on.
    pub fn offer(&mut self, precision: Precision) -> ControlFlow<Stop, Check<T>> {
        self.point.enforce_signs_and_bounds(self.problem);
        let mut judged = self.verifier.check(self.problem, self.criterion(), self.point, precision);
        let excess = judged.0.excess;
        if excess.gap > T::one() && excess.primal.max(excess.dual) <= T::one() && self.is_literal()
        {
            judged = self.round_to_close_gap(judged);
        }
        // Multipliers that should all be zero only shrink, and never have a small relative error.
        if judged.1.is_none()
            && excess.primal <= T::one()
            && !self.is_literal()
            && self.verifier.gradient_vanishes(self.problem, self.point)
        {
            self.point.y.fill(T::zero());
            self.point.z.fill(T::zero());
            judged = self.verifier.check(self.problem, self.criterion(), self.point, precision);
        }
        let error = match judged.1 {
            Some(_) if self.is_literal() => T::zero(),
            Some(_) => self.verifier.distance_from_working_accuracy(self.problem, self.point),
            None => judged.0.worst(),
        };
        self.record(judged, error)
    }

    /// Judges `point` by LIBSVM's test or one that builds on it, given Px + q and an estimate of each
    /// entry's error.
    pub fn offer_audited(
        &mut self,
        criterion: Criterion,
        audit: [&[T]; 2],
    ) -> ControlFlow<Stop, Check<T>> {
        let judged = self.verifier.check_audited(self.problem, criterion, self.point, audit);
        self.record(judged, judged.0.worst())
    }

    fn record(
        &mut self,
        (check, verdict): (Check<T>, Option<Verdict<T>>),
        error: T,
    ) -> ControlFlow<Stop, Check<T>> {
        let better = self.best_check.is_none_or(|(best, least)| match (verdict, *self.verdict) {
            (Some(_), None) => true,
            (None, Some(_)) => false,
            // A caller who cuts a solve short will act on the point, so feasibility comes first.
            (None, None) if self.monitor.stopped().is_some() => {
                check.residuals.primal < best.residuals.primal || best.residuals.primal.is_nan()
            }
            _ => error < least,
        });
        if better {
            self.best.copy_from(self.point);
            (*self.best_check, *self.verdict) = (Some((check, error)), verdict);
        }
        if verdict.is_some() && error <= T::one() { Break(Stop::Finished) } else { Continue(check) }
    }

    /// Ends the solve with the certificate in `point`.
    pub(super) fn accept(&mut self, verdict: Verdict<T>) -> ControlFlow<Stop> {
        self.best.copy_from(self.point);
        *self.verdict = Some(verdict);
        Break(Stop::Finished)
    }

    /// Ends the solve if some lower limit exceeds its upper one.
    pub fn offer_crossed_limits(&mut self) -> ControlFlow<Stop> {
        let Some((verdict, k)) = Verdict::of_crossed_limits(self.problem) else {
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
            let far = scaling.magnitudes(self.problem).primal / most_excused::<T>();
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
