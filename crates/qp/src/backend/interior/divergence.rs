//! Certificates from the interior point's steps.
//!
//! If the problem is infeasible, the proximal method's steps in y tend to a Farkas certificate, and if it
//! is unbounded, its steps in x tend to a ray (Banjac and Lygeros 2021).

use std::ops::ControlFlow::{self, Break, Continue};

use super::InteriorPoint;
use super::convergence::Signs;
use crate::backend::kkt::Kkt;
use crate::backend::{Context, Stop};
use crate::linalg::largest;
use crate::scalar::Scalar;

/// Refinement goes on while each step gains a digit.
const LEAST_GAIN: f64 = 10.0;

impl<T: Scalar> InteriorPoint<T> {
    /// Offers the last step. If that is no certificate and the method is stuck, it reports its suspicion.
    pub(super) fn answer_divergence(
        &mut self,
        context: &mut Context<T>,
        kkt: &mut Kkt<T>,
        signs: &Signs,
    ) -> ControlFlow<Stop> {
        if signs.multipliers_diverge {
            self.offer_farkas(context, kkt, signs.stuck || signs.stalled)?;
        }
        if signs.variables_diverge {
            self.offer_ray(context)?;
        }
        if signs.stuck && signs.multipliers_diverge && context.record.may_be_infeasible {
            return Break(Stop::SuspectsInfeasible);
        }
        if signs.stuck && signs.variables_diverge && context.record.may_be_unbounded {
            return Break(Stop::SuspectsUnbounded);
        }
        Continue(())
    }

    /// Further refinement allocates, so a solver that should not waits for a more accurate step while it can.
    pub(super) fn offer_farkas(
        &mut self,
        context: &mut Context<T>,
        kkt: &mut Kkt<T>,
        may_be_last: bool,
    ) -> ControlFlow<Stop> {
        if context.has_verdict() {
            return Continue(());
        }
        let (problem, (n, m)) = (context.problem, context.problem.shape());
        let refines = may_be_last || !context.reserved;
        let step = &self.stepper.direction.solution[n..n + m];
        for (k, (y, &dy)) in (n..).zip(context.point.y.iter_mut().zip(step)) {
            *y = if problem.admits_multiplier(k, dy) { dy } else { T::zero() };
        }

        // A solve projects the step towards Aᵀy + z = 0, and repeating it is iterative refinement. With the last
        // factorisation's weights it changes only the nearly active rows. A variable at a bound is left out,
        // since its z is free.
        let mut last_error = T::infinity();
        loop {
            let (correction, weights) = (self.stepper.scratch(), &kkt.weights);
            correction.fill(T::zero());
            problem.a.add_transposed_times(&context.point.y, &mut correction[..n]);
            (0..n)
                .filter(|&j| weights.diagonal[j] > weights.scale[j])
                .for_each(|j| correction[j] = T::zero());
            let error =
                largest(correction.iter().copied()) / largest(context.point.y.iter().copied());
            if !(error * T::of(LEAST_GAIN) < std::mem::replace(&mut last_error, error)) {
                break;
            }
            kkt.solve(context.caller(), correction);
            context.point.y.iter_mut().zip(&correction[n..]).for_each(|(y, &dy)| *y -= dy);
            context.offer_farkas_guess(refines)?;
        }
        // The step itself is less accurate, but does not depend on the last factorisation's solve.
        context.point.y.copy_from_slice(&self.stepper.direction.solution[n..n + m]);
        context.offer_farkas_guess(refines)
    }

    pub(super) fn offer_ray(&mut self, context: &mut Context<T>) -> ControlFlow<Stop> {
        if context.has_verdict() {
            return Continue(());
        }
        let n = context.problem.num_variables();
        context.point.x.copy_from_slice(&self.stepper.direction.solution[..n]);
        context.offer_ray()
    }
}
