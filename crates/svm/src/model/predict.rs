//! Decision values, votes and probabilities for new rows.

use rayon::prelude::*;

use super::expansion::Expansion;
use crate::data::{Features, Row};
use crate::error::Error;
use crate::kernel::bulk::LANES;
use crate::model::{Kind, Machine, Model, Multiclass, probability};

/// Up to this many rows are taken one at a time, on the calling thread. A tile costs about as much.
const FEW_ROWS: usize = 12;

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
        self.map_rows(features, 1, |_, values, out| {
            out[0] = self.decide(values);
            Ok(())
        })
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
            Kind::OneClass => {
                if values[0] > 0.0 {
                    1.0
                } else {
                    -1.0
                }
            }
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
        let finish = |row: usize, sums: &mut [f64], results: &mut [f64]| {
            sums.iter_mut().zip(self.machines()).for_each(|(sum, machine)| *sum += machine.bias);
            if !sums.iter().all(|value| value.is_finite()) {
                return Err(Error::Value { row, cause: "the decision value overflows".into() });
            }
            finish(row, sums, results)
        };
        if features.rows() <= FEW_ROWS {
            let expansion = Expansion::new(self, features)?;
            let mut values = vec![0.0; self.machines().len()];
            for (row, results) in results.chunks_mut(width.max(1)).enumerate() {
                expansion.row_sums(row, &mut values);
                finish(row, &mut values, results)?;
            }
            return Ok(results);
        }
        rayon::scope(|_| {
            let expansion = Expansion::new(self, features)?;
            let tiles = results.par_chunks_mut(LANES * width.max(1)).enumerate();
            let outcomes = tiles.with_min_len(expansion.tiles_per_task()).map(|(tile, results)| {
                let rows = tile * LANES..tile * LANES + results.len() / width;
                let sums = expansion.tile_sums(rows.clone());
                let mut values = vec![0.0; sums.len()];
                for (lane, (row, results)) in rows.zip(results.chunks_mut(width)).enumerate() {
                    values.iter_mut().zip(&sums).for_each(|(value, sums)| *value = sums.0[lane]);
                    finish(row, &mut values, results)?;
                }
                Ok::<_, Error>(())
            });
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
    (0..values.len()).fold(0, |best, at| if values[at] > values[best] { at } else { best })
}
