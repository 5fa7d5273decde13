//! The change of the working set at an event.
//!
//! The basic quantity stops at the end of its range that it has reached, and its partner starts to
//! move, along a column of the tableau. If P curves along that column, the two change places: a pivot of
//! order one.
//!
//! If it does not, the column is a direction in which x is not unique, or one in which the multipliers
//! are not. The solution then jumps along it at this t, until a second quantity of the same kind reaches
//! an end, and both pairs change places. That is a step of the primal simplex method, or of the dual one.
//! If nothing stops the jump, the column is a ray, or a Farkas certificate, for every later t.

use std::ops::BitOr;
use std::ops::ControlFlow::{self, Continue};

use super::homotopy::{Event, Homotopy};
use super::line::Line;
use super::state::State;
use super::tableau::Tableau;
use crate::backend::{Context, Stop};
use crate::cost;
use crate::linalg::indefinite::{Block, Entry};
use crate::linalg::{larger, simd};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::by_precision;
use crate::verify::Point;

/// P is flat along a column whose curvature is at most this share of its squared length. The reciprocal
/// would be the condition number of the next basis.
fn flat<T: Scalar>() -> T {
    by_precision(1e-12, 1e-5)
}

/// A basis that these pivots built is regular, so a new factorisation takes any pivot above rounding.
fn dependence<T: Scalar>() -> T {
    by_precision(1e-14, 1e-6)
}

/// The least pivots of a ratio test, as shares of their column. The second leaves an ill-conditioned basis,
/// and is used only if the column is no certificate.
fn least_pivots<T: Scalar>() -> [T; 2] {
    [by_precision(1e-9, 1e-4), by_precision(1e-13, 1e-6)]
}

/// The updates are dropped for a new factor once they leave a column this error.
fn inaccurate<T: Scalar>() -> T {
    by_precision(1e-11, 1e-5)
}

/// What followed an event.
#[derive(Debug, PartialEq)]
pub(crate) enum Step {
    Taken,
    /// Nothing stops the jump. `context.point` holds its direction, in x or in y.
    Ray,
    Conflict,
}

impl<T: Scalar> Homotopy<T> {
    /// Changes the working set so that t can pass `event`, unless the basis has to be factored first.
    pub fn step(&mut self, context: &mut Context<T>, event: Event) -> ControlFlow<Stop, Step> {
        let problem = context.problem;
        self.steps += 1;
        self.close_gap(event);
        let refreshing =
            4.0 * problem.product_cost() + 50.0 * cost::ELEMENT * problem.lower.len() as f64;
        if self.tableau.basis.inverse.is_worn(refreshing) || !self.write_column(problem, 0, event) {
            return self.refactor(context).map_continue(|()| Step::Taken);
        }
        let column = &self.tableau.columns[0];
        if column.curvature > flat::<T>() * column.norm * column.norm {
            self.pivot(problem, &[event], Block::single(self.diagonal(0, event).recip()));
            return Continue(Step::Taken);
        }
        self.jump(context, event, least_pivots()[0])
    }

    /// Goes on from a jump that nothing seemed to stop, though its direction proves nothing. It takes a smaller
    /// pivot if there is one. Otherwise the event was rounding error.
    pub fn step_regardless(&mut self, context: &mut Context<T>, event: Event) -> ControlFlow<Stop> {
        if self.jump(context, event, least_pivots()[1])? != Step::Taken {
            let sign = if event.end == 0 { -T::one() } else { T::one() };
            self.tableau.states[event.k].range[event.end] = Line::constant(sign * T::infinity());
        }
        Continue(())
    }

