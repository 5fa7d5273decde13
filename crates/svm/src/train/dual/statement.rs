//! Each kind of machine as a quadratic program.
//!
//! The variables are the signed multipliers βᵢ = yᵢαᵢ. The textbook's Hessian yᵢyⱼK(xᵢ, xⱼ) then
//! becomes the kernel matrix itself, and all five kinds have one form:
//!
//! ```text
//! minimise ½βᵀKβ + qᵀβ    with each βᵢ between 0 and a signed bound, and one or two fixed sums.
//!
//!              qᵢ           bound       sums
//! C-SVC        −yᵢ          yᵢCwᵢ       Σβ = 0
//! ν-SVC        0            yᵢwᵢ        Σβ⁺ = −Σβ⁻ = νW/2
//! one-class    0            wᵢ          Σβ = νW
//! ε-SVR        ±ε − yᵢ      ±Cwᵢ        Σβ = 0
//! ν-SVR        −yᵢ          ±Cwᵢ        Σβ⁺ = −Σβ⁻ = CνW/2
//! ```
//!
//! Here wᵢ is a row's weight and W their sum, and a regression has a β⁺ and a β⁻ for each row. The
//! machine is f(x) = ΣβᵢK(xᵢ, x) + b. A free βᵢ satisfies (Kβ)ᵢ + qᵢ + λ = 0, where λ is its sum's
//! multiplier, so with one sum b = λ. With two, b is their mean, and half their difference is the
//! margin of a ν-SVC or the tube of a ν-SVR.

use qp::{Hessian, Matrix, Problem, Solution};

use crate::model::Penalty;
use crate::train::Formulation;

/// Rows of the data, each with a positive weight and a target: ±1 for a classifier.
#[derive(Clone, Default)]
pub(crate) struct Sample {
    pub rows: Vec<usize>,
    pub targets: Vec<f64>,
    pub weights: Vec<f64>,
}

impl FromIterator<(usize, f64, f64)> for Sample {
    fn from_iter<I: IntoIterator<Item = (usize, f64, f64)>>(entries: I) -> Self {
        let (rows, targets, weights) = entries.into_iter().collect();
        Self { rows, targets, weights }
    }
}

impl Sample {
    /// Each row, target and weight.
    pub fn iter(&self) -> impl Iterator<Item = (usize, f64, f64)> + Clone {
        (0..self.rows.len()).map(|k| (self.rows[k], self.targets[k], self.weights[k]))
    }

    /// The sample without `rows`, which ascend.
    pub fn without(&self, rows: &[usize]) -> Self {
        self.iter().filter(|entry| rows.binary_search(&entry.0).is_err()).collect()
    }

    /// If a classifier's sample lacks a class: the other's target, or zero if it lacks both.
    pub fn only_class(&self) -> Option<f64> {
        let first = self.targets.first().copied().unwrap_or(0.0);
        self.targets.iter().all(|&target| target == first).then_some(first)
    }

    /// The total weight of the positive class, and of the negative one.
    pub fn class_weights(&self) -> [f64; 2] {
        [1.0, -1.0]
            .map(|side| self.iter().filter(|entry| entry.1 == side).map(|entry| entry.2).sum())
    }

    /// The largest ν at which each class can supply half of νW.
    pub fn largest_nu(&self) -> f64 {
        let [positive, negative] = self.class_weights();
        2.0 * positive.min(negative) / (positive + negative)
    }
}

pub(crate) struct Dual {
    formulation: Formulation,
    /// The row of the data that each variable stands for.
    pub rows: Vec<usize>,
    pub linear: Vec<f64>,
    bounds: Vec<f64>,
    /// Σβ, or Σβ⁺ and Σβ⁻.
    totals: Vec<f64>,
}

/// What a solution says about the machine.
pub(crate) struct Reading {
    pub rows: Vec<usize>,
    pub coefficients: Vec<f64>,
    pub bias: f64,
    pub penalty: Penalty,
    pub at_bound: usize,
    /// The value of |f| on the margin before the machine was divided by it: one, except in a ν-SVC.
    pub unit: f64,
}

