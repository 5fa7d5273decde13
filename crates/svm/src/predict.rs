//! Decision values, votes and probabilities for new rows.

use crate::{Error, Features, Kind, Model};

impl Model {
    /// f(x) of each [machine](Self::machines) on each row, one row after another.
    ///
    /// Like all prediction, it runs on rayon's current thread pool.
    ///
    /// # Errors
    /// If a precomputed kernel lacks a support vector's column, or a value overflows.
    pub fn decision_values(&self, features: &Features) -> Result<Vec<f64>, Error> {
        let mut values = Vec::new();
        for row in features.iter() {
            let kernel: Vec<f64> =
                self.support_vectors().iter().map(|v| self.kernel().value(row, v)).collect();
            values.extend(self.machines().iter().map(|machine| {
                let terms = machine.support.iter().zip(&machine.coefficients);
                machine.bias + terms.map(|(&vector, c)| c * kernel[vector]).sum::<f64>()
            }));
        }
        Ok(values)
    }

    /// For each row: a classifier's label by the machines' vote, a regression's value, or a
    /// one-class model's +1 (normal) or −1 (outlier).
    ///
    /// # Errors
    /// As for [`decision_values`](Self::decision_values).
    pub fn predict(&self, features: &Features) -> Result<Vec<f64>, Error> {
        let (values, machines) = (self.decision_values(features)?, self.machines().len());
        Ok((0..features.rows())
            .map(|row| self.decide(&values[row * machines..][..machines]))
            .collect())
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
            Kind::CSvc | Kind::NuSvc => {
                let mut votes = vec![0.0; self.classes().len()];
                for (index, [positive, negative]) in
                    self.machines().iter().filter_map(|m| m.classes).enumerate()
                {
                    let f = values[index];
                    votes[if f > 0.0 {
                        positive
                    } else if f < 0.0 {
                        negative
                    } else {
                        positive.max(negative)
                    }] += 1.0;
                }
                self.classes()[first_largest(&votes)]
            }
        }
    }

    /// For each row, the most probable label and the probability of each [class](Self::classes).
    /// The probabilities come one row after another. A one-class model has two for a row: normal
    /// (+1), then outlier (−1).
    ///
    /// # Errors
    /// If the model is a regression or was trained without probabilities, and as for
    /// [`decision_values`](Self::decision_values).
    pub fn predict_probabilities(
        &self,
        _features: &Features,
    ) -> Result<(Vec<f64>, Vec<f64>), Error> {
        Err(Error::Unsupported("probabilities are not written yet".into()))
    }
}

pub(crate) fn first_largest(values: &[f64]) -> usize {
    (0..values.len()).fold(0, |best, at| if values[at] > values[best] { at } else { best })
}
