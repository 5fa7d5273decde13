//! Features from the arrays that Rust programs already have, with a row for each sample.
//!
//! Each conversion copies the values, and fails if one is not finite.

use super::Features;
use crate::Error;

/// Fails too if the rows differ in length.
///
/// ```
/// let rows = vec![vec![0.0, 2.0], vec![3.0, 0.0]];
/// let data = svm::Dataset::new(rows.try_into()?, vec![1.0, -1.0])?;
/// assert_eq!(data.features().row(1).get(0), 3.0);
/// # Ok::<(), svm::Error>(())
/// ```
impl TryFrom<Vec<Vec<f64>>> for Features {
    type Error = Error;

    fn try_from(rows: Vec<Vec<f64>>) -> Result<Self, Error> {
        Self::from_rows(&rows)
    }
}

/// Any two-dimensional array or view of numbers that `f64` holds exactly.
///
/// ```
/// let columns = ndarray::array![[0.0_f32, 3.0], [2.0, 0.0]];
/// assert_eq!(svm::Features::try_from(&columns.t())?.row(1).get(0), 3.0);
/// # Ok::<(), svm::Error>(())
/// ```
#[cfg(feature = "ndarray")]
impl<T: Copy + Into<f64>, S: ndarray::Data<Elem = T>> TryFrom<&ndarray::ArrayBase<S, ndarray::Ix2>>
    for Features
{
    type Error = Error;

    fn try_from(array: &ndarray::ArrayBase<S, ndarray::Ix2>) -> Result<Self, Error> {
        Self::dense(array.nrows(), array.ncols(), array.iter().map(|&value| value.into()).collect())
    }
}

/// Any matrix or view of numbers that `f64` holds exactly.
///
/// ```
/// let rows = nalgebra::Matrix2::new(0.0, 2.0, 3.0, 0.0);
/// assert_eq!(svm::Features::try_from(&rows)?.row(1).get(0), 3.0);
/// # Ok::<(), svm::Error>(())
/// ```
#[cfg(feature = "nalgebra")]
impl<T, R, C, S> TryFrom<&nalgebra::Matrix<T, R, C, S>> for Features
where
    T: Copy + Into<f64>,
    R: nalgebra::Dim,
    C: nalgebra::Dim,
    S: nalgebra::RawStorage<T, R, C>,
{
    type Error = Error;

    fn try_from(matrix: &nalgebra::Matrix<T, R, C, S>) -> Result<Self, Error> {
        let (rows, columns) = matrix.shape();
        let values = (0..rows).flat_map(|i| (0..columns).map(move |j| matrix[(i, j)].into()));
        Self::dense(rows, columns, values.collect())
    }
}