    fn jump(
        &mut self,
        context: &mut Context<T>,
        event: Event,
        least_pivot: T,
    ) -> ControlFlow<Stop, Step> {
        let (problem, Event { k, end }) = (context.problem, event);
        let is_held = self.tableau.states[k].is_held;
        let sign = if (end == 0) == is_held { T::one() } else { -T::one() };
        let entered = self.exchanged(problem, event);
        let own_sign = if self.tableau.basis.inverse.contains(k) { -T::one() } else { T::one() };
        let Some((blocking, rate)) = self.ratio_test((k, &entered, own_sign), sign, least_pivot)
        else {
            context.point.reset(problem);
            self.write_direction(problem, k, sign, context.point);
            return Continue(if is_held { Step::Ray } else { Step::Conflict });
        };
        if blocking.k == k {
            // It reaches the other end of its own range, and the basis stays.
            let before = self.tableau.states[k];
            self.move_along(0, (entered.range[blocking.end] - entered.basic) * own_sign);
            let limits = self.tableau.limits(problem, k);
            let flipped = entered.exchanged(blocking.end, limits, k < self.tableau.variables);
            self.replace(k, &before, State { basic: self.tableau.states[k].basic, ..flipped });
            return Continue(Step::Taken);
        }
        if self.tableau.states[blocking.k].slack(blocking.end).at(self.now) < T::zero() {
            self.close_gap(blocking);
        }
        if !self.write_column(problem, 1, blocking) {
            return self.refactor(context).map_continue(|()| Step::Taken);
        }
        let block =
            Block { own: [self.diagonal(0, event), self.diagonal(1, blocking)], between: rate };
        self.pivot(problem, &[event, blocking], block.inverse());
        Continue(Step::Taken)
    }

    /// Harris's (1973) ratio test along the first column, times `sign`. Of the quantities that end the jump
    /// within the tolerance, it returns the one with the largest entry. The `entering` one counts too.
    fn ratio_test(
        &mut self,
        (k, entering, own_entry): (usize, &State<T>, T),
        sign: T,
        least_pivot: T,
    ) -> Option<(Event, T)> {
        let tolerance = self.tableau.tolerances()[usize::from(entering.is_held)].base;
        let Tableau { states, columns: [column, _], basis, .. } = &mut self.tableau;
        let (least, now, mut longest) =
            (least_pivot * column.norm, self.now, T::max_value().sqrt());
        self.blocking.clear();
        let others = column.entries.iter().map(|&(r, entry)| (r, entry, &states[r]));
        simd!(others.chain([(k, own_entry, entering)]).for_each(
            #[inline(always)]
            |(r, entry, state)| {
                let (end, rate) = (usize::from(sign * entry > T::zero()), entry.abs());
                let gap = (state.range[end] - state.basic).at(now);
                let slack = larger(T::zero(), gap * T::one().copysign(sign * entry));
                if (slack <= longest * rate)
                    & (state.is_held == entering.is_held)
                    & ((rate > least) | (r == k))
                {
                    longest = longest.min((slack + tolerance) / rate);
                    self.blocking.push((Event { k: r, end }, entry, slack));
                }
            }
        ));
        basis.work += 5.0 * cost::ELEMENT * column.entries.len() as f64;
        let reached =
            self.blocking.iter().filter(|(_, entry, slack)| *slack / entry.abs() <= longest);
        reached
            .map(|&(event, entry, _)| (event, entry))
            .reduce(|a, b| if b.1.abs() > a.1.abs() { b } else { a })
    }

    /// Computes a column. Returns false if the updates have made it inaccurate.
    fn write_column(&mut self, problem: &Problem<T>, c: usize, event: Event) -> bool {
        let Tableau { basis, columns, .. } = &mut self.tableau;
        basis.write_column(problem, event.k, &mut columns[c]);
        if basis.inverse.has_updates() {
            return columns[c].error <= self.most_error;
        }
        self.most_error = larger(inaccurate(), T::of(100.0) * columns[c].error);
        true
    }

    /// The tableau's diagonal entry in a column.
    fn diagonal(&self, c: usize, event: Event) -> T {
        let curvature = self.tableau.columns[c].curvature;
        if self.tableau.states[event.k].is_held { curvature } else { -curvature }
    }

    fn exchanged(&self, problem: &Problem<T>, Event { k, end }: Event) -> State<T> {
        let tableau = &self.tableau;
        tableau.states[k].exchanged(end, tableau.limits(problem, k), k < tableau.variables)
    }

