//! A problem's vectors and matrices, from whatever the caller gave.
//!
//! A tiny problem is solved in less time than Python takes to look at its arguments, so arrays
//! and compressed matrices of doubles are read here. Anything else goes through `karush._arrays` first.

use numpy::{Element, PyArray1, PyArray2, PyArray3, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::call::PyCallArgs;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyFloat, PyInt, PyTuple};
use qp::{Hessian, Matrix};

use crate::arrays;
use crate::error::{Result, invalid};

pub type Given<'a, 'py> = &'a Bound<'py, PyAny>;

fn converted<'py>(
    py: Python<'py>,
    function: &str,
    arguments: impl PyCallArgs<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    static ARRAYS: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    let module = ARRAYS.get_or_try_init(py, || py.import("karush._arrays").map(Bound::unbind))?;
    module.bind(py).call_method1(function, arguments)
}

fn plain_vector(given: Given) -> Option<Vec<f64>> {
    let array = given.cast::<PyArray1<f64>>().ok()?;
    array.is_aligned().then(|| array.to_vec().ok())?
}

fn plain_matrix(given: Given) -> Option<Matrix> {
    let Ok(array) = given.cast::<PyArray2<f64>>() else { return compressed_matrix(given) };
    let (&[rows, columns], true) = (array.shape(), array.is_aligned()) else { return None };
    match array.is_c_contiguous() {
        true => Matrix::from_row_major(rows, columns, array.to_vec().ok()?).ok(),
        false => {
            Matrix::from_column_major(rows, columns, array.try_readonly().ok()?.as_slice().ok()?)
                .ok()
        }
    }
}

/// SciPy's CSR or CSC.
fn compressed_matrix(given: Given) -> Option<Matrix> {
    let py = given.py();
    let build = match given.getattr(intern!(py, "format")).ok()?.extract().ok()? {
        "csr" => Matrix::from_compressed_rows,
        "csc" => Matrix::from_compressed_columns,
        _ => return None,
    };
    let (rows, columns) = given.getattr(intern!(py, "shape")).ok()?.extract().ok()?;
    let [starts, indices] = [intern!(py, "indptr"), intern!(py, "indices")]
        .map(|name| given.getattr(name).ok().and_then(|array| positions(&array)));
    let values = plain_vector(&given.getattr(intern!(py, "data")).ok()?)?;
    build(rows, columns, &starts?, &indices?, &values).ok()
}

/// SciPy's indices, which have 32 or 64 bits.
fn positions(given: Given) -> Option<Vec<usize>> {
    fn of_type<I: Element + Copy + TryInto<usize>>(given: Given) -> Option<Vec<usize>> {
        let array = given.cast::<PyArray1<I>>().ok().filter(|array| array.is_aligned())?;
        array.to_vec().ok()?.into_iter().map(|index| index.try_into().ok()).collect()
    }
    of_type::<i32>(given).or_else(|| of_type::<i64>(given))
}

pub fn vector(name: &str, given: Given) -> Result<Vec<f64>> {
    if let Some(values) = plain_vector(given) {
        return Ok(values);
    }
    let array = converted(given.py(), "vector", (name, given))?;
    Ok(arrays::copied(array.extract::<arrays::Vector>()?.as_array()))
}

/// A vector of limits, where a single number stands for `len` of them, and `None` for `absent`.
pub fn limits(name: &str, given: Given, len: usize, absent: f64) -> Result<Vec<f64>> {
    if given.is_none() {
        Ok(vec![absent; len])
    } else if let Some(values) = plain_vector(given) {
        Ok(values)
    } else if given.is_instance_of::<PyFloat>() || given.is_instance_of::<PyInt>() {
        Ok(vec![given.extract()?; len])
    } else {
        vector(name, &converted(given.py(), "limits", (name, given, len))?)
    }
}

/// As [`limits`], and the length is checked.
pub fn one_for_each(name: &str, given: Given, len: usize, absent: f64) -> Result<Vec<f64>> {
    let values = limits(name, given, len, absent)?;
    match values.len() {
        found if found == len => Ok(values),
        found => Err(invalid(format!("the length of {name} is {found}, but must be {len}"))),
    }
}

/// Vectors that go with l, u, lb and ub, in a problem with n variables and m rows.
pub fn for_limits(
    given: &[Bound<PyAny>; 4],
    (n, m): (usize, usize),
    absent: f64,
) -> Result<[Vec<f64>; 4]> {
    let read = |at: usize, name: &str, len: usize| limits(name, &given[at], len, absent);
    Ok([read(0, "l", m)?, read(1, "u", m)?, read(2, "lb", n)?, read(3, "ub", n)?])
}

pub fn matrix(name: &str, given: Given) -> Result<Matrix> {
    if let Some(matrix) = plain_matrix(given) {
        return Ok(matrix);
    }
    converted(given.py(), "matrix", (name, given))?.extract::<arrays::Matrix>()?.to_qp()
}

/// A matrix of rows, unless they are `None` or an empty list, which has no width.
pub fn rows(name: &str, given: Given) -> Result<Option<Matrix>> {
    let rows = (!given.is_none()).then(|| matrix(name, given)).transpose()?;
    Ok(rows.filter(|rows| (rows.nrows(), rows.ncols()) != (1, 0)))
}

/// A matrix, a `LowRank`, or `None` for zero.
pub fn hessian(given: Given, variables: usize) -> Result<Hessian> {
    if given.is_none() {
        return Ok(Hessian::zero(variables));
    } else if let Some(matrix) = plain_matrix(given) {
        return Ok(matrix.into());
    }
    let given = converted(given.py(), "hessian", (given,))?;
    let Ok(parts) = given.cast::<PyTuple>() else { return Ok(matrix("P", &given)?.into()) };
    let diagonal = limits("D", &parts.get_item(0)?, variables, 0.0)?;
    Ok(Hessian::low_rank(&diagonal, matrix("V", &parts.get_item(1)?)?))
}

/// What `read` makes of each matrix of a list, or of an array whose first axis counts them.
pub fn each_matrix<M: From<Matrix>>(
    given: Given,
    read: impl Fn(Given) -> Result<M>,
) -> Result<Vec<M>> {
    if let Ok(array) = given.cast::<PyArray3<f64>>()
        && array.is_aligned()
    {
        let array = array.try_readonly().map_err(PyErr::from)?;
        let array = array.as_array();
        let (_, rows, columns) = array.dim();
        let one =
            |matrix| Ok(Matrix::from_row_major(rows, columns, arrays::copied(matrix))?.into());
        return array.outer_iter().map(one).collect();
    }
    given.try_iter()?.map(|matrix| read(&matrix?)).collect()
}
