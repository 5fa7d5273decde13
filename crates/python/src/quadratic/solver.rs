//! A solver that keeps its work between related problems.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3::{PyTraverseError, PyVisit};
use qp::{Hessian, Matrix};

use super::input::{self, Given};
use super::runner::Runner;
use super::standard_form::{check_size, in_blocks, with_rows};
use super::{Problem, settings, solution};
use crate::error::{Result, from_solving, invalid};

#[pyclass(module = "karush._karush")]
pub struct Solver {
    solver: qp::Solver,
    /// How many of the rows are G's, in the standard form.
    inequalities: usize,
    runner: Runner,
}

/// A solver's limits and its start, to go back to with `restore`.
#[pyclass(module = "karush", frozen)]
pub struct Checkpoint(qp::Checkpoint);

#[pymethods]
impl Solver {
    #[new]
    fn new(problem: &Problem, settings: &Bound<PyDict>) -> Result<Self> {
        let (settings, runner) = settings::read(settings, settings::size(&problem.inner))?;
        let solver = qp::Solver::new(problem.inner.clone(), settings)?;
        Ok(Self { solver, inequalities: problem.inequalities.unwrap_or(0), runner })
    }

    fn solve<'py>(&mut self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        let solver = &mut self.solver;
        let found = self.runner.run(py, |callback| match solver.solve_with(callback).cloned() {
            Err(error) => Err(from_solving(error, solver.problem(), solver.settings())),
            Ok(found) => Ok(found),
        })?;
        self.runner.finish(py, &found)
    }

    fn problem(&self) -> Problem {
        self.solver.problem().clone().into()
    }

    fn __traverse__(&self, visit: PyVisit) -> std::result::Result<(), PyTraverseError> {
        self.runner.traverse(visit)
    }

    fn set_settings(&mut self, settings: &Bound<PyDict>) -> Result<()> {
        let (settings, runner) = settings::read(settings, settings::size(self.solver.problem()))?;
        self.solver.set_settings(settings)?;
        self.runner = runner;
        Ok(())
    }

    fn set_hessian(&mut self, py: Python, p: Given) -> Result<()> {
        let p = input::hessian(p, self.own_variables())?;
        self.runner.run(py, |_| Ok(self.solver.set_hessian(p)?))
    }

    fn set_linear_cost(&mut self, q: Given) -> Result<()> {
        Ok(self.solver.set_linear_cost(&input::vector("q", q)?)?)
    }

    fn set_target(&mut self, d: Given) -> Result<()> {
        Ok(self.solver.set_target(&input::vector("d", d)?)?)
    }

    fn set_rows(&mut self, a: Given) -> Result<()> {
        Ok(self.solver.set_rows(input::matrix("A", a)?)?)
    }

    fn set_row_limits(&mut self, l: Given, u: Given) -> Result<()> {
        let (old_l, old_u) = self.solver.problem().row_limits();
        Ok(self.solver.set_row_limits(&updated("l", old_l, l)?, &updated("u", old_u, u)?)?)
    }

    fn set_standard_rows(&mut self, g: Given, a: Given) -> Result<()> {
        let problem = self.solver.problem();
        let (n, (h, b)) = (problem.num_variables(), self.standard_limits());
        let builder = qp::Problem::builder(Hessian::zero(n), problem.linear_cost());
        let stacked = with_rows(builder, n, (input::rows("G", g)?, h), (input::rows("A", a)?, b))?;
        Ok(self.solver.set_rows(stacked.rows().clone())?)
    }

    fn set_standard_limits(&mut self, h: Given, b: Given) -> Result<()> {
        let (old_h, old_b) = self.standard_limits();
        let (h, b) = (updated("h", old_h, h)?, updated("b", old_b, b)?);
        check_size("the length of h", old_h.len(), h.len())?;
        check_size("the length of b", old_b.len(), b.len())?;
        let lower = [&vec![f64::NEG_INFINITY; h.len()][..], &b].concat();
        let outcome = self.solver.set_row_limits(&lower, &[h, b].concat());
        Ok(outcome.map_err(|error| in_blocks(error, self.inequalities))?)
    }

    fn set_bounds(&mut self, lb: Given, ub: Given) -> Result<()> {
        let (n, (old_lb, old_ub)) = (self.own_variables(), self.solver.problem().bounds());
        Ok(self
            .solver
            .set_bounds(&updated("lb", &old_lb[..n], lb)?, &updated("ub", &old_ub[..n], ub)?)?)
    }

    fn add_rows(&mut self, a: Given, l: Given, u: Given) -> Result<()> {
        if l.is_none() && u.is_none() {
            return Err(invalid("A must be given together with l, u or both"));
        }
        let a = input::rows("A", a)?
            .map_or_else(|| Matrix::from_row_major(0, self.own_variables(), []), Ok)?;
        let l = input::limits("l", l, a.nrows(), f64::NEG_INFINITY)?;
        let u = input::limits("u", u, a.nrows(), f64::INFINITY)?;
        Ok(self.solver.add_rows(a, &l, &u)?)
    }

    fn add_variables(
        &mut self,
        py: Python,
        q: Given,
        a: Given,
        bounds: [Bound<PyAny>; 2],
        p: Given,
    ) -> Result<()> {
        let (q, m) = (input::vector("q", q)?, self.solver.problem().num_rows());
        let a = input::rows("A", a)?.map_or_else(|| Matrix::from_triplets(m, q.len(), []), Ok)?;
        let lb = input::limits("lb", &bounds[0], q.len(), f64::NEG_INFINITY)?;
        let ub = input::limits("ub", &bounds[1], q.len(), f64::INFINITY)?;
        let p = (!p.is_none()).then(|| input::hessian(p, q.len())).transpose()?;
        self.runner.run(py, |_| Ok(self.solver.add_variables(&q, a, &lb, &ub, p)?))
    }

    fn remove_rows(&mut self, rows: Vec<usize>) -> Result<()> {
        Ok(self.solver.remove_rows(&rows)?)
    }

    fn remove_variables(&mut self, variables: Vec<usize>) -> Result<()> {
        Ok(self.solver.remove_variables(&variables)?)
    }

    /// The numbers of variables and of rows.
    fn sizes(&self) -> (usize, usize) {
        (self.solver.problem().num_variables(), self.solver.problem().num_rows())
    }

    fn set_cutoff(&mut self, objective: f64) -> Result<()> {
        Ok(self.solver.set_cutoff(objective)?)
    }

    fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.solver.checkpoint())
    }

    fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        Ok(self.solver.restore(&checkpoint.0)?)
    }

    fn copy(&self, py: Python) -> Self {
        Self { solver: self.solver.clone(), runner: self.runner.copy(py), ..*self }
    }

    fn start_from_point(&mut self, x: Given) -> Result<()> {
        Ok(self.solver.start_from_point(&input::vector("x", x)?)?)
    }

    fn start_from_primal_dual(&mut self, x: Given, y: Given, z: Given) -> Result<()> {
        let (x, y, z) = (input::vector("x", x)?, input::vector("y", y)?, input::vector("z", z)?);
        Ok(self.solver.start_from_primal_dual(&x, &y, &z)?)
    }

    fn start_from_active_set(&mut self, rows: Given, bounds: Given) -> Result<()> {
        let (rows, bounds) = (solution::activities(rows)?, solution::activities(bounds)?);
        Ok(self.solver.start_from_active_set(&rows, &bounds)?)
    }

    fn start_cold(&mut self) {
        self.solver.start_cold();
    }
}

impl Solver {
    /// h and b.
    fn standard_limits(&self) -> (&[f64], &[f64]) {
        self.solver.problem().row_limits().1.split_at(self.inequalities)
    }

    /// The number of variables that are not slacks.
    fn own_variables(&self) -> usize {
        self.solver.problem().num_variables() - self.solver.problem().num_slacks()
    }
}

fn updated(name: &str, old: &[f64], new: Given) -> Result<Vec<f64>> {
    if new.is_none() { Ok(old.to_vec()) } else { input::limits(name, new, old.len(), 0.0) }
}
