//! A fitted model with one decision function, and what can be read from it.

use std::{fmt, marker::PhantomData};

use linfa::Float;
use ndarray::{Array1, ArrayBase, ArrayView2, Axis, Data, Ix1, Ix2};
use svm::{Dataset, Features, Model};

use crate::arrays::features_of_width;
use crate::error::{Result, or_panic};
use crate::params::SvmParams;

/// A classifier of two classes, a regression or a one-class model. It predicts a `T` from records of `F`.
///
/// Its decision function is f(x) = Σ αᵢK(xᵢ, x) − ρ.
///
/// ```
/// use karush_linfa::Svm;
/// use linfa::prelude::*;
/// use ndarray::array;
///
/// // The flattest line within 0.5 of every target is 1.5x + 0.5.
/// let train = Dataset::new(array![[0.0], [1.0], [2.0]], array![0.0, 2.0, 4.0]);
/// let model = Svm::<f64, f64>::params().c_svr(100.0, Some(0.5)).fit(&train)?;
///
/// assert!((model.predict(array![4.0]) - 6.5).abs() < 1e-9);
/// assert_eq!(model.model().support_rows(), Some(&[0, 2][..]));
/// # Ok::<(), karush_linfa::SvmError>(())
/// ```
///
/// # Panics
/// linfa's `predict` cannot return an error, so it panics where [`try_predict`](Self::try_predict) gives one.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Svm<F, T> {
    /// Each training row's signed coefficient αᵢ. It is a copy, which prediction does not read.
    pub alpha: Vec<F>,
    /// ρ, which is minus the bias. It is a copy, which prediction does not read.
    pub rho: F,
    model: Model,
    width: usize,
    /// A and B of linfa's Platt scaling, if that was fitted.
    pub(crate) sigmoid: Option<(f64, f64)>,
    #[cfg_attr(feature = "serde", serde(skip))]
    output: PhantomData<fn() -> T>,
}

impl<F: Float, T> Svm<F, T> {
    /// The [default parameters](SvmParams::new).
    pub fn params() -> SvmParams<F, T> {
        SvmParams::new()
    }

    /// Wraps a model of one machine that was just trained on `data`.
    pub(crate) fn new(model: Model, data: &Dataset) -> Self {
        let machine = &model.machines()[0];
        let rows = model.support_rows().expect("training records the support vectors' rows");
        let mut alpha = vec![F::zero(); data.rows()];
        for (&vector, &coefficient) in machine.support().iter().zip(machine.coefficients()) {
            alpha[rows[vector]] = F::cast(coefficient);
        }
        let (rho, width) = (F::cast(-machine.bias()), data.features().columns());
        Self { alpha, rho, model, width, sigmoid: None, output: PhantomData }
    }

    /// Karush's model. A classifier's labels there are 1 for `true` and 0 for `false`.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Karush's model, as for saving it. It lacks the map to probabilities, unless that was
    /// [cross-validated](SvmParams::cross_validated_platt).
    pub fn into_model(self) -> Model {
        self.model
    }

    /// The number of support vectors.
    pub fn nsupport(&self) -> usize {
        self.model.support_vectors().rows()
    }

    /// f(x) for each record. It is positive on the side of `true`.
    ///
    /// # Errors
    /// If the records have another width than in training, or a value is not finite.
    pub fn decision_values(
        &self,
        records: &ArrayBase<impl Data<Elem = F>, Ix2>,
    ) -> Result<Array1<F>> {
        let values = self.model.decision_values(&self.features(records.view())?)?;
        Ok(values.into_iter().map(F::cast).collect())
    }

    /// Σ αᵢK(xᵢ, x) for one record x, which is f(x) + ρ.
    ///
    /// # Panics
    /// Where [`decision_values`](Self::decision_values) gives an error.
    pub fn weighted_sum<D: Data<Elem = F>>(&self, sample: &ArrayBase<D, Ix1>) -> F {
        or_panic(self.decision_values(&sample.view().insert_axis(Axis(0))))[0] + self.rho
    }

    pub(crate) fn features(&self, records: ArrayView2<F>) -> Result<Features> {
        features_of_width(records, self.width)
    }
}

impl<F, T> fmt::Display for Svm<F, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} support vectors", self.model.support_vectors().rows())?;
        match self.model.machines()[0].summary() {
            Some(run) => write!(f, ", objective {}, {} iterations", run.objective, run.iterations),
            None => Ok(()),
        }
    }
}
