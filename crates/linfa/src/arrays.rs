//! Copies between linfa's arrays and `svm`'s data.

use linfa::Float;
use ndarray::{Array1, ArrayView2};
use svm::{Dataset, Error, Features};

use crate::error::{Result, or_panic};

/// Exact for both of linfa's floats.
pub(crate) fn widen<F: Float>(value: F) -> f64 {
    value.to_f64().unwrap_or(f64::NAN)
}

/// The records, one row after another.
pub(crate) fn features<F: Float>(records: ArrayView2<F>) -> Result<Features> {
    let (rows, columns) = records.dim();
    let mut values = Vec::new();
    // A broadcast view can be far larger than memory.
    values
        .try_reserve_exact(records.len())
        .map_err(|_| Error::Shape(format!("{rows} rows of {columns} do not fit in memory")))?;
    match records.as_slice() {
        Some(contiguous) => values.extend(contiguous.iter().copied().map(widen)),
        None => records.iter().for_each(|&value| values.push(widen(value))),
    }
    Ok(Features::dense(rows, columns, values)?)
}

/// Records to predict. `svm` would pad short rows with zeros, which hides a mistake in dense data.
pub(crate) fn features_of_width<F: Float>(
    records: ArrayView2<F>,
    width: usize,
) -> Result<Features> {
    let columns = records.ncols();
    if columns != width {
        let cause = format!("the records have {columns} features, but training had {width}");
        return Err(Error::Shape(cause).into());
    }
    features(records)
}

/// In linfa, an empty array of weights means that there are none.
pub(crate) fn weighted(data: Dataset, weights: &Array1<f32>) -> Result<Dataset> {
    match weights.is_empty() {
        true => Ok(data),
        false => Ok(data.with_weights(weights.iter().copied().map(f64::from).collect())?),
    }
}

/// The body of `predict_inplace`, which can only panic on an error.
#[track_caller]
pub(crate) fn write_predictions<T>(predictions: Result<Array1<T>>, targets: &mut Array1<T>) {
    let predictions = or_panic(predictions);
    assert_eq!(predictions.len(), targets.len(), "there must be one target for each record");
    targets.iter_mut().zip(predictions).for_each(|(target, value)| *target = value);
}