impl Dual {
    pub fn new(formulation: Formulation, sample: &Sample) -> Self {
        let total: f64 = sample.weights.iter().sum();
        let once = |variable: &dyn Fn(f64, f64) -> (f64, f64)| {
            let (linear, bounds) = sample.iter().map(|(_, y, w)| variable(y, w)).unzip();
            (sample.rows.clone(), linear, bounds)
        };
        let twice = |c: f64, epsilon: f64| {
            let variables = |(row, y, w): (usize, f64, f64)| {
                [(row, epsilon - y, c * w), (row, -epsilon - y, -c * w)]
            };
            sample.iter().flat_map(variables).collect()
        };
        let halves = |sum: f64| vec![0.5 * sum, -0.5 * sum];
        let ((rows, linear, bounds), totals) = match formulation {
            Formulation::CSvc { c } => (once(&|y, w| (-y, y * c * w)), vec![0.0]),
            Formulation::NuSvc { nu } => {
                (once(&|y, w| (0.0, y * w)), halves(nu.min(sample.largest_nu()) * total))
            }
            Formulation::OneClass { nu } => (once(&|_, w| (0.0, w)), vec![nu * total]),
            Formulation::EpsilonSvr { c, epsilon } => (twice(c, epsilon), vec![0.0]),
            Formulation::NuSvr { c, nu } => (twice(c, 0.0), halves(c * nu * total)),
        };
        Self { formulation, rows, linear, bounds, totals }
    }

    /// Whether Σβ = 0, so that moving the origin of a linear machine changes only b.
    pub fn is_balanced(&self) -> bool {
        self.totals.iter().sum::<f64>() == 0.0
    }

    pub fn is_hard_margin(&self) -> bool {
        self.formulation == Formulation::HARD_MARGIN
    }

    /// The dual with all but these variables held at zero.
    pub fn restricted_to(&self, variables: &[usize]) -> Self {
        let (rows, linear, bounds) =
            variables.iter().map(|&k| (self.rows[k], self.linear[k], self.bounds[k])).collect();
        Self { formulation: self.formulation, rows, linear, bounds, totals: self.totals.clone() }
    }

    /// The sum that a variable is part of.
    fn group(&self, variable: usize) -> usize {
        usize::from(self.totals.len() == 2 && self.bounds[variable] < 0.0)
    }

    pub fn problem(&self, kernel_matrix: Hessian) -> Result<Problem, qp::Error> {
        let n = self.rows.len();
        let mut sums = vec![0.0; self.totals.len() * n];
        (0..n).for_each(|variable| sums[self.group(variable) * n + variable] = 1.0);
        let (lower, upper): (Vec<f64>, Vec<f64>) =
            self.bounds.iter().map(|b| (b.min(0.0), b.max(0.0))).unzip();
        Problem::builder(kernel_matrix, &self.linear)
            .equalities(Matrix::from_row_major(self.totals.len(), n, sums)?, &self.totals)
            .bounds(&lower, &upper)
            .build()
    }

    /// A start for this dual from the solution of one that differs only in a C of `from`. Scaling
    /// keeps the sums, and keeps at their bounds the variables that were there.
    pub fn rescaled(&self, beta: &[f64], from: f64) -> Option<Vec<f64>> {
        let ratio = self.formulation.c().map(|c| c / from).filter(|ratio| ratio.is_normal())?;
        let scaled = |(beta, bound): (&f64, &f64)| {
            if beta * ratio / bound >= 1.0 - CRUMB { *bound } else { beta * ratio }
        };
        Some(beta.iter().zip(&self.bounds).map(scaled).collect())
    }

