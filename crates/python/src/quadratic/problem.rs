//! A validated problem with two-sided rows, its file, and the verifier's view of it.

use std::path::PathBuf;

use numpy::{PyArray1, ToPyArray};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use qp::io::{Format, ProblemFile};
use qp::{LimitWeights, Matrix, Penalty, ProblemBuilder};

use super::input::{self, Given};
use super::{settings, solution, standard_form};
use crate::arrays::positions;
use crate::error::{Result, from_solving, invalid};

/// With so few variables and rows, the default cap on iterations comes before Ctrl-C could matter,
/// and looking for it would take much of the time.
const INSTANT_SIZE: usize = 100;

#[pyclass(module = "karush._karush", frozen)]
pub struct Problem {
    pub inner: qp::Problem,
    /// How many of the rows are G's, if it was given in the standard form.
    pub inequalities: Option<usize>,
}

impl From<qp::Problem> for Problem {
    fn from(inner: qp::Problem) -> Self {
        Self { inner, inequalities: None }
    }
}

type Floats<'py> = Bound<'py, PyArray1<f64>>;

/// A, l, u, lb and ub.
type Constraints<'py> = [Bound<'py, PyAny>; 5];

/// The name, the sense, and the names of the variables and of the rows.
type Names = (String, String, Vec<String>, Vec<String>);

fn constrained(
    mut builder: ProblemBuilder,
    n: usize,
    [a, l, u, lb, ub]: &Constraints,
) -> Result<Problem> {
    let limits = |names: [&str; 2], lower, upper, len| -> Result<_> {
        let lower = input::limits(names[0], lower, len, f64::NEG_INFINITY)?;
        Ok((lower, input::limits(names[1], upper, len, f64::INFINITY)?))
    };
    if a.is_none() != (l.is_none() && u.is_none()) {
        return Err(invalid("A must be given together with l, u or both"));
    }
    if let Some(a) = input::rows("A", a)? {
        let (l, u) = limits(["l", "u"], l, u, a.nrows())?;
        builder = builder.rows(a, &l, &u);
    }
    let (lb, ub) = limits(["lb", "ub"], lb, ub, n)?;
    Ok(builder.bounds(&lb, &ub).build()?.into())
}

pub fn solve<'py>(problem: &qp::Problem, given: &Bound<'py, PyDict>) -> Result<Bound<'py, PyAny>> {
    let (py, size) = (given.py(), settings::size(problem));
    let (settings, runner) = settings::read(given, size)?;
    let explain = |error| from_solving(error, problem, &settings);
    let found = if size <= INSTANT_SIZE
        && runner.is_quiet()
        && !given.contains(intern!(py, "max_iterations"))?
    {
        py.detach(|| problem.solve(&settings).map_err(explain))?
    } else {
        runner.run(py, |callback| problem.solve_with(&settings, callback).map_err(explain))?
    };
    runner.finish(py, &found)
}

