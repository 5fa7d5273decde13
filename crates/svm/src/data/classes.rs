//! Labels that are not numbers.

use crate::data::{Dataset, Features};
use crate::error::Error;

/// The classes behind a model's numeric labels: in ascending order, they have the labels 0, 1, ….
///
/// ```
/// use svm::{Dataset, Features, Formulation, Kernel, Trainer};
///
/// let points = Features::from_f32_rows([[3.0, 3.0], [4.0, 3.0], [1.0, 1.0]])?;
/// let (data, classes) = Dataset::with_classes(points, ["melon", "melon", "lime"])?;
/// let model = Trainer::new(Formulation::HARD_MARGIN, Kernel::Linear).train(&data)?;
///
/// let predicted = model.predict(&Features::from_f32_rows([[0.0, 1.0], [5.0, 2.0]])?)?;
/// assert_eq!(classes.decode(&predicted)?, ["lime", "melon"]);
/// # Ok::<(), svm::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
pub struct Classes<C>(Vec<C>);

impl Dataset {
    /// Rows whose classes are of any ordered type, such as strings or an enum, with the [`Classes`]
    /// that turn predictions back into that type.
    ///
    /// # Errors
    /// Unless there is one class for each row.
    pub fn with_classes<C: Ord + Clone>(
        features: Features,
        classes: impl IntoIterator<Item = C>,
    ) -> Result<(Self, Classes<C>), Error> {
        let given: Vec<C> = classes.into_iter().collect();
        let distinct: std::collections::BTreeSet<&C> = given.iter().collect();
        let classes = Classes(distinct.into_iter().cloned().collect());
        Ok((Self::new(features, classes.encode(&given)?)?, classes))
    }
}

impl<C> Classes<C> {
    /// The classes, in the order of their labels.
    pub fn as_slice(&self) -> &[C] {
        &self.0
    }

    /// The label of each class, as for a test set or for class weights.
    ///
    /// # Errors
    /// If one is not among these classes.
    pub fn encode(&self, classes: &[C]) -> Result<Vec<f64>, Error>
    where
        C: Ord,
    {
        let label = |(row, class)| match self.0.binary_search(class) {
            Ok(position) => Ok(position as f64),
            Err(_) => Err(Error::Value { row, cause: "training never saw its class".into() }),
        };
        classes.iter().enumerate().map(label).collect()
    }

    /// The class of each label, as for predictions.
    ///
    /// # Errors
    /// If no class has one of the labels.
    pub fn decode(&self, labels: &[f64]) -> Result<Vec<C>, Error>
    where
        C: Clone,
    {
        let class = |(row, &label): (usize, &f64)| {
            let class = self.0.get(label as usize).filter(|_| label as usize as f64 == label);
            class.cloned().ok_or_else(|| Error::Value {
                row,
                cause: format!("no class has the label {label}"),
            })
        };
        labels.iter().enumerate().map(class).collect()
    }
}
