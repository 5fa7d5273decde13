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
//! machine is f(x) = ΣβᵢK(xᵢ, x) + b.
//!
//! The squared hinge removes the bounds Cwᵢ, and adds 1/(2Cwᵢ) to the diagonal of K.
//!
//! The machines are those of Cortes and Vapnik (1995), Vapnik (1995, regression), Schölkopf, Smola,
//! Williamson and Bartlett (2000, ν) and Schölkopf et al. (2001, one class).

use qp::{Hessian, Matrix, Problem};

use crate::model::{Loss, Machine, Penalty};
use crate::train::Formulation;

/// A multiplier this close to a bound, relatively, is put on it.
pub(super) const SNAPPING_DISTANCE: f64 = 1e-12;

/// A coefficient α − α* has lost half its digits if it is this share of α + α*. A smaller C then
/// brings it up to the second share, which leaves it far from any bound.
const CANCELLED: f64 = 1e-8;
const RESTORED: f64 = 1e-4;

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

    /// The largest feasible ν: each class's bounds must sum to at least νW/2.
    pub fn largest_nu(&self) -> f64 {
        let [positive, negative] = self.class_weights();
        2.0 * positive.min(negative) / (positive + negative)
    }
}

#[derive(Clone)]
pub(super) struct Dual {
    pub formulation: Formulation,
    /// The row of the data that each variable stands for.
    pub rows: Vec<usize>,
    pub linear: Vec<f64>,
    /// The end of each variable's range that is not zero.
    pub bounds: Vec<f64>,
    /// What the loss adds to the diagonal of K.
    pub diagonal: Vec<f64>,
    /// Σβ, or Σβ⁺ and Σβ⁻.
    pub totals: Vec<f64>,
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
        Self { formulation, diagonal: vec![0.0; rows.len()], rows, linear, bounds, totals }
    }

    pub fn with_loss(mut self, loss: Loss) -> Self {
        if loss == Loss::SquaredHinge {
            for (diagonal, bound) in self.diagonal.iter_mut().zip(&mut self.bounds) {
                (*diagonal, *bound) = (0.5 / bound.abs(), f64::INFINITY.copysign(*bound));
            }
        }
        self
    }

    /// Drops the sum whose multiplier is b, unless there is to be a `bias`.
    pub fn with_bias(self, bias: bool) -> Self {
        Self { totals: if bias { self.totals } else { Vec::new() }, ..self }
    }

    /// Whether Σβ = 0, so that moving the origin of a linear machine changes only b.
    pub fn is_balanced(&self) -> bool {
        !self.totals.is_empty() && self.totals.iter().sum::<f64>() == 0.0
    }

    /// In a regression that fits exactly, α and α* grow with C while their difference does not, and
    /// is lost in their rounding. If that has happened to `beta`, this is the dual for a C that gives the same
    /// machine with all its digits.
    pub fn without_cancellation(&self, beta: &[f64]) -> Option<Self> {
        self.formulation.kind().is_regression().then_some(())?;
        let differences: f64 = beta.chunks(2).map(|pair| pair.iter().sum::<f64>().abs()).sum();
        let share = differences / beta.iter().map(|beta| beta.abs()).sum::<f64>();
        (0.0 < share && share < CANCELLED).then(|| {
            let factor = share.max(f64::EPSILON) / RESTORED;
            let scaled = |values: &[f64]| values.iter().map(|value| factor * value).collect();
            Self { bounds: scaled(&self.bounds), totals: scaled(&self.totals), ..self.clone() }
        })
    }

    /// The sum that a variable is part of.
    pub fn group(&self, variable: usize) -> usize {
        usize::from(self.totals.len() == 2 && self.bounds[variable] < 0.0)
    }

    pub fn problem(&self, kernel_matrix: Hessian) -> Result<Problem, qp::Error> {
        let n = self.rows.len();
        let mut sums = vec![0.0; self.totals.len() * n];
        for (group, row) in sums.chunks_mut(n.max(1)).enumerate() {
            (0..n).for_each(|variable| row[variable] = f64::from(self.group(variable) == group));
        }
        let (lower, upper): (Vec<f64>, Vec<f64>) =
            self.bounds.iter().map(|b| (b.min(0.0), b.max(0.0))).unzip();
        Problem::builder(kernel_matrix, &self.linear)
            .equalities(Matrix::from_row_major(self.totals.len(), n, sums)?, &self.totals)
            .bounds(&lower, &upper)
            .build()
    }

    /// A start from a machine whose `support` lists rows of the data. Its coefficients are scaled as the
    /// bounds are, which keeps the sums, and keeps at their bounds the variables that were there.
    pub fn start_from_terms(&self, machine: &Machine) -> Vec<f64> {
        let ratio =
            |c: f64| Some(self.formulation.c().unwrap_or(1.0) / c).filter(|r| r.is_normal());
        let ratios = machine.penalty.map_or([None; 2], |p| [p.positive, p.negative].map(ratio));
        let mut terms = machine.terms().peekable();
        let variable = |(&row, &bound): (&usize, &f64)| {
            while terms.next_if(|term| term.0 < row).is_some() {}
            let own = terms.peek().filter(|term| term.0 == row && term.1 * bound > 0.0);
            let beta =
                own.map_or(0.0, |term| term.1 * ratios[usize::from(bound < 0.0)].unwrap_or(1.0));
            if Penalty::is_reached(beta.abs(), bound.abs()) { bound } else { beta }
        };
        self.rows.iter().zip(&self.bounds).map(variable).collect()
    }

    /// A start from each variable's f, which under the squared hinge fixes its β.
    pub fn start_from_values(&self, f: &[f64]) -> Vec<f64> {
        let variable = |k: usize| {
            let beta = -(f[k] + self.linear[k]) / self.diagonal[k];
            if beta.is_finite() && beta * self.bounds[k] > 0.0 { beta } else { 0.0 }
        };
        (0..f.len()).map(variable).collect()
    }
}
