//! Any number of classes, with labels of any type.

use std::marker::PhantomData;

use linfa::traits::{Predict, PredictInplace};
use linfa::{Float, Label};
use ndarray::{Array1, ArrayBase, ArrayView1, Axis, Data, Ix1, Ix2};
use svm::{Classes, Dataset, Features, Model};

use crate::arrays::{features_of_width, weighted, write_predictions};
use crate::error::{Result, or_panic};
use crate::fit::Task;
use crate::params::SvmParams;
use crate::valid_params::SvmValidParams;

/// A classifier with a machine for each pair of classes. They vote, and a tie goes to the least label.
///
/// ```
/// use karush_linfa::MultiClassSvm;
/// use linfa::prelude::*;
/// use ndarray::array;
///
/// let train = Dataset::new(array![[1.0], [5.0], [9.0]], array!["lime", "apple", "melon"]);
/// let model = MultiClassSvm::params().c(10.0).fit(&train)?;
///
/// assert_eq!(model.predict(&array![[2.9], [3.1], [7.1]]), array!["lime", "apple", "melon"]);
/// assert_eq!(model.classes(), ["apple", "lime", "melon"]);
/// # Ok::<(), karush_linfa::SvmError>(())
/// ```
///
/// # Panics
/// linfa's `predict` cannot return an error, so it panics where [`try_predict`](Self::try_predict) gives one.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct MultiClassSvm<F, L> {
    model: Model,
    width: usize,
    classes: Classes<L>,
    #[cfg_attr(feature = "serde", serde(skip))]
    float: PhantomData<F>,
}

/// Marks [`SvmParams`] as those of a [`MultiClassSvm`] with labels of `L`.
#[derive(Clone, Debug)]
pub struct MultiClass<L>(PhantomData<L>);

impl<F: Float, L: Label> MultiClassSvm<F, L> {
    /// The [default parameters](SvmParams::new).
    pub fn params() -> SvmParams<F, MultiClass<L>> {
        SvmParams::new()
    }

    /// The distinct training labels, in ascending order.
    pub fn classes(&self) -> &[L] {
        self.classes.as_slice()
    }

    /// Karush's model. Its labels are positions in [`classes`](Self::classes).
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Karush's model, as for saving it.
    pub fn into_model(self) -> Model {
        self.model
    }

    /// The number of rows that are a support vector of some machine.
    pub fn nsupport(&self) -> usize {
        self.model.support_vectors().rows()
    }

    /// Like `predict`, but it returns an error for records that it cannot use.
    ///
    /// # Errors
    /// If the records have another width than in training, or a value is not finite.
    pub fn try_predict(&self, records: &ArrayBase<impl Data<Elem = F>, Ix2>) -> Result<Array1<L>> {
        let labels = self.model.predict(&features_of_width(records.view(), self.width)?)?;
        Ok(self.classes.decode(&labels)?.into())
    }
}

impl<F: Float, L> SvmParams<F, MultiClass<L>> {
    /// Sets C for every class. Infinity gives hard margins.
    pub fn c(self, c: F) -> Self {
        self.pos_neg_weights(c, c)
    }
}

impl<F: Float, L: Label> Task<F, L, Ix1> for MultiClass<L> {
    type Model = MultiClassSvm<F, L>;

    fn fit(
        params: &SvmValidParams<F, Self>,
        features: Features,
        targets: ArrayView1<L>,
        weights: &Array1<f32>,
    ) -> Result<Self::Model> {
        let (trainer, width) = (params.multi_classifier()?, features.columns());
        let (data, classes) = Dataset::with_classes(features, targets.iter().cloned())?;
        let model = trainer.train(&weighted(data, weights)?)?;
        Ok(MultiClassSvm { model, width, classes, float: PhantomData })
    }
}

impl<F: Float, L: Label, D: Data<Elem = F>> PredictInplace<ArrayBase<D, Ix2>, Array1<L>>
    for MultiClassSvm<F, L>
{
    fn predict_inplace(&self, records: &ArrayBase<D, Ix2>, targets: &mut Array1<L>) {
        write_predictions(self.try_predict(records), targets);
    }

    fn default_target(&self, records: &ArrayBase<D, Ix2>) -> Array1<L> {
        Array1::default(records.nrows())
    }
}

impl<F: Float, L: Label, D: Data<Elem = F>> Predict<ArrayBase<D, Ix1>, L> for MultiClassSvm<F, L> {
    fn predict(&self, record: ArrayBase<D, Ix1>) -> L {
        or_panic(self.try_predict(&record.insert_axis(Axis(0))))[0].clone()
    }
}
