//! Solutions as the dataclasses of `karush._solution`, and back.

use numpy::{PyArray1, PyFixedUnicode, ToPyArray};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple, PyType};
use qp::{Activity, Attempt, KktForm, Progress, Residuals, Solution, Status};

use super::input::{self, Given};
use crate::error::{Result, invalid};

const ACTIVITIES: [(Activity, &str); 4] = [
    (Activity::Inactive, "inactive"),
    (Activity::Lower, "lower"),
    (Activity::Upper, "upper"),
    (Activity::Both, "both"),
];

struct Classes {
    solution: Py<PyAny>,
    certificate: Py<PyAny>,
    residuals: Py<PyAny>,
    attempt: Py<PyAny>,
    progress: Py<PyAny>,
    new_object: Py<PyAny>,
    new_tuple: Py<PyAny>,
}

fn classes(py: Python<'_>) -> PyResult<&Classes> {
    static CLASSES: PyOnceLock<Classes> = PyOnceLock::new();
    CLASSES.get_or_try_init(py, || {
        let module = py.import("karush._solution")?;
        let constructor = |class: Bound<PyType>| class.getattr("__new__").map(Bound::unbind);
        Ok(Classes {
            solution: module.getattr("Solution")?.unbind(),
            certificate: module.getattr("Certificate")?.unbind(),
            residuals: module.getattr("Residuals")?.unbind(),
            attempt: module.getattr("Attempt")?.unbind(),
            progress: module.getattr("Progress")?.unbind(),
            new_object: constructor(py.get_type::<PyAny>())?,
            new_tuple: constructor(py.get_type::<PyTuple>())?,
        })
    })
}

/// The fields are stored as `pickle` stores them, since `__init__` would outlast a tiny solve.
pub fn to_python<'py>(py: Python<'py>, solution: &Solution) -> Result<Bound<'py, PyAny>> {
    let classes = classes(py)?;
    let object = classes.new_object.bind(py).call1((&classes.solution,))?;
    let fields =
        object.getattr(intern!(py, "__dict__"))?.cast_into::<PyDict>().map_err(PyErr::from)?;
    macro_rules! store {
        ($($name:literal: $value:expr),+ $(,)?) => { $(fields.set_item(intern!(py, $name), $value)?;)+ };
    }
    let certificate = certificate(py, solution)?;
    let point = |values: &[f64]| certificate.is_none().then(|| values.to_pyarray(py));
    store! {
        "status": solution.status.name(),
        "x": point(&solution.x),
        "y": point(&solution.y),
        "z": point(&solution.z),
        "certificate": &certificate,
        "objective": solution.objective,
        "residuals": residuals(py, solution.residuals)?,
        "accuracy": solution.accuracy,
        "active_rows": activity_names(py, &solution.active_rows),
        "active_bounds": activity_names(py, &solution.active_bounds),
        "convexity_checked": solution.convexity_checked,
        "backend": solution.backend.name(),
        "iterations": solution.iterations,
        "seconds": solution.time.as_secs_f64(),
        "attempts": attempts(py, &solution.attempts)?,
    }
    if !solution.w.is_empty() {
        store!("w": point(&solution.w));
    }
    Ok(object)
}

pub fn certificate<'py>(py: Python<'py>, solution: &Solution) -> Result<Option<Bound<'py, PyAny>>> {
    let array = |values: &[f64]| Some(values.to_pyarray(py));
    let (size, share) = solution.conflict.map(|conflict| (conflict.size, conflict.share)).unzip();
    let fields = match solution.status {
        Status::Infeasible => (None, array(&solution.y), array(&solution.z), size, share),
        Status::Unbounded => (array(&solution.x), None, None, None, None),
        _ => return Ok(None),
    };
    Ok(Some(classes(py)?.certificate.bind(py).call1(fields)?))
}

