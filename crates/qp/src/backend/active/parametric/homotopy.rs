//! The parametric active-set method (Best 1996; Ferreau, Bock and Diehl 2008), for a strictly convex
//! problem and any first working set.
//!
//! Relaxing the limits and changing q makes any working set optimal, with every primal and dual
//! [slack](super::pricing) positive. As that problem is moved along a line to the real one, the slacks
//! move along lines to their values at the subproblem's minimiser. The ratio test finds the first to
//! reach zero: its constraint is added if it was inactive, and dropped if it was active. This repeats
//! until none would turn negative.
//!
//! The path never turns back, so no working set comes twice unless two slacks vanish together. The
//! first slacks are perturbed against such ties. If the path stalls, or rounding brings a working set
//! back, they are perturbed again and a larger violation counts as rounding.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::ControlFlow::{self, Break, Continue};

use super::pricing::{Pricing, index_of, side_of, unlimited};
use super::subproblem::Subproblem;
use super::updated::Updated;
use crate::api::Activity;
use crate::backend::active::uneven;
use crate::backend::{Context, Stop};
use crate::linalg::{largest, simd, vector};
use crate::scalar::Scalar;
use crate::tolerance::by_precision;

/// This many steps of no length in a row are a stall.
const STUCK: usize = 20;
/// The working set is remembered this often, which finds any cycle that is no longer than that.
const LONGEST_CYCLE: usize = 64;
/// A kind of slack with no violation is padded by this share of its largest, against ties at zero.
const LEAST_PADDING: f64 = 1e-3;
/// Padding is between these multiples of the worst violation.
const PADDING: [f64; 2] = [1.05, 1.15];

/// The least rates, relative to the fastest, at which a multiplier may fall to zero in an exchange. The
/// second risks a nearly dependent working set, and is used only if there is no Farkas certificate.
fn least_rates<T: Scalar>() -> [T; 2] {
    [by_precision(1e-9, 1e-4), by_precision(1e-12, 1e-5)]
}

pub(super) struct Homotopy<'r, 'a, 'c, T> {
    pub context: &'r mut Context<'a, 'c, T>,
    pub subproblem: &'r mut Subproblem<T>,
    pub factor: &'r mut Updated<T>,
    pub pricing: &'r mut Pricing<T>,
    /// The slacks at the current point of the path.
    pub current: &'r mut Vec<T>,
    /// Sides whose violation is rounding error that no change can remove.
    pub ignored: &'r mut Vec<usize>,
    /// A hash of the sides that have been added or dropped an odd number of times (Zobrist 1970).
    pub hash: u64,
}

