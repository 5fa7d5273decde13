//! Decision values, votes and probabilities for new rows.

use rayon::prelude::*;

use super::expansion::{Expansion, FEW_ROWS};
use crate::data::{Features, Row};
use crate::error::Error;
use crate::kernel::bulk::LANES;
use crate::model::{Kind, Machine, Model, Multiclass, probability};

impl Model {
    /// f(x) of each [machine](Self::machines) on each row, one row after another.
    ///
    /// Like all prediction, it runs on rayon's current thread pool, unless there are only a few rows.
    /// The first call repacks the support vectors, and later ones reuse them.
    ///
    /// # Errors
    /// If a precomputed kernel lacks a support vector's column, or a value overflows.
    pub fn decision_values(&self, features: &Features) -> Result<Vec<f64>, Error> {
        self.map_rows(features, self.machines().len(), |_, values, out| {
            out.copy_from_slice(values);
            Ok(())
        })
    }

    /// For each row: a classifier's label by the machines' vote, a regression's value, or a
    /// one-class model's +1 (normal) or −1 (outlier).
    ///
    /// # Errors
    /// As for [`decision_values`](Self::decision_values).
    pub fn predict(&self, features: &Features) -> Result<Vec<f64>, Error> {
        // A linear machine's sum takes a few nanoseconds, so the rule is chosen once for all rows.
        fn by(
            model: &Model,
            features: &Features,
            rule: impl Fn(&[f64]) -> f64 + Sync,
        ) -> Result<Vec<f64>, Error> {
            model.map_rows(features, 1, |_, values, out| {
                out[0] = rule(values);
                Ok(())
            })
        }
        match self.machines() {
            _ if self.kind().is_regression() => by(self, features, |f| f[0]),
            [_] => {
                let labels = [-1.0, 0.0, 1.0].map(|f| self.decide(&[f]));
                by(self, features, |f| labels[usize::from(f[0] >= 0.0) + usize::from(f[0] > 0.0)])
            }
            _ => by(self, features, |f| self.decide(f)),
        }
    }

