//! Decomposition (Osuna, Freund and Girosi 1997; Joachims 1999).
//!
//! Each round takes some hundreds of the worst violators ([`working_set`]), lowers the objective over them
//! with only their own block of P ([`pairs`]), and then updates the gradient by one product with the
//! columns that moved. Rounds use the operator's approximation if it has one, and an [`audit`] uses the
//! operator itself.

mod audit;
mod newton;
mod pairs;
mod working_set;

use std::ops::ControlFlow::{self, Continue};

use audit::Auditor;

use super::iterate::{Extremes, Iterate, Poll, largest_violation};
use super::standard::{Curvature, StandardForm};
use super::{AIM, Estimates, ROUND_REDUCTION, Round, Sweep};
use crate::api::{Arithmetic, Settings};
use crate::backend::Stop;
use crate::backend::monitor::Monitor;
use crate::cost;
use crate::problem::Problem;
use crate::scalar::Scalar;

/// The variables in a round. Their block of P stays in a core's own cache.
pub(super) const WORKING_SET: usize = 512;
const _: () = assert!(WORKING_SET <= pairs::MAX_SET);
/// Free variables that moved far stay for the next round, up to this many. That stops zigzagging.
const KEPT: usize = WORKING_SET / 2;

pub(super) struct Smo<'a, T> {
    full: Curvature<'a, T>,
    /// The operator's approximation, for as long as it makes progress.
    rough: Option<Curvature<'a, f32>>,
    auditor: Auditor<'a, T>,
    estimates: Estimates,
    shrinks: bool,
    /// The violation at which the gradient of the shrunk variables is next reconstructed.
    reconstruct_at: Option<f64>,
    /// The part of the last working set that the next one keeps.
    kept: Vec<usize>,
    /// Room for a working set's block, in each precision.
    blocks: (Vec<f32>, Vec<T>),
}

impl<'a, T: Scalar> Smo<'a, T> {
    pub fn new(
        problem: &'a Problem<T>,
        form: &'a StandardForm,
        estimates: Estimates,
        settings: &Settings,
        monitor: &mut Monitor,
    ) -> Self {
        let operator = problem.hessian.as_operator();
        let full = Curvature { operator, form };
        let rough = operator.approximation().map(|operator| Curvature { operator, form });
        if rough.is_some() {
            monitor.describe(|attempt| attempt.precision = Arithmetic::Single);
        }
        Self {
            full,
            rough,
            auditor: Auditor::new(full),
            estimates,
            shrinks: settings.shrinking,
            reconstruct_at: None,
            kept: Vec::new(),
            blocks: (Vec::new(), Vec::new()),
        }
    }

    pub fn diagonal_roots(&self) -> Vec<f64> {
        self.full.diagonal_roots()
    }

    /// Moves in the precision of the rounds, and returns how many variables changed.
    fn move_roughly(
        &self,
        point: &mut Iterate,
        set: &[usize],
        values: &[f64],
        poll: Poll,
    ) -> ControlFlow<Stop, usize> {
        match self.rough {
            Some(rough) => point.move_to(rough, set, values, poll),
            None => point.move_to(self.full, set, values, poll),
        }
    }

    /// Brings the shrunk variables back whenever the violation has fallen by [`ROUND_REDUCTION`].
    fn reconstruct_if_due(
        &mut self,
        point: &mut Iterate,
        target: f64,
        poll: Poll,
    ) -> ControlFlow<Stop> {
        let violation = point.is_shrunk().then(|| largest_violation(&point.extremes()));
        let due = self.reconstruct_at.unwrap_or(0.0).max(target);
        let Some(violation) = violation.filter(|&violation| violation <= due) else {
            return Continue(());
        };
        self.reconstruct_at = Some(ROUND_REDUCTION * violation);
        match self.rough {
            Some(rough) => point.reconstruct(rough, poll),
            None => point.reconstruct(self.full, poll),
        }
    }
}

impl<T: Scalar> Sweep for Smo<'_, T> {
    fn move_to(
        &mut self,
        point: &mut Iterate,
        set: &[usize],
        values: &[f64],
        poll: Poll,
    ) -> ControlFlow<Stop> {
        point.move_to(self.full, set, values, poll).map_continue(drop)
    }

    fn start(&mut self, point: &mut Iterate, start: &[f64], poll: Poll) -> ControlFlow<Stop> {
        self.move_roughly(point, &point.active.clone(), start, poll).map_continue(drop)
    }

    fn round(
        &mut self,
        point: &mut Iterate,
        extremes: &[Extremes],
        target: f64,
        poll: Poll,
    ) -> ControlFlow<Stop, Round> {
        let violation = largest_violation(extremes);
        self.reconstruct_at.get_or_insert(ROUND_REDUCTION * violation);
        if self.shrinks {
            point.shrink(extremes);
        }
        self.kept.retain(|&i| point.is_free(i));
        self.kept.truncate(KEPT);
        let set = working_set::choose(point, extremes, &self.kept, WORKING_SET);

        // If the set holds every variable, no gradient goes stale, and the round can go all the way.
        let is_whole = set.len() == point.active.len() && self.rough.is_none();
        let reduction = if is_whole { 0.0 } else { ROUND_REDUCTION };
        let goal = [violation, (AIM * target).max(reduction * violation)];
        let descent = match self.rough {
            Some(p) => pairs::descend(
                point,
                extremes,
                &set,
                p.block(&set, &mut self.blocks.0),
                goal,
                false,
            ),
            None => pairs::descend(
                point,
                extremes,
                &set,
                self.full.block(&set, &mut self.blocks.1),
                goal,
                is_whole,
            ),
        };
        let mut order: Vec<(f64, usize)> =
            set.iter().zip(&descent.values).map(|(&i, v)| ((v - point.u[i]).abs(), i)).collect();
        order.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        self.kept = order.into_iter().map(|e| e.1).collect();
        let moved = self.move_roughly(point, &set, &descent.values, poll)?;

        let (size, active) = (set.len() as f64, point.active.len() as f64);
        let work = size
            * (size * self.estimates.entry() + descent.steps as f64 * 2.0 * cost::DENSE_ENTRY)
            + active
                * (30.0 * cost::ELEMENT
                    + self.estimates.product(moved as f64) / self.estimates.variables);
        let work = if self.rough.is_some() { 0.5 * work } else { work };
        self.reconstruct_if_due(point, target, poll)?;
        Continue(Round { work, is_stuck: descent.endless || moved == 0 })
    }

    fn audit(
        &mut self,
        point: &mut Iterate,
        tolerance: Option<f64>,
        poll: Poll,
    ) -> ControlFlow<Stop> {
        if let Some(tolerance) = tolerance.filter(|_| self.rough.is_some())
            && self.auditor.screen(point, tolerance, poll)?
        {
            return Continue(());
        }
        self.auditor.recompute(point, poll)
    }

    /// With a factor, an exact step costs no more than a round or two, but seldom gains more either.
    fn patience(&self) -> f64 {
        if self.estimates.has_factor() { 16.0 } else { 1.0 }
    }

    fn drop_approximation(&mut self) -> bool {
        self.rough.take().is_some()
    }
}
