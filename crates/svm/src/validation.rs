//! Cross-validation, and the search of a grid of parameters by it.

use crate::{Dataset, Error, Model, Trainer};

/// The outcome of a cross-validation.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Validation {
    /// Each row's prediction by the model that was trained without its fold.
    pub predictions: Vec<f64>,
    /// The weighted accuracy, or for a regression the weighted mean squared error.
    pub score: f64,
}

/// Values of C and γ to try in every combination.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Grid {
    c: Vec<f64>,
    gamma: Vec<f64>,
}

impl Grid {
    /// Sets the values of C. With none, the trainer's own is kept.
    pub fn c(self, values: impl IntoIterator<Item = f64>) -> Self {
        Self { c: values.into_iter().collect(), ..self }
    }

    /// Sets the values of γ. With none, the trainer's own is kept.
    pub fn gamma(self, values: impl IntoIterator<Item = f64>) -> Self {
        Self { gamma: values.into_iter().collect(), ..self }
    }
}

/// One point of a grid, with its score.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trial {
    /// C, if the formulation has one.
    pub c: Option<f64>,
    /// γ, if the kernel has one.
    pub gamma: Option<f64>,
    /// As in [`Validation::score`].
    pub score: f64,
}

/// The outcome of a grid search.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tuning {
    /// Every point, by ascending γ and then ascending C.
    pub trials: Vec<Trial>,
    /// The point with the best score. A tie goes to the earliest, which is the smoothest model.
    pub best: Trial,
    /// The model for the best point, trained on all the data.
    pub model: Model,
}

impl Trainer {
    /// Predicts each of `folds` parts of the data from the others. A classifier's folds are
    /// stratified, and more folds than rows mean leave-one-out.
    ///
    /// # Errors
    /// If there are fewer than two folds, and as for [`train`](Self::train).
    pub fn cross_validate(&self, _data: &Dataset, _folds: usize) -> Result<Validation, Error> {
        Err(Error::Unsupported("cross-validation is not written yet".into()))
    }

    /// Cross-validates every point of a grid on the same folds, and trains the best.
    ///
    /// # Errors
    /// If the grid varies a parameter that the trainer lacks, and as for
    /// [`cross_validate`](Self::cross_validate).
    pub fn tune(&self, _data: &Dataset, _grid: &Grid, _folds: usize) -> Result<Tuning, Error> {
        Err(Error::Unsupported("tuning is not written yet".into()))
    }
}
