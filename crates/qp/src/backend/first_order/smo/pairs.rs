//! Sequential minimal optimisation (Platt 1998) over a working set: two variables at a time.
//!
//! Raising uᵢ and lowering uⱼ by t keeps their group's sum, and changes the objective by
//!
//! ```text
//! −t(gⱼ − gᵢ) + ½t²κ,    κ = Pᵢᵢ + Pⱼⱼ − 2Pᵢⱼ.
//! ```
//!
//! The best t is (gⱼ − gᵢ)/κ, cut short at the bounds, and it gains (gⱼ − gᵢ)²/2κ. Each step takes
//! for i the least gradient that can rise and for j the largest gain: the second-order rule of Fan,
//! Chen and Lin (2005). It is two passes over the set, written without branches so that they vectorise.
//!
//! Once the same variables have stayed free for a while, a [`newton`] step can finish the work.

use std::ops::Range;

use super::newton;
use crate::backend::first_order::iterate::{Extremes, Iterate, barrier};
use crate::linalg::vector::axpy;
use crate::scalar::Scalar;

/// A score and a position share one integer, whose maximum is then an argmax that vectorises. The
/// position takes the low bits, and leaves the score twelve significant ones.
const POSITION_BITS: u32 = 11;
pub(super) const MAX_SET: usize = 1 << POSITION_BITS;
/// The gradient outside the set goes stale, so more steps than this for each variable are wasted.
const STEPS_PER_VARIABLE: usize = 16;
/// A κ under this many units in the last place of Pᵢᵢ cannot be told from zero.
const FLAT_ULPS: f64 = 8.0;

pub(super) struct Descent {
    /// The new value of each variable of the set.
    pub values: Vec<f64>,
    pub steps: usize,
    /// It met a pair along which the objective seems to be unbounded.
    pub endless: bool,
}

/// Steps until the largest violation within `set` has fallen from `violation` to `target`.
/// Newton steps are taken only to `finish`.
pub(super) fn descend<S: Scalar>(
    point: &Iterate,
    extremes: &[Extremes],
    set: &[usize],
    block: &[S],
    [violation, target]: [f64; 2],
    finish: bool,
) -> Descent {
    let form = point.form;
    let relative =
        |i: usize| (point.gradient[i] - extremes[form.group[i] as usize].middle()) / violation;
    let search = Search {
        point,
        set,
        block,
        groups: form.group_spans(set).collect(),
        finish,
        free: set.iter().filter(|&&i| point.is_free(i)).count(),
        calm: 0,
        unit: violation,
        target: S::of(target / violation),
        diagonal: block.iter().step_by(set.len() + 1).copied().collect(),
        values: set.iter().map(|&i| point.u[i]).collect(),
        gradient: set.iter().map(|&i| S::of(relative(i))).collect(),
        rise_barrier: set.iter().map(|&i| S::of(barrier(point.can_rise(i)))).collect(),
        fall_barrier: set.iter().map(|&i| S::of(barrier(point.can_fall(i)))).collect(),
    };
    pulp::Arch::new().dispatch(search)
}

struct Search<'a, S> {
    point: &'a Iterate<'a>,
    set: &'a [usize],
    block: &'a [S],
    groups: Vec<Range<usize>>,
    finish: bool,
    /// The number of free variables, and of the steps since one was last freed or bound.
    free: usize,
    calm: usize,
    /// The gradient is measured in this unit from the middle of its group, so that `f32` suffices.
    unit: f64,
    target: S,
    diagonal: Vec<S>,
    values: Vec<f64>,
    gradient: Vec<S>,
    /// Zero where the variable can move that way, and infinity where it cannot.
    rise_barrier: Vec<S>,
    fall_barrier: Vec<S>,
}

impl<S: Scalar> pulp::WithSimd for Search<'_, S> {
    type Output = Descent;

    #[inline(always)]
    fn with_simd<V: pulp::Simd>(mut self, _: V) -> Descent {
        let (mut steps, mut endless) = (0, false);
        let (mut pair, mut length, mut last_newton) = ([0, 0], 0.0, 0);
        while steps < STEPS_PER_VARIABLE * self.set.len() {
            let Some((i, group)) = self.update_and_find_worst(pair, length) else { break };
            let settled = self.finish && self.calm >= 2 + self.free / 4;
            if settled && steps >= last_newton + newton::cost(self.free, self.set.len()).max(1) {
                self.newton_step();
                (length, last_newton) = (0.0, steps);
                continue;
            }
            let largest = self.diagonal[i].abs();
            let flat = largest * S::of(FLAT_ULPS) * S::epsilon() + S::min_positive_value();
            let j = self.best_partner(i, group, flat);

            let slope = (self.gradient[j] - self.fall_barrier[j] - self.gradient[i]).as_f64();
            let curvature = self.diagonal[i] + self.diagonal[j] - S::of(2.0) * self.row(i)[j];
            let (lower, upper) = (&self.point.form.lower, &self.point.form.upper);
            let room =
                (upper[self.set[i]] - self.values[i]).min(self.values[j] - lower[self.set[j]]);
            length = room.min(slope * self.unit / curvature.max(flat).as_f64());
            endless = slope > 0.0 && room == f64::INFINITY && !(curvature > flat);
            if endless || !(length > 0.0 && length.is_finite()) {
                break;
            }
            self.calm += 1;
            self.shift(i, length);
            self.shift(j, -length);
            (pair, steps) = ([i, j], steps + 1);
        }
        Descent { values: self.values, steps, endless }
    }
}

