//! linfa's `Fit`, for each pair of a type to predict and a type of target.

use linfa::composing::platt_scaling::platt_newton_method;
use linfa::dataset::{AsTargets, DatasetBase, Pr};
use linfa::{Float, ParamGuard, traits::Fit};
use ndarray::{Array1, ArrayBase, ArrayView, ArrayView1, Data, Dimension, Ix1, Ix2};
use svm::{Dataset, Features, Trainer};

use crate::arrays::{features, weighted, widen};
use crate::error::{Result, SvmError};
use crate::model::Svm;
use crate::valid_params::{Platt, SvmValidParams};

/// How parameters for `Self` train on records of `F`, and on targets of `E` with the dimension `I`.
///
/// Separate implementations of `Fit` would overlap, since coherence cannot tell two kinds of
/// target apart by their `Elem`.
pub trait Task<F, E, I>: Sized {
    type Model;

    fn fit(
        params: &SvmValidParams<F, Self>,
        features: Features,
        targets: ArrayView<E, I>,
        weights: &Array1<f32>,
    ) -> Result<Self::Model>;
}

impl<F, T, D, Y> Fit<ArrayBase<D, Ix2>, Y, SvmError> for SvmValidParams<F, T>
where
    F: Float,
    T: Task<F, Y::Elem, Y::Ix>,
    D: Data<Elem = F>,
    Y: AsTargets,
{
    type Object = T::Model;

    fn fit(&self, data: &DatasetBase<ArrayBase<D, Ix2>, Y>) -> Result<T::Model> {
        T::fit(self, features(data.records.view())?, data.targets.as_targets(), &data.weights)
    }
}

impl<F: Float> Task<F, bool, Ix1> for bool {
    type Model = Svm<F, bool>;

    fn fit(
        params: &SvmValidParams<F, Self>,
        features: Features,
        targets: ArrayView1<bool>,
        weights: &Array1<f32>,
    ) -> Result<Self::Model> {
        train(&params.classifier()?, &two_classes(features, targets, weights)?)
    }
}

impl<F: Float> Task<F, bool, Ix1> for Pr {
    type Model = Svm<F, Pr>;

    fn fit(
        params: &SvmValidParams<F, Self>,
        features: Features,
        targets: ArrayView1<bool>,
        weights: &Array1<f32>,
    ) -> Result<Self::Model> {
        let (trainer, data) = (params.classifier()?, two_classes(features, targets, weights)?);
        let Platt::Training(platt) = &params.platt else {
            return train(&trainer.probabilities(true), &data);
        };
        let mut svm = train(&trainer, &data)?;
        let values = svm.model().decision_values(data.features())?;
        let used = (0..data.rows()).filter(|&row| weights.get(row) != Some(&0.0));
        let (values, labels): (Vec<f64>, Vec<bool>) =
            used.map(|row| (values[row], targets[row])).unzip();
        let (values, labels) = (ArrayView1::from(&values), ArrayView1::from(&labels));
        svm.sigmoid = Some(platt_newton_method(values, labels, platt.check_ref()?)?);
        Ok(svm)
    }
}

/// linfa-svm takes the parameters of one class from `Svm<F, Pr>`, although its model predicts `bool`.
macro_rules! one_class {
    ($($marker:ty),*) => {$(
        impl<F: Float, I: Dimension> Task<F, (), I> for $marker {
            type Model = Svm<F, bool>;

            fn fit(
                params: &SvmValidParams<F, Self>,
                features: Features,
                _: ArrayView<(), I>,
                weights: &Array1<f32>,
            ) -> Result<Self::Model> {
                train(&params.one_class()?, &weighted(Dataset::unlabelled(features), weights)?)
            }
        }
    )*};
}

one_class!(Pr, bool);

macro_rules! regression {
    ($($float:ty),*) => {$(
        impl Task<$float, $float, Ix1> for $float {
            type Model = Svm<$float, $float>;

            fn fit(
                params: &SvmValidParams<$float, Self>,
                features: Features,
                targets: ArrayView1<$float>,
                weights: &Array1<f32>,
            ) -> Result<Self::Model> {
                let data = Dataset::new(features, targets.iter().copied().map(widen).collect())?;
                train(&params.regressor(), &weighted(data, weights)?)
            }
        }
    )*};
}

regression!(f32, f64);

fn two_classes(
    features: Features,
    targets: ArrayView1<bool>,
    weights: &Array1<f32>,
) -> Result<Dataset> {
    weighted(Dataset::new(features, targets.iter().copied().map(f64::from).collect())?, weights)
}

fn train<F: Float, T>(trainer: &Trainer, data: &Dataset) -> Result<Svm<F, T>> {
    Ok(Svm::new(trainer.train(data)?, data))
}
