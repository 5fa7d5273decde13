//! Traces a path from its first optimum, and has the verifier prove each segment.
//!
//! The [homotopy](crate::backend::active::pivoting) finds the next event, and pivots there until the
//! working set is optimal for a further stretch. Each breakpoint becomes the new origin of its lines, so
//! that a steep segment far from the start keeps its digits.

use std::convert::Infallible;
use std::ops::ControlFlow::{self, Break, Continue};

use super::attempts::Task;
use super::candidate::Candidate;
use super::{Driver, auxiliary};
use crate::api::{Activity, Backend, Criterion, Settings, Solution, Status};
use crate::backend::active::pivoting::{Event, Homotopy, Pivoting, Step, TIGHTENING, Tableau};
use crate::backend::monitor::Monitor;
use crate::backend::start::Start;
use crate::backend::{Context, Method, Stop};
use crate::error::Error;
use crate::problem::{Family, Problem};
use crate::tolerance::negligible_margin;
use crate::verify::{End, Point, Precision};

/// A path can have exponentially many pivots (Gärtner, Jaggi and Maria 2012), but usually has a few for
/// each constraint.
const PIVOTS_PER_CONSTRAINT: usize = 100;

/// The errors of a breakpoint pass on to the next. They are removed once they are this many times rounding.
const DRIFT: f64 = 16.0;

/// A slope under this share of the largest is taken for zero, since the error of an ill-conditioned basis
/// would otherwise give events at a distant t. If that was wrong the proof fails, and the segment is traced
/// again with a smaller share, so many times at most.
const LEAST_SLOPE: f64 = 1e-11;
const MAX_RESTARTS: i32 = 3;

/// Takes the segments of a path.
pub(crate) trait Segments {
    /// From `s` on, each entry of x, y and w has this value, slope and activity.
    fn begin(
        &mut self,
        s: f64,
        lines: impl Iterator<Item = (f64, f64, Activity)>,
    ) -> Result<(), Error>;

    /// The path is proved as far as `s`.
    fn extend(&mut self, s: f64);
}

/// How a path ended, and if it has no optimum from there on, the verdict at some later s.
pub(crate) type Outcome = (Status, Option<(f64, Solution)>);

/// A problem that moves along its family, with the driver that solves it.
pub(crate) struct Mover {
    pub problem: Problem,
    pub family: Family,
    settings: Settings,
    driver: Driver<f64>,
    is_convex: bool,
}

impl Mover {
    pub fn new(problem: Problem, family: Family, settings: Settings) -> Self {
        let driver = Driver { start: Start::with_room_for(&problem), ..Driver::default() };
        Self { problem, family, settings, driver, is_convex: false }
    }

    fn context<'a, 'c>(&'a mut self, monitor: &'a mut Monitor<'c>) -> Context<'a, 'c, f64> {
        let Self { problem, settings, driver, .. } = self;
        let criterion = Criterion::of::<f64>(settings);
        driver.context(Task { problem, settings, criterion, cutoff: f64::INFINITY }, monitor)
    }

    fn solve(&mut self, s: f64, monitor: &mut Monitor) -> Result<Solution, Error> {
        self.family.write(s, &mut self.problem);
        let mut found = Solution::default();
        self.driver.solve(&self.problem, &self.settings, monitor, &mut found)?;
        self.is_convex = found.convexity_checked;
        Ok(found)
    }

    /// The verdict that the workspace holds.
    fn take_verdict(&mut self) -> Solution {
        let (backend, convexity_checked) = (Backend::ActiveSet, self.is_convex);
        let mut found = Solution { backend, convexity_checked, ..Solution::default() };
        self.driver.workspace.write(Stop::Finished, &mut found);
        self.driver.workspace.clear(&self.problem, true);
        found
    }

