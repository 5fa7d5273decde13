//! A working set, and its solution as a linear function of t.

use std::ops::ControlFlow::{self, Break, Continue};

use super::basis::{Basis, Column, order};
use super::line::Line;
use super::state::State;
use crate::api::Activity;
use crate::backend::{Context, Stop};
use crate::error::Error;
use crate::linalg::edit::Edit;
use crate::linalg::{larger, largest_product, simd, sum_or_zero, zeroed};
use crate::problem::{Problem, Vectors};
use crate::scalar::Scalar;
use crate::tolerance::{GROWTH, rounding};
use crate::verify::{Evaluation, Point};

/// With a nonzero P, the share of the multipliers' size that counts in the values' tolerance, and the reverse.
/// The multipliers' rounding moves x by about ε of their size, which is a thousandth of the usual margin. Scaling
/// makes a typical curvature one, so a multiplier is a sum of terms as large as the values, even if it is zero.
const COUPLING: [f64; 2] = [1e-3, 1.0];

#[derive(Clone, Default)]
pub(crate) struct Tableau<T> {
    pub(super) basis: Basis<T>,
    pub(super) states: Vec<State<T>>,
    pub(super) variables: usize,
    /// How the problem's data move with t, if they do.
    rates: Option<Vectors<T>>,
    /// The constraints whose limits move.
    moving: Vec<usize>,
    pub(super) columns: [Column<T>; 2],
    /// The objective at t = 0.
    pub(super) objective: T,
    /// The largest value, and the largest multiplier, since they were last computed afresh.
    pub(super) peaks: [Line<T>; 2],
    /// The share of those within which a quantity cannot be told from its rounding error.
    pub margin: Line<T>,
    /// The share of one kind's size that counts towards the other's.
    coupling: [T; 2],
    /// Whether the solution at t = 0 has changed since this was last cleared.
    pub has_moved: bool,
    /// Whether the basis has a factor, and the error if there was no memory for one.
    pub(super) is_factored: bool,
    pub(super) refusal: Option<Error>,
}

impl<T: Scalar> Tableau<T> {
    pub(super) fn reserve(&mut self, problem: &Problem<T>) {
        self.basis.reserve(problem);
        self.states.reserve(order(problem));
        self.columns.iter_mut().for_each(|column| column.entries.reserve(order(problem) + 1));
    }

    /// Takes the working set and the values of `point`.
    pub(super) fn take_start(&mut self, point: &Point<T>) {
        self.variables = point.x.len();
        zeroed(&mut self.states, self.basis.scale.len());
        let sides = point.active_bounds.iter().chain(&point.active_rows).copied();
        for (state, side) in
            self.states.iter_mut().zip(sides.chain(std::iter::repeat(Activity::Both)))
        {
            (state.activity, state.is_held) = (side, side != Activity::Inactive);
        }
        self.take_values(point);
    }

    /// Takes a refined `point` with this working set, and the residuals that were `found` there without z.
    pub fn take_refined(&mut self, point: &Point<T>, found: &Evaluation<T>) {
        self.take_values(point);
        let rows = (0..point.y.len()).map(|i| found.beyond(i, T::zero()));
        for (k, g) in found.dual.iter().copied().chain(rows).enumerate() {
            if !self.basis.inverse.contains(k) {
                self.states[k].basic.base = g * self.basis.scale[k];
            }
        }
        self.has_moved = true;
    }

    /// Takes x, y and w.
    fn take_values(&mut self, point: &Point<T>) {
        let values = point.x.iter().chain(&point.y).chain(&point.w).zip(&self.basis.scale);
        for (k, (state, (&u, &scale))) in self.states.iter_mut().zip(values).enumerate() {
            let is_solved = state.is_held != (k < self.variables);
            if is_solved { &mut state.basic } else { &mut state.given }.base = u / scale;
        }
    }

    /// Follows an edit of the constraints, unless that removes a part of the basis. A new row is not
    /// held, and a new variable is.
    pub(super) fn edit(&mut self, problem: &Problem<T>, edit: &Edit) {
        if let Edit::Remove(removed) = *edit {
            self.is_factored =
                self.is_factored && !removed.iter().any(|&k| self.basis.inverse.contains(k));
        }
        if !self.is_factored {
            return self.basis.forget();
        }
        self.basis.edit(edit);
        edit.apply(&mut self.states, State::default());
        self.variables = problem.num_variables();
        if let Edit::Insert { at, count } = *edit {
            for j in at..self.variables.min(at + count) {
                (self.states[j].activity, self.states[j].is_held) = (problem.resting_side(j), true);
            }
        }
    }

