//! Decomposition (Osuna, Freund and Girosi 1997; Joachims 1999).
//!
//! Each round takes some hundreds of the worst violators ([`working_set`]), lowers the objective over them
//! with only their own block of P ([`pairs`]), and then updates the gradient by one product with the
//! columns that moved. Rounds use the operator's approximation if it has one, and an [`audit`] uses the
//! operator itself. If the operator's rows are kept in several places, the gradient is [`sharded`].

mod audit;
mod newton;
mod pairs;
mod shard;
pub(super) mod sharded;
mod subproblem;
mod working_set;

use std::ops::ControlFlow::{self, Continue};

use audit::Auditor;
pub use shard::Shard;
use subproblem::Rounds;
pub(super) use subproblem::Subproblems;

use super::iterate::{Extremes, Iterate, Poll, largest_violation};
use super::{ROUND_REDUCTION, Round, Sweep};
use crate::api::Settings;
use crate::backend::Stop;
use crate::scalar::Scalar;

/// The variables in a round. Their block of P stays in a core's own cache.
pub(super) const WORKING_SET: usize = 512;
const _: () = assert!(WORKING_SET <= pairs::MAX_SET);
pub(super) const ROUNDS: Rounds = Rounds { size: WORKING_SET, reduction: ROUND_REDUCTION };

pub(super) struct Smo<'a, T> {
    subproblems: Subproblems<'a, T>,
    auditor: Auditor<'a, T>,
    shrinks: bool,
    /// The violation at which the gradient of the shrunk variables is next reconstructed.
    reconstruct_at: Option<f64>,
}

impl<'a, T: Scalar> Smo<'a, T> {
    pub fn new(subproblems: Subproblems<'a, T>, settings: &Settings) -> Self {
        let auditor = Auditor::new(subproblems.full);
        Self { subproblems, auditor, shrinks: settings.shrinking, reconstruct_at: None }
    }

    /// Moves in the precision of the rounds, and returns how many variables changed.
    fn move_roughly(
        &self,
        point: &mut Iterate,
        set: &[usize],
        values: &[f64],
        poll: Poll,
    ) -> ControlFlow<Stop, usize> {
        match self.subproblems.rough {
            Some(rough) => point.move_to(rough, set, values, poll),
            None => point.move_to(self.subproblems.full, set, values, poll),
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
        match self.subproblems.rough {
            Some(rough) => point.reconstruct(rough, poll),
            None => point.reconstruct(self.subproblems.full, poll),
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
        point.move_to(self.subproblems.full, set, values, poll).map_continue(drop)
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
        self.reconstruct_at.get_or_insert(ROUND_REDUCTION * largest_violation(extremes));
        if self.shrinks {
            point.shrink(extremes);
        }
        let active = point.active.len();
        let step = self.subproblems.solve(point, extremes, target, active);
        let moved = self.move_roughly(point, &step.set, &step.values, poll)?;
        self.reconstruct_if_due(point, target, poll)?;
        Continue(self.subproblems.round(&step, moved, active))
    }

    fn audit(
        &mut self,
        point: &mut Iterate,
        tolerance: Option<f64>,
        poll: Poll,
    ) -> ControlFlow<Stop> {
        if let Some(tolerance) = tolerance.filter(|_| self.subproblems.rough.is_some())
            && self.auditor.screen(point, tolerance, poll)?
        {
            return Continue(());
        }
        self.auditor.recompute(point, poll)
    }

    fn drop_approximation(&mut self) -> bool {
        self.subproblems.rough.take().is_some()
    }
}
