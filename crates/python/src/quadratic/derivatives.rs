//! The derivatives of one problem, or of each in a batch.

use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use qp::Degeneracy;

use super::input::{self, Given};
use super::{Problem, settings, solution};
use crate::error::Result;

#[pyclass(module = "karush._karush", frozen)]
pub struct Derivatives(pub Vec<qp::Derivatives>);

type Indices<'py> = PyReadonlyArray1<'py, usize>;

#[pymethods]
impl Derivatives {
    #[new]
    fn new(py: Python, problem: &Problem, solution: Given, gradient: Given) -> Result<Self> {
        let problem = &problem.inner;
        let solution = solution::from_python(solution, problem)?;
        let gradient = input::vector("the gradient", gradient)?;
        let (settings, runner) = settings::read(&PyDict::new(py), settings::size(problem))?;
        let found =
            runner.run(py, |_| Ok(problem.derivatives(&solution, &gradient, &settings)?))?;
        Ok(Self(vec![found]))
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    /// The number of columns of V, or zero if P is not low-rank.
    fn rank(&self) -> usize {
        self.0.first().map_or(0, |each| each.target.len())
    }

    fn degeneracy(&self) -> Vec<&'static str> {
        self.0.iter().map(|each| each.degeneracy.map_or("", Degeneracy::name)).collect()
    }

    /// The derivatives by one of q, d, l, u, lb and ub, for one problem after another.
    fn vector<'py>(&self, py: Python<'py>, name: &str) -> Bound<'py, PyArray1<f64>> {
        let vectors = self.0.iter().flat_map(|each| match name {
            "q" => &each.linear_cost,
            "d" => &each.target,
            "l" => &each.lower_row_limits,
            "u" => &each.upper_row_limits,
            "lb" => &each.lower_bounds,
            _ => &each.upper_bounds,
        });
        PyArray1::from_iter(py, vectors.copied())
    }

    /// The derivatives by P, V or A, for each of the `problems` or summed over them: by the entries
    /// `at` these rows and columns, or else by all of a matrix of this `shape`.
    fn entries<'py>(
        &self,
        name: &Bound<'py, PyString>,
        shape: (usize, usize),
        at: Option<(Indices, Indices)>,
        problems: (usize, usize),
        summed: bool,
    ) -> Result<Bound<'py, PyArray1<f64>>> {
        let at = match &at {
            Some((rows, columns)) => Some((rows.as_slice()?, columns.as_slice()?)),
            None => None,
        };
        let (problems, each) =
            (&self.0[problems.0..problems.1], at.map_or(shape.0 * shape.1, |at| at.0.len()));
        let values =
            PyArray1::zeros(name.py(), each * if summed { 1 } else { problems.len() }, false);
        let mut all = values.readwrite();
        for (k, of) in problems.iter().enumerate() {
            let out = &mut all.as_slice_mut()?[if summed { 0 } else { k * each }..][..each];
            match name.to_str()? {
                "P" => add(out, shape.1, at, |i, j| of.hessian(i, j)),
                "V" => add(out, shape.1, at, |i, j| of.factor(i, j)),
                _ => add(out, shape.1, at, |i, j| of.rows(i, j)),
            }
        }
        Ok(values)
    }
}

fn add(
    out: &mut [f64],
    width: usize,
    at: Option<(&[usize], &[usize])>,
    entry: impl Fn(usize, usize) -> f64,
) {
    if let Some((rows, columns)) = at {
        return out
            .iter_mut()
            .zip(rows.iter().zip(columns))
            .for_each(|(sum, (&i, &j))| *sum += entry(i, j));
    }
    for (i, row) in out.chunks_exact_mut(width.max(1)).enumerate() {
        row.iter_mut().enumerate().for_each(|(j, sum)| *sum += entry(i, j));
    }
}