    /// `scale` is the largest entry of the kernel matrix.
    pub fn read(&self, solution: &Solution, scale: f64) -> Reading {
        let beta = self.without_crumbs(&solution.x, scale);
        let lambda: Vec<f64> =
            (0..self.totals.len()).map(|group| self.multiplier(group, &beta, solution)).collect();
        let (first, last) = (lambda[0], lambda[lambda.len() - 1]);
        let (unit, bound, tube) = match self.formulation {
            Formulation::CSvc { c } => (1.0, c, 0.0),
            Formulation::NuSvc { .. } => (0.5 * (last - first), 1.0, 0.0),
            Formulation::OneClass { .. } => (1.0, 1.0, 0.0),
            Formulation::EpsilonSvr { c, epsilon } => (1.0, c, epsilon),
            Formulation::NuSvr { c, .. } => (1.0, c, 0.5 * (first - last)),
        };

        let (mut rows, mut coefficients, mut at_bound) = (Vec::new(), Vec::new(), 0);
        let step = 1 + usize::from(self.formulation.kind().is_regression());
        for (variable, beta) in (0..).step_by(step).zip(beta.chunks(step)) {
            let coefficient: f64 = beta.iter().sum();
            if coefficient != 0.0 {
                rows.push(self.rows[variable]);
                coefficients.push(coefficient / unit);
                at_bound += usize::from(coefficient.abs() == self.bounds[variable].abs());
            }
        }
        let penalty = Penalty { positive: bound / unit, negative: bound / unit, tube };
        Reading { rows, coefficients, bias: 0.5 * (first + last) / unit, penalty, at_bound, unit }
    }

    /// β with the variables that only rounding keeps from a bound put on it.
    fn without_crumbs(&self, beta: &[f64], scale: f64) -> Vec<f64> {
        let largest = |values: &[f64]| values.iter().fold(0.0, |most: f64, v| v.abs().max(most));
        let (most, size) = (largest(beta), beta.iter().map(|beta| beta.abs()).sum::<f64>());
        let nearest = |k: usize| if beta[k] / self.bounds[k] > 0.5 { self.bounds[k] } else { 0.0 };
        let distance = |k: usize| (beta[k] - nearest(k)).abs();
        // A last free variable takes the rounding of its whole sum, yet would decide b.
        let unit = Some(largest(&self.linear)).filter(|&unit| unit > 0.0).unwrap_or(scale * size);
        let at_vertex = [0, 1].map(|group| {
            let members = || (0..beta.len()).filter(|&k| self.group(k) == group);
            let change: f64 = members().map(distance).sum();
            let narrowest = members().map(|k| self.bounds[k].abs()).fold(f64::INFINITY, f64::min);
            change <= VERTEX * narrowest && change * scale <= VERTEX * unit
        });
        let is_crumb = |k: usize| {
            at_vertex[self.group(k)] || distance(k) <= CRUMB * most.min(self.bounds[k].abs())
        };
        (0..beta.len()).map(|k| if is_crumb(k) { nearest(k) } else { beta[k] }).collect()
    }

    /// A sum's multiplier. With no free variable to fix it, it can move until some bound's
    /// multiplier changes sign, and the middle of that interval is taken.
    fn multiplier(&self, group: usize, beta: &[f64], solution: &Solution) -> f64 {
        let (mut least, mut most) = (f64::NEG_INFINITY, f64::INFINITY);
        for variable in (0..beta.len()).filter(|&variable| self.group(variable) == group) {
            match (beta[variable], self.bounds[variable]) {
                (beta, bound) if beta == bound.min(0.0) => least = least.max(solution.z[variable]),
                (beta, bound) if beta == bound.max(0.0) => most = most.min(solution.z[variable]),
                _ => return solution.y[group],
            }
        }
        let shift = [0.5 * (least + most), least, most].into_iter().find(|shift| shift.is_finite());
        solution.y[group] + shift.unwrap_or(0.0)
    }
}

/// A multiplier this close to a bound, relatively, is there but for rounding.
const CRUMB: f64 = 1e-12;
/// A whole sum is put on its bounds if that changes β and f by less than this, relatively.
const VERTEX: f64 = 1e-8;
