//! All the scores of one set of predictions.

use super::Metric;
use super::ranking::Ranking;
use crate::data::Dataset;
use crate::error::Error;
use crate::model::{Kind, Model};

/// The value of each [`Metric`] that suits a model.
///
/// ```
/// use svm::{Dataset, Features, Formulation, Kernel, Metric, Trainer};
///
/// let data = Dataset::new(Features::from_rows(&[[0.0], [4.0]])?, vec![-1.0, 1.0])?;
/// let model = Trainer::new(Formulation::HARD_MARGIN, Kernel::Linear).train(&data)?;
///
/// let test = Dataset::new(Features::from_rows(&[[0.0], [1.0], [3.0]])?, vec![-1.0, 1.0, 1.0])?;
/// let scores = model.scores(&test)?;
/// assert_eq!(scores.get(Metric::BalancedAccuracy), Some(0.75));
/// assert_eq!(scores.get(Metric::Auc), Some(1.0));
/// assert_eq!(scores.classes()[1].recall, 0.5);
/// # Ok::<(), svm::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Scores {
    values: Vec<(Metric, f64)>,
    classes: Vec<ClassScores>,
}

/// How well one class is predicted. A share of nothing counts as 0.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ClassScores {
    /// The class.
    pub label: f64,
    /// The total weight of the rows that belong to it.
    pub weight: f64,
    /// The share of the rows predicted to be of the class that are.
    pub precision: f64,
    /// The share of its rows that are predicted to be of it.
    pub recall: f64,
    /// The harmonic mean of precision and recall.
    pub f1: f64,
}

impl Model {
    /// Predicts labelled data, and scores that.
    ///
    /// # Errors
    /// As for [`predict`](Self::predict) and [`Scores::new`].
    pub fn scores(&self, data: &Dataset) -> Result<Scores, Error> {
        let values = self.decision_values(data.features())?;
        let rows = values.chunks(self.machines().len().max(1));
        let mut predictions: Vec<_> = rows.map(|values| self.decide(values)).collect();
        if self.machines().is_empty() {
            predictions = self.predict(data.features())?;
        }
        Scores::new(self, data, &predictions, &values)
    }
}

impl Scores {
    /// Scores predictions that a model has made already. Its [decision values](Model::decision_values)
    /// serve only the AUC, and may be empty.
    ///
    /// # Errors
    /// If the predictions or the values are not as many as the rows need, or the model is of one
    /// class and a label is neither +1 nor −1.
    pub fn new(
        model: &Model,
        data: &Dataset,
        predictions: &[f64],
        decision_values: &[f64],
    ) -> Result<Self, Error> {
        let (rows, machines) = (data.rows(), model.machines().len());
        if predictions.len() != rows || ![0, rows * machines].contains(&decision_values.len()) {
            return Err(Error::Shape(format!(
                "{} predictions and {} decision values do not suit {rows} rows",
                predictions.len(),
                decision_values.len()
            )));
        }
        let is_unfit = |&(row, _): &(usize, f64)| data.labels()[row].abs() != 1.0;
        if model.kind() == Kind::OneClass
            && let Some((row, _)) = data.weighted_rows().find(is_unfit)
        {
            let cause = format!(
                "a one-class SVM is scored against 1 for normal rows and -1 for outliers, not {}",
                data.labels()[row]
            );
            return Err(Error::Value { row, cause });
        }
        let ranking = |index: usize| {
            let sides = model.pair_labels(index);
            let values = decision_values.iter().skip(index).step_by(machines).enumerate();
            Ranking::new(values.map(|(row, &f)| (f, data.labels()[row], data.weight(row))), sides)
        };
        let ranked = if model.kind().is_regression() { 0 } else { machines };
        Ok(Self::of(model.kind(), data, predictions, Ranking::mean_area((0..ranked).map(ranking))))
    }

    /// A metric's value. It has none if it does not suit the model or the data leaves it undefined,
    /// as one class does the AUC, and a constant target R².
    pub fn get(&self, metric: Metric) -> Option<f64> {
        self.values.iter().find(|value| value.0 == metric).map(|value| value.1)
    }

    /// Each class that is true or predicted of some row, by ascending label. A regression has none.
    pub fn classes(&self) -> &[ClassScores] {
        &self.classes
    }

    pub(super) fn of(kind: Kind, data: &Dataset, predictions: &[f64], auc: f64) -> Self {
        let mut scores = match kind.is_regression() {
            true => Self::of_quantities(data, predictions),
            false => Self::of_classes(data, predictions, auc),
        };
        scores.values.retain(|value| !value.1.is_nan());
        scores
    }

