//! The semismooth Newton augmented Lagrangian method (Li, Sun and Toh 2018) for P = D + VVᵀ. Its
//! unknowns are w and the equalities' multipliers y, so the scale of a column of V does not matter to it.
//!
//! Each variable gets the proximal term ½ρᵢ(uᵢ − cᵢ)². Given z = (w, y), each variable
//! then has its own minimiser:
//!
//! ```text
//! sᵢ = vᵢ·w + y + qᵢ,    aᵢ = σᵢ(ρᵢcᵢ − sᵢ),    σᵢ = 1/(dᵢ + ρᵢ),    uᵢ = aᵢ clamped to its bounds.
//! ```
//!
//! The dual function φ(z) is convex and piecewise quadratic. With eᵢ = (vᵢ, the indicator of i's group),
//!
//! ```text
//! ∇φ = (w − Vᵀu, totals − Σu),    ∇²φ = diag(I, 0) + Σ σᵢeᵢeᵢᵀ over the free variables.
//! ```
//!
//! Newton's method with an exact line search ends after finitely many steps. With ρ = 0 that is the whole
//! method: the primal-dual active set with a line search, or the finite Newton method for the squared hinge
//! (Keerthi and DeCoste 2005). Otherwise the centre c then moves to u, and ρ falls.
//!
//! Where dᵢ = 0, ρᵢ is δ over the variable's range, so that it is free where its slope lies in an interval of
//! width δ. Conjugate gradients need a well-conditioned matrix, so with them ρ starts no lower than the
//! curvature that V gives a variable.
//!
//! Once few variables are free or nearly so, φ is minimised over those alone, and the result is the
//! direction of one line search over all.

mod piecewise;
mod system;

use std::convert::Infallible;
use std::ops::ControlFlow::{self, Break, Continue};

use piecewise::Piecewise;
use system::System;
pub(super) use system::outer_product_costs;

use super::iterate::Iterate;
use super::rows::Rows;
use super::standard::StandardForm;
use super::{AIM, Estimates, MAX_IDLE_AUDITS, report};
use crate::api::{Backend, Residuals};
use crate::backend::kkt::Systems;
use crate::backend::monitor::Monitor;
use crate::backend::{Context, Method, Stop};
use crate::error::Error;
use crate::linalg::{axpy, dot, larger, largest, simd};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{noise, optimality, rounding};

/// The centre moves once Newton's decrement is under this share of the proximal term, which is
/// Rockafellar's (1976) criterion B.
const INEXACTNESS: f64 = 0.01;
/// A variable is nearly free within this many times the root mean square of the slopes' last change.
const REACH: f64 = 2.0;
/// The default cap on rounds, and the cap on the steps in one. Hard problems take some tens.
const MAX_ROUNDS: usize = 500;
const MAX_STEPS: usize = 200;

/// Whether every variable has curvature in D or a finite range, so that φ is finite and smooth.
pub(super) fn accepts<T: Scalar>(problem: &Problem<T>, diagonal: &[T]) -> bool {
    let ranges = problem.upper.iter().zip(&problem.lower).map(|(&upper, &lower)| upper - lower);
    diagonal
        .iter()
        .zip(ranges)
        .all(|(&d, range)| d > T::zero() || (d == T::zero() && range.is_finite()))
}

pub(crate) struct Newton;

impl<T: Scalar> Method<T> for Newton {
    fn solve(&mut self, context: &mut Context<T>, _: &mut Systems<T>) -> Result<Stop, Error> {
        let (problem, settings) = (context.problem, context.settings);
        let form = &StandardForm::of(problem).ok_or(StandardForm::refusal(Backend::ActiveSet))?;
        let rows = &Rows::of(problem, form, settings)?;
        let system =
            System::new(rows, &Estimates::with_factor(problem, Some(&rows.factor)), context)?;
        let mut start = vec![0.0; form.len()];
        if let Break(stop) = form.write_start(context, &mut start) {
            return Ok(stop);
        }
        context.monitor.cap_iterations(MAX_ROUNDS);
        let is_warm = context.start.point().is_some();
        let mut run = Run::new(rows, system, is_warm.then_some(start));
        let Break(stop) = run.iterate(context, is_warm);
        if !context.has_verdict() && stop != Stop::Finished {
            let _ = run.offer(context, false);
        }
        Ok(stop)
    }
}

struct Run<'a, T> {
    rows: &'a Rows<'a, T>,
    system: System,
    phi: Piecewise,
}

/// Newton's direction, and what it says of the point.
struct Direction {
    step: Vec<f64>,
    /// The decrement is small beside the proximal term, or is rounding.
    is_near: bool,
    is_solved: bool,
    /// The KKT violation that the proximal term leaves.
    violation: f64,
}

