//! linfa's `Predict` for an [`Svm`].

use linfa::composing::platt_scaling::platt_predict;
use linfa::traits::{Predict, PredictInplace};
use linfa::{Float, dataset::Pr};
use ndarray::{Array1, ArrayBase, Axis, Data, Ix1, Ix2};
use svm::Features;

use crate::arrays::write_predictions;
use crate::error::{Result, or_panic};
use crate::model::Svm;

/// What an [`Svm`] on records of `F` can predict: `bool`, [`Pr`] or `F`.
pub trait Prediction<F>: Copy + Default {
    fn of(svm: &Svm<F, Self>, features: &Features) -> Result<Array1<Self>>;
}

impl<F: Float> Prediction<F> for bool {
    fn of(svm: &Svm<F, Self>, features: &Features) -> Result<Array1<Self>> {
        Ok(svm.model().predict(features)?.into_iter().map(|label| label == 1.0).collect())
    }
}

impl<F: Float> Prediction<F> for Pr {
    fn of(svm: &Svm<F, Self>, features: &Features) -> Result<Array1<Self>> {
        if let Some((a, b)) = svm.sigmoid {
            let values = svm.model().decision_values(features)?;
            return Ok(values.into_iter().map(|f| platt_predict(f, a, b)).collect());
        }
        let (_, pairs) = svm.model().predict_probabilities(features)?;
        Ok(pairs.chunks_exact(2).map(|pair| Pr::new_unchecked(pair[1] as f32)).collect())
    }
}

impl Prediction<f64> for f64 {
    fn of(svm: &Svm<f64, Self>, features: &Features) -> Result<Array1<Self>> {
        Ok(svm.model().predict(features)?.into())
    }
}

impl Prediction<f32> for f32 {
    fn of(svm: &Svm<f32, Self>, features: &Features) -> Result<Array1<Self>> {
        Ok(svm.model().predict(features)?.into_iter().map(|value| value as f32).collect())
    }
}

impl<F: Float, T: Prediction<F>> Svm<F, T> {
    /// Like `predict`, but it returns an error for records that it cannot use.
    ///
    /// # Errors
    /// If the records have another width than in training, or a value is not finite.
    pub fn try_predict(&self, records: &ArrayBase<impl Data<Elem = F>, Ix2>) -> Result<Array1<T>> {
        T::of(self, &self.features(records.view())?)
    }
}

impl<F: Float, T: Prediction<F>, D: Data<Elem = F>> PredictInplace<ArrayBase<D, Ix2>, Array1<T>>
    for Svm<F, T>
{
    fn predict_inplace(&self, records: &ArrayBase<D, Ix2>, targets: &mut Array1<T>) {
        write_predictions(self.try_predict(records), targets);
    }

    fn default_target(&self, records: &ArrayBase<D, Ix2>) -> Array1<T> {
        Array1::default(records.nrows())
    }
}

impl<F: Float, T: Prediction<F>, D: Data<Elem = F>> Predict<ArrayBase<D, Ix1>, T> for Svm<F, T> {
    fn predict(&self, record: ArrayBase<D, Ix1>) -> T {
        or_panic(self.try_predict(&record.insert_axis(Axis(0))))[0]
    }
}
