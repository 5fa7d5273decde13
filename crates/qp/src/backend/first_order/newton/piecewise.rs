//! The dual function φ at a point, and its exact minimisation along a line.
//!
//! Along z + t·Δz each slope changes by t·pᵢ, with pᵢ = eᵢ·Δz, and
//!
//! ```text
//! φ′(t) = ∇φ·Δz + t‖Δw‖² − Σ pᵢ(uᵢ(t) − uᵢ(0)),    uᵢ(t) = aᵢ − tσᵢpᵢ clamped to its bounds.
//! ```
//!
//! That is piecewise linear and rising, so Newton's method within a bracket finds its zero.

use crate::backend::first_order::rows::Rows;
use crate::backend::monitor::Monitor;
use crate::cost;
use crate::linalg::vector::{LANES, sum_pairs};
use crate::linalg::{axpy, clamp, dot, simd};
use crate::scalar::Scalar;

/// A line search ends where φ′ is under this share of its first value.
const FLAT: f64 = 1e-4;
/// Bisection alone would have no digits left to find after 70 trials.
const MAX_TRIALS: usize = 100;
/// A part of the variables is minimised over if it is at most this share of them.
const PART: f64 = 0.25;

/// Variables are tested this many at a time, into the bits of a mask, so that the tests vectorise.
const RUN: usize = 64;

#[inline(always)]
fn for_each_bit(mut mask: u64, mut visit: impl FnMut(usize)) {
    while mask != 0 {
        visit(mask.trailing_zeros() as usize);
        mask &= mask - 1;
    }
}

/// φ as a function of some variables, while the others stay at their bounds.
pub(super) struct Piecewise {
    pub z: Vec<f64>,
    pub gradient: Vec<f64>,
    /// Ascending, with each one's a, σ, ρ, c and bounds.
    pub variables: Vec<usize>,
    pub unclamped: Vec<f64>,
    pub sigma: Vec<f64>,
    pub rho: Vec<f64>,
    pub centre: Vec<f64>,
    lower: Vec<f64>,
    upper: Vec<f64>,
    /// The last step's φ′(0), if it stayed within one quadratic piece.
    last_slope: Option<f64>,
    /// Whether steps within one piece have stopped gaining, so that only rounding is left.
    pub is_stuck: bool,
}

impl Piecewise {
    /// Over all variables, which have no values yet. One whose bounds are equal has σ = 0.
    pub fn new<T: Scalar>(
        rows: &Rows<T>,
        z: Vec<f64>,
        centre: Vec<f64>,
        [delta, least_rho]: [f64; 2],
    ) -> Self {
        let (form, n) = (rows.form, rows.form.variables);
        let weights = |i: usize| match (rows.diagonal(i), form.upper[i] - form.lower[i]) {
            (_, 0.0) => (0.0, 0.0),
            (d, range) => {
                let rho = least_rho.max(if d == 0.0 { delta / range } else { 0.0 });
                ((d + rho).recip(), rho)
            }
        };
        let (sigma, rho) = (0..n).map(weights).unzip();
        Self {
            gradient: vec![0.0; z.len()],
            z,
            variables: (0..n).collect(),
            unclamped: vec![0.0; n],
            sigma,
            rho,
            centre,
            lower: form.lower[..n].to_vec(),
            upper: form.upper[..n].to_vec(),
            last_slope: None,
            is_stuck: false,
        }
    }

    #[inline(always)]
    pub fn value(&self, k: usize) -> f64 {
        clamp(self.unclamped[k], self.lower[k], self.upper[k])
    }

    /// aₖ at this slope.
    #[inline(always)]
    pub fn minimiser(&self, k: usize, slope: f64) -> f64 {
        self.sigma[k] * (self.rho[k] * self.centre[k] - slope)
    }

    /// The positions of the free variables, and Σ ρ(u − c)².
    #[inline(always)]
    pub fn free_set(&self) -> (Vec<usize>, f64) {
        let (mut free, mut proximal) = (Vec::new(), 0.0);
        for first in (0..self.variables.len()).step_by(RUN) {
            let [a, sigma, rho, centre, lower, upper] = self.run(first);
            let (mut mask, mut terms) = (0, [0.0; RUN]);
            for k in 0..a.len() {
                let u = clamp(a[k], lower[k], upper[k]);
                mask |= u64::from((u == a[k]) & (sigma[k] > 0.0)) << k;
                terms[k] = rho[k] * (u - centre[k]) * (u - centre[k]);
            }
            proximal += sum_pairs(&terms, &terms, |term, _, sum| sum + term);
            for_each_bit(mask, |k| free.push(first + k));
        }
        (free, proximal)
    }

