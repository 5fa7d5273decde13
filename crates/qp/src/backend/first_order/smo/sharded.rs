//! [Decomposition](super) with the gradient divided among [`Shards`] (Zanni, Serafini and Zanghirati 2006).
//!
//! The solver keeps u, and solves each working set as it always does. It then sends the steps to every
//! [shard](super::shard), which updates its part of the gradient and replies with some of its violators. Those
//! are the solver's active variables: they include each group's extremes, and the next working set is chosen
//! among them. A round thus costs the solver little time that grows with the problem.
//!
//! Half of them are the worst violators, and half a sample of the rest. In a large problem the worst have nearly
//! parallel columns of P, so that a few steps satisfy them all and overshoot elsewhere. The sample lets many
//! more variables move in a round.
//!
//! An audit has every shard compute its whole gradient in full precision, and the solver gathers that for the
//! verifier. It also brings back the variables that the shards have shrunk away.
//!
//! The gradient is a function of u. If a shard is lost, the variables are dealt again, and an audit restores it.

use std::ops::ControlFlow::{self, Break, Continue};

use super::audit::Checkpoint;
use super::pairs::MAX_SET;
use super::subproblem::{Rounds, Subproblems};
use crate::api::Settings;
use crate::backend::Stop;
use crate::backend::first_order::iterate::{Extremes, Iterate, Poll, changes};
use crate::backend::first_order::{Round, Sweep};
use crate::error::Error;
use crate::problem::hessian::shards::{Census, Fault, Reply, Request, Shards, Task};
use crate::scalar::Scalar;

/// A round costs a message to every shard, so its set is as large as one can be. No request has more columns.
/// It ends early, since later rounds would undo its last steps and each step costs the shards a column of P.
pub(in super::super) const ROUNDS: Rounds = Rounds { size: MAX_SET, reduction: 0.3 };

pub(in super::super) struct Sharded<'a, T> {
    shards: &'a dyn Shards,
    subproblems: Subproblems<'a, T>,
    checkpoint: Checkpoint,
    shrinks: bool,
    /// The number of shards, and the sums of what they last reported.
    count: usize,
    census: Census,
    gap: f64,
    failure: Option<String>,
}

