//! What the interior point does when its linear algebra fails or its iterates diverge.

use std::ops::ControlFlow::{self, Break, Continue};

use super::Run;
use super::convergence::Signs;
use super::iterate::Measures;
use crate::backend::Stop;
use crate::linalg::largest;
use crate::scalar::Scalar;
use crate::tolerance::optimality;
use crate::verify::Precision;

impl<T: Scalar> Run<'_, '_, '_, T> {
    /// Finds the starting point, with more regularisation if it cannot be computed.
    pub(super) fn start(&mut self) -> ControlFlow<Stop> {
        let problem = self.context.problem;
        self.iterate.reset(problem, self.context.scaling.of(problem));
        self.stepper.reset(self.iterate);
        while !self.iterate.initialise(
            self.context,
            self.kkt,
            &self.regularisation,
            self.stepper.scratch(),
        ) {
            self.context.monitor.poll()?;
            if !self.regularisation.raise() {
                return Break(Stop::Finished);
            }
        }
        self.kkt.exhausted = false;
        Continue(())
    }

    /// Takes a step, and returns its primal and dual lengths. If it cannot be computed accurately, the
    /// answer is more regularisation, and more digits if that keeps happening, unless the
    /// iterate has used up its own.
    pub(super) fn step(&mut self, now: &Measures<T>) -> ControlFlow<Stop, [T; 2]> {
        self.regularisation.rebalance(self.iterate);
        for attempt in 0.. {
            self.iterate.write_diagonal(
                self.kkt,
                &self.regularisation,
                &self.context.scaling.curvature,
            );
            let found = self.stepper.find(self.context, self.kkt, self.iterate, now, attempt);
            let leave = self.context.monitor.poll();
            self.stop_unless(leave)?;
            if self.kkt.exhausted {
                self.stop_unless(Break(Stop::Finished))?;
            }
            if let Some(lengths) = found {
                self.iterate.advance(&self.stepper.direction, lengths);
                self.regularisation.adapt(self.iterate, self.stepper, now);
                return Continue(lengths);
            }
            if now.at_precision && self.context.has_correction {
                break;
            }
            let lacks_last_digits = largest(now.relative.as_array()) <= optimality();
            let extended = self.regularisation.keeps_failing()
                && !(lacks_last_digits && self.context.has_correction)
                && self.kkt.extend_precision(self.context.caller());
            if !(extended || self.regularisation.raise()) {
                break;
            }
        }
        self.finish()?;
        self.seek_farkas(false)?;
        self.seek_ray(false)?;
        Break(Stop::Finished)
    }

    /// Offers the iterate before it stops.
    pub(super) fn stop_unless(&mut self, leave: ControlFlow<Stop>) -> ControlFlow<Stop> {
        if leave.is_break() {
            self.offer_iterate(Precision::Working)?;
        }
        leave
    }

    pub(super) fn answer_divergence(&mut self, signs: &Signs) -> ControlFlow<Stop> {
        if signs.multipliers_diverge {
            self.seek_farkas(signs.stuck)?;
        }
        if signs.variables_diverge {
            self.seek_ray(signs.stuck)?;
        }
        if signs.stalled { Break(Stop::Finished) } else { Continue(()) }
    }

    /// On an infeasible problem the steps in y tend to a Farkas certificate. If the method is `stuck`
    /// and they have not become one, an auxiliary problem decides.
    fn seek_farkas(&mut self, stuck: bool) -> ControlFlow<Stop> {
        if self.context.has_verdict() {
            return Continue(());
        }
        let (problem, (n, m)) = (self.context.problem, self.context.problem.shape());
        let step = &self.stepper.direction.solution[n..n + m];
        self.context.point.y.copy_from_slice(step);
        self.context.offer_farkas()?;

        // One solve projects the guess towards Aᵀy + z = 0. The last factorisation's weights leave
        // the correction to the constraints that are nearly active, and an active bound's multiplier
        // takes up whatever its variable is left with.
        let (correction, weights) = (self.stepper.scratch(), &self.kkt.weights);
        correction.fill(T::zero());
        problem.a.add_transposed_times(&self.context.point.y, &mut correction[..n]);
        (0..n)
            .filter(|&j| weights.diagonal[j] > weights.scale[j])
            .for_each(|j| correction[j] = T::zero());
        self.kkt.solve(self.context.caller(), correction);
        self.context.point.y.iter_mut().zip(&correction[n..]).for_each(|(y, &dy)| *y -= dy);
        self.context.offer_farkas()?;
        if stuck { self.context.seek_farkas() } else { Continue(()) }
    }

    /// On an unbounded problem the steps in x tend to a ray, likewise.
    fn seek_ray(&mut self, stuck: bool) -> ControlFlow<Stop> {
        if self.context.has_verdict() {
            return Continue(());
        }
        let n = self.context.problem.num_variables();
        self.context.point.x.copy_from_slice(&self.stepper.direction.solution[..n]);
        self.context.offer_ray()?;
        if stuck { self.context.seek_ray() } else { Continue(()) }
    }
}