    /// a, σ, ρ, c and the bounds of the run of variables that begins at `first`.
    #[inline(always)]
    fn run(&self, first: usize) -> [&[f64]; 6] {
        let (len, Self { unclamped: a, sigma, rho, centre, lower, upper, .. }) =
            (RUN.min(self.variables.len() - first), self);
        [
            &a[first..][..len],
            &sigma[first..][..len],
            &rho[first..][..len],
            &centre[first..][..len],
            &lower[first..][..len],
            &upper[first..][..len],
        ]
    }

    /// Gives each variable the a that `rule` writes for its run, and updates ∇φ. Returns how many moved,
    /// and whether any became free or ceased to be.
    #[inline(always)]
    fn assign<T: Scalar>(
        &mut self,
        rows: &Rows<T>,
        rule: impl Fn(&Self, usize, &mut [f64]),
    ) -> (usize, bool) {
        let (mut changes, mut crossed) = (Vec::new(), false);
        simd!(for first in (0..self.variables.len()).step_by(RUN) {
            let [a, _, _, _, lower, upper] = self.run(first);
            let (len, mut mask, [mut new, mut falls]) = (a.len(), 0, [[0.0; RUN]; 2]);
            rule(self, first, &mut new[..len]);
            for k in 0..len {
                let (before, after) =
                    (clamp(a[k], lower[k], upper[k]), clamp(new[k], lower[k], upper[k]));
                falls[k] = before - after;
                mask |= u64::from(before != after) << k;
                crossed |= (before == a[k]) != (after == new[k]);
            }
            self.unclamped[first..][..len].copy_from_slice(&new[..len]);
            for_each_bit(mask, |k| changes.push((self.variables[first + k], falls[k])));
        });
        rows.add_rows(&changes, &mut self.gradient);
        (changes.len(), crossed)
    }

    /// The proximal step: c moves to u, and each ρ falls by `factor`. It must be over all variables.
    pub fn move_centre<T: Scalar>(&mut self, rows: &Rows<T>, factor: f64) {
        let all = 0..self.variables.len();
        let values = simd!(Vec::from_iter(all.clone().map(|k| self.value(k))));
        let weight = |i: usize| {
            if self.rho[i] > 0.0 {
                (rows.diagonal(i) + factor * self.rho[i]).recip()
            } else {
                self.sigma[i]
            }
        };
        let weights = simd!(Vec::from_iter(all.map(weight)));
        self.assign(
            rows,
            #[inline(always)]
            |phi, first, new| {
                let [a, sigma, rho, centre, ..] = phi.run(first);
                let (u, weights) = (&values[first..][..new.len()], &weights[first..][..new.len()]);
                for k in 0..new.len() {
                    let moved = u[k]
                        + weights[k] * ((a[k] - u[k]) / sigma[k] + rho[k] * (u[k] - centre[k]));
                    new[k] = if rho[k] > 0.0 { moved } else { a[k] };
                }
            },
        );
        self.rho.iter_mut().for_each(|rho| *rho *= factor);
        (self.centre, self.sigma, self.last_slope, self.is_stuck) = (values, weights, None, false);
    }

    /// Computes ∇φ afresh, with compensated sums if it is to be `exact`. It must be over all variables.
    pub fn refresh_gradient<T: Scalar>(&mut self, rows: &Rows<T>, exact: bool) {
        let u = simd!(Vec::from_iter((0..self.variables.len()).map(|k| self.value(k))));
        self.set_gradient(rows, &u, exact);
    }

    /// Computes ∇φ from z and these values of all variables.
    pub fn set_gradient<T: Scalar>(&mut self, rows: &Rows<T>, u: &[f64], exact: bool) {
        let width = rows.factor.width;
        self.gradient[..width].copy_from_slice(&self.z[..width]);
        self.gradient[width..].copy_from_slice(&rows.form.totals[..self.z.len() - width]);
        let terms = u.iter().enumerate().filter(|term| *term.1 != 0.0).map(|(i, u)| (i, -u));
        let add = if exact { Rows::add_rows_exactly } else { Rows::add_rows };
        add(rows, &Vec::from_iter(terms), &mut self.gradient);
        (self.last_slope, self.is_stuck) = (None, false);
    }