    /// The limits of constraint `k`.
    #[inline(always)]
    pub(super) fn limits(&self, problem: &Problem<T>, k: usize) -> [Line<T>; 2] {
        let scale = self.basis.scale[k];
        let unit = if k < self.variables { scale.recip() } else { scale };
        let (bases, slopes) = match k.checked_sub(problem.lower.len()) {
            None => (
                [problem.lower[k], problem.upper[k]],
                self.rates.as_ref().map(|moves| [moves.lower[k], moves.upper[k]]),
            ),
            Some(c) => {
                ([problem.target()[c]; 2], self.rates.as_ref().map(|moves| [moves.target[c]; 2]))
            }
        };
        let slopes = slopes.unwrap_or_default();
        [0, 1].map(|end| Line { base: bases[end], slope: slopes[end] } * unit)
    }

    /// Lets the problem's data move at these `rates`, or not at all. It fits every state to the limits, and so
    /// ends any relaxation.
    pub fn set_rates(&mut self, problem: &Problem<T>, rates: Option<&Vectors<T>>) {
        self.rates = rates.cloned();
        self.moving.clear();
        let is_curved = problem.hessian.stored().is_some_and(|p| !p.values().is_empty());
        self.coupling = if is_curved { COUPLING.map(T::of) } else { [T::zero(); 2] };
        self.peaks.iter_mut().for_each(|peak| peak.slope = T::zero());
        for k in 0..self.states.len() {
            let limits = self.limits(problem, k);
            self.states[k].conform(limits, k < self.variables);
            self.states[k].basic.slope = T::zero();
            self.moving.extend(limits.iter().any(|limit| limit.slope != T::zero()).then_some(k));
        }
    }

    /// Makes this `t` the new zero. `problem` has the data there.
    pub(super) fn rebase(&mut self, problem: &Problem<T>, t: T) {
        simd!(for state in &mut self.states {
            state.basic.base = sum_or_zero(state.basic.base, t * state.basic.slope);
        });
        for &k in &self.moving {
            let (limits, state) = (self.limits(problem, k), &mut self.states[k]);
            state.given.base = state.given.at(t);
            state.conform(limits, k < self.variables);
        }
        self.peaks
            .iter_mut()
            .for_each(|peak| peak.base = larger(peak.base, (t * peak.slope).abs()));
    }

    /// The sizes of rounding error, for values and for multipliers.
    pub(super) fn tolerances(&self) -> [Line<T>; 2] {
        [0, 1].map(|kind| {
            let Line { base, slope } =
                self.peaks[kind] + self.peaks[1 - kind] * self.coupling[kind];
            Line { base: base * self.margin.base, slope: slope * self.margin.slope }
        })
    }

    /// The largest value and the largest multiplier, by their bases or their slopes. The costs count as
    /// multipliers, since the terms of every gradient may cancel.
    fn measure<const SLOPES: bool>(&self, q: &[T]) -> [T; 2] {
        let (mut values, mut multipliers) = (T::zero(), largest_product(q, &self.basis.scale));
        simd!(for state in &self.states {
            let [value, multiplier] =
                if state.is_held { [state.given, state.basic] } else { [state.basic, state.given] };
            values = larger(values, value.part::<SLOPES>().abs());
            multipliers = larger(multipliers, multiplier.part::<SLOPES>().abs());
        });
        [values, multipliers]
    }

    /// Whether the slopes have shrunk so far since they were computed that they have lost digits.
    pub fn has_lost_digits(&self) -> bool {
        let now = self.measure::<true>(self.rates.as_ref().map_or(&[], |rates| &rates.q));
        (0..2).any(|kind| self.peaks[kind].slope > T::of(GROWTH) * now[kind])
    }

    /// Forgets the basic quantities' bases or slopes, whose errors would limit the next solution's accuracy.
    pub fn clear_basics<const SLOPES: bool>(&mut self) {
        self.states.iter_mut().for_each(|state| *state.basic.part_mut::<SLOPES>() = T::zero());
    }

    /// Factors the basis. A dependent variable is then held, and a dependent row released, as it is `now`.
    pub(super) fn factor(
        &mut self,
        context: &mut Context<T>,
        dependence: T,
        now: T,
    ) -> ControlFlow<Stop> {
        let (problem, n) = (context.problem, self.variables);
        let is_solved = |k: usize, state: &State<T>| state.is_held != (k < n);
        let members = (0..self.states.len()).filter(|&k| is_solved(k, &self.states[k]));
        let factored = self.basis.factor(context, members, dependence);
        self.is_factored = factored == Ok(true);
        self.refusal = factored.err();
        context.monitor.poll()?;
        if !self.is_factored {
            return Break(if self.refusal.is_some() { Stop::Finished } else { Stop::OverBudget });
        }
        for k in 0..self.states.len() {
            if is_solved(k, &self.states[k]) && !self.basis.inverse.contains(k) {
                if k >= problem.lower.len() {
                    self.is_factored = false;
                    return Break(Stop::Finished);
                }
                let (limits, state) = (self.limits(problem, k), &mut self.states[k]);
                (state.basic, state.given) = (state.given, Line::constant(state.basic.at(now)));
                state.is_held = !state.is_held;
                state.conform(limits, k < n);
            }
        }
        Continue(())
    }