pub fn residuals(py: Python<'_>, residuals: Residuals) -> PyResult<Bound<'_, PyAny>> {
    let (classes, Residuals { primal, dual, gap, .. }) = (classes(py)?, residuals);
    classes.new_tuple.bind(py).call1((&classes.residuals, (primal, dual, gap)))
}

fn attempts<'py>(py: Python<'py>, attempts: &[Attempt]) -> PyResult<Bound<'py, PyTuple>> {
    let classes = classes(py)?;
    let convert = |a: &Attempt| {
        let (form, precision) = (a.form.map(KktForm::name), a.precision.name());
        let (purpose, backend, algorithm) =
            (a.purpose.name(), a.backend.name(), a.algorithm.name());
        let fields = (
            purpose,
            backend,
            algorithm,
            form,
            precision,
            a.iterations,
            a.time.as_secs_f64(),
            a.ending.name(),
        );
        classes.new_tuple.bind(py).call1((&classes.attempt, fields))
    };
    PyTuple::new(py, attempts.iter().map(convert).collect::<PyResult<Vec<_>>>()?)
}

pub fn progress<'py>(py: Python<'py>, progress: &Progress) -> PyResult<Bound<'py, PyAny>> {
    let &Progress { backend, purpose, iteration, objective, elapsed, .. } = progress;
    let residuals = residuals(py, progress.residuals)?;
    let fields =
        (iteration, backend.name(), purpose.name(), objective, residuals, elapsed.as_secs_f64());
    classes(py)?.progress.bind(py).call1(fields)
}

fn activity_names<'py>(py: Python<'py>, activities: &[Activity]) -> Bound<'py, PyAny> {
    let names = ACTIVITIES.map(|(_, name)| fixed_width::<8>(name));
    let name = |activity| names[ACTIVITIES.iter().take_while(|other| other.0 != activity).count()];
    PyArray1::from_iter(py, activities.iter().copied().map(name)).into_any()
}

/// An ASCII name as NumPy stores text.
pub fn fixed_width<const N: usize>(name: &str) -> PyFixedUnicode<N> {
    PyFixedUnicode(std::array::from_fn(|at| name.as_bytes().get(at).map_or(0, |&byte| byte.into())))
}

pub fn activities(given: Given) -> Result<Vec<Activity>> {
    let activity = |name: PyResult<Bound<PyAny>>| {
        let name: String = name.ok()?.extract().ok()?;
        ACTIVITIES.iter().find(|activity| activity.1 == name).map(|activity| activity.0)
    };
    let names =
        given.py().import("numpy")?.call_method1("ravel", (given,))?.call_method0("tolist")?;
    let activities = names.try_iter()?.map(activity).collect::<Option<_>>();
    activities.ok_or_else(|| invalid("an activity must be 'inactive', 'lower', 'upper' or 'both'"))
}

/// What a Python solution claims about `problem`: its verdict, its vectors and its active set.
pub fn from_python(given: Given, problem: &qp::Problem) -> Result<Solution> {
    let mut solution = Solution::default();
    let status: String = given.getattr("status")?.extract()?;
    let verdicts = [Status::Optimal, Status::Infeasible, Status::Unbounded, Status::Cutoff];
    solution.status =
        verdicts.into_iter().find(|s| s.name() == status).unwrap_or(Status::Inaccurate);
    solution.objective = given.getattr("objective")?.extract()?;
    let certificate = given.getattr("certificate")?;
    let holder = if certificate.is_none() { given } else { &certificate };
    let (n, m) = (problem.num_variables(), problem.num_rows());
    let vector = |holder: Given, name, len| input::limits(name, &holder.getattr(name)?, len, 0.0);
    solution.x = vector(holder, "x", n)?;
    solution.y = vector(holder, "y", m)?;
    solution.z = vector(holder, "z", n)?;
    solution.w = vector(given, "w", problem.target().len())?;
    solution.active_rows = activities(&given.getattr("active_rows")?)?;
    solution.active_bounds = activities(&given.getattr("active_bounds")?)?;
    Ok(solution)
}