    /// The [prediction](Self::predict) for one row, such as a slice, in the units that the model was
    /// trained in. A model from a file predicts raw data with `io::ModelFile::predict_row`.
    ///
    /// ```
    /// # use svm::{Dataset, Features, Formulation, Kernel, Trainer};
    /// # let data = Dataset::new(Features::from_rows(&[[3.0, 3.0], [1.0, 1.0]])?, vec![1.0, -1.0])?;
    /// let model = Trainer::new(Formulation::HARD_MARGIN, Kernel::Linear).train(&data)?;
    /// assert_eq!(model.predict_one(&[5.0, 2.0][..])?, 1.0);
    /// # Ok::<(), svm::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a dense row has another length than the training rows, or a value is not finite, and as for
    /// [`decision_values`](Self::decision_values).
    pub fn predict_one<'a>(&self, row: impl Into<Row<'a>>) -> Result<f64, Error> {
        let row = row.into();
        let features = match row.indices {
            None => {
                self.check_width(row.values.len(), self.has_exact_width())?;
                Features::dense(1, row.values.len(), row.values.to_vec())?
            }
            Some(indices) => {
                let columns = indices.last().map_or(0, |&last| last as usize + 1);
                Features::single_row(columns.max(self.support_vectors().columns()), row.nonzeros())?
            }
        };
        Ok(self.predict(&features)?[0])
    }

    /// The prediction that follows from one row's [decision values](Self::decision_values).
    ///
    /// # Panics
    /// If there are fewer values than machines.
    pub fn decide(&self, values: &[f64]) -> f64 {
        match self.kind() {
            Kind::EpsilonSvr | Kind::NuSvr => values[0],
            Kind::OneClass => [-1.0, 1.0][usize::from(values[0] > 0.0)],
            _ if self.multiclass() == Multiclass::OneAgainstRest => {
                self.classes()[first_largest(&values[..self.classes().len()])]
            }
            Kind::CSvc | Kind::NuSvc => {
                if let [Machine { classes: Some(sides), .. }] = self.machines() {
                    return self.classes()[winner(*sides, values[0])];
                }
                let mut votes = vec![0.0; self.classes().len()];
                for (index, sides) in self.machines().iter().filter_map(|m| m.classes).enumerate() {
                    votes[winner(sides, values[index])] += 1.0;
                }
                self.classes()[first_largest(&votes)]
            }
        }
    }

    /// For each row, the most probable label and the probability of each [class](Self::classes).
    /// The probabilities come one row after another. A one-class model has two for a row: normal
    /// (+1), then outlier (−1). They only rank f among the training rows' values, so as in LIBSVM
    /// its label is the sign of f.
    ///
    /// # Errors
    /// If the model is a regression or was trained without probabilities, and as for
    /// [`decision_values`](Self::decision_values).
    pub fn predict_probabilities(
        &self,
        features: &Features,
    ) -> Result<(Vec<f64>, Vec<f64>), Error> {
        if self.kind().is_regression() {
            return Err(Error::Unsupported("a regression has no class probabilities".into()));
        }
        if !self.is_calibrated() {
            return Err(Error::Unsupported("the model was trained without probabilities".into()));
        }
        let is_one_class = self.kind() == Kind::OneClass;
        let classes = if is_one_class { 2 } else { self.classes().len() };
        let results = self.map_rows(features, 1 + classes, |_, values, out| {
            probability::probabilities(self, values, &mut out[1..])?;
            out[0] = match is_one_class {
                true => self.decide(values),
                false => self.classes()[first_largest(&out[1..])],
            };
            Ok(())
        })?;
        let rows = || results.chunks(1 + classes);
        Ok((
            rows().map(|row| row[0]).collect(),
            rows().flat_map(|row| &row[1..]).copied().collect(),
        ))
    }

    /// Turns each row's number and decision values into `width` results, without keeping them all.
    pub(crate) fn map_rows(
        &self,
        features: &Features,
        width: usize,
        finish: impl Fn(usize, &[f64], &mut [f64]) -> Result<(), Error> + Sync,
    ) -> Result<Vec<f64>, Error> {
        let mut results = vec![0.0; features.rows() * width];
        let biases = Vec::from_iter(self.machines().iter().map(|machine| machine.bias));
        // A classifier of one class has no machine.
        if biases.is_empty() {
            features.require_finite()?;
            let mut rows = results.chunks_mut(width.max(1)).enumerate();
            return rows.try_for_each(|(row, results)| finish(row, &[], results)).map(|()| results);
        }
        let task = |expansion: &Expansion, first: usize, results: &mut [f64]| {
            let mut sums = vec![0.0; biases.len() * LANES.min(results.len() / width)];
            for (first, results) in (first..).step_by(LANES).zip(results.chunks_mut(LANES * width))
            {
                let rows = first..first + results.len() / width;
                let sums = &mut sums[..biases.len() * rows.len()];
                expansion.sums(rows.clone(), sums);
                let each = sums.chunks_exact_mut(biases.len()).zip(results.chunks_exact_mut(width));
                for (row, (sums, results)) in rows.zip(each) {
                    sums.iter_mut().zip(&biases).for_each(|(sum, bias)| *sum += bias);
                    if !sums.iter().fold(true, |all, value| all & value.is_finite()) {
                        features.require_finite()?;
                        return Err(Error::Value {
                            row,
                            cause: "the decision value overflows".into(),
                        });
                    }
                    finish(row, sums, results)?;
                }
            }
            Ok(())
        };
        if features.rows() <= FEW_ROWS {
            task(&Expansion::new(self, features)?, 0, &mut results)?;
            return Ok(results);
        }
        rayon::scope(|_| {
            let expansion = Expansion::new(self, features)?;
            let height = LANES * expansion.tiles_per_task();
            let tasks = results.par_chunks_mut(height * width).enumerate();
            let outcomes = tasks.map(|(index, results)| task(&expansion, index * height, results));
            outcomes.find_first(Result::is_err).unwrap_or(Ok(()))
        })?;
        Ok(results)
    }
}

/// The class that a machine votes for. As in LIBSVM, f = 0 goes to the class listed later.
pub(crate) fn winner([positive, negative]: [usize; 2], f: f64) -> usize {
    if f == 0.0 { positive.max(negative) } else { [negative, positive][usize::from(f > 0.0)] }
}

pub(crate) fn first_largest(values: &[f64]) -> usize {
    let keep = |best: (usize, f64), (at, &value): (usize, &f64)| {
        std::hint::select_unpredictable(value > best.1, (at, value), best)
    };
    values.iter().enumerate().fold((0, f64::NEG_INFINITY), keep).0
}
