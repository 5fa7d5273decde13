//! Many problems of one shape, with their solutions.

use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use qp::{Error, Hessian, Matrix, Settings, Solution, Status};

use super::input::{self, Given};
use super::runner::Runner;
use super::{Derivatives, Problem, settings, solution, standard_form};
use crate::error::{Result, in_python_terms, invalid};

/// The variables and rows of a batch that repay another thread, over those of a single problem.
const SIZE_RATIO: usize = 4;

/// What differs from the shared problem.
struct Data {
    len: usize,
    hessians: Option<Vec<Hessian>>,
    rows: Option<Vec<Matrix>>,
    /// q, d, l, u, lb and ub.
    vectors: [Option<Vec<f64>>; 6],
}

impl Data {
    fn batch<'a>(&'a self, shared: &'a qp::Problem) -> std::result::Result<qp::Batch<'a>, Error> {
        use qp::Batch as B;
        let setters = [
            B::linear_costs,
            B::targets,
            B::lower_row_limits,
            B::upper_row_limits,
            B::lower_bounds,
            B::upper_bounds,
        ];
        let mut batch = B::new(shared, self.len);
        batch = self.hessians.as_deref().map_or(Ok(batch), |p| batch.hessians(p))?;
        batch = self.rows.as_deref().map_or(Ok(batch), |a| batch.rows(a))?;
        for (set, values) in setters.iter().zip(&self.vectors) {
            batch = values.as_deref().map_or(Ok(batch), |values| set(batch, values))?;
        }
        Ok(batch)
    }
}

#[pyclass(module = "karush._karush", frozen)]
pub struct Batch {
    shared: Py<Problem>,
    data: Data,
    settings: Settings,
    runner: Runner,
    solutions: Vec<Solution>,
}

#[pymethods]
impl Batch {
    /// Solves the batch. Each of the `vectors` is flat, or `None` if it is shared.
    #[new]
    fn new(
        shared: Py<Problem>,
        len: usize,
        matrices: [Bound<PyAny>; 2],
        vectors: [Option<crate::arrays::Vector>; 6],
        settings: &Bound<PyDict>,
    ) -> Result<Self> {
        let (py, Problem { inner: problem, inequalities }) = (settings.py(), shared.get());
        let (n, [p, a]) = (problem.num_variables(), matrices);
        let hessians = (!p.is_none()).then(|| input::each_matrix(&p, |p| input::hessian(p, n)));
        let rows = (!a.is_none()).then(|| input::each_matrix(&a, |a| input::matrix("A", a)));
        let vectors = vectors.map(|values| Some(crate::arrays::copied(values?.as_array())));
        let data = Data { len, hessians: hessians.transpose()?, rows: rows.transpose()?, vectors };

        let size = settings::size(problem);
        let (settings, runner) =
            settings::read(settings, size.max(size.saturating_mul(len) / SIZE_RATIO))?;
        if !runner.is_quiet() {
            return Err(invalid(
                "a batch takes neither verbose nor callback; solve one problem to see its log",
            ));
        }
        let outcomes =
            runner.run(py, |callback| Ok(data.batch(problem)?.solve_with(&settings, callback)))?;
        let solutions = outcomes.into_iter().enumerate().map(|(k, outcome)| {
            outcome.map_err(|error| {
                let error = inequalities.iter().copied().fold(error, standard_form::in_blocks);
                invalid(format!("problem {k}: {}", in_python_terms(&error)))
            })
        });
        Ok(Self { solutions: solutions.collect::<Result<_>>()?, shared, data, settings, runner })
    }

    /// The fields of a `BatchSolution`.
    fn fields<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        let (fields, certificates, all) = (PyDict::new(py), PyDict::new(py), &self.solutions);
        let problem = &self.shared.get().inner;
        let stack = |width: usize, vector: fn(&Solution) -> &[f64]| {
            let mut values = Vec::with_capacity(all.len() * width);
            for solution in all {
                match solution.status {
                    Status::Infeasible | Status::Unbounded => {
                        values.resize(values.len() + width, f64::NAN)
                    }
                    _ => values.extend(vector(solution)),
                }
            }
            values.into_pyarray(py).reshape([all.len(), width])
        };
        fields.set_item("x", stack(problem.num_variables(), |solution| &solution.x)?)?;
        fields.set_item("y", stack(problem.num_rows(), |solution| &solution.y)?)?;
        fields.set_item("z", stack(problem.num_variables(), |solution| &solution.z)?)?;
        let statuses =
            all.iter().map(|solution| solution::fixed_width::<15>(solution.status.name()));
        fields.set_item("status", PyArray1::from_iter(py, statuses))?;
        fields.set_item("objective", PyArray1::from_iter(py, all.iter().map(|s| s.objective)))?;
        fields.set_item(
            "iterations",
            crate::arrays::positions(py, all.iter().map(|s| s.iterations)),
        )?;
        for (k, solution) in all.iter().enumerate() {
            if let Some(certificate) = solution::certificate(py, solution)? {
                certificates.set_item(k, certificate)?;
            }
        }
        fields.set_item("certificates", certificates)?;
        Ok(fields)
    }

    fn derivatives(&self, py: Python, gradients: Given) -> Result<Derivatives> {
        let (gradients, problem) =
            (input::vector("the gradient", gradients)?, &self.shared.get().inner);
        let outcomes = self.runner.run(py, |_| {
            Ok(self.data.batch(problem)?.derivatives(
                &self.solutions,
                &gradients,
                &self.settings,
            )?)
        })?;
        let each = outcomes.into_iter().enumerate().map(|(k, outcome)| {
            outcome.map_err(|error| invalid(format!("problem {k}: {}", in_python_terms(&error))))
        });
        Ok(Derivatives(each.collect::<Result<_>>()?))
    }
}
