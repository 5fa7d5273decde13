//! Dual coordinate descent (Hsieh, Chang, Lin, Keerthi and Sundararajan 2008) for P = D + VVᵀ. Its time is
//! proportional to the nonzeros of V.
//!
//! It keeps w = Vᵀu, so that one variable's gradient is a dot product with its row of V, and its move is
//! one update of w. A round sweeps the variables that may still move several times, in a fixed
//! pseudo-random order, and then computes the whole gradient on all threads.
//!
//! The equalities are met by the method of multipliers (Hestenes 1969; Powell 1969). With r the residual
//! of a group's sum, that adds λr + ½ρr² to the objective, and λ moves by ρr
//! after each sweep.
//!
//! Where r = 0, taking one vector μ from every row of V in a group only shifts w, by a constant. So
//! the sweeps minimise with w − Rμ in place of w, where R is the sum of the residuals and μ is the
//! mean row. That removes the direction that all rows share, which would halve the steps on data
//! with no negative entries. It is done with scalars, so sparse rows stay sparse:
//!
//! ```text
//! gᵢ = vᵢ·w − R·(vᵢ·μ) + dᵢuᵢ + qᵢ + (λ + ρr − μ·w + Rμ·μ),    κᵢ = ‖vᵢ − μ‖² + dᵢ + ρ.
//! ```

use std::ops::ControlFlow::{self, Continue};

use super::iterate::{Extremes, Iterate, Poll, largest_violation};
use super::rows::{Rows, Vector};
use super::{ROUND_REDUCTION, Round, Sweep};
use crate::backend::Stop;
use crate::cost;
use crate::linalg::{clamp, dot, larger, simd};
use crate::scalar::Scalar;

/// A round ends when it has cost as much as this many sweeps of all variables.
const ROUND_SWEEPS: f64 = 6.0;
/// After this many rounds in a row that improve neither the objective nor the violation, it is stuck.
const MAX_IDLE_ROUNDS: usize = 7;
/// Steps are this much longer than the minimiser's, as in successive over-relaxation.
const RELAXATION: f64 = 1.4;
/// ρ at first, as a share of the mean curvature. It shortens every step, and where many variables are
/// free a small one is enough.
const PENALTY: f64 = 0.01;
/// Where few are free, only ρ keeps the sum's residual small. It rises by this factor, up to the mean curvature.
const PENALTY_RISE: f64 = 10.0;
/// Shrinking: a variable is left out while a gradient of this share of the largest violation holds
/// it at a bound.
const SETTLED: f64 = 0.05;
/// A free variable is left out once its gradient is under this share of the violation twice in a row. The
/// sweeps then go to the few that converge slowly, such as equal rows of opposite classes. Under the
/// squared hinge most variables are free, so shrinking alone would leave every sweep long.
const CONVERGED: f64 = 0.005;
/// μ is the mean of about this many rows.
const SAMPLE: usize = 2000;
/// The work between two checks of the limits.
const POLL_PERIOD: f64 = 1e-3 * cost::SECOND;

pub(super) struct Descent<'a, T> {
    rows: Rows<'a, T>,
    /// Vᵀu.
    w: Vec<f64>,
    mean: Vec<f64>,
    /// Each vᵢ·μ.
    along_mean: Vec<f64>,
    penalty: f64,
    most_penalty: f64,
    /// The state of a linear congruential generator.
    random: u64,
    /// The least objective and the least violation so far, and the rounds since either fell.
    best: (f64, f64),
    idle_rounds: usize,
}

/// All that a step reads, side by side.
struct Variable<'a, T> {
    row: Vector<'a, T>,
    scale: f64,
    u: f64,
    lower: f64,
    upper: f64,
    linear: f64,
    diagonal: f64,
    along_mean: f64,
    /// The step for a unit gradient. It is zero once the variable has settled.
    step: f64,
    /// Whether its last gradient was [small](CONVERGED).
    is_small: bool,
    index: u32,
    group: u32,
}

