//! Chooses a step: Mehrotra's predictor and corrector, then Gondzio's centrality correctors.

use super::iterate::{Iterate, Measures};
use super::newton::Direction;
use crate::backend::Context;
use crate::backend::kkt::{Accuracy, Kkt};
use crate::linalg::{largest, simd, zeroed};
use crate::scalar::Scalar;

/// A solve may leave this share of the residual that it is meant to remove.
const INEXACTNESS: f64 = 1e-2;
/// Once a residual is below this share of μ's, in like units, it need fall no faster than μ.
const SHARE_OF_MU: f64 = 1e-3;
/// A solve that misses its allowance by this factor calls for more regularisation. After a few
/// attempts it is taken anyway, since the next iteration sees the true residuals.
const UNUSABLE: f64 = 100.0;
const STRICT_ATTEMPTS: usize = 3;

/// The corrected step is usually up to this many times as long as the predictor's.
const LENGTH_GAIN: f64 = 5.0;
/// A step goes between these shares of the way to the boundary.
const FRACTIONS: [f64; 2] = [0.9, 0.9999];
/// It leaves the product sλ that blocks it at this share of the mean.
const BLOCKING_SHARE: f64 = 0.03;

/// The first centrality corrector adds about this much to −ln(1 − α), and each other half as much.
const CORRECTOR_GAIN: f64 = 0.15;
const MAX_CORRECTORS: usize = 4;
/// The cost of an iteration beside its factorisation, over that of a corrector.
const ITERATION_IN_SOLVES: f64 = 4.0;
/// A step this long needs no corrector.
const LONG_ENOUGH: f64 = 0.9;
/// A corrector moves the products sλ to within this factor of their target.
const CENTRAL_BAND: f64 = 10.0;
/// It aims at a step of this multiple of α, plus this much, and is kept if α grows by this factor.
const AIMED_LENGTH: [f64; 2] = [1.5, 0.3];
const LEAST_GROWTH: f64 = 1.01;

#[derive(Default)]
pub(super) struct Stepper<T> {
    pub direction: Direction<T>,
    trial: Direction<T>,
    /// The residual that each equation of the KKT system may be left with.
    allowed: Vec<T>,
    /// How well the last corrector was solved.
    pub accuracy: Accuracy<T>,
}

impl<T: Scalar> Stepper<T> {
    pub fn reset(&mut self, iterate: &Iterate<T>) {
        self.direction.reset(iterate);
        self.trial.reset(iterate);
        zeroed(&mut self.allowed, self.direction.rhs.len());
        self.accuracy = Accuracy::default();
    }

    /// A vector of the KKT system's length that is free between steps.
    pub fn scratch(&mut self) -> &mut [T] {
        &mut self.trial.solution
    }

    /// Factors `kkt`, sets `direction`, and returns the primal and dual lengths of the step.
    /// `None` if the linear algebra failed.
    pub fn find(
        &mut self,
        context: &mut Context<T>,
        kkt: &mut Kkt<T>,
        iterate: &mut Iterate<T>,
        now: &Measures<T>,
        attempt: usize,
    ) -> Option<[T; 2]> {
        kkt.factor(context.caller()).then_some(())?;
        let (len, one) = (iterate.sides.len(), T::one());
        self.set_allowance(iterate, &context.scaling.curvature, now);
        let cost = kkt.cost_in_solves();
        let mut newton = |iterate: &Iterate<T>, direction: &mut Direction<T>, refine: bool| {
            iterate.write_rhs(kkt, direction);
            // Without an allowance, an iterative form would give too few digits to be of use.
            let allowed = (refine || !kkt.is_direct()).then_some(&self.allowed[..]);
            let accuracy = kkt.solve_refined(
                context.caller(),
                &direction.rhs,
                allowed,
                &mut direction.solution,
            );
            iterate.complete(kkt, direction);
            accuracy
        };

        // The predictor aims at μ = 0. How near it gets sets the corrector's target.
        let (direction, mut target) = (&mut self.direction, T::zero());
        if len > 0 {
            let (s, lambda) = (&iterate.sides.slack[..len], &iterate.sides.multiplier[..len]);
            let product = &mut direction.product[..len];
            simd!((0..len).for_each(|i| product[i] = -s[i] * lambda[i]));
            newton(iterate, direction, self.accuracy.unrefined > T::of(UNUSABLE));
            iterate.read_indicators(direction);
            let lengths = iterate.lengths_to_boundary(direction).map(|length| length.min(one));
            let left = iterate.complementarity_after(direction, lengths) / now.scaled.gap;
            target = left.min(one).powi(3) * now.mu;
            // A step of length α leaves α²·ds·dλ in a product, so the corrector asks for α times that term.
            let expected = (T::of(LENGTH_GAIN) * lengths[0].min(lengths[1])).min(one);
            let (ds, dlambda) = (&direction.slack[..len], &direction.multiplier[..len]);
            let product = &mut direction.product[..len];
            simd!((0..len).for_each(|i| product[i] += target - expected * ds[i] * dlambda[i]));
        }
        self.accuracy = newton(iterate, direction, true);
        let (unrefined, error) = (self.accuracy.unrefined, self.accuracy.error());
        if !error.is_finite() || (error > T::of(UNUSABLE) && attempt < STRICT_ATTEMPTS) {
            return None;
        }

        let mut lengths = iterate.lengths_to_boundary(direction);
        // The progress of a step is −ln(1 − α), and a corrector must gain its share of an iteration's cost.
        let mut gain = CORRECTOR_GAIN * (cost + ITERATION_IN_SOLVES);
        for _ in 0..MAX_CORRECTORS {
            let shortest = lengths[0].min(lengths[1]).as_f64();
            if !(shortest < LONG_ENOUGH && -(1.0 - shortest).ln() < gain) {
                break;
            }
            gain *= 0.5;
            aim_at_centre(iterate, direction, lengths, target, &mut self.trial.product);
            let trial_error = newton(iterate, &mut self.trial, unrefined > one).error();
            let longer = iterate.lengths_to_boundary(&self.trial);
            let reach = |[primal, dual]: [T; 2]| primal.min(one) + dual.min(one);
            if !(reach(longer) > reach(lengths) * T::of(LEAST_GROWTH)
                && trial_error <= error.max(one) * T::of(10.0))
            {
                break;
            }
            std::mem::swap(direction, &mut self.trial);
            lengths = longer;
        }
        Some(stop_short(iterate, direction, lengths))
    }

