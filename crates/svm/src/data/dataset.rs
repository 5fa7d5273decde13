//! Training data: features with labels and weights.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::data::{Features, Standardisation};
use crate::error::{Error, require};

/// Feature vectors, each with a label and a weight.
///
/// A label is a class for classification, where it must be a whole number, and the target for
/// regression. A one-class SVM ignores it.
#[derive(Clone, Debug, PartialEq)]
pub struct Dataset {
    features: Features,
    labels: Vec<f64>,
    weights: Option<Vec<f64>>,
    kernel_columns: Option<Vec<usize>>,
    /// How the features were standardised, so that cross-validation can do it again in each fold.
    standardisation: Option<Arc<Standardisation>>,
    folding: Folding,
}

/// What folds must respect.
#[derive(Clone, Debug, PartialEq)]
enum Folding {
    Shuffled,
    Groups(Vec<usize>),
    Times(Vec<f64>),
}

impl Dataset {
    /// Labelled rows, each of weight one.
    ///
    /// # Errors
    /// Unless there is one finite label for each row.
    pub fn new(features: Features, labels: Vec<f64>) -> Result<Self, Error> {
        one_for_each_row(&features, labels.len(), "labels")?;
        if let Some(row) = labels.iter().position(|label| !label.is_finite()) {
            return Err(Error::Value { row, cause: format!("the label is {}", labels[row]) });
        }
        Ok(Self { labels, ..Self::unlabelled(features) })
    }

    /// Rows for a one-class SVM. Each has the label 1.
    pub fn unlabelled(features: Features) -> Self {
        let labels = vec![1.0; features.rows()];
        let folding = Folding::Shuffled;
        Self {
            features,
            labels,
            weights: None,
            kernel_columns: None,
            standardisation: None,
            folding,
        }
    }

    /// Weights the rows. A weight of k trains the model that k copies of the row would, and a
    /// weight of zero leaves the row out without renumbering the others.
    ///
    /// # Errors
    /// Unless there is one finite, non-negative weight for each row.
    pub fn with_weights(mut self, weights: Vec<f64>) -> Result<Self, Error> {
        one_for_each_row(&self.features, weights.len(), "weights")?;
        if let Some(row) = weights.iter().position(|weight| !(weight.is_finite() && *weight >= 0.0))
        {
            let cause =
                format!("the weight must be finite and not negative, but is {}", weights[row]);
            return Err(Error::Value { row, cause });
        }
        self.weights = Some(weights);
        Ok(self)
    }

    /// Puts each row in a group, such as its customer. Cross-validation, tuning and the fit of
    /// probabilities then keep all rows of a group in one fold, and so measure how a new group is predicted.
    ///
    /// ```
    /// use svm::{Dataset, Features, Formulation, Kernel, Trainer};
    ///
    /// let visits = Features::from_rows(&[[1.0], [1.1], [5.0], [5.1]])?;
    /// let data = Dataset::new(visits, vec![2.0, 2.0, 7.0, 7.0])?.with_groups(["Ann", "Ann", "Bo", "Bo"])?;
    /// let trainer = Trainer::new(Formulation::NuSvr { c: 1.0, nu: 0.5 }, Kernel::Linear);
    /// let folds = trainer.cross_validate(&data, 5)?.folds;
    /// assert!(folds.len() == 2 && folds.contains(&vec![0, 1]));
    /// # Ok::<(), svm::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless there is a group for each row and there are at least two, or if the data has times.
    pub fn with_groups<G: Ord>(self, groups: impl IntoIterator<Item = G>) -> Result<Self, Error> {
        let mut numbers = BTreeMap::new();
        let number = |group| {
            let next = numbers.len();
            *numbers.entry(group).or_insert(next)
        };
        let groups: Vec<usize> = groups.into_iter().map(number).collect();
        one_for_each_row(&self.features, groups.len(), "groups")?;
        require(numbers.len() >= 2, "the number of groups", numbers.len() as f64, "at least 2")?;
        self.with_folding(Folding::Groups(groups))
    }

