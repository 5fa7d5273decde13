//! The optimum of a problem whose vectors move linearly.

use numpy::{PyArray1, ToPyArray};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use qp::Direction;

use super::input::{self, Given};
use super::{Problem, settings, solution};
use crate::error::{Result, from_solving, invalid};

#[pyclass(module = "karush._karush", frozen)]
pub struct Path(qp::Path);

#[pymethods]
impl Path {
    /// The changes are those of q and d, and of l, u, lb and ub.
    #[new]
    fn new(
        problem: &Problem,
        q: Given,
        d: Given,
        limits: [Bound<PyAny>; 4],
        range: [f64; 2],
        settings: &Bound<PyDict>,
    ) -> Result<Self> {
        let (py, ((n, m), problem)) = (settings.py(), (problem.sizes(), &problem.inner));
        if !d.is_none() && problem.target().is_empty() {
            return Err(invalid("d can move only in least squares"));
        }
        let own = n - problem.num_slacks();
        let [l, u, lb, ub] = input::for_limits(&limits, (own, m), 0.0)?;
        let direction = Direction::default()
            .linear_cost(&input::limits("q", q, own, 0.0)?)
            .target(&input::limits("d", d, problem.target().len(), 0.0)?)
            .row_limits(&l, &u)
            .bounds(&lb, &ub);
        let (settings, runner) = settings::read(settings, settings::size(problem))?;
        let explain = |error| from_solving(error, problem, &settings);
        runner.run(py, |callback| {
            problem.path_with(&direction, range, &settings, callback).map(Self).map_err(explain)
        })
    }

    fn status(&self) -> &'static str {
        self.0.status().name()
    }

    fn breakpoints<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.0.breakpoints().to_pyarray(py)
    }

    fn beyond<'py>(&self, py: Python<'py>) -> Result<Option<(f64, Bound<'py, PyAny>)>> {
        self.0.certificate().map(|(t, proof)| Ok((t, solution::to_python(py, proof)?))).transpose()
    }

    fn at<'py>(&self, py: Python<'py>, t: f64) -> Result<Bound<'py, PyAny>> {
        solution::to_python(py, &py.detach(|| self.0.at(t))?)
    }
}