    /// Holds the basic quantity of each event at its end from now on. `inverse` is that of their block of the tableau.
    fn pivot(&mut self, problem: &Problem<T>, events: &[Event], inverse: Block<T>) {
        let event = |c: usize| events[c.min(events.len() - 1)];
        let before = [0, 1].map(|c| self.tableau.states[event(c).k]);
        let gaps = [0, 1].map(|c| before[c].range[event(c).end] - before[c].basic);
        let amounts = [0, 1].map(|c| gaps[c] * inverse.own[c] + gaps[1 - c] * inverse.between);
        (0..events.len()).for_each(|c| self.move_along(c, amounts[c]));
        for (c, &event) in events.iter().enumerate() {
            let mut after = self.exchanged(problem, event);
            let is_solved = self.tableau.basis.inverse.contains(event.k);
            after.basic =
                if is_solved { after.basic - amounts[c] } else { after.basic + amounts[c] };
            self.replace(event.k, &before[c], after);
        }
        let Tableau { basis, columns, .. } = &mut self.tableau;
        let changes =
            [0, events.len() - 1].map(|c| (events[c].k, &columns[c].entries[..columns[c].solved]));
        basis.inverse.update(&changes[..events.len()], inverse);
    }

    /// Adds a multiple of a column to the basic quantities, and lists those that now leave their range.
    fn move_along(&mut self, c: usize, amount: Line<T>) {
        let (end, tolerances) = (self.end, self.tolerances());
        let Tableau { states, columns, peaks, basis, has_moved, .. } = &mut self.tableau;
        *has_moved |= amount.base != T::zero();
        let (mut of_values, mut of_multipliers, mut count) =
            (T::zero(), T::zero(), self.listed.len());
        self.listed.resize(count + columns[c].entries.len(), 0);
        let (states, room) = (&mut states[..], &mut self.listed[..]);
        simd!(for &(k, entry) in &columns[c].entries {
            let state = &mut states[k];
            state.basic = state.basic + amount * entry;
            of_values = larger(of_values, if state.is_held { T::zero() } else { entry.abs() });
            of_multipliers =
                larger(of_multipliers, if state.is_held { entry.abs() } else { T::zero() });
            // Which ones join the list is too erratic for a branch.
            let joins = !state.is_listed
                & state.is_beyond(end, tolerances).into_iter().fold(false, BitOr::bitor);
            (state.is_listed, room[count]) = (state.is_listed | joins, k);
            count += usize::from(joins);
        });
        self.listed.truncate(count);
        for (peak, most) in peaks.iter_mut().zip([of_values, of_multipliers]) {
            peak.base = larger(peak.base, most * amount.base.abs());
            peak.slope = larger(peak.slope, most * amount.slope.abs());
        }
        basis.work += 10.0 * cost::ELEMENT * columns[c].entries.len() as f64;
    }

    /// Gives constraint `k` its new state. The objective changes by −∫ multiplier·d(value).
    fn replace(&mut self, k: usize, before: &State<T>, after: State<T>) {
        let [old, new] = [before, &after].map(|state| state.pair(k < self.tableau.variables));
        self.tableau.objective -= T::of(0.5) * (old[1] + new[1]) * (new[0] - old[0]);
        let state =
            std::mem::replace(&mut self.tableau.states[k], State { is_listed: true, ..after });
        self.listed.extend((!state.is_listed).then_some(k));
    }

    /// Factors the basis afresh, and solves with it.
    pub fn refactor(&mut self, context: &mut Context<T>) -> ControlFlow<Stop> {
        self.tableau.factor(context, dependence(), self.now)?;
        self.tableau.solve::<false>(context.problem);
        self.tableau.solve::<true>(context.problem);
        self.list_all();
        Continue(())
    }

    /// Writes the change of x and y along the first column, after a step of refinement.
    fn write_direction(&mut self, problem: &Problem<T>, k: usize, sign: T, point: &mut Point<T>) {
        let Tableau { basis, columns: [column, correction], variables, .. } = &mut self.tableau;
        let entries = &mut correction.entries;
        entries.clear();
        entries.extend_from_slice(&column.entries[..column.solved]);
        entries.extend((!basis.inverse.contains(k)).then_some((k, T::one())));
        let mut add = |entries: &[Entry<T>], scale: &[T]| {
            for &(r, entry) in entries {
                let place = point.x.get_mut(r).or_else(|| point.y.get_mut(r - *variables));
                place.into_iter().for_each(|u| *u += sign * entry * scale[r]);
            }
        };
        add(entries, &basis.scale);
        basis.visit_image(problem, (entries, &[]), |inverse, r, g| {
            inverse.set(r, if r == k { -T::one() - g } else { -g })
        });
        basis.inverse.solve(entries);
        add(entries, &basis.scale);
    }
}
