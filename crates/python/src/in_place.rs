//! An SVM's features, read where NumPy keeps them.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use numpy::ndarray::{ArrayView2, Dimension, s};
use numpy::{Element, IntoPyArray, PyArrayMethods, PyReadonlyArray};
use pyo3::prelude::*;
use svm::{Features, Shared};

use crate::arrays::{Indices, Matrix, counted_from};
use crate::error::Result;

/// The rows of an array with other strides are copied this many at a time, column by column.
const STRIP: usize = 64;

/// Some memory of a contiguous array, and a reference that keeps the array alive.
pub struct Memory<T: 'static> {
    array: Arc<Py<PyAny>>,
    values: &'static [T],
}

impl<T> AsRef<[T]> for Memory<T> {
    fn as_ref(&self) -> &[T] {
        self.values
    }
}

impl<T: Pod + Sync> Memory<T> {
    fn of<S: Element + Pod, D: Dimension>(array: &PyReadonlyArray<S, D>) -> Result<Self> {
        let values: &[T] = bytemuck::cast_slice(array.as_slice()?);
        // SAFETY: NumPy neither frees nor moves the memory of an array while a reference to it exists. The
        // slice is always stored beside one, and is lent only for a borrow of both. As with NumPy's own
        // functions that release the GIL, no other thread may write to the array meanwhile.
        #[allow(unsafe_code)]
        let values = unsafe { std::slice::from_raw_parts(values.as_ptr(), values.len()) };
        Ok(Self { array: Arc::new(array.as_any().clone().unbind()), values })
    }

    /// It is empty if `span` is out of range, which the library then refuses.
    fn part(&self, span: Range<usize>) -> Shared<T> {
        Arc::new(Self {
            array: self.array.clone(),
            values: self.values.get(span).unwrap_or_default(),
        })
    }
}

/// A matrix whose rows any thread may read.
pub enum InPlace<'a> {
    Dense { columns: usize, values: Memory<f64> },
    Strided(ArrayView2<'a, f64>),
    Sparse { columns: usize, starts: Vec<usize>, indices: Memory<u32>, values: Memory<f64> },
}

impl<'a> InPlace<'a> {
    pub fn of(matrix: &'a Matrix) -> Result<Self> {
        let (rows, columns) = matrix.shape();
        Ok(match matrix {
            Matrix::Dense(array) if array.as_array().is_standard_layout() => {
                Self::Dense { columns, values: Memory::of(array)? }
            }
            Matrix::Dense(array) => Self::Strided(array.as_array()),
            Matrix::Sparse { indptr, indices, data, .. } => {
                let indices = match indices {
                    // As an unsigned number, a negative index is out of range.
                    Indices::Narrow(narrow) if i32::try_from(columns).is_ok() => {
                        Memory::of(narrow)?
                    }
                    _ => {
                        let narrowed = indices.copied::<u32>(0..data.as_array().len())?;
                        Memory::of(&narrowed.into_pyarray(data.py()).readonly())?
                    }
                };
                Self::Sparse {
                    columns,
                    starts: indptr.copied(0..rows + 1)?,
                    indices,
                    values: Memory::of(data)?,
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
            &Self::Dense { columns, ref values } => Features::dense_in_place(
                count,
                columns,
                values.part(first * columns..rows.end * columns),
            ),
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
                Features::sparse_in_place(
                    *columns,
                    own.collect(),
                    indices.part(span.clone()),
                    values.part(span),
                )
            }
        };
        features.map_err(|error| counted_from(first, error))
    }
}
