//! A controller, whose stages are changed by the names of `karush._control`.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3::{PyTraverseError, PyVisit};
use qp::control::Stage;
use qp::{Error, Matrix, Penalty};

use super::input::{self, Given};
use super::runner::Runner;
use super::{Problem, settings};
use crate::error::{Result, invalid};

#[pyclass(module = "karush._karush")]
pub struct Controller {
    controller: qp::control::Controller,
    size: usize,
    runner: Runner,
}

type Changed<'a> = std::result::Result<&'a mut Stage, Error>;

/// The entry for the `k`th stage that is being changed, of a list that has one for each or one for all.
fn pick<T>(list: &[T], k: usize) -> &T {
    &list[if list.len() == 1 { 0 } else { k }]
}

#[pymethods]
impl Controller {
    #[new]
    fn new(horizon: usize, states: usize, inputs: usize, settings: &Bound<PyDict>) -> Result<Self> {
        let size = horizon.saturating_mul(2 * states + inputs);
        let (settings, runner) = settings::read(settings, size)?;
        let (stages, last) = (vec![Stage::new(states, inputs); horizon], Stage::new(states, 0));
        Ok(Self { controller: qp::control::Controller::new(stages, last, settings)?, size, runner })
    }

    /// Sets the matrices of this name, which come in pairs for the dynamics and the rows.
    fn set_matrices(
        &mut self,
        name: &str,
        stages: (usize, usize),
        given: Vec<Bound<PyAny>>,
    ) -> Result<()> {
        let read = |given| input::each_matrix(given, |matrix| input::matrix(name, matrix));
        let lists: Vec<Vec<Matrix>> = given.iter().map(read).collect::<Result<_>>()?;
        self.change(stages, |k, stage| {
            let matrix = |which: usize| pick(&lists[which], k);
            match name {
                "A" => stage.set_dynamics(matrix(0), matrix(1)),
                "C" => stage.set_rows(matrix(0), matrix(1)),
                "Q" => stage.set_state_cost(matrix(0)),
                "R" => stage.set_input_cost(matrix(0)),
                "S" => stage.set_cross_cost(matrix(0)),
                _ => stage.set_change_cost(matrix(0)),
            }
        })
    }

    /// Sets the vectors of this name, which come in pairs for limits. Each array has a row for each.
    fn set_vectors(
        &mut self,
        name: &str,
        stages: (usize, usize),
        given: Vec<numpy::PyReadonlyArray2<f64>>,
    ) -> Result<()> {
        let arrays: Vec<_> = given.iter().map(|array| array.as_array()).collect();
        self.change(stages, |k, stage| {
            let vector = |which: usize| {
                let array = &arrays[which];
                array.row(if array.nrows() == 1 { 0 } else { k }).to_vec()
            };
            match name {
                "c" => stage.set_offset(&vector(0)),
                "q" => stage.set_linear_state_cost(&vector(0)),
                "r" => stage.set_linear_input_cost(&vector(0)),
                "x_ref" => stage.set_state_reference(&vector(0)),
                "u_ref" => stage.set_input_reference(&vector(0)),
                "x_bounds" => stage.set_state_bounds(&vector(0), &vector(1)),
                "u_bounds" => stage.set_input_bounds(&vector(0), &vector(1)),
                "du_bounds" => stage.set_change_bounds(&vector(0), &vector(1)),
                _ => stage.set_row_limits(&vector(0), &vector(1)),
            }
        })
    }

    fn soften(
        &mut self,
        stages: (usize, usize),
        rows: Vec<usize>,
        linear: f64,
        quadratic: f64,
    ) -> Result<()> {
        let penalty = Penalty::new(linear, quadratic);
        self.change(stages, |_, stage| stage.soften(rows.iter().copied(), penalty))
    }

    fn __traverse__(&self, visit: PyVisit) -> std::result::Result<(), PyTraverseError> {
        self.runner.traverse(visit)
    }

    fn set_settings(&mut self, settings: &Bound<PyDict>) -> Result<()> {
        let (settings, runner) = settings::read(settings, self.size)?;
        self.controller.set_settings(settings)?;
        self.runner = runner;
        Ok(())
    }

    fn set_state(&mut self, x: Given) -> Result<()> {
        Ok(self.controller.set_state(&input::vector("the state", x)?)?)
    }

    fn set_previous_input(&mut self, u: Given) -> Result<()> {
        Ok(self.controller.set_previous_input(&input::vector("the input", u)?)?)
    }

    fn problem(&mut self, py: Python) -> Result<Problem> {
        let controller = &mut self.controller;
        Ok(self.runner.run(py, |_| Ok(controller.problem()?))?.clone().into())
    }

    fn solve<'py>(&mut self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        let controller = &mut self.controller;
        let found = self.runner.run(py, |callback| Ok(controller.solve_with(callback)?))?;
        self.runner.finish(py, found)
    }

    fn states<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_iter(py, self.controller.states().flatten().copied())
    }

    fn inputs<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_iter(py, self.controller.inputs().flatten().copied())
    }

    fn first_input<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.controller.first_input().to_vec().into_pyarray(py)
    }

    fn shift(&mut self) {
        self.controller.shift();
    }

    fn start_cold(&mut self) {
        self.controller.start_cold();
    }
}

impl Controller {
    /// Calls `set` on the stages from `first` to before `end`, and counts them from zero.
    fn change(
        &mut self,
        (first, end): (usize, usize),
        set: impl for<'a> Fn(usize, &'a mut Stage) -> Changed<'a>,
    ) -> Result<()> {
        let horizon = self.controller.inputs().len();
        for at in first..end {
            let stage = match at < horizon {
                true => &mut self.controller.stages_mut()[at],
                false => self.controller.last_stage_mut(),
            };
            set(at - first, stage).map_err(|error| invalid(format!("stage {at}: {error}")))?;
        }
        Ok(())
    }
}
