//! A linear machine with the L1 penalty, by the proximal Newton method (Yuan, Ho and Lin 2012).
//!
//! Each row has no loss while f is in an interval: from its margin outwards, or a regression's tube. With
//! rᵢ the amount by which f is outside that, and cᵢ = 2Cwᵢ, the machine minimises
//!
//! ```text
//! ‖w‖₁ + ½Σ cᵢrᵢ².
//! ```
//!
//! The loss has the gradient g = Σ cᵢrᵢxᵢ, and the KKT conditions are gⱼ = −sign(wⱼ) where wⱼ is not zero,
//! |gⱼ| ≤ 1 where it is, and Σ cᵢrᵢ = 0 for b. While the same rows are outside and the signs s of w hold, the
//! objective is quadratic. So each step solves
//!
//! ```text
//! minimise ½‖Vᵀd‖² + (g + s)ᵀd    subject to    sⱼ(wⱼ + dⱼ) ≥ 0,
//! ```
//!
//! where V has √cᵢ·xᵢ for each row outside, and moves along d while the objective falls. A weight that
//! this QP leaves on its bound is exactly zero.

mod outside;

use qp::{Backend, Hessian, Problem, Settings, Status};

use outside::{Outside, sum_over};

use super::factor::{Frame, Selection};
use super::statement::Sample;
use crate::error::Error;
use crate::model::{Machine, Summary};
use crate::train::{Forecast, Formulation, Trainer, Worker};

/// A step may bring in this many columns, or as many as have a weight if that is more.
const NEW_COLUMNS: usize = 200;
/// Coordinate descent reduces the violation by this factor in each step.
const FORCING: f64 = 0.1;
/// Armijo's constant: the least share of the predicted decrease.
const SUFFICIENT: f64 = 0.01;
/// A solve takes ten or twenty steps, and some hundreds if C is so large that the margin is nearly hard.
const MAX_STEPS: usize = 2000;
/// The relative error that rounding leaves in f and in a sum over the rows.
const ROUNDING: f64 = 32.0 * f64::EPSILON;

pub(super) struct Lasso<'a> {
    trainer: &'a Trainer,
    x: &'a Selection,
    /// For each row: cᵢ, its interval, and its f.
    costs: Vec<f64>,
    intervals: Vec<[f64; 2]>,
    f: Vec<f64>,
    /// The weights, and then b.
    w: Vec<f64>,
}

/// An entry of w that a step may change.
struct Column {
    index: usize,
    /// sⱼ, which is zero for b.
    sign: f64,
    /// gⱼ + sⱼ.
    slope: f64,
    /// How far it is from its KKT condition, beyond rounding.
    violation: f64,
}

impl<'a> Lasso<'a> {
    pub fn new(
        trainer: &'a Trainer,
        formulation: Formulation,
        sample: &Sample,
        x: &'a Selection,
    ) -> Self {
        let interval = |&y: &f64| match formulation {
            Formulation::EpsilonSvr { epsilon, .. } => [y - epsilon, y + epsilon],
            _ if y > 0.0 => [1.0, f64::INFINITY],
            _ => [f64::NEG_INFINITY, -1.0],
        };
        let c = formulation.c().unwrap_or(1.0);
        let costs = sample.weights.iter().map(|weight| 2.0 * c * weight).collect();
        let (f, w) = (vec![0.0; sample.rows.len()], vec![0.0; x.width() + 1]);
        Self { trainer, x, costs, intervals: sample.targets.iter().map(interval).collect(), f, w }
    }

    /// Trains from the weights of `start`, if it has them. `columns` is the data's width.
    pub fn train(
        mut self,
        frame: &Frame,
        columns: usize,
        start: Option<&Machine>,
        worker: &Worker,
    ) -> Result<Machine, Error> {
        let (width, tolerance) = (self.x.width(), self.trainer.tolerance_or_default());
        if let Some((start, w)) = start.and_then(|start| Some((start, start.weights()?))) {
            (0..width).for_each(|j| self.w[j] = w.get(frame.column(j)));
            self.w[width] =
                if self.trainer.bias { start.bias + frame.offset(&self.w) } else { 0.0 };
            self.f = self.values(&self.w);
        }
        let (mut backend, mut steps, mut is_fresh) = (self.trainer.backend, 0, true);
        let mut forecast = Forecast::new(tolerance);
        let violation = loop {
            let outside =
                Vec::from_iter((0..self.f.len()).filter(|&i| self.excess(i, self.f[i]) != 0.0));
            let set = self.working_set(&outside);
            let violation = set.iter().fold(0.0, |most, column| column.violation.max(most));
            if violation <= tolerance && !is_fresh {
                (self.f, is_fresh) = (self.values(&self.w), true);
                continue;
            }
            if violation <= tolerance || Some(steps) == self.trainer.max_iterations {
                break violation;
            }
            worker.advance(forecast.share(0.0, f64::NAN, violation), violation);
            let (step, status);
            (step, backend, status) = self.newton_step(&outside, &set, violation, worker)?;
            let is_stopped = matches!(status, Status::Interrupted | Status::TimeLimit);
            if is_stopped || steps == MAX_STEPS || !self.descend(&set, &step) {
                let status = if is_stopped { worker.cause_of(status) } else { Status::Inaccurate };
                return Err(Error::Stopped { status, violation });
            }
            (steps, is_fresh) = (steps + 1, false);
        };

        let (w, loss) = (&self.w[..width], (0..self.f.len()).map(|i| self.loss(i, self.f[i])));
        let summary = Summary {
            backend,
            iterations: steps,
            objective: -(w.iter().map(|w| w.abs()).sum::<f64>() + loss.sum::<f64>()),
            violation,
            norm: w.iter().map(|w| w * w).sum::<f64>().sqrt(),
            at_bound: 0,
            convex: true,
            converged: violation <= tolerance,
        };
        let weights = frame.weights(w, columns)?;
        let machine = Machine::new(Vec::new(), Vec::new(), self.w[width] - frame.offset(w));
        Ok(Machine { summary: Some(summary), ..machine.with_weights(weights) })
    }

