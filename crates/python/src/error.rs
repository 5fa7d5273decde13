//! The libraries' errors as Python's exceptions, with their messages kept.

use std::fmt::Display;
use std::io;

use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use svm::io::Schema;

pyo3::create_exception!(
    karush,
    NotSeparableError,
    PyValueError,
    "No hard margin exists: the convex hulls of the two `labels` meet, in the kernel's feature \
     space, at the point that `weights` make of `rows`."
);

/// An exception, under a name that this crate may convert other crates' errors into.
pub struct Error(PyErr);

pub type Result<T> = std::result::Result<T, Error>;

pub fn invalid(cause: impl Display) -> Error {
    Error(PyValueError::new_err(cause.to_string()))
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        error.0
    }
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<numpy::AsSliceError> for Error {
    fn from(error: numpy::AsSliceError) -> Self {
        invalid(error)
    }
}

impl From<qp::Error> for Error {
    fn from(error: qp::Error) -> Self {
        match error {
            qp::Error::OutOfMemory { .. } => Self(PyMemoryError::new_err(error.to_string())),
            _ => invalid(in_python_terms(&error)),
        }
    }
}

/// Why a solve failed, with how far from convex P is if that is the cause.
pub fn from_solving(error: qp::Error, problem: &qp::Problem, settings: &qp::Settings) -> Error {
    let is_curved = matches!(error, qp::Error::NotConvex { .. });
    match is_curved.then(|| problem.least_eigenvalue(settings)) {
        Some(Ok(least)) => invalid(format!(
            "{} (its least eigenvalue is about {least:.1e})",
            in_python_terms(&error)
        )),
        _ => error.into(),
    }
}

/// The library's message, with advice that a Python caller can follow.
pub fn in_python_terms(error: &qp::Error) -> String {
    match error {
        qp::Error::NotSymmetric { row, column } => format!(
            "P is not symmetric: P[{row}, {column}] differs from P[{column}, {row}]; give both \
             triangles, as (P + P.T) / 2 does, or P + P.T - np.diag(P.diagonal()) for one triangle"
        ),
        qp::Error::NotConvex { .. } => {
            error.to_string().replace("assume_convex", "assume_convex=True")
        }
        _ => error.to_string(),
    }
}

impl From<svm::Error> for Error {
    fn from(error: svm::Error) -> Self {
        match error {
            svm::Error::Stopped { .. }
            | svm::Error::Cluster(_)
            | svm::Error::Solver(qp::Error::Shards(_)) => {
                Self(PyRuntimeError::new_err(error.to_string()))
            }
            _ => invalid(error),
        }
    }
}

impl From<svm::io::Error> for Error {
    fn from(error: svm::io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::InvalidData => invalid(error),
            kind => Self(io::Error::new(kind, error.to_string()).into()),
        }
    }
}

/// Why training failed. The library knows classes of text only by number, so this names them.
pub fn from_training(py: Python, error: svm::Error, schema: &Schema) -> Result<Error> {
    let labels = match &error {
        svm::Error::NotSeparable(overlap) => overlap.labels,
        svm::Error::InfeasibleNu { labels, .. } | svm::Error::NoMargin { labels } => *labels,
        _ => return Ok(error.into()),
    };
    let mut message = error.to_string();
    let names = labels.map(|label| schema.label_name(label));
    let named = !schema.class_names.is_empty();
    if named {
        let ([first, second], [first_name, second_name]) = (labels, &names);
        message += &format!(" (class {first} is {first_name:?} and {second} is {second_name:?})");
    }
    let svm::Error::NotSeparable(overlap) = error else { return Ok(invalid(message)) };
    let raised = NotSeparableError::new_err(message);
    let exception = raised.value(py);
    if named { exception.setattr("labels", names) } else { exception.setattr("labels", labels) }?;
    exception.setattr("rows", overlap.rows)?;
    exception.setattr("weights", overlap.weights)?;
    Ok(raised.into())
}
