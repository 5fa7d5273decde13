//! The part of a round that reads only a working set's own block of P.

use super::{pairs, working_set};
use crate::api::Arithmetic;
use crate::backend::first_order::iterate::{Extremes, Iterate, largest_violation};
use crate::backend::first_order::standard::Curvature;
use crate::backend::first_order::{AIM, Estimates, Round};
use crate::backend::monitor::Monitor;
use crate::cost;
use crate::scalar::Scalar;

/// How much a round does.
#[derive(Clone, Copy)]
pub(in super::super) struct Rounds {
    /// The variables in a working set.
    pub size: usize,
    /// The factor by which the violation among them falls.
    pub reduction: f64,
}

pub(in super::super) struct Subproblems<'a, T> {
    pub(super) full: Curvature<'a, T>,
    /// The operator's approximation, for as long as it makes progress.
    pub(super) rough: Option<Curvature<'a, f32>>,
    pub(super) estimates: Estimates,
    rounds: Rounds,
    /// The last working set, from the variable that moved furthest.
    last: Vec<usize>,
    /// Room for a working set's block, in each precision.
    blocks: (Vec<f32>, Vec<T>),
}

/// A working set, and values for it that lower the objective.
pub(super) struct Step {
    pub set: Vec<usize>,
    pub values: Vec<f64>,
    pairs: usize,
    endless: bool,
}

impl<'a, T: Scalar> Subproblems<'a, T> {
    pub fn new(
        full: Curvature<'a, T>,
        rounds: Rounds,
        estimates: Estimates,
        monitor: &mut Monitor,
    ) -> Self {
        let rough =
            full.operator.approximation().map(|operator| Curvature { operator, form: full.form });
        if rough.is_some() {
            monitor.describe(|attempt| attempt.precision = Arithmetic::Single);
        }
        Self { full, rough, estimates, rounds, last: Vec::new(), blocks: (Vec::new(), Vec::new()) }
    }

    /// Chooses a working set, and lowers the objective over it. In all, this many variables are `active`.
    pub(super) fn solve(
        &mut self,
        point: &Iterate,
        extremes: &[Extremes],
        target: f64,
        active: usize,
    ) -> Step {
        // Free variables that moved far stay, up to half of the set. That stops zigzagging.
        self.last.retain(|&i| point.is_free(i));
        self.last.truncate(self.rounds.size / 2);
        let set = working_set::choose(point, extremes, &self.last, self.rounds.size);

        // If the set holds every variable, no gradient goes stale, and the round can go all the way.
        let is_whole = set.len() >= active && self.rough.is_none();
        let reduction = if is_whole { 0.0 } else { self.rounds.reduction };
        let violation = largest_violation(extremes);
        let goal = [violation, (AIM * target).max(reduction * violation)];
        let pairs::Descent { values, steps, endless } = match self.rough {
            Some(p) => pairs::descend(
                point,
                extremes,
                &set,
                p.block(&set, &mut self.blocks.0),
                goal,
                false,
            ),
            None => {
                let block = self.full.block(&set, &mut self.blocks.1);
                pairs::descend(point, extremes, &set, block, goal, is_whole)
            }
        };
        let mut order: Vec<(f64, usize)> =
            set.iter().zip(&values).map(|(&i, v)| ((v - point.u[i]).abs(), i)).collect();
        order.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        self.last = order.into_iter().map(|e| e.1).collect();
        Step { set, values, pairs: steps, endless }
    }

    /// The round that took `step`, in which so many variables `moved` and were `active`.
    pub(super) fn round(&self, step: &Step, moved: usize, active: usize) -> Round {
        let (size, estimates) = (step.set.len() as f64, &self.estimates);
        let each_row = 30.0 * cost::ELEMENT + estimates.product(moved as f64) / estimates.variables;
        let work = size * (size * estimates.entry() + step.pairs as f64 * 2.0 * cost::DENSE_ENTRY)
            + active as f64 * each_row;
        let work = if self.rough.is_some() { 0.5 * work } else { work };
        Round { work, is_stuck: step.endless || moved == 0 }
    }
}