    /// The solution at `s`. `guess` writes x, y, w and the activities, and the solve starts from there
    /// unless they are the answer.
    pub fn solve_from(
        &mut self,
        s: f64,
        guess: impl FnOnce(&mut Point<f64>),
    ) -> Result<Solution, Error> {
        self.family.write(s, &mut self.problem);
        self.driver.workspace.clear(&self.problem, true);
        let monitor = &mut Monitor::start(&self.settings, None);
        let context = &mut self.context(monitor);
        guess(context.point);
        context.complete_point();
        let _ = context.offer(Precision::Working);
        let mut found = if context.has_verdict() {
            self.take_verdict()
        } else {
            self.driver.start = Start::from_iterate(context.point);
            self.solve(s, monitor)?
        };
        monitor.write_counts(&mut found);
        Ok(found)
    }

    pub fn trace(
        &mut self,
        [start, end]: [f64; 2],
        monitor: &mut Monitor,
        segments: &mut impl Segments,
    ) -> Result<Outcome, Error> {
        let first = self.solve(start, monitor)?;
        if first.status != Status::Optimal {
            let is_proof = matches!(first.status, Status::Infeasible | Status::Unbounded);
            return Ok((first.status, is_proof.then_some((start, first))));
        }
        self.driver.start.set_solution(&first);
        self.driver.workspace.clear(&self.problem, true);
        monitor.begin(
            Candidate::Pivoting.attempt::<f64>(monitor.purpose, Backend::ActiveSet),
            f64::INFINITY,
        );
        let (mut pivoting, mut systems) = (Pivoting::default(), Default::default());
        let (role, mut context) = (self.driver.role, self.context(monitor));
        let stop = pivoting.solve(&mut context, &mut systems)?;
        let _ = auxiliary::conclude_from_ray(&mut context, role);
        if !context.has_verdict() {
            return Ok((monitor.stopped().unwrap_or(stop).status(), None));
        }
        // A slope or a conflict near the tolerance can be proved although the first optimum passed.
        let found = self.take_verdict();
        if found.status != Status::Optimal {
            return Ok((found.status, Some((start, found))));
        }
        monitor.cap_iterations(1000 + PIVOTS_PER_CONSTRAINT * self.problem.lower.len());
        let (last, ends) = (end.min(self.family.crossing.max(start)), Default::default());
        let mut tracer = Tracer { mover: self, pivoting, monitor, s: start, last, ends };
        let Break(outcome) = tracer.run(segments);
        tracer.pivoting.take_refusal()?;
        match outcome? {
            (Status::Optimal, _) if last < end => {
                let beyond = end.min(last + last.abs().max(1.0));
                let found = self.solve(beyond, monitor)?;
                Ok((found.status, (found.status != Status::Optimal).then_some((beyond, found))))
            }
            outcome => Ok(outcome),
        }
    }
}

struct Tracer<'a, 'c> {
    mover: &'a mut Mover,
    pivoting: Pivoting<f64>,
    monitor: &'a mut Monitor<'c>,
    /// Where it is, and where it is to stop.
    s: f64,
    last: f64,
    /// The verifier's account of the segment's older end, and of its newer one.
    ends: [End; 2],
}

/// Whether the two ends will do, given whether the newer one has drifted since it was computed.
type Suffices = fn(&[End; 2], bool) -> bool;

type Flow<C = ()> = ControlFlow<Result<Outcome, Error>, C>;

fn unless_stopped<C>(flow: ControlFlow<Stop, C>) -> Flow<C> {
    flow.map_break(|stop| Ok((stop.status(), None)))
}

impl Tracer<'_, '_> {
    fn homotopy(&mut self) -> &mut Homotopy<f64> {
        &mut self.pivoting.homotopy
    }