    /// φ over the variables that a change of their slope by `reach` would leave free, if they are [few](PART).
    pub fn within(&self, reach: f64) -> Option<Self> {
        let (mut near, n) = (Vec::new(), self.variables.len());
        simd!(for first in (0..n).step_by(RUN) {
            let ([a, sigma, _, _, lower, upper], mut mask) = (self.run(first), 0);
            for k in 0..a.len() {
                mask |=
                    u64::from((a[k] - clamp(a[k], lower[k], upper[k])).abs() <= reach * sigma[k])
                        << k;
            }
            for_each_bit(mask, |k| near.push(first + k));
            if near.len() as f64 > PART * n as f64 {
                break;
            }
        });
        (near.len() as f64 <= PART * n as f64).then_some(())?;
        let pick = |values: &[f64]| near.iter().map(|&k| values[k]).collect();
        Some(Self {
            z: self.z.clone(),
            gradient: self.gradient.clone(),
            variables: near.iter().map(|&k| self.variables[k]).collect(),
            unclamped: pick(&self.unclamped),
            sigma: pick(&self.sigma),
            rho: pick(&self.rho),
            centre: pick(&self.centre),
            lower: pick(&self.lower),
            upper: pick(&self.upper),
            ..*self
        })
    }

    /// Moves to the minimiser along `step`. Returns t, and the root mean square of p.
    pub fn descend<T: Scalar>(
        &mut self,
        rows: &Rows<T>,
        step: &[f64],
        monitor: &mut Monitor,
    ) -> (f64, f64) {
        let (p, width) = (rows.along(&self.variables, step), rows.factor.width);
        let slope = dot(&self.gradient, step);
        let t = self.line_search(&p, slope, dot(&step[..width], &step[..width]));
        axpy(t, step, &mut self.z);
        axpy(t, &step[..width], &mut self.gradient);
        let (count, crossed) = self.assign(
            rows,
            #[inline(always)]
            |phi, first, new| {
                let ([a, sigma, ..], p) = (phi.run(first), &p[first..][..new.len()]);
                (0..new.len()).for_each(|k| new[k] = a[k] - t * sigma[k] * p[k]);
            },
        );
        self.is_stuck = t == 0.0 || self.last_slope.is_some_and(|last| slope < 0.5 * last);
        self.last_slope = (!crossed).then_some(slope);

        let share = (p.len() + count) as f64 / rows.form.variables as f64;
        monitor.work +=
            0.5 * share * rows.sweep_cost + 10.0 * (cost::CALL + cost::ELEMENT * p.len() as f64);
        (t, (dot(&p, &p) / p.len() as f64).sqrt())
    }

    /// The zero of φ′, given φ′(0) and ‖Δw‖².
    fn line_search(&self, p: &[f64], first: f64, square: f64) -> f64 {
        if !(first < 0.0) {
            return 0.0;
        }
        let (mut low, mut high, mut t) = (0.0, f64::INFINITY, 1.0);
        for _ in 0..MAX_TRIALS {
            let [rise, curvature] = simd!(self.derivatives(p, t));
            let slope = first + t * square + rise;
            if slope.abs() <= -FLAT * first {
                return t;
            }
            if slope < 0.0 {
                low = t
            } else {
                high = t
            }
            let newton = t - slope / (square + curvature);
            // A large column that no free variable has makes the step too long by its square, so the
            // bracket is halved in the exponent.
            let inside = match (low, high) {
                (0.0, _) => high * high.min(0.5),
                (_, f64::INFINITY) => low * low.max(2.0),
                _ => low.sqrt() * high.sqrt(),
            };
            t = if low < newton && newton < high { newton } else { inside };
        }
        low
    }

    /// The variables' parts of φ′(t) − φ′(0) and of φ″(t).
    #[inline(always)]
    fn derivatives(&self, p: &[f64], t: f64) -> [f64; 2] {
        let terms = |[p, a, sigma, lower, upper]: [f64; 5]| {
            let moved = a - t * sigma * p;
            let u = clamp(moved, lower, upper);
            [p * (clamp(a, lower, upper) - u), if u == moved { sigma * p * p } else { 0.0 }]
        };
        let columns = [p, &self.unclamped, &self.sigma, &self.lower, &self.upper];
        let [p, a, sigma, lower, upper] =
            columns.map(|column| column[..p.len()].as_chunks::<LANES>());
        let mut sums = [[0.0; LANES]; 2];
        for k in 0..p.0.len() {
            let (p, a, sigma, lower, upper) = (p.0[k], a.0[k], sigma.0[k], lower.0[k], upper.0[k]);
            for i in 0..LANES {
                let [rise, curvature] = terms([p[i], a[i], sigma[i], lower[i], upper[i]]);
                (sums[0][i], sums[1][i]) = (sums[0][i] + rise, sums[1][i] + curvature);
            }
        }
        for i in 0..p.1.len() {
            let [rise, curvature] = terms([p.1[i], a.1[i], sigma.1[i], lower.1[i], upper.1[i]]);
            (sums[0][i], sums[1][i]) = (sums[0][i] + rise, sums[1][i] + curvature);
        }
        sums.map(|lanes| lanes.iter().sum())
    }
}