    /// Gives each row a time, in any unit. Cross-validation and tuning then predict each fold only
    /// from earlier rows, and never predict the earliest. Rows of equal time stay together.
    ///
    /// ```
    /// use svm::{Dataset, Features, Formulation, Kernel, Trainer};
    ///
    /// let days = Vec::from_iter((0..7).map(f64::from));
    /// let data = Dataset::new(Features::dense(7, 1, days.clone())?, days.clone())?.with_times(days)?;
    /// let trainer = Trainer::new(Formulation::NuSvr { c: 1.0, nu: 0.5 }, Kernel::Linear);
    /// let validation = trainer.cross_validate(&data, 2)?;
    /// assert_eq!(validation.folds, [[3, 4], [5, 6]]);
    /// assert!(validation.predictions[..3].iter().all(|prediction| prediction.is_nan()));
    /// # Ok::<(), svm::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless there is one finite time for each row, or if the data has groups.
    pub fn with_times(self, times: impl IntoIterator<Item = f64>) -> Result<Self, Error> {
        let times: Vec<f64> = times.into_iter().collect();
        one_for_each_row(&self.features, times.len(), "times")?;
        if let Some(row) = times.iter().position(|time| !time.is_finite()) {
            return Err(Error::Value { row, cause: format!("the time is {}", times[row]) });
        }
        self.with_folding(Folding::Times(times))
    }

    fn with_folding(self, folding: Folding) -> Result<Self, Error> {
        match (&self.folding, &folding) {
            (Folding::Groups(_), Folding::Times(_)) | (Folding::Times(_), Folding::Groups(_)) => {
                Err(Error::Unsupported("folds can follow groups or times, but not both".into()))
            }
            _ => Ok(Self { folding, ..self }),
        }
    }

    /// For a [precomputed kernel](crate::Kernel::Precomputed) whose rows were reordered or left
    /// out: the column that stands for each row. By default, column i stands for row i.
    ///
    /// # Errors
    /// Unless there is one existing column for each row.
    pub fn with_kernel_columns(mut self, columns: Vec<usize>) -> Result<Self, Error> {
        one_for_each_row(&self.features, columns.len(), "kernel columns")?;
        if let Some(row) = columns.iter().position(|&column| column >= self.features.columns()) {
            return Err(Error::Value {
                row,
                cause: "the kernel matrix has no column for this row".into(),
            });
        }
        self.kernel_columns = Some(columns);
        Ok(self)
    }

    /// The data with its features standardised. Cross-validation measures those features again in
    /// each fold, so that the rows which it holds out have no part in their scaling.
    ///
    /// # Errors
    /// As for [`Standardisation::transform`].
    pub fn standardised(&self, standardisation: &Standardisation) -> Result<Self, Error> {
        Ok(Self {
            features: standardisation.transform(&self.features)?,
            standardisation: Some(Arc::new(standardisation.clone())),
            ..self.clone()
        })
    }