impl<'a, S: Scalar> Search<'a, S> {
    #[inline(always)]
    fn row(&self, i: usize) -> &'a [S] {
        &self.block[i * self.set.len()..][..self.set.len()]
    }

    /// Applies the last step to the gradient. Returns the group that most exceeds the target, and
    /// its least gradient that can rise.
    #[inline(always)]
    fn update_and_find_worst(
        &mut self,
        [i, j]: [usize; 2],
        length: f64,
    ) -> Option<(usize, Range<usize>)> {
        let (rows, length) = ([self.row(i), self.row(j)], S::of(length / self.unit));
        let (mut worst, mut found) = (self.target, None);
        for group in &self.groups {
            let (g, up, down) = (
                &mut self.gradient[group.clone()],
                &rows[0][group.clone()],
                &rows[1][group.clone()],
            );
            let (rise, fall) =
                (&self.rise_barrier[group.clone()], &self.fall_barrier[group.clone()]);
            let (mut least, mut greatest) = (i32::MAX, i32::MIN);
            for k in 0..g.len() {
                let value = g[k] + length * (up[k] - down[k]);
                g[k] = value;
                least = least.min(key(value + rise[k], k));
                greatest = greatest.max(key(value - fall[k], k));
            }
            let (low, high) = (position(least), position(greatest));
            let violation = (g[high] - fall[high]) - (g[low] + rise[low]);
            if violation > worst {
                (worst, found) = (violation, Some((group.start + low, group.clone())));
            }
        }
        found
    }

    #[inline(always)]
    fn best_partner(&self, i: usize, group: Range<usize>, flat: S) -> usize {
        let (g, fall) = (&self.gradient[group.clone()], &self.fall_barrier[group.clone()]);
        let (row, diagonal) = (&self.row(i)[group.clone()], &self.diagonal[group.clone()]);
        let (gi, pii) = (self.gradient[i], self.diagonal[i]);
        // Measuring κ in units of Pᵢᵢ keeps the gain within the range of a key.
        let unit = if pii > S::zero() { pii } else { S::one() };
        let mut best = i32::MIN;
        for k in 0..g.len() {
            let slope = g[k] - fall[k] - gi;
            let curvature = (pii + diagonal[k]) - (row[k] + row[k]);
            let gain = slope * slope.abs() * unit / if curvature > flat { curvature } else { flat };
            best = best.max(with_position((gain.as_f64() as f32).to_bits() as i32, k));
        }
        group.start + position(best)
    }

    /// Moves along the Newton direction, to the minimiser or the first bound.
    #[inline(always)]
    fn newton_step(&mut self) {
        let form = self.point.form;
        let is_free = |&k: &usize| form.is_free(self.set[k], self.values[k]);
        let free: Vec<Vec<usize>> =
            self.groups.iter().map(|group| group.clone().filter(is_free).collect()).collect();
        let Some(steps) = newton::direction(self.block, &self.gradient, &free) else { return };
        let mut change = vec![S::zero(); self.set.len()];
        for &(k, d) in &steps {
            axpy(S::of(d), self.row(k), &mut change);
        }
        let (mut slope, mut curvature, mut room) = (0.0, 0.0, f64::INFINITY);
        for &(k, d) in steps.iter().filter(|step| step.1 != 0.0) {
            let bound = if d > 0.0 { form.upper[self.set[k]] } else { form.lower[self.set[k]] };
            room = room.min((bound - self.values[k]) / (d * self.unit));
            slope -= d * self.gradient[k].as_f64();
            curvature += d * change[k].as_f64();
        }
        // If only the shift in H ends the step, it may be a ray, which is for the exact step to find.
        let length = if curvature > 0.5 * slope { room.min(slope / curvature) } else { room };
        if !(slope > 0.0 && length.is_finite() && length * curvature <= 2.0 * slope) {
            return;
        }
        for &(k, d) in &steps {
            self.shift(k, length * d * self.unit);
        }
        axpy(S::of(length), &change, &mut self.gradient);
        // The free variables' gradients are now alike, and their differences need all the digits.
        for (group, free) in self.groups.iter().zip(&free) {
            let level = free.first().map_or(S::zero(), |&k| self.gradient[k]);
            self.gradient[group.clone()].iter_mut().for_each(|g| *g -= level);
        }
    }

    #[inline(always)]
    fn shift(&mut self, k: usize, step: f64) {
        let (form, i) = (self.point.form, self.set[k]);
        let rounding = 2.0 * f64::EPSILON * self.values[k].abs().max(step.abs());
        let was_free = form.is_free(i, self.values[k]);
        self.values[k] = form.snapped(i, self.values[k] + step, rounding);
        let is_free = form.is_free(i, self.values[k]);
        self.free = self.free + usize::from(is_free) - usize::from(was_free);
        self.calm *= usize::from(was_free & is_free);
        self.rise_barrier[k] = S::of(barrier(self.values[k] < form.upper[i]));
        self.fall_barrier[k] = S::of(barrier(self.values[k] > form.lower[i]));
    }
}

/// An integer that is ordered as `score` is, and remembers `position`.
#[inline(always)]
fn key<S: Scalar>(score: S, position: usize) -> i32 {
    let bits = (score.as_f64() as f32).to_bits() as i32;
    with_position(bits ^ ((bits >> 31) & i32::MAX), position)
}

#[inline(always)]
fn with_position(bits: i32, position: usize) -> i32 {
    bits & !(MAX_SET as i32 - 1) | position as i32
}

#[inline(always)]
fn position(key: i32) -> usize {
    key as usize & (MAX_SET - 1)
}
