//! The measures by which predictions are scored.

use std::fmt;

use crate::model::Kind;

/// A measure of how well predictions match the truth. Each row counts by its weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Metric {
    /// The share of rows that are predicted rightly.
    Accuracy,
    /// The mean of the classes' recalls, in which a rare class counts as much as a common one.
    BalancedAccuracy,
    /// The [precision](crate::ClassScores::precision) of the rarer of two classes, or the mean over more.
    Precision,
    /// The [recall](crate::ClassScores::recall) of the rarer of two classes, or the mean over more.
    Recall,
    /// The [F1](crate::ClassScores::f1) of the rarer of two classes, or the mean over more.
    F1,
    /// The area under the ROC curve: the chance that f is larger on a positive row than on a
    /// negative one. Over several machines it is their mean, as in Hand and Till (2001).
    Auc,
    /// One minus the mean squared error over the variance of the truth.
    R2,
    /// The mean of the squared errors.
    MeanSquaredError,
    /// The root of the mean squared error.
    Rmse,
    /// The mean absolute error.
    Mae,
}

impl Metric {
    /// Every metric.
    pub const ALL: &[Self] = &[
        Self::Accuracy,
        Self::BalancedAccuracy,
        Self::Precision,
        Self::Recall,
        Self::F1,
        Self::Auc,
        Self::R2,
        Self::MeanSquaredError,
        Self::Rmse,
        Self::Mae,
    ];

    /// The name in options and reports, such as `"balanced-accuracy"`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Accuracy => "accuracy",
            Self::BalancedAccuracy => "balanced-accuracy",
            Self::Precision => "precision",
            Self::Recall => "recall",
            Self::F1 => "f1",
            Self::Auc => "auc",
            Self::R2 => "r2",
            Self::MeanSquaredError => "mean-squared-error",
            Self::Rmse => "rmse",
            Self::Mae => "mae",
        }
    }

    /// The metric of LIBSVM's cross-validation.
    pub(super) fn usual(kind: Kind) -> Self {
        if kind.is_regression() { Self::MeanSquaredError } else { Self::Accuracy }
    }

    pub(super) fn suits(self, kind: Kind) -> bool {
        (self == Self::R2 || self.is_error()) == kind.is_regression()
    }

    /// How far a score falls short of a perfect one.
    pub(super) fn shortfall(self, score: f64) -> f64 {
        if self.is_error() { score } else { 1.0 - score }
    }

    fn is_error(self) -> bool {
        matches!(self, Self::MeanSquaredError | Self::Rmse | Self::Mae)
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