    fn set_allowance(&mut self, iterate: &Iterate<T>, curvature: &[T], now: &Measures<T>) {
        let level = |residual: T, own_size: T, other_size: T| {
            let goal = residual.max(T::of(SHARE_OF_MU) * now.mu / other_size);
            T::of(INEXACTNESS) * goal + T::epsilon() * own_size
        };
        let primal = level(now.scaled.primal, now.extent.primal, now.extent.dual);
        let dual = level(now.scaled.dual, now.extent.dual, now.extent.primal);
        let (n, count) = (iterate.x().len(), iterate.size.len());
        let (allowed, lifted) = self.allowed.split_at_mut(count);
        let (size, inverse_size) = (&iterate.size[..count], &iterate.inverse_size[..n]);
        let (x, curvature) = (iterate.x(), &curvature[..n]);
        simd! {
            // Far along a flat direction, the terms of Px and their rounding outgrow the gradient.
            let rounding =  T::epsilon() * largest((0..n).map(|j| curvature[j].abs().sqrt() * x[j]));
            (0..n).for_each(|j| allowed[j] = dual * inverse_size[j] + rounding * curvature[j].abs().sqrt());
            (n..count).for_each(|k| allowed[k] = primal * size[k]);
        }
        lifted.fill(T::infinity());
    }
}

/// Mehrotra's (1992) step lengths, given those to the boundary. A fixed fraction would let the side that
/// blocks one step fall far from the central path, where it would block the next.
fn stop_short<T: Scalar>(
    iterate: &Iterate<T>,
    direction: &Direction<T>,
    lengths: [T; 2],
) -> [T; 2] {
    let (full, len) = (lengths.map(|length| length.min(T::one())), iterate.sides.len());
    let mean = iterate.complementarity_after(direction, full) / T::of(len.max(1) as f64);
    let values = [&iterate.sides.slack, &iterate.sides.multiplier];
    let changes = [&direction.slack, &direction.multiplier];
    [0, 1].map(|own| {
        let reach = -lengths[own] * (T::one() + T::epsilon().sqrt());
        let blocking = values[own]
            .iter()
            .zip(changes[own])
            .position(|(&value, &change)| reach * change >= value);
        let fraction = blocking.map_or(T::one(), |i| {
            let partner = values[1 - own][i] + full[1 - own] * changes[1 - own][i];
            let fraction =
                T::one() - T::of(BLOCKING_SHARE) * mean / (values[own][i] * partner.abs());
            fraction.max(T::of(FRACTIONS[0])).min(T::of(FRACTIONS[1]))
        });
        (fraction * lengths[own]).min(T::one())
    })
}

/// Gondzio's (1996) corrector. It takes the products sλ after a longer step than `direction` allows, and
/// sets the changes that bring the outliers, which block that step, into the central band.
fn aim_at_centre<T: Scalar>(
    iterate: &Iterate<T>,
    direction: &Direction<T>,
    lengths: [T; 2],
    target: T,
    product: &mut [T],
) {
    let len = product.len();
    let [factor, increase] = AIMED_LENGTH.map(T::of);
    let [primal, dual] = lengths.map(|length| (factor * length + increase).min(T::one()));
    let (s, lambda) = (&iterate.sides.slack[..len], &iterate.sides.multiplier[..len]);
    let (ds, dlambda, asked) =
        (&direction.slack[..len], &direction.multiplier[..len], &direction.product[..len]);
    let (low, high) = (target / T::of(CENTRAL_BAND), target * T::of(CENTRAL_BAND));
    simd!(for i in 0..len {
        let reached = (s[i] + primal * ds[i]) * (lambda[i] + dual * dlambda[i]);
        product[i] = asked[i] + (reached.max(low).min(high) - reached).max(-high);
    });
}
