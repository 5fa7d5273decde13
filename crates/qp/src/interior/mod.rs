//! A primal-dual interior-point method with proximal regularisation.

mod initial;
mod iterate;
mod kkt;
mod polish;

use std::ops::ControlFlow;

use iterate::{Direction, Iterate, Measures};
use kkt::Kkt;

use crate::error::Error;
use crate::linalg::{simd, zeroed};
use crate::scalar::Scalar;
use crate::solution::{Criterion, Residuals, Status};
use crate::task::Task;
use crate::tolerance::{by_precision, tune};
use crate::units::Magnitudes;
use crate::verify::Precision;

const MAX_ITERATIONS: usize = 400;

#[derive(Default)]
pub(crate) struct InteriorPoint<T> {
    kkt: Option<Kkt<T>>,
    stale: bool,
    iterate: Iterate<T>,
    direction: Direction<T>,
    trial: Direction<T>,
    allowed: Vec<T>,
}

impl<T: Scalar> InteriorPoint<T> {
    pub fn note_new_matrices(&mut self) {
        self.stale = true;
    }

    pub fn solve(&mut self, task: &mut Task<T>) -> Result<Status, Error> {
        let (problem, settings) = (task.problem, task.settings);
        let stale = std::mem::take(&mut self.stale);
        self.kkt.take_if(|kkt| stale && !kkt.reload(problem));
        let kkt = match &mut self.kkt {
            Some(kkt) => kkt,
            none => none.insert(Kkt::new(problem, settings)?),
        };
        let units = task.verifier.units.of(problem);
        let data = units.magnitudes(problem);
        self.iterate.reset(problem, &units.size);
        self.direction.reset(&self.iterate);
        self.trial.reset(&self.iterate);
        zeroed(&mut self.allowed, self.iterate.vector.len());
        let Self { iterate, direction, trial, allowed, .. } = self;
        let reg: T = by_precision(tune("REG", 1e-9), 1e-4);
        let mut run = Run {
            task,
            kkt,
            iterate,
            direction,
            trial,
            allowed,
            data,
            rho: reg,
            delta: reg,
            balance: T::one(),
            careful: false,
            floor: by_precision(tune("FLOOR", 1e-14), 1e-6),
        };
        let ControlFlow::Break(status) = run.run();
        Ok(status)
    }
}

struct Run<'r, 'a, 'c, T> {
    task: &'r mut Task<'a, 'c, T>,
    kkt: &'r mut Kkt<T>,
    iterate: &'r mut Iterate<T>,
    direction: &'r mut Direction<T>,
    trial: &'r mut Direction<T>,
    allowed: &'r mut Vec<T>,
    data: Magnitudes<T>,
    rho: T,
    delta: T,
    floor: T,
    balance: T,
    careful: bool,
}