    /// A copy of the given rows, in the given order, as for a test set.
    ///
    /// # Panics
    /// If a row is out of range.
    pub fn select(&self, rows: &[usize]) -> Self {
        fn pick<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
            rows.iter().map(|&row| values[row]).collect()
        }
        Self {
            features: self.features.select(rows),
            labels: pick(&self.labels, rows),
            weights: self.weights().map(|weights| pick(weights, rows)),
            kernel_columns: self.kernel_columns().ok().map(|columns| pick(&columns, rows)),
            standardisation: self.standardisation.clone(),
            folding: match &self.folding {
                Folding::Shuffled => Folding::Shuffled,
                Folding::Groups(groups) => Folding::Groups(pick(groups, rows)),
                Folding::Times(times) => Folding::Times(pick(times, rows)),
            },
        }
    }

    /// The number of rows, those of weight zero included.
    pub fn rows(&self) -> usize {
        self.labels.len()
    }

    /// The feature vectors.
    pub fn features(&self) -> &Features {
        &self.features
    }

    /// The labels.
    pub fn labels(&self) -> &[f64] {
        &self.labels
    }

    /// The weights, if any were given.
    pub fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref()
    }

    /// A γ that suits the data's scale: 1/(columns × variance), with the weighted variance of all
    /// feature values together. It is 1 if they are all equal.
    pub fn gamma_from_variance(&self) -> f64 {
        let columns = self.features.columns() as f64;
        let count = columns * self.total_weight();
        let sum = |(row, weight): (usize, f64)| {
            weight * self.features.row(row).values.iter().sum::<f64>()
        };
        let gamma = count
            / (columns * self.squares_about(self.weighted_rows().map(sum).sum::<f64>() / count));
        if gamma.is_normal() { gamma } else { 1.0 }
    }

    /// The weighted sum of (x − `mean`)² over all feature values x.
    pub(crate) fn squares_about(&self, mean: f64) -> f64 {
        let squares = |values: &[f64]| {
            let absent = (self.features.columns() - values.len()) as f64 * mean * mean;
            absent + values.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
        };
        self.weighted_rows()
            .map(|(row, weight)| weight * squares(self.features.row(row).values))
            .sum()
    }

    pub(crate) fn total_weight(&self) -> f64 {
        self.weighted_rows().map(|row| row.1).sum()
    }

    /// The column of a precomputed kernel that stands for each row.
    pub(crate) fn kernel_columns(&self) -> Result<Vec<usize>, Error> {
        let (rows, columns) = (self.rows(), self.features.columns());
        match &self.kernel_columns {
            Some(given) => Ok(given.clone()),
            None if rows == columns => Ok((0..rows).collect()),
            None => Err(Error::Shape(format!(
                "a precomputed kernel must be square, not {rows} by {columns}"
            ))),
        }
    }

    /// Gives every row the label 1, as [`unlabelled`](Self::unlabelled) data has.
    pub fn forget_labels(&mut self) {
        self.labels.fill(1.0);
    }

    pub(crate) fn groups(&self) -> Option<&[usize]> {
        if let Folding::Groups(groups) = &self.folding { Some(groups) } else { None }
    }

    pub(crate) fn times(&self) -> Option<&[f64]> {
        if let Folding::Times(times) = &self.folding { Some(times) } else { None }
    }

    /// The number of groups among these rows. In data without groups, each row is one.
    pub(crate) fn count_groups(&self, rows: &[usize]) -> usize {
        let count =
            |groups: &[usize]| BTreeSet::from_iter(rows.iter().map(|&row| groups[row])).len();
        self.groups().map_or(rows.len(), count)
    }

    pub(crate) fn is_standardised(&self) -> bool {
        self.standardisation.is_some()
    }

    /// The data as it would be had these rows, which ascend, been left out of its standardisation.
    /// One affine map undoes another, so the raw features are not needed.
    pub(crate) fn standardised_without(&self, rows: &[usize]) -> Result<Self, Error> {
        let Some(old) = &self.standardisation else { return Ok(self.clone()) };
        let kept = |row: usize| rows.binary_search(&row).is_err();
        self.standardised(&Standardisation::fit_where(self, kept, |feature| old.measures(feature)))
    }

    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// The rows of positive weight, each with its weight.
    pub(crate) fn weighted_rows(&self) -> impl Iterator<Item = (usize, f64)> {
        (0..self.rows()).map(|row| (row, self.weight(row))).filter(|row| row.1 > 0.0)
    }
}

fn one_for_each_row(features: &Features, count: usize, what: &str) -> Result<(), Error> {
    let rows = features.rows();
    if count == rows {
        Ok(())
    } else {
        Err(Error::Shape(format!("there are {count} {what} for {rows} rows")))
    }
}
