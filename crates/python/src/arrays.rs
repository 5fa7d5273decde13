//! NumPy and SciPy arrays, in and out.
//!
//! A QP's data is copied once, while the GIL is held. An SVM's features are read [in place](crate::in_place).

use std::ops::Range;

use numpy::ndarray::{ArrayView, Dimension};
use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::{IntoPyObjectExt, prelude::*};
use svm::{Dataset, Features, Row};

use crate::error::{Result, invalid};
use crate::in_place::InPlace;

pub type Vector<'py> = PyReadonlyArray1<'py, f64>;

/// The entries, one row after another, whatever the strides.
pub fn copied<D: Dimension>(array: ArrayView<f64, D>) -> Vec<f64> {
    array.as_slice().map_or_else(|| array.iter().copied().collect(), <[f64]>::to_vec)
}

#[derive(FromPyObject)]
pub enum Matrix<'py> {
    Dense(PyReadonlyArray2<'py, f64>),
    /// SciPy's CSR.
    Sparse {
        shape: (usize, usize),
        indptr: Indices<'py>,
        indices: Indices<'py>,
        data: Vector<'py>,
    },
}

#[derive(FromPyObject)]
pub enum Indices<'py> {
    Narrow(PyReadonlyArray1<'py, i32>),
    Wide(PyReadonlyArray1<'py, i64>),
}

impl Indices<'_> {
    pub fn copied<T: TryFrom<i64>>(&self, span: Range<usize>) -> Result<Vec<T>> {
        match self {
            Self::Narrow(indices) => converted(indices.as_slice()?.get(span)),
            Self::Wide(indices) => converted(indices.as_slice()?.get(span)),
        }
    }
}

fn converted<S: Copy + Into<i64>, T: TryFrom<i64>>(indices: Option<&[S]>) -> Result<Vec<T>> {
    let convert = |&index: &S| T::try_from(index.into()).ok();
    indices.and_then(|indices| indices.iter().map(convert).collect()).ok_or_else(out_of_range)
}

fn out_of_range() -> crate::error::Error {
    invalid("a sparse matrix has an index that is out of range")
}

/// The starts, indices and values of some rows of a CSR matrix.
fn compressed<T: TryFrom<i64>>(
    [indptr, indices]: [&Indices; 2],
    data: &Vector,
    rows: Range<usize>,
) -> Result<(Vec<usize>, Vec<T>, Vec<f64>)> {
    let mut starts: Vec<usize> = indptr.copied(rows.start..rows.end + 1)?;
    let span = starts[0]..starts[rows.len()];
    starts.iter_mut().for_each(|start| *start = start.wrapping_sub(span.start));
    let values = data.as_slice()?.get(span.clone()).ok_or_else(out_of_range)?;
    Ok((starts, indices.copied(span)?, values.to_vec()))
}

impl Matrix<'_> {
    pub fn shape(&self) -> (usize, usize) {
        match self {
            Self::Dense(array) => array.as_array().dim(),
            Self::Sparse { shape, .. } => *shape,
        }
    }

    pub fn to_qp(&self) -> Result<qp::Matrix> {
        let (rows, columns) = self.shape();
        Ok(match self {
            Self::Dense(array) => {
                qp::Matrix::from_row_major(rows, columns, copied(array.as_array()))?
            }
            Self::Sparse { indptr, indices, data, .. } => {
                let (starts, indices, values) = compressed([indptr, indices], data, 0..rows)?;
                qp::Matrix::from_compressed_rows(rows, columns, &starts, &indices, &values)?
            }
        })
    }

    pub fn to_features(&self) -> Result<Features> {
        Ok(InPlace::of(self)?.features(0..self.shape().0)?)
    }
}

/// Restates a fault in a block of rows as one in the whole matrix.
pub fn counted_from(first: usize, mut error: svm::Error) -> svm::Error {
    if let svm::Error::Value { row, .. } = &mut error {
        *row += first;
    }
    error
}

/// Features, labels and weights.
#[derive(FromPyObject)]
pub struct Data<'py>(pub Matrix<'py>, Vector<'py>, Option<Vector<'py>>);

impl Data<'_> {
    pub fn to_dataset(&self) -> Result<Dataset> {
        let Self(x, labels, weights) = self;
        let data = Dataset::new(x.to_features()?, copied(labels.as_array()))?;
        Ok(match weights {
            Some(weights) => data.with_weights(copied(weights.as_array()))?,
            None => data,
        })
    }
}

/// Positions, as NumPy's index type.
pub fn positions(py: Python<'_>, positions: impl IntoIterator<Item = usize>) -> Bound<'_, PyAny> {
    numpy::PyArray1::from_iter(py, positions.into_iter().map(|at| at as isize)).into_any()
}

/// A dense array, or a `scipy.sparse.csr_array`.
pub fn matrix<'py, 'a>(
    py: Python<'py>,
    rows: impl Iterator<Item = Row<'a>>,
    columns: usize,
    sparse: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in rows {
        if sparse {
            for (column, value) in row.nonzeros() {
                indices.push(column);
                values.push(value);
            }
        } else {
            values.extend((0..columns).map(|column| row.get(column)));
        }
        starts.push(values.len());
    }
    let (shape, values) = ((starts.len() - 1, columns), values.into_pyarray(py));
    if !sparse {
        return values.reshape(shape)?.into_bound_py_any(py);
    }
    let arrays = (values, positions(py, indices), positions(py, starts));
    py.import("scipy.sparse")?.call_method1("csr_array", (arrays, shape))
}