impl<T: Scalar> Run<'_, '_, '_, T> {
    fn set_balance(&mut self, balance: T) {
        self.balance = balance;
        let n = self.iterate.z.len();
        for (k, (scale, &size)) in self.kkt.scale.iter_mut().zip(&self.iterate.size).enumerate() {
            *scale = if k < n { balance / (size * size) } else { size * size / balance };
        }
    }

    fn run(&mut self) -> ControlFlow<Status, std::convert::Infallible> {
        let (problem, settings) = (self.task.problem, self.task.settings);
        let cap = self.task.monitor.cap(MAX_ITERATIONS);
        self.set_balance(self.data.dual / self.data.primal);
        let mut reg = if self.iterate.sides.sign.is_empty() {
            self.rho
        } else {
            self.rho.max(T::of(tune("REG0", 1e-7)))
        };
        while !self.iterate.initialise(problem, settings, self.kkt, self.data, reg) {
            reg *= T::of(100.0);
            if reg > T::of(100.0) {
                return ControlFlow::Break(Status::Inaccurate);
            }
        }
        let literal = match self.task.criterion {
            Criterion::Residuals { eps_abs, eps_rel } => Some((T::of(eps_abs), T::of(eps_rel))),
            _ => None,
        };
        let mut polish_at: T = if literal.is_some() {
            by_precision(tune("POLL", 1e-13), 1e-5)
        } else {
            by_precision(tune("POLD", 1e-8), 1e-4)
        };
        let (mut best, mut idle) = ([T::infinity(); 3], 0);
        let mut first: Option<Measures<T>> = None;
        let mut passes = 0;
        loop {
            let now = self.iterate.measure(problem);
            let first = *first.get_or_insert(now);
            let tiny = T::of(1e-6);
            let primal_size = now.primal_size.max(self.data.primal * tiny);
            let dual_size = now.dual_size.max(self.data.dual);
            let objective_size = now.objective_size.max(self.data.primal * self.data.dual * tiny);
            let relative = [
                now.primal / primal_size,
                now.dual / dual_size,
                now.complementarity / objective_size,
            ];
            let error = crate::linalg::largest(relative);
            if tune("LOG", 0.0) > 0.0 {
                eprintln!(
                    "{:3} obj {:.8e} abs {:.1e} {:.1e} {:.1e} rel {:.1e} {:.1e} {:.1e} |x| {:.1e} |y| {:.1e} rho {:.0e} delta {:.0e} bal {:.0e}",
                    self.task.monitor.iterations,
                    now.objective,
                    now.unscaled[0],
                    now.unscaled[1],
                    now.unscaled[2],
                    relative[0],
                    relative[1],
                    relative[2],
                    now.primal_size,
                    now.dual_size,
                    self.rho,
                    self.delta,
                    self.balance
                );
            }
            let absolute = [now.primal, now.dual, now.complementarity];
            let improved = (0..3).any(|i| {
                absolute[i] < T::of(0.7) * best[i]
                    && relative[i] > error * T::of(1e-3)
                    && relative[i] > T::epsilon() * T::of(0.01)
            });
            for i in 0..3 {
                if absolute[i] < T::of(0.7) * best[i] {
                    best[i] = absolute[i];
                }
            }
            idle = if improved { 0 } else { idle + 1 };
            let stalled = idle >= tune("IDLE", 25.0) as usize
                || !error.is_finite()
                || (idle >= 5 && error < T::epsilon() * T::of(1e3));
            let guess_balance = self.balance;

            if let Some((abs, rel)) = literal {
                let near = (0..3).all(|i| now.unscaled[i].abs() <= abs || relative[i] <= rel);
                if near {
                    self.iterate.write_point(self.task.point, guess_balance);
                    if self.task.offer(Precision::Working).passed() {
                        return ControlFlow::Break(Status::Optimal);
                    }
                }
            }
            if error <= polish_at || stalled || (idle % 6 == 5 && error < by_precision(1e-5, 1e-2))
            {
                polish_at = polish_at.min(error * T::of(0.03));
                let precision =
                    if literal.is_some() { Precision::Doubled } else { Precision::Working };
                self.iterate.write_point(self.task.point, guess_balance);
                let floor: T = by_precision(tune("PREG", 1e-11), 1e-5);
                let reg = [self.rho.min(floor), self.delta.min(floor)];
                if polish::polish(self.task, self.kkt, &mut self.trial.solution, reg, precision) {
                    return ControlFlow::Break(Status::Optimal);
                }
                self.iterate.write_point(self.task.point, guess_balance);
                if self.task.offer(precision).passed() {
                    self.task.keep();
                    passes += 1;
                    if literal.is_some() || passes >= 2 {
                        return ControlFlow::Break(Status::Optimal);
                    }
                }
            }
            let small: T = by_precision(1e-9, 1e-4);
            let growth: T = by_precision(tune("GROW", 1e7), 1e3);
            if now.primal > small * self.data.primal.min(primal_size)
                && (idle >= 10 || now.dual_size > growth * first.dual_size.max(self.data.dual))
                || stalled
            {
                if !self.task.has_optimum()
                    && let Some(status) = self.task.seek_conflict()
                {
                    return ControlFlow::Break(status);
                }
            }
            if now.dual > small * self.data.dual
                && (idle >= 10
                    || now.primal_size > growth * first.primal_size.max(self.data.primal))
                || stalled
            {
                if !self.task.has_optimum()
                    && let Some(status) = self.task.seek_ray()
                {
                    return ControlFlow::Break(status);
                }
            }
            if stalled {
                return ControlFlow::Break(Status::Inaccurate);
            }
            let state = || {
                let [primal, dual, gap] = now.unscaled.map(|r| r.abs().as_f64());
                (now.objective.as_f64(), Residuals { primal, dual, gap })
            };
            if let ControlFlow::Break(status) = self.task.monitor.tick(cap, state) {
                self.iterate.write_point(self.task.point, guess_balance);
                if self.task.offer(Precision::Working).passed() {
                    return ControlFlow::Break(Status::Optimal);
                }
                return ControlFlow::Break(status);
            }

            if tune("BAL", 1.0) > 0.0 {
                let n = self.iterate.z.len();
                let size = &self.iterate.size;
                let rms = |it: &mut dyn Iterator<Item = T>| {
                    let (s, c) =
                        it.fold((T::zero(), T::zero()), |(s, c), v| (s + v.abs(), c + T::one()));
                    s / c.max(T::one())
                };
                let p = rms(&mut (0..n).map(|j| self.iterate.vector[j] / size[j]))
                    .max(self.data.primal * T::of(1e-3));
                let d = rms(&mut (0..size.len()).map(
                    |k| if k < n { self.iterate.z[k] } else { self.iterate.vector[k] } * size[k],
                ))
                .max(self.data.dual * T::of(1e-3));
                self.set_balance(d / p);
            }
            let count = T::of(self.iterate.sides.sign.len().max(1) as f64);
            let mu = now.complementarity / count;
            let eta = T::of(tune("ETA", 1e-2));
            let level = T::of(tune("LEVEL", 1e-3));
            let primal_level =
                eta * now.primal.max(level * mu / dual_size) + T::epsilon() * primal_size;
            let dual_level =
                eta * now.dual.max(level * mu / primal_size) + T::epsilon() * dual_size;
            let (n, total) = (self.iterate.z.len(), self.iterate.size.len());
            for (k, allowed) in self.allowed.iter_mut().enumerate() {
                *allowed = if k < n {
                    dual_level / self.iterate.size[k]
                } else if k < total {
                    primal_level * self.iterate.size[k]
                } else {
                    T::infinity()
                };
            }
            let mut attempts = 0;
            while !self.step(&now, mu, attempts >= 3) {
                attempts += 1;
                if attempts > 6 {
                    self.iterate.write_point(self.task.point, guess_balance);
                    self.task.offer(Precision::Working);
                    self.task.keep_if_passed();
                    return ControlFlow::Break(
                        self.task
                            .seek_conflict()
                            .or_else(|| self.task.seek_ray())
                            .unwrap_or(Status::Inaccurate),
                    );
                }
                self.rho *= T::of(tune("UP", 30.0));
                self.delta *= T::of(tune("UP", 30.0));
            }
        }
    }

    fn newton(&mut self, trial: bool, refine: bool) -> [T; 2] {
        let (problem, settings) = (self.task.problem, self.task.settings);
        let direction = if trial { &mut *self.trial } else { &mut *self.direction };
        self.iterate.write_rhs(problem, self.kkt, direction);
        direction.solution.copy_from_slice(&direction.rhs);
        self.kkt.solve(problem, settings, &mut direction.solution);
        let errors = if refine {
            self.kkt.refine(
                problem,
                settings,
                &direction.rhs,
                self.allowed,
                &mut direction.solution,
            )
        } else {
            [T::zero(); 2]
        };
        self.iterate.complete(self.kkt, direction);
        errors
    }

    fn step(&mut self, now: &Measures<T>, mu: T, accept: bool) -> bool {
        let (problem, settings) = (self.task.problem, self.task.settings);
        self.iterate.write_diagonal(self.kkt, self.rho, self.delta);
        if !self.kkt.factor(problem, settings) {
            return false;
        }
        let len = self.iterate.sides.sign.len();
        let one = T::one();
        let mut target = T::zero();
        if len > 0 {
            let (s, l, product) = (
                &self.iterate.sides.slack[..len],
                &self.iterate.sides.multiplier[..len],
                &mut self.direction.product[..len],
            );
            simd!((0..len).for_each(|i| product[i] = -s[i] * l[i]));
            self.newton(false, self.careful);
            let steps = self.iterate.steps_to_boundary(self.direction).map(|step| step.min(one));
            let ratio = (self.iterate.complementarity_after(self.direction, steps)
                / now.complementarity)
                .min(one);
            target = ratio.powf(T::of(tune("SIG", 3.0))) * mu;
            let damp = if steps[0].min(steps[1]) < T::of(tune("DAMP", 0.0)) {
                steps[0] * steps[1]
            } else {
                one
            };
            let Direction { product, slack, multiplier, .. } = &mut *self.direction;
            let (product, ds, dl) = (&mut product[..len], &slack[..len], &multiplier[..len]);
            simd!((0..len).for_each(|i| product[i] += target - damp * ds[i] * dl[i]));
        }
        let [before, after] = self.newton(false, true);
        self.careful = before > T::of(tune("CARE", 100.0));
        if !after.is_finite() || (after > T::of(tune("BAD", 100.0)) && !accept) {
            if tune("LOG", 0.0) > 0.0 {
                eprintln!("    inaccurate {before:.1e} {after:.1e}");
            }
            return false;
        }
        let mut steps = self.iterate.steps_to_boundary(self.direction);
        let cost = self.kkt.cost_in_solves();
        let correctors = if cost > tune("C3", 30.0) {
            3
        } else if cost > tune("C2", 8.0) {
            2
        } else if cost > tune("C1", 2.0) {
            1
        } else {
            0
        };
        for _ in 0..correctors {
            let least = steps[0].min(steps[1]);
            if least >= T::of(tune("CGO", 0.9)) {
                break;
            }
            let [p, d] =
                steps.map(|step| (step * T::of(tune("CA", 1.5)) + T::of(tune("CB", 0.3))).min(one));
            let sides = &self.iterate.sides;
            let (s, l, ds, dl) = (
                &sides.slack[..len],
                &sides.multiplier[..len],
                &self.direction.slack[..len],
                &self.direction.multiplier[..len],
            );
            let (old, new) = (&self.direction.product[..len], &mut self.trial.product[..len]);
            let (low, high) = (target * T::of(0.1), target * T::of(10.0));
            simd! {
                for i in 0..len {
                    let v = (s[i] + p * ds[i]) * (l[i] + d * dl[i]);
                    new[i] = old[i] + (v.max(low).min(high) - v).max(-high);
                }
            }
            let [_, error] = self.newton(true, before > one);
            let longer = self.iterate.steps_to_boundary(self.trial);
            let sum = |steps: [T; 2]| steps[0].min(one) + steps[1].min(one);
            if !(sum(longer) > sum(steps) * T::of(1.01) && error <= after.max(one) * T::of(10.0)) {
                break;
            }
            std::mem::swap(self.direction, self.trial);
            steps = longer;
        }
        let fraction = (one
            - (now.complementarity / now.objective_size).max(T::of(tune("FRMIN", 1e-3))))
        .max(T::of(tune("FR", 0.99)));
        let mut steps = steps.map(|step| (fraction * step).min(one));
        if tune("SAME", 0.0) > 0.0 {
            steps = [steps[0].min(steps[1]); 2];
        }
        self.iterate.advance(self.direction, steps);
        if tune("LOG", 0.0) > 0.0 {
            eprintln!("      steps {:.3} {:.3} err {before:.1e} {after:.1e}", steps[0], steps[1]);
        }

        // regularisation that holds progress back is lowered
        let (n, size, d) = (self.iterate.z.len(), &self.iterate.size, &self.direction.solution);
        let left_dual =
            self.rho * self.balance * crate::linalg::largest((0..n).map(|j| d[j] / size[j]));
        let left_primal = self.delta / self.balance
            * crate::linalg::largest((n..size.len()).map(|k| d[k] * size[k]));
        let hold = T::of(tune("HOLD", 0.05));
        let down = T::of(tune("DOWN", 0.1));
        let base = T::of(tune("REG", 1e-9));
        if after <= T::of(tune("GOOD", 10.0)) {
            if left_dual > hold * now.dual || self.rho > base {
                self.rho = (self.rho * down).max(self.floor);
            }
            if left_primal > hold * now.primal || self.delta > base {
                self.delta = (self.delta * down).max(self.floor);
            }
        }
        true
    }
}
