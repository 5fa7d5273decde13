//! One decision function.

use qp::Backend;

use crate::data::{Features, Row};

/// One decision function, f(x) = Σ cᵢK(xᵢ, x) + b, over some of a model's support vectors.
///
/// A classifier has one for each pair of classes, or [for each class](crate::Multiclass). Any other
/// model has one in all.
#[derive(Clone, Debug, PartialEq)]
pub struct Machine {
    pub(crate) support: Vec<usize>,
    pub(crate) coefficients: Vec<f64>,
    pub(crate) bias: f64,
    pub(crate) classes: Option<[usize; 2]>,
    pub(crate) weights: Option<Features>,
    pub(crate) penalty: Option<Penalty>,
    pub(crate) calibration: Option<Calibration>,
    pub(crate) summary: Option<Summary>,
}

/// What a machine's optimality conditions depend on, beside the data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Penalty {
    /// C for a positive coefficient and a row of weight one: with the hinge loss, its bound. A hard
    /// margin's is infinite.
    pub positive: f64,
    /// The same for a negative coefficient.
    pub negative: f64,
    /// The half-width ε of a regression's tube, and zero for other machines.
    pub tube: f64,
}

/// How a decision value f becomes a probability.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Calibration {
    /// Classification: the positive class has probability 1/(1 + exp(a·f + b)).
    Sigmoid {
        /// The slope, which training never leaves positive. It is zero if f says nothing about
        /// held-out rows.
        a: f64,
        /// The offset.
        b: f64,
    },
    /// Regression: the error has the density exp(−|z|/scale)/(2·scale).
    Laplace {
        /// The mean size of an error.
        scale: f64,
    },
    /// One class: a row is normal with probability i/10 when f lies between marks i − 1 and i.
    Density {
        /// Ascending decision values.
        marks: [f64; 10],
    },
}

/// How the training of one machine went.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// The back end that solved it.
    pub backend: Backend,
    /// That back end's iterations.
    pub iterations: usize,
    /// The minimised dual objective, which LIBSVM prints as `obj`. That of a ν form lacks the
    /// term in the margin or the tube, which [`KktReport`](crate::KktReport) includes.
    pub objective: f64,
    /// The largest violation of the KKT conditions, in the units of f.
    pub violation: f64,
    /// ‖w‖, in the kernel's feature space.
    pub norm: f64,
    /// The number of support vectors whose multiplier is at its upper bound.
    pub at_bound: usize,
    /// False if the kernel need not be positive semidefinite. The machine is then a stationary
    /// point, and may not be the optimum.
    pub convex: bool,
    /// False only if [`Trainer::max_iterations`](crate::Trainer::max_iterations) cut it short.
    pub converged: bool,
}

impl Machine {
    /// A machine for [`Model::builder`](crate::Model::builder), which checks it. `support` holds
    /// ascending positions among the model's support vectors, one for each coefficient.
    pub fn new(support: Vec<usize>, coefficients: Vec<f64>, bias: f64) -> Self {
        let (classes, weights, penalty, calibration, summary) = (None, None, None, None, None);
        Self { support, coefficients, bias, classes, weights, penalty, calibration, summary }
    }

    /// Sets the [classes](Self::classes) that a positive and a negative f stand for.
    pub fn with_classes(self, positive: usize, negative: usize) -> Self {
        Self { classes: Some([positive, negative]), ..self }
    }

    /// Sets a linear machine's [w](Self::weights), as a matrix of one row. Without it, w is summed
    /// from the support vectors, which is less accurate on unscaled data.
    pub fn with_weights(self, weights: Features) -> Self {
        Self { weights: Some(weights), ..self }
    }

    /// Sets the [penalty](Self::penalty).
    pub fn with_penalty(self, penalty: Penalty) -> Self {
        Self { penalty: Some(penalty), ..self }
    }

    /// Sets the [calibration](Self::calibration).
    pub fn with_calibration(self, calibration: Calibration) -> Self {
        Self { calibration: Some(calibration), ..self }
    }

    /// The same classifier with its two classes exchanged, so that f changes sign.
    pub fn reversed(mut self) -> Self {
        self.coefficients.iter_mut().for_each(|coefficient| *coefficient = -*coefficient);
        self.bias = -self.bias;
        self.classes = self.classes.map(|[positive, negative]| [negative, positive]);
        self.weights = self.weights.map(Features::negated);
        if let Some(Penalty { positive, negative, .. }) = &mut self.penalty {
            std::mem::swap(positive, negative);
        }
        if let Some(Calibration::Sigmoid { b, .. }) = &mut self.calibration {
            *b = -*b;
        }
        self
    }

    /// The positions of its support vectors among [the model's](crate::Model::support_vectors).
    pub fn support(&self) -> &[usize] {
        &self.support
    }

    /// The coefficient cᵢ of each support vector. For a classifier cᵢ = yᵢαᵢ, so αᵢ = |cᵢ|.
    pub fn coefficients(&self) -> &[f64] {
        &self.coefficients
    }

    /// Each support vector with its coefficient.
    pub(crate) fn terms(&self) -> impl Iterator<Item = (usize, f64)> {
        self.support.iter().copied().zip(self.coefficients.iter().copied())
    }

    /// Renumbers the support vectors and sorts them again. Those that get no number are dropped.
    pub(crate) fn renumber(&mut self, number: impl Fn(usize) -> Option<usize>) {
        let mut terms = Vec::with_capacity(self.support.len());
        terms.extend(self.terms().filter_map(|(old, c)| Some((number(old)?, c))));
        terms.sort_by_key(|term| term.0);
        (self.support, self.coefficients) = terms.into_iter().unzip();
    }

    /// b, which is −ρ in LIBSVM's notation.
    pub fn bias(&self) -> f64 {
        self.bias
    }

    /// For a classifier, the positions in [`Model::classes`](crate::Model::classes) of the class
    /// that a positive f stands for and of the class that a negative f stands for. A machine of
    /// one class against the rest has none: its own position is that of its class.
    pub fn classes(&self) -> Option<[usize; 2]> {
        self.classes
    }

    /// w, if the kernel is linear.
    pub fn weights(&self) -> Option<Row<'_>> {
        self.weights.as_ref().and_then(|weights| weights.iter().next())
    }

    /// The bounds that it was trained with, if they are known.
    pub fn penalty(&self) -> Option<Penalty> {
        self.penalty
    }

    /// The map from f to a probability, if one was fitted.
    pub fn calibration(&self) -> Option<Calibration> {
        self.calibration
    }

    /// How training went, unless the machine was built from parts.
    pub fn summary(&self) -> Option<&Summary> {
        self.summary.as_ref()
    }
}