    fn run(&mut self, segments: &mut impl Segments) -> Flow<Infallible> {
        self.set_out(0);
        let mut failures = 0;
        loop {
            if self.homotopy().tableau.has_lost_digits() {
                self.compute_slopes();
            }
            let (first, next) = (self.s, self.homotopy().next_event());
            let (event, distance) =
                (next.map(|next| next.0), next.map_or(self.last - first, |next| next.1));
            if distance > 0.0 || event.is_none() {
                if !self.follow_segment(distance, event, segments)? {
                    failures += 1;
                    self.restart(first, failures)?;
                    continue;
                } else if failures > 0 && self.s > first {
                    failures = 0;
                    self.homotopy().tableau.margin.base = negligible_margin();
                    self.homotopy().tableau.margin.slope = LEAST_SLOPE;
                }
            }
            self.pivot(event.map_or(Break(Ok((Status::Optimal, None))), Continue)?)?;
        }
    }

    /// Lets the data move, from a working set that is optimal here.
    fn set_out(&mut self, failures: i32) {
        let tableau = &mut self.pivoting.homotopy.tableau;
        tableau.margin.slope = LEAST_SLOPE * TIGHTENING.powi(failures);
        tableau.set_rates(&self.mover.problem, Some(&self.mover.family.rates));
        tableau.solve::<false>(&self.mover.problem);
        self.compute_slopes();
    }

    /// Computes them from nothing, since refining an old slope would leave a remnant where the new one is 0.
    fn compute_slopes(&mut self) {
        let tableau = &mut self.pivoting.homotopy.tableau;
        tableau.clear_basics::<true>();
        tableau.solve::<true>(&self.mover.problem);
        self.refresh_slopes();
    }

    fn refresh_slopes(&mut self) {
        self.pivoting.homotopy.tableau.solve::<true>(&self.mover.problem);
        self.pivoting.homotopy.aim_at(self.last - self.s);
    }

    /// Goes back to `s`, where the last proof ended, solves that problem afresh, and looks for smaller events.
    fn restart(&mut self, s: f64, failures: i32) -> Flow {
        self.s = s;
        self.mover.family.write(s, &mut self.mover.problem);
        let (mut context, homotopy) =
            (self.mover.context(self.monitor), &mut self.pivoting.homotopy);
        homotopy.tableau.clear_basics::<false>();
        unless_stopped(homotopy.refactor(&mut context))?;
        let Break(stop) = self.pivoting.reoptimise(&mut context);
        if failures > MAX_RESTARTS || context.record.best().is_none_or(|(_, check)| !check.passed())
        {
            return unless_stopped(Break(stop));
        }
        self.mover.driver.workspace.clear(&self.mover.problem, true);
        self.set_out(failures);
        Continue(())
    }

    /// Goes this far, to `event` or else to the last s. Returns whether the verifier proved the segment.
    fn follow_segment(
        &mut self,
        distance: f64,
        event: Option<Event>,
        segments: &mut impl Segments,
    ) -> Flow<bool> {
        let first = self.s;
        // Unless the pivots have made it jump, the last segment's end serves for this one too.
        // A start is not recomputed for drift alone: that could take it past the event that led to it.
        let is_start: Suffices = |[_, new], _| new.is_optimal();
        if self.homotopy().tableau.has_moved && !self.prove(None, is_start) {
            return Continue(false);
        }
        segments
            .begin(first, self.homotopy().tableau.lines())
            .map_or_else(|error| Break(Err(error)), Continue)?;
        segments.extend(first);
        self.ends.swap(0, 1);
        if distance.is_infinite() {
            self.s = distance;
            self.mover.family.write(self.s, &mut self.mover.problem);
        } else {
            self.advance(distance, event, first);
        }
        let is_end: Suffices = |[old, new], has_drifted| old.joins(new) && !has_drifted;
        let is_proved = self.prove(event.map(|event| (event, first)), is_end);
        self.homotopy().tableau.has_moved = false;
        if is_proved {
            segments.extend(self.s);
        }
        Continue(is_proved)
    }