impl<'a, T: Scalar> Run<'a, T> {
    /// At w = 0, with y and δ from the mean and the spread of the costs.
    fn new(rows: &'a Rows<'a, T>, system: System, start: Option<Vec<f64>>) -> Self {
        let (form, n) = (rows.form, rows.form.variables);
        let mut sums = vec![(0.0, 0.0); form.totals.len()];
        for i in (0..n).filter(|&i| form.is_in_equality(i)) {
            let (sum, count) = &mut sums[form.group[i] as usize];
            (*sum, *count) = (*sum + form.linear[i], *count + 1.0);
        }
        let y = Vec::from_iter(sums.iter().map(|&(sum, count)| -sum / f64::max(count, 1.0)));
        let spread = (0..n).map(|i| (form.linear[i] + y[form.group[i] as usize]).powi(2));
        // Where the costs are all alike, slopes have the size of one variable's effect on its own.
        let effects = (0..n).map(|i| rows.squares[i] * (form.upper[i] - form.lower[i]));
        let sizes = [(spread.sum::<f64>() / n as f64).sqrt(), effects.sum::<f64>() / n as f64];
        let delta = sizes.into_iter().find(|size| size.is_normal()).unwrap_or(1.0);

        let mut z = vec![0.0; rows.factor.width];
        z.extend(&y[..form.divisors.len()]);
        let least_rho = system.first_rho();
        let origin = || (0..n).map(|i| 0.0_f64.clamp(form.lower[i], form.upper[i])).collect();
        Self {
            rows,
            system,
            phi: Piecewise::new(rows, z, start.unwrap_or_else(origin), [delta, least_rho]),
        }
    }

    fn iterate(
        &mut self,
        context: &mut Context<T>,
        is_warm: bool,
    ) -> ControlFlow<Stop, Infallible> {
        let tolerance =
            context.criterion.violation_and_gap().map_or(0.0, |(violation, _)| violation);
        // LIBSVM's violation is the difference of two slopes.
        let (mut target, mut reach, mut idle_audits) = (0.5 * AIM * tolerance, f64::INFINITY, 0);
        if is_warm {
            self.solve_on_the_start(context.monitor)?;
        }
        self.evaluate();
        let mut is_refined = false;
        loop {
            let mut direction = self.direction(None, context.monitor)?;
            let residuals =
                Residuals { primal: f64::NAN, dual: direction.violation, gap: f64::NAN };
            context.monitor.report(|| (self.objective(context.problem), residuals));
            if direction.is_solved && direction.violation <= target {
                if !std::mem::replace(&mut is_refined, true) {
                    self.refine(tolerance, context.monitor)?;
                    continue;
                }
                self.offer(context, true)?;
                idle_audits += 1;
                if idle_audits > MAX_IDLE_AUDITS {
                    return Break(Stop::Finished);
                }
                target = 0.1 * direction.violation;
                self.evaluate();
                continue;
            }
            context.monitor.tick(0.0)?;
            if direction.is_near && direction.violation > target {
                self.phi.move_centre(self.rows, self.system.narrowing());
                direction = self.direction(None, context.monitor)?;
            }
            if let Some(mut part) = self.phi.within(reach) {
                direction.step =
                    self.minimise(&mut part, direction.step, target, context.monitor)?;
            }
            let (length, change) = self.phi.descend(self.rows, &direction.step, context.monitor);
            reach = REACH * length.max(1.0) * change;
        }
    }

    /// Iterative refinement, since the running ∇φ holds the rounding of every step. It takes a step if Vᵀu in
    /// place of w could move a slope by more than `tolerance`, as where columns are large.
    fn refine(&mut self, tolerance: f64, monitor: &mut Monitor) -> ControlFlow<Stop> {
        self.phi.refresh_gradient(self.rows, true);
        let square = largest(self.rows.squares.iter().copied());
        if dot(&self.phi.gradient, &self.phi.gradient) * square > tolerance * tolerance {
            let step = self.direction(None, monitor)?.step;
            self.phi.descend(self.rows, &step, monitor);
        }
        Continue(())
    }

    /// Newton's method on a part of the variables, beginning with `step`. Returns the sum of its steps, which
    /// may be far under the rounding of z.
    fn minimise(
        &mut self,
        part: &mut Piecewise,
        mut step: Vec<f64>,
        target: f64,
        monitor: &mut Monitor,
    ) -> ControlFlow<Stop, Vec<f64>> {
        let mut sum = vec![0.0; step.len()];
        for _ in 0..MAX_STEPS {
            let (length, _) = part.descend(self.rows, &step, monitor);
            axpy(length, &step, &mut sum);
            let next = self.direction(Some(part), monitor)?;
            if next.is_solved || (next.is_near && next.violation > target) {
                break;
            }
            step = next.step;
        }
        Continue(sum)
    }

