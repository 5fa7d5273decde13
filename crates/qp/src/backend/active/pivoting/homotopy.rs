//! The symmetric parametric principal pivoting method (Cottle 1972; Best 1996).
//!
//! As t grows, the working set stays optimal until some basic quantity reaches an end of its range. That is an
//! *event*, and a [pivot](super::pivot) there gives a working set that is optimal for a further stretch. Only
//! the quantities that are outside their ranges at the last t can have one, so those are kept in a list.

use super::tableau::Tableau;
use crate::api::Residuals;
use crate::backend::active::uneven;
use crate::cost;
use crate::linalg::{larger, simd};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::by_precision;

/// Each range is widened by the worst violation of its kind, and by about this share more.
const SPREAD: f64 = 0.1;
/// The count of coincidences reaches this only if rounding has long decided a third of the events.
const MOST_COINCIDENCES: usize = 100;

/// With no violation of its kind, it is widened by this share of their size, which still separates ties.
fn least_relaxation<T: Scalar>() -> T {
    by_precision(1e-6, 1e-3)
}

/// A basic quantity, and the end of its range that it reaches.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Event {
    pub(super) k: usize,
    pub(super) end: usize,
}

#[derive(Clone, Default)]
pub(crate) struct Homotopy<T> {
    pub tableau: Tableau<T>,
    pub(super) now: T,
    /// The last t, as the weights of a line's base and slope. They are 0 and 1 if it has no end.
    pub(super) end: [T; 2],
    /// The constraints whose basic quantity is outside its range at the last t.
    pub(super) listed: Vec<usize>,
    /// The quantities that might end a jump, each with its entry and its slack.
    pub(super) blocking: Vec<(Event, T, T)>,
    /// The relaxation of values and of multipliers at t = −1.
    widths: [T; 2],
    /// It rises by two with each event that coincides with the last, and falls by one with any other.
    coincidences: usize,
    /// The error that a column may have, and the steps so far.
    pub(super) most_error: T,
    pub(super) steps: usize,
}

impl<T: Scalar> Homotopy<T> {
    pub(super) fn reserve(&mut self, problem: &Problem<T>) {
        self.tableau.reserve(problem);
        self.blocking.reserve(problem.lower.len());
        self.listed.reserve(2 * super::basis::order(problem));
    }

    /// Whether every multiplier has the right sign at the last t.
    pub(super) fn is_dual_feasible(&self) -> bool {
        self.listed.iter().all(|&k| !self.tableau.states[k].is_held)
    }

    /// The objective at t = 0, the worst violation there and the worst multiplier of the wrong sign.
    pub fn state(&self) -> (f64, Residuals) {
        let Tableau { states, basis, variables, objective, .. } = &self.tableau;
        let mut worst = [T::zero(); 2];
        for &k in &self.listed {
            let (state, scale) = (&states[k], basis.scale[k]);
            let unit = if state.is_held == (k < *variables) { scale.recip() } else { scale };
            let kind = &mut worst[usize::from(state.is_held)];
            *kind = larger(*kind, unit * state.violation());
        }
        (objective.as_f64(), Residuals { primal: worst[0], dual: worst[1], gap: T::nan() }.as_f64())
    }

    /// Starts at t = 0, towards an `end` that may be infinite.
    pub fn aim_at(&mut self, end: T) {
        self.now = T::zero();
        self.end = if end.is_finite() { [T::one(), end] } else { [T::zero(), T::one()] };
        self.list_all();
    }

    /// Widens the ranges, so that the working set is optimal at t = −1, by amounts that vanish at t = 0.
    /// No two widen alike, so events do not coincide and no working set comes twice.
    pub(super) fn relax(&mut self) {
        self.aim_at(T::zero());
        (self.now, self.coincidences) = (-T::one(), 0);
        let states = &mut self.tableau.states;
        let mut worst = self.tableau.peaks.map(|peak| least_relaxation::<T>() * peak.base);
        for state in self.listed.iter().map(|&k| &states[k]) {
            let kind = &mut worst[usize::from(state.is_held)];
            *kind = larger(*kind, state.violation());
        }
        self.widths =
            [0, 1].map(|kind| if worst[kind] > T::zero() { worst[kind] } else { worst[1 - kind] });
        for (k, state) in states.iter_mut().enumerate().filter(|_| !self.listed.is_empty()) {
            let share = T::one() + T::of(SPREAD) * (T::of(0.5) + uneven::<T>(k + self.steps));
            let width = share * self.widths[usize::from(state.is_held)];
            (state.range[0].slope, state.range[1].slope) = (width, -width);
        }
    }

