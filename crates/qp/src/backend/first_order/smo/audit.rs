//! Checks the running gradient against the operator itself, before any verdict.
//!
//! A *full* audit recomputes every entry. A *screening* is for an operator that bounds the error of
//! its approximation. Each entry of the running gradient then has a known error bound, and only the
//! entries whose error bound leaves room for a violation are recomputed. Where few variables are free,
//! those are few.

use std::ops::ControlFlow::{self, Continue};

use crate::backend::Stop;
use crate::backend::first_order::AIM;
use crate::backend::first_order::iterate::{
    Iterate, Poll, add_product, changes, largest_violation,
};
use crate::backend::first_order::standard::{Curvature, StandardForm};
use crate::scalar::Scalar;

/// An entry whose error bound is under this share of the tolerance is as good as exact.
const NEGLIGIBLE_ERROR: f64 = 0.02;
/// An entry whose error bound is over this multiple of the tolerance is recomputed wherever it lies. Real
/// errors are some hundreds of times under their bound, so multipliers stay good to the tolerance.
const EXCESSIVE_ERROR: f64 = 1e3;
/// With a larger share of suspects a full audit is better, since the next can build on it.
const MAX_SUSPECT_SHARE: f64 = 0.8;
/// Screenings cannot recognise a stall, so after this many every audit is full.
const MAX_SCREENINGS: usize = 4;

pub(super) struct Auditor<'a, T> {
    p: Curvature<'a, T>,
    checkpoint: Checkpoint,
    /// The gradient there.
    gradient: Vec<f64>,
    screenings: usize,
}

/// The last point whose whole gradient was computed in full precision.
pub(super) struct Checkpoint {
    u: Vec<f64>,
    /// Σ √Pⱼⱼ·|change in uⱼ| over all the products that the gradient is the sum of.
    travel: f64,
}

impl Checkpoint {
    pub fn origin(form: &StandardForm) -> Self {
        Self { u: vec![0.0; form.len()], travel: 0.0 }
    }

    fn distance_to(&self, point: &Iterate) -> f64 {
        (0..self.u.len()).map(|i| (point.u[i] - self.u[i]).abs() * point.roots[i]).sum()
    }

    /// Whether a product from the origin has under half the error bound of one from here.
    pub fn is_detour_to(&self, point: &Iterate) -> bool {
        self.travel + self.distance_to(point) > 2.0 * distance_from_origin(point)
    }

    pub fn steps_to(&self, point: &Iterate) -> (Vec<usize>, Vec<f64>) {
        changes((0..self.u.len()).map(|i| (i, point.u[i] - self.u[i])))
    }

    /// Moves to `point`, whose gradient was computed from here, and bounds that gradient's errors.
    pub fn advance_to<T: Scalar>(&mut self, point: &mut Iterate) {
        self.travel += self.distance_to(point);
        self.u.copy_from_slice(&point.u);
        let rounding = rounding::<T>(point, self.travel);
        point.errors.fill(rounding);
    }
}

impl<'a, T: Scalar> Auditor<'a, T> {
    pub fn new(p: Curvature<'a, T>) -> Self {
        let (checkpoint, gradient) = (Checkpoint::origin(p.form), p.form.linear.clone());
        Self { p, checkpoint, gradient, screenings: 0 }
    }

    /// Recomputes the whole gradient from the last checkpoint, and makes that the next.
    pub fn recompute(&mut self, point: &mut Iterate, poll: Poll) -> ControlFlow<Stop> {
        if self.checkpoint.is_detour_to(point) {
            *self = Self { screenings: self.screenings, ..Self::new(self.p) };
        }
        let all: Vec<usize> = (0..point.form.len()).collect();
        let (moved, steps) = self.checkpoint.steps_to(point);
        add_product(self.p, &all, &moved, &steps, &mut self.gradient, poll)?;
        point.gradient.copy_from_slice(&self.gradient);
        point.accept_gradient();
        self.checkpoint.advance_to::<T>(point);
        Continue(())
    }

    /// Recomputes the entries that could matter to the verdict, with every variable active. Returns
    /// whether that shows the violation to be within `tolerance`, or beyond it.
    pub fn screen(
        &mut self,
        point: &mut Iterate,
        tolerance: f64,
        poll: Poll,
    ) -> ControlFlow<Stop, bool> {
        let (form, extremes) = (point.form, point.extremes());
        for i in 0..form.variables {
            let error = self.p.operator.approximation_error(i) / form.coefficient(i).abs();
            point.errors[i] += error * point.travel;
        }
        let cleared = |i: usize| {
            let (group, g) = (&extremes[form.group[i] as usize], point.gradient[i]);
            let (ends, error) = (group.ends(), point.errors[i]);
            let pressed_down = g - error > ends[0].max(ends[1]) + tolerance;
            let pressed_up = g + error < ends[0].min(ends[1]) - tolerance;
            let at_bound =
                (pressed_down || !point.can_rise(i)) && (pressed_up || !point.can_fall(i));
            error <= tolerance * if at_bound { EXCESSIVE_ERROR } else { NEGLIGIBLE_ERROR }
        };
        let suspects: Vec<usize> = (0..form.len()).filter(|&i| !cleared(i)).collect();
        self.screenings += 1;
        if self.screenings > MAX_SCREENINGS
            || suspects.len() as f64 > MAX_SUSPECT_SHARE * form.len() as f64
        {
            return Continue(false);
        }

        let mut exact = form.linear.clone();
        let (support, values) = changes(point.u.iter().copied().enumerate());
        add_product(self.p, &suspects, &support, &values, &mut exact, poll)?;
        let rounding = rounding::<T>(point, distance_from_origin(point));
        for &i in &suspects {
            (point.gradient[i], point.errors[i]) = (exact[i], rounding);
        }
        point.accept_gradient();
        let bound = largest_violation(&point.widest_extremes(|i| point.errors[i]));
        Continue(bound <= tolerance || largest_violation(&point.extremes()) > AIM * tolerance)
    }
}

fn distance_from_origin(point: &Iterate) -> f64 {
    point.u.iter().zip(&point.roots).map(|(u, root)| u.abs() * root).sum()
}

/// The error that products over a distance of `travel` leave: one rounding of every term.
fn rounding<T: Scalar>(point: &Iterate, travel: f64) -> f64 {
    0.5 * T::epsilon().as_f64() * point.roots.iter().copied().fold(0.0, f64::max) * travel
}
