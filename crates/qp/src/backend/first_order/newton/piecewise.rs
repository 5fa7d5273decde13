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
use crate::backend::first_order::standard::StandardForm;
use crate::backend::monitor::Monitor;
use crate::cost;
use crate::linalg::vector::LANES;
use crate::linalg::{axpy, dot, larger, simd};
use crate::scalar::Scalar;

/// A line search ends where φ′ is under this share of its first value.
const FLAT: f64 = 1e-4;
/// Bisection alone would have no digits left to find after this many trials.
const MAX_TRIALS: usize = 100;

/// φ as a function of some variables, while the others stay at their bounds.
pub(super) struct Piecewise {
    pub z: Vec<f64>,
    pub gradient: Vec<f64>,
    /// Ascending, with each one's a, σ and bounds.
    pub variables: Vec<usize>,
    pub unclamped: Vec<f64>,
    pub sigma: Vec<f64>,
    lower: Vec<f64>,
    upper: Vec<f64>,
    /// The last step's φ′(0), if it stayed within one quadratic piece.
    last_slope: Option<f64>,
    /// Whether steps within one piece have stopped gaining, so that only rounding is left.
    pub is_stuck: bool,
}

#[inline(always)]
fn clamp(a: f64, lower: f64, upper: f64) -> f64 {
    -larger(-upper, -larger(lower, a))
}

impl Piecewise {
    /// Over all variables, which have no values yet.
    pub fn new(form: &StandardForm, z: Vec<f64>) -> Self {
        let n = form.variables;
        Self {
            gradient: vec![0.0; z.len()],
            z,
            variables: (0..n).collect(),
            unclamped: vec![0.0; n],
            sigma: vec![0.0; n],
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

    #[inline(always)]
    pub fn is_free(&self, k: usize) -> bool {
        (self.value(k) == self.unclamped[k]) & (self.sigma[k] > 0.0)
    }

    /// Computes ∇φ from z and these values of all variables.
    pub fn set_gradient<T: Scalar>(&mut self, rows: &Rows<T>, u: &[f64]) {
        let width = rows.factor.width;
        self.gradient[..width].copy_from_slice(&self.z[..width]);
        self.gradient[width..].copy_from_slice(&rows.form.totals[..self.z.len() - width]);
        let terms = u.iter().enumerate().filter(|term| *term.1 != 0.0).map(|(i, u)| (i, -u));
        rows.add_rows(&Vec::from_iter(terms), &mut self.gradient);
        (self.last_slope, self.is_stuck) = (None, false);
    }

    /// φ over the variables that a change of their slope by `reach` would leave free, if they are at
    /// most this `share` of all.
    pub fn within(&self, reach: f64, share: f64) -> Option<Self> {
        let all = 0..self.variables.len();
        let is_near = |&k: &usize| (self.unclamped[k] - self.value(k)).abs() <= reach * self.sigma[k];
        let count = simd!(all.clone().filter(is_near).count());
        (count as f64 <= share * all.len() as f64).then_some(())?;
        let near = Vec::from_iter(all.filter(is_near));
        let pick = |values: &[f64]| near.iter().map(|&k| values[k]).collect();
        Some(Self {
            z: self.z.clone(),
            gradient: self.gradient.clone(),
            variables: near.iter().map(|&k| self.variables[k]).collect(),
            unclamped: pick(&self.unclamped),
            sigma: pick(&self.sigma),
            lower: pick(&self.lower),
            upper: pick(&self.upper),
            ..*self
        })
    }

    /// Moves to the minimiser along `step`. Returns the root mean square of the change that the whole
    /// step, or a longer one, makes in the slopes.
    pub fn descend<T: Scalar>(&mut self, rows: &Rows<T>, step: &[f64], monitor: &mut Monitor) -> f64 {
        let (p, width) = (rows.along(&self.variables, step), rows.factor.width);
        let slope = dot(&self.gradient, step);
        let t = self.line_search(&p, slope, dot(&step[..width], &step[..width]));
        axpy(t, step, &mut self.z);
        axpy(t, &step[..width], &mut self.gradient);
        let (mut changes, mut count, mut crossed) = (vec![(0, 0.0); p.len() + 1], 0, false);
        simd!(for k in 0..p.len() {
            let (before, was_free) = (self.value(k), self.is_free(k));
            self.unclamped[k] -= t * self.sigma[k] * p[k];
            changes[count] = (self.variables[k], before - self.value(k));
            count += usize::from(before != self.value(k));
            crossed |= was_free != self.is_free(k);
        });
        rows.add_rows(&changes[..count], &mut self.gradient);
        self.is_stuck = t == 0.0 || self.last_slope.is_some_and(|last| slope < 0.5 * last);
        self.last_slope = (!crossed).then_some(slope);

        let share = (p.len() + count) as f64 / rows.form.variables as f64;
        monitor.work += 0.5 * share * rows.sweep_cost + 10.0 * (cost::CALL + cost::ELEMENT * p.len() as f64);
        t.max(1.0) * (dot(&p, &p) / p.len() as f64).sqrt()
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
            if slope < 0.0 { low = t } else { high = t }
            let newton = t - slope / (square + curvature);
            let inside = if high.is_finite() { 0.5 * (low + high) } else { 4.0 * low };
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
        let [p, a, sigma, lower, upper] = columns.map(|column| column[..p.len()].as_chunks::<LANES>());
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
