//! An SVM's features, read where NumPy keeps them.

use std::ops::Range;
use std::sync::Arc;

use numpy::ndarray::{ArrayView2, Dimension, s};
use numpy::{Element, PyReadonlyArray};
use pyo3::prelude::*;
use svm::{Features, Shared};

use crate::arrays::{Indices, Matrix, counted_from};
use crate::error::Result;

/// The rows of an array with other strides are copied this many at a time, column by column.
const STRIP: usize = 64;

/// The memory of a contiguous array, and a reference that keeps the array alive.
struct Memory<T: 'static> {
    _array: Py<PyAny>,
    values: &'static [T],
}

impl<T> AsRef<[T]> for Memory<T> {
    fn as_ref(&self) -> &[T] {
        self.values
    }
}

fn shared<T: Element + Sync + 'static, D: Dimension>(
    array: &PyReadonlyArray<T, D>,
) -> Result<Shared<T>> {
    let values = array.as_slice()?;
    // SAFETY: NumPy neither frees nor moves the memory of an array while a reference to it exists. The
    // slice is stored beside one, and is only ever lent for a borrow of both. As with NumPy's own
    // functions that release the GIL, no other thread may write to the array meanwhile.
    #[allow(unsafe_code)]
    let values = unsafe { std::slice::from_raw_parts(values.as_ptr(), values.len()) };
    Ok(Arc::new(Memory { _array: array.as_any().clone().unbind(), values }))
}

/// A span of some shared numbers.
struct Part<T>(Shared<T>, Range<usize>);

impl<T> AsRef<[T]> for Part<T> {
    fn as_ref(&self) -> &[T] {
        (*self.0).as_ref().get(self.1.clone()).unwrap_or_default()
    }
}

/// SciPy's indices as unsigned numbers, among which a negative one is out of range.
struct Unsigned(Shared<i32>);

impl AsRef<[u32]> for Unsigned {
    fn as_ref(&self) -> &[u32] {
        bytemuck::cast_slice((*self.0).as_ref())
    }
}

/// A matrix whose rows any thread may read.
pub enum InPlace<'a> {
    Dense { columns: usize, values: Shared<f64> },
    Strided(ArrayView2<'a, f64>),
    Sparse { columns: usize, starts: Vec<usize>, indices: Shared<u32>, values: Shared<f64> },
}

impl<'a> InPlace<'a> {
    pub fn of(matrix: &'a Matrix) -> Result<Self> {
        let (rows, columns) = matrix.shape();
        Ok(match matrix {
            Matrix::Dense(array) if array.as_array().is_standard_layout() => {
                Self::Dense { columns, values: shared(array)? }
            }
            Matrix::Dense(array) => Self::Strided(array.as_array()),
            Matrix::Sparse { indptr, indices, data, .. } => {
                let indices: Shared<u32> = match indices {
                    Indices::Narrow(narrow) if i32::try_from(columns).is_ok() => {
                        Arc::new(Unsigned(shared(narrow)?))
                    }
                    _ => Arc::new(indices.copied::<u32>(0..data.as_array().len())?),
                };
                Self::Sparse {
                    columns,
                    starts: indptr.copied(0..rows + 1)?,
                    indices,
                    values: shared(data)?,
                }
            }
        })
    }

    /// The mean number of values in a row.
    pub fn row_length(&self) -> usize {
        match self {
            Self::Dense { columns, .. } => *columns,
            Self::Strided(array) => array.ncols(),
            Self::Sparse { starts, .. } => starts[starts.len() - 1] / starts.len(),
        }
    }

    pub fn features(&self, rows: Range<usize>) -> std::result::Result<Features, svm::Error> {
        let (first, count) = (rows.start, rows.len());
        let features = match self {
            &Self::Dense { columns, ref values } => {
                let part = Part(values.clone(), first * columns..rows.end * columns);
                Features::dense_in_place(count, columns, Arc::new(part))
            }
            Self::Strided(array) => {
                let columns = array.ncols();
                let mut values = vec![0.0; count * columns];
                for (start, strip) in
                    rows.step_by(STRIP).zip(values.chunks_mut(STRIP * columns.max(1)))
                {
                    let source = array.slice(s![start..start + strip.len() / columns, ..]);
                    for (j, column) in source.columns().into_iter().enumerate() {
                        (0..column.len()).for_each(|i| strip[i * columns + j] = column[i]);
                    }
                }
                Features::dense_in_place(count, columns, Arc::new(values))
            }
            Self::Sparse { columns, starts, indices, values } => {
                let span = starts[first]..starts[rows.end];
                let own =
                    starts[first..=rows.end].iter().map(|start| start.wrapping_sub(span.start));
                let indices = Arc::new(Part(indices.clone(), span.clone()));
                Features::sparse_in_place(
                    *columns,
                    own.collect(),
                    indices,
                    Arc::new(Part(values.clone(), span)),
                )
            }
        };
        features.map_err(|error| counted_from(first, error))
    }
}