    /// Goes on to the first event of a relaxed problem. Only rounding can make one coincide with the last, and
    /// then its range is widened a little more, so that t keeps growing.
    pub(super) fn advance(&mut self) -> Option<Event> {
        let (mut event, mut t) = self.next_event()?;
        let coincides = t <= self.now * (T::one() - T::epsilon().sqrt());
        self.coincidences =
            if coincides { self.coincidences + 2 } else { self.coincidences.saturating_sub(1) };
        if coincides {
            self.close_gap(event);
            let state = &mut self.tableau.states[event.k];
            let width =
                T::of(SPREAD) * uneven::<T>(self.steps) * self.widths[usize::from(state.is_held)];
            state.range[event.end].slope += if event.end == 0 { width } else { -width };
            (event, t) = self.next_event()?;
        }
        self.now = t;
        Some(event)
    }

    /// Whether events keep coinciding, as they do on a basis that is nearly singular.
    pub(super) fn has_stalled(&self) -> bool {
        self.coincidences > MOST_COINCIDENCES
    }

    /// The violations at the last t that count as rounding, for values and for multipliers.
    pub(super) fn tolerances(&self) -> [T; 2] {
        self.tableau.tolerances().map(|line| self.end[0] * line.base + self.end[1] * line.slope)
    }

    pub(super) fn list_all(&mut self) {
        let (end, tolerances) = (self.end, self.tolerances());
        self.listed.clear();
        simd!(for (k, state) in self.tableau.states.iter_mut().enumerate() {
            state.is_listed = state.exit(end, tolerances).is_some();
            self.listed.extend(state.is_listed.then_some(k));
        });
    }

    /// The first event and its t. Of those that are due now, it takes the steepest after a
    /// pseudo-random weighting, which prevents cycling.
    pub fn next_event(&mut self) -> Option<(Event, T)> {
        let (now, last, tolerances) = (self.now, self.end, self.tolerances());
        let tied = self
            .tableau
            .tolerances()
            .map(|line| if now == T::zero() { line.base } else { T::zero() });
        let (mut first, mut least) = (None, (T::infinity(), T::zero()));
        let mut kept = 0;
        simd!(for at in 0..self.listed.len() {
            let k = self.listed[at];
            let state = &mut self.tableau.states[k];
            let exit = state.exit(last, tolerances);
            (state.is_listed, self.listed[kept]) = (exit.is_some(), k);
            let Some(end) = exit else { continue };
            kept += 1;
            let slack = state.slack(end);
            let key = match slack.at(now) > tied[usize::from(state.is_held)] {
                true => (larger(now, -slack.base / slack.slope), T::zero()),
                false => {
                    (now, slack.slope * (T::one() + uneven::<T>(k.wrapping_mul(self.steps + 1))))
                }
            };
            if key < least {
                (first, least) = (Some(Event { k, end }), key);
            }
        });
        self.listed.truncate(kept);
        self.tableau.basis.work += 10.0 * cost::ELEMENT * self.listed.len() as f64;
        first.map(|event| (event, least.0))
    }

    /// Makes this `t` the new zero. `problem` has the data there.
    pub fn rebase(&mut self, problem: &Problem<T>, t: T) {
        self.tableau.rebase(problem, t);
        self.end[1] -= self.end[0] * t;
    }

    /// The constraint that reaches a limit at `event`, unless that is where a multiplier reaches zero.
    pub fn reaching_limit(&self, Event { k, .. }: Event) -> Option<usize> {
        (!self.tableau.states[k].is_held).then_some(k)
    }

    /// How far t must move for the basic quantity of `event` to be at the end of its range.
    pub fn distance_to(&self, Event { k, end }: Event) -> T {
        let slack = self.tableau.states[k].slack(end);
        -slack.base / slack.slope
    }

    /// How far t must move past `event` for the violation to be as large as the quantities of its kind.
    pub fn distance_to_matter(&self, Event { k, end }: Event) -> T {
        let state = &self.tableau.states[k];
        let distance =
            -self.tableau.peaks[usize::from(state.is_held)].base / state.slack(end).slope;
        if distance.is_normal() { distance.abs() } else { T::one() }
    }

    /// Puts the basic quantity of `event` exactly at the end of its range now. It may have missed that by
    /// the tolerance. Before t = 0 it changes the relaxation instead, which leaves the problem at t = 0 as it is.
    pub fn close_gap(&mut self, Event { k, end }: Event) {
        let state = &mut self.tableau.states[k];
        if self.now == T::zero() {
            self.tableau.has_moved |= state.basic.base != state.range[end].base;
            state.basic.base = state.range[end].base;
        } else {
            state.range[end].slope -= (state.range[end] - state.basic).at(self.now) / self.now;
        }
    }

    /// The work since it was last asked.
    pub fn take_work(&mut self) -> f64 {
        std::mem::take(&mut self.tableau.basis.work) + 5.0 * cost::CALL
    }
}