/// The state of the equalities within a round.
struct Sums {
    /// For each equality, λ and r. The variables that none holds have no entry.
    groups: Vec<[f64; 2]>,
    /// R, μ·w and μ·μ.
    residual: f64,
    mean_w: f64,
    mean_square: f64,
}

impl<'a, T: Scalar> Descent<'a, T> {
    pub fn new(rows: Rows<'a, T>) -> Self {
        let (form, mut mean) = (rows.form, vec![0.0; rows.factor.width]);
        let tied = Vec::from_iter((0..form.variables).filter(|&i| form.is_in_equality(i)));
        let sample = tied.iter().step_by(tied.len().div_ceil(SAMPLE).max(1));
        let share = (sample.len() as f64).recip();
        sample.for_each(|&i| rows.vector(i).add_to(&mut mean, share * rows.scale(i)));
        let mut along_mean = vec![0.0; form.variables];
        if !tied.is_empty() {
            rows.pass(
                &mut along_mean,
                #[inline(always)]
                |i| rows.scale(i) * rows.vector(i).dot(&mean),
            );
        }
        let square = dot(&mean, &mean);
        let curvature =
            |&i: &usize| rows.squares[i] - 2.0 * along_mean[i] + square + rows.diagonal(i);
        let total: f64 = tied.iter().map(curvature).sum();
        // If all rows are alike, any ρ above the level of rounding will do.
        let penalty = PENALTY * (total / tied.len().max(1) as f64).max(1e-8 * square);
        let penalty = if penalty > 0.0 { penalty } else { 1.0 };
        let (w, most_penalty, best) =
            (vec![0.0; mean.len()], penalty / PENALTY, (f64::INFINITY, f64::INFINITY));
        Self { rows, w, mean, along_mean, penalty, most_penalty, random: 0, best, idle_rounds: 0 }
    }

    /// Gives the variables in `set` new values, and updates w alone. Returns whether any changed.
    fn shift(
        &mut self,
        point: &mut Iterate,
        set: impl Iterator<Item = usize>,
        values: &[f64],
    ) -> bool {
        let mut changed = false;
        for (i, &value) in set.zip(values) {
            if i < point.form.variables && value != point.u[i] {
                self.rows.vector(i).add_to(&mut self.w, self.rows.scale(i) * (value - point.u[i]));
                changed = true;
            }
            point.u[i] = value;
        }
        changed
    }

    /// Sweeps the unsettled variables until their violation has fallen to `target`, or the round is
    /// over. It leaves the point feasible, and returns the work.
    fn sweep_unsettled(
        &mut self,
        point: &mut Iterate,
        extremes: &[Extremes],
        target: f64,
        poll: Poll,
    ) -> ControlFlow<Stop, f64> {
        let form = point.form;
        let (mean_w, mean_square) = (dot(&self.mean, &self.w), dot(&self.mean, &self.mean));
        let multipliers = point.multipliers(extremes);
        let groups =
            multipliers.iter().take(form.divisors.len()).map(|y| [y + mean_w, 0.0]).collect();
        let mut sums = Sums { groups, residual: 0.0, mean_w, mean_square };
        let slope = |i: usize| point.gradient[i] + multipliers[form.group[i] as usize];
        let ends = extremes.iter().zip(&multipliers);
        let mut range = ends.fold([0.0; 2], |[least, most]: [f64; 2], (ends, y)| {
            [least.min(ends.rising.0 + y), most.max(ends.falling.0 + y)]
        });
        let is_settled = |i: usize| {
            (!point.can_fall(i) & (slope(i) > SETTLED * range[1]))
                | (!point.can_rise(i) & (slope(i) < SETTLED * range[0]))
        };
        let unsettled = (0..form.variables).filter(|&i| !is_settled(i));
        let mut set: Vec<_> =
            unsettled.map(|i| self.variable(i, point.u[i], mean_square)).collect();

        let (mut spent, mut polled, mut leave) = (0.0, 0.0, Continue(()));
        while !set.is_empty() && spent < ROUND_SWEEPS * self.rows.sweep_cost && leave.is_continue()
        {
            range = simd!(self.sweep(&mut set, &mut sums, range));
            set.retain(|variable| {
                spent += variable.row.cost(self.w.len());
                point.u[variable.index as usize] = variable.u;
                variable.step != 0.0
            });
            sums.groups.iter_mut().for_each(|[lambda, r]| *lambda += self.penalty * *r);
            if range[1] - range[0] <= target {
                break;
            }
            if spent > polled + POLL_PERIOD {
                (polled, leave) = (spent, poll());
            }
        }
        self.restore_sums(point, set);
        leave.map_continue(|()| spent)
    }