/// Why an exchange with the shards was left unfinished.
enum Halt {
    Stop(Stop),
    Fault(Fault),
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl<'a, T: Scalar> Sharded<'a, T> {
    pub fn new(
        shards: &'a dyn Shards,
        subproblems: Subproblems<'a, T>,
        settings: &Settings,
    ) -> Self {
        Self {
            shards,
            checkpoint: Checkpoint::origin(subproblems.full.form),
            subproblems,
            shrinks: settings.shrinking,
            count: 1,
            census: Census::default(),
            gap: f64::NAN,
            failure: None,
        }
    }

    /// Follows an exchange that had this `outcome`. If a shard was lost, it restores the gradient.
    fn recover(
        &mut self,
        mut outcome: Result<(), Halt>,
        point: &mut Iterate,
        poll: Poll,
    ) -> ControlFlow<Stop> {
        for _ in 1..Fault::MAX_LOSSES {
            if let Err(Halt::Fault(Fault::Lost)) = outcome {
                poll()?;
                outcome = self.deal(point).and_then(|()| self.recompute(point, poll));
            }
        }
        self.failure = Some(match outcome {
            Ok(()) => return Continue(()),
            Err(Halt::Stop(stop)) => return Break(stop),
            Err(Halt::Fault(Fault::Failed(cause))) => cause,
            Err(Halt::Fault(Fault::Lost)) => {
                format!("a shard was lost {} times in a row", Fault::MAX_LOSSES)
            }
        });
        Break(Stop::Interrupted)
    }

    /// Makes new shards, whose gradient is that of the origin.
    fn deal(&mut self, point: &Iterate) -> Result<(), Halt> {
        self.checkpoint = Checkpoint::origin(point.form);
        Ok(self.shards.deal(&|variables| point.form.part(variables, &point.u))?)
    }

    /// Sends the `steps` of the variables that `moved`, with the values of those in `set`.
    fn ask(
        &self,
        point: &Iterate,
        set: &[usize],
        (moved, steps): (&[usize], &[f64]),
        task: Task,
    ) -> Result<Vec<Reply>, Fault> {
        let real = moved.iter().zip(steps).filter(|(i, _)| **i < point.form.variables);
        let (columns, steps) = real.map(|(&i, step)| (i, step / point.form.coefficient(i))).unzip();
        let values = set.iter().map(|&i| (i, point.u[i])).collect();
        let is_rough = self.subproblems.rough.is_some() && !matches!(task, Task::Audit);
        self.shards.ask(&Request { columns, steps, values, is_rough, task })
    }

    /// Sends any number of steps, in pieces, and gathers the gradient that results.
    fn send_and_gather(
        &mut self,
        point: &mut Iterate,
        (moved, steps): (Vec<usize>, Vec<f64>),
        task: Task,
        poll: Poll,
    ) -> Result<(), Halt> {
        // Even with no steps, an audit must replace the running gradient.
        for first in (0..moved.len().max(1)).step_by(ROUNDS.size) {
            poll().break_value().map_or(Ok(()), |stop| Err(Halt::Stop(stop)))?;
            let piece = first..moved.len().min(first + ROUNDS.size);
            let (moved, steps) = (&moved[piece.clone()], &steps[piece]);
            self.ask(point, moved, (moved, steps), task.clone())?;
        }
        let replies = self.ask(point, &[], (&[], &[]), Task::Gather)?;
        self.take(point, replies)?;
        if point.active.len() != point.form.len() {
            return Err(Fault::Failed("some variable is in no shard".into()).into());
        }
        point.accept_gradient();
        (self.census, self.gap) = (point.census(), point.gap(&point.extremes()));
        Ok(())
    }

    /// Takes the entries of the gradient that the shards report, and makes their variables the active ones.
    fn take(&mut self, point: &mut Iterate, replies: Vec<Reply>) -> Result<(), Fault> {
        (self.count, self.census, self.gap) = (replies.len().max(1), Census::default(), 0.0);
        point.active.clear();
        for Reply { gradient, census, gap } in replies {
            for (i, entry) in gradient {
                let beyond = || Fault::Failed(format!("there is no variable {i}"));
                *point.gradient[..point.form.variables].get_mut(i).ok_or_else(beyond)? = entry;
                point.active.push(i);
            }
            self.census.active += census.active;
            self.census.free += census.free;
            self.census.support += census.support;
            self.gap += gap;
        }
        point.active.extend(point.form.variables..point.form.len());
        point.active.sort();
        point.active.dedup();
        Ok(())
    }

    /// Has the shards compute the whole gradient from the last checkpoint, and makes that the next.
    fn recompute(&mut self, point: &mut Iterate, poll: Poll) -> Result<(), Halt> {
        if self.checkpoint.is_detour_to(point) {
            self.deal(point)?;
        }
        self.send_and_gather(point, self.checkpoint.steps_to(point), Task::Audit, poll)?;
        self.checkpoint.advance_to::<T>(point);
        Ok(())
    }
}

impl<T: Scalar> Sweep for Sharded<'_, T> {
    /// This follows an audit, and so is one more with only these variables changed.
    fn move_to(
        &mut self,
        point: &mut Iterate,
        set: &[usize],
        values: &[f64],
        poll: Poll,
    ) -> ControlFlow<Stop> {
        set.iter().zip(values).for_each(|(&i, &value)| point.u[i] = value);
        self.audit(point, None, poll)
    }

    fn start(&mut self, point: &mut Iterate, start: &[f64], poll: Poll) -> ControlFlow<Stop> {
        point.u.copy_from_slice(start);
        let steps = changes(start.iter().copied().enumerate());
        let outcome =
            self.deal(point).and_then(|()| self.send_and_gather(point, steps, Task::Start, poll));
        self.recover(outcome, point, poll)
    }

    fn round(
        &mut self,
        point: &mut Iterate,
        extremes: &[Extremes],
        target: f64,
        poll: Poll,
    ) -> ControlFlow<Stop, Round> {
        let step = self.subproblems.solve(point, extremes, target, self.census.active);
        let (moved, steps) = point.steps_to(&step.set, &step.values);
        let before = point.slope(&moved, &steps);
        step.set.iter().zip(&step.values).for_each(|(&i, &value)| point.u[i] = value);

        // The four kinds of candidate, from all the shards, fill a working set.
        let candidates = ROUNDS.size.div_ceil(4 * self.count);
        let extremes = extremes.iter().map(Extremes::ends).collect();
        let task = Task::Round { extremes, shrinks: self.shrinks, candidates };
        let replies = self.ask(point, &step.set, (&moved, &steps), task);
        let outcome = replies.and_then(|replies| self.take(point, replies));
        point.objective += 0.5 * (before + point.slope(&moved, &steps));
        self.recover(outcome.map_err(Halt::Fault), point, poll)?;
        Continue(self.subproblems.round(&step, moved.len(), self.census.active))
    }

    fn audit(&mut self, point: &mut Iterate, _: Option<f64>, poll: Poll) -> ControlFlow<Stop> {
        let outcome = self.recompute(point, poll);
        self.recover(outcome, point, poll)
    }

    fn drop_approximation(&mut self) -> bool {
        self.subproblems.rough.take().is_some()
    }

    fn census(&self, _: &Iterate) -> Census {
        self.census
    }

    fn gap(&self, _: &Iterate, _: &[Extremes]) -> f64 {
        self.gap
    }

    fn failure(&self) -> Option<Error> {
        self.failure.clone().map(Error::Shards)
    }
}