    fn advance(&mut self, distance: f64, event: Option<Event>, first: f64) {
        self.s =
            if event.is_some() { (self.s + distance).max(first).min(self.last) } else { self.last };
        self.mover.family.write(self.s, &mut self.mover.problem);
        let homotopy = &mut self.pivoting.homotopy;
        homotopy.rebase(&self.mover.problem, distance);
        event.inspect(|&event| homotopy.close_gap(event));
    }

    /// Judges the solution as the newer end, until the ends `suffice`. At infinity that is the slope. It is
    /// judged as it stands, then recomputed, and then refined with compensation. After each of those, a Newton step
    /// on s takes it back to its `event`, but not to before the segment's first s.
    fn prove(&mut self, event: Option<(Event, f64)>, suffice: Suffices) -> bool {
        let is_slope = self.s.is_infinite();
        let write = if is_slope { Tableau::write::<true> } else { Tableau::write::<false> };
        for recomputed in [None, Some(Precision::Working), Some(Precision::Compensated)] {
            let (mut context, tableau) =
                (self.mover.context(self.monitor), &mut self.pivoting.homotopy.tableau);
            match recomputed {
                Some(Precision::Working) if is_slope => tableau.solve::<true>(context.problem),
                Some(Precision::Working) => {
                    tableau.solve::<false>(context.problem);
                    self.refresh_slopes();
                }
                Some(Precision::Compensated) => {
                    write(tableau, context.point);
                    self.pivoting.refine(&mut context);
                    self.pivoting.homotopy.tableau.take_refined(context.point, context.evaluation);
                }
                None => {}
            }
            if let Some((event, first)) = event.filter(|_| recomputed.is_some()) {
                let correction = self.homotopy().distance_to(event);
                self.advance(correction.max(first - self.s), Some(event), first);
            }
            let Context { problem, point, verifier, criterion, .. } =
                self.mover.context(self.monitor);
            if !(is_slope && recomputed == Some(Precision::Compensated)) {
                write(&self.pivoting.homotopy.tableau, point);
            }
            point.enforce_signs_and_bounds(problem);
            let judged = verifier.judge_end(
                problem,
                point,
                (criterion, recomputed.unwrap_or_default()),
                &mut self.ends[1],
            );
            // A limit that is reached here has no multiplier until the next segment, so its error shows no other way.
            let reaching = event.and_then(|(event, _)| self.homotopy().reaching_limit(event));
            let is_short = reaching.is_some_and(|k| !self.ends[1].is_at_limit(k));
            let has_drifted = match recomputed {
                None => is_short || judged.over_rounding > DRIFT,
                Some(Precision::Working) => is_short,
                Some(Precision::Compensated) => false,
            };
            if suffice(&self.ends, has_drifted) {
                return true;
            }
        }
        false
    }

    /// Passes an event, unless its column proves that there is no optimum beyond it.
    fn pivot(&mut self, event: Event) -> Flow {
        let homotopy = &mut self.pivoting.homotopy;
        self.monitor.report(|| homotopy.state());
        unless_stopped(self.monitor.tick(homotopy.take_work()))?;
        let step = unless_stopped(homotopy.step(&mut self.mover.context(self.monitor), event))?;
        if step == Step::Taken {
            return Continue(());
        }
        let beyond = self.last.min(self.s + homotopy.distance_to_matter(event).max(self.s.abs()));
        self.mover.family.write(beyond, &mut self.mover.problem);
        let (role, mut context) = (self.mover.driver.role, self.mover.context(self.monitor));
        let _ = if step == Step::Ray { context.offer_ray() } else { context.offer_farkas() };
        let _ = auxiliary::conclude_from_ray(&mut context, role);
        if context.has_verdict() {
            let found = self.mover.take_verdict();
            return Break(Ok((found.status, Some((beyond, found)))));
        }
        self.mover.family.write(self.s, &mut self.mover.problem);
        unless_stopped(homotopy.step_regardless(&mut self.mover.context(self.monitor), event))
    }
}
