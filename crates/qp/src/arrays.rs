//! Matrices from the arrays that Rust programs already have.

use faer::sparse::SparseColMatRef;
use faer::{Mat, MatRef};

use crate::{Error, Matrix, Scalar};

impl<T: Scalar, const M: usize, const N: usize> From<[[T; N]; M]> for Matrix<T> {
    fn from(rows: [[T; N]; M]) -> Self {
        rows.as_slice().into()
    }
}

impl<T: Scalar, const M: usize, const N: usize> From<&[[T; N]; M]> for Matrix<T> {
    fn from(rows: &[[T; N]; M]) -> Self {
        rows.as_slice().into()
    }
}

impl<T: Scalar, const N: usize> From<&[[T; N]]> for Matrix<T> {
    fn from(rows: &[[T; N]]) -> Self {
        Self::dense(rows.len(), N, rows.as_flattened().to_vec())
    }
}

impl<T: Scalar> From<&Matrix<T>> for Matrix<T> {
    fn from(matrix: &Matrix<T>) -> Self {
        matrix.clone()
    }
}

impl<T: Scalar> From<MatRef<'_, T>> for Matrix<T> {
    fn from(matrix: MatRef<'_, T>) -> Self {
        let mut values = Vec::with_capacity(matrix.nrows() * matrix.ncols());
        matrix.row_iter().for_each(|row| values.extend(row.iter()));
        Self::dense(matrix.nrows(), matrix.ncols(), values)
    }
}

impl<T: Scalar> From<&Mat<T>> for Matrix<T> {
    fn from(matrix: &Mat<T>) -> Self {
        matrix.as_ref().into()
    }
}

impl<T: Scalar> From<Mat<T>> for Matrix<T> {
    fn from(matrix: Mat<T>) -> Self {
        matrix.as_ref().into()
    }
}

impl<T: Scalar> TryFrom<SparseColMatRef<'_, usize, T>> for Matrix<T> {
    type Error = Error;

    fn try_from(matrix: SparseColMatRef<'_, usize, T>) -> Result<Self, Error> {
        let entries = matrix.triplet_iter().map(|entry| (entry.row, entry.col, *entry.val));
        Self::from_triplets(matrix.nrows(), matrix.ncols(), entries)
    }
}

/// Rows of different lengths are an error of the call that is given the matrix.
///
/// ```
/// let p = vec![vec![2.0, 0.0], vec![0.0]];
/// let error = qp::Problem::builder(&p, &[1.0, 1.0]).build().unwrap_err();
/// assert_eq!(error.to_string(), "invalid matrix: row 1 of P is shorter than another");
/// ```
impl<T: Scalar> From<&[Vec<T>]> for Matrix<T> {
    fn from(rows: &[Vec<T>]) -> Self {
        let ncols = rows.iter().map(Vec::len).max().unwrap_or(0);
        let padded = rows
            .iter()
            .flat_map(|row| row.iter().copied().chain(std::iter::repeat(T::nan())).take(ncols));
        let mut matrix = Self::dense(rows.len(), ncols, padded.collect());
        matrix.short_row = rows.iter().position(|row| row.len() < ncols);
        matrix
    }
}

impl<T: Scalar> From<&Vec<Vec<T>>> for Matrix<T> {
    fn from(rows: &Vec<Vec<T>>) -> Self {
        rows.as_slice().into()
    }
}

impl<T: Scalar> From<Vec<Vec<T>>> for Matrix<T> {
    fn from(rows: Vec<Vec<T>>) -> Self {
        rows.as_slice().into()
    }
}

#[cfg(feature = "ndarray")]
mod from_ndarray {
    use ndarray::{ArrayBase, Data, Ix2};

    use crate::{Matrix, Scalar};

    /// Any two-dimensional array or view, whatever its strides.
    ///
    /// ```
    /// let c = ndarray::array![[1.0_f64, 0.0, 1.0], [0.0, 2.0, 1.0]];
    /// let problem = qp::Problem::least_squares(c.t(), &[1.0, 4.0, 3.0]).build()?;
    /// let x = problem.solve(&Default::default())?.x;
    /// assert!((x[0] - 1.0).abs() < 1e-12 && (x[1] - 2.0).abs() < 1e-12);
    /// # Ok::<(), qp::Error>(())
    /// ```
    impl<T: Scalar, S: Data<Elem = T>> From<ArrayBase<S, Ix2>> for Matrix<T> {
        fn from(array: ArrayBase<S, Ix2>) -> Self {
            Self::from(&array)
        }
    }

    impl<T: Scalar, S: Data<Elem = T>> From<&ArrayBase<S, Ix2>> for Matrix<T> {
        fn from(array: &ArrayBase<S, Ix2>) -> Self {
            Self::dense(array.nrows(), array.ncols(), array.iter().copied().collect())
        }
    }
}

#[cfg(feature = "nalgebra")]
mod from_nalgebra {
    use nalgebra::{Dim, RawStorage};

    use crate::{Matrix, Scalar};

    /// Any matrix or view, of fixed or dynamic size.
    ///
    /// ```
    /// let c = nalgebra::Matrix3x2::new(1.0_f64, 0.0, 0.0, 2.0, 1.0, 1.0);
    /// let d = nalgebra::Vector3::new(1.0, 4.0, 3.0);
    /// let x = qp::Problem::least_squares(c, d.as_slice()).build()?.solve(&Default::default())?.x;
    /// assert!((x[0] - 1.0).abs() < 1e-12 && (x[1] - 2.0).abs() < 1e-12);
    /// # Ok::<(), qp::Error>(())
    /// ```
    impl<T: Scalar, R: Dim, C: Dim, S: RawStorage<T, R, C>> From<nalgebra::Matrix<T, R, C, S>>
        for Matrix<T>
    {
        fn from(matrix: nalgebra::Matrix<T, R, C, S>) -> Self {
            Self::from(&matrix)
        }
    }

    impl<T: Scalar, R: Dim, C: Dim, S: RawStorage<T, R, C>> From<&nalgebra::Matrix<T, R, C, S>>
        for Matrix<T>
    {
        fn from(matrix: &nalgebra::Matrix<T, R, C, S>) -> Self {
            let (nrows, ncols) = matrix.shape();
            let values = (0..nrows).flat_map(|i| (0..ncols).map(move |j| matrix[(i, j)]));
            Self::dense(nrows, ncols, values.collect())
        }
    }
}