    /// rᵢ at this f.
    fn excess(&self, i: usize, f: f64) -> f64 {
        f - f.max(self.intervals[i][0]).min(self.intervals[i][1])
    }

    fn loss(&self, i: usize, f: f64) -> f64 {
        0.5 * self.costs[i] * self.excess(i, f).powi(2)
    }

    /// Each row's f for these weights and b.
    fn values(&self, w: &[f64]) -> Vec<f64> {
        let mut f = self.x.times(&w[..w.len() - 1]);
        f.iter_mut().for_each(|f| *f += w[w.len() - 1]);
        f
    }

    /// The entries of w that are not zero, b, and the worst violators among the rest, in order.
    fn working_set(&self, outside: &[usize]) -> Vec<Column> {
        let width = self.x.width();
        // Each gⱼ, and the sum of magnitudes that scales its rounding error, that of f included.
        let work = outside.len() * self.x.row_length();
        let sums = sum_over(outside, 2 * (width + 1), work, |sums, rows| {
            let sums = sums.as_chunks_mut().0;
            for &i in rows {
                let slope = self.costs[i] * self.excess(i, self.f[i]);
                let size = slope.abs() + self.costs[i] * (self.f[i].abs() + self.w[width].abs());
                let mut add = |j: usize, x: f64| {
                    sums[j] = [sums[j][0] + slope * x, sums[j][1] + size * x.abs()]
                };
                self.x.row(i).for_each(&mut add);
                add(width, 1.0);
            }
        });
        let sums: &[[f64; 2]] = sums.as_chunks().0;
        let (mut set, mut new) = (Vec::new(), Vec::new());
        for (index, &[g, size]) in
            sums.iter().enumerate().take(width + usize::from(self.trainer.bias))
        {
            let is_held = index < width && self.w[index] == 0.0;
            if is_held && g.abs() <= 1.0 {
                continue;
            }
            let sign = if index == width {
                0.0
            } else if is_held {
                -g.signum()
            } else {
                self.w[index].signum()
            };
            let violation =
                if size.is_finite() { (g + sign).abs() - ROUNDING * size } else { f64::INFINITY };
            let list = if is_held { &mut new } else { &mut set };
            list.push(Column { index, sign, slope: g + sign, violation });
        }
        let room = set.len().max(NEW_COLUMNS);
        if new.len() > room {
            new.select_nth_unstable_by(room, |a, b| b.violation.total_cmp(&a.violation));
            new.truncate(room);
        }
        set.append(&mut new);
        set.sort_unstable_by_key(|column| column.index);
        set
    }

    /// The QP's solution d over `set`, its back end, and how that ended.
    fn newton_step(
        &self,
        outside: &[usize],
        set: &[Column],
        violation: f64,
        worker: &Worker,
    ) -> Result<(Vec<f64>, Backend, Status), Error> {
        let (v, named) = (
            Outside::new(self.x, &self.costs, outside, set.iter().map(|c| c.index)),
            self.trainer.backend,
        );
        let settings = Settings::default().assume_convex(true).threads(1);
        let (hessian, settings) = if named == Backend::Auto && v.is_quicker_multiplied_out() {
            (Hessian::new(v.multiplied_out()?), settings)
        } else {
            let backend = if named == Backend::Auto { Backend::Coordinate } else { named };
            let settings = settings.backend(backend).violation_tolerance(FORCING * violation);
            (Hessian::low_rank(&vec![0.0; set.len()], v.compressed()?), settings)
        };
        let limits = |side: f64| {
            let limit =
                |c: &Column| if c.sign == -side { -self.w[c.index] } else { side * f64::INFINITY };
            Vec::from_iter(set.iter().map(limit))
        };
        let slopes = Vec::from_iter(set.iter().map(|column| column.slope));
        let problem =
            Problem::builder(hessian, &slopes).bounds(&limits(-1.0), &limits(1.0)).build()?;
        let solution = problem.solve_with(&settings, |_| worker.poll())?;
        Ok((solution.x, solution.backend, solution.status))
    }

    /// Moves along `step` by Armijo's rule. Returns whether that lowered the objective.
    fn descend(&mut self, set: &[Column], step: &[f64]) -> bool {
        let mut d = vec![0.0; self.w.len()];
        set.iter().zip(step).for_each(|(column, &step)| d[column.index] = step);
        let p = self.values(&d);
        let slope: f64 = set.iter().zip(step).map(|(column, step)| column.slope * step).sum();
        // The loss less its linear part, in a form that does not cancel.
        let remainder = |t: f64| -> f64 {
            let term = |i: usize| {
                let (before, after) =
                    (self.excess(i, self.f[i]), self.excess(i, self.f[i] + t * p[i]));
                let change = if before * after > 0.0 { t * p[i] } else { after - before };
                self.costs[i] * (0.5 * change * change + before * (change - t * p[i]))
            };
            (0..p.len()).map(term).sum()
        };
        let mut lengths = (0..f64::MANTISSA_DIGITS as i32).map(|halvings| 0.5_f64.powi(halvings));
        let Some(t) =
            lengths.find(|&t| slope < 0.0 && remainder(t) <= (SUFFICIENT - 1.0) * t * slope)
        else {
            return false;
        };
        self.w.iter_mut().zip(d).for_each(|(w, d)| *w += t * d);
        self.f.iter_mut().zip(p).for_each(|(f, p)| *f += t * p);
        true
    }
}