    fn variable(&self, i: usize, u: f64, mean_square: f64) -> Variable<'a, T> {
        let (rows, form) = (&self.rows, self.rows.form);
        let mut curvature = rows.squares[i];
        if form.is_in_equality(i) {
            curvature =
                (curvature - 2.0 * self.along_mean[i] + mean_square).max(0.0) + self.penalty;
        }
        // With no curvature a variable goes to its bound. If it has none, the exact solve finds the ray.
        let reach = form.upper[i] - form.lower[i];
        let step = RELAXATION / (curvature + rows.diagonal(i)).max(0.0);
        Variable {
            row: rows.vector(i),
            scale: rows.scale(i),
            u,
            lower: form.lower[i],
            upper: form.upper[i],
            linear: form.linear[i],
            diagonal: rows.diagonal(i),
            along_mean: self.along_mean[i],
            step: if (step.is_finite() || reach.is_finite()) && reach > 0.0 {
                step.min(f64::MAX)
            } else {
                0.0
            },
            is_small: false,
            index: i as u32,
            group: form.group[i],
        }
    }

    /// Steps each variable once. Given the last sweep's least and greatest gradient among the
    /// variables that moved, it returns this one's.
    #[inline(always)]
    fn sweep(&mut self, set: &mut [Variable<T>], sums: &mut Sums, last: [f64; 2]) -> [f64; 2] {
        let (len, stride) = (set.len(), self.random_stride(set.len()));
        let next = |k: usize| if k + stride >= len { k + stride - len } else { k + stride };
        let (w, settled) = (&mut self.w[..], last.map(|end| SETTLED * end));
        let (mut least, mut most, converged) = (0.0, 0.0, CONVERGED * (last[1] - last[0]));
        // The variable to step, a later one whose row is prefetched, and one that is itself prefetched.
        let mut places = [0, 3, 8].map(|ahead| ahead * stride % len);
        for _ in 0..len {
            places = [next(places[0]), next(places[1]), next(places[2])];
            prefetch(&set[places[2]..][..1]);
            let Vector(columns, values) = set[places[1]].row;
            prefetch(values);
            prefetch(if values.len() == w.len() { &[] } else { columns });

            let v = &mut set[places[0]];
            let group = sums.groups.get_mut(v.group as usize);
            let mut g =
                v.scale * v.row.dot(w) - sums.residual * v.along_mean + v.diagonal * v.u + v.linear;
            if let Some([lambda, r]) = &group {
                g += lambda + self.penalty * r - sums.mean_w + sums.residual * sums.mean_square;
            }
            let moved = clamp(v.u - g * v.step, v.lower, v.upper);
            if moved != v.u {
                let change = moved - v.u;
                v.row.add_to(w, v.scale * change);
                sums.mean_w += change * v.along_mean;
                if let Some([_, r]) = group {
                    (*r, sums.residual) = (*r + change, sums.residual + change);
                }
                (v.u, least, most) = (moved, -larger(-least, -g), larger(most, g));
                let was_small = std::mem::replace(&mut v.is_small, g.abs() < converged);
                v.step = if was_small & v.is_small { 0.0 } else { v.step };
            } else if g < settled[0] || g > settled[1] {
                v.step = 0.0;
            }
        }
        [least, most]
    }

    /// A stride that visits all `len` places. Unlike a shuffle, it costs nothing for each.
    fn random_stride(&mut self, len: usize) -> usize {
        loop {
            self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let stride = 1 + (self.random >> 33) as usize % len;
            let (mut a, mut b) = (len, stride);
            while b != 0 {
                (a, b) = (b, a % b);
            }
            if a == 1 {
                return stride;
            }
        }
    }

    /// Shares each sum's residual among its free variables, which hardly moves w.
    fn restore_sums(&mut self, point: &mut Iterate, set: Vec<Variable<T>>) {
        let (form, mut u) = (point.form, point.u.clone());
        let shortfalls = form.shortfalls(&u);
        let is_free = |v: &&Variable<T>| {
            v.lower < v.u && v.u < v.upper && form.is_in_equality(v.index as usize)
        };
        let room = |v: &Variable<T>| {
            let shortfall = shortfalls[v.group as usize].0;
            shortfall.abs().min(0.5 * if shortfall > 0.0 { v.upper - v.u } else { v.u - v.lower })
        };
        let mut rooms = vec![0.0; shortfalls.len()];
        set.iter().filter(is_free).for_each(|v| rooms[v.group as usize] += room(v));
        for v in set.iter().filter(is_free).filter(|v| room(v) > 0.0) {
            let (shortfall, total) = (shortfalls[v.group as usize].0, rooms[v.group as usize]);
            u[v.index as usize] += (shortfall / total).clamp(-1.0, 1.0) * room(v);
        }
        // It cannot fail, since the start was feasible.
        let _ = form.make_feasible(&mut u);
        self.shift(point, 0..form.len(), &u);
    }
}