#[pymethods]
impl Problem {
    /// Reads what `__getnewargs__` gave to `pickle`.
    #[new]
    fn new(json: &[u8]) -> Result<Self> {
        Ok(serde_json::from_slice::<qp::Problem>(json).map_err(invalid)?.into())
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> Result<(Bound<'py, PyBytes>,)> {
        Ok((PyBytes::new(py, &serde_json::to_vec(&self.inner).map_err(invalid)?),))
    }

    #[staticmethod]
    fn two_sided(p: Given, q: Given, constant: f64, constraints: Constraints) -> Result<Self> {
        let q = input::vector("q", q)?;
        let builder = qp::Problem::builder(input::hessian(p, q.len())?, &q);
        constrained(builder.constant(constant), q.len(), &constraints)
    }

    #[staticmethod]
    fn least_squares(c: Given, d: Given, constraints: Constraints) -> Result<Self> {
        let (c, d) = (input::matrix("C", c)?, input::vector("d", d)?);
        let n = c.ncols();
        constrained(qp::Problem::least_squares(c, &d), n, &constraints)
    }

    #[staticmethod]
    fn standard_form(arguments: standard_form::Arguments) -> Result<Self> {
        let (inner, inequalities) = standard_form::read(&arguments)?;
        Ok(Self { inner, inequalities: Some(inequalities) })
    }

    /// The problem, its names and the reader's warnings.
    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> Result<(Self, Names, Vec<String>)> {
        let file = py.detach(|| ProblemFile::load(path))?;
        let ProblemFile { problem, name, sense, variables, rows, warnings, .. } = file;
        Ok((problem.into(), (name, format!("{sense:?}").to_lowercase(), variables, rows), warnings))
    }

    /// Returns the warnings about names that had to change. Empty lists of names are filled in.
    fn save(&self, py: Python, path: PathBuf, names: Names) -> Result<Vec<String>> {
        let (mut file, (name, sense, variables, rows)) =
            (ProblemFile::new(self.inner.clone()), names);
        (file.name, file.sense) = (name, sense.try_into()?);
        for (names, given) in [(&mut file.variables, variables), (&mut file.rows, rows)] {
            if !given.is_empty() {
                *names = given;
            }
        }
        file.rename_for(Format::of(&path));
        py.detach(|| file.save(path))?;
        Ok(file.warnings)
    }

    fn soften(&self, rows: Vec<usize>, linear: Given, quadratic: Given) -> Result<Self> {
        let [linear, quadratic] = [("linear", linear), ("quadratic", quadratic)]
            .map(|(name, prices)| input::one_for_each(name, prices, rows.len(), 0.0));
        let penalties = linear?
            .into_iter()
            .zip(quadratic?)
            .map(|(linear, quadratic)| Penalty::new(linear, quadratic));
        Ok(self.inner.clone().soften_each(rows.into_iter().zip(penalties))?.into())
    }

    fn solve<'py>(&self, settings: &Bound<'py, PyDict>) -> Result<Bound<'py, PyAny>> {
        solve(&self.inner, settings)
    }

    fn irreducible_conflict<'py>(
        &self,
        given: &Bound<'py, PyDict>,
    ) -> Result<Option<Bound<'py, PyAny>>> {
        let (settings, runner) = settings::read(given, settings::size(&self.inner))?;
        let found = runner.run(given.py(), |callback| {
            Ok(self.inner.irreducible_conflict_with(&settings, callback)?)
        })?;
        found.map(|conflict| solution::to_python(given.py(), &conflict)).transpose()
    }

    /// The point, the moves of the rows and of the bounds, and their total.
    fn least_relaxation<'py>(
        &self,
        weights: [Bound<PyAny>; 4],
        given: &Bound<'py, PyDict>,
    ) -> Result<Option<([Floats<'py>; 3], f64)>> {
        let [l, u, lb, ub] = input::for_limits(&weights, self.sizes(), 1.0)?;
        let weights = LimitWeights::default().row_limits(&l, &u).bounds(&lb, &ub);
        let (settings, runner) = settings::read(given, settings::size(&self.inner))?;
        let found = runner.run(given.py(), |callback| {
            Ok(self.inner.least_weighted_relaxation_with(&weights, &settings, callback)?)
        })?;
        Ok(found.map(|least| {
            ([least.x, least.rows, least.bounds].map(|v| v.to_pyarray(given.py())), least.total)
        }))
    }

    /// Whether the point passed, its objective, its residuals and their excess.
    fn check_point<'py>(
        &self,
        point: [Bound<PyAny>; 3],
        settings: &Bound<'py, PyDict>,
    ) -> Result<(bool, f64, Bound<'py, PyAny>, Bound<'py, PyAny>)> {
        let (py, n, m) = (settings.py(), self.inner.num_variables(), self.inner.num_rows());
        let [x, y, z] = point;
        let (y, z) = (input::limits("y", &y, m, 0.0)?, input::limits("z", &z, n, 0.0)?);
        let settings = settings::read(settings, 0)?.0;
        let check = self.inner.check_point(&input::vector("x", &x)?, &y, &z, &settings)?;
        let [residuals, excess] =
            [check.residuals, check.excess].map(|r| solution::residuals(py, r));
        Ok((check.passed(), check.objective, residuals?, excess?))
    }

    fn verify(&self, solution: Given, eps_abs: Option<f64>, eps_rel: Option<f64>) -> Result<bool> {
        let mut settings = qp::Settings::default();
        if eps_abs.or(eps_rel).is_some() {
            settings = settings.eps_abs(eps_abs.unwrap_or(0.0)).eps_rel(eps_rel.unwrap_or(0.0));
        }
        Ok(self.inner.verify_with(&solution::from_python(solution, &self.inner)?, &settings)?)
    }

    /// The numbers of variables and of rows.
    pub fn sizes(&self) -> (usize, usize) {
        (self.inner.num_variables(), self.inner.num_rows())
    }

    fn constant(&self) -> f64 {
        self.inner.constant()
    }

    /// One of q, d, l, u, lb, ub and D.
    fn vector<'py>(&self, py: Python<'py>, name: &str) -> Option<Floats<'py>> {
        let problem = &self.inner;
        let values = match name {
            "q" => problem.linear_cost(),
            "d" => problem.target(),
            "l" => problem.row_limits().0,
            "u" => problem.row_limits().1,
            "lb" => problem.bounds().0,
            "ub" => problem.bounds().1,
            _ => problem.hessian().as_low_rank()?.0,
        };
        Some(values.to_pyarray(py))
    }

    /// One of P, V and A, as a `scipy.sparse.csr_array`, if the problem has it.
    fn matrix<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
        let matrix = match name {
            "P" => self.inner.hessian().as_matrix(),
            "V" => self.inner.hessian().as_low_rank().map(|(_, factor)| factor),
            _ => Some(self.inner.rows()),
        };
        matrix.map(|matrix| to_scipy(py, matrix)).transpose()
    }
}

fn to_scipy<'py>(py: Python<'py>, matrix: &Matrix) -> PyResult<Bound<'py, PyAny>> {
    let rows = positions(py, matrix.entries().map(|entry| entry.0));
    let columns = positions(py, matrix.entries().map(|entry| entry.1));
    let values = PyArray1::from_iter(py, matrix.entries().map(|entry| entry.2));
    let arguments = ((values, (rows, columns)), (matrix.nrows(), matrix.ncols()));
    py.import("scipy.sparse")?.call_method1("csr_array", arguments)
}