impl<T: Scalar> Homotopy<'_, '_, '_, T> {
    /// Starts from a working set that is at its minimiser, and returns the number of changes made.
    pub fn follow(&mut self) -> ControlFlow<Stop, usize> {
        let problem = self.context.problem;
        let (mut changes, mut stuck, mut remembered) = (0, 0, (0, 0));
        self.ignored.clear();
        loop {
            self.pricing.price(problem, self.subproblem);
            self.pricing.negative.retain(|index| !self.ignored.contains(index));
            if self.pricing.negative.is_empty() {
                return Continue(changes);
            }
            let (monitor, work) = (&mut *self.context.monitor, self.factor.change_cost(problem));
            monitor.report(|| self.pricing.state(problem, self.subproblem));
            // Each wrong slack takes a change, so a poor start shows before any is made.
            monitor.expect(if changes == 0 {
                work * self.pricing.negative.len() as f64
            } else {
                0.0
            })?;
            monitor.tick(work)?;
            if stuck >= STUCK {
                self.pricing.tolerance *= T::of(10.0);
            }
            if changes == 0 || stuck >= STUCK {
                self.perturb_slacks(changes);
                stuck = 0;
            }

            let (index, step) = self.advance();
            let (k, side) = side_of(index);
            stuck = if step > T::zero() { 0 } else { stuck + 1 };
            changes += 1;
            if self.subproblem.activity[k] != Activity::Inactive {
                self.remove(k);
            } else if self.factor.project(problem, k) {
                self.add(k, side);
            } else {
                self.exchange(k, side)?;
            }
            self.subproblem.minimise(problem, self.factor);
            let state = (self.hash, self.ignored.len());
            if state == remembered {
                stuck = STUCK;
            } else if changes.is_multiple_of(LONGEST_CYCLE) {
                remembered = state;
            }
        }
    }

    /// Pads every slack by about the worst violation of its kind.
    fn perturb_slacks(&mut self, seed: usize) {
        let is_active = |index: usize| self.subproblem.activity[index / 2] == side_of(index).1;
        let worst = |active: bool| {
            let wrong = self.pricing.negative.iter().filter(|&&index| is_active(index) == active);
            largest(wrong.map(|&index| self.pricing.target[index]))
        };
        let (mut primal, mut dual) = (worst(false), worst(true));
        let share = T::of(LEAST_PADDING);
        primal = primal.max(share * self.subproblem.extent());
        let multipliers = (0..self.pricing.target.len()).filter(|&index| is_active(index));
        dual = dual.max(share * largest(multipliers.map(|index| self.pricing.target[index])));
        let primal = if primal > T::zero() { primal } else { dual };
        let dual = if dual > T::zero() { dual } else { primal };

        self.current.clear();
        self.current.extend(self.pricing.target.iter().enumerate().map(|(index, &slack)| {
            let padding = PADDING[0] + (PADDING[1] - PADDING[0]) * uneven::<f64>(index + seed);
            slack + if is_active(index) { dual } else { primal } * T::of(padding)
        }));
    }

    /// Moves along the path until a slack reaches zero. Returns it, and the step's length.
    fn advance(&mut self) -> (usize, T) {
        let (current, target) = (&mut *self.current, &self.pricing.target);
        let (mut first, mut step) = (self.pricing.negative[0], T::one());
        for &index in &self.pricing.negative {
            let reach = current[index] / (current[index] - target[index]);
            if reach < step || (reach == step && target[index] < target[first]) {
                (first, step) = (index, reach);
            }
        }
        simd!(vector::update_pairs(target, current, |target, current| {
            let between = step.mul_add(target - current, current);
            if between > T::zero() { between } else { T::zero() }
        }));
        current[first] = T::zero();
        (first, step)
    }

    fn toggle(&mut self, k: usize, side: Activity) {
        self.hash ^= BuildHasherDefault::<DefaultHasher>::new().hash_one(index_of(k, side));
    }

    fn remove(&mut self, k: usize) {
        self.toggle(k, self.subproblem.activity[k]);
        self.subproblem.remove(self.context.problem, k);
        self.factor.remove(self.context.problem, &self.subproblem.weight, k);
    }

    fn add(&mut self, k: usize, side: Activity) {
        let problem = self.context.problem;
        self.toggle(k, side);
        self.subproblem.add(problem, k, side, self.factor.rows());
        self.factor.add(problem.num_variables(), k);
        if problem.is_equality(k) {
            self.current[2 * k..][..2].fill(unlimited());
        }
    }

    /// Constraint `k` is a combination of active ones. Raising its multiplier and lowering
    /// theirs to match leaves x where it is, and the first of theirs to vanish is dropped.
    /// If none ever does, that change of multipliers is a proof of infeasibility.
    fn exchange(&mut self, k: usize, side: Activity) -> ControlFlow<Stop> {
        let (problem, n) = (self.context.problem, self.context.problem.num_variables());
        let count = problem.lower.len();
        let mut change = std::mem::take(&mut self.subproblem.step);
        let (on_bounds, on_rows) = change[..count].split_at_mut(n);
        let push = side.sign::<T>() * self.subproblem.inverse_size[k];
        on_rows.fill(T::zero());
        let (rows, weights) = self.factor.combination();
        rows.iter().zip(weights).for_each(|(&i, &weight)| on_rows[i] = -push * weight);
        k.checked_sub(n).inspect(|&i| on_rows[i] = push);
        on_bounds.fill(T::zero());
        problem.a.add_transposed_times(on_rows, on_bounds);
        on_bounds.iter_mut().for_each(|z| *z = -*z);
        self.context.point.y.copy_from_slice(on_rows);

        // How fast each active slack falls.
        let subproblem = &*self.subproblem;
        let rate = |c: usize| -subproblem.activity[c].sign::<T>() * change[c] * subproblem.size[c];
        let fastest = largest((0..count).map(|c| change[c] * subproblem.size[c]));
        let first_to_vanish = |least_rate: T| {
            let falling = (0..count).filter(|&c| rate(c) > least_rate * fastest);
            let reach =
                falling.map(|c| (c, self.current[index_of(c, subproblem.activity[c])] / rate(c)));
            reach.min_by(|a, b| {
                a.1.as_f64()
                    .total_cmp(&b.1.as_f64())
                    .then(rate(b.0).as_f64().total_cmp(&rate(a.0).as_f64()))
            })
        };
        let mut leaving = first_to_vanish(least_rates()[0]);
        let verdict =
            if leaving.is_none() { self.context.offer_farkas().break_value() } else { None };
        leaving = leaving.or_else(|| first_to_vanish(least_rates()[1]));
        if let Some((_, amount)) = leaving {
            for c in (0..count).filter(|&c| rate(c) != T::zero()) {
                let slack = &mut self.current[index_of(c, subproblem.activity[c])];
                *slack = (*slack - amount * rate(c)).max(T::zero());
            }
            self.current[index_of(k, side)] = amount;
        }
        self.subproblem.step = change;
        match (verdict, leaving) {
            (Some(stop), _) => return Break(stop),
            (None, None) => self.ignored.push(index_of(k, side)),
            (None, Some((c, _))) => {
                self.current[index_of(c, self.subproblem.activity[c])] = T::zero();
                self.remove(c);
                if self.factor.project(problem, k) {
                    self.add(k, side);
                }
            }
        }
        Continue(())
    }
}