impl<T: Scalar> Sweep for Descent<'_, T> {
    fn move_to(
        &mut self,
        point: &mut Iterate,
        set: &[usize],
        values: &[f64],
        _: Poll,
    ) -> ControlFlow<Stop> {
        if self.shift(point, set.iter().copied(), values) {
            self.rows.write_gradient(&self.w, point);
        }
        Continue(())
    }

    fn round(
        &mut self,
        point: &mut Iterate,
        extremes: &[Extremes],
        target: f64,
        poll: Poll,
    ) -> ControlFlow<Stop, Round> {
        let (objective, violation) = (point.objective, largest_violation(extremes));
        let progress = objective < self.best.0 || violation < self.best.1;
        self.best = (self.best.0.min(objective), self.best.1.min(violation));
        self.idle_rounds = if progress { 0 } else { self.idle_rounds + 1 };

        let target = f64::max(0.8 * target, ROUND_REDUCTION * violation);
        let swept = self.sweep_unsettled(point, extremes, target, poll);
        self.rows.write_gradient(&self.w, point);
        // Restoring the sums lost more than the sweeps had gained.
        if point.objective > objective {
            self.penalty = self.most_penalty.min(PENALTY_RISE * self.penalty);
        }
        Continue(Round {
            work: swept? + self.rows.sweep_cost,
            is_stuck: self.idle_rounds >= MAX_IDLE_ROUNDS,
        })
    }

    fn audit(&mut self, point: &mut Iterate, _: Option<f64>, _: Poll) -> ControlFlow<Stop> {
        self.rows.audit(&mut self.w, point);
        Continue(())
    }
}

/// Starts loading the first kilobyte of `data`. Rows are visited in an order that the processor
/// cannot predict.
#[inline(always)]
fn prefetch<T>(data: &[T]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse) = pulp::core_arch::x86::Sse::try_new() {
        for line in 0..=size_of_val(data).min(1024).div_ceil(64) {
            let address = data.as_ptr().cast::<i8>().wrapping_add(64 * line);
            sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address);
        }
    }
    let _ = data;
}