    /// Recomputes the bases of the basic quantities, or else their slopes, from the problem's data. It is
    /// one Newton step, so it also removes the errors of earlier ones.
    pub fn solve<const SLOPES: bool>(&mut self, problem: &Problem<T>) {
        let q =
            if SLOPES { self.rates.as_ref().map_or(&[][..], |rates| &rates.q) } else { &problem.q };
        let Self { basis, states, columns: [column, _], variables, .. } = self;
        let u = states
            .iter()
            .enumerate()
            .map(|(k, state)| (k, state.unknown(k < *variables).part::<SLOPES>()));
        column.entries.clear();
        column.entries.extend(u.filter(|entry| entry.1 != T::zero()));
        basis.visit_image(problem, (&column.entries, q), |inverse, k, g| {
            match inverse.contains(k) {
                true => inverse.set(k, states[k].given.part::<SLOPES>() - g),
                false => *states[k].basic.part_mut::<SLOPES>() = g,
            }
        });
        basis.write_response(problem, None, column);
        column
            .entries
            .iter()
            .for_each(|&(k, change)| *states[k].basic.part_mut::<SLOPES>() += change);

        // An equation whose terms should all vanish can hold only if they do so exactly.
        let most = self.measure::<SLOPES>(q);
        let least = [0, 1].map(|kind| {
            T::of(2.0) * rounding::<T>() * (most[kind] + self.coupling[kind] * most[1 - kind])
        });
        for state in &mut self.states {
            let basic = state.basic.part_mut::<SLOPES>();
            *basic =
                if basic.abs() < least[usize::from(state.is_held)] { T::zero() } else { *basic };
        }
        for kind in 0..2 {
            *self.peaks[kind].part_mut::<SLOPES>() =
                if most[kind] < least[kind] { T::zero() } else { most[kind] };
        }
        if !SLOPES {
            (self.objective, self.has_moved) = (self.compute_objective(problem), true);
        }
    }

    /// Stationarity gives xᵀPx = −qᵀx − Σ value·multiplier, in which w counts as a multiplier.
    fn compute_objective(&self, problem: &Problem<T>) -> T {
        let pairs = self.states.iter().enumerate().map(|(k, state)| state.pair(k < self.variables));
        let products: T = pairs.clone().map(|[value, multiplier]| value * multiplier).sum();
        let costs = problem.q.iter().zip(&self.basis.scale).zip(pairs);
        let linear: T = costs.map(|((&q, &scale), [x, _])| q * scale * x).sum();
        T::of(0.5) * (linear - products) + problem.constant
    }

    /// The value at t = 0, the slope and the activity of each entry of x, y and w.
    pub fn lines(&self) -> impl Iterator<Item = (T, T, Activity)> {
        self.states.iter().zip(&self.basis.scale).enumerate().map(|(k, (state, &scale))| {
            let u = state.unknown(k < self.variables);
            let scale = if k >= self.variables && state.activity == Activity::Inactive {
                T::zero()
            } else {
                scale
            };
            (u.base * scale, u.slope * scale, state.activity)
        })
    }

    /// Writes the solution at t = 0, or else its slope.
    pub fn write<const SLOPES: bool>(&self, point: &mut Point<T>) {
        let (n, m) = (point.x.len(), point.y.len());
        for (k, (state, &scale)) in self.states.iter().zip(&self.basis.scale).enumerate() {
            let [basic, given] = [state.basic, state.given].map(Line::part::<SLOPES>);
            let (value, multiplier) = if state.is_held { (given, basic) } else { (basic, given) };
            let multiplier =
                if state.activity == Activity::Inactive { T::zero() } else { multiplier };
            if k < n {
                (point.x[k], point.z[k]) = (value * scale, T::zero() - multiplier / scale);
                point.active_bounds[k] = state.activity;
            } else if k < n + m {
                (point.y[k - n], point.active_rows[k - n]) = (multiplier * scale, state.activity);
            } else {
                point.w[k - n - m] = multiplier * scale;
            }
        }
    }
}
