//! Rows to predict, as the library's batches.

use std::ops::Range;

use numpy::ndarray::s;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyList, PyString};
use svm::io::{Batch, Cell, ModelFile};

use crate::arrays::{Matrix, counted_from};
use crate::error::Result;
use crate::in_place::InPlace;

/// Doubles hold every whole number up to this.
const EXACT: u64 = 1 << 53;

#[derive(FromPyObject)]
pub enum Rows<'py> {
    Numbers(Matrix<'py>),
    /// A data frame's cells. With no names, its columns are taken in order.
    Cells {
        names: Option<Vec<String>>,
        columns: Vec<Bound<'py, PyList>>,
        shape: (usize, usize),
    },
}

impl Rows<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Numbers(matrix) => matrix.shape().0,
            Self::Cells { shape, .. } => shape.0,
        }
    }

    /// The rows in place, unless the model must encode or fill them.
    pub fn in_place(&self, file: &ModelFile) -> Result<Option<InPlace<'_>>> {
        match self {
            Self::Numbers(Matrix::Dense(_)) if file.schema.missing.is_some() => Ok(None),
            Self::Numbers(matrix) => InPlace::of(matrix).map(Some),
            Self::Cells { .. } => Ok(None),
        }
    }

    pub fn batch<'a>(&self, file: &'a ModelFile, rows: Range<usize>) -> Result<Batch<'a>> {
        let first = rows.start;
        let batch = match self {
            // Only rows of numbers can hold NaN, for which this model has a rule.
            Self::Numbers(Matrix::Dense(array)) if file.schema.missing.is_some() => {
                let array = array.as_array();
                Batch::from_rows(
                    file,
                    array.slice(s![rows, ..]).outer_iter().map(|row| row.to_vec()),
                )
            }
            Self::Numbers(matrix) => {
                Batch::from_features(file, &InPlace::of(matrix)?.features(rows)?)
            }
            Self::Cells { names, columns, .. } => {
                let row =
                    |row| columns.iter().map(|cells| Value::of(&cells.get_item(row)?)).collect();
                let values: Vec<Vec<Value>> = rows.map(row).collect::<PyResult<_>>()?;
                let rows = values.iter().map(|row| row.iter().map(Value::cell));
                match names {
                    Some(names) => Batch::from_records(file, rows.map(|row| names.iter().zip(row))),
                    None => Batch::from_cells(file, rows),
                }
            }
        };
        Ok(batch.map_err(|error| counted_from(first, error))?)
    }
}

/// A cell that owns its text.
enum Value {
    Text(String),
    Other(Cell<'static>),
}

impl Value {
    fn of(object: &Bound<PyAny>) -> PyResult<Self> {
        let text = || Ok(Self::Text(object.str()?.to_cow()?.into_owned()));
        let cell = if let Ok(number) = object.cast::<PyFloat>() {
            Cell::Number(number.value())
        } else if object.is_instance_of::<PyString>() {
            return text();
        } else if let Ok(truth) = object.extract() {
            Cell::Bool(truth)
        } else if let Ok(number) = object.extract::<f64>() {
            // A long code keeps its digits only as text.
            if number.abs() >= EXACT as f64 {
                return text();
            }
            Cell::Number(number)
        } else if object.is_none() || object.ne(object).unwrap_or(true) {
            // NaT differs from itself, and pandas's NA cannot say.
            Cell::Missing
        } else {
            return text();
        };
        Ok(Self::Other(cell))
    }

    fn cell(&self) -> Cell<'_> {
        match self {
            Self::Text(text) => Cell::Text(text),
            Self::Other(cell) => *cell,
        }
    }
}