    /// The direction for φ, or for a `part` of it.
    fn direction(
        &mut self,
        part: Option<&Piecewise>,
        monitor: &mut Monitor,
    ) -> ControlFlow<Stop, Direction> {
        let phi = part.unwrap_or(&self.phi);
        let (free, proximal) = simd!(phi.free_set());
        let (mut size, mut violation) = (0.0, 0.0);
        for &k in &free {
            let u = phi.unclamped[k];
            size += u * u / phi.sigma[k];
            violation = larger(violation, phi.rho[k] * (u - phi.centre[k]).abs());
        }
        let free = free.iter().map(|&k| (phi.variables[k], phi.sigma[k])).collect();
        let step = self.system.solve(self.rows, free, &phi.gradient, monitor)?;
        let (decrement, w) = (-dot(&step, &phi.gradient), &phi.z[..self.rows.factor.width]);
        // The decrement is at least Σ Δuᵢ²/σᵢ + ‖Δw‖², so this bounds the relative change of u.
        let negligible =
            self.system.accuracy().powi(2) * size + rounding::<f64>().powi(2) * dot(w, w);
        let is_solved = !(decrement > negligible) || phi.is_stuck;
        let is_near = is_solved || decrement <= INEXACTNESS * proximal;
        Continue(Direction { step, is_near, is_solved, violation })
    }

    fn slopes(&self) -> Vec<f64> {
        let mut slopes = self.rows.along(&self.phi.variables, &self.phi.z);
        axpy(1.0, &self.rows.form.linear[..slopes.len()], &mut slopes);
        slopes
    }

    /// Computes u and ∇φ from z alone.
    fn evaluate(&mut self) {
        let slopes = self.slopes();
        (0..slopes.len()).for_each(|i| self.phi.unclamped[i] = self.phi.minimiser(i, slopes[i]));
        self.phi.refresh_gradient(self.rows, false);
    }

    /// Finds z from the start's active set, by one Newton step in which its variables stay free or bound.
    fn solve_on_the_start(&mut self, monitor: &mut Monitor) -> ControlFlow<Stop> {
        let (rows, n) = (self.rows, self.rows.form.variables);
        let (mut u, mut free) = (self.phi.centre[..n].to_vec(), Vec::new());
        self.phi.set_gradient(rows, &u, false);
        axpy(-1.0, &self.phi.gradient[..rows.factor.width], &mut self.phi.z);
        for (i, slope) in self.slopes().into_iter().enumerate() {
            if rows.form.is_free(i, u[i]) {
                free.push((i, self.phi.sigma[i]));
                u[i] = self.phi.minimiser(i, slope);
            }
        }
        self.phi.set_gradient(rows, &u, false);
        let step = self.system.solve(rows, free, &self.phi.gradient, monitor)?;
        axpy(1.0, &step, &mut self.phi.z);
        Continue(())
    }

    /// The objective at u, with w in place of Vᵀu.
    fn objective(&self, problem: &Problem<T>) -> f64 {
        let term =
            |i: usize, u: f64| u * (self.rows.form.linear[i] + 0.5 * self.rows.diagonal(i) * u);
        let terms = (0..self.phi.variables.len()).map(|i| term(i, self.phi.value(i)));
        let w = &self.phi.z[..self.rows.factor.width];
        terms.sum::<f64>() + 0.5 * dot(w, w) + problem.constant.as_f64()
    }

    /// Offers u and w, with a gradient that is computed afresh from them. If the point `is_solved`, an entry
    /// of w that the verifier would find too far from Vᵀu is replaced by that, as where no row has it.
    fn offer(&self, context: &mut Context<T>, is_solved: bool) -> ControlFlow<Stop> {
        let (rows, form) = (self.rows, self.rows.form);
        let mut point = Iterate::origin(form, Vec::new());
        (0..form.variables).for_each(|i| point.u[i] = self.phi.value(i));
        let mut w = self.phi.z[..rows.factor.width].to_vec();
        if is_solved {
            let [sums, terms] = rows.lift(&point.u);
            for j in (0..w.len()).filter(|&j| terms[j].is_finite()) {
                let is_far = (w[j] - sums[j]).abs() > 0.5 * optimality::<f64>() * terms[j];
                w[j] = if is_far { sums[j] } else { w[j] };
            }
        } else {
            // It cannot fail, since the start was feasible.
            let _ = form.make_feasible(&mut point.u);
        }
        rows.write_gradient(&w, &mut point);
        rows.pass(
            &mut point.errors[..form.variables],
            #[inline(always)]
            |i| {
                let terms = rows.scale(i).abs() * rows.vector(i).dot_of_magnitudes(&w);
                noise::<f64>() * (terms + form.linear[i].abs())
            },
        );
        if !largest(w.iter().copied()).is_finite() {
            return Break(Stop::Finished);
        }
        context.monitor.work += 3.0 * rows.sweep_cost;
        context.point.w = w.into_iter().map(T::of).collect();
        report::offer(context, &point)
    }
}