    /// The best score that the same prediction for every row can have.
    pub(super) fn of_constant_guess(kind: Kind, data: &Dataset, metric: Metric) -> Option<f64> {
        let mut rows: Vec<_> =
            data.weighted_rows().map(|(row, w)| (data.labels()[row], w)).collect();
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let weight = |rows: &[(f64, f64)]| rows.iter().map(|row| row.1).sum::<f64>();
        let guesses = if kind.is_regression() {
            let mut left = 0.5 * weight(&rows);
            let median = rows.iter().find(|row| {
                left -= row.1;
                left <= 0.0
            })?;
            [mean(data, |row| data.labels()[row]), median.0]
        } else {
            let mut classes: Vec<_> = rows.chunk_by(|a, b| a.0 == b.0).rev().collect();
            classes.sort_by(|a, b| weight(a).total_cmp(&weight(b)));
            [classes.first()?[0].0, classes.last()?[0].0]
        };
        let score = |guess| Self::of(kind, data, &vec![guess; data.rows()], 0.5).get(metric);
        let scores = guesses.into_iter().filter_map(score);
        scores.min_by(|&a, &b| metric.shortfall(a).total_cmp(&metric.shortfall(b)))
    }

    fn of_quantities(data: &Dataset, predictions: &[f64]) -> Self {
        let error = |row: usize| predictions[row] - data.labels()[row];
        let squared = mean(data, |row| error(row).powi(2));
        let variance = label_variance(data);
        let values = vec![
            (Metric::R2, if variance > 0.0 { 1.0 - squared / variance } else { f64::NAN }),
            (Metric::MeanSquaredError, squared),
            (Metric::Rmse, squared.sqrt()),
            (Metric::Mae, mean(data, |row| error(row).abs())),
        ];
        Self { values, classes: Vec::new() }
    }

    fn of_classes(data: &Dataset, predictions: &[f64], auc: f64) -> Self {
        // Adding zero turns −0 into 0.
        let pair = |row: usize| [data.labels()[row] + 0.0, predictions[row] + 0.0];
        let mut labels: Vec<_> = data.weighted_rows().flat_map(|(row, _)| pair(row)).collect();
        labels.sort_unstable_by(f64::total_cmp);
        labels.dedup_by_key(|label| label.to_bits());
        let [mut actual, mut predicted, mut found] = [(); 3].map(|()| vec![0.0; labels.len()]);
        for (row, weight) in data.weighted_rows() {
            let [truth, guess] = pair(row)
                .map(|label| labels.partition_point(|known| known.total_cmp(&label).is_lt()));
            actual[truth] += weight;
            predicted[guess] += weight;
            found[truth] += if truth == guess { weight } else { 0.0 };
        }
        let share = |part: f64, whole: f64| if whole > 0.0 { part / whole } else { 0.0 };
        let class = |k: usize| ClassScores {
            label: labels[k],
            weight: actual[k],
            precision: share(found[k], predicted[k]),
            recall: share(found[k], actual[k]),
            f1: share(2.0 * found[k], actual[k] + predicted[k]),
        };
        let classes: Vec<_> = (0..labels.len()).map(class).collect();

        let present: Vec<_> = classes.iter().filter(|class| class.weight > 0.0).collect();
        let judged = match present[..] {
            [first, second] if first.weight < second.weight => &present[..1],
            [_, _] => &present[1..],
            _ => &present,
        };
        let average = |classes: &[&ClassScores], score: fn(&ClassScores) -> f64| {
            classes.iter().map(|class| score(class)).sum::<f64>() / classes.len() as f64
        };
        let values = vec![
            (Metric::Accuracy, mean(data, |row| f64::from(data.labels()[row] == predictions[row]))),
            (Metric::BalancedAccuracy, average(&present, |class| class.recall)),
            (Metric::Precision, average(judged, |class| class.precision)),
            (Metric::Recall, average(judged, |class| class.recall)),
            (Metric::F1, average(judged, |class| class.f1)),
            (Metric::Auc, auc),
        ];
        Self { values, classes }
    }
}

/// The weighted variance of the labels. It is exactly 0 if they are equal.
pub(super) fn label_variance(data: &Dataset) -> f64 {
    let origin = data.weighted_rows().next().map_or(0.0, |(row, _)| data.labels()[row]);
    let centre = mean(data, |row| data.labels()[row] - origin);
    mean(data, |row| (data.labels()[row] - origin - centre).powi(2))
}

fn mean(data: &Dataset, term: impl Fn(usize) -> f64) -> f64 {
    let add = |(sum, total), (row, weight)| (sum + weight * term(row), total + weight);
    let (sum, total): (f64, f64) = data.weighted_rows().fold((0.0, 0.0), add);
    sum / total
}
